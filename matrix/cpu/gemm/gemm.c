/* The CPU's GEMM operations: selects kmat's tiled kernel, its kernel for thin products, or
 * OpenBLAS. */
#include <kmat/runtime.h>

#include "matrix/cpu/backend.h"
#include "matrix/cpu/gemm/blas.h"
#include "matrix/cpu/gemm/blas_product.h"
#include "matrix/cpu/gemm/layer.h"

/* A product with fewer multiplications gains little from being divided among threads. */
constexpr int MIN_PARALLEL_VOLUME = 1 << 21;

KM_DECLARE_CPU_VARIANTS(typeof(KmStatus(const KmGemm *)), km_run_thin_gemm);
KM_DECLARE_CPU_VARIANTS(KmRunTiledGemmFn, km_run_tiled_gemm);
KM_DECLARE_CPU_VARIANTS(KmRunEpilogueFn, km_run_epilogue);
KM_DECLARE_CPU_VARIANTS(KmCountPackedElementsFn, km_count_packed_elements);
KM_DECLARE_CPU_VARIANTS(KmPackWeightsFn, km_pack_weights);

/* OpenBLAS selects its own instruction set, which may be wider than the baseline. */
static bool prefers_blas(KmDtype weights_dtype, bool is_quantized) {
  return km_isa == KM_ISA_BASELINE && !is_quantized &&
         km_dtype_is_in(weights_dtype, KM_COMPUTE_DTYPES);
}

static bool is_thin(const KmGemm *gemm) {
  constexpr int THIN_SIZE = 64;
  constexpr int THIN_VOLUME = 1 << 24;
  const int64_t m = gemm->dst.rows, n = gemm->dst.cols, k = km_get_gemm_k(gemm);
  if (km_isa == KM_ISA_BASELINE) return false;
  if (gemm->lower) return n <= 2 * THIN_SIZE && k >= THIN_SIZE / 2;
  /* A large operand then streams from memory, and the AVX-512 kernel's reads are too short. */
  const bool is_memory_bound = km_min(m, n) < THIN_SIZE / 2 &&
                               km_min(km_max(m, n), k) > 2 * THIN_SIZE &&
                               km_max(m, n) * k > 1 << 19;
  if (is_memory_bound && km_isa == KM_ISA_AVX512) return false;
  return km_min(km_min(m, n), k) <= THIN_SIZE || (double)m * (double)n * (double)k <= THIN_VOLUME;
}

/* The tiled kernel does not divide k among threads, so dst must have enough tiles. */
static bool prefers_tiled_kernel(const KmGemm *gemm) {
  constexpr int MIN_COLS = 256;
  constexpr int MIN_K = 128;
  constexpr int MIN_DST_SIZE = 1 << 17;
  constexpr int MAX_TRANSPOSED_SIZE = 1 << 24;
  const int64_t m = gemm->dst.rows, n = gemm->dst.cols, k = km_get_gemm_k(gemm);
  if (n < MIN_COLS || k < MIN_K || gemm->lower || km_isa == KM_ISA_BASELINE) return false;
  if (m <= KM_MAX_UNPACKED_ROWS)
    return gemm->trans_b && !gemm->trans_a && k >= MIN_K + 16 * (m - 1);
  return km_isa == KM_ISA_AVX2 && m * n >= MIN_DST_SIZE && !is_thin(gemm) &&
         (!gemm->trans_a || m * k <= MAX_TRANSPOSED_SIZE);
}

static KmStatus run_real_gemm(const KmGemm *gemm) {
  if (km_is_mixed_gemm(gemm) || prefers_tiled_kernel(gemm))
    return KM_CPU_VARIANT(km_run_tiled_gemm, gemm->dst.dtype)(gemm);
  if (is_thin(gemm)) return KM_CPU_VARIANT(km_run_thin_gemm, gemm->dst.dtype)(gemm);
  return km_run_blas_gemm(gemm, CblasLower);
}

typedef struct Batch {
  const KmGemm *gemms;
  bool *has_failed;
} Batch;

static void run_batch_range(const void *context, int64_t begin, int64_t end) {
  const Batch *batch = context;
  for (int64_t i = begin; i < end; i++) {
    if (run_real_gemm(batch->gemms + i) != KM_OK)
      __atomic_store_n(batch->has_failed, true, __ATOMIC_RELAXED);
  }
}

/* Not inlined, so that a single product does not pay for its stack frame. */
[[gnu::noinline]] static KmStatus run_batch(const KmGemm *gemms, int64_t count) {
  const double volume =
      (double)gemms->dst.rows * (double)gemms->dst.cols * (double)km_get_gemm_k(gemms);
  const bool is_parallel_over_batch = volume < MIN_PARALLEL_VOLUME || count / 4 >= km_num_threads();
  const int64_t work = is_parallel_over_batch ? count * (int64_t)(volume / 8 + 64) : 0;
  if (!is_thin(gemms) && !km_is_mixed_gemm(gemms)) KM_TRY(km_reserve_blas_buffer());
  bool has_failed = false;
  km_parallel_for(count, work, run_batch_range, &(Batch){gemms, &has_failed});
  return has_failed ? KM_FAIL(KM_ERR_MEMORY, "out of host memory for partial sums") : KM_OK;
}

KmStatus km_cpu_run_gemm(const KmGemmArgs *args) {
  const KmGemm *gemm = args->gemms;
  if (args->count > 1) return run_batch(gemm, args->count);
  if (km_is_complex(gemm->dst.dtype)) {
    if (km_fits_blas(gemm)) return km_run_blas_gemm(gemm, CblasLower);
    *args->decomposition = KM_DECOMPOSE_REAL;
  } else if (gemm->tap_count == 0) {
    return run_real_gemm(gemm);
  } else if (gemm->input_norm) {
    *args->decomposition = KM_DECOMPOSE_NORM;
  } else if (prefers_blas(gemm->b.dtype, gemm->is_quantized)) {
    *args->decomposition = KM_DECOMPOSE_TAPS;
  } else {
    return KM_CPU_VARIANT(km_run_tiled_gemm, gemm->dst.dtype)(gemm);
  }
  return KM_OK;
}

KmStatus km_cpu_run_epilogue(const KmEpilogueArgs *args) {
  return KM_CPU_VARIANT(km_run_epilogue, args->dst->dtype)(args);
}

KmStatus km_cpu_run_get_packed_shape(const KmPackWeightsArgs *args) {
  const KmDtype dtype = args->weights->dtype;
  if (prefers_blas(dtype, args->is_quantized)) return KM_OK;
  *args->needs_unpacked = false;
  args->packed->rows = 1;
  args->packed->cols = KM_CPU_VARIANT(km_count_packed_elements, dtype)(args);
  return KM_OK;
}

KmStatus km_cpu_run_pack_weights(const KmPackWeightsArgs *args) {
  if (km_is_empty(args->packed)) return KM_OK;
  return KM_CPU_VARIANT(km_pack_weights, args->weights->dtype)(args);
}
