/* Trains a small TDNN-F with the CTC loss and AdamW, or transcribes with the result.
 *
 *   ctc-train ark:fbank.ark ark:text model.safetensors
 *   mpirun -n 4 ctc-train scp:feats.scp ark:text model.safetensors
 *   ctc-train --decode ark:fbank.ark model.safetensors */
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "checkpoint.h"
#include "data.h"
#include "job.h"

static const char usage[] =
    "usage: ctc-train [OPTION]... FEATS TEXT CHECKPOINT\n"
    "       ctc-train --decode [--device D] FEATS CHECKPOINT\n"
    "FEATS and TEXT are tables of features and transcripts, such as scp:feats.scp and ark:text.\n"
    "CHECKPOINT is a safetensors file. If it exists, training resumes from it.\n"
    "  --epochs N          train until N epochs are finished (default 100)\n"
    "  --batch-size N      utterances in each step, over all ranks (default 8)\n"
    "  --learning-rate R   the peak learning rate (default 0.003)\n"
    "  --seed N            for the initial weights and the order of the batches (default 0)\n"
    "  --device D          auto, cpu, gpu or the number of a GPU\n"
    "  --decode            print each key and its greedy transcript\n";

constexpr double WARMUP_STEPS = 20;
constexpr double CONSTANT_STEPS = 500;
constexpr int SECONDS_BETWEEN_SAVES = 30;

typedef struct Options {
  int epoch_count, batch_size, seed;
  double learning_rate;
  const char *device;
  bool decodes;
} Options;

typedef struct Trainer {
  Options options;
  Corpus corpus;
  Model model;
  KmCuOptimizer optimizer;
  Batch batch;
  KmCuVector losses;
} Trainer;

/* The sum of an epoch's finite losses, and the numbers of utterances with and without one. */
enum { LOSS_SUM, ALIGNED_COUNT, UNALIGNED_COUNT, TOTAL_COUNT };

/* Sets the gradients of the mean loss per label of utterances [begin, end), and adds this rank's
 * losses to `totals`. */
static void compute_gradients(Trainer *trainer, int64_t begin, int64_t end, double *totals) {
  Batch *batch = &trainer->batch;
  load_batch(batch, &trainer->corpus, begin, end, MODEL_CONTEXT);
  if (batch->count == 0) {
    km_cu_matrix_set_zero(&trainer->model.gradients);
    return;
  }
  Layer *last = run_forward(&trainer->model, &batch->input);
  km_cu_matrix_resize(&last->output_deriv, last->output.rows, last->output.cols, KM_SET_ZERO);
  km_cu_vector_resize(&trainer->losses, batch->count, KM_UNDEFINED);
  km_cu_matrix_compute_ctc_loss(
      &trainer->losses, &last->output_deriv, &last->output, &batch->frames, &batch->labels,
      &batch->transcripts,
      &(KmCtcOptions){.divides_by_label_count = true, .deriv_scale = 1 / (double)(end - begin)});
  run_backward(&trainer->model, &batch->input);

  KmVector losses = {0};
  check_status(km_cu_vector_assign_to_host(&trainer->losses, &losses));
  for (int64_t i = 0; i < losses.dim; i++) {
    const double loss = km_vector_get(&losses, i);
    totals[isinf(loss) ? UNALIGNED_COUNT : ALIGNED_COUNT]++;
    if (!isinf(loss)) totals[LOSS_SUM] += loss;
  }
  km_vector_free(&losses);
}

