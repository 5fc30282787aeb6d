/* A user's program, for check-compilers. It exits with 1 on a wrong result. */
#include <kmat/kmat.h>
#include <stdio.h>

enum { ROWS = 70, COLS = 39, STRIDE = 41 };

KM_SHARED(enum {LINEAR_THRESHOLD = 20};);
KM_FUNCTION(float, softplus, (float x), { return x > LINEAR_THRESHOLD ? x : log1pf(expf(x)); });

KM_KERNEL(vectorised_layer,
          (KM_OUT(real, y), KM_IN(real, x), KM_PER_COL(real, bias), KM_PER_ROW(real, gain)),
          { y = km_fmax(x + bias, 0) * gain + km_sqrt(x * x); });
KM_KERNEL(vectorised_maths, (KM_INOUT(float, x)), { x = softplus(x) + tanhf(x) * powf(x, 2); });
KM_KERNEL(vectorised_sum, (KM_SUM(float, total), KM_IN(float, x)), {
  if (x < 1) continue;
  total = x * logf(x);
});
KM_KERNEL(vectorised_stencil, (KM_OUT(float, y), KM_READ(float, x)),
          { y = KM_AT(x, row + 1, col) - KM_AT(x, row, col); });
KM_KERNEL(local_array, (KM_OUT(float, y), KM_IN(float, x), KM_VALUE(int, selector)), {
  const float multiples[4] = {x, 2 * x, 3 * x, 4 * x};
  y = multiples[selector];
});

static float data[ROWS][STRIDE], slopes[ROWS - 1][COLS], bias[COLS], gain[ROWS];

static double get_initial_value(int r, int c) { return (r * 7 + c * 3) % 16 / 8.0 - 1; }

static double compute_expected(int r, int c) {
  const double x =
      fmax(get_initial_value(r, c) + bias[c], 0) * gain[r] + fabs(get_initial_value(r, c));
  return 3 * (log1p(exp(x)) + tanh(x) * x * x);
}

int main(void) {
  for (int r = 0; r < ROWS; r++) gain[r] = (float)(r % 3);
  for (int c = 0; c < COLS; c++) bias[c] = (float)(c % 2);
  for (int i = 0; i < ROWS * COLS; i++)
    data[i / COLS][i % COLS] = (float)get_initial_value(i / COLS, i % COLS);
  KmMatrix m = km_matrix_wrap(data, KM_F32, ROWS, COLS, STRIDE);
  double total = 0, expected_total = 0;
  KM_CALL(vectorised_layer, &m, &m, KM_REF(km_vector_wrap(bias, KM_F32, COLS)),
          KM_REF(km_vector_wrap(gain, KM_F32, ROWS)));
  KM_CALL(vectorised_maths, &m);
  KM_CALL(local_array, &m, &m, 2);
  KM_CALL(vectorised_sum, &total, &m);
  KM_CALL(vectorised_stencil, KM_REF(km_matrix_wrap(slopes, KM_F32, ROWS - 1, COLS, COLS)), &m);
  int error_count = km_error() != KM_OK;
  for (int i = 0; i < ROWS * COLS; i++) {
    const int r = i / COLS, c = i % COLS;
    const double x = compute_expected(r, c);
    expected_total += x * log(x);
    error_count += !(fabs(data[r][c] / x - 1) < 1e-6);
    error_count += r > 0 && slopes[r - 1][c] != data[r][c] - data[r - 1][c];
  }
  error_count += !(fabs(total / expected_total - 1) < 1e-6);
  if (error_count) fprintf(stderr, "%d results are wrong\n", error_count);
  return error_count != 0;
}
