/* The scalar steps of a reduction, generated from the table in core/reduce_list.h. `op` is a
 * constant in every kernel, so each switch folds away.
 *
 * A kernel finds the maximum key of a chunk, if the merge rule has one, and derives the pivot from
 * it. It then sums the chunk's terms, merges the accumulators of all chunks of a slice, and
 * computes the results. Long sums are kept in double. */
#ifndef KM_MATRIX_FORMULAS_REDUCE_H
#define KM_MATRIX_FORMULAS_REDUCE_H

#include "matrix/core/reduce.h"
#include "matrix/formulas/convert.h"
#include "matrix/formulas/maths.h"

/* Traits */

#ifdef __CUDACC__
#define KM_TRAIT static constexpr __host__ __device__
#else
#define KM_TRAIT KM_FORMULA
#endif

typedef struct ReduceTraits {
  int axes, flags, input_count, sum_count;
  KmMergeRule merge_rule;
  int cost;
  bool has_max, emits;
} ReduceTraits;

/* The table's column labels. EMIT has several meanings, so each of its users defines it. */
#define TRAITS(input_count, sum_count, rule, cost) \
  input_count, sum_count, rule, cost,              \
      (rule) == KM_MERGE_SQUARES ? KM_BITS == 64   \
                                 : (rule) != KM_MERGE_SUM && (rule) != KM_MERGE_SHIFTED
#define KEY(expression) (expression)
#define TERM(expression) (expression)
#define RESULT(expression) (expression)
#define NONE 0

/* NOLINTBEGIN(bugprone-branch-clone,misc-redundant-expression): rows of the table may be alike */
KM_TRAIT ReduceTraits reduce_get_traits(KmReduceOp op) {
  switch (op) {
#define EMIT(factors, element) true
#define X(name, axes, flags, traits, key, term, result, emit) \
  case KM_REDUCE_##name: {                                    \
    const ReduceTraits row = {axes, flags, traits, emit};     \
    return row;                                               \
  }
    KM_REDUCTIONS(X)
#undef X
#undef EMIT
  }
  __builtin_unreachable();
}

KM_TRAIT bool reduce_has_flag(KmReduceOp op, KmReduceFlag flag) {
  return (reduce_get_traits(op).flags & flag) != 0;
}

KM_TRAIT bool reduce_has_rule(KmReduceOp op, KmMergeRule rule) {
  return reduce_get_traits(op).merge_rule == rule;
}

/* Accumulation */

#define NO_INDEX 0x1p62

typedef struct Accumulator {
  Real max_key; /* for KM_MERGE_SHIFTED, the column's first element */
  double sums[2];
} Accumulator;

KM_FORMULA Accumulator reduce_make_empty(KmReduceOp op) {
  const Accumulator empty = {-REAL_INF, {reduce_has_rule(op, KM_MERGE_ARG_MAX) ? NO_INDEX : 0, 0}};
  return empty;
}

KM_FORMULA Real reduce_compute_key(KmReduceOp op, Real a, Real b) {
  switch (op) {
#define X(name, axes, flags, traits, key, ...) \
  case KM_REDUCE_##name: return key;
    KM_REDUCTIONS(X)
#undef X
  }
  __builtin_unreachable();
}

/* If the reduction has sums, they propagate a NaN, and the maximum ignores it. */
KM_FORMULA Real reduce_update_max(KmReduceOp op, Real max_key, Real key) {
  if (reduce_has_rule(op, KM_MERGE_MAX)) return (key > max_key) | real_is_nan(key) ? key : max_key;
#ifdef __CUDACC__
  return KM_LIBM(fmax)(max_key, key);
#else
  return key > max_key ? key : max_key;
#endif
}

KM_FORMULA Real reduce_compute_pivot(KmReduceOp op, Real max_key) {
  switch (reduce_get_traits(op).merge_rule) {
    case KM_MERGE_SHIFTED: return real_is_finite(max_key) ? max_key : 0;
    case KM_MERGE_ARG_MAX:
    case KM_MERGE_EXPONENTIAL: return max_key;
    case KM_MERGE_POWER: return max_key > 0 && max_key < REAL_INF ? max_key : 1;
#if KM_BITS == 64
    case KM_MERGE_SQUARES: /* The power of two that scales max_key to about 1. */
      return real_from_bits((2046 - km_clamp(real_bits(max_key) >> 52, 1, 2045)) << 52);
#endif
    default: return 1;
  }
}

