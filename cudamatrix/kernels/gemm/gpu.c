/* Selects the kernel for each GEMM operation on a GPU. */
#include <kmat/cu_products.h>

#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/dispatch.h"
#include "cudamatrix/kernels/gemm/cublas.h"
#include "cudamatrix/kernels/gemm/kernels.h"
#include "cudamatrix/runtime/library_memory.h"
#include "matrix/core/allocation.h"

typedef enum GemmKind : uint16_t {
  SINGLE = 1, /* one real product without taps */
  STRIDED_BATCH = 2,
  IRREGULAR_BATCH = 4,
  LAYER = 8,
  COMPLEX = 16,
  /* The first four, where km_is_mixed_gemm. */
  MIXED_SINGLE = 32,
  MIXED_STRIDED_BATCH = 64,
  MIXED_IRREGULAR_BATCH = 128,
  MIXED_LAYER = 256,
  QUANTIZED_LAYER = 512,
  NORMALIZED_LAYER = 1024, /* any layer with an input_norm */
} GemmKind;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the table omits the last field */
typedef struct Kernel {
  unsigned kinds;
  bool (*supports)(KmGemmLaunch *launch); /* null if it supports every product of those kinds */
  KmStatus (*run)(KmGemmLaunch *launch);
  bool has_temporaries; /* `run` allocates them before it writes dst */
} Kernel;

static KmStatus dispatch_gemm(KmGemmLaunch *launch, GemmKind kind);

/* Returns false, with dst unchanged, if the next kernel should be tried. */
static bool try_kernel(const Kernel *kernel, KmGemmLaunch *launch, KmStatus *status) {
  if (kernel->supports && !kernel->supports(launch)) return false;
  KmDense *workspace = &launch->workspace;
  if (workspace->cols == 0) {
    *status = kernel->run(launch);
    return !kernel->has_temporaries || *status != KM_ERR_MEMORY;
  }
  /* Both a failed allocation and km_free_dense leave the workspace empty. */
  *status = km_allocate_dense(workspace, 1, workspace->cols, launch->gemm->dst.dtype,
                              launch->queue->device_id);
  if (*status != KM_OK) return *status != KM_ERR_MEMORY;
  *status = kernel->run(launch);
  km_free_dense(workspace);
  return true;
}

static KmGemmLaunch get_batch_item(const KmGemmLaunch *launch, int64_t i) {
  return (KmGemmLaunch){launch->queue, launch->gemm + i, 1, .split_plan = launch->split_plan,
                        .thin_plan = launch->thin_plan};
}

/* To cuBLAS a row-major a^H x is conj(a) x, for which it has no fast kernel. */
static bool is_adjoint_gemv(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  return gemm->trans_a == KM_CONJ_TRANS && !gemm->trans_b && gemm->dst.cols == 1;
}

/* From these sizes, a real float product saves more time than rearranging the operands takes. */
static bool prefers_real_gemm(KmGemmLaunch *launch) {
  constexpr int MIN_SIZE = 320;
  constexpr double MIN_VOLUME = 0x1p29;
  const KmDense *dst = &launch->gemm->dst;
  const int64_t k = km_get_gemm_k(launch->gemm);
  return !km_fits_blas(launch->gemm) ||
         (dst->dtype == KM_C64 && km_min(k, km_min(dst->rows, dst->cols)) >= MIN_SIZE &&
          (double)k * (double)dst->rows * (double)dst->cols >= MIN_VOLUME);
}

static KmStatus request_decomposition(KmGemmLaunch *launch) {
  *launch->decomposition = launch->gemm->tap_count   ? KM_DECOMPOSE_TAPS
                           : is_adjoint_gemv(launch) ? KM_DECOMPOSE_CONJUGATE
                                                     : KM_DECOMPOSE_REAL;
  return KM_OK;
}

static KmStatus request_norm(KmGemmLaunch *launch) {
  *launch->decomposition = KM_DECOMPOSE_NORM;
  return KM_OK;
}

static KmStatus request_widening(KmGemmLaunch *launch) {
  *launch->decomposition = KM_DECOMPOSE_WIDEN;
  return KM_OK;
}

