/* Seeded random programs of plain calls, on matrices that overlap and are resized and freed. */
#ifndef KM_TESTS_FUSION_PROGRAM_H
#define KM_TESTS_FUSION_PROGRAM_H

#include "tests/fusion/tests.h"

constexpr int PERSISTENT_COUNT = 4; /* the remaining matrices are allocated by the program */
constexpr int MATRIX_COUNT = PERSISTENT_COUNT + 3;
constexpr int VECTOR_COUNT = 3;
constexpr int WEIGHT_COUNT = 2;
constexpr int MAX_TAP_COUNT = 3;
constexpr int SUM_COUNT = 4;

typedef struct ProgramOptions {
  uint64_t seed;
  KmDtype dtype;
  int64_t rows, cols;
  bool has_products; /* with only continuous maps, so that rounding errors stay small */
} ProgramOptions;

/* Each matrix has MAX_TAP_COUNT - 1 more rows than the options say. */
typedef struct Program {
  ProgramOptions options;
  KmCuMatrix matrices[MATRIX_COUNT], weights[WEIGHT_COUNT];
  KmCuMatrix row_vectors, col_vectors; /* one in each row */
  KmCuMatrix sums;                     /* results of reductions, which nothing reads */
  KmRng rng;
} Program;

Program create_program(ProgramOptions options);
/* A KmGraphBody, which makes the same calls each time. */
void run_program(void *context);
/* Compares fused graphs with direct calls, for random programs that cycle through `shapes`. */
void check_programs(bool has_products, const int64_t shapes[][2], int shape_count,
                    int program_count);
void free_program(Program *program);

#endif
