/* Each kind of parameter, over shapes, layouts and precisions. */
#include <pthread.h>

#include "tests/kernel/tests.h"

/* Each of these kernels has a different traversal of the range. */
KM_KERNEL(scale_elements, (KM_OUT(real, y), KM_IN(real, x), KM_VALUE(real, k)),
          { y = k * x + index % 7; });
KM_KERNEL(add_per_col, (KM_INOUT(real, y), KM_PER_COL(real, v)), { y += v + index % 5; });
KM_KERNEL(subtract_per_row, (KM_INOUT(real, y), KM_PER_ROW(real, v)), { y -= v; });
KM_KERNEL(add_position, (KM_INOUT(real, y)), { y += 3 * row - col + rows - 2 * cols; });
KM_KERNEL(add_mirrored, (KM_INOUT(real, y), KM_READ(real, x)),
          { y += KM_AT(x, x_rows - 1 - row, x_cols - 1 - col); });

KM_KERNEL(fill_periodic, (KM_OUT(real, y), KM_VALUE(int, period)), { y = index % period; });

static const int64_t shapes[][2] = {{0, 40},   {3, 0},     {1, 1},     {1, 4099},  {700, 1},
                                    {5, 8},    {67, 39},   {3000, 39}, {3000, 40}, {300, 127},
                                    {9, 9000}, {257, 512}, {3, 1030}};
constexpr int SHAPE_COUNT = sizeof shapes / sizeof *shapes;

/* Small integers keep every operation exact. */
START_TEST(covers_every_shape_and_layout) {
  const KmDtype dtype = _i % 2 ? KM_F64 : KM_F32;
  const int64_t margin = (int64_t[]){0, 1, 4}[_i / 2 % 3];
  const int64_t rows = shapes[_i / 6][0], cols = shapes[_i / 6][1];
  KmCuMatrix parent = create_matrix(dtype, rows + 2, cols + 2 * margin),
             x = create_matrix(dtype, rows, cols);
  KmCuVector v = create_vector(dtype, rows + cols + margin);
  ck_ok(km_cu_matrix_set(&parent, -7));
  KmCuMatrix y = km_cu_matrix_range(&parent, 1, rows, margin, cols);
  ck_ok(KM_CALL(fill_periodic, &x, 101));
  ck_ok(KM_CALL(fill_periodic, &v, 13));
  ck_ok(KM_CALL(scale_elements, &y, &x, 2));
  ck_ok(KM_CALL(add_per_col, &y, KM_REF(km_cu_vector_range(&v, margin, cols))));
  ck_ok(KM_CALL(subtract_per_row, &y, KM_REF(km_cu_vector_range(&v, margin, rows))));
  ck_ok(KM_CALL(add_position, &y));
  ck_ok(KM_CALL(add_mirrored, &y, &x));
  KmMatrix actual = download_as_f64(&parent);
  for (int64_t r = -1; r <= rows; r++) {
    for (int64_t c = -margin; c < cols + margin; c++) {
      const int64_t i = r * cols + c;
      const bool inside = r >= 0 && r < rows && c >= 0 && c < cols;
      const int64_t expected = !inside ? -7
                                       : 2 * (i % 101) + i % 7 + (c + margin) % 13 + i % 5 -
                                             (r + margin) % 13 + 3 * r - c + rows - 2 * cols +
                                             (rows * cols - 1 - i) % 101;
      const double value = km_matrix_row_f64(&actual, r + 1)[c + margin];
      if (value != expected) ck_abort_msg("(%ld, %ld) is %g, not %ld", r, c, value, expected);
    }
  }
  km_matrix_free(&actual);
  km_cu_matrix_free(&parent);
  km_cu_matrix_free(&x);
  km_cu_vector_free(&v);
}
END_TEST

KM_KERNEL(fill_indexes, (KM_OUT(int64_t, a)), { a = index; });

START_TEST(fills_ten_million_indexes) {
  KmCuArray a = create_array(KM_I64, 10000000);
  KmArray host = {.dtype = KM_I64};
  ck_ok(KM_CALL(fill_indexes, &a));
  ck_ok(km_cu_array_assign_to_host(&a, &host));
  int64_t match_count = 0;
  for (int64_t i = 0; i < host.dim; i++) match_count += ((int64_t *)host.data)[i] == i;
  ck_assert_int_eq(match_count, 10000000);
  km_array_free(&host);
  km_cu_array_free(&a);
}
END_TEST

KM_KERNEL(write_reversed, (KM_COLS, KM_WRITE(int32_t, to), KM_VALUE(int32_t, base)),
          { to[to_cols - 1 - index] = base + (int32_t)index; });

