/* Invalid input returns an error with a specific message, and changes no operand. */
#include "tests/linalg/support.h"

START_TEST(indefinite_input_names_its_pivot) {
  begin_test(_i);
  const Reference a = MAKE_LITERAL(2, 2, 1, 2, 2, 1), large = make_positive_definite(300, 10);
  KmCuMatrix *m = upload_matrix(a);
  KmCuSpMatrix *s = upload_sp(a);
  KmCuTpMatrix *t = upload_tp(make_identity(2));
  ck_assert_int_eq(km_cu_matrix_cholesky(m, m, nullptr), KM_ERR_NUMERIC);
  ck_assert_int_eq(km_error(), KM_OK);
  ck_fails(km_cu_matrix_sym_invert_pos_def(m, m), KM_ERR_NUMERIC,
           "a (2x2) is not positive definite: pivot 2");
  ck_fails(km_cu_tp_matrix_cholesky(t, s), KM_ERR_NUMERIC, "pivot 2");
  ck_fails(km_cu_tp_matrix_cholesky(t, upload_sp(MAKE_LITERAL(2, 2, 1, 1, 1, 1))), KM_ERR_NUMERIC,
           "pivot 2");
  ck_fails(km_cu_sp_matrix_pow(s, s, 0.5), KM_ERR_NUMERIC, "a is not positive semidefinite");
  ck_fails(km_cu_sp_matrix_limit_cond(s, s, 10, false, nullptr), KM_ERR_NUMERIC, "semidefinite");
  ck_fails(km_cu_sp_matrix_floor_sp(s, s, s, 1, nullptr), KM_ERR_NUMERIC,
           "floor (2x2) is not positive definite: pivot 2");
  ck_fails(km_cu_matrix_power(m, m, 0.5), KM_ERR_NUMERIC, "eigenvalue 2");
  ck_assert(!km_cu_sp_matrix_is_pos_def(s) && km_error() == KM_OK);
  ck_assert_double_nan(km_cu_sp_matrix_log_pos_def_det(s));
  ck_fails(km_error(), KM_ERR_NUMERIC, "pivot 2");
  ck_near(download_matrix(m), a, 0);
  ck_near(download_sp(s), a, 0);
  ck_near(download_tp(t), make_identity(2), 0);

  AT(large, 211, 211) = -1;
  m = upload_matrix(large);
  ck_fails(km_cu_matrix_cholesky(m, m, nullptr), KM_ERR_NUMERIC, "pivot 212");
  ck_near(download_matrix(m), large, 0);
}
END_TEST

START_TEST(singular_input_names_its_pivot) {
  begin_test(_i);
  const Reference a = MAKE_LITERAL(3, 3, 1, 2, 3, 4, 5, 6, 7, 8, 9),
                  singular = make_diagonal(MAKE_LITERAL(1, 3, 1, 0, 1));
  KmCuMatrix *m = upload_matrix(a);
  KmCuSpMatrix *s = upload_sp(singular);
  KmCuTpMatrix *t = upload_tp(singular);
  KmCuVector *v = upload_vector(make_random(1, 3));
  double sign;
  ck_fails(km_cu_matrix_invert(m, m, nullptr, nullptr), KM_ERR_NUMERIC, "a (3x3) is singular");
  ck_fails(km_cu_matrix_solve(m, upload_matrix(singular), KM_TRANS, m), KM_ERR_NUMERIC,
           "pivot 2 is zero");
  ck_fails(km_cu_sp_matrix_invert(s, s, nullptr, nullptr), KM_ERR_NUMERIC, "pivot 2 is zero");
  ck_fails(km_cu_tp_matrix_invert(t, t), KM_ERR_NUMERIC, "pivot 2 is zero");
  ck_fails(km_cu_vector_solve(v, t, KM_NO_TRANS, v), KM_ERR_NUMERIC, "pivot 2 is zero");
  ck_fails(km_cu_sp_matrix_pow(s, s, -1), KM_ERR_NUMERIC, "singular");
  ck_assert(km_cu_sp_matrix_log_det(s, &sign) == -(double)INFINITY && sign == 0);

  const double nearly_one = 1 - get_epsilon() / 2;
  const Reference tiny = make_diagonal(MAKE_LITERAL(1, 3, 1, 1, dtype == KM_F32 ? 1e-39 : 1e-309));
  KmCuMatrix *pair = upload_matrix(MAKE_LITERAL(2, 2, 1, nearly_one, nearly_one, nearly_one));
  ck_fails(km_cu_matrix_sym_invert_pos_def(pair, pair), KM_ERR_NUMERIC, "a (2x2) is singular in");
  ck_fails(km_cu_matrix_power(pair, upload_matrix(MAKE_LITERAL(2, 2, 1, 1, 0, 1)), 2),
           KM_ERR_NUMERIC, "defective");
  ck_fails(km_cu_matrix_invert(m, upload_matrix(tiny), nullptr, nullptr), KM_ERR_NUMERIC,
           "overflows");
  ck_near(download_matrix(m), a, 0);
  ck_near(download_sp(s), singular, 0);
  ck_near(download_tp(t), singular, 0);
}
END_TEST

