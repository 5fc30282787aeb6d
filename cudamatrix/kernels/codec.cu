/* The codecs on a GPU. */
#include "base/divisor.h"
#include "cudamatrix/kernels/launch.cuh"
#include "matrix/formulas/codec.h"

namespace {

constexpr int BLOCK_SIZE = 256, ELEMENTS_PER_THREAD = 8, WARP_SIZE = 32;
constexpr int TILE_ROWS = 128, TILE_COLS = 64;

/* A matrix of floats or doubles, whose elements are loaded and stored as floats. */
static_assert(KM_COMPUTE_DTYPES == (KM_DTYPE_BIT(KM_F32) | KM_DTYPE_BIT(KM_F64)));
struct FloatView {
  void *data;
  int64_t rows, stride;
  KmDivisor cols;
  bool is_double;

  explicit FloatView(const KmDense *d)
      : data(d->data),
        rows(d->rows),
        stride(d->stride),
        cols(km_make_divisor(d->cols)),
        is_double(d->dtype == KM_F64) {}

  __device__ float load_element(int64_t r, int64_t c) const {
    const int64_t index = r * stride + c;
    return is_double ? (float)static_cast<const double *>(data)[index]
                     : static_cast<const float *>(data)[index];
  }
  __device__ void store_element(int64_t r, int64_t c, float value) const {
    if (is_double) {
      static_cast<double *>(data)[r * stride + c] = value;
    } else {
      static_cast<float *>(data)[r * stride + c] = value;
    }
  }
  __host__ __device__ int64_t count_elements() const { return rows * cols.value; }
};

/* A contiguous matrix needs no divisions. A thread then loads all its elements before it stores
 * any, to keep several loads in flight. */
template <typename Value, typename Read, typename Write>
__device__ void for_each_element(const FloatView &m, bool is_contiguous, Read read, Write write) {
  const int64_t first = (int64_t)blockIdx.x * BLOCK_SIZE * ELEMENTS_PER_THREAD + threadIdx.x;
  if (!is_contiguous || first + (ELEMENTS_PER_THREAD - 1) * BLOCK_SIZE >= m.count_elements()) {
    for (int64_t i = first;
         i < km_min(m.count_elements(), first + ELEMENTS_PER_THREAD * BLOCK_SIZE);
         i += BLOCK_SIZE) {
      const KmQuotient index = km_divide(i, m.cols);
      write(index.quotient, index.remainder, read(index.quotient, index.remainder));
    }
    return;
  }
  Value values[ELEMENTS_PER_THREAD];
#pragma unroll
  for (int k = 0; k < ELEMENTS_PER_THREAD; k++) values[k] = read(0, first + k * BLOCK_SIZE);
#pragma unroll
  for (int k = 0; k < ELEMENTS_PER_THREAD; k++) write(0, first + k * BLOCK_SIZE, values[k]);
}

template <typename Code>
__global__ void decode_linear(FloatView dst, const void *codes, int64_t pitch, float base,
                              float scale) {
  km_begin_kernel();
  for_each_element<Code>(
      dst, dst.stride == dst.cols.value && pitch == dst.stride,
      [&](int64_t r, int64_t c) { return static_cast<const Code *>(codes)[r * pitch + c]; },
      [&](int64_t r, int64_t c, Code code) {
        dst.store_element(r, c, km_decode_linear(code, base, scale));
      });
}

template <typename Code>
__global__ void quantize_elements(void *codes, FloatView src, KmQuantizer quantizer) {
  km_begin_kernel();
  for_each_element<float>(
      src, src.stride == src.cols.value,
      [&](int64_t r, int64_t c) { return src.load_element(r, c); },
      [&](int64_t r, int64_t c, float x) {
        static_cast<Code *>(codes)[r * src.cols.value + c] = (Code)km_quantize(x, quantizer);
      });
}

template <typename Code>
__global__ void encode_elements(void *codes, FloatView src, float min, float range) {
  km_begin_kernel();
  for_each_element<float>(
      src, src.stride == src.cols.value,
      [&](int64_t r, int64_t c) { return src.load_element(r, c); },
      [&](int64_t r, int64_t c, float x) {
        static_cast<Code *>(codes)[r * src.cols.value + c] =
            (Code)km_encode_linear(x, min, range, (Code)-1);
      });
}

/* With too few rows for a tile, a thread decodes a column. */
__global__ void decode_short_cm(FloatView dst, const uint16_t *anchors, const uint8_t *bytes,
                                int64_t pitch, float min, float range) {
  km_begin_kernel();
  const int64_t c = (int64_t)blockIdx.x * BLOCK_SIZE + threadIdx.x;
  if (c >= dst.cols.value) return;
  const KmKnots knots = km_decode_knots(anchors + c * KM_ANCHORS, min, range);
  /* The loads of a batch precede its stores, which the compiler must assume to alias them. */
  constexpr int BATCH_SIZE = 4;
  for (int top = 0; top < dst.rows; top += BATCH_SIZE) {
    int codes[BATCH_SIZE];
#pragma unroll
    for (int k = 0; k < BATCH_SIZE; k++)
      codes[k] = top + k < dst.rows ? bytes[c * pitch + top + k] : 0;
#pragma unroll
    for (int k = 0; k < BATCH_SIZE; k++) {
      if (top + k < dst.rows) dst.store_element(top + k, c, km_decode_byte(codes[k], knots));
    }
  }
}

/* A block decodes a tile down its columns, as CM is stored, and writes it out along its rows. */
__global__ void decode_cm(FloatView dst, const uint16_t *anchors, const uint8_t *bytes,
                          int64_t pitch, float min, float range, KmDivisor col_tile_count) {
  __shared__ float tile[TILE_ROWS][TILE_COLS + 1];
  km_begin_kernel();
  const KmQuotient tile_index = km_divide(blockIdx.x, col_tile_count);
  const int64_t top = tile_index.quotient * TILE_ROWS, left = tile_index.remainder * TILE_COLS;
  const int rows = (int)km_min(TILE_ROWS, dst.rows - top);
  const int cols = (int)km_min(TILE_COLS, dst.cols.value - left);
  const int lane = (int)threadIdx.x % WARP_SIZE;
#pragma unroll 2
  for (int c = (int)threadIdx.x / WARP_SIZE; c < cols; c += BLOCK_SIZE / WARP_SIZE) {
    const uint8_t *column = bytes + (left + c) * pitch + top;
    int codes[TILE_ROWS / WARP_SIZE];
#pragma unroll
    for (int k = 0; k < TILE_ROWS / WARP_SIZE; k++) {
      codes[k] = lane + k * WARP_SIZE < rows ? column[lane + k * WARP_SIZE] : 0;
    }
    const KmKnots knots = km_decode_knots(anchors + (left + c) * KM_ANCHORS, min, range);
#pragma unroll
    for (int k = 0; k < TILE_ROWS / WARP_SIZE; k++) {
      tile[lane + k * WARP_SIZE][c] = km_decode_byte(codes[k], knots);
    }
  }
  __syncthreads();
  const int row_stride = BLOCK_SIZE / cols, col_stride = BLOCK_SIZE % cols;
  for (int r = (int)threadIdx.x / cols, c = (int)threadIdx.x % cols; r < rows;) {
    dst.store_element(top + r, left + c, tile[r][c]);
    r += row_stride, c += col_stride;
    if (c >= cols) r++, c -= cols;
  }
}

unsigned count_blocks(const FloatView &m) {
  return (unsigned)km_ceil_div(m.count_elements(), BLOCK_SIZE * ELEMENTS_PER_THREAD);
}

KmStatus launch_decode(KmQueue *queue, const FloatView &dst, const KmCompressedMatrix *src,
                       int64_t row, int64_t col) {
  const uint8_t *data = static_cast<const uint8_t *>(src->data);
  const KmCodec codec = src->codec;
  if (codec == KM_CODEC_CM) {
    const uint16_t *anchors = static_cast<const uint16_t *>(src->data) + col * KM_ANCHORS;
    const uint8_t *bytes = data + src->cols * KM_ANCHOR_BYTES + col * src->rows + row;
    if (dst.rows < TILE_ROWS / 4) {
      return km_launch_kernel(queue, decode_short_cm,
                              (unsigned)km_ceil_div(dst.cols.value, BLOCK_SIZE), BLOCK_SIZE, 0, dst,
                              anchors, bytes, src->rows, src->min, src->range);
    }
    const int64_t col_tile_count = km_ceil_div(dst.cols.value, TILE_COLS);
    return km_launch_kernel(
        queue, decode_cm, (unsigned)(col_tile_count * km_ceil_div(dst.rows, TILE_ROWS)), BLOCK_SIZE,
        0, dst, anchors, bytes, src->rows, src->min, src->range, km_make_divisor(col_tile_count));
  }
  const auto kernel = codec == KM_CODEC_I8            ? decode_linear<int8_t>
                      : codec == KM_CODEC_I16         ? decode_linear<int16_t>
                      : km_get_code_bytes(codec) == 1 ? decode_linear<uint8_t>
                                                      : decode_linear<uint16_t>;
  return km_launch_kernel(queue, kernel, count_blocks(dst), BLOCK_SIZE, 0, dst,
                          data + (row * src->cols + col) * km_get_code_bytes(codec), src->cols,
                          src->min, km_get_code_scale(src));
}

/* A copy between byte matrices: to(i, j) = from(i + row_offset, j + col_offset), with both source
 * indexes clamped. */
struct ClampedCopy {
  uint8_t *to;
  const uint8_t *from;
  int64_t rows, from_rows, from_cols, row_offset, col_offset;
  KmDivisor cols;
};

/* Each thread writes one aligned word of `to`. */
constexpr int WORD_BYTES = sizeof(uint64_t);
static_assert(KM_ANCHOR_BYTES % WORD_BYTES == 0);

__global__ void copy_clamped(const ClampedCopy copy) {
  const int64_t first = ((int64_t)blockIdx.x * BLOCK_SIZE + threadIdx.x) * WORD_BYTES;
  auto [i, j] = km_divide(first, copy.cols);
  const auto get_source_row = [&](int64_t row) {
    return copy.from + km_clamp(row + copy.row_offset, 0, copy.from_rows - 1) * copy.from_cols;
  };
  km_begin_kernel();
  if (i >= copy.rows) return;
  const uint8_t *from = get_source_row(i);
  uint64_t word = 0;
  const int64_t index = j + copy.col_offset;
  if (j + WORD_BYTES <= copy.cols.value && index >= WORD_BYTES &&
      index + 2 * WORD_BYTES <= copy.from_cols) {
    const int misalignment = (uintptr_t)(from + index) % WORD_BYTES;
    const uint64_t *words = reinterpret_cast<const uint64_t *>(from + index - misalignment);
    word = words[0] >> 8 * misalignment | words[1] << 8 << (56 - 8 * misalignment);
  } else {
#pragma unroll
    for (int k = 0; k < WORD_BYTES; k++) {
      word |= (uint64_t)from[km_clamp(j + copy.col_offset, 0, copy.from_cols - 1)] << 8 * k;
      if (++j < copy.cols.value) continue;
      j = 0;
      from = get_source_row(++i);
    }
  }
  const int64_t bytes_left = copy.rows * copy.cols.value - first;
  if (bytes_left >= WORD_BYTES) {
    *reinterpret_cast<uint64_t *>(copy.to + first) = word;
  } else {
    for (int k = 0; k < bytes_left; k++) copy.to[first + k] = (uint8_t)(word >> 8 * k);
  }
}

KmStatus launch_clamped_copy(KmQueue *queue, const ClampedCopy &copy) {
  return km_launch_kernel(
      queue, copy_clamped,
      (unsigned)km_ceil_div(copy.rows * copy.cols.value, BLOCK_SIZE * WORD_BYTES), BLOCK_SIZE, 0,
      copy);
}

KmStatus launch_extract(KmQueue *queue, const KmCompressedMatrix *dst,
                        const KmCompressedMatrix *src, int64_t row, int64_t col) {
  KM_TRY(km_queue_check_not_recording(queue, "extracting codes"));
  uint8_t *to = static_cast<uint8_t *>(dst->data);
  const uint8_t *from = static_cast<const uint8_t *>(src->data);
  if (src->codec != KM_CODEC_CM) {
    const int size = km_get_code_bytes(src->codec);
    return launch_clamped_copy(queue, {to, from, dst->rows, src->rows, src->cols * size, row,
                                       col * size, km_make_divisor(dst->cols * size)});
  }
  KM_TRY(launch_clamped_copy(queue, {to, from, dst->cols, src->cols, KM_ANCHOR_BYTES, col, 0,
                                     km_make_divisor(KM_ANCHOR_BYTES)}));
  return launch_clamped_copy(
      queue, {to + dst->cols * KM_ANCHOR_BYTES, from + src->cols * KM_ANCHOR_BYTES, dst->cols,
              src->cols, src->rows, col, row, km_make_divisor(dst->rows)});
}

}  // namespace

