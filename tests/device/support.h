/* Helpers of the device suite. */
#ifndef KM_TESTS_DEVICE_SUPPORT_H
#define KM_TESTS_DEVICE_SUPPORT_H

#include <pthread.h>

#include "tests/support/harness.h"

#define MIB INT64_C(1048576)

void add_selection_tests(TCase *tests);
void add_memory_tests(TCase *tests);
void add_transfer_tests(TCase *tests);
void add_graph_tests(TCase *tests);
void add_graph_operand_tests(TCase *tests);
void add_queue_tests(TCase *tests);
void add_dlpack_tests(TCase *tests);
void add_process_tests(TCase *tests);

/* Asserts nothing, so that any thread may call it. */
static inline KmCuMatrix make_filled_matrix(int64_t rows, int64_t cols, double value) {
  KmCuMatrix m = {0};
  km_cu_matrix_resize(&m, rows, cols, KM_UNDEFINED);
  km_cu_matrix_set(&m, value);
  return m;
}

static inline bool is_filled_with(const KmCuMatrix *m, double value) {
  return km_cu_matrix_min(m) == value && km_cu_matrix_max(m) == value;
}

/* Submits several milliseconds of work to a GPU's current queue. */
static inline void submit_slow_work(void) {
  KmCuMatrix m = make_filled_matrix(1, on_gpu() ? 16 << 20 : 1, 1);
  for (int i = 0; i < 100; i++) km_cu_matrix_scale(&m, -1);
  km_cu_matrix_free(&m);
}

static inline KmPoolStats get_pool_stats(void) {
  KmPoolStats stats;
  ck_ok(km_pool_stats(&stats));
  return stats;
}

/* Runs `work` on each of up to 16 threads, with a pointer to the thread's number. A thread reports
 * success by returning that pointer. */
static inline void run_threads(int count, void *(*work)(void *)) {
  pthread_t threads[16];
  int numbers[16];
  void *results[16];
  for (int i = 0; i < count; i++) {
    numbers[i] = i;
    ck_assert_int_eq(pthread_create(&threads[i], nullptr, work, &numbers[i]), 0);
  }
  for (int i = 0; i < count; i++) pthread_join(threads[i], &results[i]);
  for (int i = 0; i < count; i++) ck_assert_msg(results[i], "thread %d failed", i);
}

#endif
