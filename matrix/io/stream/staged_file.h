/* A temporary file that atomically takes its final path when it is committed. Where the file system
 * supports O_TMPFILE it has no name until then, so a killed process leaves nothing behind. */
#ifndef KM_MATRIX_IO_STREAM_STAGED_FILE_H
#define KM_MATRIX_IO_STREAM_STAGED_FILE_H

#include <kmat/status.h>
#include <sys/types.h>

/* A zeroed struct is closed. */
typedef struct KmStagedFile {
  char *path; /* the final path: absolute, with symbolic links resolved */
  int fd;
  pid_t owner_pid;             /* a forked child must not remove its parent's files */
  uint64_t temp_id, backup_id; /* identify the names ".kmat-ID" beside `path`; 0 if absent */
  bool is_replacement;         /* another file is at `path` */
  bool is_installed;           /* this file has been given the name `path` */
  bool is_committed;
} KmStagedFile;

/* `name` must be a regular file or not exist. */
KmStatus km_staged_file_open(KmStagedFile *file, const char *name);
/* Gives a new file its final path before it is complete. Closing without a commit removes it. */
KmStatus km_staged_file_install(KmStagedFile *file);
/* Call after the last write. Syncs the data if `must_sync` is set or the file is a replacement. */
KmStatus km_staged_file_finish(KmStagedFile *file, bool must_sync);
KmStatus km_staged_file_commit(KmStagedFile *file);
/* Commits both files, or restores both. At no point does an index exist beside the archive of
 * another commit. The error message includes the path. */
KmStatus km_staged_file_commit_pair(KmStagedFile *archive, KmStagedFile *index);
/* Removes the file unless it was committed. */
void km_staged_file_close(KmStagedFile *file);

#endif
