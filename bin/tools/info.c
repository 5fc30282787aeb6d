/* kmat-info: describes a table or a single file, or else this build and its devices. */
#include <cblas.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>

#include "tool.h"

static const char help[] =
    "usage: kmat-info [OPTION]... [IN]\n"
    "Lists the keys, formats and shapes of a table or a single file, the range of its finite "
    "values\n"
    "and the count of the others. A complex .npy file has the format c64 or c128, and each real\n"
    "or imaginary component is a value. With no input, describes this build and the devices.\n"
    "\n" TYPE_HELP
    "  --shapes            list only keys, formats and shapes, without reading the "
    "data\n" INPUT_HELP
    "\n"
    "Examples:\n"
    "  kmat-info scp:feats.scp\n"
    "  kmat-info --type int-vector 'ark:gzip -dc ali.1.gz |'\n"
    "  kmat-info --shapes safetensors:model.safetensors      with each tensor's type and full "
    "shape\n"
    "  kmat-info final.mat\n";

static void describe_build(void) {
  printf("kmat %s, built %s CUDA\n", km_version(), KM_BUILT_WITH_CUDA ? "with" : "without");
  printf("CPU kernels: %s, %d threads\n", km_cpu_kernels(), km_num_threads());
  printf("BLAS: %s\nBLAS kernel: %s\n", openblas_get_config(), openblas_get_corename());
  const int gpu_count = km_device_count();
  for (int device = KM_DEVICE_CPU; device < gpu_count; device++) {
    KmDeviceInfo info;
    device == KM_DEVICE_CPU ? printf("CPU: ") : printf("GPU %d: ", device);
    if (km_device_info(device, &info) != KM_OK) {
      puts(km_error_message());
      continue;
    }
    printf("%s, %.1f GiB", info.name, (double)info.memory_bytes / (1 << 30));
    if (info.capability)
      printf(", compute capability %d.%d", info.capability / 10, info.capability % 10);
    putchar('\n');
  }
  if (gpu_count == 0) puts("GPU: none");
}

typedef struct Summary {
  int64_t entries, rows, cols; /* `cols` is -1 where entries differ */
  double min_value, max_value;
  int64_t non_finite_count; /* -1 if the values are not decoded */
} Summary;

static const Summary EMPTY_SUMMARY = {.min_value = INFINITY, .max_value = -INFINITY};

static inline void summarize_number(Summary *s, double x) {
  if (!isfinite(x)) {
    s->non_finite_count++;
    return;
  }
  if (x < s->min_value) s->min_value = x;
  if (x > s->max_value) s->max_value = x;
}

static void summarize_elements(Summary *summary, const void *data, int64_t count, KmDtype dtype) {
  if (km_is_complex(dtype)) {
    count *= 2;
    dtype = km_get_compute_dtype(dtype);
  }
  Summary s = *summary;
  for (int64_t i = 0; i < count; i++) {
    switch (dtype) {
      case KM_F32: summarize_number(&s, ((const float *)data)[i]); break;
      case KM_F64: summarize_number(&s, ((const double *)data)[i]); break;
      case KM_I32: summarize_number(&s, ((const int32_t *)data)[i]); break;
      case KM_I64: summarize_number(&s, (double)((const int64_t *)data)[i]); break;
      default: abort(); /* read_value produces no other dtype */
    }
  }
  *summary = s;
}

static void summarize_value(Summary *s, const Value *v) {
  summarize_elements(s, v->matrix.data, v->matrix.rows * v->matrix.cols, v->matrix.dtype);
  summarize_elements(s, v->packed.data, v->packed.rows * (v->packed.rows + 1) / 2, v->packed.dtype);
  summarize_elements(s, v->vector.data, v->vector.dim, v->vector.dtype);
  summarize_elements(s, v->sparse.values, v->sparse.count, v->sparse.dtype);
  summarize_elements(s, v->array.data, v->array.dim, v->array.dtype);
  if (v->kind == KM_KIND_INT) summarize_number(s, v->integer);
  if (v->kind == KM_KIND_REAL) summarize_number(s, v->real);
  const KmPosterior *p = &v->posterior;
  for (int64_t i = 0; p->frames && i < p->starts[p->frames]; i++)
    summarize_number(s, p->entries[i].weight);
}

typedef struct Listing {
  Value value;
  bool shapes_only;
  Summary total;
} Listing;

static void print_line(const Listing *listing, const char *key, const char *format,
                       const Summary *s) {
  printf("%-32s %-6s %10lld ", key, format, (long long)s->rows);
  s->cols < 0 ? printf("%7s", "mixed") : printf("%7lld", (long long)s->cols);
  if (!listing->shapes_only) {
    const KmDtype dtype = listing->value.storage.dtype;
    const int digits = km_is_integer(dtype) ? 15 : 7;
    s->min_value > s->max_value
        ? printf(" %14s %14s", "-", "-")
        : printf(" %14.*g %14.*g", digits, s->min_value, digits, s->max_value);
    s->non_finite_count < 0 ? printf(" %10s", "-")
                            : printf(" %10lld", (long long)s->non_finite_count);
  }
}

