#include "checkpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "job.h"

constexpr int MAX_TENSOR_COUNT = 2 * LAYER_COUNT + 3;

typedef struct Tensor {
  char name[32];
  KmCuMatrix view;
} Tensor;

typedef struct TensorList {
  Tensor items[MAX_TENSOR_COUNT];
  int count, weight_count;
  KmCuMatrix epoch_count;
} TensorList;

static void add_tensor(TensorList *list, const char *prefix, const char *name, KmCuMatrix view) {
  if (view.rows == 0) return;
  Tensor *tensor = &list->items[list->count++];
  snprintf(tensor->name, sizeof tensor->name, "%s.%s", prefix, name);
  tensor->view = km_cu_matrix_row_range(&view, 0, view.rows);
}

/* Lists the weights, then the optimizer's state if there is one. Free the result's epoch_count. */
static TensorList list_tensors(const Model *model, const KmCuOptimizer *optimizer) {
  TensorList list = {0};
  for (const Layer *layer = model->layers; layer < model->layers + LAYER_COUNT; layer++) {
    add_tensor(&list, layer->name, "weight", layer->weights.value);
    add_tensor(&list, layer->name, "bias", layer->bias.value);
  }
  list.weight_count = list.count;
  km_cu_matrix_resize(&list.epoch_count, 1, 1, KM_SET_ZERO);
  if (!optimizer) return list;
  add_tensor(&list, "optimizer", "state", optimizer->state);
  add_tensor(&list, "optimizer", "scalars",
             km_cu_vector_as_matrix(&optimizer->scalars, 1, optimizer->scalars.dim));
  add_tensor(&list, "optimizer", "epoch_count", list.epoch_count);
  return list;
}

typedef struct Specifier {
  char text[FILENAME_MAX + sizeof "safetensors:"];
} Specifier;

static Specifier make_specifier(const char *path) {
  Specifier specifier;
  snprintf(specifier.text, sizeof specifier.text, "safetensors:%s", path);
  return specifier;
}

void save_checkpoint(const char *path, const Model *model, const KmCuOptimizer *optimizer,
                     int epoch_count) {
  if (rank != 0) return;
  TensorList list = list_tensors(model, optimizer);
  km_cu_matrix_set(&list.epoch_count, epoch_count);
  KmWriter *writer;
  check_status(km_writer_open_table(&writer, make_specifier(path).text, nullptr));
  for (const Tensor *tensor = list.items; tensor < list.items + list.count; tensor++) {
    if (km_cu_matrix_write(&tensor->view, writer, tensor->name) != KM_OK) break;
  }
  check_status(km_writer_close(writer)); /* fails if a write did */
  km_cu_matrix_free(&list.epoch_count);
}

static void read_tensors(const char *path, TensorList *list) {
  KmReader *reader;
  check_status(km_reader_open_table(&reader, make_specifier(path).text, KM_KIND_MATRIX, 0));
  for (int i = 0; i < list->count; i++) {
    Tensor *tensor = &list->items[i];
    bool is_found;
    check_status(km_reader_find(reader, tensor->name, &is_found));
    if (!is_found && i == list->weight_count) break;
    if (!is_found) fail_job("%s has no tensor %s", path, tensor->name);
    int64_t rows, cols;
    check_status(km_reader_shape(reader, KM_KIND_MATRIX, &rows, &cols));
    if (rows != tensor->view.rows || cols != tensor->view.cols) {
      fail_job("%s in %s has shape %" PRId64 "x%" PRId64 "; expected %" PRId64 "x%" PRId64,
               tensor->name, path, rows, cols, tensor->view.rows, tensor->view.cols);
    }
    check_status(km_cu_matrix_read(&tensor->view, reader));
  }
  check_status(km_reader_close(reader));
}

int load_checkpoint(const char *path, Model *model, KmCuOptimizer *optimizer) {
  TensorList list = list_tensors(model, optimizer);
  if (rank == 0 && (!optimizer || access(path, F_OK) == 0 || errno != ENOENT))
    read_tensors(path, &list);
  for (int i = 0; i < list.count; i++) broadcast_from_first_rank(&list.items[i].view);
  const double epoch_count = km_cu_matrix_get(&list.epoch_count, 0, 0);
  km_cu_matrix_free(&list.epoch_count);
  if (!(epoch_count >= 0 && epoch_count <= 1e7))
    fail_job("optimizer.epoch_count in %s is %g; expected 0 to 1e7", path, epoch_count);
  return (int)epoch_count;
}
