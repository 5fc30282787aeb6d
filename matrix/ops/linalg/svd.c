/* Singular values, and orthonormal bases. */
#include <math.h>
#include <stdlib.h>

#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/reduce.h"

/* Both sets of singular vectors are rows. */
typedef struct Svd {
  KmDense values, left, right;
  double scale; /* the factor by which km_normalize_range multiplied the matrix */
} Svd;

static KmStatus compute_svd_factors(KmScratch *scratch, Svd *svd, const KmStructuredOperand *a,
                                    bool has_vectors) {
  const KmTrans trans = a->rows > a->cols ? KM_TRANS : KM_NO_TRANS;
  KmDense w, *long_vectors = trans ? &svd->left : &svd->right;
  KmDense *short_vectors = trans ? &svd->right : &svd->left;
  KM_TRY(km_unpack_to_scratch(scratch, &w, a, trans));
  KM_TRY(km_normalize_range(&w, trans, &svd->scale));
  KM_TRY(km_allocate_scratch(scratch, &svd->values, 1, w.rows));
  if (!has_vectors) return km_run_svd(&w, &svd->values, nullptr, nullptr);
  KM_TRY(km_allocate_scratch(scratch, long_vectors, w.rows, w.cols));
  KM_TRY(km_allocate_scratch(scratch, short_vectors, w.rows, w.rows));
  return km_run_svd(&w, &svd->values, long_vectors, short_vectors);
}

KmStatus km_compute_svd(const KmStructuredOperand *a, const KmDense *s, const KmDense *u,
                        const KmDense *vt) {
  KM_TRY(km_check_factorable(a));
  const int64_t count = km_min(a->rows, a->cols);
  KM_TRY(km_check_vector_operand(a, s, count));
  KM_TRY(km_check_optional_output(a, u, a->rows, count));
  KM_TRY(km_check_optional_output(a, vt, count, a->cols));
  KM_TRY(km_check_outputs_disjoint(s, u, vt));
  if (count == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, a);
  Svd svd;
  KM_TRY(compute_svd_factors(&scratch, &svd, a, u || vt));
  KM_TRY(km_store_unscaled(s, &svd.values, svd.scale));
  if (u) KM_TRY(km_copy_dense(u, &svd.left, KM_TRANS));
  return vt ? km_copy_dense(vt, &svd.right, KM_NO_TRANS) : KM_OK;
}

KmStatus km_compute_singular_range(const KmStructuredOperand *a, double range[2]) {
  KM_TRY(km_check_factorable(a));
  if (a->rows == 0 || a->cols == 0) {
    return KM_FAIL(KM_ERR_SHAPE, KM_OPERAND " has no singular values; expected a non-empty matrix",
                   KM_STRUCTURED_OPERAND_OF(a));
  }
  KM_SCRATCH_LIKE(scratch, a);
  Svd svd = {.scale = 1};
  KM_TRY(a->structure == KM_SYMMETRIC ? km_compute_eigenpairs(&scratch, &svd.values, nullptr, a)
                                      : compute_svd_factors(&scratch, &svd, a, false));
  double *values;
  KM_TRY(km_fetch_doubles(&scratch, &values, &svd.values));
  range[0] = 0;
  range[1] = INFINITY;
  for (int64_t i = 0; i < svd.values.cols; i++) {
    range[0] = fmax(range[0], fabs(values[i]) / svd.scale);
    range[1] = fmin(range[1], fabs(values[i]) / svd.scale);
  }
  return KM_OK;
}

static int compare_descending(const void *first, const void *second, void *keys) {
  const int32_t i = *(const int32_t *)first, j = *(const int32_t *)second;
  const double a = ((const double *)keys)[i], b = ((const double *)keys)[j];
  return a != b ? (a < b) - (a > b) : (i > j) - (i < j);
}

