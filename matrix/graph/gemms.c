/* Finds the operations that a product can be fused with. */
#include "matrix/graph/dependencies.h"
#include "matrix/graph/layer.h"

/* The list's node `index` computes `layer`. */
typedef struct Fusion {
  const KmPlanner *planner;
  int index;
  KmLayer layer;
  KmStatus status;
} Fusion;

/* Replaces nodes `first` and first + 1 by one for `layer`. */
static bool commit_layer(Fusion *fusion, int first, const KmLayer *layer) {
  KmOperationList *list = fusion->planner->list;
  KmNode *node;
  fusion->status = km_create_layer_node(list, layer, &node);
  if (fusion->status != KM_OK) return false;
  node->source_count = list->nodes[first]->source_count + list->nodes[first + 1]->source_count;
  list->nodes[first] = node;
  km_remove_node(list, first + 1);
  fusion->index = first;
  fusion->layer = *layer;
  return true;
}

static bool fuse_next_product(Fusion *fusion) {
  KmOperationList *list = fusion->planner->list;
  KmLayer layer = fusion->layer;
  const int next = km_find_access(list, fusion->index, 1, &layer.gemm.dst);
  if (next < 0 || !km_add_tap(&layer, list->nodes[next])) return false;
  const int first = km_make_adjacent(list, fusion->index, next);
  return first >= 0 && commit_layer(fusion, first, &layer);
}

static void fuse_initializer(Fusion *fusion) {
  KmOperationList *list = fusion->planner->list;
  KmLayer layer = fusion->layer;
  const int previous = km_find_access(list, fusion->index, -1, &layer.gemm.dst);
  KmMapNode map;
  if (previous < 0 || !km_match_map(list->nodes[previous], &map) ||
      !km_absorb_initializer(&layer, &map))
    return;
  const int first = km_make_adjacent(list, previous, fusion->index);
  if (first >= 0) commit_layer(fusion, first, &layer);
}

static bool fuse_next_map(Fusion *fusion) {
  KmOperationList *list = fusion->planner->list;
  const KmDense value = fusion->layer.gemm.dst;
  const int next = km_find_access(list, fusion->index, 1, &value);
  KmMapNode map;
  if (next < 0 || !km_match_map(list->nodes[next], &map)) return false;
  /* No node between the two accesses `value`, so reordering them does not change its liveness. */
  const bool keeps_dst =
      !km_views_alias(&map.dst, &value) && !km_is_dead_after(fusion->planner, next, &value);
  KmLayer layer = fusion->layer;
  if (!km_append_map(&layer, &map, keeps_dst)) return false;
  const int first = km_make_adjacent(list, fusion->index, next);
  return first >= 0 && commit_layer(fusion, first, &layer);
}

KmStatus km_fuse_gemms(const KmPlanner *planner) {
  KmOperationList *list = planner->list;
  for (int i = 0; i < list->count; i++) {
    KmNode *node = list->nodes[i];
    Fusion fusion = {planner, i};
    if (node->source_count > 1 || !km_begin_layer(&fusion.layer, node)) continue;
    while (fuse_next_product(&fusion)) continue;
    if (fusion.status == KM_OK) fuse_initializer(&fusion);
    km_end_accumulation(&fusion.layer);
    while (fusion.status == KM_OK && fuse_next_map(&fusion)) continue;
    KM_TRY(fusion.status);
    /* Unvisited nodes may have moved in front of the layer, back to the initializer's index. */
    if (list->nodes[fusion.index] != node) i = (int)km_max(i - KM_FUSION_WINDOW, 0) - 1;
  }
  return KM_OK;
}
