/* A span is at most SPAN_SIZE consecutive elements of a row. Kernels compute on spans of Real,
 * which are the operand's own memory or, for a 16-bit operand, a buffer. */
#ifndef KM_MATRIX_CPU_NN_LAYERS_SPANS_H
#define KM_MATRIX_CPU_NN_LAYERS_SPANS_H

#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"
#include "matrix/formulas/rows.h"

constexpr int SPAN_SIZE = 2048;

/* These copy `count` elements, from column c of row r on, from or to any real dtype. */
void VARIANT(km_decode_span)(Real *dst, const KmDense *src, int64_t r, int64_t c, int64_t count);
void VARIANT(km_encode_span)(const KmDense *dst, int64_t r, int64_t c, const Real *src,
                             int64_t count);

extern const Real VARIANT(km_span_zeros)[SPAN_SIZE], VARIANT(km_span_ones)[SPAN_SIZE];

/* The address at which to compute a span of dst before calling store_span. */
KM_INLINE Real *get_output_span(Real *buffer, const KmDense *dst, int64_t r, int64_t c) {
  return dst->dtype == REAL_DTYPE ? get_row(dst, r) + c : buffer;
}

KM_INLINE void store_span(const KmDense *dst, int64_t r, int64_t c, const Real *span,
                          int64_t count) {
  if (dst->dtype != REAL_DTYPE) VARIANT(km_encode_span)(dst, r, c, span, count);
}

KM_INLINE const Real *load_span(Real *buffer, const KmDense *src, int64_t r, int64_t c,
                                int64_t count) {
  if (src->dtype == REAL_DTYPE) return get_row(src, r) + c;
  VARIANT(km_decode_span)(buffer, src, r, c, count);
  return buffer;
}

/* For rows that are too short or too far apart for the hardware to prefetch. */
KM_INLINE void prefetch_span(const KmDense *m, int64_t r, int64_t c, int64_t count) {
  const char *address = km_get_element_address(m, r, c);
  const int64_t byte_count = count * (int64_t)km_dtype_size(m->dtype);
  for (int64_t i = 0; i < byte_count; i += 64) __builtin_prefetch(address + i, 0, 2);
}

/* These return ones and zeros, respectively, for an absent operand. */
KM_INLINE const Real *load_factors(Real *buffer, const KmDense *vector, int64_t c, int64_t count) {
  return vector->data ? load_span(buffer, vector, 0, c, count) : VARIANT(km_span_ones);
}
KM_INLINE const Real *load_addends(Real *buffer, const KmDense *src, int64_t r, int64_t c,
                                   int64_t count) {
  return src->data ? load_span(buffer, src, r, c, count) : VARIANT(km_span_zeros);
}

#endif
