#include "matrix/cpu/fft/plan.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#if KM_BITS == 32
typedef double ExtendedReal;
#define EXTENDED_SINCOS sincos
#else
typedef long double ExtendedReal;
#define EXTENDED_SINCOS sincosl
#endif

/* Each root of unity is the product of entries of two short tables, whose type is wider than
 * Real. */
typedef struct RootTables {
  int shift;
  ExtendedReal (*fine)[2], (*coarse)[2];
} RootTables;

static RootTables make_root_tables(int64_t period) {
  RootTables c = {0};
  while (period > (int64_t)1 << 2 * c.shift) c.shift++;
  const int64_t size = (int64_t)1 << c.shift;
  c.fine = calloc(2 * size, sizeof *c.fine);
  for (int64_t i = 0; c.fine && i < 2 * size; i++) {
    const int64_t k = i < size ? i : (i - size) * size;
    EXTENDED_SINCOS((ExtendedReal)(-2 * M_PIl) * k / period, &c.fine[i][1], &c.fine[i][0]);
  }
  c.coarse = c.fine ? c.fine + size : nullptr;
  return c;
}

/* exp(-2 pi i k / period), for k < period. */
static inline Root get_root(RootTables c, int64_t k) {
  const ExtendedReal *a = c.coarse[k >> c.shift], *b = c.fine[k & (((int64_t)1 << c.shift) - 1)];
  return (Root){(Real)(a[0] * b[0] - a[1] * b[1]), (Real)(a[0] * b[1] + a[1] * b[0])};
}

/* Returns root k of `period`, or root k^2 with `squares`, for each k < count. Returns null if
 * allocation fails. */
static Root *make_roots(int64_t count, int64_t period, bool squares) {
  const RootTables tables = make_root_tables(period);
  Root *roots = tables.fine ? calloc(count, sizeof *roots) : nullptr;
  for (int64_t k = 0; roots && k < count; k++)
    roots[k] = get_root(tables, squares ? k * k % period : k);
  free(tables.fine);
  return roots;
}

/* Returns false if a prime factor exceeds MAX_RADIX. The last stage needs no twiddle factors, so it
 * gets radix 8 where possible. */
static bool factorize(Transform *transform) {
  int64_t cofactor = transform->length;
  int count = 0;
  memset(transform->radices, 0, sizeof transform->radices);
  for (int radix = MAX_RADIX; radix > 1; radix -= 2) {
    bool prime = cofactor % radix == 0;
    for (int factor = 3; prime && factor < radix; factor += 2) prime = radix % factor != 0;
    for (; prime && cofactor % radix == 0; cofactor /= radix) transform->radices[count++] = radix;
  }
  if (cofactor & (cofactor - 1)) return false;
  while (cofactor > 1) {
    const int twos = __builtin_ctzll(cofactor), radix = twos == 1 ? 2 : twos % 3 ? 4 : 8;
    transform->radices[count++] = radix;
    cofactor /= radix;
  }
  if (count == 0) transform->radices[0] = 1;
  return true;
}

/* Computes the transform of the conjugate chirp, arranged for a circular convolution and divided by
 * its length. */
static bool make_filter(Transform *transform, Root *chirp) {
  const int64_t length = transform->length;
  ComplexLanes *taps = aligned_alloc(sizeof(ComplexLanes), 2 * length * sizeof(ComplexLanes));
  transform->filter = taps ? calloc(length, sizeof(Root)) : nullptr;
  if (transform->filter) {
    memset(taps, 0, length * sizeof *taps);
    for (int64_t n = 0; n < transform->point_count; n++)
      taps[n] = taps[n ? length - n : 0] = conjugate(broadcast_root(chirp[n]));
    const ComplexLanes *spectrum = taps + length;
    VARIANT(km_run_fft_stages)(transform, taps + length, taps);
    for (int64_t k = 0; k < length; k++)
      transform->filter[k] =
          (Root){spectrum[k].re[0] / (Real)length, spectrum[k].im[0] / (Real)length};
  }
  free(taps);
  return transform->filter != nullptr;
}

