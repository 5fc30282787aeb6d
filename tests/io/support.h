/* Each test runs in its own empty directory. FIXTURE names a file that another program wrote. */
#ifndef KM_TESTS_IO_SUPPORT_H
#define KM_TESTS_IO_SUPPORT_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/files.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The fixture directory is linked into each test directory as "data". */
#define FIXTURE(name) "data/" name

#define LITERAL(text) (text), sizeof(text) - 1

#define ck_file_equals(path, text) ck_assert_str_eq(read_test_file(path).data, (text))
int count_files(void);

/* Copies every entry in its stored precision, and returns the first failure. */
KmStatus copy_table(const char *from, const char *to, KmKind kind, const KmWriteOptions *options);
/* These format a table's entries or one matrix as text such as "a=1 2;3 4|b=5|". An error appends
 * '!' and the message. The text is valid until the next call. */
const char *format_table(const char *specifier, int flags);
const char *format_entry(KmReader *reader);
const char *format_matrix(const KmMatrix *m);

/* Writes an .npy file whose header has these values of "descr", "fortran_order" and "shape". */
void write_npy_file(const char *path, const char *type, const char *fortran_order,
                    const char *shape, const void *elements, size_t size);

uint64_t generate_random_bits(uint64_t *state);

void add_codec_tests(TCase *tests);
void add_format_tests(TCase *tests);
void add_sparse_tests(TCase *tests);
void add_text_tests(TCase *tests);
void add_table_tests(TCase *tests);
void add_safety_tests(TCase *tests);
void add_program_tests(TCase *tests);
void add_delimited_tests(TCase *tests);
void add_foreign_tests(TCase *tests);
void add_lossless_tests(TCase *tests);
void add_range_tests(TCase *tests);
void add_half_tests(TCase *tests);
void add_safetensors_tests(TCase *tests);

#endif
