/* Buffered output to a file, standard output or a command. A regular file is staged, and takes its
 * path at the commit. After a failure nothing more is written, and km_output_get_status reports it.
 */
#ifndef KM_MATRIX_IO_STREAM_OUTPUT_H
#define KM_MATRIX_IO_STREAM_OUTPUT_H

#include <sys/types.h>

#include "matrix/io/stream/buffer.h"
#include "matrix/io/stream/failure.h"
#include "matrix/io/stream/names.h"
#include "matrix/io/stream/sender.h"
#include "matrix/io/stream/staged_file.h"

constexpr int KM_OUTPUT_BYTES = 512 * 1024;

/* A zeroed struct is closed. */
typedef struct KmOutput {
  KmBuffer pending, name;
  int64_t written;
  KmStagedFile file; /* closed unless the output is a regular file */
  KmStreamType type;
  pid_t child;
  bool has_fd;
  /* Set before opening. A table that a system crash truncated could read as complete, so even a new
   * one is synced. */
  bool is_table;
  bool is_asynchronous; /* full buffers go to `sender` */
  KmSender sender;
  KmFailure failure;
} KmOutput;

KmStatus km_output_open(KmOutput *out, const KmStreamName *name, bool allow_command);
/* The two steps of km_output_open. A command does not run until the second. */
KmStatus km_output_prepare(KmOutput *out, const KmStreamName *name, bool allow_command);
KmStatus km_output_start(KmOutput *out);
/* Makes a new file visible at its path while it is being written. */
KmStatus km_output_install(KmOutput *out);
/* Writes what is pending. Then syncs a file, or closes a stream and waits for its command. */
KmStatus km_output_finish(KmOutput *out);
/* Gives a finished file its path. */
KmStatus km_output_commit(KmOutput *out);
/* Closes `out`, and removes its file unless that was committed. */
void km_output_free(KmOutput *out);

/* Opens a temporary file that is never committed, for bytes that go to `destination` later. It is
 * beside the destination's file, or in TMPDIR if the destination is a stream. */
KmStatus km_output_open_spool(KmOutput *spool, const KmOutput *destination);
/* Writes the `count` bytes at `offset` of the flushed `spool`, or stops when `out` has failed. The
 * result is the status of reading only. */
KmStatus km_output_copy_spooled(KmOutput *out, const KmOutput *spool, int64_t offset,
                                int64_t count);

/* Both empty `pending`. Only the first waits until its bytes have been written. */
void km_output_flush(KmOutput *out);
void km_output_spill(KmOutput *out);
void km_output_write(KmOutput *out, const void *bytes, size_t count);

static inline void km_output_write_text(KmOutput *out, const char *text) {
  km_output_write(out, text, strlen(text));
}

/* Returns space for `count` <= KM_OUTPUT_BYTES bytes. Pass the end of the used bytes to
 * km_output_advance. */
static inline char *km_output_reserve(KmOutput *out, size_t count) {
  if (count > KM_OUTPUT_BYTES - out->pending.size) km_output_spill(out);
  return out->pending.data + out->pending.size;
}
static inline void km_output_advance(KmOutput *out, const char *end) {
  out->pending.size = end - out->pending.data;
}

static inline int64_t km_output_tell(const KmOutput *out) {
  return out->written + (int64_t)out->pending.size;
}
static inline KmStatus km_output_get_status(const KmOutput *out) {
  return km_failure_restore(&out->failure);
}

#endif
