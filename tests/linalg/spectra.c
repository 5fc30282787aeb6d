/* Residuals, orthogonality and order of singular values, eigenvalues and their vectors. */
#include "tests/linalg/support.h"

static const int64_t sizes[] = {0, 1, 2, 13, 40, 80, 130};
constexpr int LOOP_COUNT = 2 * COUNT_OF(sizes);

static int64_t begin_loop(int loop_index) {
  begin_test(loop_index);
  return sizes[loop_index / 2];
}

/* Well-conditioned, singular to working precision, zero, all ones, huge and tiny. */
enum { WELL_CONDITIONED, ILL_CONDITIONED, ZERO, ONES, HUGE_VALUES, TINY_VALUES, KIND_COUNT };

/* Equal elements have equal rounding errors, which accumulate instead of cancelling. */
static double get_tolerance_for_kind(int64_t n, int kind) {
  return get_tolerance(kind == ONES ? n * n : n);
}

static void check_orthonormal_rows(Reference q, int kind) {
  const double error =
      compute_distance(multiply_matrices(q, transpose_matrix(q)), make_identity(q.rows));
  const double limit = get_tolerance_for_kind(q.cols, kind) * sqrt((double)q.rows);
  ck_assert_msg(error <= limit, "%dx%d, kind %d: %g > %g", (int)q.rows, (int)q.cols, kind, error,
                limit);
}

static bool is_descending(Reference s) {
  for (int64_t i = 1; i < s.cols; i++) {
    if (!(AT(s, 0, i) <= AT(s, 0, i - 1))) return false;
  }
  return true;
}

static Reference make_input(Reference well_conditioned, Reference ill_conditioned, int kind) {
  const double extreme = dtype == KM_F32 ? 0x1p100 : 0x1p900;
  if (kind == ZERO || kind == ONES) {
    const Reference constant = make_zeros(well_conditioned.rows, well_conditioned.cols);
    for (int64_t i = 0; i < well_conditioned.rows * well_conditioned.cols; i++)
      AT(constant, 0, i) = kind == ONES;
    return constant;
  }
  return kind == ILL_CONDITIONED ? ill_conditioned
                                 : add_scaled(kind == WELL_CONDITIONED ? 1
                                              : kind == HUGE_VALUES    ? extreme
                                                                       : 1 / extreme,
                                              well_conditioned, 0, well_conditioned);
}

static void check_svd(Reference a, int kind) {
  const int64_t k = a.rows < a.cols ? a.rows : a.cols;
  KmCuVector *s = upload_vector(make_nans(1, k)), *values_only = upload_vector(make_nans(1, k));
  KmCuMatrix *u = upload_matrix(make_nans(a.rows, k)), *vt = upload_matrix(make_nans(k, a.cols));
  ck_ok(km_cu_matrix_svd(upload_matrix(a), s, u, vt));
  const Reference left = transpose_matrix(download_matrix(u)), right = download_matrix(vt),
                  values = download_vector(s);
  const double limit = get_tolerance_for_kind(a.rows + a.cols, kind) * compute_norm(a);
  ck_near(multiply_matrices(multiply_matrices(download_matrix(u), make_diagonal(values)), right), a,
          limit);
  check_orthonormal_rows(left, kind);
  check_orthonormal_rows(right, kind);
  ck_assert(is_descending(values) && (k == 0 || AT(values, 0, k - 1) >= 0));
  ck_ok(km_cu_matrix_svd(upload_matrix(a), values_only, nullptr, nullptr));
  ck_near(download_vector(values_only), values, limit);
}

START_TEST(svd_reproduces_every_shape) {
  const int64_t n = begin_loop(_i), sides[] = {n, n, 2 * n + 3, n};
  for (int shape = 0; shape < 3; shape++) {
    const Reference well_conditioned = make_random(sides[shape], sides[shape + 1]);
    const Reference ill_conditioned =
        make_conditioned(well_conditioned.rows, well_conditioned.cols, 1e20);
    for (int kind = 0; kind < KIND_COUNT; kind++)
      check_svd(make_input(well_conditioned, ill_conditioned, kind), kind);
  }
}
END_TEST

