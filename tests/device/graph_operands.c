/* A replay gives the result of calling the body, whatever has happened to the operands' storage. */
#include "tests/device/support.h"

enum { ROW_COUNT = 30, COL_COUNT = 40, REPLAY_COUNT = 5 };

typedef struct State {
  KmCuMatrix input, output;
  KmCuArray indexes;
  KmGraph graph;
  int call_count;
} State;

static State make_state(void) {
  return (State){make_filled_matrix(ROW_COUNT, COL_COUNT, 1),
                 make_filled_matrix(ROW_COUNT, COL_COUNT, 0)};
}

static void free_state(State *state) {
  km_graph_free(&state->graph);
  km_cu_matrix_free(&state->input);
  km_cu_matrix_free(&state->output);
  km_cu_array_free(&state->indexes);
}

static void double_input(void *user) {
  State *state = user;
  state->call_count++;
  km_cu_matrix_assign(&state->output, &state->input, KM_NO_TRANS);
  km_cu_matrix_scale(&state->output, 2);
}

enum { CHANGE_COUNT = 8, RECORD_ON_EMPTY_INPUT = 7 };

static void change_storage(State *state, int change, KmCuMatrix *other) {
  switch (change) {
    case 0:
      km_cu_matrix_resize(&state->input, 7, COL_COUNT, KM_UNDEFINED);
      km_cu_matrix_resize(&state->input, ROW_COUNT, COL_COUNT, KM_UNDEFINED);
      break;
    case 1: km_cu_matrix_transpose(&state->input); break;
    case 2: km_cu_matrix_remove_row(&state->input, 3); break;
    case 3: km_cu_matrix_swap(&state->input, other); break;
    case 4: km_cu_matrix_swap(&state->output, other); break;
    case 5: km_cu_matrix_swap(&state->input, &state->output); break;
    case 6: km_cu_matrix_free(&state->output); break;
    default: km_cu_matrix_resize(&state->input, ROW_COUNT, COL_COUNT, KM_UNDEFINED);
  }
}

START_TEST(replay_follows_storage_changed_after_recording) {
  State state = make_state();
  KmCuMatrix other = make_filled_matrix(ROW_COUNT, COL_COUNT, 0);
  if (_i == RECORD_ON_EMPTY_INPUT) km_cu_matrix_free(&state.input);
  ck_ok(km_graph_record(&state.graph, double_input, &state));
  change_storage(&state, _i, &other);
  km_cu_matrix_set(&other, -1);
  for (int i = 1; i <= REPLAY_COUNT; i++) {
    km_cu_matrix_set(&state.input, 5 * i);
    ck_ok(km_graph_replay(&state.graph));
    ck_assert(km_cu_matrix_same_dim(&state.output, &state.input));
    ck_assert(is_filled_with(&state.output, 10 * i));
  }
  ck_assert(is_filled_with(&other, -1));
  ck_assert_int_eq(state.call_count, 2);
  km_cu_matrix_free(&other);
  free_state(&state);
}

static void add_input(void *user) {
  State *state = user;
  km_cu_matrix_add_mat(&state->output, 1, &state->input, KM_NO_TRANS);
}

START_TEST(replay_fails_after_an_input_is_freed) {
  State state = make_state();
  ck_ok(km_graph_record(&state.graph, add_input, &state));
  km_cu_matrix_free(&state.input);
  ck_fails(km_graph_replay(&state.graph), KM_ERR_SHAPE, "km_cu_matrix_add_mat");
  ck_assert(is_filled_with(&state.output, 1));
  free_state(&state);
}

/* Each of these four bodies doubles state->input. */

static void double_and_swap(void *user) {
  State *state = user;
  double_input(state);
  km_cu_matrix_swap(&state->input, &state->output);
}

static void double_transposed(void *user) {
  State *state = user;
  km_cu_matrix_transpose(&state->input);
  km_cu_matrix_scale(&state->input, 2);
  km_cu_matrix_transpose(&state->input);
}

static void double_into_new_storage(void *user) {
  State *state = user;
  double_input(state);
  km_cu_matrix_free(&state->input);
  km_cu_matrix_assign(&state->input, &state->output, KM_NO_TRANS);
}

