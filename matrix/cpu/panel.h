/* Transposition. A panel is a transposed block of rows: column c starts at element c * pitch, and
 * is padded to full registers. */
#ifndef KM_MATRIX_CPU_PANEL_H
#define KM_MATRIX_CPU_PANEL_H

#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"

typedef Real Quad __attribute__((vector_size(16), aligned(sizeof(Real)), may_alias));

/* Quad q of the result starts at src[rows[q * QUAD]]. */
KM_INLINE Lanes load_quads(const Real *src, const int64_t *rows) {
#define AT(q) (*(const Quad *)(src + rows[(q) * QUAD]))
#if LANE_BYTES == 64
  __m512 x = _mm512_castps128_ps512((__m128)AT(0));
  x = _mm512_insertf32x4(x, (__m128)AT(1), 1);
  x = _mm512_insertf32x4(x, (__m128)AT(2), 2);
  return (Lanes)_mm512_insertf32x4(x, (__m128)AT(3), 3);
#elif LANE_BYTES == 32
  return (Lanes)_mm256_set_m128((__m128)AT(1), (__m128)AT(0));
#else
  return AT(0);
#endif
#undef AT
}

/* Lanes past the last row repeat it. */
void VARIANT(km_load_panel)(Real *panel, int64_t pitch, const Real *src, int64_t stride,
                            int64_t rows, int64_t cols);
void VARIANT(km_store_panel)(Real *dst, int64_t stride, int64_t rows, int64_t cols,
                             const Real *panel, int64_t pitch);

/* dst(c, r) = src(r, c), where src is rows x cols. No other element is accessed. */
void VARIANT(km_transpose_block)(Real *dst, int64_t dst_stride, const Real *src, int64_t src_stride,
                                 int64_t rows, int64_t cols);

#endif
