/* Signals, failed system calls and concurrent writers, at each step of a commit. */
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/commit/support.h"

enum { EXIT_COMMITTED = 0, EXIT_COMMIT_FAILED = 10, EXIT_FAULT_NOT_REACHED };

static const Faults file_systems[] = {
    {0}, {.lacks_tmpfile = true}, {.lacks_tmpfile = true, .lacks_hard_links = true}};
static const Faults fault_kinds[] = {
    {0}, {.is_persistent = true}, {.signal_number = SIGINT}, {.signal_number = SIGKILL}};

static int wait_for_child(pid_t child) {
  int status;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int write_in_child(const char *specifier, Faults injected) {
  const pid_t child = fork();
  if (child != 0) return wait_for_child(child);
  signal(SIGINT, SIG_DFL);
  faults = injected;
  if (write_version(specifier, "new") != KM_OK) _exit(EXIT_COMMIT_FAILED);
  _exit(faults.call_count < faults.call_index ? EXIT_FAULT_NOT_REACHED : EXIT_COMMITTED);
}

static void check_fault(const char *specifier, bool has_old_files, Faults injected, int outcome) {
  const bool has_scp = strstr(specifier, "scp");
  const char *previous = has_old_files ? "old" : "unreadable";
  const char *actual = read_version(has_scp ? "scp:s" : "ark:a");
  const int temp_count = count_files(".kmat-*");
  if (outcome == EXIT_COMMITTED || outcome == EXIT_FAULT_NOT_REACHED) {
    ck_assert_str_eq(actual, "new");
    ck_assert_int_eq(temp_count, 0);
    return;
  }
  ck_assert_int_eq(outcome,
                   injected.signal_number ? 128 + injected.signal_number : EXIT_COMMIT_FAILED);
  if (injected.signal_number == SIGINT) {
    ck_assert(!strcmp(actual, previous) || !strcmp(actual, "new"));
    if (!injected.lacks_tmpfile) ck_assert_int_eq(temp_count, 0);
  } else if (!injected.signal_number && !injected.is_persistent) {
    ck_assert_str_eq(actual, previous);
    ck_assert_str_eq(read_version("ark:a"), previous);
    ck_assert_int_eq(temp_count, 0);
  }
  if (has_old_files && !(has_scp && injected.lacks_hard_links)) {
    ck_assert_str_ne(read_version("ark:a"), "unreadable");
  }
}

START_TEST(each_fault_leaves_a_consistent_table) {
  const char *specifier = _i % 2 ? "ark,scp:a,s" : "ark:a";
  const bool has_old_files = _i / 2 % 2;
  for (int kind = 0; kind < COUNT_OF(fault_kinds); kind++) {
    Faults injected = fault_kinds[kind];
    injected.lacks_tmpfile = file_systems[_i / 4].lacks_tmpfile || !supports_tmpfile();
    injected.lacks_hard_links = file_systems[_i / 4].lacks_hard_links;
    for (int outcome = -1; outcome != EXIT_FAULT_NOT_REACHED;) {
      char directory[] = "case-XXXXXX";
      ck_assert(mkdtemp(directory) && chdir(directory) == 0);
      if (has_old_files) ck_ok(write_version(specifier, "old"));
      injected.call_index++;
      outcome = write_in_child(specifier, injected);
      check_fault(specifier, has_old_files, injected, outcome);
      ck_assert_int_eq(chdir(".."), 0);
    }
    ck_assert_int_gt(injected.call_index, 2);
  }
}
END_TEST

START_TEST(a_failed_safetensors_commit_keeps_the_old_file) {
  write_test_text("model", "old");
  const KmVector vector = km_vector_wrap((float[]){1, 2}, KM_F32, 2);
  KmStatus status = KM_ERR_IO;
  int call_index = 0;
  while (status != KM_OK) {
    ck_assert_int_eq(status, KM_ERR_IO);
    faults = file_systems[_i];
    faults.call_index = ++call_index;
    KmWriter *writer = open_table("safetensors:model");
    ck_ok(km_vector_write(&vector, writer, "v"));
    ck_file_equals("model", "old");
    status = km_writer_close(writer);
    ck_assert_int_eq(count_files("*") + count_files(".kmat-*"), 1);
  }
  ck_assert_int_gt(call_index, 2);
  ck_assert_int_eq(faults.trace[0], 's');
  ck_contains(read_test_file("model").data + 8, "F32");
}
END_TEST

START_TEST(data_is_synced_before_it_is_renamed) {
  faults = (Faults){.lacks_tmpfile = true};
  ck_ok(write_version("ark:a", "old"));
  ck_ok(km_matrix_save(&(KmMatrix){0}, "a"));
  ck_assert_str_eq(faults.trace, "srsr");
  write_test_text("s", "");
  faults = (Faults){.lacks_tmpfile = true};
  ck_ok(write_version("ark,scp:a,s", "new"));
  /* Both files; the old scp is moved away; the archive is backed up and replaced; the new scp. */
  ck_assert_str_eq(faults.trace, "ssrdlrdr");
}
END_TEST

START_TEST(a_killed_writer_changes_no_file) {
  static const char *const specifiers[] = {"ark:b", "ark,scp:b,t", "ark,scp,f:a,t", "ark,scp,f:b,s",
                                           "ark,scp,f:a,| cat > s"};
  ck_ok(write_version("ark,scp:a,s", "old"));
  const pid_t child = fork();
  if (child == 0) {
    KmWriter *writer = open_table(specifiers[_i]);
    for (int i = 0; i < 200'000; i++) { /* more than one buffer */
      if (km_write_word(writer, "new0", "new") != KM_OK || (i > 10 && _i >= 2)) break;
    }
    raise(SIGKILL);
  }
  ck_assert_int_eq(wait_for_child(child), 128 + SIGKILL);
  ck_assert_str_eq(read_version("scp:s"), "old");
  ck_assert_int_eq(count_files("*"), 2);
  if (supports_tmpfile()) ck_assert_int_eq(count_files(".kmat-*"), 0);
}
END_TEST

START_TEST(option_f_exposes_new_files_before_the_commit) {
  KmWriter *writer = open_table("ark,scp,f:a,s");
  ck_ok(km_write_word(writer, "k", "w"));
  ck_file_equals("a", "k w\n");
  ck_file_equals("s", "k a:2\n");
  if (_i) ck_ok(km_writer_close(writer));
  if (!_i) km_writer_discard(writer);
  ck_assert_int_eq(count_files("*") + count_files(".kmat-*"), _i ? 2 : 0);
}
END_TEST

START_TEST(a_discard_keeps_the_files_of_another_writer) {
  faults.lacks_tmpfile = _i / 2;
  KmWriter *first = open_table(_i % 2 ? "ark,scp,f:a,s" : "ark,scp:a,s");
  ck_ok(write_version("ark,scp:a,s", "new"));
  km_writer_discard(first);
  ck_assert_str_eq(read_version("scp:s"), "new");
  ck_assert_int_eq(count_files(".kmat-*"), 0);
}
END_TEST

START_TEST(a_discard_in_a_forked_child_keeps_the_parents_file) {
  faults.lacks_tmpfile = true;
  KmWriter *writer = open_table("ark:a");
  ck_ok(km_write_word(writer, "k", "w"));
  const pid_t child = fork();
  if (child == 0) {
    km_writer_discard(writer);
    _exit(0);
  }
  ck_assert_int_eq(wait_for_child(child), 0);
  ck_ok(km_writer_close(writer));
  ck_file_equals("a", "k w\n");
}
END_TEST

START_TEST(concurrent_writers_commit_matching_files) {
  static const char *const names[] = {"one", "two", "six", "ten"};
  for (int round = 0; round < 20; round++) {
    pid_t children[COUNT_OF(names)];
    for (int i = 0; i < COUNT_OF(names); i++) {
      children[i] = fork();
      if (children[i] == 0) _exit(write_version("ark,scp:a,s", names[i]));
    }
    for (int i = 0; i < COUNT_OF(names); i++) ck_assert_int_eq(wait_for_child(children[i]), KM_OK);
    ck_assert_str_ne(read_version("scp:s"), "unreadable");
    ck_assert_int_eq(count_files(".kmat-*"), 0);
  }
}
END_TEST

START_TEST(a_new_file_is_created_at_the_target_of_a_symbolic_link) {
  ck_assert(mkdir("directory", 0700) == 0 && symlink("../target", "directory/link") == 0 &&
            symlink("directory/link", "a") == 0);
  KmWriter *writer = open_table("ark:a");
  ck_ok(km_write_word(writer, "k", "w"));
  ck_assert_int_eq(chdir("directory"), 0);
  ck_ok(km_writer_close(writer));
  ck_file_equals("../target", "k w\n");
  ck_file_equals("../a", "k w\n");
}
END_TEST

void add_interruption_tests(TCase *tests) {
  tcase_add_loop_test(tests, each_fault_leaves_a_consistent_table, 0, 4 * COUNT_OF(file_systems));
  tcase_add_loop_test(tests, a_failed_safetensors_commit_keeps_the_old_file, 0,
                      COUNT_OF(file_systems));
  tcase_add_test(tests, data_is_synced_before_it_is_renamed);
  tcase_add_loop_test(tests, a_killed_writer_changes_no_file, 0, 5);
  tcase_add_loop_test(tests, option_f_exposes_new_files_before_the_commit, 0, 2);
  tcase_add_loop_test(tests, a_discard_keeps_the_files_of_another_writer, 0, 4);
  tcase_add_test(tests, a_discard_in_a_forked_child_keeps_the_parents_file);
  tcase_add_test(tests, concurrent_writers_commit_matching_files);
  tcase_add_test(tests, a_new_file_is_created_at_the_target_of_a_symbolic_link);
}
