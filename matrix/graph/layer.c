#include "matrix/graph/layer.h"

#include <math.h>

#include "matrix/graph/dependencies.h"

/* Returns the node's descriptor if that is one real product, and otherwise null. */
static const KmGemm *get_single_gemm(const KmNode *node) {
  if (node->kind != KM_OPERATION_gemm) return nullptr;
  const KmGemmArgs *args = node->args;
  const KmGemm *gemm = args->gemms;
  return args->count == 1 && !gemm->lower && !km_is_complex(gemm->dst.dtype) ? gemm : nullptr;
}

static KmDense get_view_or_absent(const KmDense *view) { return view ? *view : (KmDense){}; }

bool km_begin_layer(KmLayer *layer, const KmNode *node) {
  const KmGemm *gemm = get_single_gemm(node);
  if (!gemm || gemm->b_offsets || gemm->input_norm) return false;
  layer->gemm = *gemm;
  layer->tap_count = gemm->tap_count == 0;
  layer->taps[0] = (KmTap){0, 0, gemm->dst.rows, gemm->b};
  const KmEpilogue *e = gemm->epilogue ? gemm->epilogue : &(KmEpilogue){};
  layer->epilogue = (KmLayerEpilogue){get_view_or_absent(e->bias),
                                      get_view_or_absent(e->activated),
                                      get_view_or_absent(e->scale),
                                      get_view_or_absent(e->shift),
                                      get_view_or_absent(e->residual),
                                      e->activation,
                                      e->residual_scale};
  return true;
}

static bool has_stage_after_bias(const KmLayerEpilogue *e) {
  return e->activation || e->activated.data || e->scale.data || e->shift.data;
}

bool km_is_plain_product(const KmLayer *layer) {
  const KmLayerEpilogue *e = &layer->epilogue;
  return layer->tap_count == 1 && !layer->gemm.packed_b && !e->bias.data &&
         !has_stage_after_bias(e) &&
         (!e->residual.data || km_views_alias(&e->residual, &layer->gemm.dst));
}

static bool overlaps_input(const KmLayer *layer, const KmDense *output) {
  const KmLayerEpilogue *e = &layer->epilogue;
  const KmGemm *gemm = &layer->gemm;
  const KmDense *inputs[] = {&gemm->a, &gemm->b, gemm->packed_b, &e->bias, &e->scale, &e->shift};
  for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
    if (inputs[i] && inputs[i]->data && km_may_overlap(output, inputs[i])) return true;
  }
  for (int t = 1; t < layer->tap_count; t++) {
    if (km_may_overlap(output, &layer->taps[t].weights)) return true;
  }
  const bool is_in_place = output == &gemm->dst && km_views_alias(output, &e->residual);
  return e->residual.data && !is_in_place && km_may_overlap(output, &e->residual);
}

/* Whether the layer meets the requirements of KmGemm. */
static bool is_valid(const KmLayer *layer) {
  const KmDense *dst = &layer->gemm.dst, *activated = &layer->epilogue.activated;
  if (layer->gemm.trans_a && !km_is_plain_product(layer)) return false;
  if (activated->data && (activated->dtype != dst->dtype || km_may_overlap(activated, dst) ||
                          overlaps_input(layer, activated)))
    return false;
  return km_fits_blas(&layer->gemm) && !overlaps_input(layer, dst);
}

/* Extends *view to include `other`, which must overlap or adjoin it, and returns the row at which
 * that starts in the old view. */
static bool extend_rows(KmDense *view, const KmDense *other, int64_t *start) {
  if (!km_find_row_shift(view, other, start) || *start > view->rows || *start + other->rows < 0 ||
      view->memory.block != other->memory.block)
    return false;
  const int64_t first = km_min(*start, 0);
  *view = km_make_submatrix(view, first, km_max(view->rows, *start + other->rows) - first, 0,
                            view->cols);
  return true;
}

/* Whether every row of dst that the tap skips corresponds to a row outside a, which reads as 0. */
static bool is_tap_complete(const KmLayer *layer, const KmTap *tap) {
  return (tap->dst_row == 0 || tap->a_row == 0) &&
         (tap->dst_row + tap->row_count == layer->gemm.dst.rows ||
          tap->a_row + tap->row_count == layer->gemm.a.rows);
}

bool km_add_tap(KmLayer *layer, const KmNode *next) {
  KmGemm *gemm = &layer->gemm;
  const KmGemm *other = get_single_gemm(next);
  if (!other || other->tap_count || layer->tap_count == 0 ||
      layer->tap_count == KM_MAX_FUSED_TAPS || gemm->trans_a || other->trans_a ||
      other->trans_b != gemm->trans_b || other->alpha != gemm->alpha || other->beta != 1 ||
      other->b.dtype != gemm->b.dtype ||
      km_get_leading_dimension(&other->b) != km_get_leading_dimension(&gemm->b))
    return false;
  const int64_t old_row_count = gemm->dst.rows;
  int64_t dst_row, a_row;
  if (!extend_rows(&gemm->dst, &other->dst, &dst_row) || !extend_rows(&gemm->a, &other->a, &a_row))
    return false;
  if (gemm->beta != 1 && gemm->dst.rows != old_row_count) return false;
  layer->taps[layer->tap_count++] = (KmTap){dst_row, a_row, other->dst.rows, other->b};
  for (KmTap *tap = layer->taps; tap < layer->taps + layer->tap_count; tap++) {
    tap->dst_row -= km_min(dst_row, 0);
    tap->a_row -= km_min(a_row, 0);
    if (!is_tap_complete(layer, tap)) return false;
  }
  return is_valid(layer);
}

