/* The arguments of the Hopper kernel for 16-bit and int8 operands. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_HOPPER_ARGS_H
#define KM_CUDAMATRIX_KERNELS_GEMM_HOPPER_ARGS_H

#include "cudamatrix/kernels/gemm/output.h"
#include "cudamatrix/kernels/gemm/tensor_map.h"

#ifdef __cplusplus
extern "C" {
#endif

/* X(rows, cols) for each tile that a warpgroup can accumulate. */
#define KM_HOPPER_TILES(X) \
  X(64, 64) X(64, 96) X(64, 128) X(64, 192) X(64, 256) X(128, 128) X(128, 160)

constexpr int KM_HOPPER_MAX_TAPS = 16;
constexpr int KM_HOPPER_MAX_STAGES = 12;
/* The extent of a pipeline stage along k. */
constexpr int KM_HOPPER_BLOCK_BYTES = 128;
/* The epilogue processes this many columns at a time. */
constexpr int KM_HOPPER_CHUNK_COLS = 32;
/* If b is k by n, a stage holds it in square boxes of this size. */
constexpr int KM_HOPPER_BOX_SIZE = 64;
/* Shared memory holds a header, the stages, and a ring buffer if has_staged_residual. */
constexpr int KM_HOPPER_HEADER_BYTES = 10 << 10;
constexpr int KM_HOPPER_RESIDUAL_SLOT_BYTES = 8 << 10;
#define KM_HOPPER_RESIDUAL_SLOTS(tile_cols) ((tile_cols) < 256 ? 4 : 3)

typedef enum KmHopperType : uint8_t { KM_HOPPER_F16, KM_HOPPER_BF16, KM_HOPPER_INT8 } KmHopperType;

typedef enum KmHopperLayout : uint8_t {
  KM_HOPPER_N_BY_K, /* b's tensor map has the dimensions (k, n, tap) */
  /* The same matrix, with each 32 rows reordered by a five-dimensional tensor map, so that a thread
   * accumulates 8 consecutive columns of dst. */
  KM_HOPPER_PERMUTED,
  KM_HOPPER_K_BY_N, /* (n, k, tap); only for 16-bit types */
} KmHopperLayout;

typedef struct KmHopperPlan {
  int warpgroup_rows, tile_cols; /* a row of KM_HOPPER_TILES */
  /* If set, the two consumer warpgroups take alternate tiles, and one multiplies during the other's
   * epilogue. Otherwise each takes half of the rows of every tile. */
  bool is_alternating;
  /* 1 or 2. A cluster's blocks take vertically adjacent tiles, and share the loads of b. */
  int cluster_size;
} KmHopperPlan;

typedef struct KmHopperArgs {
  KmHopperPlan plan;
  KmHopperType type;
  KmHopperLayout b_layout;
  bool has_aligned_output; /* dst, `activated` and the residual satisfy km_has_aligned_rows */
  /* They also have one 16-bit dtype and a multiple of 8 columns, and the stages are among those
   * that have their own loop. */
  bool has_common_epilogue;
  bool has_staged_residual; /* has_common_epilogue, and there is a residual */
  /* The dimensions of a's tensor map are (k, row of dst, tap offset), instead of (k, row of a). */
  bool has_row_step;
  int tile_rows, stage_count, stage_bytes, shared_bytes;
  /* A unit is the tiles of one cluster. Units are numbered by rows within groups of columns. */
  int unit_rows, unit_cols, group_cols;
  int tap_count, tap_k, blocks_per_tap;
  int prefetch_count; /* the stages of b that are prefetched to L2 before km_begin_kernel */
  int tap_offsets[KM_HOPPER_MAX_TAPS];
  const float *row_scales; /* of int8 activations */
  KmGemmOutput out;
} KmHopperArgs;

KmStatus km_hopper_multiply(KmQueue *queue, const KmHopperArgs *args, const KmTensorLayout *a,
                            const KmTensorLayout *b);

#ifdef __cplusplus
}
#endif
#endif
