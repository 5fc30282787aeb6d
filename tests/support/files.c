#include "tests/support/files.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char build_directory[PATH_MAX], test_directory[PATH_MAX];
static char *file_buffers[512];
static int file_buffer_count;

void enter_test_directory(void) {
  ck_assert(getcwd(build_directory, sizeof build_directory));
  snprintf(test_directory, sizeof test_directory, "%s/kmat-test-XXXXXX",
           getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  ck_assert(mkdtemp(test_directory) && chdir(test_directory) == 0);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
  (void)info, (void)type, (void)walk;
  return remove(path);
}

void leave_test_directory(void) {
  while (file_buffer_count > 0) free(file_buffers[--file_buffer_count]);
  ck_assert(chdir(build_directory) == 0 &&
            nftw(test_directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

Bytes read_test_file(const char *path) {
  struct stat info = {0};
  ck_assert_msg(stat(path, &info) == 0, "no file %s", path);
  ck_assert_int_lt(file_buffer_count, sizeof file_buffers / sizeof *file_buffers);
  const Bytes bytes = {file_buffers[file_buffer_count++] = calloc(info.st_size + 1, 1),
                       info.st_size};
  FILE *file = fopen(path, "rb");
  ck_assert(file && fread(bytes.data, 1, bytes.size, file) == bytes.size && fclose(file) == 0);
  return bytes;
}

void write_test_file(const char *path, const void *data, size_t size) {
  remove(path);
  FILE *file = fopen(path, "wb");
  ck_assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

void ck_same_files(const char *a, const char *b) {
  const Bytes first = read_test_file(a), second = read_test_file(b);
  ck_assert_msg(first.size == second.size && !memcmp(first.data, second.data, first.size),
                "%s and %s differ", a, b);
}

int run_program(const char *command) {
  ck_assert(setenv("BUILD", build_directory, 1) == 0 && setenv("COMMAND", command, 1) == 0);
  const char *script = "PATH=$BUILD/bin/tools:$BUILD/examples:$PATH; eval \"$COMMAND\" >out 2>err";
  const int status = system(script);  // NOLINT(cert-env33-c)
  ck_assert(WIFEXITED(status));
  return WEXITSTATUS(status);
}
