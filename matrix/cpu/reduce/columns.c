/* KM_AXIS_COLUMN on the CPU. The matrix is divided into column blocks and row blocks by its shape
 * alone. Each resulting tile is read row by row into sums that stay in cache. */
#include <stdlib.h>

#include "base/error.h"
#include "matrix/cpu/reduce/scan.h"
#include "matrix/cpu/variants.h"

enum {
  MAX_TILE_COLS = 1024,
  MAX_TILE_REGISTERS = MAX_TILE_COLS / LANES,
  ROW_UNROLL = 8,
  MAX_SINGLE_PASS_ROWS = 12,
  TARGET_TILE_COUNT = 32, /* rows are divided only to reach this count */
  MIN_TILE_ROWS = 256,
  MIN_TILE_SIZE = 32768,
};

/* Two sums for each lane. */
typedef struct LaneSums {
  alignas(LANE_BYTES) double lane[2][LANES];
} LaneSums;

typedef struct TilePlan {
  const KmReduceArgs *args;
  int64_t tile_cols, column_block_count, tile_rows, row_block_count;
  LaneSums *tile_sums; /* with several row blocks, the sums of each tile */
} TilePlan;

KM_INLINE void add_rows(KmReduceOp op, bool real_terms, const KmRows in[2], int64_t r, int rows,
                        int64_t c, int n, LaneSums *total) {
  Lanes pivots = {0};
  if (reduce_has_rule(op, KM_MERGE_SHIFTED)) {
    const Lanes first_row = lanes_load(get_element_pointer(in[0], 0, c), n);
    EACH_LANE (l) pivots[l] = reduce_compute_pivot(op, first_row[l]);
  }
  LanePair real_sums = {0};
  LaneSums double_sums = {0};
  for (int i = 0; i < rows; i++) {
    const LanePair x = load_pair(op, in, r + i, c, n);
    const Lanes a = x.a, b = x.b;
    if (real_terms) {
      const LanePair terms = compute_terms(op, x, pivots, 0, 0);
      real_sums = (LanePair){real_sums.a + terms.a, real_sums.b + terms.b};
    } else {
      EACH_LANE (l) {
        double_sums.lane[0][l] += reduce_compute_term(op, 0, a[l], b[l], pivots[l], 0, 0);
        if (reduce_get_traits(op).sum_count > 1)
          double_sums.lane[1][l] += reduce_compute_term(op, 1, a[l], b[l], pivots[l], 0, 0);
      }
    }
  }
  const Lanes first = real_sums.a, second = real_sums.b;
  EACH_LANE (l) {
    total->lane[0][l] += real_terms ? first[l] : double_sums.lane[0][l];
    if (reduce_get_traits(op).sum_count > 1)
      total->lane[1][l] += real_terms ? second[l] : double_sums.lane[1][l];
  }
}

/* Returns whether the sums are accurate. */
KM_INLINE bool sum_tile(KmReduceOp op, bool real_terms, Tile tile, LaneSums *sums) {
  const KmRows in[2] = {tile.args->in[0], tile.args->in[1]};
  for (int64_t c = 0; c < tile.cols; c += LANES) sums[c / LANES] = (LaneSums){0};
  for (int64_t r = tile.r; r < tile.r + tile.rows; r += ROW_UNROLL) {
    const int rows = km_min(ROW_UNROLL, tile.r + tile.rows - r);
    int64_t c = 0;
    for (; rows == ROW_UNROLL && c + LANES <= tile.cols; c += LANES) {
      add_rows(op, real_terms, in, r, ROW_UNROLL, tile.c + c, LANES, &sums[c / LANES]);
    }
    for (; c < tile.cols; c += LANES) {
      add_rows(op, real_terms, in, r, rows, tile.c + c, km_min(LANES, tile.cols - c),
               &sums[c / LANES]);
    }
  }
  for (int64_t c = 0; real_terms && c < tile.cols; c += LANES, sums++) {
    if (find_inaccurate_lanes(op, sums->lane[0], km_min(LANES, tile.cols - c))) return false;
  }
  return true;
}

