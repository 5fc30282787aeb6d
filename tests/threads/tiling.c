/* Tiled products and blocked factorizations are correct across their block boundaries. */
#include <complex.h>
#include <dlfcn.h>
#include <math.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "tests/threads/threads.h"

static KmC128 get_element(const KmMatrix *matrix, KmTrans trans, int64_t row, int64_t col) {
  const int64_t index = trans ? col * matrix->stride + row : row * matrix->stride + col;
  const KmC128 value = matrix->dtype == KM_C128 ? ((const KmC128 *)matrix->data)[index]
                                                : ((const double *)matrix->data)[index];
  return trans == KM_CONJ_TRANS ? conj(value) : value;
}

static KmC128 compute_product_element(const KmMatrix *a, KmTrans trans_a, const KmMatrix *b,
                                      KmTrans trans_b, int64_t row, int64_t col) {
  KmC128 sum = 0;
  for (int64_t k = 0; k < (trans_a ? a->rows : a->cols); k++) {
    sum += get_element(a, trans_a, row, k) * get_element(b, trans_b, k, col);
  }
  return sum;
}

/* Coprime to the tile alignment, and less than it, so the samples reach every tile. */
constexpr int SAMPLE_STRIDE = 13;

static void expect_near(KmC128 actual, KmC128 expected, int64_t row, int64_t col) {
  if (cabs(actual - expected) <= 1e-9) return;
  ck_abort_msg("element (%d, %d) is %g; expected %g", (int)row, (int)col, creal(actual),
               creal(expected));
}

static const struct {
  KmDtype dtype;
  int m, n, k;
  KmTrans trans_a, trans_b;
  bool is_syrk;
} products[] = {{KM_F64, 811, 421, 97, KM_NO_TRANS, KM_NO_TRANS},
                {KM_F64, 131, 150, 2501, KM_TRANS, KM_TRANS},
                {KM_F64, 1601, 1601, 33, KM_NO_TRANS, KM_TRANS, true},
                {KM_F64, 171, 171, 2501, KM_TRANS, KM_NO_TRANS, true},
                {KM_C128, 401, 130, 77, KM_CONJ_TRANS, KM_TRANS},
                {KM_C128, 37, 41, 2501, KM_NO_TRANS, KM_CONJ_TRANS},
                {KM_C128, 701, 1, 301, KM_NO_TRANS, KM_NO_TRANS},
                {KM_C128, 101, 1, 3001, KM_CONJ_TRANS, KM_NO_TRANS}};

START_TEST(tiled_products_match_the_reference) {
  auto const p = products[_i];
  KmMatrix a = create_random_matrix(p.trans_a ? p.k : p.m, p.trans_a ? p.m : p.k, p.dtype, 1);
  KmMatrix b = create_random_matrix(p.trans_b ? p.n : p.k, p.trans_b ? p.k : p.n, p.dtype,
                                    p.is_syrk ? 1 : 2);
  KmMatrix dst = create_random_matrix(p.m, p.n, p.dtype, 3), original = {.dtype = p.dtype};
  ck_ok(km_matrix_assign(&original, &dst, KM_NO_TRANS));
  const KmC128 alpha = p.dtype == KM_C128 ? 2 - I : 2, beta = p.dtype == KM_C128 ? 0.5 + I : 0.5;
  km_set_num_threads(3);
  ck_ok(p.is_syrk ? km_matrix_sym_add_mat2(&dst, 2, &a, p.trans_a, 0.5)
        : p.dtype == KM_F64
            ? km_matrix_add_mat_mat(&dst, 2, &a, p.trans_a, &b, p.trans_b, 0.5)
            : km_matrix_add_mat_mat_complex(&dst, alpha, &a, p.trans_a, &b, p.trans_b, beta));
  for (int64_t row = 0; row < p.m; row++) {
    for (int64_t col = row % SAMPLE_STRIDE % p.n; col < p.n; col += SAMPLE_STRIDE) {
      KmC128 expected = get_element(&original, KM_NO_TRANS, row, col);
      if (!p.is_syrk || col <= row) {
        expected = beta * expected +
                   alpha * compute_product_element(&a, p.trans_a, &b, p.trans_b, row, col);
      }
      expect_near(get_element(&dst, KM_NO_TRANS, row, col), expected, row, col);
    }
  }
  km_matrix_free(&a), km_matrix_free(&b), km_matrix_free(&dst), km_matrix_free(&original);
}
END_TEST

/* op(a) op(b) equals `expected`, or the identity if that is null. */
static void expect_product(const KmMatrix *a, KmTrans trans_a, const KmMatrix *b, KmTrans trans_b,
                           const KmMatrix *expected) {
  for (int64_t row = 0; row < a->rows; row++) {
    for (int64_t col = row % 61; col < b->cols; col += 61) {
      expect_near(compute_product_element(a, trans_a, b, trans_b, row, col),
                  expected ? get_element(expected, KM_NO_TRANS, row, col) : row == col, row, col);
    }
  }
}

constexpr int BLOCKED_ORDER = 613;

