/* Complex products and Fourier transforms. */
#include <sys/mman.h>

#include "tests/complex/tests.h"

#define ALPHA Z(0.5, -1.25)

typedef struct Product {
  Sample dst, a, b;
  KmTrans trans_a, trans_b;
  int64_t inner_size;
} Product;

static Product make_product(KmDtype dtype, const int64_t size[3], int transposes, bool padded) {
  const KmTrans ta = (KmTrans)(transposes / 3), tb = (KmTrans)(transposes % 3);
  const int64_t m = size[0], n = size[1], k = size[2];
  return (Product){make_sample(dtype, m, n, padded, 1),
                   make_sample(dtype, ta ? k : m, ta ? m : k, padded, 2),
                   make_sample(dtype, tb ? n : k, tb ? k : n, padded, 3),
                   ta,
                   tb,
                   k};
}

static void free_product(Product *p) {
  free_sample(&p->dst);
  free_sample(&p->a);
  free_sample(&p->b);
}

static Exact compute_product_element(const Product *p, int64_t r, int64_t c) {
  Exact sum = 0;
  for (int64_t k = 0; k < p->inner_size; k++)
    sum +=
        get_initial_element(&p->a, p->trans_a, r, k) * get_initial_element(&p->b, p->trans_b, k, c);
  return sum;
}

static double get_tolerance(const Product *p) {
  return 8 * get_epsilon(p->dst.m.dtype) * (double)(p->inner_size + 4);
}

static const int64_t sizes[][3] = {{0, 2, 3}, {3, 2, 0},    {1, 1, 1},   {19, 1, 7},
                                   {1, 9, 5}, {17, 10, 33}, {6, 1, 600}, {1, 6, 600}};

START_TEST(multiply_small_matrices) {
  for (int variant = 0; variant < 9 * 4; variant++) {
    Product p = make_product(variant & 1 ? KM_C128 : KM_C64, sizes[_i], variant / 4, variant & 2);
    KmCuMatrix *dst = &p.dst.m;
    ck_ok(km_cu_matrix_add_mat_mat_complex(dst, ALPHA, &p.a.m, p.trans_a, &p.b.m, p.trans_b, I));
    EXPECT_EACH(&p.dst,
                ALPHA * compute_product_element(&p, r, c) +
                    I * get_initial_element(&p.dst, KM_NO_TRANS, r, c),
                get_tolerance(&p));
    ck_ok(km_cu_matrix_set_complex(dst, Z(NAN, NAN)));
    ck_ok(km_cu_matrix_add_mat_mat(dst, 2, &p.a.m, p.trans_a, &p.b.m, p.trans_b, 0));
    EXPECT_EACH(&p.dst, 2 * compute_product_element(&p, r, c), get_tolerance(&p));
    ck_ok(km_cu_matrix_set_complex(&p.a.m, Z(NAN, NAN)));
    ck_ok(km_cu_matrix_add_mat_mat(dst, 0, &p.a.m, p.trans_a, &p.b.m, p.trans_b, 0.5));
    EXPECT_EACH(&p.dst, compute_product_element(&p, r, c), get_tolerance(&p));
    free_product(&p);
  }
}
END_TEST

/* On a GPU, these run as one real product. */
START_TEST(multiply_large_matrices) {
  const int transposes[] = {0, 5, 7};
  const KmC128 betas[] = {0, 2, I}, beta = betas[_i];
  Product p = make_product(KM_C64, (int64_t[]){1001, 830, 650}, transposes[_i], _i == 1);
  ck_ok(km_cu_matrix_add_mat_mat_complex(&p.dst.m, ALPHA, &p.a.m, p.trans_a, &p.b.m, p.trans_b,
                                         beta));
  KmMatrix actual = copy_to_host(&p.dst.m);
  for (int64_t r = 0; r < actual.rows; r++) {
    const int64_t c = r * 37 % actual.cols;
    expect_near(km_matrix_get_complex(&actual, r, c),
                ALPHA * compute_product_element(&p, r, c) +
                    beta * get_initial_element(&p.dst, KM_NO_TRANS, r, c),
                get_tolerance(&p), "an element");
  }
  km_matrix_free(&actual);
  free_product(&p);
}
END_TEST

