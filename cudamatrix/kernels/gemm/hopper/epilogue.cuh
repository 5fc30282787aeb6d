/* The epilogue of one warpgroup's tile, in chunks of 64 rows and 32 columns. In a chunk, a thread
 * has VECTOR_SIZE consecutive columns of two rows. Few warps run it, so branches are slow: the
 * common cases have their own loops. Only those without an activation are unrolled. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_HOPPER_EPILOGUE_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_HOPPER_EPILOGUE_CUH

#include "cudamatrix/kernels/gemm/hopper/instructions.cuh"
#include "cudamatrix/kernels/gemm/output.cuh"

constexpr int WARPGROUP_SIZE = 128, CONSUMER_COUNT = 2 * WARPGROUP_SIZE, MMA_ROWS = 64;
constexpr int CHUNK_SIZE = 2 * VECTOR_SIZE;

/* Each consumer thread's 16-bit residuals for one chunk. */
typedef uint4 ResidualSlot[2][CONSUMER_COUNT];
static_assert(sizeof(ResidualSlot) == KM_HOPPER_RESIDUAL_SLOT_BYTES);

struct alignas(16) TileParams {
  float multiplier[256], bias[256], scale[256], shift[256], row_scale[WARPGROUP_SIZE];
};

/* Exchanges pairs among four lanes, so that the sums are as with KM_HOPPER_PERMUTED. */
template <int COUNT>
DEVICE void transpose_pairs(uint32_t (&sums)[COUNT]) {
#pragma unroll
  for (int mask = 1; mask <= 2; mask++) {
    const bool is_upper = threadIdx.x & mask;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      if (i & 4 * mask) continue;
      uint32_t &lower = sums[i], &upper = sums[i + 4 * mask];
      const uint32_t received = __shfl_xor_sync(ALL_LANES, is_upper ? lower : upper, mask);
      lower = is_upper ? received : lower, upper = is_upper ? upper : received;
    }
  }
}

template <int ROWS, int COLS>
struct TileEpilogue {
  static constexpr int CHUNKS_PER_ROW = COLS / KM_HOPPER_CHUNK_COLS;
  static constexpr int CHUNK_COUNT = ROWS / MMA_ROWS * CHUNKS_PER_ROW;
  static constexpr int SLOT_COUNT = KM_HOPPER_RESIDUAL_SLOTS(COLS);
  typedef uint32_t Accumulators[CHUNK_COUNT * CHUNK_SIZE];

  const KmHopperArgs &args;
  TileParams &params;
  ResidualSlot *ring;
  int top, left;

  /* The thread's first row and column in chunk 0, relative to the tile. Its other row is 8 below.
   */
  DEVICE int get_first_row() { return threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4; }
  DEVICE int get_first_col() { return threadIdx.x % 4 * VECTOR_SIZE; }

  /* The thread's first element in successive chunks of a 16-bit operand. */
  struct Cursor {
    char *address;
    int row, col, chunk = 0;

    __device__ Cursor(const KmGemmOperand &operand, int top, int left)
        : row(top + get_first_row()), col(left + get_first_col()) {
      address = (char *)operand.data + 2 * (row * operand.stride + col);
    }
    __device__ bool is_in_bounds(const KmGemmOutput &out, int i) const {
      return (row + 8 * i < out.rows) & (col < out.cols);
    }
    __device__ uint4 *get_vector(const KmGemmOperand &operand, int i) const {
      return (uint4 *)address + i * operand.stride;
    }
    __device__ void advance(const KmGemmOperand &operand) {
      chunk++, col += KM_HOPPER_CHUNK_COLS, address += 2 * KM_HOPPER_CHUNK_COLS;
      if (ROWS > MMA_ROWS && chunk == CHUNKS_PER_ROW)
        row += MMA_ROWS, col -= COLS, address += 2 * (MMA_ROWS * operand.stride - COLS);
    }
  };

  __device__ __forceinline__ void stage_residual(Cursor &cursor, int slot) const {
#pragma unroll
    for (int i = 0; i < 2; i++) {
      if (cursor.is_in_bounds(args.out, i) & (cursor.chunk < CHUNK_COUNT))
        copy_16_bytes(&ring[slot][i][threadIdx.x], cursor.get_vector(args.out.residual, i));
    }
    commit_copy_group();
    cursor.advance(args.out.residual);
  }

  struct PendingParams {
    PendingColumn columns[(COLS + WARPGROUP_SIZE - 1) / WARPGROUP_SIZE];
    float row_scale;
  };

