/* Small complex matrix-vector products, in one launch. */
#include "cudamatrix/kernels/complex.cuh"
#include "cudamatrix/kernels/gemm/kernels.h"

namespace {

/* y = alpha * m x + beta * y, where x and y are rows. beta = 0 ignores y. */
struct Params {
  KmComplexRows y, m, x;
  int rows, k;
  bool conjugate_m, conjugate_x;
  double alpha[2], beta[2];
};

/* A block computes RESULTS_PER_BLOCK elements of y. */
constexpr int RESULTS_PER_BLOCK = 4, THREADS_PER_RESULT = THREADS / RESULTS_PER_BLOCK;

__global__ void __launch_bounds__(THREADS) gemv_kernel(const __grid_constant__ Params args) {
  __shared__ StoredComplex partial_sums[RESULTS_PER_BLOCK][THREADS_PER_RESULT];
  const bool is_k_contiguous = args.m.column_stride <= args.m.stride;
  const int result =
      is_k_contiguous ? threadIdx.x / THREADS_PER_RESULT : threadIdx.x % RESULTS_PER_BLOCK;
  const int thread_index =
      is_k_contiguous ? threadIdx.x % THREADS_PER_RESULT : threadIdx.x / RESULTS_PER_BLOCK;
  const int first = blockIdx.x * RESULTS_PER_BLOCK, k = first + result < args.rows ? args.k : 0;
  km_begin_kernel();
  Complex sum = {};
  for (int start = thread_index; start < k; start += 2 * UNROLL * THREADS_PER_RESULT) {
    Complex m[2 * UNROLL] = {}, x[2 * UNROLL] = {};
#pragma unroll
    for (int u = 0; u < 2 * UNROLL; u++) {
      if (start + u * THREADS_PER_RESULT >= k) continue;
      m[u] =
          load_complex(get_complex_address(args.m, first + result, start + u * THREADS_PER_RESULT));
      x[u] = load_complex(get_complex_address(args.x, 0, start + u * THREADS_PER_RESULT));
    }
#pragma unroll
    for (int u = 0; u < 2 * UNROLL; u++) {
      sum = add_complex(sum, multiply_complex(args.conjugate_m ? conjugate(m[u]) : m[u],
                                              args.conjugate_x ? conjugate(x[u]) : x[u]));
    }
  }
  partial_sums[result][thread_index] = {sum.re, sum.im};
  __syncthreads();
  const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  if (warp >= RESULTS_PER_BLOCK || first + warp >= args.rows) return;
  sum = {};
  for (int i = lane; i < THREADS_PER_RESULT; i += WARP)
    sum = add_complex(sum, load_complex(&partial_sums[warp][i].re));
  for (int lane_mask = WARP / 2; lane_mask > 0; lane_mask /= 2) {
    sum.re += __shfl_xor_sync(ALL_LANES, sum.re, lane_mask);
    sum.im += __shfl_xor_sync(ALL_LANES, sum.im, lane_mask);
  }
  if (lane != 0) return;
  Real *output = get_complex_address(args.y, 0, first + warp);
  const ComplexScalar beta = make_complex_scalar(args.beta);
  sum = scale_complex(make_complex_scalar(args.alpha), sum);
  if (!is_zero(beta)) sum = add_complex(sum, scale_complex(beta, load_complex(output)));
  *reinterpret_cast<StoredComplex *>(output) = {sum.re, sum.im};
}

KmComplexRows get_op_rows(const KmDense &m, bool is_transposed) {
  return {m.data, is_transposed ? 2 : 2 * m.stride, is_transposed ? 2 * m.stride : 2, 2};
}

}  // namespace

KmStatus REAL_NAME(km_run_complex_gemv)(KmGemmLaunch *launch) {
  const KmGemm &gemm = *launch->gemm;
  /* The rows of both views run along k. */
  const KmComplexRows a = get_op_rows(gemm.a, gemm.trans_a), b = get_op_rows(gemm.b, !gemm.trans_b);
  const bool is_column = gemm.dst.cols == 1;
  const Params params = {get_op_rows(gemm.dst, is_column),
                         is_column ? a : b,
                         is_column ? b : a,
                         (int)(gemm.dst.rows * gemm.dst.cols),
                         (int)km_get_gemm_k(&gemm),
                         (is_column ? gemm.trans_a : gemm.trans_b) == KM_CONJ_TRANS,
                         (is_column ? gemm.trans_b : gemm.trans_a) == KM_CONJ_TRANS,
                         {gemm.alpha, gemm.alpha_imag},
                         {gemm.beta, gemm.beta_imag}};
  return km_launch_kernel(launch->queue, gemv_kernel, km_ceil_div(params.rows, RESULTS_PER_BLOCK),
                          THREADS, 0, params);
}
