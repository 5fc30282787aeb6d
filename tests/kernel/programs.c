/* Kernels outside this suite's C: in the example, in C++ and in a file for nvcc. */
#include "tests/kernel/tests.h"
#include "tests/support/program.h"

START_TEST(maxwell_cavity_example_runs) {
  ck_exits(RUN("examples/maxwell-cavity", "--dtype", "f32"), 0);
  ck_exits(RUN("examples/maxwell-cavity", "--dtype", "f64"), 0);
  ck_exits(RUN("examples/maxwell-cavity", "--dtype", "f16"), 2);
}
END_TEST

double sum_of_roots_in_cpp(KmCuMatrix *m);

START_TEST(kernels_work_in_cpp) {
  KmCuMatrix m = create_matrix(KM_F32, 5, 40);
  ck_ok(km_cu_matrix_set(&m, 8));
  ck_assert_double_eq(sum_of_roots_in_cpp(&m), 4 * 5 * 39);
  km_cu_matrix_free(&m);
}
END_TEST

#ifdef HAVE_CUDA
bool launch_user_kernel(KmCuMatrix *m);

static void set_launch_scale(void *m) {
  ck_ok(km_cu_matrix_set(m, 1));
  ck_assert(launch_user_kernel(m));
  ck_ok(km_cu_matrix_scale(m, 2));
}

START_TEST(nvcc_kernel_runs_in_queue_order) {
  KmCuMatrix parent = create_matrix(KM_F32, 20000, 1001),
             m = km_cu_matrix_col_range(&parent, 1, 1000);
  KmGraph graph = {0};
  set_launch_scale(&m);
  ck_assert_double_eq(km_cu_matrix_sum(&parent), 20000.0 * 1000 * 1001);
  ck_ok(km_graph_record(&graph, set_launch_scale, &m));
  ck_ok(km_cu_matrix_set_zero(&parent));
  ck_ok(km_graph_replay(&graph));
  ck_assert_double_eq(km_cu_matrix_sum(&parent), 20000.0 * 1000 * 1001);
  km_graph_free(&graph);
  km_cu_matrix_free(&parent);
}
END_TEST

bool run_during_capture(void (*work)(void));

static void allocate_and_wait(void) {
  KmCuMatrix m = create_matrix(KM_F32, 4096, 4096);
  km_cu_matrix_set(&m, 1);
  km_device_synchronize();
  if (km_cu_matrix_sum(&m) != 4096.0 * 4096)
    km_report_error(KM_ERR_NUMERIC, true, __func__, "wrong sum");
  km_cu_matrix_free(&m);
  km_pool_trim();
}

START_TEST(calls_leave_another_librarys_capture_valid) {
  ck_ok(km_pool_trim()); /* so that the matrix needs a driver allocation */
  ck_assert(run_during_capture(allocate_and_wait));
  ck_ok(km_error());
}
END_TEST
#endif

void add_program_tests(TCase *tests) {
  tcase_add_test(tests, maxwell_cavity_example_runs);
  tcase_add_test(tests, kernels_work_in_cpp);
#ifdef HAVE_CUDA
  if (on_gpu()) tcase_add_test(tests, nvcc_kernel_runs_in_queue_order);
  if (on_gpu()) tcase_add_test(tests, calls_leave_another_librarys_capture_valid);
#endif
}
