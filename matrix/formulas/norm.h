/* The formulas of the normalization layers. */
#ifndef KM_MATRIX_FORMULAS_NORM_H
#define KM_MATRIX_FORMULAS_NORM_H

#include "matrix/core/norm.h"
#include "matrix/formulas/convert.h"
#include "matrix/formulas/maths.h"

#if KM_BITS == 32
#define NORM_PRESCALE 0x1p80f
#define MIN_NORM_VARIANCE 0x1p-100f
#else
#define NORM_PRESCALE 0x1p600
#define MIN_NORM_VARIANCE 0x1p-900
#endif

/* A row's normalization. `center` is the mean as first computed, and `correction` its error.
 * `prescale` is a power of two that keeps the squares within range, and is usually 1. */
typedef struct KmRowScaling {
  Real prescale, center, correction, factor;
} KmRowScaling;

KM_FORMULA Real km_get_deviation(const KmRowScaling *scaling, Real x) {
  return x * scaling->prescale - scaling->center;
}

KM_FORMULA Real km_normalize_element(const KmRowScaling *scaling, Real x) {
  return (km_get_deviation(scaling, x) - scaling->correction) * scaling->factor;
}

/* Completes `scaling` from the means of the deviations and of their squares. Returns false if it
 * has changed `prescale`, so that the caller must compute the center and those means again. */
KM_FORMULA bool km_complete_row_scaling(KmRowScaling *scaling, Real mean_deviation,
                                        Real mean_square, Real epsilon) {
  const Real variance = real_max(mean_square - mean_deviation * mean_deviation, 0);
  const Real total = variance + epsilon * scaling->prescale * scaling->prescale;
  if (scaling->prescale == 1 && !(total >= MIN_NORM_VARIANCE && total <= REAL_MAX)) {
    scaling->prescale = total < 1 ? NORM_PRESCALE : 1 / NORM_PRESCALE;
    return false;
  }
  scaling->correction = mean_deviation;
  scaling->factor = 1 / real_sqrt(epsilon > 0 ? real_max(total, REAL_MIN) : total);
  return true;
}

/* The derivative with respect to an input element. `deriv` is that with respect to `normalized`,
 * and the means over the row are of deriv (0 for an RMS norm) and of deriv * normalized. */
KM_FORMULA Real km_backprop_norm_element(const KmRowScaling *scaling, Real normalized, Real deriv,
                                         Real mean_deriv, Real mean_product) {
  return (deriv - mean_deriv - normalized * mean_product) * scaling->factor * scaling->prescale;
}

typedef struct KmMoments {
  double mean, squared_deviations;
} KmMoments;

/* The sums of x - origin and of its square. */
typedef struct KmPowerSums {
  double first, second;
} KmPowerSums;

/* Adds the sums of `count` values that were taken about an origin that is greater by `offset`. */
KM_FORMULA void km_add_power_sums(KmPowerSums *sums, double first, double second, double count,
                                  double offset) {
  sums->first += first + count * offset;
  sums->second += second + offset * (2 * first + count * offset);
}

/* Adds `count` elements of column c, row_step rows apart from row r on, in double precision. This
 * is for values whose squares overflow Real. */
KM_FORMULA void km_add_large_values(KmPowerSums *sums, const KmDense *src, int64_t r, int64_t c,
                                    int64_t count, int64_t row_step, double origin) {
  for (int64_t i = 0; i < count; i++) {
    const double x = km_load_element(src->data, src->dtype, (r + i * row_step) * src->stride + c);
    km_add_power_sums(sums, 0, 0, 1, x - origin);
  }
}

KM_FORMULA KmMoments *km_get_slice_moments(const KmDense *moments, int64_t row, int64_t slice) {
  return (KmMoments *)((double *)moments->data + row * moments->stride) + slice;
}

KM_FORMULA KmMoments km_make_moments(KmPowerSums sums, double count, double origin) {
  const double offset = sums.first / count, squares = sums.second - sums.first * offset;
  const KmMoments moments = {origin + offset, squares < 0 ? 0 : squares};
  return moments;
}

/* One slice's term in the sum of a group's elements or, with is_variance, in the sum of their
 * squared deviations from `mean`. The utterance has `length` rows, some of them in the slice. */
KM_FORMULA double km_get_moments_term(const KmMergeMomentsArgs *args, int64_t length, int64_t row,
                                      int64_t slice, bool is_variance, double mean) {
  const KmMoments moments = *km_get_slice_moments(&args->moments, row, slice);
  const double count = (double)km_min(args->slice_rows, length - slice * args->slice_rows);
  const double offset = moments.mean - mean;
  return is_variance ? moments.squared_deviations + count * offset * offset : count * offset;
}

KM_FORMULA void km_store_optional_element(const KmDense *dst, int64_t r, int64_t c, double value) {
  if (dst->data) km_store_element(dst->data, dst->dtype, r * dst->stride + c, (Real)value);
}

/* Writes the outputs for column c of one utterance, from the statistics of its group. */
KM_FORMULA void km_store_column_statistics(const KmMergeMomentsArgs *args, int64_t utterance,
                                           int64_t c, double mean, double variance) {
  const double deviation = sqrt(variance + args->epsilon);
  km_store_optional_element(&args->mean, utterance, c, mean);
  km_store_optional_element(&args->variance, utterance, c, variance);
  km_store_optional_element(&args->deviation, utterance, c, deviation);
  if (!args->scaling.data) return;
  const KmDense *gain = &args->gain, *bias = &args->bias;
  const double factor = (gain->data ? km_load_element(gain->data, gain->dtype, c) : 1) / deviation;
  Real *scaling = (Real *)args->scaling.data + utterance * args->scaling.stride + c;
  scaling[0] = (Real)mean;
  scaling[args->cols] = (Real)factor;
  scaling[2 * args->cols] = (Real)(((Real)mean - mean) * factor +
                                   (bias->data ? km_load_element(bias->data, bias->dtype, c) : 0));
}

#endif
