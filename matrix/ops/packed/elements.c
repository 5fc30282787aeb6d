/* The storage, the elements and the diagonals of packed matrices, and copies to and from them. */
#include "matrix/ops/map/map.h"
#include "matrix/ops/packed/packed.h"
#include "matrix/ops/reduce/reduce.h"

KmStatus km_packed_resize(KmStructuredOperand *m, int64_t rows, KmResize policy,
                          KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_stored_operand(&m->stored));
  if ((uint64_t)rows > KM_MAX_PACKED_ROWS) {
    return KM_FAIL(KM_ERR_SHAPE, "rows is %" PRId64 "; expected 0 to 2^24", rows);
  }
  KM_TRY(km_resize_dense(&m->stored, 1, km_get_packed_offset(rows), policy, nullptr,
                         get_default_device));
  m->rows = m->cols = rows;
  return KM_OK;
}

KmStatus km_packed_assign(KmStructuredOperand *m, const KmStructuredOperand *src,
                          KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_stored_operand(&m->stored));
  KM_TRY(km_assign_dense(&m->stored, &src->stored, KM_NO_TRANS, get_default_device));
  m->rows = m->cols = src->rows;
  return KM_OK;
}

static KmStatus check_row_range(const KmStructuredOperand *m, int64_t r, int64_t c, int64_t cols) {
  KM_TRY(km_check_stored_operand(&m->stored));
  return km_check_range(&(KmDense){.rows = m->rows, .cols = m->rows, .name = m->stored.name}, r, 1,
                        c, cols);
}

KmStatus km_packed_get(const KmStructuredOperand *m, int64_t r, int64_t c, double *value) {
  KM_TRY(check_row_range(m, r, c, 1));
  *value = 0;
  if (c > r && m->structure == KM_TRIANGULAR) return KM_OK;
  return km_get_dense_element(&m->stored, 0, km_get_packed_index(r, c), value);
}

KmStatus km_packed_put(const KmStructuredOperand *m, int64_t r, int64_t c, double value) {
  KM_TRY(check_row_range(m, r, c, 1));
  if (c > r && m->structure == KM_TRIANGULAR) {
    return KM_FAIL(KM_ERR_RANGE,
                   "element (%" PRId64 ", %" PRId64
                   ") is above the diagonal of %s; expected c <= r",
                   r, c, km_get_name(&m->stored));
  }
  return km_put_dense_element(&m->stored, 0, km_get_packed_index(r, c), value);
}

static KmStatus update_diagonal(const KmPackedDiagonalArgs *args, const KmDense *v) {
  if (args->n == 0) return KM_OK;
  return KM_SUBMIT(packed_diagonal, km_get_device_id(&args->packed), args,
                   {&args->packed, KM_UPDATES}, {v, KM_READS});
}

KmStatus km_packed_map_diagonal(const KmStructuredOperand *m, KmMapOp op, double value) {
  KM_TRY(km_check_stored_operand(&m->stored));
  /* Adding -0 changes nothing, not even the sign of a zero. */
  const bool is_scale = op == KM_MAP_scale;
  return update_diagonal(
      &(KmPackedDiagonalArgs){m->stored, nullptr, m->rows, is_scale ? -0.0 : value,
                              is_scale ? value : 1, op == KM_MAP_set},
      nullptr);
}

KmStatus km_packed_add_diag_vec(const KmStructuredOperand *m, double alpha, const KmDense *v) {
  KM_TRY(km_check_stored_operand(&m->stored));
  KM_TRY(km_check_vector_operand(m, v, m->rows));
  KM_SCRATCH_LIKE(scratch, m);
  KmDense addend = *v;
  if (v->dtype != m->stored.dtype || km_views_overlap(&m->stored, v)) {
    KM_TRY(km_copy_to_scratch(&scratch, &addend, v, KM_NO_TRANS));
  }
  return update_diagonal(&(KmPackedDiagonalArgs){m->stored, addend.data, m->rows, alpha, 1, false},
                         &addend);
}

KmStatus km_compute_packed_trace(const KmStructuredOperand *m, double values[2]) {
  KM_TRY(km_check_stored_operand(&m->stored));
  KM_SCRATCH_LIKE(scratch, m);
  KmDense diagonal;
  KM_TRY(km_extract_diagonal(&scratch, &diagonal, m));
  return km_reduce_all(KM_REDUCE_sum, &diagonal, nullptr, 0, 0, values);
}

