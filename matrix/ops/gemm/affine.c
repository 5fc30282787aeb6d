/* Validates an affine layer. */
#include "matrix/ops/gemm/affine.h"

#include <math.h>

#include "matrix/ops/gemm/gemm.h"

KmStatus km_count_taps(int offset_count, int *tap_count) {
  if (offset_count < 0)
    return KM_FAIL(KM_ERR_ARGUMENT, "offset_count is %d; expected at least 0", offset_count);
  *tap_count = offset_count ? offset_count : 1;
  return KM_OK;
}

KM_INLINE KmStatus check_input(const KmDense *dst, const KmDense *input) {
  KM_TRY(km_check_gemm_input(dst, input));
  return km_check_disjoint(dst, input);
}

KmStatus km_set_layer_taps(KmGemm *gemm, const KmDenseAffine *options) {
  static constexpr int64_t ZERO_OFFSET = 0;
  const KmDense *dst = &gemm->dst, *x = &gemm->a, *w = &gemm->b;
  KM_TRY(km_count_taps(options->offset_count, &gemm->tap_count));
  if (w->rows != dst->cols || w->cols % gemm->tap_count || w->cols / gemm->tap_count != x->cols) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "%s has shape " KM_SHAPE "; expected %" PRId64
                   " rows (%s->cols) and %d x %" PRId64 " columns (offsets x x->cols)",
                   KM_OPERAND_OF(w), dst->cols, km_get_name(dst), gemm->tap_count, x->cols);
  }
  if (options->row_step < 0) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->row_step is %d; expected at least 0",
                   options->row_step);
  }
  gemm->row_step = options->row_step ? options->row_step : 1;
  gemm->tap_offsets = options->offset_count ? options->offsets : &ZERO_OFFSET;
  if (options->offset_count == 0 && gemm->row_step == 1)
    return km_check_shape(x, dst->rows, x->cols);
  if (!gemm->tap_offsets) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->offsets is a null pointer; expected %d offsets",
                   options->offset_count);
  }
  if (gemm->row_step > 1 && dst->rows > km_ceil_div(x->rows, gemm->row_step)) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "%s->rows is %" PRId64 "; expected at most %" PRId64
                   " (x->rows / options->row_step, rounded up)",
                   km_get_name(dst), dst->rows, km_ceil_div(x->rows, gemm->row_step));
  }
  const int64_t max_offset = x->rows - (dst->rows ? (dst->rows - 1) * gemm->row_step + 1 : 0);
  for (int tap = 0; tap < gemm->tap_count; tap++) {
    if (gemm->tap_offsets[tap] >= 0 && gemm->tap_offsets[tap] <= max_offset) continue;
    return KM_FAIL(KM_ERR_RANGE,
                   "options->offsets[%d] is %" PRId64 "; expected 0 to %" PRId64
                   ", so that every row of dst has its row of x",
                   tap, gemm->tap_offsets[tap], max_offset);
  }
  return KM_OK;
}

KM_INLINE KmStatus check_optional_vector(const KmDense *dst, const KmDense *v, int64_t dim) {
  if (!v) return KM_OK;
  KM_TRY(check_input(dst, v));
  return km_check_shape(v, 1, dim);
}

KmStatus km_check_epilogue(const KmDense *dst, const KmEpilogue *epilogue) {
#define X(enumerator, formula) &&epilogue->activation != (enumerator)
  if (epilogue->activation != KM_IDENTITY KM_ACTIVATIONS(X)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->activation is %d; expected a KmActivation",
                   (int)epilogue->activation);
  }
#undef X
  KM_TRY(check_optional_vector(dst, epilogue->bias, dst->cols));
  KM_TRY(check_optional_vector(dst, epilogue->scale, dst->cols));
  KM_TRY(check_optional_vector(dst, epilogue->shift, dst->cols));
  if (!epilogue->residual) return KM_OK;
  KM_TRY(km_check_gemm_input(dst, epilogue->residual));
  KM_TRY(km_check_shape(epilogue->residual, dst->rows, dst->cols));
  return km_check_disjoint_or_alias(dst, epilogue->residual);
}

static KmStatus set_input_norm(KmGemm *gemm, const KmDenseAffine *options) {
  const KmInputNorm *norm = &options->input_norm;
  if (options->norm_kind != KM_LAYER_NORM && options->norm_kind != KM_RMS_NORM) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->input_norm is %d; expected a KmNormKind",
                   (int)options->norm_kind);
  }
  if (norm->epsilon < 0 || !isfinite((float)norm->epsilon)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->norm_epsilon is %g; expected a finite float >= 0",
                   norm->epsilon);
  }
  KM_TRY(check_optional_vector(&gemm->dst, norm->gain, gemm->a.cols));
  KM_TRY(check_optional_vector(&gemm->dst, norm->bias, gemm->a.cols));
  gemm->input_norm = norm;
  return KM_OK;
}

/* dst and b have been checked. */
static KmStatus check_and_run_layer(KmGemm *gemm, const KmDenseAffine *options) {
  KmEpilogue epilogue = options->epilogue;
  KM_TRY(check_input(&gemm->dst, &gemm->a));
  KM_TRY(km_set_layer_taps(gemm, options));
  KM_TRY(km_check_epilogue(&gemm->dst, &epilogue));
  if (options->norm_kind != KM_NO_NORM) KM_TRY(set_input_norm(gemm, options));
  if (epilogue.residual_scale == 0) epilogue.residual = nullptr;
  gemm->epilogue = &epilogue;
  const KmStatus status = km_run_layer(gemm);
  gemm->epilogue = nullptr;
  return status;
}

KmStatus km_run_affine(const KmDense *dst, const KmDense *x, const KmDense *w,
                       const KmDenseAffine *options) {
  KmGemm gemm = km_make_gemm(dst, x, w, KM_NO_TRANS, KM_TRANS, 1, 0);
  KM_TRY(km_check_operand(dst, KM_ACCEPTED_DTYPES(epilogue)));
  KM_TRY(check_input(dst, w));
  return check_and_run_layer(&gemm, options);
}

KmStatus km_run_prepared_affine(const KmDense *dst, const KmDense *x, const KmDenseWeights *weights,
                                const KmDenseAffine *options) {
  KM_TRY(km_check_operand(dst, KM_ACCEPTED_DTYPES(epilogue)));
  KM_TRY(km_check_dense_weights(dst, weights));
  int tap_count;
  KM_TRY(km_count_taps(options->offset_count, &tap_count));
  if (tap_count != weights->format.tap_count) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "options->offset_count is %d; expected %d, for which weights was prepared",
                   options->offset_count, weights->format.tap_count);
  }
  KmGemm gemm = km_make_gemm(dst, x, &weights->unpacked, KM_NO_TRANS, KM_TRANS, 1, 0);
  km_set_layer_weights(&gemm, weights);
  return check_and_run_layer(&gemm, options);
}
