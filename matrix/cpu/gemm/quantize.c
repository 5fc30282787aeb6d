/* Quantizes the weights and the inputs of an int8 layer. */
#include "matrix/formulas/quantize.h"

#include "matrix/cpu/gemm/integer_lanes.h"
#include "matrix/cpu/gemm/packing.h"
#include "matrix/formulas/convert.h"

#if KM_BITS == 32

/* Returns `count` elements of row r from column c, at most MAX_CHUNK_K, followed by zeros up to a
 * multiple of INPUT_ALIGNMENT. */
static const float *load_segment(float *buffer, const KmDense *m, int64_t r, int64_t c,
                                 int64_t count) {
  if (m->dtype == KM_F32 && count % INPUT_ALIGNMENT == 0)
    return (const float *)m->data + r * m->stride + c;
  memset(buffer + (count - 1) / INPUT_ALIGNMENT * INPUT_ALIGNMENT, 0,
         INPUT_ALIGNMENT * sizeof *buffer);
  km_load_elements(buffer, m->data, m->dtype, r * m->stride + c, count);
  return buffer;
}

/* `count` is a multiple of INPUT_ALIGNMENT. */
KM_INLINE int32_t find_max_magnitude_bits(const float *x, int64_t count) {
  int32_t max_bits = 0;
  for (int64_t i = 0; i < (count & -INPUT_ALIGNMENT); i++) {
    const int32_t bits = km_get_magnitude_bits(x[i]);
    max_bits = bits > max_bits ? bits : max_bits;
  }
  return max_bits;
}

/* `count` is a multiple of INPUT_ALIGNMENT. If the scale is NaN, the integers are arbitrary. */
KM_INLINE InputSegment quantize_input_segment(char *restrict dst, const float *restrict x,
                                              int64_t count, int element_bytes) {
  /* Adding this rounds a float to an integer, and leaves the integer in its low bits. */
  constexpr float ROUNDING_OFFSET = 0x1.8p23f;
  const int32_t max_bits = find_max_magnitude_bits(x, count);
  /* The int16 scale is a power of 2, which leaves short significands exact. */
  const KmQuantizer quantizer = element_bytes == 1 ? km_make_quantizer(max_bits, KM_INT8_MAX_LEVEL)
                                                   : km_make_quantizer(max_bits & 0x7f800000, 8192);
  /* No rounding mode then gives 128. */
  const float factor = quantizer.factor * (element_bytes == 1 ? 1 - 0x1p-21f : 1);
  uint32_t sum = 0;
  for (int64_t i = 0; i < (count & -INPUT_ALIGNMENT); i++) {
    const uint32_t bits = km_get_float_bits(x[i] * factor + ROUNDING_OFFSET);
    sum += bits;
    if (element_bytes == 1) {
      ((uint8_t *)dst)[i] = (uint8_t)bits;
    } else {
      ((uint16_t *)dst)[i] = (uint16_t)bits;
    }
  }
  sum -= (uint32_t)count * km_get_float_bits(ROUNDING_OFFSET);
  return (InputSegment){quantizer.scale, -(WEIGHT_OFFSET * sum)};
}

/* Puts each four int16 in the order 0, 2, 1, 3. Returns the sum of the products of the first and
 * the second, and of the third and the fourth. */
static uint32_t interleave_levels(char *levels, int64_t count) {
  typedef uint64_t Quads __attribute__((vector_size(LANE_BYTES)));
  Words sums = {};
  for (const char *end = levels + 2 * count; levels < end; levels += LANE_BYTES) {
    const Words words = load_words(levels);
    const Quads difference = ((Quads)words ^ (Quads)words >> 16) & 0xffff0000;
    store_words(levels, words ^ (Words)(difference | difference << 16));
    sums += multiply_int16_pairs(words, words >> 16);
  }
  uint32_t sum = 0;
  for (int l = 0; l < LANES; l++) sum += sums[l];
  return sum;
}

typedef struct InputTask {
  const QuantizedInputs *dst;
  const KmDense *a;
} InputTask;

