/* Random fills: the values do not depend on the device, layout or thread count. */
#include "tests/random/tests.h"

static const int64_t shapes[][2] = {{1, 1},    {3, 3},      {700, 13},
                                    {64, 516}, {1, 100003}, {110001, 41}};

/* The low word of the counter carries part-way through the larger fills. */
static const KmRng start = {0x0123456789abcdef, 0xfedcba9876543210, 0xffffff00};

static KmMatrix draw_host_uniforms(int64_t rows, int64_t cols, KmDtype dtype) {
  KmMatrix drawn = {.dtype = dtype}, values = {.dtype = KM_F64};
  KmRng rng = start;
  km_set_num_threads(1);
  ck_ok(km_matrix_resize(&drawn, rows, cols, KM_UNDEFINED));
  ck_ok(km_matrix_set_rand_uniform(&drawn, &rng));
  ck_ok(km_matrix_assign(&values, &drawn, KM_NO_TRANS));
  km_set_num_threads(0);
  km_matrix_free(&drawn);
  return values;
}

START_TEST(uniforms_are_the_top_bits_of_the_stream) {
  const int64_t rows = shapes[get_case_index(_i)][0], cols = shapes[get_case_index(_i)][1];
  const bool is_f64 = get_test_dtype(_i) == KM_F64;
  KmMatrix expected = draw_host_uniforms(rows, cols, get_test_dtype(_i));
  KmRng single = start, rng = start;
  for (int64_t i = 0; i < rows * cols; i += is_f64 ? 2 : 4) {
    const uint64_t bits = km_rand(&single);
    const double u = is_f64 ? (double)(bits >> 11) * 0x1p-53 : ((uint32_t)bits >> 8) * 0x1p-24;
    if (AT(expected, 0, i) != u)
      ck_abort_msg("element %ld differs from the top bits of its block", (long)i);
  }
  GuardedMatrix x = upload_guarded(&expected, _i);
  ck_ok(km_cu_matrix_set_zero(&x.view));
  km_set_num_threads(3);
  ck_ok(km_cu_matrix_set_rand_uniform(&x.view, &rng));
  km_set_num_threads(0);
  ck_assert_uint_eq(rng.position, single.position);
  assert_and_free(&x, &expected, 0);
}
END_TEST

START_TEST(normals_are_box_muller_of_the_uniforms) {
  const int64_t rows = shapes[get_case_index(_i)][0], cols = shapes[get_case_index(_i)][1];
  KmMatrix u = draw_host_uniforms(1, rows * cols + 1, get_test_dtype(_i)),
           expected = make_zeros(rows, cols);
  GuardedMatrix x = upload_guarded(&expected, _i);
  for (int64_t i = 0; i < rows * cols; i++) {
    const long double radius = sqrtl(-2 * log1pl(-AT(u, 0, i / 2 * 2)));
    const long double angle = 2 * M_PIl * AT(u, 0, i / 2 * 2 + 1);
    AT(expected, 0, i) = (double)(radius * (i % 2 ? sinl(angle) : cosl(angle)));
  }
  KmRng rng = start;
  ck_ok(km_cu_matrix_set_randn(&x.view, &rng));
  assert_and_free(&x, &expected, 8 * get_test_epsilon(_i));
  km_matrix_free(&u);
}
END_TEST

START_TEST(categorical_draws_follow_the_weights_of_a_long_vector) {
  const int64_t positions[] = {0, 1025, 1200000, 1200002}, dim = 1200007;
  KmCuVector weights = {.dtype = get_test_dtype(_i)};
  ck_ok(km_cu_vector_resize(&weights, dim, KM_SET_ZERO));
  KmRng rng = km_rng(6);
  ck_assert_int_eq(km_cu_vector_rand_categorical(&weights, &rng), -1);
  ck_fails(km_error(), KM_ERR_ARGUMENT, "sum to 0");
  for (int i = 0; i < 4; i++) ck_ok(km_cu_vector_put(&weights, positions[i], 0.5));
  for (int i = 0; i < 40; i++) {
    KmRng rng_copy = rng;
    ck_assert_int_eq(km_cu_vector_rand_categorical(&weights, &rng),
                     positions[(int)(4 * km_rand_uniform(&rng_copy))]);
  }
  ck_ok(km_cu_vector_put(&weights, dim - 1, -1e-3));
  ck_assert_int_eq(km_cu_vector_rand_categorical(&weights, &rng), -1);
  ck_fails(km_error(), KM_ERR_ARGUMENT, "negative");
  ck_assert_uint_eq(rng.position, 40);
  km_cu_vector_free(&weights);
}
END_TEST

void add_fill_tests(TCase *tests) {
  tcase_add_loop_test(tests, uniforms_are_the_top_bits_of_the_stream, 0,
                      VARIANT_COUNT * COUNT_OF(shapes));
  tcase_add_loop_test(tests, normals_are_box_muller_of_the_uniforms, 0,
                      VARIANT_COUNT * (COUNT_OF(shapes) - 1));
  tcase_add_loop_test(tests, categorical_draws_follow_the_weights_of_a_long_vector, 0, 2);
}
