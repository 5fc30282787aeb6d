/* An object to be written. It is validated first, so that writing can fail only if the output does.
 */
#ifndef KM_MATRIX_IO_FORMAT_ITEM_H
#define KM_MATRIX_IO_FORMAT_ITEM_H

#include <kmat/compressed.h>

#include "matrix/core/dense.h"
#include "matrix/io/stream/output.h"

/* The header of Kaldi's CM, CM2 and CM3 formats. */
typedef struct KmCodecHeader {
  float min, range;
  int32_t rows, cols;
} KmCodecHeader;

/* An object in host memory. `kind` determines which of the other fields are used. */
typedef struct KmItem {
  KmKind kind;
  const KmDense *dense;
  const KmCompressedMatrix *compressed; /* replaces `dense`, in Kaldi's binary format only */
  double scalar;
  KmDtype scalar_dtype;
  const struct KmSparseMatrix *sparse;
  const KmPosterior *posterior;
  const KmWords *words;
} KmItem;

/* Checks that `word` is a valid key, tag or word. `role` names it in the message. */
KmStatus km_check_word(const char *word, const char *role);
/* The checks that apply to every format. */
KmStatus km_check_item(const KmItem *item);

/* Shared by the formats. */
void km_write_elements(const KmDense *d, KmOutput *out);
/* Rejects a matrix or vector whose row or column count exceeds INT32_MAX. */
KmStatus km_check_item_shape(const KmItem *item);
/* Writes Kaldi's binary or text format, as options->form selects. */
void km_write_kaldi_item(const KmItem *item, KmOutput *out, const KmWriteOptions *options,
                         bool in_table);
/* Rejects an HTK parameter kind that cannot be written. */
KmStatus km_check_htk_kind(unsigned kind);

#endif
