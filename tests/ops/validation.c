/* Every row rejects each kind of invalid argument, and leaves all memory unchanged. */
#include "tests/ops/driver/test_driver.h"
#include "tests/ops/tests.h"

/* One more row or column fits no grouping or tiling of this. */
static const Size SIZE = {7, 28};

/* The operands that the current perturbation affects. */
static int target_operand, other_operand;

static void pass_null(const TestRun *test_run, Call *call) {
  (void)test_run;
  call->operand[target_operand] = nullptr;
}

static void pass_failed_view(const TestRun *test_run, Call *call) {
  static Object view;
  const bool cu = test_run->test_case.api == API_CU;
  const Kind kind = test_run->plan.operand[target_operand].kind;
  if (kind == KIND_MATRIX && !cu) view.matrix = km_matrix_row_range(&(KmMatrix){0}, 1, 1);
  if (kind == KIND_VECTOR && !cu) view.vector = km_vector_range(&(KmVector){0}, 1, 1);
  if (kind == KIND_ARRAY && !cu) view.array = km_array_range(&(KmArray){0}, 1, 1);
  if (kind == KIND_MATRIX && cu) view.cu_matrix = km_cu_matrix_row_range(&(KmCuMatrix){0}, 1, 1);
  if (kind == KIND_VECTOR && cu) view.cu_vector = km_cu_vector_range(&(KmCuVector){0}, 1, 1);
  if (kind == KIND_ARRAY && cu) view.cu_array = km_cu_array_range(&(KmCuArray){0}, 1, 1);
  km_clear_error();
  call->operand[target_operand] = &view;
}

/* `data` is the first field of every type. */
static void pass_overlap(const TestRun *test_run, Call *call) {
  *(char **)call->operand[target_operand] =
      *(char **)call->operand[other_operand] + km_dtype_size(test_run->test_case.dtype);
}

static void run_and_expect_error(TestRun test_run, KmStatus status, const char *description) {
  execute_with_crash_report(&test_run);
  expect_rejection(&test_run);
  if (test_run.status != status)
    record_test_failure(&test_run, "%s: %s", km_status_name(test_run.status), test_run.message);
  if (test_run.failure_count) {
    const size_t length = strlen(test_run.first_failure);
    snprintf(test_run.first_failure + length, sizeof test_run.first_failure - length,
             "; operand %d %s", target_operand, description);
  }
  finish_test_run(&test_run);
}

static TestRun open_perturbed_run(const Case *test_case,
                                  void (*perturb_arguments)(const TestRun *, Call *)) {
  TestRun test_run = prepare_test_run(test_case, nullptr);
  test_run.perturb_arguments = perturb_arguments;
  return test_run;
}

static void test_wrong_shape(const Case *test_case, Plan plan, int extra_rows, int extra_cols) {
  plan.operand[target_operand].rows += extra_rows;
  plan.operand[target_operand].cols += extra_cols;
  TestRun test_run = prepare_test_run(test_case, &plan);
  if (plan.result != RESULT_TRUTH) {
    run_and_expect_error(test_run, KM_ERR_SHAPE,
                         extra_rows ? "has a row too many" : "has a column too many");
    return;
  }
  execute_with_crash_report(&test_run);
  if (test_run.result != 0 || test_run.status != KM_OK)
    record_test_failure(&test_run, "expected false and KM_OK for unequal shapes");
  finish_test_run(&test_run);
}

static void test_invalid_index(const Case *test_case, int64_t position, int64_t index) {
  TestRun test_run = prepare_test_run(test_case, nullptr);
  if (test_run.plan.operand[target_operand].values == RANGES) {
    set_input(&test_run, target_operand, 0, 0, 0);
    set_input(&test_run, target_operand, 0, 1, 1);
  }
  set_input(&test_run, target_operand, 0, position, (double)index);
  run_and_expect_error(test_run, KM_ERR_RANGE, "has an index out of range");
}

