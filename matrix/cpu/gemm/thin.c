/* Products with one small dimension. OpenBLAS packs both operands, which costs more than it saves
 * at these shapes, and they divide poorly among threads. This kernel reads the left operand in
 * place. */
#include "matrix/core/allocation.h"
#include "matrix/core/gemm.h"
#include "matrix/cpu/gemm/tile.h"
#include "matrix/cpu/panel.h"

enum {
  MAX_TILE_ROWS = 96,
  TILE_COLS = 8 * PANEL_COLS,
  MIN_TILE_COUNT = 8, /* with fewer tiles, a long k is also divided into slices */
  MIN_SLICE_K = 512,
  MAX_UNPACKED_ROWS = 3 * MICRO_ROWS, /* up to this, the right operand is not worth packing */
};

/* The destination of one panel of sums. */
typedef struct PanelOutput {
  Real *data;
  int64_t stride;
  int cols;
  Real alpha, beta;
} PanelOutput;

KM_INLINE void store_sums(const PanelOutput *t, Real *dst, Lanes sum, int n) {
  sum *= t->alpha;
  lanes_store(dst, t->beta == 0 ? sum : sum + t->beta * lanes_load(dst, n), n);
}

KM_INLINE void multiply_rows(const PanelOutput *t, MicroOperands f, int64_t first, int rows) {
  Lanes sum[MICRO_ROWS][2];
  f.left += first * f.row_stride;
  multiply_micro_tile(sum, f, rows, false, nullptr);
  const PanelOutput output = *t;
#pragma GCC unroll 8
  for (int r = 0; r < rows; r++) {
    Real *dst = output.data + (first + r) * output.stride;
    if (output.cols >= LANES) store_sums(&output, dst, sum[r][0], LANES);
    if (output.cols == PANEL_COLS) {
      store_sums(&output, dst + LANES, sum[r][1], LANES);
    } else if (output.cols != LANES) {
      store_sums(&output, dst + (output.cols & LANES), output.cols > LANES ? sum[r][1] : sum[r][0],
                 output.cols % LANES);
    }
  }
}

[[gnu::noinline]] static void multiply_panel(const PanelOutput *t, const MicroOperands *f,
                                             int64_t rows) {
  int64_t r = 0;
  for (; r + MICRO_ROWS <= rows && rows - r != MICRO_ROWS + 1 && rows - r != MICRO_ROWS + 2;
       r += MICRO_ROWS)
    multiply_rows(t, *f, r, MICRO_ROWS);
  for (; r + 4 <= rows; r += 4) multiply_rows(t, *f, r, 4);
  if (rows - r == 3) multiply_rows(t, *f, r, 3);
  if (rows - r == 2) multiply_rows(t, *f, r, 2);
  if (rows - r == 1) multiply_rows(t, *f, r, 1);
}

/* Points f->right to f->k_count rows and `cols` columns of op(b), starting at (k, c). */
static inline void load_right_panel(const KmGemm *gemm, MicroOperands *f, Real *buffer, int64_t k,
                                    int64_t c, int cols, bool is_reused) {
  const int64_t right_stride = gemm->b.stride;
  const Real *src =
      (const Real *)gemm->b.data + (gemm->trans_b ? c * right_stride + k : k * right_stride + c);
  const bool is_in_place = !gemm->trans_b && cols == PANEL_COLS && !is_reused;
  f->right = is_in_place ? src : buffer;
  f->right_stride = is_in_place ? right_stride : PANEL_COLS;
  if (gemm->trans_b) {
    VARIANT(km_load_panel)(buffer, PANEL_COLS, src, right_stride, cols, f->k_count);
    for (int64_t i = 0; cols <= LANES && i < f->k_count; i++)
      lanes_store(buffer + i * PANEL_COLS + LANES, (Lanes){0}, LANES);
    return;
  }
  const int low_count = (int)km_min(cols, LANES);
  for (int64_t i = 0; !is_in_place && i < f->k_count;
       i++, src += right_stride, buffer += PANEL_COLS) {
    lanes_store(buffer, lanes_load(src, low_count), LANES);
    lanes_store(buffer + LANES, lanes_load(src + low_count, cols - low_count), LANES);
  }
}

/* The tiling depends only on the shape. If there are several slices of k, each has its own copy of
 * dst in `sums`. A triangular dst always has a copy, because its panels cross the diagonal. */
typedef struct Tiling {
  const KmGemm *gemm;
  int64_t tile_rows, row_tile_count, col_tile_count, slice_k, slice_count;
  Real *sums;
} Tiling;

