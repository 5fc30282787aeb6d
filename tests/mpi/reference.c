/* EM from the textbook: frame by frame, in long double, with variances taken about the new means.
 */
#include <math.h>
#include <stdlib.h>

#include "tests/mpi/tests.h"

long double compute_reference_score(const Gmm *gmm, const float *frame, long double *posteriors) {
  long double total = 0;
  for (int k = 0; k < COMPONENTS; k++) {
    long double density = gmm->weight[k];
    for (int d = 0; d < DIM; d++) {
      const long double deviation = frame[d] - gmm->mean[k][d], var = gmm->var[k][d];
      density *= expl(-deviation * deviation / (2 * var)) / sqrtl(2 * M_PIl * var);
    }
    total += posteriors[k] = density;
  }
  for (int k = 0; k < COMPONENTS; k++) posteriors[k] /= total;
  return logl(total);
}

/* Of column d, with frame t weighted by weights[t * stride]. Returns the sum of the weights. */
static long double compute_moments(const KmMatrix *frames, int d, const long double *weights,
                                   int stride, long double *mean, long double *var) {
  long double count = 0, sum = 0, squares = 0;
  for (int t = 0; t < frames->rows; t++) {
    count += weights[t * stride];
    sum += weights[t * stride] * km_matrix_row_f32(frames, t)[d];
  }
  *mean = sum / count;
  for (int t = 0; t < frames->rows; t++) {
    const long double deviation = km_matrix_row_f32(frames, t)[d] - *mean;
    squares += weights[t * stride] * deviation * deviation;
  }
  *var = squares / count;
  return count;
}

long double run_reference_pass(Gmm *gmm, const KmMatrix *frames) {
  long double *posteriors = calloc(frames->rows * COMPONENTS, sizeof *posteriors), total = 0;
  ck_assert_ptr_nonnull(posteriors);
  for (int t = 0; t < frames->rows; t++)
    total +=
        compute_reference_score(gmm, km_matrix_row_f32(frames, t), posteriors + t * COMPONENTS);
  for (int d = 0; d < DIM; d++) {
    long double mean, var, global_var;
    compute_moments(frames, d, &(long double){1}, 0, &mean, &global_var);
    for (int k = 0; k < COMPONENTS; k++) {
      const long double count = compute_moments(frames, d, posteriors + k, COMPONENTS, &mean, &var);
      gmm->weight[k] = fmaxl(count / frames->rows, 1e-20L);
      if (count < 3) continue;
      gmm->mean[k][d] = mean;
      gmm->var[k][d] = fmaxl(var, 1e-3L * global_var);
    }
  }
  free(posteriors);
  return total / frames->rows;
}
