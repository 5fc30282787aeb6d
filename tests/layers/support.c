#include "tests/layers/support.h"

#include <stdarg.h>
#include <stdio.h>

static char description[256];

Variant get_variant(int index) {
  static const KmDtype dtypes[] = {KM_F32, KM_F16, KM_BF16, KM_F64, KM_F32};
  return (Variant){dtypes[index % 5], index % 5 == 4, (Layout)(index / 5 % 3),
                   on_gpu() || index % 2};
}

void describe_case(Variant variant, const char *format, ...) {
  const int length =
      snprintf(description, sizeof description,
               "%s, layout %d, %s API: ", variant.is_mixed ? "mixed" : km_dtype_name(variant.dtype),
               (int)variant.layout, variant.is_cu ? "Cu" : "host");
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(description + length, sizeof description - (size_t)length, format, arguments);
  va_end(arguments);
}

TestOperand draw_operand(Variant variant, int64_t rows, int64_t cols, double mean,
                         double deviation) {
  static const KmDtype mixed_dtypes[] = {KM_F32, KM_F16, KM_BF16};
  const bool is_cu = variant.is_cu;
  const int64_t left = (int64_t[]){0, 8, 1}[variant.layout];
  const int64_t stride = (int64_t[]){cols, (cols + 16) / 8 * 8, (cols + 2) | 1}[variant.layout];
  TestOperand x = {.values.dtype = KM_F64, .first_col = left, .is_cu = is_cu};
  x.storage.matrix.dtype = variant.is_mixed ? mixed_dtypes[draw_below(3)] : variant.dtype;
  ck_ok(CALL_API(is_cu, matrix_resize, as_argument(&x.storage), rows + 2, stride, KM_UNDEFINED));
  ck_ok(CALL_API(is_cu, matrix_set, as_argument(&x.storage), NAN));
  x.view = CALL_VIEW_API(is_cu, matrix, matrix_range, as_argument(&x.storage), 1, rows, left, cols);
  if (rows > 0) x.first_row = CALL_VIEW_API(is_cu, vector, matrix_row, MATRIX_OF(x), 0);
  ck_ok(km_matrix_resize(&x.values, rows, cols, KM_UNDEFINED));
  for (int64_t i = 0; i < rows * cols; i++) AT(x, 0, i) = mean + deviation * draw_normal();
  store_values(&x);
  return x;
}

void store_values(TestOperand *x) {
  KmMatrix rounded = {.dtype = x->view.matrix.dtype};
  ck_ok(km_matrix_assign(&rounded, &x->values, KM_NO_TRANS));
  ck_ok(km_matrix_copy_from_mat(&x->values, &rounded, KM_NO_TRANS));
  ck_ok(x->is_cu ? km_cu_matrix_copy_from_host(MATRIX_OF(*x), &rounded, KM_NO_TRANS)
                 : km_matrix_copy_from_mat(MATRIX_OF(*x), &rounded, KM_NO_TRANS));
  km_matrix_free(&rounded);
}

static int64_t count_nans(const KmMatrix *m) {
  int64_t count = 0;
  for (int64_t i = 0; i < m->rows * m->cols; i++) count += isnan(((double *)m->data)[i]) != 0;
  return count;
}

void load_values(TestOperand *x) {
  KmMatrix storage = {.dtype = KM_F64};
  ck_ok(km_matrix_resize(&storage, x->storage.matrix.rows, x->storage.matrix.cols, KM_UNDEFINED));
  ck_ok(x->is_cu ? km_cu_matrix_copy_to_host(&x->storage.cu_matrix, &storage, KM_NO_TRANS)
                 : km_matrix_copy_from_mat(&storage, &x->storage.matrix, KM_NO_TRANS));
  const KmMatrix view = km_matrix_range(&storage, 1, x->values.rows, x->first_col, x->values.cols);
  ck_ok(km_matrix_copy_from_mat(&x->values, &view, KM_NO_TRANS));
  ck_assert_msg(count_nans(&storage) - count_nans(&x->values) ==
                    storage.rows * storage.cols - x->values.rows * x->values.cols,
                "%s: the padding was written", description);
  km_matrix_free(&storage);
}

void destroy_operands(TestOperand **operands, int count) {
  for (int i = 0; i < count; i++) {
    CALL_API(operands[i]->is_cu, matrix_free, as_argument(&operands[i]->storage));
    km_matrix_free(&operands[i]->values);
  }
}

void assert_element(const TestOperand *x, int64_t r, int64_t c, long double expected,
                    double error_scale, const char *name) {
  const KmDtype dtype = x->view.matrix.dtype;
  const double epsilon = dtype == KM_F64 ? 0x1p-52 : 0x1p-23;
  const double rounding = dtype == KM_F16 ? 0x1p-11 : dtype == KM_BF16 ? 0x1p-8 : epsilon;
  const double actual = AT(*x, r, c), value = (double)expected;
  const double tolerance =
      rounding * fabs(value) + (dtype == KM_F16 ? 0x1p-25 : 0) + error_scale * epsilon;
  if (isfinite(value) ? fabs(actual - value) <= tolerance
                      : actual == value || (isnan(actual) && isnan(value))) {
    return;
  }
  ck_abort_msg("%s: %s(%lld, %lld) is %.17g; expected %.17g within %.3g", description, name,
               (long long)r, (long long)c, actual, value, tolerance);
}

long double apply_activation(KmActivation activation, long double x) {
  switch (activation) {
    case KM_RELU: return x < 0 ? 0 : x;
    case KM_SIGMOID: return 1 / (1 + expl(-x));
    case KM_TANH: return tanhl(x);
    case KM_GELU: return x / 2 * erfc((double)(-x / sqrtl(2)));
    case KM_SILU: return x / (1 + expl(-x));
    default: return x;
  }
}

void complete_batch(Batch *batch, bool is_cu, bool has_gaps) {
  batch->row_count = 0;
  has_gaps &= batch->count > 0;
  for (int i = 0; i < count_utterances(batch); i++) {
    const int utterance = has_gaps ? batch->count - 1 - i : i;
    batch->starts[utterance] = (int32_t)batch->row_count + 3 * has_gaps;
    batch->row_count = batch->starts[utterance] + batch->lengths[utterance];
  }
  if (batch->count == 0) return;
  ck_ok(has_gaps
            ? CALL_API(is_cu, segments_assign_ranges, get_segments(batch), batch->starts,
                       batch->lengths, batch->count)
            : CALL_API(is_cu, segments_assign, get_segments(batch), batch->lengths, batch->count));
}

void free_batch(Batch *batch, bool is_cu) { CALL_API(is_cu, segments_free, get_segments(batch)); }
