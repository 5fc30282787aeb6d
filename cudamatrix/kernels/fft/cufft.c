/* FFTs on a GPU, with cuFFT. */
#include <cufft.h>
#include <stdlib.h>
#include <string.h>

#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/dispatch.h"
#include "cudamatrix/runtime/library.h"
#include "cudamatrix/runtime/library_memory.h"
#include "cudamatrix/runtime/queue.h"
#include "cudamatrix/runtime/recording.h"
#include "matrix/core/allocation.h"

#define FUNCTIONS(X)        \
  X(cufftCreate)            \
  X(cufftDestroy)           \
  X(cufftSetAutoAllocation) \
  X(cufftSetStream)         \
  X(cufftSetWorkArea)       \
  X(cufftMakePlanMany64)    \
  X(cufftExecC2C)           \
  X(cufftExecZ2Z)           \
  X(cufftExecR2C)           \
  X(cufftExecD2Z)           \
  X(cufftExecC2R)           \
  X(cufftExecZ2D)

static struct {
  FUNCTIONS(KM_LIBRARY_FIELD)
} lib;
static const KmSymbol symbols[] = {FUNCTIONS(KM_LIBRARY_SYMBOL){nullptr}};
static KmLibrary library = {"cuFFT", "libcufft.so", CUFFT_VER_MAJOR, symbols};

static KmStatus check_cufft(cufftResult result) {
  if (result == CUFFT_SUCCESS) return KM_OK;
  return KM_FAIL(km_get_library_failure_status(result == CUFFT_ALLOC_FAILED),
                 "cuFFT failed with cufftResult %d", (int)result);
}

/* The distances between rows count real or complex elements, according to the type of each side. */
typedef struct Layout {
  long long type, point_count, rows, in_distance, out_distance;
} Layout;

typedef struct Plan {
  Layout layout;
  cufftHandle handle;
  size_t workspace_bytes;
} Plan;

constexpr int PLAN_CACHE_CAPACITY = 32;

/* A queue's plans, the most recently used first. */
typedef struct PlanCache {
  int count;
  Plan items[PLAN_CACHE_CAPACITY];
} PlanCache;

static Layout get_layout(const KmFftArgs *args) {
  static const cufftType types[][3] = {[KM_F32] = {CUFFT_C2C, CUFFT_R2C, CUFFT_C2R},
                                       [KM_F64] = {CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D}};
  const int kind = !args->real ? 0 : args->forward ? 1 : 2;
  const KmDense *src = &args->src, *dst = &args->dst;
  return (Layout){types[dst->dtype][kind], args->point_count, dst->rows,
                  (src->rows > 1 ? src->stride : src->cols) / (kind == 1 ? 1 : 2),
                  (dst->rows > 1 ? dst->stride : dst->cols) / (kind == 2 ? 1 : 2)};
}

static KmStatus make_plan(Plan *plan) {
  Layout layout = plan->layout;
  KM_TRY(check_cufft(lib.cufftCreate(&plan->handle)));
  KmStatus status = check_cufft(lib.cufftSetAutoAllocation(plan->handle, 0));
  if (status == KM_OK) {
    status = check_cufft(
        lib.cufftMakePlanMany64(plan->handle, 1, &layout.point_count, &layout.in_distance, 1,
                                layout.in_distance, &layout.out_distance, 1, layout.out_distance,
                                (cufftType)layout.type, layout.rows, &plan->workspace_bytes));
  }
  /* Planning uploads its tables on CUDA's legacy stream, with which kmat's streams do not
   * synchronize. */
  if (status == KM_OK)
    status = km_check_cuda(cudaStreamSynchronize(cudaStreamLegacy), "planning an FFT");
  if (status != KM_OK) lib.cufftDestroy(plan->handle);
  return status;
}

static void destroy_cache(void *resource) {
  PlanCache *cache = resource;
  for (int i = 0; i < cache->count; i++) lib.cufftDestroy(cache->items[i].handle);
  free(cache);
}

