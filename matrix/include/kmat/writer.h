/* A writer stores the objects of a file in order, or the entries of a table. A file is created or
 * replaced only when km_writer_close commits it. A rejected object writes nothing; after a failure
 * of the output, every later call fails in the same way. While km_error() is set, writes, saves and
 * commits fail with that status. One thread at a time may use a writer. <kmat/io.h> writes
 * matrices, vectors and arrays. */
#ifndef KMAT_WRITER_H
#define KMAT_WRITER_H

#include <kmat/forms.h>

KM_BEGIN_DECLS

typedef struct KmWriter KmWriter;

/* A zeroed struct, or NULL, selects Kaldi's binary format and rejects commands. */
typedef struct KmWriteOptions {
  /* A specifier's "t" or "b" overrides this. For a file named *.npy the default is KM_FORM_NPY. */
  KmForm form;
  KmCompression compression; /* of matrices, in Kaldi's formats */
  int digits;                /* in text: 1 to 17, or 0 to read back exactly; Kaldi writes 7 */
  int flags;                 /* KM_ALLOW_COMMANDS and KM_ALLOW_SCP_COMMANDS, as for a reader */
  int32_t htk_period;        /* in units of 100 ns; 0 gives 100000 */
  uint16_t htk_kind;         /* 0 gives 9, USER */
  bool background;           /* write on a background thread; not usable after a fork */
} KmWriteOptions;

/* Opens a single object or a model. `name` is a file, "-" for standard output or "| command". On
 * failure *writer is NULL. */
KM_MUST_USE KmStatus km_writer_open(KmWriter **writer, const char *name,
                                    const KmWriteOptions *options);
/* Opens a table by a specifier, such as "ark,t:-", "ark,scp:a.ark,a.scp" or
 * "safetensors:model.safetensors". */
KM_MUST_USE KmStatus km_writer_open_table(KmWriter **writer, const char *specifier,
                                          const KmWriteOptions *options);
/* Finishes the output and frees the writer, which may be NULL. On failure, as km_writer_discard.
 * It also fails if any write did, unless a retry with the same key succeeded or the specifier has
 * the option "p". */
KM_MUST_USE KmStatus km_writer_close(KmWriter *writer);
/* Frees the writer, removes its new files and keeps those that it would have replaced. Pipes,
 * standard output and the files listed by "scp:" keep the objects written so far. */
void km_writer_discard(KmWriter *writer);

/* `key` names a table's entry, and is NULL otherwise. */
KM_MUST_USE KmStatus km_write_int(KmWriter *writer, const char *key, int32_t value);
KM_MUST_USE KmStatus km_write_real(KmWriter *writer, const char *key, double value, KmDtype dtype);
KM_MUST_USE KmStatus km_write_posterior(KmWriter *writer, const char *key,
                                        const KmPosterior *posterior);
/* Writes a table's word, or a model's tag. */
KM_MUST_USE KmStatus km_write_word(KmWriter *writer, const char *key, const char *word);
KM_MUST_USE KmStatus km_write_words(KmWriter *writer, const char *key, const KmWords *words);
/* For models only. */
KM_MUST_USE KmStatus km_write_bool(KmWriter *writer, bool value);

KM_END_DECLS
#endif
