/* A growable byte buffer, and character classes. A zeroed KmBuffer is empty. */
#ifndef KM_MATRIX_IO_STREAM_BUFFER_H
#define KM_MATRIX_IO_STREAM_BUFFER_H

#include <string.h>

#include "base/error.h"

typedef struct KmBuffer {
  char *data;
  size_t size, capacity;
} KmBuffer;

KmStatus km_buffer_grow(KmBuffer *buffer, size_t extra_bytes);
void km_buffer_free(KmBuffer *buffer);

/* Ensures capacity for `extra_bytes` after the first `size`, and for four more bytes: a terminator,
 * or the padding of a 32-bit word. */
static inline KmStatus km_buffer_reserve(KmBuffer *buffer, size_t extra_bytes) {
  if (buffer->data && buffer->capacity - buffer->size >= extra_bytes + 4) return KM_OK;
  return km_buffer_grow(buffer, extra_bytes);
}

/* Null-terminates the contents. */
static inline KmStatus km_buffer_append(KmBuffer *buffer, const void *bytes, size_t count) {
  KM_TRY(km_buffer_reserve(buffer, count));
  if (count) memcpy(buffer->data + buffer->size, bytes, count);
  buffer->size += count;
  buffer->data[buffer->size] = '\0';
  return KM_OK;
}

static inline KmStatus km_buffer_set(KmBuffer *buffer, const void *bytes, size_t count) {
  buffer->size = 0;
  return km_buffer_append(buffer, bytes, count);
}

/* Kaldi's whitespace, in every locale. */
static inline bool km_is_space(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static inline bool km_ends_line(int c) { return c == '\n' || c == '\r'; }
static inline bool km_is_digit(int c) { return c >= '0' && c <= '9'; }

#endif
