/* The copies of ops/storage.h whose operands may be on different devices. */
#include <string.h>

#include "base/half.h"
#include "matrix/core/operation.h"
#include "matrix/core/recording.h"
#include "matrix/ops/integers.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/storage.h"

/* The maximum size of the staging buffer of a transfer that converts or transposes. */
constexpr int MAX_STAGING_ELEMENTS = 4 << 20;

KmStatus km_submit_transfer(const KmDense *dst, const KmDense *src, bool is_asynchronous) {
  const int device_id = km_get_device_id(km_get_device_id(dst) == KM_HOST ? src : dst);
  const KmTransferArgs args = {*dst, *src, is_asynchronous};
  return KM_SUBMIT(transfer, device_id, &args, {dst, KM_WRITES_ALL}, {src, KM_READS});
}

static KmStatus copy_elements(const KmDense *dst, const KmDense *src, KmTrans trans);

/* The GPU converts and transposes. A copy between two GPUs is staged in host memory. */
static KmStatus copy_staged(const KmDense *dst, const KmDense *src, KmTrans trans) {
  const bool is_download = km_get_device_id(dst) == KM_HOST;
  const KmDense *layout = is_download ? dst : src;
  const int device_id = is_download                        ? km_get_device_id(src)
                        : km_get_device_id(src) == KM_HOST ? km_get_device_id(dst)
                                                           : KM_HOST;
  KmDense staging;
  KM_TRY(km_allocate_dense(&staging, layout->rows, layout->cols, layout->dtype, device_id));
  KmStatus status = copy_elements(&staging, src, is_download ? trans : KM_NO_TRANS);
  if (status == KM_OK) status = copy_elements(dst, &staging, is_download ? KM_NO_TRANS : trans);
  km_free_dense(&staging);
  return status;
}

static KmDense get_half(const KmDense *d, bool splits_rows, int half_index) {
  const int64_t size = splits_rows ? d->rows : d->cols, start = half_index * (size / 2);
  const int64_t count = half_index ? size - start : size / 2;
  return splits_rows ? km_make_submatrix(d, start, count, 0, d->cols)
                     : km_make_submatrix(d, 0, d->rows, start, count);
}

static KmStatus copy_elements(const KmDense *dst, const KmDense *src, KmTrans trans) {
  if (km_get_device_id(dst) == km_get_device_id(src)) return km_copy_dense(dst, src, trans);
  if (trans == KM_NO_TRANS && dst->dtype == src->dtype &&
      (km_get_device_id(src) == KM_HOST || km_get_device_id(dst) == KM_HOST)) {
    return km_submit_transfer(dst, src, false);
  }
  if (dst->rows * dst->cols <= MAX_STAGING_ELEMENTS) return copy_staged(dst, src, trans);
  const bool splits_rows = dst->rows > dst->cols;
  for (int i = 0; i < 2; i++) {
    const KmDense dst_half = get_half(dst, splits_rows, i);
    const KmDense src_half = get_half(src, splits_rows != (bool)trans, i);
    KM_TRY(copy_elements(&dst_half, &src_half, trans));
  }
  return KM_OK;
}

KmStatus km_transfer_dense(const KmDense *dst, const KmDense *src, KmTrans trans) {
  /* The map makes the same checks as below. */
  if (trans == KM_NO_TRANS && km_get_device_id(dst) == km_get_device_id(src) &&
      km_dtype_is_in(dst->dtype, KM_COMPUTE_DTYPES) && !km_is_empty(dst)) {
    return km_run_map(KM_MAP_copy, dst, KM_INPUTS({src, .converts = true}), 0, 0);
  }
  const bool is_integer = km_is_integer(dst->dtype);
  KM_TRY(is_integer ? km_check_integer_operand(dst)
                    : km_check_operand(dst, KM_ACCEPTED_DTYPES(map)));
  const KmDtypeMask src_dtypes =
      km_is_complex(dst->dtype) ? KM_ACCEPTED_DTYPES(map) : KM_REAL_DTYPES;
  KM_TRY(is_integer ? km_check_integer_operand(src) : km_check_operand(src, src_dtypes));
  KM_TRY(km_check_any_trans(trans));
  KM_TRY(km_check_shape(src, km_get_op_rows(dst, trans), km_get_op_cols(dst, trans)));
  if (km_is_empty(dst)) return KM_OK;
  if (!is_integer) return copy_elements(dst, src, trans);
  km_invalidate_index_bounds(dst);
  if (dst->dtype != src->dtype) return km_convert_integers(dst, src);
  return copy_elements(KM_REF(km_make_real_view(dst)), KM_REF(km_make_real_view(src)), trans);
}

