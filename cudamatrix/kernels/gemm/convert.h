/* The layout of int8 prepared weights on a GPU, and the launchers of convert.cu. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_CONVERT_H
#define KM_CUDAMATRIX_KERNELS_GEMM_CONVERT_H

#include "cudamatrix/kernels/gemm/output.h"
#include "cudamatrix/runtime/queue.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The limit on the rows and the columns of int8 weights. */
constexpr int KM_MAX_INT8_SIZE = 1 << 30;

/* A row-major matrix, in which each tap is padded with zeros to tap_pitch bytes, and its scales. */
typedef struct KmInt8Matrix {
  int8_t *values;
  float *scales; /* one for each row if block_size is 0, or else for each row, tap and block */
  int64_t rows, tap_k, tap_pitch, blocks_per_tap;
  int tap_count, block_size;
} KmInt8Matrix;

/* `memory` is null, or holds km_get_int8_bytes bytes. */
static inline KmInt8Matrix km_make_int8_matrix(void *memory, int64_t rows, int64_t tap_k,
                                               int tap_count, int block_size) {
  const int64_t tap_pitch = km_round_up(tap_k, 16);
  return (KmInt8Matrix){(int8_t *)memory,
                        memory ? (float *)((char *)memory + rows * tap_count * tap_pitch) : nullptr,
                        rows,
                        tap_k,
                        tap_pitch,
                        block_size ? km_ceil_div(tap_k, block_size) : 1,
                        tap_count,
                        block_size};
}

static inline int64_t km_get_int8_bytes(const KmInt8Matrix *m) {
  const int64_t scale_count = m->block_size ? m->tap_count * m->blocks_per_tap : 1;
  return m->rows * (m->tap_count * m->tap_pitch + scale_count * (int64_t)sizeof(float));
}

/* gemm->is_quantized is set. */
static inline KmInt8Matrix km_get_int8_weights(const KmGemm *gemm) {
  return km_make_int8_matrix(gemm->packed_b->data, gemm->dst.cols, gemm->a.cols, gemm->tap_count,
                             gemm->block_size);
}

KmStatus km_quantize_weights(KmQueue *queue, const KmInt8Matrix *dst, const KmDense *w);

/* Sets dst to the weights. If `scales` is not null, each row is instead divided by a number that is
 * stored there, so that it is within the range of float16. */
KmStatus km_dequantize_weights(KmQueue *queue, const KmDense *dst, float *scales,
                               const KmInt8Matrix *weights);

/* Quantizes the rows of a, after their norm, with one scale for each. They are aligned, and have a
 * multiple of 8 elements, up to KM_MAX_QUANTIZED_COLS. */
constexpr int KM_MAX_QUANTIZED_COLS = 16 * KM_GEMM_COLS_PER_WARP;
KmStatus km_quantize_rows(KmQueue *queue, const KmInt8Matrix *dst, KmGemmOperand a,
                          const KmNormParams *norm);

/* Sets row r of dst to row r * row_step + offset of src, or to zeros if src has no such row. */
KmStatus km_copy_gemm_rows(KmQueue *queue, const KmDense *dst, const KmDense *src, int64_t row_step,
                           int64_t offset);

/* Stores `out`, given its sums in a float matrix. */
KmStatus km_store_gemm_sums(KmQueue *queue, const KmGemmOutput *out, const KmDense *sums);

/* Later kernels may read the results of all earlier ones, even before km_begin_kernel. */
KmStatus km_launch_fence(KmQueue *queue);

#ifdef __cplusplus
}
#endif
#endif
