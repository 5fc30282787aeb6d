/* Applies the epilogue to completed sums, and stores them. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_OUTPUT_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_OUTPUT_CUH

#include <type_traits>

#define KM_BITS 32
#include "cudamatrix/kernels/gemm/split/tile.cuh"
#include "matrix/formulas/epilogue.h"

DEVICE float *get_output_address(const KmSplitOutput &out, int item, int row, int col) {
  return out.data + item * out.batch_stride + row * out.row_stride + col * out.col_stride;
}
DEVICE const float *get_residual_address(const KmSplitOutput &out, int item, int row, int col) {
  return (const float *)out.epilogue.residual + item * out.batch_stride +
         row * out.epilogue.residual_stride + col * out.col_stride;
}

/* How many of a row's columns are written. */
DEVICE int get_row_length(const KmSplitArgs &args, int row) {
  return row >= args.rows ? 0 : args.out.lower ? row + 1 : args.cols;
}

DEVICE void store_element(const KmSplitOutput &out, int item, int row, int col, float sum) {
  const float residual = out.epilogue.residual ? *get_residual_address(out, item, row, col) : 0;
  if (out.activated) {
    out.activated[row * out.activated_stride + col] = km_apply_activation(
        out.epilogue.activation, out.alpha * sum + km_load_optional(out.epilogue.bias, col, 0));
  }
  *get_output_address(out, item, row, col) =
      km_apply_epilogue(&out.epilogue, col, out.alpha * sum, residual);
}

/* A thread's fragment of a tile: rows `row` and `row + 8`, and the 4 columns from `col` in each
 * group of 16. Element e of group g in row h is sum[index(h, g, e)]. */
struct Fragment {
  int row, col;

  /* Neighbouring quads take rows 4 apart, whose swizzled chunks fall in different banks. */
  __device__ explicit Fragment(int thread)
      : row(thread / 32 * WARP_ROWS + thread % 32 / 8 + (thread & 4)), col(thread % 4 * 4) {}
  static constexpr __device__ int index(int h, int g, int e) {
    return 8 * g + e / 2 * 4 + 2 * h + e % 2;
  }
};

DEVICE void load_four(float (&x)[4], const float *src) {
  const float4 v = *(const float4 *)src;
  x[0] = v.x, x[1] = v.y, x[2] = v.z, x[3] = v.w;
}

DEVICE const KmSplitColumn *get_column(const KmSplitArgs &args, const Tile &tile, int col) {
  const int64_t partition = args.has_shared_columns ? 0 : tile.partition;
  return args.columns + partition * km_split_get_padded_cols(&args) + col;
}

/* One warpgroup starts loading the tile's ColumnParams, and prefetches its residual. */
template <int COLS>
DEVICE void load_column_params(ColumnParams<COLS> &column_params, const KmSplitArgs &args,
                               const Tile &tile) {
  const KmSplitOutput &out = args.out;
  for (int i = threadIdx.x % WARPGROUP_SIZE; i < COLS; i += WARPGROUP_SIZE) {
    const int col = tile.col + i;
    if (args.columns) {
      const KmSplitColumn *column = get_column(args, tile, col);
      copy_float(get_shared_address(column_params.rescale + i), &column->scale, col < args.cols);
      copy_float(get_shared_address(column_params.threshold + i), &column->threshold,
                 col < args.cols);
    }
    const auto load_vector = [&](float *dst, const void *src, float default_value) {
      if (src) {
        copy_float(get_shared_address(dst + i), (const float *)src + col, col < args.cols);
      } else {
        dst[i] = default_value;
      }
    };
    load_vector(column_params.bias, out.epilogue.bias, 0);
    load_vector(column_params.scale, out.epilogue.scale, 1);
    load_vector(column_params.shift, out.epilogue.shift, 0);
  }
  const int row = tile.row + threadIdx.x / 2;
  if (out.epilogue.residual && out.col_stride == 1) {
    const int end = min(tile.col + COLS, get_row_length(args, row));
    for (int col = tile.col + threadIdx.x % 2 * 32; col < end; col += 64) {
      prefetch_cache_line(get_residual_address(out, tile.partition, row, col));
    }
  }
}

/* Copies a thread's group of four to memory, or from memory if `address` points to const. */
DEVICE void move_group(float *x, float *address) {
  *(float4 *)address = make_float4(x[0], x[1], x[4], x[5]);
}
DEVICE void move_group(float *x, const float *address) {
  const float4 v = *(const float4 *)address;
  x[0] = v.x, x[1] = v.y, x[4] = v.z, x[5] = v.w;
}
DEVICE void move_element(float &x, float *address) { *address = x; }
DEVICE void move_element(float &x, const float *address) { x = *address; }

/* Converts a warp's rows between fragment order and lane order, in which x[16 i + r] is row r of
 * column 32 i + lane. The warp's own rows of a consumed panel are the staging buffer. */
template <bool TO_LANES, int COUNT>
DEVICE void reorder_fragment(float (&x)[COUNT], const Fragment &fragment, char *panel) {
  using Groups = std::conditional_t<TO_LANES, float, const float>;
  using Lanes = std::conditional_t<TO_LANES, const float, float>;
  const int lane = threadIdx.x % 32;
  char *warp_rows = panel + threadIdx.x / 32 * WARP_ROWS * 128;
#pragma unroll
  for (int i = 0; i < COUNT / 8; i++) {
    float *values = x + i / 2 * 16;
    if (i % 2 != TO_LANES) {
#pragma unroll
      for (int j = 0; j < 4; j++) {
        const int address =
            get_swizzled_offset(fragment.row, j % 2 * 4 + fragment.col / 4) + j / 2 * 8 * 128;
        move_group(values + Fragment::index(j / 2, j % 2, 0), (Groups *)(panel + address));
      }
    } else {
#pragma unroll
      for (int r = 0; r < WARP_ROWS; r++)
        move_element(values[r], (Lanes *)(warp_rows + get_swizzled_offset(r, lane / 4)) + lane % 4);
    }
    __syncwarp();
  }
}

