/* Fourier transforms of every row at once, and the DCT matrix. For N points,
 *
 *   X[k] = sum_n x[n] exp(s 2 pi i k n / N),   with s = -1 forward and s = +1 inverse.
 *
 * Transforms are not normalized, so a round trip multiplies by N. In a real matrix, a complex
 * number occupies two columns, with the real component first. A row has at most 2^27 real
 * components, and takes O(N log N) time for every N. dst may be src. */
#ifndef KMAT_SIGNAL_H
#define KMAT_SIGNAL_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* Both operands are complex with N columns, or real with 2 N. */
KmStatus km_matrix_complex_fft(KmMatrix *dst, const KmMatrix *src, bool forward);
KmStatus km_vector_complex_fft(KmVector *dst, const KmVector *src, bool forward);

/* Transforms an even number N of real points, or their spectrum, whose width selects a layout:
 *
 *   N columns, as in Kaldi:   X[0], X[N/2], Re X[1], Im X[1], ..., Re X[N/2-1], Im X[N/2-1]
 *   N + 2, as in NumPy:       the complex X[0] to X[N/2]; Im X[0] and Im X[N/2] are 0, or ignored
 *   N/2 + 1, complex:         the same
 */
KmStatus km_matrix_real_fft(KmMatrix *dst, const KmMatrix *src, bool forward);
KmStatus km_vector_real_fft(KmVector *dst, const KmVector *src, bool forward);

/* The orthonormal DCT-II for N columns: dst(0, n) = sqrt(1 / N), and for k > 0
 * dst(k, n) = sqrt(2 / N) cos(pi k (n + 0.5) / N). */
KmStatus km_matrix_compute_dct_matrix(KmMatrix *dst);

KM_END_DECLS
#endif
