/* Singular matrices are rejected, and ill-conditioned or badly scaled ones are solved. */
#include "tests/linalg/support.h"

static const struct {
  int64_t row_count, case_count;
} sizes[] = {{2, 200}, {3, 200}, {4, 200}, {7, 120}, {13, 80}, {40, 40}, {130, 4}};
constexpr int LOOP_COUNT = 2 * COUNT_OF(sizes);

static KmRng rng;

/* Returns the matrix size for this loop index. */
static int64_t begin_loop(int index) {
  begin_test(index);
  rng = km_rng_stream((uint64_t)index, 1);
  return sizes[index / 2].row_count;
}

static Reference multiply_by_gemm(Reference a, KmTrans trans, Reference b) {
  Reference product = make_zeros(trans ? a.cols : a.rows, b.cols);
  ck_ok(km_matrix_add_mat_mat(&product, 1, &a, trans, &b, KM_NO_TRANS, 0));
  return product;
}

static Reference make_integers(int64_t rows, int64_t cols) {
  const Reference m = make_zeros(rows, cols);
  for (int64_t i = 0; i < rows * cols; i++) AT(m, 0, i) = (double)km_rand_int(-9, 9, &rng);
  return m;
}

/* Integer frames of rank below n: too few, or with a column that depends on one or two others. */
static Reference make_dependent_frames(int64_t n, int64_t variant) {
  if (variant % 3 == 0) return make_integers(n - 1, n);
  const Reference frames = make_integers(4 * n, n);
  const int64_t target = km_rand_int(0, n - 1, &rng);
  const int64_t first = (target + km_rand_int(1, n - 1, &rng)) % n;
  const int64_t second = variant % 3 == 1 ? first : (target + 1) % n;
  for (int64_t r = 0; r < frames.rows; r++) {
    AT(frames, r, target) = AT(frames, r, first) + 2 * AT(frames, r, second);
  }
  return frames;
}

/* Powers of two over 14 decades in f32 and 120 in f64: random, or decreasing geometrically. */
static Reference make_scales(int64_t n, bool is_graded) {
  const int64_t max_exponent = dtype == KM_F32 ? 24 : 200;
  const Reference scales = make_zeros(1, n);
  for (int64_t i = 0; i < n; i++) {
    const int64_t exponent = is_graded ? max_exponent - 2 * max_exponent * i / (n - 1)
                                       : km_rand_int(-max_exponent, max_exponent, &rng);
    AT(scales, 0, i) = ldexp(1, (int)exponent);
  }
  return scales;
}

/* diag(row_scales) a diag(col_scales); a scale vector with no elements is the identity. */
static Reference scale_matrix(Reference row_scales, Reference a, Reference col_scales) {
  const Reference m = make_zeros(a.rows, a.cols);
  for (int64_t r = 0; r < a.rows; r++) {
    for (int64_t c = 0; c < a.cols; c++) {
      AT(m, r, c) = AT(a, r, c) * (row_scales.cols ? AT(row_scales, 0, r) : 1) *
                    (col_scales.cols ? AT(col_scales, 0, c) : 1);
    }
  }
  return m;
}

static void expect_general_rejected(Reference a) {
  const Reference original = make_random(a.rows, a.rows);
  KmCuMatrix *input = upload_matrix(a), *output = upload_matrix(original);
  double log_det = 7, sign = 7;
  ck_fails(km_cu_matrix_invert(output, input, &log_det, &sign), KM_ERR_NUMERIC, "singular");
  ck_assert(log_det == 7 && sign == 7);
  ck_fails(km_cu_matrix_solve(output, input, KM_TRANS, output), KM_ERR_NUMERIC, "singular");
  ck_assert(km_cu_matrix_log_det(input, &sign) == -(double)INFINITY && sign == 0);
  ck_near(download_matrix(output), original, 0);
}

static void expect_symmetric_rejected(Reference a) {
  const Reference original = make_random_symmetric(a.rows);
  KmCuMatrix *input = upload_matrix(a), *output = upload_matrix(original);
  KmCuSpMatrix *packed_input = upload_sp(a), *packed_output = upload_sp(original);
  ck_assert_int_eq(km_cu_matrix_sym_invert_pos_def(output, input), KM_ERR_NUMERIC);
  ck_assert_int_eq(km_cu_matrix_cholesky(output, input, nullptr), KM_ERR_NUMERIC);
  ck_assert(!km_cu_sp_matrix_is_pos_def(packed_input));
  ck_assert_int_eq(km_cu_sp_matrix_invert(packed_output, packed_input, nullptr, nullptr),
                   KM_ERR_NUMERIC);
  ck_assert_int_eq(km_cu_sp_matrix_pow(packed_output, packed_input, -0.5), KM_ERR_NUMERIC);
  ck_assert_int_eq(km_cu_sp_matrix_floor_sp(packed_output, packed_output, packed_input, 1, nullptr),
                   KM_ERR_NUMERIC);
  ck_assert(km_cu_sp_matrix_log_det(packed_input, nullptr) == -(double)INFINITY);
  ck_assert_double_nan(km_cu_sp_matrix_log_pos_def_det(packed_input));
  ck_fails(km_error(), KM_ERR_NUMERIC, ") is ");
  ck_near(download_matrix(output), original, 0);
  ck_near(download_sp(packed_output), original, 0);
}

