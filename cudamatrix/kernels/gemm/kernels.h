/* The interface of the kernels in gpu.c's table. Each has a `supports` function, which may also
 * plan the launch, and a `run` function, which is called only after that has returned true. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_KERNELS_H
#define KM_CUDAMATRIX_KERNELS_GEMM_KERNELS_H

#include "cudamatrix/kernels/gemm/batch_addresses.h"
#include "cudamatrix/kernels/gemm/convert.h"
#include "cudamatrix/kernels/gemm/split/args.h"
#include "cudamatrix/kernels/gemm/thin/args.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct KmGemmLaunch {
  KmQueue *queue;
  const KmGemm *gemm; /* the first of `count` */
  int64_t count;
  KmBatchStrides batch_strides; /* for a strided batch; zero for a single product */
  KmGemmDecomposition *decomposition;
  KmSplitArgs *split_plan; /* storage for the plan that km_supports_split_gemm makes */
  KmThinArgs *thin_plan;   /* the same for km_supports_thin_gemm */
  /* If not null, a factor for each column of the sums. Then the product is a 16-bit layer. */
  const float *column_scales;
  /* If `supports` sets workspace.cols, that many elements of dst's dtype are allocated for `run`.
   * If memory is insufficient, the next kernel is tried. */
  KmDense workspace;
} KmGemmLaunch;

/* gpu.c: runs the first kernel that supports the products. */
KmStatus km_dispatch_gemm(KmQueue *queue, const KmGemmArgs *args, const float *column_scales);

/* Whether a layer reads one submatrix of a that cuBLAS accepts. */
static inline bool km_has_consecutive_rows(const KmGemm *layer) {
  return layer->tap_count == 1 && layer->row_step == 1 && !layer->is_zero_padded &&
         km_get_leading_dimension(&layer->a) >= layer->a.cols &&
         km_get_max_blas_size(&layer->a) <= INT_MAX;
}

/* With unaligned rows, cuBLAS is several times slower. From these sizes, that outweighs the Hopper
 * kernel's copies of unaligned inputs and its narrow stores to an unaligned dst. */
static inline bool km_is_large_unaligned_gemm(const KmGemm *gemm) {
  const int64_t m = gemm->dst.rows, n = gemm->dst.cols, k = km_get_gemm_k(gemm);
  return km_min(m, n) >= 256 &&
         k >= (km_has_aligned_rows(km_make_gemm_operand(&gemm->dst)) ? 256 : 768) &&
         (double)m * (double)n * (double)k >= 1e9;
}

/* Whether a, and the gain and bias of its norm, can be read in aligned vectors of 8 elements. */
static inline bool km_has_vector_rows(const KmGemm *gemm) {
  const KmNormParams norm = km_make_norm_params(gemm);
  return gemm->a.cols % 8 == 0 && km_has_aligned_rows(km_make_gemm_operand(&gemm->a)) &&
         km_has_aligned_rows(norm.gain) && km_has_aligned_rows(norm.bias);
}

/* The epilogue for a float kernel. In a product without taps, beta * dst is the residual. */
static inline KmEpilogueParams km_make_fused_epilogue(const KmGemm *gemm) {
  if (gemm->epilogue) return km_make_epilogue_params(gemm->epilogue);
  KmEpilogueParams epilogue = {};
  epilogue.residual = (float)gemm->beta != 0 ? gemm->dst.data : nullptr;
  epilogue.residual_stride = km_get_leading_dimension(&gemm->dst);
  epilogue.residual_scale = gemm->beta;
  return epilogue;
}

/* complex_gemv.cu: complex matrix-vector products so small that one launch is faster than cuBLAS's
 * one or two. */
KmStatus km_run_complex_gemv_f32(KmGemmLaunch *launch),
    km_run_complex_gemv_f64(KmGemmLaunch *launch);

/* small_layer.cu: a float layer, or a b^T, with aligned inputs, whose time is mostly latency. One
 * kernel without tensor cores, in many small blocks, is faster than cuBLAS and the split product.
 */
bool km_supports_small_layer(KmGemmLaunch *launch);
KmStatus km_run_small_layer(KmGemmLaunch *launch);

/* small_gemm.cu: products so small that cuBLAS takes longer to select a kernel than to run it. */
bool km_is_small_gemm_f32(const KmGemmLaunch *launch),
    km_is_small_gemm_f64(const KmGemmLaunch *launch);
KmStatus km_run_small_gemm_f32(KmGemmLaunch *launch), km_run_small_gemm_f64(KmGemmLaunch *launch);

/* sliced_k.c: a small dst with a long k, as in statistics over many frames. cuBLAS would leave most
 * of the GPU idle, so it is given slices of k as a batch. The first function returns the number of
 * cuBLAS tiles in dst for such a product, and 0 for any other. */
int64_t km_count_sliced_k_tiles(const KmGemmLaunch *launch);
bool km_supports_single_tile_sliced_k(KmGemmLaunch *launch);
bool km_supports_symmetric_sliced_k(KmGemmLaunch *launch);
KmStatus km_run_sliced_k(KmGemmLaunch *launch);

/* epilogue.cu: completes `gemm`, given a partial sum of op(a) op(b) in each row of `slices`. */
KmStatus km_add_gemm_slices_f32(KmQueue *queue, const KmGemm *gemm, const KmDense *slices);
KmStatus km_add_gemm_slices_f64(KmQueue *queue, const KmGemm *gemm, const KmDense *slices);

/* split/: float products and layers on tensor cores, where that is estimated to beat cuBLAS. */
bool km_supports_split_gemm(KmGemmLaunch *launch);
bool km_supports_split_layer(KmGemmLaunch *launch);
KmStatus km_run_split_gemm(KmGemmLaunch *launch);
KmStatus km_split_get_packed_shape(KmQueue *queue, const KmPackWeightsArgs *args);
KmStatus km_split_pack_weights(KmQueue *queue, const KmPackWeightsArgs *args);

/* thin/: a b^T, or a layer, with at most 16 rows. It includes the layer's norm. */
bool km_supports_thin_gemm(KmGemmLaunch *launch);
KmStatus km_run_thin_gemm(KmGemmLaunch *launch);

/* hopper/: products and layers with aligned 16-bit inputs, and layers with int8 weights whose input
 * can be quantized, after its norm if it has one. */
bool km_supports_hopper_shape(const KmGemmLaunch *launch); /* whatever the dtypes and alignment */
bool km_supports_hopper_gemm(KmGemmLaunch *launch);
bool km_prefers_hopper_gemm(KmGemmLaunch *launch); /* it is also faster than cuBLASLt */
KmStatus km_run_hopper_gemm(KmGemmLaunch *launch);
bool km_supports_hopper_int8(KmGemmLaunch *launch);
KmStatus km_run_hopper_int8(KmGemmLaunch *launch);

/* cublaslt.c: 16-bit products and strided batches, and layers with only a bias and a residual. */
bool km_supports_cublaslt(KmGemmLaunch *launch);
KmStatus km_run_cublaslt(KmGemmLaunch *launch);

/* temporaries.c: a large 16-bit product or layer, on aligned copies of its operands; and any layer
 * with int8 weights and no norm, on a copy of them in the dtype of a. */
bool km_prefers_aligned_copies(KmGemmLaunch *launch);
KmStatus km_run_on_aligned_copies(KmGemmLaunch *launch);
KmStatus km_run_dequantized_layer(KmGemmLaunch *launch);

#ifdef __cplusplus
}
#endif
#endif
