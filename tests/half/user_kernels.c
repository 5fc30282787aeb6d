/* User kernels with 16-bit operands. */
#include <kmat/kernel.h>

#include "tests/half/tests.h"

KM_KERNEL(add_scaled,
          (KM_INOUT(real, y), KM_IN(real, x), KM_PER_COL(real, scale), KM_SUM(real, total)), {
            y += x * scale;
            total = y;
          });

KM_KERNEL(reverse_rows, (KM_OUT(real, y), KM_READ(real, x)),
          { y = KM_AT(x, rows - 1 - row, col); });

KM_KERNEL(negate_floats, (KM_INOUT(float, y)), { y = -y; });

/* Element (r, c) is 5 * r + c. */
static KmCuMatrix make_sequence(KmDtype dtype) {
  KmCuMatrix m = {.dtype = dtype};
  ck_ok(km_cu_matrix_resize(&m, 3, 5, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set_sequence(&m, 0, 1));
  return m;
}

START_TEST(a_kernel_computes_in_float_and_rounds_its_output) {
  const KmDtype dtype = HALF_DTYPES[_i];
  KmCuMatrix parent = make_sequence(dtype), y = km_cu_matrix_col_range(&parent, 1, 4);
  KmCuVector scale = {0};
  ck_ok(km_cu_vector_resize(&scale, 4, KM_UNDEFINED));
  ck_ok(km_cu_vector_set(&scale, 1000 + 0x1p-4));
  double total, expected_total = 0;
  ck_ok(KM_CALL(add_scaled, &y, &y, &scale, &total));
  for (int i = 0; i < 15; i++) {
    const double exact = i % 5 ? i * (1001 + 0x1p-4) : i;
    if (i % 5) expected_total += exact;
    ck_assert_double_eq(km_cu_matrix_get(&parent, i / 5, i % 5), round_reference(exact, dtype));
  }
  ck_assert_double_eq(total, expected_total);
  km_cu_matrix_free(&parent);
  km_cu_vector_free(&scale);
}
END_TEST

KM_KERNEL(add_outer_product,
          (KM_OUT(real, y), KM_IN(real, x), KM_PER_ROW(real, u), KM_PER_COL(real, v)),
          { y = x + u * v; });

/* The shapes select narrow and wide GPU loops, and CPU tiles of rows and of parts of a row. The
 * output's type alternates between the other 16-bit type and float. */
START_TEST(operands_of_several_types_are_converted_in_every_layout) {
  static const int64_t shapes[][3] = {{300, 40, 0}, {70, 203, 1}, {2, 9000, 8}, {5000, 1, 1}};
  for (int i = 0; i < 2 * (int)(sizeof shapes / sizeof *shapes); i++) {
    const int64_t rows = shapes[i / 2][0], cols = shapes[i / 2][1], padding = shapes[i / 2][2];
    KmCuMatrix parent = {.dtype = HALF_DTYPES[_i]},
               y = {.dtype = i % 2 ? KM_F32 : HALF_DTYPES[1 - _i]};
    KmCuVector u = {.dtype = parent.dtype}, v = {.dtype = y.dtype};
    ck_ok(km_cu_matrix_resize(&parent, rows, cols + padding, KM_UNDEFINED));
    ck_ok(km_cu_matrix_resize(&y, rows, cols, KM_UNDEFINED));
    ck_ok(km_cu_vector_resize(&u, rows, KM_UNDEFINED));
    ck_ok(km_cu_vector_resize(&v, cols, KM_UNDEFINED));
    KmCuMatrix x = km_cu_matrix_col_range(&parent, padding, cols);
    ck_ok(km_cu_matrix_set(&parent, NAN));
    ck_ok(km_cu_matrix_set_sequence(&x, 0, 1));
    ck_ok(km_cu_vector_set_sequence(&u, 1, 1));
    ck_ok(km_cu_vector_set_sequence(&v, -3, 1));
    ck_ok(KM_CALL(add_outer_product, &y, &x, &u, &v));
    KmMatrix actual = {.dtype = KM_F64};
    ck_ok(km_matrix_resize(&actual, rows, cols, KM_UNDEFINED));
    ck_ok(km_cu_matrix_copy_to_host(&y, &actual, KM_NO_TRANS));
    for (int64_t k = 0; k < rows * cols; k++) {
      const int64_t r = k / cols, c = k % cols;
      const double factor = i % 2 ? (double)(c - 3) : round_reference((double)(c - 3), y.dtype);
      const double exact =
          round_reference((double)k, x.dtype) + round_reference((double)(r + 1), u.dtype) * factor;
      if (km_matrix_get(&actual, r, c) != (i % 2 ? exact : round_reference(exact, y.dtype)))
        ck_abort_msg("element %d of case %d differs from %g", (int)k, i, exact);
    }
    km_matrix_free(&actual);
    km_cu_matrix_free(&parent);
    km_cu_matrix_free(&y);
    km_cu_vector_free(&u);
    km_cu_vector_free(&v);
  }
}
END_TEST

START_TEST(a_kernel_reads_a_strided_operand_by_index) {
  KmCuMatrix parent = make_sequence(HALF_DTYPES[_i]), y = {.dtype = HALF_DTYPES[1 - _i]};
  const KmCuMatrix x = km_cu_matrix_col_range(&parent, 2, 2);
  ck_ok(km_cu_matrix_resize(&y, 3, 2, KM_UNDEFINED));
  ck_ok(KM_CALL(reverse_rows, &y, &x));
  static const double expected[] = {12, 13, 7, 8, 2, 3};
  for (int i = 0; i < 6; i++) ck_assert_double_eq(km_cu_matrix_get(&y, i / 2, i % 2), expected[i]);
  km_cu_matrix_free(&parent);
  km_cu_matrix_free(&y);
}
END_TEST

START_TEST(a_kernel_rejects_other_uses_of_16_bit_operands) {
  KmCuMatrix half = make_sequence(HALF_DTYPES[_i]), doubles = make_sequence(KM_F64);
  KmCuMatrix total = km_cu_matrix_range(&half, 0, 1, 0, 1), floats = make_sequence(KM_F32);
  const KmCuVector scale = km_cu_matrix_row(&half, 1);
  ck_fails(KM_CALL(negate_floats, &half), KM_ERR_DTYPE, "f16");
  ck_fails(KM_CALL(reverse_rows, &doubles, &half), KM_ERR_DTYPE, "expected f64");
  ck_fails(KM_CALL(reverse_rows, &half, &doubles), KM_ERR_DTYPE, "f64");
  ck_fails(KM_CALL(add_scaled, &floats, &floats, &scale, &total), KM_ERR_DTYPE, "total");
  km_cu_matrix_free(&half);
  km_cu_matrix_free(&doubles);
  km_cu_matrix_free(&floats);
}
END_TEST

void add_user_kernel_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_kernel_computes_in_float_and_rounds_its_output, 0, HALF_DTYPE_COUNT);
  tcase_add_loop_test(tests, operands_of_several_types_are_converted_in_every_layout, 0,
                      HALF_DTYPE_COUNT);
  tcase_add_loop_test(tests, a_kernel_reads_a_strided_operand_by_index, 0, HALF_DTYPE_COUNT);
  tcase_add_loop_test(tests, a_kernel_rejects_other_uses_of_16_bit_operands, 0, HALF_DTYPE_COUNT);
}
