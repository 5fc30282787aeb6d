/* The CTC loss, and optimizers for neural networks. */
#ifndef KMAT_TRAINING_H
#define KMAT_TRAINING_H

#include <kmat/segments.h>

KM_BEGIN_DECLS

typedef struct KmCtcOptions {
  int32_t blank;               /* the column of the blank */
  bool divides_by_label_count; /* divide each loss by its number of labels, if that is not 0 */
  double deriv_scale;          /* multiplies logits_deriv; 0 means 1 */
} KmCtcOptions;

/* losses[i] = -log of the total probability of the alignments between utterance i of `logits` and
 * utterance i of `labels`. The softmax of each row is included, so log probabilities are valid
 * input too. A label is the index of a column other than the blank. NULL segments mean one
 * utterance, and `options` may be NULL.
 *
 * logits_deriv is set to the derivative of the sum of the losses. It may be NULL or `logits`, and
 * has the dtype of `logits`. `losses` has one element for each utterance, and is KM_F32 or KM_F64.
 * An utterance without an alignment has an infinite loss and a zero derivative. If a row has no
 * softmax, as with a NaN, the loss and the derivative of its utterance are NaN. */
KmStatus km_matrix_compute_ctc_loss(KmVector *losses, KmMatrix *logits_deriv,
                                    const KmMatrix *logits, const KmSegments *logit_segments,
                                    const KmArray *labels, const KmSegments *label_segments,
                                    const KmCtcOptions *options);

/* A matrix to optimize; pass a vector through km_vector_as_matrix. The fields are copies of the
 * caller's structs, and own nothing. `gradient` has the shape of `value`. Across an optimizer, the
 * matrices are all KM_F64, or any mix of the other real dtypes. */
typedef struct KmModelParameter {
  KmMatrix value, gradient;
  double learning_rate_factor; /* 0 means 1 */
  bool skips_weight_decay;
} KmModelParameter;

/* With g the gradient after scaling and clipping, and t the number of the step, from 1:
 *
 *   SGD     g += weight_decay * w;  m = momentum * m + g
 *           w -= learning_rate * (uses_nesterov ? g + momentum * m : m)
 *   AdamW   m = beta1 * m + (1 - beta1) * g;  v = beta2 * v + (1 - beta2) * g^2
 *           w -= learning_rate * (weight_decay * w
 *                                 + m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + epsilon))
 */
typedef enum KmOptimizerMethod { KM_SGD = 0, KM_ADAMW } KmOptimizerMethod;

/* A field that is zero has the default in its comment. The fields of the other method must be zero.
 */
typedef struct KmOptimizerOptions {
  KmOptimizerMethod method;
  double learning_rate; /* 0.001 */
  double weight_decay;
  double momentum;
  bool uses_nesterov;
  double beta1, beta2;   /* 0.9 and 0.999; a negative value means 0 */
  double epsilon;        /* 1e-8 */
  double gradient_scale; /* 1; multiplies the gradients, to average them or undo a loss scale */
  /* If positive, the gradients are scaled down so that their global 2-norm does not exceed it, and
   * a step whose norm is not finite is skipped. INFINITY gives only the skipping. */
  double max_gradient_norm;
} KmOptimizerOptions;

/* The indexes of KmOptimizer.scalars. */
typedef enum KmOptimizerScalar {
  KM_OPTIMIZER_LEARNING_RATE,
  KM_OPTIMIZER_STEP_COUNT,    /* without skipped steps */
  KM_OPTIMIZER_GRADIENT_NORM, /* of the latest step, before clipping; needs max_gradient_norm */
  KM_OPTIMIZER_SCALAR_COUNT
} KmOptimizerScalar;

/* A zeroed struct is empty. `state` and `scalars` are on the device of the parameters. To resume
 * training, save them with the parameters, and copy them into an optimizer that was initialized
 * with the same parameters. */
typedef struct KmOptimizer {
  KmMatrix state;   /* the moments, and float32 master weights for 16-bit parameters */
  KmVector scalars; /* KM_F64 */
  KmVector workspace, configuration; /* private */
} KmOptimizer;

/* Replaces `optimizer` by one for `count` parameters, whose values must be disjoint. It refers to
 * their memory, so initialize it again after resizing one. `options` may be NULL. This call cannot
 * be recorded. */
KmStatus km_optimizer_initialize(KmOptimizer *optimizer, const KmModelParameter *parameters,
                                 int64_t count, const KmOptimizerOptions *options);
/* Sets the learning rate of later steps, including replays of a recorded step. It does not wait. */
KmStatus km_optimizer_set_learning_rate(KmOptimizer *optimizer, double learning_rate);
/* Updates every value from its gradient, which is not modified. A 16-bit value is the rounded copy
 * of a master weight; if the program has changed the value, it replaces the master weight. */
KmStatus km_optimizer_update_parameters(KmOptimizer *optimizer);
/* Frees `optimizer`, but not its parameters, and leaves it empty. `optimizer` may be NULL. */
void km_optimizer_free(KmOptimizer *optimizer);

KM_END_DECLS
#endif