KM_INLINE void finalize_lanes(KmReduceOp op, const KmReduceArgs *args, int64_t c, int n,
                              const LaneSums *sums) {
  const Lanes first_row = reduce_has_rule(op, KM_MERGE_SHIFTED) && args->rows
                              ? lanes_load(get_element_pointer(args->in[0], 0, c), n)
                              : (Lanes){0};
#pragma GCC unroll 2
  for (int i = 0; i < reduce_get_traits(op).sum_count; i++) {
    double values[LANES];
#pragma GCC unroll 1
    for (int l = 0; l < LANES; l++) {
      values[l] = reduce_compute_result(
          op, i, (Accumulator){first_row[l], {sums->lane[0][l], sums->lane[1][l]}}, args);
    }
    store_results(args, i, c, 1, values, n);
  }
}

KM_INLINE void finalize_column_block(KmReduceOp op, const TilePlan *plan, int64_t column_block,
                                     const LaneSums *sums) {
  const int64_t end = km_min((column_block + 1) * plan->tile_cols, plan->args->cols);
  for (int64_t c = column_block * plan->tile_cols; c < end; c += LANES, sums++)
    finalize_lanes(op, plan->args, c, km_min(LANES, end - c), sums);
}

/* With few rows, each LANES columns are finalized before the next are read. */
KM_INLINE void reduce_lanes(KmReduceOp op, const KmReduceArgs *args, bool real_terms, int64_t c,
                            int n) {
  LaneSums sums = {0};
  if (real_terms) add_rows(op, true, args->in, 0, args->rows, c, n, &sums);
  if (!real_terms || find_inaccurate_lanes(op, sums.lane[0], n)) {
    sums = (LaneSums){0};
    add_rows(op, false, args->in, 0, args->rows, c, n, &sums);
  }
  finalize_lanes(op, args, c, n, &sums);
}

KM_INLINE void reduce_few_rows(KmReduceOp op, const KmReduceArgs *args, int64_t begin,
                               int64_t end) {
  const bool real_terms = allows_real_terms(op, args);
  const int64_t last = km_min(end * LANES, args->cols);
  int64_t c = begin * LANES;
  for (; c + LANES <= last; c += LANES) reduce_lanes(op, args, real_terms, c, LANES);
  if (c < last) reduce_lanes(op, args, real_terms, c, last - c);
}

KM_INLINE void reduce_tiles(KmReduceOp op, const TilePlan *plan, int64_t begin, int64_t end) {
  const KmReduceArgs *args = plan->args;
  const int64_t registers_per_tile = plan->tile_cols / LANES;
  for (int64_t tile_index = begin; tile_index < end; tile_index++) {
    const int64_t row_block = plan->row_block_count > 1 ? tile_index / plan->column_block_count : 0,
                  column_block = tile_index - row_block * plan->column_block_count;
    const int64_t r = row_block * plan->tile_rows, c = column_block * plan->tile_cols;
    const Tile tile = {args, r, km_min(plan->tile_rows, args->rows - r), c,
                       km_min(plan->tile_cols, args->cols - c)};
    LaneSums sums[MAX_TILE_REGISTERS];
    if (!allows_real_terms(op, args) || !sum_tile(op, true, tile, sums))
      sum_tile(op, false, tile, sums);
    if (plan->tile_sums) {
      memset(plan->tile_sums + tile_index * registers_per_tile, 0,
             registers_per_tile * sizeof *sums);
      memcpy(plan->tile_sums + tile_index * registers_per_tile, sums,
             km_ceil_div(tile.cols, LANES) * sizeof *sums);
    } else {
      finalize_column_block(op, plan, column_block, sums);
    }
  }
}

