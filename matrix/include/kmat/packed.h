/* Symmetric (sp) and lower-triangular (tp) matrices, which store only their lower triangle.
 * Copies and sums convert between f32 and f64; the operands of a product have one dtype. beta = 0
 * ignores the previous contents of dst. A packed dst may be one of the inputs. */
#ifndef KMAT_PACKED_H
#define KMAT_PACKED_H

#include <kmat/reader.h>
#include <kmat/writer.h>

KM_BEGIN_DECLS

/* Element (r, c), c <= r, is data[r * (r + 1) / 2 + c]. A zeroed struct is an empty float matrix;
 * set `dtype` only while it is empty. There are at most 2^24 rows. */
typedef struct KmSpMatrix {
  void *data;
  int64_t rows;
  KmDtype dtype;
  KmMemory memory;
} KmSpMatrix;

typedef struct KmTpMatrix {
  void *data;
  int64_t rows;
  KmDtype dtype;
  KmMemory memory;
} KmTpMatrix;

/* Which part of a square matrix is copied to a symmetric one. */
typedef enum KmTake {
  KM_TAKE_LOWER = 0,
  KM_TAKE_UPPER,
  KM_TAKE_MEAN,
  KM_TAKE_MEAN_AND_CHECK, /* an error if the triangles differ by over 1% in total */
} KmTake;

/* These behave like the KmMatrix functions of the same names. */
KmStatus km_sp_matrix_resize(KmSpMatrix *m, int64_t rows, KmResize policy);
KmStatus km_tp_matrix_resize(KmTpMatrix *m, int64_t rows, KmResize policy);
void km_sp_matrix_free(KmSpMatrix *m);
void km_tp_matrix_free(KmTpMatrix *m);
KmStatus km_sp_matrix_swap(KmSpMatrix *a, KmSpMatrix *b);
KmStatus km_tp_matrix_swap(KmTpMatrix *a, KmTpMatrix *b);
KmStatus km_sp_matrix_assign(KmSpMatrix *dst, const KmSpMatrix *src);
KmStatus km_tp_matrix_assign(KmTpMatrix *dst, const KmTpMatrix *src);
KmStatus km_sp_matrix_scale(KmSpMatrix *m, double alpha);
KmStatus km_tp_matrix_scale(KmTpMatrix *m, double alpha);
KmStatus km_sp_matrix_add_to_diag(KmSpMatrix *m, double value);
KmStatus km_tp_matrix_add_to_diag(KmTpMatrix *m, double value);
double km_sp_matrix_trace(const KmSpMatrix *m);
double km_tp_matrix_trace(const KmTpMatrix *m);

/* A view of the stored values, through which every vector function applies to them. */
KmVector km_sp_matrix_as_vector(const KmSpMatrix *m);
KmVector km_tp_matrix_as_vector(const KmTpMatrix *m);

/* Above its diagonal a triangular matrix reads as 0, and cannot be written. */
double km_sp_matrix_get(const KmSpMatrix *m, int64_t r, int64_t c);
double km_tp_matrix_get(const KmTpMatrix *m, int64_t r, int64_t c);
KmStatus km_sp_matrix_put(KmSpMatrix *m, int64_t r, int64_t c, double value);
KmStatus km_tp_matrix_put(KmTpMatrix *m, int64_t r, int64_t c, double value);

/* m(i, i) = value; m(i, i) *= alpha; m(i, i) += alpha * v[i]. */
KmStatus km_sp_matrix_set_diag(KmSpMatrix *m, double value);
KmStatus km_tp_matrix_set_diag(KmTpMatrix *m, double value);
KmStatus km_sp_matrix_scale_diag(KmSpMatrix *m, double alpha);
KmStatus km_tp_matrix_scale_diag(KmTpMatrix *m, double alpha);
KmStatus km_sp_matrix_add_diag_vec(KmSpMatrix *m, double alpha, const KmVector *v);
KmStatus km_tp_matrix_add_diag_vec(KmTpMatrix *m, double alpha, const KmVector *v);

/* Copies between dense and packed matrices of the same shape. A triangular dst takes the lower
 * triangle of op(src). */
KmStatus km_sp_matrix_copy_from_mat(KmSpMatrix *dst, const KmMatrix *src, KmTake take);
KmStatus km_tp_matrix_copy_from_mat(KmTpMatrix *dst, const KmMatrix *src, KmTrans trans);
KmStatus km_matrix_copy_from_sp(KmMatrix *dst, const KmSpMatrix *src);
KmStatus km_matrix_copy_from_tp(KmMatrix *dst, const KmTpMatrix *src, KmTrans trans);
KmStatus km_vector_copy_diag_from_sp(KmVector *dst, const KmSpMatrix *src);
KmStatus km_vector_copy_diag_from_tp(KmVector *dst, const KmTpMatrix *src);
KmStatus km_vector_copy_row_from_sp(KmVector *dst, const KmSpMatrix *src, int64_t r);

