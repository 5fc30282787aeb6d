/* Validates the arguments of an optimizer. */
#ifndef KM_MATRIX_OPS_NN_TRAINING_OPTIMIZER_CHECKS_H
#define KM_MATRIX_OPS_NN_TRAINING_OPTIMIZER_CHECKS_H

#include "matrix/ops/nn/training/training.h"

/* Checks that `value` is finite and not negative. */
KmStatus km_check_optimizer_scalar(const char *name, double value);
/* Checks the options, and applies their defaults. */
KmStatus km_complete_optimizer_options(KmOptimizerOptions *options);
/* Checks the parameters, and sets *first_value to the first value that is not empty, if any. */
KmStatus km_check_parameters(const KmParameterList *list, KmDense *first_value);

#endif
