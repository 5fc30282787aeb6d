/* examples/ctc-train, on utterances in which each letter raises one column for a few frames. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/mpi_job.h"

#define PROGRAM "\"$BUILD\"/examples/ctc-train/ctc-train "
#define TRAIN PROGRAM "--batch-size 2 ark:feats ark:text "
#define TRANSCRIPTS "u0 abc\nu1 cab ba\nu2 bbc a\nu3 ca\nu4 acb\n"

static void write_corpus(void) {
  constexpr int FRAMES_PER_LETTER = 8;
  enter_test_directory();
  write_test_text("text", TRANSCRIPTS);
  KmWriter *writer;
  KmMatrix features = {0};
  KmRng rng = km_rng(1);
  ck_ok(km_writer_open_table(&writer, "ark:feats", nullptr));
  char key[8], text[16];
  for (const char *line = TRANSCRIPTS; sscanf(line, "%7s %15[^\n]", key, text) == 2;
       line = strchr(line, '\n') + 1) {
    ck_ok(km_matrix_resize(&features, FRAMES_PER_LETTER * (int64_t)strlen(text), 4, KM_SET_ZERO));
    for (int t = 0; t < features.rows; t++)
      ck_ok(km_matrix_put(&features, t, text[t / FRAMES_PER_LETTER] % 4, t % FRAMES_PER_LETTER));
    ck_ok(km_matrix_add_gauss_noise(&features, 0.2, &rng));
    ck_ok(km_matrix_write(&features, writer, key));
  }
  ck_ok(km_writer_close(writer));
  km_matrix_free(&features);
}

/* An MPI build needs the settings of run_job. */
static int run_example(const char *command) {
  return HAVE_MPIEXEC ? run_job(1, command) : run_program(command);
}

static void assert_example_succeeds(const char *command) {
  ck_assert_msg(run_example(command) == 0, "%.2000s", read_test_file("err").data);
}

static double read_last_loss(void) {
  return strtod(strrchr(read_test_file("out").data, ' '), nullptr);
}

START_TEST(the_model_learns_its_transcripts) {
  assert_example_succeeds(TRAIN "model --epochs 25");
  ck_assert_double_lt(read_last_loss(), 0.1);
  assert_example_succeeds(PROGRAM "--decode ark:feats model");
  ck_assert_str_eq(read_test_file("out").data, TRANSCRIPTS);
}
END_TEST

START_TEST(resuming_and_more_ranks_give_the_same_result) {
  assert_example_succeeds(TRAIN "expected --epochs 3");
  const double expected_loss = read_last_loss();
  assert_example_succeeds(TRAIN "resumed --epochs 1");
  ck_assert_int_eq(run_program("cp resumed parallel"), 0);
  assert_example_succeeds(TRAIN "resumed --epochs 3");
  ck_same_files("expected", "resumed");
  if (!HAVE_MPIEXEC) return;
  ck_job(3, TRAIN "parallel --epochs 3");
  ck_assert_double_eq_tol(read_last_loss(), expected_loss, 1e-3 * expected_loss);
}
END_TEST

START_TEST(invalid_input_is_named) {
  write_test_text("model", "not a checkpoint");
  ck_assert_int_eq(run_example(TRAIN "model"), 1);
  ck_assert_str_eq(read_test_file("model").data, "not a checkpoint");
  write_test_text("text", "u0 abc\n");
  ck_assert_int_eq(run_example(TRAIN "model"), 1);
  ck_contains(read_test_file("err").data, "utterance u1 has no transcript");
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, write_corpus, leave_test_directory);
  tcase_add_test(tests, the_model_learns_its_transcripts);
  tcase_add_test(tests, resuming_and_more_ranks_give_the_same_result);
  if (!on_gpu()) tcase_add_test(tests, invalid_input_is_named);
}
