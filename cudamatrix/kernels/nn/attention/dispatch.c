/* Selects and plans the attention kernels. */
#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/nn/attention/launchers.h"
#include "cudamatrix/runtime/kernel_choice.h"
#include "matrix/core/allocation.h"
#include "matrix/core/index_hints.h"

static KmStatus format_cache_fault(const int64_t values[KM_FAULT_VALUE_COUNT]) {
  return km_reject_cache_fault((KmCacheFault){values[0], values[1], values[2], values[3]});
}

KmStatus km_open_cache_sink(const KmQueue *queue, KmFaultSink *sink) {
  return km_open_fault_sink(queue, format_cache_fault, sink);
}

/* Rejects uploaded indexes that are too large without a launch. The kernel verifies all of them. */
static KmStatus check_uploaded_indexes(KmQueue *queue, const KmCacheArgs *args) {
  const KmDense *array = &args->indexes;
  const KmIndexes list = {array->data, array->cols, 1, KM_INDEX_ROW, args->utterance_count};
  const KmIndexBounds *hints = km_get_index_hints(array);
  const KmStatus status = km_gpu_run_index_check(
      queue, &(KmIndexCheckArgs){.array = array, .list = &list, .kernel_verifies = true});
  if (status != KM_ERR_RANGE || !hints) return status;
  return KM_FAIL(KM_ERR_RANGE,
                 "indexes has values from %d to %d; expected values in [0, %" PRId64 ")",
                 hints->min, hints->max, args->utterance_count);
}

KmStatus km_gpu_run_cache(KmQueue *queue, const KmCacheArgs *args) {
  if (args->indexes.data) KM_TRY(check_uploaded_indexes(queue, args));
  return km_launch_cache_action(queue, args);
}

KmStatus km_gpu_run_rotary(KmQueue *queue, const KmRotaryArgs *args) {
  return km_launch_rotary(queue, args);
}

KmFlashFormat km_select_flash_format(const KmQueue *queue, KmDtype dtype) {
  if (dtype == KM_F16) return KM_FLASH_F16;
  return dtype == KM_BF16 && queue->capability >= 80 ? KM_FLASH_BF16 : KM_FLASH_SPLIT;
}

int km_get_padded_head_size(const KmAttentionArgs *args) {
  const int64_t size = km_max(args->head_size, args->value_size);
  return size <= 64 ? 64 : size <= 128 ? 128 : 256;
}

/* Compares estimates in microseconds. The kernel for few queries reads the keys once for every few
 * rows, on all multiprocessors. The flash kernels have a higher latency, and one block visits all
 * keys of 64 queries or more. */
static bool has_few_queries(const KmQueue *queue, const KmAttentionArgs *args) {
  const int64_t query_count = args->segments.max_length;
  if (args->max_key_count == 0 || query_count <= 2) return true;
  const bool is_f32 = args->q.dtype == KM_F32,
             is_aligned = km_has_aligned_heads(&args->k, args->head_size);
  const int64_t task_rows = !is_aligned ? 1 : is_f32 ? 4 : 8;
  const double keys_per_microsecond =
      is_f32 ? 70 : 150; /* on one multiprocessor, at head size 64 */
  const double key_count = (double)km_get_window_size(args) * km_get_padded_head_size(args) / 64;
  const double load = (double)args->segments.count / queue->multiprocessors;
  const double tasks =
      load * args->key_head_count * (double)km_ceil_div(query_count * args->group_size, task_rows);
  const double blocks = load * args->head_count * (double)km_ceil_div(query_count, 64);
  return 3 + tasks * (key_count + 192) / keys_per_microsecond <
         (is_f32 ? 9 : 5) + (1 + blocks / 2) * key_count / keys_per_microsecond;
}

static bool can_use_wgmma(const KmQueue *queue, const KmAttentionArgs *args,
                          const KmFlashPlan *plan) {
  return km_uses_hopper_kernels(queue) && !args->bias.data &&
         plan->padded_size <= (plan->format == KM_FLASH_SPLIT ? 64 : 128);
}

/* A multiprocessor runs four warpgroups of 64 queries. Larger blocks read the keys fewer times, and
 * blocks of one warpgroup have too little shared memory for four to be resident. */
static int select_wgmma_block_queries(const KmQueue *queue, const KmAttentionArgs *args) {
  const int64_t sequence_count = args->segments.count * args->head_count;
  int best_queries = 0;
  int64_t best_cost = INT64_MAX;
  for (int queries = 256; queries >= 64; queries /= 2) {
    const int64_t block_count = sequence_count * km_ceil_div(args->segments.max_length, queries);
    const int64_t cost =
        km_ceil_div(block_count, queue->multiprocessors) * (queries + (queries == 64 ? 24 : 4));
    if (cost >= best_cost) continue;
    best_cost = cost;
    best_queries = queries;
  }
  return best_queries;
}

