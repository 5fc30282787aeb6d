#include "tests/commit/support.h"

#include <fcntl.h>
#include <glob.h>

constexpr int ENTRY_COUNT = 3;

static const KmWriteOptions allow_commands = {.flags = KM_ALLOW_COMMANDS};

static void set_up_test(void) {
  faults = (Faults){0};
  enter_test_directory();
}

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, set_up_test, leave_test_directory);
  add_error_tests(tests);
  if (on_gpu()) return;
  add_command_tests(tests);
  add_interruption_tests(tests);
  add_permission_tests(tests);
  add_reader_tests(tests);
}

KmWriter *open_table(const char *specifier) {
  KmWriter *writer;
  ck_ok(km_writer_open_table(&writer, specifier, &allow_commands));
  return writer;
}

KmStatus write_version(const char *specifier, const char *name) {
  KmWriter *writer;
  const KmStatus status = km_writer_open_table(&writer, specifier, &allow_commands);
  if (status != KM_OK) return status;
  for (int i = 0; i < ENTRY_COUNT; i++) {
    char key[32];
    snprintf(key, sizeof key, "%s%d", name, i);
    if (km_write_word(writer, key, name) != KM_OK) break;
  }
  return km_writer_close(writer);
}

const char *read_version(const char *specifier) {
  static char name[32];
  KmReader *reader;
  if (km_reader_open_table(&reader, specifier, KM_KIND_WORD, 0) != KM_OK) return "unreadable";
  int entry_count = 0;
  for (const char *key, *word; (key = km_reader_next(reader)); entry_count++) {
    if (km_read_word(reader, &word) != KM_OK) break;
    snprintf(name, sizeof name, "%.*s", (int)strlen(key) - 1, key);
    ck_assert_str_eq(word, name);
  }
  if (km_reader_close(reader) != KM_OK) return "unreadable";
  ck_assert_int_eq(entry_count, ENTRY_COUNT);
  return name;
}

int count_files(const char *pattern) {
  glob_t matches;
  if (glob(pattern, 0, nullptr, &matches) != 0) return 0;
  const int count = (int)matches.gl_pathc;
  globfree(&matches);
  return count;
}

bool supports_tmpfile(void) {
  const int fd = open(".", O_TMPFILE | O_RDWR, 0600);
  return fd >= 0 && close(fd) == 0;
}