START_TEST(exactly_singular_matrices_are_rejected) {
  const int64_t n = begin_loop(_i);
  for (int64_t i = 0; i < sizes[_i / 2].case_count; i++, free_operands()) {
    const Reference frames = make_dependent_frames(n, i);
    const Reference row_scales = i % 2 ? make_scales(n, false) : make_zeros(1, 0);
    const Reference col_scales = i % 2 ? make_scales(n, false) : make_zeros(1, 0);
    const Reference general =
        apply_trans(multiply_by_gemm(make_integers(frames.rows, n), KM_TRANS, frames), i / 2 % 2);
    expect_general_rejected(scale_matrix(row_scales, general, col_scales));
    expect_symmetric_rejected(
        scale_matrix(row_scales, multiply_by_gemm(frames, KM_TRANS, frames), row_scales));
    KmCuMatrix *m = upload_matrix(general);
    ck_assert_int_eq(km_cu_matrix_invert_double(m, m, nullptr, nullptr), KM_ERR_NUMERIC);
    ck_assert_int_eq(km_cu_matrix_power(m, m, -1), KM_ERR_NUMERIC);
  }
}
END_TEST

static Reference make_orthogonal(int64_t n) {
  Reference q = make_random(n, n);
  ck_ok(km_matrix_orthogonalize_rows(&q, &q));
  return q;
}

/* Singular values from 1 to 1 / condition: geometric, with one small value, or with one large. */
static Reference make_spectrum(int64_t n, double condition, int64_t variant) {
  const Reference values = make_zeros(1, n);
  for (int64_t i = 0; i < n; i++) {
    const double exponents[] = {(double)i / (double)(n - 1), i == n - 1, i > 0};
    AT(values, 0, i) = pow(condition, -exponents[variant % 3]);
  }
  return values;
}

START_TEST(ill_conditioned_matrices_are_accepted) {
  const int64_t n = begin_loop(_i);
  const double condition = 0.01 / get_epsilon();
  for (int64_t i = 0; i < sizes[_i / 2].case_count; i++, free_operands()) {
    const Reference q = make_orthogonal(n),
                    right = scale_matrix(make_spectrum(n, condition, i), q, make_zeros(1, 0));
    const Reference general = multiply_by_gemm(make_orthogonal(n), KM_TRANS, right),
                    positive = multiply_by_gemm(q, KM_TRANS, right);
    KmCuMatrix *output = upload_matrix(make_nans(n, n));
    ck_ok(km_cu_matrix_invert(output, upload_matrix(general), nullptr, nullptr));
    ck_near(multiply_by_gemm(download_matrix(output), KM_NO_TRANS, general), make_identity(n),
            get_tolerance(n) * compute_norm(download_matrix(output)));
    ck_ok(km_cu_matrix_sym_invert_pos_def(output, upload_matrix(positive)));
    ck_ok(km_cu_matrix_cholesky(output, upload_matrix(positive), nullptr));
    KmCuSpMatrix *packed = upload_sp(positive);
    ck_ok(km_cu_sp_matrix_pow(packed, packed, -0.5));
  }
}
END_TEST

/* Every pivot of ones + shift * I is far above its rounding error, but its condition is n / shift.
 */
START_TEST(condition_above_inverse_epsilon_is_rejected) {
  begin_loop(_i);
  constexpr int N = 100;
  const Reference a = make_zeros(N, N);
  for (int i = 0; i < N * N; i++) AT(a, 0, i) = 1 + (i % (N + 1) ? 0 : 64 * get_epsilon());
  expect_general_rejected(a);
  expect_symmetric_rejected(a);
}
END_TEST

typedef enum Pattern {
  DENSE,
  TRIANGULAR,
  TRIDIAGONAL,
  SPARSE,
  TINY_ELEMENTS,
  PATTERN_COUNT
} Pattern;

/* The identity plus off-diagonal elements whose rows have 1-norms of 0.75 or less. */
static Reference make_diagonally_dominant(int64_t n, Pattern pattern) {
  const Reference a = make_zeros(n, n);
  for (int64_t r = 0; r < n; r++) {
    double row_sum = 1e-3;
    for (int64_t c = 0; c < n; c++) {
      const bool is_selected = km_with_prob(2.0 / (double)n, &rng);
      const double weights[] = {1, c < r, c == r - 1 || c == r + 1, is_selected,
                                is_selected ? 1 : get_epsilon()};
      AT(a, r, c) = c == r ? 0 : weights[pattern] * km_rand_gauss(&rng);
      row_sum += fabs(AT(a, r, c));
    }
    for (int64_t c = 0; c < n; c++)
      AT(a, r, c) = c == r ? 1 : (double)(float)(0.75 * AT(a, r, c) / row_sum);
  }
  return a;
}

