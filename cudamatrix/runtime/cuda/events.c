/* Events, and the order between kmat's queues and other libraries' streams. */
#include "cudamatrix/runtime/cuda/state.h"

static KmStatus record_event(KmGpu *gpu, KmCuEvent *event) {
  if (!event->event) {
    cudaEvent_t result;
    KM_TRY(km_check_cuda(cudaEventCreateWithFlags(&result, cudaEventDisableTiming),
                         "creating an event"));
    *event = (KmCuEvent){result, gpu->default_state.queue.device_id};
  }
  return km_record_queue_event(km_get_current_queue_state(gpu), event->event);
}

KmStatus km_gpu_record_event(int device_id, KmCuEvent *event) {
  KmGpu *gpu = km_gpus[device_id];
  KmCuEvent result = event->device_id == device_id ? *event : (KmCuEvent){0};
  const KmStatus status = KM_IN_CONTEXT(gpu, record_event(gpu, &result));
  if (result.event && result.event != event->event) {
    if (event->event) km_gpu_free_event(event);
    *event = result;
  }
  return status;
}

KmStatus km_gpu_enqueue_event_wait(int device_id, const KmCuEvent *event) {
  KmQueue *queue;
  KM_TRY(km_queue_enter(device_id, &queue));
  const cudaError_t error = cudaStreamWaitEvent(queue->stream, event->event, 0);
  return km_queue_leave(queue, km_check_cuda(error, "making the queue wait for an event"));
}

static KmStatus query_event(cudaEvent_t event, bool should_wait, bool *is_done) {
  const cudaError_t error = should_wait ? cudaEventSynchronize(event) : cudaEventQuery(event);
  *is_done = error != cudaErrorNotReady;
  return *is_done ? km_check_cuda(error, "waiting for an event") : KM_OK;
}

KmStatus km_gpu_query_event(const KmCuEvent *event, bool should_wait, bool *is_done) {
  return KM_IN_CONTEXT(km_gpus[event->device_id], query_event(event->event, should_wait, is_done));
}

void km_gpu_free_event(const KmCuEvent *event) {
  KM_IN_CONTEXT(km_gpus[event->device_id],
                km_check_cuda(cudaEventDestroy(event->event), "freeing an event"));
}

KmStatus km_gpu_get_stream(int device_id, struct CUstream_st **stream) {
  KmQueue *queue;
  KM_TRY(km_queue_enter(device_id, &queue));
  *stream = queue->stream;
  if (!queue->recording) km_pool_expose_queue(km_gpus[device_id]->pool, km_get_queue_number(queue));
  return km_queue_leave(queue, KM_OK);
}

KmStatus km_gpu_order_consumer_stream(int device_id, struct CUstream_st *stream) {
  KmGpu *gpu = km_gpus[device_id];
  return KM_IN_CONTEXT(gpu, km_order_stream_after_queue(km_get_current_queue_state(gpu), stream));
}

static KmStatus wait_unless_captured(KmQueueState *state, cudaStream_t stream) {
  enum cudaStreamCaptureStatus capture_status;
  KM_TRY(km_check_cuda(cudaStreamIsCapturing(stream, &capture_status),
                       "querying a stream's capture status"));
  return capture_status == cudaStreamCaptureStatusNone ? km_order_queue_after_stream(state, stream)
                                                       : KM_OK;
}

/* The default queue waits for `stream`, because the pool can wait only for queues. */
void km_gpu_track_consumer_stream(KmMemory memory, struct CUstream_st *stream) {
  KmGpu *gpu = km_gpus[memory.device_id];
  /* This thread may not be the consumer's. The legacy stream waits for every per-thread stream. */
  if (stream == cudaStreamPerThread) stream = cudaStreamLegacy;
  KM_IN_CONTEXT(gpu, wait_unless_captured(&gpu->default_state, stream));
  km_pool_track_retained_use(memory.block, 0);
}
