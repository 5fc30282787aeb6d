/* The split product: float matrices multiplied on Hopper's half-precision tensor cores.
 *
 * Each float is scaled by a power of two into float16's range and split into a high and a low half,
 * and three of the four cross products are computed. The tensor cores truncate as they accumulate,
 * so they sum only one *panel* of 32 values of k at a time; panels are added in float registers.
 * Data moves in *blocks* of two panels.
 *
 * The kernels compute out(i, j) = the sum over k of a(i, k) b(j, k), where i and j are the *outer*
 * indexes. `b` is packed beforehand, with one scale for each j. `a` is split as it is read, with
 * one scale for each row of each panel.
 *
 * The low half of an element more than 2^16 below its scale underflows. Such elements are counted,
 * which bounds the error that they cause in each result. The same kernel recomputes a result if it
 * is not far above that bound, if it has a very large or non-finite input, or if it could be exact
 * in float but not in two halves. A few results are recomputed as dot products (recompute.cuh), and
 * many from three bfloat16 components (bfloat16.cuh) or, if that overflows, without tensor cores
 * (float32.cuh). A thread block whose first panel predicts many such results uses bfloat16 from the
 * start (routing.cuh).
 *
 * Other GPUs with fast tensor cores use bfloat16 components throughout (portable.cu). */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_ARGS_H
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_ARGS_H

#include "base/inline.h"
#include "cudamatrix/runtime/queue.h"
#include "matrix/core/gemm.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  KM_SPLIT_PANEL_K = 32, /* each tap is zero-padded to a multiple of this */
  KM_SPLIT_BLOCK_K = 64,
  KM_SPLIT_COL_ALIGNMENT = 16, /* of the packed column count */
  KM_SPLIT_TILE_ROWS = 128,
  KM_SPLIT_PORTABLE_COLS = 128,
  KM_SPLIT_MAX_TAPS = 16,
  KM_SPLIT_PACKED_BYTES = 4 * KM_SPLIT_BLOCK_K, /* of one column in one block */
};

/* Element (i, k) of batch item z is data[z * batch_stride + i * outer_stride + k * k_stride].
 * Either outer_stride or k_stride is 1. */
typedef struct KmSplitInput {
  const float *data;
  int64_t outer_stride, k_stride, batch_stride;
} KmSplitInput;

/* data = epilogue(alpha * out). The residual also uses col_stride and batch_stride. */
typedef struct KmSplitOutput {
  float *data;
  int64_t row_stride, col_stride, batch_stride;
  KmEpilogueParams epilogue;
  float alpha;
  bool lower;
  float *activated; /* as in KmEpilogue; requires one batch item and col_stride = 1 */
  int64_t activated_stride;
} KmSplitOutput;

/* The statistics of one column of b, computed during packing. */
typedef struct KmSplitColumn {
  float scale;          /* 0 if all its elements are 0 */
  float threshold;      /* recompute a result below this times its row's maximum magnitude */
  int prefers_bfloat16; /* 1 if many of its results are likely to be recomputed, else 0 */
} KmSplitColumn;

typedef struct KmSplitArgs {
  int rows, cols;
  /* In tap t, output row i multiplies tap_k elements of row i + tap_offsets[t] of a, if that is in
   * [0, a_rows), by those of b from b_offsets[t]. */
  int tap_count, tap_k, a_rows;
  int tap_offsets[KM_SPLIT_MAX_TAPS];
  int64_t b_offsets[KM_SPLIT_MAX_TAPS];
  KmSplitInput a, b;
  KmSplitOutput out;

  /* A partition is an item of a batch or, if is_sliced, a slice of k whose results are added
   * afterwards. Each has up to partition_blocks blocks. */
  int partition_count, partition_blocks;
  bool is_sliced;
  int tile_cols;    /* 64, 128 or, if a is aligned, 160 */
  bool aligns_a;    /* a is first copied by km_split_align_a */
  bool is_portable; /* b is not packed */

  /* Packed b, indexed by partition, block and column. `columns` is indexed by partition and column,
   * or only by column if has_shared_columns. */
  void *packed;
  KmSplitColumn *columns;
  bool has_shared_columns;

  /* These follow from the above. As parameters they take none of a kernel's registers. */
  bool is_a_aligned, is_b_aligned; /* km_split_is_aligned, for every tap */
  bool has_transposed_panels;      /* TMA reads a transposed a; see tile.cuh */
  bool is_staged; /* the output's rows are contiguous, but cannot be moved as float4s */
} KmSplitArgs;

KM_INLINE int km_split_count_tap_panels(const KmSplitArgs *args) {
  return (args->tap_k + KM_SPLIT_PANEL_K - 1) / KM_SPLIT_PANEL_K;
}
KM_INLINE int km_split_count_blocks(const KmSplitArgs *args) {
  return (args->tap_count * km_split_count_tap_panels(args) + 1) / 2;
}
KM_INLINE int km_split_get_padded_cols(const KmSplitArgs *args) {
  return (args->cols + KM_SPLIT_COL_ALIGNMENT - 1) / KM_SPLIT_COL_ALIGNMENT *
         KM_SPLIT_COL_ALIGNMENT;
}

/* Whether TMA can read this input, which is faster than copying one float at a time. */
KM_INLINE bool km_split_is_aligned(const KmSplitInput *in) {
  const int64_t stride = in->k_stride == 1 ? in->outer_stride : in->k_stride;
  return (uintptr_t)in->data % 16 == 0 && (stride | in->batch_stride) % 4 == 0;
}

/* An operand as a row-major matrix. */
typedef struct KmSplitStorage {
  int64_t rows, cols, stride;
} KmSplitStorage;

KM_INLINE KmSplitStorage km_split_get_a_storage(const KmSplitArgs *args) {
  const KmSplitStorage plain = {args->a_rows, args->tap_k, args->a.outer_stride},
                       transposed = {args->tap_k, args->a_rows, args->a.k_stride};
  return args->a.k_stride == 1 ? plain : transposed;
}
KM_INLINE int64_t km_split_get_aligned_stride(const KmSplitArgs *args) {
  return (km_split_get_a_storage(args).cols + 31) / 32 * 32;
}

/* Replaces args->a, which is one batch item, by a copy with that stride. */
KmStatus km_split_align_a(KmQueue *queue, KmSplitArgs *args, float *copy);
/* Fills args->packed and args->columns from args->b. */
KmStatus km_split_pack(KmQueue *queue, const KmSplitArgs *args);
/* Writes each partition's result to its item of args->out. */
KmStatus km_split_multiply(KmQueue *queue, const KmSplitArgs *args);
/* The same with portable.cu's kernel, if the build and the GPU support it. */
bool km_split_has_portable_kernel(const KmQueue *queue);
KmStatus km_split_multiply_portably(KmQueue *queue, const KmSplitArgs *args);
/* Adds the slices in args->out, and writes the total to `out`. */
KmStatus km_split_add_slices(KmQueue *queue, const KmSplitArgs *args, const KmSplitOutput *out);

#ifdef __cplusplus
}
#endif
#endif
