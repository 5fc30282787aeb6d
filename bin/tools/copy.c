/* kmat-copy: copies a table or a single file, and converts its format. */
#include <getopt.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tool.h"

static const char help[] =
    "usage: kmat-copy [OPTION]... IN OUT\n"
    "Copies a table to a table, or a single file to a single file. The input format is detected.\n"
    "A file that is replaced keeps its old contents unless the complete copy succeeds.\n"
    "\n" TYPE_HELP
    "  --precision P       keep (default), float, double, float16 or bfloat16. Text becomes float\n"
    "                      where that keeps all its digits, and double elsewhere. A format that\n"
    "                      lacks a 16-bit type gets the rounded values as floats\n"
    "  --compress METHOD   none (default), or Kaldi's 1 to 7: auto, speech-feature, two-byte, "
    "int16,\n"
    "                      one-byte, uint8, zero-one\n"
    "  --form FORMAT       binary (default; npy for a file named *.npy), text, npy, htk or sphinx\n"
    "  --digits N          significant digits in text; by default enough to read back exactly.\n"
    "                      Kaldi writes 7\n"
    "  --htk-period N      in units of 100 ns; by default 100000, or that of a single HTK input\n"
    "  --htk-kind N        by default 9 (USER), or that of a single HTK input\n" INPUT_HELP
    "\n"
    "Examples:\n"
    "  kmat-copy scp:feats.scp ark,t:-                       print a table\n"
    "  kmat-copy --compress auto ark:raw.ark ark,scp:feats.ark,feats.scp\n"
    "  kmat-copy --type int-vector 'ark:gzip -dc ali.1.gz |' ark,t:ali.txt\n"
    "  kmat-copy final.mat final.npy                         a matrix for NumPy\n"
    "  kmat-copy --precision bfloat16 safetensors:in.safetensors safetensors:out.safetensors\n"
    "  kmat-copy --form text 'feats.ark:17[0:9]' -           ten rows of one entry\n";

typedef struct Copy {
  Value value;
  KmDtype precision; /* unless `keeps_precision` */
  KmWriteOptions options;
  KmReader *reader;
  KmWriter *writer;
  bool keeps_precision, writes_text, progress_shown;
} Copy;

static KmCompression parse_compression(const char *value) {
  static const char *const methods[] = {"none",     "auto",  "speech-feature", "two-byte", "int16",
                                        "one-byte", "uint8", "zero-one",       nullptr};
  return (KmCompression)(*value >= '0' && *value <= '9'
                             ? parse_integer("--compress", value, 1, 7)
                             : parse_choice("--compress", value, methods));
}

static KmForm parse_format(const char *value) {
  static const char *const names[] = {"binary", "text", "npy", "htk", "sphinx", nullptr};
  static const KmForm forms[] = {KM_FORM_BINARY, KM_FORM_TEXT, KM_FORM_NPY, KM_FORM_HTK,
                                 KM_FORM_SPHINX};
  return forms[parse_choice("--form", value, names)];
}

static bool is_16_bit(KmDtype dtype) { return km_dtype_size(dtype) == 2; }

static void parse_precision(Copy *copy, const char *value) {
  static const char *const names[] = {"keep", "float", "double", "float16", "bfloat16", nullptr};
  static const KmDtype dtypes[] = {KM_F64, KM_F32, KM_F64, KM_F16, KM_BF16};
  const int index = parse_choice("--precision", value, names);
  copy->keeps_precision = index == 0;
  copy->precision = dtypes[index];
}

static void exit_with_usage_error(const char *message) {
  fprintf(stderr, "kmat-copy: %s; see kmat-copy --help\n", message);
  exit(EXIT_USAGE);
}

