/* Extracts blocks of compressed matrices, with their codes unchanged. */
#include "matrix/core/operation.h"
#include "matrix/ops/codec/codec.h"

static KmStatus reencode_as_cm2(KmCompressedMatrix *c) {
  KmDense decoded;
  KM_TRY(km_allocate_dense(&decoded, c->rows, c->cols, KM_F32, c->memory.device_id));
  KmStatus status = km_codec_decode_block(&decoded, c, 0, 0);
  if (status == KM_OK)
    status = km_codec_encode(c, &decoded, KM_COMPRESS_TWO_BYTE, km_host_get_default_device);
  km_free_dense(&decoded);
  return status;
}

/* Fills `block`, whose shape is set and not empty. */
static KmStatus extract_block(KmCompressedMatrix *block, const KmCompressedMatrix *src, int64_t row,
                              int64_t col) {
  KM_TRY(km_codec_allocate(block, src->memory.device_id));
  const KmExtractCodesArgs args = {*block, *src, row, col};
  KM_TRY(KM_SUBMIT(extract_codes, src->memory.device_id, &args,
                   {KM_CODE_WORDS(block), KM_WRITES_ALL}, {KM_CODE_WORDS(src), KM_READS}));
  return block->codec == KM_CODEC_CM && block->rows < 8 ? reencode_as_cm2(block) : KM_OK;
}

KmStatus km_codec_extract(KmCompressedMatrix *dst, const KmCompressedMatrix *src, int64_t row,
                          int64_t rows, int64_t col, int64_t cols, bool pad,
                          KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_codec_check(dst, "dst"));
  KM_TRY(km_codec_check(src, "src"));
  const bool is_padded = pad && src->rows > 0 && rows >= 0;
  KM_TRY(km_check_range(&(KmDense){.rows = src->rows, .cols = src->cols, .name = "src"},
                        is_padded ? 0 : row, is_padded ? 0 : rows, col, cols));
  if (cols > 0 && rows > INT64_MAX / 16 / cols) {
    return KM_FAIL(KM_ERR_SHAPE, "rows x cols is " KM_SHAPE "; expected at most 2^59 elements",
                   rows, cols);
  }
  KmCompressedMatrix block = {nullptr, rows, cols, src->codec, src->min, src->range};
  const KmStatus status =
      rows && cols ? extract_block(&block, src, km_clamp(row, -rows, src->rows), col) : KM_OK;
  return km_codec_adopt(dst, &block, get_default_device, status);
}
