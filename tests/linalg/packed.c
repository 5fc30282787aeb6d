/* The packed types against the same arithmetic on full matrices. */
#include "tests/linalg/support.h"

static const int64_t sizes[] = {0, 1, 5, 32, 33, 100, 270};

static int64_t begin_loop(int loop_index) {
  begin_test(loop_index);
  return sizes[loop_index / 2];
}

#define ck_close(actual, expected)                                                          \
  do {                                                                                      \
    const Reference expected_value = (expected);                                            \
    ck_near(actual, expected_value, get_tolerance(n) * (1 + compute_norm(expected_value))); \
  } while (0)

START_TEST(dense_and_packed_copies_are_exact) {
  const int64_t n = begin_loop(_i);
  const Reference a = make_random(n, n), s = make_random_symmetric(n);
  KmCuMatrix *dense = upload_matrix(make_nans(n, n));
  KmCuSpMatrix *symmetric = upload_sp(make_nans(n, n));
  KmCuTpMatrix *triangular = upload_tp(make_nans(n, n));
  for (KmTrans t = KM_NO_TRANS; t <= KM_TRANS; t++) {
    ck_ok(km_cu_tp_matrix_copy_from_mat(triangular, upload_matrix(a), t));
    ck_near(download_tp(triangular), extract_lower(apply_trans(a, t)), 0);
    ck_ok(km_cu_sp_matrix_copy_from_mat(symmetric, upload_matrix(a),
                                        t ? KM_TAKE_UPPER : KM_TAKE_LOWER));
    ck_near(extract_lower(download_sp(symmetric)), extract_lower(apply_trans(a, t)), 0);
    ck_ok(km_cu_matrix_copy_from_tp(dense, upload_tp(a), t));
    ck_near(download_matrix(dense), apply_trans(extract_lower(a), t), 0);
  }
  ck_ok(km_cu_sp_matrix_copy_from_mat(symmetric, upload_matrix(a), KM_TAKE_MEAN));
  ck_close(download_sp(symmetric), add_scaled(0.5, a, 0.5, transpose_matrix(a)));
  ck_ok(km_cu_sp_matrix_copy_from_mat(symmetric, upload_matrix(s), KM_TAKE_MEAN_AND_CHECK));
  ck_near(download_sp(symmetric), s, 0);
  ck_ok(km_cu_matrix_copy_from_sp(dense, symmetric));
  ck_near(download_matrix(dense), s, 0);
  ck_ok(km_cu_matrix_add_sp(dense, 3, symmetric));
  ck_close(download_matrix(dense), add_scaled(1, s, 3, s));

  dtype = KM_F64;
  KmCuMatrix *wide = upload_matrix(make_nans(n, n));
  ck_ok(km_cu_matrix_copy_from_sp(wide, symmetric));
  ck_near(download_matrix(wide), s, 0);
}
END_TEST

START_TEST(diagonals_and_rows_match_dense) {
  const int64_t n = begin_loop(_i);
  const Reference s = make_random_symmetric(n), v = make_random(1, n), d = make_zeros(1, n);
  double trace = 0;
  for (int64_t i = 0; i < n; i++) trace += AT(d, 0, i) = AT(s, i, i);
  KmCuSpMatrix *m = upload_sp(s);
  KmCuTpMatrix *t = upload_tp(s);
  KmCuVector *slice = upload_vector(make_nans(1, n));
  ck_ok(km_cu_vector_copy_diag_from_sp(slice, m));
  ck_near(download_vector(slice), d, 0);
  ck_ok(km_cu_vector_copy_diag_from_tp(slice, t));
  ck_near(download_vector(slice), d, 0);
  ck_assert_double_eq_tol(km_cu_sp_matrix_trace(m), trace, 20 * get_tolerance(n));
  ck_assert_double_eq_tol(km_cu_tp_matrix_trace(t), trace, 20 * get_tolerance(n));
  if (n > 0) {
    ck_ok(km_cu_vector_copy_row_from_sp(slice, m, n / 2));
    ck_near(download_vector(slice), make_from_values(1, n, &AT(s, n / 2, 0)), 0);
  }
  ck_ok(km_cu_sp_matrix_scale_diag(m, 3));
  ck_ok(km_cu_sp_matrix_add_to_diag(m, 5));
  ck_ok(km_cu_sp_matrix_add_diag_vec(m, 2, upload_vector(v)));
  ck_close(download_sp(m), add_scaled(1, add_scaled(1, s, 5, make_identity(n)), 2,
                                      make_diagonal(add_scaled(1, d, 1, v))));
  ck_ok(km_cu_tp_matrix_set_diag(t, 7));
  ck_ok(km_cu_tp_matrix_scale(t, 2));
  ck_ok(km_cu_tp_matrix_add_tp(t, -1, upload_tp(s)));
  ck_close(download_tp(t), add_scaled(1, add_scaled(1, extract_lower(s), -2, make_diagonal(d)), 14,
                                      make_identity(n)));
}
END_TEST

