/* The passes that the CPU's reductions make over a tile of elements. Terms are first summed in
 * lanes of Real, which are added to double sums before a lane has many terms. */
#ifndef KM_MATRIX_CPU_REDUCE_SCAN_H
#define KM_MATRIX_CPU_REDUCE_SCAN_H

#include "matrix/formulas/lanes.h"
#include "matrix/formulas/map.h"
#include "matrix/formulas/reduce.h"

/* NOLINTNEXTLINE(bugprone-branch-clone): rows of the table may be alike */
DEFINE_TERM_FUNCTION(compute_real_term, Real)

/* The maximum number of elements that are summed in Real before the sums are added to doubles. */
constexpr int CHUNK_SIZE = 64 * LANES;

/* Several complete rows, or a range of one row. */
typedef struct Tile {
  const KmReduceArgs *args;
  int64_t r, rows, c, cols;
} Tile;

typedef struct LanePair {
  Lanes a, b;
} LanePair;

KM_INLINE Real *get_element_pointer(KmRows rows, int64_t r, int64_t c) {
  return (Real *)rows.data + r * rows.stride + c;
}

KM_INLINE LanePair load_pair(KmReduceOp op, const KmRows in[2], int64_t r, int64_t c, int n) {
  LanePair x = {lanes_load(get_element_pointer(in[0], r, c), n)};
  if (reduce_has_flag(op, KM_B_PER_ROW)) {
    x.b = lanes_broadcast(*get_element_pointer(in[1], r, 0));
  } else if (reduce_get_traits(op).input_count > 1) {
    x.b = lanes_load(get_element_pointer(in[1], r, c), n);
  }
  return x;
}

/* Runs BODY(k, r, c, n) on each vector of n <= LANES elements of the tile. k cycles through
 * chain_count constants, so that BODY can keep independent dependency chains. */
#define EACH_VECTOR(tile, chain_count, BODY)                                                    \
  for (int64_t r = (tile).r; r < (tile).r + (tile).rows; r++) {                                 \
    int64_t c = (tile).c;                                                                       \
    const int64_t end = c + (tile).cols;                                                        \
    for (; (chain_count) > 1 && c + (chain_count) * LANES <= end; c += (chain_count) * LANES) { \
      _Pragma("GCC unroll 4") for (int k = 0; k < (chain_count); k++)                           \
          BODY(k, r, c + k * LANES, LANES);                                                     \
    }                                                                                           \
    _Pragma("GCC unroll 1") for (; c + LANES <= end; c += LANES) BODY(0, r, c, LANES);          \
    if (c < end) BODY((chain_count) - 1, r, c, end - c);                                        \
  }

KM_INLINE Lanes pad_lanes(Lanes x, int n, Real padding) {
  return __builtin_constant_p(n) && n == LANES
             ? x
             : lanes_select(lanes_mask_first(n), x, lanes_broadcast(padding));
}

KM_INLINE Lanes compute_keys(KmReduceOp op, LanePair x) {
  const Lanes a = x.a, b = x.b;
  Lanes keys;
  EACH_LANE (l) keys[l] = reduce_compute_key(op, a[l], b[l]);
  return keys;
}

/* The lane-wise maximum of two keys if is_max is set, and otherwise their sum. */
KM_INLINE Lanes combine_lanes(KmReduceOp op, bool is_max, Lanes x, Lanes y) {
  if (!is_max) return x + y;
  Lanes maxima;
  EACH_LANE (l) maxima[l] = reduce_update_max(op, x[l], y[l]);
  return maxima;
}

/* Lane i of the result combines all lanes of x[i]. Overwrites x. */
KM_INLINE Lanes reduce_registers(KmReduceOp op, bool is_max, Lanes x[LANES]) {
#pragma GCC unroll 4
  for (int i = 0; i < LANES; i += QUAD) {
    lanes_transpose_quads(x + i);
    x[i] = combine_lanes(op, is_max, x[i], x[i + 1]);
#if QUAD == 4
    x[i] = combine_lanes(op, is_max, x[i], combine_lanes(op, is_max, x[i + 2], x[i + 3]));
#endif
  }
#pragma GCC unroll 4
  for (int distance = QUAD; distance < LANES; distance *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < LANES; i += 2 * distance) {
      lanes_exchange(&x[i], &x[i + distance], distance);
      x[i] = combine_lanes(op, is_max, x[i], x[i + distance]);
    }
  }
  return x[0];
}

KM_INLINE Real reduce_register(KmReduceOp op, bool is_max, Lanes x) {
#pragma GCC unroll 4
  for (int distance = 1; distance < LANES; distance *= 2) {
    Lanes y = x;
    lanes_exchange(&x, &y, distance);
    x = combine_lanes(op, is_max, x, y);
  }
  return x[0];
}

