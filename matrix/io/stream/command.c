#include "matrix/io/stream/command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "matrix/io/stream/failure.h"

/* A shell reports only the last stage of a pipeline. These bash traps exit with the status of the
 * rightmost stage that failed, unless that is 141: SIGPIPE, as in "cat a | head". The option
 * pipefail has no such exception, and would change the branch that "cat a | head && b" takes. */
static const char pipeline_prelude[] =
    "kmat_check_pipeline() { local status failure=0; "
    "for status; do ((status == 0)) || failure=$status; done; "
    "((status != 0 || failure == 0 || failure == 141)) || exit $failure; }; "
    "kmat_trap='kmat_check_pipeline \"${PIPESTATUS[@]}\"'; kmat_subshell=; set -o functrace; "
    "trap \"$kmat_trap\"'; [[ $kmat_subshell == $BASH_SUBSHELL ]] || "
    "{ kmat_subshell=$BASH_SUBSHELL; trap \"$kmat_trap\" EXIT; }' DEBUG; ";

/* dash's echo interprets backslashes, and bash's does so only with xpg_echo. */
static bool is_default_shell_dash(void) {
  char path[PATH_MAX];
  return realpath("/bin/sh", path) && !strcmp(strrchr(path, '/'), "/dash");
}

/* Returns an errno value. */
static int spawn_shell(const char *command, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, pid_t *child) {
  char *arguments[] = {"sh", "-c", (char *)command, nullptr};
  if (!strchr(command, '|') || access("/bin/bash", X_OK) != 0) {
    return posix_spawn(child, "/bin/sh", actions, attributes, arguments, environ);
  }
  const char *options = is_default_shell_dash() ? "shopt -s xpg_echo; " : "";
  if (asprintf(&arguments[2], "%s%s%s", options, pipeline_prelude, command) < 0) return ENOMEM;
  /* Under the name "sh", bash runs in POSIX mode and reads no startup file. */
  const int error = posix_spawn(child, "/bin/bash", actions, attributes, arguments, environ);
  free(arguments[2]);
  return error;
}

/* Returns an errno value. Unlike popen, this gives the command the default SIGPIPE even when the
 * host program ignores it, so that a command ends when its reader does. */
static int spawn_command(const char *command, int pipe_end, int child_fd, pid_t *child) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  sigset_t no_signals, broken_pipe;
  sigemptyset(&no_signals);
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setsigdefault(&attributes, &broken_pipe);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  int error = posix_spawn_file_actions_adddup2(&actions, pipe_end, child_fd);
  if (!error) error = spawn_shell(command, &actions, &attributes, child);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

KmStatus km_command_check_allowed(bool allowed) {
  return allowed ? KM_OK : KM_FAIL(KM_ERR_UNSUPPORTED, "shell commands are not allowed here");
}

KmStatus km_command_start(const char *command, bool allowed, int child_fd, pid_t *child, int *fd) {
  KM_TRY(km_command_check_allowed(allowed));
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return KM_FAIL_ERRNO("create a pipe");
  const int child_end = ends[child_fd == STDOUT_FILENO],
            parent_end = ends[child_fd != STDOUT_FILENO];
  const int error = spawn_command(command, child_end, child_fd, child);
  close(child_end);
  if (error) {
    close(parent_end);
    *child = 0;
    errno = error;
    return KM_FAIL_ERRNO("start the command");
  }
  *fd = parent_end;
  return KM_OK;
}

bool km_command_wait_until_read(int fd) {
  /* poll has no event for an empty pipe; it reports POLLERR once the read end is closed. */
  constexpr int POLL_INTERVAL_MS = 1;
  for (bool is_closed = false;; is_closed = poll(&(struct pollfd){fd}, 1, POLL_INTERVAL_MS) > 0) {
    int unread_bytes;
    if (ioctl(fd, FIONREAD, &unread_bytes) != 0 || unread_bytes == 0) return true;
    if (is_closed) return false;
  }
}

KmStatus km_command_wait(pid_t child, bool abandoned) {
  int status;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return KM_FAIL_ERRNO("wait for the command");
  }
  if (WIFSIGNALED(status)) {
    if (abandoned && WTERMSIG(status) == SIGPIPE) return KM_OK;
    return KM_FAIL(KM_ERR_IO, "the command was terminated by signal %d", WTERMSIG(status));
  }
  const int code = WEXITSTATUS(status);
  if (code == 0 || (abandoned && code == 128 + SIGPIPE)) return KM_OK;
  return KM_FAIL(KM_ERR_IO, "the command exited with status %d", code);
}
