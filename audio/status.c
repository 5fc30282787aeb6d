#include "audio/status.h"

#include <kmat/storage.h>
#include <stdarg.h>
#include <stdio.h>

static thread_local char pending_message[1024];

KmStatus km_audio_fail(KmStatus status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(pending_message, sizeof pending_message, format, arguments);
  va_end(arguments);
  return status;
}

KmStatus km_audio_forward_status(KmStatus status) {
  return status == KM_OK ? KM_OK : km_audio_fail(status, "%s", km_error_message());
}

KmStatus km_audio_end_call(const char *function, KmStatus status, bool is_sticky) {
  return km_report_error(status, is_sticky, function, pending_message);
}

KmStatus km_audio_check_vector(const char *name, const KmVector *vector) {
  if (!vector) return km_audio_fail(KM_ERR_ARGUMENT, "%s is a null pointer", name);
  if (km_vector_size_in_bytes(vector) < 0)
    return km_audio_fail(KM_ERR_ARGUMENT, "%s is invalid: %s", name, km_error_message());
  switch (vector->dtype) {
    case KM_F32:
    case KM_F64:
    case KM_F16:
    case KM_BF16: return KM_OK;
    default:
      return km_audio_fail(KM_ERR_DTYPE, "%s has dtype %s; expected a real dtype", name,
                           km_dtype_name(vector->dtype));
  }
}
