/* Compares kmat with Kaldi's CPU code on the same inputs. docs/porting.md explains each exception.
 */
#include <inttypes.h>

#include "tests/ops/driver/test_driver.h"
#include "tests/ops/reference/reference.h"
#include "tests/ops/tests.h"
#include "tests/peers/kaldi.h"

/* Kaldi changes its method above 64 rows or columns. */
static const Size sizes[] = {{1, 1}, {6, 6}, {5, 13}, {70, 9}, {8, 150}, {66, 66}};

static bool has_name(const Case *test_case, const char *text) {
  return strstr(test_case->operation->name, text);
}

/* Kaldi aborts, or gives another answer on purpose or by mistake. */
static bool is_known_difference(const Case *test_case) {
  const double *p = test_case->setting.p;
  const bool ties = test_case->fill == FILL_TIES;
  if (has_name(test_case, "set_zero_above_diag"))
    return test_case->size.rows != test_case->size.cols;
  if (has_name(test_case, "add_mat_blocks")) return p[1] && !p[2];
  if (has_name(test_case, "copy_elements") || has_name(test_case, "diff_xent"))
    return ties; /* -1 */
  if (has_name(test_case, "comp_objf") || has_name(test_case, "diff_parametric_relu"))
    return ties; /* 0 */
  if (has_name(test_case, "vector_pow_abs")) return p[0] < 0;
  if (has_name(test_case, "pnorm_deriv") || has_name(test_case, "diff_group_pnorm"))
    return p[1] == 0 || (ties && p[1] < 1);
  return false;
}

static double get_tolerance(const Case *test_case) {
  const bool computes_in_f32 =
      has_name(test_case, "set_mat_mat_div_mat") || has_name(test_case, "log_sum_exp");
  return test_case->dtype == KM_F32 || computes_in_f32 ? 5e-5 : 1e-12;
}

static bool is_close(const Case *test_case, double actual, double expected, double scale) {
  return actual == expected || (isnan(actual) && isnan(expected)) ||
         fabs(actual - expected) <= get_tolerance(test_case) * (scale + fabs(actual));
}

static TestRun run_case(const Case *test_case) {
  const Reference *reference = find_reference(test_case->operation);
  TestRun test_run = prepare_test_run(test_case, nullptr);
  /* In Kaldi, beta = 0 keeps the NaN that outputs start with. */
  for (int i = 0; i < test_run.plan.count; i++) {
    if (test_run.plan.operand[i].role == ROLE_WRITE)
      EACH_ELEMENT(&test_run, i) set_input(&test_run, i, r, c, 7);
  }
  if (reference && reference->prepare) reference->prepare(&test_run);
  execute_with_crash_report(&test_run);
  return test_run;
}

static const Case *current_case;

static double invoke_kaldi(Call *call) {
  return run_kaldi_call(current_case->operation, current_case->dtype, call);
}

static void compare_with_kaldi(Case test_case) {
  TestRun actual = run_case(&test_case);
  Operation peer = *test_case.operation;
  peer.invoke[API_HOST] = invoke_kaldi;
  test_case.operation = &peer;
  current_case = &test_case;
  TestRun expected = run_case(&test_case);
  current_case = nullptr;

  if (actual.status != KM_OK) record_test_failure(&actual, "%s", actual.message);
  for (int i = 0; i < actual.plan.count; i++) {
    EACH_ELEMENT(&actual, i) {
      const double a = get_output(&actual, i, r, c), b = get_output(&expected, i, r, c);
      if (is_close(&test_case, a, b, 1)) continue;
      record_test_failure(&actual,
                          "(%" PRId64 ", %" PRId64 ") of operand %d is %.17g, and in Kaldi %.17g",
                          r, c, i, a, b);
    }
  }
  const double results[][2] = {{actual.result, expected.result},
                               {actual.call.position, expected.call.position},
                               {actual.call.totals[0], expected.call.totals[0]},
                               {actual.call.totals[1], expected.call.totals[1]}};
  for (int i = 0; i < COUNT_OF(results); i++) {
    if (is_close(&test_case, results[i][0], results[i][1], test_case.size.cols)) continue;
    record_test_failure(&actual, "result %d is %.17g, and in Kaldi %.17g", i, results[i][0],
                        results[i][1]);
  }
  free_test_run(&expected);
  finish_test_run(&actual);
}

START_TEST(agrees_with_kaldi) {
  Case test_case = begin_operation_test(get_catalog_operation(_i));
  test_case.api = API_HOST;
  for (int s = 0; s < test_case.operation->setting_count; s++) {
    test_case.setting = test_case.operation->settings[s];
    for (int i = 0; i < 4 * COUNT_OF(sizes); i++, test_case.seed++) {
      test_case.size = sizes[i / 4];
      test_case.dtype = i % 2 ? KM_F64 : KM_F32;
      test_case.fill = i % 4 < 2 ? FILL_ORDINARY : FILL_TIES;
      test_case.layout = test_case.seed % 3 ? LAYOUT_PACKED : LAYOUT_SCATTERED;
      if (!make_call_plan(test_case.operation, test_case.size, test_case.setting).is_invalid &&
          !is_known_difference(&test_case))
        compare_with_kaldi(test_case);
    }
  }
  end_operation_test();
}
END_TEST

void add_tests(TCase *tests) {
  for (int i = 0; i < count_catalog_operations(); i++) {
    const char *name = get_catalog_operation(i)->name;
    if (is_operation_selected(name) && has_kaldi_call(name))
      tcase_add_loop_test(tests, agrees_with_kaldi, i, i + 1);
  }
}
