#include "matrix/cpu/codec/kernels.h"

#include <string.h>

#include "matrix/cpu/codec/cm.h"
#include "matrix/cpu/panel.h"

typedef void (*RunFn)(const KmCodecContext *args, Real *values, void *codes, int64_t count);

/* Rows that are contiguous in both operands are processed as one run. */
KM_INLINE void for_each_run(const KmCodecContext *args, int64_t begin, int64_t end,
                            RunFn process_run) {
  const KmDense *d = args->dense;
  const KmCompressedMatrix *c = args->codes;
  const int64_t rows = km_is_packed(d) && d->cols == c->cols ? end - begin : 1;
  for (int64_t r = begin; r < end; r += rows) {
    const int64_t first = (args->row + r) * c->cols + args->col;
    process_run(args, get_row(d, r), (char *)c->data + first * km_get_code_bytes(c->codec),
                rows * d->cols);
  }
}

KM_INLINE void decode_run(const KmCodecContext *args, Real *restrict values, void *restrict codes,
                          int64_t count) {
  const KmCodec codec = args->codes->codec;
  const float base = args->codes->min, scale = args->scale;
  if (codec == KM_CODEC_I8) {
    for (int64_t i = 0; i < count; i++)
      values[i] = km_decode_linear(((int8_t *)codes)[i], base, scale);
  } else if (codec == KM_CODEC_I16) {
    for (int64_t i = 0; i < count; i++)
      values[i] = km_decode_linear(((int16_t *)codes)[i], base, scale);
  } else if (km_get_code_bytes(codec) == 1) {
    for (int64_t i = 0; i < count; i++)
      values[i] = km_decode_linear(((uint8_t *)codes)[i], base, scale);
  } else {
    for (int64_t i = 0; i < count; i++)
      values[i] = km_decode_linear(((uint16_t *)codes)[i], base, scale);
  }
}

KM_INLINE void encode_run(const KmCodecContext *args, Real *restrict values, void *restrict codes,
                          int64_t count) {
  const float min = args->codes->min, range = args->codes->range;
  if (args->codes->codec == KM_CODEC_CM3) {
    for (int64_t i = 0; i < count; i++)
      ((uint8_t *)codes)[i] = km_encode_linear(values[i], min, range, 255);
  } else {
    for (int64_t i = 0; i < count; i++)
      ((uint16_t *)codes)[i] = km_encode_linear(values[i], min, range, 65535);
  }
}

KM_INLINE void quantize_run(const KmCodecContext *args, Real *restrict values, void *restrict codes,
                            int64_t count) {
  const KmQuantizer quantizer = km_make_quantizer(args->codes, args->saturate);
  if (km_get_code_bytes(args->codes->codec) == 1) {
    for (int64_t i = 0; i < count; i++) ((uint8_t *)codes)[i] = km_quantize(values[i], quantizer);
  } else {
    for (int64_t i = 0; i < count; i++) ((uint16_t *)codes)[i] = km_quantize(values[i], quantizer);
  }
}

/* Gathers the codes of a column, so that they can be decoded as a contiguous run. */
static void decode_column(const KmCodecContext *args, int64_t begin, int64_t end) {
  constexpr int RUN_LENGTH = 256;
  const KmCompressedMatrix *c = args->codes;
  const int64_t pitch = c->cols;
  uint16_t gathered[RUN_LENGTH];
  for (int64_t r = begin; r < end; r += RUN_LENGTH) {
    const int64_t count = km_min(RUN_LENGTH, end - r), first = (args->row + r) * pitch + args->col;
    const uint8_t *bytes = c->data;
    const uint16_t *words = c->data;
    if (km_get_code_bytes(c->codec) == 1) {
      for (int64_t i = 0; i < count; i++) ((uint8_t *)gathered)[i] = bytes[first + i * pitch];
    } else {
      for (int64_t i = 0; i < count; i++) gathered[i] = words[first + i * pitch];
    }
    decode_run(args, get_row(args->dense, r), gathered, count);
  }
}

