/* A queue: one in-order stream on one GPU, with the resources that its kernels need. It is locked
 * between km_queue_enter and km_queue_leave. */
#ifndef KM_CUDAMATRIX_RUNTIME_QUEUE_H
#define KM_CUDAMATRIX_RUNTIME_QUEUE_H

#include <cuda_runtime_api.h>

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

constexpr int KM_QUEUE_SCRATCH_BYTES = 4 << 20;
constexpr int KM_QUEUE_COUNTER_COUNT = 4096;

/* Mapped host memory that kernels write, and the host reads without a CUDA call. */
typedef struct KmDeviceFlags {
  volatile uint64_t has_fault; /* some kernel has reported a fault; never cleared */
  const void
      *volatile stale_hint_data; /* an index array whose KmIndexBounds a kernel found wrong */
} KmDeviceFlags;

/* Mapped host memory in which a kernel returns two doubles with km_write_result. Each word contains
 * half of a double and the low half of sequence_number, so the writes need no fence. */
typedef struct KmResultBuffer {
  uint64_t words[4];
  KmDeviceFlags flags; /* all queues of a GPU use those of its default queue */
} KmResultBuffer;

/* The operation groups that keep state in each queue. */
typedef enum KmQueueSlot {
  KM_SLOT_GEMM,
  KM_SLOT_FFT,
  KM_SLOT_LINALG,
  KM_QUEUE_SLOT_COUNT
} KmQueueSlot;

typedef struct KmQueue {
  cudaStream_t stream;
  int device_id;
  int multiprocessors;
  int capability;     /* 90 for compute capability 9.0 */
  int shared_bytes;   /* the maximum shared memory of a thread block */
  void *scratch;      /* KM_QUEUE_SCRATCH_BYTES, for use within one call */
  unsigned *counters; /* KM_QUEUE_COUNTER_COUNT zeros, which each kernel must restore */
  KmResultBuffer *result_buffer;
  uint64_t sequence_number; /* the latest that was issued */
  bool recording;           /* the stream is being captured as a graph */
  /* NULL until its group sets it, with the queue entered. This struct is reused and never
   * destroyed, but its stream may change between calls. A capture has its own queue, which shares
   * the scratch and counters of the queue on which the graph is launched. */
  void *state[KM_QUEUE_SLOT_COUNT];
} KmQueue;

/* Locks the calling thread's queue on the GPU `device_id`, and makes that GPU current. It is not
 * reentrant, but device memory may be allocated and released while the queue is locked. */
KmStatus km_queue_enter(int device_id, KmQueue **queue);
/* Undoes km_queue_enter and returns `status`. If the queue was waited for, and `status` is KM_OK,
 * it returns the result of the thread's deferred check instead. */
KmStatus km_queue_leave(KmQueue *queue, KmStatus status);

/* Fails during a recording, with "`action` cannot be recorded". */
KmStatus km_queue_check_not_recording(const KmQueue *queue, const char *action);
/* Waits for all queued work. Fails during a recording. */
KmStatus km_queue_wait(KmQueue *queue);

/* Issues a new sequence_number for result_buffer. Fails during a recording. */
KmStatus km_queue_expect_result(KmQueue *queue, uint64_t *sequence_number);
/* Waits until result_buffer contains the latest sequence_number, or the stream fails. */
KmStatus km_queue_receive_result(KmQueue *queue, double value[2]);

/* Reads the result of the checks that this thread's kernels made on a GPU. */
typedef KmStatus (*KmCheckResultReader)(int device_id);
/* Makes this thread call `read` at its next wait, after `queue` has finished. During a recording,
 * this takes effect after each replay instead. */
void km_queue_expect_check_result(const KmQueue *queue, KmCheckResultReader read);

/* KM_OK, or a failure that names `action` and CUDA's reason. */
KmStatus km_check_cuda(cudaError_t error, const char *action);

#ifdef __cplusplus
}
#endif
#endif
