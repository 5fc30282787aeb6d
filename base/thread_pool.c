/* A pthread pool in which the caller waits only for chunks that a worker has claimed.
 *
 * libgomp is unsuitable. Its closing barrier waits for every thread of the team, including one
 * that is not scheduled. It exits the process if it cannot create a thread. Its team hangs a forked
 * child, and ending the team before fork() erases the application's threadprivate data. OpenMP
 * therefore supplies only the settings.
 *
 * Thread i starts with partition i of each loop, so consecutive loops reuse its cache. It then
 * steals what is unclaimed in the other partitions. */
#include "base/thread_pool.h"

#include <fenv.h>
#include <kmat/runtime.h>
#include <limits.h>
#include <linux/futex.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/inline.h"

constexpr int MAX_THREAD_COUNT = 1024;
/* A stolen chunk is at least 1 / MAX_STEAL_DIVISOR of a partition, or max_chunk_size. */
constexpr int MAX_STEAL_DIVISOR = 8;

/* Spinning avoids the latency of a futex. An idle worker spins across the serial code between two
 * loops. The caller sleeps sooner, which frees its core for a worker that was preempted. */
constexpr double WORKER_SPIN_SECONDS = 3e-3;
constexpr double CALLER_SPIN_SECONDS = 3e-4;
constexpr double YIELD_INTERVAL_SECONDS = 5e-5;

/* Partition.state is (the loop's generation << COUNT_BITS) | the unclaimed index count. The
 * generation keeps a late worker out of a later loop that uses fewer threads. */
constexpr int COUNT_BITS = 48;
constexpr uint64_t COUNT_MASK = (1ULL << COUNT_BITS) - 1;

/* One cache line. A thread may read the non-atomic fields only while it has a claimed chunk. */
typedef struct Partition {
  alignas(64) _Atomic uint64_t state;
  _Atomic int64_t owner_chunk_size, stolen_chunk_size;
  KmRangeFn body;
  const void *context;
  int64_t end;
  femode_t float_mode; /* the caller's rounding and flush-to-zero modes */
  atomic_int thread_count;
} Partition;

static Partition partitions[MAX_THREAD_COUNT];

static struct {
  alignas(64) atomic_bool is_locked; /* by one caller, which owns the next three fields */
  int worker_count;
  uint16_t generation;
  pthread_t workers[MAX_THREAD_COUNT]; /* by partition; the caller has partition 0 */

  alignas(64) _Atomic uint64_t unfinished_count;
  atomic_uint is_caller_sleeping; /* a futex */

  alignas(64) atomic_uint wake_sequence; /* the workers' futex */
  atomic_bool is_stopping;
  atomic_bool is_worker_sleeping[MAX_THREAD_COUNT];
} pool;

static bool is_wait_policy_passive;

/* The workers stop when the last thread that used them exits, so that they do not keep a process
 * alive after pthread_exit() in main. */
static pthread_key_t client_key;
static bool has_client_key;
static atomic_int client_count;

static void call_futex(atomic_uint *futex, int operation, unsigned value, unsigned bitset) {
  syscall(SYS_futex, futex, operation | FUTEX_PRIVATE_FLAG, value, nullptr, nullptr, bitset);
}

static unsigned get_futex_bit(int thread_index) { return 1U << thread_index % 32; }