static bool make_transform(Transform *transform, int64_t point_count) {
  transform->point_count = transform->length = point_count;
  const bool direct = factorize(transform);
  if (!direct) {
    for (transform->length = 4; transform->length < 2 * point_count;) transform->length *= 2;
    if (transform->length / 4 * 3 >= 2 * point_count) transform->length = transform->length / 4 * 3;
    factorize(transform);
  }
  transform->roots = make_roots(transform->length, transform->length, false);
  if (direct || !transform->roots) return transform->roots != nullptr;
  Root *chirp = make_roots(point_count, 2 * point_count, true);
  const bool has_filter = chirp && make_filter(transform, chirp);
  transform->chirp = chirp;
  return has_filter;
}

static bool make_twiddles(Plan *plan) {
  const int64_t count = plan->per_lane.point_count;
  const RootTables tables = make_root_tables(plan->complex_count);
  plan->twiddles =
      tables.fine ? aligned_alloc(sizeof(ComplexLanes), count * sizeof(ComplexLanes)) : nullptr;
  for (int64_t k = 0; plan->twiddles && k < count; k++) {
    for (int l = 0; l < LANES; l++) {
      const Root w = get_root(tables, k * l);
      plan->twiddles[k].re[l] = w.re;
      plan->twiddles[k].im[l] = w.im;
    }
  }
  free(tables.fine);
  return plan->twiddles != nullptr;
}

static bool make_real_twiddles(Plan *plan) {
  const int64_t count = plan->complex_count / 2 + (plan->splits_row ? LANES : 1);
  const RootTables tables = make_root_tables(2 * plan->complex_count);
  plan->cosines = tables.fine ? calloc(2 * count, sizeof(Real)) : nullptr;
  plan->sines = plan->cosines ? plan->cosines + count : nullptr;
  for (int64_t k = 0; plan->cosines && k < count; k++) {
    const Root w = get_root(tables, k);
    plan->cosines[k] = w.re;
    plan->sines[k] = w.im;
  }
  free(tables.fine);
  return plan->cosines != nullptr;
}

static void free_plan(Plan *plan) {
  if (!plan) return;
  void *const tables[] = {plan->per_lane.roots,   plan->per_lane.chirp, plan->per_lane.filter,
                          plan->cross_lane.roots, plan->twiddles,       plan->cosines};
  for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) free(tables[i]);
  free(plan);
}

/* A small plan is cached in a slot that depends on the thread and the size. Larger plans share the
 * last slot, and the largest are not cached. */
constexpr int SLOT_COUNT = 61;
constexpr int MAX_SMALL_PLAN_SIZE = 4096;
constexpr int MAX_CACHED_PLAN_SIZE = 1 << 18;
static _Atomic(Plan *) cached_plans[SLOT_COUNT + 1];

static _Atomic(Plan *) *get_cache_slot(int64_t complex_count, bool real, bool splits_row) {
  static atomic_uint thread_count;
  static thread_local unsigned thread_id;
  if (!thread_id) thread_id = ++thread_count;
  const unsigned key = 4 * (unsigned)complex_count + 2 * real + splits_row;
  return &cached_plans[complex_count > MAX_SMALL_PLAN_SIZE ? SLOT_COUNT
                                                           : (thread_id + 17 * key) % SLOT_COUNT];
}

Plan *VARIANT(km_acquire_fft_plan)(int64_t complex_count, bool real, bool splits_row) {
  Plan *plan = atomic_exchange(get_cache_slot(complex_count, real, splits_row), nullptr);
  if (plan && plan->complex_count == complex_count && plan->real == real &&
      plan->splits_row == splits_row)
    return plan;
  free_plan(plan);
  plan = calloc(1, sizeof *plan);
  if (!plan) return nullptr;
  *plan = (Plan){complex_count, real, splits_row};
  if (make_transform(&plan->per_lane, splits_row ? complex_count / LANES : complex_count) &&
      (!real || make_real_twiddles(plan)) &&
      (!splits_row || (make_transform(&plan->cross_lane, LANES) && make_twiddles(plan)))) {
    return plan;
  }
  free_plan(plan);
  return nullptr;
}

void VARIANT(km_release_fft_plan)(Plan *plan) {
  if (plan->complex_count <= MAX_CACHED_PLAN_SIZE)
    plan = atomic_exchange(get_cache_slot(plan->complex_count, plan->real, plan->splits_row), plan);
  free_plan(plan);
}