static void multiply_tile(const Tiling *tiling, int64_t slice, int64_t r, int64_t first) {
  const KmGemm *gemm = tiling->gemm;
  const KmDense *dst = &gemm->dst;
  const int64_t rows = km_min(tiling->tile_rows, dst->rows - r),
                last = km_min(first + TILE_COLS, dst->cols);
  const int64_t begin = slice * tiling->slice_k,
                end = km_min(begin + tiling->slice_k, km_get_gemm_k(gemm));
  alignas(64) Real buffer[K_BLOCK * PANEL_COLS];
  MicroOperands f = {.row_stride = gemm->trans_a ? 1 : gemm->a.stride,
                     .k_stride = gemm->trans_a ? gemm->a.stride : 1};
  PanelOutput t = {.stride = tiling->sums ? dst->cols : dst->stride,
                   .alpha = (Real)gemm->alpha,
                   .beta = tiling->sums ? 0 : (Real)gemm->beta};
  Real *out = (tiling->sums ? tiling->sums + slice * dst->rows * dst->cols : (Real *)dst->data) +
              r * t.stride;
  for (int64_t k = begin; k < end; k += K_BLOCK) {
    if (k > begin) t.beta = 1;
    f.k_count = km_min(K_BLOCK, end - k);
    for (int64_t c = first; c < last; c += PANEL_COLS) {
      const int64_t skipped_rows = gemm->lower ? km_clamp(c - r, 0, rows) : 0;
      if (skipped_rows == rows) break;
      t.data = out + skipped_rows * t.stride + c;
      f.left = (const Real *)gemm->a.data + (r + skipped_rows) * f.row_stride + k * f.k_stride;
      t.cols = (int)km_min(PANEL_COLS, last - c);
      load_right_panel(gemm, &f, buffer, k, c, t.cols, rows > MAX_UNPACKED_ROWS);
      multiply_panel(&t, &f, rows - skipped_rows);
    }
  }
}

static void multiply_tile_range(const void *context, int64_t begin, int64_t end) {
  const Tiling *tiling = context;
  for (int64_t i = begin; i < end; i++) {
    const int64_t row_block = i / tiling->col_tile_count;
    multiply_tile(tiling, row_block / tiling->row_tile_count,
                  row_block % tiling->row_tile_count * tiling->tile_rows,
                  i % tiling->col_tile_count * TILE_COLS);
  }
}

static void add_slices(const Tiling *tiling) {
  const KmDense *dst = &tiling->gemm->dst;
  const int64_t size = dst->rows * dst->cols;
  const Real beta = (Real)tiling->gemm->beta;
  Real *total = tiling->sums;
  for (int64_t r = 0; r < dst->rows; r++, total += dst->cols) {
    Real *row = (Real *)dst->data + r * dst->stride;
    const int64_t cols = tiling->gemm->lower ? r + 1 : dst->cols;
    for (int64_t slice = 1; slice < tiling->slice_count; slice++) {
#pragma omp simd
      for (int64_t c = 0; c < cols; c++) total[c] += total[slice * size + c];
    }
    for (int64_t c = 0; c < cols; c++) row[c] = beta == 0 ? total[c] : total[c] + beta * row[c];
  }
}

KmStatus VARIANT(km_run_thin_gemm)(const KmGemm *gemm) {
  const int64_t rows = gemm->dst.rows, cols = gemm->dst.cols, k = km_get_gemm_k(gemm);
  const int64_t work = (rows + 2) * km_round_up(cols, PANEL_COLS) * (k + 8) / (LANES / 2);
  Tiling tiling = {gemm, rows, 1, km_ceil_div(cols, TILE_COLS), k, 1};
  if (!gemm->lower && rows <= MAX_TILE_ROWS && tiling.col_tile_count == 1 &&
      work < 2 * KM_WORK_PER_THREAD) {
    multiply_tile(&tiling, 0, 0, 0);
    return KM_OK;
  }
  const int64_t row_block_count = km_ceil_div(rows, MAX_TILE_ROWS);
  if (row_block_count * tiling.col_tile_count < MIN_TILE_COUNT && k >= 2 * MIN_SLICE_K) {
    tiling.slice_k =
        km_round_up(km_ceil_div(k, km_min(k / MIN_SLICE_K, 4 * MIN_TILE_COUNT) & -2), 16);
    tiling.slice_count = km_ceil_div(k, tiling.slice_k);
  }
  /* An even number of row blocks divides better among threads. */
  tiling.tile_rows = km_round_up(
      km_ceil_div(rows, tiling.slice_count == 1 && tiling.col_tile_count < MIN_TILE_COUNT
                            ? km_round_up(row_block_count, 2)
                            : row_block_count),
      MICRO_ROWS);
  tiling.row_tile_count = km_ceil_div(rows, tiling.tile_rows);
  KmDense sums = {0};
  if (tiling.slice_count > 1 || gemm->lower)
    KM_TRY(km_allocate_dense(&sums, tiling.slice_count, rows * cols, REAL_DTYPE, KM_HOST));
  tiling.sums = sums.data;
  km_parallel_for(tiling.slice_count * tiling.row_tile_count * tiling.col_tile_count, work,
                  multiply_tile_range, &tiling);
  if (tiling.sums) add_slices(&tiling);
  km_free_dense(&sums);
  return KM_OK;
}
