#include "matrix/io/stream/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/inline.h"
#include "matrix/io/stream/command.h"

constexpr int MIN_CHUNK_BYTES = 4096;
constexpr int MIN_DIRECT_READ_BYTES = 16 * 1024;
constexpr int MAX_CHUNK_BYTES = 128 * 1024;

static void drop_window(KmInputStream *in) { in->start = in->cursor = in->end = ""; }

static KmStatus open_stream(KmInputStream *in, const KmStreamName *name, bool allow_command) {
  KM_TRY(km_buffer_set(&in->path, name->text, name->length));
  in->type = name->type;
  in->read_size = MIN_CHUNK_BYTES;
  if (name->type == KM_STREAM_COMMAND) {
    KM_TRY(km_command_start(in->path.data, allow_command, STDOUT_FILENO, &in->child, &in->fd));
  } else {
    in->fd =
        name->type == KM_STREAM_FILE ? open(in->path.data, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (in->fd < 0) return KM_FAIL_ERRNO("open");
  }
  in->has_fd = true;
  struct stat info;
  if (fstat(in->fd, &info) != 0) return KM_FAIL_ERRNO("open");
  in->seekable = S_ISREG(info.st_mode);
  in->size = info.st_size;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  in->open_time_ns = km_to_nanoseconds(now);
  in->ctime_ns = km_to_nanoseconds(info.st_ctim);
  in->mtime_ns = km_to_nanoseconds(info.st_mtim);
  if (in->seekable) in->end_offset = lseek(in->fd, 0, SEEK_CUR);
  return KM_OK;
}

bool km_input_can_reuse(const KmInputStream *in, const KmStreamName *name) {
  return in->has_fd && in->type == name->type && in->failure.status == KM_OK &&
         (in->seekable || name->type == KM_STREAM_STANDARD) && in->path.size == name->length &&
         !memcmp(in->path.data, name->text, name->length);
}

KmStatus km_input_open(KmInputStream *in, const KmStreamName *name, bool allow_command) {
  if (km_input_can_reuse(in, name)) {
    return name->type == KM_STREAM_STANDARD ? KM_OK : km_input_seek(in, name->offset);
  }
  km_input_close(in);
  KM_TRY(open_stream(in, name, allow_command));
  return name->offset ? km_input_seek(in, name->offset) : KM_OK;
}

void km_input_open_memory(KmInputStream *in, const void *data, size_t size) {
  const char *bytes = size ? data : "";
  *in = (KmInputStream){bytes, bytes + size, bytes, size, size, .seekable = true, .ended = true};
}

KmStatus km_input_close(KmInputStream *in) {
  if (in->has_fd && in->type != KM_STREAM_STANDARD) {
    close(in->fd);
  } else if (in->has_fd && in->seekable) {
    lseek(in->fd, km_input_tell(in), SEEK_SET); /* the next reader starts where this one stopped */
  }
  if (in->child) km_failure_save(&in->failure, km_command_wait(in->child, true));
  const KmStatus status = km_input_get_status(in);
  km_buffer_free(&in->window);
  km_buffer_free(&in->path);
  *in = (KmInputStream){.interrupt = in->interrupt};
  drop_window(in);
  return status;
}

bool km_input_is_standard_output(const KmInputStream *in) {
  struct stat input, output;
  return in->has_fd && in->seekable && in->fd != STDOUT_FILENO && fstat(in->fd, &input) == 0 &&
         fstat(STDOUT_FILENO, &output) == 0 && input.st_dev == output.st_dev &&
         input.st_ino == output.st_ino;
}

bool km_input_is_interrupted(const KmInputStream *in) {
  return in->interrupt && poll(&(struct pollfd){*in->interrupt, POLLIN}, 1, 0) > 0;
}

static bool wait_for_bytes(const KmInputStream *in) {
  struct pollfd descriptors[] = {{in->fd, POLLIN}, {in->interrupt ? *in->interrupt : -1, POLLIN}};
  while (poll(descriptors, 2, -1) < 0 && errno == EINTR) continue;
  return descriptors[1].revents == 0;
}

/* Reads at least one byte unless the input has ended. */
static size_t read_chunk(KmInputStream *in, char *bytes, size_t max_count) {
  for (bool wait = in->interrupt && !in->seekable; !in->ended; wait = true) {
    if (wait && !wait_for_bytes(in)) break;
    const ssize_t count = read(in->fd, bytes, max_count);
    if (count > 0) {
      in->end_offset += count;
      return count;
    }
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (count < 0) {
      km_failure_save(&in->failure, KM_FAIL_ERRNO("read"));
    } else if (in->child) {
      km_failure_save(&in->failure, km_command_wait(in->child, false));
      in->child = 0;
    }
    break;
  }
  in->ended = true;
  return 0;
}

bool km_input_refill(KmInputStream *in, size_t count) {
  if (in->ended) return false;
  KmBuffer *window = &in->window;
  window->size = in->end - in->cursor;
  if (window->size) memmove(window->data, in->cursor, window->size);
  while (window->size < count && !in->ended) {
    if (km_failure_save(&in->failure, km_buffer_reserve(window, in->read_size)) != KM_OK) {
      in->ended = true;
      break;
    }
    window->size += read_chunk(in, window->data + window->size, in->read_size);
    in->read_size = km_min(2 * in->read_size, MAX_CHUNK_BYTES);
  }
  in->start = in->cursor = window->data ? window->data : "";
  in->end = in->cursor + window->size;
  return window->size >= count;
}

/* A file may have grown since it was opened. */
static bool contains_range(KmInputStream *in, int64_t offset, int64_t count) {
  struct stat info;
  if (count > in->size - offset && in->has_fd && fstat(in->fd, &info) == 0) in->size = info.st_size;
  return count <= in->size - offset;
}

KmStatus km_input_seek(KmInputStream *in, int64_t offset) {
  if (offset <= in->end_offset && in->end_offset - offset <= in->end - in->start) {
    in->cursor = in->end - (in->end_offset - offset);
    return KM_OK;
  }
  if (in->seekable && !contains_range(in, offset, 0)) {
    return KM_FAIL(KM_ERR_FORMAT, "offset %" PRId64 " is past the end, at %" PRId64, offset,
                   in->size);
  }
  if (lseek(in->fd, offset, SEEK_SET) < 0) return KM_FAIL_ERRNO("seek");
  drop_window(in);
  in->end_offset = offset;
  in->read_size = MIN_CHUNK_BYTES;
  in->ended = in->failure.status != KM_OK;
  return KM_OK;
}

void km_input_describe_truncation(const KmInputStream *in) {
  if (km_input_get_status(in) != KM_OK) return;
  km_set_error_message("byte %" PRId64 ": %s", in->end_offset,
                       in->end_offset ? "the data is truncated" : "the file is empty");
}

KmStatus km_input_check_remaining(KmInputStream *in, int64_t count) {
  if (!in->seekable || contains_range(in, km_input_tell(in), count)) return KM_OK;
  return KM_FAIL_AT(in,
                    "the data is truncated: %" PRId64 " bytes are expected, but %" PRId64 " remain",
                    count, in->size - km_input_tell(in));
}

KmStatus km_input_read(KmInputStream *in, void *bytes, size_t count) {
  for (char *out = bytes; count > 0;) {
    size_t read_count;
    if (in->cursor == in->end && count >= MIN_DIRECT_READ_BYTES && in->has_fd) {
      drop_window(in);
      in->read_size = MIN_CHUNK_BYTES; /* the next object is probably large too */
      read_count = read_chunk(in, out, count);
    } else {
      read_count = km_input_has_bytes(in, 1) ? km_min(in->end - in->cursor, count) : 0;
      memcpy(out, in->cursor, read_count);
      in->cursor += read_count;
    }
    if (read_count == 0) return km_input_fail_truncated(in);
    out += read_count;
    count -= read_count;
  }
  return KM_OK;
}

KmStatus km_input_append(KmInputStream *in, KmBuffer *buffer, int64_t count) {
  KM_TRY(km_input_check_remaining(in, count));
  do {
    const size_t chunk_bytes =
        in->seekable ? count : km_min(count, km_max(buffer->size, MAX_CHUNK_BYTES));
    KM_TRY(km_buffer_reserve(buffer, chunk_bytes));
    KM_TRY(km_input_read(in, buffer->data + buffer->size, chunk_bytes));
    buffer->size += chunk_bytes;
    count -= chunk_bytes;
  } while (count > 0);
  buffer->data[buffer->size] = '\0';
  return KM_OK;
}

KmStatus km_input_append_at(const KmInputStream *in, KmBuffer *buffer, int64_t offset,
                            int64_t count) {
  const int64_t distance = in->end_offset - offset;
  if (distance >= count && distance <= in->end - in->start) {
    return km_buffer_append(buffer, in->end - distance, count);
  }
  KM_TRY(km_buffer_reserve(buffer, count));
  while (count > 0) {
    const ssize_t read_count = pread(in->fd, buffer->data + buffer->size, count, offset);
    if (read_count < 0 && errno == EINTR) continue;
    if (read_count < 0) return KM_FAIL_ERRNO("read");
    if (read_count == 0)
      return KM_FAIL(KM_ERR_FORMAT, "byte %" PRId64 ": the data is truncated", offset);
    buffer->size += read_count;
    offset += read_count;
    count -= read_count;
  }
  return KM_OK;
}

KmStatus km_input_skip(KmInputStream *in, int64_t count) {
  KM_TRY(km_input_check_remaining(in, count));
  if (in->seekable) return km_input_seek(in, km_input_tell(in) + count);
  while (count > 0) {
    if (!km_input_has_bytes(in, 1)) return km_input_fail_truncated(in);
    const int64_t chunk_bytes = km_min(in->end - in->cursor, count);
    in->cursor += chunk_bytes;
    count -= chunk_bytes;
  }
  return KM_OK;
}

static int skip_space(KmInputStream *in, bool within_line) {
  for (;;) {
    const int c = km_input_peek(in);
    if (km_is_space(c) && !(within_line && km_ends_line(c))) {
      in->cursor++;
    } else if (c != 0xEF || !km_input_accept(in, "\xEF\xBB\xBF", 3)) {
      return c;
    }
  }
}

int km_input_skip_space(KmInputStream *in) { return skip_space(in, false); }
int km_input_skip_blanks(KmInputStream *in) { return skip_space(in, true); }

bool km_input_skip_line_end(KmInputStream *in) {
  km_input_skip_blanks(in);
  const bool after_return = km_input_accept(in, "\r", 1);
  return km_input_accept(in, "\n", 1) || after_return;
}

KmStatus km_input_measure_word(KmInputStream *in, char stop, size_t *length) {
  size_t size = 0;
  for (; size <= KM_MAX_WORD && km_input_has_bytes(in, size + 1); size++) {
    const char c = in->cursor[size];
    if (km_is_space(c) || c == '\0' || c == stop) break;
  }
  *length = size;
  return size <= KM_MAX_WORD ? KM_OK
                             : KM_FAIL_AT(in, "a word is longer than %d bytes", KM_MAX_WORD);
}
