#include "matrix/io/table/stale_scp.h"

#include <sys/stat.h>

/* A commit moves the old scp away, or a command truncates it, before the archive is replaced. Both
 * files must have changed: programs remove temporary scp files, and append to tables that are being
 * read. */
KmArchiveState km_get_archive_state(const KmInputStream *scp, const KmInputStream *archive) {
  if (!scp->has_fd || !scp->seekable || !archive->seekable || archive->ctime_ns < scp->ctime_ns)
    return KM_ARCHIVE_CURRENT;
  struct stat info;
  if (fstat(scp->fd, &info) == 0 && info.st_nlink > 0) {
    /* The scp was either rewritten or extended. A rename changes only its ctime. */
    if (km_to_nanoseconds(info.st_mtim) != scp->mtime_ns || info.st_size != scp->size)
      return KM_ARCHIVE_UNCERTAIN;
    if (km_to_nanoseconds(info.st_ctim) == scp->ctime_ns) return KM_ARCHIVE_CURRENT;
  }
  return archive->ctime_ns > scp->open_time_ns ? KM_ARCHIVE_REPLACED : KM_ARCHIVE_UNCERTAIN;
}

static bool follows_key(const KmInputStream *archive, const KmBuffer *key) {
  const int64_t length = (int64_t)key->size + 1, start = km_input_tell(archive) - length;
  KmBuffer bytes = {0};
  const bool matches = start >= 0 && km_input_append_at(archive, &bytes, start, length) == KM_OK &&
                       !memcmp(bytes.data, key->data, key->size) &&
                       km_is_space(bytes.data[key->size]);
  km_buffer_free(&bytes);
  return matches;
}

KmStatus km_check_archive_offset(const KmInputStream *archive, KmArchiveState state,
                                 const KmBuffer *key) {
  if (state == KM_ARCHIVE_UNCERTAIN && follows_key(archive, key)) return KM_OK;
  return KM_FAIL(
      KM_ERR_IO,
      "the archive and the scp were replaced after the scp was opened; open the table again");
}
