/* examples/gmm-train, run as a user runs it. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/mpi/tests.h"

constexpr int PASSES = 8;
constexpr int FRAMES = 900;
constexpr int ENTRIES = 7;

/* Three overlapping clusters, away from 0. In one, a column is constant, and reaches the variance
 * floor. */
static KmMatrix make_frames(void) {
  KmMatrix frames = {0};
  KmRng rng = km_rng(7);
  ck_ok(km_matrix_resize(&frames, FRAMES, DIM, KM_UNDEFINED));
  for (int t = 0; t < FRAMES; t++) {
    const int cluster = (int)km_rand_int(0, 2, &rng);
    for (int d = 0; d < DIM; d++) {
      const double noise = cluster == 0 && d == 0 ? 0 : (d + 1) * km_rand_gauss(&rng);
      km_matrix_put(&frames, t, d, 10 * d + 3 * ((cluster + d) % 3) + noise);
    }
  }
  return frames;
}

/* Entry u<i> of feats.scp is the file u<i>. Their lengths differ, and u0 is empty. */
static void write_table(const KmMatrix *frames, int entry_count) {
  FILE *scp = fopen("feats.scp", "w");
  ck_assert_ptr_nonnull(scp);
  for (int i = 0, first = 0; i < entry_count; i++) {
    const int end = (int)frames->rows * i * i / ((entry_count - 1) * (entry_count - 1));
    char key[16];
    snprintf(key, sizeof key, "u%d", i);
    ck_ok(km_matrix_save(KM_REF(km_matrix_row_range(frames, first, end - first)), key));
    fprintf(scp, "%s %s\n", key, key);
    first = end;
  }
  ck_assert_int_eq(fclose(scp), 0);
}

static Gmm read_model(const char *name) {
  KmVector weights = {.dtype = KM_F64};
  KmMatrix scaled_means = {.dtype = KM_F64}, precisions = {.dtype = KM_F64};
  KmReader *file;
  ck_ok(km_reader_open(&file, name, 0));
  ck_ok(km_reader_skip_to(file, "<WEIGHTS>") || km_vector_read(&weights, file));
  ck_ok(km_reader_expect(file, "<MEANS_INVVARS>") || km_matrix_read(&scaled_means, file));
  ck_ok(km_reader_expect(file, "<INV_VARS>") || km_matrix_read(&precisions, file));
  ck_ok(km_reader_close(file));
  Gmm gmm;
  for (int k = 0; k < COMPONENTS; k++) {
    gmm.weight[k] = km_vector_get(&weights, k);
    for (int d = 0; d < DIM; d++) {
      gmm.var[k][d] = 1.0L / km_matrix_get(&precisions, k, d);
      gmm.mean[k][d] = km_matrix_get(&scaled_means, k, d) * gmm.var[k][d];
    }
  }
  ck_ok(km_error());
  km_vector_free(&weights);
  km_matrix_free(&scaled_means);
  km_matrix_free(&precisions);
  return gmm;
}

static void check_close(Gmm actual, Gmm gmm, double tolerance) {
  for (int k = 0; k < COMPONENTS; k++) {
    ck_assert_ldouble_eq_tol(actual.weight[k], gmm.weight[k], tolerance);
    for (int d = 0; d < DIM; d++) {
      ck_assert_ldouble_eq_tol(actual.mean[k][d], gmm.mean[k][d], tolerance * sqrtl(gmm.var[k][d]));
      ck_assert_ldouble_eq_tol(actual.var[k][d] / gmm.var[k][d], 1, tolerance);
    }
  }
}

