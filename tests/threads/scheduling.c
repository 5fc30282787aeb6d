/* The thread pool: late workers, thread counts and thread exit. */
#include <dirent.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/threads/threads.h"

constexpr int MAX_THREAD_COUNT = 256;

typedef struct ThreadList {
  pid_t ids[MAX_THREAD_COUNT];
  int count;
} ThreadList;

/* The process's threads that are not in `excluded`. */
static ThreadList list_threads(const ThreadList *excluded) {
  ThreadList list = {};
  DIR *directory = opendir("/proc/self/task");
  ck_assert_ptr_nonnull(directory);
  for (const struct dirent *entry; (entry = readdir(directory)) && list.count < MAX_THREAD_COUNT;) {
    const pid_t id = (pid_t)strtol(entry->d_name, nullptr, 10);
    bool is_listed = id > 0;
    for (int i = 0; i < excluded->count; i++) is_listed &= excluded->ids[i] != id;
    if (is_listed) list.ids[list.count++] = id;
  }
  closedir(directory);
  return list;
}

static sem_t suspended, resumed;

static void suspend_thread(int) {
  sem_post(&suspended);
  while (sem_wait(&resumed) != 0) continue;
}

START_TEST(suspended_workers_do_not_block_the_caller) {
  const ThreadList initial = list_threads(&(ThreadList){});
  km_set_num_threads(4);
  KmMatrix matrix = {};
  ck_ok(km_matrix_resize(&matrix, 1001, 999, KM_SET_ZERO));
  ck_ok(km_matrix_set(&matrix, 0));
  const ThreadList workers = list_threads(&initial);
  ck_assert_int_eq(workers.count, 3);
  sem_init(&suspended, 0, 0);
  sem_init(&resumed, 0, 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = suspend_thread}, nullptr);
  for (int i = 0; i < workers.count; i++) {
    ck_assert_int_eq(tgkill(getpid(), workers.ids[i], SIGUSR1), 0);
    sem_wait(&suspended);
    ck_ok(km_matrix_add(&matrix, 1));
    ck_ok(run_checked_product());
  }
  for (int i = 0; i < workers.count; i++) sem_post(&resumed);
  ck_ok(km_matrix_add(&matrix, 1));
  ck_assert_double_eq(km_matrix_min(&matrix), 4);
  ck_assert_double_eq(km_matrix_max(&matrix), 4);
  km_matrix_free(&matrix);
}
END_TEST

START_TEST(each_index_runs_once) {
  constexpr int LOOP_COUNT = 1500;
  KmMatrix matrix = {};
  ck_ok(km_matrix_resize(&matrix, 601, 599, KM_SET_ZERO));
  for (int i = 0; i < LOOP_COUNT; i++) {
    km_set_num_threads(2 + i % 6);
    km_matrix_add(&matrix, 1);
  }
  ck_assert_double_eq(km_matrix_min(&matrix), LOOP_COUNT);
  ck_assert_double_eq(km_matrix_max(&matrix), LOOP_COUNT);
  km_matrix_free(&matrix);
}
END_TEST

START_TEST(settings_limit_the_thread_count) {
  omp_set_dynamic(false);
  int failure_count = 0;
  km_set_num_threads(4);
  const ThreadList initial = list_threads(&(ThreadList){});
#pragma omp parallel num_threads(2) reduction(+ : failure_count)
  failure_count += run_checked_product() != KM_OK;
  ck_assert_int_eq(failure_count, 0);
  ck_assert_int_eq(list_threads(&initial).count, 1); /* OpenMP's */
  km_set_num_threads(1);
  ck_ok(run_checked_product());
  ck_assert_int_eq(list_threads(&initial).count, 1);
  km_set_num_threads(0);
  omp_set_num_threads(3);
  ck_ok(run_checked_product());
  ck_assert_int_eq(list_threads(&initial).count, 3);
}
END_TEST

static void *run_product_thread(void *status) {
  *(KmStatus *)status = run_checked_product();
  return nullptr;
}

START_TEST(workers_exit_with_the_last_caller) {
  const ThreadList initial = list_threads(&(ThreadList){});
  km_set_num_threads(4);
  for (int i = 0; i < 2; i++) {
    pthread_t thread;
    KmStatus status;
    ck_assert_int_eq(pthread_create(&thread, nullptr, run_product_thread, &status), 0);
    pthread_join(thread, nullptr);
    ck_ok(status);
    /* A joined thread stays in /proc briefly. */
    for (int retry = 0; retry < 10000 && list_threads(&initial).count > 0; retry++) usleep(1000);
    ck_assert_int_eq(list_threads(&initial).count, 0);
  }
}
END_TEST

void add_scheduling_tests(TCase *tests) {
  tcase_add_test(tests, suspended_workers_do_not_block_the_caller);
  tcase_add_test(tests, each_index_runs_once);
  tcase_add_test(tests, settings_limit_the_thread_count);
  tcase_add_test(tests, workers_exit_with_the_last_caller);
}
