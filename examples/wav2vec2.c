/* Transcribes audio files with a wav2vec2 CTC checkpoint from Hugging Face. models/wav2vec2_model.c
 * has the network.
 *
 *   wav2vec2 --model wav2vec2-base-960h --dtype f16 speech.flac */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "models/command.h"
#include "models/vocabulary.h"
#include "models/wav2vec2_model.h"

constexpr double SAMPLE_NORM_EPSILON = 1e-7;
/* A batch takes no further files once it has this many samples. */
constexpr int64_t MAX_BATCH_SAMPLES = 1 << 23;
constexpr int MAX_CONV_SIZE = 1 << 16;

static const char usage[] =
    "Usage: wav2vec2 --model DIRECTORY [OPTION]... AUDIO...\n"
    "Prints each file's name, a tab and its text.\n";

static int get_conv_size(const Config *json, const char *key, int index) {
  const json_t *value = json_array_get(json_object_get(json->root, key), index);
  return check_integer(json, NAME("%s[%d]", key, index), value, 1, MAX_CONV_SIZE);
}

static Wav2Vec2Config read_model_config(const Config *json) {
  expect_string(json, "model_type", "wav2vec2");
  expect_string(json, "hidden_act", "gelu");
  expect_string(json, "feat_extract_activation", "gelu");
  if (get_flag(json, "add_adapter", false) || get_number(json, "adapter_attn_dim", 0) > 0) {
    errx(1, "%s: add_adapter or adapter_attn_dim is set; expected no adapters", json->path.text);
  }
  const int width = get_size(json, "hidden_size");
  Wav2Vec2Config config = {
      .conv_count = (int)json_array_size(json_object_get(json->root, "conv_dim")),
      .has_conv_bias = get_flag(json, "conv_bias", false),
      .has_conv_layer_norms = strcmp(get_string(json, "feat_extract_norm", "group"), "layer") == 0,
      .position_tap_count = get_size(json, "num_conv_pos_embeddings"),
      .position_group_count = get_divisor(json, "num_conv_pos_embedding_groups", width),
      .width = width,
      .layer_count = get_size(json, "num_hidden_layers"),
      .head_count = get_divisor(json, "num_attention_heads", width),
      .hidden_size = get_size(json, "intermediate_size"),
      .vocabulary_size = get_size(json, "vocab_size"),
      .is_pre_norm = get_flag(json, "do_stable_layer_norm", false),
      .norm_epsilon = get_number(json, "layer_norm_eps", 1e-5)};
  if (!config.has_conv_layer_norms) expect_string(json, "feat_extract_norm", "group");
  if (config.conv_count < 1 || config.conv_count > MAX_CONV_COUNT) {
    errx(1, "%s: conv_dim has %d elements; expected 1 to %d", json->path.text, config.conv_count,
         MAX_CONV_COUNT);
  }
  for (int i = 0; i < config.conv_count; i++) {
    config.convs[i].width = get_conv_size(json, "conv_dim", i);
    config.convs[i].tap_count = get_conv_size(json, "conv_kernel", i);
    config.convs[i].stride = get_conv_size(json, "conv_stride", i);
  }
  return config;
}

typedef struct Preprocessor {
  double sample_rate;
  bool is_normalizing;
} Preprocessor;

/* Newer checkpoints keep these options inside processor_config.json. */
static Preprocessor load_preprocessor(const char *directory) {
  const Config file = load_config(directory, "preprocessor_config.json", false);
  const Config outer_file = load_config(directory, "processor_config.json", false);
  Config json = file.root ? file : outer_file;
  if (!file.root) json.root = json_object_get(outer_file.root, "feature_extractor");
  if (!json.root) errx(1, "%s is missing", file.path.text);
  const Preprocessor preprocessor = {get_size(&json, "sampling_rate"),
                                     get_flag(&json, "do_normalize", true)};
  json_decref(file.root);
  json_decref(outer_file.root);
  return preprocessor;
}

