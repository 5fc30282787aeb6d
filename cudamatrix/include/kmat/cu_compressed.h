/* The Cu mirror of <kmat/compressed.h>, which describes each function. They run on the GPU, but
 * that encoding as KM_CODEC_CM, or a matrix whose least element is 0, passes through the host. */
#ifndef KMAT_CU_COMPRESSED_H
#define KMAT_CU_COMPRESSED_H

#include <kmat/compressed.h>
#include <kmat/cu_types.h>

KM_BEGIN_DECLS

typedef struct KmCuCompressedMatrix {
  void *data;
  int64_t rows, cols;
  KmCodec codec;
  float min, range;
  KmMemory memory;
} KmCuCompressedMatrix;

void km_cu_compressed_free(KmCuCompressedMatrix *c);
KmStatus km_cu_compressed_copy_from_mat(KmCuCompressedMatrix *c, const KmCuMatrix *m,
                                        KmCompression method);
KmStatus km_cu_compressed_quantize(KmCuCompressedMatrix *c, const KmCuMatrix *m, KmCodec type,
                                   double range, bool truncate);
KmStatus km_cu_compressed_copy_to_mat(const KmCuCompressedMatrix *c, KmCuMatrix *dst,
                                      KmTrans trans);
KmStatus km_cu_compressed_copy_block_to_mat(const KmCuCompressedMatrix *c, int64_t row_offset,
                                            int64_t col_offset, KmCuMatrix *dst);
KmStatus km_cu_compressed_copy_row_to_vec(const KmCuCompressedMatrix *c, int64_t r, KmCuVector *v);
KmStatus km_cu_compressed_copy_col_to_vec(const KmCuCompressedMatrix *c, int64_t k, KmCuVector *v);
KmStatus km_cu_compressed_scale(KmCuCompressedMatrix *c, double alpha);
KmStatus km_cu_compressed_extract(KmCuCompressedMatrix *dst, const KmCuCompressedMatrix *src,
                                  int64_t row_offset, int64_t rows, int64_t col_offset,
                                  int64_t cols, bool pad);
KM_MUST_USE KmStatus km_cu_compressed_read(KmCuCompressedMatrix *c, KmReader *reader);
KM_MUST_USE KmStatus km_cu_compressed_write(const KmCuCompressedMatrix *c, KmWriter *writer,
                                            const char *key);

/* dst = src, codes unchanged. */
KmStatus km_cu_compressed_assign_from_host(KmCuCompressedMatrix *dst,
                                           const KmCompressedMatrix *src);
KmStatus km_cu_compressed_assign_to_host(const KmCuCompressedMatrix *src, KmCompressedMatrix *dst);

/* dst = op(src decoded); the shapes must already match. Only the codes cross to the GPU, as they do
 * when km_cu_matrix_read meets a compressed matrix. */
KmStatus km_cu_matrix_copy_from_compressed(KmCuMatrix *dst, const KmCompressedMatrix *src,
                                           KmTrans trans);

KM_END_DECLS
#endif
