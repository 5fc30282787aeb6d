/* The front end of the matrix products. */
#ifndef KM_MATRIX_OPS_GEMM_GEMM_H
#define KM_MATRIX_OPS_GEMM_GEMM_H

#include "matrix/core/operation.h"

/* For latency-sensitive calls: GCC clears a KmGemm with memset unless every field is listed. The
 * operands are values in the macro, so that a converted one is not copied again. */
#define KM_GEMM(dst, a, b, trans_a, trans_b, alpha, beta)                                \
  ((KmGemm){dst, a, b, trans_a, trans_b, alpha,   beta,    false,   false, false, false, \
            0,   0, 0, nullptr, nullptr, nullptr, nullptr, nullptr, 0,     0})

KM_INLINE KmGemm km_make_gemm(const KmDense *dst, const KmDense *a, const KmDense *b,
                              KmTrans trans_a, KmTrans trans_b, double alpha, double beta) {
  return KM_GEMM(*dst, *a, *b, trans_a, trans_b, alpha, beta);
}

/* Validates a float or double product without taps. */
KmStatus km_check_gemm(const KmGemm *gemm);
/* The same, where the operands may also combine KM_MIXED_DTYPES. */
KmStatus km_check_mixed_gemm(const KmGemm *gemm);
/* `input` is live, on the device of dst, and has a dtype that a product can combine with dst's. */
KmStatus km_check_gemm_input(const KmDense *dst, const KmDense *input);
/* Validates only the shapes, and that dst overlaps no input. */
KmStatus km_check_gemm_layout(const KmGemm *gemm);
/* Runs a valid real product without taps, of any size. */
KmStatus km_run_gemm(const KmGemm *gemm);
KmStatus km_check_and_run_gemm(const KmGemm *gemm);
/* km_check_mixed_gemm and km_run_gemm. */
KmStatus km_add_real_mat_mat(const KmGemm *gemm);
/* Calls run on a copy of `gemm` in which each 16-bit a, b and dst is a float temporary. */
KmStatus km_run_widened_gemm(const KmGemm *gemm, KmStatus (*run)(const KmGemm *gemm));
/* Whether a valid real product without taps meets the requirements of KmGemmArgs. */
bool km_can_submit_gemm(const KmGemm *gemm);

/* Whether `value` is 0 after rounding to the compute dtype of `dtype`. */
static inline bool km_is_scalar_zero(double value, KmDtype dtype) {
  return (float)value == 0 && (value == 0 || km_get_compute_dtype(dtype) == KM_F32);
}

/* For a product without taps. */
static inline KmOperandUse km_get_gemm_dst_use(const KmGemm *gemm) {
  return gemm->beta != 0 || gemm->beta_imag != 0 || gemm->lower ? KM_UPDATES : KM_WRITES_ALL;
}

/* Submits a product without taps. `decomposition` may be null if it is float or double. */
static inline KmStatus km_submit_gemm(const KmGemm *gemm, KmGemmDecomposition *decomposition) {
  const KmGemmArgs args = {gemm, 1, decomposition};
  return KM_SUBMIT(gemm, km_get_device_id(&gemm->dst), &args,
                   {&gemm->dst, km_get_gemm_dst_use(gemm)}, {&gemm->a, KM_READS},
                   {&gemm->b, KM_READS});
}

/* Runs any valid operation, with the decomposition that the backend requests. It ignores
 * args->decomposition. */
KmStatus km_run_gemm_args(const KmGemmArgs *args);

/* Validates and runs the products that get_gemm stores, for i in [0, count). */
KmStatus km_run_gemm_batch(void (*get_gemm)(KmGemm *gemm, const void *context, int64_t i),
                           const void *context, int64_t count);

/* add_mat_mat and add_mat_vec for a complex dst. They validate their arguments. */
KmStatus km_add_complex_mat_mat(const KmDense *dst, KmC128 alpha, const KmDense *a, KmTrans trans_a,
                                const KmDense *b, KmTrans trans_b, KmC128 beta);
KmStatus km_add_complex_mat_vec(const KmDense *dst, KmC128 alpha, const KmDense *m, KmTrans trans,
                                const KmDense *x, KmC128 beta);

/* op(matrix), as one factor of a longer product. */
typedef struct KmFactor {
  KmDense matrix;
  KmTrans trans;
} KmFactor;

/* dst = alpha * (the product of three factors) + beta * dst. */
KmStatus km_add_triple_product(const KmDense *dst, double alpha, const KmFactor factors[3],
                               double beta);
/* The trace of the product of three or four factors. */
KmStatus km_compute_product_trace(const KmFactor *factors, int count, double *trace);

#endif
