/* The intermediate results of a layer that consists of several operations. */
#ifndef KM_MATRIX_OPS_NN_LAYERS_TEMPORARIES_H
#define KM_MATRIX_OPS_NN_LAYERS_TEMPORARIES_H

#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/reduce.h"

/* Declares an empty matrix for km_allocate_dense, which is freed at the end of its scope. */
#define KM_TEMPORARY(name) [[gnu::cleanup(km_free_dense)]] KmDense name = {0}

/* dst, a vector with the compute dtype of src, becomes the sum of the rows of src. */
static inline KmStatus km_sum_rows(const KmDense *dst, const KmDense *src) {
  return km_reduce_axis(KM_REDUCE_sum, KM_AXIS_COLUMN, dst, 1, src, nullptr, KM_NO_TRANS, 0);
}

#endif
