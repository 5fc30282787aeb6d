#undef _FORTIFY_SOURCE /* it defines open inline */
#include "tests/commit/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INTERPOSED [[gnu::visibility("default")]]

Faults faults;

static int fail_with(int error) {
  errno = error;
  return -1;
}

/* Returns true if the call must fail. */
static bool inject_fault(void) {
  if (!faults.call_index) return false;
  const int distance = ++faults.call_count - faults.call_index;
  if (distance < 0 || (distance > 0 && !faults.is_persistent)) return false;
  if (faults.signal_number) raise(faults.signal_number);
  return !faults.signal_number;
}

static int record_call(char letter, long result) {
  const size_t length = strlen(faults.trace);
  if (result == 0 && length + 1 < sizeof faults.trace) faults.trace[length] = letter;
  return (int)result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
INTERPOSED int open(const char *path, int flags, ...) {
  const bool is_tmpfile = (flags & O_TMPFILE) == O_TMPFILE;
  if (is_tmpfile && faults.lacks_tmpfile) return fail_with(EOPNOTSUPP);
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = is_tmpfile || flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
  va_end(arguments);
  return openat(AT_FDCWD, path, flags, mode);
}

/* The tests check the order of the calls, so they need not wait for a disk. */
INTERPOSED int fsync(int fd) {
  if (inject_fault()) return fail_with(EIO);
  struct stat info = {0};
  const int result = fstat(fd, &info);
  return record_call(S_ISDIR(info.st_mode) ? 'd' : 's', result);
}

INTERPOSED int linkat(int from_directory, const char *from, int to_directory, const char *to,
                      int flags) {
  if (faults.lacks_hard_links) return fail_with(EPERM);
  if (inject_fault()) return fail_with(EIO);
  return record_call('l', syscall(SYS_linkat, from_directory, from, to_directory, to, flags));
}

INTERPOSED int link(const char *from, const char *to) {
  return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

INTERPOSED int rename(const char *from, const char *to) {
  if (inject_fault()) return fail_with(EIO);
  return record_call('r', renameat(AT_FDCWD, from, AT_FDCWD, to));
}

INTERPOSED int fchown(int fd, uid_t owner, gid_t group) {
  return faults.rejects_chown ? fail_with(EPERM) : fchownat(fd, "", owner, group, AT_EMPTY_PATH);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
