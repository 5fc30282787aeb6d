/* Opening and closing extra queues, and each thread's selected queue. */
#include <stdlib.h>

#include "cudamatrix/runtime/cuda/state.h"
#include "matrix/graph/observer.h"

_Atomic int km_private_queue_count;
thread_local KmCuQueue km_selected_queue;

/* Guards the opening and closing of queues on every GPU. */
static pthread_mutex_t queue_table_lock = PTHREAD_MUTEX_INITIALIZER;

static void set_stream(KmQueueState *state, cudaStream_t stream) {
  pthread_mutex_lock(&state->lock);
  pthread_mutex_lock(&state->stream_lock);
  /* A graph that was recorded here may be running on the old stream, and using the scratch. */
  if (stream != state->queue.stream &&
      cudaEventRecord(state->ordering_event, state->queue.stream) == 0) {
    cudaStreamWaitEvent(stream, state->ordering_event, 0);
  }
  state->queue.stream = stream;
  pthread_mutex_unlock(&state->stream_lock);
  pthread_mutex_unlock(&state->lock);
}

static KmStatus acquire_queue_state(KmGpu *gpu, KmQueueState **result) {
  if (gpu->open_queues == UINT64_MAX) {
    return KM_FAIL(KM_ERR_UNSUPPORTED, "a GPU can have at most %d extra queues at a time",
                   KM_MAX_QUEUES - 1);
  }
  const int number = __builtin_ctzll(~gpu->open_queues);
  if (!gpu->queue_states[number]) {
    KmQueueState *state;
    KM_TRY(km_create_queue_state(&gpu->default_state, &state));
    state->number = number;
    const KmStatus status = km_create_queue_resources(state);
    if (status != KM_OK) {
      km_destroy_queue_resources(state);
      free(state);
      return status;
    }
    gpu->queue_states[number] = state;
  }
  *result = gpu->queue_states[number];
  return KM_OK;
}

static void track_block(KmMemory memory) {
  km_pool_track_use(memory, km_get_current_queue_state(km_gpus[memory.device_id])->number);
}

static KmStatus close_queue(KmGpu *gpu, KmQueueState *state) {
  const KmStatus status = km_synchronize_queue(state);
  state->generation++;
  km_pool_close_queue(gpu->pool, state->number);
  set_stream(state, state->own_stream);
  gpu->open_queues &= ~(UINT64_C(1) << state->number);
  km_end_block_tracking();
  km_private_queue_count--;
  return status;
}

static KmStatus open_queue(KmGpu *gpu, cudaStream_t adopted_stream, KmCuQueue *queue) {
  if (adopted_stream) KM_TRY(km_check_stream(gpu, adopted_stream));
  KmQueueState *state;
  KM_TRY(acquire_queue_state(gpu, &state));
  if (adopted_stream) set_stream(state, adopted_stream);
  gpu->open_queues |= UINT64_C(1) << state->number;
  km_private_queue_count++;
  km_begin_block_tracking(track_block);
  km_pool_open_queue(gpu->pool, state->number);
  /* The default queue may still be using blocks that the pool recycled before this queue was
   * opened. */
  const KmStatus status = km_order_stream_after_queue(&gpu->default_state, state->queue.stream);
  if (status != KM_OK) {
    close_queue(gpu, state);
    return status;
  }
  if (adopted_stream) km_pool_expose_queue(gpu->pool, state->number);
  *queue = (KmCuQueue){state->queue.device_id, state->number, state->generation};
  return KM_OK;
}

KmStatus km_gpu_open_queue(int device_id, bool should_adopt, struct CUstream_st *stream,
                           KmCuQueue *queue) {
  KM_TRY(km_check_not_forked());
  if (stream == cudaStreamPerThread) {
    return KM_FAIL(
        KM_ERR_ARGUMENT,
        "stream is cudaStreamPerThread; expected a stream that is the same on every thread");
  }
  if (should_adopt && !stream) stream = cudaStreamLegacy;
  KmGpu *gpu = km_gpus[device_id];
  pthread_mutex_lock(&queue_table_lock);
  const KmStatus status = KM_IN_CONTEXT(gpu, open_queue(gpu, stream, queue));
  pthread_mutex_unlock(&queue_table_lock);
  return status;
}

/* NULL unless the queue is open. */
static KmQueueState *find_queue_state(const KmCuQueue *queue) {
  if (queue->device_id < 1 || queue->device_id > KM_MAX_GPUS || queue->number < 1 ||
      queue->number >= KM_MAX_QUEUES || !km_gpus[queue->device_id]) {
    return nullptr;
  }
  KmQueueState *state = km_gpus[queue->device_id]->queue_states[queue->number];
  return state && state->generation == queue->generation ? state : nullptr;
}

KmStatus km_gpu_close_queue(const KmCuQueue *queue) {
  if (km_is_cuda_forked || !find_queue_state(queue)) return KM_OK;
  KM_TRY(km_check_not_capturing("freeing a queue"));
  /* The long wait precedes the lock. If it fails, so does the second wait, which reports it. */
  km_wait_for_queues(queue->device_id, UINT64_C(1) << queue->number);
  KmGpu *gpu = km_gpus[queue->device_id];
  pthread_mutex_lock(&queue_table_lock);
  KmQueueState *state = find_queue_state(queue);
  const KmStatus status = state ? KM_IN_CONTEXT(gpu, close_queue(gpu, state)) : KM_OK;
  pthread_mutex_unlock(&queue_table_lock);
  return status;
}

static KmStatus check_open(const KmCuQueue *queue) {
  KM_TRY(km_check_not_forked());
  return find_queue_state(queue)
             ? KM_OK
             : KM_FAIL(KM_ERR_ARGUMENT, "queue has been freed; expected an open queue");
}

KmStatus km_gpu_select_queue(const KmCuQueue *queue) {
  if (queue->device_id != KM_HOST) KM_TRY(check_open(queue));
  km_selected_queue = *queue;
  return KM_OK;
}

KmCuQueue km_gpu_get_current_queue(void) {
  return find_queue_state(&km_selected_queue) ? km_selected_queue : (KmCuQueue){0};
}

KmStatus km_gpu_wait_queue(int device_id, const KmCuQueue *queue) {
  if (queue->device_id != KM_HOST) KM_TRY(check_open(queue));
  KM_TRY(km_wait_for_queues(device_id, UINT64_C(1) << queue->number));
  return km_run_deferred_check();
}
