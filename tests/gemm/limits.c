/* Invalid arguments, strides above 32 bits, and concurrent callers. */
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <sys/mman.h>

#include "tests/gemm/suite.h"

#define N KM_NO_TRANS
#define T KM_TRANS

START_TEST(rejects_invalid_products) {
  Operand a = create_operand(KM_F32, 4, 4, N, false), b = create_operand(KM_F32, 4, 3, N, false);
  Operand doubles = create_operand(KM_F64, 4, 4, N, false),
          dst = create_operand(KM_F32, 4, 4, N, false);
  Expected unchanged = expect_scaled(&dst.host, 1);
  KmCuMatrix *c = &dst.cu;
  ck_fails(km_cu_matrix_add_mat_mat(c, 1, &a.cu, N, &b.cu, T, 0), KM_ERR_SHAPE,
           "b (4x3) has 3 columns; expected 4, the inner dimension of a (4x4)");
  ck_fails(km_cu_matrix_add_mat_mat(c, 1, &a.cu, N, &doubles.cu, N, 0), KM_ERR_DTYPE, "f64");
  ck_fails(km_cu_matrix_add_mat_mat(c, 1, &a.cu, N, c, N, 0), KM_ERR_OVERLAP, "overlaps");
  ck_fails(km_cu_matrix_add_mat_mat(c, 1, nullptr, N, &a.cu, N, 0), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_matrix_add_mat_mat(c, 1, &a.cu, 7, &a.cu, N, 0), KM_ERR_ARGUMENT, "7");
  ck_fails(km_cu_matrix_sym_add_mat2(c, 1, &b.cu, T, 0), KM_ERR_SHAPE,
           "dst has shape 4x4; expected 3x3");
  ck_fails(km_cu_matrix_add_mat_mat_mat(c, 1, &a.cu, N, &b.cu, N, &a.cu, N, 0), KM_ERR_SHAPE,
           "op(c) has 4 rows; expected 3");
  ck_fails(km_cu_matrix_add_mat_mat_mat(c, 1, c, N, &a.cu, N, &a.cu, N, 0), KM_ERR_OVERLAP,
           "overlaps");
  ck_assert(isnan(km_cu_matrix_trace_mat_mat_mat(&a.cu, N, &a.cu, N, &b.cu, N)));
  ck_fails(km_error(), KM_ERR_SHAPE, "shape 4x3; expected a square");
  ck_fails(km_set_float_products(3), KM_ERR_ARGUMENT, "3");
  check_result(&dst, &unchanged, "after rejected calls");
  free_operand(&a), free_operand(&b), free_operand(&doubles), free_operand(&dst);
}
END_TEST

START_TEST(rejects_invalid_batches) {
  Operand in = create_operand(KM_F32, 2, 2, N, false), dst = create_operand(KM_F32, 2, 6, N, false);
  Expected unchanged = expect_scaled(&dst.host, 1);
  KmMatrix c[3], a[] = {in.host, in.host, in.host};
  for (int i = 0; i < 3; i++) c[i] = km_matrix_col_range(&dst.host, 4 - 2 * i, 2);
  const KmMatrix reads_output[] = {in.host, in.host, c[0]},
                 wrong_shape[] = {in.host, in.host, dst.host};
  KmMatrix overlapping[] = {c[0], c[2], km_matrix_col_range(&dst.host, 3, 2)};
  ck_fails(km_matrix_add_mat_mat_batched(c, 1, a, N, reads_output, N, 0, 3), KM_ERR_OVERLAP,
           "overlaps");
  ck_fails(km_matrix_add_mat_mat_batched(overlapping, 1, a, N, a, N, 0, 3), KM_ERR_OVERLAP,
           "overlaps");
  ck_fails(km_matrix_add_mat_mat_batched(c, 1, a, N, wrong_shape, N, 0, 3), KM_ERR_SHAPE,
           "product 2");
  ck_fails(km_matrix_add_mat_mat_batched(c, 1, a, N, nullptr, N, 0, 3), KM_ERR_ARGUMENT, "null");
  ck_fails(km_matrix_add_mat_mat_batched(c, 1, a, N, a, N, 0, -1), KM_ERR_SHAPE, "-1");
  ck_ok(km_matrix_add_mat_mat_batched(nullptr, 1, nullptr, N, nullptr, N, 0, 0));
  check_result(&dst, &unchanged, "after rejected calls");
  ck_ok(km_matrix_add_mat_mat_batched(c, 1, a, N, a, N, 0, 3));
  free_operand(&in), free_operand(&dst);
}
END_TEST

