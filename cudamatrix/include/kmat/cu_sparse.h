/* The Cu mirror of <kmat/sparse.h>, which describes each function. On a GPU the arithmetic is
 * queued like any other, but a function that sets a sparse matrix waits for the GPU, to learn the
 * lengths of its rows and columns. */
#ifndef KMAT_CU_SPARSE_H
#define KMAT_CU_SPARSE_H

#include <kmat/cu_types.h>
#include <kmat/sparse.h>

KM_BEGIN_DECLS

typedef struct KmCuSparseMatrix {
  void *values;
  const int32_t *starts, *columns;
  int64_t rows, cols, count;
  KmDtype dtype;
  KmMemory memory;
  int32_t longest_row, longest_col; /* private */
} KmCuSparseMatrix;

void km_cu_sparse_matrix_free(KmCuSparseMatrix *s);
KmStatus km_cu_sparse_matrix_resize(KmCuSparseMatrix *s, int64_t rows, int64_t cols,
                                    KmResize policy);
KmStatus km_cu_sparse_matrix_assign_elements(KmCuSparseMatrix *dst, int64_t rows, int64_t cols,
                                             const KmElement *elements, int64_t count);
KmStatus km_cu_sparse_matrix_assign_indexes(KmCuSparseMatrix *dst, const KmCuArray *indexes,
                                            const KmCuVector *weights, int64_t dim, KmTrans trans);
KmStatus km_cu_sparse_matrix_assign_mat(KmCuSparseMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_sparse_matrix_assign(KmCuSparseMatrix *dst, const KmCuSparseMatrix *src,
                                    KmTrans trans);
KmStatus km_cu_sparse_matrix_select_rows(KmCuSparseMatrix *dst, const KmCuArray *indexes,
                                         const KmCuSparseMatrix *src);
KmStatus km_cu_sparse_matrix_append_rows(KmCuSparseMatrix *dst, const KmCuSparseMatrix *parts,
                                         int64_t count);
KmCuVector km_cu_sparse_matrix_values(const KmCuSparseMatrix *s);
KmStatus km_cu_sparse_matrix_copy_to_mat(const KmCuSparseMatrix *s, KmCuMatrix *dst, KmTrans trans);
KmStatus km_cu_matrix_add_smat(KmCuMatrix *dst, double alpha, const KmCuSparseMatrix *s,
                               KmTrans trans);
double km_cu_matrix_trace_mat_smat(const KmCuMatrix *a, const KmCuSparseMatrix *s, KmTrans trans);
KmStatus km_cu_matrix_add_smat_mat(KmCuMatrix *dst, double alpha, const KmCuSparseMatrix *s,
                                   KmTrans trans, const KmCuMatrix *b, double beta);
KmStatus km_cu_matrix_add_mat_smat(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                   const KmCuSparseMatrix *s, KmTrans trans, double beta);
KM_MUST_USE KmStatus km_cu_sparse_matrix_read(KmCuSparseMatrix *s, KmReader *reader);
KM_MUST_USE KmStatus km_cu_sparse_matrix_load(KmCuSparseMatrix *s, const char *name);
KM_MUST_USE KmStatus km_cu_sparse_matrix_write(const KmCuSparseMatrix *s, KmWriter *writer,
                                               const char *key);
KM_MUST_USE KmStatus km_cu_sparse_matrix_save(const KmCuSparseMatrix *s, const char *name);
KM_MUST_USE KmStatus km_cu_sparse_vector_read(KmCuSparseMatrix *s, KmReader *reader);
KM_MUST_USE KmStatus km_cu_sparse_vector_write(const KmCuSparseMatrix *s, KmWriter *writer,
                                               const char *key);

/* dst = op(src), to and from the host family. */
KmStatus km_cu_sparse_matrix_assign_from_host(KmCuSparseMatrix *dst, const KmSparseMatrix *src,
                                              KmTrans trans);
KmStatus km_cu_sparse_matrix_assign_to_host(const KmCuSparseMatrix *src, KmSparseMatrix *dst,
                                            KmTrans trans);

KM_END_DECLS
#endif