START_TEST(storage_functions_preserve_elements) {
  begin_test(_i);
  const Reference s = MAKE_LITERAL(2, 2, 1, 2, 2, 3);
  KmCuSpMatrix *m = upload_sp(s), *other = upload_sp(make_identity(1));
  KmCuTpMatrix *t = upload_tp(s);
  ck_assert(km_cu_sp_matrix_get(m, 0, 1) == 2 && km_cu_tp_matrix_get(t, 0, 1) == 0);
  ck_ok(km_cu_sp_matrix_resize(m, 3, KM_COPY_DATA));
  ck_ok(km_cu_sp_matrix_put(m, 1, 2, 9));
  ck_ok(km_cu_sp_matrix_swap(m, other));
  ck_near(download_sp(other), MAKE_LITERAL(3, 3, 1, 2, 0, 2, 3, 9, 0, 9, 0), 0);
  ck_ok(km_cu_sp_matrix_assign(m, other));
  ck_ok(km_cu_sp_matrix_add_sp(m, -1, other));
  ck_near(download_sp(m), make_zeros(3, 3), 0);

  KmSpMatrix host = {.dtype = KM_F64};
  KmTpMatrix host_t = {0};
  ck_ok(km_cu_sp_matrix_assign_to_host(other, &host));
  ck_ok(km_cu_tp_matrix_assign_to_host(t, &host_t));
  ck_assert(km_sp_matrix_get(&host, 2, 1) == 9 && km_tp_matrix_get(&host_t, 1, 0) == 2);
  ck_ok(km_tp_matrix_put(&host_t, 1, 0, 4));
  ck_ok(km_cu_sp_matrix_assign_from_host(m, &host));
  ck_ok(km_cu_tp_matrix_assign_from_host(t, &host_t));
  ck_near(download_sp(m), download_sp(other), 0);
  ck_near(download_tp(t), MAKE_LITERAL(2, 2, 1, 0, 4, 3), 0);
  km_sp_matrix_free(&host);
  km_tp_matrix_free(&host_t);
}
END_TEST

/* Large enough for a GPU to use its tiled kernel. */
START_TEST(large_vector_products_match_dense) {
  begin_loop(_i);
  const int64_t n = 2070;
  const Reference s = make_random_symmetric(n), v = make_random(1, n);
  KmCuVector *y = upload_vector(make_nans(1, n));
  ck_ok(km_cu_vector_add_sp_vec(y, 1, upload_sp(s), upload_vector(v), 0));
  ck_close(download_vector(y), multiply_matrices(v, s));
  ck_ok(km_cu_vector_add_tp_vec(y, 1, upload_tp(s), KM_TRANS, upload_vector(v), 0));
  ck_close(download_vector(y), multiply_matrices(v, extract_lower(s)));
  ck_ok(km_cu_vector_add_tp_vec(y, 1, upload_tp(s), KM_NO_TRANS, upload_vector(v), 0));
  ck_close(transpose_matrix(download_vector(y)),
           multiply_matrices(extract_lower(s), transpose_matrix(v)));
}
END_TEST

