/* The search for CUDA's libraries. The toolkit's directories are "first" and "second", relative to
 * the test's working directory. */
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cudamatrix/runtime/library.h"
#include "tests/support/files.h"

int get_mock_id(void);
bool open_mock_builtins(void);

#define FUNCTIONS(X) X(get_mock_id) X(open_mock_builtins)
static struct {
  FUNCTIONS(KM_LIBRARY_FIELD)
} lib;
static const KmSymbol symbols[] = {FUNCTIONS(KM_LIBRARY_SYMBOL){nullptr}};
static KmLibrary library = {"the mock", "libkmmock.so", 7, symbols};

static void create_toolkit(void) {
  enter_test_directory();
  ck_assert(mkdir("first", 0700) == 0 && mkdir("second", 0700) == 0);
}

START_TEST(a_failed_load_is_retried) {
  ck_assert_int_eq(km_library_load(&library), KM_ERR_DEVICE);
  ck_assert_ptr_nonnull(strstr(km_get_pending_message(), "cannot load the mock"));
  ck_assert_ptr_nonnull(strstr(km_get_pending_message(), "libkmmock.so.7"));
  ck_assert_int_eq(symlink(MOCK_1, "second/libkmmock.so.7"), 0);
  ck_assert_int_eq(km_library_load(&library), KM_OK);
  ck_assert_int_eq(lib.get_mock_id(), 1);
}

START_TEST(a_loaded_copy_takes_precedence) {
  ck_assert_int_eq(symlink(MOCK_1, "first/libkmmock.so.7"), 0);
  ck_assert_ptr_nonnull(dlopen(MOCK_2, RTLD_NOW | RTLD_LOCAL));
  ck_assert_int_eq(km_library_load(&library), KM_OK);
  ck_assert_int_eq(lib.get_mock_id(), 2);
}

START_TEST(a_copy_that_lacks_a_symbol_is_skipped) {
  ck_assert_int_eq(symlink(MOCK_INCOMPLETE, "first/libkmmock.so.7"), 0);
  ck_assert_int_eq(km_library_load(&library), KM_ERR_DEVICE);
  ck_assert_ptr_nonnull(strstr(km_get_pending_message(), "does not define open_mock_builtins"));
  ck_assert_int_eq(symlink(MOCK_2, "second/libkmmock.so.7"), 0);
  ck_assert_int_eq(km_library_load(&library), KM_OK);
  ck_assert_int_eq(lib.get_mock_id(), 2);
}

START_TEST(builtins_are_loaded_from_the_same_directory) {
  ck_assert_int_eq(symlink(MOCK_1, "first/libkmmock.so.7"), 0);
  ck_assert_int_eq(symlink(MOCK_BUILTINS, "first/libkmmock-builtins.so.7.1"), 0);
  ck_assert_int_eq(km_library_load(&library), KM_OK);
  ck_assert(lib.open_mock_builtins());
}

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, create_toolkit, leave_test_directory);
  tcase_add_test(tests, a_failed_load_is_retried);
  tcase_add_test(tests, a_loaded_copy_takes_precedence);
  tcase_add_test(tests, a_copy_that_lacks_a_symbol_is_skipped);
  tcase_add_test(tests, builtins_are_loaded_from_the_same_directory);
}
