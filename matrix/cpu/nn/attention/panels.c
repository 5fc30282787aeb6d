/* Attention for many queries. A panel holds one query in each lane of up to PANEL_VECTORS
 * registers. The elements of keys and values are then only broadcast, so they need no
 * transposition, and the online softmax needs no operation across lanes. */
#if KM_BITS == 32
#include "matrix/cpu/nn/attention/softmax.h"

enum {
  PANEL_VECTORS = 3,
  PANEL_QUERIES = PANEL_VECTORS * LANES,
  MICRO_ROWS = LANE_BYTES == 64 ? 8 : 4,
  MAX_TILE_KEYS = 64,
  TILE_ELEMENTS = 4096,               /* a tile of keys or of values fills half of the L1 cache */
  BLOCK_ROWS = 12288 / PANEL_QUERIES, /* of all the panels that share the copy of a tile */
  MAX_BLOCK_PANELS = 8
};

/* One element of each query of a panel. */
typedef Lanes PanelRow[PANEL_VECTORS];

typedef struct Panel {
  PanelRow max_scores, weight_sums;
  LaneBits begins[PANEL_VECTORS], ends[PANEL_VECTORS]; /* the visible keys of each query */
  PanelRow *queries, *outputs;
  int first_query, query_count;
  KmKeyRange any_keys, common_keys; /* visible to some query, and to all */
} Panel;

/* Consecutive panels of one head of one utterance. */
typedef struct Block {
  PanelRow queries[BLOCK_ROWS], outputs[BLOCK_ROWS], scores[MAX_TILE_KEYS];
  float keys[TILE_ELEMENTS], values[TILE_ELEMENTS];
  Panel panels[MAX_BLOCK_PANELS];
  const KmAttentionArgs *args;
  KmUtterance utterance;
  int head, padded_size; /* the row stride of keys and values */
} Block;

/* Sets rows[c][vector] for c < padded_cols to the transpose of row_count <= LANES rows of `m`,
 * padded with zeros. */
static void load_transposed(PanelRow *rows, int vector, const KmDense *m, int64_t offset,
                            int64_t stride, int row_count, int cols, float factor) {
  for (int c = 0; c < cols; c += LANES) {
    Lanes square[LANES];
    const int n = (int)km_min(LANES, cols - c);
    for (int r = 0; r < LANES; r++)
      square[r] = r < row_count ? load_converted(m->data, m->dtype, offset + r * stride + c, n)
                                : (Lanes){0};
    lanes_transpose(square);
    for (int i = 0; i < LANES; i++) rows[c + i][vector] = square[i] * factor;
  }
}

static void begin_panel(Block *block, int index, int first_query) {
  const KmAttentionArgs *args = block->args;
  const KmUtterance *utterance = &block->utterance;
  Panel *panel = &block->panels[index];
  const int count = (int)km_min(PANEL_QUERIES, utterance->query_count - first_query);
  panel->first_query = first_query;
  panel->query_count = count;
  panel->queries = block->queries + index * block->padded_size;
  panel->outputs = block->outputs + index * block->padded_size;
  for (int i = 0; i < PANEL_QUERIES; i++) {
    const KmKeyRange keys =
        km_get_visible_keys(args, utterance, first_query + (int)km_min(i, count - 1));
    panel->begins[i / LANES][i % LANES] = keys.begin;
    panel->ends[i / LANES][i % LANES] = keys.end;
  }
  panel->any_keys = (KmKeyRange){panel->begins[0][0], panel->ends[PANEL_VECTORS - 1][LANES - 1]};
  panel->common_keys = (KmKeyRange){panel->begins[PANEL_VECTORS - 1][LANES - 1], panel->ends[0][0]};
  memset(panel->outputs, 0, block->padded_size * sizeof(PanelRow));
  for (int v = 0; v * LANES < count; v++) {
    panel->max_scores[v] = lanes_broadcast(-INFINITY);
    panel->weight_sums[v] = (Lanes){0};
    load_transposed(panel->queries, v, &args->q,
                    km_get_query_offset(args, utterance, block->head, first_query + v * LANES),
                    args->q.stride, count - v * LANES, args->head_size, args->base2_scale);
  }
}

static void finish_panel(const Block *block, const Panel *panel) {
  const KmAttentionArgs *args = block->args;
  for (int v = 0; v * LANES < panel->query_count; v++) {
    const int first = panel->first_query + v * LANES,
              count = (int)km_min(LANES, panel->query_count - v * LANES);
    const int64_t offset = km_get_output_offset(args, &block->utterance, block->head, first);
    const Lanes sums = panel->weight_sums[v];
    const Lanes factors = 1 / lanes_select(sums == 0, lanes_broadcast(1), sums);
    Lanes residuals = {0}; /* NaN for a query with a result that is not finite */
    for (int c = 0; c < args->value_size; c += LANES) {
      Lanes square[LANES];
      for (int i = 0; i < LANES; i++) {
        square[i] = panel->outputs[c + i][v] * factors;
        residuals += square[i] * 0;
      }
      lanes_transpose(square);
      const int n = (int)km_min(LANES, args->value_size - c);
      for (int r = 0; r < count; r++) {
        const int64_t row_offset = offset + r * args->dst.stride + c;
        if (args->dst.dtype == KM_F32) {
          lanes_store((float *)args->dst.data + row_offset, square[r], n);
        } else {
          km_store_elements(args->dst.data, args->dst.dtype, row_offset, (const float *)&square[r],
                            n);
        }
      }
    }
    for (int r = 0; r < count; r++) {
      if (residuals[r] != 0)
        VARIANT(km_recompute_attention)(args, &block->utterance, block->head, first + r);
    }
  }
}

