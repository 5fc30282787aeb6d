/* The arguments of the kernel for products with few rows, whose time is that of reading the
 * weights.
 *
 * A thread block computes block_cols columns of dst. Each tap's k is divided into slices, and the
 * block takes round_slices of them in each round. A warp multiplies one slice of the weights, for
 * one partition of the columns, by one group of rows at a time. The block then adds the warps' sums
 * in order. The weights pass through a ring buffer in shared memory, whose stages are rounds. One
 * more warp issues the bulk copies, and loads the operands of the epilogue. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_THIN_ARGS_H
#define KM_CUDAMATRIX_KERNELS_GEMM_THIN_ARGS_H

#include "cudamatrix/kernels/gemm/output.h"
#include "cudamatrix/runtime/queue.h"

#ifdef __cplusplus
extern "C" {
#endif

constexpr int KM_THIN_MAX_ROWS = 16;
constexpr int KM_THIN_MAX_TAPS = 16;
constexpr int KM_THIN_SLICE_K = 128;
constexpr int KM_THIN_MAX_WARPS = 16;
constexpr int KM_THIN_MAX_STAGES = 4;
/* Shared memory begins with the scratch of a norm's reductions, and the stages' barriers. */
constexpr int KM_THIN_HEADER_BYTES = 2 * 8 * KM_THIN_MAX_WARPS * 4 + 2 * KM_THIN_MAX_STAGES * 8;

/* X(name, rows in a group, columns in a tile, registers per thread) for each way of multiplying. */
#define KM_THIN_METHODS(X)                                                             \
  X(KM_THIN_MMA, 8, 16, 80)  /* a 16-bit a, with int8 weights or those of its dtype */ \
  X(KM_THIN_FMA_2, 2, 4, 64) /* a float a */                                           \
  X(KM_THIN_FMA_8, 8, 4, 128)                                                          \
  X(KM_THIN_ANY_A, 2, 4, 64) /* int8 weights, and an a with any dtype and alignment */

typedef enum KmThinMethod : uint8_t {
#define X(name, ...) name,
  KM_THIN_METHODS(X)
#undef X
} KmThinMethod;

typedef struct KmThinArgs {
  KmThinMethod method;
  bool is_quantized;
  /* The weights may be read before km_begin_kernel. */
  bool is_prepared;
  KmDtype weights_dtype; /* unless is_quantized */
  KmGemmOperand a;
  int a_rows, row_step, tap_count, tap_k;
  int block_cols, round_slices, stage_count;
  int partition_shift, partition_cols; /* there are 2^partition_shift partitions */
  int warp_count;                      /* round_slices << partition_shift */
  /* The first bulk_slices slices are contiguous, and arrive by bulk copies. The warps copy the
   * remaining slices, and those copies delay the multiprocessor's other loads. */
  int bulk_slices;
  bool has_warp_copies; /* there are such slices, or scales */
  int col_shift;        /* 2^col_shift is at least block_cols, and at most the number of threads */

  const char *weights;
  int64_t weights_pitch; /* in bytes */
  int tap_bytes;         /* a multiple of 16 */
  /* If not null, a weight has the scale scales[(col * tap_count + tap) * tap_scales + k /
   * block_size]. */
  const float *scales;
  int tap_scales, block_size;
  /* This range of bytes of each column's weights is prefetched to L2. */
  int prefetch_offset, prefetch_bytes;

  /* Shared memory holds the header, the epilogue's operands, the ring buffer, the scales, and
   * slice_bytes for each slice of a round: its sums and its norm's gain and bias, which may
   * overlap. */
  int ring_offset, ring_pitch, scales_offset, sums_offset, slice_bytes, gain_offset, shared_bytes;

  KmNormParams norm;
  KmGemmOutput out;
  int tap_offsets[KM_THIN_MAX_TAPS];
} KmThinArgs;

/* The compute capability for which the code that runs on this GPU was compiled. */
int km_thin_get_kernel_capability(const KmQueue *queue);
KmStatus km_thin_multiply(KmQueue *queue, const KmThinArgs *args);

#ifdef __cplusplus
}
#endif
#endif
