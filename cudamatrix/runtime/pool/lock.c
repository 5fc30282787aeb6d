#include "cudamatrix/runtime/pool/lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The lock is rarely held for long, and then its holder is in a slow driver call. A waiter
 * therefore spins briefly and then sleeps. */
[[gnu::cold, gnu::noinline]] static void wait_until_clear(atomic_bool *flag) {
  constexpr int MAX_SPIN_COUNT = 2000;
  for (int spin_count = 0; atomic_load_explicit(flag, memory_order_acquire);) {
    if (spin_count < MAX_SPIN_COUNT) {
      spin_count++;
    } else {
      nanosleep(&(struct timespec){.tv_nsec = 20000}, nullptr);
    }
  }
}

static bool call_membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

/* Without membarrier support, the lock stays unbiased. */
[[gnu::cold, gnu::noinline]] static void set_bias(KmLock *lock) {
  lock->was_biased = true;
  if (call_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {
    lock->bias_owner = __builtin_thread_pointer();
  }
}

[[gnu::cold, gnu::noinline]] static void revoke_bias(KmLock *lock) {
  lock->bias_owner = nullptr;
  call_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  wait_until_clear(&lock->is_locked_by_bias_owner);
}

void km_acquire_unbiased_lock(KmLock *lock) {
  while (atomic_exchange_explicit(&lock->is_locked, true, memory_order_acquire)) {
    wait_until_clear(&lock->is_locked);
  }
  if (atomic_load_explicit(&lock->bias_owner, memory_order_relaxed)) revoke_bias(lock);
  if (!lock->was_biased) set_bias(lock);
  lock->locked_flag = &lock->is_locked;
}
