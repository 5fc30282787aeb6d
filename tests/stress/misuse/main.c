/* Tests each kind of invalid argument on each parameter of each public function. A call must be
 * rejected with its arguments unchanged, or give the same result as the valid call. MISUSE is a
 * pattern that selects the functions, such as "*_svd". */
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "bin/catalog/catalog.h"
#include "tests/stress/heap.h"
#include "tests/stress/misuse/call.h"

#define LISTS "tests/stress"

static const Perturbation NO_PERTURBATION;

static TestCall *begin_call(const Function *f, int target_parameter, Perturbation perturbation,
                            const char *description) {
  set_call_description("%s, where %s %s", f->name, f->parameter[target_parameter].name,
                       description);
  return prepare_call(f, target_parameter, perturbation);
}

/* A void function cannot report an error. A `status` of KM_OK accepts any error. */
static void expect_rejection(TestCall *call, bool required, KmStatus status) {
  run_call(call);
  if (!call->is_rejected && required && strcmp(call->f->result.type, "void") != 0)
    report_failure("it was accepted; expected an error");
  if (call->is_rejected && status != KM_OK && call->status != KM_OK && call->status != status)
    report_failure("%s: %s", km_status_name(call->status), call->message);
  free_call(call);
}

static void expect_rejection_or_result(TestCall *call, const TestCall *reference, unsigned skipped,
                                       KmStatus status) {
  run_call(call);
  if (!call->is_rejected) expect_same_outcome(call, reference, skipped);
  if (call->is_rejected && status != KM_OK && call->status != status)
    report_failure("%s: %s", km_status_name(call->status), call->message);
  free_call(call);
}

static void test_null(const Function *f, int i) {
  TestCall *call = begin_call(f, i, NO_PERTURBATION, "is NULL");
  call->argument[i].passed.pointer = nullptr;
  expect_rejection(call, !has_flag(&f->parameter[i], '?'), KM_ERR_ARGUMENT);
}

static void test_freed(const Function *f, int i) {
  TestCall *call = begin_call(f, i, NO_PERTURBATION, "has been freed through a copy");
  Object copy = call->argument[i].storage.object;
  free_operand(&f->parameter[i], &copy);
  call->snapshot_skip_mask = 1U << i;
  expect_rejection(call, true, KM_ERR_ARGUMENT);
}

static void test_shapes(const Function *f, int i) {
  const Parameter *p = &f->parameter[i];
  int operands = 0;
  for (int k = 0; k < f->count; k++)
    operands += is_operand(&f->parameter[k]) && !has_flag(&f->parameter[k], '~');
  const bool is_constrained =
      operands > 1 && !has_flag(p, '~') && !find_catalog_operation(get_base_name(f));
  if (p->kind == MATRIX || p->kind >= SPARSE)
    expect_rejection(begin_call(f, i, (Perturbation){.extra_rows = 1}, "has a row too many"),
                     is_constrained && !has_flag(p, '|'), KM_OK);
  expect_rejection(begin_call(f, i, (Perturbation){.extra_cols = 1}, "has a column too many"),
                   is_constrained && !has_flag(p, '_'), KM_OK);
}

/* These may be accepted. They must not crash, hang or leave work half done. */
static void test_extremes(const Function *f, int target_parameter) {
  static const struct {
    const char *what;
    Perturbation perturbation;
  } extremes[] = {{"no rows", {.no_rows = true}},
                  {"no columns", {.no_cols = true}},
                  {"neither", {.no_rows = true, .no_cols = true}},
                  {"a NaN", {.last = NAN}},
                  {"an infinity", {.last = -INFINITY}}};
  for (int k = 0; k < COUNT_OF(extremes); k++) {
    set_call_description(
        "%s, where %s has %s", f->name,
        target_parameter == ALL_PARAMETERS ? "each" : f->parameter[target_parameter].name,
        extremes[k].what);
    expect_rejection(prepare_call(f, target_parameter, extremes[k].perturbation), false, KM_OK);
  }
}

/* Stored bytes and random draws follow the precision. */
static unsigned get_dtype_dependent_mask(const Function *f) {
  unsigned skipped = 0;
  for (int i = 0; i < f->count; i++) {
    if (strcmp(f->parameter[i].type, "KmRng*") == 0) return ~0U;
    skipped |= (f->parameter[i].kind == TEXT || f->parameter[i].kind == HANDLE) << i;
  }
  return skipped;
}

static void test_types(const TestCall *reference, int i) {
  const Function *f = reference->f;
  const unsigned skipped = get_dtype_dependent_mask(f);
  if (f->parameter[i].kind == COMPRESSED) return;
  expect_rejection_or_result(
      begin_call(f, i, (Perturbation){.is_64_bit = true}, "has the other precision"), reference,
      skipped, KM_ERR_DTYPE);
  if (f->parameter[i].kind > VECTOR) return;
  expect_rejection_or_result(
      begin_call(f, i, (Perturbation){.complex = true}, "is complex, or is not"), reference,
      skipped, KM_OK);
}

