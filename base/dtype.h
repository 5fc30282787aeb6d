/* Properties and sets of element types, all derived from KM_DTYPES in <kmat/dtype.h>.
 *
 * A type's compute dtype selects the compiled kernel variant that processes it: its own precision
 * for a real type, that of a component for a complex type, and the real type of the same size for
 * an integer, whose bits kernels only move. An empty code means that the format lacks the type. */
#ifndef KM_BASE_DTYPE_H
#define KM_BASE_DTYPE_H

#include <kmat/dtype.h>

#include "base/inline.h"

typedef enum KmDtypeClass : uint8_t {
  KM_CLASS_REAL,
  KM_CLASS_COMPLEX,
  KM_CLASS_INTEGER
} KmDtypeClass;

/* A set of types, with bit i for the KmDtype whose value is i. */
typedef uint32_t KmDtypeMask;
#define KM_DTYPE_BIT(dtype) ((KmDtypeMask)1 << (dtype))

/* NOLINTBEGIN(bugprone-macro-parentheses): each row expands to one term of an expression */
#define X(dtype, ...) | KM_DTYPE_BIT(dtype)
constexpr KmDtypeMask KM_ALL_DTYPES = 0 KM_DTYPES(X);
#undef X
#define X(dtype, name, bytes, dtype_class, ...) \
  | (KmDtypeMask)((dtype_class) == KM_CLASS_COMPLEX) << (dtype)
constexpr KmDtypeMask KM_COMPLEX_DTYPES = 0 KM_DTYPES(X);
#undef X
#define X(dtype, name, bytes, dtype_class, ...) \
  | (KmDtypeMask)((dtype_class) == KM_CLASS_INTEGER) << (dtype)
constexpr KmDtypeMask KM_INTEGER_DTYPES = 0 KM_DTYPES(X);
#undef X
/* The types for which kernels are compiled. Other real types are storage types only. */
#define X(dtype, name, bytes, dtype_class, compute, ...) | KM_DTYPE_BIT(compute)
constexpr KmDtypeMask KM_COMPUTE_DTYPES = 0 KM_DTYPES(X);
#undef X
/* The compute dtype of type i is bits 4i to 4i + 3, so that looking it up needs no load. */
#define X(dtype, name, bytes, dtype_class, compute, ...) | (uint64_t)(compute) << 4 * (dtype)
constexpr uint64_t KM_PACKED_COMPUTE_DTYPES = 0 KM_DTYPES(X);
#undef X
#define X(...) +1
constexpr int KM_DTYPE_COUNT = 0 KM_DTYPES(X);
#undef X
/* NOLINTEND(bugprone-macro-parentheses) */
static_assert(KM_DTYPE_COUNT <= 16, "KM_PACKED_COMPUTE_DTYPES has 16 fields");

constexpr KmDtypeMask KM_REAL_DTYPES = KM_ALL_DTYPES & ~(KM_COMPLEX_DTYPES | KM_INTEGER_DTYPES);

/* False for a value that is not a KmDtype. */
KM_INLINE bool km_dtype_is_in(KmDtype dtype, KmDtypeMask mask) {
  /* The most common mask needs only one comparison. */
  if (mask == (KM_DTYPE_BIT(KM_F32) | KM_DTYPE_BIT(KM_F64))) return (unsigned)dtype <= KM_F64;
  return (unsigned)dtype < KM_DTYPE_COUNT && mask >> dtype & 1;
}

KM_INLINE bool km_is_complex(KmDtype dtype) { return km_dtype_is_in(dtype, KM_COMPLEX_DTYPES); }
KM_INLINE bool km_is_integer(KmDtype dtype) { return km_dtype_is_in(dtype, KM_INTEGER_DTYPES); }

KM_INLINE KmDtype km_get_compute_dtype(KmDtype dtype) {
  return (KmDtype)(KM_PACKED_COMPUTE_DTYPES >> (4 * dtype & 63) & 15);
}

typedef struct KmDtypeNames {
  char text[8 * KM_DTYPE_COUNT];
} KmDtypeNames;

/* The names in a non-empty mask, for a message: "f32, f64 or c64". */
[[gnu::cold]] KmDtypeNames km_format_dtype_names(KmDtypeMask mask);

#endif
