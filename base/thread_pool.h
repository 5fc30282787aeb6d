/* The worker threads that implement km_parallel_for. */
#ifndef KM_BASE_THREAD_POOL_H
#define KM_BASE_THREAD_POOL_H

#include "base/parallel.h"

/* A loop over [0, count). Each thread owns one contiguous partition of it. */
typedef struct KmParallelLoop {
  KmRangeFn body;
  const void *context;
  int64_t count;
  int64_t max_thread_count; /* including the caller */
  int64_t max_chunk_size;   /* the maximum index count of one call of `body` */
  int64_t alignment;        /* a power of 2 that divides each `begin`, and max_chunk_size */
} KmParallelLoop;

/* Runs `loop` on at most km_num_threads() threads. The caller runs all of it in one call of `body`
 * if it is in an OpenMP parallel region, the pool is in use, or no worker can be created. */
void km_run_parallel_loop(const KmParallelLoop *loop);

/* km_parallel_for for expensive tasks, which threads claim one at a time. */
static inline void km_run_parallel_tasks(int64_t task_count, KmRangeFn body, const void *context) {
  km_run_parallel_loop(&(KmParallelLoop){body, context, task_count, task_count, 1, 1});
}

#endif
