/* Operations accept complex operands if docs/types.md lists them, and otherwise return
 * KM_ERR_DTYPE. */
#include <stdio.h>

#include "bin/catalog/catalog.h"
#include "tests/complex/tests.h"

/* Names without the prefix matrix_ or vector_. */
static const char accepted[] =
    " set set_zero set_unit copy_from_mat copy_from_vec copy_rows_from_vec copy_cols_from_vec"
    " copy_row_from_vec copy_col_from_vec copy_diag_from_vec copy_rows_from_mat copy_cols_from_mat"
    " copy_row_from_mat copy_col_from_mat copy_diag_from_mat scale add add_to_diag add_mat add_vec"
    " add_vec2 mul_elements div_elements invert_elements square add_mat_mat_elements add_vec_vec"
    " add_vec_div_vec add_vec_to_rows add_vec_to_cols mul_cols_vec mul_rows_vec div_rows_vec"
    " add_row_sum_mat add_col_sum_mat add_mat_vec frobenius_norm norm equal approx_equal"
    " exp log log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh ";

static bool is_accepted(const Operation *op) {
  char word[64];
  snprintf(word, sizeof word, " %s ", strchr(op->name, '_') + 1);
  return strstr(accepted, word);
}

typedef struct Argument {
  Sample sample;
  KmCuArray array;
} Argument;

static void *make_argument(Argument *a, const Operand *operand, KmDtype dtype) {
  if (operand->kind == KIND_ARRAY) {
    a->array.dtype = dtype == KM_I64 ? KM_I64 : KM_I32;
    ck_ok(km_cu_array_resize(&a->array, operand->cols, KM_SET_ZERO));
    return &a->array;
  }
  a->sample = make_sample(dtype, operand->rows, operand->cols, false, 1);
  return operand->kind == KIND_MATRIX ? (void *)&a->sample.m : &a->sample.v;
}

/* Calls `op`. The operands in `mask` are KM_C64 or, if they are arrays, KM_I64. */
static KmStatus call_with_dtypes(const Operation *op, const Plan *plan, Call call, unsigned mask) {
  Argument arguments[MAX_OPERANDS] = {0};
  for (int i = 0; i < plan->count; i++) {
    const Operand *operand = &plan->operand[i];
    const KmDtype default_dtype = operand->f64 ? KM_F64 : KM_F32;
    const KmDtype tested_dtype = operand->kind == KIND_ARRAY ? KM_I64 : KM_C64;
    call.operand[i] =
        make_argument(&arguments[i], operand, mask >> i & 1 ? tested_dtype : default_dtype);
  }
  op->invoke[API_CU](&call);
  const KmStatus status = km_error();
  if (status != KM_OK) {
    const char *message = km_error_message();
    ck_assert_msg(status == KM_ERR_DTYPE && (strstr(message, "c64") || strstr(message, "i64")),
                  "%s", message);
  }
  km_clear_error();
  for (int i = 0; i < plan->count; i++) {
    Sample *s = &arguments[i].sample;
    if (status != KM_OK && s->m.data) EXPECT_EACH(s, get_initial_element(s, KM_NO_TRANS, r, c), 0);
    free_sample(s);
    km_cu_array_free(&arguments[i].array);
  }
  return status;
}

START_TEST(catalog_operations_validate_dtypes) {
  int call_count = 0;
  for (int n = 0; n < count_catalog_operations(); n++) {
    const Operation *op = get_catalog_operation(n);
    for (int k = 0; k < op->setting_count; k++) {
      static const KmElement labels[64] = {0};
      const Call call = {
          .size = {6, 12}, .setting = op->settings[k], .rng = km_rng(1), .labels = labels};
      const Plan plan = make_call_plan(op, call.size, call.setting);
      if (plan.is_invalid) continue;
      ck_assert_int_le(plan.labels, COUNT_OF(labels));
      const bool accepts = is_accepted(op);
      const KmStatus status = call_with_dtypes(op, &plan, call, ~0U);
      ck_assert_msg((status == KM_OK) == accepts, "%s gave status %d", op->name, status);
      /* No complex input has a real output. */
      for (int i = accepts; i < plan.count && k == 0; i++) {
        ck_assert_msg(call_with_dtypes(op, &plan, call, 1U << i) != KM_OK, "%s accepted operand %d",
                      op->name, i);
      }
      call_count++;
    }
  }
  ck_assert_int_ge(call_count, count_catalog_operations());
}
END_TEST

