/* Specifiers, scp files, ranges and look-up by key. */
#include <fcntl.h>
#include <signal.h>

#include "tests/io/support.h"

static const KmWriteOptions commands = {.flags = KM_ALLOW_COMMANDS};

START_TEST(an_scp_locates_each_entry) {
  ck_ok(copy_table("ark:data/feats.ark", _i ? "ark,scp,t:a,s" : "ark,scp:a,s", KM_KIND_MATRIX,
                   nullptr));
  if (!_i) ck_file_equals("s", "a a:2\nb a:2099\nc a:2324\n");
  ck_ok(copy_table("scp:s", "ark:actual", KM_KIND_MATRIX, nullptr));
  ck_same_files("actual", FIXTURE("feats.ark"));
  ck_ok(copy_table("scp,bg:sort -r s |", "ark,scp:b,| sort > r", KM_KIND_MATRIX, &commands));
  ck_ok(copy_table("scp:r", "ark:| cat > actual", KM_KIND_MATRIX, &commands));
  ck_same_files("actual", FIXTURE("feats.ark"));
}
END_TEST

START_TEST(a_shard_reads_only_its_own_entries) {
  static const char *const names[] = {"scp:s", "scp,p:s",  "scp,bg:s",
                                      "ark:a", "ark,bg:a", "ark:cat a |"};
  write_test_text("a", "a [ 1 ]\nb [ 2 ]\nc [ 3 ]\nd [ 4 ]\ne [ 5 ]\n");
  write_test_text("s", "a gone\n\nb a:10\nc gone\nd gone\ne a:34\n");
  KmReader *table;
  ck_ok(km_reader_open_table_share(&table, names[_i], KM_KIND_MATRIX, KM_ALLOW_COMMANDS, 1, 3));
  ck_assert_str_eq(km_reader_next(table), "b");
  ck_assert_str_eq(format_entry(table), "2");
  ck_assert_str_eq(km_reader_next(table), "e");
  ck_assert_str_eq(format_entry(table), "5");
  ck_assert_ptr_null(km_reader_next(table));
  ck_ok(km_reader_close(table));

  ck_ok(km_reader_open_table_share(&table, names[_i], KM_KIND_MATRIX, KM_ALLOW_COMMANDS, 7, 9));
  ck_assert_ptr_null(km_reader_next(table));
  ck_ok(km_reader_close(table));
  ck_fails(km_reader_open_table_share(&table, "scp:s", KM_KIND_MATRIX, 0, 3, 3), KM_ERR_ARGUMENT,
           "shard_index is 3");
  ck_fails(km_reader_open_table_share(&table, "scp:-", KM_KIND_MATRIX, 0, 0, 2), KM_ERR_ARGUMENT,
           "read in shards");
  ck_assert_ptr_null(table);
}
END_TEST

START_TEST(scp_lines_may_have_irregular_whitespace) {
  write_test_text("m 1", "[ 1 2 3\n4 5 6\n7 8 9 ]");
  write_test_text("s",
                  "\xEF\xBB\xBF"
                  "a\tm 1[0:0]  \r\n\r\n\n  b  m 1[:,2:2]\rc m 1:0[2:5,0:1]\nd cat 'm 1' |[1:1]");
  ck_assert_str_eq(format_table("scp:s", KM_ALLOW_SCP_COMMANDS), "a=1 2 3|b=3;6;9|c=7 8|d=4 5 6|");
  write_test_text("s", "a m 1[0:0]\n\nb\nc m 1\n");
  ck_contains(format_table("scp,p:s", 0), "a=1 2 3|!km_reader_close: scp,p:s: line 3: no location");
  static const char *const bad[] = {"[1]",    "[1:]",  "[:1]",  "[,0:1]",  "[]",     "[1:0]",
                                    "[-1:1]", "[0:6]", "[4:4]", "[:,0:3]", "[0:1:2]"};
  for (int i = 0; i < COUNT_OF(bad); i++) {
    char line[32];
    snprintf(line, sizeof line, "a m 1%s\n", bad[i]);
    write_test_text("s", line);
    ck_fails(copy_table("scp,p:s", "ark:actual", KM_KIND_MATRIX, nullptr), KM_ERR_RANGE, "line 1");
  }
}
END_TEST

