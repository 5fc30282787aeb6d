/* The destination and epilogue of a product with float32 sums, as a kernel parameter. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_OUTPUT_H
#define KM_CUDAMATRIX_KERNELS_GEMM_OUTPUT_H

#include "matrix/core/gemm.h"

/* Elements of KM_F32, KM_F16 or KM_BF16. `data` is null for an omitted operand. */
typedef struct KmGemmOperand {
  void *data;
  int64_t stride;
  KmDtype dtype;
} KmGemmOperand;

/* dst(r, c) = the epilogue of alpha * column_scales[c] * sum(r, c). */
typedef struct KmGemmOutput {
  KmGemmOperand dst, activated, residual, bias, scale, shift;
  const float *column_scales; /* null means 1 */
  int rows, cols;
  float alpha, residual_scale;
  KmActivation activation;
} KmGemmOutput;

static inline KmGemmOperand km_make_gemm_operand(const KmDense *d) {
  KmGemmOperand operand = {};
  if (d) operand = (KmGemmOperand){d->data, km_get_leading_dimension(d), d->dtype};
  return operand;
}

/* In a product without taps, beta * dst is the residual. */
static inline KmGemmOutput km_make_gemm_output(const KmGemm *gemm) {
  KmEpilogue beta_term = {};
  beta_term.residual = (float)gemm->beta != 0 ? &gemm->dst : nullptr;
  beta_term.residual_scale = gemm->beta;
  const KmEpilogue *e = gemm->epilogue ? gemm->epilogue : &beta_term;
  return (KmGemmOutput){km_make_gemm_operand(&gemm->dst),
                        km_make_gemm_operand(e->activated),
                        km_make_gemm_operand(e->residual),
                        km_make_gemm_operand(e->bias),
                        km_make_gemm_operand(e->scale),
                        km_make_gemm_operand(e->shift),
                        nullptr,
                        (int)gemm->dst.rows,
                        (int)gemm->dst.cols,
                        (float)gemm->alpha,
                        e->residual ? (float)e->residual_scale : 0,
                        e->activation};
}

/* The number of elements of a row that each warp holds in a fused norm or quantization. */
constexpr int KM_GEMM_COLS_PER_WARP = 1024;

/* A KmInputNorm, or none if !is_enabled. */
typedef struct KmNormParams {
  KmGemmOperand gain, bias;
  float epsilon, count, inverse_count; /* `count` is the length of a row */
  bool is_enabled, is_rms;
} KmNormParams;

static inline KmNormParams km_make_norm_params(const KmGemm *gemm) {
  const KmInputNorm *norm = gemm->input_norm;
  KmNormParams params = {};
  if (!norm) return params;
  return (KmNormParams){km_make_gemm_operand(norm->gain),
                        km_make_gemm_operand(norm->bias),
                        (float)norm->epsilon,
                        (float)gemm->a.cols,
                        1 / (float)gemm->a.cols,
                        true,
                        norm->is_rms};
}

/* Whether every row starts at a multiple of 16 bytes. */
static inline bool km_has_aligned_rows(KmGemmOperand operand) {
  return ((uintptr_t)operand.data | (uintptr_t)operand.stride * km_dtype_size(operand.dtype)) %
             16 ==
         0;
}

#endif
