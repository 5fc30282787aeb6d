/* The front end of <kmat/compare.h>. The caller initialises *result to false. */
#ifndef KM_MATRIX_OPS_REDUCE_COMPARE_H
#define KM_MATRIX_OPS_REDUCE_COMPARE_H

#include "matrix/core/dense.h"

KmStatus km_compare_shapes(const KmDense *a, const KmDense *b, bool *result);
KmStatus km_is_equal(const KmDense *a, const KmDense *b, bool *result);
KmStatus km_is_approx_equal(const KmDense *a, const KmDense *b, double tol, bool *result);
KmStatus km_is_zero(const KmDense *m, double cutoff, bool *result);
KmStatus km_is_unit(const KmDense *m, double cutoff, bool *result);
KmStatus km_is_diagonal(const KmDense *m, double cutoff, bool *result);
KmStatus km_is_symmetric(const KmDense *m, double cutoff, bool *result);

#endif
