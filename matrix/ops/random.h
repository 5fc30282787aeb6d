/* The front end of <kmat/random.h>. */
#ifndef KM_MATRIX_OPS_RANDOM_H
#define KM_MATRIX_OPS_RANDOM_H

#include "matrix/core/random.h"

/* Element i of dst, in row-major order, = start + i * step. */
KmStatus km_fill_sequence(const KmDense *dst, double start, double step);
/* src is dst for a fill without an input. */
KmStatus km_fill_random(KmFill fill, const KmDense *dst, const KmDense *src, double scale,
                        KmRng *rng);
KmStatus km_draw_categorical(const KmDense *weights, KmRng *rng, int64_t *choice);

#endif