/* Visits the batches in an order that depends only on the seed and the epoch. */
static void train_epoch(Trainer *trainer, int epoch, double *totals) {
  const Options *options = &trainer->options;
  const int64_t utterance_count = trainer->corpus.total_count, size = options->batch_size,
                batch_count = (utterance_count + size - 1) / size;
  int64_t *order = check_allocation(calloc(batch_count, sizeof *order));
  KmRng rng = km_rng(options->seed + ((uint64_t)epoch << 32));
  for (int64_t i = 0; i < batch_count; i++) {
    const int64_t other = km_rand_int(0, i, &rng);
    order[i] = order[other];
    order[other] = i;
  }
  const bool shows_progress = rank == 0 && isatty(STDERR_FILENO);
  for (int64_t i = 0; i < batch_count; i++) {
    if (shows_progress)
      fprintf(stderr, "\repoch %d, batch %" PRId64 " of %" PRId64, epoch, i + 1, batch_count);
    const int64_t begin = order[i] * size;
    compute_gradients(trainer, begin,
                      begin + size < utterance_count ? begin + size : utterance_count, totals);
    sum_across_ranks(&trainer->model.gradients);
    const double step = (double)((epoch - 1) * batch_count + i + 1);
    km_cu_optimizer_set_learning_rate(
        &trainer->optimizer,
        options->learning_rate * fmin(fmin(step / WARMUP_STEPS, 1), sqrt(CONSTANT_STEPS / step)));
    km_cu_optimizer_update_parameters(&trainer->optimizer);
  }
  if (shows_progress) fputs("\r\033[K", stderr);
  free(order);
}

static void report_epoch(int epoch, double *totals, bool warns) {
  KmMatrix host_totals = km_matrix_wrap(totals, KM_F64, 1, TOTAL_COUNT, TOTAL_COUNT);
  KmCuMatrix sums = {.dtype = KM_F64};
  km_cu_matrix_assign_from_host(&sums, &host_totals, KM_NO_TRANS);
  sum_across_ranks(&sums);
  check_status(km_cu_matrix_copy_to_host(&sums, &host_totals, KM_NO_TRANS));
  km_cu_matrix_free(&sums);
  if (totals[ALIGNED_COUNT] == 0) fail_job("no utterance has enough frames for its transcript");
  if (isnan(totals[LOSS_SUM])) fail_job("the loss is NaN; expected a smaller --learning-rate");
  if (rank != 0) return;
  if (warns && totals[UNALIGNED_COUNT] > 0) {
    fprintf(stderr, "ctc-train: skipping %.0f utterances with too few frames for the transcript\n",
            totals[UNALIGNED_COUNT]);
  }
  printf("epoch %d loss %.6f\n", epoch, totals[LOSS_SUM] / totals[ALIGNED_COUNT]);
  fflush(stdout);
}

static void train_model(Trainer *trainer, const char *path) {
  KmCuModelParameter parameters[2 * LAYER_COUNT];
  for (int i = 0; i < LAYER_COUNT; i++) {
    parameters[2 * i] = trainer->model.layers[i].weights;
    parameters[2 * i + 1] = trainer->model.layers[i].bias;
  }
  check_status(km_cu_optimizer_initialize(
      &trainer->optimizer, parameters, 2 * LAYER_COUNT,
      &(KmOptimizerOptions){KM_ADAMW, .weight_decay = 0.01, .max_gradient_norm = 1}));
  const int finished_count = load_checkpoint(path, &trainer->model, &trainer->optimizer);
  /* An unwritable path should fail before the training. */
  save_checkpoint(path, &trainer->model, &trainer->optimizer, finished_count);
  if (finished_count > 0 && rank == 0)
    fprintf(stderr, "ctc-train: %s has %d finished epochs\n", path, finished_count);
  time_t save_time = time(nullptr);
  for (int epoch = finished_count + 1; epoch <= trainer->options.epoch_count; epoch++) {
    double totals[TOTAL_COUNT] = {0};
    train_epoch(trainer, epoch, totals);
    report_epoch(epoch, totals, epoch == finished_count + 1);
    if (epoch < trainer->options.epoch_count && time(nullptr) - save_time < SECONDS_BETWEEN_SAVES)
      continue;
    save_checkpoint(path, &trainer->model, &trainer->optimizer, epoch);
    save_time = time(nullptr);
  }
}

