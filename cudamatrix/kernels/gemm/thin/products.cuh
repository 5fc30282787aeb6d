/* A warp's arithmetic for one slice of k and one group of rows, for each KmThinMethod.
 *
 * Each struct holds the lane's elements of a: VECTOR_COUNT vectors of VECTOR_K elements, from each
 * of LANE_ROWS rows. ROW_LANES consecutive lanes share a row. `multiply` adds the products for
 * TILE_COLS columns to the warp's sums. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_THIN_PRODUCTS_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_THIN_PRODUCTS_CUH

#include "cudamatrix/kernels/gemm/output.cuh"
#include "cudamatrix/kernels/gemm/thin/args.h"

/* The dtype of int8 weights, in template arguments. */
constexpr KmDtype INT8 = KM_I32;

__host__ __device__ constexpr int get_element_bytes(KmDtype dtype) {
  return dtype == INT8 ? 1 : dtype == KM_F32 ? 4 : 2;
}

template <KmThinMethod METHOD>
struct MethodShape;

#define X(name, group_rows, tile_cols, registers)                            \
  template <>                                                                \
  struct MethodShape<name> {                                                 \
    static constexpr int GROUP_ROWS = (group_rows), TILE_COLS = (tile_cols), \
                         REGISTERS = (registers);                            \
  };
KM_THIN_METHODS(X)
#undef X

KM_FORMULA int get_lane() { return threadIdx.x % 32; }

/* A warp's partition of one slice of the weights, in shared memory. */
template <KmDtype DTYPE>
struct Stage {
  static constexpr int ELEMENT_BYTES = get_element_bytes(DTYPE),
                       SLICE_BYTES = KM_THIN_SLICE_K * ELEMENT_BYTES;
  char *weights;
  float *scales; /* of each 32 elements, if has_scales */
  int pitch, first_col, end_col;
  bool has_scales;

  __device__ char *get_weights(int col, int byte) const { return weights + col * pitch + byte; }
  __device__ float *get_scales(int col) const { return scales + col * (KM_THIN_SLICE_K / 32); }
};

/* A warp's sums for one group of rows, in shared memory. */
struct Sums {
  float *data;
  int row_count, col_count;
  bool is_empty; /* they have yet to be written */

  __device__ void add(int row, int col, float value) const {
    float *sum = data + row * col_count + col;
    if ((row < row_count) & (col < col_count)) *sum = is_empty ? value : *sum + value;
  }
};

/* The lane's part of a group of rows. */
struct Source {
  const char *address;
  unsigned row_mask; /* the rows that exist */
  int k_count;       /* the number of elements from `address` to the end of the row */
};

template <typename Value>
KM_FORMULA Value load_or_zero(const char *address, bool is_in_bounds) {
  Value value = {};
  if (is_in_bounds) value = *(const Value *)address;
  return value;
}

/* Byte i of `word`, a signed integer. As the low bits of 2^23, it needs no conversion. */
KM_FORMULA float decode_int8(uint32_t word, int i) {
  return km_make_float(__byte_perm(word ^ 0x80808080, 0x4b000000, 0x7440 + i)) - (0x1p23f + 128);
}