START_TEST(symmetric_eig_reproduces_its_input) {
  const int64_t n = begin_loop(_i);
  const Reference well_conditioned = make_random_symmetric(n),
                  ill_conditioned = make_positive_definite(n, 1e20);
  KmCuVector *s = upload_vector(make_nans(1, n)), *values_only = upload_vector(make_nans(1, n));
  KmCuMatrix *p = upload_matrix(make_nans(n, n));
  for (int kind = 0; kind < KIND_COUNT; kind++) {
    const Reference a = make_input(well_conditioned, ill_conditioned, kind);
    ck_ok(km_cu_sp_matrix_eig(upload_sp(a), s, p));
    const Reference vectors = download_matrix(p), values = download_vector(s);
    ck_near(compute_congruence(vectors, make_diagonal(values)), a,
            get_tolerance_for_kind(n, kind) * compute_norm(a));
    check_orthonormal_rows(vectors, kind);
    ck_assert(is_descending(values));
    ck_ok(km_cu_matrix_sym_eig(upload_matrix(extract_lower(a)), values_only, nullptr));
    ck_near(download_vector(values_only), values, get_tolerance(n) * compute_norm(a));
  }
  ck_ok(km_cu_sp_matrix_sym_pos_semi_def_eig(upload_sp(ill_conditioned), s, p, 0.001));
  ck_near(compute_congruence(download_matrix(p), make_diagonal(download_vector(s))),
          ill_conditioned, get_tolerance(n) * compute_norm(ill_conditioned));
  ck_ok(km_cu_matrix_sym_pos_semi_def_eig(upload_matrix(ill_conditioned), s, nullptr, 0.001));
  ck_assert_double_ge(km_cu_vector_min(s), 0);
}
END_TEST

START_TEST(spectrum_statistics_are_correct) {
  begin_test(_i);
  const double limit = 100 * get_tolerance(30);
  ck_assert_double_eq_tol(km_cu_matrix_cond(upload_matrix(make_conditioned(30, 12, 50))) / 50, 1,
                          limit);
  ck_assert_double_eq_tol(
      km_cu_matrix_min_singular_value(upload_matrix(make_conditioned(12, 30, 50))), 0.02, limit);
  const KmCuSpMatrix *m = upload_sp(MAKE_LITERAL(2, 2, -1, 3, 3, -1));
  ck_assert_double_eq_tol(km_cu_sp_matrix_cond(m), 2, limit);
  ck_assert_double_eq_tol(km_cu_sp_matrix_max_abs_eig(m), 4, limit);
  ck_assert_double_infinite(km_cu_matrix_cond(upload_matrix(make_zeros(3, 2))));

  KmCuVector *s = upload_vector(MAKE_LITERAL(1, 4, 1, -3, 2, 3));
  KmCuMatrix *u = upload_matrix(MAKE_LITERAL(1, 4, 0, 1, 2, 3)),
             *vt = upload_matrix(MAKE_LITERAL(4, 1, 0, 1, 2, 3));
  ck_ok(km_cu_vector_sort_svd(s, u, vt, true));
  ck_near(download_vector(s), MAKE_LITERAL(1, 4, -3, 3, 2, 1), 0);
  ck_near(download_matrix(u), MAKE_LITERAL(1, 4, 1, 3, 2, 0), 0);
  ck_near(download_matrix(vt), MAKE_LITERAL(4, 1, 1, 3, 2, 0), 0);
  ck_ok(km_cu_vector_sort_svd(s, nullptr, nullptr, false));
  ck_near(download_vector(s), MAKE_LITERAL(1, 4, 3, 2, 1, -3), 0);
}
END_TEST

