/* Single-threaded calls to the LAPACK inside OpenBLAS. */
#ifndef KM_MATRIX_CPU_LINALG_LAPACK_H
#define KM_MATRIX_CPU_LINALG_LAPACK_H

#include <lapack.h>

#include "matrix/core/dense.h"
#include "matrix/cpu/gemm/blas.h"

/* Calls the routine for `dtype`, which the front end has checked against the operation's mask. */
#define KM_CALL_BLAS(dtype, f32_routine, f64_routine, ...) \
  do {                                                     \
    const int saved_thread_count = km_begin_blas_call();   \
    switch (dtype) {                                       \
      case KM_F32: f32_routine(__VA_ARGS__); break;        \
      case KM_F64: f64_routine(__VA_ARGS__); break;        \
      default: __builtin_unreachable();                    \
    }                                                      \
    km_end_blas_call(saved_thread_count);                  \
  } while (0)
static_assert(KM_COMPUTE_DTYPES == (KM_DTYPE_BIT(KM_F32) | KM_DTYPE_BIT(KM_F64)));

/* Calls the routine `name` for operand->dtype, after km_reserve_blas_buffer. */
#define KM_CALL_LAPACK(operand, name, ...) \
  KM_CALL_BLAS((operand)->dtype, LAPACK_s##name, LAPACK_d##name, __VA_ARGS__)

/* Reserves the buffer first. Like KM_TRY, it returns from the caller on failure. */
#define KM_TRY_LAPACK(...)            \
  do {                                \
    KM_TRY(km_reserve_blas_buffer()); \
    KM_CALL_LAPACK(__VA_ARGS__);      \
  } while (0)

#endif
