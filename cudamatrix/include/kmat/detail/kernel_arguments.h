/* Turns each argument of KM_CALL into a KmArgument, by its type. Not for direct use. */
#ifndef KMAT_DETAIL_KERNEL_ARGUMENTS_H
#define KMAT_DETAIL_KERNEL_ARGUMENTS_H

#include <kmat/cu_types.h>
#include <kmat/detail/kernel_types.h>

/* X(suffix, type, kind, is_const, pointer, integer, real, imaginary), for an argument x.
 * NOLINTBEGIN(bugprone-macro-parentheses): Type is a type. */
#define KM_DETAIL_OPERAND(X, suffix, Type, kind) \
  X(suffix, Type *, kind, false, x, 0, 0, 0)     \
  X(const_##suffix, const Type *, kind, true, x, 0, 0, 0)
#define KM_DETAIL_INTEGER(X, suffix, Type) \
  X(suffix, Type, INTEGER, true, NULL, (int64_t)x, (double)x, 0)
#define KM_DETAIL_ARGUMENT_TYPES(X)                                            \
  KM_DETAIL_OPERAND(X, matrix, KmMatrix, MATRIX)                               \
  KM_DETAIL_OPERAND(X, cu_matrix, KmCuMatrix, CU_MATRIX)                       \
  KM_DETAIL_OPERAND(X, vector, KmVector, VECTOR)                               \
  KM_DETAIL_OPERAND(X, cu_vector, KmCuVector, CU_VECTOR)                       \
  KM_DETAIL_OPERAND(X, array, KmArray, ARRAY)                                  \
  KM_DETAIL_OPERAND(X, cu_array, KmCuArray, CU_ARRAY)                          \
  X(to_double, double *, TO_DOUBLE, false, x, 0, 0, 0)                         \
  X(to_integer, int64_t *, TO_INTEGER, false, x, 0, 0, 0)                      \
  X(float, float, NUMBER, true, NULL, 0, (double)x, 0)                         \
  X(double, double, NUMBER, true, NULL, 0, x, 0)                               \
  X(c64, KmC64, NUMBER, true, NULL, 0, (double)__real__ x, (double)__imag__ x) \
  X(c128, KmC128, NUMBER, true, NULL, 0, __real__ x, __imag__ x)               \
  KM_DETAIL_INTEGER(X, flag, bool)                                             \
  KM_DETAIL_INTEGER(X, char, char)                                             \
  KM_DETAIL_INTEGER(X, int8, signed char)                                      \
  KM_DETAIL_INTEGER(X, uint8, unsigned char)                                   \
  KM_DETAIL_INTEGER(X, short, short)                                           \
  KM_DETAIL_INTEGER(X, ushort, unsigned short)                                 \
  KM_DETAIL_INTEGER(X, int, int)                                               \
  KM_DETAIL_INTEGER(X, uint, unsigned)                                         \
  KM_DETAIL_INTEGER(X, long, long)                                             \
  KM_DETAIL_INTEGER(X, ulong, unsigned long)                                   \
  KM_DETAIL_INTEGER(X, llong, long long)                                       \
  KM_DETAIL_INTEGER(X, ullong, unsigned long long)

#ifdef __cplusplus
#define KM_DETAIL_CONVERTER(suffix) km_argument
#define KM_DETAIL_ARGUMENT(unused, x) km_argument(x)
#else
#define KM_DETAIL_CONVERTER(suffix) km_argument_##suffix
#define KM_DETAIL_CHOICE(suffix, Type, ...) , Type : km_argument_##suffix
#define KM_DETAIL_ARGUMENT(unused, x) _Generic((x)KM_DETAIL_ARGUMENT_TYPES(KM_DETAIL_CHOICE))(x)
#endif

#define KM_DETAIL_DEFINE(suffix, Type, kind, ...)                  \
  static inline KmArgument KM_DETAIL_CONVERTER(suffix)(Type x) {   \
    const KmArgument argument = {KM_ARGUMENT_##kind, __VA_ARGS__}; \
    return argument;                                               \
  }
KM_DETAIL_ARGUMENT_TYPES(KM_DETAIL_DEFINE)
#undef KM_DETAIL_DEFINE
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
