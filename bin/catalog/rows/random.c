/* <kmat/random.h>. */
#include "bin/catalog/notation.h"

DENSE(set_rand_uniform, (X0, &call->rng), NO_SCALARS, OUT(SAME));
DENSE(set_randn, (X0, &call->rng), NO_SCALARS, OUT(SAME));
DENSE(add_gauss_noise, (X0, P0, &call->rng), ({0.375}), UPDATE(SAME));
DENSE(binarize_probs, (X0, X1, &call->rng), NO_SCALARS, OUT(SAME),
      SOURCE(SAME, DISTRIBUTION(UNIT)));
ROW(vector_rand_categorical, (X0, &call->rng), NO_SCALARS, IN(FLAT, DISTRIBUTION(POSITIVE)),
    .is_invalid = ELEMENTS == 0);