START_TEST(blocked_lu_solves_systems) {
  const KmTrans trans = _i ? KM_TRANS : KM_NO_TRANS;
  KmMatrix a = create_random_matrix(BLOCKED_ORDER, BLOCKED_ORDER, KM_F64, 1);
  KmMatrix b = create_random_matrix(BLOCKED_ORDER, 130, KM_F64, 2);
  KmMatrix x = create_random_matrix(BLOCKED_ORDER, 130, KM_F64, 3);
  km_set_num_threads(3);
  ck_ok(km_matrix_solve(&x, &a, trans, &b));
  expect_product(&a, trans, &x, KM_NO_TRANS, &b);
  km_matrix_free(&a), km_matrix_free(&b), km_matrix_free(&x);
}
END_TEST

START_TEST(blocked_cholesky_factors_and_inverts) {
  KmMatrix a = create_random_matrix(BLOCKED_ORDER, BLOCKED_ORDER, KM_F64, 1);
  KmMatrix l = create_random_matrix(BLOCKED_ORDER, BLOCKED_ORDER, KM_F64, 2);
  KmMatrix x = create_random_matrix(BLOCKED_ORDER, BLOCKED_ORDER, KM_F64, 3);
  km_set_num_threads(3);
  km_matrix_add_mat(&a, 1, &a, KM_TRANS);
  km_matrix_add_to_diag(&a, 100);
  ck_ok(km_matrix_cholesky(&l, &a, &x));
  expect_product(&l, KM_NO_TRANS, &l, KM_TRANS, &a);
  expect_product(&l, KM_NO_TRANS, &x, KM_NO_TRANS, nullptr);
  ck_ok(km_matrix_sym_invert_pos_def(&x, &a));
  expect_product(&a, KM_NO_TRANS, &x, KM_NO_TRANS, nullptr);

  KmTpMatrix packed = {.dtype = KM_F64};
  ck_ok(km_tp_matrix_resize(&packed, BLOCKED_ORDER, KM_UNDEFINED));
  ck_ok(km_tp_matrix_copy_from_mat(&packed, &l, KM_NO_TRANS));
  for (KmTrans trans = KM_NO_TRANS; trans <= KM_TRANS; trans++) {
    ck_ok(km_matrix_solve_tp(&x, &packed, trans, &a));
    expect_product(&l, trans, &x, KM_NO_TRANS, &a);
  }

  km_matrix_put(&a, 500, 500, -1);
  ck_fails(km_matrix_cholesky(&l, &a, nullptr), KM_ERR_NUMERIC, "501");
  km_tp_matrix_free(&packed);
  km_matrix_free(&a), km_matrix_free(&l), km_matrix_free(&x);
}
END_TEST

/* These two interpose on OpenBLAS. With is_mocking_blas, they record their shapes and write
 * nothing. */
static bool is_mocking_blas;
static atomic_llong element_count, oversized_call_count;

static void record_call(int max_dimension, int64_t call_element_count) {
  constexpr int MAX_TILE_SIZE = 2048;
  element_count += call_element_count;
  oversized_call_count += max_dimension > MAX_TILE_SIZE;
}

void cblas_dsyrk(int layout, int triangle, int trans, int n, int k, double alpha, const double *a,
                 int lda, double beta, double *c, int ldc) {
  if (is_mocking_blas) {
    record_call(n, (int64_t)n * (n + 1) / 2);
    return;
  }
  typeof(&cblas_dsyrk) next = dlsym(RTLD_NEXT, "cblas_dsyrk");
  next(layout, triangle, trans, n, k, alpha, a, lda, beta, c, ldc);
}

void cblas_dgemm(int layout, int trans_a, int trans_b, int m, int n, int k, double alpha,
                 const double *a, int lda, const double *b, int ldb, double beta, double *c,
                 int ldc) {
  if (is_mocking_blas) {
    record_call(m > n ? m : n, (int64_t)m * n);
    return;
  }
  typeof(&cblas_dgemm) next = dlsym(RTLD_NEXT, "cblas_dgemm");
  next(layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

/* OpenBLAS's threaded DSYRK crashes at this order. The 320 GB output is never accessed. */
START_TEST(huge_syrk_uses_small_blas_calls) {
  constexpr int64_t ORDER = 200000;
  const size_t bytes = ORDER * ORDER * sizeof(double);
  void *data = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ck_assert_ptr_ne(data, MAP_FAILED);
  KmMatrix a = create_random_matrix(ORDER, 4, KM_F64, 1);
  KmMatrix dst = km_matrix_wrap(data, KM_F64, ORDER, ORDER, ORDER);
  is_mocking_blas = true;
  ck_ok(km_matrix_sym_add_mat2(&dst, 1, &a, KM_NO_TRANS, 1));
  is_mocking_blas = false;
  ck_assert_int_eq(element_count, ORDER * (ORDER + 1) / 2);
  ck_assert_int_eq(oversized_call_count, 0);
  km_matrix_free(&a);
  munmap(data, bytes);
}
END_TEST

void add_tiling_tests(TCase *tests) {
  tcase_add_loop_test(tests, tiled_products_match_the_reference, 0,
                      sizeof products / sizeof *products);
  tcase_add_loop_test(tests, blocked_lu_solves_systems, 0, 2);
  tcase_add_test(tests, blocked_cholesky_factors_and_inverts);
  tcase_add_test(tests, huge_syrk_uses_small_blas_calls);
}
