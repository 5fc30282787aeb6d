/* The front end of <kmat/norm.h>, which documents these functions. An operand that the caller
 * omits has the role KM_NULL. */
#ifndef KM_MATRIX_OPS_NN_LAYERS_NORM_H
#define KM_MATRIX_OPS_NN_LAYERS_NORM_H

#include "matrix/core/norm.h"

/* `needs_residual` rejects an absent residual. */
KmStatus km_run_row_norm(const KmRowNormArgs *args, bool needs_residual);
/* Sets args->partials and args->slice_count itself. */
KmStatus km_backprop_row_norm(KmRowNormBackwardArgs *args, const KmDense *gain_deriv,
                              const KmDense *bias_deriv);

KmStatus km_compute_segment_moments(const KmDense *mean, const KmDense *variance,
                                    const KmDense *src, KmSegmentsView segments);
KmStatus km_pool_segment_statistics(const KmDense *dst, const KmDense *src, KmSegmentsView segments,
                                    double epsilon);
/* Sets args->scaling itself. */
KmStatus km_run_group_norm(KmScaleSegmentsArgs *args, int64_t group_count, const KmDense *gain,
                           const KmDense *bias, double epsilon);

KmStatus km_run_glu(const KmDense *dst, const KmDense *src);

#endif