KM_INLINE Lanes scan_max_keys(KmReduceOp op, Tile tile) {
  const KmRows in[2] = {tile.args->in[0], tile.args->in[1]};
  const Lanes lowest = lanes_broadcast(-REAL_INF);
  Lanes max_keys[4] = {lowest, lowest, lowest, lowest};
#define BODY(k, r, c, n)                   \
  max_keys[k] =                            \
      combine_lanes(op, true, max_keys[k], \
                    pad_lanes(compute_keys(op, load_pair(op, in, r, c, n)), n, -REAL_INF))
  EACH_VECTOR(tile, 4, BODY)
#undef BODY
  return combine_lanes(op, true, combine_lanes(op, true, max_keys[0], max_keys[1]),
                       combine_lanes(op, true, max_keys[2], max_keys[3]));
}

/* The first column of a one-row tile whose key equals max_key, or NO_INDEX. */
KM_INLINE double find_key_index(KmReduceOp op, Tile tile, Real max_key) {
  for (int64_t c = tile.c; c < tile.c + tile.cols; c += 2 * LANES) {
    uint32_t matches = 0;
#pragma GCC unroll 2
    for (int k = 0; k < 2 * LANES; k += LANES) {
      const int n = km_clamp(tile.c + tile.cols - c - k, 0, LANES);
      const Lanes keys = compute_keys(op, load_pair(op, tile.args->in, tile.r, c + k, n));
      matches |= (lanes_compare_equal(keys, lanes_broadcast(max_key)) & ((1U << n) - 1)) << k;
    }
    if (matches) return (double)(c + __builtin_ctz(matches));
  }
  return NO_INDEX;
}

/* Returns the terms of sums[0] in `a` and those of sums[1] in `b`. */
KM_INLINE LanePair compute_terms(KmReduceOp op, LanePair x, Lanes pivots, Real p, Real q) {
  const Lanes a = x.a, b = x.b;
  Lanes first, second;
  EACH_LANE (l) {
    first[l] = compute_real_term(op, 0, a[l], b[l], pivots[l], p, q);
    second[l] = compute_real_term(op, 1, a[l], b[l], pivots[l], p, q);
  }
  return (LanePair){first, second};
}

KM_INLINE Lanes clamp_lanes(Lanes a, Real low, Real high) {
  Lanes y;
  EACH_LANE (l) y[l] = map_ceiling(map_floor(a[l], 0, 0, 0, low, 0), 0, 0, 0, high, 0);
  return y;
}

/* Returns both lane-wise sums of at most CHUNK_SIZE elements. With keeps_terms, args->emitted
 * receives the terms of sums[0] or, for KM_MAY_CLAMP, the clamped elements. */
KM_INLINE LanePair scan_sums(KmReduceOp op, Tile tile, Real pivot, bool keeps_terms) {
  const KmRows in[2] = {tile.args->in[0], tile.args->in[1]}, emitted = tile.args->emitted;
  const Real p = (Real)tile.args->p, q = (Real)tile.args->q;
  const int chain_count = reduce_get_traits(op).cost < 4 ? 4 : 1;
  LanePair sums[4] = {0};
#define BODY(k, r, c, n)                                                                       \
  do {                                                                                         \
    const LanePair x = load_pair(op, in, r, c, n),                                             \
                   terms = compute_terms(op, x, lanes_broadcast(pivot), p, q);                 \
    const Lanes stored = reduce_has_flag(op, KM_MAY_CLAMP) ? clamp_lanes(x.a, p, q) : terms.a; \
    if (keeps_terms) lanes_store(get_element_pointer(emitted, r, c), stored, n);               \
    sums[k].a += pad_lanes(terms.a, n, 0);                                                     \
    sums[k].b += pad_lanes(terms.b, n, 0);                                                     \
  } while (0)
  EACH_VECTOR(tile, chain_count, BODY)
#undef BODY
  if (chain_count == 1) return sums[0];
  return (LanePair){(sums[0].a + sums[1].a) + (sums[2].a + sums[3].a),
                    (sums[0].b + sums[1].b) + (sums[2].b + sums[3].b)};
}

/* Whether the terms may be computed and first summed in Real. A double output needs double terms.
 */
KM_INLINE bool allows_real_terms(KmReduceOp op, const KmReduceArgs *args) {
  if (KM_BITS == 64 || reduce_has_rule(op, KM_MERGE_EXPONENTIAL)) return true;
  return !reduce_has_flag(op, KM_DOUBLE_TERMS) &&
         (args->allows_float_terms || !args->out[0].data || args->out_dtype[0] != KM_F64);
}

/* Whether a sum of Real terms shows that none overflowed and that any underflow was negligible. If
 * not, the caller sums the tile again in double. */
KM_INLINE bool is_sum_accurate(KmReduceOp op, Real sum) {
  if (KM_BITS == 64 || reduce_has_rule(op, KM_MERGE_EXPONENTIAL) ||
      reduce_has_rule(op, KM_MERGE_POWER))
    return true;
  return real_is_finite(sum) &
         (!reduce_has_flag(op, KM_PRODUCT_TERMS) | (real_abs(sum) > REAL(0x1p-90)));
}

/* Bit l is set if l < n and sums[l] fails is_sum_accurate. */
KM_INLINE unsigned find_inaccurate_lanes(KmReduceOp op, const double sums[LANES], int n) {
  Lanes is_accurate;
  EACH_LANE (l) is_accurate[l] = is_sum_accurate(op, (Real)sums[l]) ? 1 : 0;
  return lanes_compare_equal(is_accurate, lanes_broadcast(0)) & ((1U << n) - 1);
}

