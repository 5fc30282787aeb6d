/* Selects the variant of a GPU function for a dtype. */
#ifndef KM_CUDAMATRIX_KERNELS_DISPATCH_H
#define KM_CUDAMATRIX_KERNELS_DISPATCH_H

#include "cudamatrix/runtime/queue.h"
#include "matrix/core/dense.h"

/* NAME_f32 or NAME_f64, according to the compute dtype of `dtype`. */
#define KM_GPU_VARIANT(name, dtype)                \
  ((typeof (&name##_f32)[]){[KM_F32] = name##_f32, \
                            [KM_F64] = name##_f64}[km_get_compute_dtype(dtype)])

/* Defines `name`, which calls the extern "C" REAL_NAME(name) for `dtype`, an expression in `args`.
 */
#define KM_DEFINE_GPU_DISPATCH(name, Args, dtype)                                    \
  KmStatus name##_f32(KmQueue *, const Args *), name##_f64(KmQueue *, const Args *); \
  KmStatus name(KmQueue *queue, const Args *args) {                                  \
    return KM_GPU_VARIANT(name, dtype)(queue, args);                                 \
  }

#endif
