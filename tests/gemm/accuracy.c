/* The default float product on a GPU must match SGEMM's accuracy on ill-conditioned data. The
 * reference is the product in double precision, which products.c checks against naive loops. */
#include <math.h>
#include <stdlib.h>

#include "tests/gemm/suite.h"

typedef enum Distribution {
  NORMAL,
  POSITIVE,
  CANCELLING,
  SPARSE,
  SCALED_OUTER, /* D A times B E */
  SCALED_INNER, /* A D times D^-1 B */
  WIDE_RANGE,
  HEAVY_TAILS,
  ISOLATED_TINY, /* a few results depend only on one tiny element */
  DENORMAL,
  UNDERFLOWING,
  NON_FINITE,
  POSTERIORS, /* from 1 down to subnormal */
  FILTER_BANK,
  LATE_WIDE_RANGE, /* beyond the range of k from which the kernel selects its number format */
  DISTRIBUTION_COUNT
} Distribution;

/* Element k of row i of a, or of column i of b. outer_factor and inner_factor are random values in
 * [0, 1) for i and k. */
static double draw_element(Distribution distribution, bool is_left, int64_t i, int64_t k,
                           double outer_factor, double inner_factor) {
  const double x = draw_normal();
  switch (distribution) {
    case POSITIVE: return draw_uniform();
    case CANCELLING: return is_left ? 1000 + x : (k % 2 ? 1 : -1) + 1e-3 * x;
    case SPARSE: return draw_below(30) ? 0 : x;
    case SCALED_OUTER: return x * pow(10, is_left ? 60 * outer_factor - 30 : 8 * outer_factor - 4);
    case SCALED_INNER: return x * pow(10, (is_left ? 1 : -1) * (60 * inner_factor - 30));
    case WIDE_RANGE: return fabs(x) * exp2(40 * draw_uniform() - 20);
    case HEAVY_TAILS: return is_left ? exp(8 * x) : x;
    case ISOLATED_TINY:
      return i % 97 == 5 + is_left ? k == 77 : k == 77 && i % 61 == 0 ? 1e-9 * x : x;
    case DENORMAL: return x * (is_left ? 1e-41 : 1e12);
    case UNDERFLOWING: return x * 1e-21;
    case NON_FINITE: return draw_below(20000) ? x : x > 1 ? NAN : x * INFINITY;
    case POSTERIORS: return exp(-fabs(40 * x));
    case FILTER_BANK:
      return is_left              ? x * x * exp10(10 - 12 * inner_factor)
             : (k - i) % 150 == 0 ? inner_factor
                                  : 0;
    case LATE_WIDE_RANGE: return is_left && k > 70 ? exp(5 * x) : is_left || k <= 70 ? x : 1e-9 * x;
    default: return x;
  }
}

typedef struct Problem {
  Operand a, b, c;
  KmTrans trans_a, trans_b;
} Problem;

static void fill_operand(Operand *x, KmTrans is_transposed, Distribution distribution, bool is_left,
                         const double *inner_factors) {
  const KmMatrix *m = &x->host;
  for (int64_t i = 0; i < (is_transposed ? m->cols : m->rows); i++) {
    const double outer_factor = draw_uniform();
    for (int64_t k = 0; k < (is_transposed ? m->rows : m->cols); k++) {
      set_op_element(m, is_transposed, i, k,
                     draw_element(distribution, is_left, i, k, outer_factor, inner_factors[k]));
    }
  }
  upload_operand(x);
}

