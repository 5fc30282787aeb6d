/* Checks that converting numbers to a narrower dtype only rounds them. */
#ifndef KM_MATRIX_IO_FORMAT_NARROWING_H
#define KM_MATRIX_IO_FORMAT_NARROWING_H

#include "matrix/core/dense.h"

/* Returns KM_ERR_RANGE if `value` is finite and would become infinite as a float. */
KmStatus km_check_float_range(double value);
/* The same for each element of the real or complex host matrix `src`. Single-precision matrices
 * always pass. */
KmStatus km_check_matrix_float_range(const KmDense *src);
/* The same for a conversion to `dtype`, which may be any real or complex type. */
KmStatus km_check_matrix_range(const KmDense *src, KmDtype dtype);
/* Returns KM_ERR_RANGE if `dtype` would round an element of `src`, integers stored as reals. */
KmStatus km_check_integers_fit(const KmDense *src, KmDtype dtype);

#endif
