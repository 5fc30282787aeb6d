/* The definition of every reduction. Only formulas/reduce.h expands a row's expressions, and it
 * defines the functions that they call. */
#ifndef KM_MATRIX_CORE_REDUCE_LIST_H
#define KM_MATRIX_CORE_REDUCE_LIST_H

/* What one reduction slice is: a row, a column or all elements. */
typedef enum KmAxis { KM_AXIS_ROW = 1, KM_AXIS_COLUMN = 2, KM_AXIS_ALL = 4 } KmAxis;

/* How the accumulators of two chunks of a slice merge. Most rules track the maximum key, and derive
 * from it a pivot on which the terms depend. They rescale both sums to the larger key's pivot. */
typedef enum KmMergeRule {
  KM_MERGE_SUM,         /* There is no key, and the sums add. */
  KM_MERGE_SHIFTED,     /* The same, but the pivot is the column's first element. */
  KM_MERGE_MAX,         /* There is no sum, and a NaN key propagates. */
  KM_MERGE_ARG_MAX,     /* sums[0] is the first index of the maximum key, or NO_INDEX. */
  KM_MERGE_EXPONENTIAL, /* The terms are exp(key - pivot). */
  KM_MERGE_POWER,       /* The terms are (key / pivot)^p. */
  /* The terms are quadratic in `scale`, a power of two that prevents overflow and underflow. For
   * f32 it is 1 and there is no key, because the square of a float fits in a double. */
  KM_MERGE_SQUARES,
} KmMergeRule;

/* Properties that select code in the kernels. */
typedef enum KmReduceFlag {
  KM_PRODUCT_TERMS = 1 << 0,      /* The terms are products, which can underflow. */
  KM_DOUBLE_TERMS = 1 << 1,       /* The terms are never computed in float. */
  KM_LINEAR_SECOND_TERM = 1 << 2, /* The second term is linear in `scale`. */
  KM_TRIES_UNSCALED = 1 << 3,     /* The CPU first tries a long slice with scale = 1. */
  KM_B_PER_ROW = 1 << 4,          /* b has one element in each row. */
  KM_B_IDENTITY = 1 << 5,         /* b is the identity matrix, and the backend supplies it. */
  KM_B_MAY_BROADCAST = 1 << 6,    /* b often has stride 0, for which the CPU has its own loop. */
  /* b may be stored transposed. Needs KM_MERGE_SUM, and terms that are symmetric in a and b. */
  KM_B_MAY_TRANSPOSE = 1 << 7,
  KM_B_MAY_HAVE_EXTRA = 1 << 8, /* args->has_extra_column applies. */
  KM_EMITS_TERMS = 1 << 9,      /* The emitted element is term * u, so kernels keep the terms. */
  KM_MAY_ACCUMULATE = 1 << 10,  /* args->accumulates applies. */
  KM_MAY_CLAMP = 1 << 11,       /* See KmReduceProperties.clamps_while_counting. */
} KmReduceFlag;

/* X(name, axes, flags, TRAITS, KEY, TERM, RESULT, EMIT), with NONE for an unused column:
 *
 * TRAITS(input count, sum count, merge rule, CPU cost in copies of one element)
 * KEY(e)     The value whose maximum is tracked, from the elements a and b.
 * TERM(e)    What the elements add to sums[i]. It may use a, b, pivot, scale and the parameters p
 *            and q. x and y are a and b in the precision of the term, and scaled_x is x * scale.
 * RESULT(e)  Result i of a slice, from sums, max_key, pivot, args and the accumulator `total`.
 * EMIT(f, e) f computes the slice's factors u and v, from sums, total, args and `extra`. e is the
 *            element of args->emitted, from a, b, u and v.
 *
 * KM_AXIS_COLUMN supports only KM_MERGE_SUM and KM_MERGE_SHIFTED, without p, q or EMIT. KM_AXIS_ROW
 * stores only result 0. There, a single KM_MERGE_SUM term must not use p or q, and must be 0 for
 * a = b = 0, because the CPU pads rows with zeros. */