static inline KmStatus find_element(const KmDense *m, int64_t r, int64_t c, KmDense *element) {
  if (!m->data) {
    return KM_FAIL(KM_ERR_RANGE,
                   KM_OPERAND " has no elements; expected one at (%" PRId64 ", %" PRId64 ")",
                   KM_OPERAND_OF(m), r, c);
  }
  KM_TRY(km_check_range(m, r, 1, c, 1));
  *element = (KmDense){km_get_element_address(m, r, c), 1, 1, 1, m->dtype, m->memory};
  return KM_OK;
}

/* Sets *address to element (r, c) in host memory. A GPU's element is copied to `buffer`. */
static inline KmStatus read_element(const KmDense *m, int64_t r, int64_t c, KmC128 *buffer,
                                    const void **address) {
  KmDense element;
  KM_TRY(find_element(m, r, c, &element));
  *address = element.data;
  if (km_get_device_id(m) == KM_HOST) {
    km_report_storage_use(m->memory, KM_STORAGE_HOST_READ);
    return km_check_not_recording("reading an element");
  }
  *address = buffer;
  return km_submit_transfer(&(KmDense){buffer, 1, 1, 1, m->dtype}, &element, false);
}

#define RETURN_ELEMENT_AS(Type)              \
  do {                                       \
    Type stored;                             \
    memcpy(&stored, address, sizeof stored); \
    *value = stored;                         \
    return KM_OK;                            \
  } while (0)

static KmStatus reject_dtype(const KmDense *m, KmDtypeMask expected) {
  km_describe_invalid_operand(m, expected);
  return KM_ERR_DTYPE;
}

KmStatus km_get_dense_element(const KmDense *m, int64_t r, int64_t c, double *value) {
  KM_TRY(m->dtype == KM_I32 ? km_check_index_operand(m) : km_check_any_real_operand(m));
  KmC128 buffer;
  const void *address;
  KM_TRY(read_element(m, r, c, &buffer, &address));
  switch (m->dtype) {
    case KM_F32: RETURN_ELEMENT_AS(float);
    case KM_F64: RETURN_ELEMENT_AS(double);
    case KM_I32: RETURN_ELEMENT_AS(int32_t);
    case KM_F16:
    case KM_BF16: {
      uint16_t bits;
      memcpy(&bits, address, sizeof bits);
      *value = km_decode_half(bits, m->dtype);
      return KM_OK;
    }
    default: return reject_dtype(m, KM_REAL_DTYPES);
  }
}

KmStatus km_put_dense_element(const KmDense *m, int64_t r, int64_t c, double value) {
  if (km_is_complex(m->dtype)) return km_put_dense_complex_element(m, r, c, value);
  KM_TRY(m->dtype == KM_I32 ? km_check_index_operand(m) : km_check_any_real_operand(m));
  KmDense element;
  KM_TRY(find_element(m, r, c, &element));
  if (m->dtype == KM_I32) {
    int32_t index = (int32_t)value;
    return km_transfer_dense(&element, &(KmDense){&index, 1, 1, 1, KM_I32}, KM_NO_TRANS);
  }
  /* A direct store to host memory is several times faster than a fill. */
  if (km_get_device_id(m) == KM_HOST && !km_is_recording()) {
    km_report_storage_use(m->memory, KM_STORAGE_HOST_WRITTEN);
    switch (m->dtype) {
      case KM_F32: *(float *)element.data = (float)value; return KM_OK;
      case KM_F64: *(double *)element.data = value; return KM_OK;
      default: break;
    }
  }
  return km_fill_dense(&element, value);
}

KmStatus km_get_dense_complex_element(const KmDense *m, int64_t r, int64_t c, KmC128 *value) {
  KM_TRY(km_check_complex_operand(m));
  KmC128 buffer;
  const void *address;
  KM_TRY(read_element(m, r, c, &buffer, &address));
  switch (m->dtype) {
    case KM_C64: RETURN_ELEMENT_AS(KmC64);
    case KM_C128: RETURN_ELEMENT_AS(KmC128);
    default: return reject_dtype(m, KM_DTYPE_BIT(KM_C64) | KM_DTYPE_BIT(KM_C128));
  }
}

KmStatus km_put_dense_complex_element(const KmDense *m, int64_t r, int64_t c, KmC128 value) {
  KM_TRY(km_check_complex_operand(m));
  KmDense element;
  KM_TRY(find_element(m, r, c, &element));
  if (km_get_device_id(m) == KM_HOST && !km_is_recording()) {
    km_report_storage_use(m->memory, KM_STORAGE_HOST_WRITTEN);
    switch (m->dtype) {
      case KM_C64: *(KmC64 *)element.data = (KmC64)value; return KM_OK;
      case KM_C128: *(KmC128 *)element.data = value; return KM_OK;
      default: break;
    }
  }
  return km_run_complex_map(KM_MAP_set, &element, nullptr, value, 0);
}