/* Trains into "model". The log and the model must follow the reference's from `gmm`. */
static Gmm check_training(int rank_count, const char *options, Gmm gmm, const KmMatrix *frames) {
  const bool uses_double = strstr(options, "--double");
  const double rounding = uses_double ? 1e-10 : 1e-4, tolerance = uses_double ? 1e-9 : 1e-3;
  char command[200];
  snprintf(command, sizeof command, "gmm-train --passes %d %s scp:feats.scp model", PASSES,
           options);
  ck_job(rank_count, command);
  const char *log = read_test_file("err").data;
  double previous = -INFINITY;
  for (int pass = 0; pass < PASSES; pass++) {
    log = strstr(log, "log-likelihood ");
    ck_assert_ptr_nonnull(log);
    const double logged = strtod(log += strlen("log-likelihood "), nullptr);
    ck_assert_double_eq_tol(logged, (double)run_reference_pass(&gmm, frames), rounding);
    ck_assert_double_ge(logged, previous);
    previous = logged;
  }
  const Gmm actual = read_model("model");
  check_close(actual, gmm, tolerance);
  return actual;
}

/* The second case has fewer entries than ranks, and only one rank has frames. */
START_TEST(any_rank_count_matches_the_reference) {
  KmMatrix frames = make_frames();
  write_table(&frames, _i ? 2 : ENTRIES);
  ck_job(1, "gmm-train --device cpu --passes 0 --components 4 --double scp:feats.scp start");
  const Gmm start = read_model("start");
  for (int rank_count = _i || on_gpu() ? 3 : 1; rank_count <= 3; rank_count++) {
    check_training(rank_count, "--components 4", start, &frames);
    if (!on_gpu()) check_training(rank_count, "--components 4 --double", start, &frames);
  }
  km_matrix_free(&frames);
}
END_TEST

/* The last component is far from every frame. */
START_TEST(keeps_an_empty_component_and_applies_the_variance_floor) {
  KmMatrix frames = make_frames();
  write_table(&frames, ENTRIES);
  write_test_text("start",
                  "<DiagGMM> <GCONSTS> [ 0 0 0 0 ] <WEIGHTS> [ 0.25 0.25 0.25 0.25 ]\n"
                  "<MEANS_INVVARS> [\n0 13 26\n3 16 20\n6 10 23\n90 90 90 ]\n"
                  "<INV_VARS> [\n9 1 1\n1 1 1\n1 1 1\n1 1 1 ]\n</DiagGMM>\n");
  const Gmm gmm = check_training(2, "--init start --double", read_model("start"), &frames);
  ck_assert(gmm.weight[3] > 0 && gmm.weight[3] < 1e-19 && fabsl(gmm.mean[3][0] - 90) < 1e-9);
  ck_assert(gmm.var[0][0] > 0.005 && gmm.var[0][0] < 0.008);
  km_matrix_free(&frames);
}
END_TEST

/* gmm-score normalises what it reads, so the frames are normalised already. */
START_TEST(gmm_score_reads_the_model) {
  KmMatrix frames = make_frames();
  KmVector mean = {0}, var = {0}, scores = {0};
  ck_ok(km_vector_resize(&mean, DIM, KM_SET_ZERO) || km_vector_resize(&var, DIM, KM_SET_ZERO));
  ck_ok(km_vector_mean_var_per_col(&mean, &var, &frames) || km_vector_pow(&var, &var, -0.5));
  ck_ok(km_matrix_add_vec_to_rows(&frames, -1, &mean, 1) || km_matrix_mul_cols_vec(&frames, &var));
  write_table(&frames, 2);
  write_test_text("unit", "[ 1 0 0\n0 1 0\n0 0 1 ]");
  write_test_text("one.scp", "u1 u1\n");
  ck_job(2, "gmm-train --components 4 scp:feats.scp model");
  ck_assert_int_eq(run_program("gmm-score scp:one.scp unit model ark:scores"), 0);
  ck_ok(km_vector_load(&scores, "scores:3"));
  const Gmm gmm = read_model("model");
  for (int t = 0; t < FRAMES; t++) {
    long double posteriors[COMPONENTS];
    const long double score =
        compute_reference_score(&gmm, km_matrix_row_f32(&frames, t), posteriors);
    ck_assert_double_eq_tol(km_vector_get(&scores, t), (double)score, 1e-3);
  }
  km_matrix_free(&frames);
  km_vector_free(&mean);
  km_vector_free(&var);
  km_vector_free(&scores);
}
END_TEST