/* a - pivot, except that equal infinities give 0. */
KM_FORMULA Real subtract_pivot(Real a, Real pivot) { return a == pivot ? 0 : a - pivot; }
KM_FORMULA Real exp_shifted(Real a, Real pivot) {
#if defined(__CUDACC__) && defined(KM_STORES_HALVES)
  /* 16-bit inputs need twice the arithmetic per byte. This error is far below their precision. */
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(subtract_pivot(a, pivot) * (float)M_LOG2E));
  return y;
#else
  return real_exp_nonpositive(subtract_pivot(a, pivot));
#endif
}
#define GENERIC_ABS(z) ((z) < 0 ? -(z) : (z))

/* Defines `function`, which computes in the type Term what a and b add to sums[i]. */
#define DEFINE_TERM_FUNCTION(function, Term)                                                   \
  KM_FORMULA Term function(KmReduceOp op, int i, Real a, Real b, Real pivot, Real p, Real q) { \
    const Term x = a, y = b, scale = KM_BITS == 64 ? pivot : 1, scaled_x = x * scale;          \
    switch (op) { KM_REDUCTIONS(TERM_CASE) }                                                   \
    __builtin_unreachable();                                                                   \
  }
#define TERM_CASE(name, axes, flags, traits, key, term, ...) \
  case KM_REDUCE_##name: return term;

DEFINE_TERM_FUNCTION(reduce_compute_term, double)

/* Merging */

/* Returns partial.sums[i] relative to the pivot of max_key, which is at least partial.max_key. */
KM_FORMULA double reduce_rescale_sum(KmReduceOp op, int i, Accumulator partial, Real max_key,
                                     Real p) {
  const double sum = partial.sums[i];
  if (!reduce_get_traits(op).has_max || partial.max_key == max_key) return sum;
  if (reduce_has_rule(op, KM_MERGE_ARG_MAX)) return NO_INDEX;
  if (sum == 0) return 0;
  const double from = reduce_compute_pivot(op, partial.max_key),
               to = reduce_compute_pivot(op, max_key);
  if (reduce_has_rule(op, KM_MERGE_EXPONENTIAL)) return sum * exp(from - to);
  if (reduce_has_rule(op, KM_MERGE_POWER)) return sum * pow(from / to, (double)p);
  return sum * (to / from) * (reduce_has_flag(op, KM_LINEAR_SECOND_TERM) && i ? 1 : to / from);
}

/* x and y are relative to the same pivot. */
KM_FORMULA double reduce_merge_sums(KmReduceOp op, double x, double y) {
  return reduce_has_rule(op, KM_MERGE_ARG_MAX) ? (x < y ? x : y) : x + y;
}

KM_FORMULA Accumulator reduce_merge_accumulators(KmReduceOp op, Accumulator x, Accumulator y,
                                                 Real p) {
  Accumulator merged = x;
  if (reduce_get_traits(op).has_max) merged.max_key = reduce_update_max(op, x.max_key, y.max_key);
  for (int i = 0; i < reduce_get_traits(op).sum_count; i++) {
    merged.sums[i] = reduce_merge_sums(op, reduce_rescale_sum(op, i, x, merged.max_key, p),
                                       reduce_rescale_sum(op, i, y, merged.max_key, p));
  }
  return merged;
}

/* Results */

/* A row's root mean square divided by the target, args->p. */
KM_FORMULA double compute_relative_rms(KmReduceOp op, Accumulator total, const KmReduceArgs *args) {
  return sqrt(total.sums[0] / (args->cols * args->p * args->p)) /
         reduce_compute_pivot(op, total.max_key);
}

#define MIN_RELATIVE_RMS 0x1p-33
KM_FORMULA double floor_rms(double rms) { return rms < MIN_RELATIVE_RMS ? MIN_RELATIVE_RMS : rms; }

KM_FORMULA Real compute_log_sum(Accumulator total) { return real_log1p((Real)(total.sums[0] - 1)); }

/* The mean for i = 0, and the variance for i = 1. */
KM_FORMULA double compute_moment(int i, Accumulator total, double pivot, const KmReduceArgs *args) {
  const double mean = total.sums[0] / args->rows,
               variance = total.sums[1] / args->rows - mean * mean;
  return i ? (variance < 0 ? 0 : variance) : pivot + mean;
}

KM_FORMULA double reduce_compute_result(KmReduceOp op, int i, Accumulator total,
                                        const KmReduceArgs *args) {
  const Real max_key = total.max_key;
  const double pivot = reduce_compute_pivot(op, max_key), *sums = total.sums;
  switch (op) {
#define X(name, axes, flags, traits, key, term, result, emit) \
  case KM_REDUCE_##name: return result;
    KM_REDUCTIONS(X)
#undef X
  }
  __builtin_unreachable();
}

