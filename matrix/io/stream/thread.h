/* A background I/O thread, and the lock that it shares with its owner. */
#ifndef KM_MATRIX_IO_STREAM_THREAD_H
#define KM_MATRIX_IO_STREAM_THREAD_H

#include <pthread.h>
#include <unistd.h>

#include "base/error.h"

typedef struct KmIoThread {
  pthread_t id;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  pid_t owner_pid; /* 0 until it has started */
  bool stopping;
} KmIoThread;

KmStatus km_thread_start(KmIoThread *thread, void *(*run)(void *), void *context);
/* Sets `stopping`, and waits for `run` to return. */
void km_thread_stop(KmIoThread *thread);

/* A forked child has the struct but not the thread. */
static inline bool km_thread_is_in_process(const KmIoThread *thread) {
  return thread->owner_pid == getpid();
}
static inline KmStatus km_thread_check(const KmIoThread *thread) {
  if (km_thread_is_in_process(thread)) return KM_OK;
  return KM_FAIL(KM_ERR_UNSUPPORTED,
                 "a stream with a background thread cannot be used after a fork");
}

static inline void km_thread_lock(KmIoThread *thread) { pthread_mutex_lock(&thread->lock); }
static inline void km_thread_unlock(KmIoThread *thread) { pthread_mutex_unlock(&thread->lock); }
static inline void km_thread_wait(KmIoThread *thread) {
  pthread_cond_wait(&thread->changed, &thread->lock);
}
static inline void km_thread_signal(KmIoThread *thread) { pthread_cond_signal(&thread->changed); }

#endif
