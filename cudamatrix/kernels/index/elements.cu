/* Access to indexed single elements on a GPU. */
#include "cudamatrix/kernels/grid.cuh"
#include "cudamatrix/kernels/index/check.h"
#include "matrix/formulas/index.h"

namespace {

__global__ void __launch_bounds__(THREADS)
    access_elements(const KmElementAccessArgs args, const KmFaultSink sink) {
  km_begin_kernel();
  for (int64_t i = get_thread_index(); i < args.positions.count; i += get_grid_stride())
    access_entry(&args, i);
  km_verify_entries(args.positions, sink);
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_element_access)(KmQueue *queue,
                                                         const KmElementAccessArgs *args) {
  KmFaultSink sink;
  KM_TRY(km_open_index_sink(queue, &sink));
  return km_launch_kernel(queue, access_elements, get_grid_size(args->positions.count), THREADS, 0,
                          *args, sink);
}
