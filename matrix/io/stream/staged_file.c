#include "matrix/io/stream/staged_file.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "matrix/io/stream/failure.h"
#include "matrix/io/stream/permissions.h"

constexpr int MAX_SYMLINK_DEPTH = 40;

/* Longer than PATH_MAX, so that a system call rejects a truncated path. */
typedef struct Path {
  char text[PATH_MAX + 1];
} Path;

KM_PRINTF(1) static Path format_path(const char *format, ...) {
  Path path;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(path.text, sizeof path.text, format, arguments);
  va_end(arguments);
  return path;
}

static const char *get_basename(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static Path get_sibling_path(const char *path, const char *name) {
  return format_path("%.*s%s", (int)(get_basename(path) - path), path, name);
}

static Path get_temp_path(const KmStagedFile *file, uint64_t id) {
  return get_sibling_path(file->path, format_path(".kmat-%016" PRIx64, id).text);
}

static Path get_descriptor_path(int fd) { return format_path("/proc/self/fd/%d", fd); }

/* Nonzero, and distinct between the processes and hosts that share a directory. */
static uint64_t generate_temp_id(void) {
  uint64_t id;
  if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    id = (uint64_t)gettid() << 40 ^ (uint64_t)now.tv_sec << 31 ^ (uint64_t)now.tv_nsec << 1;
  }
  return id | 1;
}

/* Like realpath, but the last component, or the target of a symbolic link, need not exist. */
static KmStatus resolve_path(const char *name, char **resolved) {
  Path path = format_path("%s", name);
  char buffer[PATH_MAX];
  for (int depth = 0; depth < MAX_SYMLINK_DEPTH; depth++) {
    const ssize_t length = readlink(path.text, buffer, sizeof buffer - 1);
    if (length < 0) break;
    buffer[length] = '\0';
    path = buffer[0] == '/' ? format_path("%s", buffer) : get_sibling_path(path.text, buffer);
  }
  if (!realpath(get_sibling_path(path.text, ".").text, buffer)) return KM_FAIL_ERRNO("open");
  *resolved = strdup(format_path("%s/%s", buffer[1] ? buffer : "", get_basename(path.text)).text);
  return *resolved ? KM_OK : KM_FAIL(KM_ERR_MEMORY, "cannot allocate a path");
}

