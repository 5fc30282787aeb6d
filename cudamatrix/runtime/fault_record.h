/* How a kernel reports an invalid index to the host thread that submitted it. NVRTC reads this file
 * too, so it includes nothing. */
#ifndef KM_CUDAMATRIX_RUNTIME_FAULT_RECORD_H
#define KM_CUDAMATRIX_RUNTIME_FAULT_RECORD_H

constexpr int KM_FAULT_VALUE_COUNT = 6;

/* The first fault of a host thread's kernels on one GPU, in that GPU's memory. */
typedef struct KmFaultRecord {
  uint64_t thread_id; /* 0 for no fault */
  uint64_t formatter; /* the host address of the KmFaultFormatter for `values` */
  int64_t values[KM_FAULT_VALUE_COUNT];
  /* A user kernel reads read_target, which is zero, and writes write_target, instead of an
   * out-of-range element. */
  alignas(16) char read_target[16], write_target[16];
} KmFaultRecord;

/* A kernel's argument. */
typedef struct KmFaultSink {
  KmFaultRecord *record;
  volatile uint64_t *has_fault; /* in mapped host memory */
  uint64_t thread_id, formatter;
} KmFaultSink;

#ifdef __CUDACC__
static __device__ __forceinline__ void km_report_fault(
    const KmFaultSink &sink, const int64_t (&values)[KM_FAULT_VALUE_COUNT]) {
  KmFaultRecord *record = sink.record;
  if (atomicExch((unsigned long long *)&record->thread_id, sink.thread_id) == sink.thread_id)
    return;
  record->formatter = sink.formatter;
#pragma unroll
  for (int i = 0; i < KM_FAULT_VALUE_COUNT; i++) record->values[i] = values[i];
  *sink.has_fault = 1;
}
#endif

#endif
