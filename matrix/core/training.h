/* The operations of <kmat/training.h>. Their arguments have been validated, except for the values
 * of the labels. */
#ifndef KM_MATRIX_CORE_TRAINING_H
#define KM_MATRIX_CORE_TRAINING_H

#include <kmat/training.h>

#include "matrix/core/segments.h"

/* There is at least one utterance. logits_deriv has no data if it is absent. */
typedef struct KmCtcArgs {
  KmDense losses, logits_deriv, logits, labels;
  KmSegmentsView logit_segments, label_segments;
  KmCtcOptions options; /* with the defaults applied */
} KmCtcArgs;

KM_INLINE bool km_is_valid_ctc_label(const KmCtcArgs *args, int32_t label) {
  return label >= 0 && label < args->logits.cols && label != args->options.blank;
}

static inline KmStatus km_reject_ctc_label(int64_t index, int64_t label, int64_t column_count,
                                           int64_t blank) {
  return KM_FAIL(KM_ERR_RANGE,
                 "labels[%" PRId64 "] is %" PRId64 "; expected a value from 0 to %" PRId64
                 " other than the blank, %" PRId64,
                 index, label, column_count - 1, blank);
}

/* An optimizer divides each parameter's elements, in row-major order, into tiles. */
constexpr int KM_OPTIMIZER_TILE_SIZE = 4096;
constexpr int KM_MAX_BATCH_PARAMETERS = 128;

/* The indexes of an optimizer's workspace, which has dtype KM_F64. */
typedef enum KmStepValue {
  KM_STEP_IS_SKIPPED,
  KM_STEP_GRADIENT_FACTOR,   /* gradient_scale and the clipping */
  KM_STEP_FIRST_CORRECTION,  /* 1 / (1 - beta1^t) */
  KM_STEP_SECOND_CORRECTION, /* 1 / sqrt(1 - beta2^t) */
  KM_STEP_TILE_SUMS          /* the first of the tiles' sums of squared gradients */
} KmStepValue;

/* The rows of `state` are the moments, then the master weights if any value has 16 bits. */
typedef struct KmOptimizerStepArgs {
  KmDense state, scalars, workspace;
  KmOptimizerOptions options; /* with the defaults applied */
  int moment_count;
  KmDtype compute_dtype;
} KmOptimizerStepArgs;

typedef struct KmDenseParameter {
  KmDense value, gradient; /* not empty */
  double learning_rate_factor, weight_decay;
  int64_t state_column; /* of the first element; a multiple of 16 */
  int64_t first_tile;   /* within the batch */
} KmDenseParameter;

/* Some consecutive parameters of an optimizer. */
typedef struct KmParameterBatchArgs {
  KmOptimizerStepArgs step;
  int64_t first_tile, tile_count;
  int parameter_count;
  KmDenseParameter parameters[KM_MAX_BATCH_PARAMETERS];
} KmParameterBatchArgs;

/* A step runs sum_gradient_squares on each batch if it clips, then begin_optimizer_step, and then
 * update_parameters on each batch. */
#define KM_TRAINING_OPERATIONS(X)                               \
  X(ctc_loss, KmCtcArgs, KM_REAL_DTYPES)                        \
  X(sum_gradient_squares, KmParameterBatchArgs, KM_REAL_DTYPES) \
  X(begin_optimizer_step, KmOptimizerStepArgs, KM_REAL_DTYPES)  \
  X(update_parameters, KmParameterBatchArgs, KM_REAL_DTYPES)

#endif
