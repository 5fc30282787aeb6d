#include "bin/catalog/catalog.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "bin/catalog/notation.h"

static const Operation *operations[MAX_OPERATIONS];
static int operation_count;

void register_operation(const Operation *operation) {
  assert(operation_count < MAX_OPERATIONS);
  operations[operation_count++] = operation;
}

int count_catalog_operations(void) { return operation_count; }

const Operation *get_catalog_operation(int index) { return operations[index]; }

const Operation *find_catalog_operation(const char *name) {
  for (int i = 0; i < operation_count; i++) {
    if (strcmp(operations[i]->name, name) == 0) return operations[i];
  }
  return nullptr;
}

Plan make_call_plan(const Operation *operation, Size size, Setting setting) {
  Plan plan = operation->describe(&(Call){.size = size, .setting = setting});
  while (plan.count < MAX_OPERANDS && plan.operand[plan.count].role) plan.count++;
  return plan;
}

double compute_min_traffic(const Plan *plan, KmDtype dtype, double cache_line_bytes) {
  double bytes = 0;
  for (int i = 0; i < plan->count; i++) {
    const Operand *operand = &plan->operand[i];
    const int64_t elements =
        operand->accessed_count ? operand->accessed_count : operand->rows * operand->cols;
    const int passes = operand->role == ROLE_UPDATE ? 2 : 1;
    const double size = (double)km_dtype_size(operand->kind == KIND_ARRAY ? KM_I32 : dtype);
    bytes += (double)elements * passes *
             (operand->is_strided ? fmin(cache_line_bytes, size * operand->cols) : size);
  }
  return bytes + (double)plan->labels * sizeof(KmElement);
}

Description describe_call(const Operation *operation, Size size, Setting setting) {
  static const char *const kinds[] = {"matrix", "vector", "array"};
  static const char *const values[] = {"normal",  "positive", "unit",   "signed",   "factors",
                                       "indexes", "offsets",  "ranges", "positions"};
  const Plan plan = make_call_plan(operation, size, setting);
  const double *p = setting.p;
  Description d;
  size_t length = snprintf(d.text, sizeof d.text, "\t%s\t%g %g %g %g\t%lld", operation->name, p[0],
                           p[1], p[2], p[3], (long long)plan.labels);
  for (const Operand *x = plan.operand; x < plan.operand + plan.count; x++) {
    const char *distribution = !(x->role & ROLE_READ)        ? "zeros"
                               : plan.result == RESULT_TRUTH ? "same"
                                                             : values[x->values];
    length += snprintf(d.text + length, sizeof d.text - length, "\t%s %lld %lld %s %lld %lld",
                       kinds[x->kind], (long long)x->rows, (long long)x->cols, distribution,
                       (long long)x->limit, (long long)x->limit2);
  }
  return d;
}