static void test_invalid_indexes(const Case *test_case, const Operand *operand) {
  if (operand->values == INDEXES) {
    test_invalid_index(test_case, 0, -2);
    test_invalid_index(test_case, operand->cols - 1, operand->limit);
  } else if (operand->values == POSITIONS) {
    test_invalid_index(test_case, 0, operand->limit);
    test_invalid_index(test_case, 1, operand->limit2);
    test_invalid_index(test_case, 1, -1);
  } else if (operand->values == RANGES) {
    test_invalid_index(test_case, 0, -1);
    test_invalid_index(test_case, 1, operand->limit + 1);
  }
}

static bool is_preallocated_real(const Operand *operand) {
  return operand->kind != KIND_ARRAY && !operand->resized;
}

/* The smaller operand moves to just inside the larger. */
static void test_overlaps(const Case *test_case, const Plan *plan) {
  const Operand *a = &plan->operand[target_operand];
  for (other_operand = 0; other_operand < plan->count; other_operand++) {
    const Operand *b = &plan->operand[other_operand];
    if (other_operand == target_operand || !is_preallocated_real(b) ||
        !((a->role | b->role) & ROLE_WRITE))
      continue;
    /* A vector may lie in the part of a matrix that the call does not use. */
    if (a->kind == KIND_VECTOR && b->accessed_count) continue;
    if (a->rows * a->cols <= b->rows * b->cols)
      run_and_expect_error(open_perturbed_run(test_case, pass_overlap), KM_ERR_OVERLAP,
                           "overlaps another");
  }
}

static void test_operand(const Case *test_case, const Plan *plan) {
  const Operand *operand = &plan->operand[target_operand];
  int given = 0, mixed = 0, reals = 0;
  for (int i = 0; i < plan->count; i++) {
    given += !plan->operand[i].resized;
    mixed += plan->operand[i].mixed;
    reals += is_preallocated_real(&plan->operand[i]);
  }
  if (!operand->optional)
    run_and_expect_error(open_perturbed_run(test_case, pass_null), KM_ERR_ARGUMENT, "is NULL");
  run_and_expect_error(open_perturbed_run(test_case, pass_failed_view), KM_ERR_ARGUMENT,
                       "is a failed view");
  if (operand->resized) return;

  if (given > 1 && !operand->any_rows && operand->kind == KIND_MATRIX)
    test_wrong_shape(test_case, *plan, 1, 0);
  if (given > 1 && !operand->any_cols) test_wrong_shape(test_case, *plan, 0, 1);
  if (operand->kind == KIND_ARRAY) {
    test_invalid_indexes(test_case, operand);
    return;
  }
  if (!operand->mixed && reals - mixed > 1) {
    Case mixed_case = *test_case;
    mixed_case.mixed = 1U << target_operand;
    run_and_expect_error(prepare_test_run(&mixed_case, nullptr), KM_ERR_DTYPE,
                         "has the other precision");
  }
  if (operand->trans) {
    Case invalid_case = *test_case;
    invalid_case.setting.p[operand->trans - 1] = 3;
    run_and_expect_error(prepare_test_run(&invalid_case, nullptr), KM_ERR_ARGUMENT,
                         "has a KmTrans of 3");
  }
  test_overlaps(test_case, plan);
}

static void test_invalid_labels(const Case *test_case) {
  const KmElement outside[] = {{SIZE.rows, 0, 1}, {0, SIZE.cols, 1}, {-1, 0, 1}, {0, -1, 1}};
  for (int i = 0; i < COUNT_OF(outside); i++) {
    TestRun test_run = prepare_test_run(test_case, nullptr);
    test_run.labels[test_run.plan.labels - 1] = outside[i];
    run_and_expect_error(test_run, KM_ERR_RANGE, "has a label outside it");
  }
}

START_TEST(rejects_invalid_arguments) {
  Case test_case = begin_operation_test(get_catalog_operation(_i));
  test_case.size = SIZE;
  const Plan plan = make_call_plan(test_case.operation, test_case.size, test_case.setting);
  for (test_case.api = on_gpu() ? API_CU : API_HOST; test_case.api <= API_CU; test_case.api++) {
    for (target_operand = 0; target_operand < plan.count; target_operand++)
      test_operand(&test_case, &plan);
    target_operand = 0;
    if (plan.labels) test_invalid_labels(&test_case);
  }
  end_operation_test();
}
END_TEST

void add_validation_tests(TCase *tests) { add_operation_tests(tests, rejects_invalid_arguments); }
