/* examples/tdnnf on a random model, against a frame-by-frame evaluation of the network. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/gemm/suite.h"
#include "tests/support/program.h"

#define N KM_NO_TRANS

constexpr int FRAME_COUNT = 9;
constexpr int INPUT_SIZE = 5;
constexpr int HIDDEN_SIZE = 12;
constexpr int BOTTLENECK_SIZE = 4;
constexpr int OUTPUT_SIZE = 7;
constexpr int LAYER_COUNT = 6;
constexpr int FILE_COUNT = 4;

static const struct {
  const char *name, *norm;
  int inputs, outputs, count, offsets[3];
} layers[LAYER_COUNT] = {{"tdnn1.affine", "tdnn1.bn", INPUT_SIZE, HIDDEN_SIZE, 3, {-1, 0, 1}},
                         {"tdnnf2.linear", nullptr, HIDDEN_SIZE, BOTTLENECK_SIZE, 2, {-1, 0}},
                         {"tdnnf2.affine", "tdnnf2.bn", BOTTLENECK_SIZE, HIDDEN_SIZE, 2, {0, 1}},
                         {"tdnnf3.linear", nullptr, HIDDEN_SIZE, BOTTLENECK_SIZE, 2, {-3, 0}},
                         {"tdnnf3.affine", "tdnnf3.bn", BOTTLENECK_SIZE, HIDDEN_SIZE, 2, {0, 3}},
                         {"output.affine", nullptr, HIDDEN_SIZE, OUTPUT_SIZE, 1, {0}}};

/* The rows of each of `vectors` are the bias, the mean and the variance. */
static Operand feats, weights[LAYER_COUNT], vectors[LAYER_COUNT];

static bool is_linear(int i) { return strstr(layers[i].name, "linear"); }

/* The output of layer i at time t; layer -1 is the features. */
static void evaluate_layer(double *out, int i, int t) {
  if (i < 0) {
    const int frame = t < 0 ? 0 : t < FRAME_COUNT ? t : FRAME_COUNT - 1;
    for (int c = 0; c < INPUT_SIZE; c++) out[c] = get_op_element(&feats.host, N, frame, c);
    return;
  }
  const KmMatrix *w = &weights[i].host, *v = &vectors[i].host;
  const int width = layers[i].inputs;
  double in[3 * HIDDEN_SIZE] = {0}, bypass[HIDDEN_SIZE] = {0};
  for (int p = 0; p < layers[i].count; p++)
    evaluate_layer(in + p * width, i - 1, t + layers[i].offsets[p]);
  if (i > 0 && layers[i].norm) evaluate_layer(bypass, i - 2, t);
  for (int c = 0; c < w->rows; c++) {
    double x = is_linear(i) ? 0 : get_op_element(v, N, 0, c);
    for (int k = 0; k < w->cols; k++) x += get_op_element(w, N, c, k) * in[k];
    if (layers[i].norm)
      x = (fmax(x, 0) - get_op_element(v, N, 1, c)) / sqrt(get_op_element(v, N, 2, c) + 0.001);
    out[c] = x + 0.66 * bypass[c];
  }
}

static void write_vector(KmWriter *table, const char *name, const char *field,
                         const Operand *source, int row) {
  char key[64];
  snprintf(key, sizeof key, "%s.%s", name, field);
  ck_ok(km_vector_write(KM_REF(km_matrix_row(&source->host, row)), table, key));
}

static void write_inputs(char tables[FILE_COUNT][64]) {
  KmWriter *out[3];
  for (int i = 0; i < 3; i++) ck_ok(km_writer_open_table(&out[i], tables[i], nullptr));
  feats = create_operand(KM_F32, FRAME_COUNT, INPUT_SIZE, N, false);
  ck_ok(km_matrix_write(&feats.host, out[0], "speech"));
  for (int i = 0; i < LAYER_COUNT; i++) {
    weights[i] =
        create_operand(KM_F32, layers[i].outputs, layers[i].count * layers[i].inputs, N, false);
    vectors[i] = create_operand(KM_F32, 3, layers[i].outputs, N, false);
    KmMatrix variance = km_matrix_row_range(&vectors[i].host, 2, 1);
    ck_ok(km_matrix_exp(&variance, &variance));
    ck_ok(km_matrix_scale(&weights[i].host, 0.3));
    char key[64];
    snprintf(key, sizeof key, "%s.W", layers[i].name);
    ck_ok(km_matrix_write(&weights[i].host, out[1], key));
    if (!is_linear(i)) write_vector(out[2], layers[i].name, "b", &vectors[i], 0);
    if (!layers[i].norm) continue;
    write_vector(out[2], layers[i].norm, "mean", &vectors[i], 1);
    write_vector(out[2], layers[i].norm, "var", &vectors[i], 2);
  }
  for (int i = 0; i < 3; i++) ck_ok(km_writer_close(out[i]));
}

static void check_output(const char *table) {
  KmReader *reader;
  KmMatrix actual = {0};
  ck_ok(km_reader_open_table(&reader, table, KM_KIND_MATRIX, 0));
  ck_assert_pstr_eq(km_reader_next(reader), "speech");
  ck_ok(km_matrix_read(&actual, reader));
  ck_ok(km_reader_close(reader));
  ck_assert(actual.rows == FRAME_COUNT && actual.cols == OUTPUT_SIZE);
  for (int t = 0; t < FRAME_COUNT; t++) {
    double expected[HIDDEN_SIZE] = {0}, sum = 0;
    evaluate_layer(expected, LAYER_COUNT - 1, t);
    for (int c = 0; c < OUTPUT_SIZE; c++) sum += exp(expected[c]);
    for (int c = 0; c < OUTPUT_SIZE; c++)
      ck_assert_double_eq_tol(get_op_element(&actual, N, t, c), expected[c] - log(sum), 1e-4);
  }
  km_matrix_free(&actual);
}

START_TEST(runs_tdnnf_example) {
  char directory[] = "tdnnf-XXXXXX", tables[FILE_COUNT][64];
  ck_assert_ptr_nonnull(mkdtemp(directory));
  for (int i = 0; i < FILE_COUNT; i++)
    snprintf(tables[i], sizeof tables[i], "ark:%s/%d", directory, i);
  seed_random(1);
  write_inputs(tables);
  ck_exits(RUN("examples/tdnnf", tables[0], tables[1], tables[2], tables[3]), 0);
  /* Features with the wrong column count fail the run, which must not change the earlier output. */
  if (!on_gpu()) ck_exits(RUN("examples/tdnnf", tables[1], tables[1], tables[2], tables[3]), 1);
  check_output(tables[3]);

  for (int i = 0; i < FILE_COUNT; i++) ck_assert_int_eq(unlink(tables[i] + strlen("ark:")), 0);
  ck_assert_int_eq(rmdir(directory), 0);
  free_operand(&feats);
  for (int i = 0; i < LAYER_COUNT; i++) free_operand(&weights[i]), free_operand(&vectors[i]);
}
END_TEST

void add_example_tests(TCase *tests) { tcase_add_test(tests, runs_tdnnf_example); }
