/* Matrices stored with one or two bytes for each element. Encoding and decoding match Kaldi bit for
 * bit, on the CPU and on a GPU. Values are decoded as floats, even into a matrix of doubles. */
#ifndef KMAT_COMPRESSED_H
#define KMAT_COMPRESSED_H

#include <kmat/reader.h>
#include <kmat/writer.h>

KM_BEGIN_DECLS

typedef enum KmCodec {
  KM_CODEC_CM = 0, /* 8-bit codes, interpolated between four anchors for each column */
  KM_CODEC_CM2,    /* min + code * range / 65535 */
  KM_CODEC_CM3,    /* min + code * range / 255 */
  /* From km_compressed_quantize: code * range / (the type's maximum value). */
  KM_CODEC_I8,
  KM_CODEC_U8,
  KM_CODEC_I16,
  KM_CODEC_U16,
} KmCodec;

/* A zeroed struct is empty. The fields are read-only. */
typedef struct KmCompressedMatrix {
  void *data;
  int64_t rows, cols;
  KmCodec codec;
  float min, range;
  KmMemory memory;
} KmCompressedMatrix;

/* Releases the storage and leaves c empty. */
void km_compressed_free(KmCompressedMatrix *c);

/* c = m, rounded to float and encoded. Non-finite elements, and a range that overflows a float, are
 * rejected. The methods with a fixed range clip to it. */
KmStatus km_compressed_copy_from_mat(KmCompressedMatrix *c, const KmMatrix *m,
                                     KmCompression method);
/* code = m / (range / the maximum value of `type`), rounded to nearest even; NaN gives 0. Codes
 * outside the type saturate if `truncate` is set, and otherwise wrap. With range 0 and KM_CODEC_U8,
 * code = (m > 0), and decodes as itself. This reduces the memory of activations on a GPU. */
KmStatus km_compressed_quantize(KmCompressedMatrix *c, const KmMatrix *m, KmCodec type,
                                double range, bool truncate);

/* dst = op(c decoded); the shapes must already match. */
KmStatus km_compressed_copy_to_mat(const KmCompressedMatrix *c, KmMatrix *dst, KmTrans trans);
/* dst(r, k) = c(row_offset + r, col_offset + k). */
KmStatus km_compressed_copy_block_to_mat(const KmCompressedMatrix *c, int64_t row_offset,
                                         int64_t col_offset, KmMatrix *dst);
/* v = row r, or column k, of c. */
KmStatus km_compressed_copy_row_to_vec(const KmCompressedMatrix *c, int64_t r, KmVector *v);
KmStatus km_compressed_copy_col_to_vec(const KmCompressedMatrix *c, int64_t k, KmVector *v);

/* Multiplies min and range, and so every value, by alpha. */
KmStatus km_compressed_scale(KmCompressedMatrix *c, double alpha);

/* dst = a block of src, with its codes unchanged; dst may be src. With `pad`, rows outside src
 * repeat its first or last row. As in Kaldi, a CM block of fewer than 8 rows is re-encoded as CM2.
 */
KmStatus km_compressed_extract(KmCompressedMatrix *dst, const KmCompressedMatrix *src,
                               int64_t row_offset, int64_t rows, int64_t col_offset, int64_t cols,
                               bool pad);

/* Reads a compressed matrix as it is stored. Any other matrix is encoded with KM_COMPRESS_AUTO. */
KM_MUST_USE KmStatus km_compressed_read(KmCompressedMatrix *c, KmReader *reader);
/* Writes CM, CM2 and CM3 unchanged in Kaldi's binary format. Other codecs and formats are written
 * decoded. */
KM_MUST_USE KmStatus km_compressed_write(const KmCompressedMatrix *c, KmWriter *writer,
                                         const char *key);

KM_END_DECLS
#endif