/* The bits of `layout` choose the two transpositions and the alignment. */
static Problem make_problem(const int64_t size[3], Distribution distribution, int layout) {
  Problem p = {.trans_a = layout & 1, .trans_b = layout >> 1 & 1};
  p.a = create_operand(KM_F32, size[0], size[2], p.trans_a, layout & 4);
  p.b = create_operand(KM_F32, size[2], size[1], p.trans_b, layout & 4);
  p.c = create_operand(KM_F32, size[0], size[1], KM_NO_TRANS, layout & 4);
  double *inner_factors = calloc((size_t)size[2], sizeof *inner_factors);
  ck_assert_ptr_nonnull(inner_factors);
  for (int64_t k = 0; k < size[2]; k++) inner_factors[k] = draw_uniform();
  fill_operand(&p.a, p.trans_a, distribution, true, inner_factors);
  fill_operand(&p.b, !p.trans_b, distribution, false, inner_factors);
  free(inner_factors);
  return p;
}

static void free_problem(Problem *p) {
  free_operand(&p->a), free_operand(&p->b), free_operand(&p->c);
}

static KmMatrix download_matrix(const KmCuMatrix *m) {
  KmMatrix host = {.dtype = m->dtype};
  ck_ok(km_matrix_resize(&host, m->rows, m->cols, KM_UNDEFINED));
  ck_ok(km_cu_matrix_copy_to_host(m, &host, KM_NO_TRANS));
  return host;
}

static KmMatrix multiply_in_float(Problem *p, KmFloatProducts mode) {
  ck_ok(km_cu_matrix_set(&p->c.cu, NAN));
  ck_ok(km_set_float_products(mode));
  ck_ok(km_cu_matrix_add_mat_mat(&p->c.cu, 1, &p->a.cu, p->trans_a, &p->b.cu, p->trans_b, 0));
  ck_ok(km_set_float_products(KM_PRODUCTS_SPLIT));
  return download_matrix(&p->c.cu);
}

static Expected multiply_in_double(const Problem *p) {
  KmCuMatrix a = {.dtype = KM_F64}, b = a, c = a;
  Expected e;
  ck_ok(km_cu_matrix_assign(&a, &p->a.cu, p->trans_a));
  ck_ok(km_cu_matrix_assign(&b, &p->b.cu, p->trans_b));
  ck_ok(km_cu_matrix_resize(&c, a.rows, b.cols, KM_UNDEFINED));
  ck_ok(km_cu_matrix_add_mat_mat(&c, 1, &a, KM_NO_TRANS, &b, KM_NO_TRANS, 0));
  e.value = download_matrix(&c);
  ck_ok(km_cu_matrix_fabs(&a, &a));
  ck_ok(km_cu_matrix_fabs(&b, &b));
  ck_ok(km_cu_matrix_add_mat_mat(&c, 1, &a, KM_NO_TRANS, &b, KM_NO_TRANS, 0));
  e.size = download_matrix(&c);
  km_cu_matrix_free(&a), km_cu_matrix_free(&b), km_cu_matrix_free(&c);
  return e;
}

typedef struct Errors {
  double frobenius, max_relative;
  int64_t non_finite_mismatch_count;
} Errors;

static Errors measure_errors(const KmMatrix *actual, const Expected *e) {
  const float *x = actual->data;
  const double *expected = e->value.data, *size = e->size.data;
  Errors errors = {0};
  double squares = 0;
  for (int64_t i = 0; i < actual->rows * actual->cols; i++) {
    if (!isfinite(expected[i]) || !isfinite(x[i])) {
      errors.non_finite_mismatch_count += isnan(expected[i]) ? !isnan(x[i]) : x[i] != expected[i];
      continue;
    }
    const double error = fabs(x[i] - expected[i]);
    errors.frobenius += error * error, squares += expected[i] * expected[i];
    if (error > errors.max_relative * size[i]) errors.max_relative = error / size[i];
  }
  errors.frobenius = sqrt(errors.frobenius / squares);
  return errors;
}

static bool has_same_bits(const KmMatrix *a, const KmMatrix *b) {
  return memcmp(a->data, b->data, (size_t)km_matrix_size_in_bytes(a)) == 0;
}