static void parse_options(Copy *copy, int argc, char **argv) {
  static const struct option long_options[] = {{"type", required_argument, nullptr, 't'},
                                               {"precision", required_argument, nullptr, 'p'},
                                               {"compress", required_argument, nullptr, 'c'},
                                               {"form", required_argument, nullptr, 'f'},
                                               {"digits", required_argument, nullptr, 'd'},
                                               {"htk-period", required_argument, nullptr, 'P'},
                                               {"htk-kind", required_argument, nullptr, 'K'},
                                               {"htk-in", no_argument, nullptr, 'H'},
                                               {"allow-commands", no_argument, nullptr, 'a'},
                                               {"help", no_argument, nullptr, 'h'},
                                               {0}};
  KmWriteOptions *o = &copy->options;
  for (int option; (option = getopt_long(argc, argv, "h", long_options, nullptr)) != -1;) {
    switch (option) {
      case 't': copy->value.kind = parse_kind(optarg); break;
      case 'p': parse_precision(copy, optarg); break;
      case 'c': o->compression = parse_compression(optarg); break;
      case 'f': o->form = parse_format(optarg); break;
      case 'd': o->digits = (int)parse_integer("--digits", optarg, 1, 17); break;
      case 'P': o->htk_period = (int32_t)parse_integer("--htk-period", optarg, 1, INT32_MAX); break;
      case 'K': o->htk_kind = (uint16_t)parse_integer("--htk-kind", optarg, 1, UINT16_MAX); break;
      case 'H': o->flags |= KM_READ_HTK; break;
      case 'a': o->flags |= KM_ALLOW_SCP_COMMANDS; break;
      case 'h': exit(fputs(help, stdout) < 0);
      default: exit(EXIT_USAGE);
    }
  }
  if (argc - optind != 2) exit_with_usage_error("give an input and an output");
  if (km_is_specifier(argv[optind]) != km_is_specifier(argv[optind + 1])) {
    exit_with_usage_error("give two tables, such as ark:a.ark ark,t:-, or two single files");
  }
  if (o->compression && copy->value.kind != KM_KIND_MATRIX)
    exit_with_usage_error("only matrices are compressed");
  if (is_16_bit(copy->precision) && copy->value.kind != KM_KIND_MATRIX &&
      copy->value.kind != KM_KIND_VECTOR)
    exit_with_usage_error("only matrices and vectors have 16-bit precisions");
}

/* Returns the position of the last `option` of a specifier, or -1 if it has none. */
static ptrdiff_t find_last_option(const char *specifier, const char *option) {
  ptrdiff_t position = -1;
  if (!km_is_specifier(specifier)) return position;
  for (const char *word = specifier, *colon = strchr(specifier, ':'); word < colon;) {
    const size_t length = strcspn(word, ", :");
    if (length == strlen(option) && !memcmp(word, option, length)) position = word - specifier;
    word += length + 1;
  }
  return position;
}

/* The last of a specifier's options "t" and "b" overrides --form. */
static bool is_text_output(const char *name, KmForm form) {
  const ptrdiff_t text_position = find_last_option(name, "t"),
                  binary_position = find_last_option(name, "b");
  return text_position == binary_position ? form == KM_FORM_TEXT : text_position > binary_position;
}

static bool is_safetensors(const char *name) { return find_last_option(name, "safetensors") >= 0; }

static KmStatus read_next(Copy *copy) {
  Value *value = &copy->value;
  KmStatus status = km_reader_storage(copy->reader, value->kind, &value->storage);
  if (status != KM_OK) return status;
  KmDtype dtype = copy->keeps_precision ? KM_F64 : copy->precision;
  /* Text is copied to text as doubles, which print as the digits that were read. */
  const bool is_text_to_text =
      copy->writes_text && value->storage.form == KM_FORM_TEXT && !copy->options.compression;
  if (copy->keeps_precision && is_16_bit(value->storage.dtype)) {
    dtype = value->storage.dtype;
  } else if (copy->keeps_precision && !is_text_to_text) {
    status = km_reader_get_precision(copy->reader, value->kind, &dtype);
  }
  return status == KM_OK ? read_value(value, copy->reader, dtype) : status;
}

static KmStatus copy_single(Copy *copy, const char *out) {
  KmWriteOptions *o = &copy->options;
  KmStatus status = read_next(copy);
  if (!o->htk_period && copy->value.storage.htk_period > 0)
    o->htk_period = copy->value.storage.htk_period;
  if (!o->htk_kind) o->htk_kind = copy->value.storage.htk_kind;
  if (status == KM_OK) status = km_writer_open(&copy->writer, out, o);
  return status == KM_OK ? write_value(&copy->value, copy->writer, nullptr) : status;
}

