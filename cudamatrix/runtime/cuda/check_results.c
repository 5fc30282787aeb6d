/* The queues that have kernel checks whose results a thread has not yet read. */
#include "cudamatrix/runtime/cuda/state.h"

static thread_local struct {
  KmCheckResultReader read;
  uint64_t gpus;   /* bit n: GPU n may have a fault of this thread */
  uint64_t queues; /* the bit set of queue numbers, on any of those GPUs */
} unread;

static KmStatus read_check_result(int device_id) {
  KM_TRY(km_wait_for_queues(device_id, unread.queues));
  unread.gpus &= ~(UINT64_C(1) << (device_id - 1));
  if (!unread.gpus) unread.queues = 0;
  return unread.read(device_id);
}

static KmStatus read_check_results(void) {
  KmStatus status = KM_OK;
  while (unread.gpus && status == KM_OK && !km_is_capturing()) {
    status = read_check_result(__builtin_ctzll(unread.gpus) + 1);
  }
  if (unread.gpus) km_defer_check(read_check_results);
  return status;
}

void km_queue_expect_check_result(const KmQueue *queue, KmCheckResultReader read) {
  if (queue->recording) {
    km_capture.read_check_result = read;
    return;
  }
  unread.read = read;
  unread.gpus |= UINT64_C(1) << (queue->device_id - 1);
  unread.queues |= UINT64_C(1) << km_get_queue_number(queue);
  km_defer_check(read_check_results);
}
