/* Implicit QR steps with Wilkinson's shift. The recurrences are in double. */
#include "matrix/cpu/linalg/tridiagonal.h"

#include <math.h>

#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"

typedef struct QrState {
  double d[KM_MAX_TRIDIAGONAL_ROWS], e[KM_MAX_TRIDIAGONAL_ROWS]; /* e[k] joins d[k] and d[k + 1] */
  double absolute_tolerance;
  Real *rows;
  int64_t stride, width;
} QrState;

static inline void rotate_rows(const QrState *p, int k, Real c, Real s) {
  Real *upper = p->rows + k * p->stride, *lower = upper + p->stride;
  for (int64_t i = 0, width = p->width; i < width; i += LANES) {
    const Lanes a = lanes_load(upper + i, LANES), b = lanes_load(lower + i, LANES);
    lanes_store(upper + i, c * a + s * b, LANES);
    lanes_store(lower + i, c * b - s * a, LANES);
  }
}

static inline bool is_negligible(const QrState *p, int k) {
  const double relative_tolerance = KM_BITS == 32 ? FLT_EPSILON / 4 : DBL_EPSILON / 2;
  return fabs(p->e[k]) <=
         relative_tolerance * (fabs(p->d[k]) + fabs(p->d[k + 1])) + p->absolute_tolerance;
}

/* Each rotation clears the bulge that the one before left outside the three diagonals. */
static void chase_bulge(QrState *p, int first, int last) {
  double *d = p->d, *e = p->e;
  const double gap = (d[last - 1] - d[last]) / 2, square = e[last - 1] * e[last - 1];
  const double shift = d[last] - square / (gap + copysign(sqrt(gap * gap + square), gap));
  double x = d[first] - shift, bulge = e[first], top = d[first], off = e[first];
  for (int k = first; k < last; k++) {
    const double sum = x * x + bulge * bulge, r = sum > DBL_MIN ? sqrt(sum) : x;
    const double c = sum > DBL_MIN ? x / r : 1, s = sum > DBL_MIN ? bulge / r : 0;
    const double t = (d[k + 1] - top) * s + 2 * off * c;
    if (k > first) e[k - 1] = r;
    d[k] = top + s * t;
    top = d[k + 1] - s * t;
    x = c * t - off;
    bulge = s * e[k + 1];
    off = c * e[k + 1];
    rotate_rows(p, k, (Real)c, (Real)s);
  }
  e[last - 1] = x;
  d[last] = top;
}

static bool run_qr_iteration(QrState *p, int n) {
  for (int last = n - 1, iteration_count = 0; last > 0;) {
    int first = last;
    while (first > 0 && !is_negligible(p, first - 1)) first--;
    if (first > 0) p->e[first - 1] = 0;
    if (first == last) {
      last--;
    } else {
      if (++iteration_count > 30 * n) return false;
      chase_bulge(p, first, last);
    }
  }
  return true;
}

bool VARIANT(km_compute_tridiagonal_eig)(const KmTridiagonalArgs *args) {
  const int n = (int)args->vectors.rows;
  Real *values = args->values, *vectors = args->vectors.data;
  QrState p = {.rows = args->workspace.data,
               .stride = args->workspace.stride,
               .width = km_round_up(n, LANES)};
  double max_magnitude = 0;
  for (int k = 0; k < n; k++) {
    p.d[k] = values[k];
    p.e[k] = k + 1 < n ? ((const Real *)args->off_diagonal)[k] : 0;
    max_magnitude = fmax(max_magnitude, fabs(p.d[k]) + fabs(p.e[k]));
    lanes_store(p.rows + k * p.stride + p.width - LANES, (Lanes){0}, LANES);
    lanes_copy(p.rows + k * p.stride, vectors + (int64_t)k * n, n);
  }
  p.absolute_tolerance = max_magnitude * DBL_EPSILON * DBL_EPSILON;
  if (!run_qr_iteration(&p, n)) return false;
  for (int k = 0; k < n; k++) {
    int64_t rank = 0;
    for (int j = 0; j < n; j++) rank += (p.d[j] < p.d[k]) | ((p.d[j] == p.d[k]) & (j < k));
    values[rank] = (Real)p.d[k];
    lanes_copy(vectors + rank * n, p.rows + k * p.stride, n);
  }
  return true;
}
