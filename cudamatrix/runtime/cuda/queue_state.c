/* Creation of queue states, and ordering between queues. */
#include <stdlib.h>

#include "cudamatrix/runtime/cuda/probe.h"
#include "cudamatrix/runtime/cuda/state.h"

static KmStatus create_event(cudaEvent_t *event) {
  return km_check_cuda(cudaEventCreateWithFlags(event, cudaEventDisableTiming),
                       "creating an event");
}

KmStatus km_create_queue_stream(KmQueueState *state) {
  pthread_mutex_init(&state->lock, nullptr);
  pthread_mutex_init(&state->stream_lock, nullptr);
  /* Non-blocking, so that kmat and a user of CUDA's default stream do not wait for each other. */
  KM_TRY(km_check_cuda(cudaStreamCreateWithFlags(&state->own_stream, cudaStreamNonBlocking),
                       "creating a stream"));
  state->queue.stream = state->own_stream;
  return KM_OK;
}

KmStatus km_create_queue_resources(KmQueueState *state) {
  KmQueue *queue = &state->queue;
  const size_t counter_bytes = KM_QUEUE_COUNTER_COUNT * sizeof(unsigned);
  KM_TRY(km_check_cuda(cudaMalloc(&queue->scratch, KM_QUEUE_SCRATCH_BYTES + counter_bytes),
                       "allocating a queue's scratch memory"));
  queue->counters = (unsigned *)((char *)queue->scratch + KM_QUEUE_SCRATCH_BYTES);
  KM_TRY(km_check_cuda(
      cudaHostAlloc((void **)&queue->result_buffer, sizeof(KmResultBuffer), cudaHostAllocMapped),
      "allocating a queue's result_buffer"));
  *queue->result_buffer = (KmResultBuffer){0};
  KM_TRY(create_event(&state->ordering_event));
  KM_TRY(create_event(&state->pool_event));
  KM_TRY(km_create_queue_stream(state));
  const KmStatus status = km_clear_queue_counters(queue);
  if (status != KM_OK) {
    km_add_error_context("kmat may need building with -Dgpu_arch=%d", queue->capability);
  }
  return status;
}

void km_destroy_queue_resources(const KmQueueState *state) {
  if (state->own_stream) cudaStreamDestroy(state->own_stream);
  if (state->ordering_event) cudaEventDestroy(state->ordering_event);
  if (state->pool_event) cudaEventDestroy(state->pool_event);
  if (state->queue.result_buffer) cudaFreeHost(state->queue.result_buffer);
  if (state->queue.scratch) cudaFree(state->queue.scratch);
}

KmStatus km_create_queue_state(const KmQueueState *model, KmQueueState **result) {
  *result = calloc(1, sizeof **result);
  if (!*result) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for a queue");
  (*result)->queue = (KmQueue){.device_id = model->queue.device_id,
                               .multiprocessors = model->queue.multiprocessors,
                               .capability = model->queue.capability,
                               .shared_bytes = model->queue.shared_bytes};
  return KM_OK;
}

KmStatus km_check_adopted_stream(cudaStream_t stream) {
  enum cudaStreamCaptureStatus capture_status;
  KM_TRY(km_check_cuda(cudaStreamIsCapturing(stream, &capture_status),
                       "querying the adopted stream's capture status"));
  if (capture_status == cudaStreamCaptureStatusNone) return KM_OK;
  return KM_FAIL(
      KM_ERR_UNSUPPORTED,
      "the adopted stream %p is being captured; use km_graph_record to record kmat calls",
      (void *)stream);
}

KmStatus km_record_queue_event(KmQueueState *state, cudaEvent_t event) {
  pthread_mutex_lock(&state->stream_lock);
  KmStatus status = km_check_queue_not_captured(state);
  if (status == KM_OK) {
    status = km_check_cuda(cudaEventRecord(event, state->queue.stream), "recording an event");
  }
  pthread_mutex_unlock(&state->stream_lock);
  return status;
}

/* Threads may share `ordering_event`: recording it again only moves it later. */
KmStatus km_order_stream_after_queue(KmQueueState *state, cudaStream_t waiting_stream) {
  KM_TRY(km_record_queue_event(state, state->ordering_event));
  return km_check_cuda(cudaStreamWaitEvent(waiting_stream, state->ordering_event, 0),
                       "ordering two streams");
}

KmStatus km_order_queue_after_stream(KmQueueState *state, cudaStream_t earlier_stream) {
  cudaEvent_t event;
  KM_TRY(create_event(&event));
  cudaError_t error = cudaEventRecord(event, earlier_stream);
  if (error == cudaSuccess) error = cudaStreamWaitEvent(state->queue.stream, event, 0);
  cudaEventDestroy(event);
  return km_check_cuda(error, "ordering two streams");
}

KmStatus km_synchronize_queue(KmQueueState *state) {
  const char *action = "waiting for the GPU";
  if (state->number == 0) return km_check_cuda(cudaStreamSynchronize(state->own_stream), action);
  /* Waits for an event, because another thread may free the queue and its stream meanwhile. */
  KM_TRY(km_record_queue_event(state, state->ordering_event));
  return km_check_cuda(cudaEventSynchronize(state->ordering_event), action);
}

static KmStatus wait_for_each_queue(const KmGpu *gpu, uint64_t numbers) {
  for (; numbers; numbers &= numbers - 1) {
    KM_TRY(km_synchronize_queue(gpu->queue_states[__builtin_ctzll(numbers)]));
  }
  return KM_OK;
}

KmStatus km_wait_for_queues(int device_id, uint64_t numbers) {
  const KmGpu *gpu = km_gpus[device_id];
  return KM_IN_CONTEXT(gpu, wait_for_each_queue(gpu, numbers & gpu->open_queues));
}

KmStatus km_wait_for_all_queues(void) {
  for (int device_id = 1; device_id <= KM_MAX_GPUS; device_id++) {
    if (km_gpus[device_id]) KM_TRY(km_wait_for_queues(device_id, UINT64_MAX));
  }
  return KM_OK;
}
