/* The element types. */
#ifndef KMAT_DTYPE_H
#define KMAT_DTYPE_H

#include <kmat/status.h>

KM_BEGIN_DECLS

/* Matrices and vectors hold real or complex numbers; arrays hold integers. */
typedef enum KmDtype {
  KM_F32 = 0, /* float */
  KM_F64,     /* double */
  KM_I32,     /* int32_t */
  KM_I64,     /* int64_t */
  KM_C64,     /* KmC64 */
  KM_C128,    /* KmC128 */
  KM_F16,     /* IEEE 754 binary16 */
  KM_BF16,    /* bfloat16, the upper 16 bits of a float */
} KmDtype;

/* C's `float complex` and `double complex`: a real component, then an imaginary one. */
__extension__ typedef float _Complex KmC64;
__extension__ typedef double _Complex KmC128;

/* Private. One row for each KmDtype, in order: X(dtype, name, bytes, class, compute dtype, DLPack
 * type code, NumPy type code, safetensors name). base/dtype.h describes the columns. */
#define KM_DTYPES(X)                                                      \
  X(KM_F32, "f32", 4, KM_CLASS_REAL, KM_F32, kDLFloat, "f4", "F32")       \
  X(KM_F64, "f64", 8, KM_CLASS_REAL, KM_F64, kDLFloat, "f8", "F64")       \
  X(KM_I32, "i32", 4, KM_CLASS_INTEGER, KM_F32, kDLInt, "i4", "I32")      \
  X(KM_I64, "i64", 8, KM_CLASS_INTEGER, KM_F64, kDLInt, "i8", "I64")      \
  X(KM_C64, "c64", 8, KM_CLASS_COMPLEX, KM_F32, kDLComplex, "c8", "C64")  \
  X(KM_C128, "c128", 16, KM_CLASS_COMPLEX, KM_F64, kDLComplex, "c16", "") \
  X(KM_F16, "f16", 2, KM_CLASS_REAL, KM_F32, kDLFloat, "f2", "F16")       \
  X(KM_BF16, "bf16", 2, KM_CLASS_REAL, KM_F32, kDLBfloat, "", "BF16")

/* The number of bytes in one element, or 0 for an unknown type. */
static inline size_t km_dtype_size(KmDtype dtype) {
#define KM_DTYPE_SIZE(dtype, name, bytes, ...) bytes,
  static const unsigned char sizes[] = {KM_DTYPES(KM_DTYPE_SIZE)};
#undef KM_DTYPE_SIZE
  return (unsigned)dtype < sizeof sizes ? sizes[dtype] : 0;
}

/* The type's name in lower case, such as "f32" or "c128". */
const char *km_dtype_name(KmDtype dtype);

KM_END_DECLS
#endif
