/* Fuses maps, user kernels and a following reduction into chains. */
#include "matrix/core/chain.h"
#include "matrix/graph/dependencies.h"
#include "matrix/graph/map_nodes.h"

/* Sets *index to the variable for `view`, which this adds if it is new. Returns false if that is
 * impossible. */
static bool add_access(KmChainArgs *chain, const KmDense *view, KmAccess access, KmOperandUse use,
                       int8_t *index) {
  if (!km_dtype_is_in(view->dtype, KM_REAL_DTYPES) ||
      km_get_compute_dtype(view->dtype) != chain->dtype)
    return false;
  if (access == KM_PER_COL && chain->rows == 1) access = KM_DIRECT;
  int found = chain->variable_count;
  for (int i = 0; i < chain->variable_count; i++) {
    const KmChainVariable *other = &chain->variables[i];
    if (other->access == access && km_views_alias(&other->view, view)) {
      found = i;
    } else if ((other->is_written || use != KM_READS) && km_may_overlap(&other->view, view)) {
      return false;
    }
  }
  if (found == KM_MAX_CHAIN_VARIABLES) return false;
  KmChainVariable *variable = &chain->variables[found];
  if (found == chain->variable_count) {
    *variable = (KmChainVariable){*view, access, .is_loaded = use != KM_WRITES_ALL};
    chain->variable_count++;
  }
  variable->view.memory = view->memory; /* the block may have had several owners */
  variable->is_written |= use != KM_READS;
  *index = (int8_t)found;
  return true;
}

/* The first step sets the chain's shape and dtype, which the others must match. */
static bool match_range(KmChainArgs *chain, int64_t rows, int64_t cols, KmDtype dtype) {
  if (chain->step_count == 0) {
    chain->rows = rows;
    chain->cols = cols;
    chain->dtype = km_get_compute_dtype(dtype);
  }
  return chain->rows == rows && chain->cols == cols && chain->dtype == km_get_compute_dtype(dtype);
}

static bool add_map(KmChainArgs *chain, const KmNode *node, KmChainStep *step) {
  KmMapNode map;
  if (!km_match_map(node, &map) || !match_range(chain, map.dst.rows, map.dst.cols, map.dst.dtype))
    return false;
  step->map = map.args;
  for (int i = 0; i < map.args->input_count; i++) {
    if (!add_access(chain, &map.in[i].view, map.in[i].access, KM_READS, &step->variables[1 + i]))
      return false;
  }
  chain->scalar_count +=
      km_map_uses_scalar(map.args->op, 'p') + km_map_uses_scalar(map.args->op, 'q');
  return add_access(chain, &map.dst, KM_DIRECT, KM_WRITES_ALL, &step->variables[0]);
}

/* Adds the kernel's operands with this use. Its inputs must be added before its outputs. */
static bool add_kernel_operands(KmChainArgs *chain, const KmNode *node, KmChainStep *step,
                                bool selects_inputs) {
  const KmNodeOperand *operand = node->operands;
  for (int i = 0; i < step->kernel->kernel->count; i++) {
    const KmRole role = km_get_role(step->kernel, i);
    if (role >= KM_ROLE_VALUE) continue;
    const KmAccess access = role == KM_ROLE_PER_ROW   ? KM_PER_ROW
                            : role == KM_ROLE_PER_COL ? KM_PER_COL
                                                      : KM_DIRECT;
    if (selects_inputs == (operand->use == KM_READS) &&
        !add_access(chain, &operand->view, access, operand->use, &step->variables[i]))
      return false;
    operand++;
  }
  return true;
}

static bool add_kernel(KmChainArgs *chain, const KmNode *node, KmChainStep *step) {
  const KmUserKernelArgs *args = step->kernel = node->args;
  if (args->sum_count || km_has_indexed_operand(args->kernel) || args->traits.has_loop ||
      (args->kernel->uses_restrict && args->aliased_input_mask) || node->operand_count == 0 ||
      !match_range(chain, args->rows, args->cols, node->operands->view.dtype))
    return false;
  for (int i = 0; i < args->kernel->count; i++) step->variables[i] = KM_NO_VARIABLE;
  return add_kernel_operands(chain, node, step, true) &&
         add_kernel_operands(chain, node, step, false);
}