static KmStatus copy_entry(Copy *copy, const char *key) {
  const KmStatus status = read_next(copy);
  return status == KM_OK ? write_value(&copy->value, copy->writer, key) : status;
}

/* Copies between safetensors files. --precision converts only the tensors of real numbers. */
static KmStatus copy_tensor(Copy *copy, const char *key) {
  Value *value = &copy->value;
  KmStatus status = km_reader_storage(copy->reader, value->kind, &value->storage);
  if (status != KM_OK) return status;
  if (copy->keeps_precision || !is_float_tensor(value) || km_is_complex(value->storage.dtype))
    return km_writer_copy_tensor(copy->writer, key, copy->reader);
  int rank;
  const int64_t *dims;
  status = km_reader_get_tensor_shape(copy->reader, &rank, &dims);
  if (status == KM_OK) status = copy_entry(copy, key);
  return status == KM_OK ? km_writer_set_tensor_shape(copy->writer, key, rank, dims) : status;
}

static KmStatus copy_metadata(Copy *copy) {
  KmWords metadata;
  KmStatus status = km_reader_get_metadata(copy->reader, &metadata);
  for (int64_t i = 0; status == KM_OK && i < metadata.count; i += 2)
    status = km_writer_set_metadata(copy->writer, metadata.items[i], metadata.items[i + 1]);
  return status;
}

static KmStatus copy_table(Copy *copy, const char *in, const char *out) {
  /* Progress would mix with a table that is being printed to the same terminal. */
  const char *name = strchr(out, ':') + 1;
  const bool prints_to_terminal = (!*name || !strcmp(name, "-")) && isatty(STDOUT_FILENO);
  const bool progress = isatty(STDERR_FILENO) && !prints_to_terminal;
  KmTimer progress_timer = km_timer();
  KmStatus status = km_writer_open_table(&copy->writer, out, &copy->options);
  const bool copies_tensors = is_safetensors(in) && is_safetensors(out);
  if (status == KM_OK && copies_tensors) status = copy_metadata(copy);
  const char *key;
  for (long long count = 1; status == KM_OK && (key = km_reader_next(copy->reader)); count++) {
    status = copies_tensors ? copy_tensor(copy, key) : copy_entry(copy, key);
    if (!progress || km_timer_elapsed(progress_timer) < 0.2) continue;
    fprintf(stderr, "\r%lld entries copied", count);
    copy->progress_shown = true;
    progress_timer = km_timer();
  }
  if (copy->progress_shown) fputs("\r\033[K", stderr);
  return status;
}

int main(int argc, char **argv) {
  Copy copy = {.keeps_precision = true,
               .options = {.flags = KM_ALLOW_COMMANDS, .background = true}};
  parse_options(&copy, argc, argv);
  /* Many copies typically run in parallel, where an OpenMP team would wait for its slowest thread
   * on every entry. */
  km_set_num_threads(1);
  /* Entries differ in size. By default malloc would return their pages, and fault them in again. */
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  const char *in = argv[optind], *out = argv[optind + 1];
  copy.writes_text = is_text_output(out, copy.options.form);
  if (copy.options.compression && is_safetensors(out))
    exit_with_usage_error("only Kaldi's formats are compressed");
  KmStatus status = open_input(&copy.reader, in, copy.value.kind, copy.options.flags);
  if (status == KM_OK)
    status = km_is_specifier(in) ? copy_table(&copy, in, out) : copy_single(&copy, out);
  free_value(&copy.value);
  if (status != KM_OK) report_failure(status);
  const KmStatus input = km_reader_close(copy.reader);
  if (status == KM_OK && input != KM_OK) report_failure(input);
  if (status != KM_OK || input != KM_OK) {
    km_writer_discard(copy.writer);
    return EXIT_FAILURE;
  }
  status = km_writer_close(copy.writer);
  return status == KM_OK ? EXIT_SUCCESS : report_failure(status);
}
