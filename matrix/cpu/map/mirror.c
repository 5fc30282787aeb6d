/* Mirrors on the CPU: each tile below the diagonal is handled together with its opposite. */
#include "matrix/formulas/mirror.h"

#include <string.h>

#include "matrix/cpu/variants.h"

/* A tile fits in the cache. It consists of squares with one register per row, which are transposed
 * in registers. */
#if defined(__AVX2__)
#define ROW_BYTES 32
#else
#define ROW_BYTES 16
#endif
constexpr int TILE_SIDE = 64;
constexpr int SQUARE_SIDE = ROW_BYTES / sizeof(Real);

typedef Real Row __attribute__((vector_size(ROW_BYTES), aligned(sizeof(Real)), may_alias));

/* Shuffle indexes that interleave half of the lanes of two rows, starting at lane i. */
#if ROW_BYTES * 8 / KM_BITS == 2
#define INTERLEAVE(i) (i), (i) + 2
#elif ROW_BYTES * 8 / KM_BITS == 4
#define INTERLEAVE(i) (i), (i) + 4, (i) + 1, (i) + 5
#else
#define INTERLEAVE(i) (i), (i) + 8, (i) + 1, (i) + 9, (i) + 2, (i) + 10, (i) + 3, (i) + 11
#endif

/* log2(SIDE) perfect shuffles of the elements are a transpose. */
KM_FORMULA void load_transposed(Row *rows, const Real *src, int64_t stride) {
#pragma GCC unroll 8
  for (int i = 0; i < SQUARE_SIDE; i++) rows[i] = *(const Row *)(src + i * stride);
#pragma GCC unroll 3
  for (int pass = 1; pass < SQUARE_SIDE; pass *= 2) {
    Row next[SQUARE_SIDE];
#pragma GCC unroll 8
    for (int i = 0; i < SQUARE_SIDE / 2; i++) {
      next[2 * i] = __builtin_shufflevector(rows[i], rows[i + SQUARE_SIDE / 2], INTERLEAVE(0));
      next[2 * i + 1] =
          __builtin_shufflevector(rows[i], rows[i + SQUARE_SIDE / 2], INTERLEAVE(SQUARE_SIDE / 2));
    }
#pragma GCC unroll 8
    for (int i = 0; i < SQUARE_SIDE; i++) rows[i] = next[i];
  }
}

KM_FORMULA void store_square(KmMirror mode, Real *dst, int64_t stride, const Row *opposite,
                             Real alpha) {
#pragma GCC unroll 8
  for (int i = 0; i < SQUARE_SIDE; i++) {
    Row *row = (Row *)(dst + i * stride);
    if (mode == KM_MIRROR_ADD) {
      *row += alpha * opposite[i];
    } else {
      *row = opposite[i];
    }
  }
}

KM_FORMULA void mirror_squares(KmMirror mode, Real *lower, Real *upper, int64_t stride,
                               Real alpha) {
  Row from_lower[SQUARE_SIDE], from_upper[SQUARE_SIDE];
  load_transposed(from_lower, lower, stride);
  load_transposed(from_upper, upper, stride);
  if (mirror_writes(mode, true)) store_square(mode, upper, stride, from_lower, alpha);
  if (mirror_writes(mode, false)) store_square(mode, lower, stride, from_upper, alpha);
}

/* Mirrors the square at (r0, c0), which the diagonal or the last row crosses. */
KM_FORMULA void mirror_elements(KmMirror mode, const KmDense *m, int64_t r0, int64_t c0,
                                Real alpha) {
  for (int64_t r = r0; r < km_min(r0 + SQUARE_SIDE, m->rows); r++) {
    for (int64_t c = c0; c < km_min(c0 + SQUARE_SIDE, r + 1); c++) {
      Real *lower = get_row(m, r) + c, *upper = get_row(m, c) + r;
      const Real below = *lower, above = *upper;
      if (mirror_writes(mode, true)) *upper = get_mirrored_value(mode, above, below, alpha);
      if (mirror_writes(mode, false)) *lower = get_mirrored_value(mode, below, above, alpha);
    }
  }
}

KM_FORMULA void mirror_tile_pair(KmMirror mode, const KmDense m, MirrorTile tile, Real alpha) {
  for (int64_t r = tile.row * TILE_SIDE; r < km_min((tile.row + 1) * TILE_SIDE, m.rows);
       r += SQUARE_SIDE) {
    for (int64_t c = tile.col * TILE_SIDE; c < km_min((tile.col + 1) * TILE_SIDE, r + 1);
         c += SQUARE_SIDE) {
      if (c < r && r + SQUARE_SIDE <= m.rows) {
        mirror_squares(mode, get_row(&m, r) + c, get_row(&m, c) + r, m.stride, alpha);
      } else {
        mirror_elements(mode, &m, r, c, alpha);
      }
    }
  }
}

static void mirror_range(const void *context, int64_t begin, int64_t end) {
  const KmMirrorArgs *args = context;
  const int64_t count = km_ceil_div(args->matrix.rows, TILE_SIDE);
  for (int64_t i = begin; i < end; i++) {
    const MirrorTile tile = get_mirror_tile(i / (count + 1), i % (count + 1), count);
    switch (args->mode) {
      case KM_MIRROR_SWAP: mirror_tile_pair(KM_MIRROR_SWAP, args->matrix, tile, 0); break;
      case KM_MIRROR_ADD:
        mirror_tile_pair(KM_MIRROR_ADD, args->matrix, tile, (Real)args->alpha);
        break;
      case KM_MIRROR_LOWER_TO_UPPER:
        mirror_tile_pair(KM_MIRROR_LOWER_TO_UPPER, args->matrix, tile, 0);
        break;
      default: mirror_tile_pair(KM_MIRROR_UPPER_TO_LOWER, args->matrix, tile, 0);
    }
  }
}

/* Rows alternate between the two ends, so that equal ranges contain equal work. */
static void zero_upper_triangle(const void *context, int64_t begin, int64_t end) {
  const KmDense *m = context;
  const int64_t rows = km_min(m->rows, m->cols);
  for (int64_t i = begin; i < end; i++) {
    const int64_t r = i % 2 ? rows - 1 - i / 2 : i / 2;
    memset(get_row(m, r) + r + 1, 0, (m->cols - r - 1) * sizeof(Real));
  }
}

KmStatus VARIANT(km_cpu_run_mirror)(const KmMirrorArgs *args) {
  const KmDense *m = &args->matrix;
  const int64_t rows = km_min(m->rows, m->cols);
  if (args->mode == KM_MIRROR_ZERO_UPPER) {
    km_parallel_for(rows, rows * m->cols / 2, zero_upper_triangle, m);
  } else {
    km_parallel_for(count_mirror_tiles(km_ceil_div(rows, TILE_SIDE)), rows * rows, mirror_range,
                    args);
  }
  return KM_OK;
}