static bool is_fusable_reduction(const KmReduceArgs *args, int device_id) {
  if (args->axis == KM_AXIS_ALL || args->group_count != 1 || args->transposed_b ||
      args->identity_b || args->has_extra_column || args->op == KM_REDUCE_weighted_sum)
    return false;
  /* A chain gives each row to one thread or one block, which is too few for a few long rows. */
  constexpr int MAX_ROW_LENGTH = 1 << 15;
  if (args->axis == KM_AXIS_ROW && args->cols > MAX_ROW_LENGTH) return false;
  for (int i = 0; i < 2 && device_id == KM_HOST; i++) {
    if (args->out[i].data && km_is_storage_only(args->out_dtype[i])) return false;
  }
  if (args->axis == KM_AXIS_ROW && device_id == KM_HOST) return true;
  return km_get_sum_term(args->op) && args->out[0].data && !args->out[1].data &&
         km_dtype_is_in(args->out_dtype[0], KM_REAL_DTYPES) && args->rows <= INT32_MAX &&
         args->cols <= INT32_MAX;
}

/* Adds the reduction's operand at `rows`, unless that is absent. */
static bool add_reduction_operand(KmChainArgs *chain, const KmNode *node, KmRows rows,
                                  KmOperandUse use, int8_t *index) {
  *index = KM_NO_VARIABLE;
  if (!rows.data) return true;
  if (chain->rows > 1 && rows.stride < chain->cols) return false;
  for (int i = 0; i < node->operand_count; i++) {
    const KmDense *view = &node->operands[i].view;
    if (view->data == rows.data && view->rows == chain->rows && view->cols == chain->cols &&
        (view->rows == 1 || view->stride == rows.stride))
      return add_access(chain, view, KM_DIRECT, use, index);
  }
  return false;
}

static bool add_reduction(KmChainArgs *chain, const KmNode *node, int device_id) {
  const KmReduceArgs *args = chain->reduction = node->args;
  if (chain->step_count == 0 || !is_fusable_reduction(args, device_id) ||
      !match_range(chain, args->rows, args->cols, args->dtype))
    return false;
  for (int i = 0; i < 2; i++) {
    if (!add_reduction_operand(chain, node, args->in[i], KM_READS, &chain->reduction_inputs[i]))
      return false;
  }
  if (!add_reduction_operand(chain, node, args->emitted,
                             args->accumulates ? KM_UPDATES : KM_WRITES_ALL, &chain->emitted))
    return false;
  for (const KmNodeOperand *x = node->operands; x < node->operands + node->operand_count; x++) {
    if (x->use == KM_READS ||
        (x->view.data != args->out[0].data && x->view.data != args->out[1].data))
      continue;
    for (int i = 0; i < chain->variable_count; i++) {
      if (km_may_overlap(&x->view, &chain->variables[i].view)) return false;
    }
  }
  return true;
}

/* Appends a node that is not a chain. After a failure *chain is invalid. */
static bool add_member(KmChainArgs *chain, const KmNode *node, int device_id) {
  if (chain->reduction) return false;
  if (node->kind == KM_OPERATION_reduce) return add_reduction(chain, node, device_id);
  if (chain->step_count == KM_MAX_CHAIN_STEPS) return false;
  KmChainStep *step = &chain->steps[chain->step_count];
  *step = (KmChainStep){};
  const bool is_added = node->kind == KM_OPERATION_user_kernel ? add_kernel(chain, node, step)
                                                               : add_map(chain, node, step);
  chain->step_count++;
  return is_added;
}

static bool add_node(KmChainArgs *chain, const KmNode *node, int device_id) {
  for (int i = 0; i < node->member_count; i++) {
    if (!add_member(chain, node->members[i], device_id)) return false;
  }
  return node->member_count || add_member(chain, node, device_id);
}

/* `second` may be null. */
static bool build_chain(KmChainArgs *chain, const KmNode *first, const KmNode *second,
                        int device_id) {
  chain->variable_count = chain->step_count = chain->scalar_count = 0;
  chain->reduction = nullptr;
  return add_node(chain, first, device_id) && (!second || add_node(chain, second, device_id)) &&
         km_count_chain_parameters(chain) <= KM_MAX_PARAMETERS;
}

