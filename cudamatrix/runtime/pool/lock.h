/* The pool's biased lock. A mutex would cost more than an allocation, and one atomic exchange a
 * quarter of it. The first thread to lock becomes bias_owner, and locks with a non-atomic store. A
 * second thread revokes the bias permanently, after which all threads use a spin lock. */
#ifndef KM_CUDAMATRIX_RUNTIME_POOL_LOCK_H
#define KM_CUDAMATRIX_RUNTIME_POOL_LOCK_H

#include <stdatomic.h>

/* A zeroed struct is unlocked. */
typedef struct KmLock {
  void *_Atomic bias_owner; /* its thread pointer, or NULL */
  atomic_bool *locked_flag; /* which of the two flags the holder has set */
  atomic_bool is_locked_by_bias_owner, is_locked;
  bool was_biased;
} KmLock;

void km_acquire_unbiased_lock(KmLock *lock);

static inline bool km_is_bias_owner(KmLock *lock) {
  return atomic_load_explicit(&lock->bias_owner, memory_order_relaxed) ==
         __builtin_thread_pointer();
}

static inline void km_acquire_lock(KmLock *lock) {
  if (km_is_bias_owner(lock)) {
    atomic_store_explicit(&lock->is_locked_by_bias_owner, true, memory_order_relaxed);
    /* The thread that revokes the bias makes this a full fence, with membarrier. Either it sees the
     * store above, or this thread sees the revocation. */
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(km_is_bias_owner(lock), 1)) {
      lock->locked_flag = &lock->is_locked_by_bias_owner;
      return;
    }
    atomic_store_explicit(&lock->is_locked_by_bias_owner, false, memory_order_release);
  }
  km_acquire_unbiased_lock(lock);
}

static inline void km_release_lock(KmLock *lock) {
  atomic_store_explicit(lock->locked_flag, false, memory_order_release);
}

#endif
