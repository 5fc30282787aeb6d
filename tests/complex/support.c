#include "tests/complex/tests.h"

constexpr int MARGIN = 3;

static bool is_real(KmDtype dtype) { return dtype == get_real_dtype(dtype); }

Sample make_sample(KmDtype dtype, int64_t rows, int64_t cols, bool padded, uint64_t seed) {
  KmMatrix host = {.dtype = dtype};
  Sample s = {.parent.dtype = dtype, .initial.dtype = KM_C128};
  ck_ok(km_matrix_resize(&host, rows, cols + padded * MARGIN, KM_UNDEFINED));
  ck_ok(is_real(dtype) ? km_matrix_set(&host, NAN) : km_matrix_set_complex(&host, Z(NAN, NAN)));
  KmMatrix inner = km_matrix_col_range(&host, padded, cols);
  KmMatrix components = is_real(dtype) ? inner : km_matrix_as_real(&inner);
  ck_ok(km_matrix_set_randn(&components, KM_REF(km_rng(seed))));
  ck_ok(km_matrix_assign(&s.initial, &inner, KM_NO_TRANS));
  ck_ok(km_cu_matrix_assign_from_host(&s.parent, &host, KM_NO_TRANS));
  s.m = km_cu_matrix_col_range(&s.parent, padded, cols);
  if (rows > 0) s.v = km_cu_matrix_row(&s.m, 0);
  km_matrix_free(&host);
  return s;
}

KmMatrix copy_to_host(const KmCuMatrix *m) {
  KmMatrix host = {.dtype = KM_C128};
  ck_ok(km_cu_matrix_assign_to_host(m, &host, KM_NO_TRANS));
  return host;
}

void free_sample(Sample *s) {
  if (s->parent.cols > s->m.cols) {
    KmMatrix all = copy_to_host(&s->parent);
    int64_t intact_count = 0;
    for (int64_t r = 0; r < all.rows; r++) {
      for (int i = 0; i < MARGIN; i++) {
        const KmC128 z = km_matrix_row_c128(&all, r)[i ? s->m.cols + i : 0];
        intact_count += isnan(creal(z)) && (is_real(s->m.dtype) || isnan(cimag(z)));
      }
    }
    ck_assert_int_eq(intact_count, all.rows * MARGIN);
    km_matrix_free(&all);
  }
  km_cu_matrix_free(&s->parent);
  km_matrix_free(&s->initial);
}

Exact get_initial_element(const Sample *s, KmTrans trans, int64_t r, int64_t c) {
  const KmC128 z = km_matrix_row_c128(&s->initial, trans ? c : r)[trans ? r : c];
  return trans == KM_CONJ_TRANS ? conj(z) : z;
}

void expect_near(KmC128 actual, Exact expected, long double tolerance, const char *description) {
  const long double re = creal(actual) - creall(expected), im = cimag(actual) - cimagl(expected);
  if (re * re + im * im <= tolerance * tolerance) return;
  ck_abort_msg("%s: expected %.17Lg%+.17Lgi, actual %.17g%+.17gi", description, creall(expected),
               cimagl(expected), creal(actual), cimag(actual));
}
