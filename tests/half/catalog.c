/* Each catalogued operation's 16-bit result is its f32 result, rounded once. */
#include <inttypes.h>

#include "tests/half/tests.h"
#include "tests/ops/driver/test_driver.h"

/* docs/types.md lists the same operations. */
static bool supports_16_bits(const Operation *operation) {
  static const char *const unsupported[] = {"matrix_add_mat_blocks",  "matrix_add_elements",
                                            "matrix_add_elements_at", "matrix_add_to_elements",
                                            "matrix_diff_xent",       "matrix_comp_objf_and_deriv"};
  for (size_t i = 0; i < sizeof unsupported / sizeof *unsupported; i++) {
    if (strcmp(operation->name, unsupported[i]) == 0) return false;
  }
  return true;
}

/* Rounds the inputs of `wide`, and stores them in `narrow` as `dtype`, with the same layout. */
static void narrow_image(Image *narrow, const Image *wide, KmDtype dtype) {
  narrow->dtype = dtype;
  float *floats = wide->before;
  for (int64_t i = 0; i < wide->length; i++) {
    const uint16_t bits = encode_reference(floats[i], dtype);
    ((uint16_t *)narrow->before)[i] = bits;
    floats[i] = (float)decode_reference(bits, dtype);
  }
}

/* A GPU may order a sum by its operands' alignment, or fuse other operations in another kernel. A
 * dot product of two dtypes is not rounded to f32. */
static bool must_be_exact(const Case *test_case) {
  return !on_gpu() &&
         !(test_case->mixed && strcmp(test_case->operation->name, "vector_vec_vec") == 0);
}

static bool is_rounded_result(const TestRun *narrow, double actual, double wide, KmDtype dtype) {
  if (is_same_value(actual, dtype == KM_F32 ? wide : round_reference(wide, dtype))) return true;
  if (must_be_exact(&narrow->test_case)) return false;
  const double low = wide - 0x1p-18 * (1 + fabs(wide)), high = 2 * wide - low;
  return dtype == KM_F32
             ? actual >= low && actual <= high
             : actual >= round_reference(low, dtype) && actual <= round_reference(high, dtype);
}

/* Includes the guard elements and the operands that are only read. */
static void compare_images(TestRun *narrow, const TestRun *wide, int operand) {
  const Image *image = &narrow->image[operand], *reference = &wide->image[operand];
  const bool is_half = km_dtype_size(image->dtype) == 2;
  const bool is_uniform = strcmp(wide->test_case.operation->formula, "set_rand_uniform") == 0;
  for (int64_t i = 0; i < image->length; i++) {
    const double actual = is_half ? decode_reference(((uint16_t *)image->after)[i], image->dtype)
                                  : load_element(image->after, image->dtype, i);
    double expected = load_element(reference->after, reference->dtype, i);
    if (is_uniform && round_reference(expected, image->dtype) == 1)
      expected = decode_reference(encode_reference(1, image->dtype) - 1, image->dtype);
    if (image->dtype == KM_I32
            ? actual == expected
            : is_rounded_result(narrow, actual, expected, is_half ? image->dtype : KM_F32))
      continue;
    record_test_failure(narrow, "offset %" PRId64 " of operand %d (%s) is %a; the f32 result is %a",
                        i - image->start, operand, km_dtype_name(image->dtype), actual, expected);
  }
}

static void compare_runs(TestRun *narrow, const TestRun *wide) {
  if (narrow->status != wide->status) {
    record_test_failure(narrow, "the status is %s; expected %s: %s", km_status_name(narrow->status),
                        km_status_name(wide->status), narrow->message);
    return;
  }
  if (!is_rounded_result(narrow, narrow->result, wide->result, KM_F32))
    record_test_failure(narrow, "the result is %a; expected %a", narrow->result, wide->result);
  if (narrow->call.position != wide->call.position ||
      narrow->call.rng.position != wide->call.rng.position)
    record_test_failure(narrow, "the returned index or rng differs from that for f32");
  for (int i = 0; i < narrow->plan.count; i++) compare_images(narrow, wide, i);
}

