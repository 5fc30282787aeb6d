#include "matrix/io/archive_index.h"

#include "matrix/io/format/numbers.h"
#include "matrix/io/stream/command.h"

KmStatus km_archive_index_open(KmArchiveIndex *index, const KmStreamName *name, KmOutput *archive,
                               bool allow_command, bool flushes_entries) {
  KmOutput *lines = &index->lines;
  lines->is_table = true;
  KM_TRY(km_output_prepare(lines, name, allow_command));
  if (archive->file.path && lines->file.path && !strcmp(archive->file.path, lines->file.path)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s: the archive and the scp are one file", lines->name.data);
  }
  if (flushes_entries && !archive->file.is_replacement && !lines->file.is_replacement) {
    KM_TRY(km_output_install(archive));
    KM_TRY(km_output_install(lines));
    return km_output_start(lines);
  }
  if (lines->file.path || !archive->file.path) return km_output_start(lines);
  index->stream = *lines;
  *lines = (KmOutput){0};
  return km_output_open_spool(lines, archive);
}

void km_archive_index_append(KmArchiveIndex *index, const char *key, const KmOutput *archive) {
  KmOutput *lines = &index->lines;
  km_output_write_text(lines, key);
  km_output_write_text(lines, " ");
  km_output_write_text(lines, archive->name.data);
  km_output_write_text(lines, ":");
  char *digits = km_output_reserve(lines, KM_MAX_NUMBER_BYTES);
  km_output_advance(lines, km_print_int(digits, km_output_tell(archive)));
  km_output_write_text(lines, "\n");
}

/* Sends the spooled bytes from the stream's current offset up to `end_offset`. */
static KmStatus send_spooled_bytes(KmArchiveIndex *index, int64_t end_offset) {
  KmOutput *stream = &index->stream;
  const int64_t offset = km_output_tell(stream);
  KM_TRY(km_output_copy_spooled(stream, &index->lines, offset, end_offset - offset));
  km_output_flush(stream);
  /* Finishing reports a command's exit status in preference to a broken pipe. */
  return km_output_get_status(stream) == KM_OK ? KM_OK : km_output_finish(stream);
}

/* The archive is replaced after the stream has accepted the first byte, which is not yet a line. By
 * then a command such as "sort > a.scp" has truncated the previous scp, and one that cannot run has
 * failed. */
static KmStatus commit_with_stream(KmArchiveIndex *index, KmOutput *archive) {
  KmOutput *stream = &index->stream;
  km_output_flush(&index->lines);
  KM_TRY(km_output_get_status(&index->lines));
  KM_TRY(km_output_start(stream));
  const int64_t size = km_output_tell(&index->lines);
  if (size == 0) {
    KM_TRY(km_output_finish(stream));
    return km_output_commit(archive);
  }
  KM_TRY(send_spooled_bytes(index, 1));
  if (stream->child && !km_command_wait_until_read(stream->sender.fd)) {
    KM_TRY(km_output_finish(stream));
    return KM_FAIL(KM_ERR_IO, "|%s: the command exited without reading the scp", stream->name.data);
  }
  KM_TRY(km_output_commit(archive));
  KmStatus status = send_spooled_bytes(index, size);
  if (status == KM_OK) status = km_output_finish(stream);
  if (status == KM_OK) return KM_OK;
  /* Restoring the previous archive would invalidate the lines that were delivered. */
  return KM_FAIL(status, "%s; the archive %s was written", km_get_pending_message(),
                 archive->name.data);
}

KmStatus km_archive_index_commit(KmArchiveIndex *index, KmOutput *archive) {
  KmOutput *lines = &index->lines;
  if (index->stream.name.data) return commit_with_stream(index, archive);
  KM_TRY(km_output_finish(lines));
  if (archive->file.path && lines->file.path) {
    return km_staged_file_commit_pair(&archive->file, &lines->file);
  }
  KM_TRY(km_output_commit(archive));
  return km_output_commit(lines);
}

void km_archive_index_free(KmArchiveIndex *index) {
  km_output_free(&index->lines);
  km_output_free(&index->stream);
}
