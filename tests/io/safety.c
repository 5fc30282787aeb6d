/* Truncated files, incorrect sizes, failed commands and full disks. */
#include <glob.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/io/fuzz/targets.h"
#include "tests/io/support.h"

static const KmWriteOptions commands = {.flags = KM_ALLOW_COMMANDS};

START_TEST(a_binary_table_truncated_within_an_entry_fails) {
  static const struct {
    const char *name;
    KmKind kind;
  } tables[] = {{"data/stats.ark", KM_KIND_MATRIX},        {"data/method1.ark", KM_KIND_MATRIX},
                {"data/sums.ark", KM_KIND_VECTOR},         {"data/ali.ark", KM_KIND_INT_VECTOR},
                {"data/lengths.ark", KM_KIND_INT},         {"data/post.ark", KM_KIND_POSTERIOR},
                {"data/sparse.ark", KM_KIND_SPARSE_MATRIX}};
  const Bytes bytes = read_test_file(tables[_i].name);
  int complete_count = 0;
  for (size_t size = 1; size <= bytes.size; size++) {
    KmReader *table;
    ck_ok(km_reader_open_table_memory(&table, bytes.data, size, tables[_i].kind, 0));
    while (km_reader_next(table)) continue;
    complete_count += km_reader_close(table) == KM_OK;
  }
  ck_assert_int_eq(complete_count, 3);
}
END_TEST

START_TEST(a_truncated_file_leaves_the_matrix_unchanged) {
  static const char *const names[] = {"data/transform.mat", "data/fortran_big_f8.npy",
                                      "data/b.htk"};
  const Bytes bytes = read_test_file(names[_i]);
  KmMatrix m = {0};
  ck_ok(km_matrix_load(&m, FIXTURE("c_f4.npy")));
  for (size_t size = 0; size < bytes.size; size++) {
    write_test_file("truncated", bytes.data, size);
    ck_fails(km_matrix_load(&m, "truncated"), KM_ERR_FORMAT, "truncated: byte");
  }
  ck_assert_str_eq(format_matrix(&m), "1 2 3;4 5 6");
  km_matrix_free(&m);
}
END_TEST

static long get_peak_memory_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

START_TEST(sizes_in_headers_are_not_trusted) {
  static const struct {
    KmKind kind;
    const char *data;
    size_t size;
  } invalid_headers[] = {
      {KM_KIND_MATRIX, LITERAL("k \0BFM \4\xFF\xFF\xFF\x7F\4\xFF\xFF\0\0abcd")},
      {KM_KIND_MATRIX, LITERAL("k \0BDM \4\xFF\xFF\xFF\x7F\4\xFF\xFF\xFF\x7F")},
      {KM_KIND_MATRIX, LITERAL("k \0BFM \4\xFF\xFF\xFF\xFF\4\xFF\xFF\xFF\xFF"
                               "abcd")},
      {KM_KIND_MATRIX, LITERAL("k \0BCM2 \0\0\0\0\0\0\0\0\xFF\xFF\xFF\x7F\xFF\xFF\xFF\x7F")},
      {KM_KIND_INT_VECTOR, LITERAL("k \0B\4\xFF\xFF\xFF\x7F\4abcd")},
      {KM_KIND_SPARSE_MATRIX,
       LITERAL("k \0BSM \4\xFF\xFF\xFF\x7FSV \4\xFF\xFF\xFF\x7F\4\xFF\xFF\xFF\x7F")},
      {KM_KIND_POSTERIOR, LITERAL("k \0B\4\xFF\xFF\xFF\x7F\4\xFF\xFF\xFF\x7F")},
  };
  const long before = get_peak_memory_kib();
  for (int i = 0; i < COUNT_OF(invalid_headers); i++) {
    write_test_file("a", invalid_headers[i].data, invalid_headers[i].size);
    ck_fails(copy_table("ark:a", "ark:b", invalid_headers[i].kind, nullptr), KM_ERR_FORMAT, "byte");
    ck_fails(copy_table("ark:cat a |", "ark:b", invalid_headers[i].kind, &commands), KM_ERR_FORMAT,
             "byte");
  }
  ck_assert_int_lt(get_peak_memory_kib() - before, 32 * 1024);
}
END_TEST