static bool is_candidate(const KmNode *node) {
  return node->kind == KM_OPERATION_map || node->kind == KM_OPERATION_user_kernel ||
         node->kind == KM_OPERATION_chain || node->kind == KM_OPERATION_reduce;
}

/* Fusion saves memory traffic only if the nodes have a common operand of the chain's shape. */
static bool have_common_operand(const KmNode *a, const KmNode *b) {
  for (const KmNodeOperand *x = a->operands; x < a->operands + a->operand_count; x++) {
    for (const KmNodeOperand *y = b->operands; y < b->operands + b->operand_count; y++) {
      if (km_views_alias(&x->view, &y->view)) return true;
    }
  }
  return false;
}

static void append_to_chain_node(KmNode *chain, KmNode *node) {
  for (int i = 0; i < node->member_count; i++)
    chain->members[chain->member_count++] = node->members[i];
  if (!node->member_count) chain->members[chain->member_count++] = node;
  chain->source_count += node->source_count;
  for (const KmNodeOperand *x = node->operands; x < node->operands + node->operand_count; x++) {
    KmNodeOperand *y = chain->operands;
    while (y < chain->operands + chain->operand_count && !km_views_alias(&x->view, &y->view)) y++;
    if (y == chain->operands + chain->operand_count) chain->operands[chain->operand_count++] = *x;
    y->use |= x->use;
  }
}

/* Replaces nodes `index` and index + 1 by a chain, whose arguments are set later. */
static KmStatus merge_nodes(KmOperationList *list, int index) {
  KmNode *first = list->nodes[index], *second = list->nodes[index + 1];
  const size_t operand_count = (size_t)first->operand_count + second->operand_count;
  KmNode *chain = km_allocate_for_list(list, sizeof *chain + operand_count * sizeof(KmNodeOperand) +
                                                 (KM_MAX_CHAIN_STEPS + 1) * sizeof(KmNode *));
  if (!chain) return KM_ERR_MEMORY;
  chain->kind = KM_OPERATION_chain;
  chain->operands = (KmNodeOperand *)(chain + 1);
  chain->members = (KmNode **)(chain->operands + operand_count);
  append_to_chain_node(chain, first);
  append_to_chain_node(chain, second);
  list->nodes[index] = chain;
  km_remove_node(list, index + 1);
  return KM_OK;
}

/* Makes node `index` adjacent to the nearest earlier one that it can be chained to, and returns the
 * new index of that one, or -1. */
static int find_earlier_link(KmOperationList *list, int index) {
  const KmNode *node = list->nodes[index];
  for (int i = index - 1; is_candidate(node) && i >= 0 && index - i <= KM_FUSION_WINDOW; i--) {
    KmChainArgs chain;
    if (!is_candidate(list->nodes[i]) || !have_common_operand(list->nodes[i], node) ||
        !build_chain(&chain, list->nodes[i], node, list->device_id))
      continue;
    const int new_index = km_make_adjacent(list, i, index);
    if (new_index >= 0) return new_index;
  }
  return -1;
}

static KmStatus set_chain_args(const KmPlanner *planner, int index) {
  KmNode *node = planner->list->nodes[index];
  KmChainArgs *chain = node->args = km_allocate_for_list(planner->list, sizeof *chain);
  if (!chain) return KM_ERR_MEMORY;
  build_chain(chain, node, nullptr, planner->list->device_id);
  for (int i = 0; i < chain->variable_count; i++) {
    KmChainVariable *variable = &chain->variables[i];
    variable->is_stored =
        variable->is_written && !km_is_dead_after(planner, index, &variable->view);
  }
  return KM_OK;
}

KmStatus km_fuse_chains(const KmPlanner *planner) {
  KmOperationList *list = planner->list;
  for (int i = 1; i < list->count; i++) {
    for (int first; (first = find_earlier_link(list, i)) >= 0; i = first)
      KM_TRY(merge_nodes(list, first));
  }
  for (int i = 0; i < list->count; i++) {
    if (list->nodes[i]->kind == KM_OPERATION_chain) KM_TRY(set_chain_args(planner, i));
  }
  return KM_OK;
}
