/* The function that runs each kind of operation on the CPU. */
#ifndef KM_MATRIX_CPU_BACKEND_H
#define KM_MATRIX_CPU_BACKEND_H

#include "matrix/core/operation.h"

#define X(name, Args, dtypes) KmStatus km_cpu_run_##name(const Args *args);
KM_OPERATIONS(X)
#undef X

#endif
