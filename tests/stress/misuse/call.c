#include "tests/stress/misuse/call.h"

#include <dlfcn.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/stress/heap.h"

static char description[300];
static int failure_count, calls;

static void report_crash(int number) {
  if (write(STDERR_FILENO, description, strlen(description)) > 0) signal(number, SIG_DFL);
}

void set_call_description(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(description, sizeof description, format, arguments);
  va_end(arguments);
#ifndef __SANITIZE_ADDRESS__
  signal(SIGSEGV, report_crash);
#endif
  signal(SIGFPE, report_crash);
}

void report_failure(const char *format, ...) {
  char text[500];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "FAIL %s: %s\n", description, text);
  failure_count++;
}

int get_failure_count(void) { return failure_count; }
int get_call_count(void) { return calls; }

TestCall *prepare_call(const Function *f, int target_parameter, Perturbation perturbation) {
  TestCall *call = malloc(sizeof *call);
  call->f = f;
  call->notify = nullptr;
  call->wrapper = nullptr;
  call->snapshot_skip_mask = call->failing_allocation = call->pool_growth_limit = 0;
  for (int i = 0; i < f->count; i++)
    make_argument(&call->argument[i], &f->parameter[i], i,
                  i == target_parameter || target_parameter == ALL_PARAMETERS ? perturbation
                                                                              : (Perturbation){0});
  return call;
}

void free_call(TestCall *call) {
  for (int i = 0; i < call->f->count; i++) free_argument(&call->argument[i]);
  km_clear_error();
  free(call);
}

static void snapshot_arguments(TestCall *call, Snapshot *snapshots) {
  for (int i = 0; i < call->f->count; i++) {
    if (!(call->snapshot_skip_mask >> i & 1)) snapshot_argument(&call->argument[i], &snapshots[i]);
  }
}

static void invoke_function(void *context) {
  TestCall *call = context;
  const Function *f = call->f;
  ffi_type *types[MAX_PARAMETERS];
  void *values[MAX_PARAMETERS];
  for (int i = 0; i < f->count; i++) {
    types[i] = f->parameter[i].ffi_representation;
    values[i] = &call->argument[i].passed;
  }
  ffi_cif interface;
  void *address = dlsym(RTLD_DEFAULT, f->name);
  ck_assert_msg(address, "%s is not exported", f->name);
  ck_assert(ffi_prep_cif(&interface, FFI_DEFAULT_ABI, f->count, f->result.ffi_representation,
                         types) == FFI_OK);
  union {
    double real;
    int64_t integer;
    Object view;
  } result = {0};
  inject_allocation_failure(call->failing_allocation, false);
  if (call->notify) call->notify(true);
  ffi_call(&interface, FFI_FN(address), &result, values);
  if (call->notify) call->notify(false);
  call->is_out_of_memory = stop_failure_injection();
  call->result = f->result.kind == REAL                            ? result.real
                 : f->result.kind > REAL && f->result.kind < OTHER ? (double)result.integer
                                                                   : 0;
}

static bool are_snapshots_equal(const Snapshot *a, const Snapshot *b) {
  return a->data == b->data && a->dtype == b->dtype && a->count == b->count &&
         memcmp((const char *)a->value, (const char *)b->value, a->count * sizeof *a->value) == 0;
}

static void check_rejection(const TestCall *call) {
  const Function *f = call->f;
  const bool has_status = strcmp(f->result.type, "KmStatus") == 0;
  const bool has_standard_result = !has_flag(&f->result, '+');
  if (has_standard_result && strstr(call->message, f->name) != call->message)
    report_failure("the message is \"%s\"", call->message);
  if (has_status ? call->result == KM_OK
      : f->result.kind == REAL
          ? !isnan(call->result)
          : f->result.kind == BOOLEAN && has_standard_result && call->result != 0)
    report_failure("it was rejected, but returned %g", call->result);
  for (int i = 0; i < f->count; i++) {
    if (call->snapshot_skip_mask >> i & 1 || has_flag(&f->parameter[i], '+')) continue;
    if (!are_snapshots_equal(&call->before[i], &call->after[i]))
      report_failure("%s changed, after: %s", f->parameter[i].name, call->message);
  }
}

void run_call(TestCall *call) {
  snapshot_arguments(call, call->before);
  KmPoolStats stats;
  if (call->pool_growth_limit) {
    ck_ok(km_pool_stats(&stats));
    ck_ok(km_pool_set_cap(stats.reserved_bytes + call->pool_growth_limit));
  }
  km_clear_error();
  call->wrapper ? call->wrapper(invoke_function, call) : invoke_function(call);
  calls++;
  call->status = km_error();
  if (strcmp(call->f->result.type, "KmStatus") == 0 && call->result != KM_OK)
    call->status = call->result;
  snprintf(call->message, sizeof call->message, "%s", km_error_message());
  call->is_rejected = call->status != KM_OK || call->message[0];
  for (int i = 0; i < call->f->count; i++) call->argument[i].accepted = !call->is_rejected;
  km_clear_error();
  if (call->pool_growth_limit) ck_ok(km_pool_set_cap(0));
  snapshot_arguments(call, call->after);
  if (call->is_rejected && !call->wrapper) check_rejection(call);
}

/* `dtype` is that in which `a` was stored. */
static bool is_near(double a, double b, KmDtype dtype) {
  const double tolerance = dtype == KM_BF16 ? 0x1p-8 + 0x1p-11 : 1e-3;
  return a == b || fabs(a - b) <= tolerance * (1 + fabs(b)) || (isnan(a) && isnan(b));
}

void expect_same_outcome(const TestCall *call, const TestCall *reference, unsigned skipped) {
  if (!has_flag(&call->f->result, '%') && !is_near(call->result, reference->result, KM_F64))
    report_failure("the result is %g; expected %g", call->result, reference->result);
  for (int i = 0; i < call->f->count; i++) {
    const Parameter *p = &call->f->parameter[i];
    const Snapshot *a = &call->after[i], *b = &reference->after[i];
    if (skipped >> i & 1 || has_flag(p, '%')) continue;
    int k = 0;
    while (k < a->count && k < b->count && is_near(a->value[k], b->value[k], a->dtype)) k++;
    if (k < a->count || k < b->count) report_failure("it was accepted, and %s is wrong", p->name);
  }
}
