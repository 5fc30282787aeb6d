/* Random fills, FFTs and scalars in a graph, and the calls that no device records. */
#include "tests/fusion/tests.h"

typedef struct State {
  KmCuMatrix x, y;
  KmRng rngs[2];
  double rate;
  int call_count;
} State;

static State create_state(KmDtype dtype, int64_t cols) {
  return (State){create_random_matrix(dtype, 37, cols, 1),
                 create_random_matrix(dtype, 37, cols, 2),
                 {km_rng(3), km_rng_stream(4, 5)},
                 0.5};
}

static void free_state(State *state) {
  km_cu_matrix_free(&state->x);
  km_cu_matrix_free(&state->y);
}

static void expect_same_state(const State *actual, const State *expected) {
  ck_assert(have_same_bits(&actual->x, &expected->x));
  ck_assert(have_same_bits(&actual->y, &expected->y));
  ck_assert_mem_eq(actual->rngs, expected->rngs, sizeof actual->rngs);
}

/* Compares a recording and its replays with direct calls. `change` runs before each replay. */
static int compare_with_direct_calls(KmGraphBody body, KmDtype dtype, int64_t cols,
                                     void (*change)(State *state, int replay_index)) {
  State actual = create_state(dtype, cols), expected = create_state(dtype, cols);
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, body, &actual));
  body(&expected);
  expect_same_state(&actual, &expected);
  for (int i = 0; i < 8; i++) {
    change(&actual, i);
    change(&expected, i);
    ck_ok(km_graph_replay(&graph));
    body(&expected);
    if (i % 4 == 3) expect_same_state(&actual, &expected);
  }
  km_graph_free(&graph);
  free_state(&actual);
  free_state(&expected);
  return actual.call_count;
}

static void apply_dropout_and_noise(void *user) {
  State *state = user;
  state->call_count++;
  KmCuMatrix mask = {.dtype = state->x.dtype};
  km_cu_matrix_resize(&mask, state->x.rows, state->x.cols, KM_UNDEFINED);
  km_cu_matrix_set_rand_uniform(&mask, &state->rngs[0]);
  km_cu_matrix_mul_elements(&state->x, &mask);
  km_cu_matrix_free(&mask);
  km_cu_matrix_add_gauss_noise(&state->x, 0.5, &state->rngs[1]);
  km_cu_matrix_set_randn(KM_REF(km_cu_matrix_col_range(&state->y, 1, 5)), &state->rngs[0]);
}

static void use_generators(State *state, int replay_index) {
  if (replay_index == 2) km_rand(&state->rngs[0]);
  if (replay_index == 5) state->rngs[1] = km_rng(99);
}

START_TEST(random_fills_give_the_numbers_of_unrecorded_calls) {
  const KmDtype dtypes[] = {KM_F32, KM_F64, KM_BF16};
  ck_assert_int_eq(
      compare_with_direct_calls(apply_dropout_and_noise, dtypes[_i], 13, use_generators), 1);
}

static void transform_and_invert(void *user) {
  State *state = user;
  state->call_count++;
  km_cu_matrix_real_fft(&state->y, &state->x, true);
  km_cu_matrix_real_fft(&state->x, &state->y, false);
  km_cu_matrix_scale(&state->x, 0.5 / (double)state->x.cols);
  km_cu_matrix_complex_fft(&state->y, &state->y, true);
}

/* Evicts every plan from the cache of the current queue. */
static void run_other_transforms(State *state, int replay_index) {
  for (int64_t rows = 1; replay_index == 1 && rows <= state->y.rows; rows++) {
    KmCuMatrix view = km_cu_matrix_range(&state->y, 0, rows, 0, 8);
    ck_ok(km_cu_matrix_complex_fft(&view, &view, true));
  }
}

START_TEST(transforms_are_recorded) {
  ck_assert_int_eq(compare_with_direct_calls(transform_and_invert, _i ? KM_F64 : KM_F32,
                                             _i ? 2 * 131 : 64, run_other_transforms),
                   1);
}

static void descend(void *user) {
  State *state = user;
  state->call_count++;
  km_cu_matrix_add_mat(&state->y, -2 * km_graph_read_scalar(&state->rate), &state->x, KM_NO_TRANS);
}

static void decay_rate(State *state, int replay_index) {
  if (replay_index >= 3) state->rate *= 0.9;
}

START_TEST(a_replay_reads_the_current_scalar) {
  ck_assert_int_eq(compare_with_direct_calls(descend, KM_F32, 13, decay_rate), 1 + 5);
}

/* AddressSanitizer would move these variables off the stack. */
[[gnu::no_sanitize_address]] static void use_local_variable(void *user) {
  State *state = user;
  KmRng rng = km_rng(1);
  const double rate = 1;
  if (state->call_count == 0) km_cu_matrix_set_randn(&state->x, &rng);
  if (state->call_count == 1) km_graph_read_scalar(&rate);
}

START_TEST(the_variables_of_the_body_are_rejected) {
  State state = create_state(KM_F32, 13);
  state.call_count = _i;
  KmGraph graph = {0};
  ck_fails(km_graph_record(&graph, use_local_variable, &state), KM_ERR_UNSUPPORTED, "stack");
  free_state(&state);
}

static void multiply(void *user) {
  State *state = user;
  km_cu_matrix_add_mat_mat(&state->y, 1, &state->x, KM_NO_TRANS, &state->x, KM_TRANS, 0);
}

START_TEST(a_replay_detects_that_empty_operands_were_resized) {
  State state = {0};
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, multiply, &state));
  ck_ok(km_cu_matrix_resize(&state.x, 3, 5, KM_UNDEFINED));
  ck_ok(km_cu_matrix_resize(&state.y, 3, 3, KM_SET_ZERO));
  ck_ok(km_cu_matrix_set(&state.x, 2));
  ck_ok(km_graph_replay(&graph));
  ck_assert_double_eq(km_cu_matrix_min(&state.y), 20);
  km_graph_free(&graph);
  free_state(&state);
}

/* Without a stream, a portable program runs a loop of its own. */
static void add_in_own_loop(void *user) {
  State *state = user;
  km_cu_matrix_scale(&state->x, 2);
  if (!km_cu_stream()) *(float *)state->x.data += 1;
  km_cu_matrix_scale(&state->x, 0.25);
}

static void change_nothing(State *, int) {}

START_TEST(a_body_that_asks_for_the_stream_keeps_its_order) {
  compare_with_direct_calls(add_in_own_loop, KM_F32, 13, change_nothing);
}

void add_input_tests(TCase *tests) {
  tcase_add_loop_test(tests, random_fills_give_the_numbers_of_unrecorded_calls, 0, 3);
  tcase_add_loop_test(tests, transforms_are_recorded, 0, 2);
  tcase_add_test(tests, a_replay_reads_the_current_scalar);
  tcase_add_loop_test(tests, the_variables_of_the_body_are_rejected, 0, 2);
  tcase_add_test(tests, a_replay_detects_that_empty_operands_were_resized);
  tcase_add_test(tests, a_body_that_asks_for_the_stream_keeps_its_order);
}