extern "C" KmStatus km_gpu_run_decode(KmQueue *queue, const KmCodecArgs *args) {
  return launch_decode(queue, FloatView(&args->matrix), &args->codes, args->row, args->col);
}

extern "C" KmStatus km_gpu_run_quantize(KmQueue *queue, const KmCodecArgs *args) {
  const FloatView src(&args->matrix);
  const KmCompressedMatrix *dst = &args->codes;
  const auto kernel =
      km_get_code_bytes(dst->codec) == 1 ? quantize_elements<uint8_t> : quantize_elements<uint16_t>;
  return km_launch_kernel(queue, kernel, count_blocks(src), BLOCK_SIZE, 0, dst->data, src,
                          km_make_quantizer(dst, args->saturate));
}

extern "C" KmStatus km_gpu_run_encode(KmQueue *queue, const KmCodecArgs *args) {
  const FloatView src(&args->matrix);
  const KmCompressedMatrix *dst = &args->codes;
  const auto kernel =
      km_get_code_bytes(dst->codec) == 1 ? encode_elements<uint8_t> : encode_elements<uint16_t>;
  return km_launch_kernel(queue, kernel, count_blocks(src), BLOCK_SIZE, 0, dst->data, src, dst->min,
                          dst->range);
}

extern "C" KmStatus km_gpu_run_extract_codes(KmQueue *queue, const KmExtractCodesArgs *args) {
  return launch_extract(queue, &args->dst, &args->src, args->row, args->col);
}

/* A GPU declines these two, and the front end composes them from reductions and a transposition. */
extern "C" KmStatus km_gpu_run_fit_range(KmQueue *, const KmOptionalCodecArgs *) { return KM_OK; }
extern "C" KmStatus km_gpu_run_decode_transposed(KmQueue *, const KmOptionalCodecArgs *) {
  return KM_OK;
}
