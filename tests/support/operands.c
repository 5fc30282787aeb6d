#include "tests/support/operands.h"

#include <math.h>

static uint64_t state;

void seed_random(uint64_t seed) { state = (seed + 1) * 0x9e3779b97f4a7c15U; }

double draw_uniform(void) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (double)(state >> 11) * 0x1p-53;
}

/* Approximated by the sum of four uniform values. */
double draw_normal(void) {
  double sum = -2;
  for (int i = 0; i < 4; i++) sum += draw_uniform();
  return sum * sqrt(3);
}

int64_t draw_below(int64_t count) { return (int64_t)(draw_uniform() * (double)count); }

double get_op_element(const KmMatrix *m, KmTrans trans, int64_t r, int64_t c) {
  const int64_t i = trans ? c * m->stride + r : r * m->stride + c;
  return m->dtype == KM_F32 ? ((const float *)m->data)[i] : ((const double *)m->data)[i];
}

void set_op_element(const KmMatrix *m, KmTrans trans, int64_t r, int64_t c, double value) {
  const int64_t i = trans ? c * m->stride + r : r * m->stride + c;
  if (m->dtype == KM_F32) {
    ((float *)m->data)[i] = (float)value;
  } else {
    ((double *)m->data)[i] = value;
  }
}

Operand create_operand(KmDtype dtype, int64_t rows, int64_t cols, KmTrans trans,
                       bool is_unaligned) {
  const int64_t height = trans ? cols : rows, width = trans ? rows : cols;
  const int64_t left = is_unaligned ? 1 : 4, stride = (width + 8) / 4 * 4 + is_unaligned;
  Operand x = {.host_storage.dtype = dtype, .cu_storage.dtype = dtype};
  ck_ok(km_matrix_resize(&x.host_storage, height + 2, stride, KM_UNDEFINED));
  ck_ok(km_cu_matrix_resize(&x.cu_storage, height + 2, stride, KM_UNDEFINED));
  ck_ok(km_matrix_set(&x.host_storage, NAN));
  x.host = km_matrix_range(&x.host_storage, 1, height, left, width);
  x.cu = km_cu_matrix_range(&x.cu_storage, 1, height, left, width);
  for (int64_t r = 0; r < height; r++) {
    for (int64_t c = 0; c < width; c++) set_op_element(&x.host, KM_NO_TRANS, r, c, draw_normal());
  }
  upload_operand(&x);
  return x;
}

void upload_operand(Operand *x) {
  ck_ok(km_cu_matrix_copy_from_host(&x->cu_storage, &x->host_storage, KM_NO_TRANS));
}

void free_operand(Operand *x) {
  km_matrix_free(&x->host_storage);
  km_cu_matrix_free(&x->cu_storage);
}

Expected expect_scaled(const KmMatrix *initial, double beta) {
  Expected e = {.value.dtype = KM_F64, .size.dtype = KM_F64};
  ck_ok(km_matrix_resize(&e.value, initial->rows, initial->cols, KM_SET_ZERO));
  ck_ok(km_matrix_resize(&e.size, initial->rows, initial->cols, KM_SET_ZERO));
  for (int64_t r = 0; beta != 0 && r < initial->rows; r++) {
    for (int64_t c = 0; c < initial->cols; c++) {
      const double value = beta * get_op_element(initial, KM_NO_TRANS, r, c);
      set_op_element(&e.value, KM_NO_TRANS, r, c, value);
      set_op_element(&e.size, KM_NO_TRANS, r, c, fabs(value));
    }
  }
  return e;
}

void expect_product(Expected *e, double alpha, const KmMatrix *a, KmTrans trans_a,
                    const KmMatrix *b, KmTrans trans_b) {
  KmMatrix right = {.dtype = KM_F64};
  ck_ok(km_matrix_assign(&right, b, trans_b));
  for (int64_t r = 0; right.cols > 0 && r < e->value.rows; r++) {
    double *value = km_matrix_row_f64(&e->value, r), *size = km_matrix_row_f64(&e->size, r);
    for (int64_t k = 0; k < right.rows; k++) {
      const double left = alpha * get_op_element(a, trans_a, r, k),
                   *row = km_matrix_row_f64(&right, k);
      for (int64_t c = 0; c < right.cols; c++) {
        value[c] += left * row[c];
        size[c] += fabs(left * row[c]);
      }
    }
  }
  km_matrix_free(&right);
}

static void check_storage(const KmMatrix *storage, int64_t left, const Expected *e,
                          const char *label, const char *api_name) {
  const double tolerance = storage->dtype == KM_F32 ? 2e-6 : 1e-14;
  for (int64_t r = -1; r < storage->rows - 1; r++) {
    for (int64_t c = -left; c < storage->cols - left; c++) {
      const bool is_inside = r >= 0 && r < e->value.rows && c >= 0 && c < e->value.cols;
      const double actual = get_op_element(storage, KM_NO_TRANS, r + 1, c + left);
      const double expected = is_inside ? get_op_element(&e->value, KM_NO_TRANS, r, c) : NAN;
      if (isnan(expected) ? isnan(actual)
                          : fabs(actual - expected) <=
                                tolerance * get_op_element(&e->size, KM_NO_TRANS, r, c)) {
        continue;
      }
      ck_abort_msg("%s, %s: (%ld, %ld) is %.9g; expected %.9g", label, api_name, (long)r, (long)c,
                   actual, expected);
    }
  }
}

void check_result(Operand *dst, Expected *e, const char *label) {
  const int64_t left = dst->host_storage.cols % 4 ? 1 : 4;
  check_storage(&dst->host_storage, left, e, label, "host");
  ck_ok(km_cu_matrix_copy_to_host(&dst->cu_storage, &dst->host_storage, KM_NO_TRANS));
  check_storage(&dst->host_storage, left, e, label, "Cu");
  km_matrix_free(&e->value);
  km_matrix_free(&e->size);
}