START_TEST(vector_products_match_dense) {
  const int64_t n = begin_loop(_i);
  const Reference s = make_random_symmetric(n), v = make_random(1, n), w = make_random(1, n);
  const Reference outer = multiply_matrices(transpose_matrix(v), w);
  KmCuSpMatrix *m = upload_sp(s);
  ck_ok(km_cu_sp_matrix_add_vec2(m, 2, upload_vector(v)));
  ck_close(download_sp(m), add_scaled(1, s, 2, multiply_matrices(transpose_matrix(v), v)));
  m = upload_sp(s);
  ck_ok(km_cu_sp_matrix_add_vec_vec(m, -3, upload_vector(v), upload_vector(w)));
  ck_close(download_sp(m), add_scaled(1, s, 1, add_scaled(-3, outer, -3, transpose_matrix(outer))));
  m = upload_sp(s);
  ck_ok(km_cu_sp_matrix_add_vec2_sp(m, 2, upload_vector(v), m, 3));
  ck_close(download_sp(m), add_scaled(2, compute_congruence(make_diagonal(v), s), 3, s));

  KmCuVector *y = upload_vector(make_nans(1, n));
  ck_ok(km_cu_vector_add_sp_vec(y, 2, upload_sp(s), upload_vector(v), 0));
  ck_close(download_vector(y), add_scaled(2, multiply_matrices(v, s), 0, v));
  for (KmTrans t = KM_NO_TRANS; t <= KM_TRANS; t++) {
    y = upload_vector(v);
    ck_ok(km_cu_vector_add_tp_vec(y, 2, upload_tp(s), t, y, -1));
    ck_close(download_vector(y),
             add_scaled(2, multiply_matrices(v, apply_trans(extract_lower(s), !t)), -1, v));
  }
  const double limit = get_tolerance(n) * (1 + (double)(n * n));
  ck_assert_double_eq_tol(km_cu_vector_vec_sp_vec(upload_vector(v), upload_sp(s), upload_vector(w)),
                          AT(multiply_matrices(multiply_matrices(v, s), transpose_matrix(w)), 0, 0),
                          limit);
  const Reference other = make_random_symmetric(n);
  ck_assert_double_eq_tol(
      km_cu_sp_matrix_trace_sp_sp(upload_sp(s), upload_sp(other)),
      (pow(compute_norm(add_scaled(1, s, 1, other)), 2) - pow(compute_distance(s, other), 2)) / 4,
      limit);
  ck_assert(km_cu_sp_matrix_approx_equal(upload_sp(s), upload_sp(add_scaled(2, s, 0, s)), 0.51));
  ck_assert(km_cu_sp_matrix_approx_equal(upload_sp(s), upload_sp(add_scaled(2, s, 0, s)), 0.49) ==
            (n == 0));
}
END_TEST