START_TEST(eigenvalue_functions_are_correct) {
  begin_test(_i);
  constexpr int N = 5;
  const Reference q = make_conditioned(N, N, 1),
                  a = compute_congruence(q, make_diagonal(MAKE_LITERAL(1, N, 16, 9, 4, 1, 0.25)));
  const double limit = 100 * get_tolerance(N);
  KmCuSpMatrix *m = upload_sp(a);
  int64_t count;
  ck_ok(km_cu_sp_matrix_pow(m, m, -0.5));
  ck_near(download_sp(m),
          compute_congruence(q, make_diagonal(MAKE_LITERAL(1, N, 0.25, 1.0 / 3, 0.5, 1, 2))),
          limit);
  ck_ok(km_cu_sp_matrix_floor(m, upload_sp(a), 2, &count));
  ck_near(download_sp(m), compute_congruence(q, make_diagonal(MAKE_LITERAL(1, N, 16, 9, 4, 2, 2))),
          limit);
  ck_assert_int_eq(count, 2);
  ck_ok(km_cu_sp_matrix_floor(m, upload_sp(a), 0.1, &count));
  ck_near(download_sp(m), download_sp(upload_sp(a)), 0);
  ck_assert_int_eq(count, 0);
  ck_ok(km_cu_sp_matrix_limit_cond(m, upload_sp(a), 2, true, &count));
  ck_near(download_sp(m),
          compute_congruence(
              q, make_diagonal(MAKE_LITERAL(1, N, 0.0625, 1.0 / 9, 0.125, 0.125, 0.125))),
          limit);
  ck_assert_int_eq(count, 3);

  const Reference basis = make_conditioned(N, N, 3);
  ck_ok(km_cu_sp_matrix_floor_sp(
      m, upload_sp(compute_congruence(basis, make_diagonal(MAKE_LITERAL(1, N, 5, -1, 3, 1, 7)))),
      upload_sp(compute_congruence(basis, make_identity(N))), 2, &count));
  ck_near(download_sp(m),
          compute_congruence(basis, make_diagonal(MAKE_LITERAL(1, N, 5, 2, 3, 2, 7))), limit);
  ck_assert_int_eq(count, 2);
}
END_TEST

START_TEST(general_eig_has_small_residuals) {
  const int64_t n = begin_loop(_i);
  const Reference a = make_random(n, n);
  KmCuVector *re = upload_vector(make_nans(1, n)), *im = upload_vector(make_nans(1, n));
  KmCuMatrix *p = upload_matrix(make_nans(n, n));
  ck_ok(km_cu_matrix_eig(upload_matrix(a), p, re, im));
  const Reference real = download_vector(re), d = make_diagonal(real),
                  imaginary = download_vector(im), vectors = download_matrix(p);
  ck_assert(is_descending(real));
  double pair_count = 0;
  for (int64_t i = 0; i < n; i++) {
    const double component = AT(imaginary, 0, i);
    if (component != 0) AT(d, i, component > 0 ? i + 1 : i - 1) = component;
    pair_count += component > 0;
  }
  ck_near(multiply_matrices(a, vectors), multiply_matrices(vectors, d),
          get_tolerance(n) * compute_norm(a));
  ck_assert_double_eq_tol(compute_norm(vectors), sqrt((double)n - pair_count),
                          20 * get_tolerance(n));
  ck_ok(km_cu_matrix_eig(upload_matrix(a), nullptr, re, nullptr));
  ck_near(download_vector(re), real, 100 * get_tolerance(n) * compute_norm(a));

  const Reference shifted =
      download_matrix(upload_matrix(add_scaled(1, a, 4 + 2 * sqrt((double)n), make_identity(n))));
  ck_ok(km_cu_matrix_power(p, upload_matrix(shifted), 0.5));
  ck_near(multiply_matrices(download_matrix(p), download_matrix(p)), shifted,
          100 * get_tolerance(n) * compute_norm(shifted));
  const Reference positive = download_matrix(upload_matrix(make_positive_definite(n, 100))),
                  indefinite = download_matrix(upload_matrix(make_random_symmetric(n)));
  ck_ok(km_cu_matrix_power(p, upload_matrix(positive), 0.5));
  ck_near(multiply_matrices(download_matrix(p), download_matrix(p)), positive,
          100 * get_tolerance(n) * compute_norm(positive));
  ck_ok(km_cu_matrix_power(p, upload_matrix(indefinite), 2));
  ck_near(download_matrix(p), multiply_matrices(indefinite, indefinite),
          100 * get_tolerance(n) * compute_norm(indefinite) * compute_norm(indefinite));
}
END_TEST

