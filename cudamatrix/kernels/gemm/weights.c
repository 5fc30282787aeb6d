/* Prepared weights. */
#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/gemm/kernels.h"

static KmInt8Matrix make_packed_matrix(const KmPackWeightsArgs *args, void *memory) {
  return km_make_int8_matrix(memory, args->weights->rows, args->weights->cols / args->tap_count,
                             args->tap_count, args->block_size);
}

KmStatus km_gpu_run_get_packed_shape(KmQueue *queue, const KmPackWeightsArgs *args) {
  if (!args->is_quantized) return km_split_get_packed_shape(queue, args);
  const KmDense *w = args->weights;
  if (km_max(w->rows, w->cols) > KM_MAX_INT8_SIZE) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "%s has shape " KM_SHAPE
                   "; expected at most %d rows and columns for int8 weights on a GPU",
                   KM_OPERAND_OF(w), KM_MAX_INT8_SIZE);
  }
  args->packed->rows = 1;
  args->packed->cols =
      km_get_int8_bytes(KM_REF(make_packed_matrix(args, nullptr))) / (int64_t)sizeof(float);
  *args->needs_unpacked = false;
  return KM_OK;
}

KmStatus km_gpu_run_pack_weights(KmQueue *queue, const KmPackWeightsArgs *args) {
  KM_TRY(args->is_quantized
             ? km_quantize_weights(queue, KM_REF(make_packed_matrix(args, args->packed->data)),
                                   args->weights)
             : km_split_pack_weights(queue, args));
  return km_launch_fence(queue);
}
