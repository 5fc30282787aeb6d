/* Option parsing and generic object I/O for kmat-copy and kmat-info. */
#ifndef KM_BIN_TOOLS_TOOL_H
#define KM_BIN_TOOLS_TOOL_H

#include <kmat/kmat.h>

#include "base/dtype.h"

constexpr int EXIT_USAGE = 2;

/* Returns the index of `value` in the null-terminated `choices`, or prints them and exits. */
int parse_choice(const char *option, const char *value, const char *const *choices);
/* Returns an integer from `min_value` to `max_value`, or prints an error and exits. */
long parse_integer(const char *option, const char *value, long min_value, long max_value);
KmKind parse_kind(const char *value);

#define TYPE_HELP                                                                            \
  "  --type KIND         matrix (default), vector, int-vector, int, real, posterior, word\n" \
  "                      (utt2spk), words (spk2utt, text), packed, sparse-matrix or "        \
  "sparse-vector\n"
#define INPUT_HELP                                                                 \
  "  --htk-in            the matrices are HTK's, even if they look like Kaldi's\n" \
  "  --allow-commands    run the shell commands that an scp file lists\n"

/* Opens a table or a single file. */
KmStatus open_input(KmReader **reader, const char *name, KmKind kind, int flags);
/* Prints kmat's latest failure as the program's own, and returns the exit status. */
int report_failure(KmStatus status);

/* One object of any kind. Its pointers are valid until the reader's next call. */
typedef struct Value {
  KmKind kind;
  KmStorage storage;
  KmMatrix matrix;
  KmVector vector;
  KmSpMatrix packed;
  KmSparseMatrix sparse;
  KmArray array;
  int32_t integer;
  double real;
  KmPosterior posterior;
  const char *word;
  KmWords words;
} Value;

/* Reads the object that value->storage describes, with real numbers as `precision`. Objects that
 * have no 16-bit form are read as floats instead. */
KmStatus read_value(Value *value, KmReader *reader, KmDtype precision);
/* Returns whether the object is a safetensors tensor of F16, BF16, F32, F64 or C64. */
bool is_float_tensor(const Value *value);
/* Returns whether the object is stored in double precision. */
bool is_double_precision(const Value *value);
KmStatus write_value(const Value *value, KmWriter *writer, const char *key);
void free_value(Value *value);

#endif
