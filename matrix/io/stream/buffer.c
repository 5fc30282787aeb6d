#include "matrix/io/stream/buffer.h"

#include <stdlib.h>

KmStatus km_buffer_grow(KmBuffer *buffer, size_t extra_bytes) {
  if (extra_bytes > PTRDIFF_MAX / 2 - buffer->size) {
    return KM_FAIL(KM_ERR_MEMORY, "cannot allocate %zu more bytes", extra_bytes);
  }
  const size_t needed = buffer->size + extra_bytes + 4, doubled = 2 * buffer->capacity;
  const size_t capacity = needed > doubled ? needed : doubled;
  char *data = realloc(buffer->data, capacity);
  if (!data) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate %zu bytes", capacity);
  buffer->data = data;
  buffer->capacity = capacity;
  return KM_OK;
}

void km_buffer_free(KmBuffer *buffer) {
  free(buffer->data);
  *buffer = (KmBuffer){0};
}
