/* KM_AXIS_ALL on the CPU, and KM_AXIS_ROW where several threads reduce one slice. A slice's
 * partition depends only on its shape, so the result does not depend on the thread count. */
#include "matrix/cpu/reduce/scan.h"
#include "matrix/cpu/variants.h"

enum {
  TILE_SIZE = 16384 / sizeof(Real), /* elements that stay in L1 between passes */
  MAX_SEGMENTS = 128,               /* per slice */
};

KM_INLINE void add_chunks(KmReduceOp op, Tile tile, Accumulator *partial) {
  const int64_t chunk_rows =
      tile.rows > 1 && tile.cols < CHUNK_SIZE ? CHUNK_SIZE / km_round_up(tile.cols, LANES) : 1;
  for (int64_t r = 0; r < tile.rows; r += chunk_rows) {
    for (int64_t c = 0; c < tile.cols; c += CHUNK_SIZE) {
      const Tile chunk = {tile.args, tile.r + r, km_min(chunk_rows, tile.rows - r), tile.c + c,
                          km_min(CHUNK_SIZE, tile.cols - c)};
      const LanePair sums =
          reduce_has_flag(op, KM_MAY_CLAMP) && tile.args->emitted.data
              ? scan_sums(op, chunk, 1, true)
              : scan_sums(op, chunk, reduce_compute_pivot(op, partial->max_key), false);
      partial->sums[0] += reduce_register(op, false, sums.a);
      if (reduce_get_traits(op).sum_count > 1)
        partial->sums[1] += reduce_register(op, false, sums.b);
    }
  }
}

KM_INLINE Accumulator reduce_tile(KmReduceOp op, Tile tile, Real previous_max_key) {
  if (KM_BITS == 64 && reduce_has_flag(op, KM_TRIES_UNSCALED)) {
    /* Squares whose sum is far from overflow and underflow need no scaling, and so no maximum. */
    Accumulator unscaled = {1};
    add_chunks(op, tile, &unscaled);
    if (unscaled.sums[0] > 0x1p-800 && unscaled.sums[0] < 0x1p800) return unscaled;
  }
  Accumulator partial = reduce_make_empty(op);
  if (reduce_get_traits(op).has_max)
    partial.max_key = reduce_register(op, true, scan_max_keys(op, tile));
  if (reduce_has_rule(op, KM_MERGE_ARG_MAX) && partial.max_key >= previous_max_key)
    partial.sums[0] = find_key_index(op, tile, partial.max_key);
  if (reduce_has_rule(op, KM_MERGE_ARG_MAX) || reduce_get_traits(op).sum_count == 0) return partial;

  bool is_accurate = allows_real_terms(op, tile.args);
  if (is_accurate) add_chunks(op, tile, &partial);
  for (int i = 0; i < reduce_get_traits(op).sum_count; i++)
    is_accurate &= is_sum_accurate(op, (Real)partial.sums[i]);
  /* Underflow in a distance does not matter if that is far below the tolerance p times the norm. */
  if (op == KM_REDUCE_distance && KM_BITS == 32 && allows_real_terms(op, tile.args)) {
    is_accurate |= real_is_finite((Real)(partial.sums[0] + partial.sums[1])) &&
                   is_sum_accurate(op, (Real)partial.sums[1]) &&
                   tile.args->p * tile.args->p * partial.sums[1] > 0x1p-60;
  }
  if (!is_accurate) scan_double_sums(op, tile, &partial);
  return partial;
}

/* A slice is divided into tiles. A segment of consecutive tiles is the unit of parallel work. */
typedef struct SlicePlan {
  Tile slice;
  int64_t tile_rows, tiles_per_row, tile_count;
  int log_segment_size; /* a segment has 2^log_segment_size tiles */
  Accumulator *partials;
  const EmitFactors *factors; /* set for the pass that emits */
} SlicePlan;

KM_INLINE Tile get_tile(const SlicePlan *plan, int64_t i) {
  const Tile *slice = &plan->slice;
  const int64_t r = i ? i / plan->tiles_per_row * plan->tile_rows : 0,
                c = i ? i % plan->tiles_per_row * TILE_SIZE : 0;
  return (Tile){slice->args, slice->r + r, km_min(plan->tile_rows, slice->rows - r), slice->c + c,
                km_min(TILE_SIZE, slice->cols - c)};
}

KM_INLINE void reduce_segments(KmReduceOp op, const SlicePlan *plan, int64_t begin, int64_t end) {
  for (int64_t s = begin; s < end; s++) {
    Accumulator total = reduce_make_empty(op);
    for (int64_t i = s << plan->log_segment_size;
         i < km_min((s + 1) << plan->log_segment_size, plan->tile_count); i++) {
      const Tile tile = get_tile(plan, i);
      if (reduce_get_traits(op).emits && plan->factors) {
        emit_tile(op, tile, *plan->factors, false);
      } else {
        total = reduce_merge_accumulators(op, total, reduce_tile(op, tile, total.max_key),
                                          (Real)tile.args->p);
      }
    }
    plan->partials[s] = total;
  }
}

KM_INLINE SlicePlan make_slice_plan(Tile slice) {
  SlicePlan plan = {slice, 1, km_ceil_div(slice.cols, TILE_SIZE)};
  plan.tile_count = slice.rows * plan.tiles_per_row;
  if (plan.tile_count > 1 && plan.tiles_per_row == 1) {
    plan.tile_rows = TILE_SIZE / slice.cols;
    plan.tile_count = km_ceil_div(slice.rows, plan.tile_rows);
  }
  while (plan.tile_count > (int64_t)MAX_SEGMENTS << plan.log_segment_size) plan.log_segment_size++;
  return plan;
}

