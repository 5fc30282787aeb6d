/* Entering, leaving and waiting for queues. */
#include <string.h>

#include "cudamatrix/runtime/cuda/state.h"

static KmQueueState *get_queue_state(KmQueue *queue) { return (KmQueueState *)queue; }

KmStatus km_check_capture_device(int device_id) {
  const int capture_device_id = km_capture.state->queue.device_id;
  if (device_id == capture_device_id) return KM_OK;
  return KM_FAIL(KM_ERR_UNSUPPORTED, "work on GPU %d cannot be recorded in a graph for GPU %d",
                 device_id - 1, capture_device_id - 1);
}

static inline KmStatus enter_queue_state(const KmGpu *gpu, KmQueueState *state) {
  CUcontext caller_context;
  KM_TRY(km_enter_gpu(gpu, &caller_context));
  pthread_mutex_lock(&state->lock);
  state->caller_context = caller_context;
  state->has_waited = false;
  return KM_OK;
}

KmStatus km_enter_queue_state(const KmGpu *gpu, KmQueueState *state) {
  return enter_queue_state(gpu, state);
}

KmStatus km_queue_enter(int device_id, KmQueue **queue) {
  KmGpu *gpu = km_gpus[device_id];
  KmQueueState *state = km_get_current_queue_state(gpu);
  if (km_is_capturing()) {
    KM_TRY(km_check_capture_device(device_id));
    state = km_capture.state;
  }
  *queue = &state->queue;
  KM_TRY(enter_queue_state(gpu, state));
  const KmStatus status = km_check_queue_not_captured(state);
  return status == KM_OK ? KM_OK : km_queue_leave(*queue, status);
}

KmStatus km_queue_leave(KmQueue *queue, KmStatus status) {
  KmQueueState *state = get_queue_state(queue);
  const bool has_waited = state->has_waited;
  CUcontext caller_context = state->caller_context;
  pthread_mutex_unlock(&state->lock);
  km_leave_gpu(km_gpus[queue->device_id], caller_context);
  return has_waited && status == KM_OK ? km_run_deferred_check() : status;
}

KmStatus km_queue_check_not_recording(const KmQueue *queue, const char *action) {
  return queue->recording ? KM_FAIL(KM_ERR_UNSUPPORTED, "%s cannot be recorded", action) : KM_OK;
}

KmStatus km_queue_wait(KmQueue *queue) {
  KM_TRY(km_queue_check_not_recording(queue, "a wait for the GPU"));
  get_queue_state(queue)->has_waited = true;
  return km_check_cuda(cudaStreamSynchronize(queue->stream), "waiting for the GPU");
}

KmStatus km_queue_expect_result(KmQueue *queue, uint64_t *sequence_number) {
  KM_TRY(km_queue_check_not_recording(queue, "a scalar result"));
  *sequence_number = ++queue->sequence_number;
  return KM_OK;
}

static bool has_result(const KmQueue *queue) {
  for (int i = 0; i < 4; i++) {
    if (__atomic_load_n(&queue->result_buffer->words[i], __ATOMIC_ACQUIRE) >> 32 !=
        (uint32_t)queue->sequence_number)
      return false;
  }
  return true;
}

KmStatus km_queue_receive_result(KmQueue *queue, double value[2]) {
  /* Polling sees a short kernel's result microseconds before the stream completes. After about 100
   * us that gain is small, and CUDA's wait also detects a kernel that has failed. */
  constexpr int MAX_POLL_COUNT = 1 << 18;
  for (int poll_count = 0; poll_count < MAX_POLL_COUNT && !has_result(queue); poll_count++)
    continue;
  if (!has_result(queue)) KM_TRY(km_queue_wait(queue));
  if (!has_result(queue))
    return KM_FAIL(KM_ERR_DEVICE, "a kernel finished without writing its result");
  get_queue_state(queue)->has_waited = true;
  for (int i = 0; i < 2; i++) {
    const uint64_t *halves = &queue->result_buffer->words[2 * i];
    const uint64_t bits = halves[1] << 32 | (uint32_t)halves[0];
    memcpy(&value[i], &bits, sizeof bits);
  }
  return KM_OK;
}

KmStatus km_wait_for_gpus(void) {
  if (km_is_cuda_forked) return KM_OK; /* nothing can have been queued here */
  KM_TRY(km_wait_for_all_queues());
  return km_run_deferred_check();
}

void km_wait_for_current_queues(void) {
  if (km_is_capturing() || km_is_cuda_forked) return;
  for (int device_id = 1; device_id <= KM_MAX_GPUS; device_id++) {
    KmGpu *gpu = km_gpus[device_id];
    if (gpu) km_wait_for_queues(device_id, UINT64_C(1) << km_get_current_queue_state(gpu)->number);
  }
}
