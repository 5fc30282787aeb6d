/* Each test runs in an empty directory, with no faults injected. */
#ifndef KM_TESTS_COMMIT_SUPPORT_H
#define KM_TESTS_COMMIT_SUPPORT_H

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/commit/faults.h"
#include "tests/support/files.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define ck_file_equals(path, text) ck_assert_str_eq(read_test_file(path).data, (text))

/* Commands are allowed. */
KmWriter *open_table(const char *specifier);
/* Writes the entries "NAME0" to "NAME2", each with the word NAME, and closes the table. Names of
 * one length give the same offsets, so a stale scp reads the wrong words without an error. */
KmStatus write_version(const char *specifier, const char *name);
/* Returns the name that write_version was given, or "unreadable". Fails the test if the table reads
 * without an error but is incomplete, or if a key has another version's word. */
const char *read_version(const char *specifier);

int count_files(const char *pattern);
/* Whether the test directory's file system supports O_TMPFILE. */
bool supports_tmpfile(void);

void add_command_tests(TCase *tests);
void add_error_tests(TCase *tests);
void add_interruption_tests(TCase *tests);
void add_permission_tests(TCase *tests);
void add_reader_tests(TCase *tests);

#endif