START_TEST(one_pass_matches_kaldi) {
  KmMatrix frames = make_frames();
  write_table(&frames, 2);
  write_test_text("one.scp", "u1 u1\n");
  ck_job(2, "gmm-train --components 4 --passes 0 scp:feats.scp start");
  ck_job(2, "gmm-train --init start --passes 1 scp:feats.scp model");
  setenv("KALDI", KALDI, 1);
  ck_assert_int_eq(run_program("PATH=$KALDI/bin; gmm-global-acc-stats start scp:one.scp stats && "
                               "gmm-global-est start stats expected"),
                   0);
  check_close(read_model("model"), read_model("expected"), 1e-3);
  km_matrix_free(&frames);
}
END_TEST

START_TEST(a_constant_column_and_a_frame_for_each_component_are_safe) {
  write_test_text("feats", "a [ 1 0.1 0\n2 0.1 0\n3 0.1 0\n5 0.1 0 ]\n");
  ck_job(2, "gmm-train --components 4 ark:feats model");
  const Gmm gmm = read_model("model");
  for (int k = 0; k < COMPONENTS; k++) {
    ck_assert_ldouble_eq_tol(gmm.mean[k][1], 0.1, 1e-6);
    for (int d = 0; d < DIM; d++) ck_assert(gmm.var[k][d] > 9e-4 && gmm.var[k][d] < 3);
  }
}
END_TEST

static const struct {
  const char *setup_command, *arguments, *message;
} failures[] = {
    {"rm u5", "scp:feats.scp model", "rank 2: km_matrix_read: scp:feats.scp: line 6: key \"u5\""},
    {"truncate -s 100 u4", "scp:feats.scp model", "rank 1: km_matrix_read: scp:feats.scp: line 5"},
    {"sed -i 's/^u4.*/u4 bad/' feats.scp; echo [ 1 nan 3 ] | tee bad", "scp:feats.scp model",
     "rank 1: u4: a value is NaN"},
    {"echo [ 1 2 ] | tee u2 u5", "scp:feats.scp model",
     "rank 2: scp:feats.scp: the entries differ"},
    {"true", "scp:- model", "can be read in shards"},
    {"true", "scp:feats.scp /dev/full", "rank 0: km_writer_close"},
    {"true", "--components 901 scp:feats.scp model", "fewer frames"},
    {"true", "--passes 1.5 scp:feats.scp model", "--passes: give a whole number"}};

START_TEST(a_failure_ends_the_job_with_one_message) {
  KmMatrix frames = make_frames();
  write_table(&frames, ENTRIES);
  write_test_text("model", "old");
  ck_assert_int_eq(run_program(failures[_i].setup_command), 0);
  char command[200];
  snprintf(command, sizeof command, "gmm-train %s", failures[_i].arguments);
  ck_assert_int_eq(run_job(3, command), 1);
  const char *log = strstr(read_test_file("err").data, "gmm-train: ");
  ck_assert(log && !strstr(log + 1, "gmm-train: "));
  ck_contains(log, failures[_i].message);
  ck_assert_str_eq(read_test_file("model").data, "old");
  km_matrix_free(&frames);
}
END_TEST

void add_training_tests(TCase *tests) {
  tcase_add_loop_test(tests, any_rank_count_matches_the_reference, 0, on_gpu() ? 1 : 2);
  if (on_gpu()) return;
  tcase_add_test(tests, keeps_an_empty_component_and_applies_the_variance_floor);
  tcase_add_test(tests, gmm_score_reads_the_model);
  if (*KALDI) tcase_add_test(tests, one_pass_matches_kaldi);
  tcase_add_test(tests, a_constant_column_and_a_frame_for_each_component_are_safe);
  tcase_add_loop_test(tests, a_failure_ends_the_job_with_one_message, 0,
                      sizeof failures / sizeof *failures);
}
