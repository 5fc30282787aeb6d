#include "matrix/core/dense.h"

#include <stdio.h>

void (*km_storage_observer)(KmMemory memory, KmStorageUse use);

void km_describe_invalid_operand(const KmDense *d, KmDtypeMask expected) {
  if (d->memory.role == KM_NULL) {
    km_set_error_message("%s is a null pointer", km_get_name(d));
  } else if (d->memory.role > KM_VIEW) {
    km_set_error_message("%s is an invalid view: the call that returned it failed", km_get_name(d));
  } else if (km_memory_is_stale(d->memory)) {
    km_set_error_message("the memory of " KM_OPERAND " has been freed or resized",
                         KM_OPERAND_OF(d));
  } else if (!km_is_usable(d)) {
    km_set_error_message(KM_OPERAND " has no storage: set its shape with resize or wrap",
                         KM_OPERAND_OF(d));
  } else {
    km_set_error_message(KM_OPERAND " has dtype %s; expected %s", KM_OPERAND_OF(d),
                         km_dtype_name(d->dtype), km_format_dtype_names(expected).text);
  }
}

typedef struct DeviceName {
  char text[16];
} DeviceName;

static DeviceName format_device_name(const KmDense *d) {
  DeviceName name = {"the CPU"};
  if (km_get_device_id(d) != KM_HOST)
    snprintf(name.text, sizeof name.text, "GPU %d", km_get_device_id(d) - 1);
  return name;
}

void km_describe_device_mismatch(const KmDense *a, const KmDense *b) {
  km_set_error_message(KM_OPERAND " is on %s; expected %s, the device of " KM_OPERAND,
                       KM_OPERAND_OF(b), format_device_name(b).text, format_device_name(a).text,
                       KM_OPERAND_OF(a));
}

KmStatus km_check_square(const KmDense *d) {
  if (d->rows == d->cols) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, "%s has shape " KM_SHAPE "; expected a square matrix",
                 KM_OPERAND_OF(d));
}

/* Not inlined, so that km_check_range needs no stack frame. */
[[gnu::cold, gnu::noinline]] static KmStatus reject_range(const KmDense *d, int64_t r, int64_t rows,
                                                          int64_t c, int64_t cols) {
  return KM_FAIL(KM_ERR_RANGE,
                 "a " KM_SHAPE " block at (%" PRId64 ", %" PRId64 ") is outside " KM_OPERAND, rows,
                 cols, r, c, KM_OPERAND_OF(d));
}

KmStatus km_check_range(const KmDense *d, int64_t r, int64_t rows, int64_t c, int64_t cols) {
  if ((r | rows | c | cols) >= 0 && rows <= d->rows - r && cols <= d->cols - c) return KM_OK;
  return reject_range(d, r, rows, c, cols);
}

bool km_rows_overlap(const KmDense *a, const KmDense *b, int64_t start) {
  if (km_is_empty(b)) return false;
  if (a->rows == 1) return true;

  const int64_t size_a = (int64_t)km_dtype_size(a->dtype),
                size_b = (int64_t)km_dtype_size(b->dtype);
  const int64_t pitch_a = a->stride * size_a, pitch_b = b->stride * size_b;
  /* With equal pitches, every row of b has the same offset within a row of a. */
  const int64_t rows = pitch_a == pitch_b ? 1 : b->rows;
  for (int64_t r = 0; r < rows && start < km_get_span_bytes(a); r++, start += pitch_b) {
    const int64_t offset_in_row = start % km_max(pitch_a, 1);
    if (offset_in_row < a->cols * size_a || offset_in_row + b->cols * size_b > pitch_a) return true;
  }
  return false;
}
