/* The kernel for products with few rows. In a chain of such products, the loads of the weights
 * overlap the preceding kernels, so that little but arithmetic follows km_begin_kernel. */
#define KM_BITS 32
#include "cudamatrix/kernels/gemm/thin/norm.cuh"
#include "cudamatrix/kernels/gemm/thin/ring.cuh"
#include "cudamatrix/kernels/launch.cuh"

namespace {

struct Header {
  NormScratch scratch;
  RingBarriers barriers;
};
static_assert(sizeof(Header) == KM_THIN_HEADER_BYTES);

template <typename Product>
DEVICE Source locate_rows(const KmThinArgs &args, Slice slice, int first_row) {
  const int row = first_row + get_lane() / Product::ROW_LANES,
            k = slice.k + get_lane() % Product::ROW_LANES * Product::VECTOR_K;
  const int a_row = row * args.row_step + args.tap_offsets[slice.tap];
  Source source = {get_address(args.a, a_row, k), 0, args.tap_k - k};
#pragma unroll
  for (int i = 0; i < Product::LANE_ROWS; i++)
    source.row_mask |= ((row + i < args.out.rows) &
                        ((unsigned)(a_row + i * args.row_step) < (unsigned)args.a_rows))
                       << i;
  return source;
}

template <typename Product>
DEVICE void multiply_slices(const KmThinArgs &args, char *shared, int warp) {
  typedef Stage<Product::WEIGHTS_DTYPE> WeightsStage;
  Header &header = *(Header *)shared;
  const int slot = warp >> args.partition_shift,
            first_col = (warp - (slot << args.partition_shift)) * args.partition_cols;
  const auto get_stage = [&](int stage) {
    const int index = stage * args.round_slices + slot;
    return WeightsStage{
        shared + args.ring_offset + index * WeightsStage::SLICE_BYTES,
        (float *)(shared + args.scales_offset) + index * args.block_cols * (KM_THIN_SLICE_K / 32),
        args.ring_pitch,
        first_col,
        min(first_col + args.partition_cols, args.block_cols),
        args.scales != nullptr};
  };
  char *memory = shared + args.sums_offset + slot * args.slice_bytes;
  Slice slice = Slice{}.skip(args, slot);
  if (args.has_warp_copies) {
    if (!args.is_prepared) km_begin_kernel();
#pragma unroll 1
    for (int stage = 0; stage < args.stage_count; stage++)
      start_warp_copies(get_stage(stage), args, slice.skip(args, stage * args.round_slices));
  }
  Source source = locate_rows<Product>(args, slice, 0);
  asm volatile("" : "+l"(source.address), "+r"(source.row_mask), "+r"(source.k_count));
  km_begin_kernel();

  Product product;
  product.load(args, source);
  float *gain = (float *)(memory + args.gain_offset);
  if (args.norm.is_enabled && first_col == 0) load_gain_and_bias(gain, args, slice.k);
  RingCursor cursor;
  for (int first_row = 0;;) {
    if (args.norm.is_enabled) normalize_rows(product, args, header.scratch, gain, slot);
    const int index = slice.index;
    const bool is_last_group = first_row + Product::GROUP_ROWS >= args.out.rows;
    const int next_row = is_last_group ? 0 : first_row + Product::GROUP_ROWS;
    if (is_last_group) slice = slice.skip(args, args.round_slices);
    Product next_product;
    if (Product::SHOULD_LOAD_AHEAD && slice.exists(args))
      next_product.load(args, locate_rows<Product>(args, slice, next_row));
    if (args.has_warp_copies) wait_for_warp_copies(args.stage_count);
    if (index < args.bulk_slices) cursor.wait_until_full(header.barriers);
    __syncwarp();
    const WeightsStage stage = get_stage(cursor.stage);
    const Sums sums = {(float *)memory + first_row * args.block_cols, args.out.rows - first_row,
                       args.block_cols, index == slot};
#pragma unroll 1
    for (int col = first_col; col < stage.end_col; col += Product::TILE_COLS)
      product.multiply(stage, col, sums);
    __syncwarp();
    if (is_last_group && index < args.bulk_slices) cursor.release(header.barriers);
    if (!slice.exists(args)) return;
    if (is_last_group) {
      if (args.has_warp_copies)
        start_warp_copies(stage, args,
                          slice.skip(args, (args.stage_count - 1) * args.round_slices));
      cursor.advance(args);
    }
    first_row = next_row;
    if (Product::SHOULD_LOAD_AHEAD) {
      product = next_product;
    } else {
      product.load(args, locate_rows<Product>(args, slice, first_row));
    }
  }
}

/* A prefetch is harmless if the previous kernel has yet to write the data. */
DEVICE void prefetch_operands(const KmThinArgs &args, int first_col, int col_count) {
#if __CUDA_ARCH__ >= 900
  const auto prefetch_cols = [](const KmGemmOperand &vector, int first, int count) {
#pragma unroll 1
    for (int i = 8 * get_lane(); vector.data && i < count + 8; i += 8 * 32)
      prefetch_cache_line(get_address(vector, 0, first + min(i, count - 1)));
  };
  prefetch_cols(args.out.bias, first_col, col_count);
  prefetch_cols(args.out.scale, first_col, col_count);
  prefetch_cols(args.out.shift, first_col, col_count);
  prefetch_cols({(void *)args.out.column_scales, 0, KM_F32}, first_col, col_count);
  if (blockIdx.x < 2) prefetch_cols(blockIdx.x ? args.norm.bias : args.norm.gain, 0, args.tap_k);
#pragma unroll 1
  for (int col = get_lane(); args.prefetch_bytes && col < col_count; col += 32)
    prefetch_bytes(args.weights + (first_col + col) * args.weights_pitch + args.prefetch_offset,
                   args.prefetch_bytes);
#endif
}

DEVICE void load_epilogue_operands(const KmThinArgs &args, ColumnParams *params, float *residuals,
                                   int first_col, int col_count) {
  constexpr int BATCH_SIZE = 4;
  const KmGemmOutput &out = args.out;
  const int shift = min(args.col_shift, 5), row_step = 32 >> shift;
#pragma unroll 1
  for (int col = get_lane() & ((1 << shift) - 1); col < col_count; col += 32) {
    const PendingColumn column(out, first_col + col);
#pragma unroll 1
    for (int row = get_lane() >> shift; out.residual.data && row < out.rows;
         row += BATCH_SIZE * row_step) {
      PendingElement elements[BATCH_SIZE];
#pragma unroll
      for (int i = 0; i < BATCH_SIZE; i++)
        elements[i] =
            PendingElement(out.residual, min(row + i * row_step, out.rows - 1), first_col + col);
#pragma unroll
      for (int i = 0; i < BATCH_SIZE; i++) {
        if (row + i * row_step < out.rows)
          residuals[(row + i * row_step) * args.block_cols + col] =
              elements[i].decode(out.residual, 0);
      }
    }
    if (get_lane() >> shift == 0) params[col] = column.decode(out);
  }
}

template <typename Product>
__global__ __maxnreg__(Product::REGISTERS) void thin_kernel(
    const __grid_constant__ KmThinArgs args) {
  extern __shared__ __align__(128) char memory[];
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  /* The shuffles keep the compiler from recomputing these values. */
  char *shared =
      (char *)__cvta_shared_to_generic(__shfl_sync(ALL_LANES, get_shared_address(memory), 0));
  const int warp = __shfl_sync(ALL_LANES, threadIdx.x / 32, 0);
  const int first_col = get_first_col(args), col_count = count_cols(args);
  ColumnParams *params = (ColumnParams *)(shared + KM_THIN_HEADER_BYTES);
  float *residuals = (float *)(params + args.block_cols);
  Header &header = *(Header *)shared;
  RingCursor::init_barriers(header.barriers, args);
  if (warp < args.warp_count) {
    if (args.norm.is_enabled && warp == 0) clear_unused_scratch(header.scratch, args);
    multiply_slices<Product>(args, shared, warp);
  } else {
    constexpr int SLICE_BYTES = Stage<Product::WEIGHTS_DTYPE>::SLICE_BYTES;
    const int ring_slices = args.stage_count * args.round_slices;
    char *ring = shared + args.ring_offset;
    RingCursor cursor;
    if (args.is_prepared)
      cursor.start_bulk_copies(header.barriers, args, ring, SLICE_BYTES, 0, ring_slices);
    prefetch_operands(args, first_col, col_count);
    km_begin_kernel();
    if (!args.is_prepared)
      cursor.start_bulk_copies(header.barriers, args, ring, SLICE_BYTES, 0, ring_slices);
    load_epilogue_operands(args, params, residuals, first_col, col_count);
    __syncwarp();
    cursor.start_bulk_copies(header.barriers, args, ring, SLICE_BYTES, ring_slices,
                             args.bulk_slices);
  }
  __syncthreads();

  const int col = threadIdx.x & ((1 << args.col_shift) - 1),
            row_step = blockDim.x >> args.col_shift;
  if (col >= col_count || threadIdx.x >> args.col_shift >= row_step) return;
#pragma unroll 1
  for (int row = threadIdx.x >> args.col_shift; row < args.out.rows; row += row_step) {
    const int index = row * args.block_cols + col;
    const char *sums = shared + args.sums_offset + index * sizeof(float);
    const float residual = args.out.residual.data ? residuals[index] : 0;
    const ColumnParams column = params[col];
    float terms[4] = {};
#pragma unroll 1
    for (int slot = 0; slot < args.round_slices; slot += 4, sums += 4 * args.slice_bytes) {
#pragma unroll
      for (int i = 0; i < 4; i++)
        terms[i] += load_or_zero<float>(sums + i * args.slice_bytes, slot + i < args.round_slices);
    }
    store_result(args.out, row, first_col + col, add_pairwise<4>(terms), column, residual);
  }
}

typedef void (*Kernel)(KmThinArgs);

template <KmDtype DTYPE>
Kernel select_mma_kernel(const KmThinArgs &args) {
  return args.is_quantized ? thin_kernel<MmaProduct<DTYPE, INT8>>
                           : thin_kernel<MmaProduct<DTYPE, DTYPE>>;
}

template <KmThinMethod METHOD>
Kernel select_fma_kernel(const KmThinArgs &args) {
  if (args.is_quantized) return thin_kernel<FmaProduct<METHOD, INT8>>;
  if (args.weights_dtype == KM_F32) return thin_kernel<FmaProduct<METHOD, KM_F32>>;
  return args.weights_dtype == KM_F16 ? thin_kernel<FmaProduct<METHOD, KM_F16>>
                                      : thin_kernel<FmaProduct<METHOD, KM_BF16>>;
}

Kernel select_kernel(const KmThinArgs &args) {
  switch (args.method) {
    case KM_THIN_MMA:
      return args.a.dtype == KM_F16 ? select_mma_kernel<KM_F16>(args)
                                    : select_mma_kernel<KM_BF16>(args);
    case KM_THIN_FMA_2: return select_fma_kernel<KM_THIN_FMA_2>(args);
    case KM_THIN_FMA_8: return select_fma_kernel<KM_THIN_FMA_8>(args);
    default: return thin_kernel<FmaProduct<KM_THIN_ANY_A, INT8>>;
  }
}

}  // namespace

int km_thin_get_kernel_capability(const KmQueue *queue) { return km_get_kernel_capability(queue); }

KmStatus km_thin_multiply(KmQueue *queue, const KmThinArgs *args) {
  const Kernel kernel = select_kernel(*args);
  if (args->shared_bytes > 48 << 10) {
    KM_TRY(km_check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                              queue->shared_bytes),
                         "reserving shared memory"));
  }
  return km_launch_kernel(queue, kernel, (unsigned)km_ceil_div(args->out.cols, args->block_cols),
                          32 * (args->warp_count + 1), args->shared_bytes, *args);
}
