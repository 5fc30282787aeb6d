#include "matrix/io/format/format.h"

/* X(name) stands for km_NAME_format. The order is that of detection. HTK is first because
 * KM_READ_HTK overrides the other signatures, and kaldi_text accepts all remaining input. */
#define FORMATS(X) X(htk) X(kaldi_binary) X(npy) X(kaldiio_npy) X(delimited) X(kaldi_text) X(sphinx)

#define DECLARE_FORMAT(name) extern const KmFormat km_##name##_format;
#define FORMAT_ADDRESS(name) &km_##name##_format,
FORMATS(DECLARE_FORMAT)
static const KmFormat *const formats[] = {FORMATS(FORMAT_ADDRESS) nullptr};

const KmFormat *km_detect_format(KmInputStream *in, KmKind kind, const KmReadContext *context) {
  const KmFormat *const *format = formats;
  while (!(*format)->detect || !(*format)->detect(in, kind, context)) format++;
  return *format;
}

const KmFormat *km_find_output_format(KmForm form) {
  const KmFormat *const *format = formats;
  while (*format && (!(*format)->write || (*format)->form != form)) format++;
  return *format;
}

const KmFormat *km_find_format_by_extension(const char *path) {
  const char *dot = strrchr(path, '.');
  for (const KmFormat *const *format = formats; dot && *format; format++) {
    if ((*format)->extension && !strcmp(dot, (*format)->extension)) return *format;
  }
  return nullptr;
}
