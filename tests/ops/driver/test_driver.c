#include "tests/ops/driver/test_driver.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int EXIT_SKIPPED = 77;
constexpr int MAX_PRINTED_FAILURES = 4;

static const Operation *current_operation;
static int run_count, failed_run_count;
static KmTimer timer;
static thread_local const Case *running_case;

static uint64_t read_environment_number(const char *variable, uint64_t default_value) {
  const char *text = getenv(variable);
  return text ? strtoull(text, nullptr, 0) : default_value;
}

static uint64_t get_seed(void) { return read_environment_number("KMAT_SEED", 1); }

int get_worker_count(void) {
  const int cores = km_num_threads();
  return (int)read_environment_number("KMAT_WORKERS", !on_gpu() ? 1 : cores < 8 ? cores : 8);
}

int get_round_count(void) { return (int)read_environment_number("KMAT_ROUNDS", 1); }

void skip_if_isa_is_missing(void) {
  const char *selected_isa = getenv("KMAT_CPU");
  if (!on_gpu() && selected_isa && strcmp(selected_isa, km_cpu_kernels()) != 0) {
    printf("skipped: this CPU has no %s\n", selected_isa);
    exit(EXIT_SKIPPED);
  }
}

bool is_operation_selected(const char *name) {
  const char *list = getenv("KMAT_OPS");
  if (!list || !*list) return true;
  char terminated_name[80];
  snprintf(terminated_name, sizeof terminated_name, "%s$", name);
  while (*list) {
    const size_t length = strcspn(list, ",");
    if (length && memmem(terminated_name, strlen(terminated_name), list, length)) return true;
    list += length + (list[length] == ',');
  }
  return false;
}

void add_operation_tests(TCase *tests, const TTest *test) {
  for (int i = 0; i < count_catalog_operations(); i++) {
    if (is_operation_selected(get_catalog_operation(i)->name))
      tcase_add_loop_test(tests, test, i, i + 1);
  }
}

/* The process is ending, so the handler may use stdio. */
static void report_crash(int number) {
  /* NOLINTNEXTLINE(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c) */
  if (running_case) fprintf(stderr, "CRASH %s\n", describe_case(running_case));
  signal(number, SIG_DFL);
}

Case begin_operation_test(const Operation *operation) {
  current_operation = operation;
  run_count = failed_run_count = 0;
  timer = km_timer();
#ifndef __SANITIZE_ADDRESS__
  signal(SIGSEGV, report_crash);
#endif
  signal(SIGFPE, report_crash);
  return (Case){operation, operation->settings[0], .api = API_CU, .seed = get_seed() << 32};
}

void execute_with_crash_report(TestRun *test_run) {
  running_case = &test_run->test_case;
  execute_test_run(test_run);
  running_case = nullptr;
}

/* An invalid access permanently breaks the CUDA context. A new process runs the remaining rows, so
 * that the run still reports them all, and then fails. */
static void restart_after_context_loss(void) {
  if (!on_gpu() || km_device_synchronize() == KM_OK) return;
  static char remaining_names[MAX_OPERATIONS * 48];
  int i = 0, length = 0;
  while (get_catalog_operation(i++) != current_operation) continue;
  for (; i < count_catalog_operations(); i++) {
    const char *name = get_catalog_operation(i)->name;
    if (is_operation_selected(name))
      length += snprintf(remaining_names + length, sizeof remaining_names - length, "%s$,", name);
  }
  fprintf(stderr, "FAIL %s broke the CUDA context; continuing in a new process\n",
          current_operation->name);
  setenv("KMAT_OPS", remaining_names, 1);
  if (length && fork() == 0) execl("/proc/self/exe", "test-ops", "gpu", nullptr);
  wait(nullptr);
  _exit(EXIT_FAILURE);
}

void finish_test_run(TestRun *test_run) {
#pragma omp atomic
  run_count++;
#pragma omp critical
  if (test_run->failure_count && failed_run_count++ < MAX_PRINTED_FAILURES) {
    fprintf(stderr, "FAIL %s\n     %s (%" PRId64 " in all)\n", describe_case(&test_run->test_case),
            test_run->first_failure, test_run->failure_count);
  }
  free_test_run(test_run);
}

void end_operation_test(void) {
  if (getenv("KMAT_PROGRESS"))
    fprintf(stderr, "%s: %d cases, %.3f s\n", current_operation->name, run_count,
            km_timer_elapsed(timer));
  if (failed_run_count) restart_after_context_loss();
  ck_assert_msg(failed_run_count == 0,
                "%d of %d cases failed: KMAT_OPS=%s$ KMAT_SEED=%" PRIu64 " KMAT_CPU=%s",
                failed_run_count, run_count, current_operation->name, get_seed(), km_cpu_kernels());
}
