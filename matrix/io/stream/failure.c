#include "matrix/io/stream/failure.h"

#include <stdio.h>
#include <string.h>

KmStatus km_failure_save(KmFailure *failure, KmStatus status) {
  if (status != KM_OK && failure->status == KM_OK) {
    failure->status = status;
    snprintf(failure->message, sizeof failure->message, "%s", km_get_pending_message());
  }
  return status;
}

const char *km_get_errno_text(void) {
  static thread_local char text[128];
  return strerror_r(errno, text, sizeof text);
}

/* Returns the length of the printable multibyte UTF-8 character at `bytes`, or 0. */
static size_t measure_utf8(const unsigned char *bytes, size_t count) {
  if (bytes[0] < 0xC2 || bytes[0] > 0xF4) return 0;
  const size_t length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
  if (length > count || (bytes[0] == 0xC2 && bytes[1] < 0xA0)) return 0;
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xC0) != 0x80) return 0;
  }
  return length;
}

KmExcerpt km_make_excerpt(const char *bytes, size_t count) {
  constexpr int MAX_EXCERPT_BYTES = 40;
  KmExcerpt excerpt = {""};
  char *out = excerpt.text;
  for (size_t i = 0; i < count && i < MAX_EXCERPT_BYTES; i++) {
    const unsigned char c = bytes[i];
    const size_t length = measure_utf8((const unsigned char *)bytes + i, count - i);
    if (length) {
      out = mempcpy(out, bytes + i, length);
      i += length - 1;
    } else {
      out += snprintf(out, 5, c >= ' ' && c < 0x7F ? "%c" : "\\x%02X", c);
    }
  }
  if (count > MAX_EXCERPT_BYTES) memcpy(out, "...", 4);
  return excerpt;
}
