/* CM kernels for few rows, whose loops run across a block of columns. */
#include "matrix/cpu/codec/cm.h"

constexpr int BLOCK_COLS = 128;
typedef struct BlockKnots {
  float p0[BLOCK_COLS], p1[BLOCK_COLS], p2[BLOCK_COLS], p3[BLOCK_COLS];
} BlockKnots;

KM_INLINE void load_knots(BlockKnots *restrict block, const KmCompressedMatrix *c, int64_t first,
                          int cols) {
  const uint16_t *anchors = get_anchors(c, first);
  const float min = c->min, range = c->range;
  for (int64_t i = 0; i < cols; i++) {
    const KmKnots knots = km_decode_knots(anchors + i * KM_ANCHORS, min, range);
    block->p0[i] = knots.p0;
    block->p1[i] = knots.p1;
    block->p2[i] = knots.p2;
    block->p3[i] = knots.p3;
  }
}

KM_INLINE KmKnots get_knots(const BlockKnots *block, int i) {
  return (KmKnots){block->p0[i], block->p1[i], block->p2[i], block->p3[i]};
}

void VARIANT(km_decode_short_cm)(const void *context, int64_t begin, int64_t end) {
  const KmCodecContext *args = context;
  const int64_t pitch = args->codes->rows;
  BlockKnots knots;
  int codes[BLOCK_COLS];
  for (int64_t first = begin; first < end; first += BLOCK_COLS) {
    const int cols = (int)km_min(BLOCK_COLS, end - first);
    load_knots(&knots, args->codes, args->col + first, cols);
    for (int64_t r = 0; r < args->dense->rows; r++) {
      const uint8_t *bytes = get_column_codes(args->codes, args->col + first) + args->row + r;
      Real *values = get_row(args->dense, r) + first;
      for (int i = 0; i < cols; i++) codes[i] = bytes[i * pitch];
      for (int i = 0; i < cols; i++) values[i] = km_decode_byte(codes[i], get_knots(&knots, i));
    }
  }
}

KM_INLINE void order_rows(int16_t *restrict low, int16_t *restrict high, int cols) {
  for (int i = 0; i < cols; i++) {
    const int16_t a = low[i], b = high[i];
    low[i] = (int16_t)(a < b ? a : b);
    high[i] = (int16_t)(a < b ? b : a);
  }
}

/* Sorts every column's codes at once, by insertion. Missing rows count as code 0. */
static void choose_block_anchors(const KmCodecContext *args, int64_t first, int cols) {
  const int64_t rows = args->dense->rows;
  const float min = args->codes->min, range = args->codes->range;
  const int padded = (int)km_round_up(cols, 32);
  int16_t sorted[KM_MIN_LONG_CM_ROWS][BLOCK_COLS];
  for (int64_t r = 0; r < km_max(rows, KM_ANCHORS); r++) {
    for (int i = 0; i < padded; i++) sorted[r][i] = -CODE_BIAS;
    if (r >= rows) continue;
    const Real *values = get_row(args->dense, r) + first;
    for (int i = 0; i < cols; i++)
      sorted[r][i] = (int16_t)(km_encode_linear((float)values[i], min, range, 65535) - CODE_BIAS);
    for (int64_t k = r; k > 0; k--) order_rows(sorted[k - 1], sorted[k], padded);
  }
  const int16_t *selected[KM_ANCHORS] = {sorted[0], sorted[get_anchor_rank(1, rows)],
                                         sorted[get_anchor_rank(2, rows)],
                                         sorted[km_max(rows - 1, 3)]};
  uint16_t *anchors = get_anchors(args->codes, first);
  for (int64_t i = 0; i < cols; i++) {
    int previous = -1;
#pragma GCC unroll 4
    for (int k = 0; k < KM_ANCHORS; k++) {
      previous = separate_anchor(k, selected[k][i] + CODE_BIAS, previous);
      anchors[i * KM_ANCHORS + k] = (uint16_t)previous;
    }
  }
}

void VARIANT(km_encode_short_cm)(const void *context, int64_t begin, int64_t end) {
  const KmCodecContext *args = context;
  const int64_t rows = args->dense->rows;
  BlockKnots knots;
  int codes[BLOCK_COLS];
  for (int64_t first = begin; first < end; first += BLOCK_COLS) {
    const int cols = (int)km_min(BLOCK_COLS, end - first);
    choose_block_anchors(args, first, cols);
    load_knots(&knots, args->codes, first, cols);
    for (int64_t r = 0; r < rows; r++) {
      const Real *values = get_row(args->dense, r) + first;
      uint8_t *bytes = get_column_codes(args->codes, first) + r;
      for (int i = 0; i < cols; i++)
        codes[i] = km_encode_byte((float)values[i], get_knots(&knots, i));
      for (int i = 0; i < cols; i++) bytes[i * rows] = (uint8_t)codes[i];
    }
  }
}