static Reference make_permutation(int64_t n) {
  const Reference p = make_identity(n);
  for (int64_t r = 1; r < n; r++) {
    KmVector row = km_matrix_row(&p, r), other = km_matrix_row(&p, km_rand_int(0, r, &rng));
    for (int64_t c = 0; c < n; c++) {
      const double value = km_vector_get(&row, c);
      km_vector_put(&row, c, km_vector_get(&other, c));
      km_vector_put(&other, c, value);
    }
  }
  return p;
}

START_TEST(badly_scaled_matrices_are_solved_accurately) {
  const int64_t n = begin_loop(_i);
  for (int64_t i = 0; i < PATTERN_COUNT + sizes[_i / 2].case_count; i++, free_operands()) {
    const Pattern pattern = i % PATTERN_COUNT;
    const Reference dominant = make_diagonally_dominant(n, pattern), none = make_zeros(1, 0);
    const Reference a =
        i % 2 ? multiply_by_gemm(make_permutation(n), KM_NO_TRANS, dominant) : dominant;
    const Reference row_scales = make_scales(n, i % 3 == 1),
                    col_scales = make_scales(n, i % 3 == 2);
    const KmCuMatrix *input = upload_matrix(scale_matrix(row_scales, a, col_scales));
    KmCuMatrix *output = upload_matrix(make_nans(n, n));
    double log_det, sign, expected_sign, expected_log_det = km_matrix_log_det(&a, &expected_sign);
    for (int64_t j = 0; j < n; j++)
      expected_log_det += log(AT(row_scales, 0, j) * AT(col_scales, 0, j));
    const double max_error = 10 * get_tolerance(n) * sqrt((double)n);

    ck_ok(km_cu_matrix_invert(output, input, &log_det, &sign));
    ck_near(multiply_by_gemm(a, KM_NO_TRANS,
                             scale_matrix(col_scales, download_matrix(output), row_scales)),
            make_identity(n), max_error);
    ck_assert_double_eq_tol(log_det, expected_log_det, max_error + 1e-10);
    ck_assert_double_eq(sign, expected_sign);
    for (KmTrans trans = KM_NO_TRANS; trans <= KM_TRANS; trans++) {
      const Reference b = make_random(n, 2);
      KmCuMatrix *x = upload_matrix(scale_matrix(trans ? col_scales : row_scales, b, none));
      ck_ok(km_cu_matrix_solve(x, input, trans, x));
      ck_near(
          multiply_by_gemm(a, trans,
                           scale_matrix(trans ? row_scales : col_scales, download_matrix(x), none)),
          b, max_error);
    }
    if (pattern == TRIANGULAR) {
      KmCuTpMatrix *t = upload_tp(scale_matrix(row_scales, dominant, col_scales));
      ck_ok(km_cu_tp_matrix_invert(t, t));
      ck_near(multiply_by_gemm(dominant, KM_NO_TRANS,
                               scale_matrix(col_scales, download_tp(t), row_scales)),
              make_identity(n), max_error);
    }
    const Reference gram = multiply_by_gemm(a, KM_TRANS, a);
    KmCuSpMatrix *packed = upload_sp(scale_matrix(row_scales, gram, row_scales));
    ck_assert(km_cu_sp_matrix_is_pos_def(packed));
    ck_ok(km_cu_sp_matrix_invert(packed, packed, nullptr, nullptr));
    ck_near(multiply_by_gemm(gram, KM_NO_TRANS,
                             scale_matrix(row_scales, download_sp(packed), row_scales)),
            make_identity(n), max_error);
  }
}
END_TEST

START_TEST(negative_powers_of_badly_scaled_matrices_are_accurate) {
  begin_loop(_i);
  constexpr int N = 12;
  const Reference a = make_positive_definite(N, 10), scales = make_scales(N, _i / 2);
  KmCuSpMatrix *input = upload_sp(scale_matrix(scales, a, scales)),
               *root = upload_sp(make_nans(N, N));
  ck_ok(km_cu_sp_matrix_pow(root, input, -0.5));
  ck_ok(km_cu_sp_matrix_invert(input, input, nullptr, nullptr));
  ck_near(multiply_matrices(download_sp(root), download_sp(root)), download_sp(input),
          get_tolerance(N) * compute_norm(download_sp(input)));
}
END_TEST

void add_conditioning_tests(TCase *tests) {
  tcase_add_loop_test(tests, exactly_singular_matrices_are_rejected, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, ill_conditioned_matrices_are_accepted, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, condition_above_inverse_epsilon_is_rejected, 0, 2);
  tcase_add_loop_test(tests, badly_scaled_matrices_are_solved_accurately, 0, LOOP_COUNT);
  tcase_add_loop_test(tests, negative_powers_of_badly_scaled_matrices_are_accurate, 0, 4);
}