#define EXPECT_DTYPE_ERROR(call) ck_fails(call, KM_ERR_DTYPE, "c64")

START_TEST(other_groups_reject_complex_operands) {
  Sample a = make_sample(KM_C64, 4, 4, false, 1), b = make_sample(KM_C64, 4, 4, false, 2);
  Sample real = make_sample(KM_F32, 4, 4, false, 3);
  KmCuMatrix *m = &a.m;
  EXPECT_DTYPE_ERROR(km_cu_matrix_cholesky(m, &b.m, nullptr));
  EXPECT_DTYPE_ERROR(km_cu_matrix_cholesky(m, &real.m, nullptr));
  EXPECT_DTYPE_ERROR(km_cu_matrix_invert(m, &b.m, nullptr, nullptr));
  EXPECT_DTYPE_ERROR(km_cu_matrix_invert_double(&real.m, m, nullptr, nullptr));
  EXPECT_DTYPE_ERROR(km_cu_matrix_solve(m, &b.m, KM_NO_TRANS, m));
  EXPECT_DTYPE_ERROR(km_cu_matrix_svd(m, &real.v, nullptr, nullptr));
  EXPECT_DTYPE_ERROR(km_cu_matrix_sym_eig(m, &real.v, nullptr));
  EXPECT_DTYPE_ERROR(km_cu_matrix_sym_eig(&real.m, &a.v, nullptr));
  EXPECT_DTYPE_ERROR(km_cu_matrix_power(m, &b.m, 2));
  EXPECT_DTYPE_ERROR(km_cu_matrix_orthogonalize_rows(m, &b.m));
  EXPECT_DTYPE_ERROR(km_cu_matrix_sym_add_mat2(m, 1, &b.m, KM_NO_TRANS, 0));
  EXPECT_DTYPE_ERROR(
      km_cu_matrix_add_mat_mat_batched(m, 1, &b.m, KM_NO_TRANS, &b.m, KM_NO_TRANS, 0, 1));
  EXPECT_DTYPE_ERROR(km_cu_matrix_add_mat_mat_mat(m, 1, &b.m, KM_NO_TRANS, &b.m, KM_NO_TRANS, &b.m,
                                                  KM_NO_TRANS, 0));
  EXPECT_DTYPE_ERROR(km_cu_matrix_add_mat_mat(&real.m, 1, m, KM_NO_TRANS, m, KM_NO_TRANS, 0));
  EXPECT_DTYPE_ERROR(km_cu_matrix_add_mat_mat(m, 1, &real.m, KM_NO_TRANS, &b.m, KM_NO_TRANS, 0));
  EXPECT_DTYPE_ERROR(km_cu_matrix_affine(m, &b.m, &b.m, nullptr));
  EXPECT_DTYPE_ERROR(km_cu_matrix_compute_dct_matrix(m));
  EXPECT_DTYPE_ERROR(
      km_cu_compressed_copy_from_mat(&(KmCuCompressedMatrix){0}, m, KM_COMPRESS_AUTO));
  EXPECT_DTYPE_ERROR(km_cu_sparse_matrix_assign_mat(&(KmCuSparseMatrix){0}, m));
  EXPECT_DTYPE_ERROR(km_cu_sparse_matrix_assign_mat(&(KmCuSparseMatrix){.dtype = KM_C64}, &real.m));
  EXPECT_DTYPE_ERROR(
      km_cu_sparse_matrix_resize(&(KmCuSparseMatrix){.dtype = KM_C64}, 2, 2, KM_SET_ZERO));
  EXPECT_DTYPE_ERROR(km_cu_sp_matrix_resize(&(KmCuSpMatrix){.dtype = KM_C64}, 2, KM_SET_ZERO));
  EXPECT_DTYPE_ERROR(km_cu_tp_matrix_resize(&(KmCuTpMatrix){.dtype = KM_C64}, 2, KM_SET_ZERO));
  /* These run formulas that have a complex form. */
  const double powers[] = {1, 2, -1};
  for (int i = 0; i < COUNT_OF(powers); i++)
    EXPECT_DTYPE_ERROR(km_cu_matrix_pow(m, &b.m, powers[i]));
  EXPECT_DTYPE_ERROR(km_cu_matrix_mul_rows_group_mat(m, &b.m));
  EXPECT_DTYPE_ERROR(km_cu_matrix_add_diag_vec_mat(m, 1, &real.v, &b.m, KM_NO_TRANS, 0));
  EXPECT_DTYPE_ERROR(km_cu_matrix_add_mat_diag_vec(m, 1, &b.m, KM_TRANS, &real.v, 1));
  EXPECT_DTYPE_ERROR(km_cu_sp_matrix_scale(&(KmCuSpMatrix){.dtype = KM_C64}, 2));
  EXPECT_DTYPE_ERROR(km_cu_tp_matrix_scale(&(KmCuTpMatrix){.dtype = KM_C64}, 2));
  ck_assert(isnan(km_cu_matrix_get(m, 0, 0)));
  EXPECT_DTYPE_ERROR(km_error());
  EXPECT_EACH(&a, get_initial_element(&a, KM_NO_TRANS, r, c), 0);
  free_sample(&a);
  free_sample(&b);
  free_sample(&real);
}
END_TEST

