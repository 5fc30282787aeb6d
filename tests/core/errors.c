/* The sticky error, the log handler and the profile. */
#include <pthread.h>

#include "tests/core/tests.h"

static void count_errors(KmLogLevel level, const char *message, void *count) {
  *(int *)count += level == KM_LOG_ERROR && strstr(message, "km_matrix_");
}

START_TEST(the_first_failure_is_sticky_and_logged_once) {
  int logged_count = 0;
  KmMatrix m = {0};
  km_set_log_handler(count_errors, &logged_count);
  ck_assert_int_eq(km_matrix_resize(&m, -1, -1, KM_SET_ZERO), KM_ERR_SHAPE);
  ck_assert_double_nan(km_matrix_get(&m, 0, 0));
  ck_ok(km_matrix_set(&m, 1));
  ck_assert_int_eq(km_error(), KM_ERR_SHAPE);
  ck_assert_ptr_nonnull(strstr(km_first_error_message(), "km_matrix_resize: the shape is -1x-1"));
  ck_assert_ptr_nonnull(strstr(km_error_message(), "km_matrix_get"));
  ck_assert_int_eq(logged_count, 1);
  km_clear_error();
  ck_ok(km_error());
  km_matrix_scale(nullptr, 1);
  ck_assert_int_eq(logged_count, 2);
  km_set_log_handler(nullptr, nullptr);
}
END_TEST

START_TEST(other_libraries_can_report_failures) {
  ck_ok(km_report_error(KM_OK, true, "mine", "nothing"));
  ck_fails(km_report_error(KM_ERR_IO, false, nullptr, nullptr), KM_ERR_IO,
           "input or output failure");
  km_report_error(KM_ERR_IO, false, "inner", "100%s");
  ck_ok(km_error());
  km_report_error(KM_ERR_SHAPE, true, "outer", km_error_message());
  ck_assert_str_eq(km_first_error_message(), "outer: inner: 100%s");
  ck_assert_int_eq(km_error(), KM_ERR_SHAPE);
}
END_TEST

START_TEST(a_must_use_failure_is_not_sticky) {
  KmMatrix m = {0};
  ck_assert_int_eq(km_matrix_load(&m, "no-such-file.mat"), KM_ERR_IO);
  ck_assert_ptr_nonnull(strstr(km_error_message(), "no-such-file.mat"));
  ck_ok(km_error());
}
END_TEST

static void *fail_once(void *status) {
  km_matrix_scale(nullptr, 1);
  *(KmStatus *)status = km_error();
  return nullptr;
}

START_TEST(each_thread_has_its_own_error) {
  KmStatus thread_status = KM_OK;
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, nullptr, fail_once, &thread_status), 0);
  pthread_join(thread, nullptr);
  ck_assert_int_eq(thread_status, KM_ERR_ARGUMENT);
  ck_ok(km_error());
}
END_TEST

START_TEST(the_profile_counts_calls_only_while_on) {
  KmCuMatrix m = make_sequence_matrix(3, 4, KM_F32);
  KmProfileEntry entry;
  ck_assert_int_eq(km_profile_entries(&entry, 1), 0);
  km_profile_enable(true);
  for (int i = 0; i < 3; i++) km_cu_matrix_scale(&m, 2);
  km_profile_enable(false);
  km_cu_matrix_scale(&m, 2);
  ck_assert_int_eq(km_profile_entries(&entry, 1), 1);
  ck_assert_str_eq(entry.name, "km_cu_matrix_scale");
  ck_assert_int_eq(entry.calls, 3);
  km_profile_reset();
  ck_assert_int_eq(km_profile_entries(&entry, 1), 0);
  km_cu_matrix_free(&m);
}
END_TEST

void add_error_tests(TCase *tests) {
  tcase_add_test(tests, the_first_failure_is_sticky_and_logged_once);
  tcase_add_test(tests, a_must_use_failure_is_not_sticky);
  tcase_add_test(tests, other_libraries_can_report_failures);
  tcase_add_test(tests, each_thread_has_its_own_error);
  tcase_add_test(tests, the_profile_counts_calls_only_while_on);
}
