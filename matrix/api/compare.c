/* The functions of <kmat/compare.h>. */
#include <kmat/compare.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/reduce/compare.h"

bool km_matrix_same_dim(const KmMatrix *a, const KmMatrix *b) {
  RETURN_BOOL(km_compare_shapes(AS_DENSE(a), AS_DENSE(b), &result));
}

bool km_vector_same_dim(const KmVector *a, const KmVector *b) {
  RETURN_BOOL(km_compare_shapes(AS_DENSE(a), AS_DENSE(b), &result));
}

bool km_matrix_same_dim_and_stride(const KmMatrix *a, const KmMatrix *b) {
  RETURN_BOOL(km_compare_shapes(AS_DENSE(a), AS_DENSE(b), &result)) && a->stride == b->stride;
}

bool km_matrix_approx_equal(const KmMatrix *a, const KmMatrix *b, double tol) {
  RETURN_BOOL(km_is_approx_equal(AS_DENSE(a), AS_DENSE(b), tol, &result));
}

bool km_vector_approx_equal(const KmVector *a, const KmVector *b, double tol) {
  RETURN_BOOL(km_is_approx_equal(AS_DENSE(a), AS_DENSE(b), tol, &result));
}

bool km_matrix_equal(const KmMatrix *a, const KmMatrix *b) {
  RETURN_BOOL(km_is_equal(AS_DENSE(a), AS_DENSE(b), &result));
}

bool km_vector_equal(const KmVector *a, const KmVector *b) {
  RETURN_BOOL(km_is_equal(AS_DENSE(a), AS_DENSE(b), &result));
}

bool km_matrix_is_zero(const KmMatrix *m, double cutoff) {
  RETURN_BOOL(km_is_zero(AS_DENSE(m), cutoff, &result));
}

bool km_vector_is_zero(const KmVector *v, double cutoff) {
  RETURN_BOOL(km_is_zero(AS_DENSE(v), cutoff, &result));
}

bool km_matrix_is_unit(const KmMatrix *m, double cutoff) {
  RETURN_BOOL(km_is_unit(AS_DENSE(m), cutoff, &result));
}

bool km_matrix_is_diagonal(const KmMatrix *m, double cutoff) {
  RETURN_BOOL(km_is_diagonal(AS_DENSE(m), cutoff, &result));
}

bool km_matrix_is_symmetric(const KmMatrix *m, double cutoff) {
  RETURN_BOOL(km_is_symmetric(AS_DENSE(m), cutoff, &result));
}
