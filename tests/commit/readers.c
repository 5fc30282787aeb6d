/* A reader whose scp is replaced or removed while it is open. */
#include <sys/stat.h>

#include "tests/commit/support.h"

static KmReader *open_scp(const char *specifier) {
  KmReader *reader;
  ck_ok(km_reader_open_table(&reader, specifier, KM_KIND_WORD, 0));
  return reader;
}

static void check_next_word(KmReader *reader, const char *expected) {
  const char *word;
  ck_assert_ptr_nonnull(km_reader_next(reader));
  ck_ok(km_read_word(reader, &word));
  ck_assert_str_eq(word, expected);
}

/* Odd cases look the key up. Cases 2 and 3 give the new archive a later timestamp tick. */
START_TEST(stale_offsets_are_rejected) {
  ck_ok(write_version("ark,scp:a,s", "old"));
  KmReader *reader = open_scp("scp:s");
  if (_i / 2) usleep(20'000);
  ck_ok(write_version("ark,scp:a,s", "new"));
  bool found;
  const char *word;
  if (_i % 2) ck_ok(km_reader_find(reader, "old1", &found));
  if (_i % 2 == 0) ck_assert_str_eq(km_reader_next(reader), "old0");
  ck_fails(km_read_word(reader, &word), KM_ERR_IO, "open the table again");
  ck_fails(km_reader_close(reader), KM_ERR_IO, "open the table again");
}
END_TEST

START_TEST(stale_offsets_are_rejected_if_a_command_rewrites_the_scp) {
  ck_ok(write_version("ark,scp:a,s", "old"));
  KmReader *reader = open_scp("scp:s");
  ck_assert_str_eq(km_reader_next(reader), "old0");
  ck_ok(write_version("ark,scp:a,| cat > s", "newest"));
  const char *word;
  ck_fails(km_read_word(reader, &word), KM_ERR_IO, "open the table again");
  ck_fails(km_reader_close(reader), KM_ERR_IO, "open the table again");
}
END_TEST

START_TEST(an_open_archive_stays_readable_after_a_commit) {
  ck_ok(write_version("ark,scp:a,s", "old"));
  KmReader *reader = open_scp("scp:s");
  check_next_word(reader, "old");
  ck_ok(write_version("ark,scp:a,s", "new"));
  check_next_word(reader, "old");
  ck_ok(km_reader_close(reader));
}
END_TEST

/* In case 1 the archive's ctime is not earlier than the scp's. */
START_TEST(removing_only_the_scp_is_allowed) {
  ck_ok(write_version("ark,scp:a,s", "old"));
  if (_i) ck_assert_int_eq(chmod("a", 0600), 0);
  KmReader *reader = open_scp("scp:s");
  ck_assert_int_eq(unlink("s"), 0);
  check_next_word(reader, "old");
  check_next_word(reader, "old");
  ck_ok(km_reader_close(reader));
}
END_TEST

START_TEST(a_growing_table_can_be_read) {
  KmWriter *writer = open_table("ark,scp,f:a,s");
  KmReader *reader = open_scp("scp:s");
  ck_ok(km_write_word(writer, "k", "w"));
  check_next_word(reader, "w");
  ck_ok(km_writer_close(writer));
  ck_ok(km_reader_close(reader));
}
END_TEST

void add_reader_tests(TCase *tests) {
  tcase_add_loop_test(tests, stale_offsets_are_rejected, 0, 4);
  tcase_add_test(tests, stale_offsets_are_rejected_if_a_command_rewrites_the_scp);
  tcase_add_test(tests, an_open_archive_stays_readable_after_a_commit);
  tcase_add_loop_test(tests, removing_only_the_scp_is_allowed, 0, 2);
  tcase_add_test(tests, a_growing_table_can_be_read);
}
