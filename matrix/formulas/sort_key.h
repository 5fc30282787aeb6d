/* The order of top-k. */
#ifndef KM_MATRIX_FORMULAS_SORT_KEY_H
#define KM_MATRIX_FORMULAS_SORT_KEY_H

#include "matrix/core/reduce.h"
#include "matrix/formulas/maths.h"
#include "matrix/formulas/rows.h"

/* An element's integer sort key. The two zeros have the same key, and NaN has the smallest. */
typedef RealBits SortKey;

#define SORT_KEY_MAX ((SortKey)(UINT64_MAX >> (65 - KM_BITS)))
#define SORT_KEY_NAN (-SORT_KEY_MAX)
#define SORT_KEY_NONE (SORT_KEY_NAN - 1) /* less than the key of any element */

KM_FORMULA SortKey encode_sort_key(Real x) {
  const SortKey magnitude = real_bits(x) & SORT_KEY_MAX;
  return real_is_nan(x) ? SORT_KEY_NAN : real_bits(x) < 0 ? -magnitude : magnitude;
}

#endif