START_TEST(a_range_of_codes_is_a_slice_of_the_decoding) {
  write_test_text("codes", "a data/method2.ark:2[3:20,2:9]\nb data/method3.ark:2[39:41]\n");
  write_test_text("decoded", "a data/decoded2.ark:2[3:20,2:9]\nb data/decoded3.ark:2[39:39]\n");
  ck_ok(copy_table("scp:codes", "ark:codes", KM_KIND_MATRIX, nullptr));
  ck_ok(copy_table("scp:decoded", "ark:decoded", KM_KIND_MATRIX, nullptr));
  ck_same_files("codes", "decoded");
}
END_TEST

START_TEST(invalid_specifiers_are_rejected) {
  static const char *const reading[] = {"a",       "ark,scp:a", "ark,f:a", "ark, t:a", "ark,,t:a",
                                        "ark,x:a", "ark:a ",    "ark:|a",  "ark:ark:a"};
  static const char *const writing[] = {"scp,ark:a,b",   "ark,s:a", "ark,scp:a", "ark,scp:-,b",
                                        "ark,scp:a,./a", "ark:a|",  "ark:a:12"};
  for (int i = 0; i < COUNT_OF(reading); i++) {
    ck_fails(copy_table(reading[i], "ark:b", KM_KIND_MATRIX, &commands), KM_ERR_ARGUMENT,
             reading[i]);
  }
  for (int i = 0; i < COUNT_OF(writing); i++) {
    ck_assert_int_eq(copy_table("ark:data/feats.ark", writing[i], KM_KIND_MATRIX, &commands),
                     KM_ERR_ARGUMENT);
  }
  ck_assert_int_eq(count_files(), 0);
}
END_TEST

START_TEST(permissive_tables_skip_corrupt_entries) {
  write_test_text("a", "a [ 1 ] b [ x ] c [ 3 ]");
  write_test_text("s", "a a:2\nb a:10\nm missing\nc a:18\n");
  ck_assert_str_eq(format_table(_i ? "ark,p,bg:a" : "ark,p:a", 0), "a=1|");
  ck_assert_str_eq(format_table(_i ? "scp,p,bg:s" : "scp,p:s", 0), "a=1|c=3|");
  ck_contains(format_table(_i ? "scp,bg:s" : "scp,p,np:s", 0), "a=1|!");
  ck_assert_str_eq(format_table("ark,p:echo a [ 1 ]; exit 3 |", KM_ALLOW_COMMANDS), "a=1|");
  ck_contains(format_table("ark,p:missing", 0), "No such file");
}
END_TEST

/* Looks up each letter in turn. */
static const char *look_up_keys(const char *specifier, const char *keys) {
  static char text[2048];
  FILE *out = fmemopen(text, sizeof text, "w");
  KmReader *table;
  ck_ok(km_reader_open_table(&table, specifier, KM_KIND_MATRIX, KM_ALLOW_COMMANDS));
  for (bool found; *keys && km_reader_find(table, (char[]){*keys, 0}, &found) == KM_OK; keys++) {
    fputs(found ? format_entry(table) : "-", out);
  }
  if (km_reader_close(table) != KM_OK) fprintf(out, "!%s", km_error_message());
  fclose(out);
  return text;
}

START_TEST(keys_are_found_in_any_order) {
  write_test_text("t", "c [ 3 ] a [ 1 ] d [ 4 ] b [ 2 ]");
  ck_ok(copy_table("ark:t", "ark,scp:a,s", KM_KIND_MATRIX, nullptr));
  static const char *const tables[] = {
      "ark:t", "ark:a", "scp:s", "ark:cat a |", "ark,p,bg:cat t |", "scp,p:cat s |"};
  ck_assert_str_eq(look_up_keys(tables[_i], "acaadxbcd"), "13114-234");
}
END_TEST