static bool is_file_at_path(int fd, const char *path) {
  struct stat opened, named;
  return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

static KmStatus create_temp_file(KmStagedFile *file, mode_t mode) {
  file->fd = open(get_sibling_path(file->path, ".").text, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  if (file->fd >= 0) {
    /* Linking the file later requires /proc. */
    if (is_file_at_path(file->fd, get_descriptor_path(file->fd).text)) return KM_OK;
    close(file->fd);
  }
  const uint64_t id = generate_temp_id();
  file->fd = open(get_temp_path(file, id).text, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
  if (file->fd < 0) return KM_FAIL_ERRNO("create a file in its directory");
  file->temp_id = id;
  return KM_OK;
}

static KmStatus inherit_permissions(KmStagedFile *file) {
  struct stat info;
  file->is_replacement = stat(file->path, &info) == 0 && S_ISREG(info.st_mode);
  return file->is_replacement ? km_copy_permissions(file->fd, file->path, &info) : KM_OK;
}

KmStatus km_staged_file_open(KmStagedFile *file, const char *name) {
  const bool exists = faccessat(AT_FDCWD, name, W_OK, AT_EACCESS) == 0;
  if (!exists && errno != ENOENT) return KM_FAIL_ERRNO("open");
  *file = (KmStagedFile){.fd = -1, .owner_pid = getpid()};
  KM_TRY(resolve_path(name, &file->path));
  KM_TRY(create_temp_file(file, exists ? S_IRUSR | S_IWUSR : DEFFILEMODE));
  return exists ? inherit_permissions(file) : KM_OK;
}

/* EINVAL and ENOTSUP mean that the file system has no sync operation. */
static bool sync_descriptor(int fd) {
  return TEMP_FAILURE_RETRY(fsync(fd)) == 0 || errno == EINVAL || errno == ENOTSUP;
}

/* Makes the changes to the directory's entries durable before any later change. */
static KmStatus sync_directory(const KmStagedFile *file) {
  const int fd = open(get_sibling_path(file->path, ".").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  /* A directory without read permission cannot be synced. */
  if (fd < 0) return errno == EACCES ? KM_OK : KM_FAIL_ERRNO("open its directory");
  const KmStatus status = sync_descriptor(fd) ? KM_OK : KM_FAIL_ERRNO("sync its directory");
  close(fd);
  return status;
}

KmStatus km_staged_file_finish(KmStagedFile *file, bool must_sync) {
  /* The file at `path` may have appeared, or changed its permissions, since the open. */
  if (!file->is_installed) KM_TRY(inherit_permissions(file));
  if (must_sync || file->is_replacement) {
    return sync_descriptor(file->fd) ? KM_OK : KM_FAIL_ERRNO("sync");
  }
  /* NFS reports write errors when a descriptor is closed, and `fd` must stay open. */
  const int duplicate = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
  const bool is_flushed = duplicate >= 0 ? close(duplicate) == 0 : sync_descriptor(file->fd);
  return is_flushed ? KM_OK : KM_FAIL_ERRNO("write");
}

static bool link_descriptor(int fd, const char *path) {
  return linkat(AT_FDCWD, get_descriptor_path(fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static void remove_temp_name(const KmStagedFile *file, uint64_t *id) {
  if (*id) unlink(get_temp_path(file, *id).text);
  *id = 0;
}

KmStatus km_staged_file_install(KmStagedFile *file) {
  if (file->is_installed) return KM_OK;
  if (!file->temp_id) {
    file->is_installed = link_descriptor(file->fd, file->path);
    if (file->is_installed) return KM_OK;
    /* linkat cannot replace a file, and rename needs a name. */
    const uint64_t id = generate_temp_id();
    if (errno != EEXIST || !link_descriptor(file->fd, get_temp_path(file, id).text)) {
      return KM_FAIL_ERRNO("link the file into its directory");
    }
    file->temp_id = id;
  }
  file->is_installed = rename(get_temp_path(file, file->temp_id).text, file->path) == 0;
  const KmStatus status = file->is_installed ? KM_OK : KM_FAIL_ERRNO("replace");
  if (file->is_installed) file->temp_id = 0;
  remove_temp_name(file, &file->temp_id);
  return status;
}

/* Delays this thread's signals until a commit has removed its temporary names. Returns the previous
 * mask. */
static sigset_t block_signals(void) {
  sigset_t all, previous_mask;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &previous_mask);
  return previous_mask;
}

KmStatus km_staged_file_commit(KmStagedFile *file) {
  const sigset_t previous_mask = block_signals();
  const KmStatus status = km_staged_file_install(file);
  file->is_committed = status == KM_OK;
  pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
  return status;
}

/* Gives the file at `path` a temporary name. With `keep_path`, it also stays at `path` if the file
 * system supports hard links. */
static KmStatus create_backup(KmStagedFile *file, bool keep_path) {
  struct stat info;
  if (lstat(file->path, &info) == 0 && S_ISDIR(info.st_mode)) {
    return KM_FAIL(KM_ERR_IO, "cannot replace a directory");
  }
  const uint64_t id = generate_temp_id();
  const Path backup = get_temp_path(file, id);
  if ((keep_path && link(file->path, backup.text) == 0) || rename(file->path, backup.text) == 0) {
    file->backup_id = id;
    return KM_OK;
  }
  return errno == ENOENT ? KM_OK : KM_FAIL_ERRNO("replace");
}

/* Undoes create_backup and km_staged_file_install. */
static bool restore_backup(KmStagedFile *file) {
  if (!file->backup_id) return !file->is_installed || unlink(file->path) == 0;
  if (rename(get_temp_path(file, file->backup_id).text, file->path) != 0) return false;
  remove_temp_name(file, &file->backup_id); /* rename keeps both links to one file */
  return true;
}

static void report_backup(const KmStagedFile *file) {
  if (!file->backup_id) return;
  km_set_error_message("%s; the previous %s remains as %s", km_get_pending_message(),
                       get_basename(file->path), get_temp_path(file, file->backup_id).text);
}

static KmStatus add_path_context(const KmStagedFile *file, KmStatus status) {
  if (status != KM_OK) km_add_error_context("%s", file->path);
  return status;
}

/* The index is absent from before the archive changes until after it has changed. */
static KmStatus install_pair(KmStagedFile *archive, KmStagedFile *index) {
  KM_TRY(add_path_context(index, create_backup(index, false)));
  if (index->backup_id) KM_TRY(add_path_context(index, sync_directory(index)));
  KM_TRY(add_path_context(archive, create_backup(archive, true)));
  KM_TRY(add_path_context(archive, km_staged_file_install(archive)));
  KM_TRY(add_path_context(archive, sync_directory(archive)));
  return add_path_context(index, km_staged_file_install(index));
}

static void roll_back_pair(KmStagedFile *archive, KmStagedFile *index) {
  KmFailure failure = {0};
  km_failure_save(&failure, KM_ERR_IO);
  const bool has_archive_changed = archive->is_installed;
  if (restore_backup(archive)) {
    if (has_archive_changed) sync_directory(archive);
    restore_backup(index);
  }
  km_failure_restore(&failure);
  report_backup(archive);
  report_backup(index);
}

static Path get_lock_path(const KmStagedFile *file) {
  uint64_t hash = 0;
  for (const char *c = get_basename(file->path); *c; c++) hash = hash * 257 + (unsigned char)*c;
  return get_sibling_path(file->path, format_path(".kmat-lock-%016" PRIx64, hash).text);
}

/* Returns the locked descriptor, or -1 if the file system has no locks. */
static int acquire_lock(const char *path) {
  for (;;) {
    const int fd = open(path, O_CREAT | O_RDWR | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    if (fd < 0) return -1;
    const bool is_locked = TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0;
    /* The previous owner unlinks the file before it unlocks it. */
    if (is_locked && is_file_at_path(fd, path)) return fd;
    close(fd);
    if (!is_locked) {
      unlink(path);
      return -1;
    }
  }
}

static void release_lock(int fd, const char *path) {
  if (fd < 0) return;
  unlink(path);
  flock(fd, LOCK_UN); /* a forked child may share the descriptor */
  close(fd);
}

KmStatus km_staged_file_commit_pair(KmStagedFile *archive, KmStagedFile *index) {
  if (archive->is_installed && index->is_installed) {
    archive->is_committed = index->is_committed = true;
    return KM_OK;
  }
  const sigset_t previous_mask = block_signals();
  const Path lock_path = get_lock_path(archive);
  const int lock_fd = acquire_lock(lock_path.text);
  const KmStatus status = install_pair(archive, index);
  if (status != KM_OK) roll_back_pair(archive, index);
  release_lock(lock_fd, lock_path.text);
  if (status == KM_OK) {
    remove_temp_name(archive, &archive->backup_id);
    remove_temp_name(index, &index->backup_id);
  }
  /* After a failed rollback the new archive may be the only one at its path, so it stays. */
  archive->is_committed = index->is_committed = true;
  pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
  return status;
}

void km_staged_file_close(KmStagedFile *file) {
  if (!file->path) return;
  const bool is_owner = file->owner_pid == getpid();
  /* Another writer may have replaced an installed file. */
  const bool must_unlink = is_owner && file->is_installed && !file->is_committed &&
                           is_file_at_path(file->fd, file->path);
  if (file->fd >= 0) close(file->fd);
  if (must_unlink) unlink(file->path);
  if (is_owner) remove_temp_name(file, &file->temp_id);
  free(file->path);
  *file = (KmStagedFile){0};
}
