/* The observers of operations and storage. They are installed only while a graph is being recorded
 * or an extra queue exists, and they pass each block that a call uses to that graph or queue. */
#ifndef KM_MATRIX_GRAPH_OBSERVER_H
#define KM_MATRIX_GRAPH_OBSERVER_H

#include "matrix/core/recording.h"
#include "matrix/graph/graph_memory.h"
#include "matrix/graph/inputs.h"

/* What a thread's calls did during a recording. */
typedef struct KmTrace {
  KmOperationList operations;
  KmGraphInputs inputs;
  bool has_empty_operand; /* it has no block, so a later resize is undetectable */
  bool is_eager;          /* see km_make_recording_eager; every operation has then been run */
} KmTrace;

/* Starts to append this thread's operations to *trace, without running them. The stack below
 * `stack_base` belongs to the body, so a replay cannot use it. */
void km_begin_recording(KmTrace *trace, int device_id, const KmGraphMemory *memory,
                        const void *stack_base);
/* Returns body_status, or else fails if the body did something that cannot be recorded. */
KmStatus km_end_recording(KmStatus body_status);

/* For a body that does work of its own between kmat's calls. Runs the operations recorded so far,
 * and makes each later one run when it is submitted. Does nothing outside a recording. */
KmStatus km_make_recording_eager(void);
/* Makes the recording, if there is one, depend on *value. */
KmStatus km_record_scalar(const double *value);

/* Until the matching km_end_block_tracking, every thread passes each GPU block to `track` before it
 * uses the block, unless a graph retains the block instead. `track` is the same in every call. */
void km_begin_block_tracking(void (*track)(KmMemory memory));
void km_end_block_tracking(void);

#endif