START_TEST(non_finite_input_is_located) {
  begin_test(_i);
  constexpr int N = 70;
  const Reference good = make_positive_definite(N, 10), a = add_scaled(1, good, 0, good);
  const bool on_diagonal = _i / 4;
  AT(a, 66, on_diagonal ? 66 : 3) = _i / 2 % 2 ? INFINITY : NAN;
  const KmCuMatrix *bad = upload_matrix(a);
  const KmCuSpMatrix *bad_sp = upload_sp(a);
  KmCuMatrix *m = upload_matrix(good);
  KmCuSpMatrix *s = upload_sp(good);
  KmCuVector *v = upload_vector(make_zeros(1, N));
  const char *location = on_diagonal ? "at (66, 66)" : "at (66, 3)";
  ck_fails(km_cu_matrix_cholesky(m, bad, nullptr), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_matrix_sym_invert_pos_def(m, bad), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_matrix_invert(m, bad, nullptr, nullptr), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_matrix_solve(m, m, KM_NO_TRANS, bad), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_matrix_svd(bad, v, m, nullptr), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_matrix_eig(bad, m, v, nullptr), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_matrix_orthogonalize_rows(m, bad), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_matrix_compute_pca(bad, m, nullptr), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_sp_matrix_eig(bad_sp, v, m), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_sp_matrix_invert(s, bad_sp, nullptr, nullptr), KM_ERR_NUMERIC,
           "expected a finite");
  ck_fails(km_cu_sp_matrix_floor_sp(s, bad_sp, s, 1, nullptr), KM_ERR_NUMERIC, location);
  ck_fails(km_cu_tp_matrix_invert(upload_tp(good), upload_tp(a)), KM_ERR_NUMERIC, location);
  ck_near(download_matrix(m), good, 0);
  ck_near(download_sp(s), good, 0);
  ck_near(download_vector(v), make_zeros(1, N), 0);
}
END_TEST

START_TEST(invalid_arguments_are_rejected) {
  begin_test(_i);
  KmCuMatrix *m = upload_matrix(make_identity(3)), *wide = upload_matrix(make_random(3, 4)),
             *tall = upload_matrix(make_random(4, 3));
  KmCuSpMatrix *s = upload_sp(make_identity(3)), *small = upload_sp(make_identity(2)),
               stale = *upload_sp(make_identity(3));
  KmCuVector *v = upload_vector(make_zeros(1, 3)), *longer = upload_vector(make_zeros(1, 4));
  km_cu_sp_matrix_free(KM_REF(stale));
  ck_fails(km_cu_matrix_cholesky(wide, wide, nullptr), KM_ERR_SHAPE, "expected a square");
  ck_fails(km_cu_matrix_cholesky(m, m, m), KM_ERR_OVERLAP, "overlaps");
  ck_fails(km_cu_matrix_invert(nullptr, m, nullptr, nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_sp_matrix_invert(small, s, nullptr, nullptr), KM_ERR_SHAPE, "dst has shape 2x2");
  ck_fails(km_cu_sp_matrix_eig(&stale, v, nullptr), KM_ERR_ARGUMENT, "freed");
  ck_fails(km_cu_matrix_svd(wide, v, m, m), KM_ERR_SHAPE, "3x4");
  ck_fails(km_cu_matrix_svd(m, v, m, m), KM_ERR_OVERLAP, "overlaps");
  ck_fails(km_cu_matrix_solve(tall, m, KM_NO_TRANS, tall), KM_ERR_SHAPE, "4x3");
  ck_fails(km_cu_matrix_orthogonalize_rows(tall, tall), KM_ERR_SHAPE, "orthogonal");
  ck_fails(km_cu_matrix_compute_pca(m, tall, nullptr), KM_ERR_SHAPE, "4x3");
  ck_fails(km_cu_sp_matrix_limit_cond(s, s, 1, false, nullptr), KM_ERR_ARGUMENT, "max_cond is 1");
  ck_fails(km_cu_sp_matrix_pow(s, s, NAN), KM_ERR_ARGUMENT, "power");
  ck_fails(km_cu_sp_matrix_resize(s, -1, KM_SET_ZERO), KM_ERR_SHAPE, "2^24");
  ck_fails(km_cu_sp_matrix_resize(s, INT64_MAX, KM_SET_ZERO), KM_ERR_SHAPE, "2^24");
  ck_fails(km_cu_sp_matrix_resize(nullptr, 2, KM_SET_ZERO), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_sp_matrix_put(s, 0, 3, 1), KM_ERR_RANGE, "outside");
  ck_fails(km_cu_tp_matrix_put(upload_tp(make_identity(3)), 0, 1, 1), KM_ERR_RANGE,
           "above the diagonal");
  ck_fails(km_cu_vector_copy_row_from_sp(v, s, -1), KM_ERR_RANGE, "outside");
  ck_fails(km_cu_sp_matrix_add_vec2(s, 1, longer), KM_ERR_SHAPE, "1x4");
  ck_fails(km_cu_vector_add_sp_vec(longer, 1, s, v, 0), KM_ERR_SHAPE, "1x4");
  ck_fails(km_cu_sp_matrix_add_mat2(s, 1, wide, KM_TRANS, 0), KM_ERR_SHAPE, "3x4");
  ck_fails(km_cu_sp_matrix_add_mat2_sp(s, 1, wide, KM_NO_TRANS, s, 0), KM_ERR_SHAPE, "4x4");
  ck_fails(km_cu_sp_matrix_copy_from_mat(s, m, (KmTake)9), KM_ERR_ARGUMENT, "KmTake");
  ck_fails(
      km_cu_sp_matrix_copy_from_mat(s, upload_matrix(make_random(3, 3)), KM_TAKE_MEAN_AND_CHECK),
      KM_ERR_NUMERIC, "not symmetric");
  ck_near(download_sp(s), make_identity(3), 0);
  ck_near(download_matrix(m), make_identity(3), 0);
}
END_TEST

void add_invalid_input_tests(TCase *tests) {
  tcase_add_loop_test(tests, indefinite_input_names_its_pivot, 0, 2);
  tcase_add_loop_test(tests, singular_input_names_its_pivot, 0, 2);
  tcase_add_loop_test(tests, non_finite_input_is_located, 0, 8);
  tcase_add_loop_test(tests, invalid_arguments_are_rejected, 0, 2);
}
