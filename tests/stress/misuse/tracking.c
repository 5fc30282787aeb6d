/* Every public function reports the operands that it accesses. Extra queues and graphs keep only
 * reported blocks from reuse, so an omission would corrupt memory on a GPU. This program links the
 * library's objects, to install its own observers. */
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "matrix/core/operation.h"
#include "tests/stress/misuse/call.h"

/* {function, parameter}: the call does not access the elements of that operand. Both are patterns,
 * and the function is named without km_ or km_cu_. */
static const char *const unaccessed_operands[][2] = {
    {"*_@(free|size_in_bytes|device|same_dim*)", "*"},
};

/* These must report that they depend on the operand's block. */
static const char *const referencing_functions =
    "@(*_@(range|row_step|row|reshape|as_vector|as_matrix|as_real|as_complex|swap|swap_host|"
    "to_dlpack*|resize*)|compressed_scale|sparse_matrix_values)";

typedef struct OperandReport {
  KmMemory memory;
  int64_t element_count;
  bool is_referenced, is_accessed, is_written;
  bool is_overwritten; /* the first access is KM_WRITES_ALL, on all elements */
} OperandReport;

static OperandReport reports[MAX_PARAMETERS];
static int operation_count;

static OperandReport *find_report(KmMemory memory) {
  for (OperandReport *report = reports; memory.block && report < reports + MAX_PARAMETERS;
       report++) {
    if (report->memory.block == memory.block && report->memory.generation == memory.generation) {
      return report;
    }
  }
  return nullptr;
}

static void record_operands(const KmOperation *operation, bool selects_overwritten) {
  for (int i = 0; i < operation->operand_count; i++) {
    const KmOperand operand = operation->operands[i];
    if (!operand.view || km_is_empty(operand.view)) continue;
    OperandReport *report = find_report(operand.view->memory);
    if (!report || (operand.use == KM_WRITES_ALL) != selects_overwritten) continue;
    report->is_overwritten |= selects_overwritten && !report->is_accessed &&
                              operand.view->rows * operand.view->cols == report->element_count;
    report->is_accessed = true;
    report->is_written |= operand.use != KM_READS;
  }
}

static KmStatus observe_operation(const KmOperation *operation) {
  operation_count++;
  record_operands(operation, false); /* an operation reads before it overwrites */
  record_operands(operation, true);
  return km_run_operation(operation);
}

static void observe_storage(KmMemory memory, KmStorageUse use) {
  OperandReport *report = find_report(memory);
  if (!report) return;
  report->is_referenced = true;
  report->is_accessed |= use == KM_STORAGE_HOST_READ || use == KM_STORAGE_HOST_WRITTEN;
  report->is_written |= use == KM_STORAGE_HOST_WRITTEN;
}

static void enable_observers(bool is_enabled) {
  km_operation_observer = is_enabled ? observe_operation : nullptr;
  km_storage_observer = is_enabled ? observe_storage : nullptr;
}

static OperandReport make_report(const Argument *argument) {
  const Object *object = &argument->storage.object;
  switch (argument->p->kind) {
    case MATRIX:
      return (OperandReport){object->matrix.memory, object->matrix.rows * object->matrix.cols};
    case VECTOR:
    case ARRAY: return (OperandReport){object->vector.memory, object->vector.dim};
    case SYMMETRIC:
    case TRIANGULAR: return (OperandReport){object->packed.memory};
    case SPARSE: return (OperandReport){object->sparse.memory};
    case COMPRESSED: return (OperandReport){object->compressed.memory};
    default: return (OperandReport){};
  }
}

static bool is_unaccessed(const Function *f, const Parameter *p) {
  for (int i = 0; i < COUNT_OF(unaccessed_operands); i++) {
    if (fnmatch(unaccessed_operands[i][0], get_base_name(f), FNM_EXTMATCH) == 0 &&
        fnmatch(unaccessed_operands[i][1], p->name, FNM_EXTMATCH) == 0) {
      return true;
    }
  }
  return false;
}

/* The result must not depend on the previous elements of operand `index`. */
static void check_overwritten_operand(const TestCall *reference, int index) {
  TestCall *call = prepare_call(reference->f, index, (Perturbation){.last = 1000});
  run_call(call);
  expect_same_outcome(call, reference, 0);
  free_call(call);
}

static void check_operand(const TestCall *call, int index, bool has_zero_scalars) {
  const Function *f = call->f;
  const Parameter *p = &f->parameter[index];
  const OperandReport *report = &reports[index];
  if (!report->memory.block || is_unaccessed(f, p)) return;
  if (fnmatch(referencing_functions, get_base_name(f), FNM_EXTMATCH) == 0 && report->is_referenced)
    return;
  const bool is_released = km_memory_is_stale(report->memory);
  const Snapshot *before = &call->before[index], *after = &call->after[index];
  if (!is_released && !report->is_written &&
      memcmp((const char *)before->value, (const char *)after->value,
             before->count * sizeof *before->value) != 0) {
    report_failure("%s changed, but is not reported as written", p->name);
  } else if (!report->is_accessed && !has_zero_scalars && (p->constant || !is_released)) {
    report_failure("%s is not reported", p->name);
  }
}

static void check_function(const Function *f, const char *variant, bool has_zero_scalars) {
  set_call_description("%s, %s", f->name, variant);
  TestCall *call = prepare_call(f, NO_PARAMETER, (Perturbation){});
  memset(reports, 0, sizeof reports);
  for (int i = 0; i < f->count; i++) reports[i] = make_report(&call->argument[i]);
  call->notify = enable_observers;
  run_call(call);
  for (int i = 0; i < f->count && !call->is_rejected; i++) check_operand(call, i, has_zero_scalars);
  for (int i = 0; i < f->count; i++) free_argument(&call->argument[i]);
  for (int i = 0; i < f->count && !call->is_rejected; i++) {
    if (reports[i].is_overwritten) check_overwritten_operand(call, i);
  }
  free(call);
}

static void check_variant(const Function *f, const char *variant, ParameterKind first,
                          ParameterKind last, char text) {
  Function changed = *f;
  if (append_to_samples(&changed, first, last, text))
    check_function(&changed, variant, first == REAL);
}

START_TEST(every_function_reports_its_operands) {
  int function_count;
  Function *functions = read_functions("tests/stress/declarations.i", &function_count);
  apply_annotations(functions, function_count);
  char directory[] = "tracking-XXXXXX";
  ck_assert(mkdtemp(directory) && chdir(directory) == 0);
  for (const Function *f = functions; f < functions + function_count; f++) {
    int operand_count = 0;
    for (int i = 0; i < f->count; i++) operand_count += is_operand(&f->parameter[i]);
    if (operand_count == 0) continue;
    check_function(f, "with the samples", false);
    check_variant(f, "with complex operands", MATRIX, VECTOR, 'c');
    check_variant(f, "with float16 operands", MATRIX, VECTOR, 'h');
    check_variant(f, "with 64-bit operands", MATRIX, SPARSE, 'd');
    check_variant(f, "with each enumeration set to 1", ENUMERATION, ENUMERATION, '1');
    check_variant(f, "with each scalar set to 0", REAL, REAL, '0');
  }
  printf("%d calls, %d operations\n", get_call_count(), operation_count);
  free(functions);
  ck_assert(chdir("..") == 0 && rmdir(directory) == 0);
  ck_assert_int_gt(operation_count, function_count);
  ck_assert_int_eq(get_failure_count(), 0);
}
END_TEST

void add_tests(TCase *tests) { tcase_add_test(tests, every_function_reports_its_operands); }
