/* Operations across the diagonal, at sizes on both sides of a tile's edge. */
#include "tests/map/tests.h"

static const int64_t sizes[] = {1, 9, 64, 65, 200, 301};

typedef enum Kind { TRANSPOSE, ADD_TRANSPOSE, LOWER_TO_UPPER, UPPER_TO_LOWER, KIND_COUNT } Kind;

static KmStatus run_mirror(Kind kind, KmCuMatrix *m) {
  switch (kind) {
    case TRANSPOSE: return km_cu_matrix_transpose(m);
    case ADD_TRANSPOSE: return km_cu_matrix_add_mat(m, 0.5, m, KM_TRANS);
    case LOWER_TO_UPPER: return km_cu_matrix_copy_lower_to_upper(m);
    default: return km_cu_matrix_copy_upper_to_lower(m);
  }
}

START_TEST(mirrors_combine_transposed_elements) {
  const int64_t size = sizes[get_case_index(_i)];
  KmMatrix values = make_random_matrix(size, size, 1);
  for (Kind kind = 0; kind < KIND_COUNT; kind++) {
    KmMatrix expected = make_zeros(size, size);
    for (int64_t r = 0; r < size; r++) {
      for (int64_t c = 0; c < size; c++) {
        const double element = AT(values, r, c), transposed = AT(values, c, r);
        const double results[KIND_COUNT] = {transposed, element + 0.5 * transposed,
                                            c > r ? transposed : element,
                                            c < r ? transposed : element};
        AT(expected, r, c) = results[kind];
      }
    }
    GuardedMatrix m = upload_guarded(&values, _i);
    ck_ok(run_mirror(kind, &m.view));
    assert_and_free(&m, &expected, kind == ADD_TRANSPOSE ? get_test_epsilon(_i) : 0);
  }
  km_matrix_free(&values);
}
END_TEST

void add_tests(TCase *tests) {
  add_large_shape_tests(tests);
  tcase_add_loop_test(tests, mirrors_combine_transposed_elements, 0,
                      VARIANT_COUNT * COUNT_OF(sizes));
}
