/* Sharing the process: forks, other users of CUDA, and the libraries that kmat loads. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/device/support.h"

/* Returns the number of the first check that fails, or 0. */
static int run_child_checks(KmCuMatrix *inherited, KmMatrix *pinned) {
  alarm(30);
  if (on_gpu()) {
    KmCuMatrix m = {0};
    if (km_cu_matrix_scale(inherited, 2) != KM_ERR_DEVICE) return 1;
    if (!strstr(km_error_message(), "forked")) return 2;
    if (km_cu_matrix_resize(&m, 1000, 1000, KM_UNDEFINED) != KM_ERR_DEVICE) return 3;
    if (km_device_select("gpu") != KM_ERR_DEVICE) return 4;
    if (km_device_select("auto") != KM_OK) return 5;
  }
  km_cu_matrix_free(inherited);
  if (km_matrix_scale(pinned, 2) != KM_OK || km_matrix_max(pinned) != 2) return 6;
  km_matrix_free(pinned);
  KmCuMatrix new_matrix = make_filled_matrix(1000, 1000, 3);
  return is_filled_with(&new_matrix, 3) && km_device_synchronize() == KM_OK ? 0 : 7;
}

START_TEST(a_forked_child_can_use_the_cpu) {
  KmCuMatrix m = make_filled_matrix(1000, 1000, 0);
  KmMatrix pinned = {0};
  ck_ok(km_matrix_resize_pinned(&pinned, 1000, 1000, KM_UNDEFINED));
  km_matrix_set(&pinned, 1);
  const pid_t child = fork();
  if (child == 0) _exit(run_child_checks(&m, &pinned));
  int status;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert_msg(status == 0, "the child ended with status %#x", status);
  km_matrix_add(&pinned, 4);
  ck_ok(km_cu_matrix_copy_from_host(&m, &pinned, KM_NO_TRANS));
  ck_assert(is_filled_with(&m, 5));
  km_cu_matrix_free(&m);
  km_matrix_free(&pinned);
}

START_TEST(the_cpu_loads_no_cuda) {
  KmCuMatrix m = make_filled_matrix(10, 10, 1);
  ck_assert(is_filled_with(&m, 1));
  ck_ok(km_device_synchronize());
  ck_assert_ptr_null(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
  km_cu_matrix_free(&m);
}

START_TEST(the_caller_context_is_restored) {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  ck_assert_ptr_nonnull(driver);
  int (*create)(void **, unsigned, int) = dlsym(driver, "cuCtxCreate_v2");
  int (*current)(void **) = dlsym(driver, "cuCtxGetCurrent");
  int (*destroy)(void *) = dlsym(driver, "cuCtxDestroy_v2");
  void *own, *after;
  ck_assert_int_eq(create(&own, 0, km_device_current()), 0);
  KmCuMatrix m = make_filled_matrix(3000, 3000, 1);
  ck_ok(km_cu_matrix_put(&m, 1, 1, 2));
  ck_ok(km_pool_trim());
  ck_assert_int_eq(current(&after), 0);
  ck_assert_ptr_eq(after, own);
  ck_assert_int_eq(destroy(own), 0);
  ck_assert_double_eq(km_cu_matrix_max(&m), 2);
  km_cu_matrix_free(&m);
}

static void double_matrix(void *m) { km_cu_matrix_scale(m, 2); }

START_TEST(calls_on_a_captured_adopted_stream_are_rejected) {
  constexpr int RELAXED_MODE = 2; /* CU_STREAM_CAPTURE_MODE_RELAXED */
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  ck_assert_ptr_nonnull(driver);
  int (*begin_capture)(void *, int) = dlsym(driver, "cuStreamBeginCapture_v2");
  int (*end_capture)(void *, void **) = dlsym(driver, "cuStreamEndCapture");
  int (*destroy_graph)(void *) = dlsym(driver, "cuGraphDestroy");
  KmCuQueue stream_owner, adopted;
  KmCuEvent event = {0};
  KmGraph graph = {0};
  KmCuMatrix m = make_filled_matrix(4, 4, 1);
  ck_ok(km_graph_record(&graph, double_matrix, &m));
  ck_ok(km_cu_queue_create(&stream_owner));
  ck_ok(km_cu_queue_select(&stream_owner));
  struct CUstream_st *stream = km_cu_stream();
  ck_ok(km_cu_queue_adopt(&adopted, stream));
  ck_ok(km_cu_queue_select(&adopted));

  /* No assertion can end the test while the stream is being captured. */
  ck_assert_int_eq(begin_capture(stream, RELAXED_MODE), 0);
  const KmStatus scale_status = km_cu_matrix_scale(&m, 2);
  const KmStatus replay_status = km_graph_replay(&graph);
  const KmStatus event_status = km_cu_event_record(&event);
  const KmStatus wait_status = km_cu_queue_synchronize(&adopted);
  void *captured_graph;
  ck_assert_int_eq(end_capture(stream, &captured_graph), 0);
  ck_assert_int_eq(destroy_graph(captured_graph), 0);
  ck_assert_int_eq(scale_status, KM_ERR_UNSUPPORTED);
  ck_assert_int_eq(replay_status, KM_ERR_UNSUPPORTED);
  ck_assert_int_eq(event_status, KM_ERR_UNSUPPORTED);
  ck_fails(wait_status, KM_ERR_UNSUPPORTED, "is being captured");

  ck_ok(km_graph_replay(&graph));
  ck_assert(is_filled_with(&m, 4));
  km_graph_free(&graph);
  km_cu_event_free(&event);
  km_cu_matrix_free(&m);
  ck_ok(km_cu_queue_free(&adopted));
  ck_ok(km_cu_queue_free(&stream_owner));
}

/* The suite's exit status then shows whether a process may end like this. */
START_TEST(matrices_may_outlive_main) {
  static KmCuMatrix live;
  live = make_filled_matrix(2000, 2000, 1);
  ck_ok(km_cu_matrix_scale(&live, 2));
}

void add_process_tests(TCase *tests) {
  tcase_add_test(tests, a_forked_child_can_use_the_cpu);
  if (on_gpu()) tcase_add_test(tests, calls_on_a_captured_adopted_stream_are_rejected);
  tcase_add_test(tests, on_gpu() ? the_caller_context_is_restored : the_cpu_loads_no_cuda);
  tcase_add_test(tests, matrices_may_outlive_main);
}
