/* Converts stored integers of any width to the dtype in which an object is read. */
#include "matrix/io/format/object.h"

KmDtype km_select_integer_dtype(char source_type, int source_bytes, KmKind kind) {
  if (kind != KM_KIND_INT_VECTOR) return source_bytes >= 4 ? KM_F64 : KM_F32;
  return source_bytes == 8 || (source_bytes == 4 && source_type == 'u') ? KM_I64 : KM_I32;
}

/* Stores `value` as element `index` of `values`. Returns whether it is stored exactly. */
static bool store_integer(void *values, KmDtype dtype, int64_t index, int64_t value) {
  switch (dtype) {
    case KM_I32: ((int32_t *)values)[index] = (int32_t)value; return true;
    case KM_I64: ((int64_t *)values)[index] = value; return true;
    case KM_F32: ((float *)values)[index] = (float)value; return true;
    default: ((double *)values)[index] = (double)value;
  }
  return (double)value < 0x1p63 && (int64_t)(double)value == value;
}

KmStatus km_convert_integer_elements(KmObject *object, KmDtype dtype) {
  const bool is_signed = object->source_type == 'i';
  const int size = object->source_bytes, unused_bits = 64 - 8 * size;
  const int64_t count = object->loaded.rows * object->loaded.cols;
  KM_TRY(km_buffer_reserve(&object->values, count * km_dtype_size(dtype)));
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = 0;
    memcpy(&bits, object->data.data + i * size, size);
    const int64_t value = is_signed ? (int64_t)(bits << unused_bits) >> unused_bits : (int64_t)bits;
    if (!is_signed && value < 0) {
      return KM_FAIL(KM_ERR_FORMAT, "the integer %" PRIu64 " does not fit in 64 signed bits", bits);
    }
    if (!store_integer(object->values.data, dtype, i, value)) {
      return KM_FAIL(KM_ERR_FORMAT, "the integer %" PRId64 " does not fit in a double", value);
    }
  }
  return KM_OK;
}
