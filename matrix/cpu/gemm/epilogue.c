#ifndef __clang__
/* Interleaves the independent registers in activate_row. */
#pragma GCC optimize("schedule-insns")
#endif

#include "matrix/cpu/gemm/epilogue.h"

#include "matrix/formulas/epilogue.h"

/* The values of absent operands, so that one loop handles every combination. */
static const Real zeros[MAX_TILE_COLS];
static const Real ones[MAX_TILE_COLS] = {[0 ... MAX_TILE_COLS - 1] = 1};

static bool has_real_dtype(const KmDense *d) { return KM_BITS == 64 || d->dtype == REAL_DTYPE; }

/* The tile's columns of row r of `operand`. */
static inline const Real *load_row(const TileEpilogue *tile, const KmDense *operand, int64_t r,
                                   Real *buffer, const Real *default_values) {
  if (!operand) return default_values;
  const int64_t offset = r * operand->stride + tile->first_col;
  if (has_real_dtype(operand)) return (const Real *)operand->data + offset;
  km_load_elements(buffer, operand->data, operand->dtype, offset, tile->cols);
  return buffer;
}

[[gnu::noinline]] static void store_row(const TileEpilogue *tile, const KmDense *operand, int64_t r,
                                        const Real *src) {
  km_store_elements(operand->data, KM_BITS == 64 ? REAL_DTYPE : operand->dtype,
                    r * operand->stride + tile->first_col, src, tile->cols);
}

void VARIANT(km_load_tile_epilogue)(TileEpilogue *tile, const KmDense *dst,
                                    const KmEpilogue *epilogue, Real alpha, int64_t first_col,
                                    int64_t cols) {
  tile->dst = dst, tile->epilogue = epilogue, tile->alpha = alpha;
  tile->first_col = first_col, tile->cols = cols;
  tile->bias = load_row(tile, epilogue->bias, 0, tile->buffers[0], zeros);
  tile->scale = load_row(tile, epilogue->scale, 0, tile->buffers[1], ones);
  tile->shift = load_row(tile, epilogue->shift, 0, tile->buffers[2], zeros);
}

KM_INLINE void activate_row(Real *dst, const Real *sums, const TileEpilogue *tile,
                            KmActivation activation) {
  const Real *bias = tile->bias, alpha = tile->alpha;
  const int64_t cols = tile->cols;
  int64_t first = 0;
  /* The formulas are long chains of dependent instructions, so several are interleaved. */
  for (; KM_BITS == 32 && first + 4 * LANES <= cols; first += 4 * LANES) {
    Real x[4 * LANES];
#pragma omp simd simdlen(4 * LANES)
    for (int i = 0; i < 4 * LANES; i++)
      x[i] = km_apply_activation(activation, alpha * sums[first + i] + bias[first + i]);
    memcpy(dst + first, x, sizeof x);
  }
#pragma omp simd
  for (int64_t c = first; c < cols; c++)
    dst[c] = km_apply_activation(activation, alpha * sums[c] + bias[c]);
}

#define X(enumerator, formula)                                                                \
  static void activate_row_##formula(Real *dst, const Real *sums, const TileEpilogue *tile) { \
    activate_row(dst, sums, tile, enumerator);                                                \
  }
X(KM_IDENTITY, identity)
KM_ACTIVATIONS(X)
#undef X

static typeof(activate_row_identity) *const row_activations[] = {
#define X(enumerator, formula) [enumerator] = activate_row_##formula,
    X(KM_IDENTITY, identity) KM_ACTIVATIONS(X)
#undef X
};

void VARIANT(km_apply_tile_epilogue)(const TileEpilogue *tile, int64_t first_row, int64_t rows,
                                     const Real *sums, int64_t sums_stride) {
  const KmDense *dst = tile->dst;
  const KmEpilogue *epilogue = tile->epilogue;
  const bool has_post_activation = epilogue->scale || epilogue->shift || epilogue->residual;
  const Real residual_scale = epilogue->residual ? (Real)epilogue->residual_scale : 0;
  const int64_t cols = tile->cols;
  alignas(64) Real row_buffer[MAX_TILE_COLS], residual_buffer[MAX_TILE_COLS];
  for (int64_t r = first_row; r < first_row + rows; r++, sums += sums_stride) {
    Real *result =
        has_real_dtype(dst) ? (Real *)dst->data + r * dst->stride + tile->first_col : row_buffer;
    Real *activated = has_post_activation ? row_buffer : result;
    row_activations[epilogue->activation](activated, sums, tile);
    if (epilogue->activated) store_row(tile, epilogue->activated, r, activated);
    if (has_post_activation) {
      const Real *scale = tile->scale, *shift = tile->shift;
      const Real *residual = load_row(tile, epilogue->residual, r, residual_buffer, zeros);
#pragma omp simd
      for (int64_t c = 0; c < cols; c++) {
        result[c] =
            km_apply_post_activation(activated[c], scale[c], shift[c], residual_scale, residual[c]);
      }
    }
    if (result == row_buffer) store_row(tile, dst, r, result);
  }
}

constexpr int TILE_ROWS = 4;

static void apply_tile_range(const void *context, int64_t begin, int64_t end) {
  const KmEpilogueArgs *args = context;
  const KmDense *dst = args->dst, *sums = args->sums;
  const int64_t col_tile_count = km_ceil_div(dst->cols, MAX_TILE_COLS);
  for (int64_t i = begin; i < end; i++) {
    const int64_t r = i / col_tile_count * TILE_ROWS, c = i % col_tile_count * MAX_TILE_COLS;
    TileEpilogue tile;
    VARIANT(km_load_tile_epilogue)(&tile, dst, args->epilogue, 1, c,
                                   km_min(MAX_TILE_COLS, dst->cols - c));
    VARIANT(km_apply_tile_epilogue)(&tile, r, km_min(TILE_ROWS, dst->rows - r),
                                    (const Real *)sums->data + r * sums->stride + c, sums->stride);
  }
}

KmStatus VARIANT(km_run_epilogue)(const KmEpilogueArgs *args) {
  const KmDense *dst = args->dst;
  km_parallel_for(km_ceil_div(dst->rows, TILE_ROWS) * km_ceil_div(dst->cols, MAX_TILE_COLS),
                  2 * dst->rows * dst->cols, apply_tile_range, args);
  return KM_OK;
}
