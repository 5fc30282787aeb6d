/* Draws for the library's own use. */
#ifndef KM_BASE_RANDOM_RNG_H
#define KM_BASE_RANDOM_RNG_H

#include <kmat/rng.h>

#include "base/error.h"

static inline KmStatus km_check_rng(const KmRng *rng) {
  return rng ? KM_OK : KM_FAIL(KM_ERR_ARGUMENT, "rng is null; expected a random stream");
}

/* Returns a uniform value in [0, 1) from the next block. */
double km_draw_uniform(KmRng *rng);

#endif