static KmStatus print_tensor_shape(KmReader *reader) {
  int rank;
  const int64_t *dims;
  const KmStatus status = km_reader_get_tensor_shape(reader, &rank, &dims);
  if (status != KM_OK) return status;
  fputs(" [", stdout);
  for (int i = 0; i < rank; i++) printf("%s%lld", i ? "," : "", (long long)dims[i]);
  putchar(']');
  return KM_OK;
}

/* Tensors of integers are read as arrays. Those of 8-bit and smaller floats are not decoded. */
static KmStatus summarize_entry(Summary *s, Value *value, KmReader *reader) {
  const KmKind kind = value->kind;
  if (value->storage.form == KM_FORM_SAFETENSORS) {
    free_value(value);
    const bool is_integer = km_is_integer(value->storage.dtype);
    if (!is_integer && !is_float_tensor(value)) {
      s->non_finite_count = -1;
      return KM_OK;
    }
    value->kind = is_integer ? KM_KIND_INT_VECTOR : KM_KIND_MATRIX;
  }
  const bool use_double = is_double_precision(value) || value->storage.form == KM_FORM_TEXT;
  const KmStatus status = read_value(value, reader, use_double ? KM_F64 : KM_F32);
  if (status == KM_OK) summarize_value(s, value);
  value->kind = kind;
  return status;
}

static KmStatus list_entry(Listing *listing, KmReader *reader, const char *key) {
  Value *value = &listing->value;
  Summary s = EMPTY_SUMMARY, *total = &listing->total;
  KmStatus status = km_reader_storage(reader, value->kind, &value->storage);
  if (status == KM_OK) status = km_reader_shape(reader, value->kind, &s.rows, &s.cols);
  if (status == KM_OK && !listing->shapes_only) status = summarize_entry(&s, value, reader);
  if (status != KM_OK) return status;
  const bool is_tensor = value->storage.form == KM_FORM_SAFETENSORS;
  if (total->entries++ == 0) {
    printf("%-32s %-6s %10s %7s", "key", "form", "rows", "cols");
    if (!listing->shapes_only) printf(" %14s %14s %10s", "min", "max", "non-finite");
    puts(is_tensor ? " shape" : "");
  }
  const KmDtype dtype = value->storage.dtype;
  print_line(listing, key,
             km_is_complex(dtype) && !is_tensor ? km_dtype_name(dtype) : value->storage.name, &s);
  if (is_tensor) status = print_tensor_shape(reader);
  putchar('\n');
  if (s.rows > 0) total->cols = total->rows == 0 || total->cols == s.cols ? s.cols : -1;
  if (__builtin_add_overflow(total->rows, s.rows, &total->rows)) total->rows = INT64_MAX;
  total->min_value = fmin(total->min_value, s.min_value);
  total->max_value = fmax(total->max_value, s.max_value);
  total->non_finite_count += km_max(s.non_finite_count, 0);
  return status;
}

static int describe_input(Listing *listing, const char *name, int flags) {
  const bool table = km_is_specifier(name);
  KmReader *reader;
  KmStatus status = open_input(&reader, name, listing->value.kind, flags);
  if (status == KM_OK && !table) status = list_entry(listing, reader, name);
  for (const char *key; table && status == KM_OK && (key = km_reader_next(reader));) {
    status = list_entry(listing, reader, key);
  }
  free_value(&listing->value);
  fflush(stdout);
  if (status != KM_OK) report_failure(status);
  const KmStatus closed = km_reader_close(reader);
  if (status != KM_OK) return EXIT_FAILURE;
  if (closed != KM_OK) return report_failure(closed);
  char count[40];
  snprintf(count, sizeof count, "(%lld in all)", (long long)listing->total.entries);
  if (!table) return EXIT_SUCCESS;
  print_line(listing, count, "", &listing->total);
  putchar('\n');
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  static const struct option long_options[] = {
      {"type", required_argument, nullptr, 't'}, {"shapes", no_argument, nullptr, 's'},
      {"htk-in", no_argument, nullptr, 'H'},     {"allow-commands", no_argument, nullptr, 'a'},
      {"help", no_argument, nullptr, 'h'},       {0}};
  Listing listing = {.total = EMPTY_SUMMARY};
  int flags = KM_ALLOW_COMMANDS;
  for (int option; (option = getopt_long(argc, argv, "h", long_options, nullptr)) != -1;) {
    switch (option) {
      case 't': listing.value.kind = parse_kind(optarg); break;
      case 's': listing.shapes_only = true; break;
      case 'H': flags |= KM_READ_HTK; break;
      case 'a': flags |= KM_ALLOW_SCP_COMMANDS; break;
      case 'h': return fputs(help, stdout) < 0;
      default: return EXIT_USAGE;
    }
  }
  if (argc - optind > 1) {
    fputs("kmat-info: give one input at most; see kmat-info --help\n", stderr);
    return EXIT_USAGE;
  }
  if (optind == argc) describe_build();
  const int status = optind < argc ? describe_input(&listing, argv[optind], flags) : EXIT_SUCCESS;
  if (fflush(stdout) == 0 && !ferror(stdout)) return status;
  perror("kmat-info: standard output");
  return EXIT_FAILURE;
}
