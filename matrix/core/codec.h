/* The layout of compressed matrices, and the arguments of codec operations. The operands have been
 * validated, are not empty, and are on one device. */
#ifndef KM_MATRIX_CORE_CODEC_H
#define KM_MATRIX_CORE_CODEC_H

#include <kmat/compressed.h>

#include "matrix/core/dense.h"

/* CM stores four 16-bit anchors (the quantized minimum, quartiles and maximum) for each column, and
 * then the codes in column-major order. The other codecs store only codes, in row-major order. */
constexpr int KM_ANCHORS = 4;
constexpr int KM_ANCHOR_BYTES = 2 * KM_ANCHORS;

KM_INLINE int km_get_code_bytes(KmCodec codec) {
  return codec == KM_CODEC_CM2 || codec == KM_CODEC_I16 || codec == KM_CODEC_U16 ? 2 : 1;
}

static inline int64_t km_get_encoded_bytes(KmCodec codec, int64_t rows, int64_t cols) {
  return rows * cols * km_get_code_bytes(codec) +
         (codec == KM_CODEC_CM ? cols * KM_ANCHOR_BYTES : 0);
}

static inline bool km_is_kaldi_codec(KmCodec codec) { return codec <= KM_CODEC_CM3; }

static inline bool km_is_signed_codec(KmCodec codec) {
  return codec == KM_CODEC_I8 || codec == KM_CODEC_I16;
}

static inline float km_get_max_code(KmCodec codec) {
  return (float)((1 << (8 * km_get_code_bytes(codec) - km_is_signed_codec(codec))) - 1);
}

/* In every codec except CM, code q decodes to c->min + q * scale. */
static inline float km_get_code_scale(const KmCompressedMatrix *c) {
  const float max_code = km_get_max_code(c->codec);
  return km_is_kaldi_codec(c->codec) ? (float)(c->range * (1.0 / max_code)) : c->range / max_code;
}

/* `matrix` corresponds to the block of `codes` that starts at (row, col). Only decode uses an
 * offset, and only quantize uses `saturate`. */
typedef struct KmCodecArgs {
  KmDense matrix;
  KmCompressedMatrix codes;
  int64_t row, col;
  bool saturate;
} KmCodecArgs;

/* For operations that a backend may decline, by leaving *is_done false. In fit_range, the backend
 * rejects non-finite elements of `matrix`, and sets codes->min and codes->range if the range is 0.
 * In decode_transposed, `matrix` receives the transpose of *codes. The CPU accepts both. */
typedef struct KmOptionalCodecArgs {
  KmDense matrix;
  KmCompressedMatrix *codes;
  bool *is_done;
} KmOptionalCodecArgs;

/* dst = the block of src's codes that starts at (row, col). Rows outside src repeat its first or
 * last row. */
typedef struct KmExtractCodesArgs {
  KmCompressedMatrix dst, src;
  int64_t row, col;
} KmExtractCodesArgs;

/* A backend that declines fit_range is never asked to encode CM. */
#define KM_CODEC_OPERATIONS(X)                                 \
  X(decode, KmCodecArgs, KM_COMPUTE_DTYPES)                    \
  X(decode_transposed, KmOptionalCodecArgs, KM_COMPUTE_DTYPES) \
  X(fit_range, KmOptionalCodecArgs, KM_COMPUTE_DTYPES)         \
  X(encode, KmCodecArgs, KM_COMPUTE_DTYPES)                    \
  X(quantize, KmCodecArgs, KM_COMPUTE_DTYPES)                  \
  X(extract_codes, KmExtractCodesArgs, KM_DTYPE_BIT(KM_I32))

#endif
