/* Allocating, resizing, viewing and freeing matrices and vectors. */
#ifndef KMAT_STORAGE_H
#define KMAT_STORAGE_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* Sets the shape of m; either size may be 0. New storage is packed. If the shape is unchanged, the
 * storage is kept and m may be a view. Otherwise views of the old storage become invalid. */
KmStatus km_matrix_resize(KmMatrix *m, int64_t rows, int64_t cols, KmResize policy);
/* The same, and m gets the kind of stride that `stride` specifies. */
KmStatus km_matrix_resize_strided(KmMatrix *m, int64_t rows, int64_t cols, KmResize policy,
                                  KmStride stride);
KmStatus km_vector_resize(KmVector *v, int64_t dim, KmResize policy);

/* Releases the storage and leaves an empty object of the same dtype. Does nothing to a view or
 * NULL. Freeing a second time through a copy of the struct only empties that copy. */
void km_matrix_free(KmMatrix *x);
void km_vector_free(KmVector *x);

/* Exchanges two owning objects, dtypes included, without copying elements. */
KmStatus km_matrix_swap(KmMatrix *a, KmMatrix *b);
KmStatus km_vector_swap(KmVector *a, KmVector *b);

/* Resizes dst to fit, then dst = op(src) in dst's precision. src may be a view of dst. */
KmStatus km_matrix_assign(KmMatrix *dst, const KmMatrix *src, KmTrans trans);
KmStatus km_vector_assign(KmVector *dst, const KmVector *src);

/* m becomes its transpose. A square m, view or not, keeps its storage. */
KmStatus km_matrix_transpose(KmMatrix *m);
/* Deletes one row or element of an owning object, whose views become invalid. */
KmStatus km_matrix_remove_row(KmMatrix *m, int64_t r);
KmStatus km_vector_remove_element(KmVector *v, int64_t i);

/* A view owns no storage, and writes to it change its parent. If a view cannot be created, the
 * result is invalid: its sizes are -1 and every call rejects it. Calls also reject a view whose
 * parent was freed. */

/* A view of the caller's memory, which must outlive it; stride >= cols. Column-major R x C data
 * with leading dimension ld is wrap(data, dtype, C, R, ld), passed with KM_TRANS. */
KmMatrix km_matrix_wrap(void *data, KmDtype dtype, int64_t rows, int64_t cols, int64_t stride);
KmVector km_vector_wrap(void *data, KmDtype dtype, int64_t dim);

KmMatrix km_matrix_range(const KmMatrix *m, int64_t row_offset, int64_t rows, int64_t col_offset,
                         int64_t cols);
KmMatrix km_matrix_row_range(const KmMatrix *m, int64_t offset, int64_t rows);
KmMatrix km_matrix_col_range(const KmMatrix *m, int64_t offset, int64_t cols);
/* `rows` rows: offset, offset + step, offset + 2 * step, ...; step >= 1. */
KmMatrix km_matrix_row_step(const KmMatrix *m, int64_t offset, int64_t rows, int64_t step);
KmVector km_matrix_row(const KmMatrix *m, int64_t r);
KmVector km_vector_range(const KmVector *v, int64_t offset, int64_t dim);

/* The same elements, in row order, with another shape. The rows of m must be packed. */
KmMatrix km_matrix_reshape(const KmMatrix *m, int64_t rows, int64_t cols);
KmVector km_matrix_as_vector(const KmMatrix *m);
KmMatrix km_vector_as_matrix(const KmVector *v, int64_t rows, int64_t cols);

/* Gets or sets one element, and checks its indexes. On a GPU each call is a transfer. */
double km_matrix_get(const KmMatrix *m, int64_t r, int64_t c);
KmStatus km_matrix_put(KmMatrix *m, int64_t r, int64_t c, double value);
double km_vector_get(const KmVector *v, int64_t i);
KmStatus km_vector_put(KmVector *v, int64_t i, double value);

/* Bytes from the first element to the end of the last; -1 on an error. */
int64_t km_matrix_size_in_bytes(const KmMatrix *x);
int64_t km_vector_size_in_bytes(const KmVector *x);

KM_END_DECLS
#endif