START_TEST(complex_calls_check_their_arguments) {
  Sample a = make_sample(KM_C64, 4, 4, false, 1), wide = make_sample(KM_C128, 4, 4, false, 2);
  Sample real = make_sample(KM_F32, 4, 4, false, 3);
  KmCuMatrix *m = &a.m, top = km_cu_matrix_row_range(m, 0, 3),
             bottom = km_cu_matrix_row_range(m, 1, 3);
  KmCuMatrix components = km_cu_matrix_col_range(KM_REF(km_cu_matrix_as_real(m)), 0, 4);
  ck_fails(km_cu_matrix_exp(m, &top), KM_ERR_SHAPE, "3x4; expected 4x4");
  ck_fails(km_cu_matrix_copy_from_mat(m, &top, KM_NO_TRANS), KM_ERR_SHAPE, "3x4; expected 4x4");
  ck_fails(km_cu_matrix_exp(m, &wide.m), KM_ERR_DTYPE, "has dtype c128");
  ck_fails(km_cu_matrix_exp(m, nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_matrix_conj(nullptr, m), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_matrix_exp(&top, &bottom), KM_ERR_OVERLAP, "overlaps");
  ck_fails(km_cu_matrix_abs(&components, m), KM_ERR_OVERLAP, "overlaps");
  ck_fails(km_cu_matrix_mul_cols_vec(m, &a.v), KM_ERR_OVERLAP, "overlaps");
  ck_fails(km_cu_matrix_add_mat_mat(m, 1, m, KM_NO_TRANS, m, KM_NO_TRANS, 0), KM_ERR_OVERLAP,
           "overlaps");
  ck_fails(km_cu_matrix_add_mat(m, 1, m, (KmTrans)3), KM_ERR_ARGUMENT, "trans is 3");
  ck_fails(km_cu_matrix_abs(m, m), KM_ERR_DTYPE, "f32 or f64");
  ck_fails(km_cu_matrix_from_parts(m, m, &real.m), KM_ERR_DTYPE, "f32, f64, f16 or bf16");
  ck_fails(km_cu_matrix_scale_complex(&real.m, I), KM_ERR_DTYPE, "c64 or c128");
  ck_assert(isnan(cimag(km_cu_matrix_sum_complex(&real.m))));
  ck_fails(km_error(), KM_ERR_DTYPE, "c64 or c128");
  EXPECT_EACH(&a, get_initial_element(&a, KM_NO_TRANS, r, c), 0);
  free_sample(&a);
  free_sample(&wide);
  free_sample(&real);
}
END_TEST

void add_validation_tests(TCase *tests) {
  tcase_add_test(tests, catalog_operations_validate_dtypes);
  tcase_add_test(tests, other_groups_reject_complex_operands);
  tcase_add_test(tests, complex_calls_check_their_arguments);
}