KmStatus km_sort_rows_by_key(const KmDense *m, KmTrans trans, const double *keys) {
  if (km_is_empty(m)) return KM_OK;
  KM_SCRATCH(scratch, KM_I32, KM_HOST);
  const int64_t count = km_get_op_rows(m, trans);
  KmDense host_order, order, unsorted;
  KM_TRY(km_allocate_scratch(&scratch, &host_order, 1, count));
  int32_t *indexes = host_order.data;
  for (int32_t i = 0; i < count; i++) indexes[i] = i;
  qsort_r(indexes, (size_t)count, sizeof *indexes, compare_descending, (void *)keys);
  scratch.device_id = km_get_device_id(m);
  KM_TRY(km_copy_to_scratch(&scratch, &order, &host_order, KM_NO_TRANS));
  scratch.dtype = m->dtype;
  KM_TRY(km_copy_to_scratch(&scratch, &unsorted, m, KM_NO_TRANS));
  const KmMapInput gathered = {&unsorted, trans ? KM_COL_INDEX : KM_ROW_INDEX, .index = &order};
  return km_run_map(KM_MAP_copy, m, &gathered, 0, 0);
}

KmStatus km_sort_svd(const KmDense *s, const KmDense *u, const KmDense *vt, bool by_abs) {
  const KmStructuredOperand values = km_wrap_general(s);
  KM_TRY(km_check_factorable(&values));
  if (u) KM_TRY(km_check_optional_output(&values, u, u->rows, s->cols));
  if (vt) KM_TRY(km_check_optional_output(&values, vt, s->cols, vt->cols));
  KM_TRY(km_check_outputs_disjoint(s, u, vt));
  if (s->cols == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, &values);
  double *keys, max_magnitude;
  KM_TRY(km_check_finite(s, KM_NO_TRANS, &max_magnitude));
  KM_TRY(km_fetch_doubles(&scratch, &keys, s));
  for (int64_t i = 0; by_abs && i < s->cols; i++) keys[i] = fabs(keys[i]);
  if (u) KM_TRY(km_sort_rows_by_key(u, KM_TRANS, keys));
  if (vt) KM_TRY(km_sort_rows_by_key(vt, KM_NO_TRANS, keys));
  return km_sort_rows_by_key(s, KM_TRANS, keys);
}

/* dst = inv(L) src, where L L^T = src src^T. This is fast because it consists of GEMMs, but it
 * squares the condition number, so it computes in f64 for an f32 src. Returns KM_ERR_NUMERIC if the
 * result would be less accurate than f32. */
static KmStatus orthogonalize_by_cholesky(const KmDense *dst, const KmDense *src) {
  KM_SCRATCH(scratch, KM_F64, km_get_device_id(src));
  const int64_t n = src->rows;
  KmDense workspace;
  /* One allocation, because glibc would unmap three smaller ones after every call. */
  KM_TRY(km_allocate_scratch(&scratch, &workspace, 3 * n, src->cols));
  const KmDense x = km_make_strided_view(&workspace, n, n, n);
  const KmDense w = km_make_submatrix(&workspace, n, n, 0, workspace.cols),
                q = km_make_submatrix(&workspace, 2 * n, n, 0, workspace.cols);
  double max_squared_norm[2] = {0}, growth[2] = {0};
  int64_t pivot;
  KM_TRY(km_copy_dense(&w, src, KM_NO_TRANS));
  KM_TRY(km_run_gemm(&(KmGemm){x, w, w, KM_NO_TRANS, KM_TRANS, 1, 0, true}));
  KM_TRY(km_reduce_all(KM_REDUCE_max, KM_REF(km_make_diagonal_view(&x)), nullptr, 0, 0,
                       max_squared_norm));
  KM_TRY(
      km_copy_triangle((KmTriangleCopyArgs){x, x, KM_TRIANGLE_UPPER, KM_TRIANGLE_LOWER, n, 1, 0}));
  KM_TRY(km_run_cholesky(&(KmCholeskyArgs){x, &pivot}));
  if (pivot) return KM_ERR_NUMERIC;
  KM_TRY(km_run_upper_inverse(&x, false));
  KM_TRY(km_reduce_pair(KM_REDUCE_dot, &x, &x, KM_NO_TRANS, growth));
  if (!(max_squared_norm[0] * growth[0] * km_get_real_limits(KM_F64).epsilon <
        km_get_real_limits(KM_F32).epsilon))
    return KM_ERR_NUMERIC;
  KM_TRY(km_run_gemm(&(KmGemm){q, x, w, KM_TRANS, KM_NO_TRANS, 1, 0}));
  return km_copy_dense(dst, &q, KM_NO_TRANS);
}

