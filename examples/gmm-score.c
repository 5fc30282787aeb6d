/* Scores speech against a diagonal GMM: each speaker's features are normalised to zero mean and
 * unit variance, spliced and transformed, and each frame's log-likelihood is written out.
 *
 *   gmm-score --utt2spk utt2spk --context 3 scp:feats.scp transform.mat final.dubm ark:loglikes.ark
 *
 * With --utt2spk all the features stay in memory, so they may arrive in any order, or from a pipe.
 */
#include <getopt.h>
#include <kmat/kmat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "diag-gmm.h"

static const char usage[] =
    "usage: gmm-score [--device auto|cpu|gpu|N] [--utt2spk FILE] [--context N] [--allow-commands]\n"
    "                 FEATS TRANSFORM DUBM OUT\n"
    "FEATS and OUT are tables, such as scp:feats.scp and ark,t:-. The context is 0 by default.\n";

static KmWriter *output;

#define FAIL(...) (fprintf(stderr, "gmm-score: " __VA_ARGS__), km_writer_discard(output), exit(1))

static void check_status(KmStatus status) {
  if (status != KM_OK) FAIL("%s\n", km_error_message());
}

static void *check_allocation(void *memory) {
  if (!memory) FAIL("out of memory\n");
  return memory;
}

typedef struct Model {
  KmCuArray offsets;
  KmCuMatrix transform;
  DiagGmm gmm;
} Model;

typedef struct Utterance {
  char *key, *speaker;
  size_t order;
  KmCuMatrix feats;
} Utterance;

static Model load_model(const char *transform, const char *dubm, int context) {
  Model m = {0};
  KmReader *file;
  check_status(km_reader_open(&file, transform, KM_ALLOW_COMMANDS | KM_READ_ONE_OBJECT));
  check_status(km_cu_matrix_read(&m.transform, file));
  check_status(km_reader_close(file));
  m.gmm = read_diag_gmm(dubm, KM_F32);
  if (m.transform.rows != m.gmm.inv_vars.cols) {
    FAIL("%s gives %lld dimensions, but %s takes %lld\n", transform, (long long)m.transform.rows,
         dubm, (long long)m.gmm.inv_vars.cols);
  }
  km_cu_array_resize(&m.offsets, 2 * context + 1, KM_UNDEFINED);
  km_cu_array_sequence(&m.offsets, -context);
  return m;
}

/* Normalises one speaker's utterances together. The statistics are kept in double. */
static void normalise_features(Utterance *first, const Utterance *end) {
  KmCuVector mean = {.dtype = KM_F64}, scale = {.dtype = KM_F64};
  double frames = 0;
  for (const Utterance *u = first; u < end; u++) frames += u->feats.rows;
  km_cu_vector_resize(&mean, first->feats.cols, KM_SET_ZERO);
  km_cu_vector_resize(&scale, first->feats.cols, KM_SET_ZERO);
  for (Utterance *u = first; u < end; u++)
    km_cu_vector_add_row_sum_mat(&mean, 1 / frames, &u->feats, 1);
  for (Utterance *u = first; u < end; u++) {
    km_cu_matrix_add_vec_to_rows(&u->feats, -1, &mean, 1);
    km_cu_vector_add_diag_mat2(&scale, 1 / frames, &u->feats, KM_TRANS, 1);
  }
  km_cu_vector_floor(&scale, &scale, 1e-20);
  km_cu_vector_pow(&scale, &scale, -0.5);
  for (Utterance *u = first; u < end; u++) km_cu_matrix_mul_cols_vec(&u->feats, &scale);
  km_cu_vector_free(&mean);
  km_cu_vector_free(&scale);
}

/* Writes the utterance's log-likelihoods, and frees it. */
static void score_utterance(const Model *m, Utterance *u) {
  const int64_t frames = u->feats.rows, width = u->feats.cols * m->offsets.dim;
  KmCuMatrix spliced = {0}, x = {0}, components = {0};
  KmCuVector loglikes = {0};
  /* A last column of ones multiplies the transform's offset, if it has one. */
  km_cu_matrix_resize(&spliced, frames, m->transform.cols, KM_UNDEFINED);
  km_cu_matrix_set(KM_REF(km_cu_matrix_col_range(&spliced, width, spliced.cols - width)), 1);
  km_cu_matrix_splice(KM_REF(km_cu_matrix_col_range(&spliced, 0, width)), &u->feats, &m->offsets);
  km_cu_matrix_resize(&x, frames, m->transform.rows, KM_UNDEFINED);
  km_cu_matrix_add_mat_mat(&x, 1, &spliced, KM_NO_TRANS, &m->transform, KM_TRANS, 0);

  km_cu_matrix_resize(&components, frames, m->gmm.gconsts.dim, KM_UNDEFINED);
  km_cu_matrix_copy_rows_from_vec(&components, &m->gmm.gconsts);
  km_cu_matrix_add_mat_mat(&components, 1, &x, KM_NO_TRANS, &m->gmm.means_invvars, KM_TRANS, 1);
  km_cu_matrix_square(&x, &x);
  km_cu_matrix_add_mat_mat(&components, -0.5, &x, KM_NO_TRANS, &m->gmm.inv_vars, KM_TRANS, 1);
  km_cu_vector_resize(&loglikes, frames, KM_UNDEFINED);
  km_cu_vector_log_sum_exp_per_row(&loglikes, &components);
  if (km_error() != KM_OK) km_writer_discard(output), exit(1); /* kmat has logged the error */
  check_status(km_cu_vector_write(&loglikes, output, u->key));

  km_cu_vector_free(&loglikes);
  km_cu_matrix_free(&components);
  km_cu_matrix_free(&x);
  km_cu_matrix_free(&spliced);
  km_cu_matrix_free(&u->feats);
  free(u->key);
  free(u->speaker);
}