/* A kernel omits a term whose factor is 0, where a map would propagate NaN. */
static bool is_normal_factor(double factor) { return isnormal((float)factor); }

bool km_absorb_initializer(KmLayer *layer, const KmMapNode *map) {
  KmGemm *gemm = &layer->gemm;
  KmLayerEpilogue *e = &layer->epilogue;
  const KmMapArgs *args = map->args;
  if (gemm->beta == 0 || !km_views_alias(&map->dst, &gemm->dst)) return false;
  const double factor = gemm->beta * (args->op == KM_MAP_scale ? args->p : 1);
  const bool is_copy = (args->op == KM_MAP_copy || args->op == KM_MAP_scale) &&
                       map->in[0].view.dtype == gemm->dst.dtype;
  if (is_copy && map->in[0].access == KM_PER_COL && factor == 1) {
    e->bias = map->in[0].view;
  } else if (is_copy && map->in[0].access == KM_DIRECT && is_normal_factor(factor)) {
    /* A single row is a bias, which an activation can follow. */
    const bool is_bias =
        gemm->dst.rows == 1 && factor == 1 && !km_may_overlap(&map->in[0].view, &gemm->dst);
    *(is_bias ? &e->bias : &e->residual) = map->in[0].view;
    e->residual_scale = factor;
  } else if (args->op != KM_MAP_set || args->p != 0 || !isfinite(gemm->beta)) {
    return false;
  }
  gemm->beta = 0;
  return is_valid(layer);
}

void km_end_accumulation(KmLayer *layer) {
  if (layer->gemm.beta == 0) return;
  layer->epilogue.residual = layer->gemm.dst;
  layer->epilogue.residual_scale = layer->gemm.beta;
  layer->gemm.beta = 0;
}

static KmActivation find_activation(const KmMapArgs *args) {
  if (args->op == KM_MAP_floor && args->p != 0) return KM_IDENTITY;
#define X(enumerator, formula) \
  if (args->op == KM_MAP_##formula && args->input_count == 1) return enumerator;
  KM_ACTIVATIONS(X)
#undef X
  return KM_IDENTITY;
}

static bool scale_value(KmLayer *layer, double factor) {
  const KmLayerEpilogue *e = &layer->epilogue;
  if (factor == 1) return true;
  layer->gemm.alpha *= factor;
  return layer->tap_count > 0 && !e->bias.data && !e->residual.data && !has_stage_after_bias(e) &&
         is_normal_factor(factor) && is_normal_factor(layer->gemm.alpha);
}

static bool set_stage(KmDense *stage, const KmDense *view) {
  if (stage->data) return false;
  *stage = *view;
  return true;
}

static bool add_term(KmLayer *layer, const KmDense *view, KmAccess access, double factor) {
  KmLayerEpilogue *e = &layer->epilogue;
  KmDense *vector = e->bias.data || has_stage_after_bias(e) ? &e->shift : &e->bias;
  if (access == KM_PER_COL) return factor == 1 && set_stage(vector, view);
  if (view->rows == 1 && factor == 1 && !km_may_overlap(view, &layer->gemm.dst) &&
      set_stage(vector, view))
    return true;
  if (access != KM_DIRECT || !is_normal_factor(factor) || !set_stage(&e->residual, view))
    return false;
  e->residual_scale = factor;
  return true;
}

/* Adds the stage that computes `map`, whose input `position` is the layer's value. */
static bool add_stage(KmLayer *layer, const KmMapNode *map, int position) {
  KmLayerEpilogue *e = &layer->epilogue;
  const KmMapArgs *args = map->args;
  const KmDense *other = &map->in[1 - position].view;
  const KmAccess access = args->input_count == 2 ? map->in[1 - position].access : KM_DIRECT;
  switch (args->op) {
    case KM_MAP_copy: return true;
    case KM_MAP_scale: return scale_value(layer, args->p);
    case KM_MAP_axpby:
      return access != KM_PER_ROW && scale_value(layer, position ? args->q : args->p) &&
             add_term(layer, other, access, position ? args->p : args->q);
    case KM_MAP_mul:
    case KM_MAP_product:
      return (args->op == KM_MAP_mul || args->p == 1) && access != KM_PER_ROW && other->rows == 1 &&
             !e->shift.data && !e->residual.data && set_stage(&e->scale, other);
    default:
      if (has_stage_after_bias(e) || e->residual.data) return false;
      e->activation = find_activation(args);
      return e->activation != KM_IDENTITY;
  }
}

bool km_append_map(KmLayer *layer, const KmMapNode *map, bool keeps_dst) {
  KmLayerEpilogue *e = &layer->epilogue;
  const KmDense value = layer->gemm.dst;
  if (map->args->input_count > 2 || map->dst.dtype != value.dtype) return false;
  int position = -1;
  for (int i = 0; i < map->args->input_count; i++) {
    const KmDense *input = &map->in[i].view;
    if (position < 0 && map->in[i].access == KM_DIRECT && km_views_alias(input, &value)) {
      position = i;
    } else if (input->dtype != value.dtype || km_may_overlap(input, &value) ||
               (e->activated.data && km_may_overlap(input, &e->activated))) {
      return false;
    }
  }
  if (position < 0) return false;
  if (keeps_dst) {
    if (e->scale.data || e->shift.data || e->residual.data || !set_stage(&e->activated, &value))
      return false;
  }
  layer->gemm.dst = map->dst;
  return add_stage(layer, map, position) && is_valid(layer);
}
