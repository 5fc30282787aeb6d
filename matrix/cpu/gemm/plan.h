/* How the tiled kernel runs one product. plan.c makes the plan, and layer.c computes its tiles. */
#ifndef KM_MATRIX_CPU_GEMM_PLAN_H
#define KM_MATRIX_CPU_GEMM_PLAN_H

#include "matrix/cpu/gemm/packing.h"

typedef struct TilePlan {
  const KmGemm *gemm; /* a layer */
  PanelLayout layout; /* of packed_b */
  PanelFormat format; /* that the kernel reads */
  StripKernel kernel;
  QuantizedInputs quantized; /* its data is null unless the weights are int8 */
  int64_t first_quantized_row;
  /* With few rows, the weights are the larger operand, so the kernel prefetches them instead of a.
   */
  bool prefetches_weights;
  int64_t tile_rows, tile_cols, row_tile_count, col_tile_count;
  /* A thread's workspace has these three buffers, in this order. The last two are empty if the
   * kernel reads that operand in place. */
  int64_t sums_bytes, panels_bytes, inputs_bytes;
} TilePlan;

/* Whether a strip is complete after one chunk, so that all strips can share one buffer of sums. */
static inline bool has_single_chunk(const TilePlan *plan) {
  return plan->gemm->tap_count == 1 && plan->layout.tap_k <= plan->layout.chunk_k;
}

/* In bytes. An odd number of cache lines keeps a strip's rows in different cache sets. */
static inline int64_t get_input_buffer_stride(const TilePlan *plan) {
  return MAX_CHUNK_K * plan->kernel.input_bytes + 64;
}

/* Tiles are numbered in row-major order. */
void VARIANT(km_multiply_tile)(const TilePlan *plan, int64_t index, char *workspace);

#endif
