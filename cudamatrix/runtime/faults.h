/* The host side of the faults that kernels report. */
#ifndef KM_CUDAMATRIX_RUNTIME_FAULTS_H
#define KM_CUDAMATRIX_RUNTIME_FAULTS_H

#include "cudamatrix/runtime/queue.h"

/* After queue.h, which declares the integer types. */
#include "cudamatrix/runtime/fault_record.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Threads whose IDs differ by a multiple of this share a record. */
constexpr int KM_FAULT_RECORD_COUNT = 4096;

/* Sets the error message for a fault's values, and returns its status. */
typedef KmStatus (*KmFaultFormatter)(const int64_t values[KM_FAULT_VALUE_COUNT]);

/* Unique in the process, and not 0. */
uint64_t km_get_thread_id(void);

/* Fills *sink for a kernel on `queue`, which the caller has entered. The calling thread receives
 * the kernel's fault when it next waits for the GPU or calls km_error(). */
KmStatus km_open_fault_sink(const KmQueue *queue, KmFaultFormatter formatter, KmFaultSink *sink);

/* The flags of the queue's GPU. */
KmDeviceFlags *km_get_device_flags(const KmQueue *queue);

/* The KM_FAULT_RECORD_COUNT records of the current GPU. */
KmStatus km_get_fault_table(KmFaultRecord **records);

#ifdef __cplusplus
}
#endif
#endif
