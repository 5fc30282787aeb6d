/* The internal state of each started GPU and of its queues. */
#ifndef KM_CUDAMATRIX_RUNTIME_CUDA_STATE_H
#define KM_CUDAMATRIX_RUNTIME_CUDA_STATE_H

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>

#include "cudamatrix/runtime/gpu.h"
#include "cudamatrix/runtime/queue.h"
#include "matrix/core/dense.h"

constexpr int KM_MAX_GPUS = 64;
constexpr int KM_RING_SLOT_COUNT = 16;

/* A ring of pinned staging buffers. Each event follows the last copy through its slot. */
typedef struct KmRing {
  char *memory; /* NULL until first use */
  cudaEvent_t done[KM_RING_SLOT_COUNT];
  int next;
} KmRing;

/* A queue with the fields that kernels do not use. It is never destroyed: the state of a freed
 * queue, with its scratch and handles, is reused by the next queue. */
typedef struct KmQueueState {
  KmQueue queue;
  pthread_mutex_t lock;     /* also guards `rings` and `capture_states` */
  CUcontext caller_context; /* the caller's context, saved by km_queue_enter */
  bool has_waited;          /* since km_queue_enter */
  int number;
  _Atomic uint64_t generation; /* advances when its queue is freed */
  cudaStream_t own_stream;     /* the queue's stream, unless one is adopted */
  /* Changing the stream needs both locks. No lock is taken under this one, so the pool may take it.
   */
  pthread_mutex_t stream_lock;
  cudaEvent_t ordering_event, pool_event;
  KmRing rings[2];
  struct KmQueueState *capture_states; /* idle capture states, which share this queue's scratch */
  struct KmQueueState *next;           /* in that list */
  struct KmQueueState *next_branch;    /* of a capture state or a branch; null until needed */
} KmQueueState;

typedef struct KmGpu {
  KmPool *pool;
  CUcontext context;                                 /* the primary one */
  KmQueueState default_state;                        /* the default queue's */
  KmQueueState *_Atomic queue_states[KM_MAX_QUEUES]; /* by number */
  _Atomic uint64_t open_queues;                      /* the bit set of the queues that are open */
} KmGpu;

/* Indexed by device_id. An entry is set once, when its GPU has started. */
extern KmGpu *_Atomic km_gpus[KM_MAX_GPUS + 1];

/* Set in a process that was forked after the driver was loaded, where CUDA must not be called. */
extern bool km_is_cuda_forked;

static inline KmStatus km_check_not_forked(void) {
  if (!km_is_cuda_forked) return KM_OK;
  return KM_FAIL(KM_ERR_DEVICE,
                 "this process was forked after CUDA had started, so it cannot use a GPU");
}

/* Retains the primary context, which a started GPU keeps for the life of the process. After a
 * failed start, km_close_context releases it and makes `previous` the thread's context again. */
KmStatus km_open_context(int device_id, CUcontext *context, CUcontext *previous);
void km_close_context(int device_id, CUcontext previous);
/* Makes the GPU's context current, until km_leave_context restores the caller's. */
KmStatus km_enter_context(const KmGpu *gpu, CUcontext *caller_context);
void km_leave_context(const KmGpu *gpu, CUcontext caller_context);

/* km_enter_context, and this thread's stream capture mode is relaxed until km_leave_gpu. In the
 * default mode, an allocation or a wait fails while any thread captures a stream in global mode,
 * as PyTorch does, and invalidates that capture. Calls may be nested. */
KmStatus km_enter_gpu(const KmGpu *gpu, CUcontext *caller_context);
void km_leave_gpu(const KmGpu *gpu, CUcontext caller_context);

/* The status of `call`, made with the GPU's context current. */
#define KM_IN_CONTEXT(gpu, call)                                  \
  __extension__({                                                 \
    CUcontext km_caller_context;                                  \
    KmStatus km_status = km_enter_gpu((gpu), &km_caller_context); \
    if (km_status == KM_OK) {                                     \
      km_status = (call);                                         \
      km_leave_gpu((gpu), km_caller_context);                     \
    }                                                             \
    km_status;                                                    \
  })

