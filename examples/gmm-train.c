/* Trains a diagonal GMM by EM. Each MPI rank stores its shard of the features on its device, and
 * each pass ends in one sum of the ranks' statistics.
 *
 *   mpirun -n 4 gmm-train --components 512 scp:feats.scp final.dubm
 */
#include <getopt.h>
#include <kmat/mpi.h>
#include <math.h>
#include <stdlib.h>

#include "diag-gmm.h"
#include "gmm-train-data.h"

static const char usage[] =
    "usage: gmm-train [--components 64 | --init DUBM] [--passes 20] [--variance-floor 0.001]\n"
    "                 [--seed 0] [--double] [--device auto|cpu|gpu|N] [--allow-commands] FEATS "
    "OUT\n"
    "FEATS is a table, such as scp:feats.scp. The floor is a fraction of the data's variance.";

/* A component with fewer frames than this keeps its mean and variance. */
static const double min_count = 3, min_weight = 1e-20, log_2pi = 1.8378770664093453;

/* A model is a row for each component: its centred means, its variances and its weight.
 * Statistics have the same layout: the sums of x, x^2 and 1. */

/* Each mean is a random frame from its own range of the table, on whichever rank stores it. */
static KmMatrix initialize_model(const Data *data, int64_t components, KmRng rng) {
  check_condition(components <= data->frames, "--components", "there are fewer frames than this");
  const int64_t dim = data->x.cols;
  KmMatrix model = make_zeros(components, 2 * dim + 1);
  const double *lengths = data->lengths.data;
  for (int64_t k = 0, entry = 0, frames_before = 0, local_frames_before = 0; k < components; k++) {
    const int64_t frame =
        km_rand_int(k * data->frames / components, (k + 1) * data->frames / components - 1, &rng);
    for (; frames_before + lengths[entry] <= frame; frames_before += lengths[entry++])
      if (entry % ranks == rank) local_frames_before += lengths[entry];
    if (entry % ranks != rank) continue;
    km_cu_matrix_copy_to_host(
        KM_REF(km_cu_matrix_row_range(&data->x, local_frames_before + frame - frames_before, 1)),
        KM_REF(km_matrix_range(&model, k, 1, 0, dim)), KM_NO_TRANS);
  }
  check_collective(km_mpi_sum_matrix(&model, MPI_COMM_WORLD));
  km_matrix_copy_rows_from_vec(KM_REF(km_matrix_col_range(&model, dim, dim)), &data->variance);
  km_matrix_set(KM_REF(km_matrix_col_range(&model, 2 * dim, 1)), 1.0 / components);
  return model;
}

static KmMatrix load_model(const Data *data, const char *name) {
  DiagGmm gmm = read_diag_gmm(name, KM_F64);
  const int64_t dim = data->x.cols, components = gmm.weights.dim;
  check_condition(components > 0 && gmm.inv_vars.cols == dim, name,
                  "its dimension is not the features'");
  KmMatrix model = make_zeros(components, 2 * dim + 1), means = km_matrix_col_range(&model, 0, dim);
  KmMatrix vars = km_matrix_col_range(&model, dim, dim);
  KmMatrix weights = km_matrix_col_range(&model, 2 * dim, 1);
  check_status(km_cu_matrix_copy_to_host(&gmm.means_invvars, &means, KM_NO_TRANS));
  check_status(km_cu_matrix_copy_to_host(&gmm.inv_vars, &vars, KM_NO_TRANS));
  check_status(km_cu_matrix_copy_to_host(
      KM_REF(km_cu_vector_as_matrix(&gmm.weights, components, 1)), &weights, KM_NO_TRANS));
  km_matrix_invert_elements(&vars);
  km_matrix_mul_elements(&means, &vars);
  km_matrix_add_vec_to_rows(&means, -1, &data->centre, 1);
  km_matrix_scale(&weights, 1 / km_matrix_sum(&weights));
  check_condition(
      km_matrix_min(&vars) > 0 && km_matrix_min(&weights) >= 0 && isfinite(km_matrix_sum(&model)),
      name, "a variance or a weight is negative, or a value is not finite");
  free_diag_gmm(&gmm);
  return model;
}

