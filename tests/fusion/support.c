#include <math.h>

#include "tests/fusion/tests.h"

KmCuMatrix create_random_matrix(KmDtype dtype, int64_t rows, int64_t cols, uint64_t seed) {
  KmCuMatrix m = {.dtype = dtype};
  ck_ok(km_cu_matrix_resize(&m, rows, cols, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set_randn(&m, KM_REF(km_rng(seed))));
  return m;
}

/* A negative tolerance requires the same bits. */
static bool compare_elements(const KmCuMatrix *actual, const KmCuMatrix *expected,
                             double tolerance) {
  KmMatrix x = {.dtype = KM_F64}, y = {.dtype = KM_F64};
  ck_ok(km_cu_matrix_assign_to_host(actual, &x, KM_NO_TRANS));
  ck_ok(km_cu_matrix_assign_to_host(expected, &y, KM_NO_TRANS));
  ck_assert(km_matrix_same_dim(&x, &y));
  const double *p = x.data, *q = y.data;
  const int64_t count = x.rows * x.cols;
  double scale = 1;
  for (int64_t i = 0; i < count; i++)
    scale = isfinite(q[i]) && fabs(q[i]) > scale ? fabs(q[i]) : scale;
  int64_t i = 0;
  while (i < count && ((isnan(p[i]) && isnan(q[i])) || fabs(p[i] - q[i]) <= tolerance * scale ||
                       (p[i] == q[i] && !signbit(p[i]) == !signbit(q[i]))))
    i++;
  if (i < count) {
    fprintf(stderr, "element (%d, %d) is %.17g; expected %.17g, of at most %g\n", (int)(i / x.cols),
            (int)(i % x.cols), p[i], q[i], scale);
  }
  km_matrix_free(&x);
  km_matrix_free(&y);
  return i == count;
}

bool have_same_bits(const KmCuMatrix *a, const KmCuMatrix *b) { return compare_elements(a, b, -1); }

bool are_close(const KmCuMatrix *actual, const KmCuMatrix *expected, double tolerance) {
  return compare_elements(actual, expected, tolerance);
}

char *format_plan(const KmGraph *graph) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  ck_ok(km_graph_print_plan(graph, out));
  ck_assert_int_eq(fclose(out), 0);
  return text;
}
