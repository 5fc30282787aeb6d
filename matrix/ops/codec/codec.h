/* Validates and composes the operations on compressed matrices, on any device. */
#ifndef KM_MATRIX_OPS_CODEC_CODEC_H
#define KM_MATRIX_OPS_CODEC_CODEC_H

#include "matrix/core/codec.h"
#include "matrix/ops/storage.h"

/* A compressed matrix of the host API or the Cu API. */
typedef KmCompressedMatrix KmCompressed;

/* The storage of `c`, as one row of 32-bit words. A KmBuffer has capacity for the last word too. */
static inline KmDense km_make_word_view(const KmCompressedMatrix *c) {
  const int64_t word_count =
      c->rows && c->cols ? km_ceil_div(km_get_encoded_bytes(c->codec, c->rows, c->cols), 4) : 0;
  return (KmDense){c->data, 1, word_count, word_count, KM_I32, c->memory};
}
#define KM_CODE_WORDS(c) KM_REF(km_make_word_view(c))

/* The two stages of encoding a valid matrix by one of Kaldi's methods. The first sets the fields of
 * `c` except its storage, or rejects `m`. It sets *is_planned to false if `m` must be copied to the
 * host first. The second fills c->data. */
KmStatus km_codec_plan_encoding(KmCompressedMatrix *c, const KmDense *m, KmCompression method,
                                bool *is_planned);
KmStatus km_codec_fill_codes(const KmCompressedMatrix *c, const KmDense *m);

/* These validate their arguments, and leave their outputs unchanged on failure. */
KmStatus km_codec_check(const KmCompressedMatrix *c, const char *name);
void km_codec_free(KmCompressedMatrix *c);
KmStatus km_codec_assign(KmCompressedMatrix *dst, const KmCompressedMatrix *src,
                         KmDefaultDeviceFn get_default_device);
KmStatus km_codec_encode(KmCompressedMatrix *c, const KmDense *m, KmCompression method,
                         KmDefaultDeviceFn get_default_device);
KmStatus km_codec_quantize(KmCompressedMatrix *c, const KmDense *m, KmCodec type, double range,
                           bool saturate);
KmStatus km_codec_scale(KmCompressedMatrix *c, double alpha);
KmStatus km_codec_extract(KmCompressedMatrix *dst, const KmCompressedMatrix *src, int64_t row,
                          int64_t rows, int64_t col, int64_t cols, bool pad,
                          KmDefaultDeviceFn get_default_device);
/* `src` may be in host memory, whatever the device of `dst`. */
KmStatus km_codec_decode_block(const KmDense *dst, const KmCompressedMatrix *src, int64_t row,
                               int64_t col);
KmStatus km_codec_decode(const KmDense *dst, const KmCompressedMatrix *src, KmTrans trans);
/* v = row `index` of op(src). */
KmStatus km_codec_decode_row(const KmDense *v, const KmCompressedMatrix *src, KmTrans trans,
                             int64_t index);

/* Allocates storage on `device_id` for `c`, whose other fields are set. */
KmStatus km_codec_allocate(KmCompressedMatrix *c, int device_id);
/* If `status` is KM_OK, moves *result to the device of `dst`, or to the default device if `dst` is
 * empty, and stores it in *dst. Always takes ownership of *result. */
KmStatus km_codec_adopt(KmCompressedMatrix *dst, KmCompressedMatrix *result,
                        KmDefaultDeviceFn get_default_device, KmStatus status);

#endif
