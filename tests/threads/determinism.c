/* Results have the same bits at any thread count, and beside other callers. */
#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>

#include "tests/threads/threads.h"

typedef enum Operation {
  GEMM,
  GEMV,
  SYRK,
  BATCHED_GEMM,
  CHOLESKY,
  DEFINITE_INVERSE,
  INVERSE,
  SYMMETRIC_EIG,
  SVD,
  ORTHOGONALIZE
} Operation;

typedef struct TestCase {
  Operation operation;
  KmDtype dtype;
  int order, k; /* the input is order x k */
} TestCase;

static const TestCase test_cases[] = {{GEMM, KM_F32, 403, 777},
                                      {GEMM, KM_F64, 90, 4001},
                                      {GEMM, KM_C64, 203, 333},
                                      {GEMM, KM_C128, 67, 1201},
                                      {GEMV, KM_C64, 301, 1501},
                                      {GEMV, KM_F32, 701, 1501},
                                      {SYRK, KM_F32, 403, 777},
                                      {SYRK, KM_F64, 150, 3001},
                                      {BATCHED_GEMM, KM_F32, 130, 1001},
                                      {CHOLESKY, KM_F32, 420, 420},
                                      {DEFINITE_INVERSE, KM_F32, 420, 420},
                                      {INVERSE, KM_F64, 420, 420},
                                      {SYMMETRIC_EIG, KM_F32, 410, 410},
                                      {SVD, KM_F32, 130, 1301},
                                      {ORTHOGONALIZE, KM_F32, 150, 1201}};

typedef struct TestRun {
  const TestCase *test_case;
  const KmMatrix *input;
  KmMatrix result;
  KmStatus status;
} TestRun;

static KmStatus multiply_batch(KmMatrix *result, const KmMatrix *a) {
  constexpr int BATCH_SIZE = 8;
  KmMatrix outputs[BATCH_SIZE], inputs[BATCH_SIZE];
  km_matrix_resize(result, BATCH_SIZE * a->rows, a->rows, KM_SET_ZERO);
  for (int i = 0; i < BATCH_SIZE; i++) {
    outputs[i] = km_matrix_row_range(result, i * a->rows, a->rows);
    inputs[i] = km_matrix_row_range(a, 0, a->rows);
  }
  return km_matrix_add_mat_mat_batched(outputs, 1, inputs, KM_NO_TRANS, inputs, KM_TRANS, 0,
                                       BATCH_SIZE);
}

static KmStatus multiply_by_first_row(KmMatrix *result, const KmMatrix *a) {
  km_matrix_resize(result, 1, a->rows, KM_SET_ZERO);
  KmVector y = km_matrix_row(result, 0), x = km_matrix_row(a, 0);
  return km_vector_add_mat_vec(&y, 1, a, KM_NO_TRANS, &x, 0);
}

static KmStatus compute_result(Operation operation, KmMatrix *result, const KmMatrix *a,
                               KmVector *values) {
  km_matrix_resize(result, a->rows, operation >= SVD ? a->cols : a->rows, KM_SET_ZERO);
  km_vector_resize(values, a->rows, KM_SET_ZERO);
  switch (operation) {
    case GEMM: return km_matrix_add_mat_mat(result, 1, a, KM_NO_TRANS, a, KM_TRANS, 0);
    case GEMV: return multiply_by_first_row(result, a);
    case SYRK: return km_matrix_sym_add_mat2(result, 1, a, KM_NO_TRANS, 0);
    case BATCHED_GEMM: return multiply_batch(result, a);
    case CHOLESKY: return km_matrix_cholesky(result, a, nullptr);
    case DEFINITE_INVERSE: return km_matrix_sym_invert_pos_def(result, a);
    case INVERSE: return km_matrix_invert(result, a, nullptr, nullptr);
    case SYMMETRIC_EIG: return km_matrix_sym_eig(a, values, result);
    case SVD: return km_matrix_svd(a, values, nullptr, result);
    case ORTHOGONALIZE: return km_matrix_orthogonalize_rows(result, a);
  }
  return KM_ERR_ARGUMENT;
}

