#include "matrix/core/map.h"

const KmMapTraits km_map_traits[] = {
#define X(name, input_count, modes, cost, complex_form, ...) \
  {input_count, cost, KM_COMPLEX_##complex_form},
    KM_MAPS(X)
#undef X
#define X(name, input_count, modes, cost, ...) {input_count, cost, .is_pair = true},
        KM_PAIR_MAPS(X)
#undef X
#define X(name, input_count) {input_count, .complex_form = KM_COMPLEX_##name},
            KM_COMPLEX_ONLY_MAPS(X)
#undef X
};

const KmComplexTraits km_complex_traits[] = {
#define X(name, ...) [KM_COMPLEX_##name] = {__VA_ARGS__},
    KM_COMPLEX_MAPS
#undef X
};