/* Bytes i and i + 1 of `word`, as a pair of DTYPE. */
template <KmDtype DTYPE>
KM_FORMULA uint32_t convert_int8_pair(uint32_t word, int i) {
  if (DTYPE == KM_BF16) {
    return __byte_perm(km_get_float_bits(decode_int8(word, i)),
                       km_get_float_bits(decode_int8(word, i + 1)), 0x7632);
  }
  /* The same method, with 1024 (0x6400) in place of 2^23. */
  uint32_t pair = __byte_perm(word ^ 0x80808080, 0x64646464, 0x4140 + 0x101 * i);
  asm("sub.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(0x64806480));
  return pair;
}

/* The weights are the 16-row operand of the instruction. The order of k within each 32 elements is
 * arbitrary, so each lane takes 8 consecutive ones. */
template <KmDtype DTYPE, KmDtype WEIGHTS>
struct MmaProduct : MethodShape<KM_THIN_MMA> {
  static constexpr KmDtype WEIGHTS_DTYPE = WEIGHTS;
  static constexpr int LANE_ROWS = 1, ROW_LANES = 4, VECTOR_K = VECTOR_SIZE, VECTOR_COUNT = 4;
  static constexpr bool SHOULD_LOAD_AHEAD = true;
  uint4 a[VECTOR_COUNT];

  __device__ void load(const KmThinArgs &, const Source &source) {
#pragma unroll
    for (int i = 0; i < VECTOR_COUNT; i++)
      a[i] =
          load_or_zero<uint4>(source.address + 64 * i, source.row_mask & (32 * i < source.k_count));
  }
  __device__ void get_vector(float *values, int, int i) const {
    decode_vector<DTYPE>(values, a[i]);
  }
  __device__ void set_vector(const float *values, int, int i) {
    a[i] = encode_vector<DTYPE>(values);
  }

  KM_FORMULA void issue_mma(float (&d)[4], uint4 w, uint32_t b0, uint32_t b1) {
#define MMA(type)                                                            \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                       \
      : "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w), "r"(b0), "r"(b1))
#if __CUDA_ARCH__ >= 800
    if constexpr (DTYPE == KM_F16) MMA("f16");
    if constexpr (DTYPE == KM_BF16) MMA("bf16");
#endif
#undef MMA
  }

  KM_FORMULA uint4 load_weights(const Stage<WEIGHTS> &stage, int col, int k) {
    if (WEIGHTS != INT8) return *(const uint4 *)stage.get_weights(col, 2 * k);
    const uint2 bytes = *(const uint2 *)stage.get_weights(col, k);
    return {convert_int8_pair<DTYPE>(bytes.x, 0), convert_int8_pair<DTYPE>(bytes.x, 2),
            convert_int8_pair<DTYPE>(bytes.y, 0), convert_int8_pair<DTYPE>(bytes.y, 2)};
  }

  __device__ __forceinline__ void multiply_vector(float (&d)[4], const Stage<WEIGHTS> &stage,
                                                  const int (&cols)[2], int i) const {
    const int k = 32 * i + get_lane() % 4 * VECTOR_K;
    const uint4 upper = load_weights(stage, cols[0], k), lower = load_weights(stage, cols[1], k);
    issue_mma(d, {upper.x, lower.x, upper.y, lower.y}, a[i].x, a[i].y);
    issue_mma(d, {upper.z, lower.z, upper.w, lower.w}, a[i].z, a[i].w);
  }

  __device__ __forceinline__ void multiply(const Stage<WEIGHTS> &stage, int first_col,
                                           const Sums &sums) const {
    const int col = first_col + get_lane() / 4,
              cols[] = {min(col, stage.end_col - 1), min(col + 8, stage.end_col - 1)};
    float totals[4] = {};
    if (WEIGHTS == INT8 && stage.has_scales) {
#pragma unroll
      for (int i = 0; i < VECTOR_COUNT; i++) {
        float unscaled[4] = {};
        multiply_vector(unscaled, stage, cols, i);
#pragma unroll
        for (int j = 0; j < 4; j++) totals[j] += unscaled[j] * stage.get_scales(cols[j / 2])[i];
      }
    } else {
      float odd_totals[4] = {};
#pragma unroll
      for (int i = 0; i < VECTOR_COUNT; i++)
        multiply_vector(i % 2 ? odd_totals : totals, stage, cols, i);
#pragma unroll
      for (int j = 0; j < 4; j++) totals[j] += odd_totals[j];
    }
#pragma unroll
    for (int j = 0; j < 4; j++) sums.add(get_lane() % 4 * 2 + j % 2, col + j / 2 * 8, totals[j]);
  }
};

/* Float arithmetic. Each lane takes 4 consecutive elements of every row and column. */
template <KmThinMethod METHOD, KmDtype WEIGHTS>
struct FmaProduct : MethodShape<METHOD> {
  static constexpr KmDtype WEIGHTS_DTYPE = WEIGHTS;
  static constexpr int LANE_ROWS = MethodShape<METHOD>::GROUP_ROWS, ROW_LANES = 32, VECTOR_K = 4,
                       VECTOR_COUNT = 1;
  static constexpr int TILE_COLS = MethodShape<METHOD>::TILE_COLS,
                       WEIGHT_BYTES = get_element_bytes(WEIGHTS);
  static constexpr bool SHOULD_LOAD_AHEAD = METHOD != KM_THIN_ANY_A;
  float4 a[LANE_ROWS];

  __device__ void load(const KmThinArgs &args, const Source &source) {
    const char *address = source.address;
#pragma unroll
    for (int row = 0; row < LANE_ROWS;
         row++, address += args.row_step * args.a.stride * get_element_bytes(args.a.dtype)) {
      const int count = source.row_mask >> row & 1 ? min(source.k_count, VECTOR_K) : 0;
      if (METHOD == KM_THIN_ANY_A) {
        float values[VECTOR_SIZE];
        load_elements(values, address, args.a.dtype, count, false);
        set_vector(values, row, 0);
      } else {
        a[row] = load_or_zero<float4>(address, count > 0);
      }
    }
  }
  __device__ void get_vector(float *v, int row, int) const {
    v[0] = a[row].x, v[1] = a[row].y, v[2] = a[row].z, v[3] = a[row].w;
  }
  __device__ void set_vector(const float *v, int row, int) { a[row] = {v[0], v[1], v[2], v[3]}; }

  KM_FORMULA float4 load_weights(const Stage<WEIGHTS> &stage, int col) {
    const char *address = stage.get_weights(col, get_lane() * VECTOR_K * WEIGHT_BYTES);
    if (WEIGHTS == KM_F32) return *(const float4 *)address;
    float v[VECTOR_SIZE];
    if (WEIGHTS == INT8) {
      const float scale = stage.has_scales ? stage.get_scales(col)[get_lane() / 8] : 1;
#pragma unroll
      for (int i = 0; i < VECTOR_K; i++) v[i] = decode_int8(*(const uint32_t *)address, i) * scale;
    } else {
      const uint2 bits = *(const uint2 *)address;
      decode_vector<WEIGHTS>(v, {bits.x, bits.y, 0, 0});
    }
    return {v[0], v[1], v[2], v[3]};
  }

  __device__ __forceinline__ void multiply(const Stage<WEIGHTS> &stage, int first_col,
                                           const Sums &sums) const {
    /* A lane's total i is for the column i ^ (its own column). It therefore always keeps the lower
     * half of the columns, and its partner sends the upper. */
    const int lane = get_lane(), own_col = lane / 8;
    float totals[TILE_COLS][LANE_ROWS];
#pragma unroll
    for (int i = 0; i < TILE_COLS; i++) {
      const float4 w = load_weights(stage, min(first_col + (i ^ own_col), stage.end_col - 1));
#pragma unroll
      for (int row = 0; row < LANE_ROWS; row++)
        totals[i][row] =
            fmaf(a[row].w, w.w, fmaf(a[row].z, w.z, fmaf(a[row].y, w.y, a[row].x * w.x)));
    }
    float (&kept)[LANE_ROWS] = totals[0];
#pragma unroll
    for (int row = 0; row < LANE_ROWS; row++) {
      kept[row] += __shfl_xor_sync(0xffffffff, totals[2][row], 16);
      kept[row] += __shfl_xor_sync(
          0xffffffff, totals[1][row] + __shfl_xor_sync(0xffffffff, totals[3][row], 16), 8);
    }
    /* The remaining eight lanes divide the rows in the same way, but must select them. */
#pragma unroll
    for (int mask = 4; mask; mask /= 2) {
      const bool is_upper = lane & mask;
      if (mask >= LANE_ROWS) {
#pragma unroll
        for (float &x : kept) x += __shfl_xor_sync(0xffffffff, x, mask);
        continue;
      }
#pragma unroll
      for (int row = 0; row < LANE_ROWS / 2; row++) {
        if (row >= mask) break;
        const float lower = kept[row], upper = kept[row + mask];
        kept[row] = (is_upper ? upper : lower) +
                    __shfl_xor_sync(0xffffffff, is_upper ? lower : upper, mask);
      }
    }
    if (lane % 8 < LANE_ROWS) sums.add(lane % 8, first_col + own_col, kept[0]);
  }
};

#endif