/* `target_parameter` may be ALL_PARAMETERS. */
static void test_16_bit_types(const TestCall *reference, int target_parameter) {
  const Function *f = reference->f;
  for (KmDtype dtype = KM_F16; dtype <= KM_BF16; dtype++) {
    set_call_description(
        "%s, where %s has dtype %s", f->name,
        target_parameter == ALL_PARAMETERS ? "each" : f->parameter[target_parameter].name,
        km_dtype_name(dtype));
    expect_rejection_or_result(
        prepare_call(f, target_parameter, (Perturbation){.half_dtype = dtype}), reference,
        get_dtype_dependent_mask(f), KM_ERR_DTYPE);
  }
}

static bool may_overlap(const Parameter *out, const Parameter *in) {
  return !out->constant && out->kind < SPARSE && in->kind <= SPARSE &&
         (out->kind == ARRAY) == (in->kind == ARRAY) && out->is_cu == in->is_cu &&
         (in->kind != SPARSE || strcmp(in->value, out->value) == 0);
}

/* The reference call has the same values in two disjoint arenas. */
static void test_overlap(const Function *f, int out, int in, int offset) {
  set_call_description("%s, where %s starts at element %d of %s", f->name, f->parameter[out].name,
                       offset, f->parameter[in].name);
  TestCall *call = prepare_call(f, NO_PARAMETER, NO_PERTURBATION),
           *reference = prepare_call(f, NO_PARAMETER, NO_PERTURBATION),
           *input_copy = prepare_call(f, NO_PARAMETER, NO_PERTURBATION);
  move_to_arena(&call->argument[in]), move_to_arena(&reference->argument[in]),
      move_to_arena(&input_copy->argument[in]);
  alias_arena(&call->argument[out], &call->argument[in], offset);
  alias_arena(&reference->argument[out], &input_copy->argument[in], offset);
  run_call(reference);
  if (reference->is_rejected) {
    expect_rejection(call, true, KM_OK);
  } else {
    expect_rejection_or_result(call, reference, f->parameter[in].constant << in, KM_ERR_OVERLAP);
  }
  free_call(reference), free_call(input_copy);
}

static void test_values(const Function *f, int i) {
  const Parameter *p = &f->parameter[i];
  const bool narrow = p->ffi_representation->size < sizeof(int64_t);
  const int64_t integers[] = {-1, narrow ? INT32_MIN : INT64_MIN, narrow ? INT32_MAX : INT64_MAX};
  const double reals[] = {NAN, -INFINITY, INFINITY};
  for (int k = 0; k < COUNT_OF(integers); k++) {
    TestCall *call = begin_call(f, i, NO_PERTURBATION,
                                k == 0   ? "is -1 or NaN"
                                : k == 1 ? "is the minimum value"
                                         : "is the maximum value");
    if (p->kind == REAL) call->argument[i].passed.real[0] = reals[k];
    if (p->kind != REAL) call->argument[i].passed.integer = integers[k];
    expect_rejection(call, p->kind == ENUMERATION && f->result.kind != TEXT, KM_OK);
  }
}

static void test_parameter(const TestCall *reference, int i) {
  const Function *f = reference->f;
  const Parameter *p = &f->parameter[i];
  if (has_flag(p, '!')) return;
  if (p->kind < REAL) test_null(f, i);
  if (p->kind >= REAL && p->kind != BOOLEAN) test_values(f, i);
  if (!is_operand(p)) return;
  test_freed(f, i);
  test_shapes(f, i);
  test_extremes(f, i);
  test_types(reference, i);
  if (p->kind <= VECTOR) test_16_bit_types(reference, i);
  if (p->is_cu && on_gpu())
    expect_rejection_or_result(begin_call(f, i, (Perturbation){.on_cpu = true}, "is on the CPU"),
                               reference, 0, KM_ERR_DEVICE);
  for (int in = 0; in < f->count; in++) {
    for (int offset = 0; offset < 2 - (f->parameter[in].kind == SPARSE) && in != i &&
                         may_overlap(p, &f->parameter[in]);
         offset++)
      test_overlap(f, i, in, offset);
  }
}

/* A reader or a writer may have failed permanently. */
static bool can_retry(const Function *f) {
  for (int i = 0; i < f->count; i++) {
    if (fnmatch("Km@(Reader|Writer)[*]", f->parameter[i].type, FNM_EXTMATCH) == 0) return false;
  }
  return true;
}

/* Returns whether an allocation failed. */
static bool test_allocation_failure(const TestCall *reference, int64_t failing_allocation,
                                    int64_t pool_growth_limit) {
  const Function *f = reference->f;
  set_call_description("%s, where allocation %ld fails or the pool may grow by %ld", f->name,
                       failing_allocation, pool_growth_limit);
  const int64_t live_count = count_live_allocations();
  TestCall *call = prepare_call(f, NO_PARAMETER, NO_PERTURBATION);
  call->failing_allocation = failing_allocation, call->pool_growth_limit = pool_growth_limit;
  run_call(call);
  const bool is_out_of_memory = call->is_out_of_memory || call->is_rejected;
  if (call->is_rejected && call->status != KM_ERR_MEMORY && call->status != KM_OK)
    report_failure("%s: %s", km_status_name(call->status), call->message);
  if (call->is_rejected && can_retry(f)) {
    call->failing_allocation = call->pool_growth_limit = 0;
    run_call(call);
    if (call->is_rejected) report_failure("the next call fails too: %s", call->message);
  }
  if (!call->is_rejected) expect_same_outcome(call, reference, 0);
  free_call(call);
  if (!on_gpu() && count_live_allocations() != live_count)
    report_failure("%ld allocations leak", count_live_allocations() - live_count);
  return is_out_of_memory;
}

