#include "matrix/io/format/narrowing.h"

#include <math.h>
#include <string.h>

#include "base/half.h"
#include "matrix/core/map.h"

KmStatus km_check_float_range(double value) {
  if (!isinf((float)value) || isinf(value)) return KM_OK;
  return KM_FAIL(KM_ERR_RANGE, "%g is too large for a float; expected at most 3.40282e+38", value);
}

/* Returns whether any magnitude is at least 2^127. Integer arithmetic lets this vectorize. */
static bool has_large_magnitude(const double *values, int64_t count) {
  constexpr uint64_t THRESHOLD_BITS = (uint64_t)(1023 + 127) << 52;
  uint64_t signs = 0;
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits;
    memcpy(&bits, &values[i], sizeof bits);
    signs |= THRESHOLD_BITS - 1 - (bits & INT64_MAX);
  }
  return signs >> 63;
}

KmStatus km_check_matrix_float_range(const KmDense *src) {
  if (km_get_compute_dtype(src->dtype) != KM_F64 || km_is_empty(src)) return KM_OK;
  const KmDense reals = km_make_real_view(src);
  const bool is_contiguous = km_is_packed(&reals);
  const int64_t run_length = is_contiguous ? reals.rows * reals.cols : reals.cols;
  for (int64_t run = 0; run < (is_contiguous ? 1 : reals.rows); run++) {
    const double *values = km_get_element_address(&reals, run, 0);
    if (!has_large_magnitude(values, run_length)) continue;
    for (int64_t i = 0; i < run_length; i++) KM_TRY(km_check_float_range(values[i]));
  }
  return KM_OK;
}

static inline double load_element(const void *values, KmDtype dtype, int64_t index) {
  switch (dtype) {
    case KM_F16: return km_decode_f16(((const uint16_t *)values)[index]);
    case KM_BF16: return km_decode_bf16(((const uint16_t *)values)[index]);
    case KM_F32: return ((const float *)values)[index];
    default: return ((const double *)values)[index];
  }
}

KmStatus km_check_matrix_range(const KmDense *src, KmDtype dtype) {
  if (km_get_compute_dtype(dtype) == KM_F64) return KM_OK;
  if (!km_is_storage_only(dtype)) return km_check_matrix_float_range(src);
  if (src->dtype == dtype || src->dtype == KM_F16 || km_is_complex(src->dtype)) return KM_OK;
  /* Halfway between the largest finite value and the next power of two. */
  const double limit = dtype == KM_F16 ? 0x1.ffep15 : 0x1.ffp127;
  for (int64_t row = 0; row < src->rows && src->cols; row++) {
    const void *values = km_get_element_address(src, row, 0);
    for (int64_t col = 0; col < src->cols; col++) {
      const double value = load_element(values, src->dtype, col);
      if (fabs(value) < limit || !isfinite(value)) continue;
      return KM_FAIL(KM_ERR_RANGE, "%g is too large for %s; expected a magnitude less than %g",
                     value, km_dtype_name(dtype), limit);
    }
  }
  return KM_OK;
}

static float round_to_dtype(float value, KmDtype dtype) {
  if (dtype == KM_F16) return km_decode_f16(km_encode_f16(value));
  return dtype == KM_BF16 ? km_decode_bf16(km_encode_bf16(value)) : value;
}

KmStatus km_check_integers_fit(const KmDense *src, KmDtype dtype) {
  const bool is_16_bit = km_is_storage_only(dtype);
  if (!is_16_bit && (km_get_compute_dtype(dtype) == KM_F64 || src->dtype == KM_F32)) return KM_OK;
  for (int64_t row = 0; row < src->rows && src->cols; row++) {
    const void *values = km_get_element_address(src, row, 0);
    for (int64_t col = 0; col < src->cols; col++) {
      const double value = load_element(values, src->dtype, col);
      if (round_to_dtype((float)value, dtype) == value) continue;
      return KM_FAIL(KM_ERR_RANGE, "the integer %.0f does not fit in %s; read it as a double",
                     value, is_16_bit ? km_dtype_name(dtype) : "a float");
    }
  }
  return KM_OK;
}
