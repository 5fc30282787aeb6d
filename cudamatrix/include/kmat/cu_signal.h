/* The Cu mirror of <kmat/signal.h>, which describes each function. On a GPU these cannot be
 * recorded in a graph. */
#ifndef KMAT_CU_SIGNAL_H
#define KMAT_CU_SIGNAL_H

#include <kmat/cu_types.h>
#include <kmat/signal.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_complex_fft(KmCuMatrix *dst, const KmCuMatrix *src, bool forward);
KmStatus km_cu_vector_complex_fft(KmCuVector *dst, const KmCuVector *src, bool forward);
KmStatus km_cu_matrix_real_fft(KmCuMatrix *dst, const KmCuMatrix *src, bool forward);
KmStatus km_cu_vector_real_fft(KmCuVector *dst, const KmCuVector *src, bool forward);
KmStatus km_cu_matrix_compute_dct_matrix(KmCuMatrix *dst);

KM_END_DECLS
#endif