/* A graph's kernels read the tables of its plans, so it owns the caches of its capture queues. */
static KmStatus create_cache(KmQueue *queue) {
  KM_TRY(km_library_load(&library));
  PlanCache *cache = calloc(1, sizeof *cache);
  if (!cache)
    return KM_FAIL(KM_ERR_MEMORY, "cannot allocate %zu bytes for the FFT plan cache",
                   sizeof(PlanCache));
  const KmStatus status =
      queue->recording ? km_gpu_add_capture_resource(cache, destroy_cache) : KM_OK;
  if (status != KM_OK) free(cache);
  if (status == KM_OK) queue->state[KM_SLOT_FFT] = cache;
  return status;
}

static KmStatus find_plan(KmQueue *queue, Plan *plan) {
  PlanCache *cache = queue->state[KM_SLOT_FFT];
  if (!cache || (queue->recording && cache->count == PLAN_CACHE_CAPACITY)) {
    KM_TRY(create_cache(queue));
    cache = queue->state[KM_SLOT_FFT];
  }
  int index = 0;
  while (index < cache->count &&
         memcmp(&cache->items[index].layout, &plan->layout, sizeof(Layout)) != 0)
    index++;
  if (index < cache->count) {
    *plan = cache->items[index];
  } else {
    if (index == PLAN_CACHE_CAPACITY) {
      /* Queued work may still read the old plan's tables. */
      KM_TRY(km_queue_wait(queue));
      index = --cache->count;
      lib.cufftDestroy(cache->items[index].handle);
    }
    km_release_idle_memory(queue);
    KM_TRY(make_plan(plan));
    cache->count++;
  }
  memmove(cache->items + 1, cache->items, index * sizeof(Plan));
  cache->items[0] = *plan;
  return KM_OK;
}

static cufftResult execute_plan(const Plan *plan, const KmFftArgs *args) {
  void *in = args->src.data, *out = args->dst.data;
  const int direction = args->forward ? CUFFT_FORWARD : CUFFT_INVERSE;
  switch (plan->layout.type) {
    case CUFFT_C2C: return lib.cufftExecC2C(plan->handle, in, out, direction);
    case CUFFT_Z2Z: return lib.cufftExecZ2Z(plan->handle, in, out, direction);
    case CUFFT_R2C: return lib.cufftExecR2C(plan->handle, in, out);
    case CUFFT_D2Z: return lib.cufftExecD2Z(plan->handle, in, out);
    case CUFFT_C2R: return lib.cufftExecC2R(plan->handle, in, out);
    default: return lib.cufftExecZ2D(plan->handle, in, out);
  }
}

static KmStatus run_transform(KmQueue *queue, const KmFftArgs *args) {
  Plan plan = {get_layout(args)};

  KM_TRY(find_plan(queue, &plan));
  KM_TRY(check_cufft(lib.cufftSetStream(plan.handle, queue->stream)));
  KmDense workspace;
  KM_TRY(km_allocate_dense(&workspace, 1,
                           km_ceil_div((int64_t)plan.workspace_bytes, sizeof(double)), KM_F64,
                           queue->device_id));
  KmStatus status =
      workspace.data ? check_cufft(lib.cufftSetWorkArea(plan.handle, workspace.data)) : KM_OK;
  if (status == KM_OK) status = check_cufft(execute_plan(&plan, args));
  km_free_dense(&workspace);
  return status;
}

/* cuFFT requires every row, even a real one, to have the alignment of a complex number. */
static bool is_aligned(const KmDense *d) {
  /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the dtype has been validated */
  return (uintptr_t)d->data % (2 * km_dtype_size(d->dtype)) == 0 &&
         (d->rows == 1 || d->stride % 2 == 0);
}

KmStatus km_gpu_run_fft(KmQueue *queue, const KmFftArgs *args) {
  KmFftStaging *staging = args->staging;
  if (staging) {
    /* A complex-to-real transform overwrites its input, and cuFFT does not have Kaldi's layout. */
    staging->stages_src = !is_aligned(&args->src) || (args->real && !args->forward);
    staging->stages_dst = !is_aligned(&args->dst) ||
                          (args->real && args->forward && args->dst.cols == args->point_count);
    if (staging->stages_src || staging->stages_dst) return KM_OK;
  }
  return run_transform(queue, args);
}

KM_DEFINE_GPU_DISPATCH(km_gpu_run_dct_matrix, KmDctMatrixArgs, args->dst.dtype)
