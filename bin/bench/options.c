#include "bin/bench/options.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: kmat-bench [OPTION]...\n"
    "Times kmat's operations. Each time is the median of five batches of back-to-back calls.\n"
    "\n"
    "  --device auto|cpu|gpu|N     where to run (default: KMAT_DEVICE, or else auto)\n"
    "  --suite NAME                quick (default): the standard rows on fewer shapes\n"
    "                              standard: the rows that the Kaldi and PyTorch timers print\n"
    "                              all: those, and every other operation\n"
    "                              sweep: every operation on tiny, odd, narrow and large shapes,\n"
    "                              with --dtype both and --batch 0.5 unless you say otherwise\n"
    "                              models: speech models and their kernels, with random weights\n"
    "  --filter TEXT             * only rows whose name contains TEXT, ignoring case\n"
    "  --exclude TEXT            * no rows whose name contains TEXT\n"
    "  --shape RxC|MxNxK         * this matrix, or this product, instead of the suite's shapes\n"
    "  --dtype f32|f64|both        the precision (default: f32); both adds rows named ...-f64\n"
    "  --layout packed|padded|unaligned\n"
    "                              rows end to end (default), on 64-byte boundaries, or as a view\n"
    "                              that starts one column into a wider matrix\n"
    "  --against FILE.tsv        * compare each row with the fastest time that the files give it\n"
    "  --tsv                       print op, rows, cols, microseconds and the limit's, with tabs\n"
    "                              between; with --against, also the peer's and the speed-up\n"
    "  --batch MILLISECONDS        the length of a batch (default: 4, as in the peer timers)\n"
    "  --list                      print the selected rows without timing them\n"
    "  --help, --version\n"
    "Options marked * may be repeated.\n"
    "\n"
    "In --suite models a row has a shape and a dtype in place of rows and cols, and --tsv omits\n"
    "the limit. --filter and --exclude match \"op shape dtype\", and --dtype f32|f16|bf16|int8\n"
    "selects rows. An int8 row that no peer has is compared with the peer's f16 row.\n"
    "\n"
    "A row's limit is the longest of its memory time, its arithmetic time and the fixed cost of a\n"
    "call, at the best rates measured in the same run. \"limit\" is that over its measured time.\n"
    "\"speed-up\" is the peer's time over kmat's, and \"floor\" is kmat's time over floor_us.\n"
    "\n"
    "A file for --against is the output of --tsv or of a peer timer, or a table whose first line\n"
    "names the columns: op, rows, cols, then PEER_us for each peer and perhaps floor_us.\n"
    "The exit status is 1 if a row failed, and 2 for a bad argument or file.\n"
    "\n"
    "Examples:\n"
    "  kmat-bench --filter softmax --shape 100000x39\n"
    "  kmat-bench --suite standard --against kaldi.tsv --against torch.tsv\n"
    "  kmat-bench --suite models --filter 'whisper-encoder base' --dtype int8\n";

/* Returns the index of `value` in a list such as "a|b|c", or exits. */
static int parse_choice(const char *option, const char *value, const char *choices) {
  const char *choice = choices;
  for (int index = 0; *choice; index++) {
    const size_t length = strcspn(choice, "|");
    if (strlen(value) == length && strncmp(value, choice, length) == 0) return index;
    choice += length + (choice[length] == '|');
  }
  errx(EXIT_USAGE, "%s is \"%s\"; expected %s", option, value, choices);
}

static int reserve_list_index(const char *option, int *count) {
  if (*count == MAX_OPTION_COUNT)
    errx(EXIT_USAGE, "%s is limited to %d uses", option, MAX_OPTION_COUNT);
  return (*count)++;
}

static void add_string(const char *option, StringList *strings, const char *text) {
  strings->items[reserve_list_index(option, &strings->count)] = text;
}