START_TEST(multiply_matrix_by_vector) {
  const KmDtype dtype = _i & 1 ? KM_C128 : KM_C64;
  const KmTrans trans = (KmTrans)(_i / 2);
  Product p = {make_sample(dtype, 1, 71, true, 1),
               make_sample(dtype, trans ? 30 : 71, trans ? 71 : 30, true, 2),
               make_sample(dtype, 1, 30, true, 3),
               trans,
               KM_TRANS,
               30};
  ck_ok(km_cu_vector_add_mat_vec_complex(&p.dst.v, ALPHA, &p.a.m, trans, &p.b.v, I));
  EXPECT_EACH(&p.dst,
              ALPHA * compute_product_element(&p, c, r) +
                  I * get_initial_element(&p.dst, KM_NO_TRANS, r, c),
              get_tolerance(&p));
  ck_ok(km_cu_vector_set_complex(&p.dst.v, Z(NAN, NAN)));
  ck_ok(km_cu_vector_add_mat_vec(&p.dst.v, 2, &p.a.m, trans, &p.b.v, 0));
  EXPECT_EACH(&p.dst, 2 * compute_product_element(&p, c, r), get_tolerance(&p));
  free_product(&p);
}
END_TEST

START_TEST(real_operands_accept_conjugate_transpose) {
  Product p = make_product(KM_F64, (int64_t[]){4, 4, 4}, 8, false);
  ck_ok(km_cu_matrix_copy_from_mat(&p.dst.m, &p.a.m, KM_CONJ_TRANS));
  ck_ok(km_cu_matrix_add_mat(&p.dst.m, 1, &p.a.m, KM_CONJ_TRANS));
  ck_ok(km_cu_matrix_add_mat_mat(&p.dst.m, 1, &p.a.m, p.trans_a, &p.b.m, p.trans_b, 1));
  EXPECT_EACH(&p.dst,
              compute_product_element(&p, r, c) + 2 * get_initial_element(&p.a, KM_TRANS, r, c),
              get_tolerance(&p));
  free_product(&p);
}
END_TEST

/* The stride exceeds the index range of BLAS. Only the pages of the two rows are accessed. */
START_TEST(multiply_with_stride_above_int32) {
  const int64_t stride = (int64_t)1 << 31;
  const size_t bytes = (stride + 1) * sizeof(KmC64);
  KmC64 *b = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ck_assert(b != MAP_FAILED);
  b[0] = I;
  b[stride] = 3 - I;
  KmC64 a[] = {1 - I, 2}, out = 1;
  ck_ok(km_matrix_add_mat_mat_complex(
      KM_REF(km_matrix_wrap(&out, KM_C64, 1, 1, 1)), I, KM_REF(km_matrix_wrap(a, KM_C64, 2, 1, 1)),
      KM_CONJ_TRANS, KM_REF(km_matrix_wrap(b, KM_C64, 2, 1, stride)), KM_NO_TRANS, 2 * I));
  expect_near(out, I * (5 - I) + 2 * I, 0, "the product");
  munmap(b, bytes);
}
END_TEST

static Exact compute_dft(const Sample *x, int64_t r, int64_t k) {
  Exact sum = 0;
  for (int64_t n = 0; n < x->m.cols; n++) {
    sum += get_initial_element(x, KM_NO_TRANS, r, n) *
           cexpl(-2 * M_PIl * I * (k * n % x->m.cols) / x->m.cols);
  }
  return sum;
}

START_TEST(fft_accepts_complex_matrices) {
  const KmDtype dtype = _i & 1 ? KM_C128 : KM_C64;
  const double error_bound = 200 * get_epsilon(dtype);
  Sample z = make_sample(dtype, 3, 15, _i & 2, 1),
         x = make_sample(get_real_dtype(dtype), 3, 12, _i & 2, 2);
  Sample half = make_sample(dtype, 3, 7, _i & 2, 3);
  ck_ok(km_cu_matrix_complex_fft(&z.m, &z.m, true));
  EXPECT_EACH(&z, compute_dft(&z, r, c), error_bound);
  ck_ok(km_cu_matrix_real_fft(&half.m, &x.m, true));
  EXPECT_EACH(&half, compute_dft(&x, r, c), error_bound);
  ck_ok(km_cu_matrix_real_fft(&x.m, &half.m, false));
  EXPECT_EACH(&x, 12 * get_initial_element(&x, KM_NO_TRANS, r, c), 2 * error_bound);
  ck_fails(km_cu_matrix_real_fft(KM_REF(km_cu_matrix_col_range(&half.m, 0, 6)), &x.m, true),
           KM_ERR_SHAPE, "expected 3x7");
  ck_fails(km_cu_matrix_complex_fft(&z.m, &x.m, true), KM_ERR_DTYPE, "c64 or c128");
  free_sample(&z);
  free_sample(&x);
  free_sample(&half);
}
END_TEST

void add_product_tests(TCase *tests) {
  tcase_add_loop_test(tests, multiply_small_matrices, 0, COUNT_OF(sizes));
  tcase_add_loop_test(tests, multiply_large_matrices, 0, 3);
  tcase_add_loop_test(tests, multiply_matrix_by_vector, 0, 6);
  tcase_add_test(tests, real_operands_accept_conjugate_transpose);
  tcase_add_test(tests, multiply_with_stride_above_int32);
  tcase_add_loop_test(tests, fft_accepts_complex_matrices, 0, 4);
}
