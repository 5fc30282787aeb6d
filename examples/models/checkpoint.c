#include "checkpoint.h"

#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Precision parse_precision(const char *name) {
  if (strcmp(name, "f32") == 0) return (Precision){KM_F32};
  if (strcmp(name, "f16") == 0) return (Precision){KM_F16};
  if (strcmp(name, "bf16") == 0) return (Precision){KM_BF16};
  if (strcmp(name, "int8") != 0)
    errx(2, "--dtype is \"%s\"; expected f32, f16, bf16 or int8", name);
  return (Precision){KM_F16, .is_quantized = true};
}

Name format_name(const char *format, ...) {
  Name name;
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(name.text, sizeof name.text, format, arguments);
  va_end(arguments);
  if (length >= (int)sizeof name.text) errx(1, "the name %.60s... is too long", name.text);
  return name;
}

Checkpoint open_checkpoint(const char *directory, Precision precision) {
  Checkpoint checkpoint = {precision, directory};
  Name path = format_name("%s/model.safetensors", directory);
  const Name index_path = format_name("%s.index.json", path.text);
  if (access(path.text, F_OK) != 0 && access(index_path.text, F_OK) == 0) path = index_path;
  if (km_reader_open_table(&checkpoint.reader, NAME("safetensors:%s", path.text), KM_KIND_MATRIX,
                           0) != KM_OK) {
    errx(1, "%s", km_error_message());
  }
  return checkpoint;
}

void close_checkpoint(Checkpoint *checkpoint) {
  if (km_reader_close(checkpoint->reader) != KM_OK) errx(1, "%s", km_error_message());
  checkpoint->reader = nullptr;
  if (km_error() != KM_OK) errx(1, "%s: %s", checkpoint->directory, km_first_error_message());
}

static void check_tensor_status(const Checkpoint *checkpoint, const char *name, KmStatus status) {
  if (status != KM_OK)
    errx(1, "%s: tensor %s: %s", checkpoint->directory, name, km_error_message());
}

bool has_tensor(Checkpoint *checkpoint, const char *name) {
  bool is_found = true;
  if (!checkpoint->reader) return is_found;
  check_tensor_status(checkpoint, name, km_reader_find(checkpoint->reader, name, &is_found));
  return is_found;
}

static Name format_dims(int rank, const int64_t *dims) {
  Name name = {""};
  for (int i = 0; i < rank; i++) {
    name = format_name("%s%s%lld", name.text, i > 0 ? ", " : "", (long long)dims[i]);
  }
  return name;
}

void read_tensor(KmCuMatrix *dst, Checkpoint *checkpoint, const char *name, TensorShape shape) {
  const int64_t *dims = shape.dims, *stored_dims;
  const int rank = dims[2] ? 3 : dims[1] ? 2 : 1;
  if (!checkpoint->reader) {
    const int64_t rows = rank > 1 ? dims[0] : 1,
                  cols = rank > 2 ? dims[1] * dims[2] : dims[rank - 1];
    const bool is_gain = rank == 1 && strstr(name, "norm.weight");
    km_cu_matrix_resize(dst, rows, cols, KM_UNDEFINED);
    km_cu_matrix_set(dst, is_gain);
    km_cu_matrix_add_gauss_noise(dst, 0.02, &checkpoint->rng);
    return;
  }
  if (!has_tensor(checkpoint, name))
    errx(1, "%s: tensor %s is missing", checkpoint->directory, name);
  int stored_rank;
  check_tensor_status(checkpoint, name,
                      km_reader_get_tensor_shape(checkpoint->reader, &stored_rank, &stored_dims));
  if (stored_rank != rank || memcmp(stored_dims, dims, rank * sizeof *dims) != 0) {
    errx(1, "%s: tensor %s has shape [%s]; expected [%s] from config.json", checkpoint->directory,
         name, format_dims(stored_rank, stored_dims).text, format_dims(rank, dims).text);
  }
  check_tensor_status(checkpoint, name, km_cu_matrix_read(dst, checkpoint->reader));
}

KmCuMatrix load_matrix(Checkpoint *checkpoint, const char *name, TensorShape shape) {
  KmCuMatrix matrix = {.dtype = checkpoint->precision.dtype};
  read_tensor(&matrix, checkpoint, name, shape);
  return matrix;
}

KmCuVector load_vector(Checkpoint *checkpoint, const char *name, int64_t dim) {
  KmCuVector vector = {0};
  km_cu_vector_resize(&vector, dim, KM_UNDEFINED);
  read_tensor(KM_REF(km_cu_vector_as_matrix(&vector, 1, dim)), checkpoint, name,
              (TensorShape){dim});
  return vector;
}

void *allocate_array(int64_t count, size_t element_size) {
  void *array = calloc(count, element_size);
  if (!array) err(1, "allocating %lld elements of %zu bytes", (long long)count, element_size);
  return array;
}
