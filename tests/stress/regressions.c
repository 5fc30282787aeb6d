/* Regression tests for defects that other matrix libraries have had. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/stress/smoke_test.h"
#include "tests/stress/tests.h"

static KmCuMatrix make_filled_matrix(int64_t rows, int64_t cols, KmDtype dtype, double value) {
  KmCuMatrix m = {.dtype = dtype};
  ck_ok(km_cu_matrix_resize(&m, rows, cols, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set(&m, value));
  return m;
}

START_TEST(empty_shapes_are_kept_and_give_zeros) {
  KmCuMatrix empty = make_filled_matrix(0, 40, _i, 0), sums = make_filled_matrix(1, 40, _i, NAN);
  ck_assert(empty.rows == 0 && empty.cols == 40);
  ck_ok(km_cu_vector_add_row_sum_mat(KM_REF(km_cu_matrix_row(&sums, 0)), 1, &empty, 0));
  ck_assert(km_cu_matrix_is_zero(&sums, 0));
  KmCuMatrix a = make_filled_matrix(3, 0, _i, 0), b = make_filled_matrix(0, 2, _i, 0),
             product = make_filled_matrix(3, 2, _i, NAN);
  ck_ok(km_cu_matrix_add_mat_mat(&product, 1, &a, KM_NO_TRANS, &b, KM_NO_TRANS, 0));
  ck_assert(km_cu_matrix_is_zero(&product, 0));
  km_cu_matrix_free(&sums), km_cu_matrix_free(&product);
}
END_TEST

START_TEST(unequal_strides_preserve_padding) {
  KmCuMatrix in = make_filled_matrix(2, 5, _i, NAN), out = make_filled_matrix(2, 8, _i, NAN);
  KmCuMatrix src = km_cu_matrix_col_range(&in, 0, 3), dst = km_cu_matrix_col_range(&out, 0, 3);
  ck_ok(km_cu_matrix_set_zero(&src));
  ck_ok(km_cu_matrix_log_softmax_per_row(&dst, &src));
  for (int i = 0; i < 16; i++) {
    const double value = km_cu_matrix_get(&out, i / 8, i % 8);
    ck_assert(i % 8 < 3 ? fabs(value + 1.0986123) < 2e-7 : isnan(value));
  }
  km_cu_matrix_free(&in), km_cu_matrix_free(&out);
}
END_TEST

/* A grid has at most 65,535 blocks in its second and third dimensions. */
START_TEST(very_tall_and_very_wide_matrices_work) {
  const int64_t length = 3000017, rows = _i ? length : 2, cols = _i ? 2 : length;
  KmCuMatrix m = make_filled_matrix(rows, cols, KM_F32, 1), transposed = {0},
             square = make_filled_matrix(2, 2, KM_F32, 0);
  ck_ok(km_cu_matrix_put(&m, rows - 1, cols - 1, 2));
  ck_ok(km_cu_matrix_assign(&transposed, &m, KM_TRANS));
  ck_assert_double_eq(km_cu_matrix_get(&transposed, cols - 1, rows - 1), 2);
  ck_ok(km_cu_matrix_add_mat_mat(&square, 1, &m, _i, &transposed, _i, 0));
  ck_assert_double_eq(km_cu_matrix_get(&square, 1, 1), length + 3);
  ck_ok(km_cu_matrix_softmax_per_row(&m, &m));
  ck_assert(km_approx_equal(km_cu_matrix_sum(&m), rows, 1e-6));
  km_cu_matrix_free(&m), km_cu_matrix_free(&transposed), km_cu_matrix_free(&square);
}
END_TEST

START_TEST(log_sum_exp_keeps_doubles) {
  KmCuMatrix m = make_filled_matrix(1, 1000, KM_F64, 1 + 1e-10);
  ck_assert_double_eq_tol(km_cu_matrix_log_sum_exp(&m), 1 + 1e-10 + log(1000), 1e-14);
  km_cu_matrix_free(&m);
}
END_TEST