/* Copies one head of `count` rows to contiguous floats, and prefetches that of next_count more. The
 * stride of a matrix often maps all of its rows to a few cache sets. */
static void load_tile(float *tile, int tile_stride, const KmDense *m, int64_t row, int64_t col,
                      int size, int count, int next_count) {
  const int64_t element_size = (int64_t)km_dtype_size(m->dtype);
  const KmDense source = *m;
  for (int r = 0; r < count; r++) {
    const int64_t offset = (row + r) * source.stride + col;
    float *dst = tile + r * tile_stride;
    int c = 0;
    for (; c + LANES <= size; c += LANES)
      lanes_store(dst + c, load_converted(source.data, source.dtype, offset + c, LANES), LANES);
    if (c < size)
      lanes_store(dst + c, load_converted(source.data, source.dtype, offset + c, size - c), LANES);
    for (int64_t byte = 0; r < next_count && byte < size * element_size; byte += 64)
      __builtin_prefetch(
          (const char *)source.data + (offset + count * source.stride) * element_size + byte, 0, 2);
  }
  memset(tile + count * tile_stride, 0,
         (km_round_up(count, MICRO_ROWS) - count) * tile_stride * sizeof(float));
}

/* sums[r] = the sum over i < count of scalars[r * row_stride + i * step] * panel[i]. */
KM_INLINE void multiply_panel(PanelRow sums[MICRO_ROWS], int vector_count, PanelRow *panel,
                              const float *scalars, int64_t row_stride, int64_t step, int count) {
#pragma GCC unroll 32
  for (int i = 0; i < MICRO_ROWS * PANEL_VECTORS; i++)
    sums[i / PANEL_VECTORS][i % PANEL_VECTORS] = (Lanes){0};
#pragma GCC unroll 2
  for (int i = 0; i < count; i++, scalars += step) {
#pragma GCC unroll 8
    for (int r = 0; r < MICRO_ROWS; r++) {
#pragma GCC unroll 4
      for (int v = 0; v < vector_count; v++) sums[r][v] += panel[i][v] * scalars[r * row_stride];
    }
  }
}

static void add_tile_bias(Block *block, const Panel *panel, int first_key, int key_count) {
  const KmAttentionArgs *args = block->args;
  PanelRow biases[MAX_TILE_KEYS];
  for (int v = 0; v * LANES < panel->query_count; v++) {
    const int64_t offset =
        km_get_bias_offset(args, &block->utterance, block->head, panel->first_query + v * LANES);
    load_transposed(biases, v, &args->bias, offset + first_key, args->bias_row_stride,
                    panel->query_count - v * LANES, key_count, 1);
    for (int j = 0; j < key_count; j++)
      block->scores[j][v] = add_biases(block->scores[j][v], biases[j][v]);
  }
}

static void mask_tile(Block *block, const Panel *panel, int first_key, int key_count) {
  for (int j = 0; j < key_count; j++) {
    for (int v = 0; v * LANES < panel->query_count; v++) {
      const LaneBits is_visible =
          (panel->begins[v] <= first_key + j) & (panel->ends[v] > first_key + j);
      block->scores[j][v] =
          lanes_select(is_visible, block->scores[j][v], lanes_broadcast(-INFINITY));
    }
  }
}

/* Replaces the scores by weights, and sets the factors for the earlier outputs. */
KM_INLINE void update_softmax(Panel *panel, PanelRow *scores, int key_count, int vector_count,
                              PanelRow corrections) {
  PanelRow maximums, sums = {};
#pragma GCC unroll 4
  for (int v = 0; v < vector_count; v++) maximums[v] = panel->max_scores[v];
  for (int j = 0; j < key_count; j++) {
#pragma GCC unroll 4
    for (int v = 0; v < vector_count; v++)
      maximums[v] = get_lane_maximums(scores[j][v], maximums[v]);
  }
#pragma GCC unroll 4
  for (int v = 0; v < vector_count; v++) {
    const Lanes offsets = get_score_offsets(maximums[v]);
    for (int j = 0; j < key_count; j++) {
      scores[j][v] = compute_weights(scores[j][v] - offsets);
      sums[v] += scores[j][v];
    }
    corrections[v] = compute_weights(panel->max_scores[v] - offsets);
    panel->max_scores[v] = maximums[v];
    panel->weight_sums[v] = panel->weight_sums[v] * corrections[v] + sums[v];
  }
}

