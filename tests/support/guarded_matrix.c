#include "tests/support/guarded_matrix.h"

constexpr double GUARD_VALUE = -12345;

KmMatrix make_zeros(int64_t rows, int64_t cols) {
  KmMatrix m = {.dtype = KM_F64};
  ck_ok(km_matrix_resize(&m, rows, cols, KM_SET_ZERO));
  return m;
}

KmMatrix make_random_matrix(int64_t rows, int64_t cols, uint64_t seed) {
  KmMatrix m = make_zeros(rows, cols);
  KmRng rng = km_rng(seed);
  ck_ok(km_matrix_set_randn(&m, &rng));
  for (int64_t i = 0; i < rows * cols; i++) AT(m, 0, i) = (float)AT(m, 0, i);
  return m;
}

GuardedMatrix upload_guarded(const KmMatrix *values, int test_index) {
  const int margin = test_index / 2 % 2;
  GuardedMatrix x = {.storage.dtype = get_test_dtype(test_index)};
  ck_ok(km_cu_matrix_resize(&x.storage, values->rows, values->cols + 3 * margin, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set(&x.storage, GUARD_VALUE));
  x.view = km_cu_matrix_col_range(&x.storage, margin, values->cols);
  ck_ok(km_cu_matrix_copy_from_host(&x.view, values, KM_NO_TRANS));
  return x;
}

KmMatrix download_and_free(GuardedMatrix *x) {
  KmMatrix all = {.dtype = KM_F64}, values = {.dtype = KM_F64};
  ck_ok(km_cu_matrix_assign_to_host(&x->storage, &all, KM_NO_TRANS));
  const int margin = all.cols > x->view.cols;
  for (int64_t r = 0; margin && r < all.rows; r++) {
    if (AT(all, r, 0) != GUARD_VALUE || AT(all, r, all.cols - 2) != GUARD_VALUE ||
        AT(all, r, all.cols - 1) != GUARD_VALUE) {
      ck_abort_msg("a guard element of row %ld was overwritten", (long)r);
    }
  }
  ck_ok(km_matrix_assign(&values, KM_REF(km_matrix_col_range(&all, margin, x->view.cols)),
                         KM_NO_TRANS));
  km_matrix_free(&all);
  free_guarded(x);
  return values;
}

void free_guarded(GuardedMatrix *x) { km_cu_matrix_free(&x->storage); }

void assert_and_free(GuardedMatrix *x, KmMatrix *expected, double tolerance) {
  KmMatrix actual = download_and_free(x);
  ck_assert(km_matrix_same_dim(&actual, expected));
  for (int64_t r = 0; r < actual.rows; r++) {
    for (int64_t c = 0; c < actual.cols; c++) {
      const double a = AT(actual, r, c), b = AT(*expected, r, c);
      if (a == b || (isnan(a) && isnan(b)) ||
          (isfinite(b) && fabs(a - b) <= tolerance * (1 + fabs(b))))
        continue;
      ck_abort_msg("(%ld, %ld) of %ldx%ld is %.17g; expected %.17g", (long)r, (long)c,
                   (long)actual.rows, (long)actual.cols, a, b);
    }
  }
  km_matrix_free(&actual);
  km_matrix_free(expected);
}
