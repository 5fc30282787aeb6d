/* CPU kernels for sparse products and visits. Most products gather: they accumulate a block of one
 * output row in registers while they iterate over that slice's entries. */
#include <kmat/runtime.h>

#include "matrix/core/allocation.h"
#include "matrix/core/sparse.h"
#include "matrix/cpu/panel.h"
#include "matrix/cpu/variants.h"

/* The width of a column block, in SIMD vectors. */
constexpr int BLOCK_VECTORS = 8;

KM_INLINE Real get_value(const KmSparseSlices *s, int64_t k) {
  return ((const Real *)s->values)[s->permutation ? s->permutation[k] : k];
}

KM_INLINE void store_result(const KmSparseProductArgs *args, Real *to, Lanes sum, int n) {
  sum *= (Real)args->alpha;
  if (args->beta != 0) sum += (Real)args->beta * lanes_load(to, n);
  lanes_store(to, sum, n);
}

/* Computes `width` vectors from column c on. The last vector has `last_length` elements. */
KM_INLINE void multiply_column_block(const KmSparseProductArgs *args, int64_t slice, int64_t c,
                                     int width, int last_length) {
  const KmSparseSlices *s = &args->s;
  Lanes sums[BLOCK_VECTORS] = {0};
  for (int64_t k = s->starts[slice]; k < s->starts[slice + 1]; k++) {
    const Real *b = (const Real *)args->b.data + s->indexes[k] * args->b.stride + c;
    const Real value = get_value(s, k);
#pragma GCC unroll 8
    for (int v = 0; v < width; v++)
      sums[v] += value * lanes_load(b + v * LANES, v + 1 < width ? LANES : last_length);
  }
  Real *to = (Real *)args->dst.data + slice * args->dst.stride + c;
#pragma GCC unroll 8
  for (int v = 0; v < width; v++)
    store_result(args, to + v * LANES, sums[v], v + 1 < width ? LANES : last_length);
}

/* For rows of one to two vectors, which it computes as two overlapping vectors. */
static void multiply_narrow_rows(const void *context, int64_t begin, int64_t end) {
  const KmSparseProductArgs args = *(const KmSparseProductArgs *)context;
  const KmSparseSlices *s = &args.s;
  const int64_t high_offset = args.dst.cols - LANES;
  const Real alpha = (Real)args.alpha, beta = (Real)args.beta;
  Real *to = (Real *)args.dst.data + begin * args.dst.stride;
  for (int64_t slice = begin, k = s->starts[begin]; slice < end; slice++, to += args.dst.stride) {
    Lanes low = {0}, high = {0};
    for (const int64_t stop = s->starts[slice + 1]; k < stop; k++) {
      const Real *b = (const Real *)args.b.data + s->indexes[k] * args.b.stride,
                 value = get_value(s, k);
      low += value * lanes_load(b, LANES);
      high += value * lanes_load(b + high_offset, LANES);
    }
    low *= alpha, high *= alpha;
    if (beta != 0)
      low += beta * lanes_load(to, LANES), high += beta * lanes_load(to + high_offset, LANES);
    lanes_store(to, low, LANES);
    lanes_store(to + high_offset, high, LANES);
  }
}

static void multiply_rows(const void *context, int64_t begin, int64_t end) {
  const KmSparseProductArgs args = *(const KmSparseProductArgs *)context;
  const int64_t cols = args.dst.cols;
  for (int64_t slice = begin; slice < end; slice++) {
    int64_t c = 0;
    for (; c + BLOCK_VECTORS * LANES <= cols; c += BLOCK_VECTORS * LANES)
      multiply_column_block(&args, slice, c, BLOCK_VECTORS, LANES);
    for (; c + 3 * LANES < cols; c += 4 * LANES)
      multiply_column_block(&args, slice, c, 4, (int)km_min(cols - c - 3 * LANES, LANES));
    if (cols - c > 2 * LANES) {
      multiply_column_block(&args, slice, c, 3, (int)(cols - c - 2 * LANES));
    } else if (cols - c > LANES) {
      multiply_column_block(&args, slice, c, 2, (int)(cols - c - LANES));
    } else if (cols > c) {
      multiply_column_block(&args, slice, c, 1, (int)(cols - c));
    }
  }
}

