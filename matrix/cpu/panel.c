/* Rows are read and written a quad at a time, so no shuffle has to cross quads. The last quad of a
 * row may overlap the one before. */
#include "matrix/cpu/panel.h"

KM_INLINE void store_quad(Real *dst, Lanes x, int q) {
#if LANE_BYTES == 64
  const __m512 all = (__m512)x;
  *(Quad *)dst = (Quad)(q == 0   ? _mm512_castps512_ps128(all)
                        : q == 1 ? _mm512_extractf32x4_ps(all, 1)
                        : q == 2 ? _mm512_extractf32x4_ps(all, 2)
                                 : _mm512_extractf32x4_ps(all, 3));
#elif LANE_BYTES == 32
  *(Quad *)dst =
      (Quad)(q ? _mm256_extractf128_ps((__m256)x, 1) : _mm256_castps256_ps128((__m256)x));
#else
  (void)q;
  *(Quad *)dst = x;
#endif
}

/* Moves `block_count` blocks of LANES rows, of which the first `rows` in each block exist. */
KM_INLINE void move_row_blocks(bool is_store, Real *panel, int64_t pitch, Real *matrix,
                               int64_t stride, int64_t block_count, int rows, int64_t cols) {
  int64_t starts[LANES];
#pragma GCC unroll 16
  for (int r = 0; r < LANES; r++) starts[r] = km_min(r, rows - 1) * stride;
  for (; block_count > 0; block_count--, panel += LANES, matrix += LANES * stride) {
    for (int64_t start = 0; start < cols; start += QUAD) {
      const int64_t c = km_min(start, cols - QUAD);
      Lanes x[QUAD];
#pragma GCC unroll 4
      for (int i = 0; i < QUAD; i++)
        x[i] = is_store ? lanes_load(panel + (c + i) * pitch, LANES)
                        : load_quads(matrix + c, starts + i);
      lanes_transpose_quads(x);
      if (is_store) {
        /* In reverse order, so that the lane of the last row is written after the lanes that repeat
         * it. */
#pragma GCC unroll 16
        for (int r = LANES - 1; r >= 0; r--)
          store_quad(matrix + c + starts[r], x[r % QUAD], r / QUAD);
      } else {
#pragma GCC unroll 4
        for (int i = 0; i < QUAD; i++) lanes_store(panel + (c + i) * pitch, x[i], LANES);
      }
    }
  }
}

/* With a constant width, the compiler vectorises this for contiguous rows. */
KM_INLINE void move_elements(bool is_store, Real *restrict panel, int64_t pitch,
                             Real *restrict matrix, int64_t stride, int64_t rows, int cols) {
#pragma omp simd
  for (int64_t r = 0; r < rows; r++) {
    for (int c = 0; c < cols; c++) {
      if (is_store) {
        matrix[r * stride + c] = panel[c * pitch + r];
      } else {
        panel[c * pitch + r] = matrix[r * stride + c];
      }
    }
  }
}

KM_INLINE void move_panel(bool is_store, Real *panel, int64_t pitch, Real *matrix, int64_t stride,
                          int64_t rows, int64_t cols) {
  const int64_t full_rows = rows & -LANES;
  if (cols >= QUAD) {
    if (full_rows)
      move_row_blocks(is_store, panel, pitch, matrix, stride, full_rows / LANES, LANES, cols);
    if (rows > full_rows)
      move_row_blocks(is_store, panel + full_rows, pitch, matrix + full_rows * stride, stride, 1,
                      rows - full_rows, cols);
    return;
  }
  if (cols == 2 && stride == 2) {
    move_elements(is_store, panel, pitch, matrix, 2, rows, 2);
  } else if (cols == 3 && stride == 3) {
    move_elements(is_store, panel, pitch, matrix, 3, rows, 3);
  } else {
    for (int64_t c = 0; c < cols; c++)
      move_elements(is_store, panel + c * pitch, pitch, matrix + c, stride, rows, 1);
  }
  for (int64_t c = 0; !is_store && c < cols; c++) {
    for (int64_t r = rows; r % LANES; r++) panel[c * pitch + r] = matrix[(rows - 1) * stride + c];
  }
}

void VARIANT(km_load_panel)(Real *panel, int64_t pitch, const Real *src, int64_t stride,
                            int64_t rows, int64_t cols) {
  move_panel(false, panel, pitch, (Real *)src, stride, rows, cols);
}

void VARIANT(km_store_panel)(Real *dst, int64_t stride, int64_t rows, int64_t cols,
                             const Real *panel, int64_t pitch) {
  move_panel(true, (Real *)panel, pitch, dst, stride, rows, cols);
}

/* The operand whose rows fill a register serves as the panel. The last register of a row may
 * overlap the preceding one. */
void VARIANT(km_transpose_block)(Real *dst, int64_t dst_stride, const Real *src, int64_t src_stride,
                                 int64_t rows, int64_t cols) {
  constexpr int MAX_OUTPUT_ROWS = 8; /* rows of dst written at once; more would evict each other */
  if (rows >= LANES) {
    for (int64_t c = 0, width; c < cols; c += width) {
      width = cols - c < MAX_OUTPUT_ROWS + QUAD ? cols - c : MAX_OUTPUT_ROWS;
      Real *dst_row = dst + c * dst_stride;
      const Real *top = src + c, *last = top + (rows - LANES) * src_stride;
      VARIANT(km_load_panel)(dst_row, dst_stride, top, src_stride, rows & -LANES, width);
      if (rows % LANES == 0) continue;
      VARIANT(km_load_panel)(dst_row + rows - LANES, dst_stride, last, src_stride, LANES, width);
    }
  } else if (cols >= LANES) {
    const int64_t c = cols - LANES;
    VARIANT(km_store_panel)(dst, dst_stride, cols & -LANES, rows, src, src_stride);
    if (cols % LANES)
      VARIANT(km_store_panel)(dst + c * dst_stride, dst_stride, LANES, rows, src + c, src_stride);
  } else {
    for (int64_t c = 0; c < cols; c++) {
      for (int r = 0; r < rows; r++) dst[c * dst_stride + r] = src[r * src_stride + c];
    }
  }
}
