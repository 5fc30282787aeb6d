/* <kmat/products.h> and <kmat/affine.h>, except add_mat_mat, which ../gemm.c times. */
#include "bin/bench/cases.h"

#define PRODUCT(factor) \
  .flops = 2.0 * (factor) * R * C * K, TRAFFIC((factor) * ((double)R * C + (double)(R + C) * K))

constexpr int BATCH = 8;

static KmStatus run_batched_gemm(Fixture *fixture) {
  KmCuMatrix dst[BATCH], a[BATCH], b[BATCH];
  for (int i = 0; i < BATCH; i++) {
    dst[i] = km_cu_matrix_row_range(M(0, BATCH * R, C), i * R, R);
    a[i] = km_cu_matrix_row_range(M(1, BATCH * R, K), i * R, R);
    b[i] = km_cu_matrix_row_range(M(2, BATCH * C, K), i * C, C);
  }
  return km_cu_matrix_add_mat_mat_batched(dst, 1, a, KM_NO_TRANS, b, KM_TRANS, 0, BATCH);
}

static KmStatus run_affine(Fixture *fixture) {
  const KmCuAffine epilogue = {.bias = V(3, C), .activation = KM_RELU};
  return km_cu_matrix_affine(M(0, R, C), M(1, R, K), M(2, C, K), &epilogue);
}

NAMED(PRODUCTS, "matrix_add_mat_mat_batched", run_batched_gemm(fixture), PRODUCT(BATCH));
NAMED(PRODUCTS, "matrix_affine", run_affine(fixture), PRODUCT(1));
CASE(PRODUCTS, matrix_sym_add_mat2, (M(0, C, C), 1, M(1, K, C), KM_TRANS, 0),
     .flops = (double)C * C * K, TRAFFIC(C * (0.5 * C + K)));

#define UNTRANSPOSED(i) SQUARE(i), KM_NO_TRANS
CASE(CUBES, matrix_add_mat_mat_mat,
     (SQUARE(0), 1, UNTRANSPOSED(1), UNTRANSPOSED(2), UNTRANSPOSED(3), 0), CUBIC(4));
CASE(CUBES, matrix_trace_mat_mat_mat, (UNTRANSPOSED(0), UNTRANSPOSED(1), UNTRANSPOSED(2)), CUBIC(2),
     SYNCHRONIZES);
CASE(CUBES, matrix_trace_mat_mat_mat_mat,
     (UNTRANSPOSED(0), UNTRANSPOSED(1), UNTRANSPOSED(2), UNTRANSPOSED(3)), CUBIC(4), SYNCHRONIZES);
