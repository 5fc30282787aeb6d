/* Every public function on matrices, vectors or arrays has a row, or a test that names it. */
#include <ctype.h>
#include <glob.h>
#include <stdlib.h>

#include "tests/ops/driver/test_driver.h"
#include "tests/ops/tests.h"

/* Returns the concatenated contents of the files that match `pattern`. */
static char *read_matching_files(const char *pattern) {
  glob_t found;
  ck_assert_msg(glob(pattern, GLOB_BRACE, nullptr, &found) == 0, "nothing matches %s", pattern);
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    FILE *in = fopen(found.gl_pathv[i], "r");
    ck_assert_ptr_nonnull(in);
    for (int c; (c = getc(in)) != EOF;) putc(c, out);
    fclose(in);
  }
  fclose(out);
  globfree(&found);
  return text;
}

static bool is_identifier_char(char c) { return isalnum((unsigned char)c) || c == '_'; }

/* Matches the name in either API. Tests of both APIs may add the prefix with a macro. */
static bool is_named(const char *name, const char *tests) {
  for (const char *cursor = tests; (cursor = strstr(cursor, name)); cursor++) {
    if (!is_identifier_char(cursor[strlen(name)])) return true;
  }
  return false;
}

START_TEST(every_operation_is_tested) {
  char *headers = read_matching_files(SOURCE_ROOT "/{matrix,cudamatrix}/include/kmat/*.h");
  char *tests = read_matching_files(SOURCE_ROOT "/tests/*/{,*/}*.[ch]");
  int function_count = 0, missing_count = 0;
  for (const char *cursor = headers; (cursor = strstr(cursor, "km_")); cursor++) {
    const char *start = cursor + (strncmp(cursor, "km_cu_", 6) == 0 ? 6 : 3);
    char name[80], next;
    if (sscanf(start, "%79[a-z0-9_]%c", name, &next) != 2 || next != '(') continue;
    if (strstr(name, "matrix_") != name && strstr(name, "vector_") != name &&
        strstr(name, "array_") != name)
      continue;
    function_count++;
    if (find_catalog_operation(name) || is_named(name, tests)) continue;
    fprintf(stderr, "FAIL %.*s%s has no row in bin/catalog and no test\n", (int)(start - cursor),
            cursor, name);
    missing_count++;
  }
  free(headers);
  free(tests);
  ck_assert_int_ge(function_count, 2 * count_catalog_operations());
  ck_assert_int_eq(missing_count, 0);
}
END_TEST

void add_coverage_tests(TCase *tests) {
  if (!on_gpu() && is_operation_selected("coverage"))
    tcase_add_test(tests, every_operation_is_tested);
}
