/* Out-of-range indexes are rejected immediately if the host knows them, and reported later if only
 * the GPU does. */
#include <pthread.h>

#include "tests/index/tests.h"

constexpr int SIZE = 4;

typedef enum Function {
  COPY_ROWS,
  ADD_ROWS,
  MUL_ROWS,
  COPY_TO_ROWS,
  ADD_TO_ROWS,
  COPY_COLS,
  ADD_COLS,
  ADD_TO_ELEMENTS,
  COPY_ELEMENTS,
  DIFF_XENT,
  LOOKUP,
  ADD_ELEMENTS_AT,
  SUM_COLUMN_RANGES,
  ADD_ROW_RANGES,
  FUNCTION_COUNT
} Function;

static KmStatus call_function(Function function, KmCuMatrix *dst, const KmCuMatrix *src,
                              const KmCuArray *indexes) {
  KmCuVector out = km_cu_matrix_row(dst, 0), in = km_cu_matrix_row(src, 0);
  switch (function) {
    case COPY_ROWS: return km_cu_matrix_copy_rows(dst, src, indexes);
    case ADD_ROWS: return km_cu_matrix_add_rows(dst, 2, src, indexes);
    case MUL_ROWS: return km_cu_matrix_mul_rows(dst, src, indexes);
    case COPY_TO_ROWS: return km_cu_matrix_copy_to_rows(dst, src, indexes);
    case ADD_TO_ROWS: return km_cu_matrix_add_to_rows(dst, 2, src, indexes);
    case COPY_COLS: return km_cu_matrix_copy_cols(dst, src, indexes);
    case ADD_COLS: return km_cu_matrix_add_cols(dst, src, indexes);
    case ADD_TO_ELEMENTS: return km_cu_matrix_add_to_elements(dst, 2, indexes);
    case COPY_ELEMENTS: return km_cu_vector_copy_elements(&out, src, KM_TRANS, indexes);
    case DIFF_XENT: return km_cu_matrix_diff_xent(dst, indexes, &in);
    case LOOKUP: return km_cu_matrix_lookup(src, indexes, &out);
    case ADD_ELEMENTS_AT: return km_cu_matrix_add_elements_at(dst, 2, indexes, &in);
    case SUM_COLUMN_RANGES: return km_cu_matrix_sum_column_ranges(dst, src, indexes);
    default: return km_cu_matrix_add_row_ranges(dst, src, indexes);
  }
}

/* Returns indexes that are valid, except that entry 2 is derived from `value`. */
static KmCuArray make_indexes(Function function, int32_t value, bool keeps_hints) {
  if (function < LOOKUP) return upload_indexes((int32_t[]){3, 0, value, 1}, SIZE, keeps_hints);
  const int32_t first = value < 0 ? value : 0, second = value < 0 ? 2 : value;
  return upload_indexes((int32_t[]){0, 3, 1, 2, first, second, 3, 3}, 2 * SIZE, keeps_hints);
}

START_TEST(a_known_invalid_index_is_rejected_immediately) {
  const int32_t invalid[] = {_i < SUM_COLUMN_RANGES ? SIZE : SIZE + 1, -2, INT32_MAX, INT32_MIN};
  KmMatrix before = make_random_matrix(SIZE, SIZE, 1);
  GuardedMatrix dst = upload_guarded(&before, 0), src = upload_guarded(&before, 0);
  for (int i = 0; i < COUNT_OF(invalid); i++) {
    KmCuArray indexes = make_indexes(_i, invalid[i], true);
    ck_fails(call_function(_i, &dst.view, &src.view, &indexes), KM_ERR_RANGE, " 2 is ");
    km_cu_array_free(&indexes);
  }
  assert_and_free(&dst, &before, 0);
  free_guarded(&src);
}
END_TEST

START_TEST(an_invalid_index_from_the_gpu_is_skipped_and_reported) {
  KmMatrix values = make_random_matrix(SIZE, SIZE, 2);
  GuardedMatrix dst = upload_guarded(&values, 2), src = upload_guarded(&values, 2),
                skipped = upload_guarded(&values, 2);
  KmCuArray indexes = make_indexes(_i, INT32_MAX, false);
  ck_ok(call_function(_i, &dst.view, &src.view, &indexes));
  ck_fails(km_error(), KM_ERR_RANGE, "2147483647");
  ck_ok(km_error());
  if (_i == LOOKUP || _i == ADD_ELEMENTS_AT) {
    ck_ok(call_function(_i, &skipped.view, &src.view, &indexes));
    ck_fails(km_device_synchronize(), KM_ERR_RANGE, "earlier call");
  } else {
    ck_ok(km_cu_array_put(&indexes, _i < LOOKUP ? 2 : 5, -1));
    ck_ok(call_function(_i, &skipped.view, &src.view, &indexes));
  }
  KmMatrix expected = download_and_free(&skipped);
  assert_and_free(&dst, &expected, 0);
  free_guarded(&src);
  km_matrix_free(&values);
  km_cu_array_free(&indexes);
}
END_TEST