// clang-format off
#define KM_REDUCTIONS(X) \
  X(sum, KM_AXIS_ROW | KM_AXIS_COLUMN | KM_AXIS_ALL, 0, TRAITS(1, 1, KM_MERGE_SUM, 1), \
    NONE, TERM(x), RESULT(sums[i]), NONE) \
  X(squares, KM_AXIS_ROW | KM_AXIS_COLUMN, KM_PRODUCT_TERMS, TRAITS(1, 1, KM_MERGE_SUM, 1), \
    NONE, TERM(x * x), RESULT(sums[i]), NONE) \
  X(dot, KM_AXIS_ROW | KM_AXIS_COLUMN | KM_AXIS_ALL, \
    KM_PRODUCT_TERMS | KM_B_MAY_BROADCAST | KM_B_MAY_TRANSPOSE, TRAITS(2, 1, KM_MERGE_SUM, 2), \
    NONE, TERM(x * y), RESULT(sums[i]), NONE) \
  X(weighted_sum, KM_AXIS_COLUMN, KM_PRODUCT_TERMS | KM_B_PER_ROW, TRAITS(2, 1, KM_MERGE_SUM, 1), \
    NONE, TERM(x * y), RESULT(sums[i]), NONE) \
  X(moments, KM_AXIS_COLUMN, KM_DOUBLE_TERMS, TRAITS(1, 2, KM_MERGE_SHIFTED, 2), \
    NONE, TERM(i ? (x - pivot) * (x - pivot) : x - pivot), \
    RESULT(compute_moment(i, total, pivot, args)), NONE) \
  X(max, KM_AXIS_ROW | KM_AXIS_ALL, 0, TRAITS(1, 0, KM_MERGE_MAX, 1), \
    KEY(a), NONE, RESULT(max_key), NONE) \
  X(min, KM_AXIS_ALL, 0, TRAITS(1, 0, KM_MERGE_MAX, 1), \
    KEY(-a), NONE, RESULT(-max_key), NONE) \
  X(arg_max, KM_AXIS_ROW | KM_AXIS_ALL, 0, TRAITS(1, 1, KM_MERGE_ARG_MAX, 1), \
    KEY(a), NONE, RESULT(i ? max_key : sums[0] == NO_INDEX ? -1 : sums[0]), NONE) \
  X(arg_min, KM_AXIS_ALL, 0, TRAITS(1, 1, KM_MERGE_ARG_MAX, 1), \
    KEY(-a), NONE, RESULT(i ? -max_key : sums[0] == NO_INDEX ? -1 : sums[0]), NONE) \
  X(sum_log, KM_AXIS_ALL, 0, TRAITS(1, 1, KM_MERGE_SUM, 4), \
    NONE, TERM(real_log(a)), RESULT(sums[i]), NONE) \
  X(norm_0, KM_AXIS_ROW | KM_AXIS_ALL, 0, TRAITS(1, 1, KM_MERGE_SUM, 1), \
    NONE, TERM(real_is_nan(a) ? a : a != 0 ? REAL(1.0) : 0), RESULT(sums[i]), NONE) \
  X(norm_1, KM_AXIS_ROW | KM_AXIS_ALL, 0, TRAITS(1, 1, KM_MERGE_SUM, 1), \
    NONE, TERM(real_abs(a)), RESULT(sums[i]), NONE) \
  X(norm_2, KM_AXIS_ROW | KM_AXIS_ALL, KM_PRODUCT_TERMS | KM_TRIES_UNSCALED, \
    TRAITS(1, 1, KM_MERGE_SQUARES, 1), \
    KEY(real_abs(a)), TERM(scaled_x * scaled_x), RESULT(sqrt(sums[0]) / pivot), NONE) \
  X(norm_p, KM_AXIS_ROW | KM_AXIS_ALL, 0, TRAITS(1, 1, KM_MERGE_POWER, 16), \
    KEY(real_abs(a)), TERM(real_pow(a / pivot, p)), \
    RESULT(pivot * pow(sums[0], 1 / args->p)), NONE) \
  X(norm_inf, KM_AXIS_ROW | KM_AXIS_ALL, 0, TRAITS(1, 0, KM_MERGE_MAX, 1), \
    KEY(real_abs(a)), NONE, RESULT(max_key < 0 ? 0 : max_key), NONE) \
  X(count_outside, KM_AXIS_ALL, KM_MAY_CLAMP, TRAITS(1, 1, KM_MERGE_SUM, 1), \
    NONE, TERM((a < p) | (a > q) ? REAL(1.0) : 0), RESULT(sums[i]), NONE) \
  X(count_less, KM_AXIS_ALL, 0, TRAITS(2, 1, KM_MERGE_SUM, 2), \
    NONE, TERM(a < b ? REAL(1.0) : 0), RESULT(sums[i]), NONE) \
  X(count_unequal, KM_AXIS_ALL, 0, TRAITS(2, 1, KM_MERGE_SUM, 2), \
    NONE, TERM(a != b ? REAL(1.0) : 0), RESULT(sums[i]), NONE) \
  /* |a - b|^2 and |a|^2, with a common scale. */ \
  X(distance, KM_AXIS_ALL, KM_PRODUCT_TERMS, TRAITS(2, 2, KM_MERGE_SQUARES, 2), \
    KEY(real_abs(a) > real_abs(b) ? real_abs(a) : real_abs(b)), \
    TERM(i ? scaled_x * scaled_x : (scaled_x - y * scale) * (scaled_x - y * scale)), \
    RESULT(sums[i]), NONE) \
  X(identity_error, KM_AXIS_ALL, KM_B_IDENTITY, TRAITS(2, 0, KM_MERGE_MAX, 2), \
    KEY(real_abs(a - b)), NONE, RESULT(max_key < 0 ? 0 : max_key), NONE) \
  X(abs_diff_and_sum, KM_AXIS_ALL, KM_B_MAY_TRANSPOSE, TRAITS(2, 2, KM_MERGE_SUM, 2), \
    NONE, TERM(GENERIC_ABS(i ? x + y : x - y)), RESULT(sums[i]), NONE) \
  /* The sums of |a| off and on the diagonal. */ \
  X(split_by_diagonal, KM_AXIS_ALL, KM_B_IDENTITY, TRAITS(2, 2, KM_MERGE_SUM, 2), \
    NONE, TERM((b != 0) == i ? real_abs(a) : 0), RESULT(sums[i]), NONE) \
  X(log_sum_exp, KM_AXIS_ROW | KM_AXIS_ALL, 0, TRAITS(1, 1, KM_MERGE_EXPONENTIAL, 4), \
    KEY(a), TERM(exp_shifted(a, pivot)), RESULT((double)max_key + compute_log_sum(total)), NONE) \
  X(softmax, KM_AXIS_ROW | KM_AXIS_ALL, KM_EMITS_TERMS, TRAITS(1, 1, KM_MERGE_EXPONENTIAL, 6), \
    KEY(a), TERM(exp_shifted(a, pivot)), RESULT((double)max_key + compute_log_sum(total)), \
    EMIT(make_softmax_factors(total, 1 / (Real)sums[0]), exp_shifted(a, v) * u)) \
  X(log_softmax, KM_AXIS_ROW | KM_AXIS_ALL, 0, TRAITS(1, 1, KM_MERGE_EXPONENTIAL, 6), \
    KEY(a), TERM(exp_shifted(a, pivot)), RESULT((double)max_key + compute_log_sum(total)), \
    EMIT(make_softmax_factors(total, compute_log_sum(total)), subtract_pivot(a, v) - u)) \
  X(diff_softmax, KM_AXIS_ROW, 0, TRAITS(2, 1, KM_MERGE_SUM, 3), \
    NONE, TERM(x * y), RESULT(sums[i]), EMIT(make_factors(total, sums[0]), a * (b - u))) \
  X(diff_log_softmax, KM_AXIS_ROW, 0, TRAITS(2, 1, KM_MERGE_SUM, 6), \
    NONE, TERM(y), RESULT(sums[i]), EMIT(make_factors(total, sums[0]), b - real_exp(a) * u)) \
  X(normalize, KM_AXIS_ROW, KM_PRODUCT_TERMS, TRAITS(1, 1, KM_MERGE_SQUARES, 2), \
    KEY(real_abs(a)), TERM(scaled_x * scaled_x), \
    RESULT(real_log((Real)(args->p * floor_rms(compute_relative_rms(op, total, args))))), \
    EMIT(make_factors(total, 1 / floor_rms(compute_relative_rms(op, total, args))), a * u)) \
  X(diff_normalize, KM_AXIS_ROW, \
    KM_PRODUCT_TERMS | KM_LINEAR_SECOND_TERM | KM_B_MAY_HAVE_EXTRA | KM_MAY_ACCUMULATE, \
    TRAITS(2, 2, KM_MERGE_SQUARES, 4), \
    KEY(real_abs(a)), TERM(scaled_x * (i ? y : scaled_x)), RESULT(sums[i]), \
    EMIT(make_diff_normalize_factors(op, total, args, extra), u * (b + a * u * v)))
// clang-format on

#endif
