/* One tile of a split product from the bfloat16 components of components.cuh. Both operands are
 * split as they are read. The tile takes twice the tensor-core work of the float16 pass. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_BFLOAT16_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_BFLOAT16_CUH

#include "cudamatrix/kernels/gemm/split/components.cuh"
#include "cudamatrix/kernels/gemm/split/panel.cuh"

constexpr int FLOAT_STAGE_COUNT = 3;

template <int COLS>
struct Bfloat16Shared {
  struct Stage {
    char a[PANEL_BYTES], b[COLS * KM_SPLIT_PANEL_K * 4];
  } stages[FLOAT_STAGE_COUNT];
  /* A plane for each component of each 8 columns. Even and odd panels use alternate halves of its
   * 128-byte rows. */
  char b_components[COLS / 8][COMPONENT_COUNT][PLANE_BYTES];
};

/* The consumers start copying a panel of OUTER_SIZE rows. An aligned input gets the layout that TMA
 * would give it; any other is copied by `warpgroup` alone. */
template <int OUTER_SIZE>
DEVICE void load_float_panel(char *panel, const KmSplitInput &input, bool is_aligned, int warpgroup,
                             const PanelSource &source) {
  if (!is_aligned) {
    if (threadIdx.x / WARPGROUP_SIZE != warpgroup) return;
    return copy_panel<OUTER_SIZE>(get_shared_address(panel), input, source);
  }
  const int row = threadIdx.x / 8, chunk = threadIdx.x % 8;
  const bool is_transposed = input.k_stride != 1;
  const int outer_index = is_transposed ? 4 * chunk : row,
            k_index = is_transposed ? row : 4 * chunk;
  const uint32_t destination = get_shared_address(panel) + get_swizzled_offset(row, chunk);
  const float *next = source.data + outer_index * input.outer_stride + k_index * input.k_stride;
#pragma unroll
  for (int i = 0; i < OUTER_SIZE / 32; i++, next += 32 * input.outer_stride) {
    const int outer = outer_index + 32 * i, remaining_k = source.k_count - k_index;
    const int count = min(is_transposed ? source.outer_end - outer : remaining_k, 4);
    copy_float4(destination + i * BOX_BYTES, next,
                source.has_row(outer) && remaining_k > 0 ? count : 0);
  }
}

/* Splits a float panel of b into half `parity` of b_components. A thread takes 16 elements of a
 * column. */
template <int COLS>
DEVICE void split_b_panel(Bfloat16Shared<COLS> &shared, const char *panel, bool is_transposed,
                          int parity) {
#pragma unroll 1
  for (int item = threadIdx.x; item < 2 * COLS; item += CONSUMER_COUNT) {
    /* With this order of columns, neither the loads nor the stores have bank conflicts. */
    const int k_step = item >= COLS, i = item - k_step * COLS;
    const int col = (i & ~14) | (i & 6) << 1 | ((i >> 1 ^ i >> 2) & 2);
    float x[4][4];
    if (is_transposed) {
      const char *box = panel + col / 32 * BOX_BYTES + k_step * 16 * 128 + col % 4 * 4;
#pragma unroll
      for (int k = 0; k < 16; k++)
        x[k / 4][k % 4] = *(const float *)(box + get_swizzled_offset(k, col % 32 / 4));
    } else {
#pragma unroll
      for (int k = 0; k < 4; k++)
        load_four(x[k], (const float *)(panel + get_swizzled_offset(col, 4 * k_step + k)));
    }
    const int position = get_mma_position(col);
#pragma unroll
    for (int chunk = 0; chunk < 2; chunk++) {
      uint32_t components[COMPONENT_COUNT][4];
#pragma unroll
      for (int k = 0; k < 4; k++)
        split_bfloat16_pair(components, k, x[k][2 * chunk], x[k][2 * chunk + 1]);
      const int offset = get_swizzled_offset(position % 8, 4 * parity + 2 * k_step + chunk);
#pragma unroll
      for (int c = 0; c < COMPONENT_COUNT; c++) {
        const uint32_t *words = components[c];
        *(uint4 *)(shared.b_components[position / 8][c] + offset) =
            make_uint4(words[0], words[1], words[2], words[3]);
      }
    }
  }
  fence_async_proxy();
}

DEVICE void split_a_panel(Bfloat16Fragments &a, const char *panel, const Fragment &fragment,
                          bool is_transposed) {
  PanelValues values;
  read_panel(values, panel, fragment, is_transposed);
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const int k_step = i / 4, pair = i / 2 % 2, h = i % 2;
    const float *x = values.x[h][k_step] + 2 * pair;
    split_bfloat16_pair(a[k_step], 2 * pair + h, x[0], x[1]);
  }
#pragma unroll
  for (int i = 0; i < 2 * COMPONENT_COUNT; i++) pin_registers(a[i % 2][i / 2]);
}

