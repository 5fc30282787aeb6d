#include "matrix/cpu/backend.h"

#include "matrix/cpu/memory.h"
#include "matrix/cpu/variants.h"

/* Groups that consist of one kernel file. */
KM_DEFINE_CPU_DISPATCH(km_cpu_run_fill, KmFillArgs, args->matrix.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_weight_sums, KmWeightSumsArgs, args->matrix.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_lstm, KmLstmArgs, args->matrix.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_lstm_backward, KmLstmBackwardArgs, args->matrix.dtype)

#define X(name, Args, dtypes) \
  static KmStatus run_##name(const Args *args, int) { return km_cpu_run_##name(args); }
KM_OPERATIONS(X)
#undef X

static const KmBackend backend = {.allocate = km_host_allocate,
#define X(name, Args, dtypes) .name = run_##name,
                                  KM_OPERATIONS(X)
#undef X
};

[[gnu::constructor]] static void register_backend(void) { km_backends[0] = &backend; }
