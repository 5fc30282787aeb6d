/* A reader returns the objects of a file in order, or the entries of a table:
 *
 *   KmReader *table;
 *   if (km_reader_open_table(&table, "scp:feats.scp", KM_KIND_MATRIX, 0) != KM_OK) ...
 *   for (const char *key; (key = km_reader_next(table));) {
 *     if (km_matrix_read(&feats, table) != KM_OK) break;
 *     ...
 *   }
 *   if (km_reader_close(table) != KM_OK) ...
 *
 * After a failure of the input, every later call on that reader fails in the same way. One thread
 * at a time may use a reader. <kmat/io.h> reads matrices, vectors and arrays. */
#ifndef KMAT_READER_H
#define KMAT_READER_H

#include <kmat/forms.h>

KM_BEGIN_DECLS

typedef struct KmReader KmReader;

/* Flags, combined with |. */
enum {
  KM_ALLOW_COMMANDS = 1,     /* the name itself may be a shell command: "gzip -dc a.gz |" */
  KM_ALLOW_SCP_COMMANDS = 2, /* so may the lines of an scp file */
  KM_READ_HTK = 4,           /* matrices are in HTK's format, even if they look like Kaldi's */
  KM_READ_ONE_OBJECT =
      8, /* data after a file's first object is an error, except in "file:offset" */
};

/* Opens a single object or a model. `name` is a file, "file:offset", "-" for standard input or
 * "command |", and may end in a range such as "[0:9,0:12]". On failure *reader is NULL. */
KM_MUST_USE KmStatus km_reader_open(KmReader **reader, const char *name, int flags);
/* Opens a table by a specifier, such as "ark:feats.ark", "scp,p:feats.scp" or
 * "safetensors:model.safetensors". Any entry of a safetensors table can be read as a matrix or a
 * vector, and one of integers also as an array, whichever of these three `kind` is. */
KM_MUST_USE KmStatus km_reader_open_table(KmReader **reader, const char *specifier, KmKind kind,
                                          int flags);
/* Opens one shard of a table: the entries shard_index, shard_index + shard_count, and so on,
 * counting from 0. The files of other entries are not opened, and in an archive their data is
 * skipped. Every shard reads the table from its start, so standard input and named pipes are
 * rejected if shard_count is greater than 1. */
KM_MUST_USE KmStatus km_reader_open_table_share(KmReader **reader, const char *specifier,
                                                KmKind kind, int flags, int shard_index,
                                                int shard_count);
/* These read a file or an archive from `data`, which must remain valid until the reader is closed.
 */
KM_MUST_USE KmStatus km_reader_open_memory(KmReader **reader, const void *data, size_t size,
                                           int flags);
KM_MUST_USE KmStatus km_reader_open_table_memory(KmReader **reader, const void *data, size_t size,
                                                 KmKind kind, int flags);
/* Frees the reader, which may be NULL. Returns the input's error if there was one, and otherwise
 * the status of the last call on the reader. This distinguishes the end of a table from a truncated
 * file, a failed command or a loop that ended at a failed read. */
KM_MUST_USE KmStatus km_reader_close(KmReader *reader);

/* A table is read either sequentially or by key, not both. An entry's data is loaded on demand. */

/* Moves to the next entry and returns its key, which is valid until the next move. Returns NULL at
 * the end and on an error. */
const char *km_reader_next(KmReader *table);
/* Moves to the entry with this key. A missing key sets *found to false and is not an error. */
KM_MUST_USE KmStatus km_reader_find(KmReader *table, const char *key, bool *found);

typedef struct KmStorage {
  KmForm form;
  const char
      *name;     /* "FM", "DV", "CM2", "text", "HTK", "npy", "binary"; a tensor's type, as "BF16" */
  KmDtype dtype; /* a lossless type; KM_F32 for text, but see km_reader_get_precision */
  int32_t htk_period;
  uint16_t htk_kind;
} KmStorage;

/* These inspect the next object, or the current entry, without consuming it. */
KM_MUST_USE KmStatus km_reader_storage(KmReader *reader, KmKind kind, KmStorage *storage);
/* Sets *dtype to KM_F32 if floats keep the stored values, and otherwise to KM_F64. Text is parsed:
 * floats keep it if each number agrees with its nearest float in every digit that is written. */
KM_MUST_USE KmStatus km_reader_get_precision(KmReader *reader, KmKind kind, KmDtype *dtype);
/* Vectors and lists have one row. A posterior has one row for each frame, and one column. The data
 * of binary matrices and vectors is not read. */
KM_MUST_USE KmStatus km_reader_shape(KmReader *reader, KmKind kind, int64_t *rows, int64_t *cols);

/* These read the next object, or the current entry. Pointers are valid until the reader's next
 * call. */
KM_MUST_USE KmStatus km_read_int(KmReader *reader, int32_t *value);
KM_MUST_USE KmStatus km_read_real(KmReader *reader, double *value);
KM_MUST_USE KmStatus km_read_posterior(KmReader *reader, KmPosterior *posterior);
/* Reads a table's word, or a model's tag such as "<WEIGHTS>". */
KM_MUST_USE KmStatus km_read_word(KmReader *reader, const char **word);
/* Reads the words up to the end of the line. */
KM_MUST_USE KmStatus km_read_words(KmReader *reader, KmWords *words);

/* For models only. */
KM_MUST_USE KmStatus km_read_bool(KmReader *reader, bool *value);
/* Reads the next word, which must be `tag`. */
KM_MUST_USE KmStatus km_reader_expect(KmReader *reader, const char *tag);
/* Skips the input up to and including the next `tag`. It is an error if there is none. */
KM_MUST_USE KmStatus km_reader_skip_to(KmReader *reader, const char *tag);

KM_END_DECLS
#endif
