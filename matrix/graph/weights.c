/* Packs weights once, in a separate node, for all the products that read them. */
#include "matrix/graph/dependencies.h"
#include "matrix/graph/layer.h"

/* With fewer rows a product is limited by reading its weights, which packing would add to. */
constexpr int MIN_ROW_COUNT = 32;
constexpr int MAX_SEARCH_DISTANCE = 4096;

/* Returns the descriptor of a product whose weights are one matrix that can be packed, or null. */
static const KmGemm *get_packable_gemm(const KmNode *node) {
  if (node->kind != KM_OPERATION_gemm) return nullptr;
  const KmGemmArgs *args = node->args;
  const KmGemm *gemm = args->gemms;
  const bool is_packable = args->count == 1 && !gemm->lower && !km_is_complex(gemm->dst.dtype) &&
                           !gemm->trans_a && !gemm->b_offsets &&
                           km_min(gemm->b.rows, gemm->b.cols) > 1 && !gemm->is_prepared &&
                           !gemm->packed_b && !gemm->input_norm &&
                           gemm->dst.rows >= MIN_ROW_COUNT && gemm->a.dtype == gemm->b.dtype;
  return is_packable ? gemm : nullptr;
}

static bool writes_view(const KmNode *node, const KmDense *view) {
  const KmNode reader = {KM_OPERATION_map, .operands = &(KmNodeOperand){*view, KM_READS}, 1};
  return km_nodes_conflict(node, &reader);
}

/* Returns the index of the next product after `index` that reads the same values as `gemm`, or -1.
 */
static int find_next_reader(const KmOperationList *list, int index, const KmGemm *gemm) {
  for (int i = index + 1; i < list->count && i - index <= MAX_SEARCH_DISTANCE; i++) {
    const KmGemm *other = get_packable_gemm(list->nodes[i]);
    if (other && km_views_alias(&other->b, &gemm->b) && other->trans_b == gemm->trans_b &&
        km_max(other->tap_count, 1) == km_max(gemm->tap_count, 1))
      return i;
    if (writes_view(list->nodes[i], &gemm->b)) break;
  }
  return -1;
}

static KmStatus use_packed_weights(KmOperationList *list, int index, const KmDense *weights,
                                   const KmDense *packed) {
  KmLayer layer;
  const int source_count = list->nodes[index]->source_count;
  km_begin_layer(&layer, list->nodes[index]);
  layer.gemm.b = layer.taps[0].weights = *weights;
  layer.gemm.trans_b = KM_TRANS;
  layer.gemm.packed_b = packed;
  KM_TRY(km_create_layer_node(list, &layer, &list->nodes[index]));
  list->nodes[index]->source_count = source_count;
  return KM_OK;
}

/* Inserts a node that reads src and writes dst. */
static KmStatus insert_copy(KmOperationList *list, int index, KmOperationKind kind,
                            const void *args, const KmDense *dst, const KmDense *src) {
  KmNode *node;
  const KmOperand operands[] = {{dst, KM_WRITES_ALL}, {src, KM_READS}};
  KM_TRY(km_create_node(list, &(KmOperation){kind, list->device_id, args, operands, 2}, &node));
  node->source_count = 0;
  return km_insert_node(list, index, node);
}

static KmStatus insert_transpose(KmOperationList *list, int index, const KmDense *dst,
                                 const KmDense *src) {
  const KmMapArgs args = {.op = KM_MAP_copy,
                          .dtype = dst->dtype,
                          .input_count = 1,
                          .rows = dst->rows,
                          .cols = dst->cols,
                          .dst = dst->data,
                          .stride = dst->stride,
                          .in = {{src->data, src->stride, KM_TRANSPOSED, src->dtype}}};
  return insert_copy(list, index, KM_OPERATION_map, &args, dst, src);
}

/* Gives *d, whose shape and dtype are set, memory that the graph owns. */
static bool allocate_copy(const KmPlanner *planner, KmDense *d) {
  d->stride = d->cols;
  d->memory = (KmMemory){.device_id = (uint16_t)planner->list->device_id, .role = KM_VIEW};
  return planner->memory->allocate_exclusive(planner->memory->context, km_get_span_bytes(d),
                                             &d->data) == KM_OK;
}

/* Makes node `index` and the later readers of its weights use a packed copy. Does nothing if the
 * backend does not pack these weights, or if memory is insufficient. */
static KmStatus pack_weights(const KmPlanner *planner, int index, const KmGemm *gemm) {
  KmOperationList *list = planner->list;
  const KmDense *b = &gemm->b;
  KmDense packed = {.dtype = km_get_compute_dtype(b->dtype)},
          weights = gemm->trans_b ? *b : (KmDense){nullptr, b->cols, b->rows, b->rows, b->dtype};
  const KmPackWeightsArgs args = {&packed, &weights, (int)km_max(gemm->tap_count, 1),
                                  .needs_unpacked = &(bool){true}};
  KM_TRY(km_run_operation(&(KmOperation){KM_OPERATION_get_packed_shape, list->device_id, &args}));
  if (km_is_empty(&packed) || !allocate_copy(planner, &packed) ||
      (!gemm->trans_b && !allocate_copy(planner, &weights)))
    return KM_OK;
  for (int i = index; i >= 0; i = find_next_reader(list, i, gemm))
    KM_TRY(use_packed_weights(list, i, &weights, &packed));
  KM_TRY(insert_copy(list, index, KM_OPERATION_pack_weights, &args, &packed, &weights));
  return gemm->trans_b ? KM_OK : insert_transpose(list, index, &weights, b);
}

/* A transposed copy costs as much as packing again. */
static bool has_enough_readers(const KmOperationList *list, int index, const KmGemm *gemm) {
  const int second = find_next_reader(list, index, gemm);
  return second >= 0 && (gemm->trans_b || find_next_reader(list, second, gemm) >= 0);
}

KmStatus km_pack_shared_weights(const KmPlanner *planner) {
  const KmOperationList *list = planner->list;
  for (int i = 0; i < list->count; i++) {
    const KmGemm *gemm = get_packable_gemm(list->nodes[i]);
    if (gemm && has_enough_readers(list, i, gemm)) KM_TRY(pack_weights(planner, i, gemm));
  }
  return KM_OK;
}
