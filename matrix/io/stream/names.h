/* Kaldi's stream names, ranges and table specifiers. Parsing one opens nothing. */
#ifndef KM_MATRIX_IO_STREAM_NAMES_H
#define KM_MATRIX_IO_STREAM_NAMES_H

#include <kmat/forms.h>

typedef enum KmStreamType { KM_STREAM_FILE, KM_STREAM_STANDARD, KM_STREAM_COMMAND } KmStreamType;

typedef struct KmStreamName {
  KmStreamType type;
  const char *text; /* the path or the command, within the name and not terminated */
  size_t length;
  int64_t offset;
  bool has_offset; /* also for an explicit offset of 0 */
} KmStreamName;

KmStatus km_parse_input_name(const char *text, size_t length, KmStreamName *name);
KmStatus km_parse_output_name(const char *text, size_t length, KmStreamName *name);

/* Both ends are included, and `last` is -1 for all. */
typedef struct KmSpan {
  int64_t first, last;
} KmSpan;

typedef struct KmNameRange {
  int count; /* of the spans given */
  KmSpan spans[2];
} KmNameRange;

/* Parses the range at the end of a name, if there is one, and subtracts its length from *length. */
KmStatus km_split_range(const char *text, size_t *length, KmNameRange *range);

enum {
  KM_OPTION_ARK = 1 << 0,
  KM_OPTION_SCP = 1 << 1,
  KM_OPTION_TEXT = 1 << 2,
  KM_OPTION_BINARY = 1 << 3,
  KM_OPTION_PERMISSIVE = 1 << 4,
  KM_OPTION_SORTED = 1 << 5,
  KM_OPTION_CALLED_SORTED = 1 << 6,
  KM_OPTION_ONCE = 1 << 7,
  KM_OPTION_BACKGROUND = 1 << 8,
  KM_OPTION_FLUSH = 1 << 9,
  KM_OPTION_SAFETENSORS = 1 << 10,
};

typedef struct KmSpecifier {
  int options;
  const char *name; /* all that follows the colon */
} KmSpecifier;

KmStatus km_parse_specifier(const char *text, bool writing, KmSpecifier *specifier);

#endif
