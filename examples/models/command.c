#include "command.h"

#include <err.h>
#include <getopt.h>
#include <kmat/audio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int EXIT_USAGE = 2;
constexpr int DEFAULT_BATCH_SIZE = 8;
constexpr int MAX_BATCH_SIZE = 4096;

static const char shared_usage[] =
    "  --model DIRECTORY           a Hugging Face checkpoint, with weights in safetensors\n"
    "  --dtype f32|f16|bf16|int8   the precision (default: f32)\n"
    "  --device auto|cpu|gpu|N     where to run (default: KMAT_DEVICE, or else auto)\n"
    "  --batch-size N              the maximum number of files in a batch (default: 8)\n"
    "The exit status is 1 if the model or a file failed, and 2 for a bad argument.\n";

static int parse_batch_size(const char *text) {
  char *end;
  const long size = strtol(text, &end, 10);
  if (!*end && size >= 1 && size <= MAX_BATCH_SIZE) return (int)size;
  errx(EXIT_USAGE, "--batch-size is \"%s\"; expected 1 to %d", text, MAX_BATCH_SIZE);
}

/* Errors are reported by check_library_status. */
static void log_warnings(KmLogLevel level, const char *message, void *) {
  if (level == KM_LOG_WARNING) warnx("%s", message);
}

Command parse_command(int argc, char **argv, const char *usage, bool has_language) {
  const struct option options[] = {
      {"model", required_argument, nullptr, 'm'},
      {"dtype", required_argument, nullptr, 't'},
      {"device", required_argument, nullptr, 'd'},
      {"batch-size", required_argument, nullptr, 'b'},
      {"help", no_argument, nullptr, 'h'},
      {has_language ? "language" : nullptr, required_argument, nullptr, 'l'},
      {0}};
  Command command = {.batch_size = DEFAULT_BATCH_SIZE};
  const char *dtype = "f32", *device = nullptr;
  for (int option; (option = getopt_long(argc, argv, "h", options, nullptr)) != -1;) {
    switch (option) {
      case 'm': command.model_directory = optarg; break;
      case 't': dtype = optarg; break;
      case 'd': device = optarg; break;
      case 'b': command.batch_size = parse_batch_size(optarg); break;
      case 'l': command.language = optarg; break;
      case 'h': printf("%s%s", usage, shared_usage); exit(EXIT_SUCCESS);
      default: errx(EXIT_USAGE, "--help lists the options");
    }
  }
  if (!command.model_directory || optind == argc) {
    errx(EXIT_USAGE, "expected --model DIRECTORY and an audio file; --help lists the options");
  }
  km_set_log_handler(log_warnings, nullptr);
  if (km_device_select(device) != KM_OK) errx(EXIT_USAGE, "%s", km_error_message());
  command.precision = parse_precision(dtype);
  command.paths = argv + optind;
  command.path_count = argc - optind;
  return command;
}

static void erase_progress(void) {
  if (isatty(STDERR_FILENO)) fputs("\r\033[K", stderr);
}

void show_progress(const Command *command, int index, double fraction) {
  if (!isatty(STDERR_FILENO)) return;
  erase_progress();
  fprintf(stderr, "file %d of %d: %.0f%%", index + 1, command->path_count, 100 * fraction);
}

bool load_audio(KmVector *samples, Command *command, int index, double sample_rate) {
  const KmAudioOptions options = {.sample_rate = sample_rate};
  if (km_audio_load(samples, command->paths[index], &options, nullptr) == KM_OK) return true;
  erase_progress();
  warnx("%s", km_error_message());
  command->failure_count++;
  return false;
}

void report_nan_output(Command *command, int index) {
  erase_progress();
  warnx(
      "%s: the model's output is NaN; expected finite samples and weights, and activations "
      "within the range of %s",
      command->paths[index], km_dtype_name(command->precision.dtype));
  command->failure_count++;
}

void check_library_status(void) {
  if (km_error() == KM_OK) return;
  erase_progress();
  errx(EXIT_FAILURE, "%s", km_first_error_message());
}

void print_transcript(const Command *command, int index, char *text) {
  for (char *c = text; (c = strpbrk(c, "\t\n\v\f\r"));) *c = ' ';
  const char *start = text + strspn(text, " ");
  int length = (int)strlen(start);
  while (length > 0 && start[length - 1] == ' ') length--;
  erase_progress();
  printf("%s\t%.*s\n", command->paths[index], length, start);
  if (fflush(stdout) != 0) err(EXIT_FAILURE, "writing the transcripts");
  free(text);
}
