/* The sum of dst and a transposed input, which transposes in registers, without staging. */
#include "matrix/cpu/map/lane_formula.h"
#include "matrix/cpu/map/map_loops.h"
#include "matrix/cpu/panel.h"

/* The tiles of both operands stay in the L2 cache, and their rows are long enough for the hardware
 * prefetchers. */
constexpr int TILE_SIDE = 1024 / sizeof(Real);
/* The rows of dst that are written together. More would evict each other at some strides. */
constexpr int BLOCK_ROWS = 2 * QUAD;

typedef struct TransposedPlan {
  const KmMapArgs *args;
  int64_t tile_rows, tiles_per_row;
} TransposedPlan;

typedef struct Operands {
  Real *dst;
  const Real *src;
  int64_t stride, src_stride;
  Real p, q;
} Operands;

/* Computes n columns from column c, of the QUAD rows from row r except the first `skipped_rows`.
 * `starts` has the offset of each lane's source row. */
KM_INLINE void run_quad(Operands x, const int64_t starts[LANES], int64_t r, int skipped_rows,
                        int64_t c, int n) {
  Lanes rows[QUAD];
#pragma GCC unroll 4
  for (int i = 0; i < QUAD; i++) rows[i] = load_quads(x.src + c * x.src_stride + r, starts + i);
  lanes_transpose_quads(rows);
#pragma GCC unroll 4
  for (int i = 0; i < QUAD; i++) {
    if (i < skipped_rows) continue;
    Real *dst = x.dst + (r + i) * x.stride + c;
    const Lanes inputs[KM_MAX_MAP_INPUTS] = {rows[i], lanes_load(dst, n)};
    lanes_store(dst, apply_formula(map_axpby, inputs, x.p, x.q), n);
  }
}

/* Computes columns [left, right) of rows [top, bottom), in registers of n columns. */
KM_INLINE void run_columns(Operands x, int64_t top, int64_t bottom, int64_t left, int64_t right,
                           int n) {
  int64_t starts[LANES];
#pragma GCC unroll 16
  for (int l = 0; l < LANES; l++) starts[l] = km_min(l, n - 1) * x.src_stride;
  int64_t r = top;
  for (; r + BLOCK_ROWS <= bottom; r += BLOCK_ROWS) {
    for (int64_t c = left; c < right; c += LANES) {
      run_quad(x, starts, r, 0, c, n);
      run_quad(x, starts, r + QUAD, 0, c, n);
    }
  }
  for (; r < bottom; r += QUAD) {
    const int64_t first = km_min(r, bottom - QUAD);
    for (int64_t c = left; c < right; c += LANES) run_quad(x, starts, first, r - first, c, n);
  }
}

static void run_tiles(const void *context, int64_t begin, int64_t end) {
  const TransposedPlan *plan = context;
  const KmMapArgs *args = plan->args;
  const Operands x = {args->dst,          args->in[0].data, args->stride,
                      args->in[0].stride, (Real)args->p,    (Real)args->q};
  for (int64_t i = begin; i < end; i++) {
    const int64_t top = i ? i / plan->tiles_per_row * plan->tile_rows : 0,
                  bottom = km_min(top + plan->tile_rows, args->rows);
    const int64_t left = i ? i % plan->tiles_per_row * TILE_SIDE : 0,
                  right = km_min(left + TILE_SIDE, args->cols);
    const int64_t full_end = right & -LANES;
    if (left < full_end) run_columns(x, top, bottom, left, full_end, LANES);
    if (full_end < right) run_columns(x, top, bottom, full_end, right, right - full_end);
  }
}

void VARIANT(km_add_transposed_tiles)(const KmMapArgs *args) {
  const int64_t size = args->rows * args->cols;
  /* Smaller maps need more tiles to occupy the threads. */
  const int64_t tile_rows = size < 32 * TILE_SIDE * TILE_SIDE ? TILE_SIDE / 4 : TILE_SIDE;
  const TransposedPlan plan = {args, tile_rows, km_ceil_div(args->cols, TILE_SIDE)};
  km_parallel_for(km_ceil_div(args->rows, tile_rows) * plan.tiles_per_row, 2 * size, run_tiles,
                  &plan);
}
