/* The derivative of the weights of a convolution whose groups are too narrow for GEMM. */
#include "matrix/cpu/nn/layers/spans.h"
#include "matrix/formulas/conv.h"

constexpr int BLOCK_TAPS = 8;

/* How the lanes of a vector of output channels find their inputs. */
typedef enum InputAccess : uint8_t { CONTIGUOUS, BROADCAST, GATHERED } InputAccess;

typedef struct DerivBlock {
  const Real *x, *dst_deriv; /* at the first row, tap and output channel */
  int64_t rows, input_cols[LANES];
  int tap_count, count;
} DerivBlock;

KM_INLINE void sum_block(Lanes sums[BLOCK_TAPS], const KmConvWeightDerivArgs *args,
                         const DerivBlock *block, InputAccess access) {
  int64_t tap_offsets[BLOCK_TAPS];
  for (int tap = 0; tap < BLOCK_TAPS; tap++) {
    tap_offsets[tap] = km_min(tap, block->tap_count - 1) * args->shape.dilation * args->x.stride;
    sums[tap] = (Lanes){0};
  }
  for (int64_t r = 0; r < block->rows; r++) {
    const Lanes deriv = lanes_load(block->dst_deriv + r * args->dst_deriv.stride, block->count);
    const Real *row = block->x + r * args->shape.stride * args->x.stride;
#pragma GCC unroll 8
    for (int tap = 0; tap < BLOCK_TAPS; tap++) {
      const Real *x = row + tap_offsets[tap];
      Lanes inputs = access == CONTIGUOUS ? lanes_load(x + block->input_cols[0], LANES)
                                          : lanes_broadcast(x[block->input_cols[0]]);
      for (int l = 1; access == GATHERED && l < LANES; l++) inputs[l] = x[block->input_cols[l]];
      sums[tap] += deriv * inputs;
    }
  }
}

static void compute_channel_derivs(const KmConvWeightDerivArgs *args, int64_t slice, int64_t c,
                                   int64_t index) {
  const KmConvShape *shape = &args->shape;
  const int64_t r = slice * args->slice_rows, cols = args->dst_deriv.cols;
  DerivBlock block = {.dst_deriv = get_row(&args->dst_deriv, r) + c,
                      km_min(args->slice_rows, args->dst_deriv.rows - r),
                      .count = (int)km_min(LANES, cols - c)};
  for (int l = 0; l < LANES; l++)
    block.input_cols[l] = km_get_conv_input_col(shape, km_min(c + l, cols - 1), index);
  for (int64_t tap = 0; tap < shape->tap_count; tap += BLOCK_TAPS) {
    block.x = get_row(&args->x, r * shape->stride + tap * shape->dilation);
    block.tap_count = (int)km_min(BLOCK_TAPS, shape->tap_count - tap);
    Lanes sums[BLOCK_TAPS];
    if (shape->group_inputs == 1 && shape->group_outputs == 1 && block.count == LANES) {
      sum_block(sums, args, &block, CONTIGUOUS);
    } else if (block.input_cols[0] == block.input_cols[LANES - 1]) {
      sum_block(sums, args, &block, BROADCAST);
    } else {
      sum_block(sums, args, &block, GATHERED);
    }
    for (int i = 0; i < block.tap_count; i++) {
      const int64_t k = (tap + i) * shape->group_inputs + index;
      lanes_store(get_row(&args->partials, slice) + k * cols + c, sums[i], block.count);
    }
  }
}

static void compute_deriv_range(const void *context, int64_t begin, int64_t end) {
  const KmConvWeightDerivArgs *args = context;
  const int64_t vector_count = km_ceil_div(args->dst_deriv.cols, LANES);
  for (int64_t task = begin; task < end; task++) {
    for (int64_t index = 0; index < args->shape.group_inputs; index++)
      compute_channel_derivs(args, task / vector_count, task % vector_count * LANES, index);
  }
}

KmStatus VARIANT(km_cpu_run_conv_weight_deriv)(const KmConvWeightDerivArgs *args) {
  km_parallel_for(args->partials.rows * km_ceil_div(args->dst_deriv.cols, LANES),
                  args->dst_deriv.rows * args->partials.cols / 4, compute_deriv_range, args);
  return KM_OK;
}
