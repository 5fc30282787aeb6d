/* Runs a program of the build as a user would, with no shell. */
#ifndef KM_TESTS_SUPPORT_PROGRAM_H
#define KM_TESTS_SUPPORT_PROGRAM_H

#include "tests/support/harness.h"

/* `out` and `err` are valid until the next run. */
typedef struct ProcessResult {
  int status;
  const char *out, *err;
} ProcessResult;

/* `input` is the program's stdin; `argv` ends with NULL. A crash fails the test. */
ProcessResult spawn_program(const char *input, const char *const *argv);

#define RUN_WITH_STDIN(input, ...) \
  spawn_program((input), (const char *const[]){__VA_ARGS__, nullptr})
#define RUN(...) RUN_WITH_STDIN("", __VA_ARGS__)

#define ck_exits(outcome, expected)                                          \
  do {                                                                       \
    const ProcessResult process_result = (outcome);                          \
    ck_assert_msg(process_result.status == (expected), "status %d: %.2000s", \
                  process_result.status, process_result.err);                \
  } while (0)

#endif
