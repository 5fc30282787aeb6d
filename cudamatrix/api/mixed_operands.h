/* Conversions to and from KmDense, for files that use both the host types and the Cu types. */
#ifndef KM_CUDAMATRIX_API_MIXED_OPERANDS_H
#define KM_CUDAMATRIX_API_MIXED_OPERANDS_H

#include "matrix/core/recording.h"

/* A pointer to a temporary KmDense. An array is converted as a vector. A graph cannot record a
 * function that has host operands. */
#define MATRIX_AS_DENSE(m) (km_report_host_access(), (KmDense[1]){KM_DENSE_OF_MATRIX(m, #m)})
#define VECTOR_AS_DENSE(v) (km_report_host_access(), (KmDense[1]){KM_DENSE_OF_VECTOR(v, #v)})

/* Stores the KmDense d in *m or *v, unless that pointer is null. */
#define STORE_MATRIX(m, d) \
  if (m) *(m) = ((typeof(*(m))){(d).data, (d).rows, (d).cols, (d).stride, (d).dtype, (d).memory})
#define STORE_VECTOR(v, d) \
  if (v) *(v) = ((typeof(*(v))){(d).data, (d).cols, (d).dtype, (d).memory})

#endif