KM_FORMULA void reduce_store_result(const KmReduceArgs *args, int i, int64_t offset, double value) {
  void *out = args->out[i].data;
  value *= args->alpha;
  if (args->out_dtype[i] == KM_F32) {
    float *element = (float *)out + offset;
    *element = (float)(args->beta == 0 ? value : value + args->beta * *element);
  } else if (args->out_dtype[i] == KM_F64) {
    double *element = (double *)out + offset;
    *element = args->beta == 0 ? value : value + args->beta * *element;
  } else if (args->out_dtype[i] == KM_I32) {
    ((int32_t *)out)[offset] = (int32_t)value;
  } else {
    const KmDtype dtype = args->out_dtype[i] == KM_F16 ? KM_F16 : KM_BF16;
    if (args->beta != 0) value += args->beta * km_load_element(out, dtype, offset);
    km_store_element(out, dtype, offset, (Real)value);
  }
}

/* Stores the results of the slice at (row, group). A column counts as a group of row 0. */
KM_FORMULA void reduce_finalize_slice(KmReduceOp op, const KmReduceArgs *args, int64_t row,
                                      int64_t group, Accumulator total) {
  if (args->out[0].data) {
    reduce_store_result(args, 0, row * args->out[0].stride + group,
                        reduce_compute_result(op, 0, total, args));
  }
  if (reduce_get_traits(op).sum_count > 1 && args->out[1].data) {
    reduce_store_result(args, 1, row * args->out[1].stride + group,
                        reduce_compute_result(op, 1, total, args));
  }
}

/* Emitted elements */

/* The two values of a slice from which its emitted elements are computed. */
typedef struct EmitFactors {
  Real u, v;
} EmitFactors;

KM_FORMULA EmitFactors make_factors(Accumulator total, double u) {
  const EmitFactors factors = {(Real)u, total.max_key};
  return factors;
}

/* u becomes NaN if the slice has only -inf, or several +inf. */
KM_FORMULA EmitFactors make_softmax_factors(Accumulator total, Real u) {
  const bool is_undefined =
      (total.max_key == -REAL_INF) | ((total.max_key == REAL_INF) & ((Real)total.sums[0] > 1));
  const EmitFactors factors = {u + (is_undefined ? REAL_NAN : 0), total.max_key};
  return factors;
}

/* `extra` is the derivative with respect to the row's log standard deviation. */
KM_FORMULA EmitFactors make_diff_normalize_factors(KmReduceOp op, Accumulator total,
                                                   const KmReduceArgs *args, Real extra) {
  const double rms = compute_relative_rms(op, total, args), u = 1 / floor_rms(rms);
  EmitFactors factors = {(Real)u, 0};
  const double projection = u / reduce_compute_pivot(op, total.max_key) * total.sums[1];
  factors.v =
      rms < MIN_RELATIVE_RMS ? 0 : (Real)((extra - projection) / (args->cols * args->p * args->p));
  return factors;
}

KM_FORMULA Real reduce_load_extra(KmReduceOp op, const KmReduceArgs *args, int64_t row) {
  if (!reduce_has_flag(op, KM_B_MAY_HAVE_EXTRA) || !args->has_extra_column) return 0;
  const int64_t offset = row * args->in[1].stride + args->cols;
#ifdef KM_STORES_HALVES
  return km_decode_half(((const uint16_t *)args->in[1].data)[offset], args->dtype);
#else
  return ((const Real *)args->in[1].data)[offset];
#endif
}

KM_FORMULA EmitFactors reduce_compute_factors(KmReduceOp op, Accumulator total,
                                              const KmReduceArgs *args, Real extra) {
  const double *sums = total.sums;
  EmitFactors computed = {0, 0};
  switch (op) {
#define EMIT(factors, element) computed = (factors)
#define X(name, axes, flags, traits, key, term, result, emit) \
  case KM_REDUCE_##name: (void)(emit); break;
    KM_REDUCTIONS(X)
#undef X
#undef EMIT
  }
  return computed;
}

KM_FORMULA Real reduce_emit_element(KmReduceOp op, Real a, Real b, EmitFactors factors) {
  const Real u = factors.u, v = factors.v;
  switch (op) {
#define EMIT(factors, element) (element)
#define X(name, axes, flags, traits, key, term, result, emit) \
  case KM_REDUCE_##name: return emit;
    KM_REDUCTIONS(X)
#undef X
#undef EMIT
  }
  __builtin_unreachable();
}
/* NOLINTEND(bugprone-branch-clone,misc-redundant-expression) */

#endif
