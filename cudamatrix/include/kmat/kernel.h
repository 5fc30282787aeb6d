/* User kernels: a loop body in C for both devices. Your compiler builds it for the CPU, and NVRTC
 * builds the same text for a GPU at the first call there.
 *
 *   KM_KERNEL(biased_relu, (KM_OUT(float, y), KM_IN(float, x), KM_PER_COL(float, bias)), {
 *     y = x + bias > 0 ? x + bias : 0;
 *   });
 *
 *   KM_CALL(biased_relu, &y, &x, &bias);
 */
#ifndef KMAT_KERNEL_H
#define KMAT_KERNEL_H

#include <kmat/detail/kernel_arguments.h>
#include <kmat/detail/kernel_loops.h>

/* Defines a kernel, at file scope and private to the file, with 1 to 24 parameters in parentheses.
 *
 * The body runs once for each position of a range, in no particular order. It sees the parameters,
 * and the int64_t constants `row`, `col`, `rows`, `cols` and `index`, which is row * cols + col. A
 * vector or an array is one row. `continue` ends the work on a position; `return` is an error.
 *
 * It may use macros, <math.h>, and each KM_FUNCTION and KM_SHARED above it. For `real` it also has
 * km_exp, km_expm1, km_log, km_log1p, km_pow, km_sqrt, km_sin, km_cos, km_tan, km_asin, km_acos,
 * km_atan, km_atan2, km_sinh, km_cosh, km_tanh, km_erf, km_fabs, km_fmin, km_fmax, km_floor,
 * km_ceil and km_copysign. */
#define KM_KERNEL(name, parameters, ...) KM_DETAIL_KERNEL(name, parameters, __VA_ARGS__)

/* Runs a kernel, with one argument for each parameter, and returns a KmStatus. An operand is a
 * pointer to a host or Cu matrix, vector or array, or to a view. All operands must be on one
 * device, and the kernel runs there. A kernel without operands runs on the selected device. */
#define KM_CALL(name, ...) name(KM_DETAIL_LIST(KM_DETAIL_ARGUMENT, __VA_ARGS__))

/* Compiles a kernel for a GPU before its first call, and returns a KmStatus that must be checked.
 * This needs NVRTC but no GPU, so a test can check a body on any machine. */
#define KM_COMPILE(name) km_kernel_compile(&name##_kernel)

/* A function that the bodies and functions below it may call on both devices:
 *
 *   KM_FUNCTION(float, sigmoid, (float x), { return 1 / (1 + expf(-x)); }); */
#define KM_FUNCTION(type, name, parameters, ...) \
  KM_DETAIL_FUNCTION(type, name, parameters, __VA_ARGS__)

/* Declares types, enumerations and constant tables for the bodies and functions below it. */
#define KM_SHARED(...) KM_DETAIL_SHARED(__VA_ARGS__)

/* The parameters. A type is float, double, int32_t, int64_t, int, KmC64, KmC128 or `real`, which is
 * float or double according to the operands' dtype. The body may also use `real`. */

/* The element at (row, col) of an operand whose shape is the range. KM_OUT starts as 0. An output
 * may alias a KM_IN exactly, and must be disjoint from every other operand. */
#define KM_IN(type, name) (IN, type, name)
#define KM_OUT(type, name) (OUT, type, name)
#define KM_INOUT(type, name) (INOUT, type, name)

/* Element `row` of a vector or array with `rows` elements, or element `col` of one with `cols`. */
#define KM_PER_ROW(type, name) (PER_ROW, type, name)
#define KM_PER_COL(type, name) (PER_COL, type, name)

/* A scalar, passed by value. */
#define KM_VALUE(type, name) (VALUE, type, name)

/* An operand of any shape, as the pointer `name`, with name_rows, name_cols and name_stride. If one
 * position writes an element, no other position may read or write it. */
#define KM_READ(type, name) (READ, type, name)
#define KM_WRITE(type, name) (WRITE, type, name)
/* Element (r, c) of one of those. Unless 0 <= r < name_rows and 0 <= c < name_cols, no memory is
 * accessed and the call fails with KM_ERR_RANGE, leaving arbitrary values in its outputs. On a GPU
 * the failure appears when this thread next calls km_error() or waits for the GPU. */
#define KM_AT(name, r, c) (*(km_element_##name *)km_locate_element(&km_operand_##name, r, c))

/* A term that starts as 0 at each position, and is summed over the range. The argument receives the
 * sum. It is a `double *`, an `int64_t *` for integers, or an operand with one element, in which
 * case the call does not wait for a GPU. The result has the same bits in every run and at any
 * thread count. */
#define KM_SUM(type, name) (SUM, type, name)

/* Integer arguments that set `rows` and `cols`, for a kernel whose operands do not. */
#define KM_ROWS (ROWS, int64_t, km_given_rows)
#define KM_COLS (COLS, int64_t, km_given_cols)

/* Bodies may use these macros, which glibc's <complex.h> defines only for gcc. */
#if defined(__clang__) && !defined(__cplusplus) && !defined(CMPLX)
#define CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
#define CMPLXF(x, y) __builtin_complex((float)(x), (float)(y))
#endif

#endif