/* Writes through the data pointer, as a user's own CUDA kernel does, so the cached hints stay. */
static void overwrite_indexes(const KmCuArray *array, const KmCuArray *values) {
  ck_ok(km_cu_array_copy_from_array(KM_REF(km_cu_array_wrap(array->data, array->dim)), values));
}

START_TEST(an_index_overwritten_after_its_upload_is_checked) {
  KmMatrix values = make_random_matrix(SIZE, SIZE, 5);
  GuardedMatrix dst = upload_guarded(&values, 0), src = upload_guarded(&values, 0);
  KmCuArray indexes = make_indexes(_i, 2, true), invalid = make_indexes(_i, 1000, true);
  overwrite_indexes(&indexes, &invalid);
  call_function(_i, &dst.view, &src.view, &indexes);
  ck_fails(km_error(), KM_ERR_RANGE, "1000");

  KmCuArray valid = make_indexes(_i, 2, true);
  overwrite_indexes(&invalid, &valid);
  ck_ok(call_function(_i, &dst.view, &src.view, &invalid));
  ck_ok(km_error());
  free_guarded(&dst);
  free_guarded(&src);
  km_matrix_free(&values);
  km_cu_array_free(&indexes);
  km_cu_array_free(&invalid);
  km_cu_array_free(&valid);
}
END_TEST

/* The reference is the same scatter through an array that has no hints. */
START_TEST(a_scatter_finds_repeats_written_after_the_upload) {
  /* A GPU scans the first two shapes' targets in the scatter kernel, with many rows in a thread
   * block or few, and claims the last one's in a separate launch. */
  static const int shapes[][2] = {{50, 12}, {600, 300}, {1500, 12}};
  constexpr int MAX_ROW_COUNT = 1500;
  const int row_count = shapes[get_case_index(_i) / 2][0],
            column_count = shapes[get_case_index(_i) / 2][1];
  const Function scatter_kind = get_case_index(_i) % 2 ? ADD_TO_ROWS : COPY_TO_ROWS;
  int32_t targets[MAX_ROW_COUNT];
  for (int i = 0; i < row_count; i++) targets[i] = i;
  KmCuArray indexes = upload_indexes(targets, row_count, true);
  for (int i = 0; i < row_count; i++) {
    const int32_t choices[] = {i, 7, 7, i / 16, -1};
    targets[i] = choices[i % 5];
  }
  KmCuArray repeated = upload_indexes(targets, row_count, false);
  overwrite_indexes(&indexes, &repeated);

  KmMatrix values = make_random_matrix(row_count, column_count, 6);
  GuardedMatrix src = upload_guarded(&values, _i);
  ck_ok(km_cu_matrix_scale(&src.view, 0.1)); /* so that sums of doubles round */
  for (int call = 0; call < 2; call++) {
    GuardedMatrix actual = upload_guarded(&values, _i), reference = upload_guarded(&values, _i);
    ck_ok(call_function(scatter_kind, &actual.view, &src.view, &indexes));
    ck_ok(call_function(scatter_kind, &reference.view, &src.view, &repeated));
    KmMatrix expected = download_and_free(&reference);
    assert_and_free(&actual, &expected, 0);
  }
  free_guarded(&src);
  km_matrix_free(&values);
  km_cu_array_free(&indexes);
  km_cu_array_free(&repeated);
}
END_TEST

/* There are more sources than a GPU sorts in one batch, and one target repeats in both batches. */
START_TEST(a_batched_scatter_finds_repeats_written_after_the_upload) {
  constexpr int ROW_COUNT = 1100000;
  static int32_t targets[ROW_COUNT];
  for (int i = 0; i < ROW_COUNT; i++) targets[i] = i;
  KmCuArray indexes = upload_indexes(targets, ROW_COUNT, true);
  for (int i = 0; i < ROW_COUNT; i += 1001) targets[i] = 7;
  KmCuArray repeated = upload_indexes(targets, ROW_COUNT, false);
  overwrite_indexes(&indexes, &repeated);

  KmMatrix values = make_random_matrix(ROW_COUNT, 1, 7);
  GuardedMatrix src = upload_guarded(&values, 0), actual = upload_guarded(&values, 0),
                reference = upload_guarded(&values, 0);
  ck_ok(call_function(ADD_TO_ROWS, &actual.view, &src.view, &indexes));
  ck_ok(call_function(ADD_TO_ROWS, &reference.view, &src.view, &repeated));
  KmMatrix expected = download_and_free(&reference);
  assert_and_free(&actual, &expected, 0);
  assert_and_free(&src, &values, 0);
  km_cu_array_free(&indexes);
  km_cu_array_free(&repeated);
}
END_TEST

typedef struct Gather {
  GuardedMatrix dst, src;
  KmCuArray indexes;
  KmStatus status;
} Gather;

