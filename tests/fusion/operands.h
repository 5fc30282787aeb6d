/* The operands of the tests of plans and formulas. */
#ifndef KM_TESTS_FUSION_OPERANDS_H
#define KM_TESTS_FUSION_OPERANDS_H

#include "tests/fusion/tests.h"

constexpr int ROW_COUNT = 50;
constexpr int COL_COUNT = 48;

typedef struct Operands {
  KmCuMatrix x, y, z, weights;
  KmCuVector v;
  int variant;
} Operands;

static inline Operands create_operands(KmDtype dtype, int variant) {
  Operands o = {create_random_matrix(dtype, ROW_COUNT + 1, COL_COUNT, 1),
                create_random_matrix(dtype, ROW_COUNT, COL_COUNT, 2),
                create_random_matrix(dtype, ROW_COUNT, COL_COUNT, 3),
                create_random_matrix(dtype, COL_COUNT + 1, 2 * COL_COUNT, 4), .variant = variant};
  o.v = km_cu_vector_range(KM_REF(km_cu_matrix_row(&o.weights, COL_COUNT)), 0, COL_COUNT);
  return o;
}

static inline void free_operands(Operands *o) {
  KmCuMatrix *matrices[] = {&o->x, &o->y, &o->z, &o->weights};
  for (int i = 0; i < 4; i++) km_cu_matrix_free(matrices[i]);
}

static inline int count_lines(const char *text) {
  int count = 0;
  for (; *text; text++) count += *text == '\n';
  return count;
}

#endif
