/* The reader, and the read functions that the host API and the Cu API share. */
#ifndef KM_MATRIX_IO_READER_H
#define KM_MATRIX_IO_READER_H

#include "matrix/io/table/lookup.h"
#include "matrix/io/table/prefetch.h"
#include "matrix/ops/storage.h"

typedef enum KmReaderMode {
  KM_READER_SINGLE,
  KM_READER_NEW_TABLE,
  KM_READER_SEQUENTIAL,
  KM_READER_RANDOM_ACCESS
} KmReaderMode;

struct KmReader {
  KmReaderMode mode;
  KmTable table; /* of a single file, only `input` and `name` are used */
  KmReadContext context;
  KmTableEntry entry;
  bool on_entry;
  KmLookup lookup;
  KmPrefetcher *prefetcher;
  KmFailure failure;          /* of the input */
  KmFailure last_call_status; /* of the latest call */
  char name[];
};

static inline KmStatus km_reader_record_status(KmReader *reader, KmStatus status) {
  return reader ? km_failure_replace(&reader->last_call_status, status) : status;
}
/* Wraps each public call on a reader, so that closing it reports a loop that ended at a failed
 * read. */
#define KM_RUN_READ(reader, call) KM_RUN_MUST_USE(km_reader_record_status(reader, call))

KmStatus km_open_reader(KmReader **reader, const char *name, int flags);
/* Returns `status` if that is a failure, and otherwise the reader's own. */
KmStatus km_close_reader(KmReader *reader, KmStatus status);

/* Sets *object to the next object or the current entry, advanced at least to `stage`. */
KmStatus km_reader_advance(KmReader *reader, KmKind kind, KmReadStage stage, KmObject **object);
/* Records a failure of the input, with the file's name, and returns it. */
KmStatus km_reader_fail(KmReader *reader, KmStatus status);
/* The same for a failure within the current object. */
static inline KmStatus km_reader_fail_in_entry(KmReader *reader, KmStatus status) {
  return km_reader_fail(reader, km_entry_add_error_context(&reader->entry, status));
}
/* A single file advances past its object. A table stays on its entry. */
static inline void km_reader_consume(KmReader *reader) {
  if (reader->mode == KM_READER_SINGLE) reader->entry.object.stage = KM_STAGE_UNREAD;
}

/* Consumes the object if `status` is KM_OK. Otherwise adds the file and the key to the message, and
 * leaves the reader usable. */
KmStatus km_reader_finish_read(KmReader *reader, KmStatus status);

KmStatus km_read_dense(KmDense *dst, KmReader *reader, KmKind kind,
                       KmDefaultDeviceFn get_default_device);
KmStatus km_load_dense(KmDense *dst, const char *name, KmKind kind,
                       KmDefaultDeviceFn get_default_device);
KmStatus km_read_compressed(KmCompressedMatrix *dst, KmReader *reader,
                            KmDefaultDeviceFn get_default_device);

#endif
