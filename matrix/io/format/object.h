/* An object that is being read. Its header can be read without its data. The data is kept as stored
 * until the caller's precision is known, so that text is rounded only once. */
#ifndef KM_MATRIX_IO_FORMAT_OBJECT_H
#define KM_MATRIX_IO_FORMAT_OBJECT_H

#include <kmat/compressed.h>

#include "matrix/core/dense.h"
#include "matrix/io/format/numbers.h"
#include "matrix/io/stream/input.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "kmat's files need a little-endian machine"
#endif

typedef enum KmReadStage { KM_STAGE_UNREAD, KM_STAGE_HEADER_READ, KM_STAGE_LOADED } KmReadStage;

/* The position of an object within its file, which determines how its bytes are interpreted. */
typedef struct KmReadContext {
  bool is_binary;     /* a binary marker has been read */
  bool allows_marker; /* nothing of this file or entry has been read, so a marker may follow */
  bool in_table;      /* the object is a table's entry */
  bool may_fill_file; /* the object may be the only one in its file */
  bool force_htk;     /* KM_READ_HTK */
  bool at_file_start; /* set by km_object_read_header: `may_fill_file`, and no byte of the file
                         precedes */
  bool ends_file;     /* only whitespace may follow the object */
} KmReadContext;

/* Rows and columns within a stored matrix. */
typedef struct KmObjectRegion {
  int64_t row, rows, col, cols;
} KmObjectRegion;

typedef struct KmFormat KmFormat;
typedef struct KmTensor KmTensor;

/* A zeroed struct is ready for use. Its buffers are reused for successive objects. */
typedef struct KmObject {
  KmReadStage stage;
  KmKind kind;
  const KmFormat *format;
  KmStorage storage;
  const KmTensor *tensor; /* null unless the object is an entry of a safetensors table */
  KmNameRange range;
  int64_t rows, cols; /* of the stored object; for text, valid once `is_parsed` is set */
  int64_t start;      /* the position of the data */
  int64_t bytes;      /* of the data that follows the header; unknown for text */
  int64_t
      prefix_bytes; /* of the per-column scales that precede the elements; included in `bytes` */
  KmObjectRegion loaded; /* the rows and columns that `data` or `values` contains */
  int trailer_bytes;     /* ignored bytes after the data */
  bool big_endian, column_major;
  bool ends_file; /* as in KmReadContext */
  /* NumPy's type code and the size of stored integers that may need conversion; otherwise 0. */
  char source_type;
  int source_bytes;
  KmCodec codec;
  float min, span;
  bool is_parsed; /* `values` contains the numbers of the text, as `parsed_as` */
  KmDtype parsed_as;
  bool needs_double; /* a float would change a digit of the text */
  double scalar;
  /* The elements, codes or text. For a posterior, the entries and their starts; for words, the
   * characters and the pointers to them. */
  KmBuffer data, values;
} KmObject;

/* The data of a sparse object is a list of these, in row order. */
typedef struct KmStoredEntry {
  int32_t row, col;
  float as_float;
  double as_double;
} KmStoredEntry;

/* Returns a phrase such as "a matrix". */
const char *km_describe_kind(KmKind kind);

void km_object_free(KmObject *object);

/* These advance an object through its stages. Only matrices and vectors load in a separate stage.
 */
KmStatus km_object_read_header(KmObject *object, KmInputStream *in, KmKind kind,
                               KmReadContext *context);
KmStatus km_object_load(KmObject *object, KmInputStream *in);
/* Skips the data of an object whose header has been read, and resets its stage. */
KmStatus km_object_skip(KmObject *object, KmInputStream *in);

/* Returns the rows and columns that the range selects. Text must have been parsed. */
KmStatus km_object_get_region(const KmObject *object, KmObjectRegion *region);
/* Parses loaded text as `dtype`. Does nothing for binary formats. */
KmStatus km_object_parse(KmObject *object, KmDtype dtype);
/* Parses as floats, or as doubles if floats overflow. Sets object->needs_double. */
KmStatus km_object_parse_any(KmObject *object);
/* Fails if object->ends_file is set and anything but whitespace follows. */
KmStatus km_check_object_end(const KmObject *object, KmInputStream *in);

/* Consumes the binary marker "\0B", if the context allows one and it is present. */
KmStatus km_read_binary_marker(KmInputStream *in, KmReadContext *context);
/* Kaldi's integers and reals, each after a byte that gives its size. */
KmStatus km_read_sized_int(KmInputStream *in, int32_t *value);
KmStatus km_read_sized_count(KmInputStream *in, int64_t *count);
KmStatus km_read_sized_real(KmInputStream *in, double *value, KmDtype *dtype);
/* Parses the word at the current position as a number of type `dtype`. */
KmStatus km_read_number(KmInputStream *in, KmDtype dtype, void *value);
/* The same for both precisions, each rounded once. Sets *needs_double as km_parse_f32 does. */
KmStatus km_read_text_real(KmInputStream *in, double *as_double, float *as_float,
                           bool *needs_double);
/* Fails with "expected `what`", and describes the input that was found instead. */
void km_describe_unexpected(KmInputStream *in, const char *what);
static inline KmStatus km_fail_unexpected(KmInputStream *in, const char *what) {
  if (!km_input_has_bytes(in, 1)) return km_input_fail_truncated(in);
  km_describe_unexpected(in, what);
  return KM_ERR_FORMAT;
}

/* The same as km_describe_unexpected, with `hint` after unrecognized text. */
void km_describe_unexpected_with_hint(const KmInputStream *in, const char *expected,
                                      const char *hint);
/* These fail with a message that describes the input found instead of a '[' or a key. */
KmStatus km_fail_text_header(KmInputStream *in, KmKind kind, const KmReadContext *context);
void km_describe_missing_key(KmInputStream *in);
static inline KmStatus km_fail_key(KmInputStream *in) {
  km_describe_missing_key(in);
  return KM_ERR_FORMAT;
}
/* Returns whether the buffered input starts with a key and an object. */
bool km_starts_with_archive(const KmInputStream *in);
bool km_has_control_bytes(const char *bytes, size_t count);

/* Reads the prefix and the elements of a binary object, and sets object->loaded. From a seekable
 * input it reads only the rows that the range selects. */
KmStatus km_read_elements(KmObject *object, KmInputStream *in);

/* Parses a number of a compute dtype into object->values, which has capacity for it. Returns as
 * km_parse_f32 does. */
static inline const char *km_append_number(KmObject *object, KmDtype dtype, const char *text) {
  void *value = object->values.data + object->values.size;
  object->values.size += km_dtype_size(dtype);
  return km_parse_number(text, dtype, value, &object->needs_double);
}

/* Returns the dtype to which stored integers are converted for an object of `kind`. */
KmDtype km_select_integer_dtype(char source_type, int source_bytes, KmKind kind);
/* Converts the loaded integers of object->data into object->values. Fails if one would change. */
KmStatus km_convert_integer_elements(KmObject *object, KmDtype dtype);

/* Makes object->values, into which the elements were converted, the object's data. */
static inline void km_adopt_converted_values(KmObject *object) {
  const KmBuffer stored = object->data;
  object->data = object->values;
  object->values = stored;
}

/* Loads an object of any kind after KM_KIND_VECTOR, in Kaldi's binary or text format. */
KmStatus km_load_list(KmObject *object, KmInputStream *in, const KmReadContext *context);
KmStatus km_load_sparse(KmObject *object, KmInputStream *in, const KmReadContext *context);

/* Reverses the bytes of each of `count` elements of `size` bytes. */
void km_swap_bytes(char *data, int64_t count, int size);

#endif
