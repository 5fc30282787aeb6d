/* Fills and copies. The shapes must already match. A copy converts between precisions. */
#ifndef KMAT_COPY_H
#define KMAT_COPY_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* Sets every element to 0. */
KmStatus km_matrix_set_zero(KmMatrix *dst);
KmStatus km_vector_set_zero(KmVector *dst);
/* Sets every element to value. */
KmStatus km_matrix_set(KmMatrix *dst, double value);
KmStatus km_vector_set(KmVector *dst, double value);
/* Sets element k, in row-major order, to start + k * step, computed in double precision. */
KmStatus km_matrix_set_sequence(KmMatrix *dst, double start, double step);
KmStatus km_vector_set_sequence(KmVector *dst, double start, double step);
/* dst(r, c) = 1 where r == c, else 0. dst may have any shape. */
KmStatus km_matrix_set_unit(KmMatrix *dst);
/* dst(r, c) = 0 where c > r. dst may have any shape. */
KmStatus km_matrix_set_zero_above_diag(KmMatrix *dst);

/* dst = op(src). src may alias dst. */
KmStatus km_matrix_copy_from_mat(KmMatrix *dst, const KmMatrix *src, KmTrans trans);
/* dst = src. */
KmStatus km_vector_copy_from_vec(KmVector *dst, const KmVector *src);

/* dst(r, c) = v[r * cols + c] if v has rows * cols elements, or v[c] if it has cols. */
KmStatus km_matrix_copy_rows_from_vec(KmMatrix *dst, const KmVector *v);
/* dst(r, c) = v[c * rows + r] if v has rows * cols elements, or v[r] if it has rows. */
KmStatus km_matrix_copy_cols_from_vec(KmMatrix *dst, const KmVector *v);
/* dst(r, c) = v[c], for the given r. */
KmStatus km_matrix_copy_row_from_vec(KmMatrix *dst, const KmVector *v, int64_t r);
/* dst(r, c) = v[r], for the given c. */
KmStatus km_matrix_copy_col_from_vec(KmMatrix *dst, const KmVector *v, int64_t c);
/* dst(i, i) = v[i], for i < min(rows, cols). */
KmStatus km_matrix_copy_diag_from_vec(KmMatrix *dst, const KmVector *v);

/* dst[r * cols + c] = m(r, c). */
KmStatus km_vector_copy_rows_from_mat(KmVector *dst, const KmMatrix *m);
/* dst[c * rows + r] = m(r, c). */
KmStatus km_vector_copy_cols_from_mat(KmVector *dst, const KmMatrix *m);
/* dst[c] = m(r, c), for the given r. */
KmStatus km_vector_copy_row_from_mat(KmVector *dst, const KmMatrix *m, int64_t r);
/* dst[r] = m(r, c), for the given c. */
KmStatus km_vector_copy_col_from_mat(KmVector *dst, const KmMatrix *m, int64_t c);
/* dst[i] = m(i, i), for i < min(rows, cols). */
KmStatus km_vector_copy_diag_from_mat(KmVector *dst, const KmMatrix *m);

/* m(c, r) = m(r, c) where c < r. m must be square. */
KmStatus km_matrix_copy_lower_to_upper(KmMatrix *m);
/* m(r, c) = m(c, r) where c < r. m must be square. */
KmStatus km_matrix_copy_upper_to_lower(KmMatrix *m);

KM_END_DECLS
#endif
