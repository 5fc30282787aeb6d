/* Kernels on arrays of integers: fills, bounds, and the check of indexes. */
#include <string.h>

#include "cudamatrix/kernels/grid.cuh"
#include "cudamatrix/kernels/index/check.h"
#include "cudamatrix/kernels/index/launchers.h"

namespace {

constexpr int UNROLL = 4;

__global__ void __launch_bounds__(THREADS) fill_integers(const KmIntegerFillArgs args) {
  km_begin_kernel();
  for (int64_t i = get_thread_index(); i < args.array.cols; i += get_grid_stride()) {
    km_fill_integer(&args, args.array.dtype == KM_I64, args.src.dtype == KM_I64, i,
                    args.base + (uint64_t)i * args.increment);
  }
}

/* The bounds accumulate in the queue's counters, encoded so that 0 is the identity and atomicMax
 * merges them. The last block to finish writes their bits to result_buffer and zeroes the
 * counters. */
template <typename Integer>
__global__ void __launch_bounds__(THREADS)
    find_bounds(const KmDense array, unsigned *counters, KmResultBuffer *result_buffer,
                uint64_t sequence_number) {
  km_begin_kernel();
  using Code = unsigned long long;
  constexpr Code sign_bit = 1ULL << 63;
  Code low = 0, high = 0, *global_codes = (Code *)counters + 1;
#pragma unroll UNROLL
  for (int64_t i = get_thread_index(); i < array.cols; i += get_grid_stride()) {
    const Code code = (Code)((const Integer *)array.data)[i] ^ sign_bit;
    low = max(low, ~code);
    high = max(high, code);
  }
  for (int lane_mask = WARP / 2; lane_mask > 0; lane_mask /= 2) {
    low = max(low, __shfl_xor_sync(ALL_LANES, low, lane_mask));
    high = max(high, __shfl_xor_sync(ALL_LANES, high, lane_mask));
  }
  if (threadIdx.x % WARP == 0) {
    atomicMax(global_codes, low);
    atomicMax(global_codes + 1, high);
    __threadfence();
  }
  __syncthreads();
  if (threadIdx.x != 0 || atomicInc(counters, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  km_write_result(result_buffer, sequence_number,
                  __longlong_as_double((int64_t)(~atomicExch(global_codes, 0) ^ sign_bit)),
                  __longlong_as_double((int64_t)(atomicExch(global_codes + 1, 0) ^ sign_bit)));
}

__global__ void __launch_bounds__(THREADS)
    check_entries(const KmIndexes list, const KmFaultSink sink) {
  km_begin_kernel();
  km_verify_entries(list, sink);
}

}  // namespace

extern "C" KmStatus km_gpu_run_integer_fill(KmQueue *queue, const KmIntegerFillArgs *args) {
  return km_launch_kernel(queue, fill_integers, get_grid_size(args->array.cols, UNROLL * THREADS),
                          THREADS, 0, *args);
}

extern "C" KmStatus km_gpu_run_integer_bounds(KmQueue *queue, const KmIntegerBoundsArgs *args) {
  const KmDense *array = args->array;
  uint64_t sequence_number;
  KM_TRY(km_queue_expect_result(queue, &sequence_number));
  const unsigned grid = get_grid_size(array->cols, UNROLL * THREADS, 8 * queue->multiprocessors);
  KM_TRY(km_launch_kernel(
      queue, array->dtype == KM_I64 ? find_bounds<int64_t> : find_bounds<int32_t>, grid, THREADS, 0,
      *array, queue->counters, queue->result_buffer, sequence_number));
  double bounds[2];
  KM_TRY(km_queue_receive_result(queue, bounds));
  memcpy(args->min, &bounds[0], sizeof *args->min);
  memcpy(args->max, &bounds[1], sizeof *args->max);
  return KM_OK;
}

KmStatus km_launch_index_check(KmQueue *queue, const KmIndexes *list) {
  KmFaultSink sink;
  KM_TRY(km_open_index_sink(queue, &sink));
  return km_launch_kernel(queue, check_entries, get_grid_size(list->count), THREADS, 0, *list,
                          sink);
}
