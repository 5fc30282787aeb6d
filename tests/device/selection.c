/* Selecting and describing a device. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/device/support.h"

START_TEST(an_invalid_name_keeps_the_selection) {
  const char *names[] = {"", "GPU", "-1", "1x", " 0", "cuda:0"};
  const int before = km_device_current();
  ck_fails(km_device_select(names[_i]), KM_ERR_ARGUMENT, "expected auto, cpu, gpu or");
  ck_assert_int_eq(km_device_current(), before);
}

START_TEST(a_missing_gpu_is_an_error) {
  const char *names[] = {"64", "4294967296", "99999999999999999999999"};
  const int before = km_device_current();
  ck_assert_int_eq(km_device_select(names[_i]), KM_ERR_DEVICE);
  ck_assert_ptr_nonnull(strstr(km_error_message(), "there is no GPU"));
  ck_assert_int_eq(km_error(), KM_OK);
  ck_assert_int_eq(km_device_current(), before);
  KmDeviceInfo info;
  ck_fails(km_device_info(64, &info), KM_ERR_DEVICE, "there is no GPU");
  ck_fails(km_device_info(KM_DEVICE_NONE, &info), KM_ERR_DEVICE, "there is no GPU");
}

START_TEST(without_a_gpu_auto_is_the_cpu) {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  ck_assert_int_eq(km_device_count(), 0);
  ck_fails(km_device_select("gpu"), KM_ERR_DEVICE, "there is no GPU");
  ck_ok(km_device_select("auto"));
  ck_assert_int_eq(km_device_current(), KM_DEVICE_CPU);
}

#ifdef OLD_DRIVER
static void count_warnings(KmLogLevel level, const char *message, void *count) {
  *(int *)count += level == KM_LOG_WARNING && strstr(message, "the driver is for CUDA 9.2");
}

START_TEST(an_unusable_gpu_is_reported) {
  ck_assert_ptr_nonnull(dlopen(OLD_DRIVER, RTLD_LAZY));
  int warning_count = 0;
  km_set_log_handler(count_warnings, &warning_count);
  ck_fails(km_device_select("gpu"), KM_ERR_DEVICE, "the driver is for CUDA 9.2");
  ck_ok(km_device_select("auto"));
  ck_assert_int_eq(km_device_current(), KM_DEVICE_CPU);
  ck_assert_int_eq(warning_count, 1);
}
#endif

START_TEST(an_invalid_variable_fails_allocations_until_a_selection) {
  setenv("KMAT_DEVICE", "tpu", 1);
  KmCuMatrix m = {0};
  ck_fails(km_cu_matrix_resize(&m, 2, 2, KM_SET_ZERO), KM_ERR_ARGUMENT,
           "KMAT_DEVICE: the device name is \"tpu\"");
  ck_assert_int_eq(km_device_current(), KM_DEVICE_NONE);
  ck_ok(km_device_select("cpu"));
  ck_ok(km_cu_matrix_resize(&m, 2, 2, KM_SET_ZERO));
  km_cu_matrix_free(&m);
}

START_TEST(the_device_is_described) {
  KmDeviceInfo info;
  int64_t free_bytes, total;
  ck_ok(km_device_info(km_device_current(), &info));
  ck_ok(km_device_memory(&free_bytes, &total));
  ck_ok(km_device_memory(nullptr, nullptr));
  ck_assert(info.name[0] && info.multiprocessors > 0 && (info.capability > 0) == on_gpu());
  ck_assert(free_bytes > 0 && free_bytes <= total && total == info.memory_bytes);
  char text[1024] = "";
  FILE *out = fmemopen(text, sizeof text, "w");
  ck_ok(km_device_print(out));
  fclose(out);
  ck_assert_ptr_nonnull(strstr(text, info.name));
}

START_TEST(invalid_arguments_are_rejected) {
  ck_fails(km_device_info(KM_DEVICE_CPU, nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_device_print(nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_pool_stats(nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_pool_set_cap(-1), KM_ERR_ARGUMENT, "negative");
}

START_TEST(objects_keep_their_device) {
  ck_ok(km_device_select("cpu"));
  KmCuMatrix cpu_matrix = make_filled_matrix(3, 3, 1);
  ck_ok(km_device_select("gpu"));
  KmCuMatrix gpu_matrix = make_filled_matrix(3, 3, 1);
  ck_assert_int_eq(km_cu_matrix_device(&cpu_matrix), KM_DEVICE_CPU);
  ck_assert_int_eq(km_cu_matrix_device(&gpu_matrix), km_device_current());
  ck_ok(km_cu_matrix_scale(&cpu_matrix, 2));
  ck_assert(is_filled_with(&cpu_matrix, 2));
  ck_fails(km_cu_matrix_add_mat(&gpu_matrix, 1, &cpu_matrix, KM_NO_TRANS), KM_ERR_DEVICE,
           "the CPU");
  km_cu_matrix_free(&cpu_matrix);
  km_cu_matrix_free(&gpu_matrix);
}

START_TEST(wrapped_memory_is_located) {
  KmCuMatrix m = make_filled_matrix(3, 3, 1), view = km_cu_matrix_wrap(m.data, KM_F32, 3, 3, 3);
  ck_assert_int_eq(km_cu_matrix_device(&view), km_device_current());
  ck_ok(km_cu_matrix_scale(&view, 2));
  ck_assert(is_filled_with(&m, 2));
  km_cu_matrix_free(&m);
  float on_stack[1];
  km_cu_matrix_wrap(on_stack, KM_F32, 1, 1, 1);
  ck_assert_int_eq(km_error(), on_gpu() ? KM_ERR_DEVICE : KM_OK);
}

typedef struct ThreadSettings {
  int device;
  KmFloatProducts mode;
} ThreadSettings;

static void *read_settings(void *settings) {
  *(ThreadSettings *)settings = (ThreadSettings){km_device_current(), km_float_products()};
  return nullptr;
}

static ThreadSettings read_settings_in_new_thread(void) {
  ThreadSettings settings;
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, nullptr, read_settings, &settings), 0);
  pthread_join(thread, nullptr);
  return settings;
}

START_TEST(a_thread_selects_its_own_device) {
  const int process_device = km_device_current();
  ck_ok(km_device_select_for_thread("cpu"));
  ck_fails(km_device_select_for_thread("tpu"), KM_ERR_ARGUMENT, "tpu");
  KmCuMatrix m = make_filled_matrix(3, 3, 1);
  ck_assert_int_eq(km_cu_matrix_device(&m), KM_DEVICE_CPU);
  km_cu_matrix_free(&m);
  ck_assert_int_eq(read_settings_in_new_thread().device, process_device);
  ck_ok(km_device_select_for_thread(nullptr));
  ck_assert_int_eq(km_device_current(), process_device);
  ck_ok(km_device_select_for_thread("cpu"));
  ck_ok(km_device_select(on_gpu() ? "gpu" : "cpu"));
  ck_assert_int_eq(km_device_current(), process_device);
}

START_TEST(a_thread_selection_does_not_select_for_the_process) {
  setenv("KMAT_DEVICE", "tpu", 1);
  ck_ok(km_device_select_for_thread("cpu"));
  ck_assert_int_eq(km_device_current(), KM_DEVICE_CPU);
  ck_assert_int_eq(read_settings_in_new_thread().device, KM_DEVICE_NONE);
}

START_TEST(a_thread_selects_its_own_product_mode) {
  ck_ok(km_set_float_products_for_thread(KM_PRODUCTS_TF32));
  ck_fails(km_set_float_products_for_thread(3), KM_ERR_ARGUMENT, "3");
  ck_assert_int_eq(km_float_products(), KM_PRODUCTS_TF32);
  ck_assert_int_eq(read_settings_in_new_thread().mode, KM_PRODUCTS_SPLIT);
  km_reset_float_products_for_thread();
  ck_assert_int_eq(km_float_products(), KM_PRODUCTS_SPLIT);
  ck_ok(km_set_float_products_for_thread(KM_PRODUCTS_SGEMM));
  ck_ok(km_set_float_products(KM_PRODUCTS_SPLIT));
  ck_assert_int_eq(km_float_products(), KM_PRODUCTS_SPLIT);
}

void add_selection_tests(TCase *tests) {
  tcase_add_test(tests, a_thread_selects_its_own_device);
  tcase_add_test(tests, a_thread_selects_its_own_product_mode);
  tcase_add_loop_test(tests, an_invalid_name_keeps_the_selection, 0, 6);
  tcase_add_loop_test(tests, a_missing_gpu_is_an_error, 0, 3);
  tcase_add_test(tests, the_device_is_described);
  tcase_add_test(tests, wrapped_memory_is_located);
  tcase_add_test(tests, invalid_arguments_are_rejected);
  if (on_gpu()) {
    tcase_add_test(tests, objects_keep_their_device);
  } else { /* these need a process of their own */
    tcase_add_test(tests, a_thread_selection_does_not_select_for_the_process);
    tcase_add_test(tests, without_a_gpu_auto_is_the_cpu);
#ifdef OLD_DRIVER
    tcase_add_test(tests, an_unusable_gpu_is_reported);
#endif
    tcase_add_test(tests, an_invalid_variable_fails_allocations_until_a_selection);
  }
}