static TilePlan make_tile_plan(const KmReduceArgs *args) {
  if (args->cols <= MAX_TILE_COLS && args->rows < 2 * MIN_TILE_ROWS)
    return (TilePlan){args, km_round_up(args->cols, LANES), 1, args->rows, 1};
  TilePlan plan = {args, .column_block_count = km_ceil_div(args->cols, MAX_TILE_COLS)};
  plan.tile_cols = km_round_up(km_ceil_div(args->cols, plan.column_block_count), LANES);
  plan.column_block_count = km_ceil_div(args->cols, plan.tile_cols);
  const int64_t max_row_blocks =
      km_min(args->rows / MIN_TILE_ROWS, args->rows * plan.tile_cols / MIN_TILE_SIZE);
  plan.row_block_count =
      km_max(km_min(TARGET_TILE_COUNT / plan.column_block_count, max_row_blocks), 1);
  plan.tile_rows = km_ceil_div(args->rows, plan.row_block_count);
  return plan;
}

KM_INLINE KmStatus reduce_columns(KmReduceOp op, const KmReduceArgs *args,
                                  KmRangeFn few_rows_kernel, KmRangeFn tile_kernel) {
  if (args->rows > 0 && args->rows <= MAX_SINGLE_PASS_ROWS) {
    km_parallel_for(km_ceil_div(args->cols, LANES),
                    (args->rows + 2) * args->cols * reduce_get_traits(op).cost, few_rows_kernel,
                    args);
    return KM_OK;
  }
  TilePlan plan = make_tile_plan(args);
  const int64_t registers_per_tile = plan.tile_cols / LANES,
                registers_per_row = plan.column_block_count * registers_per_tile;
  if (plan.row_block_count > 1) {
    plan.tile_sums = aligned_alloc(alignof(LaneSums),
                                   plan.row_block_count * registers_per_row * sizeof(LaneSums));
    if (!plan.tile_sums)
      return KM_FAIL(KM_ERR_MEMORY,
                     "cannot allocate %" PRId64 " bytes of host memory for partial sums",
                     plan.row_block_count * registers_per_row * (int64_t)sizeof(LaneSums));
  }
  km_parallel_for(plan.row_block_count * plan.column_block_count,
                  args->rows * args->cols * reduce_get_traits(op).cost, tile_kernel, &plan);
  if (!plan.tile_sums) return KM_OK;
  for (int64_t i = registers_per_row; i < plan.row_block_count * registers_per_row; i++) {
    LaneSums *total = &plan.tile_sums[i % registers_per_row];
    for (int sum_index = 0; sum_index < reduce_get_traits(op).sum_count; sum_index++) {
      EACH_LANE (l) total->lane[sum_index][l] += plan.tile_sums[i].lane[sum_index][l];
    }
  }
  for (int64_t column_block = 0; column_block < plan.column_block_count; column_block++) {
    finalize_column_block(op, &plan, column_block,
                          plan.tile_sums + column_block * registers_per_tile);
  }
  free(plan.tile_sums);
  return KM_OK;
}

#define X(name, axes, ...)                                                                       \
  static void reduce_few_rows_##name(const void *args, int64_t begin, int64_t end) {             \
    if ((axes) & KM_AXIS_COLUMN) reduce_few_rows(KM_REDUCE_##name, args, begin, end);            \
  }                                                                                              \
  static void reduce_tiles_##name(const void *plan, int64_t begin, int64_t end) {                \
    if ((axes) & KM_AXIS_COLUMN) reduce_tiles(KM_REDUCE_##name, plan, begin, end);               \
  }                                                                                              \
  static KmStatus reduce_columns_##name(const KmReduceArgs *args) {                              \
    return (axes) & KM_AXIS_COLUMN ? reduce_columns(KM_REDUCE_##name, args,                      \
                                                    reduce_few_rows_##name, reduce_tiles_##name) \
                                   : KM_ERR_UNSUPPORTED;                                         \
  }
KM_REDUCTIONS(X)
#undef X

KmStatus VARIANT(km_cpu_reduce_columns)(const KmReduceArgs *args) {
  static KmStatus (*const kernels[])(const KmReduceArgs *) = {
#define X(name, ...) reduce_columns_##name,
      KM_REDUCTIONS(X)
#undef X
  };
  return kernels[args->op](args);
}
