/* Transcribes audio files with a Whisper checkpoint from Hugging Face. models/whisper_model.c has
 * the network, and models/whisper_search.c the greedy search.
 *
 *   whisper --model whisper-base --dtype int8 speech.flac */
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "models/command.h"
#include "models/vocabulary.h"
#include "models/whisper_search.h"

constexpr double SAMPLE_RATE = 16000;

static const char usage[] =
    "Usage: whisper --model DIRECTORY [OPTION]... AUDIO...\n"
    "Prints each file's name, a tab and its text.\n"
    "  --language CODE             the spoken language, such as en or de (default: detect it)\n";

static WhisperStackConfig read_stack_config(const Config *config, const char *name,
                                            const char *positions_key, int width) {
  return (WhisperStackConfig){get_size(config, NAME("%s_layers", name)),
                              get_divisor(config, NAME("%s_attention_heads", name), width),
                              get_size(config, NAME("%s_ffn_dim", name)),
                              get_size(config, positions_key)};
}

static Whisper load_model(const Command *command) {
  const Config json = load_config(command->model_directory, "config.json", true);
  expect_string(&json, "model_type", "whisper");
  expect_string(&json, "activation_function", "gelu");
  const int width = get_size(&json, "d_model");
  const WhisperConfig config = {width,
                                get_size(&json, "num_mel_bins"),
                                get_size(&json, "vocab_size"),
                                read_stack_config(&json, "encoder", "max_source_positions", width),
                                read_stack_config(&json, "decoder", "max_target_positions", width),
                                !get_flag(&json, "tie_word_embeddings", true)};
  json_decref(json.root);
  Checkpoint checkpoint = open_checkpoint(command->model_directory, command->precision);
  const Whisper model = load_whisper(&checkpoint, &config);
  close_checkpoint(&checkpoint);
  return model;
}

/* Also suppresses tokens in the model's output layer. */
static WhisperRules read_rules(Whisper *model, const Config *json) {
  const int size = model->config.vocabulary_size;
  WhisperRules rules = {
      .start_token = get_token(json, "decoder_start_token_id", size),
      .end_token = get_token(json, "eos_token_id", size),
      .no_timestamps_token = get_token(json, "no_timestamps_token_id", size),
      .initially_suppressed = get_tokens(json, "begin_suppress_tokens", size),
      .max_initial_timestamp = (int)get_number(json, "max_initial_timestamp_index", size),
      .max_length = model->config.decoder.position_count};
  if (get_flag(json, "is_multilingual", json_object_get(json->root, "lang_to_id"))) {
    const json_t *task = json_object_get(json_object_get(json->root, "task_to_id"), "transcribe");
    rules.transcribe_token = check_integer(json, "task_to_id.transcribe", task, 0, size - 1);
    rules.language_tokens = get_tokens(json, "lang_to_id", size);
  }
  KmArray suppressed = get_tokens(json, "suppress_tokens", size);
  for (int64_t i = 0; i < suppressed.dim; i++) {
    km_cu_vector_put(&model->output.bias, km_array_get(&suppressed, i), -INFINITY);
  }
  km_array_free(&suppressed);
  return rules;
}

static int32_t find_language_token(const Config *json, const WhisperRules *rules,
                                   const char *code) {
  if (!code) return NO_TOKEN;
  if (rules->language_tokens.dim == 0) {
    if (strcmp(code, "en") == 0) return NO_TOKEN;
    errx(2, "--language is \"%s\"; expected en for an English-only model", code);
  }
  const json_t *token =
      json_object_get(json_object_get(json->root, "lang_to_id"), NAME("<|%s|>", code));
  if (token) return (int32_t)json_integer_value(token);
  errx(2, "--language is \"%s\"; expected a code in lang_to_id of %s", code, json->path.text);
}

static bool load_recording(Recording *recording, Command *command, int index,
                           const Whisper *model) {
  KmVector samples = {0};
  if (!load_audio(&samples, command, index, SAMPLE_RATE)) return false;
  const KmLogMelOptions options = {model->config.mel_count,
                                   FRAMES_PER_POSITION * model->config.encoder.position_count};
  KmCuVector cu_samples = {0};
  km_cu_vector_assign_from_host(&cu_samples, &samples);
  km_cu_matrix_compute_log_mel(&recording->mel, &cu_samples, &options);
  km_cu_vector_free(&cu_samples);
  km_vector_free(&samples);
  check_library_status();
  return true;
}

/* Each batch has the next window of several files. The next file replaces one that finishes. */
static void transcribe_files(Command *command, const Whisper *model, const WhisperRules *rules,
                             const Vocabulary *vocabulary, int32_t language_token) {
  Recording *recordings = allocate_array(command->path_count, sizeof *recordings);
  Recording **active = allocate_array(command->batch_size, sizeof(Recording *));
  WhisperBatch batch = {0};
  for (int active_count = 0, loaded_count = 0, printed_count = 0;
       printed_count < command->path_count;) {
    for (; active_count < command->batch_size && loaded_count < command->path_count;
         loaded_count++) {
      Recording *recording = &recordings[loaded_count];
      recording->language_token = language_token;
      recording->has_failed = !load_recording(recording, command, loaded_count, model);
      if (!recording->has_failed) active[active_count++] = recording;
    }
    if (active_count > 0) {
      show_progress(command, (int)(active[0] - recordings),
                    (double)active[0]->next_frame / (double)active[0]->mel.rows);
      resize_whisper_batch(&batch, model, active_count);
      transcribe_windows(&batch, rules, active);
      check_library_status();
    }
    const int decoded_count = active_count;
    active_count = 0;
    for (int i = 0; i < decoded_count; i++) {
      if (active[i]->has_failed) report_nan_output(command, (int)(active[i] - recordings));
      if (active[i]->has_failed || active[i]->next_frame >= active[i]->mel.rows) {
        km_cu_matrix_free(&active[i]->mel);
      } else {
        active[active_count++] = active[i];
      }
    }
    for (; printed_count < loaded_count && !recordings[printed_count].mel.rows; printed_count++) {
      KmArray *tokens = &recordings[printed_count].tokens;
      if (!recordings[printed_count].has_failed) {
        print_transcript(command, printed_count,
                         decode_byte_pairs(vocabulary, tokens->data, tokens->dim));
      }
      km_array_free(tokens);
    }
  }
  free_whisper_batch(&batch);
  free(active);
  free(recordings);
}

int main(int argc, char **argv) {
  Command command = parse_command(argc, argv, usage, true);
  Whisper model = load_model(&command);
  const Config json = load_config(command.model_directory, "generation_config.json", true);
  WhisperRules rules = read_rules(&model, &json);
  const int32_t language_token = find_language_token(&json, &rules, command.language);
  json_decref(json.root);
  Vocabulary vocabulary = load_byte_pair_vocabulary(command.model_directory, rules.end_token);

  transcribe_files(&command, &model, &rules, &vocabulary, language_token);

  free_vocabulary(&vocabulary);
  km_array_free(&rules.language_tokens);
  km_array_free(&rules.initially_suppressed);
  free_whisper(&model);
  return command.failure_count > 0;
}
