/* Returns the `info` of a cuSOLVER call to the host. */
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/linalg/launchers.h"

static __global__ void return_info(const int *info, KmResultBuffer *result_buffer,
                                   uint64_t sequence_number) {
  km_begin_kernel();
  km_write_result(result_buffer, sequence_number, *info, 0);
}

KmStatus km_launch_info_result(KmQueue *queue, const int *info) {
  return km_launch_kernel(queue, return_info, 1, 1, 0, info, queue->result_buffer,
                          queue->sequence_number);
}
