/* Copies a block of codes without decoding them. */
#include <string.h>

#include "matrix/cpu/backend.h"

/* For 8 to 32 bytes, two overlapping moves are faster than a call. */
KM_INLINE char *append_bytes(char *to, const char *from, int64_t size) {
  if (size < 8 || size > 32) return mempcpy(to, from, size);
  if (size < 16) {
    memcpy(to, from, 8);
    memcpy(to + size - 8, from + size - 8, 8);
  } else {
    memcpy(to, from, 16);
    memcpy(to + size - 16, from + size - 16, 16);
  }
  return to + size;
}

/* Appends `count` records of `size` bytes, starting at index `first`. Indexes are clamped to [0,
 * record_count). */
KM_INLINE char *append_records(char *to, const char *from, int64_t record_count, int64_t pitch,
                               int64_t size, int64_t first, int64_t count) {
  const int64_t end = first + count, inside_end = km_min(end, record_count);
  int64_t i = first;
  for (; i < km_min(end, 0); i++) to = append_bytes(to, from, size);
  if (size == pitch && i < inside_end) {
    to = append_bytes(to, from + i * pitch, (inside_end - i) * size);
    i = inside_end;
  }
  for (; i < inside_end; i++) to = append_bytes(to, from + i * pitch, size);
  for (; i < end; i++) to = append_bytes(to, from + (record_count - 1) * pitch, size);
  return to;
}

KmStatus km_cpu_run_extract_codes(const KmExtractCodesArgs *args) {
  const KmCompressedMatrix *dst = &args->dst, *src = &args->src;
  const int64_t row = args->row, col = args->col;
  char *to = dst->data;
  const char *from = src->data;
  if (src->codec != KM_CODEC_CM) {
    const int64_t size = km_get_code_bytes(src->codec);
    append_records(to, from + col * size, src->rows, src->cols * size, dst->cols * size, row,
                   dst->rows);
    return KM_OK;
  }
  to = mempcpy(to, from + col * KM_ANCHOR_BYTES, dst->cols * KM_ANCHOR_BYTES);
  for (int64_t k = 0; k < dst->cols; k++) {
    const char *column = from + src->cols * KM_ANCHOR_BYTES + (col + k) * src->rows;
    to = append_records(to, column, src->rows, 1, 1, row, dst->rows);
  }
  return KM_OK;
}