START_TEST(randn_preserves_adjacent_elements) {
  static const int64_t views[][3] = {{0, 0, 1}, {0, 0, 3}, {1, 1, 1}, {2, 3, 3}};
  const int64_t r = views[_i / 2][0], c = views[_i / 2][1], side = views[_i / 2][2];
  KmCuMatrix m = make_filled_matrix(7, 7, _i % 2, 99),
             view = km_cu_matrix_range(&m, r, side, c, side);
  KmRng rng = km_rng(1);
  ck_ok(km_cu_matrix_set_randn(&view, &rng));
  ck_assert(km_cu_matrix_largest_abs_elem(&view) < 6 && !km_cu_matrix_is_zero(&view, 0));
  ck_ok(km_cu_matrix_set(&view, 99));
  ck_assert(km_cu_matrix_min(&m) == 99 && km_cu_matrix_max(&m) == 99);
  km_cu_matrix_free(&m);
}
END_TEST

/* NOLINTBEGIN(cert-msc*,misc-predictable-rand) */
START_TEST(rng_is_independent_of_srand) {
  KmCuMatrix m[2];
  for (int i = 0; i < 2; i++) {
    srand(i + 1);
    const int next = rand();
    srand(i + 1);
    m[i] = make_filled_matrix(5, 7, KM_F32, 0);
    ck_ok(km_cu_matrix_set_rand_uniform(&m[i], KM_REF(km_rng(1))));
    ck_assert_int_eq(rand(), next);
  }
  ck_assert(km_cu_matrix_equal(&m[0], &m[1]));
  km_cu_matrix_free(&m[0]), km_cu_matrix_free(&m[1]);
}
END_TEST
/* NOLINTEND(cert-msc*,misc-predictable-rand) */

static pthread_barrier_t barrier;

static void add_twice_with_barrier(void *m) {
  km_cu_matrix_add(m, 1);
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  km_cu_matrix_add(m, 1);
}

static void *record_with_barrier(void *m) {
  KmGraph graph = {0};
  const KmStatus status = km_graph_record(&graph, add_twice_with_barrier, m);
  km_graph_free(&graph);
  if (status != KM_OK) fprintf(stderr, "%s\n", km_error_message());
  return status == KM_OK ? m : nullptr;
}

/* CUDA forbids some calls while any thread records. This test comes first, so that its libraries
 * start at such a time. */
START_TEST(recording_does_not_affect_other_threads) {
  KmCuMatrix m = make_filled_matrix(3, 3, KM_F32, 0);
  pthread_t thread;
  pthread_barrier_init(&barrier, nullptr, 2);
  ck_assert_int_eq(pthread_create(&thread, nullptr, record_with_barrier, &m), 0);
  pthread_barrier_wait(&barrier);
  int failures = 0;
  for (int i = 0; i < 2 * count_smoke_cases(); i++) {
    if (run_smoke_case(i / 2, i % 2) == KM_OK) continue;
    fprintf(stderr, "%s\n", km_error_message());
    km_clear_error();
    failures++;
  }
  km_pool_trim();
  void *recorded;
  pthread_barrier_wait(&barrier);
  pthread_join(thread, &recorded);
  ck_assert(failures == 0 && recorded && km_cu_matrix_sum(&m) == 18);
  km_cu_matrix_free(&m);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, recording_does_not_affect_other_threads);
  tcase_add_test(tests, rng_is_independent_of_srand);
  tcase_add_loop_test(tests, empty_shapes_are_kept_and_give_zeros, 0, 2);
  tcase_add_loop_test(tests, unequal_strides_preserve_padding, 0, 2);
  tcase_add_loop_test(tests, very_tall_and_very_wide_matrices_work, 0, 2);
  tcase_add_test(tests, log_sum_exp_keeps_doubles);
  tcase_add_loop_test(tests, randn_preserves_adjacent_elements, 0, 8);
  if (!on_gpu()) add_allocation_failure_tests(tests);
}
