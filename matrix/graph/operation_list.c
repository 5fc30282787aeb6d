#include "matrix/graph/operation_list.h"

#include <stdlib.h>
#include <string.h>

static const size_t args_sizes[] = {
#define X(name, Args, dtypes) sizeof(Args),
    KM_OPERATIONS(X)
#undef X
};

#define X(name, Args, dtypes) static_assert(alignof(Args) <= alignof(max_align_t));
KM_OPERATIONS(X)
#undef X

static KmStatus report_no_memory(void) {
  return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory to record an operation");
}

/* Returns `array`, which has `count` pointers, or its replacement, with capacity for one more. */
static void *reserve_pointer(void *array, int count, int *capacity) {
  if (count < *capacity) return array;
  if (count > INT32_MAX / 4) return nullptr;
  const int new_capacity = 2 * count + 64;
  void *result = realloc(array, new_capacity * sizeof(void *));
  if (result) *capacity = new_capacity;
  return result;
}

KmStatus km_adopt_allocation(KmOperationList *list, void *allocation) {
  if (!allocation) return report_no_memory();
  void *allocations = reserve_pointer((void *)list->allocations, list->allocation_count,
                                      &list->allocation_capacity);
  if (!allocations) {
    free(allocation);
    return report_no_memory();
  }
  list->allocations = (void **)allocations;
  list->allocations[list->allocation_count++] = allocation;
  return KM_OK;
}

void *km_allocate_for_list(KmOperationList *list, size_t bytes) {
  void *allocation = calloc(1, bytes);
  return km_adopt_allocation(list, allocation) == KM_OK ? allocation : nullptr;
}

static void *copy_to_list(KmOperationList *list, const void *source, size_t bytes) {
  void *copy = km_allocate_for_list(list, bytes);
  return copy ? memcpy(copy, source, bytes) : nullptr;
}

/* Replaces `pointer` by the address of a copy of its target. */
#define COPY_TARGET(list, pointer) \
  (((pointer) = copy_to_list(list, pointer, sizeof *(pointer))) ? KM_OK : KM_ERR_MEMORY)

static KmStatus copy_epilogue_targets(KmOperationList *list, KmEpilogueArgs *args) {
  KM_TRY(COPY_TARGET(list, args->epilogue));
  KmEpilogue *e = (KmEpilogue *)args->epilogue;
  const KmDense **views[] = {&args->dst, &args->sums,  &e->bias,     &e->scale,
                             &e->shift,  &e->residual, &e->activated};
  for (size_t i = 0; i < sizeof views / sizeof *views; i++) {
    if (*views[i]) KM_TRY(COPY_TARGET(list, *views[i]));
  }
  return KM_OK;
}

/* For the arguments that point to the caller's stack. */
static KmStatus copy_targets(KmOperationList *list, KmNode *node) {
  switch (node->kind) {
    case KM_OPERATION_index_check: {
      KmIndexCheckArgs *args = node->args;
      args->distinct = nullptr;
      KM_TRY(COPY_TARGET(list, args->array));
      return COPY_TARGET(list, args->list);
    }
    case KM_OPERATION_sparse_product:
      return COPY_TARGET(list, ((KmSparseProductArgs *)node->args)->matrix);
    case KM_OPERATION_decode_transposed:
      return COPY_TARGET(list, ((KmOptionalCodecArgs *)node->args)->codes);
    case KM_OPERATION_epilogue: return copy_epilogue_targets(list, node->args);
    case KM_OPERATION_pack_weights: {
      KmPackWeightsArgs *args = node->args;
      KM_TRY(COPY_TARGET(list, args->packed));
      return COPY_TARGET(list, args->weights);
    }
    default: return KM_OK;
  }
}

static KmStatus copy_args(KmOperationList *list, const KmOperation *operation, KmNode *node) {
  if (operation->kind == KM_OPERATION_gemm) {
    node->args = km_clone_gemm_args(operation->args);
    return km_adopt_allocation(list, node->args);
  }
  node->args = copy_to_list(list, operation->args, args_sizes[operation->kind]);
  return node->args ? copy_targets(list, node) : KM_ERR_MEMORY;
}

KmStatus km_create_node(KmOperationList *list, const KmOperation *operation, KmNode **node) {
  KmNode *result = km_allocate_for_list(
      list, sizeof *result + (size_t)operation->operand_count * sizeof *result->operands);
  if (!result) return KM_ERR_MEMORY;
  *result = (KmNode){operation->kind, .operands = (KmNodeOperand *)(result + 1), .source_count = 1};
  for (int i = 0; i < operation->operand_count; i++) {
    const KmOperand *operand = &operation->operands[i];
    if (operand->view && (!km_is_empty(operand->view) || operand->view->memory.block))
      result->operands[result->operand_count++] = (KmNodeOperand){*operand->view, operand->use};
  }
  KM_TRY(copy_args(list, operation, result));
  *node = result;
  return KM_OK;
}

KmStatus km_insert_node(KmOperationList *list, int index, KmNode *node) {
  void *nodes = reserve_pointer((void *)list->nodes, list->count, &list->capacity);
  if (!nodes) return report_no_memory();
  list->nodes = (KmNode **)nodes;
  for (int i = list->count++; i > index; i--) list->nodes[i] = list->nodes[i - 1];
  list->nodes[index] = node;
  return KM_OK;
}

void km_remove_node(KmOperationList *list, int index) {
  list->count--;
  for (int i = index; i < list->count; i++) list->nodes[i] = list->nodes[i + 1];
}

void km_clear_operation_list(KmOperationList *list) {
  for (int i = 0; i < list->allocation_count; i++) free(list->allocations[i]);
  free((void *)list->allocations);
  free((void *)list->nodes);
  *list = (KmOperationList){};
}