static void apply_floors(KmMatrix model, const Data *data, double variance_floor) {
  const int64_t dim = data->x.cols;
  const double *variance = data->variance.data;
  for (int64_t k = 0; k < model.rows; k++) {
    for (int64_t d = 0; d < dim; d++)
      AT(model, k, dim + d) = fmax(AT(model, k, dim + d), variance_floor * variance[d]);
    AT(model, k, 2 * dim) = fmax(AT(model, k, 2 * dim), min_weight);
  }
}

/* Row k times (x, x^2, 1) is component k's weighted log-likelihood. */
static KmMatrix compute_linear_weights(KmMatrix model) {
  const int64_t dim = model.cols / 2;
  KmMatrix linear_weights = make_zeros(model.rows, model.cols);
  for (int64_t k = 0; k < model.rows; k++) {
    double gconst = log(AT(model, k, 2 * dim));
    for (int64_t d = 0; d < dim; d++) {
      const double mean = AT(model, k, d), var = AT(model, k, dim + d);
      AT(linear_weights, k, d) = mean / var;
      AT(linear_weights, k, dim + d) = -0.5 / var;
      gconst -= 0.5 * (log_2pi + log(var) + mean * mean / var);
    }
    AT(linear_weights, k, 2 * dim) = gconst;
  }
  return linear_weights;
}

/* The E step: two products a batch. The total log-likelihood goes in a last row of `stats`. */
static void accumulate_stats(KmCuMatrix *stats, const KmCuMatrix *x, KmMatrix model) {
  const int64_t dim = x->cols, components = model.rows, width = model.cols;
  /* Batches that stay in the CPU's caches, or that fill a GPU. */
  const int64_t capacity = km_device_current() < 0 ? (int64_t)km_num_threads() << 18 : 1 << 26;
  const int64_t batch = fmin(x->rows, fmax(256, floor(capacity / (double)(components + width))));
  KmCuMatrix w = {.dtype = x->dtype}, expanded_buffer = w, posterior_buffer = w, batch_sums = w;
  KmCuVector loglike_buffer = {.dtype = x->dtype};
  KmMatrix linear_weights = compute_linear_weights(model);
  check_status(km_cu_matrix_resize(stats, components + 1, width, KM_SET_ZERO));
  check_status(km_cu_matrix_resize_strided(&w, components, width, KM_UNDEFINED, KM_STRIDE_PADDED));
  check_status(
      km_cu_matrix_resize_strided(&batch_sums, components, width, KM_UNDEFINED, KM_STRIDE_PADDED));
  check_status(
      km_cu_matrix_resize_strided(&expanded_buffer, batch, width, KM_UNDEFINED, KM_STRIDE_PADDED));
  check_status(km_cu_matrix_resize_strided(&posterior_buffer, batch, components, KM_UNDEFINED,
                                           KM_STRIDE_PADDED));
  check_status(km_cu_vector_resize(&loglike_buffer, batch, KM_UNDEFINED));
  km_cu_matrix_copy_from_host(&w, &linear_weights, KM_NO_TRANS);
  km_cu_matrix_set(&expanded_buffer, 1);
  KmCuMatrix sums = km_cu_matrix_row_range(stats, 0, components);
  KmCuVector total = km_cu_vector_range(KM_REF(km_cu_matrix_row(stats, components)), 0, 1);
  for (int64_t first = 0; first < x->rows; first += batch) {
    const int64_t n = fmin(batch, x->rows - first);
    KmCuMatrix frames = km_cu_matrix_row_range(x, first, n);
    KmCuMatrix expanded_frames = km_cu_matrix_row_range(&expanded_buffer, 0, n);
    KmCuMatrix posteriors = km_cu_matrix_row_range(&posterior_buffer, 0, n);
    KmCuVector loglikes = km_cu_vector_range(&loglike_buffer, 0, n);
    km_cu_matrix_copy_from_mat(KM_REF(km_cu_matrix_col_range(&expanded_frames, 0, dim)), &frames,
                               KM_NO_TRANS);
    km_cu_matrix_square(KM_REF(km_cu_matrix_col_range(&expanded_frames, dim, dim)), &frames);
    km_cu_matrix_add_mat_mat(&posteriors, 1, &expanded_frames, KM_NO_TRANS, &w, KM_TRANS, 0);
    km_cu_vector_log_sum_exp_per_row(&loglikes, &posteriors);
    km_cu_matrix_add_vec_to_cols(&posteriors, -1, &loglikes, 1);
    km_cu_matrix_exp_limited(&posteriors, &posteriors, -50,
                             0); /* denormal posteriors would slow the product */
    km_cu_matrix_add_mat_mat(&batch_sums, 1, &posteriors, KM_TRANS, &expanded_frames, KM_NO_TRANS,
                             0);
    km_cu_matrix_add_mat(&sums, 1, &batch_sums, KM_NO_TRANS);
    km_cu_vector_add_col_sum_mat(&total, 1, KM_REF(km_cu_vector_as_matrix(&loglikes, 1, n)), 1);
  }
  km_matrix_free(&linear_weights);
  km_cu_matrix_free(&w);
  km_cu_matrix_free(&batch_sums);
  km_cu_matrix_free(&expanded_buffer);
  km_cu_matrix_free(&posterior_buffer);
  km_cu_vector_free(&loglike_buffer);
}

