/* Prepared weights. The backend selects their layout. */
#include "matrix/core/allocation.h"
#include "matrix/ops/gemm/affine.h"
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/map/map.h"

static KmStatus fill_weights(KmDenseWeights *result, const KmDense *w) {
  const int device_id = km_get_device_id(w);
  const KmWeightsFormat format = result->format;
  KmDense *packed = &result->packed;
  bool needs_unpacked = true;
  KmPackWeightsArgs args = {
      packed, w, format.tap_count, format.is_quantized, format.block_size, &needs_unpacked};
  if (km_is_empty(w))
    return km_allocate_dense(&result->unpacked, w->rows, w->cols, w->dtype, device_id);
  KM_TRY(KM_SUBMIT(get_packed_shape, device_id, &args, {w, KM_READS}));
  if (needs_unpacked && format.is_quantized)
    return KM_FAIL(KM_ERR_DTYPE, "the device of w has no kernels for int8 weights");
  if (needs_unpacked) {
    KM_TRY(km_allocate_dense(&result->unpacked, w->rows, w->cols, w->dtype, device_id));
    KM_TRY(km_copy_dense(&result->unpacked, w, KM_NO_TRANS));
    args.weights = &result->unpacked;
  }
  if (!km_is_empty(packed)) {
    KM_TRY(km_allocate_dense(packed, packed->rows, packed->cols, km_get_compute_dtype(w->dtype),
                             device_id));
  }
  /* Layers must follow this operation even if they read only the unpacked copy: see is_prepared. */
  return KM_SUBMIT(pack_weights, device_id, &args, {packed, KM_WRITES_ALL},
                   {args.weights, needs_unpacked ? KM_UPDATES : KM_READS});
}

KmStatus km_prepare_dense_weights(KmDenseWeights *weights, const KmDense *w,
                                  KmWeightsFormat format) {
  KM_TRY(km_check_operand(
      w, format.is_quantized ? KM_MIXED_DTYPES : KM_ACCEPTED_DTYPES(pack_weights)));
  KM_TRY(km_count_taps(format.tap_count, &format.tap_count));
  if (w->cols % format.tap_count) {
    return KM_FAIL(KM_ERR_SHAPE, "w->cols is %" PRId64 "; expected a multiple of offset_count, %d",
                   w->cols, format.tap_count);
  }
  if (format.block_size < 0 || format.block_size % 32) {
    return KM_FAIL(KM_ERR_ARGUMENT, "block_size is %d; expected 0 or a positive multiple of 32",
                   format.block_size);
  }
  KmDenseWeights result = {w->rows, w->cols, w->dtype, format};
  const KmStatus status = fill_weights(&result, w);
  km_free_dense_weights(status == KM_OK ? weights : &result);
  if (status == KM_OK) *weights = result;
  return status;
}

KmStatus km_check_dense_weights(const KmDense *dst, const KmDenseWeights *weights) {
  if (weights->format.tap_count == 0)
    return KM_FAIL(KM_ERR_ARGUMENT, "weights is null or empty; expected prepared weights");
  KM_TRY(km_check_any_real_operand(&weights->packed));
  KM_TRY(km_check_any_real_operand(&weights->unpacked));
  const bool is_packed_only = weights->packed.data && !weights->unpacked.data;
  KmDense w = is_packed_only ? weights->packed : weights->unpacked;
  w.rows = weights->rows, w.cols = weights->cols, w.dtype = weights->dtype;
  return km_check_gemm_input(dst, &w);
}

void km_set_layer_weights(KmGemm *gemm, const KmDenseWeights *weights) {
  gemm->b = weights->unpacked;
  gemm->b.rows = weights->rows, gemm->b.cols = gemm->b.stride = weights->cols;
  gemm->b.dtype = weights->dtype;
  gemm->trans_b = KM_TRANS;
  gemm->packed_b = weights->packed.data ? &weights->packed : nullptr;
  gemm->is_prepared = true;
  gemm->is_quantized = weights->format.is_quantized;
  gemm->block_size = weights->format.block_size;
}

void km_free_dense_weights(KmDenseWeights *weights) {
  km_free_dense(&weights->unpacked);
  km_free_dense(&weights->packed);
  *weights = (KmDenseWeights){0};
}
