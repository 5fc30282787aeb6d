/* Converts a KmLayer to the descriptor of a product. */
#include "matrix/graph/layer.h"

static const KmDense *get_if_present(const KmDense *view) { return view->data ? view : nullptr; }

/* Orders the taps by the addresses of their weights. */
static void sort_taps(KmTap *taps, int count) {
  for (int i = 1; i < count; i++) {
    const KmTap tap = taps[i];
    int j = i;
    for (; j > 0 && (uintptr_t)taps[j - 1].weights.data > (uintptr_t)tap.weights.data; j--)
      taps[j] = taps[j - 1];
    taps[j] = tap;
  }
}

/* Whether the weights are consecutive blocks of one matrix, as those of km_matrix_affine are. */
static bool are_weights_consecutive(const KmGemm *gemm, const KmTap *taps) {
  const KmDense *b = &taps->weights;
  const int64_t k = gemm->a.cols;
  if (gemm->trans_b ? b->rows > 1 && b->stride < gemm->tap_count * k : b->stride < b->cols)
    return false;
  for (int t = 1; t < gemm->tap_count; t++) {
    if (gemm->b_offsets[t] != t * k * (gemm->trans_b ? 1 : b->stride)) return false;
  }
  return true;
}

/* `offsets` has capacity for both arrays of offsets. */
static void set_taps(KmGemm *gemm, KmTap *taps, int count, int64_t *offsets) {
  sort_taps(taps, count);
  gemm->tap_count = count;
  gemm->row_step = 1;
  gemm->b = taps->weights;
  gemm->tap_offsets = offsets;
  gemm->b_offsets = offsets + count;
  const int64_t element_size = km_max((int64_t)km_dtype_size(gemm->b.dtype), 1);
  for (int t = 0; t < count; t++) {
    gemm->is_zero_padded |= taps[t].row_count != gemm->dst.rows;
    offsets[t] = taps[t].a_row - taps[t].dst_row;
    offsets[count + t] =
        (int64_t)((uintptr_t)taps[t].weights.data - (uintptr_t)gemm->b.data) / element_size;
  }
  if (!are_weights_consecutive(gemm, taps)) return;
  gemm->b_offsets = nullptr;
  gemm->b =
      km_make_op_submatrix(&gemm->b, gemm->trans_b, 0, count * gemm->a.cols, 0, gemm->dst.cols);
  if (gemm->b.rows == 1) gemm->b.stride = gemm->b.cols;
}

KmStatus km_create_layer_node(KmOperationList *list, const KmLayer *fused, KmNode **node) {
  KmLayer layer = *fused;
  km_end_accumulation(&layer);
  KmGemm *gemm = &layer.gemm;
  const KmLayerEpilogue *e = &layer.epilogue;
  const KmEpilogue epilogue = {.bias = get_if_present(&e->bias),
                               .scale = get_if_present(&e->scale),
                               .shift = get_if_present(&e->shift),
                               .residual = get_if_present(&e->residual),
                               .residual_scale = e->residual.data ? e->residual_scale : 0,
                               .activation = e->activation,
                               .activated = get_if_present(&e->activated)};
  KmOperand operands[9 + KM_MAX_FUSED_TAPS] = {
      {&gemm->dst, KM_WRITES_ALL},
      {epilogue.activated, KM_WRITES_ALL},
      {&gemm->a, KM_READS},
      {gemm->packed_b, KM_READS},
      {epilogue.bias, KM_READS},
      {epilogue.scale, KM_READS},
      {epilogue.shift, KM_READS},
      {epilogue.residual, KM_READS},
      {layer.tap_count ? nullptr : get_if_present(&gemm->b), KM_READS}};
  for (int t = 0; t < layer.tap_count; t++)
    operands[9 + t] = (KmOperand){&layer.taps[t].weights, KM_READS};

  int64_t offsets[2 * KM_MAX_FUSED_TAPS];
  if (km_is_plain_product(&layer)) {
    gemm->beta = epilogue.residual_scale;
  } else {
    gemm->epilogue = &epilogue;
    if (layer.tap_count) set_taps(gemm, layer.taps, layer.tap_count, offsets);
  }
  return km_create_node(list,
                        &(KmOperation){KM_OPERATION_gemm, list->device_id, &(KmGemmArgs){gemm, 1},
                                       operands, 9 + layer.tap_count},
                        node);
}