static bool load_utterance(KmCuMatrix *utterance, Command *command, int index,
                           const Preprocessor *preprocessor) {
  KmVector samples = {0};
  if (!load_audio(&samples, command, index, preprocessor->sample_rate)) return false;
  if (preprocessor->is_normalizing && samples.dim > 0) {
    KmMatrix row = km_vector_as_matrix(&samples, 1, samples.dim);
    km_matrix_apply_layer_norm(&row, &row, nullptr, nullptr, SAMPLE_NORM_EPSILON);
  }
  *utterance = (KmCuMatrix){.dtype = command->precision.dtype};
  km_cu_matrix_assign_from_host(utterance, KM_REF(km_vector_as_matrix(&samples, samples.dim, 1)),
                                KM_NO_TRANS);
  km_vector_free(&samples);
  return true;
}

/* Utterance i is that of file indexes[i]. */
static void transcribe_batch(Command *command, const Wav2Vec2 *model, const Vocabulary *vocabulary,
                             const KmCuMatrix *utterances, const int *indexes, int size) {
  Wav2Vec2Batch batch = create_wav2vec2_batch(model, utterances, size);
  compute_wav2vec2_logits(&batch);
  KmCuArray best_tokens = {0};
  km_cu_matrix_find_row_max_id(&batch.logits, &best_tokens);
  int32_t *tokens = allocate_array(best_tokens.dim + 1, sizeof *tokens);
  km_cu_array_copy_to_values(&best_tokens, tokens, best_tokens.dim);
  check_library_status();
  int32_t *path = tokens;
  for (int i = 0; i < size; i++) {
    const int64_t length = count_wav2vec2_frames(model, utterances[i].rows);
    if (km_array_min(KM_REF(km_array_wrap(path, length))) < 0) {
      report_nan_output(command, indexes[i]);
    } else {
      print_transcript(command, indexes[i], decode_ctc_path(vocabulary, path, length));
    }
    path += length;
  }
  free(tokens);
  km_cu_array_free(&best_tokens);
  free_wav2vec2_batch(&batch);
}

static void transcribe_files(Command *command, const Wav2Vec2 *model, const Vocabulary *vocabulary,
                             const Preprocessor *preprocessor) {
  KmCuMatrix *utterances = allocate_array(command->batch_size, sizeof *utterances);
  int *indexes = allocate_array(command->batch_size, sizeof *indexes);
  for (int index = 0; index < command->path_count;) {
    show_progress(command, index, 0);
    int size = 0;
    for (int64_t sample_count = 0; index < command->path_count && size < command->batch_size &&
                                   sample_count < MAX_BATCH_SAMPLES;
         index++) {
      if (!load_utterance(&utterances[size], command, index, preprocessor)) continue;
      sample_count += utterances[size].rows;
      indexes[size++] = index;
    }
    if (size > 0) transcribe_batch(command, model, vocabulary, utterances, indexes, size);
    for (int i = 0; i < size; i++) km_cu_matrix_free(&utterances[i]);
  }
  free(indexes);
  free(utterances);
}

int main(int argc, char **argv) {
  Command command = parse_command(argc, argv, usage, false);
  const char *directory = command.model_directory;
  const Config json = load_config(directory, "config.json", true);
  const Wav2Vec2Config config = read_model_config(&json);
  Vocabulary vocabulary = load_ctc_vocabulary(
      directory, config.vocabulary_size, get_token(&json, "pad_token_id", config.vocabulary_size));
  json_decref(json.root);
  const Preprocessor preprocessor = load_preprocessor(directory);
  Checkpoint checkpoint = open_checkpoint(directory, command.precision);
  Wav2Vec2 model = load_wav2vec2(&checkpoint, &config);
  close_checkpoint(&checkpoint);

  transcribe_files(&command, &model, &vocabulary, &preprocessor);

  free_wav2vec2(&model);
  free_vocabulary(&vocabulary);
  return command.failure_count > 0;
}
