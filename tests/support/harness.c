#include "tests/support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int EXIT_SKIPPED = 77;

static bool gpu;

bool on_gpu(void) { return gpu; }

/* Tests ask for more memory than there is, and expect an error rather than ASan's abort. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
  return "allocator_may_return_null=1";
}

static void discard_log_message(KmLogLevel level, const char *message, void *user) {
  (void)level, (void)message, (void)user;
}

static void start_test(void) {
  km_set_log_handler(discard_log_message, nullptr);
  km_clear_error();
}

int main(int argc, char **argv) {
  gpu = argc > 1 && strcmp(argv[1], "gpu") == 0;
  setenv("KMAT_DEVICE", gpu ? "gpu" : "cpu", 1);
  if (gpu && km_device_count() == 0) {
    puts("skipped: no GPU");
    return EXIT_SKIPPED;
  }
  TCase *tests = tcase_create(gpu ? "gpu" : "cpu");
  tcase_set_timeout(tests, 300);
  tcase_add_checked_fixture(tests, start_test, nullptr);
  add_tests(tests);
  Suite *suite = suite_create(basename(argv[0]));
  suite_add_tcase(suite, tests);
  SRunner *runner = srunner_create(suite);
  if (gpu) srunner_set_fork_status(runner, CK_NOFORK);
  srunner_run_all(runner, CK_ENV);
  const int failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