START_TEST(unterminated_keys_and_lines_are_rejected) {
  ck_contains(format_table("ark:yes | tr -d '\\n' |", KM_ALLOW_COMMANDS), "longer than 65536");
  ck_contains(format_table("scp:yes | tr '\\n' ' ' |", KM_ALLOW_COMMANDS), "longer than 1048576");
  ck_contains(format_table("ark:/dev/zero", 0), "expected a key");
  ck_contains(format_table("scp:data/feats.ark", 0), "\"ark:\"");
  ck_contains(format_table("ark:data/", 0), "Is a directory");
}
END_TEST

START_TEST(commands_run_only_when_allowed) {
  KmMatrix m = {0};
  write_test_text("s", "a touch ran; echo [ 1 ] |\n");
  write_test_text("targets", "a | touch ran\n");
  ck_fails(km_matrix_load(&m, "touch ran |"), KM_ERR_UNSUPPORTED, "not allowed");
  ck_fails(km_matrix_save(&m, "| touch ran"), KM_ERR_UNSUPPORTED, "not allowed");
  ck_contains(format_table("ark:touch ran |", KM_ALLOW_SCP_COMMANDS), "not allowed");
  ck_contains(format_table("scp,p:s", KM_ALLOW_COMMANDS), "not allowed");
  ck_fails(copy_table("ark:data/feats.ark", "scp:targets", KM_KIND_MATRIX, &commands),
           KM_ERR_UNSUPPORTED, "not allowed");
  ck_assert_int_ne(access("ran", F_OK), 0);
  ck_assert_str_eq(format_table("scp:s", KM_ALLOW_SCP_COMMANDS), "a=1|");
  ck_assert_int_eq(access("ran", F_OK), 0);
}
END_TEST

START_TEST(failed_commands_are_errors) {
  const int both = KM_ALLOW_COMMANDS | KM_ALLOW_SCP_COMMANDS;
  write_test_text("m", "[ 1 ]");
  write_test_text("s", "a m\nb cat m; exit 3 |\n");
  static const char *const tables[] = {"ark:printf 'a [ 1 ]'; exit 3 |",
                                       "ark,bg:echo a [ 1 ]; exit 3 |", "scp:echo a m; exit 3 |",
                                       "scp:s"};
  for (int i = 0; i < COUNT_OF(tables); i++) {
    ck_contains(format_table(tables[i], both), "a=1|!");
    ck_contains(km_error_message(), "exited with status 3");
  }
  ck_fails(
      copy_table("ark:data/feats.ark", "ark:| cat >/dev/null; exit 4", KM_KIND_MATRIX, &commands),
      KM_ERR_IO, "status 4");
  ck_fails(copy_table("ark:yes 'a [ 1 ]' |", "ark:| true", KM_KIND_MATRIX, &commands), KM_ERR_IO,
           "Broken pipe");
}
END_TEST

START_TEST(a_failed_write_keeps_the_old_file) {
  ck_fails(copy_table("ark:data/feats.ark", "ark:/dev/full", KM_KIND_MATRIX, nullptr), KM_ERR_IO,
           "No space");
  write_test_text("old", "precious");
  ck_fails(copy_table("ark:data/feats.ark", "ark,scp:old,/dev/full", KM_KIND_MATRIX, nullptr),
           KM_ERR_IO, "No space");
  ck_fails(copy_table("ark:data/sums.ark", "ark,scp:old,new", KM_KIND_MATRIX, nullptr),
           KM_ERR_FORMAT, "FV");
  struct rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max});
  const KmStatus status = copy_table("ark:data/feats.ark", "ark:old", KM_KIND_MATRIX, nullptr);
  setrlimit(RLIMIT_FSIZE, &limit);
  ck_fails(status, KM_ERR_IO, "old: cannot write");
  ck_file_equals("old", "precious");
  ck_assert_int_eq(count_files(), 1);
}
END_TEST

