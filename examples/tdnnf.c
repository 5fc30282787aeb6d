/* Runs a small TDNN-F acoustic model over a table of features, and writes each frame's log
 * posteriors.
 *
 *   tdnnf [--device D] [--allow-commands] FEATS MATRICES VECTORS OUT
 *   tdnnf ark:feats.ark ark:matrices.ark ark:vectors.ark ark:output.ark
 *
 * MATRICES and VECTORS contain the parameters, under keys such as tdnnf2.linear.W and
 * tdnnf2.bn.mean. Each layer, with its ReLU, batch normalisation and bypass, is one call. */
#include <getopt.h>
#include <kmat/kmat.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAYERS = 6, CONTEXT = 5 };

static const struct {
  const char *name, *norm; /* a layer with a `norm` also has a ReLU */
  bool biased;
  int offset_count;
  int64_t offsets[3];
  int64_t bypass_row; /* if not 0, adds the output of two layers back, from this row */
} layer_specs[LAYERS] = {
    {"tdnn1.affine", "tdnn1.bn", true, 3, {0, 1, 2}},   {"tdnnf2.linear", NULL, false, 2, {0, 1}},
    {"tdnnf2.affine", "tdnnf2.bn", true, 2, {0, 1}, 1}, {"tdnnf3.linear", NULL, false, 2, {0, 3}},
    {"tdnnf3.affine", "tdnnf3.bn", true, 2, {0, 3}, 3}, {"output.affine", NULL, true, 1, {0}},
};
static const double bypass_scale = 0.66, variance_floor = 0.001;

typedef struct Layer {
  int64_t outputs;
  KmCuWeights weights;
  KmCuVector bias, scale, shift;
} Layer;

static const char usage[] =
    "usage: tdnnf [--device auto|cpu|gpu|N] [--allow-commands] FEATS MATRICES VECTORS OUT\n"
    "All four are tables, such as scp:feats.scp and ark,t:-.\n";

static KmWriter *output;

static void exit_with_error(const char *message, const char *detail) {
  fprintf(stderr, "tdnnf: %s%s\n", message, detail);
  km_writer_discard(output);
  exit(EXIT_FAILURE);
}

/* Stops at a failure of this call, or of any unchecked one before it. */
static void check_status(KmStatus status) {
  if (km_error() != KM_OK) exit_with_error(km_first_error_message(), "");
  if (status != KM_OK) exit_with_error(km_error_message(), "");
}

static void log_warnings(KmLogLevel level, const char *message, void *user) {
  (void)user;
  if (level == KM_LOG_WARNING) fprintf(stderr, "tdnnf: warning: %s\n", message);
}

static KmReader *find_parameter(KmReader *table, const char *name, const char *field) {
  char key[64];
  snprintf(key, sizeof key, "%s.%s", name, field);
  bool found;
  check_status(km_reader_find(table, key, &found));
  if (!found) exit_with_error("the model has no ", key);
  return table;
}

static void load_model(Layer *layers, const char *matrix_table, const char *vector_table,
                       int flags) {
  KmReader *matrices, *vectors;
  check_status(km_reader_open_table(&matrices, matrix_table, KM_KIND_MATRIX, flags));
  check_status(km_reader_open_table(&vectors, vector_table, KM_KIND_VECTOR, flags));
  KmCuMatrix w = {0};
  for (int i = 0; i < LAYERS; i++) {
    Layer *layer = &layers[i];
    check_status(km_cu_matrix_read(&w, find_parameter(matrices, layer_specs[i].name, "W")));
    km_cu_weights_prepare(&layer->weights, &w, layer_specs[i].offset_count);
    layer->outputs = w.rows;
    if (layer_specs[i].biased)
      check_status(
          km_cu_vector_read(&layer->bias, find_parameter(vectors, layer_specs[i].name, "b")));
    if (!layer_specs[i].norm) continue;
    /* (v - mean) / sqrt(var + floor), as v * scale + shift. */
    check_status(
        km_cu_vector_read(&layer->scale, find_parameter(vectors, layer_specs[i].norm, "var")));
    check_status(
        km_cu_vector_read(&layer->shift, find_parameter(vectors, layer_specs[i].norm, "mean")));
    km_cu_vector_add(&layer->scale, variance_floor);
    km_cu_vector_pow(&layer->scale, &layer->scale, -0.5);
    km_cu_vector_add_vec_vec(&layer->shift, -1, &layer->shift, &layer->scale, 0);
  }
  km_cu_matrix_free(&w);
  check_status(km_reader_close(matrices));
  check_status(km_reader_close(vectors));
}

