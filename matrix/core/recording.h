/* What the front end and the public functions tell a graph that is being recorded. A recording
 * defers its operations, so the front end must report any element that it accesses itself. */
#ifndef KM_MATRIX_CORE_RECORDING_H
#define KM_MATRIX_CORE_RECORDING_H

#include "matrix/core/dense.h"

[[gnu::visibility("hidden")]] extern thread_local bool km_is_thread_recording;

/* Reads no thread-local variable unless some thread has an observer. */
static inline bool km_is_recording(void) {
  return __builtin_expect(__atomic_load_n(&km_storage_observer, __ATOMIC_RELAXED) != nullptr, 0) &&
         km_is_thread_recording;
}

/* Fails during a recording, with "`action` cannot be recorded". */
static inline KmStatus km_check_not_recording(const char *action) {
  return km_is_recording() ? KM_FAIL(KM_ERR_UNSUPPORTED, "%s cannot be recorded", action) : KM_OK;
}

/* Reports that the call uses memory that would be the host's if the Cu types were on a GPU. A
 * recording then rejects the call's next operation, and fails. */
static inline void km_report_host_access(void) {
  km_report_storage_use((KmMemory){}, KM_STORAGE_HOST_READ);
}

/* A public function passes each operand to the first or second function, and each output that it
 * may resize to the third or fourth. */
static inline void km_host_report_operand(const KmDense *) { km_report_host_access(); }
static inline void km_cu_report_operand(const KmDense *d) {
  if (__builtin_expect(!d->data, 0) && d->memory.role <= KM_VIEW) km_accept_empty(d);
}
static inline void km_host_report_resizable_output(void) { km_report_host_access(); }
static inline void km_cu_report_resizable_output(void) {}

/* The host's allocator. */
typedef struct KmHostHeap {
  KmAllocateFn allocate;
  /* Makes *memory the owner of `block` if that has no owner and exactly one reference. */
  bool (*reacquire)(KmBlock *block, KmMemory *memory);
} KmHostHeap;

/* If not null, replaces this thread's host allocations during a recording. */
[[gnu::visibility("hidden")]] extern thread_local KmStatus (*km_host_allocation_observer)(
    const KmHostHeap *heap, size_t bytes, KmMemory *memory, void **data);

#endif
