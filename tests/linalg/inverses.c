/* Residuals of factors, inverses and solutions, on well- and ill-conditioned matrices. */
#include "tests/linalg/support.h"

static const int64_t sizes[] = {0, 1, 3, 40, 64, 65, 200, 270};
constexpr int LOOP_COUNT = 4 * COUNT_OF(sizes);

static int64_t begin_loop(int loop_index, double *cond) {
  begin_test(loop_index);
  *cond = loop_index / 2 % 2 == 0 ? 10 : dtype == KM_F32 ? 1e4 : 1e11;
  return sizes[loop_index / 4];
}

/* The largest singular value of a is about 1. */
#define ck_inverse(a, x) \
  ck_near(multiply_matrices(a, x), make_identity(n), get_tolerance(n) * compute_norm(x))

static double get_expected_log_det(int64_t n, double cond) {
  return n < 2 ? 0 : -log(cond) * (double)n / 2;
}

START_TEST(cholesky_reproduces_its_input) {
  double cond;
  const int64_t n = begin_loop(_i, &cond);
  const Reference a = make_positive_definite(n, cond), lower_triangle = extract_lower(a);
  for (int64_t c = 1; c < n; c++) AT(lower_triangle, c / 2, c) = NAN;
  KmCuMatrix *l = upload_matrix(lower_triangle), *inverse = upload_matrix(make_nans(n, n));
  ck_ok(km_cu_matrix_cholesky(l, l, inverse));
  const Reference factor = download_matrix(l), x = download_matrix(inverse);
  ck_near(factor, extract_lower(factor), 0);
  ck_near(x, extract_lower(x), 0);
  ck_near(multiply_matrices(factor, transpose_matrix(factor)), a,
          get_tolerance(n) * compute_norm(a));
  ck_inverse(factor, x);

  KmCuTpMatrix *t = upload_tp(make_nans(n, n));
  ck_ok(km_cu_tp_matrix_cholesky(t, upload_sp(a)));
  ck_near(multiply_matrices(download_tp(t), transpose_matrix(download_tp(t))), a,
          get_tolerance(n) * compute_norm(a));
  ck_assert(km_cu_sp_matrix_is_pos_def(upload_sp(a)));
  const double expected = get_expected_log_det(n, cond);
  ck_assert_double_eq_tol(km_cu_sp_matrix_log_pos_def_det(upload_sp(a)), expected,
                          4 * cond * get_tolerance(n));

  KmCuMatrix *m = upload_matrix(lower_triangle);
  ck_ok(km_cu_matrix_sym_invert_pos_def(m, m));
  ck_inverse(a, download_matrix(m));
  ck_near(download_matrix(m), transpose_matrix(download_matrix(m)), 0);
}
END_TEST

START_TEST(general_solutions_have_small_residuals) {
  double cond, log_det, sign, negated_sign;
  const int64_t n = begin_loop(_i, &cond);
  const Reference a = make_conditioned(n, n, cond), b = make_random(n, 7);
  KmCuMatrix *m = upload_matrix(a);
  ck_ok(km_cu_matrix_invert(m, m, &log_det, &sign));
  ck_inverse(transpose_matrix(a), transpose_matrix(download_matrix(m)));
  ck_assert_double_eq_tol(log_det, get_expected_log_det(n, cond), 4 * cond * get_tolerance(n));
  ck_assert_double_eq(sign, 1); /* an even number of reflections */
  ck_ok(km_cu_matrix_invert_double(m, upload_matrix(a), nullptr, nullptr));
  ck_inverse(transpose_matrix(a), transpose_matrix(download_matrix(m)));
  for (KmTrans t = KM_NO_TRANS; t <= KM_TRANS; t++) {
    KmCuMatrix *x = upload_matrix(b);
    ck_ok(km_cu_matrix_solve(x, upload_matrix(a), t, x));
    ck_near(multiply_matrices(apply_trans(a, t), download_matrix(x)), b,
            get_tolerance(n) * compute_norm(download_matrix(x)));
  }
  for (int64_t c = 0; c < n; c++) AT(a, 0, c) *= -1;
  ck_assert_double_eq_tol(km_cu_matrix_log_det(upload_matrix(a), &negated_sign), log_det,
                          cond * get_tolerance(n));
  ck_assert_double_eq(negated_sign, n ? -1 : 1);
}
END_TEST

