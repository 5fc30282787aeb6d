/* Scatters with distinct and with repeated targets. */
#include "tests/index/tests.h"

/* Sources, targets, columns. Where the first two are equal, the indexes are a permutation. */
static const int64_t cases[][3] = {{1001, 1001, 40}, {9000, 3, 8},  {5000, 700, 13},
                                   {300, 1, 1},      {129, 2, 260}, {700, 700, 260}};

static int32_t *draw_targets(int64_t sources, int64_t targets) {
  int32_t *indexes = malloc(sources * sizeof *indexes);
  KmRng rng = km_rng(sources);
  for (int64_t i = 0; i < sources; i++) {
    indexes[i] =
        (int32_t)(sources == targets ? i * 17 % targets : km_rand_int(0, targets - 1, &rng));
    if (i % 50 == 7) indexes[i] = -1;
  }
  return indexes;
}

/* Small multiples of 1/4, whose sums are exact in any order. */
static KmMatrix make_exact_addends(int64_t rows, int64_t cols, uint64_t seed) {
  KmMatrix m = make_random_matrix(rows, cols, seed);
  for (int64_t i = 0; i < rows * cols; i++) AT(m, 0, i) = round(8 * AT(m, 0, i)) / 4;
  return m;
}

static void check_rows(int test_index, bool add, bool keeps_hints) {
  const int64_t *size = cases[get_case_index(test_index)];
  int32_t *targets = draw_targets(size[0], size[1]);
  KmMatrix values = make_exact_addends(size[0], size[2], 1),
           expected = make_exact_addends(size[1], size[2], 2);
  GuardedMatrix src = upload_guarded(&values, test_index),
                dst = upload_guarded(&expected, test_index);
  KmCuArray indexes = upload_indexes(targets, size[0], keeps_hints);
  for (int64_t r = 0; r < size[0]; r++) {
    for (int64_t c = 0; targets[r] >= 0 && c < size[2]; c++) {
      AT(expected, targets[r], c) =
          add ? AT(expected, targets[r], c) - 0.5 * AT(values, r, c) : AT(values, r, c);
    }
  }
  ck_ok(add ? km_cu_matrix_add_to_rows(&dst.view, -0.5, &src.view, &indexes)
            : km_cu_matrix_copy_to_rows(&dst.view, &src.view, &indexes));
  assert_and_free(&dst, &expected, 0);
  assert_and_free(&src, &values, 0);
  km_cu_array_free(&indexes);
  free(targets);
}

START_TEST(rows_add_all_their_sources_or_keep_the_last) {
  for (int i = 0; i < 4; i++) check_rows(_i, i % 2, i / 2);
}
END_TEST

START_TEST(listed_elements_add_all_their_weights) {
  constexpr int COUNT = 20000;
  static KmElement list[COUNT];
  KmMatrix expected = make_exact_addends(30, 7, 3);
  GuardedMatrix dst = upload_guarded(&expected, _i);
  KmRng rng = km_rng(4);
  for (int i = 0; i < COUNT; i++) {
    const int32_t flat_index = i % 2 ? 100 : (int32_t)km_rand_int(0, 209, &rng);
    list[i] = (KmElement){flat_index / 7, flat_index % 7, (double)km_rand_int(-9, 9, &rng)};
    AT(expected, 0, flat_index) += 0.25 * list[i].weight;
  }
  ck_ok(km_cu_matrix_add_elements(&dst.view, 0.25, list, COUNT));
  assert_and_free(&dst, &expected, 0);
}
END_TEST

/* There are more sources than a GPU sorts in one batch. */
START_TEST(a_batched_scatter_includes_every_source) {
  constexpr int COUNT = 1100003;
  constexpr int TARGETS = 1000;
  KmMatrix values = make_exact_addends(COUNT, 1, 2), sums = make_zeros(TARGETS, 1),
           last_values = make_zeros(TARGETS, 1);
  GuardedMatrix src = upload_guarded(&values, 0), added = upload_guarded(&sums, 0),
                copied = upload_guarded(&last_values, 0);
  int32_t *targets = draw_targets(COUNT, TARGETS);
  for (int i = 0; i < COUNT; i++) {
    if (targets[i] >= 0)
      AT(sums, targets[i], 0) += AT(last_values, targets[i], 0) = AT(values, i, 0);
  }
  KmCuArray indexes = upload_indexes(targets, COUNT, true);
  ck_ok(km_cu_matrix_add_to_rows(&added.view, 1, &src.view, &indexes));
  ck_ok(km_cu_matrix_copy_to_rows(&copied.view, &src.view, &indexes));
  assert_and_free(&added, &sums, 0);
  assert_and_free(&copied, &last_values, 0);
  assert_and_free(&src, &values, 0);
  km_cu_array_free(&indexes);
  free(targets);
}
END_TEST

START_TEST(labels_in_row_order_give_the_objective_and_its_derivative) {
  constexpr int ROWS = 600;
  constexpr int COLS = 5;
  KmElement labels[ROWS];
  KmMatrix values = make_zeros(ROWS, COLS), expected = make_exact_addends(ROWS, COLS, 6);
  GuardedMatrix deriv = upload_guarded(&expected, _i);
  double objf, weight, halvings = 0;
  for (int32_t r = 0; r < ROWS; r++) {
    labels[r] = (KmElement){r, r % COLS, 0.5};
    AT(values, r, r % COLS) = ldexp(1, -(r % 7));
    AT(expected, r, r % COLS) += ldexp(0.5, r % 7);
    halvings += r % 7;
  }
  GuardedMatrix probs = upload_guarded(&values, _i);
  ck_ok(km_cu_matrix_comp_objf_and_deriv(&deriv.view, labels, ROWS, &probs.view, &objf, &weight));
  ck_assert_double_eq_tol(objf, -0.5 * halvings * M_LN2, 1e-10);
  ck_assert_double_eq(weight, 0.5 * ROWS);
  assert_and_free(&deriv, &expected, 0);
  assert_and_free(&probs, &values, 0);
}
END_TEST

START_TEST(rounding_is_the_same_on_every_run) {
  KmMatrix values = make_random_matrix(20000, 12, 5), first = make_zeros(5, 12);
  int32_t *targets = draw_targets(values.rows, first.rows);
  KmCuArray indexes = upload_indexes(targets, values.rows, true);
  GuardedMatrix src = upload_guarded(&values, 0),
                runs[] = {upload_guarded(&first, 0), upload_guarded(&first, 0)};
  for (int i = 0; i < 2; i++) {
    km_set_num_threads(1 + 2 * i);
    ck_ok(km_cu_matrix_add_to_rows(&runs[i].view, 0.1, &src.view, &indexes));
  }
  km_set_num_threads(0);
  km_matrix_free(&first);
  first = download_and_free(&runs[0]);
  assert_and_free(&runs[1], &first, 0);
  assert_and_free(&src, &values, 0);
  km_cu_array_free(&indexes);
  free(targets);
}
END_TEST

void add_scatter_tests(TCase *tests) {
  tcase_add_loop_test(tests, rows_add_all_their_sources_or_keep_the_last, 0,
                      VARIANT_COUNT * COUNT_OF(cases));
  tcase_add_loop_test(tests, listed_elements_add_all_their_weights, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, labels_in_row_order_give_the_objective_and_its_derivative, 0,
                      VARIANT_COUNT);
  tcase_add_test(tests, a_batched_scatter_includes_every_source);
  tcase_add_test(tests, rounding_is_the_same_on_every_run);
}