static void add_shape(Options *options, const char *text) {
  int64_t dimensions[3] = {0};
  const char *next = text;
  for (int i = 0; i < COUNT_OF(dimensions) && isdigit((unsigned char)*next); i++) {
    char *end;
    dimensions[i] = strtoll(next, &end, 10);
    if (dimensions[i] < 1 || dimensions[i] > INT32_MAX) break;
    if (i > 0 && !*end) {
      Shapes *list = dimensions[2] ? &options->bench.product_shapes : &options->bench.matrix_shapes;
      Shape *items = dimensions[2] ? options->product_shapes : options->matrix_shapes;
      items[reserve_list_index("--shape", &list->count)] =
          (Shape){dimensions[0], dimensions[1], dimensions[2]};
      list->items = items;
      return;
    }
    if (tolower((unsigned char)*end) != 'x') break;
    next = end + 1;
  }
  errx(EXIT_USAGE, "--shape is \"%s\"; expected RxC or MxNxK with dimensions from 1 to %d", text,
       INT32_MAX);
}

static void set_layout(Bench *bench, const char *name) {
  enum { PACKED, PADDED, UNALIGNED };
  const int layout = parse_choice("--layout", name, "packed|padded|unaligned");
  bench->stride = layout == PADDED ? KM_STRIDE_PADDED : KM_STRIDE_PACKED;
  bench->col_offset = layout == UNALIGNED;
}

/* `name` is NULL without --dtype. */
static void set_dtype(Options *options, const char *name) {
  Bench *bench = &options->bench;
  if (bench->suite == SUITE_MODELS) {
    if (name) parse_choice("--dtype", name, "f32|f16|bf16|int8");
    options->model_dtype = name;
    return;
  }
  enum { CHOICE_F32, CHOICE_F64, CHOICE_BOTH };
  if (!name) name = bench->sweep ? "both" : "f32";
  const int choice = parse_choice("--dtype", name, "f32|f64|both");
  bench->dtype = choice == CHOICE_F64 ? KM_F64 : KM_F32;
  options->both_dtypes = choice == CHOICE_BOTH;
}

static double parse_batch(const char *text) {
  char *end;
  const double milliseconds = strtod(text, &end);
  if (end != text && !*end && milliseconds >= 0 && milliseconds <= 1000) return milliseconds / 1000;
  errx(EXIT_USAGE, "--batch is \"%s\"; expected 0 to 1000 milliseconds", text);
}

void parse_options(Options *options, int argc, char **argv) {
  static const struct option long_options[] = {
      {"device", required_argument, nullptr, 'd'},  {"suite", required_argument, nullptr, 'u'},
      {"filter", required_argument, nullptr, 'f'},  {"shape", required_argument, nullptr, 's'},
      {"dtype", required_argument, nullptr, 'p'},   {"layout", required_argument, nullptr, 'y'},
      {"against", required_argument, nullptr, 'a'}, {"tsv", no_argument, nullptr, 't'},
      {"list", no_argument, nullptr, 'l'},          {"help", no_argument, nullptr, 'h'},
      {"version", no_argument, nullptr, 'v'},       {"exclude", required_argument, nullptr, 'x'},
      {"batch", required_argument, nullptr, 'b'},   {0}};
  *options = (Options){.batch_seconds = -1};
  int suite = SUITE_QUICK;
  const char *dtype = nullptr;
  Bench *bench = &options->bench;
  for (int option; (option = getopt_long(argc, argv, "h", long_options, nullptr)) != -1;) {
    switch (option) {
      case 'd': options->device = optarg; break;
      case 'u': suite = parse_choice("--suite", optarg, "quick|standard|all|models|sweep"); break;
      case 'f': add_string("--filter", &options->filters, optarg); break;
      case 'x': add_string("--exclude", &options->exclusions, optarg); break;
      case 'b': options->batch_seconds = parse_batch(optarg); break;
      case 's': add_shape(options, optarg); break;
      case 'p': dtype = optarg; break;
      case 'y': set_layout(bench, optarg); break;
      case 'a': add_string("--against", &options->against, optarg); break;
      case 't': options->tsv = true; break;
      case 'l': options->list = true; break;
      case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
      case 'v': printf("kmat-bench %s\n", km_version()); exit(EXIT_SUCCESS);
      default: errx(EXIT_USAGE, "--help lists the options");
    }
  }
  bench->sweep = suite > SUITE_MODELS;
  bench->suite = bench->sweep ? SUITE_ALL : (BenchSuite)suite;
  set_dtype(options, dtype);
  if (options->batch_seconds < 0) options->batch_seconds = bench->sweep ? 0.0005 : 0.004;
  if (optind < argc) {
    errx(EXIT_USAGE, "unexpected argument \"%s\"; --help lists the options", argv[optind]);
  }
}
