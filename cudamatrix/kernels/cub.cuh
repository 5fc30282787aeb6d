/* The CUB headers that kmat uses. They include <iostream> only for std::ostream, and its static
 * initialiser would need libstdc++. */
#ifndef KM_CUDAMATRIX_KERNELS_CUB_CUH
#define KM_CUDAMATRIX_KERNELS_CUB_CUH

#include <ostream>
#define _GLIBCXX_IOSTREAM 1
#define CCCL_DISABLE_NVTX

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#endif