static void *run_test_case(void *argument) {
  TestRun *run = argument;
  KmVector values = {.dtype = run->test_case->dtype};
  run->result = (KmMatrix){.dtype = run->test_case->dtype};
  run->status = compute_result(run->test_case->operation, &run->result, run->input, &values);
  km_vector_free(&values);
  return nullptr;
}

static void set_thread_counts(int thread_count) {
  void (*set_blas_thread_count)(int) = dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
  set_blas_thread_count(thread_count);
  km_set_num_threads(thread_count);
}

START_TEST(results_are_independent_of_threads) {
  const TestCase *test_case = &test_cases[_i];
  KmMatrix input = create_random_matrix(test_case->order, test_case->k, test_case->dtype, _i);
  if (input.rows == input.cols) {
    km_matrix_add_mat(&input, 1, &input, KM_TRANS);
    km_matrix_add_to_diag(&input, 100);
  }
  TestRun runs[4];
  for (int i = 0; i < 4; i++) runs[i] = (TestRun){test_case, &input};
  set_thread_counts(1);
  run_test_case(&runs[0]);
  set_thread_counts(3);
  run_test_case(&runs[1]);
  km_set_num_threads(16);
  pthread_t other_caller;
  ck_assert_int_eq(pthread_create(&other_caller, nullptr, run_test_case, &runs[2]), 0);
  run_test_case(&runs[3]);
  pthread_join(other_caller, nullptr);
  for (int i = 3; i >= 0; i--) {
    ck_ok(runs[i].status);
    ck_assert_msg(have_same_bits(&runs[i].result, &runs[0].result), "run %d differs from run 0", i);
    km_matrix_free(&runs[i].result);
  }
  km_matrix_free(&input);
}
END_TEST

START_TEST(workers_use_the_rounding_mode_of_the_caller) {
  KmMatrix input = create_random_matrix(600, 600, KM_F32, 1);
  TestRun parallel = {&(TestCase){GEMM, KM_F32}, &input}, serial = parallel;
  km_set_num_threads(4);
  ck_ok(run_checked_product());
  fesetround(FE_UPWARD);
  run_test_case(&parallel);
  km_set_num_threads(1);
  run_test_case(&serial);
  fesetround(FE_TONEAREST);
  ck_ok(km_error());
  ck_assert(have_same_bits(&parallel.result, &serial.result));
  km_matrix_free(&parallel.result);
  km_matrix_free(&serial.result);
  km_matrix_free(&input);
}
END_TEST

START_TEST(vectorized_logarithms_are_independent_of_ranges) {
  KmRng rng = km_rng(1);
  for (int row_count = 40001; row_count < 40041; row_count++) {
    KmArray targets = {.dtype = KM_I32};
    KmMatrix probabilities = {}, copy = {};
    KmVector expected = {}, actual = {};
    km_array_resize(&targets, row_count, KM_SET_ZERO);
    km_matrix_resize(&probabilities, row_count, 1, KM_UNDEFINED);
    km_matrix_set_rand_uniform(&probabilities, &rng);
    km_matrix_assign(&copy, &probabilities, KM_NO_TRANS);
    km_set_num_threads(1);
    ck_ok(km_matrix_diff_xent(&probabilities, &targets, &expected));
    km_set_num_threads(13);
    ck_ok(km_matrix_diff_xent(&copy, &targets, &actual));
    ck_assert_int_eq(memcmp(actual.data, expected.data, row_count * sizeof(float)), 0);
    km_array_free(&targets);
    km_matrix_free(&probabilities), km_matrix_free(&copy);
    km_vector_free(&expected), km_vector_free(&actual);
  }
}
END_TEST

void add_determinism_tests(TCase *tests) {
  tcase_add_test(tests, vectorized_logarithms_are_independent_of_ranges);
  tcase_add_loop_test(tests, results_are_independent_of_threads, 0,
                      sizeof test_cases / sizeof *test_cases);
  tcase_add_test(tests, workers_use_the_rounding_mode_of_the_caller);
}