/* Two accumulators hide the latency of the additions. */
KM_INLINE Lanes multiply_slice_by_panel(const KmSparseSlices *s, int64_t slice,
                                        const Lanes *panel) {
  Lanes even = {0}, odd = {0};
  int64_t k = s->starts[slice];
  for (const int64_t end = s->starts[slice + 1]; k + 1 < end; k += 2) {
    even += get_value(s, k) * panel[s->indexes[k]];
    odd += get_value(s, k + 1) * panel[s->indexes[k + 1]];
  }
  if (k < s->starts[slice + 1]) even += get_value(s, k) * panel[s->indexes[k]];
  return even + odd;
}

/* Stores the tile of dst at (row, c). `sums` contains its transpose. */
KM_INLINE void store_tile(const KmSparseProductArgs *args, int64_t row, int64_t c,
                          Lanes sums[LANES]) {
  const int rows = (int)km_min(args->dst.rows - row, LANES),
            cols = (int)km_min(args->dst.cols - c, LANES);
  lanes_transpose(sums);
  Real *to = (Real *)args->dst.data + row * args->dst.stride + c;
  for (int r = 0; r < rows; r++, to += args->dst.stride)
    cols == LANES ? store_result(args, to, sums[r], LANES) : store_result(args, to, sums[r], cols);
}

static void load_panel(const KmSparseProductArgs *args, int64_t row, Lanes *panel) {
  VARIANT(km_load_panel)
  ((Real *)panel, LANES, km_get_element_address(&args->b, row, 0), args->b.stride,
   km_min(args->dst.rows - row, LANES), args->b.cols);
}

static void multiply_panel(const KmSparseProductArgs *args, int64_t row, Lanes *panel) {
  const KmSparseSlices s = args->s;
  load_panel(args, row, panel);
  for (int64_t c = 0; c < s.slice_count; c += LANES) {
    Lanes tile[LANES];
    for (int i = 0; i < LANES; i++)
      tile[i] =
          c + i < s.slice_count ? multiply_slice_by_panel(&s, c + i, panel) : lanes_broadcast(0);
    store_tile(args, row, c, tile);
  }
}

/* For a matrix with so few entries that most of b is never read. */
static void multiply_elements(const void *context, int64_t begin, int64_t end) {
  const KmSparseProductArgs args = *(const KmSparseProductArgs *)context;
  const KmSparseSlices *s = &args.s;
  for (int64_t r = begin; r < end; r++) {
    const Real *b = km_get_element_address(&args.b, r, 0);
    Real *dst = km_get_element_address(&args.dst, r, 0);
    for (int64_t slice = 0; slice < s->slice_count; slice++) {
      Real sum = 0;
      for (int64_t k = s->starts[slice]; k < s->starts[slice + 1]; k++)
        sum += get_value(s, k) * b[s->indexes[k]];
      sum *= (Real)args.alpha;
      dst[slice] = args.beta == 0 ? sum : sum + (Real)args.beta * dst[slice];
    }
  }
}

/* Scatters into LANES rows of a transposed product, or LANES columns of any other, from `first` on.
 */
