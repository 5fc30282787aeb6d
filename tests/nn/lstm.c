/* The LSTM cell against a long double reference, whose derivatives come from finite differences. */
#include "tests/support/guarded_matrix.h"

/* Rows, cells, and the number of scale columns. */
static const int64_t cases[][3] = {{1, 1, 0},   {0, 5, 0},    {7, 13, 3},
                                   {600, 3, 0}, {3, 1100, 3}, {260, 40, 0}};

/* A cell's arguments: its five inputs and its three weights. */
enum { I_PART, F_PART, C_PART, O_PART, C_PREV, W_IC, W_FC, W_OC, ARGUMENT_COUNT };
constexpr int UNIT_COUNT = 5;

typedef struct Cell {
  long double x[ARGUMENT_COUNT], scales[3], dc, dm, repair[UNIT_COUNT];
} Cell;

typedef struct Result {
  long double c, m, units[UNIT_COUNT], objective;
} Result;

/* Self-repair is the derivative of a penalty on each unit's argument, which for a sigmoid is
 * 2 log cosh(z / 2) and for a tanh is log cosh(z). */
static Result evaluate_reference(const Cell *cell) {
  const long double *x = cell->x;
  long double z[UNIT_COUNT] = {x[I_PART] + x[W_IC] * x[C_PREV], x[F_PART] + x[W_FC] * x[C_PREV],
                               x[C_PART]};
  Result out = {.units = {1 / (1 + expl(-z[0])), 1 / (1 + expl(-z[1])), tanhl(z[2])}};
  out.c =
      cell->scales[1] * out.units[1] * x[C_PREV] + cell->scales[0] * out.units[0] * out.units[2];
  z[3] = x[O_PART] + x[W_OC] * out.c;
  z[4] = out.c;
  out.units[3] = 1 / (1 + expl(-z[3]));
  out.units[4] = tanhl(z[4]);
  out.m = cell->scales[2] * out.units[3] * out.units[4];
  out.objective = cell->dc * out.c + cell->dm * out.m;
  for (int k = 0; k < UNIT_COUNT; k++) {
    const int width = k == 2 || k == 4 ? 1 : 2;
    if (cell->repair[k] != 0) out.objective -= cell->repair[k] * width * logl(coshl(z[k] / width));
  }
  return out;
}

static double differentiate(Cell cell, int argument) {
  const long double step = 0x1p-22L;
  cell.x[argument] += step;
  const long double above = evaluate_reference(&cell).objective;
  cell.x[argument] -= 2 * step;
  return (double)((above - evaluate_reference(&cell).objective) / (2 * step));
}

static Cell get_cell(const KmMatrix *input, const KmMatrix *params, int64_t r, int64_t j) {
  const int64_t cells = params->cols;
  Cell cell = {0};
  for (int k = 0; k < UNIT_COUNT; k++) cell.x[k] = AT(*input, r, k * cells + j);
  for (int k = 0; k < 3; k++) {
    cell.x[W_IC + k] = AT(*params, k, j);
    cell.scales[k] = input->cols > 5 * cells ? AT(*input, r, 5 * cells + k) : 1;
  }
  return cell;
}

static void check_forward(const int64_t size[3], int test_index) {
  const int64_t rows = size[0], cells = size[1];
  KmMatrix input = make_random_matrix(rows, 5 * cells + size[2], 1),
           params = make_random_matrix(3, cells, 2), expected = make_zeros(rows, 2 * cells);
  for (int64_t r = 2; r < rows; r += 5) AT(input, r, r % 4 * cells) = r % 3 ? 1e4 : -INFINITY;
  GuardedMatrix in = upload_guarded(&input, test_index),
                weights = upload_guarded(&params, test_index),
                out = upload_guarded(&expected, test_index);
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t j = 0; j < cells; j++) {
      const Result result = evaluate_reference(KM_REF(get_cell(&input, &params, r, j)));
      AT(expected, r, j) = (double)result.c;
      AT(expected, r, cells + j) = (double)result.m;
    }
  }
  ck_ok(km_cu_matrix_compute_lstm_nonlinearity(&out.view, &in.view, &weights.view));
  assert_and_free(&out, &expected, 16 * get_test_epsilon(test_index));
  assert_and_free(&in, &input, 0);
  assert_and_free(&weights, &params, 0);
}

