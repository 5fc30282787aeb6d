/* The kinds of object in files, and the formats in which they are stored. */
#ifndef KMAT_FORMS_H
#define KMAT_FORMS_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* The kind of a table's entries. Kaldi's files do not record it, so the caller specifies it. */
typedef enum KmKind {
  KM_KIND_MATRIX = 0,
  KM_KIND_PACKED, /* a symmetric or triangular matrix */
  KM_KIND_VECTOR,
  KM_KIND_INT_VECTOR, /* alignments; read into a KmArray */
  KM_KIND_INT,        /* utt2num_frames */
  KM_KIND_REAL,       /* utt2dur */
  KM_KIND_POSTERIOR,
  KM_KIND_SPARSE_MATRIX,
  KM_KIND_SPARSE_VECTOR,
  KM_KIND_WORD,  /* utt2spk */
  KM_KIND_WORDS, /* spk2utt, text */
} KmKind;

typedef enum KmForm {
  KM_FORM_BINARY = 0, /* Kaldi's: FM, DM, FV, DV, FP, DP and the untagged kinds */
  KM_FORM_TEXT,       /* Kaldi's */
  KM_FORM_COMPRESSED, /* Kaldi's CM, CM2 and CM3 */
  KM_FORM_HTK,
  KM_FORM_NPY,
  KM_FORM_SPHINX,      /* for writing only: it does not record the column count */
  KM_FORM_SAFETENSORS, /* of the entries of a "safetensors:" table only */
} KmForm;

/* Kaldi's compression methods, under Kaldi's numbers. */
typedef enum KmCompression {
  KM_COMPRESS_NONE = 0,
  KM_COMPRESS_AUTO,           /* SPEECH_FEATURE for more than 8 rows, else TWO_BYTE */
  KM_COMPRESS_SPEECH_FEATURE, /* CM: 8-bit codes, scaled to each column's quartiles */
  KM_COMPRESS_TWO_BYTE,       /* CM2 from the minimum element to the maximum */
  KM_COMPRESS_INT16,          /* CM2 over [-32768, 32767], which is exact for integers */
  KM_COMPRESS_ONE_BYTE,       /* CM3 from the minimum element to the maximum */
  KM_COMPRESS_UINT8,          /* CM3 over [0, 255], which is exact for integers */
  KM_COMPRESS_ZERO_ONE,       /* CM3 over [0, 1] */
} KmCompression;

typedef struct KmPosteriorEntry {
  int32_t index;
  float weight;
} KmPosteriorEntry;

/* Frame t has the entries with indexes in [starts[t], starts[t + 1]). The struct owns no memory. */
typedef struct KmPosterior {
  int64_t frames;
  const int64_t *starts;
  const KmPosteriorEntry *entries;
} KmPosterior;

/* A list of strings. The struct owns no memory. */
typedef struct KmWords {
  int64_t count;
  const char *const *items;
} KmWords;

/* The maximum size in bytes of a key, tag or number, and of a line of an scp file. */
enum { KM_MAX_WORD = 65536, KM_MAX_SCP_LINE = 1 << 20 };

/* Returns whether `name` is a table specifier, such as "ark,t:-", and not a file name. */
bool km_is_specifier(const char *name);

KM_END_DECLS
#endif