START_TEST(matrix_products_match_dense) {
  const int64_t n = begin_loop(_i), k = (int64_t)_i % 7 * 9;
  const Reference s = make_random_symmetric(n), a = make_random(n, k), x = make_random_symmetric(k),
                  v = make_random(1, k);
  for (KmTrans t = KM_NO_TRANS; t <= KM_TRANS; t++) {
    const KmCuMatrix *input = upload_matrix(apply_trans(a, t));
    const Reference triangle = apply_trans(extract_lower(s), t);
    KmCuSpMatrix *m = upload_sp(make_nans(n, n));
    ck_ok(km_cu_sp_matrix_add_mat2(m, 2, input, t, 0));
    ck_close(download_sp(m), add_scaled(2, compute_congruence(a, make_identity(k)), 0, s));
    m = upload_sp(s);
    ck_ok(km_cu_sp_matrix_add_mat2_vec(m, 2, input, t, upload_vector(v), 3));
    ck_close(download_sp(m), add_scaled(2, compute_congruence(a, make_diagonal(v)), 3, s));
    m = upload_sp(s);
    ck_ok(km_cu_sp_matrix_add_mat2_sp(m, 2, input, t, upload_sp(x), 3));
    ck_close(download_sp(m), add_scaled(2, compute_congruence(a, x), 3, s));
    m = upload_sp(s);
    ck_ok(km_cu_sp_matrix_add_tp2(m, 2, upload_tp(s), t, 1));
    ck_close(download_sp(m),
             add_scaled(2, multiply_matrices(triangle, transpose_matrix(triangle)), 1, s));
    m = upload_sp(s);
    ck_ok(km_cu_sp_matrix_add_tp2_sp(m, 1, upload_tp(s), t, m, 0));
    ck_close(download_sp(m), compute_congruence(triangle, s));

    KmCuMatrix *tall = upload_matrix(make_nans(n, k)), *wide = upload_matrix(make_nans(k, n));
    ck_ok(km_cu_matrix_add_sp_mat(tall, 1, upload_sp(s), input, t, 0));
    ck_ok(km_cu_matrix_add_tp_mat(tall, 2, upload_tp(s), t, input, t, 1));
    ck_close(download_matrix(tall), multiply_matrices(add_scaled(1, s, 2, triangle), a));
    ck_ok(km_cu_matrix_add_mat_sp(wide, 1, input, !t, upload_sp(s), 0));
    ck_ok(km_cu_matrix_add_mat_tp(wide, 2, input, !t, upload_tp(s), t, 1));
    ck_close(download_matrix(wide),
             multiply_matrices(transpose_matrix(a), add_scaled(1, s, 2, triangle)));
  }
}
END_TEST

typedef struct Update {
  KmCuSpMatrix *sum;
  const KmCuMatrix *frames;
  KmStatus invert_status;
} Update;

static void accumulate_stats(void *user) {
  const Update *update = user;
  km_cu_sp_matrix_add_mat2(update->sum, 1, update->frames, KM_TRANS, 1);
  km_cu_sp_matrix_add_to_diag(update->sum, 1);
}

static void invert_sum(void *user) {
  Update *update = user;
  update->invert_status = km_cu_sp_matrix_invert(update->sum, update->sum, nullptr, nullptr);
}

START_TEST(updates_can_be_recorded) {
  begin_test(_i);
  const int64_t n = 20;
  const Reference x = make_random(50, n);
  Update update = {upload_sp(make_zeros(n, n)), upload_matrix(x)};
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, accumulate_stats, &update));
  ck_ok(km_graph_replay(&graph));
  ck_close(download_sp(update.sum),
           add_scaled(2, multiply_matrices(transpose_matrix(x), x), 2, make_identity(n)));
  km_graph_record(&graph, invert_sum, &update);
  ck_assert_int_eq(update.invert_status, KM_ERR_UNSUPPORTED);
  km_graph_free(&graph);
  km_clear_error();
  ck_ok(km_cu_sp_matrix_invert(update.sum, update.sum, nullptr, nullptr));
}
END_TEST

void add_packed_tests(TCase *tests) {
  tcase_add_loop_test(tests, dense_and_packed_copies_are_exact, 0, 2 * COUNT_OF(sizes));
  tcase_add_loop_test(tests, diagonals_and_rows_match_dense, 0, 2 * COUNT_OF(sizes));
  tcase_add_loop_test(tests, updates_can_be_recorded, 0, 2);
  tcase_add_loop_test(tests, storage_functions_preserve_elements, 0, 2);
  tcase_add_loop_test(tests, large_vector_products_match_dense, 0, 2);
  tcase_add_loop_test(tests, vector_products_match_dense, 0, 2 * COUNT_OF(sizes));
  tcase_add_loop_test(tests, matrix_products_match_dense, 0, 2 * COUNT_OF(sizes));
}
