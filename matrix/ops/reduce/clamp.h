/* Element-wise clamps that set count[0] to the number of elements that they change. */
#ifndef KM_MATRIX_OPS_REDUCE_CLAMP_H
#define KM_MATRIX_OPS_REDUCE_CLAMP_H

#include "matrix/core/map.h"

/* dst = op(src, limit), where op is KM_MAP_floor or KM_MAP_ceiling. */
KmStatus km_clamp_and_count(KmMapOp op, const KmDense *dst, const KmDense *src, double limit,
                            double count[2]);
/* dst = max(dst, low), element by element. */
KmStatus km_floor_by_and_count(const KmDense *dst, const KmDense *low, double count[2]);

#endif
