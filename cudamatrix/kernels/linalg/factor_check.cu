/* Checks the pivots of a Cholesky factor U, and estimates the norm of its scaled inverse by one
 * step of block power iteration. With S the column norms of U and fixed pseudorandom probes p, it
 * solves U^T y = S p and then U w = y; the estimate is |S w| / |y|. */
#include <climits>
#include <cmath>

#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/linalg/block_inverse.cuh"
#include "cudamatrix/kernels/linalg/launchers.h"

namespace {

constexpr int PROBE_COUNT = KM_FACTOR_PROBE_COUNT, THREADS = BLOCK_SIZE * PROBE_COUNT;
constexpr int CHECK_THREADS = 1024;

/* y and w have PROBE_COUNT elements for each row, which are NaN until they have been computed. */
struct Vectors {
  volatile Real *y, *w, *squared_scales;

  __device__ Vectors(const KmFactor &factor, int64_t block_count)
      : y((Real *)factor.vectors),
        w(y + block_count * THREADS),
        squared_scales(w + block_count * THREADS) {}
};

__device__ Real wait_for_element(const volatile Real *address) {
  Real x;
  do x = *address;
  while (isnan(x));
  return x;
}

/* Uniform in [-0.5, 0.5), by MurmurHash3's finalizer. */
__device__ Real get_probe_element(uint32_t index) {
  index = (index + 1) * 0x9e3779b9u;
  index = (index ^ index >> 16) * 0x85ebca6bu;
  index = (index ^ index >> 13) * 0xc2b2ae35u;
  return (Real)(int)(index ^ index >> 16) * REAL(0x1p-32);
}

__device__ Real sum_over_probe_lanes(Real x) {
  for (int mask = 1; mask < PROBE_COUNT; mask *= 2) x += __shfl_xor_sync(0xffffffff, x, mask);
  return x;
}

/* Each thread block solves for one block of y or w. Blocks are claimed in the order of their
 * dependencies. A thread has one row and one probe, and sums every PROBE_COUNT-th term. */
__global__ void __launch_bounds__(THREADS) solve_probes(const KmFactor factor, int block_count) {
  km_begin_kernel();
  __shared__ DiagonalBlock diagonal;
  __shared__ alignas(16) Real operands[2][BLOCK_SIZE][PROBE_COUNT];
  __shared__ int task;
  if (threadIdx.x == 0) task = atomicAdd(factor.counters + 1, 1) + 1;
  __syncthreads();
  const KmDense &u = factor.matrix;
  const Vectors vectors(factor, block_count);
  const bool is_forward = task < block_count;
  const int step_count = is_forward ? task : task - block_count;
  const int block = is_forward ? step_count : block_count - 1 - step_count;
  const int local_row = (int)threadIdx.x / PROBE_COUNT, probe = (int)threadIdx.x % PROBE_COUNT;
  const int64_t row = (int64_t)block * BLOCK_SIZE + local_row, element = row * PROBE_COUNT + probe;
  volatile Real *solution = is_forward ? vectors.y : vectors.w;

  if (threadIdx.x < BLOCK_SIZE) load_block_column(diagonal, u, block);
  __syncthreads();
  Real squares = 0, inverse[BLOCK_SIZE];
  for (int k = probe; k < BLOCK_SIZE; k += PROBE_COUNT)
    squares += diagonal.columns[local_row][k] * diagonal.columns[local_row][k];
  if (threadIdx.x < BLOCK_SIZE) invert_block_column(inverse, diagonal);
  __syncthreads();
  if (threadIdx.x < BLOCK_SIZE) {
#pragma unroll
    for (int r = 0; r < BLOCK_SIZE; r++)
      (is_forward ? diagonal.columns[threadIdx.x][r] : diagonal.columns[r][threadIdx.x]) =
          inverse[r];
  }

  /* Returns the sum over all terms for this thread's probe. */
  const auto reduce_sums = [&](const Real(&sums)[PROBE_COUNT]) {
    Real result = 0;
#pragma unroll
    for (int p = 0; p < PROBE_COUNT; p++) {
      const Real total = sum_over_probe_lanes(sums[p]);
      if (p == probe) result = total;
    }
    return result;
  };
  const auto accumulate = [&](Real(&sums)[PROBE_COUNT], int step, Real operand, auto get_term) {
    operands[step % 2][local_row][probe] = operand;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < BLOCK_SIZE / PROBE_COUNT; i++) {
#pragma unroll
      for (int p = 0; p < PROBE_COUNT; p++)
        sums[p] += get_term(i) * operands[step % 2][i * PROBE_COUNT + probe][p];
    }
  };

