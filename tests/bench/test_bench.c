/* kmat-bench's rows, statistics and validation. No test depends on how long a call takes. */
#include <math.h>
#include <stdlib.h>

#include "bin/bench/summary.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

#define BENCH_WITH_STDIN(input, ...) RUN_WITH_STDIN((input), "bin/bench/kmat-bench", __VA_ARGS__)
#define BENCH(...) BENCH_WITH_STDIN("", __VA_ARGS__)

static int count_occurrences(const char *text, const char *pattern) {
  int count = 0;
  for (text = strstr(text, pattern); text; text = strstr(text + 1, pattern)) count++;
  return count;
}

#define ONE_CALL "--filter", "call-Scale", "--batch", "0"
#define AGAINST_STDIN "--against", "/dev/stdin"

/* Reads the numbers that follow `key` on its line. */
static void read_row_values(const char *text, const char *key, double *values, int count) {
  ck_contains(text, key);
  char *next = strstr(text, key) + strlen(key);
  for (int i = 0; i < count; i++) values[i] = strtod(next, &next);
  ck_assert_int_eq(next[strspn(next, "\t")], '\n');
}

START_TEST(tsv_contains_only_rows) {
  const ProcessResult run = BENCH(ONE_CALL, "--tsv");
  ck_assert_int_eq(run.status, 0);
  ck_assert_str_eq(run.err, "");
  ck_assert_int_eq(count_occurrences(run.out, "\n"), 2);
  double microseconds;
  read_row_values(run.out, "call-Scale\t64\t512\t", &microseconds, 1);
  ck_assert_double_gt(microseconds, 0);
}
END_TEST

START_TEST(sweep_gives_both_precisions_and_their_limits) {
  const ProcessResult run =
      BENCH("--suite", "sweep", "--filter", "matrix_sinh", "--shape", "5x7", "--tsv");
  ck_assert_int_eq(run.status, 0);
  double values[2];
  read_row_values(run.out, "matrix_sinh\t5\t7\t", values, 2);
  ck_assert_double_gt(values[1], 0);
  read_row_values(run.out, "matrix_sinh-f64\t5\t7\t", values, 2);
  ck_assert_double_gt(values[1], 0);
  ck_contains(run.err, "Time over the limit");
}
END_TEST

START_TEST(filters_combine_and_exclusions_override) {
  const ProcessResult run =
      BENCH("--list", "--filter", "CALL-SC", "--filter", "call-add", "--exclude", "row");
  ck_assert_str_eq(run.out,
                   "call-Scale\t4\t4\ncall-AddMat\t4\t4\n"
                   "call-Scale\t64\t512\ncall-AddMat\t64\t512\n");
}
END_TEST

/* Each gives call-Scale on 4x4 a best time of 250 microseconds. */
static const char *const peer_files[] = {
    "call-Scale\t4\t4\t250",
    "call-Scale\t4\t4\t250\t64\ncall-Scale\t4\t5\t1\ncall-Scales\t4\t4\t1\n",
    "call-Scale\t4\t4\t900\ncall-Scale-graph\t4\t4\t250\ncall-Scale-tf32\t4\t4\t1\n",
    "op\trows\tcols\ta_us\tb_us\tc_us\tfloor_us\ncall-Scale\t4\t4\tfails\t250\t900\t1\n",
    ("\xEF\xBB\xBF# a comment\r\nop\trows\tcols\ta_us\tb_us\r\n\r\ncall-Scale\t4\t4\t\t250\r\n"),
};

START_TEST(speed_up_is_over_the_fastest_peer) {
  const ProcessResult run = BENCH_WITH_STDIN(peer_files[_i], ONE_CALL, "--tsv", AGAINST_STDIN);
  ck_assert_int_eq(run.status, 0);
  double values[3];
  read_row_values(run.out, "call-Scale\t4\t4\t", values, 3);
  ck_assert_double_eq(values[1], 250);
  ck_assert_double_eq_tol(values[2], 250 / values[0], 0.001 + 0.05 * values[2]);
  ck_contains(run.err, "over 1 row.");
}
END_TEST