static bool has_hopper_kernels(void) {
  KmDeviceInfo info;
  ck_ok(km_device_info(km_device_current(), &info));
  const char *setting = getenv("KMAT_GPU_KERNELS");
  return info.capability == 90 && !(setting && strcmp(setting, "portable") == 0);
}

/* These shapes cover each tile width, slices of k, and either operand as the packed one. */
static const int64_t shapes[][3] = {
    {2000, 1000, 300}, {12500, 150, 400}, {150, 12500, 401}, {400, 450, 6001}, {900, 1000, 700}};
constexpr int SHAPES_PER_DISTRIBUTION = 3;

START_TEST(matches_sgemm_accuracy) {
  seed_random(_i);
  const Distribution distribution = _i / SHAPES_PER_DISTRIBUTION;
  Problem p = make_problem(shapes[_i % COUNT_OF(shapes)], distribution, _i % 8);
  Expected e = multiply_in_double(&p);
  KmMatrix sgemm = multiply_in_float(&p, KM_PRODUCTS_SGEMM),
           split = multiply_in_float(&p, KM_PRODUCTS_SPLIT);
  KmMatrix repeated = multiply_in_float(&p, KM_PRODUCTS_SPLIT);
  const Errors actual = measure_errors(&split, &e), reference = measure_errors(&sgemm, &e);
  ck_assert_int_eq(actual.non_finite_mismatch_count, 0);
  ck_assert_msg(actual.max_relative <= fmax(reference.max_relative, 1e-6),
                "maximum error %g; SGEMM's is %g", actual.max_relative, reference.max_relative);
  if (distribution <= POSITIVE) {
    ck_assert_msg(actual.frobenius <= fmax(reference.frobenius, 3e-7), "error %g; SGEMM's is %g",
                  actual.frobenius, reference.frobenius);
    /* cuBLAS may be selected for unaligned operands. */
    if (_i % 8 < 4 && has_hopper_kernels()) ck_assert(!has_same_bits(&split, &sgemm));
  }
  ck_assert(has_same_bits(&split, &repeated));
  km_matrix_free(&sgemm), km_matrix_free(&split), km_matrix_free(&repeated);
  km_matrix_free(&e.value), km_matrix_free(&e.size);
  free_problem(&p);
}
END_TEST

START_TEST(applies_scalars_and_keeps_padding) {
  static const Distribution distributions[] = {SCALED_INNER, ISOLATED_TINY, WIDE_RANGE};
  seed_random(_i);
  Problem p = make_problem(shapes[_i % COUNT_OF(shapes)], distributions[_i % 3], _i % 8);
  Expected e = multiply_in_double(&p);
  ck_ok(km_matrix_scale(&e.value, 0.5));
  ck_ok(km_matrix_scale(&e.size, 0.5));
  Expected initial = expect_scaled(&p.c.host, -3);
  ck_ok(km_matrix_add_mat(&e.value, 1, &initial.value, KM_NO_TRANS));
  ck_ok(km_matrix_add_mat(&e.size, 1, &initial.size, KM_NO_TRANS));
  ck_ok(km_matrix_add_mat_mat(&p.c.host, 0.5, &p.a.host, p.trans_a, &p.b.host, p.trans_b, -3));
  ck_ok(km_cu_matrix_add_mat_mat(&p.c.cu, 0.5, &p.a.cu, p.trans_a, &p.b.cu, p.trans_b, -3));
  check_result(&p.c, &e, "alpha and beta");
  km_matrix_free(&initial.value), km_matrix_free(&initial.size);
  free_problem(&p);
}
END_TEST

