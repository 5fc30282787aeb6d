/* Operations that depend on an element's position. Each checks its own arguments. */
#ifndef KM_MATRIX_OPS_MAP_MIRROR_H
#define KM_MATRIX_OPS_MAP_MIRROR_H

#include "matrix/core/map.h"

KmStatus km_run_mirror(const KmDense *m, KmMirror mode, double alpha);
/* The k-th element in row order = start + k * step. */
KmStatus km_fill_sequence(const KmDense *dst, double start, double step);

#endif