START_TEST(forward_matches_the_reference) { check_forward(cases[get_case_index(_i)], _i); }
END_TEST

START_TEST(a_large_forward_matches_the_reference) { check_forward((int64_t[]){280, 1024, 0}, _i); }
END_TEST

enum {
  INPUT,
  PARAMS,
  OUTPUT_DERIV,
  CONFIG,
  INPUT_DERIV,
  PARAMS_DERIV,
  REPAIR_SUM,
  VALUE_SUM,
  DERIV_SUM,
  OPERAND_COUNT
};
constexpr int COUNT_IN = 3;

static void make_backward_operands(KmMatrix m[OPERAND_COUNT], const int64_t size[3]) {
  const int64_t rows = size[0], cells = size[1], cols = 5 * cells + size[2];
  const int64_t shapes[OPERAND_COUNT][2] = {{rows, cols}, {3, cells},   {rows, 2 * cells},
                                            {1, 10},      {rows, cols}, {3, cells},
                                            {5, cells},   {5, cells},   {5, cells}};
  for (int i = 0; i < OPERAND_COUNT; i++)
    m[i] = make_random_matrix(shapes[i][0], shapes[i][1], 10 + i);
  for (int k = 0; k < UNIT_COUNT; k++) AT(m[CONFIG], 0, k) = (k - 2) / 8.0;
}

/* Puts the expected results of cell j in m's outputs. */
static void compute_reference_backward(KmMatrix m[OPERAND_COUNT], int64_t j, bool repairs) {
  const int64_t rows = m[INPUT].rows, cells = m[PARAMS].cols;
  bool active[UNIT_COUNT];
  for (int k = 0; k < UNIT_COUNT; k++) {
    active[k] = repairs && AT(m[DERIV_SUM], k, j) / (COUNT_IN + 1) < AT(m[CONFIG], 0, k);
    AT(m[REPAIR_SUM], k, j) = active[k] ? (double)rows : 0;
    if (k < 3) AT(m[PARAMS_DERIV], k, j) = 0;
  }
  for (int64_t r = 0; r < rows; r++) {
    Cell cell = get_cell(&m[INPUT], &m[PARAMS], r, j);
    cell.dc = AT(m[OUTPUT_DERIV], r, j);
    cell.dm = AT(m[OUTPUT_DERIV], r, cells + j);
    for (int k = 0; k < UNIT_COUNT; k++)
      cell.repair[k] = active[k] ? AT(m[CONFIG], 0, UNIT_COUNT + k) : 0;
    const Result result = evaluate_reference(&cell);
    for (int k = 0; k < UNIT_COUNT; k++) {
      const double y = (double)result.units[k];
      AT(m[INPUT_DERIV], r, k * cells + j) = differentiate(cell, k);
      AT(m[VALUE_SUM], k, j) += y;
      AT(m[DERIV_SUM], k, j) += k == 2 || k == 4 ? 1 - y * y : y * (1 - y);
      if (k < 3) AT(m[PARAMS_DERIV], k, j) += differentiate(cell, W_IC + k);
    }
  }
}

static void upload_operands(GuardedMatrix x[OPERAND_COUNT], const KmMatrix m[OPERAND_COUNT],
                            int test_index) {
  for (int i = 0; i < OPERAND_COUNT; i++)
    x[i] = upload_guarded(&m[i], i >= VALUE_SUM ? test_index | 1 : test_index);
}

static KmStatus run_backward(GuardedMatrix x[OPERAND_COUNT], bool repairs, bool input_deriv,
                             bool sums) {
  const KmCuVector config = km_cu_matrix_row(&x[CONFIG].view, 0);
  return km_cu_matrix_backprop_lstm_nonlinearity(
      input_deriv ? &x[INPUT_DERIV].view : nullptr, &x[INPUT].view, &x[PARAMS].view,
      &x[OUTPUT_DERIV].view, repairs ? &x[DERIV_SUM].view : nullptr, repairs ? &config : nullptr,
      COUNT_IN, sums ? &x[PARAMS_DERIV].view : nullptr, sums ? &x[VALUE_SUM].view : nullptr,
      sums ? &x[DERIV_SUM].view : nullptr, sums ? &x[REPAIR_SUM].view : nullptr);
}

