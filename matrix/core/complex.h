/* The complex forms of the map's formulas, and the complex sum. */
#ifndef KM_MATRIX_CORE_COMPLEX_H
#define KM_MATRIX_CORE_COMPLEX_H

#include "matrix/core/dense.h"

typedef enum KmComplexResult {
  KM_RESULT_COMPLEX, /* dst = formula */
  KM_RESULT_AXPBY,   /* dst = p * formula + q * dst; q = 0 ignores dst */
  KM_RESULT_REAL,    /* dst is real, and receives the real component of the formula */
} KmComplexResult;

/* X(name, input count, KmComplexResult, CPU cost as a multiple of copying one component). The
 * formula is complex_NAME, in matrix/formulas/complex/map.h. */
#define KM_COMPLEX_ARITHMETIC(X)         \
  X(set, 0, KM_RESULT_COMPLEX, 2)        \
  X(shift, 1, KM_RESULT_COMPLEX, 2)      \
  X(copy, 1, KM_RESULT_AXPBY, 2)         \
  X(conj, 1, KM_RESULT_AXPBY, 2)         \
  X(product, 2, KM_RESULT_AXPBY, 3)      \
  X(quotient, 2, KM_RESULT_AXPBY, 6)     \
  X(invert, 1, KM_RESULT_COMPLEX, 6)     \
  X(from_parts, 2, KM_RESULT_COMPLEX, 2) \
  X(real_part, 1, KM_RESULT_REAL, 2)     \
  X(imag_part, 1, KM_RESULT_REAL, 2)     \
  X(abs, 1, KM_RESULT_REAL, 4)           \
  X(arg, 1, KM_RESULT_REAL, 24)

/* These have one input and a complex result. */
// clang-format off
#define KM_COMPLEX_FUNCTIONS(F)                 \
  F(exp) F(log) F(log10) F(sqrt)                \
  F(sin) F(cos) F(tan) F(asin) F(acos) F(atan)  \
  F(sinh) F(cosh) F(tanh) F(asinh) F(acosh) F(atanh)
// clang-format on

/* Expands the caller's X for both lists. */
#define KM_COMPLEX_FUNCTION(name) X(name, 1, KM_RESULT_COMPLEX, 32)
#define KM_COMPLEX_MAPS KM_COMPLEX_ARITHMETIC(X) KM_COMPLEX_FUNCTIONS(KM_COMPLEX_FUNCTION)

typedef enum KmComplexOp : uint8_t {
  KM_COMPLEX_none,
#define X(name, ...) KM_COMPLEX_##name,
  KM_COMPLEX_MAPS
#undef X
} KmComplexOp;

typedef struct KmComplexTraits {
  int input_count;
  KmComplexResult result;
  int cost;
} KmComplexTraits;

extern const KmComplexTraits km_complex_traits[];

/* Returns the complex dtype that has the compute dtype of `dtype`. */
static inline KmDtype km_get_complex_dtype(KmDtype dtype) {
#define X(candidate, name, bytes, dtype_class, compute, ...)                         \
  if ((dtype_class) == KM_CLASS_COMPLEX && (compute) == km_get_compute_dtype(dtype)) \
    return candidate;
  KM_DTYPES(X)
#undef X
  __builtin_unreachable();
}

/* An operand as an array of components. Element (r, c) starts at data[r * stride + c * step], so it
 * can be broadcast or transposed. A real operand has one component and an imaginary part of 0. */
typedef struct KmComplexRows {
  void *data;
  int64_t stride, column_stride;
  int component_count;
} KmComplexRows;

static inline KmComplexRows km_make_complex_rows(const void *data, int64_t stride, KmDtype dtype) {
  const int component_count = km_is_complex(dtype) ? 2 : 1;
  const KmComplexRows rows = {(void *)data, stride * component_count, component_count,
                              component_count};
  return rows;
}

constexpr int KM_COMPLEX_CHUNK_SIZE = 1024;

/* Splits each row into chunks of KM_COMPLEX_CHUNK_SIZE elements, and sums a, or a * b, over each
 * chunk. The operands are validated and not empty. */
typedef struct KmComplexSumsArgs {
  KmDtype dtype;
  int64_t rows, cols, chunks_per_row;
  KmComplexRows a, b; /* b.data may be null */
  bool conjugates_b;
  double *sums; /* rows x chunks_per_row complex numbers */
  bool to_host; /* there is one sum, and `sums` is host memory */
} KmComplexSumsArgs;

#define KM_COMPLEX_OPERATIONS(X) X(complex_sums, KmComplexSumsArgs, KM_COMPLEX_DTYPES)

#endif
