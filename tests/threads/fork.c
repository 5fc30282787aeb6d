/* fork() in a process that uses kmat's threads, OpenBLAS and OpenMP. */
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/threads/threads.h"

static void expect_child_success(bool (*run_child)(void)) {
  constexpr int TIMEOUT_SECONDS = 60;
  const pid_t child = fork();
  ck_assert_int_ge(child, 0);
  if (child == 0) {
    signal(SIGALRM, SIG_DFL);
    alarm(TIMEOUT_SECONDS);
    _exit(!run_child());
  }
  int status;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert_int_eq(status, 0);
}

static bool is_product_correct(void) { return run_checked_product() == KM_OK; }

static atomic_bool is_stopping;
static atomic_int product_count, failure_count;

static void *repeat_products(void *) {
  for (; !is_stopping; product_count++) failure_count += !is_product_correct();
  return nullptr;
}

START_TEST(fork_during_a_product_succeeds) {
  km_set_num_threads(3);
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, nullptr, repeat_products, nullptr), 0);
  for (int i = 0; i < 12; i++) {
    for (const int count = product_count; product_count == count;) usleep(100);
    expect_child_success(is_product_correct);
  }
  is_stopping = true;
  pthread_join(thread, nullptr);
  ck_assert_int_eq(failure_count, 0);
}
END_TEST

static int thread_value;
#pragma omp threadprivate(thread_value)

START_TEST(fork_preserves_threadprivate_data) {
  omp_set_dynamic(false);
  km_set_num_threads(3);
#pragma omp parallel num_threads(2)
  thread_value = 10 + omp_get_thread_num();
  ck_ok(run_checked_product());
  expect_child_success(is_product_correct);
  int sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
  sum += thread_value;
  ck_assert_int_eq(sum, 21);
}
END_TEST

static bool run_products_in_openmp_region(void) {
  int success_count = 0;
#pragma omp parallel num_threads(2) reduction(+ : success_count)
  success_count += is_product_correct();
  return success_count == 2;
}

START_TEST(child_can_use_openmp) {
  omp_set_dynamic(false);
  omp_set_num_threads(3);
  ck_ok(run_checked_product());
  ck_assert_int_eq(omp_get_max_threads(), 3);
  expect_child_success(run_products_in_openmp_region);
}
END_TEST

void add_fork_tests(TCase *tests) {
  tcase_add_test(tests, fork_during_a_product_succeeds);
  tcase_add_test(tests, fork_preserves_threadprivate_data);
  tcase_add_test(tests, child_can_use_openmp);
}