static Gather make_gather(int32_t entry, bool keeps_hints) {
  KmMatrix values = make_random_matrix(SIZE, SIZE, 3);
  const Gather gather = {upload_guarded(&values, 0), upload_guarded(&values, 0),
                         make_indexes(COPY_ROWS, entry, keeps_hints)};
  km_matrix_free(&values);
  return gather;
}

static void free_gather(Gather *gather) {
  free_guarded(&gather->dst);
  free_guarded(&gather->src);
  km_cu_array_free(&gather->indexes);
}

static void *gather_and_wait(void *context) {
  Gather *gather = context;
  call_function(COPY_ROWS, &gather->dst.view, &gather->src.view, &gather->indexes);
  gather->status = km_error();
  return nullptr;
}

START_TEST(a_fault_reaches_only_the_thread_that_caused_it) {
  Gather invalid = make_gather(SIZE, false), valid = make_gather(2, false);
  call_function(COPY_ROWS, &invalid.dst.view, &invalid.src.view, &invalid.indexes);
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, nullptr, gather_and_wait, &valid), 0);
  pthread_join(thread, nullptr);
  ck_assert_int_eq(valid.status, KM_OK);
  ck_fails(km_error(), KM_ERR_RANGE, "index 2 is 4");
  free_gather(&invalid);
  free_gather(&valid);
}
END_TEST

START_TEST(a_write_through_a_view_is_not_hidden_by_an_earlier_upload) {
  Gather gather = make_gather(2, true);
  ck_ok(km_cu_array_copy_from_host(KM_REF(km_cu_array_range(&gather.indexes, 1, 1)),
                                   KM_REF(km_array_wrap((int32_t[]){SIZE}, 1))));
  gather_and_wait(&gather);
  ck_fails(gather.status, KM_ERR_RANGE, "index 1 is 4");
  free_gather(&gather);
}
END_TEST

static void run_scatter(void *context) {
  Gather *gather = context;
  km_cu_matrix_set_zero(&gather->dst.view);
  km_cu_matrix_add_to_rows(&gather->dst.view, 1, &gather->src.view, &gather->indexes);
}

START_TEST(a_replay_reads_the_current_indexes) {
  Gather gather = make_gather(2, true);
  KmGraph graph = {0};
  ck_ok(km_cu_matrix_set(&gather.src.view, 1));
  ck_ok(km_graph_record(&graph, run_scatter, &gather));
  ck_ok(km_cu_array_assign_values(&gather.indexes, (int32_t[]){1, 1, 1, 1}, SIZE));
  ck_ok(km_graph_replay(&graph));
  ck_assert_double_eq(km_cu_matrix_get(&gather.dst.view, 1, 0), SIZE);
  ck_ok(km_cu_array_assign_values(&gather.indexes, (int32_t[]){1, 9, 1, 1}, SIZE));
  km_graph_replay(&graph);
  ck_assert_int_eq(km_error(), KM_ERR_RANGE);
  km_graph_free(&graph);
  free_gather(&gather);
}
END_TEST

START_TEST(a_host_list_is_checked_before_any_of_it_is_added) {
  KmMatrix before = make_random_matrix(SIZE, SIZE, 4);
  GuardedMatrix dst = upload_guarded(&before, 0), probs = upload_guarded(&before, 0);
  const KmElement list[] = {{0, 0, 1}, {1, SIZE, 1}};
  double objf = 7, weight = 7;
  ck_fails(km_cu_matrix_add_elements(&dst.view, 1, list, 2), KM_ERR_RANGE, "(1, 4)");
  ck_fails(km_cu_matrix_add_elements(&dst.view, 1, nullptr, 2), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_matrix_add_elements(&dst.view, 1, list, -1), KM_ERR_SHAPE, "-1");
  ck_fails(km_cu_matrix_comp_objf_and_deriv(&dst.view, list, 2, &probs.view, &objf, &weight),
           KM_ERR_RANGE, "(1, 4)");
  ck_assert(objf == 7 && weight == 7);
  assert_and_free(&dst, &before, 0);
  free_guarded(&probs);
}
END_TEST

void add_validation_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_known_invalid_index_is_rejected_immediately, 0, FUNCTION_COUNT);
  if (on_gpu())
    tcase_add_loop_test(tests, an_invalid_index_from_the_gpu_is_skipped_and_reported, 0,
                        FUNCTION_COUNT);
  tcase_add_loop_test(tests, an_index_overwritten_after_its_upload_is_checked, 0, FUNCTION_COUNT);
  tcase_add_loop_test(tests, a_scatter_finds_repeats_written_after_the_upload, 0,
                      6 * VARIANT_COUNT);
  tcase_add_test(tests, a_batched_scatter_finds_repeats_written_after_the_upload);
  tcase_add_test(tests, a_fault_reaches_only_the_thread_that_caused_it);
  tcase_add_test(tests, a_write_through_a_view_is_not_hidden_by_an_earlier_upload);
  tcase_add_test(tests, a_replay_reads_the_current_indexes);
  tcase_add_test(tests, a_host_list_is_checked_before_any_of_it_is_added);
}