START_TEST(backward_matches_finite_differences) {
  const bool repairs = (_i + get_case_index(_i)) % 3 != 0,
             in_two_calls = (_i + get_case_index(_i)) % 4 == 1;
  KmMatrix m[OPERAND_COUNT];
  GuardedMatrix x[OPERAND_COUNT];
  make_backward_operands(m, cases[get_case_index(_i)]);
  upload_operands(x, m, _i);
  for (int64_t j = 0; j < m[PARAMS].cols; j++) compute_reference_backward(m, j, repairs);
  if (in_two_calls) ck_ok(run_backward(x, repairs, true, false));
  ck_ok(run_backward(x, repairs, !in_two_calls, true));
  const double tolerance = get_test_dtype(_i) == KM_F64 ? 1e-9 : 3e-5;
  for (int i = 0; i < OPERAND_COUNT; i++)
    assert_and_free(&x[i], &m[i], i < INPUT_DERIV ? 0 : tolerance);
}
END_TEST

START_TEST(sums_do_not_depend_on_the_thread_count) {
  KmMatrix m[OPERAND_COUNT];
  GuardedMatrix runs[2][OPERAND_COUNT];
  make_backward_operands(m, (int64_t[]){700, 300, 0});
  for (int i = 0; i < 2; i++) {
    upload_operands(runs[i], m, 0);
    km_set_num_threads(1 + 4 * i);
    ck_ok(run_backward(runs[i], true, true, true));
  }
  km_set_num_threads(0);
  for (int i = 0; i < OPERAND_COUNT; i++) {
    assert_and_free(&runs[1][i], KM_REF(download_and_free(&runs[0][i])), 0);
    km_matrix_free(&m[i]);
  }
}
END_TEST

START_TEST(mismatched_operands_are_named_and_rejected) {
  KmMatrix m[OPERAND_COUNT];
  GuardedMatrix x[OPERAND_COUNT];
  make_backward_operands(m, (int64_t[]){5, 4, 0});
  upload_operands(x, m, 0);
  KmCuMatrix *in = &x[INPUT].view, *params = &x[PARAMS].view, *out = &x[OUTPUT_DERIV].view,
             *sums = &x[VALUE_SUM].view;
  ck_fails(km_cu_matrix_compute_lstm_nonlinearity(out, out, params), KM_ERR_SHAPE, "input");
  ck_fails(km_cu_matrix_compute_lstm_nonlinearity(out, in, nullptr), KM_ERR_ARGUMENT, "params");
  ck_fails(
      km_cu_matrix_compute_lstm_nonlinearity(KM_REF(km_cu_matrix_col_range(in, 1, 8)), in, params),
      KM_ERR_OVERLAP, "overlaps");
  ck_fails(km_cu_matrix_backprop_lstm_nonlinearity(in, in, params, out, nullptr, nullptr, 0,
                                                   nullptr, nullptr, nullptr, nullptr),
           KM_ERR_OVERLAP, "overlaps");
  ck_fails(km_cu_matrix_backprop_lstm_nonlinearity(nullptr, in, params, out, sums, nullptr, 0,
                                                   nullptr, nullptr, nullptr, nullptr),
           KM_ERR_ARGUMENT, "config");
  ck_fails(km_cu_matrix_backprop_lstm_nonlinearity(nullptr, in, params, out, nullptr, nullptr, 0,
                                                   &x[PARAMS_DERIV].view, sums, &x[REPAIR_SUM].view,
                                                   nullptr),
           KM_ERR_DTYPE, "deriv_sum_out");
  for (int i = 0; i < OPERAND_COUNT; i++) assert_and_free(&x[i], &m[i], 0);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, forward_matches_the_reference, 0, VARIANT_COUNT * COUNT_OF(cases));
  tcase_add_loop_test(tests, a_large_forward_matches_the_reference, 0, 2);
  tcase_add_loop_test(tests, backward_matches_finite_differences, 0,
                      VARIANT_COUNT * COUNT_OF(cases));
  tcase_add_test(tests, sums_do_not_depend_on_the_thread_count);
  tcase_add_test(tests, mismatched_operands_are_named_and_rejected);
}