START_TEST(definite_matrices_of_both_signs_are_inverted) {
  double cond, log_det, sign;
  const int64_t n = begin_loop(_i, &cond);
  const Reference positive = make_positive_definite(n, cond);
  for (int scale = 1; scale >= -1; scale -= 2) {
    const Reference a = add_scaled(scale, positive, 0, positive);
    KmCuSpMatrix *m = upload_sp(a);
    ck_ok(km_cu_sp_matrix_invert(m, m, &log_det, &sign));
    /* Making an inverse symmetric keeps its error small, but not its residual. */
    const Reference x = download_sp(m);
    ck_ok(km_cu_sp_matrix_invert_double(m, upload_sp(a), nullptr, nullptr));
    ck_near(x, download_sp(m), cond * get_tolerance(n) * compute_norm(x));
    if (cond < 100 || scale > 0) ck_inverse(a, x);
    ck_assert_double_eq(sign, n % 2 ? scale : 1);
    ck_assert_double_eq_tol(log_det, get_expected_log_det(n, cond), 4 * cond * get_tolerance(n));
    ck_assert_double_eq_tol(km_cu_sp_matrix_log_det(upload_sp(a), &sign), log_det,
                            cond * get_tolerance(n));
    ck_assert_double_eq(sign, n % 2 ? scale : 1);
  }
}
END_TEST

START_TEST(triangular_solutions_have_small_residuals) {
  double cond;
  const int64_t n = begin_loop(_i, &cond);
  KmCuTpMatrix *t = upload_tp(make_nans(n, n)), *inverse = upload_tp(make_nans(n, n));
  ck_ok(km_cu_tp_matrix_cholesky(t, upload_sp(make_positive_definite(n, cond))));
  const Reference l = download_tp(t), b = make_random(n, 5), v = make_random(1, n);
  ck_ok(km_cu_tp_matrix_invert(inverse, t));
  ck_inverse(l, download_tp(inverse));
  ck_ok(km_cu_tp_matrix_invert_double(inverse, t));
  ck_inverse(l, download_tp(inverse));
  for (KmTrans trans = KM_NO_TRANS; trans <= KM_TRANS; trans++) {
    KmCuMatrix *x = upload_matrix(make_nans(n, 5));
    KmCuVector *y = upload_vector(v);
    ck_ok(km_cu_matrix_solve_tp(x, t, trans, upload_matrix(b)));
    ck_near(multiply_matrices(apply_trans(l, trans), download_matrix(x)), b,
            get_tolerance(n) * compute_norm(download_matrix(x)));
    ck_ok(km_cu_vector_solve(y, t, trans, y));
    ck_near(multiply_matrices(download_vector(y), apply_trans(l, !trans)), v,
            get_tolerance(n) * compute_norm(download_vector(y)));
  }
}
END_TEST

START_TEST(bad_scaling_is_not_singularity) {
  begin_test(_i);
  const Reference scale = make_diagonal(MAKE_LITERAL(1, 3, 0x1p-40, 1, 0x1p40));
  const Reference a = compute_congruence(scale, MAKE_LITERAL(3, 3, 2, 1, 0, 1, 2, 1, 0, 1, 2));
  const Reference expected = MAKE_LITERAL(3, 3, 0.75, -0.5, 0.25, -0.5, 1, -0.5, 0.25, -0.5, 0.75);
  KmCuMatrix *x = upload_matrix(make_nans(3, 3));
  ck_ok(km_cu_matrix_invert(x, upload_matrix(a), nullptr, nullptr));
  ck_near(compute_congruence(scale, download_matrix(x)), expected, get_tolerance(3));
  ck_ok(km_cu_matrix_sym_invert_pos_def(x, upload_matrix(a)));
  ck_near(compute_congruence(scale, download_matrix(x)), expected, get_tolerance(3));
}
END_TEST

void add_inverse_tests(TCase *tests) {
  tcase_add_loop_test(tests, cholesky_reproduces_its_input, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, general_solutions_have_small_residuals, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, definite_matrices_of_both_signs_are_inverted, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, triangular_solutions_have_small_residuals, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, bad_scaling_is_not_singularity, 0, 2);
}