static KmStatus order_blocks(KmFlashPlan *plan, const KmAttentionArgs *args) {
  constexpr int64_t GROUP_BYTES = 16 << 20;
  const int64_t sequence_count = args->segments.count * args->head_count;
  const int64_t sequence_bytes =
      2 * (int64_t)args->max_key_count * plan->padded_size * (int64_t)km_dtype_size(args->q.dtype);
  plan->blocks_per_sequence = (int)km_ceil_div(args->segments.max_length, plan->block_queries);
  KM_TRY(km_check_block_count(sequence_count));
  KM_TRY(km_check_block_count(sequence_count * plan->blocks_per_sequence));
  plan->sequence_count = (int)sequence_count;
  const int64_t group_count =
      km_ceil_div(sequence_count, km_max(GROUP_BYTES / km_max(sequence_bytes, 1), 1));
  plan->sequences_per_group = (int)km_ceil_div(sequence_count, group_count);
  plan->group_blocks =
      km_make_divisor((int64_t)plan->sequences_per_group * plan->blocks_per_sequence);
  plan->head_count = km_make_divisor(args->head_count);
  return KM_OK;
}

/* Places the packed operands in the queue's scratch, or else allocates *workspace. */
static KmStatus allocate_packed_operands(const KmQueue *queue, const KmAttentionArgs *args,
                                         KmFlashPlan *plan, KmDense *workspace) {
  const KmSegmentsView *segments = km_has_cache(args) ? &args->cache_segments : &args->key_segments;
  const bool is_stacked = segments->layout == KM_SEGMENTS_STACKED;
  plan->tiles_per_utterance =
      is_stacked ? 0 : (int)km_ceil_div(segments->max_length, KM_PACKED_TILE_KEYS);
  const int64_t tile_count = is_stacked
                                 ? segments->row_count / KM_PACKED_TILE_KEYS + segments->count
                                 : segments->count * plan->tiles_per_utterance;
  const int cols = plan->padded_size * (plan->format == KM_FLASH_SPLIT ? 2 : 1);
  KmFlashOperand operand = {nullptr, tile_count * KM_PACKED_TILE_KEYS,
                            (int64_t)cols * args->key_head_count, cols};
  KM_TRY(km_check_block_count(operand.rows));
  const int64_t scale_count =
      tile_count * args->key_head_count * (KM_FIRST_VALUE_FACTOR + plan->padded_size);
  const int64_t word_count = operand.rows * operand.stride + scale_count;
  if (4 * word_count > KM_QUEUE_SCRATCH_BYTES)
    KM_TRY(km_allocate_dense(workspace, 1, word_count, KM_F32, queue->device_id));
  operand.data = workspace->data ? workspace->data : queue->scratch;
  plan->keys = operand;
  operand.data += operand.rows * operand.stride;
  plan->values = operand;
  plan->scales = (float *)(operand.data + operand.rows * operand.stride);
  return KM_OK;
}

static KmStatus run_flash_attention(KmQueue *queue, const KmAttentionArgs *args,
                                    KmDense *workspace) {
  const KmDense *keys = km_get_all_keys(args), *values = km_get_all_values(args);
  KmFlashPlan plan = {.format = km_select_flash_format(queue, args->q.dtype),
                      .padded_size = km_get_padded_head_size(args),
                      .has_aligned_queries = km_has_aligned_heads(&args->q, args->head_size),
                      .has_aligned_output = km_has_aligned_heads(&args->dst, args->value_size),
                      .has_aligned_keys = km_has_aligned_heads(keys, args->head_size),
                      .has_aligned_values = km_has_aligned_heads(values, args->value_size),
                      .keys = {keys->data, keys->rows, keys->stride, args->head_size},
                      .values = {values->data, values->rows, values->stride, args->value_size}};
  plan.is_packed =
      plan.format == KM_FLASH_SPLIT || !plan.has_aligned_keys || !plan.has_aligned_values;
  const bool uses_wgmma = can_use_wgmma(queue, args, &plan);
  plan.block_queries = uses_wgmma ? select_wgmma_block_queries(queue, args)
                                  : KM_MMA_BLOCK_QUERIES(plan.format, plan.padded_size);
  KM_TRY(order_blocks(&plan, args));
  if (plan.is_packed) KM_TRY(allocate_packed_operands(queue, args, &plan, workspace));
  if (km_has_cache(args)) {
    const KmCacheArgs append = km_make_append_args(args);
    KM_TRY(km_launch_cache_action(queue, &append));
  }
  if (plan.is_packed) KM_TRY(km_launch_attention_pack(queue, args, &plan));
  return (uses_wgmma ? km_launch_flash_wgmma : km_launch_flash_mma)(queue, args, &plan);
}

KmStatus km_gpu_run_attention(KmQueue *queue, const KmAttentionArgs *args) {
  if (has_few_queries(queue, args)) return km_launch_few_queries(queue, args);
  KmDense workspace = {};
  const KmStatus status = run_flash_attention(queue, args, &workspace);
  km_free_dense(&workspace);
  return status;
}
