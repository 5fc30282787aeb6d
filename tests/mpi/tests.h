#ifndef KM_TESTS_MPI_TESTS_H
#define KM_TESTS_MPI_TESTS_H

#include "tests/support/mpi_job.h"

void add_training_tests(TCase *tests);

constexpr int DIM = 3;
constexpr int COMPONENTS = 4;

typedef struct Gmm {
  long double weight[COMPONENTS], mean[COMPONENTS][DIM], var[COMPONENTS][DIM];
} Gmm;

/* Sets each component's posterior, and returns the frame's log-likelihood. */
long double compute_reference_score(const Gmm *gmm, const float *frame, long double *posteriors);
/* One pass of EM, with gmm-train's default floors. Returns the old model's mean log-likelihood. */
long double run_reference_pass(Gmm *gmm, const KmMatrix *frames);

#endif