KmStatus km_orthogonalize_rows(const KmDense *dst, const KmDense *src) {
  const KmStructuredOperand a = km_wrap_general(src);
  KM_TRY(km_check_factorable(&a));
  KM_TRY(km_check_optional_output(&a, dst, a.rows, a.cols));
  if (a.rows > a.cols) {
    return KM_FAIL(KM_ERR_SHAPE, KM_OPERAND " cannot have orthogonal rows; expected rows <= cols",
                   KM_OPERAND_OF(src));
  }
  if (a.rows == 0) return KM_OK;
  const KmStatus status =
      src->dtype == KM_F32 ? orthogonalize_by_cholesky(dst, src) : KM_ERR_NUMERIC;
  if (status != KM_ERR_NUMERIC) return status;
  KM_SCRATCH_LIKE(scratch, &a);
  KmDense w, signs;
  double scale;
  KM_TRY(km_copy_to_scratch(&scratch, &w, src, KM_NO_TRANS));
  KM_TRY(km_normalize_range(&w, KM_NO_TRANS, &scale));
  KM_TRY(km_allocate_scratch(&scratch, &signs, 1, a.rows));
  const KmDense column = km_make_column_view(&signs);
  KM_TRY(km_run_qr(&w, &column));
  /* Gram-Schmidt's rows are those for which R has a positive diagonal. */
  KM_TRY(km_run_unary_map(KM_MAP_heaviside, &signs, &signs, 0, 0));
  KM_TRY(km_run_unary_map(KM_MAP_shift, &signs, &signs, -0.5, 0));
  KM_TRY(km_add_product(&w, 2, (KmMapInput){&w}, (KmMapInput){&signs, KM_PER_ROW}, 0));
  return km_copy_dense(dst, &w, KM_NO_TRANS);
}

/* Computes the right singular vectors by the faster method for the shape of x. */
static KmStatus compute_principal_directions(KmScratch *scratch, KmDense *directions,
                                             const KmDense *x) {
  if (x->rows < x->cols) {
    const KmStructuredOperand points = km_wrap_general(x);
    Svd svd;
    KM_TRY(compute_svd_factors(scratch, &svd, &points, true));
    *directions = svd.right;
    return KM_OK;
  }
  KmDense w, gram, values;
  double scale;
  KM_TRY(km_copy_to_scratch(scratch, &w, x, KM_NO_TRANS));
  KM_TRY(km_normalize_range(&w, KM_NO_TRANS, &scale));
  KM_TRY(km_allocate_scratch(scratch, &gram, x->cols, x->cols));
  KM_TRY(km_run_gemm(&(KmGemm){gram, w, w, KM_TRANS, KM_NO_TRANS, 1, 0, true}));
  const KmStructuredOperand scatter = km_wrap_general(&gram);
  return km_compute_eigenpairs(scratch, &values, directions, &scatter);
}

KmStatus km_compute_pca(const KmDense *x, const KmDense *u, const KmDense *a) {
  const KmStructuredOperand points = km_wrap_general(x);
  KM_TRY(km_check_factorable(&points));
  KM_TRY(km_check_matching_operand(x, u));
  KM_TRY(km_check_shape(u, km_min(u->rows, km_min(x->rows, x->cols)), x->cols));
  const KmGemm projection = {a ? *a : *u, *x, *u, KM_NO_TRANS, KM_TRANS, 1, 0};
  if (a) KM_TRY(km_check_gemm(&projection));
  KM_TRY(km_check_disjoint(u, x));
  if (u->rows == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, &points);
  KmDense directions;
  KM_TRY(compute_principal_directions(&scratch, &directions, x));
  const KmDense first = km_make_submatrix(&directions, 0, u->rows, 0, u->cols);
  KM_TRY(km_copy_dense(u, &first, KM_NO_TRANS));
  return a ? km_run_gemm(&projection) : KM_OK;
}
