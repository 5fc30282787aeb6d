/* The split product for GPUs of compute capability 8.0 and later, with mma.sync. It uses the three
 * bfloat16 components of bfloat16.cuh for every tile, and splits both operands as it reads them. */
#include "cudamatrix/kernels/gemm/split/components.cuh"
#include "cudamatrix/kernels/gemm/split/float32.cuh"
#include "cudamatrix/kernels/launch.cuh"

namespace {

#ifdef __CUDA_ARCH__
constexpr bool HAS_BFLOAT16_MMA = __CUDA_ARCH__ >= 800;
#else
constexpr bool HAS_BFLOAT16_MMA = true;
#endif

/* The eight warps have 64 rows and 32 columns each, in subtiles of 16 by 8. */
constexpr int COLS = KM_SPLIT_PORTABLE_COLS, ROW_SUBTILES = 4, COL_SUBTILES = 4, STAGE_COUNT = 3;
static_assert(COLS == TILE_ROWS);

/* One component of a panel. A row is four 16-byte chunks, swizzled by get_plane_offset. */
constexpr int COMPONENT_BYTES = TILE_ROWS * KM_SPLIT_PANEL_K * 2;
using SplitPanel = char[COMPONENT_COUNT][COMPONENT_BYTES];

struct PortableShared {
  union {
    struct {
      SplitPanel a, b;
    } stages[STAGE_COUNT];
    struct {
      float sums[TILE_ROWS][COLS + 4];
      char staging[PANEL_BYTES];
    } output;
    Float32Shared<COLS> float32;
  };
  ColumnParams<COLS> columns[2];
};

DEVICE int get_plane_offset(int row, int chunk) { return row * 64 + (chunk ^ (row / 2 & 3)) * 16; }

/* A thread moves two chunks of 8 elements of each panel, from rows that are 64 apart. */
struct Chunks {
  int row, chunk;
  float x[2][8];

  __device__ explicit Chunks(const KmSplitInput &in)
      : row(in.k_stride == 1 ? threadIdx.x / 4 : threadIdx.x % 64),
        chunk(in.k_stride == 1 ? threadIdx.x % 4 : threadIdx.x / 64) {}
};

/* IS_VECTOR requires can_load_vectors. Neither form branches, so the loads mix with the products.
 */
template <bool IS_VECTOR>
DEVICE void load_chunk(Chunks &chunks, int i, const KmSplitInput &in, const PanelSource &source) {
  const int row = chunks.row + 64 * i;
  const int count = source.has_row(row) ? source.k_count - 8 * chunks.chunk : 0;
  const int64_t k_stride = IS_VECTOR ? 1 : in.k_stride;
  const float *src = source.data + row * in.outer_stride + 8 * chunks.chunk * k_stride;
  float *x = chunks.x[i];
#pragma unroll
  for (int k = 0; k < 8; k += IS_VECTOR ? 4 : 1) {
    if (IS_VECTOR) {
      const float4 v = k < count ? *(const float4 *)(src + k) : float4{};
      x[k] = v.x, x[k + 1] = v.y, x[k + 2] = v.z, x[k + 3] = v.w;
    } else {
      x[k] = k < count ? src[k * k_stride] : 0;
    }
  }
}

DEVICE bool can_load_vectors(const KmSplitArgs &args, const KmSplitInput &in, bool is_aligned) {
  return is_aligned && in.k_stride == 1 && args.tap_k % 4 == 0;
}

DEVICE void store_chunk(SplitPanel &panel, const Chunks &chunks, int i) {
  uint32_t components[COMPONENT_COUNT][4];
#pragma unroll
  for (int k = 0; k < 4; k++)
    split_bfloat16_pair(components, k, chunks.x[i][2 * k], chunks.x[i][2 * k + 1]);
#pragma unroll
  for (int c = 0; c < COMPONENT_COUNT; c++) {
    const uint32_t *words = components[c];
    *(uint4 *)(panel[c] + get_plane_offset(chunks.row + 64 * i, chunks.chunk)) =
        make_uint4(words[0], words[1], words[2], words[3]);
  }
}

DEVICE void load_matrices(uint32_t (&words)[4], const char *address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(get_shared_address(address))
               : "memory");
}