/* values[0] becomes the features with their first and last frames repeated, and values[i + 1] the
 * output of layer i. */
static void run_forward(KmCuMatrix *values, const Layer *layers, const KmCuMatrix *feats) {
  const int64_t frames = feats->rows;
  km_cu_matrix_resize(values, frames + 2 * CONTEXT, feats->cols, KM_UNDEFINED);
  km_cu_matrix_copy_range_from_mat_clamped(values, feats, -CONTEXT, frames + CONTEXT, 0,
                                           frames - 1);
  for (int i = 0; i < LAYERS; i++) {
    const Layer *layer = &layers[i];
    const int64_t rows = values[i].rows - layer_specs[i].offsets[layer_specs[i].offset_count - 1];
    KmCuAffine affine = {.offsets = layer_specs[i].offsets,
                         .offset_count = layer_specs[i].offset_count};
    if (layer_specs[i].biased) affine.bias = &layer->bias;
    if (layer_specs[i].norm) {
      affine.activation = KM_RELU;
      affine.scale = &layer->scale;
      affine.shift = &layer->shift;
    }
    KmCuMatrix bypass;
    if (layer_specs[i].bypass_row) {
      bypass = km_cu_matrix_row_range(&values[i - 1], layer_specs[i].bypass_row, rows);
      affine.residual = &bypass;
      affine.residual_scale = bypass_scale;
    }
    km_cu_matrix_resize(&values[i + 1], rows, layer->outputs, KM_UNDEFINED);
    km_cu_matrix_affine_prepared(&values[i + 1], &values[i], &layer->weights, &affine);
  }
  km_cu_matrix_log_softmax_per_row(&values[LAYERS], &values[LAYERS]);
}

int main(int argc, char **argv) {
  km_set_log_handler(log_warnings, NULL);
  static const struct option options[] = {{"device", required_argument, NULL, 'd'},
                                          {"allow-commands", no_argument, NULL, 'a'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  const char *device = NULL;
  int flags = KM_ALLOW_COMMANDS;
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    if (option == 'h') return fputs(usage, stdout) < 0;
    if (option == '?') return 2;
    if (option == 'd') device = optarg;
    if (option == 'a') flags |= KM_ALLOW_SCP_COMMANDS;
  }
  if (argc - optind != 4) {
    fputs(usage, stderr);
    return 2;
  }
  char **args = argv + optind;
  check_status(km_device_select(device));
  Layer layers[LAYERS] = {0};
  load_model(layers, args[1], args[2], flags);

  KmReader *table;
  check_status(km_reader_open_table(&table, args[0], KM_KIND_MATRIX, flags));
  check_status(km_writer_open_table(&output, args[3], &(KmWriteOptions){.flags = flags}));
  KmCuMatrix feats = {0}, values[LAYERS + 1] = {0};
  for (const char *key; (key = km_reader_next(table));) {
    check_status(km_cu_matrix_read(&feats, table));
    if (feats.rows > 0) run_forward(values, layers, &feats);
    check_status(
        km_cu_matrix_write(feats.rows > 0 ? &values[LAYERS] : &(KmCuMatrix){0}, output, key));
  }
  check_status(km_reader_close(table));
  KmWriter *finished = output;
  output = NULL;
  check_status(km_writer_close(finished));

  km_cu_matrix_free(&feats);
  for (int i = 0; i <= LAYERS; i++) km_cu_matrix_free(&values[i]);
  for (int i = 0; i < LAYERS; i++) {
    km_cu_weights_free(&layers[i].weights);
    km_cu_vector_free(&layers[i].bias);
    km_cu_vector_free(&layers[i].scale);
    km_cu_vector_free(&layers[i].shift);
  }
  return EXIT_SUCCESS;
}
