/* Operations that address rows or columns by index. */
#include "matrix/ops/index/gather.h"

#include "matrix/ops/index/indexes.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/map/widen.h"

/* dst and src may differ only in the row count if `by_rows`, or else only in the column count. */
static KmStatus check_gather_operands(const KmDense *dst, const KmDense *src, bool by_rows) {
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_matching_any_real_operand(dst, src));
  KM_TRY(km_check_disjoint(dst, src));
  return by_rows ? km_check_shape(src, src->rows, dst->cols)
                 : km_check_shape(src, dst->rows, src->cols);
}

KmStatus km_run_gather(KmMapOp op, const KmDense *dst, double alpha, const KmDense *src,
                       KmAccess access, const KmDense *indexes) {
  const bool by_rows = access == KM_ROW_INDEX;
  /* km_run_map validates the shapes, but does not accept an empty source. */
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_any_real_operand(src));
  KM_TRY(km_check_index_operand(indexes));
  if (km_is_empty(src) || indexes->cols != (by_rows ? dst->rows : dst->cols)) {
    KM_TRY(check_gather_operands(dst, src, by_rows));
    KM_TRY(km_check_index_array(dst, indexes, by_rows ? dst->rows : dst->cols));
  }
  const KmIndexes list = km_make_indexes(indexes, KM_INDEX_ROW, by_rows ? src->rows : src->cols, 0);
  KM_TRY(km_check_entries(indexes, &list, !km_is_empty(dst) && !km_is_empty(src), nullptr));
  if (km_is_empty(src)) return op == KM_MAP_copy ? km_fill_dense(dst, 0) : KM_OK;
  return km_run_map(op, dst, KM_INPUTS({src, access, .index = indexes}, {dst}), alpha, 1);
}

KmStatus km_splice_rows(const KmDense *dst, const KmDense *src, const KmDense *offsets) {
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_matching_any_real_operand(dst, src));
  KM_TRY(km_check_index_operand(offsets));
  int64_t cols;
  if (__builtin_mul_overflow(src->cols, offsets->cols, &cols)) cols = INT64_MAX;
  KM_TRY(km_check_shape(dst, src->rows, cols));
  if (km_is_empty(dst)) return KM_OK;
  return km_run_map(KM_MAP_copy, dst, KM_INPUTS({src, KM_SPLICED, .index = offsets}), 0, 0);
}

KmStatus km_copy_clamped_rows(const KmDense *dst, const KmDense *src, int64_t start, int64_t end,
                              int64_t low, int64_t high) {
  KM_TRY(check_gather_operands(dst, src, true));
  if (low < 0 || low > high || high >= src->rows) {
    return KM_FAIL(KM_ERR_RANGE,
                   "[low, high] is [%" PRId64 ", %" PRId64
                   "]; expected a non-empty range of rows of " KM_OPERAND,
                   low, high, KM_OPERAND_OF(src));
  }
  if (end < start || (uint64_t)end - (uint64_t)start != (uint64_t)dst->rows) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "[start, end) is [%" PRId64 ", %" PRId64
                   "); expected one value for each row of " KM_OPERAND,
                   start, end, KM_OPERAND_OF(dst));
  }
  if (km_is_empty(dst)) return KM_OK;
  const KmDense clamped_rows = km_make_submatrix(src, low, high - low + 1, 0, src->cols);
  const int64_t shift = km_clamp(start, low - dst->rows, high) - low;
  return km_run_map(KM_MAP_copy, dst, KM_INPUTS({&clamped_rows, KM_SPLICED, .shift = shift}), 0, 0);
}

typedef struct RowScatter {
  KmScatterArgs args;
  const KmDense *indexes;
} RowScatter;

static KmStatus submit_row_scatter(const void *untyped_scatter) {
  const RowScatter *scatter = untyped_scatter;
  const KmScatterArgs *args = &scatter->args;
  return KM_SUBMIT(scatter, km_get_device_id(&args->matrix), args, {&args->matrix, KM_UPDATES},
                   {&args->src, KM_READS}, {scatter->indexes, KM_READS});
}

KmStatus km_scatter_rows(const KmDense *dst, bool add, double alpha, const KmDense *src,
                         const KmDense *indexes) {
  KM_TRY(check_gather_operands(dst, src, true));
  KM_TRY(km_check_index_array(dst, indexes, src->rows));
  RowScatter scatter = {{*dst, *src, km_make_indexes(indexes, KM_INDEX_ROW, dst->rows, dst->cols),
                         add, .alpha = alpha},
                        indexes};
  KmScatterArgs *args = &scatter.args;
  const bool has_work = !km_is_empty(dst) && !km_is_empty(src);
  KM_TRY(km_check_entries(indexes, &args->targets, has_work, &args->distinct));
  if (!has_work) return KM_OK;
  return km_submit_widened(submit_row_scatter, &scatter,
                           (KmWidenedOperand){&args->matrix, KM_UPDATES},
                           (KmWidenedOperand){&args->src, KM_READS});
}

typedef struct RangeSums {
  KmRangeSumsArgs args;
  const KmDense *ranges;
  KmOperandUse dst_use;
} RangeSums;

static KmStatus submit_range_sums(const void *untyped_sums) {
  const RangeSums *sums = untyped_sums;
  const KmRangeSumsArgs *args = &sums->args;
  return KM_SUBMIT(range_sums, km_get_device_id(&args->matrix), args,
                   {&args->matrix, sums->dst_use}, {&args->src, KM_READS},
                   {sums->ranges, KM_READS});
}

KmStatus km_sum_ranges(KmRangeSumKind kind, const KmDense *dst, const KmDense *src,
                       const KmDense *ranges) {
  const bool by_rows = kind == KM_SUMS_ROW_RANGES;
  KM_TRY(check_gather_operands(dst, src, by_rows));
  const int64_t count = km_min(by_rows ? dst->rows : dst->cols, INT64_MAX / 2);
  KM_TRY(km_check_index_array(dst, ranges, 2 * count));
  const KmRangeSumsArgs args = {
      *dst, *src, kind, km_make_indexes(ranges, KM_INDEX_RANGE, by_rows ? src->rows : src->cols, 0),
      1};
  KM_TRY(km_check_entries(ranges, &args.ranges, !km_is_empty(dst) && !km_is_empty(src), nullptr));
  if (km_is_empty(src)) return by_rows ? KM_OK : km_fill_dense(dst, 0);
  if (km_is_empty(dst)) return KM_OK;
  RangeSums sums = {args, ranges, by_rows ? KM_UPDATES : KM_WRITES_ALL};
  return km_submit_widened(submit_range_sums, &sums,
                           (KmWidenedOperand){&sums.args.matrix, sums.dst_use},
                           (KmWidenedOperand){&sums.args.src, KM_READS});
}
