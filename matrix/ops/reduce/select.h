/* The front end of <kmat/select.h>. */
#ifndef KM_MATRIX_OPS_REDUCE_SELECT_H
#define KM_MATRIX_OPS_REDUCE_SELECT_H

#include "matrix/core/dense.h"

/* `ids` may be null. */
KmStatus km_select_top_k(const KmDense *values, KmDense *ids, const KmDense *src);

#endif
