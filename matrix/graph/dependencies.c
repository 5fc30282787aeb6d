#include "matrix/graph/dependencies.h"

constexpr int MAX_LIVENESS_DISTANCE = 4096;

static bool has_overlapping_rows(const KmDense *d) { return d->rows > 1 && d->stride < d->cols; }

bool km_may_overlap(const KmDense *a, const KmDense *b) {
  const uintptr_t a_start = (uintptr_t)a->data, b_start = (uintptr_t)b->data;
  if (a_start + km_get_span_bytes(a) <= b_start || b_start + km_get_span_bytes(b) <= a_start)
    return false;
  return has_overlapping_rows(a) || has_overlapping_rows(b) || km_views_overlap(a, b);
}

bool km_view_contains(const KmDense *outer, const KmDense *inner) {
  const int64_t offset = (int64_t)((uintptr_t)inner->data - (uintptr_t)outer->data);
  if (offset < 0 || offset + km_get_span_bytes(inner) > km_get_span_bytes(outer)) return false;
  if (km_is_packed(outer)) return true;
  const int64_t size = (int64_t)km_dtype_size(outer->dtype);
  return outer->dtype == inner->dtype && outer->stride > outer->cols &&
         (inner->rows == 1 || inner->stride == outer->stride) &&
         offset % (outer->stride * size) + inner->cols * size <= outer->cols * size;
}

/* Whether the operands' views are exactly the elements that the node accesses. Other nodes may
 * access more of their operands' blocks, and may leave part of a KM_WRITES_ALL unwritten. */
static bool has_exact_operands(const KmNode *node) {
  switch (node->kind) {
    case KM_OPERATION_gemm:
      return node->source_count > 1 || !((const KmGemmArgs *)node->args)->gemms->b_offsets;
    case KM_OPERATION_map:
    case KM_OPERATION_reduce:
    case KM_OPERATION_user_kernel:
    case KM_OPERATION_fill:
    case KM_OPERATION_chain: return true;
    default: return false;
  }
}

static bool shares_memory(const KmDense *a, const KmDense *b, bool is_exact) {
  return (!is_exact && a->memory.block && a->memory.block == b->memory.block) ||
         km_may_overlap(a, b);
}

bool km_node_accesses(const KmNode *node, const KmDense *view) {
  const bool is_exact = has_exact_operands(node);
  for (int i = 0; i < node->operand_count; i++) {
    if (shares_memory(&node->operands[i].view, view, is_exact)) return true;
  }
  return false;
}

bool km_nodes_conflict(const KmNode *a, const KmNode *b) {
  /* Comparing every pair of operands of two large batches would take too long. */
  constexpr int MAX_PAIR_COUNT = 1 << 14;
  if ((int64_t)a->operand_count * b->operand_count > MAX_PAIR_COUNT) return true;
  const bool is_exact = has_exact_operands(a) && has_exact_operands(b);
  /* An operation relies on the check of its indexes, which only reads them. */
  const bool orders_reads =
      a->kind == KM_OPERATION_index_check || b->kind == KM_OPERATION_index_check;
  for (const KmNodeOperand *x = a->operands; x < a->operands + a->operand_count; x++) {
    for (const KmNodeOperand *y = b->operands; y < b->operands + b->operand_count; y++) {
      if ((orders_reads || x->use != KM_READS || y->use != KM_READS) &&
          shares_memory(&x->view, &y->view, is_exact))
        return true;
    }
  }
  return false;
}

int km_find_access(const KmOperationList *list, int index, int direction, const KmDense *view) {
  for (int distance = 1; distance <= KM_FUSION_WINDOW; distance++) {
    const int i = index + direction * distance;
    if (i < 0 || i >= list->count) break;
    if (km_node_accesses(list->nodes[i], view)) return i;
  }
  return -1;
}

typedef enum Effect { NO_EFFECT, READS_VALUE, OVERWRITES_VALUE } Effect;

/* Whether the views belong to successive owners of one block, which share no values. */
static bool has_other_owner(const KmDense *a, const KmDense *b) {
  return a->memory.block && a->memory.block == b->memory.block &&
         a->memory.generation != b->memory.generation;
}

static Effect find_effect(const KmNode *node, const KmDense *view) {
  Effect effect = NO_EFFECT;
  for (int i = 0; i < node->member_count && effect == NO_EFFECT; i++)
    effect = find_effect(node->members[i], view);
  if (node->member_count) return effect;
  const bool is_exact = has_exact_operands(node);
  for (const KmNodeOperand *x = node->operands; x < node->operands + node->operand_count; x++) {
    if (has_other_owner(&x->view, view) || !shares_memory(&x->view, view, is_exact)) continue;
    if (!is_exact || x->use != KM_WRITES_ALL) return READS_VALUE;
    if (km_view_contains(&x->view, view)) effect = OVERWRITES_VALUE;
  }
  return effect;
}

bool km_is_dead_after(const KmPlanner *planner, int index, const KmDense *view) {
  const KmOperationList *list = planner->list;
  for (int i = index + 1; i < list->count; i++) {
    if (i - index > MAX_LIVENESS_DISTANCE) return false;
    const Effect effect = find_effect(list->nodes[i], view);
    if (effect != NO_EFFECT) return effect == OVERWRITES_VALUE;
  }
  return planner->memory->is_temporary(planner->memory->context, view->memory);
}

int km_make_adjacent(KmOperationList *list, int first, int second) {
  KmNode **nodes = list->nodes;
  /* `dependents` starts with the first node, followed by those that must stay after it. */
  KmNode *dependents[KM_FUSION_WINDOW] = {nodes[first]}, *independents[KM_FUSION_WINDOW];
  int dependent_count = 1, independent_count = 0;
  for (int i = first + 1; i < second; i++) {
    bool is_dependent = false;
    for (int k = 0; k < dependent_count && !is_dependent; k++)
      is_dependent = km_nodes_conflict(dependents[k], nodes[i]);
    if (is_dependent && km_nodes_conflict(nodes[i], nodes[second])) return -1;
    if (is_dependent) dependents[dependent_count++] = nodes[i];
    if (!is_dependent) independents[independent_count++] = nodes[i];
  }
  KmNode *second_node = nodes[second];
  int next = first;
  for (int i = 0; i < independent_count; i++) nodes[next++] = independents[i];
  nodes[next++] = dependents[0];
  nodes[next++] = second_node;
  for (int i = 1; i < dependent_count; i++) nodes[next++] = dependents[i];
  return first + independent_count;
}
