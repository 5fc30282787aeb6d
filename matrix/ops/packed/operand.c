#include "matrix/ops/packed/operand.h"

#include "matrix/ops/map/map.h"

KmStatus km_check_structured_square(const KmStructuredOperand *a) {
  KM_TRY(km_check_stored_operand(&a->stored));
  return a->structure == KM_GENERAL ? km_check_square(&a->stored) : KM_OK;
}

KmStatus km_check_structured_operand(const KmStructuredOperand *a, const KmStructuredOperand *b,
                                     int64_t rows, int64_t cols) {
  KM_TRY(km_check_stored_operand(&b->stored));
  KM_TRY(km_check_shape(&(KmDense){.rows = b->rows, .cols = b->cols, .name = b->stored.name}, rows,
                        cols));
  return km_check_same_device(&a->stored, &b->stored);
}

KmStatus km_check_vector_operand(const KmStructuredOperand *a, const KmDense *v, int64_t dim) {
  KM_TRY(km_check_stored_operand(v));
  KM_TRY(km_check_shape(v, 1, dim));
  return km_check_same_device(&a->stored, v);
}

KmStatus km_copy_triangle(KmTriangleCopyArgs args) {
  if (args.n == 0) return KM_OK;
  KM_SCRATCH(scratch, args.dst.dtype, km_get_device_id(&args.dst));
  const KmDense src = args.src;
  const bool is_in_place =
      km_views_alias(&args.dst, &src) &&
      (args.dst_layout == KM_TRIANGLE_PACKED) == (args.src_layout == KM_TRIANGLE_PACKED);
  if (src.dtype != args.dst.dtype || (!is_in_place && km_views_overlap(&args.dst, &src))) {
    KM_TRY(km_copy_to_scratch(&scratch, &args.src, &src, KM_NO_TRANS));
  }
  return KM_SUBMIT(triangle_copy, km_get_device_id(&args.dst), &args, {&args.src, KM_READS},
                   {&args.dst, args.beta == 0 ? KM_WRITES_ALL : KM_UPDATES});
}

KmStatus km_unpack_triangle(const KmDense *dst, double alpha, const KmStructuredOperand *a,
                            KmTrans trans, double beta) {
  const KmTriangleLayout triangular = trans ? KM_TRIANGLE_UPPER : KM_TRIANGLE_LOWER;
  const KmTriangleLayout dst_layout = a->structure == KM_SYMMETRIC ? KM_TRIANGLE_BOTH : triangular;
  return km_copy_triangle(
      (KmTriangleCopyArgs){*dst, a->stored, dst_layout, KM_TRIANGLE_PACKED, a->rows, alpha, beta});
}

KmStatus km_unpack_to_scratch(KmScratch *scratch, KmDense *dense, const KmStructuredOperand *a,
                              KmTrans trans) {
  if (a->structure == KM_GENERAL) return km_copy_to_scratch(scratch, dense, &a->stored, trans);
  KM_TRY(km_allocate_scratch(scratch, dense, a->rows, a->rows));
  dense->name = a->stored.name;
  return km_unpack_triangle(dense, 1, a, trans, 0);
}

KmStatus km_get_dense_form(KmScratch *scratch, KmDense *dense, const KmStructuredOperand *a) {
  *dense = a->stored;
  if (a->structure == KM_GENERAL) return KM_OK;
  return km_unpack_to_scratch(scratch, dense, a, KM_NO_TRANS);
}

KmStatus km_store_triangle(const KmStructuredOperand *dst, KmTriangleLayout dst_layout,
                           const KmDense *src, KmTriangleLayout src_layout) {
  return km_copy_triangle((KmTriangleCopyArgs){
      dst->stored, *src, km_get_triangle_layout(dst, dst_layout), src_layout, dst->rows, 1, 0});
}

KmStatus km_extract_diagonal(KmScratch *scratch, KmDense *column, const KmStructuredOperand *a) {
  if (a->structure == KM_GENERAL) {
    *column = km_make_diagonal_view(&a->stored);
    return KM_OK;
  }
  const KmDtype saved_dtype = scratch->dtype;
  KmDense row;
  scratch->dtype = a->stored.dtype;
  KM_TRY(km_allocate_scratch(scratch, &row, 1, a->rows));
  scratch->dtype = saved_dtype;
  *column = km_make_column_view(&row);
  if (a->rows == 0) return KM_OK;
  return km_copy_packed_slice(&row, a, KM_DIAGONAL);
}
