/* A batch of short slices, and the steps that run once per slice, with one slice in each lane. */
#ifndef KM_MATRIX_CPU_REDUCE_BATCH_H
#define KM_MATRIX_CPU_REDUCE_BATCH_H

#include "matrix/cpu/reduce/scan.h"

/* A batch spans several registers, so that their long dependency chains overlap. */
constexpr int MAX_BATCH_SIZE = 64;

/* `count` slices from row r. The arrays are set up to `count` rounded up to a multiple of LANES. */
typedef struct Batch {
  const KmReduceArgs *args;
  int64_t r;
  int count;
  alignas(64) Real max_keys[MAX_BATCH_SIZE];
  Real u[MAX_BATCH_SIZE], v[MAX_BATCH_SIZE]; /* the EmitFactors */
  double sums[2][MAX_BATCH_SIZE];
} Batch;

/* Iterates over the index of the first slice in each register of a batch. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): i is being declared */
#define EACH_REGISTER(i, batch) for (int i = 0; (i) < (batch)->count; (i) += LANES)

KM_INLINE int count_live_lanes(const Batch *batch, int i) {
  return (int)km_min(batch->count - i, LANES);
}

KM_INLINE Tile get_slice(const Batch *batch, int i) {
  return (Tile){batch->args, batch->r + i, 1, 0, batch->args->cols};
}

KM_INLINE Accumulator get_accumulator(KmReduceOp op, const Batch *batch, int i) {
  const ReduceTraits traits = reduce_get_traits(op);
  const Accumulator partial = {
      traits.has_max ? batch->max_keys[i] : 0,
      {traits.sum_count > 0 ? batch->sums[0][i] : 0, traits.sum_count > 1 ? batch->sums[1][i] : 0}};
  return partial;
}

KM_INLINE void set_sums(double *sums, Lanes totals, bool accumulates) {
  EACH_LANE (l) sums[l] = accumulates ? sums[l] + totals[l] : totals[l];
}

/* Sums again, in double, the slices whose Real sums are inaccurate. */
KM_INLINE void recompute_inaccurate_sums(KmReduceOp op, Batch *batch, bool recomputes_all) {
  EACH_REGISTER(first, batch) {
    const int n = count_live_lanes(batch, first);
    unsigned inaccurate_lanes = recomputes_all ? (1U << n) - 1 : 0;
    for (int i = 0; i < reduce_get_traits(op).sum_count; i++)
      inaccurate_lanes |= find_inaccurate_lanes(op, batch->sums[i] + first, n);
    for (; inaccurate_lanes; inaccurate_lanes &= inaccurate_lanes - 1) {
      const int i = first + __builtin_ctz(inaccurate_lanes);
      Accumulator partial = get_accumulator(op, batch, i);
      scan_double_sums(op, get_slice(batch, i), &partial);
      batch->sums[0][i] = partial.sums[0];
      batch->sums[1][i] = partial.sums[1];
    }
  }
}

/* These two functions keep their structs out of the bodies of `omp simd` loops, where GCC would
 * leave them in memory. */
KM_INLINE double compute_lane_result(KmReduceOp op, const Batch *batch, int i) {
  return reduce_compute_result(op, 0, get_accumulator(op, batch, i), batch->args);
}

KM_INLINE void set_lane_factors(KmReduceOp op, Batch *batch, int i, Real extra) {
  const EmitFactors factors =
      reduce_compute_factors(op, get_accumulator(op, batch, i), batch->args, extra);
  batch->u[i] = factors.u;
  batch->v[i] = factors.v;
}

KM_INLINE void store_batch_results(KmReduceOp op, const Batch *batch) {
  const KmReduceArgs *args = batch->args;
  const int64_t stride = args->out[0].stride;
  EACH_REGISTER(i, batch) {
    double values[LANES];
    EACH_LANE (l) values[l] = compute_lane_result(op, batch, i + l);
    store_results(args, 0, (batch->r + i) * stride, stride, values, count_live_lanes(batch, i));
  }
}

KM_INLINE void compute_batch_factors(KmReduceOp op, Batch *batch) {
  const KmReduceArgs *args = batch->args;
  EACH_REGISTER(i, batch) {
    Lanes extras = {0};
    for (int l = 0; reduce_has_flag(op, KM_B_MAY_HAVE_EXTRA) && args->has_extra_column &&
                    l < count_live_lanes(batch, i);
         l++)
      extras[l] = reduce_load_extra(op, args, batch->r + i + l);
    EACH_LANE (l) set_lane_factors(op, batch, i + l, extras[l]);
  }
}

#endif
