/* Attention for a few queries, which is bound by reading the keys and values. A task reads a chunk
 * of their rows across all heads, so its accesses are sequential. A second pass merges the chunks.
 */
#if KM_BITS == 32
#include <stdlib.h>

#include "matrix/cpu/nn/attention/softmax.h"

enum {
  CHUNK_KEYS = 64,
  TASK_ROWS = 128, /* a row is one head of one query; rows are ordered by head */
  GROUP_KEYS = 8,  /* the rows that are read together */
  STEP_VECTORS = 4,
  STEP_COLS = STEP_VECTORS * LANES
};

/* Followed by the weighted sum of the chunk's values, padded to a multiple of LANES. */
typedef struct Partial {
  alignas(LANE_BYTES) float max_score;
  float weight_sum;
  Lanes outputs[];
} Partial;

typedef struct Plan {
  const KmAttentionArgs *args;
  char *partials; /* for each utterance, chunk and row */
  int64_t partial_bytes, row_count, chunk_count;
} Plan;

static Partial *get_partial(const Plan *plan, int64_t utterance, int64_t chunk, int64_t row) {
  return (Partial *)(plan->partials +
                     ((utterance * plan->chunk_count + chunk) * plan->row_count + row) *
                         plan->partial_bytes);
}

/* The keys that any query of the utterance sees. */
static KmKeyRange get_utterance_keys(const KmAttentionArgs *args, const KmUtterance *utterance) {
  return utterance->query_count ? km_get_keys_of_queries(args, utterance, 0, utterance->query_count)
                                : (KmKeyRange){};
}

typedef struct Task {
  Lanes scores[TASK_ROWS][CHUNK_KEYS / LANES];
  int64_t query_offsets[TASK_ROWS];
  int key_heads[TASK_ROWS];
  int row_count, key_count;
  int64_t first_key_row;
  char *partials;
} Task;

/* Lane j is the sum of the lanes of x[j], for j < GROUP_KEYS. Without enough lanes, the later sums
 * are in x[1]. */
KM_INLINE void add_across_lanes(Lanes x[GROUP_KEYS]) {
#pragma GCC unroll 4
  for (int width = 1, count = GROUP_KEYS; width < LANES; width *= 2, count = (count + 1) / 2) {
#pragma GCC unroll 4
    for (int i = 0; i < (count + 1) / 2; i++) {
      Lanes a = x[2 * i], b = x[2 * i + (count > 1)];
      lanes_exchange(&a, &b, width);
      x[i] = a + b;
    }
  }
}

/* One head of up to GROUP_KEYS consecutive keys or values. */
typedef struct Group {
  const char *first;
  int64_t stride; /* in bytes */
  int count;
} Group;

KM_INLINE Group get_group(const KmDense *m, KmDtype dtype, const Task *task, int key, int64_t col) {
  const int64_t size = (int64_t)km_dtype_size(dtype);
  return (Group){(const char *)m->data + ((task->first_key_row + key) * m->stride + col) * size,
                 m->stride * size, (int)km_min(GROUP_KEYS, task->key_count - key)};
}

/* These two process vector_count vectors from column c, of n lanes each. The rows of a group often
 * share a cache set, so they read whole cache lines of one row at a time. The sums beyond the
 * group's last key repeat that key's. */
KM_INLINE void multiply_keys(Lanes sums[GROUP_KEYS], Group keys, const void *query, KmDtype dtype,
                             int c, int vector_count, int n) {
  Lanes q[STEP_VECTORS];
#pragma GCC unroll 4
  for (int v = 0; v < vector_count; v++) q[v] = load_converted(query, dtype, c + v * LANES, n);
#pragma GCC unroll 8
  for (int j = 0; j < GROUP_KEYS; j++) {
#pragma GCC unroll 4
    for (int v = 0; v < vector_count; v++)
      sums[j] += q[v] * load_converted(keys.first, dtype, c + v * LANES, n);
    keys.first += j + 1 < keys.count ? keys.stride : 0;
  }
}

KM_INLINE void multiply_values(Lanes *outputs, Group values, const float *weights, KmDtype dtype,
                               int c, int vector_count, int n) {
  Lanes sums[STEP_VECTORS];
#pragma GCC unroll 4
  for (int v = 0; v < vector_count; v++) sums[v] = outputs[c / LANES + v];
  for (int j = 0; j < values.count; j++, values.first += values.stride) {
#pragma GCC unroll 4
    for (int v = 0; v < vector_count; v++)
      sums[v] += weights[j] * load_converted(values.first, dtype, c + v * LANES, n);
  }
#pragma GCC unroll 4
  for (int v = 0; v < vector_count; v++) outputs[c / LANES + v] = sums[v];
}

