/* The groups of --suite models. */
#ifndef KM_BIN_BENCH_MODELS_GROUPS_H
#define KM_BIN_BENCH_MODELS_GROUPS_H

#include "bin/bench/row.h"

/* Runs the groups below. Their rows set `shape` and `dtype`. */
void run_model_suite(const Bench *bench);

void run_model_attention_benchmarks(const Bench *bench);
void run_model_cpu_gemm_benchmarks(const Bench *bench);
void run_model_features_benchmarks(const Bench *bench);
void run_model_fusion_benchmarks(const Bench *bench);
void run_model_gpu_gemm_benchmarks(const Bench *bench);
void run_model_layers_benchmarks(const Bench *bench);
void run_model_maps_benchmarks(const Bench *bench);
void run_model_training_benchmarks(const Bench *bench);
void run_whisper_benchmarks(const Bench *bench);
void run_wav2vec2_benchmarks(const Bench *bench);
void run_conformer_benchmarks(const Bench *bench);

#endif