/* This function, and those below that take a KmQueueState, need the GPU's context to be current. */
KmStatus km_check_stream(const KmGpu *gpu, cudaStream_t stream);

/* Allocates a state that has only the GPU properties of `model`. */
KmStatus km_create_queue_state(const KmQueueState *model, KmQueueState **result);
/* Creates the stream and the locks. */
KmStatus km_create_queue_stream(KmQueueState *state);
/* The same, and also the scratch, result buffer and events. Call km_destroy_queue_resources after a
 * failure. */
KmStatus km_create_queue_resources(KmQueueState *state);
void km_destroy_queue_resources(const KmQueueState *state);

/* Fails if the owner of the queue's adopted stream is capturing it. That capture would retain
 * addresses that the pool reuses, and an event would extend it to kmat's other streams. The caller
 * holds either lock of `state`. */
KmStatus km_check_adopted_stream(cudaStream_t stream);
static inline KmStatus km_check_queue_not_captured(const KmQueueState *state) {
  if (state->queue.stream == state->own_stream) return KM_OK;
  return km_check_adopted_stream(state->queue.stream);
}

/* These do not take KmQueueState.lock, so other threads can continue to submit. */
KmStatus km_record_queue_event(KmQueueState *state, cudaEvent_t event);
KmStatus km_synchronize_queue(KmQueueState *state);
/* Both order the later work of one stream after the current work of the other. */
KmStatus km_order_stream_after_queue(KmQueueState *state, cudaStream_t waiting_stream);
KmStatus km_order_queue_after_stream(KmQueueState *state, cudaStream_t earlier_stream);

/* km_queue_enter for a given queue. */
KmStatus km_enter_queue_state(const KmGpu *gpu, KmQueueState *state);
static inline int km_get_queue_number(const KmQueue *queue) {
  return ((const KmQueueState *)queue)->number;
}

/* Wait for the open queues in a bit set, or for all queues, and run no deferred check. */
KmStatus km_wait_for_queues(int device_id, uint64_t numbers);
KmStatus km_wait_for_all_queues(void);

/* The number of extra queues and captures. While it is 0, no call reads a thread-local variable. */
extern _Atomic int km_private_queue_count;

extern thread_local KmCuQueue km_selected_queue;

/* The state of this thread's current queue, even during a capture. */
static inline KmQueueState *km_get_current_queue_state(KmGpu *gpu) {
  if (__builtin_expect(!km_private_queue_count, 1) ||
      km_selected_queue.device_id != gpu->default_state.queue.device_id) {
    return &gpu->default_state;
  }
  KmQueueState *state = gpu->queue_states[km_selected_queue.number];
  return state->generation == km_selected_queue.generation ? state : &gpu->default_state;
}

/* Waits for the calling thread's current queues. Later calls report any failure. */
void km_wait_for_current_queues(void);

/* This thread's capture: its private queue, and the blocks of the graph. */
typedef struct KmCapture {
  KmQueueState *state;
  KmGraphAllocations *allocations;
  KmCheckResultReader read_check_result;
  struct KmCaptureResource *resources;
} KmCapture;

extern thread_local KmCapture km_capture;

static inline bool km_is_capturing(void) {
  return __builtin_expect(km_private_queue_count, 0) && km_capture.state;
}

static inline KmStatus km_check_not_capturing(const char *action) {
  return km_is_capturing() ? km_queue_check_not_recording(&km_capture.state->queue, action) : KM_OK;
}

/* Fails unless `device_id` is the GPU on which this thread is capturing. */
KmStatus km_check_capture_device(int device_id);

/* Set before the first copy that can outlast its call. Freeing pinned memory then waits. */
extern atomic_bool km_has_asynchronous_copies;

extern const KmChunkSource km_gpu_chunk_source;

#endif
