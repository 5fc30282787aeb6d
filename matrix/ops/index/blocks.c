/* Adding a matrix's blocks into a smaller one, and a matrix to each block of a larger one. */
#include "matrix/core/operation.h"
#include "matrix/ops/index/gather.h"
#include "matrix/ops/map/map.h"

/* A transposed block of up to this many elements is transposed once, into a temporary. */
constexpr int MAX_STAGED_BLOCK_SIZE = 1 << 20;

static bool is_divisor(int64_t divisor, int64_t dividend) {
  return divisor ? dividend % divisor == 0 : dividend == 0;
}

static KmStatus sum_blocks(const KmDense *dst, double alpha, const KmDense *a) {
  const KmRangeSumsArgs args = {*dst, *a, KM_SUMS_BLOCKS, .alpha = alpha};
  return KM_SUBMIT(range_sums, km_get_device_id(dst), &args, {dst, KM_UPDATES}, {a, KM_READS});
}

static KmStatus add_tiled(const KmDense *dst, double alpha, const KmDense *a) {
  return km_run_axpby(dst, alpha, (KmMapInput){a, KM_TILED}, 1);
}

static KmStatus add_transposed(const KmDense *dst, double alpha, const KmDense *a) {
  return km_run_axpby(dst, alpha, (KmMapInput){a, KM_TRANSPOSED}, 1);
}

static KmStatus add_block_by_block(const KmDense *dst, double alpha, const KmDense *a) {
  const int64_t rows = km_min(dst->rows, a->cols), cols = km_min(dst->cols, a->rows);
  for (int64_t r = 0; r < km_max(dst->rows, a->cols); r += rows) {
    for (int64_t c = 0; c < km_max(dst->cols, a->rows); c += cols) {
      const KmDense dst_block = km_make_submatrix(dst, r % dst->rows, rows, c % dst->cols, cols);
      const KmDense src_block = km_make_submatrix(a, c % a->rows, cols, r % a->cols, rows);
      KM_TRY(add_transposed(&dst_block, alpha, &src_block));
    }
  }
  return KM_OK;
}

static KmStatus sum_then_transpose(const KmDense *dst, double alpha, const KmDense *a,
                                   const KmDense *block) {
  KM_TRY(km_fill_dense(block, 0));
  KM_TRY(sum_blocks(block, 1, a));
  return add_transposed(dst, alpha, block);
}

static KmStatus transpose_then_tile(const KmDense *dst, double alpha, const KmDense *a,
                                    const KmDense *block) {
  KM_TRY(km_copy_dense(block, a, KM_TRANS));
  return add_tiled(dst, alpha, block);
}

static KmStatus add_transposed_blocks(const KmDense *dst, double alpha, const KmDense *a,
                                      bool sums_blocks) {
  const KmDense *smaller = sums_blocks ? dst : a;
  if (smaller->rows * smaller->cols > MAX_STAGED_BLOCK_SIZE)
    return add_block_by_block(dst, alpha, a);
  KmDense block;
  KM_TRY(
      km_allocate_dense(&block, smaller->cols, smaller->rows, dst->dtype, km_get_device_id(dst)));
  const KmStatus status =
      (sums_blocks ? sum_then_transpose : transpose_then_tile)(dst, alpha, a, &block);
  km_free_dense(&block);
  return status;
}

KmStatus km_add_blocks(const KmDense *dst, double alpha, const KmDense *a, KmTrans trans) {
  KM_TRY(km_check_real_operand(dst));
  KM_TRY(km_check_matching_operand(dst, a));
  KM_TRY(km_check_trans(trans));
  KM_TRY(km_check_disjoint(dst, a));
  const int64_t rows = km_get_op_rows(a, trans), cols = km_get_op_cols(a, trans);
  if (rows == dst->rows && cols == dst->cols)
    return km_run_axpby(dst, alpha, (KmMapInput){a, km_get_trans_access(trans)}, 1);
  const bool sums_blocks = is_divisor(dst->rows, rows) && is_divisor(dst->cols, cols);
  if (!sums_blocks && !(is_divisor(rows, dst->rows) && is_divisor(cols, dst->cols))) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "dst has shape " KM_SHAPE " and op(a) has shape " KM_SHAPE
                   "; expected the dimensions of one to be multiples of the other's",
                   KM_SHAPE_OF(dst), rows, cols);
  }
  if (km_is_empty(dst) || km_is_empty(a)) return KM_OK;
  if (trans == KM_TRANS) return add_transposed_blocks(dst, alpha, a, sums_blocks);
  return sums_blocks ? sum_blocks(dst, alpha, a) : add_tiled(dst, alpha, a);
}
