/* The harness of every test program. `test-NAME cpu|gpu` runs its suite from the build directory,
 * with the Cu types on that device. Without a GPU, the second exits as skipped. */
#ifndef KM_TESTS_SUPPORT_HARNESS_H
#define KM_TESTS_SUPPORT_HARNESS_H

#include <check.h>
#include <kmat/kmat.h>
#include <string.h>

/* Each program defines this, and adds its tests to `tests`. On the CPU each test runs in a child of
 * its own. On a GPU they share one process, because starting CUDA takes most of a second. A test
 * starts with no error set, and kmat's log is silent. */
void add_tests(TCase *tests);

bool on_gpu(void);

#define ck_ok(call) ck_assert_msg((call) == KM_OK, "%s: %s", #call, km_error_message())

/* Asserts that the call fails with `status` and a message containing `text`. Clears the error. */
#define ck_fails(call, status, text)                                              \
  do {                                                                            \
    ck_assert_int_eq((call), (status));                                           \
    ck_assert_msg(strstr(km_error_message(), (text)), "no \"%s\" in: %s", (text), \
                  km_error_message());                                            \
    km_clear_error();                                                             \
  } while (0)

#endif
