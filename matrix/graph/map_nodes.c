#include "matrix/graph/map_nodes.h"

bool km_match_map(const KmNode *node, KmMapNode *map) {
  if (node->kind != KM_OPERATION_map) return false;
  const KmMapArgs *args = map->args = node->args;
  if (args->is_complex || km_map_traits[args->op].is_pair) return false;
  const KmDense *dst = &node->operands[0].view;
  map->dst = *dst;
  for (int i = 0; i < args->input_count; i++) {
    const KmMapSource *source = &args->in[i];
    if ((source->access != KM_DIRECT && source->access != KM_PER_ROW) ||
        km_get_compute_dtype(source->dtype) != km_get_compute_dtype(dst->dtype))
      return false;
    const KmDense *operand = &node->operands[1 + i].view;
    KmAccess access = source->access;
    if (access == KM_DIRECT && dst->rows > 1 && source->stride == 0) access = KM_PER_COL;
    if (access == KM_DIRECT && dst->rows > 1 && source->stride < dst->cols) return false;
    const int64_t length = access == KM_PER_ROW ? dst->rows : dst->cols;
    map->in[i].access = access;
    map->in[i].view = access == KM_DIRECT && dst->rows > 1
                          ? km_make_strided_view(operand, dst->rows, dst->cols, source->stride)
                          : km_make_strided_view(operand, 1, length, length);
  }
  return true;
}

bool km_find_row_shift(const KmDense *base, const KmDense *view, int64_t *shift) {
  if (view->dtype != base->dtype || view->cols != base->cols) return false;
  *shift = 0;
  if (km_views_alias(base, view)) return true;
  if (view->stride != base->stride || base->stride < base->cols) return false;
  const int64_t pitch = base->stride * (int64_t)km_dtype_size(base->dtype);
  if (pitch == 0) return false;
  const int64_t offset = (int64_t)((uintptr_t)view->data - (uintptr_t)base->data);
  *shift = offset / pitch;
  return offset % pitch == 0;
}
