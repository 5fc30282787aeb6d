/* Pipelines, and an scp that is written to a command. */
#include "tests/commit/support.h"

static const struct {
  const char *command;
  int exit_status;
} pipelines[] = {{"(exit 3) | cat", 3},
                 {"echo k w | (cat; exit 4) | cat", 4},
                 {"cd . && (exit 3) | cat && true", 3},
                 {"( (exit 3) | cat) | cat", 3},
                 {"for i in 1 2; do (exit 3) | cat; done; echo k w", 3},
                 {"echo k w | cat; exit 5", 5},
                 {"echo k w | cat # comment", 0},
                 {"yes k w | head -n 1", 0},
                 {"yes | head -n 1 > /dev/null && echo k w", 0},
                 {"{ echo k w; false || true; } | cat", 0}};

START_TEST(a_failure_in_any_stage_of_an_input_pipeline_keeps_the_output) {
  write_test_text("a", "old");
  char command[256], message[32];
  snprintf(command, sizeof command, "kmat-copy --type word 'ark: %s |' ark:a",
           pipelines[_i].command);
  snprintf(message, sizeof message, "status %d", pipelines[_i].exit_status);
  const bool must_fail = pipelines[_i].exit_status != 0;
  ck_assert_int_eq(run_program(command), must_fail);
  if (must_fail) ck_contains(read_test_file("err").data, message);
  ck_file_equals("a", must_fail ? "old" : "k w\n");
}
END_TEST

START_TEST(a_failure_in_any_stage_of_an_output_pipeline_is_an_error) {
  ck_fails(write_version("ark:| (cat; exit 3) | cat > a", "new"), KM_ERR_IO, "status 3");
}
END_TEST

START_TEST(a_command_reads_the_new_archive_through_the_scp) {
  ck_ok(write_version("ark:a", "old"));
  ck_ok(write_version("ark:input", "new"));
  ck_assert_int_eq(
      run_program(
          "kmat-copy --type word ark:input 'ark,scp:a,| kmat-copy --type word scp:- ark:b'"),
      0);
  ck_assert_str_eq(read_version("ark:b"), "new");
}
END_TEST

START_TEST(a_long_scp_reaches_its_command_unchanged) {
  static const char *const specifiers[] = {"ark,scp:a,expected", "ark,scp:a,| cat > actual"};
  for (int i = 0; i < COUNT_OF(specifiers); i++) {
    KmWriter *writer = open_table(specifiers[i]);
    for (int entry = 0; entry < (_i ? 100'000 : 0); entry++) {
      if (km_write_int(writer, "key", entry) != KM_OK) break;
    }
    ck_ok(km_writer_close(writer));
  }
  ck_same_files("actual", "expected");
  ck_assert_int_eq(count_files(".kmat-*"), 0);
}
END_TEST

START_TEST(a_command_that_does_not_read_the_scp_keeps_the_archive) {
  static const char *const specifiers[] = {"ark,scp:a,| exit 3", "ark,scp:a,| true",
                                           "ark,scp:a,| exec 2> /dev/null; cat > absent/s"};
  ck_ok(write_version("ark,scp:a,s", "old"));
  ck_assert_int_eq(write_version(specifiers[_i], "new"), KM_ERR_IO);
  ck_assert_str_eq(read_version("scp:s"), "old");
}
END_TEST

START_TEST(delivered_lines_stay_valid_when_their_command_fails) {
  ck_ok(write_version("ark,scp:a,s", "old"));
  ck_fails(write_version("ark,scp:a,| cat > s; exit 3", "new"), KM_ERR_IO, "archive a was written");
  ck_assert_str_eq(read_version("scp:s"), "new");
}
END_TEST

START_TEST(a_command_gets_no_line_if_the_archive_is_not_committed) {
  ck_ok(write_version("ark,scp:a,s", "old"));
  faults = (Faults){.call_index = 2, .is_persistent = true}; /* all calls after the sync */
  ck_assert_int_eq(write_version("ark,scp:a,| cat > s", "new"), KM_ERR_IO);
  ck_assert_str_eq(read_version("scp:s"), "unreadable");
  ck_assert_str_eq(read_version("ark:a"), "old");
}
END_TEST

START_TEST(offsets_include_the_contents_of_an_appended_descriptor) {
  ck_ok(write_version("ark:a", "old"));
  ck_ok(write_version("ark:input", "new"));
  ck_assert_int_eq(run_program("exec 3>> a; kmat-copy --type word ark:input ark,scp:/dev/fd/3,s && "
                               "kmat-copy --type word scp:s ark:b"),
                   0);
  ck_assert_str_eq(read_version("ark:b"), "new");
}
END_TEST

void add_command_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_failure_in_any_stage_of_an_input_pipeline_keeps_the_output, 0,
                      COUNT_OF(pipelines));
  tcase_add_test(tests, a_failure_in_any_stage_of_an_output_pipeline_is_an_error);
  tcase_add_test(tests, a_command_reads_the_new_archive_through_the_scp);
  tcase_add_loop_test(tests, a_long_scp_reaches_its_command_unchanged, 0, 2);
  tcase_add_loop_test(tests, a_command_that_does_not_read_the_scp_keeps_the_archive, 0, 3);
  tcase_add_test(tests, delivered_lines_stay_valid_when_their_command_fails);
  tcase_add_test(tests, a_command_gets_no_line_if_the_archive_is_not_committed);
  tcase_add_test(tests, offsets_include_the_contents_of_an_appended_descriptor);
}
