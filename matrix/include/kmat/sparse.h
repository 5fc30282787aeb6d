/* Sparse matrices in compressed sparse row (CSR) format. A sparse vector is a matrix of one row.
 * The row, column and entry counts are each at most 2^31 - 1. A function that sets a sparse matrix
 * replaces its shape and keeps its dtype, and the source may be the destination. */
#ifndef KMAT_SPARSE_H
#define KMAT_SPARSE_H

#include <kmat/gather.h>
#include <kmat/io.h>

KM_BEGIN_DECLS

/* Row r has the entries k in [starts[r], starts[r + 1]). Entry k has the value values[k] and the
 * column columns[k], and columns increase within a row. The three pointers are null if there are no
 * entries. A zeroed struct is an empty float matrix; set `dtype` only while `count` is 0. You may
 * change the values; the other fields are read-only. */
typedef struct KmSparseMatrix {
  void *values;
  const int32_t *starts, *columns;
  int64_t rows, cols, count;
  KmDtype dtype;
  KmMemory memory;
  int32_t longest_row, longest_col; /* private */
} KmSparseMatrix;

void km_sparse_matrix_free(KmSparseMatrix *s);
/* KM_COPY_DATA keeps the entries that still fit; the other policies keep none. */
KmStatus km_sparse_matrix_resize(KmSparseMatrix *s, int64_t rows, int64_t cols, KmResize policy);

/* Sets dst from elements in host memory, in any order. Elements at the same position are summed,
 * and zeros are dropped. */
KmStatus km_sparse_matrix_assign_elements(KmSparseMatrix *dst, int64_t rows, int64_t cols,
                                          const KmElement *elements, int64_t count);
/* dst = op(the indexes->dim x dim matrix whose row i has weights[i] in column indexes[i]). A
 * negative index gives an empty row. If `weights` is NULL, every weight is 1. */
KmStatus km_sparse_matrix_assign_indexes(KmSparseMatrix *dst, const KmArray *indexes,
                                         const KmVector *weights, int64_t dim, KmTrans trans);
/* dst = the nonzero elements of src. */
KmStatus km_sparse_matrix_assign_mat(KmSparseMatrix *dst, const KmMatrix *src);
/* dst = op(src), which may have a different precision. */
KmStatus km_sparse_matrix_assign(KmSparseMatrix *dst, const KmSparseMatrix *src, KmTrans trans);
/* Row i of dst = row indexes[i] of src, or an empty row for an index of -1. */
KmStatus km_sparse_matrix_select_rows(KmSparseMatrix *dst, const KmArray *indexes,
                                      const KmSparseMatrix *src);
/* dst = the `count` matrices in `parts`, stacked from the top. All that have rows must have the
 * same column count. */
KmStatus km_sparse_matrix_append_rows(KmSparseMatrix *dst, const KmSparseMatrix *parts,
                                      int64_t count);

/* A view of the stored values in row order, to which any vector function applies. */
KmVector km_sparse_matrix_values(const KmSparseMatrix *s);

/* In the next three functions, s and the dense matrix may have different precisions. */

/* dst = op(s); the shapes must already match. */
KmStatus km_sparse_matrix_copy_to_mat(const KmSparseMatrix *s, KmMatrix *dst, KmTrans trans);
/* dst += alpha * op(s). */
KmStatus km_matrix_add_smat(KmMatrix *dst, double alpha, const KmSparseMatrix *s, KmTrans trans);
/* trace(a * op(s)); NaN on an error. */
double km_matrix_trace_mat_smat(const KmMatrix *a, const KmSparseMatrix *s, KmTrans trans);

/* In products and the trace, an absent entry contributes nothing, even against a NaN or an
 * infinity. beta = 0 ignores the previous contents of dst, and alpha = 0 ignores the factors. */

/* dst = alpha * op(s) * b + beta * dst. */
KmStatus km_matrix_add_smat_mat(KmMatrix *dst, double alpha, const KmSparseMatrix *s, KmTrans trans,
                                const KmMatrix *b, double beta);
/* dst = alpha * a * op(s) + beta * dst. */
KmStatus km_matrix_add_mat_smat(KmMatrix *dst, double alpha, const KmMatrix *a,
                                const KmSparseMatrix *s, KmTrans trans, double beta);

/* These read and write Kaldi's binary and text formats, as in <kmat/io.h>. The formats do not store
 * the column count of a matrix without rows, which is read as 0x0. */
KM_MUST_USE KmStatus km_sparse_matrix_read(KmSparseMatrix *s, KmReader *reader);
KM_MUST_USE KmStatus km_sparse_matrix_load(KmSparseMatrix *s, const char *name);
KM_MUST_USE KmStatus km_sparse_matrix_write(const KmSparseMatrix *s, KmWriter *writer,
                                            const char *key);
KM_MUST_USE KmStatus km_sparse_matrix_save(const KmSparseMatrix *s, const char *name);
KM_MUST_USE KmStatus km_sparse_vector_read(KmSparseMatrix *s, KmReader *reader);
KM_MUST_USE KmStatus km_sparse_vector_write(const KmSparseMatrix *s, KmWriter *writer,
                                            const char *key);

KM_END_DECLS
#endif
