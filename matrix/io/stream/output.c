#include "matrix/io/stream/output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/inline.h"
#include "matrix/io/stream/command.h"

static KmStatus record_status(KmOutput *out, KmStatus status) {
  if (status == KM_OK) return km_output_get_status(out);
  km_add_error_context(out->type == KM_STREAM_COMMAND ? "|%s" : "%s",
                       out->type == KM_STREAM_STANDARD ? "standard output" : out->name.data);
  km_failure_save(&out->failure, status);
  return km_output_get_status(out);
}

/* Such a path refers to an open descriptor, so its file must not be replaced. */
static bool is_descriptor_path(const char *path) {
  return !strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/dev/std", 8) ||
         !strncmp(path, "/proc/", 6);
}

static KmStatus open_file(KmOutput *out) {
  const char *path = out->name.data;
  struct stat info;
  if (stat(path, &info) != 0 || (S_ISREG(info.st_mode) && !is_descriptor_path(path))) {
    KM_TRY(km_staged_file_open(&out->file, path));
    out->sender.fd = out->file.fd;
    out->sender.starts_writeback = out->is_table || out->file.is_replacement;
    return KM_OK;
  }
  if (S_ISREG(info.st_mode)) out->written = info.st_size; /* an scp's offsets include this */
  out->sender.fd = open(path, O_WRONLY | O_CLOEXEC | O_APPEND);
  return out->sender.fd >= 0 ? KM_OK : KM_FAIL_ERRNO("open");
}

KmStatus km_output_prepare(KmOutput *out, const KmStreamName *name, bool allow_command) {
  KM_TRY(km_buffer_set(&out->name, name->text, name->length));
  KM_TRY(km_buffer_reserve(&out->pending, KM_OUTPUT_BYTES));
  out->type = name->type;
  if (name->type == KM_STREAM_COMMAND)
    return record_status(out, km_command_check_allowed(allow_command));
  out->sender.fd = STDOUT_FILENO;
  if (name->type == KM_STREAM_FILE) KM_TRY(record_status(out, open_file(out)));
  out->has_fd = true;
  return KM_OK;
}

KmStatus km_output_start(KmOutput *out) {
  if (out->type != KM_STREAM_COMMAND) return KM_OK;
  KM_TRY(record_status(
      out, km_command_start(out->name.data, true, STDIN_FILENO, &out->child, &out->sender.fd)));
  out->has_fd = true;
  return KM_OK;
}

KmStatus km_output_open(KmOutput *out, const KmStreamName *name, bool allow_command) {
  KM_TRY(km_output_prepare(out, name, allow_command));
  return km_output_start(out);
}

static KmStatus open_unlinked_file(KmOutput *out) {
  static const char name_template[] = "/.kmat-XXXXXX";
  const char *directory = secure_getenv("TMPDIR");
  if (!directory || !*directory) directory = "/tmp";
  KM_TRY(km_buffer_set(&out->name, directory, strlen(directory)));
  KM_TRY(km_buffer_append(&out->name, name_template, sizeof name_template - 1));
  KM_TRY(km_buffer_reserve(&out->pending, KM_OUTPUT_BYTES));
  out->sender.fd = mkostemp(out->name.data, O_CLOEXEC);
  if (out->sender.fd < 0) return record_status(out, KM_FAIL_ERRNO("create a temporary file"));
  out->has_fd = true;
  unlink(out->name.data);
  return KM_OK;
}

KmStatus km_output_open_spool(KmOutput *spool, const KmOutput *destination) {
  if (!destination->file.path) return open_unlinked_file(spool);
  const KmBuffer *name = &destination->name;
  KM_TRY(km_output_open(spool, &(KmStreamName){KM_STREAM_FILE, name->data, name->size}, false));
  spool->sender.starts_writeback = false;
  return KM_OK;
}

KmStatus km_output_copy_spooled(KmOutput *out, const KmOutput *spool, int64_t offset,
                                int64_t count) {
  for (const int64_t end = offset + count; offset < end && out->failure.status == KM_OK;) {
    const size_t size = km_min(end - offset, KM_OUTPUT_BYTES);
    char *buffer = km_output_reserve(out, size);
    const ssize_t read_count = TEMP_FAILURE_RETRY(pread(spool->sender.fd, buffer, size, offset));
    if (read_count == 0) errno = ENODATA;
    if (read_count <= 0) return KM_FAIL_ERRNO("read a temporary file");
    km_output_advance(out, buffer + read_count);
    offset += read_count;
  }
  return KM_OK;
}

KmStatus km_output_install(KmOutput *out) {
  return out->file.path ? record_status(out, km_staged_file_install(&out->file)) : KM_OK;
}

static void send_now(KmOutput *out, const char *bytes, size_t count) {
  if (record_status(out, km_sender_wait(&out->sender)) == KM_OK) {
    record_status(out, km_sender_send(&out->sender, bytes, count));
  }
  out->written += count;
}

void km_output_flush(KmOutput *out) {
  send_now(out, out->pending.data, out->pending.size);
  out->pending.size = 0;
}

void km_output_spill(KmOutput *out) {
  if (!out->is_asynchronous || out->failure.status != KM_OK) {
    km_output_flush(out);
    return;
  }
  out->written += out->pending.size;
  record_status(out, km_sender_enqueue(&out->sender, &out->pending));
  out->pending.size = 0;
}

void km_output_write(KmOutput *out, const void *bytes, size_t count) {
  if (count > KM_OUTPUT_BYTES) {
    km_output_flush(out);
    send_now(out, bytes, count);
  } else if (count > 0) {
    memcpy(km_output_reserve(out, count), bytes, count);
    out->pending.size += count;
  }
}

KmStatus km_output_finish(KmOutput *out) {
  if (!out->has_fd) return km_output_get_status(out);
  km_output_flush(out);
  out->has_fd = false;
  if (out->file.path) {
    KM_TRY(km_output_get_status(out));
    return record_status(out, km_staged_file_finish(&out->file, out->is_table));
  }
  if (out->type != KM_STREAM_STANDARD && close(out->sender.fd) != 0) {
    record_status(out, KM_FAIL_ERRNO("write"));
  }
  if (out->child) {
    const KmStatus status = km_command_wait(out->child, false);
    if (status != KM_OK)
      out->failure.status = KM_OK; /* the exit status is more informative than "Broken pipe" */
    record_status(out, status);
  }
  return km_output_get_status(out);
}

KmStatus km_output_commit(KmOutput *out) {
  return out->file.path ? record_status(out, km_staged_file_commit(&out->file)) : KM_OK;
}

void km_output_free(KmOutput *out) {
  KmFailure caller_error = {0}; /* preserves the caller's pending message */
  km_failure_save(&caller_error, KM_ERR_IO);
  if (!out->file.path) km_output_finish(out);
  km_sender_free(&out->sender);
  km_staged_file_close(&out->file);
  km_buffer_free(&out->pending);
  km_buffer_free(&out->name);
  *out = (KmOutput){0};
  km_failure_restore(&caller_error);
}