START_TEST(table_is_aligned_and_summarised) {
  const ProcessResult run = BENCH_WITH_STDIN(
      "op\trows\tcols\ta_us\tfloor_us\nScale\t9\t40\t5\t2\n", "--filter", "Scale", "--filter",
      "Sum", "--shape", "9x40", "--dtype", "f64", "--batch", "0", AGAINST_STDIN);
  ck_assert_int_eq(run.status, 0);
  ck_contains(run.out, "f64\n\nop ");
  const char *heading = strstr(run.out, "\nop ") + 1;
  const size_t width = strcspn(heading, "\n");
  for (const char *line = heading; *line != '\n'; line += width + 1) {
    ck_assert_uint_eq(strcspn(line, "\n"), width);
  }
  ck_assert_int_eq(count_occurrences(run.out, "%"), count_occurrences(run.out, " GB/s"));
  ck_contains(run.out, " GB/s");
  ck_contains(run.out, "Time over floor_us");
  ck_contains(run.out, "x  Scale 9x40\n");
}
END_TEST

START_TEST(model_rows_are_selected_by_shape_and_dtype) {
  const ProcessResult run =
      BENCH("--suite", "models", "--list", "--filter", "encoder base,batch=1", "--dtype", "int8");
  ck_assert_str_eq(run.out, "whisper-encoder\tbase,batch=1\tint8\n");
}
END_TEST

START_TEST(int8_row_is_compared_with_the_float16_peer) {
  const ProcessResult run = BENCH_WITH_STDIN(
      "op\tshape\tdtype\teager_us\tgraph_us\tmemory_floor_us\n"
      "conformer-chunk\tframes=16,batch=1\tf32\t1\t1\t1\n"
      "conformer-chunk\tframes=16,batch=1\tf16\t900\t250\t1\n",
      "--suite", "models", "--filter", "conformer-chunk frames=16,batch=1 int8", "--batch", "0",
      "--tsv", AGAINST_STDIN);
  ck_exits(run, 0);
  double values[3];
  read_row_values(run.out, "conformer-chunk\tframes=16,batch=1\tint8\t", values, 3);
  ck_assert_double_gt(values[0], 0);
  ck_assert_double_eq(values[1], 250);
}
END_TEST

START_TEST(unmatched_peer_file_is_reported) {
  const ProcessResult run = BENCH_WITH_STDIN("Other\t1\t1\t1\n", ONE_CALL, AGAINST_STDIN);
  ck_assert_int_eq(run.status, 0);
  ck_contains(run.err, "none of these rows");
}
END_TEST

static const char *const variants[][4] = {{"--layout", "packed", "--dtype", "f32"},
                                          {"--layout", "padded", "--dtype", "f32"},
                                          {"--layout", "unaligned", "--dtype", "f64"}};

START_TEST(every_listed_row_runs) {
#define ALL_SMALL "--suite", "all", "--shape", "12x20", "--shape", "5x5", "--shape", "7x9x5"
  const int listed = count_occurrences(BENCH(ALL_SMALL, "--list").out, "\n");
  const char *const *variant = variants[_i];
  const ProcessResult run =
      BENCH(ALL_SMALL, "--tsv", "--batch", "0", variant[0], variant[1], variant[2], variant[3]);
  ck_assert_msg(run.status == 0, "%.2000s", run.err);
  ck_assert_int_eq(count_occurrences(run.out, "\n"), listed);
  ck_contains(run.out, "\nSoftMaxPerRow\t5\t5\t");
  ck_contains(run.out, "\nAddMatMat-NT-k5\t7\t9\t");
}
END_TEST

START_TEST(failed_row_does_not_affect_others) {
  const ProcessResult run = BENCH("--filter", "Tanh", "--shape", "2147483647x2147483647", "--shape",
                                  "3x4", "--tsv", "--batch", "0");
  ck_assert_int_eq(run.status, 1);
  ck_contains(run.out, "Tanh\t2147483647\t2147483647\tfails\t\n");
  ck_contains(run.err, "1 of 2 rows failed");
  double values[2];
  read_row_values(run.out, "Tanh\t3\t4\t", values, 2);
  ck_assert_double_gt(values[0], 0);
}
END_TEST

