/* Sums and dot products of complex rows. */
#include "cudamatrix/kernels/complex.cuh"

namespace {

/* Each chunk is summed by 2^log2_group_size consecutive threads of a warp. */
template <bool Product>
__global__ void __launch_bounds__(THREADS)
    sum_chunks_kernel(const __grid_constant__ KmComplexSumsArgs args,
                      const KmDivisor chunks_per_row, int log2_group_size,
                      KmResultBuffer *result_buffer, uint64_t sequence_number) {
  const int group_size = 1 << log2_group_size, rank = threadIdx.x % group_size;
  const int64_t chunk = get_thread_index() >> log2_group_size;
  const KmQuotient position = km_divide(chunk, chunks_per_row);
  const int64_t start = position.remainder * KM_COMPLEX_CHUNK_SIZE;
  const int count =
      position.quotient < args.rows ? (int)km_min(KM_COMPLEX_CHUNK_SIZE, args.cols - start) : 0;
  const Real *a = get_complex_address(args.a, position.quotient, start),
             *b = get_complex_address(args.b, position.quotient, start);
  km_begin_kernel();
  Complex sum = {};
#pragma unroll 8
  for (int c = rank; c < count; c += group_size) {
    Complex term = load_complex(a + 2 * c);
    if (Product) {
      const Complex factor = load_complex(b + 2 * c);
      term = multiply_complex(term, args.conjugates_b ? conjugate(factor) : factor);
    }
    sum = add_complex(sum, term);
  }
  double re = sum.re, im = sum.im;
  for (int distance = group_size / 2; distance > 0; distance /= 2) {
    re += __shfl_xor_sync(ALL_LANES, re, distance);
    im += __shfl_xor_sync(ALL_LANES, im, distance);
  }
  if (rank != 0 || count == 0) return;
  if (args.to_host) {
    km_write_result(result_buffer, sequence_number, re, im);
  } else {
    reinterpret_cast<double2 *>(args.sums)[chunk] = {re, im};
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_complex_sums)(KmQueue *queue,
                                                       const KmComplexSumsArgs *args) {
  uint64_t sequence_number = 0;
  if (args->to_host) KM_TRY(km_queue_expect_result(queue, &sequence_number));
  int log2_group_size = 0;
  while (1 << log2_group_size < WARP && UNROLL << log2_group_size < args->cols) log2_group_size++;
  KM_TRY(
      km_launch_kernel(queue, args->b.data ? sum_chunks_kernel<true> : sum_chunks_kernel<false>,
                       km_ceil_div(args->rows * args->chunks_per_row << log2_group_size, THREADS),
                       THREADS, 0, *args, km_make_divisor(args->chunks_per_row), log2_group_size,
                       queue->result_buffer, sequence_number));
  return args->to_host ? km_queue_receive_result(queue, args->sums) : KM_OK;
}
