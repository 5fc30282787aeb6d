/* The file formats. To add one, define its KmFormat in a new file and list it in format.c. */
#ifndef KM_MATRIX_IO_FORMAT_FORMAT_H
#define KM_MATRIX_IO_FORMAT_FORMAT_H

#include "matrix/io/format/item.h"
#include "matrix/io/format/object.h"

constexpr KmDtypeMask KM_KALDI_DTYPES =
    KM_DTYPE_BIT(KM_F32) | KM_DTYPE_BIT(KM_F64) | KM_DTYPE_BIT(KM_I32);

/* Checks a matrix, vector, packed matrix or array that is read or written as `kind`. */
static inline KmStatus km_check_file_operand(const KmDense *d, KmKind kind) {
  if (kind == KM_KIND_INT_VECTOR) return km_check_integer_operand(d);
  return km_check_operand(
      d, KM_COMPLEX_DTYPES | (kind == KM_KIND_PACKED ? KM_COMPUTE_DTYPES : KM_REAL_DTYPES));
}

/* A read-only format has no `write`. A write-only format has no `detect`, and cannot be archived.
 */
struct KmFormat {
  KmForm form;
  const char *name;      /* for messages */
  const char *extension; /* of the files that are written in this format by default, or null */
  KmDtypeMask dtypes;    /* of the matrices, vectors and arrays that `write` accepts */
  bool is_kaldi;         /* a file can contain several objects, and matrices can be compressed */
  /* Returns whether an object of `kind` in this format comes next. Consumes no input. */
  bool (*detect)(KmInputStream *in, KmKind kind, const KmReadContext *context);
  /* Sets the storage, shape and byte count of `object`, or loads it and sets its stage. */
  KmStatus (*read_header)(KmObject *object, KmInputStream *in, KmReadContext *context);
  /* Fills object->data with text, with Kaldi's codes, or with elements of storage.dtype. */
  KmStatus (*read_data)(KmObject *object, KmInputStream *in);
  /* Text formats only: fills object->values from object->data, and sets the shape. */
  KmStatus (*parse_data)(KmObject *object, KmDtype dtype);
  /* Rejects an item that the format cannot represent. */
  KmStatus (*check_item)(const KmItem *item);
  void (*write)(const KmItem *item, KmOutput *out, const KmWriteOptions *options, bool in_table);
};

/* Never null: Kaldi's text format takes all other input, and reports what is wrong with it. */
const KmFormat *km_detect_format(KmInputStream *in, KmKind kind, const KmReadContext *context);
/* These return null if no format matches. */
const KmFormat *km_find_output_format(KmForm form);
const KmFormat *km_find_format_by_extension(const char *path);

#endif