START_TEST(lookup_options_are_used_and_verified) {
  write_test_text("sorted", "a [ 1 ] b [ 2 ] d [ 4 ] e damaged");
  write_test_text("unsorted", "b [ 2 ] a [ 1 ] b [ 3 ]");
  ck_assert_str_eq(look_up_keys("ark,s:sorted", "cadb"), "-142");
  ck_contains(look_up_keys("ark:sorted", "ac"), "1!");
  ck_assert_str_eq(look_up_keys("ark,p:sorted", "acd"), "1-4");
  ck_assert_str_eq(look_up_keys("ark,s,cs:cat sorted |", "bbcd"), "22-4");
  ck_contains(look_up_keys("ark,s,cs:sorted", "ba"), "\"a\" is requested after \"b\"");
  ck_contains(look_up_keys("ark,s:unsorted", "c"), "\"a\" follows \"b\"");
  ck_contains(look_up_keys("ark:unsorted", "c"), "\"b\" occurs twice");
  ck_assert_str_eq(look_up_keys("ark,o:cat sorted |", "bba"), "221");
  ck_contains(look_up_keys("ark,o:cat sorted |", "aba"), "requested again");
  write_test_text("s", "a sorted:2\nm missing\n");
  ck_assert_str_eq(look_up_keys("scp,p:s", "ma"), "-1");
  ck_contains(look_up_keys("scp:s", "am"), "line 2: key \"m\": missing: cannot open");
}
END_TEST

START_TEST(offsets_may_exceed_4_gib_and_shapes_need_no_data) {
  const int64_t skipped = 5LL << 30;
  const int file = open("a", O_WRONLY | O_CREAT, 0600);
  ck_assert_int_eq(write(file, LITERAL("a \0BFM \4\0\0\0\x10\4\5\0\0\0")), 17);
  ck_assert_int_eq(pwrite(file, LITERAL("b [ 7 ]"), 17 + skipped), 7);
  close(file);
  write_test_text("s", "b a:5368709139\n");
  ck_assert_str_eq(format_table("scp:s", 0), "b=7|");
  ck_assert_str_eq(look_up_keys("ark:a", "b"), "7");
  KmReader *table;
  int64_t rows, cols;
  ck_ok(km_reader_open_table(&table, "ark:a", KM_KIND_MATRIX, 0));
  ck_assert_str_eq(km_reader_next(table), "a");
  ck_ok(km_reader_shape(table, KM_KIND_MATRIX, &rows, &cols));
  ck_assert(rows == 1 << 28 && cols == 5);
  ck_assert_str_eq(km_reader_next(table), "b");
  ck_assert_ptr_null(km_reader_next(table));
  ck_ok(km_reader_close(table));
}
END_TEST

START_TEST(a_reader_may_stop_early) {
  ck_assert_int_eq(signal(SIGPIPE, SIG_IGN) == SIG_ERR, 0);
  int ends[2];
  ck_assert(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == 0 &&
            write(ends[1], LITERAL("a [ 1 ]")) == 7);
  static const char *const infinite_tables[] = {"ark:yes 'a [ 1 ]' |", "ark,bg:yes 'a [ 1 ]' |",
                                                "ark:-", "ark,bg:-"};
  KmReader *table;
  ck_ok(km_reader_open_table(&table, infinite_tables[_i], KM_KIND_MATRIX, KM_ALLOW_COMMANDS));
  ck_assert_str_eq(km_reader_next(table), "a");
  ck_assert_str_eq(format_entry(table), "1");
  ck_ok(km_reader_close(table));
}
END_TEST

