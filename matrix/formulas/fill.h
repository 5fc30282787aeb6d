#ifndef KM_MATRIX_FORMULAS_FILL_H
#define KM_MATRIX_FORMULAS_FILL_H

#include "base/random/philox.h"
#include "base/random/variates.h"
#include "matrix/core/random.h"
#include "matrix/formulas/rows.h"

KM_INLINE bool is_normal_fill(KmFill fill) {
  return fill == KM_FILL_NORMAL || fill == KM_FILL_ADD_NORMAL;
}

/* The result of a fill that reads its input x. */
KM_FORMULA Real combine_variate(KmFill fill, Real x, Real variate, Real scale) {
  return fill == KM_FILL_ADD_NORMAL ? x + scale * variate : (Real)(x > variate);
}

KM_FORMULA Real get_sequence_value(const KmFillArgs *args, double index) {
  return (Real)(args->start + args->scale * index);
}

/* A weight's contribution to the sum of its chunk. */
KM_FORMULA double get_weight_addend(Real weight) {
  return weight >= 0 ? (double)weight : (double)NAN;
}

#endif