/* The terms are positive, so each element's error is relative to its own value. */
START_TEST(computes_posterior_gram_matrix) {
  seed_random(_i);
  const int64_t order = _i % 2 ? 1500 : 700, frame_count = _i % 2 ? 500 : 5000;
  Problem p = make_problem((const int64_t[]){order, order, frame_count}, POSTERIORS, _i / 2);
  ck_ok(km_cu_matrix_copy_from_mat(&p.b.cu, &p.a.cu, p.trans_a == p.trans_b));
  Expected e = multiply_in_double(&p);
  KmMatrix sgemm = multiply_in_float(&p, KM_PRODUCTS_SGEMM);
  ck_ok(km_cu_matrix_set(&p.c.cu, NAN));
  ck_ok(km_cu_matrix_sym_add_mat2(&p.c.cu, 1, &p.a.cu, p.trans_a, 0));
  ck_ok(km_cu_matrix_copy_lower_to_upper(&p.c.cu));
  KmMatrix gram = download_matrix(&p.c.cu);
  const Errors actual = measure_errors(&gram, &e), reference = measure_errors(&sgemm, &e);
  ck_assert_int_eq(actual.non_finite_mismatch_count, 0);
  ck_assert_double_le(actual.max_relative, fmax(2 * reference.max_relative, 1e-6));
  km_matrix_free(&gram), km_matrix_free(&sgemm), km_matrix_free(&e.value), km_matrix_free(&e.size);
  free_problem(&p);
}
END_TEST

/* 1 + 2^-12 needs 13 bits. */
START_TEST(only_tf32_rounds_inputs) {
  const double value = 1.000244140625;
  Problem p = make_problem((const int64_t[]){1024, 1024, 1024}, NORMAL, 0);
  ck_ok(km_cu_matrix_set(&p.a.cu, 0));
  ck_ok(km_cu_matrix_add_to_diag(&p.a.cu, 1));
  ck_ok(km_cu_matrix_set(&p.b.cu, value));
  KmMatrix c = multiply_in_float(&p, _i);
  const double expected = _i == KM_PRODUCTS_TF32 && on_gpu() ? 1 : value;
  ck_assert_double_eq(km_matrix_max(&c), km_matrix_min(&c));
  ck_assert(km_matrix_max(&c) == expected || (!has_hopper_kernels() && km_matrix_max(&c) == value));
  km_matrix_free(&c);
  free_problem(&p);
}
END_TEST

START_TEST(workspace_is_bounded_and_optional) {
  Problem p = make_problem((const int64_t[]){1500, 1500, 3000}, NORMAL, 2);
  KmPoolStats before, after;
  ck_ok(km_pool_reset_peaks());
  ck_ok(km_pool_stats(&before));
  KmMatrix split = multiply_in_float(&p, KM_PRODUCTS_SPLIT),
           sgemm = multiply_in_float(&p, KM_PRODUCTS_SGEMM);
  ck_ok(km_pool_stats(&after));
  ck_assert_int_le(after.peak_live_bytes - before.live_bytes, 2 * 1500 * 3000 * sizeof(float));
  ck_assert_int_eq(after.live_bytes, before.live_bytes);

  ck_ok(km_pool_enable(false));
  ck_ok(km_pool_set_cap(1));
  KmMatrix without_workspace = multiply_in_float(&p, KM_PRODUCTS_SPLIT);
  ck_ok(km_pool_set_cap(0));
  ck_ok(km_pool_enable(true));
  ck_assert(has_same_bits(&without_workspace, &sgemm));
  ck_assert_int_eq(km_error(), KM_OK);
  km_matrix_free(&split), km_matrix_free(&sgemm), km_matrix_free(&without_workspace);
  free_problem(&p);
}
END_TEST

void add_accuracy_tests(TCase *tests) {
  tcase_add_loop_test(tests, only_tf32_rounds_inputs, 0, 3);
  if (!on_gpu()) return;
  tcase_add_loop_test(tests, matches_sgemm_accuracy, 0,
                      DISTRIBUTION_COUNT * SHAPES_PER_DISTRIBUTION);
  tcase_add_loop_test(tests, applies_scalars_and_keeps_padding, 0, 24);
  tcase_add_loop_test(tests, computes_posterior_gram_matrix, 0, 10);
  tcase_add_test(tests, workspace_is_bounded_and_optional);
}
