/* Products of packed matrices with vectors, and updates by vectors. */
#include "matrix/core/allocation.h"
#include "matrix/cpu/packed/tiles.h"

KmStatus VARIANT(km_cpu_run_packed_diagonal)(const KmPackedDiagonalArgs *args) {
  Real *packed = args->packed.data;
  const Real *v = args->v, alpha = (Real)args->alpha, beta = (Real)args->beta;
  for (int64_t i = 0, index = 0; i < args->n; index += ++i + 1) {
    const Real term = v ? alpha * v[i] : alpha;
    packed[index] = args->ignores_previous ? term : term + beta * packed[index];
  }
  return KM_OK;
}

/* Elements [c, c + count) of row + a v + b w. A null w omits its term. */
KM_INLINE Lanes compute_update(const Real *row, Real a, const Real *v, Real b, const Real *w,
                               int64_t c, int count) {
  const Lanes sum = lanes_load(row + c, count) + a * lanes_load(v + c, count);
  return w ? sum + b * lanes_load(w + c, count) : sum;
}

/* The middle of the row is aligned. The head and tail overlap it, so they are computed before the
 * elements that they overlap are stored. */
KM_INLINE void update_row(Real *row, int64_t length, Real a, const Real *v, Real b, const Real *w) {
  if (length < LANES) {
    lanes_store(row, compute_update(row, a, v, b, w, 0, (int)length), (int)length);
    return;
  }
  const int64_t end = length - LANES;
  const Lanes head = compute_update(row, a, v, b, w, 0, LANES);
  int64_t c = LANES - (int64_t)((uintptr_t)row % LANE_BYTES / sizeof(Real));
#pragma GCC unroll 2
  for (; c + LANES <= end; c += LANES)
    lanes_store(row + c, compute_update(row, a, v, b, w, c, LANES), LANES);
  const Lanes tail = compute_update(row, a, v, b, w, end, LANES);
  c = km_min(c, end);
  lanes_store(row + c, compute_update(row, a, v, b, w, c, LANES), LANES);
  lanes_store(row, head, LANES);
  lanes_store(row + end, tail, LANES);
}

static void update_rows(const void *context, int64_t begin, int64_t end) {
  const KmPackedUpdateArgs args = *(const KmPackedUpdateArgs *)context;
  const Real *v = args.v, *w = args.w, alpha = (Real)args.alpha;
  for (int64_t r = get_chunk_start(begin, args.n), last = get_chunk_start(end, args.n); r < last;
       r++) {
    Real *row = get_row(&args.packed, KM_TRIANGLE_PACKED, r);
    if (w) {
      update_row(row, r + 1, alpha * w[r], v, alpha * v[r], w);
    } else {
      update_row(row, r + 1, alpha * v[r], v, 0, nullptr);
    }
  }
}

static void scale_rows(const void *context, int64_t begin, int64_t end) {
  const KmPackedUpdateArgs args = *(const KmPackedUpdateArgs *)context;
  const Real *v = args.v, alpha = (Real)args.alpha, beta = (Real)args.beta;
  for (int64_t r = get_chunk_start(begin, args.n), last = get_chunk_start(end, args.n); r < last;
       r++) {
    Real *row = get_row(&args.packed, KM_TRIANGLE_PACKED, r);
    const Real *s = (const Real *)args.s + km_get_packed_offset(r), row_scale = v[r];
    int64_t c = 0;
    for (; c + LANES <= r; c += LANES)
      store_accumulated(row + c,
                        alpha * (lanes_load(s + c, LANES) * row_scale * lanes_load(v + c, LANES)),
                        LANES, beta);
    const int n = (int)(r + 1 - c);
    store_accumulated(row + c, alpha * (lanes_load(s + c, n) * row_scale * lanes_load(v + c, n)), n,
                      beta);
  }
}

KmStatus VARIANT(km_cpu_run_packed_update)(const KmPackedUpdateArgs *args) {
  km_parallel_for(args->n, km_get_packed_offset(args->n), args->s ? scale_rows : update_rows, args);
  return KM_OK;
}

