/* The DCT matrix on a GPU. */
#include "base/divisor.h"
#include "cudamatrix/kernels/grid.cuh"
#include "matrix/core/fft.h"
#include "matrix/formulas/rows.h"

namespace {

/* The phase is reduced in integer arithmetic to the argument of a sine, so that values near zero
 * keep their relative accuracy. */
__global__ void __launch_bounds__(THREADS)
    fill_dct(const KmDense m, KmDivisor cols, KmDivisor period) {
  km_begin_kernel();
  const double phase_unit = 0.5 / m.cols, first_row_scale = sqrt(1.0 / m.cols),
               scale = sqrt(2.0 / m.cols);
  for (int64_t i = get_thread_index(); i < m.rows * m.cols; i += get_grid_stride()) {
    const auto [k, n] = km_divide(i, cols);
    const int64_t phase = km_divide(k * (2 * n + 1), period).remainder;
    get_row(&m, k)[n] = (Real)((k ? scale : first_row_scale) *
                               sinpi(phase_unit * (m.cols - km_min(phase, period.value - phase))));
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_dct_matrix)(KmQueue *queue, const KmDctMatrixArgs *args) {
  const KmDense &m = args->dst;
  return km_launch_kernel(queue, fill_dct,
                          get_grid_size(m.rows * m.cols, THREADS, 8 * queue->multiprocessors),
                          THREADS, 0, m, km_make_divisor(m.cols), km_make_divisor(4 * m.cols));
}