START_TEST(orthogonalized_rows_span_the_input) {
  const int64_t n = begin_loop(_i);
  const Reference well_conditioned = make_random(n, n + 4),
                  ill_conditioned = make_conditioned(n, n + 4, 1e20);
  for (int kind = 0; kind < KIND_COUNT; kind++) {
    const Reference a = make_input(well_conditioned, ill_conditioned, kind);
    KmCuMatrix *m = upload_matrix(a);
    ck_ok(km_cu_matrix_orthogonalize_rows(m, m));
    const Reference q = download_matrix(m), weights = multiply_matrices(a, transpose_matrix(q));
    check_orthonormal_rows(q, kind);
    ck_near(multiply_matrices(extract_lower(weights), q), a,
            get_tolerance_for_kind(n, kind) * compute_norm(a));
    for (int64_t i = 0; kind == WELL_CONDITIONED && i < n; i++)
      ck_assert_double_gt(AT(weights, i, i), 0);
  }
}
END_TEST

/* Each reflection leaves a remainder that is epsilon times the previous one, until it underflows.
 */
START_TEST(low_rank_input_gives_orthonormal_vectors) {
  begin_test(_i);
  const int64_t n = 9 + (int64_t)_i / 2 * 11;
  const Reference a = make_input(make_zeros(n, n), make_zeros(n, n), ONES);
  KmCuVector *s = upload_vector(make_nans(1, n));
  KmCuMatrix *p = upload_matrix(make_nans(n, n)), *vt = upload_matrix(make_nans(n, n));
  ck_ok(km_cu_sp_matrix_eig(upload_sp(a), s, p));
  check_orthonormal_rows(download_matrix(p), ONES);
  ck_near(compute_congruence(download_matrix(p), make_diagonal(download_vector(s))), a,
          get_tolerance_for_kind(n, ONES) * compute_norm(a));
  ck_ok(km_cu_matrix_svd(upload_matrix(a), s, p, vt));
  check_orthonormal_rows(download_matrix(p), ONES);
  check_orthonormal_rows(download_matrix(vt), ONES);
  ck_near(
      multiply_matrices(multiply_matrices(download_matrix(p), make_diagonal(download_vector(s))),
                        download_matrix(vt)),
      a, get_tolerance_for_kind(n, ONES) * compute_norm(a));
  ck_ok(km_cu_matrix_orthogonalize_rows(p, upload_matrix(a)));
  check_orthonormal_rows(download_matrix(p), ONES);
}
END_TEST

START_TEST(pca_decorrelates_its_input) {
  begin_test(_i);
  const Reference x = _i / 2 ? make_conditioned(9, 60, 256) : make_conditioned(60, 9, 256);
  KmCuMatrix *u = upload_matrix(make_nans(3, x.cols)), *a = upload_matrix(make_nans(x.rows, 3));
  ck_ok(km_cu_matrix_compute_pca(upload_matrix(x), u, a));
  const Reference directions = download_matrix(u), projected = download_matrix(a);
  check_orthonormal_rows(directions, WELL_CONDITIONED);
  ck_near(projected, multiply_matrices(x, transpose_matrix(directions)), get_tolerance(60));
  ck_near(multiply_matrices(transpose_matrix(projected), projected),
          make_diagonal(MAKE_LITERAL(1, 3, 1, 0.25, 0.0625)), get_tolerance(60));
}
END_TEST

void add_spectrum_tests(TCase *tests) {
  tcase_add_loop_test(tests, svd_reproduces_every_shape, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, symmetric_eig_reproduces_its_input, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, spectrum_statistics_are_correct, 0, 2);
  tcase_add_loop_test(tests, eigenvalue_functions_are_correct, 0, 2);
  tcase_add_loop_test(tests, general_eig_has_small_residuals, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, orthogonalized_rows_span_the_input, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, low_rank_input_gives_orthonormal_vectors, 0, 24);
  tcase_add_loop_test(tests, pca_decorrelates_its_input, 0, 4);
}
