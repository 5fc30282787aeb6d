/* Submits a valid affine layer, and decomposes it if the backend has no fused kernel. */
#include "matrix/core/scratch.h"
#include "matrix/ops/gemm/affine.h"
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/map/map.h"

#define EPILOGUE_OPERANDS(e)                                             \
  {(e)->bias, KM_READS}, {(e)->scale, KM_READS}, {(e)->shift, KM_READS}, \
      {(e)->residual, KM_READS}, {                                       \
    (e)->activated, KM_WRITES_ALL                                        \
  }

static bool is_residual_in_place(const KmGemm *gemm) {
  return gemm->epilogue->residual && gemm->epilogue->residual->data == gemm->dst.data;
}

/* sums = one tap's product + beta * sums, in the rows for which a has a row. */
static KmStatus add_tap(const KmGemm *gemm, const KmDense *sums, int tap, double beta) {
  const KmDense *x = &gemm->a;
  const int64_t offset = gemm->tap_offsets[tap], row_step = gemm->row_step;
  const int64_t begin = km_ceil_div(km_max(-offset, 0), row_step);
  const int64_t end = km_min(km_ceil_div(km_max(x->rows - offset, 0), row_step), sums->rows);
  if (begin >= end) return KM_OK;
  KmDense a = km_make_submatrix(x, begin * row_step + offset, end - begin, 0, x->cols);
  if (a.rows > 1) a.stride *= row_step;
  const KmDense b = km_get_tap_weights(gemm, tap);
  const KmDense rows = km_make_submatrix(sums, begin, end - begin, 0, sums->cols);
  /* BLAS rejects rows that overlap. */
  const int64_t max_k = km_get_leading_dimension(&a);
  int64_t l = 0;
  do {
    const KmGemm product =
        km_make_gemm(&rows, &a, &b, KM_NO_TRANS, gemm->trans_b, gemm->alpha, beta);
    KM_TRY(km_run_gemm(
        KM_REF(km_slice_gemm(&product, 0, rows.rows, 0, rows.cols, l, km_min(max_k, a.cols - l)))));
    l += max_k;
  } while (l < a.cols);
  return KM_OK;
}

static KmStatus run_taps(const KmGemm *gemm, const KmDense *sums) {
  if (gemm->is_zero_padded) KM_TRY(km_fill_dense(sums, 0));
  for (int tap = 0; tap < gemm->tap_count; tap++)
    KM_TRY(add_tap(gemm, sums, tap, tap > 0 || gemm->is_zero_padded));
  const bool is_in_place = sums->data == gemm->dst.data;
  if (is_in_place && km_is_identity_epilogue(gemm->epilogue)) return KM_OK;
  const KmEpilogueArgs args = {&gemm->dst, sums, gemm->epilogue};
  return KM_SUBMIT(
      epilogue, km_get_device_id(sums), &args,
      {args.dst, is_in_place || is_residual_in_place(gemm) ? KM_UPDATES : KM_WRITES_ALL},
      {sums, KM_READS}, EPILOGUE_OPERANDS(gemm->epilogue));
}

/* Whether the layer only adds its taps to dst, which then needs no temporary and no epilogue. */
static bool accumulates_taps(const KmGemm *gemm) {
  KmEpilogue others = *gemm->epilogue;
  others.residual = nullptr;
  return is_residual_in_place(gemm) && km_is_identity_epilogue(&others) &&
         gemm->epilogue->residual_scale == 1 && !km_has_16_bit_dtype(&gemm->dst);
}

static KmStatus run_decomposed_layer(const KmGemm *gemm) {
  const KmDense *dst = &gemm->dst;
  if (accumulates_taps(gemm)) {
    for (int tap = 0; tap < gemm->tap_count; tap++) KM_TRY(add_tap(gemm, dst, tap, 1));
    return KM_OK;
  }
  if (!is_residual_in_place(gemm) && !km_has_16_bit_dtype(dst)) return run_taps(gemm, dst);
  KmDense sums;
  KM_TRY(km_allocate_dense(&sums, dst->rows, dst->cols, km_get_compute_dtype(dst->dtype),
                           km_get_device_id(dst)));
  const KmStatus status = run_taps(gemm, &sums);
  km_free_dense(&sums);
  return status;
}

[[gnu::noinline]] static KmStatus run_normalized_layer(const KmGemm *gemm) {
  const KmInputNorm *norm = gemm->input_norm;
  const KmDense *x = &gemm->a, absent = {.memory.role = KM_NULL};
  KM_SCRATCH(scratch, x->dtype, km_get_device_id(x));
  KmGemm layer = *gemm;
  layer.input_norm = nullptr;
  KM_TRY(km_allocate_scratch(&scratch, &layer.a, x->rows, x->cols));
  const KmRowNormArgs args = {layer.a,
                              *x,
                              norm->gain ? *norm->gain : absent,
                              norm->bias ? *norm->bias : absent,
                              absent,
                              absent,
                              norm->epsilon,
                              !norm->is_rms};
  KM_TRY(KM_SUBMIT(row_norm, km_get_device_id(x), &args, {&args.dst, KM_WRITES_ALL},
                   {&args.src, KM_READS}, {&args.gain, KM_READS}, {&args.bias, KM_READS}));
  return km_run_layer(&layer);
}

KmStatus km_run_layer(const KmGemm *gemm) {
  const KmDense *dst = &gemm->dst;
  if (km_is_empty(dst)) return KM_OK;
  if (km_is_empty(&gemm->a)) return run_decomposed_layer(gemm);
  KmGemmDecomposition decomposition = KM_DECOMPOSE_NONE;
  const KmInputNorm *norm = gemm->input_norm;
  const KmGemmArgs args = {gemm, 1, &decomposition};
  KM_TRY(KM_SUBMIT(gemm, km_get_device_id(dst), &args,
                   {dst, is_residual_in_place(gemm) ? KM_UPDATES : KM_WRITES_ALL},
                   {&gemm->a, KM_READS}, {gemm->b.data ? &gemm->b : nullptr, KM_READS},
                   {gemm->packed_b, KM_READS}, {norm ? norm->gain : nullptr, KM_READS},
                   {norm ? norm->bias : nullptr, KM_READS}, EPILOGUE_OPERANDS(gemm->epilogue)));
  if (decomposition == KM_DECOMPOSE_NONE) return KM_OK;
  if (norm) return run_normalized_layer(gemm);
  /* b_offsets and `activated` depend on the layout of b and on the dtype of dst. */
  if (decomposition == KM_DECOMPOSE_WIDEN && !gemm->b_offsets && !gemm->epilogue->activated)
    return km_run_widened_gemm(gemm, km_run_layer);
  return run_decomposed_layer(gemm);
}
