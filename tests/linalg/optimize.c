/* The solvers on problems whose answers are known. */
#include "tests/linalg/support.h"

constexpr int N = 12;
constexpr int ROWS = 5;

#define AS_VECTOR(ref) KM_REF(km_matrix_as_vector(&(ref)))

static KmSpMatrix make_host_sp(Reference a) {
  KmSpMatrix m = {.dtype = dtype};
  ck_ok(km_sp_matrix_resize(&m, a.rows, KM_UNDEFINED));
  ck_ok(km_sp_matrix_copy_from_mat(&m, &a, KM_TAKE_LOWER));
  return m;
}

static double compute_inner_product(Reference a, Reference b) {
  return (pow(compute_norm(add_scaled(1, a, 1, b)), 2) - pow(compute_distance(a, b), 2)) / 4;
}

START_TEST(quadratics_reach_their_maxima) {
  begin_test(_i);
  const KmSolverOptions options = {.from_zero = _i / 2 % 2, .diagonal_precondition = _i / 4};
  const Reference q = make_positive_definite(N, 100), q2 = make_positive_definite(N, 1e9),
                  p = make_positive_definite(ROWS, 10), p2 = make_positive_definite(ROWS, 50);
  KmSpMatrix packed[] = {make_host_sp(q), make_host_sp(q2), make_host_sp(p), make_host_sp(p2)};
  const Reference optimum = make_random(ROWS, N), start = make_random(ROWS, N),
                  error = add_scaled(1, start, -1, optimum);
  Reference m = add_scaled(1, start, 0, start), y = multiply_matrices(optimum, q);
  double gain;
  ck_ok(km_solve_quadratic_matrix_problem(&m, &packed[0], &y, &packed[2], &options, &gain));
  ck_near(m, optimum, 1e-11);
  ck_assert_double_eq_tol(
      gain, compute_inner_product(multiply_matrices(p, error), multiply_matrices(error, q)) / 2,
      1e-11);

  Reference x = make_zeros(1, N), g = make_from_values(1, N, y.data);
  ck_ok(km_solve_quadratic_problem(AS_VECTOR(x), &packed[0], AS_VECTOR(g), &options, &gain));
  ck_near(x, make_from_values(1, N, optimum.data), 1e-11);
  ck_assert_double_eq_tol(gain, compute_inner_product(x, g) / 2, 1e-11);

  m = add_scaled(1, start, 0, start);
  y = add_scaled(1, multiply_matrices(multiply_matrices(p, optimum), q), 1,
                 multiply_matrices(multiply_matrices(p2, optimum), q2));
  ck_ok(km_solve_double_quadratic_matrix_problem(&m, &y, &packed[2], &packed[3], &packed[0],
                                                 &packed[1], &options, &gain));
  ck_near(m, optimum, 1e-10);
  ck_assert_double_eq_tol(
      2 * gain,
      compute_inner_product(multiply_matrices(p, error), multiply_matrices(error, q)) +
          compute_inner_product(multiply_matrices(p2, error), multiply_matrices(error, q2)),
      1e-10);
  for (int i = 0; i < COUNT_OF(packed); i++) km_sp_matrix_free(&packed[i]);
}
END_TEST

START_TEST(degenerate_quadratics_are_safe) {
  begin_test(_i);
  KmSpMatrix singular = make_host_sp(make_diagonal(MAKE_LITERAL(1, 2, 1, 0))),
             zero = make_host_sp(make_zeros(2, 2));
  KmSpMatrix saddle = make_host_sp(make_diagonal(MAKE_LITERAL(1, 2, 1, -1)));
  Reference x = MAKE_LITERAL(1, 2, 0, 7), g = MAKE_LITERAL(1, 2, 3, 1e-4),
            bad = MAKE_LITERAL(1, 2, 1, NAN);
  double gain;
  ck_ok(km_solve_quadratic_problem(AS_VECTOR(x), &zero, AS_VECTOR(g), nullptr, &gain));
  ck_assert_double_eq(gain, 0);
  ck_fails(km_solve_quadratic_problem(AS_VECTOR(x), &saddle, AS_VECTOR(g), nullptr, nullptr),
           KM_ERR_NUMERIC, "semidefinite");
  ck_fails(km_solve_quadratic_problem(AS_VECTOR(x), &singular, AS_VECTOR(bad), nullptr, nullptr),
           KM_ERR_NUMERIC, "g has the value nan");
  ck_fails(km_linear_cgd(AS_VECTOR(x), &saddle, AS_VECTOR(g), nullptr, nullptr), KM_ERR_NUMERIC,
           "not positive definite");
  ck_fails(km_linear_cgd(AS_VECTOR(x), nullptr, AS_VECTOR(g), nullptr, nullptr), KM_ERR_ARGUMENT,
           "null");
  ck_near(x, MAKE_LITERAL(1, 2, 0, 7), 0);
  ck_ok(km_solve_quadratic_problem(AS_VECTOR(x), &singular, AS_VECTOR(g), nullptr, nullptr));
  ck_near(x, MAKE_LITERAL(1, 2, 3, 8), 1e-12);
  km_sp_matrix_free(&singular);
  km_sp_matrix_free(&zero);
  km_sp_matrix_free(&saddle);
}
END_TEST

