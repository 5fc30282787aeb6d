/* Copies of triangles, and of their rows and diagonals. */
#include "matrix/cpu/packed/tiles.h"

/* Copies the tile at (top, left), which has `rows` rows inside the triangle. */
KM_INLINE void copy_tile(const KmTriangleCopyArgs *args, int64_t top, int64_t left, int rows,
                         bool is_diagonal) {
  const Real alpha = (Real)args->alpha, beta = (Real)args->beta;
  const int cols = is_diagonal ? rows : LANES;
  const Lanes zero = {0};
  Lanes tile[LANES] = {0}, transposed[LANES];
  if (args->src_layout >= KM_TRIANGLE_UPPER) {
    FOR_EACH_TILE_ROW tile[r] =
        r < cols ? lanes_load(get_row(&args->src, KM_TRIANGLE_UPPER, left + r) + top, rows) : zero;
    lanes_transpose(tile);
  }
  FOR_EACH_TILE_ROW {
    if (args->src_layout != KM_TRIANGLE_UPPER) {
      const Lanes row = r < rows ? lanes_load(get_row(&args->src, args->src_layout, top + r) + left,
                                              is_diagonal ? r + 1 : LANES)
                                 : zero;
      tile[r] = args->src_layout == KM_TRIANGLE_BOTH ? REAL(0.5) * row + REAL(0.5) * tile[r] : row;
    }
    tile[r] *= alpha;
    transposed[r] = args->dst_layout >= KM_TRIANGLE_UPPER ? tile[r] : zero;
  }
  if (args->dst_layout >= KM_TRIANGLE_UPPER) lanes_transpose(transposed);
  const bool packed = args->dst_layout == KM_TRIANGLE_PACKED,
             is_upper_only = args->dst_layout == KM_TRIANGLE_UPPER;
  FOR_EACH_TILE_ROW {
    Lanes row = is_upper_only ? zero : tile[r];
    if (is_diagonal) row = lanes_select(lanes_mask_first(r + !is_upper_only), row, transposed[r]);
    if (r < rows)
      store_accumulated(get_row(&args->dst, args->dst_layout, top + r) + left, row,
                        is_diagonal && packed ? r + 1 : cols, beta);
  }
  if (packed || is_diagonal) return;
  FOR_EACH_TILE_ROW store_accumulated(get_row(&args->dst, KM_TRIANGLE_UPPER, left + r) + top,
                                      transposed[r], rows, beta);
}

/* Copies the full tiles of a row block. Constant layouts reduce copy_tile to loads and stores. */
KM_INLINE void copy_row_block(KmTriangleCopyArgs args, KmTriangleLayout dst_layout,
                              KmTriangleLayout src_layout, int64_t top) {
  args.dst_layout = dst_layout;
  args.src_layout = src_layout;
  args.beta = 0;
  for (int64_t left = 0; left < top; left += LANES) copy_tile(&args, top, left, LANES, false);
}

static bool try_copy_row_block(const KmTriangleCopyArgs *args, int64_t top) {
#define CASE(target, source)                                                                  \
  if (args->dst_layout == KM_TRIANGLE_##target && args->src_layout == KM_TRIANGLE_##source) { \
    copy_row_block(*args, KM_TRIANGLE_##target, KM_TRIANGLE_##source, top);                   \
    return true;                                                                              \
  }
  CASE(BOTH, PACKED)
  CASE(LOWER, PACKED)
  CASE(UPPER, PACKED)
  CASE(PACKED, UPPER)
#undef CASE
  return false;
}

static void copy_tiles(const void *context, int64_t begin, int64_t end) {
  const KmTriangleCopyArgs args = *(const KmTriangleCopyArgs *)context;
  const int64_t block_count = km_ceil_div(args.n, LANES),
                last = LANES * get_chunk_start(end, block_count);
  for (int64_t top = LANES * get_chunk_start(begin, block_count); top < last; top += LANES) {
    const int rows = (int)km_min(LANES, args.n - top);
    int64_t left =
        top && rows == LANES && args.beta == 0 && try_copy_row_block(&args, top) ? top : 0;
    for (; rows == LANES && left < top; left += LANES) copy_tile(&args, top, left, LANES, false);
    for (; left <= top; left += LANES) copy_tile(&args, top, left, rows, left == top);
  }
}

static void pack_rows(const void *context, int64_t begin, int64_t end) {
  const KmTriangleCopyArgs *args = context;
  const Real alpha = (Real)args->alpha, beta = (Real)args->beta;
  for (int64_t r = get_chunk_start(begin, args->n), last = get_chunk_start(end, args->n); r < last;
       r++) {
    Real *dst = get_row(&args->dst, KM_TRIANGLE_PACKED, r);
    const Real *src = get_row(&args->src, args->src_layout, r);
#pragma omp simd
    for (int64_t c = 0; c <= r; c++)
      dst[c] = beta == 0 ? alpha * src[c] : alpha * src[c] + beta * dst[c];
  }
}

KmStatus VARIANT(km_cpu_run_triangle_copy)(const KmTriangleCopyArgs *args) {
  if (args->dst_layout == KM_TRIANGLE_PACKED && args->src_layout <= KM_TRIANGLE_LOWER) {
    km_parallel_for(args->n, km_get_packed_offset(args->n), pack_rows, args);
  } else {
    km_parallel_for(km_ceil_div(args->n, LANES), args->n * args->n, copy_tiles, args);
  }
  return KM_OK;
}

/* Along the diagonal, and down a column, the stride grows by one with each element. */
KmStatus VARIANT(km_cpu_run_packed_slice)(const KmPackedSliceArgs *args) {
  Real *packed = args->packed.data, *vector = args->vector.data;
  const bool is_diagonal = args->row == KM_DIAGONAL;
  const int64_t first = is_diagonal ? 0 : args->row, n = args->vector.cols;
  Real *row = packed + km_get_packed_offset(first);
  int64_t index = km_get_packed_offset(first) + first;
  lanes_copy(vector, row, first);
  for (int64_t i = first; i < n; index += ++i + is_diagonal) vector[i] = packed[index];
  return KM_OK;
}
