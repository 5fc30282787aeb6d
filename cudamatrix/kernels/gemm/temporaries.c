/* Products that run on temporary copies of their operands, whose rows are aligned. */
#include "cudamatrix/kernels/gemm/kernels.h"
#include "matrix/core/allocation.h"

typedef struct Temporaries {
  KmDense a, b, column_scales, sums;
} Temporaries;

static KmStatus free_temporaries(Temporaries *t, KmStatus status) {
  km_free_dense(&t->sums), km_free_dense(&t->column_scales);
  km_free_dense(&t->b), km_free_dense(&t->a);
  return status;
}

/* Like km_allocate_dense, with every row at a multiple of 16 bytes. */
static KmStatus allocate_aligned(KmDense *d, int64_t rows, int64_t cols, KmDtype dtype,
                                 const KmQueue *queue) {
  KM_TRY(km_allocate_dense(d, rows, km_round_up(cols, 8), dtype, queue->device_id));
  d->cols = cols;
  return KM_OK;
}

static bool is_aligned(const KmDense *d) { return km_has_aligned_rows(km_make_gemm_operand(d)); }

/* Sets each row of a new t->a to the concatenation of the rows that the layer's taps read for it.
 */
static KmStatus unfold_taps(KmQueue *queue, const KmGemm *layer, KmDtype dtype, Temporaries *t) {
  const int64_t rows = layer->dst.rows, tap_k = layer->a.cols;
  KM_TRY(allocate_aligned(&t->a, rows, layer->tap_count * tap_k, dtype, queue));
  for (int tap = 0; tap < layer->tap_count; tap++) {
    KM_TRY(km_copy_gemm_rows(queue, KM_REF(km_make_submatrix(&t->a, 0, rows, tap * tap_k, tap_k)),
                             &layer->a, layer->row_step, layer->tap_offsets[tap]));
  }
  return KM_OK;
}

/* Computes op(a) op(gemm->b) in float, and then applies the epilogue. The inputs have one dtype. */
static KmStatus run_unfused(KmQueue *queue, const KmGemm *gemm, const KmDense *a, Temporaries *t) {
  KM_TRY(allocate_aligned(&t->sums, gemm->dst.rows, gemm->dst.cols, KM_F32, queue));
  const KmGemm product = {t->sums, *a, gemm->b, gemm->trans_a, gemm->trans_b, .alpha = 1};
  KM_TRY(km_dispatch_gemm(queue, &(KmGemmArgs){&product, 1}, nullptr));
  KmGemmOutput out = km_make_gemm_output(gemm);
  out.column_scales = t->column_scales.data;
  return km_store_gemm_sums(queue, &out, &t->sums);
}

/* Runs a layer that the front end cannot decompose, because its b is a temporary. */
static KmStatus run_entire_layer(KmQueue *queue, const KmGemm *layer, Temporaries *t) {
  KmGemmDecomposition decomposition = KM_DECOMPOSE_NONE;
  KM_TRY(km_dispatch_gemm(queue, &(KmGemmArgs){layer, 1, &decomposition}, t->column_scales.data));
  if (decomposition == KM_DECOMPOSE_NONE) return KM_OK;
  if (km_has_consecutive_rows(layer) && layer->a.dtype == layer->b.dtype) {
    return run_unfused(queue, layer,
                       KM_REF(km_make_submatrix(&layer->a, layer->tap_offsets[0], layer->dst.rows,
                                                0, layer->a.cols)),
                       t);
  }
  KM_TRY(unfold_taps(queue, layer, layer->b.dtype, t));
  return run_unfused(queue, layer, &t->a, t);
}

static KmStatus dequantize_and_run(KmQueue *queue, KmGemm layer, Temporaries *t) {
  if (layer.dst.rows > INT_MAX) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "%s has shape " KM_SHAPE "; expected at most %d rows for int8 weights on a GPU",
                   KM_OPERAND_OF(&layer.dst), INT_MAX);
  }
  /* Weights with several scales in a row are not exact in 16 bits. */
  const KmDtype dtype =
      layer.block_size && layer.dst.rows <= KM_THIN_MAX_ROWS ? KM_F32 : layer.a.dtype;
  KM_TRY(allocate_aligned(&t->b, layer.b.rows, layer.b.cols, dtype, queue));
  if (dtype != KM_F32)
    KM_TRY(km_allocate_dense(&t->column_scales, 1, layer.b.rows, KM_F32, queue->device_id));
  KM_TRY(km_dequantize_weights(queue, &t->b, t->column_scales.data,
                               KM_REF(km_get_int8_weights(&layer))));
  layer.b = t->b, layer.packed_b = nullptr, layer.is_quantized = layer.is_prepared = false;
  return run_entire_layer(queue, &layer, t);
}

KmStatus km_run_dequantized_layer(KmGemmLaunch *launch) {
  Temporaries t = {};
  return free_temporaries(&t, dequantize_and_run(launch->queue, *launch->gemm, &t));
}

bool km_prefers_aligned_copies(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  return km_has_16_bit_dtype(&gemm->a) && gemm->a.dtype == gemm->b.dtype && gemm->tap_count <= 1 &&
         !gemm->b_offsets && !(is_aligned(&gemm->a) && is_aligned(&gemm->b)) &&
         km_is_large_unaligned_gemm(gemm) && km_supports_hopper_shape(launch) && km_fits_blas(gemm);
}

/* Replaces *d by a new *copy, unless it is aligned. */
static KmStatus align_operand(KmQueue *queue, KmDense *d, KmDense *copy) {
  if (is_aligned(d)) return KM_OK;
  KM_TRY(allocate_aligned(copy, d->rows, d->cols, d->dtype, queue));
  KM_TRY(km_copy_gemm_rows(queue, copy, d, 1, 0));
  *d = *copy;
  return KM_OK;
}

static KmStatus align_and_run(const KmGemmLaunch *launch, Temporaries *t) {
  KmGemm gemm = *launch->gemm;
  KM_TRY(align_operand(launch->queue, &gemm.a, &t->a));
  KM_TRY(align_operand(launch->queue, &gemm.b, &t->b));
  return km_run_hopper_gemm(
      &(KmGemmLaunch){launch->queue, &gemm, 1, .column_scales = launch->column_scales});
}

KmStatus km_run_on_aligned_copies(KmGemmLaunch *launch) {
  Temporaries t = {};
  return free_temporaries(&t, align_and_run(launch, &t));
}
