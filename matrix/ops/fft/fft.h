/* The front end of <kmat/signal.h>. */
#ifndef KM_MATRIX_OPS_FFT_FFT_H
#define KM_MATRIX_OPS_FFT_FFT_H

#include "matrix/core/fft.h"

KmStatus km_run_fft(const KmDense *dst, const KmDense *src, bool real, bool forward);
/* Submits a validated transform, and stages the operands if the backend asks for that. */
KmStatus km_run_fft_args(KmFftArgs *args);
KmStatus km_compute_dct_matrix(const KmDense *dst);

#endif