KM_INLINE void scan_double_sums(KmReduceOp op, Tile tile, Accumulator *partial) {
  constexpr int CHAIN_COUNT = 16;
  const Real p = (Real)tile.args->p, q = (Real)tile.args->q,
             pivot = reduce_compute_pivot(op, partial->max_key);
  const bool has_two_sums = reduce_get_traits(op).sum_count > 1;
  double first[CHAIN_COUNT] = {0}, second[CHAIN_COUNT] = {0}, totals[2] = {0};
  for (int64_t r = tile.r; r < tile.r + tile.rows; r++) {
    const Real *a = get_element_pointer(tile.args->in[0], r, tile.c);
    const Real *b = reduce_get_traits(op).input_count > 1
                        ? get_element_pointer(tile.args->in[1], r, tile.c)
                        : a;
    int64_t c = 0;
    for (; c + CHAIN_COUNT <= tile.cols; c += CHAIN_COUNT) {
#pragma omp simd
      for (int l = 0; l < CHAIN_COUNT; l++) {
        first[l] += reduce_compute_term(op, 0, a[c + l], b[c + l], pivot, p, q);
        if (has_two_sums) second[l] += reduce_compute_term(op, 1, a[c + l], b[c + l], pivot, p, q);
      }
    }
#pragma GCC unroll 1
    for (; c < tile.cols; c++) {
      totals[0] += reduce_compute_term(op, 0, a[c], b[c], pivot, p, q);
      if (has_two_sums) totals[1] += reduce_compute_term(op, 1, a[c], b[c], pivot, p, q);
    }
  }
  for (int l = 0; tile.cols >= CHAIN_COUNT && l < CHAIN_COUNT / 4; l++) {
    totals[0] += (first[l] + first[l + 4]) + (first[l + 8] + first[l + 12]);
    totals[1] += (second[l] + second[l + 4]) + (second[l + 8] + second[l + 12]);
  }
  partial->sums[0] = totals[0];
  partial->sums[1] = totals[1];
}

[[gnu::noinline, maybe_unused]] static void store_strided_results(const KmReduceArgs *args,
                                                                  int sum_index, int64_t offset,
                                                                  int64_t stride,
                                                                  const double *values, int count) {
  if (args->out_dtype[sum_index] == KM_I32) {
    int32_t *out = (int32_t *)args->out[sum_index].data + offset;
    for (int i = 0; i < count; i++) out[i * stride] = (int32_t)values[i];
    return;
  }
  for (int i = 0; i < count; i++)
    reduce_store_result(args, sum_index, offset + i * stride, values[i]);
}

/* reduce_store_result for `count` values, whose destinations are `stride` elements apart. */
KM_INLINE void store_results(const KmReduceArgs *args, int sum_index, int64_t offset,
                             int64_t stride, const double values[LANES], int count) {
  if (KM_BITS == 32 && args->out_dtype[sum_index] == KM_F64 && stride == 1 && args->beta == 0 &&
      count == LANES) {
    const double alpha = args->alpha;
    double *out = (double *)args->out[sum_index].data + offset;
    EACH_LANE (l) out[l] = alpha * values[l];
    return;
  }
  if (args->out_dtype[sum_index] != REAL_DTYPE || stride != 1) {
    store_strided_results(args, sum_index, offset, stride, values, count);
    return;
  }
  const double alpha = args->alpha, beta = args->beta;
  Real *out = (Real *)args->out[sum_index].data + offset;
  const Lanes old = beta == 0 ? lanes_broadcast(REAL(-0.0)) : lanes_load(out, count);
  Lanes y;
  EACH_LANE (l) y[l] = (Real)(alpha * values[l] + beta * old[l]);
  lanes_store(out, y, count);
}

KM_INLINE void emit_lanes(KmReduceOp op, Real *dst, LanePair x, int n, EmitFactors factors,
                          bool has_kept_terms, bool accumulates) {
  const Lanes a = x.a, b = x.b;
  Lanes y;
  if (has_kept_terms) {
    y = lanes_load(dst, n) * factors.u;
  } else {
    EACH_LANE (l) y[l] = reduce_emit_element(op, a[l], b[l], factors);
  }
  lanes_store(dst, accumulates ? y + lanes_load(dst, n) : y, n);
}

/* With has_kept_terms, args->emitted already contains the terms, which only need scaling. */
KM_INLINE void emit_tile(KmReduceOp op, Tile tile, EmitFactors factors, bool has_kept_terms) {
  const KmRows in[2] = {tile.args->in[0], tile.args->in[1]}, emitted = tile.args->emitted;
  const bool accumulates = reduce_has_flag(op, KM_MAY_ACCUMULATE) && tile.args->accumulates;
#define BODY(k, r, c, n)                                                                     \
  emit_lanes(op, get_element_pointer(emitted, r, c), load_pair(op, in, r, c, n), n, factors, \
             has_kept_terms, accumulates)
  EACH_VECTOR(tile, 1, BODY)
#undef BODY
}

#endif