template <int COUNT>
DEVICE void start_bfloat16_panel(float (&panel)[COUNT], const Bfloat16Fragments &a, uint64_t b) {
  constexpr int K_STEP_OFFSET = 16 * sizeof(__nv_bfloat16) / 16, PLANE = PLANE_BYTES / 16;
  begin_mma();
  issue_mma<0, MMA_BF16>(panel, a[0][0], b + 2 * PLANE);
#pragma unroll
  for (int i = 1; i < 2 * PRODUCT_COUNT; i++) {
    issue_mma<1, MMA_BF16>(panel, a[i % 2][get_a_component(i / 2)],
                           b + get_b_component(i / 2) * PLANE + i % 2 * K_STEP_OFFSET);
  }
  commit_mma();
}

/* All consumers compute the tile, and the warps with is_marked store their rows. Returns false,
 * having stored nothing, if a result in the warp's rows has overflowed or is NaN. */
template <int COLS>
DEVICE bool multiply_bfloat16_tile(Bfloat16Shared<COLS> &shared, ColumnParams<COLS> &column_params,
                                   const KmSplitArgs &args, const Tile &tile, bool is_marked) {
  const Partition partition(args, tile.partition);
  const Fragment fragment(threadIdx.x);
  const int panel_count = 2 * partition.blocks;
  const bool is_a_aligned = args.is_a_aligned;
  const bool is_b_transposed = args.is_b_aligned && args.b.k_stride != 1;
  Panel next(args, 2 * partition.first_block);
  const auto load_panels = [&](int index) {
    auto &stage = shared.stages[index % FLOAT_STAGE_COUNT];
    if (index < panel_count) {
      load_float_panel<TILE_ROWS>(stage.a, args.a, is_a_aligned, 0,
                                  get_a_source(args, partition.item, tile.row, next));
      load_float_panel<COLS>(stage.b, args.b, args.is_b_aligned, 1,
                             get_b_source(args, partition.item, tile.col, next));
    }
    commit_copy_group();
    next.advance(args);
  };

  sync_barrier(CONSUMER_BARRIER, CONSUMER_COUNT);
  load_column_params(column_params, args, tile);
#pragma unroll 1
  for (int index = 0; index < FLOAT_STAGE_COUNT; index++) load_panels(index);
  wait_for_copy_groups<FLOAT_STAGE_COUNT - 1>();
  sync_barrier(CONSUMER_BARRIER, CONSUMER_COUNT);
  split_b_panel(shared, shared.stages[0].b, is_b_transposed, 0);

  /* The widest tile is multiplied in two halves, to reduce register spills. */
  constexpr int MMA_COLS = COLS > 128 ? COLS / 2 : COLS;
  float sum[COLS / 2] = {};
  const uint64_t b =
      make_mma_descriptor(get_shared_address(shared.b_components), sizeof shared.b_components[0]);
  const auto prepare_later_panels = [&](int index) {
    load_panels(index + FLOAT_STAGE_COUNT);
    if (index + 1 == panel_count) return;
    split_b_panel(shared, shared.stages[(index + 1) % FLOAT_STAGE_COUNT].b, is_b_transposed,
                  (index + 1) % 2);
  };
  /* A warp stalls until the tensor cores accept its instructions. The two warpgroups therefore work
   * in opposite orders: one multiplies while the other prepares later panels. */
  const bool multiplies_first = __shfl_sync(ALL_LANES, threadIdx.x < CONSUMER_COUNT / 2, 0);
#pragma unroll 1
  for (int index = 0; index < panel_count; index++) {
    Bfloat16Fragments a;
    split_a_panel(a, shared.stages[index % FLOAT_STAGE_COUNT].a, fragment,
                  args.has_transposed_panels);
    wait_for_copy_groups<FLOAT_STAGE_COUNT - 2>();
    sync_barrier(CONSUMER_BARRIER, CONSUMER_COUNT);
    if (!multiplies_first) prepare_later_panels(index);
    const uint64_t panel_b = b + index % 2 * (KM_SPLIT_PANEL_K * sizeof(__nv_bfloat16) / 16);
#pragma unroll
    for (int col = 0; col < COLS; col += MMA_COLS) {
      float panel[MMA_COLS / 2];
      start_bfloat16_panel(panel, a, panel_b + col / 8 * sizeof shared.b_components[0] / 16);
      wait_for_mma(panel);
#pragma unroll
      for (int i = 0; i < MMA_COLS / 2; i++) sum[col / 2 + i] += panel[i];
    }
    if (multiplies_first) prepare_later_panels(index);
  }

  bool is_finite = true;
#pragma unroll
  for (float &value : sum) {
    is_finite &= fabsf(value) < 0x1p127f;
    value *= 1 / (INPUT_SCALE * INPUT_SCALE);
  }
  if (!__all_sync(ALL_LANES, is_finite)) return false;
  if (is_marked) store_fragment(sum, column_params, args, tile, fragment, shared.stages[0].a);
  return true;
}

#endif
