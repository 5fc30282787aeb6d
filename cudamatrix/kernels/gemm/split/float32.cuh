/* One tile of a split product without tensor cores, for results that overflow or are NaN. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_FLOAT32_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_FLOAT32_CUH

#include "cudamatrix/kernels/gemm/split/output.cuh"

/* Reuses the memory of SharedStorage::stages. */
template <int COLS>
struct Float32Shared {
  struct {
    char a[PANEL_BYTES], b[COLS * KM_SPLIT_PANEL_K * 4];
  } panels[2];
  float totals[COLS / 2][CONSUMER_COUNT];
};

/* Adds one panel to the totals of this thread's 8 rows and every 16th column. */
template <int COLS>
DEVICE void multiply_float32_panel(Float32Shared<COLS> &shared, int buffer, const KmSplitArgs &args,
                                   const Tile &tile, int tap) {
  constexpr int COLS_PER_THREAD = COLS / 16;
  float sum[8][COLS_PER_THREAD];
  /* An overflowed total keeps its first infinity, as in a single running sum. */
#pragma unroll
  for (int i = 0; i < 8 * COLS_PER_THREAD; i++) {
    const float total = shared.totals[i][threadIdx.x];
    sum[i / COLS_PER_THREAD][i % COLS_PER_THREAD] = isinf(total) ? total : 0;
  }
#pragma unroll 1
  for (int chunk = 0; chunk < KM_SPLIT_PANEL_K / 4; chunk++) {
    float a[8][4], b[4];
#pragma unroll
    for (int r = 0; r < 8; r++) {
      load_four(a[r], (float *)(shared.panels[buffer].a +
                                get_swizzled_offset(threadIdx.x / 16 * 8 + r, chunk)));
    }
#pragma unroll
    for (int c = 0; c < COLS_PER_THREAD; c++) {
      load_four(b, (float *)(shared.panels[buffer].b +
                             get_swizzled_offset(threadIdx.x % 16 + 16 * c, chunk)));
#pragma unroll
      for (int i = 0; i < 32; i++) sum[i % 8][c] += a[i % 8][i / 8] * b[i / 8];
    }
  }
#pragma unroll
  for (int i = 0; i < 8 * COLS_PER_THREAD; i++) {
    /* The zeros of a missing row must not turn a non-finite element of b into NaN. */
    if (has_input_row(args, tile.row + threadIdx.x / 16 * 8 + i / COLS_PER_THREAD, tap))
      shared.totals[i][threadIdx.x] += sum[i / COLS_PER_THREAD][i % COLS_PER_THREAD];
  }
}

/* Both consumer warpgroups load the tile, and the warps with is_marked compute and store their
 * rows. */
template <int COLS>
DEVICE void multiply_float32_tile(Float32Shared<COLS> &shared, const KmSplitArgs &args,
                                  const Tile &tile, bool is_marked) {
  const Partition partition(args, tile.partition);
  Panel panel(args, 2 * partition.first_block);
  for (int i = 0; i < COLS / 2; i++) shared.totals[i][threadIdx.x] = 0;
  int previous_tap = 0;
  for (int i = 0; i <= 2 * partition.blocks; i++, panel.advance(args)) {
    if (i < 2 * partition.blocks && threadIdx.x < WARPGROUP_SIZE) {
      copy_panel<TILE_ROWS>(get_shared_address(shared.panels[i % 2].a), args.a,
                            get_a_source(args, partition.item, tile.row, panel));
    } else if (i < 2 * partition.blocks) {
      copy_panel<COLS>(get_shared_address(shared.panels[i % 2].b), args.b,
                       get_b_source(args, partition.item, tile.col, panel));
    }
    if (i > 0 && is_marked) multiply_float32_panel(shared, (i - 1) % 2, args, tile, previous_tap);
    previous_tap = panel.tap;
    wait_for_copies();
    sync_barrier(CONSUMER_BARRIER, CONSUMER_COUNT);
  }
#pragma unroll 1
  for (int i = 0; is_marked && i < COLS / 2; i++) {
    const int row = tile.row + threadIdx.x / 16 * 8 + i / (COLS / 16);
    const int col = tile.col + threadIdx.x % 16 + i % (COLS / 16) * 16;
    if (col < get_row_length(args, row)) {
      store_element(args.out, tile.partition, row, col, shared.totals[i][threadIdx.x]);
    }
  }
}

#endif