/* Takes the best byte of each frame, and drops the repeats and the blanks. */
static void print_transcripts(Trainer *trainer, const char *path) {
  load_checkpoint(path, &trainer->model, nullptr);
  KmCuArray best_bytes = {0};
  KmArray bytes = {0};
  for (int64_t i = 0; i < trainer->corpus.count; i++) {
    const int64_t index = i * rank_count + rank;
    load_batch(&trainer->batch, &trainer->corpus, index, index + 1, MODEL_CONTEXT);
    km_cu_matrix_find_row_max_id(&run_forward(&trainer->model, &trainer->batch.input)->output,
                                 &best_bytes);
    check_status(km_cu_array_assign_to_host(&best_bytes, &bytes));
    printf("%s ", trainer->corpus.utterances[i].key);
    const int32_t *byte = bytes.data;
    for (int64_t t = 0; t < bytes.dim; t++) {
      if (byte[t] >= ' ' && (t == 0 || byte[t] != byte[t - 1])) putchar(byte[t]);
    }
    putchar('\n');
  }
  if (fflush(stdout) != 0)
    check_status(km_report_error(KM_ERR_IO, false, "standard output", "cannot write"));
  km_cu_array_free(&best_bytes);
  km_array_free(&bytes);
}

static double parse_number(const char *name, const char *text, double min, bool is_integer) {
  constexpr double MAX_VALUE = 1e7;
  char *end;
  const double value = strtod(text, &end);
  if (end != text && !*end && value >= min && value <= MAX_VALUE &&
      (!is_integer || value == floor(value)))
    return value;
  fprintf(stderr, "ctc-train: --%s is '%s'; expected %s from %g to %g\n", name, text,
          is_integer ? "an integer" : "a number", min, MAX_VALUE);
  exit(2);
}

static Options parse_options(int argc, char **argv) {
  static const struct option known[] = {{"epochs", required_argument, nullptr, 'e'},
                                        {"batch-size", required_argument, nullptr, 'b'},
                                        {"learning-rate", required_argument, nullptr, 'l'},
                                        {"seed", required_argument, nullptr, 's'},
                                        {"device", required_argument, nullptr, 'd'},
                                        {"decode", no_argument, nullptr, 'D'},
                                        {"help", no_argument, nullptr, 'h'},
                                        {0}};
  Options options = {.epoch_count = 100, .batch_size = 8, .learning_rate = 0.003};
  for (int option; (option = getopt_long(argc, argv, "h", known, nullptr)) != -1;) {
    switch (option) {
      case 'e': options.epoch_count = (int)parse_number("epochs", optarg, 0, true); break;
      case 'b': options.batch_size = (int)parse_number("batch-size", optarg, 1, true); break;
      case 'l': options.learning_rate = parse_number("learning-rate", optarg, 0, false); break;
      case 's': options.seed = (int)parse_number("seed", optarg, 0, true); break;
      case 'd': options.device = optarg; break;
      case 'D': options.decodes = true; break;
      case 'h': exit(fputs(usage, stdout) < 0);
      default: exit(2);
    }
  }
  if (argc - optind == (options.decodes ? 2 : 3)) return options;
  fputs(usage, stderr);
  exit(2);
}

static void log_warnings(KmLogLevel level, const char *message, void *) {
  if (level == KM_LOG_WARNING) fprintf(stderr, "ctc-train: warning: %s\n", message);
}

int main(int argc, char **argv) {
  Trainer trainer = {parse_options(argc, argv)};
  const bool decodes = trainer.options.decodes;
  km_set_log_handler(log_warnings, nullptr);
  start_job(trainer.options.device);
  trainer.corpus = read_corpus(argv[optind], decodes ? nullptr : argv[optind + 1]);
  create_model(&trainer.model, trainer.corpus.input_width, trainer.options.seed);
  (decodes ? print_transcripts : train_model)(&trainer, argv[argc - 1]);
  finish_job();
  km_cu_vector_free(&trainer.losses);
  free_batch(&trainer.batch);
  km_cu_optimizer_free(&trainer.optimizer);
  free_model(&trainer.model);
  free_corpus(&trainer.corpus);
  return 0;
}
