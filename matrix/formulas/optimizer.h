/* The formulas of an optimizer's step. */
#ifndef KM_MATRIX_FORMULAS_OPTIMIZER_H
#define KM_MATRIX_FORMULAS_OPTIMIZER_H

#include "matrix/core/training.h"
#include "matrix/formulas/convert.h"
#include "matrix/formulas/maths.h"

/* Counts the step, and sets the KmStepValue elements. square_sum is used only for clipping. */
KM_FORMULA void set_step_values(const KmOptimizerStepArgs *args, double square_sum) {
  const KmOptimizerOptions *options = &args->options;
  double *scalars = (double *)args->scalars.data, *values = (double *)args->workspace.data;
  double factor = options->gradient_scale;
  bool is_skipped = false;
  if (options->max_gradient_norm > 0) {
    const double norm = scalars[KM_OPTIMIZER_GRADIENT_NORM] = factor * sqrt(square_sum);
    is_skipped = !(norm <= DBL_MAX);
    if (norm > options->max_gradient_norm) factor *= options->max_gradient_norm / norm;
  }
  const double step_count = scalars[KM_OPTIMIZER_STEP_COUNT] += !is_skipped;
  const bool is_adamw = options->method == KM_ADAMW;
  values[KM_STEP_IS_SKIPPED] = is_skipped;
  values[KM_STEP_GRADIENT_FACTOR] = factor;
  values[KM_STEP_FIRST_CORRECTION] = is_adamw ? 1 / (1 - pow(options->beta1, step_count)) : 1;
  values[KM_STEP_SECOND_CORRECTION] = is_adamw ? 1 / sqrt(1 - pow(options->beta2, step_count)) : 1;
}

/* The constants of one parameter's update. */
typedef struct UpdateRule {
  Real gradient_factor, step_size;
  Real weight_decay; /* for AdamW, multiplied by the learning rate */
  Real momentum, first_weight, second_weight, second_correction, epsilon;
  bool uses_nesterov;
} UpdateRule;

KM_FORMULA UpdateRule make_update_rule(const KmOptimizerStepArgs *args, double learning_rate_factor,
                                       double weight_decay) {
  const KmOptimizerOptions *options = &args->options;
  const double *values = (const double *)args->workspace.data;
  const double learning_rate =
      learning_rate_factor * ((const double *)args->scalars.data)[KM_OPTIMIZER_LEARNING_RATE];
  const UpdateRule rule = {
      (Real)values[KM_STEP_GRADIENT_FACTOR],
      (Real)(learning_rate * values[KM_STEP_FIRST_CORRECTION]),
      (Real)(options->method == KM_ADAMW ? learning_rate * weight_decay : weight_decay),
      (Real)options->momentum,
      (Real)(1 - options->beta1),
      (Real)(1 - options->beta2),
      (Real)values[KM_STEP_SECOND_CORRECTION],
      (Real)options->epsilon,
      options->uses_nesterov};
  return rule;
}

/* Returns the new weight, and updates the first moment_count moments. AdamW has two. */
KM_FORMULA Real update_weight(const UpdateRule *rule, int moment_count, Real weight, Real gradient,
                              Real *first_moment, Real *second_moment) {
  gradient *= rule->gradient_factor;
  if (moment_count == 2) {
    const Real first = *first_moment += rule->first_weight * (gradient - *first_moment);
    const Real second = *second_moment +=
        rule->second_weight * (gradient * gradient - *second_moment);
    const Real direction = first / (real_sqrt(second) * rule->second_correction + rule->epsilon);
    return weight - (rule->weight_decay * weight + rule->step_size * direction);
  }
  gradient += rule->weight_decay * weight;
  if (moment_count == 1) {
    const Real velocity = *first_moment = rule->momentum * *first_moment + gradient;
    gradient = rule->uses_nesterov ? gradient + rule->momentum * velocity : velocity;
  }
  return weight - rule->step_size * gradient;
}

/* A master weight is current only if it rounds to the stored value. */
KM_FORMULA Real select_master_weight(Real master, Real rounded_master, Real stored_value) {
  return rounded_master == stored_value ? master : stored_value;
}

#endif
