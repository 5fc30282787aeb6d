/* Delivers the faults that kernels report to the threads that submitted them. */
#include "cudamatrix/runtime/faults.h"

#include "cudamatrix/runtime/cuda/state.h"

/* By device ID. An entry is set before the first kernel that can report. */
static KmFaultRecord *_Atomic fault_tables[KM_MAX_GPUS + 1];

uint64_t km_get_thread_id(void) {
  static atomic_uint_fast64_t thread_count;
  static thread_local uint64_t thread_id;
  if (!thread_id) thread_id = ++thread_count;
  return thread_id;
}

KmDeviceFlags *km_get_device_flags(const KmQueue *queue) {
  return &km_gpus[queue->device_id]->default_state.queue.result_buffer->flags;
}

static KmFaultRecord *get_thread_record(int device_id) {
  return fault_tables[device_id] + km_get_thread_id() % KM_FAULT_RECORD_COUNT;
}

/* Copies this thread's record to *fault, and clears it if it holds a fault of this thread. */
static KmStatus take_fault(KmQueue *queue, KmFaultRecord *fault) {
  const char *action = "reading the result of an index check";
  KmFaultRecord *record = get_thread_record(queue->device_id);
  KM_TRY(km_check_cuda(
      cudaMemcpyAsync(fault, record, sizeof *fault, cudaMemcpyDeviceToHost, queue->stream),
      action));
  KM_TRY(km_queue_wait(queue));
  if (fault->thread_id != km_get_thread_id()) return KM_OK;
  KM_TRY(km_check_cuda(cudaMemsetAsync(record, 0, sizeof *record, queue->stream), action));
  return km_queue_wait(queue); /* the next check may run on another queue */
}

/* A KmCheckResultReader: the thread's kernels have finished. */
static KmStatus read_fault(int device_id) {
  if (!km_get_device_flags(&km_gpus[device_id]->default_state.queue)->has_fault) return KM_OK;
  KmQueue *queue;
  KM_TRY(km_queue_enter(device_id, &queue));
  KmFaultRecord fault = {};
  KM_TRY(km_queue_leave(queue, take_fault(queue, &fault)));
  if (fault.thread_id != km_get_thread_id()) return KM_OK;
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): km_open_fault_sink stored the pointer */
  const KmStatus status = ((KmFaultFormatter)fault.formatter)(fault.values);
  km_add_error_context("in an earlier call on GPU %d", device_id - 1);
  return status;
}

KmStatus km_open_fault_sink(const KmQueue *queue, KmFaultFormatter formatter, KmFaultSink *sink) {
  if (!fault_tables[queue->device_id]) {
    KmFaultRecord *records;
    KM_TRY(km_get_fault_table(&records));
    fault_tables[queue->device_id] = records;
  }
  *sink = (KmFaultSink){get_thread_record(queue->device_id), &km_get_device_flags(queue)->has_fault,
                        km_get_thread_id(), (uintptr_t)formatter};
  km_queue_expect_check_result(queue, read_fault);
  return KM_OK;
}
