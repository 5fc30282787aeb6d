/* The validation of a map's operands, real or complex. It is inline so that the dtype masks are
 * constants in small real calls. */
#ifndef KM_MATRIX_OPS_MAP_VALIDATION_H
#define KM_MATRIX_OPS_MAP_VALIDATION_H

#include "matrix/ops/map/map.h"

typedef struct MapRules {
  KmDtypeMask dst_dtypes, input_dtypes;
  bool is_complex;    /* an input needs only the compute dtype of dst, not its dtype */
  bool copies_inputs; /* inputs can be copied first, so a transposed one may alias dst */
} MapRules;

static inline KmStatus check_length(const KmDense *v, int64_t expected, const KmDense *dst) {
  /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a gather always has an index */
  if (v->cols == expected) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, "%s has %" PRId64 " elements; expected %" PRId64 " for " KM_OPERAND,
                 km_get_name(v), v->cols, expected, KM_OPERAND_OF(dst));
}

/* `size`, a dimension of x, divides `dst_size`, the same dimension of dst. */
static inline KmStatus check_divisor(const KmDense *x, const char *dimension, int64_t size,
                                     int64_t dst_size) {
  if (size ? dst_size % size == 0 : dst_size == 0) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, KM_OPERAND " has %" PRId64 " %s; expected a divisor of %" PRId64,
                 KM_OPERAND_OF(x), size, dimension, dst_size);
}

static inline KmStatus check_splice_shape(const KmDense *dst, const KmDense *x,
                                          int64_t offset_count) {
  if ((__int128)x->cols * offset_count != dst->cols) {
    return KM_FAIL(KM_ERR_SHAPE,
                   KM_OPERAND " has %" PRId64 " columns; expected %" PRId64
                              " times those of " KM_OPERAND,
                   KM_OPERAND_OF(dst), dst->cols, offset_count, KM_OPERAND_OF(x));
  }
  if (x->rows > 0 || km_is_empty(dst)) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, KM_OPERAND " has no rows; expected at least 1 for " KM_OPERAND,
                 KM_OPERAND_OF(x), KM_OPERAND_OF(dst));
}

static inline KmStatus check_input_shape(const KmDense *dst, const KmMapInput *in) {
  const KmDense *x = in->view;
  switch (in->access) {
    case KM_TRANSPOSED: return km_check_shape(x, dst->cols, dst->rows);
    case KM_PER_COL: return check_length(x, dst->cols, dst);
    case KM_PER_ROW: return check_length(x, dst->rows, dst);
    case KM_ROW_INDEX:
      KM_TRY(km_check_shape(x, x->rows, dst->cols));
      return check_length(in->index, dst->rows, dst);
    case KM_COL_INDEX:
      KM_TRY(km_check_shape(x, dst->rows, x->cols));
      return check_length(in->index, dst->cols, dst);
    case KM_GROUPED:
      KM_TRY(km_check_shape(x, dst->rows, x->cols));
      return check_divisor(x, "columns", x->cols, dst->cols);
    case KM_TILED:
      KM_TRY(check_divisor(x, "rows", x->rows, dst->rows));
      return check_divisor(x, "columns", x->cols, dst->cols);
    case KM_SPLICED: return check_splice_shape(dst, x, in->index ? in->index->cols : 1);
    default: return KM_FAIL(KM_ERR_ARGUMENT, "trans is invalid; expected KM_NO_TRANS or KM_TRANS");
  }
}

KM_INLINE KmStatus check_input(const KmDense *dst, const KmMapInput *in, MapRules rules) {
  const KmDense *x = in->view;
  KM_TRY(km_check_operand(x, rules.input_dtypes));
  if (!in->converts &&
      !(rules.is_complex && km_get_compute_dtype(x->dtype) == km_get_compute_dtype(dst->dtype))) {
    KM_TRY(km_check_same_dtype(dst, x));
  }
  KM_TRY(km_check_same_device(dst, x));
  if (in->access == KM_DIRECT) {
    KM_TRY(km_check_shape(x, dst->rows, dst->cols));
    return km_check_disjoint_or_alias(dst, x);
  }
  if (in->index) {
    KM_TRY(km_check_index_operand(in->index));
    KM_TRY(km_check_same_device(dst, in->index));
    KM_TRY(km_check_disjoint(dst, in->index));
  }
  KM_TRY(check_input_shape(dst, in));
  const bool may_alias =
      in->access == KM_GROUPED || (rules.copies_inputs && in->access == KM_TRANSPOSED);
  return may_alias ? km_check_disjoint_or_alias(dst, x) : km_check_disjoint(dst, x);
}

KM_INLINE KmStatus check_operands(KmMapOp op, const KmDense *dst, const KmMapInput *in,
                                  MapRules rules) {
  KM_TRY(km_check_operand(dst, rules.dst_dtypes));
  const bool accepts_dst_as_input = !(rules.dst_dtypes & ~rules.input_dtypes);
  for (int i = 0; in && i < km_map_traits[op].input_count; i++) {
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): `in` has that many */
    if (in[i].view == dst && in[i].access == KM_DIRECT && accepts_dst_as_input) continue;
    KM_TRY(check_input(dst, &in[i], rules));
  }
  return KM_OK;
}

#endif