START_TEST(written_indexes_are_checked_again) {
  KmCuArray indexes = {0};
  KmCuMatrix src = create_matrix(KM_F32, 3, 2), dst = create_matrix(KM_F32, 3, 2);
  ck_ok(KM_CALL(fill_periodic, &src, 100));
  ck_ok(km_cu_array_assign_values(&indexes, (int32_t[]){7, 8, 9}, 3));
  ck_ok(KM_CALL(write_reversed, 3, &indexes, 0));
  ck_ok(km_cu_matrix_copy_rows(&dst, &src, &indexes));
  ck_assert_double_eq(km_cu_matrix_get(&dst, 0, 1), 5);
  ck_ok(km_cu_array_assign_values(&indexes, (int32_t[]){0, 1, 2}, 3));
  ck_ok(KM_CALL(write_reversed, 3, &indexes, 1000000));
  km_cu_matrix_copy_rows(&dst, &src, &indexes);
  ck_assert_int_eq(km_error(), KM_ERR_RANGE);
  km_clear_error();
  km_cu_array_free(&indexes);
  km_cu_matrix_free(&src);
  km_cu_matrix_free(&dst);
}
END_TEST

START_TEST(updates_host_operands_in_place) {
  float values[] = {1, 2, -1, 3, 4, -1};
  KmMatrix m = km_matrix_wrap(values, KM_F32, 2, 2, 3);
  const KmMatrix *same = &m;
  ck_ok(KM_CALL(scale_elements, &m, same, 10.0f));
  const float expected[] = {10, 21, -1, 32, 43, -1};
  for (int i = 0; i < 6; i++) ck_assert_float_eq(values[i], expected[i]);
}
END_TEST

KM_KERNEL(compute_row_norms, (KM_OUT(real, norm), KM_READ(real, m)), {
  for (int64_t c = 0; c < m_cols; c++) norm += KM_AT(m, index, c) * KM_AT(m, index, c);
});

START_TEST(loops_over_each_row) {
  KmCuMatrix m = create_matrix(KM_F32, 7, 60000);
  KmCuVector norms = create_vector(KM_F32, 7);
  ck_ok(KM_CALL(fill_periodic, &m, 7));
  ck_ok(KM_CALL(compute_row_norms, &norms, &m));
  for (int r = 0; r < 7; r++) {
    double expected = 0;
    for (int c = 0; c < 60000; c++) expected += (r * 60000 + c) % 7 * ((r * 60000 + c) % 7);
    ck_assert_double_eq(km_cu_vector_get(&norms, r), expected);
  }
  km_cu_vector_free(&norms);
  km_cu_matrix_free(&m);
}
END_TEST

KM_KERNEL(halve_elements, (KM_INOUT(float, x), KM_SUM(float, total)), { total = x /= 2; });

typedef struct HalveArgs {
  KmCuVector x, total;
} HalveArgs;

static void halve_once(void *user) {
  HalveArgs *h = user;
  KM_CALL(halve_elements, &h->x, &h->total);
}

/* The kernel's first call is the recorded one. */
START_TEST(replays_in_a_graph) {
  HalveArgs h = {create_vector(KM_F32, 100000), create_vector(KM_F32, 1)};
  KmGraph graph = {0};
  ck_ok(km_cu_vector_set(&h.x, 8));
  ck_ok(km_graph_record(&graph, halve_once, &h));
  ck_assert_double_eq(km_cu_vector_get(&h.total, 0), 400000);
  ck_ok(km_graph_replay(&graph));
  ck_ok(km_graph_replay(&graph));
  ck_assert_double_eq(km_cu_vector_get(&h.total, 0), 100000);
  km_graph_free(&graph);
  km_cu_vector_free(&h.x);
  km_cu_vector_free(&h.total);
}
END_TEST

KM_KERNEL(sum_indexes, (KM_COLS, KM_SUM(int64_t, total)), { total = index; });

static void *call_kernel_in_thread(void *result) {
#ifdef HAVE_CUDA
  if (!on_gpu() && KM_COMPILE(sum_indexes) != KM_OK) return nullptr;
#endif
  KM_CALL(sum_indexes, 100000, (int64_t *)result);
  return nullptr;
}

START_TEST(compiles_once_for_concurrent_first_calls) {
  pthread_t threads[8];
  int64_t results[8] = {0};
  for (int i = 0; i < 8; i++)
    ck_assert_int_eq(pthread_create(&threads[i], nullptr, call_kernel_in_thread, &results[i]), 0);
  for (int i = 0; i < 8; i++) ck_assert_int_eq(pthread_join(threads[i], nullptr), 0);
  for (int i = 0; i < 8; i++) ck_assert_int_eq(results[i], 4999950000);
}
END_TEST

START_TEST(operands_compile) {
  ck_compiles(add_per_col);
  ck_compiles(subtract_per_row);
  ck_compiles(add_mirrored);
  ck_compiles(write_reversed);
  ck_compiles(halve_elements);
}
END_TEST

void add_operand_tests(TCase *tests) {
  tcase_add_loop_test(tests, covers_every_shape_and_layout, 0, 6 * SHAPE_COUNT);
  tcase_add_test(tests, fills_ten_million_indexes);
  tcase_add_test(tests, written_indexes_are_checked_again);
  tcase_add_test(tests, updates_host_operands_in_place);
  tcase_add_test(tests, loops_over_each_row);
  tcase_add_test(tests, replays_in_a_graph);
  tcase_add_test(tests, compiles_once_for_concurrent_first_calls);
  tcase_add_test(tests, operands_compile);
}
