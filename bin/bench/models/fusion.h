/* What the benchmarks of recorded plain calls share. */
#ifndef KM_BIN_BENCH_MODELS_FUSION_H
#define KM_BIN_BENCH_MODELS_FUSION_H

#include "bin/bench/models/groups.h"

KmCuMatrix make_normal_matrix(KmDtype dtype, int64_t rows, int64_t cols, double deviation,
                              KmRng *rng);
KmCuVector make_normal_vector(KmDtype dtype, int64_t dim, double deviation, KmRng *rng);
/* Times the replay of `body`, and prints the cost of recording it. */
void time_graph(const Bench *bench, const Row *row, KmGraphBody body, void *user);

void run_plain_tdnnf_benchmarks(const Bench *bench);

#endif