  Real sums[PROBE_COUNT] = {}, result[PROBE_COUNT] = {};
  Real right_side = is_forward ? 0 : wait_for_element(vectors.y + element);
  for (int step = 0; step < step_count; step++) {
    const int64_t first = (int64_t)(is_forward ? step : block_count - 1 - step) * BLOCK_SIZE;
    Real terms[BLOCK_SIZE / PROBE_COUNT];
#pragma unroll
    for (int i = 0; i < BLOCK_SIZE / PROBE_COUNT; i++) {
      const int64_t k = first + i * PROBE_COUNT + probe;
      const int64_t offset = is_forward ? k * u.stride + row : row * u.stride + k;
      terms[i] = km_max(k, row) < u.rows ? ((const Real *)u.data)[offset] : 0;
    }
    accumulate(sums, step, wait_for_element(solution + first * PROBE_COUNT + threadIdx.x),
               [&](int i) { return terms[i]; });
#pragma unroll
    for (const Real term : terms) squares += term * term;
  }
  if (is_forward) {
    squares = sum_over_probe_lanes(squares);
    if (probe == 0) vectors.squared_scales[row] = squares;
    if (row < u.rows) right_side = sqrt(squares) * get_probe_element((uint32_t)element);
  }
  accumulate(result, step_count, right_side - reduce_sums(sums),
             [&](int i) { return diagonal.columns[local_row][i * PROBE_COUNT + probe]; });
  const Real x = reduce_sums(result);
  solution[element] = isnan(x) ? (Real)INFINITY : x;
}

__global__ void __launch_bounds__(CHECK_THREADS)
    check_factor(const KmFactor factor, int block_count, KmResultBuffer *result_buffer,
                 uint64_t sequence_number) {
  km_begin_kernel();
  __shared__ int failed_pivot;
  __shared__ double warp_sums[2][CHECK_THREADS / 32];
  if (threadIdx.x == 0) failed_pivot = INT_MAX;
  __syncthreads();
  const KmDense &u = factor.matrix;
  const Vectors vectors(factor, block_count);
  double sums[2] = {};
  for (int64_t i = threadIdx.x; i < u.rows; i += CHECK_THREADS) {
    const Real pivot = ((const Real *)u.data)[i * (u.stride + 1)];
#pragma unroll
    for (int p = 0; p < PROBE_COUNT && factor.vectors; p++) {
      const double y = ((const Real *)vectors.y)[i * PROBE_COUNT + p],
                   w = ((const Real *)vectors.w)[i * PROBE_COUNT + p];
      sums[0] += y * y, sums[1] += ((const Real *)vectors.squared_scales)[i] * w * w;
    }
    if (!(pivot > 0 && pivot <= REAL_MAX)) atomicMin(&failed_pivot, (int)i + 1);
  }
  const auto sum_over_warp = [](double x) {
    for (int mask = 16; mask > 0; mask /= 2) x += __shfl_xor_sync(0xffffffff, x, mask);
    return x;
  };
  for (int i = 0; i < 2; i++) {
    sums[i] = sum_over_warp(sums[i]);
    if (threadIdx.x % 32 == 0) warp_sums[i][threadIdx.x / 32] = sums[i];
  }
  __syncthreads();
  if (threadIdx.x >= 32) return;
  for (int i = 0; i < 2; i++) sums[i] = sum_over_warp(warp_sums[i][threadIdx.x]);
  if (threadIdx.x != 0) return;
  const double norm = sqrt(sums[1] / sums[0]);
  km_write_result(result_buffer, sequence_number, failed_pivot == INT_MAX ? 0 : failed_pivot,
                  norm > 0 ? norm : (double)INFINITY);
}

}  // namespace

KmStatus REAL_NAME(km_launch_factor_check)(KmQueue *queue, const KmFactor *factor) {
  const int block_count = (int)km_ceil_div(factor->matrix.rows, BLOCK_SIZE);
  if (factor->vectors)
    KM_TRY(
        km_launch_kernel(queue, solve_probes, 2 * block_count, THREADS, 0, *factor, block_count));
  return km_launch_kernel(queue, check_factor, 1, CHECK_THREADS, 0, *factor, block_count,
                          queue->result_buffer, queue->sequence_number);
}
