/* Products whose long k is divided into slices, which cuBLAS computes as a strided batch. */
#include "cudamatrix/kernels/dispatch.h"
#include "cudamatrix/kernels/gemm/cublas.h"
#include "cudamatrix/kernels/gemm/kernels.h"

/* Within these limits, the partial sums take less memory than the operands. */
constexpr int TILE_SIZE = 64;
constexpr int MIN_SIZE = 8;
constexpr int MAX_SIZE = 512;
constexpr int MIN_SLICE_K = 288;
constexpr int MIN_K = 4096;

int64_t km_count_sliced_k_tiles(const KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  const int64_t rows = gemm->dst.rows, cols = gemm->dst.cols;
  const int64_t tile_count = km_ceil_div(rows, TILE_SIZE) * km_ceil_div(cols, TILE_SIZE);
  const bool is_eligible = km_get_gemm_k(gemm) >= MIN_K && km_max(rows, cols) <= MAX_SIZE &&
                           (gemm->lower || km_min(rows, cols) >= MIN_SIZE);
  return is_eligible && 2 * tile_count <= launch->queue->multiprocessors ? tile_count : 0;
}

static int64_t get_slice_k(const KmGemmLaunch *launch) {
  /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a supported product has at least one tile */
  const int64_t target_count = 4 * launch->queue->multiprocessors / km_count_sliced_k_tiles(launch);
  return km_max(km_round_up(km_ceil_div(km_get_gemm_k(launch->gemm), target_count), 32),
                MIN_SLICE_K);
}

static void request_workspace(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  launch->workspace.cols =
      km_ceil_div(km_get_gemm_k(gemm), get_slice_k(launch)) * gemm->dst.rows * gemm->dst.cols;
}

bool km_supports_single_tile_sliced_k(KmGemmLaunch *launch) {
  if (km_count_sliced_k_tiles(launch) != 1) return false;
  request_workspace(launch);
  return true;
}

/* cuBLAS slices a GEMM of several tiles itself, but not a SYRK. */
bool km_supports_symmetric_sliced_k(KmGemmLaunch *launch) {
  if (!launch->gemm->lower || km_count_sliced_k_tiles(launch) <= 1) return false;
  request_workspace(launch);
  return true;
}

static KmGemm make_slice(const KmGemm *gemm, const KmDense *sums, int64_t index, int64_t slice_k) {
  const int64_t m = gemm->dst.rows, n = gemm->dst.cols;
  const int64_t first = index * slice_k, k = km_min(slice_k, km_get_gemm_k(gemm) - first);
  const KmDense row = km_make_submatrix(sums, index, 1, 0, sums->cols);
  return (KmGemm){km_make_strided_view(&row, m, n, n),
                  km_make_op_submatrix(&gemm->a, gemm->trans_a, 0, m, first, k),
                  km_make_op_submatrix(&gemm->b, gemm->trans_b, first, k, 0, n),
                  gemm->trans_a,
                  gemm->trans_b,
                  .alpha = 1};
}

KmStatus km_run_sliced_k(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  const int64_t k = km_get_gemm_k(gemm), slice_k = get_slice_k(launch), full_count = k / slice_k;
  const int64_t size = gemm->dst.rows * gemm->dst.cols;
  const KmDense sums =
      km_make_strided_view(&launch->workspace, km_ceil_div(k, slice_k), size, size);
  const KmGemm first = make_slice(gemm, &sums, 0, slice_k),
               last = make_slice(gemm, &sums, sums.rows - 1, slice_k);
  const KmBatchStrides strides = {size, slice_k * (gemm->trans_a ? gemm->a.stride : 1),
                                  slice_k * (gemm->trans_b ? 1 : gemm->b.stride)};
  KM_TRY(km_run_cublas_strided_batch(launch->queue, &first, full_count, strides));
  if (full_count < sums.rows) KM_TRY(km_run_cublas_gemm(launch->queue, &last));
  return KM_GPU_VARIANT(km_add_gemm_slices, sums.dtype)(launch->queue, gemm, &sums);
}