static void scatter_panel(const KmSparseProductArgs *product, int64_t first, Lanes *workspace) {
  const KmSparseProductArgs args = *product;
  const KmSparseSlices *s = &args.s;
  const int64_t count = args.transposed ? args.dst.cols : args.dst.rows;
  const int cols = (int)km_min(args.dst.cols - first, LANES);
  const Real *values = s->values;
  Lanes *sums = workspace, *panel = workspace + km_round_up(count, LANES);
  memset(sums, 0, km_round_up(count, LANES) * sizeof *sums);
  if (args.transposed) load_panel(&args, first, panel);
  for (int64_t slice = 0; slice < s->slice_count; slice++) {
    const Lanes b =
        args.transposed
            ? panel[slice]
            : lanes_load((const Real *)args.b.data + slice * args.b.stride + first, cols);
#pragma GCC unroll 4
    for (int64_t k = s->starts[slice], end = s->starts[slice + 1]; k < end; k++)
      sums[s->indexes[k]] += values[k] * b;
  }
  for (int64_t c = 0; args.transposed && c < count; c += LANES)
    store_tile(&args, first, c, sums + c);
  for (int64_t r = 0; !args.transposed && r < count; r++)
    store_result(&args, (Real *)args.dst.data + r * args.dst.stride + first, sums[r], cols);
}

/* The panels are divided into chunks, each of which has its own row of `workspace`. */
typedef struct PanelChunks {
  const KmSparseProductArgs *args;
  int64_t panel_count;
  KmDense workspace;
} PanelChunks;

static void multiply_chunks(const void *context, int64_t begin, int64_t end) {
  const PanelChunks *chunks = context;
  const int64_t panel_count = chunks->panel_count, count = chunks->workspace.rows;
  for (int64_t p = panel_count * begin / count; p < panel_count * end / count; p++) {
    (chunks->args->scatters ? scatter_panel : multiply_panel)(
        chunks->args, p * LANES, km_get_element_address(&chunks->workspace, begin, 0));
  }
}

KmStatus VARIANT(km_multiply_sparse)(const KmSparseProductArgs *args) {
  const int64_t width = args->transposed ? args->dst.rows : args->dst.cols;
  const int64_t work = (args->s.entry_count / 2 + args->s.slice_count) * width;
  if (!args->transposed && !args->scatters) {
    km_parallel_for(args->s.slice_count, work,
                    width >= LANES && width <= 2 * LANES ? multiply_narrow_rows : multiply_rows,
                    args);
    return KM_OK;
  }
  if (!args->scatters && 4 * (args->s.entry_count + args->s.slice_count) < args->b.cols) {
    km_parallel_for(width, 16 * work, multiply_elements, args);
    return KM_OK;
  }
  const int64_t input_length = args->transposed ? args->b.cols : 0;
  const int64_t output_length = !args->scatters    ? 0
                                : args->transposed ? args->dst.cols
                                                   : args->dst.rows;
  PanelChunks chunks = {args, km_ceil_div(width, LANES)};
  const int64_t count = km_min(chunks.panel_count, km_num_threads());
  KM_TRY(km_allocate_dense(
      &chunks.workspace, count,
      (km_round_up(input_length, LANES) + km_round_up(output_length, LANES)) * LANES, REAL_DTYPE,
      KM_HOST));
  km_parallel_for(count, work + (input_length + output_length) * width, multiply_chunks, &chunks);
  km_free_dense(&chunks.workspace);
  return KM_OK;
}

static void visit_slices(const void *context, int64_t begin, int64_t end) {
  const KmSparseVisitArgs args = *(const KmSparseVisitArgs *)context;
  Real *values = args.s.values;
  for (int64_t i = begin; i < end; i++) {
    Real *slice = (Real *)args.dense.data + i * args.slice_stride;
    for (int64_t k = args.s.starts[i]; k < args.s.starts[i + 1]; k++) {
      Real *element = slice + args.s.indexes[k] * args.index_stride;
      if (args.gathers) {
        values[k] = *element;
      } else {
        *element += (Real)args.alpha * values[k];
      }
    }
  }
}

KmStatus VARIANT(km_cpu_run_sparse_visit)(const KmSparseVisitArgs *args) {
  km_parallel_for(args->s.slice_count, 4 * args->s.entry_count, visit_slices, args);
  return KM_OK;
}
