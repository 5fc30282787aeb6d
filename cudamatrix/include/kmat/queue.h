/* Queues and events, which let transfers overlap with computation, and access to CUDA streams.
 *
 * The work of one queue runs in order. Only events order the work of two queues. Freeing needs no
 * ordering: an object may be freed at any time, on any thread, even while queues use it. On the CPU
 * all work is complete when its call returns, and these functions do nothing. */
#ifndef KMAT_QUEUE_H
#define KMAT_QUEUE_H

#include <kmat/status.h>

KM_BEGIN_DECLS

/* Pointers to these are a cudaStream_t and a cudaEvent_t. */
struct CUstream_st;
struct CUevent_st;

/* A zeroed struct, or a null pointer, means the default queue. The fields are private. */
typedef struct KmCuQueue {
  int device_id, number;
  uint64_t generation;
} KmCuQueue;

/* Sets *queue to a new queue on the selected device, which can have up to 63. Its work starts after
 * all the work submitted to the default queue so far. */
KmStatus km_cu_queue_create(KmCuQueue *queue);
/* The same, on the caller's stream, which must remain valid until km_cu_queue_free. NULL and
 * cudaStreamLegacy both mean CUDA's legacy default stream. */
KmStatus km_cu_queue_adopt(KmCuQueue *queue, struct CUstream_st *stream);
/* Waits for the queue's work, frees it and zeroes the struct. Threads that had selected it revert
 * to the default queue. Does nothing to the default queue, or to one that has been freed. */
KmStatus km_cu_queue_free(KmCuQueue *queue);

/* Submits this thread's later calls to `queue`. Calls on other devices use their default queues. */
KmStatus km_cu_queue_select(const KmCuQueue *queue);
/* This thread's selected queue, which can be selected again later. */
KmCuQueue km_cu_queue_current(void);
/* Waits for the queue's work, and reports its failures. */
KmStatus km_cu_queue_synchronize(const KmCuQueue *queue);

/* The stream of this thread's current queue on the selected device, for launching kernels in order
 * with kmat's calls. It is NULL on the CPU, and after a failure. In the body of km_graph_record it
 * is the stream that is being recorded. */
struct CUstream_st *km_cu_stream(void);

/* A position in a queue. A zeroed struct is a complete event. The fields are private. */
typedef struct KmCuEvent {
  struct CUevent_st *event;
  int device_id;
} KmCuEvent;

/* Moves the event to the current end of this thread's current queue. */
KmStatus km_cu_event_record(KmCuEvent *event);
/* Makes the current queue's later work wait until the event, as last recorded, is complete. The
 * host does not wait. */
KmStatus km_cu_queue_wait_event(const KmCuEvent *event);
/* Waits on the host until the event is complete. */
KmStatus km_cu_event_synchronize(const KmCuEvent *event);
/* Whether the event is complete. It is also true after a failure, so that a polling loop ends. */
bool km_cu_event_is_done(const KmCuEvent *event);
/* Frees the event and zeroes the struct. Queued waits for it remain. Does nothing to NULL. */
void km_cu_event_free(KmCuEvent *event);

KM_END_DECLS
#endif