START_TEST(a_background_writer_keeps_order_and_reports_failures) {
  const KmWriteOptions background = {.flags = KM_ALLOW_COMMANDS, .background = true};
  ck_assert_int_eq(run_program("for i in $(seq 600); do echo data/feats.ark; done | xargs cat"), 0);
  ck_ok(copy_table("ark:out", "ark,scp:a,s", KM_KIND_MATRIX, &background));
  ck_ok(copy_table("scp,bg:s", "ark:b", KM_KIND_MATRIX, &background));
  ck_same_files("b", "out");
  ck_fails(copy_table("ark:out", "ark:/dev/full", KM_KIND_MATRIX, &background), KM_ERR_IO,
           "No space");
  ck_fails(copy_table("ark:out", "ark:| exit 5", KM_KIND_MATRIX, &background), KM_ERR_IO,
           "Broken pipe");
}
END_TEST

START_TEST(a_file_copied_onto_itself_keeps_its_data_mode_and_links) {
  const Bytes bytes = read_test_file(FIXTURE("feats.ark"));
  write_test_file("a", bytes.data, bytes.size);
  ck_assert(chmod("a", 0640) == 0 && symlink("a", "link") == 0);
  ck_ok(copy_table("ark:a", "ark,scp,t:link,s", KM_KIND_MATRIX, nullptr));
  ck_ok(copy_table("scp:s", "ark,scp:link,s", KM_KIND_MATRIX, nullptr));
  ck_same_files("a", FIXTURE("feats.ark"));
  struct stat info;
  ck_assert(lstat("link", &info) == 0 && S_ISLNK(info.st_mode));
  ck_assert(stat("a", &info) == 0 && (info.st_mode & 0777) == 0640);
  ck_assert_int_eq(count_files(), 3);
}
END_TEST

START_TEST(misuse_is_an_error) {
  KmReader *table;
  KmMatrix m = {0};
  int32_t value;
  bool found;
  ck_fails(km_matrix_load(&m, nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_matrix_load(nullptr, FIXTURE("b.htk")), KM_ERR_ARGUMENT, "null");
  ck_fails(km_matrix_write(&m, nullptr, nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_matrix_load(&m, "ark:a"), KM_ERR_ARGUMENT, "names a table");
  ck_ok(km_reader_open_table(&table, "ark:data/feats.ark", KM_KIND_MATRIX, 0));
  ck_fails(km_matrix_read(&m, table), KM_ERR_ARGUMENT, "not on an entry");
  ck_assert_ptr_nonnull(km_reader_next(table));
  ck_fails(km_read_int(table, &value), KM_ERR_ARGUMENT, "an integer");
  ck_fails(km_reader_find(table, "a", &found), KM_ERR_ARGUMENT, "not both");
  ck_fails(km_reader_close(table), KM_ERR_ARGUMENT, "not both");
}
END_TEST

START_TEST(fuzz_targets_pass_on_fixtures_and_regressions) {
  glob_t files;
  ck_assert_int_eq(glob("data/*.*", 0, nullptr, &files), 0);
  glob("data/findings/*", GLOB_APPEND, nullptr, &files);
  for (size_t i = 0; i < files.gl_pathc; i++) {
    const Bytes bytes = read_test_file(files.gl_pathv[i]);
    for (const FuzzTarget *target = fuzz_targets; target->name; target++) {
      ck_assert_msg(target->check(bytes.data, bytes.size), "%s: %s", target->name,
                    files.gl_pathv[i]);
    }
  }
  globfree(&files);
}
END_TEST

void add_safety_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_binary_table_truncated_within_an_entry_fails, 0, 7);
  tcase_add_loop_test(tests, a_truncated_file_leaves_the_matrix_unchanged, 0, 3);
  tcase_add_test(tests, sizes_in_headers_are_not_trusted);
  tcase_add_test(tests, unterminated_keys_and_lines_are_rejected);
  tcase_add_test(tests, commands_run_only_when_allowed);
  tcase_add_test(tests, failed_commands_are_errors);
  tcase_add_test(tests, a_failed_write_keeps_the_old_file);
  tcase_add_test(tests, a_background_writer_keeps_order_and_reports_failures);
  tcase_add_test(tests, a_file_copied_onto_itself_keeps_its_data_mode_and_links);
  tcase_add_test(tests, misuse_is_an_error);
  tcase_add_test(tests, fuzz_targets_pass_on_fixtures_and_regressions);
}