/* No solver may divide by the rounding error that replaces the zero eigenvalue of a. */
START_TEST(singular_systems_give_bounded_results) {
  begin_test(_i);
  for (int i = 0; i < 100; i++, free_operands()) {
    const Reference frames = make_random(N - 1, N), b = make_random(1, N), x = make_zeros(1, N);
    for (int j = 0; j < (N - 1) * N; j++) AT(frames, 0, j) = rint(4 * AT(frames, 0, j));
    const Reference a = multiply_matrices(transpose_matrix(frames), frames),
                    consistent = multiply_matrices(b, a);
    KmSpMatrix packed = make_host_sp(a), one = make_host_sp(make_identity(1));
    const KmStatus status = km_linear_cgd(AS_VECTOR(x), &packed, AS_VECTOR(b), nullptr, nullptr);
    ck_assert(status == KM_OK ? compute_norm(x) < 1e6
                              : status == KM_ERR_NUMERIC && compute_norm(x) == 0);

    Reference solution = make_zeros(1, N);
    ck_ok(km_linear_cgd(AS_VECTOR(solution), &packed, AS_VECTOR(consistent), nullptr, nullptr));
    ck_near(multiply_matrices(solution, a), consistent, 1e-7 * compute_norm(consistent));

    solution = make_zeros(1, N);
    ck_ok(km_solve_double_quadratic_matrix_problem(&solution, &b, &one, &one, &packed, &packed,
                                                   nullptr, nullptr));
    ck_assert_double_lt(compute_norm(solution), 1e3);
    km_sp_matrix_free(&packed);
    km_sp_matrix_free(&one);
  }
}
END_TEST

START_TEST(conjugate_gradients_converge) {
  begin_test(_i);
  const Reference a = make_positive_definite(60, 20), optimum = make_random(1, 60);
  KmSpMatrix packed = make_host_sp(a);
  Reference x = make_zeros(1, 60), b = make_zeros(1, 60);
  int64_t iteration_count;
  ck_ok(km_linear_cgd(AS_VECTOR(x), &packed, AS_VECTOR(b), nullptr, &iteration_count));
  ck_assert(iteration_count == 0 && compute_norm(x) == 0);
  b = multiply_matrices(optimum, a);
  ck_ok(km_linear_cgd(AS_VECTOR(x), &packed, AS_VECTOR(b), &(KmCgdOptions){.max_iters = 3},
                      &iteration_count));
  ck_assert(iteration_count == 3 && compute_distance(x, optimum) < compute_norm(optimum));
  ck_ok(km_linear_cgd(AS_VECTOR(x), &packed, AS_VECTOR(b), &(KmCgdOptions){.max_error = 1e-3},
                      &iteration_count));
  ck_assert(iteration_count < 30 && compute_distance(multiply_matrices(x, a), b) <= 1e-3);
  ck_ok(km_linear_cgd(AS_VECTOR(x), &packed, AS_VECTOR(b), nullptr, nullptr));
  ck_near(x, optimum, 1e-11);
  km_sp_matrix_free(&packed);
}
END_TEST

/* The Rosenbrock function, which is made undefined far from the origin. */
START_TEST(lbfgs_minimizes_rosenbrock) {
  begin_test(_i);
  const double sign = _i / 2 % 2 ? -1 : 1;
  KmVector x = {.dtype = dtype};
  Reference g = make_zeros(1, 2), h = MAKE_LITERAL(1, 2, sign * 800, sign * 200);
  KmLbfgs *lbfgs;
  ck_ok(km_vector_resize(&x, 2, KM_SET_ZERO));
  ck_ok(km_vector_put(&x, 0, -1.2));
  ck_fails(km_lbfgs_new(&lbfgs, &x, &(KmLbfgsOptions){.c1 = 0.95}), KM_ERR_ARGUMENT, "c1");
  ck_fails(km_lbfgs_new(&lbfgs, nullptr, nullptr), KM_ERR_ARGUMENT, "null");
  ck_ok(km_lbfgs_new(&lbfgs, &x, &(KmLbfgsOptions){.maximize = sign < 0, .m = 4}));
  ck_assert_double_infinite(km_lbfgs_recent_step_length(lbfgs));
  ck_fails(km_lbfgs_do_step(lbfgs, NAN, AS_VECTOR(g), nullptr), KM_ERR_NUMERIC, "at the start");
  ck_fails(km_lbfgs_do_step(lbfgs, 0, AS_VECTOR(g), AS_VECTOR(g)), KM_ERR_NUMERIC, "hessian[0]");
  for (int step = 0; step < 300; step++) {
    ck_ok(km_lbfgs_get_proposed_value(lbfgs, &x));
    const double a = km_vector_get(&x, 0), deviation = km_vector_get(&x, 1) - a * a;
    const double value =
        fabs(a) > 5 ? (double)NAN : 100 * deviation * deviation + (1 - a) * (1 - a);
    AT(g, 0, 0) = sign * (-400 * a * deviation - 2 * (1 - a));
    AT(g, 0, 1) = sign * 200 * deviation;
    ck_ok(km_lbfgs_do_step(lbfgs, sign * value, AS_VECTOR(g), _i / 4 ? AS_VECTOR(h) : nullptr));
  }
  double optimum;
  ck_ok(km_lbfgs_get_value(lbfgs, AS_VECTOR(g), &optimum));
  ck_near(g, MAKE_LITERAL(1, 2, 1, 1), 1e-4);
  ck_assert(sign * optimum >= 0 && sign * optimum < 1e-9 &&
            km_lbfgs_recent_step_length(lbfgs) < 1e-4);
  km_lbfgs_free(lbfgs);
  km_vector_free(&x);
}
END_TEST

void add_optimize_tests(TCase *tests) {
  if (on_gpu()) return;
  tcase_add_loop_test(tests, quadratics_reach_their_maxima, 0, 8);
  tcase_add_loop_test(tests, degenerate_quadratics_are_safe, 0, 2);
  tcase_add_loop_test(tests, singular_systems_give_bounded_results, 0, 2);
  tcase_add_loop_test(tests, conjugate_gradients_converge, 0, 2);
  tcase_add_loop_test(tests, lbfgs_minimizes_rosenbrock, 0, 8);
}
