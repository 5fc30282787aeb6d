/* Complex sums and dot products on the CPU. */
#include "matrix/core/complex.h"
#include "matrix/cpu/complex_lanes.h"
#include "matrix/cpu/variants.h"

/* Sums with interleaved real and imaginary components, as in memory. `direct` sums a, or a * b
 * component by component; `swapped` sums a * b with the components of b exchanged. */
typedef struct Sums {
  Lanes direct, swapped;
} Sums;

KM_INLINE void add_lanes(Sums *sums, const Real *a, const Real *b, int64_t offset, int n) {
  const Lanes x = lanes_load(a + offset, n);
  if (!b) {
    sums->direct += x;
    return;
  }
  const Lanes y = lanes_load(b + offset, n);
  sums->direct += x * y;
  sums->swapped += x * lanes_shuffle(y, y, (LaneBits){LANE_INDEXES} ^ 1);
}

KM_INLINE double sum_alternate_lanes(Lanes x, int first) {
  double sum = 0;
#pragma GCC unroll 8
  for (int l = first; l < LANES; l += 2) sum += x[l];
  return sum;
}

KM_INLINE Sums sum_components(const Real *a, const Real *b, int64_t count) {
  Sums s[4] = {0};
  int64_t offset = 0;
  for (; offset + 4 * LANES <= count; offset += 4 * LANES) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) add_lanes(&s[k], a, b, offset + k * LANES, LANES);
  }
  for (; offset < count; offset += LANES)
    add_lanes(s, a, b, offset, (int)km_min(count - offset, LANES));
  return (Sums){(s[0].direct + s[1].direct) + (s[2].direct + s[3].direct),
                (s[0].swapped + s[1].swapped) + (s[2].swapped + s[3].swapped)};
}

static void sum_chunks(const void *context, int64_t begin, int64_t end) {
  const KmComplexSumsArgs *args = context;
  const double sign = args->conjugates_b ? -1 : 1;
  for (int64_t i = begin; i < end; i++) {
    const int64_t r = i / args->chunks_per_row,
                  c = i % args->chunks_per_row * KM_COMPLEX_CHUNK_SIZE;
    const int64_t count = 2 * km_min(KM_COMPLEX_CHUNK_SIZE, args->cols - c);
    const Real *a = (const Real *)args->a.data + r * args->a.stride + 2 * c;
    double *sum = args->sums + 2 * i;
    if (args->b.data) {
      const Sums s =
          sum_components(a, (const Real *)args->b.data + r * args->b.stride + 2 * c, count);
      sum[0] = sum_alternate_lanes(s.direct, 0) - sign * sum_alternate_lanes(s.direct, 1);
      sum[1] = sum_alternate_lanes(s.swapped, 1) + sign * sum_alternate_lanes(s.swapped, 0);
    } else {
      const Sums s = sum_components(a, nullptr, count);
      sum[0] = sum_alternate_lanes(s.direct, 0);
      sum[1] = sum_alternate_lanes(s.direct, 1);
    }
  }
}

KmStatus VARIANT(km_cpu_run_complex_sums)(const KmComplexSumsArgs *args) {
  km_parallel_for(args->rows * args->chunks_per_row, 2 * args->rows * args->cols, sum_chunks, args);
  return KM_OK;
}