static const struct {
  const char *option, *value, *input, *message;
} invalid_inputs[] = {
    {"--suite", "qui", "", "quick|standard|all"},
    {"--dtype", "f16", "", "f32|f64"},
    {"--layout", "", "", "packed|padded|unaligned"},
    {"--device", "tpu", "", "tpu"},
    {"--shape", "12", "", "RxC"},
    {"--shape", "0x4", "", "RxC"},
    {"--shape", "4x-4", "", "RxC"},
    {"--shape", "1x2x3x4", "", "RxC"},
    {"--shape", "99999999999999999999x1", "", "RxC"},
    {"--batch", "nan", "", "milliseconds"},
    {"--filter", "no such row", "", "no row matches"},
    {"--tsv", "extra", "", "unexpected argument"},
    {"--unknown", nullptr, "", "--help"},
    {"--against", "no-such-file", "", "no-such-file: No such file"},
    {"--against", ".", "", "Is a directory"},
    {AGAINST_STDIN, "", "no rows"},
    {AGAINST_STDIN, "Set 4 4 1\n", "stdin:1: expected op, rows, cols"},
    {AGAINST_STDIN, "Set\t4\t4\t1\nSet\tfour\t4\t1\n", "stdin:2: expected a size in column 2"},
    {AGAINST_STDIN, "Set\t4\t4\t1,5\n", "a positive time"},
    {AGAINST_STDIN, "Set\t4\t4\t0\n", "a positive time"},
    {AGAINST_STDIN, "op\trows\tcols\tfloor_us\n", "no column is named"},
};

START_TEST(invalid_input_is_rejected_before_any_row) {
  const ProcessResult run = BENCH_WITH_STDIN(invalid_inputs[_i].input, invalid_inputs[_i].option,
                                             invalid_inputs[_i].value);
  ck_assert_int_eq(run.status, 2);
  ck_assert_str_eq(run.out, "");
  ck_contains(run.err, invalid_inputs[_i].message);
}
END_TEST

START_TEST(summary_gives_the_geometric_mean_and_the_worst_rows) {
  static const double ratios[] = {4, 0.5, NAN, 16, 2, 0.25, 8, 1};
  static const char *const expected[] = {
      "\nT: geometric mean 2.00x over 7 rows. The worst:\n    0.25x  r 5x1\n    0.50x  r 1x1\n"
      "    1.00x  r 7x1\n    2.00x  r 4x1\n    4.00x  r 0x1\n    8.00x  r 6x1\n   16.00x  r 3x1\n",
      "\nT: geometric mean 2.00x over 7 rows. The worst:\n   16.00x  r 3x1\n    8.00x  r 6x1\n"
      "    4.00x  r 0x1\n    2.00x  r 4x1\n    1.00x  r 7x1\n    0.50x  r 1x1\n    0.25x  r 5x1\n"};
  Summary summary = {"T", .lower_is_better = _i};
  for (int i = 0; i < COUNT_OF(ratios); i++) add_to_summary(&summary, &(Row){"r", i, 1}, ratios[i]);
  char text[512];
  FILE *out = fmemopen(text, sizeof text, "w");
  print_summary(&summary, out);
  fclose(out);
  ck_assert_str_eq(text, expected[_i]);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, tsv_contains_only_rows);
  tcase_add_test(tests, sweep_gives_both_precisions_and_their_limits);
  tcase_add_test(tests, filters_combine_and_exclusions_override);
  tcase_add_loop_test(tests, speed_up_is_over_the_fastest_peer, 0, COUNT_OF(peer_files));
  tcase_add_test(tests, table_is_aligned_and_summarised);
  tcase_add_test(tests, model_rows_are_selected_by_shape_and_dtype);
  tcase_add_test(tests, int8_row_is_compared_with_the_float16_peer);
  tcase_add_test(tests, unmatched_peer_file_is_reported);
  tcase_add_loop_test(tests, every_listed_row_runs, 0, COUNT_OF(variants));
  tcase_add_test(tests, failed_row_does_not_affect_others);
  tcase_add_loop_test(tests, invalid_input_is_rejected_before_any_row, 0, COUNT_OF(invalid_inputs));
  tcase_add_loop_test(tests, summary_gives_the_geometric_mean_and_the_worst_rows, 0, 2);
}
