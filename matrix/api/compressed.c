/* The functions of <kmat/compressed.h>. */
#include <kmat/compressed.h>

#include "matrix/api/compressed_operands.h"
#include "matrix/api/dense_operands.h"
#include "matrix/io/reader.h"
#include "matrix/io/writer.h"

void km_compressed_free(KmCompressedMatrix *c) {
  KmCompressed updated = from_compressed(c);
  km_codec_free(&updated);
  store_compressed(c, &updated, KM_OK);
}

KmStatus km_compressed_copy_from_mat(KmCompressedMatrix *c, const KmMatrix *m,
                                     KmCompression method) {
  KmCompressed updated = from_compressed(c);
  return store_compressed(
      c, &updated,
      KM_RUN(km_codec_encode(&updated, AS_DENSE(m), method, km_host_get_default_device)));
}

KmStatus km_compressed_quantize(KmCompressedMatrix *c, const KmMatrix *m, KmCodec type,
                                double range, bool truncate) {
  KmCompressed updated = from_compressed(c);
  return store_compressed(c, &updated,
                          KM_RUN(km_codec_quantize(&updated, AS_DENSE(m), type, range, truncate)));
}

KmStatus km_compressed_copy_to_mat(const KmCompressedMatrix *c, KmMatrix *dst, KmTrans trans) {
  return KM_RUN(km_codec_decode(AS_DENSE(dst), AS_COMPRESSED(c), trans));
}

KmStatus km_compressed_copy_block_to_mat(const KmCompressedMatrix *c, int64_t row_offset,
                                         int64_t col_offset, KmMatrix *dst) {
  return KM_RUN(km_codec_decode_block(AS_DENSE(dst), AS_COMPRESSED(c), row_offset, col_offset));
}

KmStatus km_compressed_copy_row_to_vec(const KmCompressedMatrix *c, int64_t r, KmVector *v) {
  return KM_RUN(km_codec_decode_row(AS_DENSE(v), AS_COMPRESSED(c), KM_NO_TRANS, r));
}

KmStatus km_compressed_copy_col_to_vec(const KmCompressedMatrix *c, int64_t k, KmVector *v) {
  return KM_RUN(km_codec_decode_row(AS_DENSE(v), AS_COMPRESSED(c), KM_TRANS, k));
}

KmStatus km_compressed_scale(KmCompressedMatrix *c, double alpha) {
  km_host_report_resizable_output();
  KmCompressed updated = from_compressed(c);
  return store_compressed(c, &updated, KM_RUN(km_codec_scale(&updated, alpha)));
}

KmStatus km_compressed_extract(KmCompressedMatrix *dst, const KmCompressedMatrix *src,
                               int64_t row_offset, int64_t rows, int64_t col_offset, int64_t cols,
                               bool pad) {
  KmCompressed updated = from_compressed(dst);
  return store_compressed(
      dst, &updated,
      KM_RUN(km_codec_extract(&updated, AS_COMPRESSED(src), row_offset, rows, col_offset, cols, pad,
                              km_host_get_default_device)));
}

KmStatus km_compressed_read(KmCompressedMatrix *c, KmReader *reader) {
  KmCompressed updated = from_compressed(c);
  return store_compressed(
      c, &updated,
      KM_RUN_READ(reader, km_read_compressed(&updated, reader, km_host_get_default_device)));
}

KmStatus km_compressed_write(const KmCompressedMatrix *c, KmWriter *writer, const char *key) {
  return KM_RUN_WRITE(writer, km_write_compressed(AS_COMPRESSED(c), writer, key));
}