static void test_allocation_failures(const TestCall *reference) {
  for (int64_t n = 1; test_allocation_failure(reference, n, 0); n++) ck_assert_int_lt(n, 1000);
  if (!on_gpu()) return;
  /* With the pool off, its cap counts each byte. */
  ck_ok(km_pool_enable(false));
  for (int64_t bytes = 1; test_allocation_failure(reference, 0, bytes);
       bytes += 16 + (bytes > 1024 ? 7 * bytes : bytes / 2))
    ck_assert_int_lt(bytes, 1 << 30);
  ck_ok(km_pool_enable(true));
}

/* With `may_reject`, the function need not accept these dtypes. */
static void test_function(const Function *f, bool may_reject) {
  set_call_description("%s, with valid arguments", f->name);
  TestCall *reference = prepare_call(f, NO_PARAMETER, NO_PERTURBATION);
  run_call(reference);
  for (int i = 0; i < f->count; i++) free_argument(&reference->argument[i]);
  if (reference->status == KM_ERR_UNSUPPORTED) { /* in a build without CUDA */
    for (int i = 0; i < f->count; i++) test_null(f, i);
  } else if (reference->is_rejected) {
    if (!may_reject)
      report_failure("%s; give it valid arguments in annotations.c", reference->message);
  } else {
    for (int i = 0; i < f->count; i++) test_parameter(reference, i);
    test_extremes(f, ALL_PARAMETERS);
    test_16_bit_types(reference, ALL_PARAMETERS);
    if (!has_flag(&f->result, '!')) test_allocation_failures(reference);
  }
  free(reference);
}

/* Repeats the tests with every operand 64-bit, complex or float16. */
static void test_other_types(const Function *f) {
  for (const char *suffix = "dch"; *suffix; suffix++) {
    Function other = *f;
    int changed = 0;
    for (Parameter *p = other.parameter; p < other.parameter + f->count; p++) {
      if (p->kind > (*suffix == 'd' ? SPARSE : VECTOR) || strchr(p->value, *suffix)) continue;
      p->value[strlen(p->value)] = *suffix;
      changed++;
    }
    if (changed && (*suffix != 'd' || !on_gpu())) test_function(&other, true);
  }
}

static bool is_selected(const Function *f) {
  const char *pattern = getenv("MISUSE");
  if (pattern) return fnmatch(pattern, f->name, FNM_EXTMATCH) == 0;
  /* The host API is the same with a GPU as without. */
  return !on_gpu() || fnmatch("km_?(sp_|tp_|sparse_)@(matrix|vector|array|compressed)_*", f->name,
                              FNM_EXTMATCH) != 0;
}

/* So that no function escapes through a header that public.h lacks. */
static void expect_exports_among(const Function *functions, int count) {
  FILE *in = fopen(LISTS "/exports.txt", "r");
  ck_assert_ptr_nonnull(in);
  int exports = 0;
  for (char name[NAME_SIZE]; fscanf(in, " %79[^@ ]%*[^\n]", name) == 1; exports++) {
    int i = 0;
    while (i < count && strcmp(functions[i].name, name) != 0) i++;
    if (strncmp(name, "km_simd_", 8) == 0) continue;
    ck_assert_msg(i < count || strncmp(name, "km_", 3) != 0, "%s is exported, but not tried", name);
  }
  fclose(in);
  ck_assert_int_ge(exports, count - 1);
}

START_TEST(every_function_rejects_or_is_correct) {
  int count;
  Function *functions = read_functions(LISTS "/declarations.i", &count);
  expect_exports_among(functions, count);
  apply_annotations(functions, count);
  char directory[] = "misuse-XXXXXX";
  ck_assert(mkdtemp(directory) && chdir(directory) == 0);
  install_heap_hooks();
  preallocate_block_records(200);
  KmPoolStats before, after;
  ck_ok(km_pool_stats(&before));
  for (int i = 0; i < count; i++) {
    if (!is_selected(&functions[i])) continue;
    test_function(&functions[i], false);
    test_other_types(&functions[i]);
    ck_ok(km_pool_stats(&after));
    if (after.live_blocks != before.live_blocks) report_failure("device memory has leaked");
    before = after;
  }
  printf("%d functions, %d calls\n", count, get_call_count());
  free(functions);
  ck_assert_msg(chdir("..") == 0 && rmdir(directory) == 0, "a file was left in %s", directory);
  ck_assert_int_eq(get_failure_count(), 0);
}
END_TEST

void add_tests(TCase *tests) { tcase_add_test(tests, every_function_rejects_or_is_correct); }
