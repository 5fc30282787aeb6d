/* The interface to CUDA. cuda/ implements it, and no_gpu.c does in a build without CUDA.
 * `device_id` is a GPU's number plus one. */
#ifndef KM_CUDAMATRIX_RUNTIME_GPU_H
#define KM_CUDAMATRIX_RUNTIME_GPU_H

#include <kmat/queue.h>

#include "cudamatrix/runtime/pool/pool.h"
#include "matrix/core/dense.h"

/* Loads the driver. With no GPU it returns KM_OK, sets *count to 0 and sets the pending message to
 * the reason. A failure means that there is a GPU but its driver is unusable. */
KmStatus km_count_gpus(int *count);
/* The device_id of the caller's current CUDA device. */
int km_get_current_cuda_device(void);
/* Waits for every GPU that has been started. */
KmStatus km_wait_for_gpus(void);

KmStatus km_gpu_describe(int device_id, KmDeviceInfo *info);
/* Creates the GPU's context, queue and pool, unless they exist. One thread at a time may call it.
 */
KmStatus km_gpu_start(int device_id);

/* These need a GPU that has been started. */
KmStatus km_gpu_query_memory(int device_id, int64_t *free_bytes, int64_t *total_bytes);
KmStatus km_gpu_get_pool(int device_id, KmPool **pool);
/* Sets *device_id to the GPU that contains `data`. For managed memory, which every GPU can use, it
 * is unchanged. */
KmStatus km_gpu_find_device(const void *data, int *device_id);
/* A KmAllocateFn for page-locked host memory. */
KmStatus km_pinned_allocate(int device_id, size_t bytes, KmMemory *memory, void **data);

bool km_is_pinned(KmMemory memory);

/* The calls of <kmat/queue.h>, with arguments that are not null. */
KmStatus km_gpu_open_queue(int device_id, bool should_adopt, struct CUstream_st *stream,
                           KmCuQueue *queue);
KmStatus km_gpu_close_queue(const KmCuQueue *queue);
KmStatus km_gpu_wait_queue(int device_id, const KmCuQueue *queue);
KmStatus km_gpu_get_stream(int device_id, struct CUstream_st **stream);
KmStatus km_gpu_record_event(int device_id, KmCuEvent *event);
KmStatus km_gpu_enqueue_event_wait(int device_id, const KmCuEvent *event);
KmStatus km_gpu_query_event(const KmCuEvent *event, bool should_wait, bool *is_done);
void km_gpu_free_event(const KmCuEvent *event);
/* These two need no GPU. */
KmStatus km_gpu_select_queue(const KmCuQueue *queue);
KmCuQueue km_gpu_get_current_queue(void);

/* Orders another library's stream after this thread's current queue. */
KmStatus km_gpu_order_consumer_stream(int device_id, struct CUstream_st *stream);
/* Keeps a retained block from being reused until `stream` completes its current work. */
void km_gpu_track_consumer_stream(KmMemory memory, struct CUstream_st *stream);

#endif