/* Three 3x3 matrices side by side in rows that are 8 GiB apart. Only a few pages are touched. */
START_TEST(supports_64_bit_strides) {
  const int64_t stride = (1LL << 31) + 5;
  const size_t bytes = (size_t)(2 * stride + 9) * sizeof(float);
  float *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ck_assert_ptr_ne(memory, MAP_FAILED);
  KmMatrix m[3];
  for (int i = 0; i < 3; i++) m[i] = km_matrix_wrap(memory + 3 * i, KM_F32, 3, 3, stride);
  for (int i = 0; i < 27; i++) set_op_element(&m[i / 9], N, i / 3 % 3, i % 3, i * i % 11);
  const KmTrans ta = _i % 2, tb = _i / 2 % 2;
  const bool lower = _i >= 4;
  Expected e = expect_scaled(&m[0], 2), initial = expect_scaled(&m[0], 1);
  expect_product(&e, 1, &m[1], ta, &m[lower ? 1 : 2], lower ? !ta : tb);
  ck_ok(lower ? km_matrix_sym_add_mat2(&m[0], 1, &m[1], ta, 2)
              : km_matrix_add_mat_mat(&m[0], 1, &m[1], ta, &m[2], tb, 2));
  for (int i = 0; i < 9; i++) {
    const Expected *expected = lower && i % 3 > i / 3 ? &initial : &e;
    ck_assert_double_eq(get_op_element(&m[0], N, i / 3, i % 3),
                        get_op_element(&expected->value, N, i / 3, i % 3));
  }
  km_matrix_free(&e.value), km_matrix_free(&e.size);
  km_matrix_free(&initial.value), km_matrix_free(&initial.size);
  munmap(memory, bytes);
}
END_TEST

static void *square_ones(void *sum) {
  KmCuMatrix ones = {0}, product = {0};
  km_cu_matrix_resize(&ones, 128, 128, KM_UNDEFINED);
  km_cu_matrix_resize(&product, 128, 128, KM_SET_ZERO);
  km_cu_matrix_set(&ones, 1);
  for (int i = 0; i < 8; i++) km_cu_matrix_add_mat_mat(&product, 1, &ones, N, &ones, T, 1);
  *(double *)sum = km_cu_matrix_sum(&product);
  km_cu_matrix_free(&ones), km_cu_matrix_free(&product);
  return nullptr;
}

START_TEST(supports_concurrent_callers) {
  constexpr int THREAD_COUNT = 64;
  pthread_t threads[THREAD_COUNT];
  double sums[THREAD_COUNT];
  int (*get_blas_thread_count)(void) = dlsym(RTLD_DEFAULT, "openblas_get_num_threads");
  const int initial_thread_count = get_blas_thread_count();
  for (int i = 0; i < THREAD_COUNT; i++) {
    ck_assert_int_eq(pthread_create(&threads[i], nullptr, square_ones, &sums[i]), 0);
  }
  for (int i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], nullptr);
  for (int i = 0; i < THREAD_COUNT; i++) ck_assert_double_eq(sums[i], 8.0 * 128 * 128 * 128);
  /* kmat lowers the pthreads build's global thread count during a call, and must restore it. */
  int (*get_blas_threading)(void) = dlsym(RTLD_DEFAULT, "openblas_get_parallel");
  if (get_blas_threading() == 1) ck_assert_int_eq(get_blas_thread_count(), initial_thread_count);
}
END_TEST

void add_limit_tests(TCase *tests) {
  tcase_add_test(tests, rejects_invalid_products);
  tcase_add_test(tests, rejects_invalid_batches);
  tcase_add_test(tests, supports_concurrent_callers);
  if (!on_gpu()) tcase_add_loop_test(tests, supports_64_bit_strides, 0, 6);
}
