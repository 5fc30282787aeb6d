/* The launchers of the CTC kernels. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_TRAINING_LAUNCHERS_H
#define KM_CUDAMATRIX_KERNELS_NN_TRAINING_LAUNCHERS_H

#include "cudamatrix/runtime/faults.h"
#include "matrix/core/training.h"

#ifdef __cplusplus
extern "C" {
#endif

constexpr int KM_CTC_RESULT_SIZE = 4;

/* The pitch is one more than the maximum number of labels. */
typedef struct KmCtcWorkspace {
  KmDense label_order; /* for each utterance, the indexes of its labels in order of value */
  KmDense results;     /* for each utterance, a CtcResult */
  /* For each utterance, max_length rows of pairs: a pitch each of emissions, forward states and
   * backward states, and then the maximum logit and the logarithm of the sum of the softmax. */
  KmDense frames;
  KmFaultSink sink;
} KmCtcWorkspace;

typedef KmStatus KmCtcLauncher(KmQueue *queue, const KmCtcArgs *args,
                               const KmCtcWorkspace *workspace);
KmCtcLauncher km_launch_ctc_loss_f32, km_launch_ctc_loss_f64;

#ifdef __cplusplus
}
#endif
#endif
