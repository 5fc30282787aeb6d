#include "tests/precision/mixed_operand.h"

#include <math.h>

double *get_value_address(const KmMatrix *values, int64_t r, int64_t c) {
  return (double *)values->data + r * values->stride + c;
}

MixedOperand create_mixed_operand(KmDtype dtype, int64_t rows, int64_t cols, KmTrans trans,
                                  bool is_unaligned) {
  const int64_t height = trans ? cols : rows, width = trans ? rows : cols;
  const int64_t stride = (width + 16) / 8 * 8 + is_unaligned;
  MixedOperand x = {.host_storage.dtype = dtype,
                    .values.dtype = KM_F64,
                    .cu_storage.dtype = dtype,
                    .first_col = is_unaligned ? 1 : 8};
  ck_ok(km_matrix_resize(&x.values, height, width, KM_UNDEFINED));
  ck_ok(km_matrix_resize(&x.host_storage, height + 2, stride, KM_UNDEFINED));
  ck_ok(km_cu_matrix_resize(&x.cu_storage, height + 2, stride, KM_UNDEFINED));
  ck_ok(km_matrix_set(&x.host_storage, NAN));
  x.host = km_matrix_range(&x.host_storage, 1, height, x.first_col, width);
  x.cu = km_cu_matrix_range(&x.cu_storage, 1, height, x.first_col, width);
  for (int64_t i = 0; i < height * width; i++) ((double *)x.values.data)[i] = draw_normal();
  store_values(&x);
  return x;
}

void store_values(MixedOperand *x) {
  ck_ok(km_matrix_copy_from_mat(&x->host, &x->values, KM_NO_TRANS));
  ck_ok(km_matrix_copy_from_mat(&x->values, &x->host, KM_NO_TRANS));
  ck_ok(km_cu_matrix_copy_from_host(&x->cu_storage, &x->host_storage, KM_NO_TRANS));
}

void free_mixed_operand(MixedOperand *x) {
  km_matrix_free(&x->values);
  km_matrix_free(&x->host_storage);
  km_cu_matrix_free(&x->cu_storage);
}

KmDtype draw_dtype(void) { return (KmDtype[]){KM_F32, KM_F16, KM_BF16}[draw_below(3)]; }

GemmShape draw_shape(int index) {
  static const GemmShape ranges[][2] = {
      {{1, 1, 1}, {2, 700, 1300}},         {{3, 1, 1}, {16, 400, 1100}},
      {{1, 1, 0}, {40, 40, 40}},           {{17, 1, 1}, {64, 200, 600}},
      {{65, 1, 1}, {330, 150, 140}},       {{65, 20, 500}, {130, 70, 1100}},
      {{1, 1000, 1000}, {16, 3000, 3000}}, {{300, 300, 130}, {1100, 800, 700}}};
  const GemmShape *range = ranges[index % (on_gpu() ? COUNT_OF(ranges) : COUNT_OF(ranges) - 2)];
  GemmShape shape = {range[0].m + draw_below(range[1].m - range[0].m + 1),
                     range[0].n + draw_below(range[1].n - range[0].n + 1),
                     range[0].k + draw_below(range[1].k - range[0].k + 1)};
  const int64_t multiple = (int64_t[]){1, 8, 64}[draw_below(3)];
  shape.k = (shape.k + multiple - 1) / multiple * multiple;
  if (multiple > 1 && draw_below(2)) shape.n = (shape.n + 7) / 8 * 8;
  return shape;
}

/* Tensor cores truncate as they accumulate. */
double get_sum_tolerance(void) { return on_gpu() ? 2e-5 : 2e-6; }

static double get_rounding_error(KmDtype dtype, double magnitude) {
  if (dtype == KM_F16) return fmax(magnitude * 0x1p-11, 0x1p-25);
  return magnitude * (dtype == KM_BF16 ? 0x1p-8 : 0x1p-24);
}

static double check_storage(const MixedOperand *dst, const KmMatrix *storage, const Expected *e,
                            const char *label, const char *api_name) {
  const double tolerance = dst->host.dtype == KM_F64 ? 1e-14 : get_sum_tolerance();
  double squared_error = 0, squared_value = 0;
  for (int64_t r = -1; r < storage->rows - 1; r++) {
    for (int64_t c = -dst->first_col; c < storage->cols - dst->first_col; c++) {
      const bool is_inside = r >= 0 && r < e->value.rows && c >= 0 && c < e->value.cols;
      const double actual = *get_value_address(storage, r + 1, c + dst->first_col);
      const double expected = is_inside ? *get_value_address(&e->value, r, c) : NAN;
      if ((isnan(expected) && !isfinite(actual)) || (isinf(expected) && actual == expected))
        continue;
      double bound = is_inside ? tolerance * *get_value_address(&e->size, r, c) : 0;
      if (dst->host.dtype != KM_F64)
        bound += get_rounding_error(dst->host.dtype, fabs(expected) + bound);
      if (!isfinite(expected) || !(fabs(actual - expected) <= bound)) {
        ck_abort_msg("%s, %s: (%ld, %ld) is %.9g; expected %.9g within %.3g", label, api_name,
                     (long)r, (long)c, actual, expected, bound);
      }
      squared_error += (actual - expected) * (actual - expected);
      squared_value += expected * expected;
    }
  }
  return squared_value > 0 ? sqrt(squared_error / squared_value) : 0;
}

double check_mixed_result(const MixedOperand *dst, Expected *e, const char *label) {
  KmMatrix storage = {.dtype = KM_F64};
  ck_ok(km_matrix_assign(&storage, &dst->host_storage, KM_NO_TRANS));
  const double host_error = check_storage(dst, &storage, e, label, "host");
  ck_ok(km_cu_matrix_copy_to_host(&dst->cu_storage, &storage, KM_NO_TRANS));
  const double cu_error = check_storage(dst, &storage, e, label, "Cu");
  km_matrix_free(&storage);
  km_matrix_free(&e->value);
  km_matrix_free(&e->size);
  return fmax(host_error, cu_error);
}
