/* The text of km_graph_print_plan. */
#include "matrix/core/chain.h"
#include "matrix/graph/plan.h"

static const char *const kind_names[] = {
#define X(name, Args, dtypes) #name,
    KM_OPERATIONS(X)
#undef X
};

static const char *get_formula_name(const KmNode *node) {
  switch (node->kind) {
    case KM_OPERATION_map: return km_get_map_name(((const KmMapArgs *)node->args)->op);
    case KM_OPERATION_reduce: return km_get_reduction_name(((const KmReduceArgs *)node->args)->op);
    case KM_OPERATION_user_kernel: return ((const KmUserKernelArgs *)node->args)->kernel->name;
    default: return nullptr;
  }
}

static void print_gemm(FILE *out, const KmGemmArgs *args) {
  static const char *const activation_names[] = {
#define X(enumerator, formula) [enumerator] = #formula,
      KM_ACTIVATIONS(X)
#undef X
  };
  const KmGemm *gemm = args->gemms;
  fprintf(out, " k=%" PRId64, km_get_gemm_k(gemm));
  if (args->count > 1) fprintf(out, " batch=%" PRId64, args->count);
  if (gemm->tap_count > 1) fprintf(out, " taps=%d", gemm->tap_count);
  if (gemm->is_zero_padded) fputs(" padded", out);
  if (gemm->packed_b) fputs(" packed", out);
  const KmEpilogue *e = gemm->epilogue;
  if (!e) return;
  if (e->bias) fputs(" bias", out);
  if (e->activation) fprintf(out, " %s", activation_names[e->activation]);
  if (e->activated) fputs(" store", out);
  if (e->scale) fputs(" scale", out);
  if (e->shift) fputs(" shift", out);
  if (e->residual) fputs(" residual", out);
}

static void print_chain(FILE *out, const KmNode *node) {
  const KmChainArgs *chain = node->args;
  int load_count = 0, store_count = 0;
  for (int i = 0; i < node->member_count; i++)
    fprintf(out, " %s", get_formula_name(node->members[i]));
  for (int i = 0; i < chain->variable_count; i++) {
    load_count += chain->variables[i].is_loaded;
    store_count += chain->variables[i].is_stored;
  }
  fprintf(out, " loads=%d stores=%d", load_count, store_count);
  if (node->runs_members) fputs(" (not compiled)", out);
}

void km_print_list(FILE *out, const KmOperationList *list) {
  fputs("step  branch  fused  operation\n", out);
  for (int i = 0; i < list->count; i++) {
    const KmNode *node = list->nodes[i];
    fprintf(out, "%4d  %6d  %5d  %s", i, node->branch, node->source_count, kind_names[node->kind]);
    if (node->operand_count) {
      const KmDense *first = &node->operands->view;
      fprintf(out, " " KM_SHAPE " %s", KM_SHAPE_OF(first), km_dtype_name(first->dtype));
    }
    if (node->kind == KM_OPERATION_gemm || node->kind == KM_OPERATION_chain ||
        get_formula_name(node))
      fputc(':', out);
    if (node->kind == KM_OPERATION_gemm) print_gemm(out, node->args);
    if (node->kind == KM_OPERATION_chain) print_chain(out, node);
    if (get_formula_name(node)) fprintf(out, " %s", get_formula_name(node));
    fputc('\n', out);
  }
}
