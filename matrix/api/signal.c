/* The functions of <kmat/signal.h>. */
#include <kmat/signal.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/fft/fft.h"

KmStatus km_matrix_complex_fft(KmMatrix *dst, const KmMatrix *src, bool forward) {
  return KM_RUN(km_run_fft(AS_DENSE(dst), AS_DENSE(src), false, forward));
}

KmStatus km_vector_complex_fft(KmVector *dst, const KmVector *src, bool forward) {
  return KM_RUN(km_run_fft(AS_DENSE(dst), AS_DENSE(src), false, forward));
}

KmStatus km_matrix_real_fft(KmMatrix *dst, const KmMatrix *src, bool forward) {
  return KM_RUN(km_run_fft(AS_DENSE(dst), AS_DENSE(src), true, forward));
}

KmStatus km_vector_real_fft(KmVector *dst, const KmVector *src, bool forward) {
  return KM_RUN(km_run_fft(AS_DENSE(dst), AS_DENSE(src), true, forward));
}

KmStatus km_matrix_compute_dct_matrix(KmMatrix *dst) {
  return KM_RUN(km_compute_dct_matrix(AS_DENSE(dst)));
}
