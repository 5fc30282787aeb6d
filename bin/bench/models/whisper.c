/* The whisper example's encoder, decoder step and greedy search. */
#include <math.h>

#include "bin/bench/models/groups.h"
#include "bin/bench/models/random_model.h"
#include "examples/models/whisper_search.h"

constexpr int MAX_BATCH_SIZE = 8;
/* One call runs this many steps, whose self-attention has 64 keys on average. */
constexpr int STEP_COUNT = 15;
constexpr int INITIAL_CACHE_LENGTH = 63 - STEP_COUNT / 2;
constexpr int PROMPT_LENGTH = 4;
constexpr int TRANSCRIBED_TOKEN_COUNT = 64;

static const struct {
  const char *name;
  WhisperConfig config;
} sizes[] = {{"base", {512, 80, 51865, {6, 8, 2048, 1500}, {6, 8, 2048, 448}}},
             {"large-v3", {1280, 128, 51866, {32, 20, 5120, 1500}, {32, 20, 5120, 448}}}};

typedef struct Fixture {
  const WhisperConfig *config;
  Whisper model; /* loaded for the first selected row */
  WhisperBatch batch;
  WhisperRules rules;
  Recording recording;
} Fixture;

static bool prepare_row(const Bench *bench, const Row *row, Fixture *fixture, int batch_size) {
  if (!should_time_row(bench, row)) return false;
  Checkpoint checkpoint = create_random_checkpoint(row->dtype);
  if (!fixture->model.config.width) fixture->model = load_whisper(&checkpoint, fixture->config);
  resize_whisper_batch(&fixture->batch, &fixture->model, batch_size);
  for (int i = 0; i < batch_size; i++) {
    km_cu_matrix_set_randn(KM_REF(get_whisper_input(&fixture->batch, i)), &checkpoint.rng);
  }
  return true;
}

static void run_encoder(void *batch) { run_whisper_encoder(batch); }

static void run_decoder_steps(void *context) {
  WhisperBatch *batch = context;
  int32_t lengths[MAX_BATCH_SIZE];
  for (int i = 0; i < batch->size; i++) lengths[i] = INITIAL_CACHE_LENGTH;
  km_cu_segments_set_lengths(&batch->cache_segments, lengths, batch->size);
  for (int i = 0; i < STEP_COUNT; i++) run_whisper_decoder_step(batch);
}

static void time_decoder_step(const Bench *bench, const Row *row, WhisperBatch *batch) {
  KmRng rng = km_rng(2);
  km_cu_matrix_set_randn(&batch->audio, &rng);
  start_whisper_decoder(batch);
  for (int i = 0; i < batch->model->config.decoder.layer_count; i++) {
    km_cu_matrix_set_randn(&batch->caches[i].keys, &rng);
    km_cu_matrix_set_randn(&batch->caches[i].values, &rng);
  }
  time_benchmark(bench, row, run_decoder_steps, batch);
}

static void transcribe_window(void *context) {
  Fixture *fixture = context;
  Recording *recording = &fixture->recording;
  recording->next_frame = 0;
  transcribe_windows(&fixture->batch, &fixture->rules, &recording);
  km_array_free(&recording->tokens);
}

/* The end token is suppressed, so the search always runs to rules.max_length. */
static void time_transcription(const Bench *bench, const Row *row, Fixture *fixture) {
  int32_t english_token = 50259;
  fixture->rules = (WhisperRules){.start_token = 50258,
                                  .end_token = 50257,
                                  .transcribe_token = 50359,
                                  .no_timestamps_token = 50363,
                                  .language_tokens = km_array_wrap(&english_token, 1),
                                  .max_length = PROMPT_LENGTH + TRANSCRIBED_TOKEN_COUNT};
  km_cu_vector_put(&fixture->model.output.bias, fixture->rules.end_token, -INFINITY);
  fixture->recording = (Recording){.language_token = english_token};
  km_cu_matrix_assign(&fixture->recording.mel, KM_REF(get_whisper_input(&fixture->batch, 0)),
                      KM_NO_TRANS);
  time_benchmark(bench, row, transcribe_window, fixture);
  km_cu_matrix_free(&fixture->recording.mel);
}

static void time_model(const Bench *bench, const char *name, const WhisperConfig *config,
                       const char *dtype) {
  Fixture fixture = {config};
  for (int size = 1; size <= (bench->gpu ? MAX_BATCH_SIZE : 1); size *= MAX_BATCH_SIZE) {
    const Name shape = format_name("%s,batch=%d", name, size);
    const Row encoder = {"whisper-encoder", .shape = shape.text, .dtype = dtype};
    if (prepare_row(bench, &encoder, &fixture, size)) {
      time_benchmark(bench, &encoder, run_encoder, &fixture.batch);
    }
    const Row step = {"whisper-decoder-step", .repeat_count = STEP_COUNT, .shape = shape.text,
                      .dtype = dtype};
    if (prepare_row(bench, &step, &fixture, size)) time_decoder_step(bench, &step, &fixture.batch);
  }
  const Name shape = format_name("%s,tokens=%d", name, TRANSCRIBED_TOKEN_COUNT);
  const Row row = {"whisper-transcribe", .shape = shape.text, .dtype = dtype};
  if (prepare_row(bench, &row, &fixture, 1)) time_transcription(bench, &row, &fixture);
  free_whisper_batch(&fixture.batch);
  free_whisper(&fixture.model);
}

void run_whisper_benchmarks(const Bench *bench) {
  for (int i = 0; i < (bench->gpu ? COUNT_OF(sizes) : 1); i++) {
    for (int j = 0; j < COUNT_OF(PRECISION_NAMES); j++) {
      time_model(bench, sizes[i].name, &sizes[i].config, PRECISION_NAMES[j]);
    }
  }
}
