/* Compares the logits of the examples' models in each precision with those in float32, which
 * with_numpy.py checks against an independent reference. */
#include "examples/models/wav2vec2_model.h"
#include "examples/models/whisper_model.h"
#include "tests/support/harness.h"

constexpr int BATCH_SIZE = 3;
constexpr int STEP_COUNT = 5;

/* The tolerance is for the norm of the error, relative to that of the logits. */
static const struct {
  const char *name;
  double tolerance;
} precisions[] = {{"f16", 0.005}, {"bf16", 0.04}, {"int8", 0.05}};

static KmCuMatrix compute_whisper_logits(const char *precision) {
  static const WhisperConfig config = {128, 80, 301, {2, 2, 200, 70}, {2, 2, 256, 8}};
  Checkpoint checkpoint = {parse_precision(precision), .rng = km_rng(1)};
  Whisper model = load_whisper(&checkpoint, &config);
  WhisperBatch batch = {0};
  resize_whisper_batch(&batch, &model, BATCH_SIZE);
  for (int i = 0; i < BATCH_SIZE; i++) {
    km_cu_matrix_set_randn(KM_REF(get_whisper_input(&batch, i)), &checkpoint.rng);
  }
  run_whisper_encoder(&batch);
  start_whisper_decoder(&batch);
  for (int i = 0; i < STEP_COUNT; i++) {
    km_cu_array_sequence(&batch.tokens, 10 * i);
    run_whisper_decoder_step(&batch);
  }
  KmCuMatrix logits = {0};
  km_cu_matrix_assign(&logits, &batch.logits, KM_NO_TRANS);
  free_whisper_batch(&batch);
  free_whisper(&model);
  return logits;
}

static KmCuMatrix compute_wav2vec2_batch_logits(const char *precision) {
  static const Wav2Vec2Config config = {.conv_count = 3,
                                        .convs = {{64, 10, 5}, {64, 3, 2}, {64, 2, 2}},
                                        .position_tap_count = 16,
                                        .position_group_count = 2,
                                        .width = 96,
                                        .layer_count = 2,
                                        .head_count = 3,
                                        .hidden_size = 160,
                                        .vocabulary_size = 29,
                                        .norm_epsilon = 1e-5};
  Checkpoint checkpoint = {parse_precision(precision), .rng = km_rng(1)};
  Wav2Vec2 model = load_wav2vec2(&checkpoint, &config);
  KmCuMatrix utterances[BATCH_SIZE];
  for (int i = 0; i < BATCH_SIZE; i++) {
    utterances[i] = load_matrix(&checkpoint, "samples", (TensorShape){100 + 1234 * i, 1});
  }
  Wav2Vec2Batch batch = create_wav2vec2_batch(&model, utterances, BATCH_SIZE);
  compute_wav2vec2_logits(&batch);
  KmCuMatrix logits = {0};
  km_cu_matrix_assign(&logits, &batch.logits, KM_NO_TRANS);
  free_wav2vec2_batch(&batch);
  for (int i = 0; i < BATCH_SIZE; i++) km_cu_matrix_free(&utterances[i]);
  free_wav2vec2(&model);
  return logits;
}

static void compare_with_float32(KmCuMatrix (*compute_logits)(const char *), int index) {
  KmCuMatrix expected = compute_logits("f32"), actual = compute_logits(precisions[index].name);
  km_cu_matrix_add_mat(&actual, -1, &expected, KM_NO_TRANS);
  const double error =
      km_cu_matrix_frobenius_norm(&actual) / km_cu_matrix_frobenius_norm(&expected);
  ck_assert_msg(km_error() == KM_OK, "%s", km_first_error_message());
  ck_assert_msg(error > 0 && error < precisions[index].tolerance, "%s has a relative error of %g",
                precisions[index].name, error);
  km_cu_matrix_free(&actual);
  km_cu_matrix_free(&expected);
}

START_TEST(whisper_logits_are_close_to_float32) {
  compare_with_float32(compute_whisper_logits, _i);
}
END_TEST

START_TEST(wav2vec2_logits_are_close_to_float32) {
  compare_with_float32(compute_wav2vec2_batch_logits, _i);
}
END_TEST

void add_tests(TCase *tests) {
  const int count = sizeof precisions / sizeof *precisions;
  tcase_add_loop_test(tests, whisper_logits_are_close_to_float32, 0, count);
  tcase_add_loop_test(tests, wav2vec2_logits_are_close_to_float32, 0, count);
}
