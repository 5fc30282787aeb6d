/* The declarations that the suite tries. */
#ifndef KM_TESTS_STRESS_MISUSE_PUBLIC_H
#define KM_TESTS_STRESS_MISUSE_PUBLIC_H

#include <kmat/kernel.h>
#include <kmat/kmat.h>

/* A user's kernel, behind a declaration that shows its operands. */
KmStatus km_cu_sample_kernel(KmCuMatrix *y, const KmCuMatrix *x, const KmCuVector *bias,
                             double *sum);

#endif