/* The M step. */
static void update_model(KmMatrix model, KmMatrix stats) {
  const int64_t dim = model.cols / 2;
  const double frames = km_matrix_sum(KM_REF(km_matrix_col_range(&stats, 2 * dim, 1)));
  for (int64_t k = 0; k < model.rows; k++) {
    const double count = AT(stats, k, 2 * dim);
    AT(model, k, 2 * dim) = count / frames;
    for (int64_t d = 0; d < dim && count >= min_count; d++) {
      const double mean = AT(model, k, d) = AT(stats, k, d) / count;
      AT(model, k, dim + d) = AT(stats, k, dim + d) / count - mean * mean;
    }
  }
}

static void train_model(KmMatrix model, const Data *data, int passes, double variance_floor) {
  KmCuMatrix stats = {.dtype = KM_F64};
  KmMatrix totals = make_zeros(0, 0);
  apply_floors(model, data, variance_floor);
  for (int pass = 1; pass <= passes; pass++) {
    const KmTimer timer = km_timer();
    accumulate_stats(&stats, &data->x, model);
    km_cu_matrix_assign_to_host(&stats, &totals, KM_NO_TRANS);
    check_collective(
        km_mpi_agree(KM_OK, MPI_COMM_WORLD)); /* covers all the unchecked calls so far */
    const double computing = km_timer_elapsed(timer);
    check_collective(km_mpi_sum_matrix(&totals, MPI_COMM_WORLD));
    const double summing = km_timer_elapsed(timer) - computing;
    check_condition(isfinite(km_matrix_sum(&totals)), "EM",
                    "the statistics overflowed: try --double");
    update_model(model, totals);
    apply_floors(model, data, variance_floor);
    if (rank > 0) continue;
    fprintf(stderr, "pass %d: log-likelihood %.12g a frame; %.2f ms, of which the sum %.2f\n", pass,
            AT(totals, model.rows, 0) / data->frames, 1e3 * km_timer_elapsed(timer), 1e3 * summing);
  }
  km_cu_matrix_free(&stats);
  km_matrix_free(&totals);
}