KM_INLINE void compute_scores(const KmAttentionArgs *args, Task *task, KmDtype dtype) {
  const KmDense matrix = *km_get_all_keys(args);
  const int size = args->head_size;
  for (int key = 0; key < task->key_count; key += GROUP_KEYS) {
    for (int r = 0; r < task->row_count; r++) {
      const Group keys = get_group(&matrix, dtype, task, key, (int64_t)task->key_heads[r] * size);
      const void *query =
          (const char *)args->q.data + task->query_offsets[r] * km_dtype_size(dtype);
      Lanes sums[GROUP_KEYS] = {};
      int c = 0;
      for (; c + STEP_COLS <= size; c += STEP_COLS)
        multiply_keys(sums, keys, query, dtype, c, STEP_VECTORS, LANES);
      for (; c < size; c += LANES)
        multiply_keys(sums, keys, query, dtype, c, 1, (int)km_min(LANES, size - c));
      add_across_lanes(sums);
      const Lanes results[2] = {sums[0], sums[1]};
      memcpy((float *)task->scores[r] + key, results, GROUP_KEYS * sizeof(float));
    }
  }
}

KM_INLINE void add_values(const Plan *plan, Task *task, KmDtype dtype) {
  const KmDense matrix = *km_get_all_values(plan->args);
  const int size = plan->args->value_size;
  for (int key = 0; key < task->key_count; key += GROUP_KEYS) {
    for (int r = 0; r < task->row_count; r++) {
      const Group values = get_group(&matrix, dtype, task, key, (int64_t)task->key_heads[r] * size);
      Lanes *outputs = ((Partial *)(task->partials + r * plan->partial_bytes))->outputs;
      const float *weights = (const float *)task->scores[r] + key;
      int c = 0;
      for (; c + STEP_COLS <= size; c += STEP_COLS)
        multiply_values(outputs, values, weights, dtype, c, STEP_VECTORS, LANES);
      for (; c < size; c += LANES)
        multiply_values(outputs, values, weights, dtype, c, 1, (int)km_min(LANES, size - c));
    }
  }
}

/* Replaces the products of one row by weights, and initializes its partial result. */
static void compute_row_weights(const KmAttentionArgs *args, const KmUtterance *utterance,
                                int64_t row, int first_key, int key_count, Lanes *scores,
                                Partial *partial) {
  const int head = (int)(row / utterance->query_count), query = (int)(row % utterance->query_count);
  const KmKeyRange visible = km_get_visible_keys(args, utterance, query);
  const int64_t bias_offset = km_get_bias_offset(args, utterance, head, query) + first_key;
  const int vector_count = (int)km_ceil_div(km_round_up(key_count, GROUP_KEYS), LANES);
  Lanes maximums = lanes_broadcast(-INFINITY), sums = {0};
  for (int v = 0; v < vector_count; v++) {
    const LaneBits key = (LaneBits){LANE_INDEXES} + (first_key + v * LANES);
    const int n = (int)km_min(LANES, key_count - v * LANES);
    Lanes x = scores[v] * args->base2_scale;
    if (args->bias.data && n > 0)
      x = add_biases(x,
                     load_converted(args->bias.data, args->bias.dtype, bias_offset + v * LANES, n));
    scores[v] =
        lanes_select((key >= visible.begin) & (key < visible.end), x, lanes_broadcast(-INFINITY));
    maximums = get_lane_maximums(scores[v], maximums);
  }
  float max_score = -INFINITY;
  for (int l = 0; l < LANES; l++) max_score = maximums[l] > max_score ? maximums[l] : max_score;
  const Lanes offsets = get_score_offsets(lanes_broadcast(max_score));
  for (int v = 0; v < vector_count; v++) sums += scores[v] = compute_weights(scores[v] - offsets);
  *partial = (Partial){max_score};
  for (int l = 0; l < LANES; l++) partial->weight_sum += sums[l];
  for (int c = 0; c < args->value_size; c += LANES) partial->outputs[c / LANES] = (Lanes){0};
}

static void attend_chunk(const Plan *plan, int64_t index, int64_t chunk, int64_t first_row) {
  const KmAttentionArgs *args = plan->args;
  const KmUtterance utterance = km_get_utterance(args, index);
  const KmKeyRange keys = get_utterance_keys(args, &utterance);
  const int first_key = keys.begin + (int)chunk * CHUNK_KEYS;
  Task task;
  task.row_count =
      (int)km_min(TASK_ROWS, (int64_t)args->head_count * utterance.query_count - first_row);
  task.key_count = (int)km_min(CHUNK_KEYS, keys.end - first_key);
  if (utterance.query_count == 0 || task.row_count <= 0 || task.key_count <= 0) return;
  task.first_key_row = km_get_first_key_row(args, &utterance) + first_key;
  task.partials = (char *)get_partial(plan, index, chunk, first_row);
  for (int r = 0; r < task.row_count; r++) {
    const int head = (int)((first_row + r) / utterance.query_count);
    task.key_heads[r] = head / args->group_size;
    task.query_offsets[r] =
        km_get_query_offset(args, &utterance, head, (int)((first_row + r) % utterance.query_count));
    task.scores[r][(task.key_count - 1) / LANES] = (Lanes){0};
  }
  switch (args->q.dtype) {
    case KM_F16: compute_scores(args, &task, KM_F16); break;
    case KM_BF16: compute_scores(args, &task, KM_BF16); break;
    default: compute_scores(args, &task, KM_F32);
  }
  for (int r = 0; r < task.row_count; r++) {
    compute_row_weights(args, &utterance, first_row + r, first_key, task.key_count, task.scores[r],
                        get_partial(plan, index, chunk, first_row + r));
  }
  switch (args->q.dtype) {
    case KM_F16: add_values(plan, &task, KM_F16); break;
    case KM_BF16: add_values(plan, &task, KM_BF16); break;
    default: add_values(plan, &task, KM_F32);
  }
}

