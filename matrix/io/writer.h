/* The writer, and the write functions that the host API and the Cu API share. */
#ifndef KM_MATRIX_IO_WRITER_H
#define KM_MATRIX_IO_WRITER_H

#include "matrix/io/archive_index.h"
#include "matrix/io/format/format.h"
#include "matrix/io/table/keys.h"
#include "matrix/io/tensor_writer.h"

constexpr int KM_MAX_RETRY_KEY_BYTES = 1024;

struct KmWriter {
  KmWriteOptions options;
  const KmFormat *format; /* of options.form */
  int table;              /* the specifier's options, or 0 for a single file */
  KmOutput data;
  KmArchiveIndex index;   /* the scp file of "ark,scp:" */
  KmKeyIndex targets;     /* the lines of "scp:" */
  KmTensorWriter tensors; /* of "safetensors:" */
  KmBuffer codes;
  bool started;
  KmFailure failure;   /* of the output */
  KmFailure rejection; /* of the first entry that is missing from the output */
  /* The key whose successful retry clears `rejection`, or "". Not allocated, because the entry may
   * have been rejected for lack of memory. */
  char retry_key[KM_MAX_RETRY_KEY_BYTES + 1];
  const char *current_key; /* of the call in progress, once km_writer_check has accepted it */
  char name[];
};

/* Records the outcome of a public write call for km_close_writer, and returns `status`. */
KmStatus km_writer_record_status(KmWriter *writer, KmStatus status);
#define KM_RUN_WRITE(writer, call) KM_RUN_MUST_USE(km_writer_record_status(writer, call))

KmStatus km_open_writer(KmWriter **writer, const char *name, const KmWriteOptions *options);
/* Discards the output and returns `status` if that is a failure. */
KmStatus km_close_writer(KmWriter *writer, KmStatus status);
/* Checks the writer, the key and the thread's sticky error. */
KmStatus km_writer_check(KmWriter *writer, const char *key);
/* If `status` is an error, adds the output's name and the key to its message. Returns `status`. */
KmStatus km_writer_add_error_context(const KmWriter *writer, const char *key, KmStatus status);
/* Returns the format in which the object for `key` will be written. */
const KmFormat *km_writer_get_format(const KmWriter *writer, const char *key);
KmStatus km_write_item(KmWriter *writer, const char *key, const KmItem *item);

/* These accept objects on any device. */
KmStatus km_write_dense(const KmDense *src, KmWriter *writer, const char *key, KmKind kind);
KmStatus km_save_dense(const KmDense *src, const char *name, KmKind kind);
KmStatus km_write_compressed(const KmCompressedMatrix *src, KmWriter *writer, const char *key);

#endif