static void save_model(KmMatrix model, const Data *data) {
  const int64_t dim = data->x.cols;
  const KmDtype dtype = data->x.dtype;
  km_matrix_add_vec_to_rows(KM_REF(km_matrix_col_range(&model, 0, dim)), 1, &data->centre, 1);
  KmMatrix linear_weights = compute_linear_weights(model);
  KmCuMatrix f = {.dtype = dtype}, m = f;
  km_cu_matrix_assign_from_host(&f, &linear_weights, KM_NO_TRANS);
  km_cu_matrix_assign_from_host(&m, &model, KM_NO_TRANS);
  DiagGmm gmm = {{.dtype = dtype},
                 {.dtype = dtype},
                 km_cu_matrix_col_range(&f, 0, dim),
                 km_cu_matrix_col_range(&f, dim, dim)};
  km_cu_matrix_scale(&gmm.inv_vars, -2);
  km_cu_vector_resize(&gmm.gconsts, model.rows, KM_UNDEFINED);
  km_cu_vector_resize(&gmm.weights, model.rows, KM_UNDEFINED);
  km_cu_vector_copy_col_from_mat(&gmm.gconsts, &f, 2 * dim);
  km_cu_vector_copy_col_from_mat(&gmm.weights, &m, 2 * dim);
  check_status(km_error());
  write_diag_gmm(&gmm, output);
  KmWriter *finished = output;
  output = NULL;
  check_status(km_writer_close(finished));
  free_diag_gmm(&gmm);
  km_cu_matrix_free(&f);
  km_cu_matrix_free(&m);
  km_matrix_free(&linear_weights);
}

static double parse_number(const char *option, double low, double high, bool is_integer) {
  char *end, range[80];
  const double value = strtod(optarg, &end);
  snprintf(range, sizeof range, "give a %snumber from %g to %g", is_integer ? "whole " : "", low,
           high);
  check_condition(end > optarg && !*end && value >= low && value <= high &&
                      !(is_integer && fmod(value, 1) != 0),
                  option, range);
  return value;
}

int main(int argc, char **argv) {
  static const struct option options[] = {
      {"components", 1, NULL, 'c'}, {"init", 1, NULL, 'i'},
      {"passes", 1, NULL, 'p'},     {"variance-floor", 1, NULL, 'v'},
      {"seed", 1, NULL, 's'},       {"double", 0, NULL, 'D'},
      {"device", 1, NULL, 'd'},     {"allow-commands", 0, NULL, 'a'},
      {"help", 0, NULL, 'h'},       {0}};
  int threading;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  km_set_log_handler(log_warnings, NULL);

  const char *device = NULL, *init = NULL;
  int components = 0, passes = 20, seed = 0, flags = KM_ALLOW_COMMANDS;
  double variance_floor = 1e-3;
  KmDtype dtype = KM_F32;
  opterr = rank == 0;
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    if (option == 'h' && rank == 0) puts(usage);
    if (option == 'h') return MPI_Finalize();
    check_condition(option != '?', "options", "see --help");
    if (option == 'c') components = parse_number("--components", 1, 1e6, true);
    if (option == 'p') passes = parse_number("--passes", 0, 1e6, true);
    if (option == 's') seed = parse_number("--seed", 0, 1e9, true);
    if (option == 'v') variance_floor = parse_number("--variance-floor", 1e-6, 1, false);
    if (option == 'i') init = optarg;
    if (option == 'd') device = optarg;
    if (option == 'D') dtype = KM_F64;
    if (option == 'a') flags |= KM_ALLOW_SCP_COMMANDS;
  }
  check_condition(argc - optind == 2, "arguments", "give FEATS and OUT; see --help");
  check_condition(!init || !components, "--init", "the model decides the number of components");

  check_collective(km_mpi_share_machine(device, MPI_COMM_WORLD));
  if (rank == 0)
    check_status(km_writer_open(&output, argv[optind + 1], &(KmWriteOptions){.flags = flags}));
  Data data = read_shard(argv[optind], flags, dtype);
  KmMatrix model = init ? load_model(&data, init)
                        : initialize_model(&data, components ? components : 64, km_rng(seed));
  if (rank == 0) fprintf(stderr, "frames: %lld; ranks: %d\n", (long long)data.frames, ranks);
  train_model(model, &data, passes, variance_floor);
  check_collective(km_mpi_agree(KM_OK, MPI_COMM_WORLD));
  if (rank == 0) save_model(model, &data);
  check_collective(km_mpi_agree(KM_OK, MPI_COMM_WORLD));

  km_matrix_free(&model);
  free_data(&data);
  return MPI_Finalize();
}
