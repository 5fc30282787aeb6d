/* Buffered input from a file, standard input, a command or memory. An error appears as the end of
 * the input until km_input_get_status or km_input_fail_truncated is called, so the data before it
 * is delivered. */
#ifndef KM_MATRIX_IO_STREAM_INPUT_H
#define KM_MATRIX_IO_STREAM_INPUT_H

#include <sys/types.h>
#include <time.h>

#include "matrix/io/stream/buffer.h"
#include "matrix/io/stream/failure.h"
#include "matrix/io/stream/names.h"

/* A zeroed struct is closed. */
typedef struct KmInputStream {
  const char *cursor, *end;                 /* the buffered bytes that are unread */
  const char *start;                        /* of the bytes that are still buffered */
  int64_t end_offset;                       /* the position of `end` */
  int64_t size;                             /* if `seekable` */
  int64_t ctime_ns, mtime_ns, open_time_ns; /* of a file, when it was opened */
  KmBuffer window, path;
  size_t read_size; /* of the next read: small after a seek, then doubling */
  KmStreamType type;
  int fd;
  pid_t child;
  const int *interrupt; /* if set, a descriptor that cancels any wait by becoming readable */
  bool has_fd, seekable, ended;
  KmFailure failure;
} KmInputStream;

static inline int64_t km_to_nanoseconds(struct timespec time) {
  return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

/* Returns whether km_input_open would keep the stream that `in` has open. */
bool km_input_can_reuse(const KmInputStream *in, const KmStreamName *name);
/* `in` may be open. If `name` is in the same file, it only seeks. */
KmStatus km_input_open(KmInputStream *in, const KmStreamName *name, bool allow_command);
void km_input_open_memory(KmInputStream *in, const void *data, size_t size);
/* Returns the failure of the input, or of its command. */
KmStatus km_input_close(KmInputStream *in);
/* Returns whether `in` reads the regular file that standard output writes to. */
bool km_input_is_standard_output(const KmInputStream *in);
bool km_input_is_interrupted(const KmInputStream *in);

static inline int64_t km_input_tell(const KmInputStream *in) {
  return in->end_offset - (in->end - in->cursor);
}
KmStatus km_input_seek(KmInputStream *in, int64_t offset);

bool km_input_refill(KmInputStream *in, size_t count);

/* Returns whether `count` more bytes exist. If so, they are buffered at in->cursor. */
static inline bool km_input_has_bytes(KmInputStream *in, size_t count) {
  return (size_t)(in->end - in->cursor) >= count || km_input_refill(in, count);
}

/* The next byte, or -1. */
static inline int km_input_peek(KmInputStream *in) {
  return km_input_has_bytes(in, 1) ? (unsigned char)*in->cursor : -1;
}

/* Returns whether `bytes` come next. Stops reading at the first mismatch. */
static inline bool km_input_starts_with(KmInputStream *in, const char *bytes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!km_input_has_bytes(in, i + 1) || in->cursor[i] != bytes[i]) return false;
  }
  return true;
}

/* The same, and consumes them if they do. */
static inline bool km_input_accept(KmInputStream *in, const char *bytes, size_t count) {
  if (!km_input_starts_with(in, bytes, count)) return false;
  in->cursor += count;
  return true;
}

/* At the end of the input, the first returns KM_OK or the saved error. The second is for an
 * unexpected end, and always fails. */
static inline KmStatus km_input_get_status(const KmInputStream *in) {
  return km_failure_restore(&in->failure);
}
void km_input_describe_truncation(const KmInputStream *in);
static inline KmStatus km_input_fail_truncated(const KmInputStream *in) {
  const KmStatus status = in->failure.status;
  km_input_describe_truncation(in);
  return status != KM_OK ? status : KM_ERR_FORMAT;
}

/* Reports malformed data at the current position. */
#define KM_FAIL_AT(in, ...)                                                                     \
  (km_set_error_message(__VA_ARGS__), km_add_error_context("byte %" PRId64, km_input_tell(in)), \
   KM_ERR_FORMAT)

/* Fails if it is already known that fewer than `count` bytes are left. */
KmStatus km_input_check_remaining(KmInputStream *in, int64_t count);
KmStatus km_input_read(KmInputStream *in, void *bytes, size_t count);
/* `buffer` grows only as bytes arrive, so a false `count` cannot exhaust the memory. */
KmStatus km_input_append(KmInputStream *in, KmBuffer *buffer, int64_t count);
/* Appends the `count` bytes at `offset` of a seekable input, whose position does not change. */
KmStatus km_input_append_at(const KmInputStream *in, KmBuffer *buffer, int64_t offset,
                            int64_t count);
KmStatus km_input_skip(KmInputStream *in, int64_t count);

/* Skips whitespace and byte-order marks, and returns the next byte, or -1. */
int km_input_skip_space(KmInputStream *in);
/* The same within a line. */
int km_input_skip_blanks(KmInputStream *in);
/* Skips blanks, and then LF, CRLF or CR if one comes next. Returns whether one did. */
bool km_input_skip_line_end(KmInputStream *in);
/* Measures the word at in->cursor without consuming it. It ends at whitespace, a null byte, the end
 * of the input or `stop`. */
KmStatus km_input_measure_word(KmInputStream *in, char stop, size_t *length);

#endif
