#include "whisper_search.h"

#include <math.h>
#include <stdlib.h>

constexpr int LANGUAGE_INDEX = 1; /* in the prompt */
constexpr int MAX_PROMPT_LENGTH = 4;

/* The tokens of one window: its prompt, and then those that the search has chosen. */
typedef struct Sequence {
  int32_t *tokens;
  int prompt_length, length;
  bool has_timestamps, is_finished;
} Sequence;

static Sequence create_sequence(const WhisperRules *rules, const Recording *recording,
                                bool has_timestamps) {
  int32_t *tokens = allocate_array(rules->max_length + MAX_PROMPT_LENGTH, sizeof *tokens);
  int length = 0;
  tokens[length++] = rules->start_token;
  if (rules->language_tokens.dim > 0) {
    tokens[length++] = recording->language_token;
    tokens[length++] = rules->transcribe_token;
  }
  if (!has_timestamps) tokens[length++] = rules->no_timestamps_token;
  return (Sequence){tokens, length, length, has_timestamps, length >= rules->max_length};
}

static void suppress_range(KmVector *logits, int64_t begin, int64_t end) {
  if (end > logits->dim) end = logits->dim;
  if (begin < end) km_vector_set(KM_REF(km_vector_range(logits, begin, end - begin)), -INFINITY);
}

/* Each segment of text lies between two timestamps, which do not decrease. */
static void apply_timestamp_rules(KmVector *logits, const WhisperRules *rules,
                                  const Sequence *sequence) {
  const int32_t first_timestamp = rules->no_timestamps_token + 1;
  const int32_t *tokens = sequence->tokens + sequence->prompt_length;
  const int count = sequence->length - sequence->prompt_length;
  suppress_range(logits, rules->no_timestamps_token, first_timestamp);
  if (count == 0) {
    suppress_range(logits, 0, first_timestamp);
    suppress_range(logits, first_timestamp + rules->max_initial_timestamp + 1, logits->dim);
    return;
  }
  const bool follows_timestamp = tokens[count - 1] >= first_timestamp;
  const bool has_ended_segment =
      follows_timestamp && count > 1 && tokens[count - 2] < first_timestamp;
  if (has_ended_segment) {
    suppress_range(logits, 0, rules->end_token);
  } else if (follows_timestamp) {
    suppress_range(logits, first_timestamp, logits->dim);
  }
  int last = count - 1;
  while (last > 0 && tokens[last] < first_timestamp) last--;
  suppress_range(logits, first_timestamp, tokens[last] + !has_ended_segment);

  const KmVector text = km_vector_range(logits, 0, first_timestamp);
  const KmVector timestamps = km_vector_range(logits, first_timestamp, logits->dim - text.dim);
  if (km_vector_log_sum_exp(&timestamps) > km_vector_max(&text))
    suppress_range(logits, 0, text.dim);
}

static int32_t choose_token(KmVector *logits, const WhisperRules *rules, const Sequence *sequence) {
  if (sequence->length == sequence->prompt_length) {
    for (int64_t i = 0; i < rules->initially_suppressed.dim; i++) {
      km_vector_put(logits, km_array_get(&rules->initially_suppressed, i), -INFINITY);
    }
  }
  if (sequence->has_timestamps) apply_timestamp_rules(logits, rules, sequence);
  int64_t token;
  km_vector_max_index(logits, &token);
  return (int32_t)token;
}

static int32_t detect_language(const KmVector *logits, const WhisperRules *rules) {
  const int32_t *tokens = rules->language_tokens.data;
  int32_t best = tokens[0];
  for (int64_t i = 1; i < rules->language_tokens.dim; i++) {
    if (km_vector_get(logits, tokens[i]) > km_vector_get(logits, best)) best = tokens[i];
  }
  return best;
}

/* Returns row i of the last step's logits in `logits`. */
static KmVector *download_logits(KmVector *logits, const WhisperBatch *batch, int i) {
  km_cu_vector_assign_to_host(KM_REF(km_cu_matrix_row(&batch->logits, i)), logits);
  return logits;
}

