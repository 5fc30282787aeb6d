#include "bin/bench/models/groups.h"

void run_model_suite(const Bench *bench) {
  static void (*const groups[])(const Bench *) = {
      run_model_cpu_gemm_benchmarks, run_model_gpu_gemm_benchmarks, run_model_attention_benchmarks,
      run_model_layers_benchmarks,   run_model_maps_benchmarks,     run_model_features_benchmarks,
      run_model_fusion_benchmarks,   run_model_training_benchmarks, run_whisper_benchmarks,
      run_wav2vec2_benchmarks,       run_conformer_benchmarks};
  for (int i = 0; i < COUNT_OF(groups); i++) groups[i](bench);
}