DEVICE void multiply_subtile(float (&d)[4], const uint32_t (&a)[4], const uint32_t *b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/* The operands for a warp's columns over one panel, indexed by [subtile][component][k / 8]. */
using ColumnOperands = uint32_t[COL_SUBTILES][COMPONENT_COUNT][4];

/* Adds one panel to the subtiles of the 16 rows from `row`. */
DEVICE void multiply_rows(float (&sums)[COL_SUBTILES][4], const SplitPanel &panel, int row,
                          const ColumnOperands &b) {
  const int lane = threadIdx.x % 32;
  Bfloat16Fragments a;
#pragma unroll
  for (int i = 0; i < 2 * COMPONENT_COUNT; i++) {
    load_matrices(a[i % 2][i / 2],
                  panel[i / 2] + get_plane_offset(row + lane % 16, i % 2 * 2 + lane / 16));
  }
  float products[COL_SUBTILES][4] = {};
#pragma unroll
  for (int i = 0; i < 2 * PRODUCT_COUNT; i++) {
#pragma unroll
    for (int n = 0; n < COL_SUBTILES; n++) {
      multiply_subtile(products[n], a[i % 2][get_a_component(i / 2)],
                       b[n][get_b_component(i / 2)] + i % 2 * 2);
    }
  }
#pragma unroll
  for (int i = 0; i < 4 * COL_SUBTILES; i++) sums[i / 4][i % 4] += products[i / 4][i % 4];
}

using WarpSums = float[ROW_SUBTILES][COL_SUBTILES][4];

DEVICE int get_warp_row() { return threadIdx.x / 128 * 16 * ROW_SUBTILES; }
DEVICE int get_warp_col() { return threadIdx.x / 32 % 4 * 8 * COL_SUBTILES; }

/* While it multiplies a panel, a thread splits the next and loads the one after that. The barrier
 * is in the middle of a panel, so a third stage keeps the stores apart from the slowest reader. */
template <bool IS_A_VECTOR, bool IS_B_VECTOR>
DEVICE void multiply_panels(WarpSums &sums, PortableShared &shared, const KmSplitArgs &args,
                            const Tile &tile) {
  const Partition partition(args, tile.partition);
  const int lane = threadIdx.x % 32;
  const int panel_count =
      min(2 * partition.blocks,
          args.tap_count * km_split_count_tap_panels(&args) - 2 * partition.first_block);
  Panel next(args, 2 * partition.first_block);
  Chunks a(args.a), b(args.b);
  const auto load_chunks = [&](int i) {
    load_chunk<IS_A_VECTOR>(a, i, args.a, get_a_source(args, partition.item, tile.row, next));
    load_chunk<IS_B_VECTOR>(b, i, args.b, get_b_source(args, partition.item, tile.col, next));
    if (i == 1) next.advance(args);
  };
  const auto replace_chunks = [&](int i, int stage) {
    store_chunk(shared.stages[stage].a, a, i);
    store_chunk(shared.stages[stage].b, b, i);
    load_chunks(i);
  };
  load_chunks(0), load_chunks(1);
  replace_chunks(0, 0), replace_chunks(1, 0);
  __syncthreads();
  PipelineState<STAGE_COUNT> pipeline;
#pragma unroll 1
  for (int index = 0; index < panel_count; index++) {
    const auto &stage = shared.stages[pipeline.stage];
    pipeline.advance();
    ColumnOperands operands;
#pragma unroll
    for (int i = 0; i < COL_SUBTILES * COMPONENT_COUNT; i++) {
      const int n = i % COL_SUBTILES, c = COMPONENT_COUNT - 1 - i / COL_SUBTILES;
      load_matrices(operands[n][c],
                    stage.b[c] + get_plane_offset(get_warp_col() + 8 * n + lane % 8, lane / 8));
    }
#pragma unroll
    for (int m = 0; m < ROW_SUBTILES; m++) {
      multiply_rows(sums[m], stage.a, get_warp_row() + 16 * m, operands);
      if (m % 2 == 0) replace_chunks(m / 2, pipeline.stage);
      if (m == 2) __syncthreads();
    }
  }
}

DEVICE void compute_tile(PortableShared &shared, const KmSplitArgs &args, const Tile &tile) {
  ColumnParams<COLS> &column_params = shared.columns[threadIdx.x / WARPGROUP_SIZE];
  load_column_params(column_params, args, tile);
  WarpSums sums = {};
  const bool is_b_vector = can_load_vectors(args, args.b, args.is_b_aligned);
  if (!can_load_vectors(args, args.a, args.is_a_aligned)) {
    multiply_panels<false, false>(sums, shared, args, tile);
  } else if (is_b_vector) {
    multiply_panels<true, true>(sums, shared, args, tile);
  } else {
    multiply_panels<true, false>(sums, shared, args, tile);
  }
  wait_for_copies();
  __syncthreads();
  const int lane = threadIdx.x % 32;
  bool is_finite = true;
#pragma unroll
  for (int i = 0; i < ROW_SUBTILES * COL_SUBTILES * 4; i++) {
    const int m = i / 16, n = i / 4 % 4, e = i % 4;
    is_finite &= fabsf(sums[m][n][e]) < 0x1p127f;
    shared.output.sums[get_warp_row() + 16 * m + e / 2 * 8 + lane / 4]
                      [get_warp_col() + 8 * n + lane % 4 * 2 + e % 2] =
        sums[m][n][e] * (1 / (INPUT_SCALE * INPUT_SCALE));
  }
  if (!__syncthreads_and(is_finite)) return multiply_float32_tile(shared.float32, args, tile, true);
  const Fragment fragment(threadIdx.x);
  float sum[COLS / 2];
  const float *row = shared.output.sums[fragment.row] + fragment.col;
#pragma unroll
  for (int i = 0; i < COLS / 8; i++)
    move_group(sum + Fragment::index(i % 2, i / 2, 0), row + i % 2 * 8 * (COLS + 4) + i / 2 * 16);
  store_fragment(sum, column_params, args, tile, fragment, shared.output.staging);
}

__global__ __launch_bounds__(CONSUMER_COUNT) void portable_kernel(
    const __grid_constant__ KmSplitArgs args, const Tiling tiling) {
  extern __shared__ __align__(1024) char memory[];
  km_begin_kernel();
  const Tile tile(tiling, COLS, (int)blockIdx.x);
  if (HAS_BFLOAT16_MMA && !tile.is_skipped(args))
    compute_tile(*reinterpret_cast<PortableShared *>(memory), args, tile);
}

}  // namespace

bool km_split_has_portable_kernel(const KmQueue *queue) {
  return km_get_kernel_capability(queue) >= 80 &&
         queue->shared_bytes >= (int)sizeof(PortableShared);
}

KmStatus km_split_multiply_portably(KmQueue *queue, const KmSplitArgs *args) {
  KM_TRY(km_check_cuda(
      cudaFuncSetAttribute(portable_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           sizeof(PortableShared)),
      "reserving shared memory"));
  const Tiling tiling(*args, COLS);
  return km_launch_kernel(queue, portable_kernel, tiling.count, CONSUMER_COUNT,
                          sizeof(PortableShared), *args, tiling);
}
