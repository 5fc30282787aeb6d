/* The arguments of random and sequence fills. They have been validated, and `matrix` is not empty.
 */
#ifndef KM_MATRIX_CORE_RANDOM_H
#define KM_MATRIX_CORE_RANDOM_H

#include <kmat/rng.h>

#include "matrix/core/dense.h"

/* Fills whose values depend on an element's index in row-major order. */
typedef enum KmFill {
  KM_FILL_UNIFORM,
  KM_FILL_NORMAL,
  KM_FILL_ADD_NORMAL, /* += scale * normal */
  KM_FILL_BINARIZE,   /* = src > uniform */
  KM_FILL_SEQUENCE,   /* = start + scale * index */

} KmFill;

KM_INLINE bool km_fill_has_input(KmFill fill) {
  return fill == KM_FILL_ADD_NORMAL || fill == KM_FILL_BINARIZE;
}

typedef struct KmFillArgs {
  KmDense matrix,
      src; /* src is `matrix` unless the fill has an input; packed operands are one row */
  KmFill fill;
  KmRng rng;
  double start, scale;
  KmRng *source;     /* the caller's generator, from which a graph's replay reads its start */
  const KmRng *base; /* set by a graph: that start, in device memory; `rng` is relative to it */
} KmFillArgs;

/* The generator at the first element. */
KM_INLINE KmRng km_get_fill_rng(const KmFillArgs *args) {
  if (!args->base) return args->rng;
  KmRng rng = *args->base;
  rng.position += args->rng.position;
  return rng;
}

constexpr int KM_MAX_WEIGHT_CHUNKS = 1024;

/* sums[i] = the sum of chunk i of a vector, or NaN if one of its elements is negative. */
typedef struct KmWeightSumsArgs {
  KmDense matrix;
  int64_t chunk_size, chunk_count; /* the last chunk may be short */
  double *sums;                    /* in host memory */
} KmWeightSumsArgs;

#define KM_RANDOM_OPERATIONS(X)          \
  X(fill, KmFillArgs, KM_COMPUTE_DTYPES) \
  X(weight_sums, KmWeightSumsArgs, KM_COMPUTE_DTYPES)

#endif
