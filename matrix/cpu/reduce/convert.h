/* Reductions of the storage-only dtypes on the CPU. */
#ifndef KM_MATRIX_CPU_REDUCE_CONVERT_H
#define KM_MATRIX_CPU_REDUCE_CONVERT_H

#include "matrix/core/reduce.h"

KmStatus km_cpu_reduce_converted(const KmReduceArgs *args);

#endif
