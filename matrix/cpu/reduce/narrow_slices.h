/* The passes over a batch of slices so narrow that it is transposed, with one slice in each lane.
 */
#ifndef KM_MATRIX_CPU_REDUCE_NARROW_SLICES_H
#define KM_MATRIX_CPU_REDUCE_NARROW_SLICES_H

#include "matrix/cpu/panel.h"
#include "matrix/cpu/reduce/batch.h"

constexpr int MAX_TRANSPOSED_COLS = KM_BITS == 32 && LANES > 4 ? 24 : 16;

typedef struct TransposedBatch {
  alignas(64) Real in[2][MAX_TRANSPOSED_COLS][MAX_BATCH_SIZE];
} TransposedBatch;

/* For a single pass, transposing costs more than it saves unless most lanes would be empty. */
KM_INLINE bool should_transpose(KmReduceOp op, const KmReduceArgs *args) {
  const ReduceTraits traits = reduce_get_traits(op);
  const bool is_single_pass = !traits.emits && traits.has_max + traits.sum_count == 1;
  const int64_t max_cols = !is_single_pass      ? MAX_TRANSPOSED_COLS
                           : args->rows < LANES ? LANES
                                                : km_max(LANES / 2, 4);
  return args->cols > 0 && args->cols <= max_cols &&
         2 * args->rows >= km_min(LANES, args->cols + 2);
}

KM_INLINE void transpose_rows(const Batch *batch, KmRows rows, Real panel[][MAX_BATCH_SIZE]) {
  VARIANT(km_load_panel)
  (panel[0], MAX_BATCH_SIZE, get_element_pointer(rows, batch->r, 0), rows.stride, batch->count,
   batch->args->cols);
}

KM_INLINE LanePair load_transposed_pair(KmReduceOp op, const TransposedBatch *transposed, int c,
                                        int i) {
  return (LanePair){lanes_load(&transposed->in[0][c][i], LANES),
                    reduce_get_traits(op).input_count > 1
                        ? lanes_load(&transposed->in[1][c][i], LANES)
                        : (Lanes){0}};
}

KM_INLINE void scan_transposed_max_keys(KmReduceOp op, Batch *batch,
                                        const TransposedBatch *transposed) {
  const int cols = (int)batch->args->cols;
  EACH_REGISTER(i, batch) {
    Lanes max_keys = lanes_broadcast(-REAL_INF);
    for (int c = 0; c < cols; c++)
      max_keys = combine_lanes(op, true, max_keys,
                               compute_keys(op, load_transposed_pair(op, transposed, c, i)));
    lanes_store(batch->max_keys + i, max_keys, LANES);
    if (!reduce_has_rule(op, KM_MERGE_ARG_MAX)) continue;
    Lanes first = lanes_broadcast((Real)NO_INDEX), column = lanes_broadcast((Real)cols);
    for (int c = cols - 1; c >= 0; c--) {
      column -= 1;
      first = lanes_select(compute_keys(op, load_transposed_pair(op, transposed, c, i)) == max_keys,
                           column, first);
    }
    set_sums(batch->sums[0] + i, first, false);
  }
}

/* With KM_EMITS_TERMS, the terms replace the first input. */
KM_INLINE void scan_transposed_sums(KmReduceOp op, Batch *batch, TransposedBatch *transposed) {
  const Real p = (Real)batch->args->p, q = (Real)batch->args->q;
  const int cols = (int)batch->args->cols;
  EACH_REGISTER(i, batch) {
    Lanes pivots;
    EACH_LANE (l)
      pivots[l] =
          reduce_compute_pivot(op, reduce_get_traits(op).has_max ? batch->max_keys[i + l] : 0);
    LanePair sums = {0};
    for (int c = 0; c < cols; c++) {
      const LanePair terms =
          compute_terms(op, load_transposed_pair(op, transposed, c, i), pivots, p, q);
      if (reduce_has_flag(op, KM_EMITS_TERMS))
        lanes_store(&transposed->in[0][c][i], terms.a, LANES);
      sums = (LanePair){sums.a + terms.a, sums.b + terms.b};
    }
    set_sums(batch->sums[0] + i, sums.a, false);
    if (reduce_get_traits(op).sum_count > 1) set_sums(batch->sums[1] + i, sums.b, false);
  }
}

/* GCC would leave a struct that is built inside `omp simd` in memory. */
KM_INLINE Real emit_lane(KmReduceOp op, Real a, Real b, Real u, Real v) {
  return reduce_emit_element(op, a, b, (EmitFactors){u, v});
}

KM_INLINE Lanes compute_emitted_lanes(KmReduceOp op, LanePair x, Lanes u, Lanes v) {
  const Lanes a = x.a, b = x.b;
  Lanes y;
  EACH_LANE (l) y[l] = emit_lane(op, a[l], b[l], u[l], v[l]);
  return y;
}

KM_INLINE void emit_transposed_batch(KmReduceOp op, const Batch *batch,
                                     TransposedBatch *transposed) {
  const KmReduceArgs *args = batch->args;
  const int cols = (int)args->cols;
  EACH_REGISTER(i, batch) {
    const Lanes u = lanes_load(batch->u + i, LANES), v = lanes_load(batch->v + i, LANES);
    for (int c = 0; c < cols; c++) {
      const LanePair x = load_transposed_pair(op, transposed, c, i);
      lanes_store(
          &transposed->in[0][c][i],
          reduce_has_flag(op, KM_EMITS_TERMS) ? x.a * u : compute_emitted_lanes(op, x, u, v),
          LANES);
    }
  }
  if (reduce_has_flag(op, KM_MAY_ACCUMULATE) && args->accumulates) {
    transpose_rows(batch, args->emitted, transposed->in[1]);
    for (int c = 0; c < cols; c++) {
      EACH_REGISTER(i, batch) {
        const LanePair x = load_transposed_pair(op, transposed, c, i);
        lanes_store(&transposed->in[0][c][i], x.a + x.b, LANES);
      }
    }
  }
  VARIANT(km_store_panel)
  (get_element_pointer(args->emitted, batch->r, 0), args->emitted.stride, batch->count, cols,
   transposed->in[0][0], MAX_BATCH_SIZE);
}

#endif
