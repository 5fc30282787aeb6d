/* Every public function either has the same effect in a graph as outside one, or cannot be
 * recorded. Which of the two holds does not depend on the device. */
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/stress/misuse/call.h"

/* Host functions that a body may call, named without km_. */
static const char *const host_functions_without_access = "*_@(free|size_in_bytes|device)";

/* These change which memory an operand has, or a field of its struct, so a replay calls the body.
 */
static const char *const unrepeatable_functions =
    "*@(swap|transpose|remove_*|free|compressed_scale)";

static bool is_rejected_by_graph;
static KmGraphBody invoke_function;
static int body_call_count;
static int recorded_count;

static void invoke_twice(KmGraphBody invoke, void *call) {
  invoke(call);
  invoke(call);
}

static void count_and_invoke(void *call) {
  body_call_count++;
  invoke_function(call);
}

static void record_and_replay(KmGraphBody invoke, void *call) {
  invoke_function = invoke;
  body_call_count = 0;
  KmGraph graph = {0};
  is_rejected_by_graph = km_graph_record(&graph, count_and_invoke, call) != KM_OK;
  if (!is_rejected_by_graph) km_graph_replay(&graph);
  km_graph_free(&graph);
}

static TestCall *call_through(const Function *f, typeof(invoke_twice) *wrapper) {
  TestCall *call = prepare_call(f, NO_PARAMETER, (Perturbation){});
  call->wrapper = wrapper;
  run_call(call);
  return call;
}

typedef enum Outcome { INVALID_CALL, RECORDED, REJECTED } Outcome;

static Outcome check_on_device(const Function *f, const char *device) {
  ck_ok(km_device_select(device));
  TestCall *expected = call_through(f, invoke_twice);
  for (int i = 0; i < f->count; i++) free_argument(&expected->argument[i]);
  Outcome outcome = INVALID_CALL;
  if (!expected->is_rejected) {
    TestCall *actual = call_through(f, record_and_replay);
    outcome = is_rejected_by_graph ? REJECTED : RECORDED;
    if (outcome == RECORDED) expect_same_outcome(actual, expected, 0);
    if (outcome == RECORDED ? actual->is_rejected : actual->status != KM_ERR_UNSUPPORTED)
      report_failure("on the %s: %s", device, actual->message);
    if (body_call_count > 1 && fnmatch(unrepeatable_functions, f->name, FNM_EXTMATCH) != 0)
      report_failure("on the %s, a replay called the body", device);
    free_call(actual);
  }
  free(expected);
  return outcome;
}

static void check_function(const Function *f, const char *variant) {
  set_call_description("%s, %s", f->name, variant);
  const Outcome outcome = check_on_device(f, "cpu");
  recorded_count += outcome == RECORDED;
  if (outcome == RECORDED && strncmp(f->name, "km_cu_", 6) != 0 &&
      fnmatch(host_functions_without_access, get_base_name(f), FNM_EXTMATCH) != 0)
    report_failure("a host function was recorded");
  if (on_gpu() && check_on_device(f, "gpu") != outcome)
    report_failure("only the %s records it", outcome == RECORDED ? "CPU" : "GPU");
}

static void check_variant(const Function *f, const char *variant, ParameterKind first,
                          ParameterKind last, char text) {
  Function changed = *f;
  if (append_to_samples(&changed, first, last, text)) check_function(&changed, variant);
}

START_TEST(every_function_is_replayed_correctly_or_rejected) {
  int function_count;
  Function *functions = read_functions("tests/stress/declarations.i", &function_count);
  apply_annotations(functions, function_count);
  const char *pattern = getenv("MISUSE");
  char directory[] = "recording-XXXXXX";
  ck_assert(mkdtemp(directory) && chdir(directory) == 0);
  for (const Function *f = functions; f < functions + function_count; f++) {
    int operand_count = 0;
    for (int i = 0; i < f->count; i++) operand_count += is_operand(&f->parameter[i]);
    if (pattern && fnmatch(pattern, f->name, FNM_EXTMATCH) != 0) continue;
    if (operand_count == 0 || strstr(f->name, "dlpack")) continue;
    check_function(f, "with the samples");
    if (strncmp(f->name, "km_cu_", 6) != 0) continue;
    check_variant(f, "with complex operands", MATRIX, VECTOR, 'c');
    check_variant(f, "with float16 operands", MATRIX, VECTOR, 'h');
    check_variant(f, "with 64-bit operands", MATRIX, SPARSE, 'd');
    check_variant(f, "with each enumeration set to 1", ENUMERATION, ENUMERATION, '1');
  }
  printf("%d calls, %d recorded\n", get_call_count(), recorded_count);
  free(functions);
  ck_assert(chdir("..") == 0 && rmdir(directory) == 0);
  if (!pattern) ck_assert_int_gt(recorded_count, function_count / 2);
  ck_assert_int_eq(get_failure_count(), 0);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, every_function_is_replayed_correctly_or_rejected);
}