static void double_and_swap_twice(void *user) {
  State *state = user;
  double_and_swap(state);
  km_cu_matrix_copy_from_mat(&state->output, &state->input, KM_NO_TRANS);
  km_cu_matrix_swap(&state->input, &state->output);
}

START_TEST(replay_advances_state_that_the_body_moves) {
  const KmGraphBody bodies[] = {double_and_swap, double_transposed, double_into_new_storage,
                                double_and_swap_twice};
  State state = make_state();
  ck_ok(km_graph_record(&state.graph, bodies[_i], &state));
  for (int i = 1; i <= REPLAY_COUNT; i++) {
    ck_ok(km_graph_replay(&state.graph));
    ck_assert(is_filled_with(&state.input, 2 << i));
  }
  if (bodies[_i] == double_and_swap_twice) ck_assert_int_eq(state.call_count, 1);
  free_state(&state);
}

static void grow_and_add_input(void *user) {
  State *state = user;
  km_cu_matrix_resize(&state->output, ROW_COUNT, COL_COUNT, KM_COPY_DATA);
  add_input(state);
}

START_TEST(replay_does_not_repeat_the_first_initialization) {
  State state = make_state();
  km_cu_matrix_free(&state.output);
  ck_ok(km_graph_record(&state.graph, grow_and_add_input, &state));
  for (int i = 0; i < REPLAY_COUNT; i++) ck_ok(km_graph_replay(&state.graph));
  ck_assert(is_filled_with(&state.output, 1 + REPLAY_COUNT));
  free_state(&state);
}

static void resize_output_twice(void *user) {
  State *state = user;
  km_cu_matrix_resize(&state->output, 3, 3, KM_SET_ZERO);
  double_input(state);
}

START_TEST(a_resized_workspace_needs_no_new_recording) {
  State state = make_state();
  ck_ok(km_graph_record(&state.graph, resize_output_twice, &state));
  km_cu_matrix_set(&state.input, 4);
  ck_ok(km_graph_replay(&state.graph));
  ck_assert(is_filled_with(&state.output, 8));
  ck_assert_int_eq(state.call_count, 1);
  free_state(&state);
}

static void free_graph_in_second_call(void *user) {
  State *state = user;
  double_and_swap(state);
  if (state->call_count == 2) km_graph_free(&state->graph);
}

START_TEST(a_body_may_free_its_graph_in_a_replay) {
  State state = make_state();
  ck_ok(km_graph_record(&state.graph, free_graph_in_second_call, &state));
  ck_ok(km_graph_replay(&state.graph));
  ck_assert(is_filled_with(&state.input, 4));
  ck_fails(km_graph_replay(&state.graph), KM_ERR_ARGUMENT, "no recording");
  free_state(&state);
}

static void gather_rows(void *user) {
  State *state = user;
  km_cu_matrix_copy_rows(&state->output, &state->input, &state->indexes);
}

static void *replay_and_expect_range_error(void *user) {
  State *state = user;
  km_graph_replay(&state->graph);
  return km_error() == KM_ERR_RANGE ? state : nullptr;
}

START_TEST(an_index_error_reaches_the_thread_that_replays) {
  State state = make_state();
  ck_ok(km_cu_array_resize(&state.indexes, ROW_COUNT, KM_SET_ZERO));
  ck_ok(km_graph_record(&state.graph, gather_rows, &state));
  ck_ok(km_cu_array_set(&state.indexes, ROW_COUNT));
  pthread_t thread;
  void *result;
  ck_assert_int_eq(pthread_create(&thread, nullptr, replay_and_expect_range_error, &state), 0);
  pthread_join(thread, &result);
  ck_assert_ptr_nonnull(result);
  ck_ok(km_error());
  free_state(&state);
}

void add_graph_operand_tests(TCase *tests) {
  tcase_add_loop_test(tests, replay_follows_storage_changed_after_recording, 0, CHANGE_COUNT);
  tcase_add_test(tests, replay_fails_after_an_input_is_freed);
  tcase_add_loop_test(tests, replay_advances_state_that_the_body_moves, 0, 4);
  tcase_add_test(tests, replay_does_not_repeat_the_first_initialization);
  tcase_add_test(tests, a_resized_workspace_needs_no_new_recording);
  tcase_add_test(tests, a_body_may_free_its_graph_in_a_replay);
  tcase_add_test(tests, an_index_error_reaches_the_thread_that_replays);
}