static void pause_cpu(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* Returns whether is_ready(argument) became true before the timeout. */
static inline bool spin_until(bool (*is_ready)(const void *), const void *argument,
                              double timeout_seconds) {
  constexpr int POLLS_PER_CLOCK_READ = 128;
  if (is_ready(argument)) return true;
  if (is_wait_policy_passive) return false;
  const KmTimer timer = km_timer();
  for (double yield_time = YIELD_INTERVAL_SECONDS;;) {
    for (int i = 0; i < POLLS_PER_CLOCK_READ; i++) {
      if (is_ready(argument)) return true;
      pause_cpu();
    }
    const double elapsed = km_timer_elapsed(timer);
    if (elapsed > timeout_seconds) return false;
    if (elapsed > yield_time) {
      sched_yield();
      yield_time = elapsed + YIELD_INTERVAL_SECONDS;
    }
  }
}

static void finish_chunk(uint64_t size) {
  if (atomic_fetch_sub(&pool.unfinished_count, size) == size &&
      atomic_load(&pool.is_caller_sleeping)) {
    atomic_store(&pool.is_caller_sleeping, 0);
    call_futex(&pool.is_caller_sleeping, FUTEX_WAKE_BITSET, 1, FUTEX_BITSET_MATCH_ANY);
  }
}

static void drain_partition(int partition_index, int thread_index, uint64_t generation) {
  Partition *partition = &partitions[partition_index];
  for (;;) {
    uint64_t state = atomic_load(&partition->state);
    const int64_t unclaimed_count = (int64_t)(state & COUNT_MASK);
    if (unclaimed_count == 0 || state >> COUNT_BITS != generation) return;
    const int64_t size = km_min(unclaimed_count, atomic_load(partition_index == thread_index
                                                                 ? &partition->owner_chunk_size
                                                                 : &partition->stolen_chunk_size));
    if (!atomic_compare_exchange_weak(&partition->state, &state, state - size)) continue;
    if (thread_index > 0) fesetmode(&partition->float_mode);
    const int64_t begin = partition->end - unclaimed_count;
    partition->body(partition->context, begin, begin + size);
    finish_chunk(size);
  }
}

static void drain_partitions(int thread_index) {
  const Partition *own = &partitions[thread_index];
  const uint64_t generation = atomic_load(&own->state) >> COUNT_BITS;
  const int thread_count = atomic_load(&own->thread_count);
  for (int i = thread_index; i < thread_count; i++) drain_partition(i, thread_index, generation);
  for (int i = 0; i < thread_index; i++) drain_partition(i, thread_index, generation);
}

typedef struct Worker {
  const Partition *partition;
  uint64_t last_state; /* of `partition`, once it is drained */
} Worker;

static bool has_new_loop(const void *argument) {
  const Worker *worker = argument;
  return atomic_load(&worker->partition->state) != worker->last_state ||
         atomic_load(&pool.is_stopping);
}

/* With OMP_PROC_BIND, a worker would inherit the one place to which libgomp bound its creator. */
static void bind_to_all_places(void) {
  if (omp_get_proc_bind() == omp_proc_bind_false) return;
  constexpr int MAX_CPU_COUNT = 8192;
  cpu_set_t cpus[MAX_CPU_COUNT / CPU_SETSIZE] = {};
  int cpu_ids[MAX_CPU_COUNT];
  for (int place = 0; place < omp_get_num_places(); place++) {
    const int cpu_count = omp_get_place_num_procs(place);
    if (cpu_count > MAX_CPU_COUNT) return;
    omp_get_place_proc_ids(place, cpu_ids);
    for (int i = 0; i < cpu_count; i++) CPU_SET_S(cpu_ids[i], sizeof cpus, cpus);
  }
  sched_setaffinity(0, sizeof cpus, cpus);
}

static void *run_worker(void *partition) {
  Worker worker = {partition};
  const int index = (int)(worker.partition - partitions);
  bind_to_all_places();
  while (!atomic_load(&pool.is_stopping)) {
    worker.last_state = atomic_load(&worker.partition->state) & ~COUNT_MASK;
    drain_partitions(index);
    if (spin_until(has_new_loop, &worker, WORKER_SPIN_SECONDS)) continue;
    atomic_store(&pool.is_worker_sleeping[index], true);
    for (;;) {
      const unsigned sequence = atomic_load(&pool.wake_sequence);
      if (has_new_loop(&worker)) break;
      call_futex(&pool.wake_sequence, FUTEX_WAIT_BITSET, sequence, get_futex_bit(index));
    }
    atomic_store(&pool.is_worker_sleeping[index], false);
  }
  return nullptr;
}

static void wake_workers(unsigned bitset) {
  atomic_fetch_add(&pool.wake_sequence, 1);
  call_futex(&pool.wake_sequence, FUTEX_WAKE_BITSET, INT_MAX, bitset);
}

static bool try_lock_pool(void) { return !atomic_exchange(&pool.is_locked, true); }
static void unlock_pool(void) {
  atomic_store_explicit(&pool.is_locked, false, memory_order_release);
}

/* Returns the thread count, which is less than `thread_count` if pthread_create fails. */
static int start_workers(int thread_count) {
  if (has_client_key && !pthread_getspecific(client_key) &&
      pthread_setspecific(client_key, &pool) == 0) {
    atomic_fetch_add(&client_count, 1);
  }
  for (int i = pool.worker_count + 1; i < thread_count; i++) {
    if (pthread_create(&pool.workers[i], nullptr, run_worker, &partitions[i]) != 0) return i;
    pool.worker_count = i;
  }
  return thread_count;
}

static void stop_workers(void) {
  if (pool.worker_count == 0) return;
  atomic_store(&pool.is_stopping, true);
  wake_workers(FUTEX_BITSET_MATCH_ANY);
  for (; pool.worker_count > 0; pool.worker_count--) {
    pthread_join(pool.workers[pool.worker_count], nullptr);
  }
  atomic_store(&pool.is_stopping, false);
}

static void publish_loop(const KmParallelLoop *loop, int thread_count) {
  const uint64_t generation = ++pool.generation;
  const int64_t max_size = km_ceil_div(loop->count, thread_count);
  const int64_t min_size = km_ceil_div(max_size, km_min(thread_count, MAX_STEAL_DIVISOR));
  const int64_t stolen_chunk_size =
      km_min(loop->max_chunk_size, km_round_up(min_size, loop->alignment));
  femode_t float_mode;
  fegetmode(&float_mode);
  atomic_store_explicit(&pool.unfinished_count, loop->count, memory_order_relaxed);
  int64_t begin = 0;
  for (int i = 0; i < thread_count; i++) {
    Partition *partition = &partitions[i];
    const int64_t end = i + 1 == thread_count
                            ? loop->count
                            : (loop->count * (i + 1) / thread_count) & -loop->alignment;
    partition->body = loop->body;
    partition->context = loop->context;
    partition->end = end;
    partition->float_mode = float_mode;
    atomic_store_explicit(&partition->owner_chunk_size, loop->max_chunk_size, memory_order_relaxed);
    atomic_store_explicit(&partition->stolen_chunk_size, stolen_chunk_size, memory_order_relaxed);
    atomic_store_explicit(&partition->thread_count, thread_count, memory_order_relaxed);
    atomic_store_explicit(&partition->state, generation << COUNT_BITS | (uint64_t)(end - begin),
                          memory_order_release);
    begin = end;
  }
  /* Orders the stores above before the loads below. ThreadSanitizer does not support fences. */
  atomic_fetch_add(&pool.unfinished_count, 0);
  unsigned sleeping_workers = 0;
  for (int i = 1; i < thread_count; i++) {
    if (atomic_load(&pool.is_worker_sleeping[i])) sleeping_workers |= get_futex_bit(i);
  }
  if (sleeping_workers) wake_workers(sleeping_workers);
}

static bool is_loop_finished(const void *) { return atomic_load(&pool.unfinished_count) == 0; }

static void wait_for_claimed_chunks(void) {
  if (spin_until(is_loop_finished, nullptr, CALLER_SPIN_SECONDS)) return;
  for (;;) {
    atomic_store(&pool.is_caller_sleeping, 1);
    if (is_loop_finished(nullptr)) break;
    call_futex(&pool.is_caller_sleeping, FUTEX_WAIT_BITSET, 1, FUTEX_BITSET_MATCH_ANY);
  }
  atomic_store(&pool.is_caller_sleeping, 0);
}

void km_run_parallel_loop(const KmParallelLoop *loop) {
  int thread_count = (int)km_min(km_min(loop->max_thread_count, loop->count), MAX_THREAD_COUNT);
  if (thread_count > 1) {
    thread_count = (int)km_min(thread_count, km_min(km_num_threads(), omp_get_thread_limit()));
  }
  if (thread_count < 2 || omp_in_parallel() || !try_lock_pool()) {
    loop->body(loop->context, 0, loop->count);
    return;
  }
  thread_count = start_workers(thread_count);
  if (thread_count == 1) {
    loop->body(loop->context, 0, loop->count);
  } else {
    publish_loop(loop, thread_count);
    drain_partitions(0);
    wait_for_claimed_chunks();
  }
  unlock_pool();
}

static void release_client(void *) {
  if (atomic_fetch_sub(&client_count, 1) > 1 || !try_lock_pool()) return;
  stop_workers();
  unlock_pool();
}

/* The child has no workers, and another thread of the parent may have been in a loop. */
static void reset_pool_in_child(void) {
  for (int i = 0; i <= km_min(pool.worker_count + 1, MAX_THREAD_COUNT - 1); i++) {
    atomic_store(&partitions[i].state, 0);
    atomic_store(&pool.is_worker_sleeping[i], false);
  }
  pool.worker_count = 0;
  atomic_store(&pool.is_stopping, false);
  atomic_store(&pool.is_caller_sleeping, 0);
  atomic_store(&client_count, has_client_key && pthread_getspecific(client_key));
  unlock_pool();
}

[[gnu::constructor]] static void initialize_pool(void) {
  const char *policy = getenv("OMP_WAIT_POLICY");
  is_wait_policy_passive = policy && strcasecmp(policy, "passive") == 0;
  has_client_key = pthread_key_create(&client_key, release_client) == 0;
  pthread_atfork(nullptr, nullptr, reset_pool_in_child);
}

/* dlclose() unmaps the workers' code. The pool stays locked, so later loops run serially. If it is
 * in use, this is exit(), which ends the workers. */
[[gnu::destructor]] static void destroy_pool(void) {
  if (!try_lock_pool()) return;
  stop_workers();
  if (has_client_key) pthread_key_delete(client_key);
}
