/* The timer, and the per-operation profile that is built on it. */
#include <kmat/runtime.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/error.h"

KmTimer km_timer(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (KmTimer){(double)now.tv_sec + 1e-9 * (double)now.tv_nsec};
}

double km_timer_elapsed(KmTimer timer) { return km_timer().start - timer.start; }

constexpr int MAX_ENTRIES = 2048; /* more than there are public functions */

bool km_is_profiling;
static void (*device_wait_function)(void);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KmProfileEntry totals[MAX_ENTRIES];
static int total_count;
static thread_local KmTimer call_timer;

static void lock_totals(void) { pthread_mutex_lock(&lock); }
static void unlock_totals(void) { pthread_mutex_unlock(&lock); }

[[gnu::constructor]] static void register_fork_handlers(void) {
  pthread_atfork(lock_totals, unlock_totals, unlock_totals);
}

void km_profile_set_wait_function(void (*wait_for_device)(void)) {
  __atomic_store_n(&device_wait_function, wait_for_device, __ATOMIC_RELEASE);
}

static void wait_for_queued_work(void) {
  void (*wait)(void) = __atomic_load_n(&device_wait_function, __ATOMIC_ACQUIRE);
  if (wait) wait();
}

void km_profile_enable(bool on) { __atomic_store_n(&km_is_profiling, on, __ATOMIC_RELAXED); }

void km_profile_begin(void) {
  wait_for_queued_work();
  call_timer = km_timer();
}

void km_profile_end(const char *function) {
  if (call_timer.start == 0) return; /* the call began before the profile, or enclosed others */
  wait_for_queued_work();
  const double seconds = km_timer_elapsed(call_timer);
  call_timer.start = 0;
  lock_totals();
  int entry_index = 0;
  while (entry_index < total_count && totals[entry_index].name != function) entry_index++;
  if (entry_index < MAX_ENTRIES) {
    if (entry_index == total_count) totals[total_count++] = (KmProfileEntry){.name = function};
    totals[entry_index].calls++;
    totals[entry_index].seconds += seconds;
  }
  unlock_totals();
}

void km_profile_reset(void) {
  lock_totals();
  total_count = 0;
  unlock_totals();
}

static int compare_seconds_descending(const void *a, const void *b) {
  const double x = ((const KmProfileEntry *)a)->seconds, y = ((const KmProfileEntry *)b)->seconds;
  return (x < y) - (x > y);
}

int km_profile_entries(KmProfileEntry *entries, int capacity) {
  lock_totals();
  const int count = total_count;
  qsort(totals, count, sizeof *totals, compare_seconds_descending);
  for (int i = 0; entries && i < count && i < capacity; i++) entries[i] = totals[i];
  unlock_totals();
  return count;
}

void km_profile_print(FILE *out) {
  if (!out) {
    km_publish_error(__func__, KM_FAIL(KM_ERR_ARGUMENT, "out is a null pointer"), true);
    return;
  }
  KmProfileEntry entries[MAX_ENTRIES];
  const int count = km_profile_entries(entries, MAX_ENTRIES);
  fprintf(out, "%-44s %10s %12s %12s\n", "function", "calls", "total ms", "us a call");
  for (int i = 0; i < count; i++) {
    const KmProfileEntry e = entries[i];
    fprintf(out, "%-44s %10" PRId64 " %12.3f %12.2f\n", e.name, e.calls, e.seconds * 1e3,
            e.seconds * 1e6 / (double)e.calls);
  }
}