/* Sets the elements of y for one row block and adds to all earlier ones, so that the triangle is
 * read once. */
KM_INLINE void multiply_row_block(const KmPackedGemvArgs *args, int64_t top, int rows, bool lower,
                                  bool upper) {
  const Real *x = args->x, *block = get_row(&args->packed, KM_TRIANGLE_PACKED, top);
  Real *y = args->y;
  const Lanes zero = {0}, block_x = lanes_load(x + top, rows);
  Lanes row_sums[LANES], block_y = zero;
  const Real *row[LANES];
  FOR_EACH_TILE_ROW {
    row[r] = r < rows ? block + r * top + km_get_packed_offset(r) : block;
    const Lanes end = r < rows ? lanes_load(row[r] + top, r + 1) : zero;
    row_sums[r] = lower ? lanes_select(lanes_mask_first(r + 1), end * block_x, zero) : zero;
    if (upper) block_y += lanes_select(lanes_mask_first(r + !lower), end * block_x[r], zero);
  }
  for (int64_t c = 0; c < top; c += LANES) {
    const Lanes x_chunk = lanes_load(x + c, LANES);
    Lanes column_sums = lanes_load(y + c, LANES);
    FOR_EACH_TILE_ROW {
      if (r >= rows) continue;
      const Lanes elements = lanes_load(row[r] + c, LANES);
      if (lower) row_sums[r] += elements * x_chunk;
      if (upper) column_sums += elements * x[top + r];
    }
    if (upper) lanes_store(y + c, column_sums, LANES);
  }
  lanes_transpose(row_sums);
  FOR_EACH_TILE_ROW block_y += row_sums[r];
  lanes_store(y + top, block_y, rows);
}

static void multiply_rows(const KmPackedGemvArgs *args, int64_t top, int64_t end) {
  const bool lower = args->lower, upper = args->upper;
  for (; lower && upper && top + LANES <= end; top += LANES)
    multiply_row_block(args, top, LANES, true, true);
  for (; top < end; top += LANES)
    multiply_row_block(args, top, (int)km_min(LANES, end - top), lower, upper);
}

/* A large triangle is divided into this many chunks for any thread count. Each has its own y. */
constexpr int CHUNK_COUNT = 8;

static void multiply_chunks(const void *context, int64_t begin, int64_t end) {
  const KmPackedGemvArgs *all = context;
  const int64_t n = all->n, block_count = km_ceil_div(n, LANES);
  for (int64_t i = begin; i < end; i++) {
    KmPackedGemvArgs chunk_args = *all;
    Real *y = (Real *)all->y + i * block_count * LANES;
    chunk_args.y = y;
    for (int64_t c = 0; c < n; c++) y[c] = 0;
    multiply_rows(
        &chunk_args, LANES * get_chunk_start(i * block_count / CHUNK_COUNT, block_count),
        km_min(n, LANES * get_chunk_start((i + 1) * block_count / CHUNK_COUNT, block_count)));
  }
}

KmStatus VARIANT(km_cpu_run_packed_gemv)(const KmPackedGemvArgs *args) {
  const int64_t n = args->n, work = km_get_packed_offset(n);
  if (work < 4 * KM_WORK_PER_THREAD) {
    multiply_rows(args, 0, n);
    return KM_OK;
  }
  KmDense sums;
  KM_TRY(km_allocate_dense(&sums, CHUNK_COUNT, km_round_up(n, LANES), REAL_DTYPE, KM_HOST));
  KmPackedGemvArgs parallel_args = *args;
  parallel_args.y = sums.data;
  km_parallel_for(CHUNK_COUNT, work, multiply_chunks, &parallel_args);
  const Real *partial_sums = sums.data;
  Real *y = args->y;
#pragma omp simd
  for (int64_t c = 0; c < n; c++) {
    Real total = 0;
    for (int i = 0; i < CHUNK_COUNT; i++) total += partial_sums[i * sums.cols + c];
    y[c] = total;
  }
  km_free_dense(&sums);
  return KM_OK;
}
