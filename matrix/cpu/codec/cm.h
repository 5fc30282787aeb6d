/* Helpers for the CM kernels for long and for short columns. */
#ifndef KM_MATRIX_CPU_CODEC_CM_H
#define KM_MATRIX_CPU_CODEC_CM_H

#include "base/real.h"
#include "matrix/cpu/codec/kernels.h"
#include "matrix/formulas/codec.h"

/* Subtracted from the codes that are ranked, so that signed comparisons order them. */
constexpr int CODE_BIAS = 32768;

static inline Real *get_row(const KmDense *d, int64_t r) { return (Real *)d->data + r * d->stride; }

static inline uint16_t *get_anchors(const KmCompressedMatrix *c, int64_t col) {
  return (uint16_t *)c->data + col * KM_ANCHORS;
}
static inline uint8_t *get_column_codes(const KmCompressedMatrix *c, int64_t col) {
  return (uint8_t *)get_anchors(c, c->cols) + col * c->rows;
}

/* Returns the index of anchor k, which is 1 or 2, in a sorted column. */
KM_INLINE int64_t get_anchor_rank(int k, int64_t rows) {
  return rows < 5 ? k : rows / 4 * (2 * k - 1);
}

/* Makes the anchors strictly increasing, with enough codes left for those after anchor k. */
KM_INLINE int separate_anchor(int k, int code, int previous) {
  const int raised = code > previous ? code : previous + 1;
  return raised < 65532 + k ? raised : 65532 + k;
}

void VARIANT(km_decode_cm)(const void *context, int64_t begin, int64_t end);
void VARIANT(km_encode_cm)(const void *context, int64_t begin, int64_t end);
void VARIANT(km_decode_short_cm)(const void *context, int64_t begin, int64_t end);
void VARIANT(km_encode_short_cm)(const void *context, int64_t begin, int64_t end);

#endif