KmStatus km_packed_copy_slice(const KmDense *dst, const KmStructuredOperand *m, const int64_t *r) {
  KM_TRY(r ? check_row_range(m, *r, 0, m->rows) : km_check_stored_operand(&m->stored));
  KM_TRY(km_check_vector_operand(m, dst, m->rows));
  if (m->rows == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, m);
  KmDense slice;
  KM_TRY(km_allocate_scratch(&scratch, &slice, 1, m->rows));
  KM_TRY(km_copy_packed_slice(&slice, m, r ? *r : KM_DIAGONAL));
  return km_copy_dense(dst, &slice, KM_NO_TRANS);
}

static KmStatus check_same_square_shape(const KmStructuredOperand *dst,
                                        const KmStructuredOperand *src) {
  KM_TRY(km_check_structured_square(dst));
  return km_check_structured_operand(dst, src, dst->rows, dst->rows);
}

/* Compares the 1-norms of the symmetric and antisymmetric parts of src, over the lower triangle. */
static KmStatus check_nearly_symmetric(const KmDense *src) {
  KM_SCRATCH(scratch, src->dtype, km_get_device_id(src));
  KmDense triangle;
  double symmetric_norm[2] = {0}, antisymmetric_norm[2] = {0};
  KM_TRY(km_allocate_scratch(&scratch, &triangle, 1, km_get_packed_offset(src->rows)));
  KM_TRY(km_copy_triangle(
      (KmTriangleCopyArgs){triangle, *src, KM_TRIANGLE_PACKED, KM_TRIANGLE_BOTH, src->rows, 1, 0}));
  KM_TRY(km_reduce_all(KM_REDUCE_norm_1, &triangle, nullptr, 0, 0, symmetric_norm));
  KM_TRY(km_copy_triangle((KmTriangleCopyArgs){triangle, *src, KM_TRIANGLE_PACKED,
                                               KM_TRIANGLE_LOWER, src->rows, -1, 1}));
  KM_TRY(km_reduce_all(KM_REDUCE_norm_1, &triangle, nullptr, 0, 0, antisymmetric_norm));
  if (antisymmetric_norm[0] <= 0.01 * symmetric_norm[0]) return KM_OK;
  return KM_FAIL(KM_ERR_NUMERIC,
                 KM_OPERAND
                 " is not symmetric: its antisymmetric part has 1-norm %g; expected at most 1%% of "
                 "%g, that of its symmetric part",
                 KM_OPERAND_OF(src), antisymmetric_norm[0], symmetric_norm[0]);
}

KmStatus km_pack_symmetric(const KmStructuredOperand *dst, const KmDense *src, KmTake take) {
  if ((unsigned)take > KM_TAKE_MEAN_AND_CHECK) {
    return KM_FAIL(KM_ERR_ARGUMENT, "take is %d; expected a KmTake", (int)take);
  }
  const KmStructuredOperand square = km_wrap_general(src);
  KM_TRY(check_same_square_shape(dst, &square));
  if (take == KM_TAKE_MEAN_AND_CHECK) KM_TRY(check_nearly_symmetric(src));
  static const KmTriangleLayout layouts[] = {KM_TRIANGLE_LOWER, KM_TRIANGLE_UPPER, KM_TRIANGLE_BOTH,
                                             KM_TRIANGLE_BOTH};
  return km_store_triangle(dst, KM_TRIANGLE_PACKED, src, layouts[take]);
}

KmStatus km_pack_triangular(const KmStructuredOperand *dst, const KmDense *src, KmTrans trans) {
  KM_TRY(km_check_trans(trans));
  return km_pack_symmetric(dst, src, trans ? KM_TAKE_UPPER : KM_TAKE_LOWER);
}

KmStatus km_add_packed(const KmStructuredOperand *dst, double alpha, const KmStructuredOperand *src,
                       KmTrans trans, double beta) {
  KM_TRY(check_same_square_shape(dst, src));
  KM_TRY(km_check_trans(trans));
  if (dst->structure == KM_GENERAL)
    return km_unpack_triangle(&dst->stored, alpha, src, trans, beta);
  return km_run_axpby(&dst->stored, alpha, (KmMapInput){&src->stored, .converts = true}, beta);
}