KM_INLINE void finish_slice(KmReduceOp op, const KmReduceArgs *args, int64_t row, int64_t group,
                            Accumulator total) {
  reduce_finalize_slice(op, args, row, group, total);
  for (int i = 0; args->scalars && i < 2; i++)
    args->scalars[i] = reduce_compute_result(op, i, total, args);
}

KM_INLINE void reduce_slice(KmReduceOp op, Tile slice, int64_t group, KmRangeFn segment_kernel) {
  const KmReduceArgs *args = slice.args;
  Accumulator partials[MAX_SEGMENTS], total = reduce_make_empty(op);
  SlicePlan plan = make_slice_plan(slice);
  plan.partials = partials;
  const int64_t segment_count =
      (plan.tile_count + ((int64_t)1 << plan.log_segment_size) - 1) >> plan.log_segment_size;
  const int64_t work = slice.rows * slice.cols * reduce_get_traits(op).cost;
  km_parallel_for(segment_count, work, segment_kernel, &plan);
  for (int s = 0; s < segment_count; s++)
    total = reduce_merge_accumulators(op, total, partials[s], (Real)args->p);
  if (reduce_get_traits(op).emits) {
    const EmitFactors factors =
        reduce_compute_factors(op, total, args, reduce_load_extra(op, args, slice.r));
    plan.factors = &factors;
    km_parallel_for(segment_count, work, segment_kernel, &plan);
  }
  finish_slice(op, args, slice.r, group, total);
}

/* Set-up takes most of the time for one short row. Only cheap reductions get code for it. */
KM_INLINE bool has_short_row_code(KmReduceOp op) {
  const ReduceTraits traits = reduce_get_traits(op);
  return (traits.axes & KM_AXIS_ALL) && traits.cost <= 2 && !reduce_has_flag(op, KM_B_IDENTITY);
}

KM_INLINE void reduce_short_row(KmReduceOp op, const KmReduceArgs *args) {
  const Tile row = {args, 0, 1, 0, args->cols};
  if (row.cols <= 0 || row.cols > CHUNK_SIZE) __builtin_unreachable();
  finish_slice(op, args, 0, 0,
               reduce_merge_accumulators(op, reduce_make_empty(op), reduce_tile(op, row, -REAL_INF),
                                         (Real)args->p));
}

#define X(name, axes, ...)                                                             \
  static void reduce_segments_##name(const void *plan, int64_t begin, int64_t end) {   \
    if ((axes) != KM_AXIS_COLUMN) reduce_segments(KM_REDUCE_##name, plan, begin, end); \
  }                                                                                    \
  static void reduce_slice_##name(const KmReduceArgs *args, int64_t r, int64_t rows,   \
                                  int64_t group) {                                     \
    const Tile slice = {args, r, rows, group * args->cols, args->cols};                \
    if ((axes) != KM_AXIS_COLUMN)                                                      \
      reduce_slice(KM_REDUCE_##name, slice, group, reduce_segments_##name);            \
  }                                                                                    \
  static KmStatus reduce_short_row_##name(const KmReduceArgs *args) {                  \
    has_short_row_code(KM_REDUCE_##name) ? reduce_short_row(KM_REDUCE_##name, args)    \
                                         : reduce_slice_##name(args, 0, 1, 0);         \
    return KM_OK;                                                                      \
  }
KM_REDUCTIONS(X)
#undef X

static KmStatus (*const short_row_kernels[])(const KmReduceArgs *args) = {
#define X(name, ...) reduce_short_row_##name,
    KM_REDUCTIONS(X)
#undef X
};

static void (*const kernels[])(const KmReduceArgs *args, int64_t r, int64_t rows, int64_t group) = {
#define X(name, ...) reduce_slice_##name,
    KM_REDUCTIONS(X)
#undef X
};

/* A single column, such as a diagonal, would use only one lane of each register. */
[[gnu::noinline]] static void reduce_column_as_row(const KmReduceArgs *args) {
  alignas(64) Real row[TILE_SIZE];
  for (int64_t r = 0; r < args->rows; r++) row[r] = *get_element_pointer(args->in[0], r, 0);
  KmReduceArgs row_args = *args;
  row_args.in[0].data = row;
  row_args.cols = args->rows;
  row_args.cols <= CHUNK_SIZE ? (void)short_row_kernels[args->op](&row_args)
                              : kernels[args->op](&row_args, 0, 1, 0);
}

KmStatus VARIANT(km_cpu_reduce_long_slices)(const KmReduceArgs *args) {
  if (args->axis == KM_AXIS_ALL) {
    if (args->rows == 1 && args->cols > 0 && args->cols <= CHUNK_SIZE)
      return short_row_kernels[args->op](args);
    const bool is_column = args->cols == 1 && args->rows > 1 && args->rows <= TILE_SIZE &&
                           !args->in[1].data && !args->emitted.data;
    is_column ? reduce_column_as_row(args) : kernels[args->op](args, 0, args->rows, 0);
    return KM_OK;
  }
  for (int64_t r = 0; r < args->rows; r++) {
    for (int64_t g = 0; g < args->group_count; g++) kernels[args->op](args, r, 1, g);
  }
  return KM_OK;
}