static bool supports_mixed_cublas(KmGemmLaunch *launch) {
  return km_has_cublas_dtypes(launch->gemm);
}

/* Then each tap is a 16-bit product with float sums. */
static bool has_equal_16_bit_inputs(KmGemmLaunch *launch) {
  return km_has_16_bit_dtype(&launch->gemm->a) && launch->gemm->a.dtype == launch->gemm->b.dtype;
}

static bool supports_complex_gemv(KmGemmLaunch *launch) {
  constexpr int MAX_SIZE = 4096;
  constexpr int MAX_ELEMENT_COUNT = 1 << 21;
  const KmDense *dst = &launch->gemm->dst;
  const int64_t k = km_get_gemm_k(launch->gemm), count = dst->rows * dst->cols;
  return km_min(dst->rows, dst->cols) == 1 && km_max(count, k) <= MAX_SIZE &&
         count * k <= MAX_ELEMENT_COUNT;
}

static KmStatus run_complex_gemv(KmGemmLaunch *launch) {
  return KM_GPU_VARIANT(km_run_complex_gemv, launch->gemm->dst.dtype)(launch);
}

/* A few products with a long k are faster one at a time, each on the entire GPU. */
static bool prefers_sequential_batch(KmGemmLaunch *launch) {
  const int64_t tile_count = km_count_sliced_k_tiles(launch);
  return tile_count > 0 && 2 * launch->count * tile_count <= launch->queue->multiprocessors &&
         512 * launch->count <= km_get_gemm_k(launch->gemm);
}

static KmStatus run_sequential_batch(KmGemmLaunch *launch) {
  for (int64_t i = 0; i < launch->count; i++)
    KM_TRY(dispatch_gemm(KM_REF(get_batch_item(launch, i)), SINGLE));
  return KM_OK;
}

static bool supports_small_gemm(KmGemmLaunch *launch) {
  const KmDtype dtype = launch->gemm->dst.dtype;
  if (dtype == KM_F32 && km_float_products() != KM_PRODUCTS_SPLIT) return false;
  return KM_GPU_VARIANT(km_is_small_gemm, dtype)(launch);
}

static KmStatus run_small_gemm(KmGemmLaunch *launch) {
  return KM_GPU_VARIANT(km_run_small_gemm, launch->gemm->dst.dtype)(launch);
}

static KmStatus run_cublas(KmGemmLaunch *launch) {
  return launch->count == 1 ? km_run_cublas_gemm(launch->queue, launch->gemm)
                            : km_run_cublas_batch(launch->queue, launch->gemm, launch->count);
}

/* A batch may have run in part, so it is not retried: the released memory serves the next call. */
static KmStatus run_cublas_with_retry(KmGemmLaunch *launch) {
  const KmStatus status = run_cublas(launch);
  return status == KM_ERR_MEMORY && km_release_idle_memory(launch->queue) && launch->count == 1
             ? run_cublas(launch)
             : status;
}

/* Uses the split product until it declines an item, and cuBLAS for the remaining items. */
static KmStatus run_irregular_batch(KmGemmLaunch *launch) {
  static const Kernel split = {SINGLE, km_supports_split_gemm, km_run_split_gemm};
  for (int64_t i = 0; i < launch->count; i++) {
    KmGemmLaunch item = get_batch_item(launch, i);
    KmStatus status;
    if (!try_kernel(&split, &item, &status)) {
      item.count = launch->count - i;
      return run_cublas_with_retry(&item);
    }
    KM_TRY(status);
  }
  return KM_OK;
}