  /* Starts to load the operands, and does not wait for them. */
  __device__ __forceinline__ PendingParams start_loads() const {
    const KmGemmOutput &out = args.out;
    const int thread = threadIdx.x % WARPGROUP_SIZE, row = min(top + thread, out.rows - 1);
    if (args.has_staged_residual) {
      Cursor cursor(out.residual, top, left);
#pragma unroll
      for (int slot = 0; slot < SLOT_COUNT; slot++) stage_residual(cursor, slot);
    }
    if (out.residual.data && thread < ROWS &&
        (CHUNK_COUNT > SLOT_COUNT || !args.has_staged_residual)) {
      const int bytes = min(COLS, out.cols - left) * (out.residual.dtype == KM_F32 ? 4 : 2);
#pragma unroll 1
      for (int i = 0; i < bytes; i += 128)
        prefetch_cache_line(get_address(out.residual, row, left) + i);
    }
    PendingParams pending = {.row_scale = args.row_scales ? args.row_scales[row] : 1};
#pragma unroll
    for (int first = 0; first < COLS; first += WARPGROUP_SIZE)
      pending.columns[first / WARPGROUP_SIZE] =
          PendingColumn(out, min(left + first + thread, out.cols - 1));
    return pending;
  }

  /* The warpgroup must synchronize before and after this. */
  __device__ __forceinline__ void write_params(PendingParams &pending) const {
    const int thread = threadIdx.x % WARPGROUP_SIZE;
#pragma unroll
    for (int first = 0; first < COLS; first += WARPGROUP_SIZE) {
      const int i = first + thread;
      const ColumnParams column = pending.columns[first / WARPGROUP_SIZE].decode(args.out);
      params.multiplier[i] = column.multiplier, params.bias[i] = column.bias;
      params.scale[i] = column.scale, params.shift[i] = column.shift;
    }
    params.row_scale[thread] = pending.row_scale;
  }

  /* Registers cannot be indexed, so this is a jump to one of several sequences of moves. */
  DEVICE void get_chunk(float (&values)[CHUNK_SIZE], const Accumulators &sums, int chunk) {
    switch (chunk) {
#define X(index)                                                                 \
  case index:                                                                    \
    if constexpr ((index) < CHUNK_COUNT) {                                       \
      _Pragma("unroll") for (int i = 0; i < CHUNK_SIZE; i++) {                   \
        asm volatile("mov.b32 %0, %1;"                                           \
                     : "=f"(values[i / 2 % 2 * VECTOR_SIZE + i / 4 * 2 + i % 2]) \
                     : "r"(sums[(index) * CHUNK_SIZE + i]));                     \
      }                                                                          \
      break;                                                                     \
    }                                                                            \
    __builtin_unreachable();
      // clang-format off
      X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
      // clang-format on
#undef X
          default : __builtin_unreachable();
    }
  }

  /* values = values * factors + addends, for two vectors in shared memory. */
  DEVICE void scale_columns(float (&values)[CHUNK_SIZE], const float *factors,
                            const float *addends) {
    float factor[VECTOR_SIZE], addend[VECTOR_SIZE];
    load_vector(factor, factors, KM_F32);
    load_vector(addend, addends, KM_F32);
#pragma unroll
    for (int i = 0; i < CHUNK_SIZE; i++)
      values[i] = values[i] * factor[i % VECTOR_SIZE] + addend[i % VECTOR_SIZE];
  }

  /* Converts the sums of an int8 product to floats. */
  __device__ __forceinline__ void scale_integers(Accumulators &sums) const {
#pragma unroll
    for (int i = 0; i < CHUNK_COUNT * CHUNK_SIZE; i++) {
      const float scale =
          params.row_scale[get_first_row() + i / (COLS / 2) * MMA_ROWS + i / 2 % 2 * 8];
      sums[i] = __float_as_uint((float)(int)sums[i] * scale);
    }
  }

  /* Stores the values plus the residual, if its data is not null, for any dtypes and alignment. */
  __device__ __forceinline__ void store_any_chunk(const KmGemmOperand &dst,
                                                  const KmGemmOperand &residual,
                                                  const float (&values)[CHUNK_SIZE],
                                                  const Cursor &cursor) const {
#pragma unroll 1
    for (int half = 0; half < 2 && cursor.is_in_bounds(args.out, half); half++) {
      const int row = cursor.row + 8 * half, count = args.out.cols - cursor.col;
      const bool is_vector = args.has_aligned_output && count >= VECTOR_SIZE;
      float results[VECTOR_SIZE] = {};
      if (residual.data)
        load_elements(results, get_address(residual, row, cursor.col), residual.dtype, count,
                      is_vector);
#pragma unroll
      for (int i = 0; i < VECTOR_SIZE; i++) {
        const float value = half ? values[VECTOR_SIZE + i] : values[i];
        results[i] = residual.data ? value + args.out.residual_scale * results[i] : value;
      }
      store_elements(get_address(dst, row, cursor.col), dst.dtype, results, count, is_vector);
    }
  }

