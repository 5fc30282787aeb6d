/* The recording of a KmGraph. */
#ifndef KM_CUDAMATRIX_RUNTIME_RECORDING_H
#define KM_CUDAMATRIX_RUNTIME_RECORDING_H

#include <kmat/graph.h>

#include "cudamatrix/runtime/pool/pool.h"
#include "matrix/graph/host_blocks.h"
#include "matrix/graph/observer.h"

typedef struct KmRecording {
  KmGraphBody body;
  void *user;
  int device_id;
  KmTrace trace;
  KmHostBlocks host_blocks; /* on the CPU */
  /* On a GPU: the executable graph, and the memory that it uses. */
  struct CUgraphExec_st *executable;
  KmGraphAllocations allocations;
  struct KmCaptureResource *resources;
  struct KmQueueState *capture_queue;           /* the queue on which it was recorded */
  KmStatus (*read_check_result)(int device_id); /* set if a kernel in it checks indexes */
  uint64_t thread_id;                           /* the thread to which those kernels report */
} KmRecording;

/* Calls the body, and fails if a call in it does. */
KmStatus km_run_graph_body(const KmRecording *recording);
/* Completes a recording that has only its body, user and device_id, and does the body's work once.
 * km_discard_recording must follow, even after a failure. */
KmStatus km_record_graph_body(KmRecording *recording);
/* Whether a replay on this thread has the same effect as a call of the body, apart from scalars. */
bool km_is_recording_current(const KmRecording *recording);
KmStatus km_replay_recording(const KmRecording *recording);
void km_discard_recording(KmRecording *recording);

/* Calls the body, and sets `trace` to its optimized operations. */
KmStatus km_trace_graph_body(KmRecording *recording, const KmGraphMemory *memory);

/* Calls km_trace_graph_body and sets `executable`. It runs none of the work. */
KmStatus km_gpu_capture_graph(KmRecording *recording, const KmGraphMemory *memory);
/* False if the graph's kernels report index errors to another thread. */
bool km_gpu_can_replay(const KmRecording *recording);
KmStatus km_gpu_replay_graph(const KmRecording *recording);
/* Destroys `executable`, if there is one, and `resources`. */
void km_gpu_discard_graph(KmRecording *recording);

/* Makes the graph that this thread is capturing own `resource`. It calls `destroy` when it has been
 * discarded and its replays have finished. */
KmStatus km_gpu_add_capture_resource(void *resource, void (*destroy)(void *resource));

#endif
