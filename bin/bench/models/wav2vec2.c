/* The wav2vec2 example's network, from normalized samples to logits. */
#include "bin/bench/models/groups.h"
#include "bin/bench/models/random_model.h"
#include "examples/models/wav2vec2_model.h"

constexpr int MAX_BATCH_SIZE = 8;
constexpr int SAMPLE_COUNT = 160000;

static const Wav2Vec2Config base_config = {.conv_count = 7,
                                           .convs = {{512, 10, 5},
                                                     {512, 3, 2},
                                                     {512, 3, 2},
                                                     {512, 3, 2},
                                                     {512, 3, 2},
                                                     {512, 2, 2},
                                                     {512, 2, 2}},
                                           .position_tap_count = 128,
                                           .position_group_count = 16,
                                           .width = 768,
                                           .layer_count = 12,
                                           .head_count = 12,
                                           .hidden_size = 3072,
                                           .vocabulary_size = 32,
                                           .norm_epsilon = 1e-5};

static void compute_logits(void *batch) { compute_wav2vec2_logits(batch); }

static void time_batch(const Bench *bench, const Row *row, int size) {
  Checkpoint checkpoint = create_random_checkpoint(row->dtype);
  Wav2Vec2 model = load_wav2vec2(&checkpoint, &base_config);
  KmCuMatrix utterances[MAX_BATCH_SIZE];
  for (int i = 0; i < size; i++) {
    utterances[i] = (KmCuMatrix){.dtype = checkpoint.precision.dtype};
    km_cu_matrix_resize(&utterances[i], SAMPLE_COUNT, 1, KM_UNDEFINED);
    km_cu_matrix_set_randn(&utterances[i], &checkpoint.rng);
  }
  Wav2Vec2Batch batch = create_wav2vec2_batch(&model, utterances, size);
  time_benchmark(bench, row, compute_logits, &batch);
  free_wav2vec2_batch(&batch);
  for (int i = 0; i < size; i++) km_cu_matrix_free(&utterances[i]);
  free_wav2vec2(&model);
}

void run_wav2vec2_benchmarks(const Bench *bench) {
  for (int i = 0; i < COUNT_OF(PRECISION_NAMES); i++) {
    for (int size = 1; size <= (bench->gpu ? MAX_BATCH_SIZE : 1); size *= MAX_BATCH_SIZE) {
      const Name shape = format_name("base,10s,batch=%d", size);
      const Row row = {"wav2vec2", .shape = shape.text, .dtype = PRECISION_NAMES[i]};
      if (should_time_row(bench, &row)) time_batch(bench, &row, size);
    }
  }
}