  template <KmDtype DTYPE>
  __device__ __forceinline__ void add_staged_residual(float (&values)[CHUNK_SIZE], int chunk,
                                                      Cursor &next) const {
    const int slot = (unsigned)chunk % SLOT_COUNT;
    wait_for_copy_groups<SLOT_COUNT - 1>();
    float residual[CHUNK_SIZE];
#pragma unroll
    for (int i = 0; i < 2; i++)
      decode_vector<DTYPE>(residual + i * VECTOR_SIZE, ring[slot][i][threadIdx.x]);
#pragma unroll
    for (int i = 0; i < CHUNK_SIZE; i++) values[i] += args.out.residual_scale * residual[i];
    stage_residual(next, slot);
  }

  template <KmDtype DTYPE>
  __device__ __forceinline__ void store_16_bit_chunk(const KmGemmOperand &dst,
                                                     const float (&values)[CHUNK_SIZE],
                                                     const Cursor &cursor) const {
#pragma unroll
    for (int i = 0; i < 2; i++)
      store_16_bytes_if(cursor.is_in_bounds(args.out, i), cursor.get_vector(dst, i),
                        encode_vector<DTYPE>(values + i * VECTOR_SIZE));
  }

  /* Only the loop for KM_RELU has the scale, the shift and `activated`. */
  template <KmDtype DTYPE, KmActivation ACTIVATION>
  __device__ __forceinline__ void store_16_bit_tile(const Accumulators &sums,
                                                    bool has_residual) const {
    const KmGemmOutput &out = args.out;
    Cursor cursor(out.dst, top, left), activated(out.activated, top, left),
        residual(out.residual, top, left);
#pragma unroll
    for (int slot = 0; slot < SLOT_COUNT; slot++) residual.advance(out.residual);
#pragma unroll(ACTIVATION == KM_IDENTITY ? CHUNK_COUNT : 1)
    for (int chunk = 0; chunk < CHUNK_COUNT; chunk++, cursor.advance(out.dst)) {
      const int col = cursor.col - left;
      float values[CHUNK_SIZE];
      get_chunk(values, sums, chunk);
      scale_columns(values, params.multiplier + col, params.bias + col);
      apply_activation(ACTIVATION, values);
      if (ACTIVATION == KM_RELU) {
        if (out.activated.data) store_16_bit_chunk<DTYPE>(out.activated, values, activated);
        activated.advance(out.activated);
        scale_columns(values, params.scale + col, params.shift + col);
      }
      if (has_residual) add_staged_residual<DTYPE>(values, chunk, residual);
      store_16_bit_chunk<DTYPE>(out.dst, values, cursor);
    }
  }

  template <KmDtype DTYPE>
  __device__ __forceinline__ void store_16_bit_tile(const Accumulators &sums) const {
    const KmActivation activation = args.out.activation;
    if (activation == KM_IDENTITY && !args.has_staged_residual)
      return store_16_bit_tile<DTYPE, KM_IDENTITY>(sums, false);
    if (activation == KM_IDENTITY) return store_16_bit_tile<DTYPE, KM_IDENTITY>(sums, true);
    if (activation == KM_GELU)
      return store_16_bit_tile<DTYPE, KM_GELU>(sums, args.has_staged_residual);
    if (activation == KM_SILU)
      return store_16_bit_tile<DTYPE, KM_SILU>(sums, args.has_staged_residual);
    store_16_bit_tile<DTYPE, KM_RELU>(sums, args.has_staged_residual);
  }

  __device__ __forceinline__ void store_any_tile(const Accumulators &sums) const {
    const KmGemmOutput &out = args.out;
#pragma unroll 1
    for (Cursor cursor(out.dst, top, left); cursor.chunk < CHUNK_COUNT; cursor.advance(out.dst)) {
      const int col = cursor.col - left;
      float values[CHUNK_SIZE];
      get_chunk(values, sums, cursor.chunk);
      scale_columns(values, params.multiplier + col, params.bias + col);
      if (out.activation) apply_activation(out.activation, values);
      if (out.activated.data) store_any_chunk(out.activated, {}, values, cursor);
      scale_columns(values, params.scale + col, params.shift + col);
      store_any_chunk(out.dst, out.residual, values, cursor);
    }
  }

  __device__ __forceinline__ void store(Accumulators &sums) const {
    if (args.type == KM_HOPPER_INT8) scale_integers(sums);
    if (args.b_layout != KM_HOPPER_PERMUTED) transpose_pairs(sums);
    if (!args.has_common_epilogue) return store_any_tile(sums);
    if (args.out.dst.dtype == KM_F16) return store_16_bit_tile<KM_F16>(sums);
    store_16_bit_tile<KM_BF16>(sums);
  }
};

#endif
