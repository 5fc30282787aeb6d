/* The functions of <kmat/products.h>. */
#include <kmat/products.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/map/complex.h"

/* The arrays of operands, and the arguments that all their products have in common. */
typedef struct GemmBatch {
  const KmMatrix *dst, *a, *b;
  KmTrans trans_a, trans_b;
  double alpha, beta;
} GemmBatch;

static KmDense get_batch_matrix(const KmMatrix *matrices, int64_t i, const char *name) {
  return from_matrix(matrices ? matrices + i : nullptr, name);
}

static void get_batch_gemm(KmGemm *restrict gemm, const void *context, int64_t i) {
  const GemmBatch *batch = context;
  *gemm = KM_GEMM(get_batch_matrix(batch->dst, i, "dst"), get_batch_matrix(batch->a, i, "a"),
                  get_batch_matrix(batch->b, i, "b"), batch->trans_a, batch->trans_b, batch->alpha,
                  batch->beta);
}

KmStatus km_matrix_add_mat_mat(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans_a,
                               const KmMatrix *b, KmTrans trans_b, double beta) {
  const KmGemm gemm = KM_GEMM(from_matrix(dst, "dst"), from_matrix(a, "a"), from_matrix(b, "b"),
                              km_get_real_trans(trans_a), km_get_real_trans(trans_b), alpha, beta);
  return KM_RUN(
      km_is_complex(gemm.dst.dtype)
          ? km_add_complex_mat_mat(&gemm.dst, alpha, &gemm.a, trans_a, &gemm.b, trans_b, beta)
          : km_add_real_mat_mat(&gemm));
}

KmStatus km_matrix_add_mat_mat_batched(KmMatrix *dst, double alpha, const KmMatrix *a,
                                       KmTrans trans_a, const KmMatrix *b, KmTrans trans_b,
                                       double beta, int64_t count) {
  const GemmBatch batch = {dst, a, b, trans_a, trans_b, alpha, beta};
  return KM_RUN(km_run_gemm_batch(get_batch_gemm, &batch, count));
}

KmStatus km_matrix_sym_add_mat2(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans,
                                double beta) {
  const KmTrans trans_b = trans ? KM_NO_TRANS : KM_TRANS;
  KmGemm gemm = KM_GEMM(from_matrix(dst, "dst"), from_matrix(a, "a"), from_matrix(a, "a"), trans,
                        trans_b, alpha, beta);
  gemm.lower = true;
  return KM_RUN(km_check_and_run_gemm(&gemm));
}

KmStatus km_matrix_add_mat_mat_mat(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans_a,
                                   const KmMatrix *b, KmTrans trans_b, const KmMatrix *c,
                                   KmTrans trans_c, double beta) {
  const KmFactor factors[] = {
      {*AS_DENSE(a), trans_a}, {*AS_DENSE(b), trans_b}, {*AS_DENSE(c), trans_c}};
  return KM_RUN(km_add_triple_product(AS_DENSE(dst), alpha, factors, beta));
}

double km_matrix_trace_mat_mat_mat(const KmMatrix *a, KmTrans trans_a, const KmMatrix *b,
                                   KmTrans trans_b, const KmMatrix *c, KmTrans trans_c) {
  const KmFactor factors[] = {
      {*AS_DENSE(a), trans_a}, {*AS_DENSE(b), trans_b}, {*AS_DENSE(c), trans_c}};
  double trace;
  return KM_RUN_VALUE(km_compute_product_trace(factors, 3, &trace), trace, NAN);
}

double km_matrix_trace_mat_mat_mat_mat(const KmMatrix *a, KmTrans trans_a, const KmMatrix *b,
                                       KmTrans trans_b, const KmMatrix *c, KmTrans trans_c,
                                       const KmMatrix *d, KmTrans trans_d) {
  const KmFactor factors[] = {{*AS_DENSE(a), trans_a},
                              {*AS_DENSE(b), trans_b},
                              {*AS_DENSE(c), trans_c},
                              {*AS_DENSE(d), trans_d}};
  double trace;
  return KM_RUN_VALUE(km_compute_product_trace(factors, 4, &trace), trace, NAN);
}