/* dst += alpha * src. */
KmStatus km_sp_matrix_add_sp(KmSpMatrix *dst, double alpha, const KmSpMatrix *src);
KmStatus km_tp_matrix_add_tp(KmTpMatrix *dst, double alpha, const KmTpMatrix *src);
KmStatus km_matrix_add_sp(KmMatrix *dst, double alpha, const KmSpMatrix *src);

/* dst += alpha * v v^T, and dst += alpha * (v w^T + w v^T). v and w may each be f32 or f64. */
KmStatus km_sp_matrix_add_vec2(KmSpMatrix *dst, double alpha, const KmVector *v);
KmStatus km_sp_matrix_add_vec_vec(KmSpMatrix *dst, double alpha, const KmVector *v,
                                  const KmVector *w);

/* dst = alpha * op(m) X op(m)^T + beta * dst, where X is the identity, diag(v) or s. */
KmStatus km_sp_matrix_add_mat2(KmSpMatrix *dst, double alpha, const KmMatrix *m, KmTrans trans,
                               double beta);
KmStatus km_sp_matrix_add_mat2_vec(KmSpMatrix *dst, double alpha, const KmMatrix *m, KmTrans trans,
                                   const KmVector *v, double beta);
KmStatus km_sp_matrix_add_mat2_sp(KmSpMatrix *dst, double alpha, const KmMatrix *m, KmTrans trans,
                                  const KmSpMatrix *s, double beta);
KmStatus km_sp_matrix_add_tp2(KmSpMatrix *dst, double alpha, const KmTpMatrix *m, KmTrans trans,
                              double beta);
KmStatus km_sp_matrix_add_tp2_sp(KmSpMatrix *dst, double alpha, const KmTpMatrix *m, KmTrans trans,
                                 const KmSpMatrix *s, double beta);
/* dst = alpha * diag(v) s diag(v) + beta * dst. */
KmStatus km_sp_matrix_add_vec2_sp(KmSpMatrix *dst, double alpha, const KmVector *v,
                                  const KmSpMatrix *s, double beta);

/* dst = alpha * op(m) x + beta * dst. x may be dst. */
KmStatus km_vector_add_sp_vec(KmVector *dst, double alpha, const KmSpMatrix *m, const KmVector *x,
                              double beta);
KmStatus km_vector_add_tp_vec(KmVector *dst, double alpha, const KmTpMatrix *m, KmTrans trans,
                              const KmVector *x, double beta);

/* dst = alpha * op(a) op(b) + beta * dst, which must not overlap the dense operand. */
KmStatus km_matrix_add_sp_mat(KmMatrix *dst, double alpha, const KmSpMatrix *a, const KmMatrix *b,
                              KmTrans trans_b, double beta);
KmStatus km_matrix_add_mat_sp(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans_a,
                              const KmSpMatrix *b, double beta);
KmStatus km_matrix_add_tp_mat(KmMatrix *dst, double alpha, const KmTpMatrix *a, KmTrans trans_a,
                              const KmMatrix *b, KmTrans trans_b, double beta);
KmStatus km_matrix_add_mat_tp(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans_a,
                              const KmTpMatrix *b, KmTrans trans_b, double beta);

/* a^T s b, and trace(a b), whose operands may differ in dtype. They return NaN on an error. */
double km_vector_vec_sp_vec(const KmVector *a, const KmSpMatrix *s, const KmVector *b);
double km_sp_matrix_trace_sp_sp(const KmSpMatrix *a, const KmSpMatrix *b);
/* |a - b| <= tol * max(|a|, |b|), in the Frobenius norm. */
bool km_sp_matrix_approx_equal(const KmSpMatrix *a, const KmSpMatrix *b, double tol);

/* As in <kmat/io.h>. Files do not say whether a packed matrix is symmetric or triangular. */
KM_MUST_USE KmStatus km_sp_matrix_read(KmSpMatrix *m, KmReader *reader);
KM_MUST_USE KmStatus km_tp_matrix_read(KmTpMatrix *m, KmReader *reader);
KM_MUST_USE KmStatus km_sp_matrix_load(KmSpMatrix *m, const char *name);
KM_MUST_USE KmStatus km_tp_matrix_load(KmTpMatrix *m, const char *name);
KM_MUST_USE KmStatus km_sp_matrix_write(const KmSpMatrix *m, KmWriter *writer, const char *key);
KM_MUST_USE KmStatus km_tp_matrix_write(const KmTpMatrix *m, KmWriter *writer, const char *key);
KM_MUST_USE KmStatus km_sp_matrix_save(const KmSpMatrix *m, const char *name);
KM_MUST_USE KmStatus km_tp_matrix_save(const KmTpMatrix *m, const char *name);

KM_END_DECLS
#endif
