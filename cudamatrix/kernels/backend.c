#include "cudamatrix/kernels/backend.h"

#include "cudamatrix/kernels/dispatch.h"
#include "cudamatrix/runtime/cuda/entries.h"

/* Groups that consist of one kernel file. */
KM_DEFINE_GPU_DISPATCH(km_gpu_run_fill, KmFillArgs, args->matrix.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_weight_sums, KmWeightSumsArgs, args->matrix.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_lstm, KmLstmArgs, args->matrix.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_lstm_backward, KmLstmBackwardArgs, args->matrix.dtype)

#define X(name, Args, dtypes)                                     \
  static KmStatus run_##name(const Args *args, int device_id) {   \
    KmQueue *queue;                                               \
    KM_TRY(km_queue_enter(device_id, &queue));                    \
    return km_queue_leave(queue, km_gpu_run_##name(queue, args)); \
  }
KM_OPERATIONS(X)
#undef X

static const KmBackend backend = {.allocate = km_gpu_allocate,
#define X(name, Args, dtypes) .name = run_##name,
                                  KM_OPERATIONS(X)
#undef X
};

[[gnu::constructor]] static void register_backend(void) { km_backends[1] = &backend; }
