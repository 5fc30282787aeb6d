/* The entry points of the run-time compiler for user kernels. */
#ifndef KM_CUDAMATRIX_JIT_PREPARE_H
#define KM_CUDAMATRIX_JIT_PREPARE_H

#include "matrix/core/user_kernel.h"

/* Compiles and loads the kernel for the GPU `device_id`, once. For KM_HOST it only compiles, for a
 * common architecture. Call it before submitting the kernel to a GPU, and outside any queue, so
 * that other threads do not wait for the compiler. */
KmStatus km_prepare_user_kernel(const KmUserKernelArgs *args);

#endif