/* Most steps take the device's most probable token. The others apply the rules on the host. */
static void search_greedily(WhisperBatch *batch, const WhisperRules *rules, Sequence *sequences,
                            Recording *const *recordings) {
  int32_t *tokens = allocate_array(batch->size, sizeof *tokens);
  KmVector logits = {0};
  for (int position = 0; km_error() == KM_OK; position++) {
    int active_count = 0;
    for (int i = 0; i < batch->size; i++) {
      tokens[i] = sequences[i].is_finished ? rules->end_token : sequences[i].tokens[position];
      active_count += !sequences[i].is_finished;
    }
    if (active_count == 0) break;
    km_cu_array_assign_values(&batch->tokens, tokens, batch->size);
    run_whisper_decoder_step(batch);
    km_cu_array_copy_to_values(&batch->tokens, tokens, batch->size);
    for (int i = 0; i < batch->size; i++) {
      Sequence *sequence = &sequences[i];
      if (position + 1 == LANGUAGE_INDEX && sequence->tokens[LANGUAGE_INDEX] == NO_TOKEN) {
        recordings[i]->language_token = detect_language(download_logits(&logits, batch, i), rules);
        sequence->tokens[LANGUAGE_INDEX] = recordings[i]->language_token;
      }
      if (sequence->is_finished || position + 1 < sequence->prompt_length) continue;
      if (tokens[i] == NO_TOKEN) {
        recordings[i]->has_failed = sequence->is_finished = true;
        continue;
      }
      if (sequence->has_timestamps || sequence->length == sequence->prompt_length) {
        tokens[i] = choose_token(download_logits(&logits, batch, i), rules, sequence);
      }
      if (tokens[i] != rules->end_token) sequence->tokens[sequence->length++] = tokens[i];
      sequence->is_finished =
          tokens[i] == rules->end_token || sequence->length == rules->max_length;
    }
  }
  km_vector_free(&logits);
  free(tokens);
}

/* A pair of timestamps ends one segment and starts the next. If the window ends within that next
 * segment, its tokens are dropped, and the next window starts at the pair. */
static void advance_recording(Recording *recording, const WhisperRules *rules,
                              const Sequence *sequence, int64_t frame_count) {
  const int32_t first_timestamp = rules->no_timestamps_token + 1;
  int32_t *tokens = sequence->tokens + sequence->prompt_length;
  int count = sequence->length - sequence->prompt_length, pair = count - 2;
  const bool is_complete =
      count >= 2 && tokens[count - 1] >= first_timestamp && tokens[count - 2] < first_timestamp;
  while (pair >= 0 && (tokens[pair] < first_timestamp || tokens[pair + 1] < first_timestamp))
    pair--;
  if (!is_complete && pair >= 0 && tokens[pair] > first_timestamp) {
    frame_count = (int64_t)(tokens[pair] - first_timestamp) * FRAMES_PER_POSITION;
    count = pair + 2;
  }
  const int64_t old_count = recording->tokens.dim;
  km_array_resize(&recording->tokens, old_count + count, KM_COPY_DATA);
  km_array_copy_from_array(KM_REF(km_array_range(&recording->tokens, old_count, count)),
                           KM_REF(km_array_wrap(tokens, count)));
  recording->next_frame += frame_count;
}

void transcribe_windows(WhisperBatch *batch, const WhisperRules *rules,
                        Recording *const *recordings) {
  const int64_t window_frames = get_whisper_input(batch, 0).rows;
  Sequence *sequences = allocate_array(batch->size, sizeof *sequences);
  for (int i = 0; i < batch->size; i++) {
    const Recording *recording = recordings[i];
    const int64_t remaining = recording->mel.rows - recording->next_frame;
    const int64_t rows = remaining < window_frames ? remaining : window_frames;
    const KmCuMatrix frames = km_cu_matrix_row_range(&recording->mel, recording->next_frame, rows);
    KmCuMatrix input = get_whisper_input(batch, i);
    km_cu_matrix_set_zero(&input);
    km_cu_matrix_copy_from_mat(KM_REF(km_cu_matrix_row_range(&input, 0, rows)), &frames,
                               KM_NO_TRANS);
    sequences[i] = create_sequence(rules, recording, recording->mel.rows > window_frames);
  }
  run_whisper_encoder(batch);
  start_whisper_decoder(batch);
  search_greedily(batch, rules, sequences, recordings);
  for (int i = 0; i < batch->size; i++) {
    advance_recording(recordings[i], rules, &sequences[i], window_frames);
    free(sequences[i].tokens);
  }
  free(sequences);
}