/* Bit i of `half_mask` gives operand i the dtype `dtype`. The other real operands are f32. */
static void run_case(const Case *test_case, KmDtype dtype, unsigned half_mask) {
  TestRun wide = prepare_test_run(test_case, nullptr),
          narrow = prepare_test_run(test_case, nullptr);
  narrow.test_case.dtype = dtype;
  narrow.test_case.mixed = ~half_mask & ((1U << wide.plan.count) - 1);
  for (int i = 0; i < wide.plan.count; i++) {
    if (half_mask >> i & 1 && wide.image[i].dtype == KM_F32)
      narrow_image(&narrow.image[i], &wide.image[i], dtype);
  }
  execute_with_crash_report(&wide);
  execute_with_crash_report(&narrow);
  if (supports_16_bits(test_case->operation)) {
    compare_runs(&narrow, &wide);
  } else if (narrow.status != KM_ERR_DTYPE) {
    record_test_failure(&narrow, "the status is %s; expected KM_ERR_DTYPE",
                        km_status_name(narrow.status));
  }
  free_test_run(&wide);
  finish_test_run(&narrow);
}

/* Runs the case with only 16-bit operands, in place, and with each allowed mixture with f32. */
static void run_variants(Case test_case, KmDtype dtype) {
  run_case(&test_case, dtype, ~0U);
  const Plan plan = make_call_plan(test_case.operation, test_case.size, test_case.setting);
  for (int i = 0; i < plan.count; i++) {
    const Operand *operand = &plan.operand[i], *first = &plan.operand[0];
    test_case.alias = 0;
    if (operand->mixed) {
      run_case(&test_case, dtype, 1U << i);
      run_case(&test_case, dtype, ~(1U << i));
    }
    if (i > 0 && operand->in_place && operand->rows == first->rows &&
        operand->cols == first->cols) {
      test_case.alias = i;
      run_case(&test_case, dtype, ~0U);
    }
  }
}

START_TEST(result_is_the_f32_result_rounded_once) {
  /* The last size spans several tiles, and runs with the first two settings only. */
  static const Size sizes[] = {{0, 3},  {3, 0}, {1, 1},   {9, 1},
                               {1, 37}, {7, 7}, {12, 70}, {67, 131}};
  constexpr int SIZE_COUNT = sizeof sizes / sizeof *sizes;
  const Operation *operation = get_catalog_operation(_i);
  Case test_case = begin_operation_test(operation);
  test_case.dtype = KM_F32;
  for (int s = 0; s < operation->setting_count; s++) {
    for (int k = 0; k < SIZE_COUNT - (s > 1); k++) {
      for (int d = 0; d < HALF_DTYPE_COUNT; d++) {
        test_case.seed++;
        test_case.setting = operation->settings[s];
        test_case.size = sizes[k];
        test_case.layout = (Layout)((s + k + 3 * d) % LAYOUT_COUNT);
        test_case.fill = (Fill)((_i + s + k + d) % FILL_EXTREME);
        test_case.api = on_gpu() || (k + d) % 2 ? API_CU : API_HOST;
        run_variants(test_case, HALF_DTYPES[d]);
      }
    }
  }
  end_operation_test();
}
END_TEST

/* One operation for each kind of kernel that divides long or numerous rows differently. */
static const char *const LARGE_OPERATIONS[] = {
    "matrix_softmax_per_row", "matrix_diff_softmax_per_row",
    "matrix_find_row_max_id", "vector_add_col_sum_mat",
    "vector_add_mat_vec",     "matrix_group_max",
    "matrix_copy_cols",       "matrix_add_mat"};
constexpr int LARGE_OPERATION_COUNT = sizeof LARGE_OPERATIONS / sizeof *LARGE_OPERATIONS;

START_TEST(large_result_is_the_f32_result_rounded_once) {
  static const Size sizes[] = {{4200, 40}, {70, 1536}, {3, 6024},
                               {2, 16377}, {2, 32761}, {2, 51865}};
  Case test_case = begin_operation_test(find_catalog_operation(LARGE_OPERATIONS[_i]));
  test_case.dtype = KM_F32;
  test_case.api = API_CU;
  test_case.setting = test_case.operation->settings[0];
  for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++, test_case.seed++) {
    test_case.size = sizes[k];
    test_case.layout = (Layout)(k < 2 ? 0 : (k + _i) % LAYOUT_COUNT);
    run_case(&test_case, HALF_DTYPES[(k + _i) % HALF_DTYPE_COUNT], ~0U);
  }
  end_operation_test();
}
END_TEST

void add_catalog_tests(TCase *tests) {
  for (int i = 0; i < LARGE_OPERATION_COUNT; i++) {
    if (is_operation_selected(LARGE_OPERATIONS[i]))
      tcase_add_loop_test(tests, large_result_is_the_f32_result_rounded_once, i, i + 1);
  }
  add_operation_tests(tests, result_is_the_f32_result_rounded_once);
}
