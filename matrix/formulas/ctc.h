/* The forward-backward recursion of CTC.
 *
 * A probability is a mantissa with a separate exponent, so it neither underflows nor loses
 * precision as a large logarithm does, and the recursion needs no transcendental function. The
 * backward pass is the forward pass on reversed frames and labels. Both keep only the states of the
 * labels; the blank has the remaining occupancy. */
#ifndef KM_MATRIX_FORMULAS_CTC_H
#define KM_MATRIX_FORMULAS_CTC_H

#include "matrix/core/training.h"
#include "matrix/formulas/convert.h"
#include "matrix/formulas/maths.h"

/* mantissa * 2^exponent. The exponent is an integer, or -infinity for a probability of zero. */
typedef struct Probability {
  Real mantissa, exponent;
} Probability;

constexpr int FRACTION_BITS = KM_BITS == 32 ? FLT_MANT_DIG - 1 : DBL_MANT_DIG - 1;
constexpr int EXPONENT_BIAS = KM_BITS == 32 ? FLT_MAX_EXP - 1 : DBL_MAX_EXP - 1;
/* Adding this to a small integer puts the integer in the low bits. */
#define INTEGER_SHIFTER ((Real)((RealWord)1 << FRACTION_BITS))

KM_FORMULA Probability make_probability(Real mantissa, Real exponent) {
  const Probability p = {mantissa, exponent};
  return p;
}

KM_FORMULA Probability make_zero_or_one(bool is_one) {
  return make_probability(1, is_one ? 0 : -REAL_INF);
}

/* 2^n for an integer n <= EXPONENT_BIAS. It is 0 if it would be subnormal, or if n is NaN. */
KM_FORMULA Real compute_power_of_two(Real n) {
  const Real shifted =
      (n > -EXPONENT_BIAS ? n : -EXPONENT_BIAS) + (INTEGER_SHIFTER + EXPONENT_BIAS);
  return real_from_bits((RealBits)((RealWord)real_bits(shifted) << FRACTION_BITS));
}

KM_FORMULA Probability convert_log_probability(Real log_probability) {
  const Real log2 = log_probability * (Real)M_LOG2E, exponent = real_ceil(log2),
             fraction = log2 - exponent;
  return make_probability(
      real_exp_nonpositive(fraction > -1 ? fraction * (Real)M_LN2 : -(Real)M_LN2), exponent);
}

KM_FORMULA Real evaluate_probability(Probability p) {
  return p.mantissa * compute_power_of_two(p.exponent);
}

KM_FORMULA Probability add_probabilities(Probability a, Probability b) {
  const Real exponent = a.exponent > b.exponent ? a.exponent : b.exponent;
  return make_probability(a.mantissa * compute_power_of_two(a.exponent - exponent) +
                              b.mantissa * compute_power_of_two(b.exponent - exponent),
                          exponent);
}

/* The result's mantissa is in [1, 2). */
KM_FORMULA Probability multiply_probabilities(Probability a, Probability b) {
  const RealWord bits = (RealWord)real_bits(a.mantissa * b.mantissa);
  const RealWord fraction = bits & (((RealWord)1 << FRACTION_BITS) - 1);
  const Real shift =
      real_from_bits((RealBits)(bits >> FRACTION_BITS) | real_bits(INTEGER_SHIFTER)) -
      (INTEGER_SHIFTER + EXPONENT_BIAS);
  return make_probability(real_from_bits((RealBits)fraction | real_bits(1)),
                          (a.exponent + b.exponent) + shift);
}

/* The states of a label and of the blank that precedes it. */
typedef struct StatePair {
  Probability blank, label;
} StatePair;

/* Advances by one frame. A repeated label can be entered only through its blank. */
KM_FORMULA StatePair advance_state_pair(StatePair pair, Probability previous_label, bool is_repeat,
                                        Probability blank_emission, Probability label_emission) {
  const Probability into_blank = add_probabilities(pair.blank, previous_label);
  const Probability entry = make_probability(is_repeat ? pair.blank.mantissa : into_blank.mantissa,
                                             is_repeat ? pair.blank.exponent : into_blank.exponent);
  const StatePair next = {
      multiply_probabilities(into_blank, blank_emission),
      multiply_probabilities(add_probabilities(pair.label, entry), label_emission)};
  return next;
}

/* The posterior of a label's state. Its forward and backward values both include the emission. */
KM_FORMULA Real compute_occupancy(Probability forward, Probability backward, Probability emission,
                                  Probability total) {
  const Real exponent =
      (forward.exponent - total.exponent) + (backward.exponent - emission.exponent);
  /* The exponent can exceed this only if it is too large for Real to be exact. */
  return forward.mantissa * backward.mantissa / (emission.mantissa * total.mantissa) *
         compute_power_of_two(exponent > 8 ? 8 : exponent);
}

/* What the derivative needs to know of an utterance. */
typedef struct CtcResult {
  Probability total;
  double loss;
  Real deriv_scale;
} CtcResult;

KM_FORMULA CtcResult make_ctc_result(const KmCtcOptions *options, Probability total,
                                     bool has_softmax, int64_t label_count) {
  const double weight = options->divides_by_label_count ? 1 / (double)km_max(label_count, 1) : 1;
  const double loss = -(total.exponent * M_LN2 + log((double)total.mantissa));
  const CtcResult result = {total, has_softmax ? (loss > 0 ? weight * loss : 0) : (double)NAN,
                            (Real)(weight * options->deriv_scale)};
  return result;
}

KM_FORMULA bool has_finite_loss(const CtcResult *result) { return result->loss <= DBL_MAX; }

/* The derivative of an utterance whose loss is not finite. */
KM_FORMULA Real get_degenerate_deriv(const CtcResult *result) {
  return result->loss > 0 ? 0 : REAL_NAN;
}

KM_FORMULA void store_ctc_loss(const KmDense *losses, int64_t index, double loss) {
  if (losses->dtype == KM_F64) {
    ((double *)losses->data)[index] = loss;
  } else {
    ((float *)losses->data)[index] = (float)loss;
  }
}

#endif
