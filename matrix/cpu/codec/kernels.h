/* The codec kernels, which are compiled for each precision and instruction set. */
#ifndef KM_MATRIX_CPU_CODEC_KERNELS_H
#define KM_MATRIX_CPU_CODEC_KERNELS_H

#include "matrix/core/codec.h"
#include "matrix/cpu/variants.h"

/* `dense` is the block of `codes` that starts at (row, col). */
typedef struct KmCodecContext {
  const KmDense *dense;
  const KmCompressedMatrix *codes;
  int64_t row, col;
  bool saturate;
  bool *out_of_memory;
  float scale; /* decode_linear sets this in its own copy */
} KmCodecContext;

constexpr int KM_MIN_LONG_CM_ROWS = 32;
constexpr int KM_CODEC_TILE_SIZE = 4096;

typedef struct KmCodecTiling {
  int64_t height, width, row_tile_count, col_tile_count;
} KmCodecTiling;

/* Returns tiles of at most KM_CODEC_TILE_SIZE elements, which are square if the matrix is large
 * enough. */
static inline KmCodecTiling km_get_codec_tiling(const KmCompressedMatrix *c) {
  const int64_t height = km_min(c->rows, KM_CODEC_TILE_SIZE / km_min(c->cols, 64) & -16);
  const int64_t width = KM_CODEC_TILE_SIZE / height;
  return (KmCodecTiling){height, width, km_ceil_div(c->rows, height), km_ceil_div(c->cols, width)};
}

/* Each KmRangeFn takes a KmCodecContext and, unless noted, a range of rows. */
typedef struct KmCodecKernels {
  KmRangeFn decode_linear, decode_cm, encode_linear, quantize;
  KmRangeFn encode_cm;                        /* columns */
  KmRangeFn decode_short_cm, encode_short_cm; /* columns of fewer than KM_MIN_LONG_CM_ROWS */
  KmRangeFn decode_transposed;                /* tiles; `dense` is the transpose of all the codes */
  /* Finds the minimum and maximum as floats. Returns false if any element is not finite. */
  bool (*find_min_max)(const KmDense *m, float *min_value, float *max_value);
  /* Returns the row-major index of the first element that, as a float, equals `value` or is not
   * finite. */
  int64_t (*find_first)(const KmDense *m, float value, float *found);
} KmCodecKernels;

#endif
