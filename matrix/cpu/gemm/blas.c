#include "matrix/cpu/gemm/blas.h"

#include <cblas.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/inline.h"

/* OpenBLAS exports these without declaring them. Each call takes the first free buffer from a
 * table, and maps it on first use. Buffers are never unmapped. */
void *blas_memory_alloc(int position);
void blas_memory_free(void *buffer);
/* The pthreads build's process-wide thread count. After fork(), openblas_set_num_threads() would
 * also restart OpenBLAS's threads, which hang or raise SIGINT if memory is short. */
[[gnu::weak]] extern int blas_cpu_number;

/* OpenBLAS's BUFFER_SIZE is at most 128 MiB on x86-64 and AArch64. The rest is a margin. */
constexpr size_t BUFFER_BYTES = 130 << 20;
/* Only the first buffer is necessary. Others must leave this many buffers' worth of address space.
 */
constexpr int SPARE_BUFFER_COUNT = 4;
constexpr int MAX_BUFFER_COUNT = 256;

static bool is_pthreads_build;
static int buffer_limit;

/* Held by fork() while it waits, and by a thread that waits for a buffer, to block new calls. */
static pthread_mutex_t entry_lock = PTHREAD_MUTEX_INITIALIZER;
static void *buffers[MAX_BUFFER_COUNT]; /* known to be mapped; written under both locks */
static atomic_int buffer_count;

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t call_ended = PTHREAD_COND_INITIALIZER;
static int saved_cpu_number;

/* The number of active calls, plus ENTRY_BLOCKED while a thread holds entry_lock. Without that
 * flag, a call to the OpenMP build begins and ends with one atomic operation each and no lock. */
static atomic_int call_state;
constexpr int ENTRY_BLOCKED = 1 << 30;

static int get_active_call_count(void) { return call_state & ~ENTRY_BLOCKED; }

static void lock_state(void) {
  pthread_mutex_lock(&entry_lock);
  pthread_mutex_lock(&state_lock);
  call_state += ENTRY_BLOCKED;
}

static void unlock_state(void) {
  call_state -= ENTRY_BLOCKED;
  pthread_mutex_unlock(&state_lock);
  pthread_mutex_unlock(&entry_lock);
}

static void wait_for_call_count(int max_count) {
  while (get_active_call_count() > max_count) pthread_cond_wait(&call_ended, &state_lock);
}

static bool can_map(size_t bytes) {
  void *probe = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (probe == MAP_FAILED) return false;
  munmap(probe, bytes);
  return true;
}

static bool is_known_buffer(const void *buffer) {
  for (int i = 0; i < buffer_count; i++) {
    if (buffers[i] == buffer) return true;
  }
  return false;
}

/* Takes buffers until OpenBLAS returns a new one. Meanwhile each active call may map one too. */
static void try_add_buffer(void) {
  const int required_count = buffer_count ? 1 + get_active_call_count() + SPARE_BUFFER_COUNT : 1;
  if (buffer_count == buffer_limit || !can_map(required_count * BUFFER_BYTES)) return;
  void *taken[MAX_BUFFER_COUNT], *buffer;
  int taken_count = 0;
  do {
    buffer = blas_memory_alloc(0);
    if (buffer) taken[taken_count++] = buffer;
  } while (is_known_buffer(buffer));
  if (buffer) {
    buffers[buffer_count] = buffer;
    buffer_count++;
  }
  while (taken_count > 0) blas_memory_free(taken[--taken_count]);
}

KmStatus km_reserve_blas_buffer(void) {
  if (buffer_count > 0) return KM_OK;
  lock_state();
  if (buffer_count == 0) try_add_buffer();
  unlock_state();
  if (buffer_count > 0) return KM_OK;
  return KM_FAIL(KM_ERR_MEMORY, "out of host memory: cannot map %zu MiB for OpenBLAS's work buffer",
                 BUFFER_BYTES >> 20);
}

[[gnu::noinline]] static void begin_call_under_lock(void) {
  lock_state();
  if (get_active_call_count() >= km_max(buffer_count, 1)) {
    try_add_buffer();
    wait_for_call_count((int)km_max(buffer_count, 1) - 1);
  }
  if (call_state++ == ENTRY_BLOCKED && is_pthreads_build) {
    saved_cpu_number = blas_cpu_number;
    blas_cpu_number = 1;
  }
  unlock_state();
}

int km_begin_blas_call(void) {
  int state = call_state;
  if (is_pthreads_build || state >= buffer_count ||
      !atomic_compare_exchange_strong(&call_state, &state, state + 1)) {
    begin_call_under_lock();
  }
  /* The OpenMP build follows the calling thread's setting. */
  const int thread_count = is_pthreads_build ? 1 : omp_get_max_threads();
  if (thread_count > 1) omp_set_num_threads(1);
  return thread_count;
}

void km_end_blas_call(int saved_thread_count) {
  if (saved_thread_count > 1) omp_set_num_threads(saved_thread_count);
  if (!is_pthreads_build && call_state-- < ENTRY_BLOCKED) return;
  pthread_mutex_lock(&state_lock);
  if (is_pthreads_build && (--call_state & ~ENTRY_BLOCKED) == 0) blas_cpu_number = saved_cpu_number;
  pthread_cond_signal(&call_ended);
  pthread_mutex_unlock(&state_lock);
}

/* A call in progress would leave its buffer, or OpenBLAS's allocator lock, taken in the child. */
static void prepare_fork(void) {
  lock_state();
  wait_for_call_count(0);
}

/* OpenBLAS's table has max(50, 2 * its maximum thread count) entries, and each of its own threads
 * keeps one. The margin is for calls that the application makes. */
[[gnu::constructor]] static void initialize_blas(void) {
  constexpr int MIN_BUFFER_LIMIT = 24;
  constexpr int MARGIN = 4;
  is_pthreads_build = openblas_get_parallel() == OPENBLAS_THREAD;
  buffer_limit =
      (int)km_clamp(openblas_get_num_threads() - MARGIN, MIN_BUFFER_LIMIT, MAX_BUFFER_COUNT);
  pthread_atfork(prepare_fork, unlock_state, unlock_state);
}