static Utterance read_utterance(const Model *m, KmReader *feats, KmReader *utt2spk,
                                const char *key) {
  Utterance u = {check_allocation(strdup(key))};
  check_status(km_cu_matrix_read(&u.feats, feats));
  if (u.feats.rows == 0)
    km_cu_matrix_resize(&u.feats, 0, m->transform.cols / m->offsets.dim, KM_UNDEFINED);
  const long long width = u.feats.cols * m->offsets.dim, transform_cols = m->transform.cols;
  if (transform_cols != width && transform_cols != width + 1) {
    FAIL("%s splices to %lld columns, but the transform has %lld: check --context\n", key, width,
         transform_cols);
  }
  if (!utt2spk) return u;
  bool found;
  const char *speaker;
  check_status(km_reader_find(utt2spk, key, &found));
  if (!found) FAIL("--utt2spk gives no speaker for %s\n", key);
  check_status(km_read_word(utt2spk, &speaker));
  u.speaker = check_allocation(strdup(speaker));
  return u;
}

static int compare_by_order(const void *a, const void *b) {
  const size_t first = ((const Utterance *)a)->order, second = ((const Utterance *)b)->order;
  return (first > second) - (first < second);
}

static int compare_by_speaker(const void *a, const void *b) {
  const int order = strcmp(((const Utterance *)a)->speaker, ((const Utterance *)b)->speaker);
  return order ? order : compare_by_order(a, b);
}

static void score_speakers(const Model *m, Utterance *all, size_t count) {
  qsort(all, count, sizeof *all, compare_by_speaker);
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && !strcmp(all[end].speaker, all[first].speaker)) end++;
    normalise_features(all + first, all + end);
  }
  qsort(all, count, sizeof *all, compare_by_order);
  for (size_t i = 0; i < count; i++) score_utterance(m, &all[i]);
}

static void score_table(const Model *m, KmReader *feats, KmReader *utt2spk) {
  size_t count = 0, capacity = 16;
  Utterance *all = check_allocation(malloc(capacity * sizeof *all));
  for (const char *key; (key = km_reader_next(feats));) {
    Utterance u = read_utterance(m, feats, utt2spk, key);
    if (utt2spk) {
      if (count == capacity) all = check_allocation(realloc(all, (capacity *= 2) * sizeof *all));
      u.order = count;
      all[count++] = u;
    } else {
      normalise_features(&u, &u + 1);
      score_utterance(m, &u);
    }
  }
  check_status(km_reader_close(feats));
  check_status(km_reader_close(utt2spk));
  score_speakers(m, all, count);
  free(all);
}

static KmReader *open_speakers(const char *name, int flags) {
  KmReader *table;
  char *specifier = check_allocation(malloc(strlen(name) + sizeof "ark:"));
  sprintf(specifier, "%s%s", km_is_specifier(name) ? "" : "ark:", name);
  check_status(km_reader_open_table(&table, specifier, KM_KIND_WORD, flags));
  free(specifier);
  return table;
}

int main(int argc, char **argv) {
  static const struct option options[] = {
      {"device", required_argument, NULL, 'd'},  {"utt2spk", required_argument, NULL, 'u'},
      {"context", required_argument, NULL, 'c'}, {"allow-commands", no_argument, NULL, 'a'},
      {"help", no_argument, NULL, 'h'},          {0}};
  const char *device = NULL, *utt2spk = NULL;
  long context = 0;
  int flags = KM_ALLOW_COMMANDS;
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    char *end;
    if (option == 'h') return fputs(usage, stdout) < 0;
    if (option == '?') return 2;
    if (option == 'd') device = optarg;
    if (option == 'u') utt2spk = optarg;
    if (option == 'a') flags |= KM_ALLOW_SCP_COMMANDS;
    if (option != 'c') continue;
    context = strtol(optarg, &end, 10);
    if (end == optarg || *end || context < 0 || context > 10000)
      FAIL("--context is \"%s\"; expected 0 to 10000\n", optarg);
  }
  if (argc - optind != 4) return fputs(usage, stderr), 2;
  char **names = argv + optind;

  check_status(km_device_select(device));
  Model model = load_model(names[1], names[2], (int)context);
  KmReader *feats, *speakers = utt2spk ? open_speakers(utt2spk, flags) : NULL;
  check_status(km_reader_open_table(&feats, names[0], KM_KIND_MATRIX, flags));
  check_status(km_writer_open_table(&output, names[3], &(KmWriteOptions){.flags = flags}));
  score_table(&model, feats, speakers);
  KmWriter *finished = output;
  output = NULL;
  check_status(km_writer_close(finished));

  km_cu_array_free(&model.offsets);
  km_cu_matrix_free(&model.transform);
  free_diag_gmm(&model.gmm);
  return 0;
}
