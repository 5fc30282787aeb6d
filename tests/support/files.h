/* For tests that write files and run programs. */
#ifndef KM_TESTS_SUPPORT_FILES_H
#define KM_TESTS_SUPPORT_FILES_H

#include "tests/support/harness.h"

/* A fixture that runs each test in its own empty temporary directory. */
void enter_test_directory(void);
void leave_test_directory(void);

typedef struct Bytes {
  char *data;
  size_t size;
} Bytes;

/* Returns the file's bytes with a terminating NUL. They are valid until the test ends. */
Bytes read_test_file(const char *path);
void write_test_file(const char *path, const void *data, size_t size);
static inline void write_test_text(const char *path, const char *text) {
  write_test_file(path, text, strlen(text));
}
void ck_same_files(const char *a, const char *b);

#define ck_contains(text, substring)                                                      \
  do {                                                                                    \
    const char *searched_text = (text);                                                   \
    ck_assert_msg(strstr(searched_text, (substring)), "no \"%s\" in: %.2000s", substring, \
                  searched_text);                                                         \
  } while (0)

/* Runs a shell command with the programs on PATH, and its output in "out" and "err". */
int run_program(const char *command);

#endif
