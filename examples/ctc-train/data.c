#include "data.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "job.h"

constexpr int FRAMES_PER_ROW = 2;

/* Gives each column mean 0 and variance 1, and joins the frames. An odd last frame is dropped. */
static KmMatrix prepare_input(KmMatrix *features) {
  KmMatrix input = {0};
  const int64_t row_count = features->rows / FRAMES_PER_ROW;
  if (row_count == 0) return input;
  KmVector mean = {0}, scale = {0};
  km_vector_resize(&mean, features->cols, KM_UNDEFINED);
  km_vector_resize(&scale, features->cols, KM_UNDEFINED);
  km_vector_mean_var_per_col(&mean, &scale, features);
  km_vector_add(&scale, 1e-5);
  km_vector_pow(&scale, &scale, -0.5);
  km_matrix_add_vec_to_rows(features, -1, &mean, 1);
  km_matrix_mul_cols_vec(features, &scale);
  const KmMatrix frames = km_matrix_row_range(features, 0, row_count * FRAMES_PER_ROW);
  km_matrix_assign(&input,
                   KM_REF(km_matrix_reshape(&frames, row_count, features->cols * FRAMES_PER_ROW)),
                   KM_NO_TRANS);
  km_vector_free(&mean);
  km_vector_free(&scale);
  return input;
}

/* Joins the words with spaces. No byte is 0, which is the blank. */
static KmArray read_labels(KmReader *transcripts, const char *key) {
  bool is_found;
  check_status(km_reader_find(transcripts, key, &is_found));
  if (!is_found) fail_job("utterance %s has no transcript", key);
  KmWords words;
  check_status(km_read_words(transcripts, &words));
  int64_t length = 0;
  for (int64_t i = 0; i < words.count; i++) length += (i > 0) + (int64_t)strlen(words.items[i]);
  KmArray labels = {0};
  check_status(km_array_resize(&labels, length, KM_UNDEFINED));
  int32_t *label = labels.data;
  for (int64_t i = 0; i < words.count; i++) {
    if (i > 0) *label++ = ' ';
    for (const char *byte = words.items[i]; *byte; byte++) *label++ = (unsigned char)*byte;
  }
  return labels;
}

static Utterance read_utterance(KmReader *features, KmReader *transcripts, const char *key) {
  KmMatrix frames = {0};
  check_status(km_matrix_read(&frames, features));
  if (!isfinite(km_matrix_frobenius_norm(&frames)))
    fail_job("utterance %s has a NaN or an infinity; expected finite features", key);
  Utterance utterance = {check_allocation(strdup(key)), prepare_input(&frames)};
  if (transcripts) utterance.labels = read_labels(transcripts, key);
  km_matrix_free(&frames);
  return utterance;
}

Corpus read_corpus(const char *features, const char *transcripts) {
  KmReader *feature_table, *transcript_table = nullptr;
  check_status(km_reader_open_table(&feature_table, features, KM_KIND_MATRIX, KM_ALLOW_COMMANDS));
  if (transcripts) {
    check_status(
        km_reader_open_table(&transcript_table, transcripts, KM_KIND_WORDS, KM_ALLOW_COMMANDS));
  }
  Corpus corpus = {0};
  int64_t capacity = 0, dimension = 0;
  for (const char *key; (key = km_reader_next(feature_table)); corpus.total_count++) {
    int64_t rows, cols;
    check_status(km_reader_shape(feature_table, KM_KIND_MATRIX, &rows, &cols));
    if (rows > 0 && dimension == 0) dimension = cols;
    if (rows > 0 && cols != dimension)
      fail_job("utterance %s has %" PRId64 " columns; expected %" PRId64, key, cols, dimension);
    if (corpus.total_count % rank_count != rank) continue;
    if (corpus.count == capacity) {
      capacity = 2 * capacity + 64;
      corpus.utterances =
          check_allocation(realloc(corpus.utterances, capacity * sizeof(Utterance)));
    }
    corpus.utterances[corpus.count++] = read_utterance(feature_table, transcript_table, key);
  }
  check_status(km_reader_close(feature_table));
  check_status(km_reader_close(transcript_table));
  if (dimension == 0) fail_job("%s has no frames", features);
  corpus.input_width = dimension * FRAMES_PER_ROW;
  return corpus;
}

void free_corpus(Corpus *corpus) {
  for (int64_t i = 0; i < corpus->count; i++) {
    free(corpus->utterances[i].key);
    km_matrix_free(&corpus->utterances[i].input);
    km_array_free(&corpus->utterances[i].labels);
  }
  free(corpus->utterances);
}

/* The number of this rank's utterances before utterance `index` of the table. */
static int64_t count_own_utterances(int64_t index) {
  return (index + rank_count - 1 - rank) / rank_count;
}

void load_batch(Batch *batch, const Corpus *corpus, int64_t begin, int64_t end, int context) {
  const int64_t first = count_own_utterances(begin);
  const int64_t count = batch->count = count_own_utterances(end) - first;
  if (count == 0) return;
  const Utterance *utterances = corpus->utterances + first;
  int32_t *starts = check_allocation(malloc(3 * count * sizeof *starts));
  int32_t *frame_counts = starts + count, *label_counts = frame_counts + count;
  int64_t row_count = 0, label_count = 0;
  for (int64_t i = 0; i < count; i++) {
    starts[i] = (int32_t)row_count;
    frame_counts[i] = (int32_t)utterances[i].input.rows;
    label_counts[i] = (int32_t)utterances[i].labels.dim;
    row_count += frame_counts[i] + 2 * context;
    label_count += label_counts[i];
  }
  KmMatrix input = {0};
  KmArray labels = {0};
  km_matrix_resize(&input, row_count, corpus->input_width, KM_SET_ZERO);
  check_status(km_array_resize(&labels, label_count, KM_UNDEFINED));
  for (int64_t i = 0, offset = 0; i < count; offset += label_counts[i++]) {
    if (label_counts[i] > 0) {
      memcpy((int32_t *)labels.data + offset, utterances[i].labels.data,
             label_counts[i] * sizeof(int32_t));
    }
    const int64_t length = frame_counts[i];
    if (length == 0) continue;
    km_matrix_copy_range_from_mat_clamped(
        KM_REF(km_matrix_row_range(&input, starts[i], length + 2 * context)), &utterances[i].input,
        -context, length + context, 0, length - 1);
  }
  km_cu_matrix_assign_from_host(&batch->input, &input, KM_NO_TRANS);
  km_cu_array_assign_from_host(&batch->labels, &labels);
  km_cu_segments_assign_ranges(&batch->frames, starts, frame_counts, count);
  km_cu_segments_assign(&batch->transcripts, label_counts, count);
  km_matrix_free(&input);
  km_array_free(&labels);
  free(starts);
}

void free_batch(Batch *batch) {
  km_cu_matrix_free(&batch->input);
  km_cu_array_free(&batch->labels);
  km_cu_segments_free(&batch->frames);
  km_cu_segments_free(&batch->transcripts);
}
