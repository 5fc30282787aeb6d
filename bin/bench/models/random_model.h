/* What the rows that run the examples' model code share. */
#ifndef KM_BIN_BENCH_MODELS_RANDOM_MODEL_H
#define KM_BIN_BENCH_MODELS_RANDOM_MODEL_H

#include "bin/bench/row.h"
#include "examples/models/checkpoint.h"

static const char *const PRECISION_NAMES[] = {"f32", "f16", "bf16", "int8"};

static inline Checkpoint create_random_checkpoint(const char *precision_name) {
  return (Checkpoint){parse_precision(precision_name), .rng = km_rng(1)};
}

static inline void replay_graph(void *graph) { km_graph_replay(graph); }

#endif