/* In order of preference. The last row for each kind supports every product. */
static const Kernel kernels[] = {
    {STRIDED_BATCH | IRREGULAR_BATCH, prefers_sequential_batch, run_sequential_batch},
    {SINGLE | LAYER | MIXED_SINGLE | MIXED_LAYER | QUANTIZED_LAYER | NORMALIZED_LAYER,
     km_supports_thin_gemm, km_run_thin_gemm},
    {SINGLE | LAYER, km_supports_small_layer, km_run_small_layer},
    {SINGLE | STRIDED_BATCH, supports_small_gemm, run_small_gemm},
    {SINGLE, km_supports_single_tile_sliced_k, km_run_sliced_k},
    {SINGLE | STRIDED_BATCH, km_supports_split_gemm, km_run_split_gemm},
    {LAYER, km_supports_split_layer, km_run_split_gemm},
    {SINGLE, km_supports_symmetric_sliced_k, km_run_sliced_k},
    {COMPLEX, is_adjoint_gemv, request_decomposition},
    {COMPLEX, prefers_real_gemm, request_decomposition},
    {COMPLEX, supports_complex_gemv, run_complex_gemv},
    {SINGLE | COMPLEX, nullptr, run_cublas},
    {STRIDED_BATCH, nullptr, run_cublas_with_retry},
    {IRREGULAR_BATCH, nullptr, run_irregular_batch},
    {LAYER, nullptr, request_decomposition},

    {MIXED_SINGLE | MIXED_LAYER, km_prefers_hopper_gemm, km_run_hopper_gemm},
    {MIXED_SINGLE | MIXED_LAYER, km_prefers_aligned_copies, km_run_on_aligned_copies,
     .has_temporaries = true},
    {MIXED_SINGLE | MIXED_STRIDED_BATCH | MIXED_LAYER, km_supports_cublaslt, km_run_cublaslt},
    {MIXED_SINGLE | MIXED_LAYER, km_supports_hopper_gemm, km_run_hopper_gemm},
    {MIXED_SINGLE | MIXED_STRIDED_BATCH | MIXED_IRREGULAR_BATCH, supports_mixed_cublas,
     run_cublas_with_retry},
    {MIXED_LAYER, has_equal_16_bit_inputs, request_decomposition},
    {MIXED_SINGLE | MIXED_STRIDED_BATCH | MIXED_IRREGULAR_BATCH | MIXED_LAYER, nullptr,
     request_widening},
    {QUANTIZED_LAYER | NORMALIZED_LAYER, km_supports_hopper_int8, km_run_hopper_int8},
    {QUANTIZED_LAYER, nullptr, km_run_dequantized_layer},
    {NORMALIZED_LAYER, nullptr, request_norm},
};

static KmStatus dispatch_gemm(KmGemmLaunch *launch, GemmKind kind) {
  KmStatus status;
  for (const Kernel *kernel = kernels;; kernel++) {
    if ((kernel->kinds & kind) && try_kernel(kernel, launch, &status)) return status;
  }
}

/* Sets launch->batch_strides for a strided batch. */
static GemmKind classify_gemm(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  const bool is_mixed = km_is_mixed_gemm(gemm);
  if (gemm->input_norm) return NORMALIZED_LAYER;
  if (gemm->is_quantized) return QUANTIZED_LAYER;
  if (gemm->tap_count) return is_mixed ? MIXED_LAYER : LAYER;
  if (launch->count == 1)
    return is_mixed ? MIXED_SINGLE : km_is_complex(gemm->dst.dtype) ? COMPLEX : SINGLE;
  if (km_find_batch_strides(gemm, launch->count, &launch->batch_strides))
    return is_mixed ? MIXED_STRIDED_BATCH : STRIDED_BATCH;
  return is_mixed ? MIXED_IRREGULAR_BATCH : IRREGULAR_BATCH;
}

KmStatus km_dispatch_gemm(KmQueue *queue, const KmGemmArgs *args, const float *column_scales) {
  KmSplitArgs split_plan;
  KmThinArgs thin_plan;
  KmGemmLaunch launch = {queue,
                         args->gemms,
                         args->count,
                         .decomposition = args->decomposition,
                         .split_plan = &split_plan,
                         .thin_plan = &thin_plan,
                         .column_scales = column_scales};
  return dispatch_gemm(&launch, classify_gemm(&launch));
}

KmStatus km_gpu_run_gemm(KmQueue *queue, const KmGemmArgs *args) {
  return km_dispatch_gemm(queue, args, nullptr);
}

KM_DEFINE_GPU_DISPATCH(km_gpu_run_epilogue, KmEpilogueArgs, args->dst->dtype)
