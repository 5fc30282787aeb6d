#include "tests/support/program.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int STREAM_COUNT = 3;
constexpr int MAX_OUTPUT_BYTES = 1 << 20;

ProcessResult spawn_program(const char *input, const char *const *argv) {
  FILE *streams[STREAM_COUNT];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < STREAM_COUNT; i++) {
    streams[i] = tmpfile();
    ck_assert_ptr_nonnull(streams[i]);
    posix_spawn_file_actions_adddup2(&actions, fileno(streams[i]), i);
  }
  fputs(input, streams[STDIN_FILENO]);
  ck_assert_int_eq(fseek(streams[STDIN_FILENO], 0, SEEK_SET), 0);

  pid_t child;
  int status;
  ck_assert_int_eq(posix_spawn(&child, argv[0], &actions, nullptr, (char *const *)argv, environ),
                   0);
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  posix_spawn_file_actions_destroy(&actions);

  static char texts[STREAM_COUNT][MAX_OUTPUT_BYTES];
  for (int i = 0; i < STREAM_COUNT; i++) {
    ck_assert_int_eq(fseek(streams[i], 0, SEEK_SET), 0);
    texts[i][fread(texts[i], 1, MAX_OUTPUT_BYTES - 1, streams[i])] = '\0';
    fclose(streams[i]);
  }
  ck_assert_msg(WIFEXITED(status), "%s crashed: %.2000s", argv[0], texts[STDERR_FILENO]);
  return (ProcessResult){WEXITSTATUS(status), texts[STDOUT_FILENO], texts[STDERR_FILENO]};
}
