/* The front end of <kmat/training.h>. */
#ifndef KM_MATRIX_OPS_NN_TRAINING_TRAINING_H
#define KM_MATRIX_OPS_NN_TRAINING_TRAINING_H

#include "matrix/core/allocation.h"
#include "matrix/core/training.h"

/* Validates and completes the arguments, and submits them. */
KmStatus km_run_ctc_loss(KmCtcArgs *args);

/* The internal form of KmOptimizer. `configuration` is in host memory. */
typedef struct KmDenseOptimizer {
  KmDense state, scalars, workspace, configuration;
} KmDenseOptimizer;

/* The internal form of KmModelParameter. */
typedef struct KmParameterView {
  KmDense value, gradient;
  double learning_rate_factor;
  bool skips_weight_decay;
} KmParameterView;

/* The caller's array of parameters, in the type of either API. */
typedef struct KmParameterList {
  const void *items;
  int64_t count;
  KmParameterView (*get_item)(const void *items, int64_t index);
} KmParameterList;

KmStatus km_initialize_optimizer(KmDenseOptimizer *optimizer, const KmParameterList *list,
                                 const KmOptimizerOptions *options,
                                 KmDefaultDeviceFn get_default_device);
KmStatus km_set_optimizer_learning_rate(const KmDenseOptimizer *optimizer, double learning_rate);
KmStatus km_run_optimizer_step(const KmDenseOptimizer *optimizer);
void km_free_optimizer(KmDenseOptimizer *optimizer);

#endif
