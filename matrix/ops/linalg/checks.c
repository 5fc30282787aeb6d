/* The checks and copies that the factorizations share. */
#include <limits.h>
#include <math.h>

#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/reduce.h"

KmStatus km_check_factorable(const KmStructuredOperand *a) {
  KM_TRY(km_check_stored_operand(&a->stored));
  if (km_max(a->rows, a->cols) <= INT_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE,
                 KM_OPERAND " is too large to factorize; expected at most %d rows and columns",
                 KM_STRUCTURED_OPERAND_OF(a), INT_MAX);
}

KmStatus km_check_square_pair(const KmStructuredOperand *dst, const KmStructuredOperand *a) {
  KM_TRY(km_check_structured_square(a));
  return km_check_structured_operand(a, dst, a->rows, a->rows);
}

KmStatus km_fetch_doubles(KmScratch *scratch, double **values, const KmDense *d) {
  const KmDtype dtype = scratch->dtype;
  const int device_id = scratch->device_id;
  scratch->dtype = KM_F64;
  scratch->device_id = KM_HOST;
  KmDense copy;
  KM_TRY(km_copy_to_scratch(scratch, &copy, d, KM_NO_TRANS));
  scratch->dtype = dtype;
  scratch->device_id = device_id;
  *values = copy.data;
  return KM_OK;
}

static KmStatus compute_max_magnitude(const KmDense *w, double *max_magnitude) {
  double values[2] = {0};
  KM_TRY(km_reduce_all(KM_REDUCE_norm_inf, w, nullptr, 0, 0, values));
  *max_magnitude = values[0];
  return KM_OK;
}

KmStatus km_check_finite(const KmDense *w, KmTrans trans, double *max_magnitude) {
  KM_TRY(compute_max_magnitude(w, max_magnitude));
  if (isfinite(*max_magnitude)) return KM_OK;
  KM_SCRATCH(scratch, KM_F64, KM_HOST);
  double *elements;
  KM_TRY(km_fetch_doubles(&scratch, &elements, w));
  int64_t index = 0;
  while (index < w->rows * w->cols - 1 && isfinite(elements[index])) index++;
  const int64_t r = index / w->cols, c = index % w->cols;
  return KM_FAIL(KM_ERR_NUMERIC,
                 "%s has the value %g at (%" PRId64 ", %" PRId64 "); expected a finite value",
                 km_get_name(w), elements[index], trans ? c : r, trans ? r : c);
}

KmStatus km_normalize_range(const KmDense *w, KmTrans trans, double *scale) {
  double max_magnitude;
  KM_TRY(km_check_finite(w, trans, &max_magnitude));
  *scale = 1;
  if (max_magnitude == 0 || (max_magnitude > 0x1p-12 && max_magnitude < 0x1p24)) return KM_OK;
  const int max_exponent = km_get_real_limits(w->dtype).max_exponent - 2;
  *scale = ldexp(1, (int)km_clamp(-ilogb(max_magnitude), -max_exponent, max_exponent));
  return km_run_unary_map(KM_MAP_scale, w, w, *scale, 0);
}

KmStatus km_report_overflow(const char *name, KmDtype dtype) {
  return KM_FAIL(KM_ERR_NUMERIC, "the result for %s overflows %s", name, km_dtype_name(dtype));
}

KmStatus km_store_finite(const KmStructuredOperand *dst, const KmDense *result, KmTrans trans) {
  double max_magnitude;
  KM_TRY(compute_max_magnitude(result, &max_magnitude));
  if (!(max_magnitude <= km_get_real_limits(dst->stored.dtype).max)) {
    return km_report_overflow(km_get_name(&dst->stored), dst->stored.dtype);
  }
  if (dst->structure == KM_GENERAL) return km_copy_dense(&dst->stored, result, trans);
  const KmTriangleLayout triangle = trans ? KM_TRIANGLE_UPPER : KM_TRIANGLE_LOWER;
  return km_store_triangle(dst, KM_TRIANGLE_PACKED, result,
                           dst->structure == KM_SYMMETRIC ? KM_TRIANGLE_BOTH : triangle);
}

KmStatus km_check_optional_output(const KmStructuredOperand *a, const KmDense *d, int64_t rows,
                                  int64_t cols) {
  if (!d) return KM_OK;
  const KmStructuredOperand output = km_wrap_general(d);
  return km_check_structured_operand(a, &output, rows, cols);
}

KmStatus km_check_outputs_disjoint(const KmDense *a, const KmDense *b, const KmDense *c) {
  if (a && b) KM_TRY(km_check_disjoint(a, b));
  if (a && c) KM_TRY(km_check_disjoint(a, c));
  return b && c ? km_check_disjoint(b, c) : KM_OK;
}

KmStatus km_store_unscaled(const KmDense *dst, const KmDense *values, double scale) {
  if (scale == 1 && dst->dtype == values->dtype) return km_copy_dense(dst, values, KM_NO_TRANS);
  KM_TRY(km_run_unary_map(KM_MAP_scale, values, values, 1 / scale, 0));
  const KmStructuredOperand output = km_wrap_general(dst);
  return km_store_finite(&output, values, KM_NO_TRANS);
}