KM_INLINE void attend_tile(Block *block, Panel *panel, int first_key, int key_count,
                           int vector_count) {
  const int head_size = block->args->head_size, value_size = block->args->value_size,
            stride = block->padded_size;
  PanelRow sums[MICRO_ROWS], corrections, *scores = block->scores, *queries = panel->queries,
                                          *outputs = panel->outputs;
  for (int j = 0; j < key_count; j += MICRO_ROWS) {
    multiply_panel(sums, vector_count, queries, block->keys + j * stride, stride, 1, head_size);
#pragma GCC unroll 32
    for (int i = 0; i < MICRO_ROWS * vector_count; i++)
      scores[j + i / vector_count][i % vector_count] = sums[i / vector_count][i % vector_count];
  }
  if (block->args->bias.data) add_tile_bias(block, panel, first_key, key_count);
  if (first_key < panel->common_keys.begin || first_key + key_count > panel->common_keys.end)
    mask_tile(block, panel, first_key, key_count);
  update_softmax(panel, scores, key_count, vector_count, corrections);
  for (int c = 0; c < value_size; c += MICRO_ROWS) {
    multiply_panel(sums, vector_count, scores, block->values + c, 1, stride, key_count);
#pragma GCC unroll 32
    for (int i = 0; i < MICRO_ROWS * vector_count; i++) {
      const int r = i / vector_count, v = i % vector_count;
      outputs[c + r][v] = outputs[c + r][v] * corrections[v] + sums[r][v];
    }
  }
}

[[gnu::noinline]] static void dispatch_tile(Block *block, Panel *panel, int first_key,
                                            int key_count) {
  static_assert(PANEL_VECTORS == 3);
  switch (km_ceil_div(panel->query_count, LANES)) {
    case 1: attend_tile(block, panel, first_key, key_count, 1); break;
    case 2: attend_tile(block, panel, first_key, key_count, 2); break;
    default: attend_tile(block, panel, first_key, key_count, 3);
  }
}

/* Tiles start at multiples of their size, so a panel's result does not depend on its block. */
static void attend_block(Block *block, int first_query, int panel_count) {
  const KmAttentionArgs *args = block->args;
  Panel *panels = block->panels;
  for (int p = 0; p < panel_count; p++) begin_panel(block, p, first_query + p * PANEL_QUERIES);
  const int tile_keys = (int)km_min(MAX_TILE_KEYS, TILE_ELEMENTS / block->padded_size / 16 * 16);
  const int end = panels[panel_count - 1].any_keys.end;
  const int64_t key_head = block->head / args->group_size,
                first_row = km_get_first_key_row(args, &block->utterance);
  for (int key = panels[0].any_keys.begin / tile_keys * tile_keys; key < end; key += tile_keys) {
    const int count = (int)km_min(tile_keys, end - key), next_count = end - key - count;
    load_tile(block->keys, block->padded_size, km_get_all_keys(args), first_row + key,
              key_head * args->head_size, args->head_size, count, next_count);
    load_tile(block->values, block->padded_size, km_get_all_values(args), first_row + key,
              key_head * args->value_size, args->value_size, count, next_count);
    for (Panel *panel = panels; panel < panels + panel_count; panel++) {
      if (key + tile_keys > panel->any_keys.begin && key < panel->any_keys.end)
        dispatch_tile(block, panel, key, (int)km_min(count, panel->any_keys.end - key));
    }
  }
  for (int p = 0; p < panel_count; p++) finish_panel(block, &panels[p]);
}

/* Panels are ordered by head, then by utterance, so that threads receive equal mixes of lengths. */
static void attend_panel_range(const void *context, int64_t begin, int64_t end) {
  const KmAttentionArgs *args = context;
  const int64_t panels_per_utterance = km_ceil_div(args->segments.max_length, PANEL_QUERIES);
  Block block;
  block.args = args;
  block.padded_size = (int)km_round_up(km_max(args->head_size, args->value_size), LANES);
  const int64_t capacity = km_min(MAX_BLOCK_PANELS, BLOCK_ROWS / block.padded_size);
  while (begin < end) {
    const int64_t sequence = begin / panels_per_utterance, first = begin % panels_per_utterance;
    block.head = (int)(sequence / args->segments.count);
    block.utterance = km_get_utterance(args, sequence % args->segments.count);
    const int64_t count = km_min(km_min(capacity, end - begin),
                                 km_ceil_div(block.utterance.query_count, PANEL_QUERIES) - first);
    if (count > 0) attend_block(&block, (int)first * PANEL_QUERIES, (int)count);
    begin += count > 0 ? count : panels_per_utterance - first;
  }
}

KmStatus VARIANT(km_attend_panels)(const KmAttentionArgs *args) {
  double score_count = 0;
  for (int64_t i = 0; i < args->segments.count; i++) {
    const KmUtterance utterance = km_get_utterance(args, i);
    score_count += (double)utterance.query_count * (utterance.key_count + PANEL_QUERIES);
  }
  const double work = score_count * args->head_count * (args->head_size + args->value_size) / 4;
  km_parallel_for(args->head_count * args->segments.count *
                      km_ceil_div(args->segments.max_length, PANEL_QUERIES),
                  (int64_t)fmin(work, 0x1p60), attend_panel_range, args);
  return KM_OK;
}
#endif