static void decode_linear(const void *context, int64_t begin, int64_t end) {
  KmCodecContext args = *(const KmCodecContext *)context;
  args.scale = km_get_code_scale(args.codes);
  if (args.dense->cols == 1 && km_is_packed(args.dense)) {
    decode_column(&args, begin, end);
  } else {
    for_each_run(&args, begin, end, decode_run);
  }
}
static void encode_linear(const void *args, int64_t begin, int64_t end) {
  for_each_run(args, begin, end, encode_run);
}
static void quantize_rows(const void *args, int64_t begin, int64_t end) {
  for_each_run(args, begin, end, quantize_run);
}

/* Decodes into a tile that stays in the cache, and transposes the tile into the output. */
static void decode_transposed(const void *context, int64_t begin, int64_t end) {
  const KmCodecContext *args = context;
  const KmCompressedMatrix *c = args->codes;
  const KmCodecTiling tiling = km_get_codec_tiling(c);
  alignas(64) Real tile[KM_CODEC_TILE_SIZE];
  for (int64_t i = begin; i < end; i++) {
    const int64_t row = i % tiling.row_tile_count * tiling.height,
                  col = i / tiling.row_tile_count * tiling.width;
    const int64_t rows = km_min(tiling.height, c->rows - row),
                  cols = km_min(tiling.width, c->cols - col);
    const KmCodecContext tile_context = {&(KmDense){tile, rows, cols, cols, REAL_DTYPE}, c, row,
                                         col};
    if (c->codec != KM_CODEC_CM) {
      decode_linear(&tile_context, 0, rows);
    } else if (rows < KM_MIN_LONG_CM_ROWS) {
      VARIANT(km_decode_short_cm)(&tile_context, 0, cols);
    } else {
      VARIANT(km_decode_cm)(&tile_context, 0, rows);
    }
    VARIANT(km_transpose_block)(get_row(args->dense, col) + row, args->dense->stride, tile, cols,
                                rows, cols);
  }
}

/* Maps the bits of a float to an integer with the same order, with NaN beyond the infinities. It is
 * its own inverse. */
KM_INLINE int32_t flip_order_bits(int32_t bits) { return bits ^ (bits >> 31 & INT32_MAX); }

static bool find_min_max(const KmDense *m, float *min_value, float *max_value) {
  const int64_t rows = km_is_packed(m) ? 1 : m->rows, count = m->rows / rows * m->cols;
  int32_t low = INT32_MAX, high = INT32_MIN;
  for (int64_t r = 0; r < rows; r++) {
    const Real *values = get_row(m, r);
    for (int64_t i = 0; i < count; i++) {
      const float value = (float)values[i];
      int32_t bits;
      memcpy(&bits, &value, sizeof bits);
      low = flip_order_bits(bits) < low ? flip_order_bits(bits) : low;
      high = flip_order_bits(bits) > high ? flip_order_bits(bits) : high;
    }
  }
  memcpy(min_value, &(int32_t){flip_order_bits(low)}, sizeof *min_value);
  memcpy(max_value, &(int32_t){flip_order_bits(high)}, sizeof *max_value);
  return isfinite(*min_value) && isfinite(*max_value);
}

static int64_t find_first(const KmDense *m, float value, float *found) {
  for (int64_t r = 0; r < m->rows; r++) {
    for (int64_t c = 0; c < m->cols; c++) {
      *found = (float)get_row(m, r)[c];
      if (*found == value || !isfinite(*found)) return r * m->cols + c;
    }
  }
  return -1;
}

const KmCodecKernels VARIANT(km_codec_kernels) = {decode_linear,
                                                  VARIANT(km_decode_cm),
                                                  encode_linear,
                                                  quantize_rows,
                                                  VARIANT(km_encode_cm),
                                                  VARIANT(km_decode_short_cm),
                                                  VARIANT(km_encode_short_cm),
                                                  decode_transposed,
                                                  find_min_max,
                                                  find_first};
