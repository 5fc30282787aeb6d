/* The kernels that convert a product's operands and results. */
#define KM_BITS 32
#include "base/divisor.h"
#include "cudamatrix/kernels/gemm/convert.h"
#include "cudamatrix/kernels/gemm/row_slice.cuh"
#include "cudamatrix/kernels/launch.cuh"
#include "matrix/formulas/quantize.h"

namespace {

constexpr int WARP_COUNT = 4;

__device__ int reduce_max(int value) {
#pragma unroll
  for (int mask = 16; mask; mask /= 2) value = max(value, __shfl_xor_sync(0xffffffff, value, mask));
  return value;
}

__device__ int64_t get_warp_index() { return (int64_t)blockIdx.x * WARP_COUNT + threadIdx.x / 32; }

unsigned count_blocks(int64_t warp_count) { return (unsigned)km_ceil_div(warp_count, WARP_COUNT); }

/* Each warp quantizes the elements that share one scale. */
__global__ __launch_bounds__(32 * WARP_COUNT) void quantize_weights_kernel(const KmInt8Matrix dst,
                                                                           const KmGemmOperand w) {
  km_begin_kernel();
  const int64_t index = get_warp_index(),
                blocks_per_row = dst.block_size ? dst.tap_count * dst.blocks_per_tap : 1;
  const int64_t row = index / blocks_per_row, block = index % blocks_per_row;
  if (row >= dst.rows) return;
  const int first_tap = (int)(block / dst.blocks_per_tap),
            end_tap = dst.block_size ? first_tap + 1 : dst.tap_count;
  const int64_t begin = block % dst.blocks_per_tap * dst.block_size;
  const int64_t end = dst.block_size ? min(begin + dst.block_size, dst.tap_pitch) : dst.tap_pitch;
  const auto visit_elements = [&](auto visit) {
    for (int tap = first_tap; tap < end_tap; tap++) {
#pragma unroll 4
      for (int64_t k = begin + threadIdx.x % 32; k < end; k += 32)
        visit(k < dst.tap_k ? load_element(w, row, tap * dst.tap_k + k) : 0,
              (row * dst.tap_count + tap) * dst.tap_pitch + k);
    }
  };
  int max_bits = 0;
  visit_elements([&](float x, int64_t) { max_bits = max(max_bits, km_get_magnitude_bits(x)); });
  const KmQuantizer quantizer = km_make_quantizer(reduce_max(max_bits), KM_INT8_MAX_LEVEL);
  visit_elements([&](float x, int64_t offset) {
    dst.values[offset] = (int8_t)km_quantize(x, quantizer.factor);
  });
  if (threadIdx.x % 32 == 0) dst.scales[index] = quantizer.scale;
}

/* Each warp converts one row. */
__global__ __launch_bounds__(32 * WARP_COUNT) void dequantize_kernel(const KmGemmOperand dst,
                                                                     float *row_scales,
                                                                     const KmInt8Matrix src,
                                                                     bool is_aligned) {
  km_begin_kernel();
  const int64_t row = get_warp_index(),
                scale_count = src.block_size ? src.tap_count * src.blocks_per_tap : 1;
  if (row >= src.rows) return;
  const float *scales = src.scales + row * scale_count;
  int max_bits = 0;
  for (int64_t i = threadIdx.x % 32; i < scale_count; i += 32)
    max_bits = max(max_bits, km_get_magnitude_bits(scales[i]));
  /* A power of two keeps the quotients exact. They are at most 127 * 2^9, which float16 holds. */
  const float max_scale = km_make_float(reduce_max(max_bits));
  const float row_scale = src.block_size && max_scale == max_scale
                              ? km_make_float(km_get_float_bits(max_scale) & 0x7f800000) * 0x1p-8f
                              : max_scale;
  const float inverse = row_scales ? 1 / row_scale : 1;
  if (row_scales && threadIdx.x % 32 == 0) row_scales[row] = row_scale;
  for (int tap = 0; tap < src.tap_count; tap++) {
#pragma unroll 2
    for (int k = threadIdx.x % 32 * VECTOR_SIZE; k < src.tap_k; k += 32 * VECTOR_SIZE) {
      const int64_t bytes =
          *(const int64_t *)(src.values + (row * src.tap_count + tap) * src.tap_pitch + k);
      const float factor = src.block_size
                               ? scales[tap * src.blocks_per_tap + k / src.block_size] * inverse
                           : row_scales ? 1
                                        : row_scale;
      float values[VECTOR_SIZE];
#pragma unroll
      for (int i = 0; i < VECTOR_SIZE; i++) values[i] = (float)(int8_t)(bytes >> 8 * i) * factor;
      store_elements(get_address(dst, row, tap * src.tap_k + k), dst.dtype, values,
                     (int)src.tap_k - k, is_aligned);
    }
  }
}

template <KmDtype DTYPE>
__global__ __launch_bounds__(KM_MAX_QUANTIZED_COLS / KM_GEMM_COLS_PER_WARP * 32,
                             2) void quantize_rows_kernel(const KmInt8Matrix dst,
                                                          const KmGemmOperand a,
                                                          const KmNormParams norm, int warp_shift) {
  __shared__ float norm_scratch[2][32];
  __shared__ int max_scratch[32];
  const int64_t row = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / 32 >> warp_shift;
  RowSlice<DTYPE> slice = {(int)threadIdx.x, warp_shift, (int)dst.tap_k};
  km_begin_kernel();
  slice.start_loads(row < dst.rows ? get_address(a, row, 0) : nullptr);
  slice.decode();
  if (norm.is_enabled) slice.normalize(norm, norm_scratch);
  int max_bits = 0;
#pragma unroll
  for (int i = 0; i < slice.VECTOR_COUNT; i++) {
    if (slice.get_col(i) >= slice.cols) break;
    if (norm.is_enabled) {
      float gains[VECTOR_SIZE], biases[VECTOR_SIZE];
      load_optional_vector(gains, norm.gain, slice.get_col(i), 1);
      load_optional_vector(biases, norm.bias, slice.get_col(i), 0);
#pragma unroll
      for (int j = 0; j < VECTOR_SIZE; j++)
        slice.values[i][j] = slice.values[i][j] * gains[j] + biases[j];
    }
#pragma unroll
    for (const float x : slice.values[i]) max_bits = max(max_bits, km_get_magnitude_bits(x));
  }
  max_bits = slice.reduce(max_bits, max_scratch, [](int x, int y) { return max(x, y); });
  const KmQuantizer quantizer = km_make_quantizer(max_bits, KM_INT8_MAX_LEVEL);
  if (row >= dst.rows) return;
  if (slice.get_col(0) == 0) dst.scales[row] = quantizer.scale;
#pragma unroll
  for (int i = 0; i < slice.VECTOR_COUNT; i++) {
    if (slice.get_col(i) >= slice.cols) break;
    /* Adding 1.5 * 2^23 rounds as km_quantize does, without its slow conversions. If the factor is
     * NaN, so is the scale, and the levels are irrelevant. */
    uint32_t levels[VECTOR_SIZE];
#pragma unroll
    for (int j = 0; j < VECTOR_SIZE; j++)
      levels[j] = km_get_float_bits(__fmul_rn(slice.values[i][j], quantizer.factor) + 0x1.8p23f);
    const auto pack = [](const uint32_t *v) {
      return __byte_perm(__byte_perm(v[0], v[1], 0x40), __byte_perm(v[2], v[3], 0x40), 0x5410);
    };
    *(uint2 *)(dst.values + row * dst.tap_pitch + slice.get_col(i)) = {pack(levels),
                                                                       pack(levels + 4)};
  }
}

/* Row r of dst is row r * row_step + offset of src, or zeros if src lacks it. A thread copies one
 * vector. */
__global__ __launch_bounds__(32 * WARP_COUNT) void copy_rows_kernel(
    const KmGemmOperand dst, const KmDense src, int64_t rows, KmDivisor row_vectors,
    int64_t row_step, int64_t offset, bool is_aligned) {
  const KmQuotient index = km_divide((int64_t)blockIdx.x * blockDim.x + threadIdx.x, row_vectors);
  const int64_t src_row = index.quotient * row_step + offset, col = index.remainder * VECTOR_SIZE;
  const int count = (int)min(src.cols - col, (int64_t)VECTOR_SIZE);
  km_begin_kernel();
  if (index.quotient >= rows) return;
  float values[VECTOR_SIZE];
  load_elements(values, get_address({src.data, src.stride, src.dtype}, src_row, col), src.dtype,
                src_row >= 0 && src_row < src.rows ? count : 0, false);
  store_elements(get_address(dst, index.quotient, col), dst.dtype, values, count,
                 is_aligned && count == VECTOR_SIZE);
}

constexpr int STORE_BLOCK_SIZE = 128, STORE_ROWS = 8;

__global__ __launch_bounds__(STORE_BLOCK_SIZE) void store_sums_kernel(
    const __grid_constant__ KmGemmOutput out, const float *sums, int64_t stride,
    unsigned col_blocks) {
  km_begin_kernel();
  const int64_t first_row = blockIdx.x / col_blocks * STORE_ROWS,
                col = blockIdx.x % col_blocks * STORE_BLOCK_SIZE + threadIdx.x;
  if (col >= out.cols) return;
  const PendingColumn column(out, (int)col);
  float values[STORE_ROWS];
  PendingElement residuals[STORE_ROWS];
#pragma unroll
  for (int i = 0; i < STORE_ROWS; i++) {
    const int64_t row = min(first_row + i, (int64_t)out.rows - 1);
    values[i] = sums[row * stride + col], residuals[i] = PendingElement(out.residual, row, col);
  }
  const ColumnParams params = column.decode(out);
#pragma unroll
  for (int i = 0; i < STORE_ROWS; i++) {
    if (first_row + i < out.rows)
      store_result(out, (int)first_row + i, (int)col, values[i], params,
                   residuals[i].decode(out.residual, 0));
  }
}

/* Without launch_dependents, the next kernel starts only when this one has exited. */
__global__ void fence_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace

KmStatus km_quantize_weights(KmQueue *queue, const KmInt8Matrix *dst, const KmDense *w) {
  const int64_t scale_count =
      dst->rows * (dst->block_size ? dst->tap_count * dst->blocks_per_tap : 1);
  return km_launch_kernel(queue, quantize_weights_kernel, count_blocks(scale_count),
                          32 * WARP_COUNT, 0, *dst, km_make_gemm_operand(w));
}

KmStatus km_dequantize_weights(KmQueue *queue, const KmDense *dst, float *scales,
                               const KmInt8Matrix *weights) {
  const KmGemmOperand operand = km_make_gemm_operand(dst);
  return km_launch_kernel(queue, dequantize_kernel, count_blocks(dst->rows), 32 * WARP_COUNT, 0,
                          operand, scales, *weights,
                          km_has_aligned_rows(operand) && weights->tap_k % VECTOR_SIZE == 0);
}

KmStatus km_quantize_rows(KmQueue *queue, const KmInt8Matrix *dst, KmGemmOperand a,
                          const KmNormParams *norm) {
  int warp_shift = 0;
  while (KM_GEMM_COLS_PER_WARP << warp_shift < dst->tap_k) warp_shift++;
  const int64_t warp_count = km_max(WARP_COUNT, 1 << warp_shift);
  const auto kernel = a.dtype == KM_F32   ? quantize_rows_kernel<KM_F32>
                      : a.dtype == KM_F16 ? quantize_rows_kernel<KM_F16>
                                          : quantize_rows_kernel<KM_BF16>;
  return km_launch_kernel(queue, kernel, (unsigned)km_ceil_div(dst->rows << warp_shift, warp_count),
                          32 * warp_count, 0, *dst, a, *norm, warp_shift);
}

KmStatus km_copy_gemm_rows(KmQueue *queue, const KmDense *dst, const KmDense *src, int64_t row_step,
                           int64_t offset) {
  const KmGemmOperand operand = {dst->data, dst->stride, dst->dtype};
  const int64_t row_vectors = km_ceil_div(dst->cols, VECTOR_SIZE);
  return km_launch_kernel(queue, copy_rows_kernel,
                          count_blocks(km_ceil_div(dst->rows * row_vectors, 32)), 32 * WARP_COUNT,
                          0, operand, *src, dst->rows, km_make_divisor(row_vectors), row_step,
                          offset, km_has_aligned_rows(operand));
}

KmStatus km_store_gemm_sums(KmQueue *queue, const KmGemmOutput *out, const KmDense *sums) {
  const unsigned col_blocks = (unsigned)km_ceil_div(out->cols, STORE_BLOCK_SIZE);
  return km_launch_kernel(queue, store_sums_kernel, col_blocks * km_ceil_div(out->rows, STORE_ROWS),
                          STORE_BLOCK_SIZE, 0, *out, (const float *)sums->data, sums->stride,
                          col_blocks);
}

KmStatus km_launch_fence(KmQueue *queue) {
  return km_supports_early_launch(queue) ? km_launch_kernel(queue, fence_kernel, 1, 1, 0) : KM_OK;
}