START_TEST(a_rejected_entry_writes_nothing) {
  KmWriter *out;
  float value = NAN;
  const KmMatrix m = km_matrix_wrap(&value, KM_F32, 1, 1, 1);
  ck_ok(
      km_writer_open_table(&out, "ark,t,f:a", &(KmWriteOptions){.compression = KM_COMPRESS_UINT8}));
  ck_fails(km_matrix_write(&m, out, "k"), KM_ERR_NUMERIC, "key \"k\"");
  value = 2.2f;
  ck_fails(km_matrix_write(&m, out, "two words"), KM_ERR_ARGUMENT, "whitespace");
  ck_fails(km_matrix_write(&m, out, nullptr), KM_ERR_ARGUMENT, "missing");
  ck_ok(km_matrix_write(&m, out, "\xC3\xA9"));
  ck_file_equals("a", "\xC3\xA9  [\n  2 ]\n");
  ck_fails(km_writer_close(out), KM_ERR_NUMERIC, "key \"k\"");
}
END_TEST

/* The read fails although the input is valid. Case 1 then retries, and case 2 skips the entry. */
START_TEST(close_reports_a_failed_read) {
  write_test_text("t", "a [ 1 2 ]\nb [ 3 4 ]\n");
  KmReader *in;
  float values[2];
  ck_ok(km_reader_open_table(&in, "ark:t", KM_KIND_MATRIX, 0));
  ck_assert_str_eq(km_reader_next(in), "a");
  ck_fails(km_matrix_read(KM_REF(km_matrix_wrap(values, KM_F32, 1, 1, 1)), in), KM_ERR_ARGUMENT,
           "view");
  if (_i == 1) ck_ok(km_matrix_read(KM_REF(km_matrix_wrap(values, KM_F32, 1, 2, 2)), in));
  if (_i == 2) ck_assert_str_eq(km_reader_next(in), "b");
  if (_i > 0) ck_ok(km_reader_close(in));
  if (_i == 0) ck_fails(km_reader_close(in), KM_ERR_ARGUMENT, "key \"a\"");
}
END_TEST

START_TEST(close_after_a_rejected_write_keeps_the_old_file) {
  write_test_text("a", "old");
  KmWriter *out;
  ck_ok(km_writer_open_table(&out, _i ? "ark,t,p:a" : "ark,t:a", nullptr));
  ck_ok(km_write_int(out, "k", 1));
  ck_fails(km_write_int(out, "two words", 2), KM_ERR_ARGUMENT, "whitespace");
  if (_i == 0) ck_fails(km_writer_close(out), KM_ERR_ARGUMENT, "whitespace");
  if (_i == 1) ck_ok(km_writer_close(out));
  ck_file_equals("a", _i ? "k 1 \n" : "old");
}
END_TEST

void add_table_tests(TCase *tests) {
  tcase_add_loop_test(tests, close_reports_a_failed_read, 0, 3);
  tcase_add_loop_test(tests, close_after_a_rejected_write_keeps_the_old_file, 0, 2);
  tcase_add_loop_test(tests, an_scp_locates_each_entry, 0, 2);
  tcase_add_loop_test(tests, a_shard_reads_only_its_own_entries, 0, 6);
  tcase_add_test(tests, scp_lines_may_have_irregular_whitespace);
  tcase_add_test(tests, a_range_of_codes_is_a_slice_of_the_decoding);
  tcase_add_test(tests, invalid_specifiers_are_rejected);
  tcase_add_loop_test(tests, permissive_tables_skip_corrupt_entries, 0, 2);
  tcase_add_loop_test(tests, keys_are_found_in_any_order, 0, 6);
  tcase_add_test(tests, lookup_options_are_used_and_verified);
  tcase_add_test(tests, offsets_may_exceed_4_gib_and_shapes_need_no_data);
  tcase_add_loop_test(tests, a_reader_may_stop_early, 0, 4);
  tcase_add_test(tests, a_rejected_entry_writes_nothing);
}