/* Loads or stores a thread's fragment of the tile that starts at `origin`. */
template <int COLS, typename Float>
DEVICE void move_fragment(float (&x)[COLS / 2], Float *origin, int64_t row_stride,
                          const KmSplitArgs &args, const Tile &tile, const Fragment &fragment,
                          char *panel) {
  if (args.is_staged) {
    const int top = threadIdx.x / 32 * WARP_ROWS, lane = threadIdx.x % 32;
    if (!std::is_const_v<Float>) reorder_fragment<true>(x, fragment, panel);
    Float *address = origin + top * row_stride + lane;
#pragma unroll
    for (int r = 0; r < WARP_ROWS; r++, address += row_stride) {
      const int length = get_row_length(args, tile.row + top + r) - tile.col - lane;
#pragma unroll
      for (int i = 0; i < COLS / 32; i++) {
        if (32 * i < length) move_element(x[16 * i + r], address + 32 * i);
      }
    }
    if (std::is_const_v<Float>) reorder_fragment<false>(x, fragment, panel);
    return;
  }
  const int64_t col_stride = args.out.col_stride;
#pragma unroll
  for (int h = 0; h < 2; h++) {
    const int length =
        get_row_length(args, tile.row + fragment.row + 8 * h) - tile.col - fragment.col;
    Float *address = origin + (fragment.row + 8 * h) * row_stride + fragment.col * col_stride;
    if (col_stride == 1) {
#pragma unroll
      for (int g = 0; g < COLS / 16; g++) {
        if (16 * g < length) move_group(x + Fragment::index(h, g, 0), address + 16 * g);
      }
    } else {
#pragma unroll
      for (int i = 0; i < COLS / 4; i++, address += (i % 4 ? 1 : 13) * col_stride) {
        if (i / 4 * 16 + i % 4 < length) move_element(x[Fragment::index(h, i / 4, i % 4)], address);
      }
    }
  }
}

template <int COUNT>
DEVICE void activate_fragment(float (&x)[COUNT], KmActivation activation) {
#pragma unroll
  for (int i = 0; i < COUNT; i++) x[i] = km_apply_activation(activation, x[i]);
}

/* Calls f(index, h, first[column], second[column]) for each element of a fragment. */
template <int COLS, typename F>
DEVICE void for_each_element(const float *first, const float *second, F f) {
#pragma unroll
  for (int g = 0; g < COLS / 16; g++) {
    float p[4], q[4];
    load_four(p, first + 16 * g);
    load_four(q, second + 16 * g);
#pragma unroll
    for (int i = 0; i < 8; i++) f(Fragment::index(i / 4, g, i % 4), i / 4, p[i % 4], q[i % 4]);
  }
}

template <int COLS>
DEVICE void store_fragment(float (&sum)[COLS / 2], const ColumnParams<COLS> &column_params,
                           const KmSplitArgs &args, const Tile &tile, const Fragment &fragment,
                           char *panel) {
  const KmSplitOutput &out = args.out;
  const auto add_bias = [&] {
    const float *bias = column_params.bias + fragment.col;
    for_each_element<COLS>(bias, bias,
                           [&](int i, int, float b, float) { sum[i] = out.alpha * sum[i] + b; });
  };
  /* Only the simplest epilogues leave registers for loading the residual meanwhile. */
  const bool is_simple = out.epilogue.activation <= KM_RELU && !out.activated;
  if (!is_simple) {
    add_bias();
    switch (out.epilogue.activation) {
      case KM_IDENTITY: break;

#define X(enumerator, formula) \
  case enumerator: activate_fragment(sum, enumerator); break;
        KM_ACTIVATIONS(X)
#undef X
    }
    if (out.activated) {
      move_fragment<COLS>(sum, out.activated + tile.row * out.activated_stride + tile.col,
                          out.activated_stride, args, tile, fragment, panel);
      if (args.is_staged) reorder_fragment<false>(sum, fragment, panel);
    }
  }
  float residual[COLS / 2] = {};
  if (out.epilogue.residual) {
    move_fragment<COLS>(residual, get_residual_address(out, tile.partition, tile.row, tile.col),
                        out.epilogue.residual_stride, args, tile, fragment, panel);
  }
  if (is_simple) {
    add_bias();
    if (out.epilogue.activation == KM_RELU) activate_fragment(sum, KM_RELU);
  }
  const float residual_scale = (float)out.epilogue.residual_scale;
  if (out.epilogue.scale || out.epilogue.shift || out.epilogue.residual) {
    for_each_element<COLS>(column_params.scale + fragment.col, column_params.shift + fragment.col,
                           [&](int i, int, float scale, float shift) {
                             sum[i] = km_apply_post_activation(sum[i], scale, shift, residual_scale,
                                                               residual[i]);
                           });
  }
  move_fragment<COLS>(sum, get_output_address(out, tile.partition, tile.row, tile.col),
                      out.row_stride, args, tile, fragment, panel);
}

#endif
