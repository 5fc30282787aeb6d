#include "matrix/io/stream/thread.h"

#include <errno.h>
#include <signal.h>

#include "matrix/io/stream/failure.h"

KmStatus km_thread_start(KmIoThread *thread, void *(*run)(void *), void *context) {
  *thread = (KmIoThread){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
  sigset_t all, previous_mask; /* the host program's signals are for its own threads */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous_mask);
  const int error = pthread_create(&thread->id, nullptr, run, context);
  pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
  if (error) {
    errno = error;
    return KM_FAIL(KM_ERR_MEMORY, "cannot start a thread: %s", km_get_errno_text());
  }
  thread->owner_pid = getpid();
  return KM_OK;
}

void km_thread_stop(KmIoThread *thread) {
  if (!km_thread_is_in_process(thread)) return;
  km_thread_lock(thread);
  thread->stopping = true;
  km_thread_signal(thread);
  km_thread_unlock(thread);
  pthread_join(thread->id, nullptr);
  thread->owner_pid = 0;
}
