#ifndef KM_MATRIX_FORMULAS_ROWS_H
#define KM_MATRIX_FORMULAS_ROWS_H

#include "base/real.h"
#include "matrix/core/dense.h"

KM_INLINE Real *get_row(const KmDense *d, int64_t r) { return (Real *)d->data + r * d->stride; }

#endif