static void quantize_row_range(const void *context, int64_t begin, int64_t end) {
  const QuantizedInputs *dst = ((const InputTask *)context)->dst;
  const KmDense *a = ((const InputTask *)context)->a;
  alignas(64) float buffer[MAX_CHUNK_K];
  for (int64_t r = begin; r < end; r++) {
    InputSegment *segment = dst->segments + r * dst->segments_stride;
    for (int64_t k = 0; k < a->cols; k += dst->segment_k, segment++) {
      const int64_t count = km_min(dst->segment_k, a->cols - k);
      const int64_t padded_count = (count + INPUT_ALIGNMENT - 1) & -INPUT_ALIGNMENT;
      const float *x = load_segment(buffer, a, r, k, count);
      char *levels = dst->data + r * dst->stride + k * dst->element_bytes;
      if (dst->element_bytes == 1) {
        *segment = quantize_input_segment(levels, x, padded_count, 1);
        continue;
      }
      *segment = quantize_input_segment(levels, x, padded_count, 2);
      const uint32_t adjacent_products = interleave_levels(levels, padded_count);
      if (dst->weights_format == PANEL_INT16) segment->initial_sum -= adjacent_products;
    }
  }
}

void VARIANT(km_quantize_inputs)(const QuantizedInputs *dst, const KmDense *a) {
  km_parallel_for(a->rows, 3 * a->rows * a->cols, quantize_row_range, &(InputTask){dst, a});
}

static KmQuantizer make_block_quantizer(const KmDense *w, int64_t r, int64_t begin, int64_t end) {
  int32_t max_bits = 0;
  for (int64_t c = begin; c < end; c += MAX_CHUNK_K) {
    alignas(64) float buffer[MAX_CHUNK_K];
    const int64_t count = km_min(MAX_CHUNK_K, end - c);
    const int32_t bits = find_max_magnitude_bits(load_segment(buffer, w, r, c, count),
                                                 km_round_up(count, INPUT_ALIGNMENT));
    max_bits = bits > max_bits ? bits : max_bits;
  }
  return km_make_quantizer(max_bits, KM_INT8_MAX_LEVEL);
}

/* Writes one column of a segment, which starts at `dst`. */
static void quantize_weight_segment(char *dst, const float *x, int64_t count,
                                    KmQuantizer quantizer) {
  uint8_t levels[MAX_CHUNK_K];
  const int64_t padded_count = km_round_up(count, INPUT_ALIGNMENT);
  for (int64_t i = 0; i < padded_count; i++) {
    /* Rounding toward an infinity can exceed the range. */
    const int32_t level = km_quantize(x[i], quantizer.factor);
    levels[i] = (uint8_t)((level > 127 ? 127 : level < -127 ? -127 : level) + WEIGHT_OFFSET);
  }
  memcpy(dst, &quantizer.scale, sizeof quantizer.scale);
  for (int64_t i = 0; i < count; i += 4) memcpy(dst + (1 + i / 4) * PANEL_ROW_BYTES, levels + i, 4);
}

void VARIANT(km_quantize_panel)(const KmPackWeightsArgs *args, const PanelLayout *layout,
                                int64_t panel) {
  const KmDense *w = args->weights;
  const int64_t tap_k = layout->tap_k, segment_k = layout->segment_k, block_size = args->block_size;
  for (int column = 0; column < PANEL_COLS; column++) {
    const int64_t r = km_min(panel * PANEL_COLS + column, w->rows - 1);
    KmQuantizer quantizer = block_size ? (KmQuantizer){} : make_block_quantizer(w, r, 0, w->cols);
    for (int tap = 0; tap < args->tap_count; tap++) {
      char *dst = nullptr;
      for (int64_t k = 0; k < tap_k; k += segment_k) {
        const int64_t c = tap * tap_k + k, count = km_min(segment_k, tap_k - k);
        if (block_size && k % block_size == 0)
          quantizer = make_block_quantizer(w, r, c, c + km_min(block_size, tap_k - k));
        if (k % layout->chunk_k == 0)
          dst = (char *)args->packed->data + get_panel_offset(layout, tap, k, panel) + 4 * column;
        alignas(64) float buffer[MAX_CHUNK_K];
        quantize_weight_segment(dst, load_segment(buffer, w, r, c, count), count, quantizer);
        dst += get_panel_bytes(PANEL_INT8, segment_k, count);
      }
    }
  }
}

#endif
