/* Speech features of one recording at 16 kHz, whose samples are already on the device. */
#include <stdio.h>

#include "bin/bench/models/groups.h"

typedef struct Extraction {
  KmCuVector samples;
  KmCuMatrix features;
} Extraction;

static void run_fbank(void *context) {
  Extraction *extraction = context;
  km_cu_matrix_compute_fbank(&extraction->features, &extraction->samples,
                             &(KmFbankOptions){.bin_count = 80});
}

static void run_mfcc(void *context) {
  Extraction *extraction = context;
  km_cu_matrix_compute_mfcc(&extraction->features, &extraction->samples, nullptr);
}

static void run_log_mel(void *context) {
  Extraction *extraction = context;
  km_cu_matrix_compute_log_mel(&extraction->features, &extraction->samples, nullptr);
}

void run_model_features_benchmarks(const Bench *bench) {
  static const struct {
    const char *name;
    void (*call)(void *);
    int seconds, column_count;
  } cases[] = {{"fbank", run_fbank, 600, 80},
               {"fbank", run_fbank, 5, 80},
               {"mfcc", run_mfcc, 600, 13},
               {"log-mel", run_log_mel, 30, 80}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    char shape[32];
    snprintf(shape, sizeof shape, "%ds", cases[i].seconds);
    const Row row = {cases[i].name, .shape = shape, .dtype = "f32",
                     .bytes = 400.0 * cases[i].seconds * (160 + cases[i].column_count)};
    if (!should_time_row(bench, &row)) continue;
    KmRng rng = km_rng(1);
    Extraction extraction = {0};
    km_cu_vector_resize(&extraction.samples, 16000 * cases[i].seconds, KM_UNDEFINED);
    km_cu_vector_set_randn(&extraction.samples, &rng);
    time_benchmark(bench, &row, cases[i].call, &extraction);
    km_cu_vector_free(&extraction.samples);
    km_cu_matrix_free(&extraction.features);
  }
}
