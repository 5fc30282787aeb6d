#include "matrix/graph/plan.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "matrix/graph/dependencies.h"
#include "matrix/graph/map_nodes.h"

static atomic_bool is_fusion_enabled = true;

void km_set_fusion_enabled(bool is_enabled) { is_fusion_enabled = is_enabled; }

[[gnu::constructor]] static void read_fusion_setting(void) {
  const char *value = getenv("KMAT_FUSION");
  if (!value || !*value || strcmp(value, "on") == 0) return;
  if (strcmp(value, "off") == 0) {
    is_fusion_enabled = false;
  } else {
    km_log_warning("KMAT_FUSION is \"%s\"; expected on or off", value);
  }
}

void km_remove_dead_stores(const KmPlanner *planner) {
  KmOperationList *list = planner->list;
  for (int i = list->count - 1; i >= 0; i--) {
    KmMapNode map;
    if (km_match_map(list->nodes[i], &map) && km_is_dead_after(planner, i, &map.dst))
      km_remove_node(list, i);
  }
}

/* Inserts a copy of `fill` for these rows of its dst. */
static KmStatus insert_fill(KmOperationList *list, int index, const KmMapNode *fill,
                            int64_t first_row, int64_t row_count) {
  if (row_count == 0) return KM_OK;
  const KmDense dst = km_make_submatrix(&fill->dst, first_row, row_count, 0, fill->dst.cols);
  KmMapArgs args = *fill->args;
  args.dst = dst.data;
  args.rows = km_is_packed(&dst) ? 1 : dst.rows;
  args.cols = dst.rows * dst.cols / args.rows;
  KmNode *node;
  KM_TRY(km_create_node(list,
                        &(KmOperation){KM_OPERATION_map, list->device_id, &args,
                                       &(KmOperand){&dst, KM_WRITES_ALL}, 1},
                        &node));
  return km_insert_node(list, index, node);
}

KmStatus km_split_fills(const KmPlanner *planner) {
  /* Below this size, two more operations cost more than one more pass. */
  constexpr int MIN_ELEMENT_COUNT = 1 << 19;
  KmOperationList *list = planner->list;
  for (int i = 0; i < list->count; i++) {
    KmMapNode fill, next;
    if (!km_match_map(list->nodes[i], &fill) || fill.args->op != KM_MAP_set) continue;
    const int next_index = km_find_access(list, i, 1, &fill.dst);
    int64_t first_row;
    if (next_index < 0 || !km_match_map(list->nodes[next_index], &next) ||
        next.dst.rows * next.dst.cols < MIN_ELEMENT_COUNT || next.dst.rows == fill.dst.rows ||
        !km_find_row_shift(&fill.dst, &next.dst, &first_row) ||
        !km_view_contains(&fill.dst, &next.dst))
      continue;
    const int64_t end_row = first_row + next.dst.rows;
    km_remove_node(list, i);
    KM_TRY(insert_fill(list, i, &fill, first_row, next.dst.rows));
    KM_TRY(insert_fill(list, i, &fill, end_row, fill.dst.rows - end_row));
    KM_TRY(insert_fill(list, i, &fill, 0, first_row));
  }
  return KM_OK;
}

KmStatus km_optimize_list(const KmPlanner *planner) {
  if (!is_fusion_enabled) return KM_OK;
  km_remove_dead_stores(planner);
  KM_TRY(km_fuse_gemms(planner));
  KM_TRY(km_split_fills(planner));
  KM_TRY(km_fuse_chains(planner));
  KM_TRY(km_pack_shared_weights(planner));
  return km_assign_branches(planner->list);
}