static void attend_chunks(const void *context, int64_t begin, int64_t end) {
  const Plan *plan = context;
  const int64_t batch_count = km_ceil_div(plan->row_count, TASK_ROWS);
  for (int64_t i = begin; i < end; i++) {
    const int64_t chunk = i / batch_count;
    attend_chunk(plan, chunk / plan->chunk_count, chunk % plan->chunk_count,
                 i % batch_count * TASK_ROWS);
  }
}

static void merge_row(const Plan *plan, int64_t index, int64_t row) {
  const KmAttentionArgs *args = plan->args;
  const KmUtterance utterance = km_get_utterance(args, index);
  if (row >= (int64_t)args->head_count * utterance.query_count) return;
  const KmKeyRange keys = get_utterance_keys(args, &utterance);
  const int64_t chunk_count = km_ceil_div(keys.end - keys.begin, CHUNK_KEYS);
  const int vector_count = (int)km_ceil_div(args->value_size, LANES);
  Lanes maximum = lanes_broadcast(-INFINITY), sum = {0}, residuals = {0},
        outputs[KM_MAX_HEAD_SIZE / LANES] = {};
  for (int64_t chunk = 0; chunk < chunk_count; chunk++)
    maximum = get_lane_maximums(lanes_broadcast(get_partial(plan, index, chunk, row)->max_score),
                                maximum);
  for (int64_t chunk = 0; chunk < chunk_count; chunk++) {
    const Partial *partial = get_partial(plan, index, chunk, row);
    const Lanes factor = compute_weights(partial->max_score - get_score_offsets(maximum));
    sum += factor * partial->weight_sum;
    for (int v = 0; v < vector_count; v++) outputs[v] += factor * partial->outputs[v];
  }
  const float factor = sum[0] == 0 ? 1 : 1 / sum[0];
  for (int v = 0; v < vector_count; v++) residuals += (outputs[v] *= factor) * 0;
  const int head = (int)(row / utterance.query_count), query = (int)(row % utterance.query_count);
  if (lanes_compare_equal(residuals, (Lanes){0}) != (1U << LANES) - 1) {
    VARIANT(km_recompute_attention)(args, &utterance, head, query);
    return;
  }
  km_store_elements(args->dst.data, args->dst.dtype,
                    km_get_output_offset(args, &utterance, head, query), (const float *)outputs,
                    args->value_size);
}

static void merge_rows(const void *context, int64_t begin, int64_t end) {
  const Plan *plan = context;
  for (int64_t i = begin; i < end; i++) merge_row(plan, i / plan->row_count, i % plan->row_count);
}

KmStatus VARIANT(km_attend_few_queries)(const KmAttentionArgs *args) {
  const int64_t utterance_count = args->segments.count;
  Plan plan = {
      args,
      .partial_bytes = (int64_t)sizeof(Partial) + km_ceil_div(args->value_size, LANES) * LANE_BYTES,
      .row_count = args->head_count * args->segments.max_length};
  int64_t key_count = 0;
  for (int64_t i = 0; i < utterance_count; i++) {
    const KmUtterance utterance = km_get_utterance(args, i);
    const KmKeyRange keys = get_utterance_keys(args, &utterance);
    key_count += keys.end - keys.begin;
    plan.chunk_count = km_max(plan.chunk_count, km_ceil_div(keys.end - keys.begin, CHUNK_KEYS));
  }
  const int64_t chunk_count = utterance_count * plan.chunk_count;
  int64_t bytes;
  if (__builtin_mul_overflow(km_max(chunk_count, 1), plan.row_count * plan.partial_bytes, &bytes) ||
      !(plan.partials = aligned_alloc(LANE_BYTES, bytes))) {
    return KM_FAIL(KM_ERR_MEMORY, "cannot allocate the partial results for %" PRId64 " keys",
                   key_count);
  }
  km_parallel_for(chunk_count * km_ceil_div(plan.row_count, TASK_ROWS),
                  key_count * plan.row_count * (args->head_size + args->value_size), attend_chunks,
                  &plan);
  km_parallel_for(utterance_count * plan.row_count, bytes / 4, merge_rows, &plan);
  free(plan.partials);
  return KM_OK;
}
#endif
