/* Sums of ranges and of blocks on the CPU, accumulated in double. */
#include "matrix/cpu/map/stage.h"
#include "matrix/cpu/variants.h"
#include "matrix/formulas/index.h"
#include "matrix/formulas/lanes.h"

constexpr int SPAN_COLS = 512;
constexpr int GROUP_ROWS = 4;
constexpr int MIN_VECTORIZED_LENGTH = 32;
constexpr int PREFETCH_DISTANCE = 8;
constexpr int PREFETCH_THRESHOLD_COLS = 16384;
constexpr int NARROW_COL_LIMIT = 4 * LANES;
constexpr int PACKED_COL_LIMIT = 8;
constexpr int MIN_PACKED_ROWS = 64;

/* Each range costs a mispredicted branch, which is amortized over several rows. */
KM_FORMULA void sum_columns(const KmRangeSumsArgs *args, int64_t r, int rows, int64_t begin,
                            int64_t end) {
  const Real *src = get_row(&args->src, r);
  const int64_t stride = args->src.stride;
  for (int64_t c = begin; c < end; c++) {
    const int64_t first = args->ranges.data[2 * c], second = args->ranges.data[2 * c + 1];
    double sums[GROUP_ROWS] = {0};
    if (args->src.cols > PREFETCH_THRESHOLD_COLS && c + PREFETCH_DISTANCE < end) {
      const int64_t upcoming =
          km_clamp(args->ranges.data[2 * (c + PREFETCH_DISTANCE)], 0, args->src.cols - 1);
      for (int i = 0; i < rows; i++) __builtin_prefetch(src + i * stride + upcoming);
    }
    if (second - first < MIN_VECTORIZED_LENGTH) {
      for (int64_t j = first; j < second; j++) {
        for (int i = 0; i < rows; i++) sums[i] += src[i * stride + j];
      }
    } else {
      for (int i = 0; i < rows; i++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = first; j < second; j++) sum += src[i * stride + j];
        sums[i] = sum;
      }
    }
    for (int i = 0; i < rows; i++) get_row(&args->matrix, r + i)[c] = (Real)sums[i];
  }
}

/* Work items are ordered by group of GROUP_ROWS rows, then by column. */
static void sum_column_ranges(const void *context, int64_t begin, int64_t end) {
  const KmRangeSumsArgs args = *(const KmRangeSumsArgs *)context;
  const int64_t cols = args.matrix.cols;
  for (int64_t group = begin ? begin / cols : 0; group * cols < end; group++) {
    const int64_t from = km_max(begin - group * cols, 0), to = km_min(end - group * cols, cols);
    if ((group + 1) * GROUP_ROWS <= args.matrix.rows) {
      sum_columns(&args, group * GROUP_ROWS, GROUP_ROWS, from, to);
    } else {
      const int64_t r = group * GROUP_ROWS, remainder = args.matrix.rows - r;
      if (remainder == 1) sum_columns(&args, r, 1, from, to);
      if (remainder == 2) sum_columns(&args, r, 2, from, to);
      if (remainder == 3) sum_columns(&args, r, 3, from, to);
    }
  }
}

KM_FORMULA void add_span(const KmRangeSumsArgs *args, RowSegments segments, int64_t r, int64_t c,
                         int64_t count) {
  Real *restrict dst = get_row(&args->matrix, r) + c;
  const Real *restrict src = (const Real *)args->src.data + segments.start + c;
  double sums[SPAN_COLS];
  for (int64_t k = 0; k < count; k++) sums[k] = src[k];
  for (int64_t i = 0; i < segments.row_count; i++) {
    for (int64_t j = i == 0; j < segments.blocks_per_row; j++) {
      const Real *segment = src + i * segments.pitch + j * args->matrix.cols;
      for (int64_t k = 0; k < count; k++) sums[k] += segment[k];
    }
  }
  for (int64_t k = 0; k < count; k++) dst[k] = (Real)(dst[k] + args->alpha * sums[k]);
}

/* The same sums for n <= LANES columns, kept in registers. */
KM_FORMULA void add_lanes(const KmRangeSumsArgs *args, RowSegments segments, int64_t r, int64_t c,
                          int n) {
  Real *dst = get_row(&args->matrix, r) + c;
  const Real *src = (const Real *)args->src.data + segments.start + c;
  double sums[LANES];
  EACH_LANE (l) sums[l] = -0.0;
  for (int64_t i = 0; i < segments.row_count; i++) {
    for (int64_t j = 0; j < segments.blocks_per_row; j++) {
      const Lanes x = lanes_load(src + i * segments.pitch + j * args->matrix.cols, n);
      EACH_LANE (l) sums[l] += x[l];
    }
  }
  const Lanes old = lanes_load(dst, n);
  Lanes y;
  EACH_LANE (l) y[l] = (Real)(old[l] + args->alpha * sums[l]);
  lanes_store(dst, y, n);
}

static void add_narrow_rows(const void *context, int64_t begin, int64_t end) {
  const KmRangeSumsArgs args = *(const KmRangeSumsArgs *)context;
  const RowSegments blocks = get_block_segments(&args);
  const int64_t cols = args.matrix.cols;
  for (int64_t r = begin; r < end; r++) {
    if (args.kind == KM_SUMS_ROW_RANGES && r + PREFETCH_DISTANCE < end) {
      const Real *upcoming = (const Real *)args.src.data +
                             get_row_segments(&args, blocks, r + PREFETCH_DISTANCE).start;
      for (int cache_line = 0; cache_line < 4; cache_line++)
        __builtin_prefetch((const char *)upcoming + 64 * cache_line);
    }
    const RowSegments segments = get_row_segments(&args, blocks, r);
    for (int64_t c = 0; segments.row_count > 0 && c < cols; c += LANES)
      add_lanes(&args, segments, r, c, (int)km_min(LANES, cols - c));
  }
}

static void copy_tile(Real *to, int64_t stride, const Real *from, int64_t pitch, Tile t) {
  VARIANT(km_stage_tile)(&(KmMapSource){from, pitch, KM_DIRECT, REAL_DTYPE}, &t, to, stride, 0);
}

/* Blocks with very short rows are packed first, so that one vector spans several rows. */
static void add_packed_blocks(const void *context, int64_t begin, int64_t end) {
  const KmRangeSumsArgs args = *(const KmRangeSumsArgs *)context;
  const RowSegments segments = get_block_segments(&args);
  const int64_t cols = args.matrix.cols, height = SPAN_COLS / cols;
  alignas(64) Real packed[SPAN_COLS];
  alignas(64) double sums[SPAN_COLS];
  for (int64_t r = begin; r < end; r += height) {
    const Tile t = {0, km_min(height, end - r), 0, cols};
    const int64_t count = t.rows * cols;
    for (int64_t k = 0; k < count; k++) sums[k] = -0.0;
    for (int64_t i = 0; i < segments.row_count; i++) {
      for (int64_t j = 0; j < segments.blocks_per_row; j++) {
        copy_tile(packed, cols, get_row(&args.src, r) + i * segments.pitch + j * cols,
                  args.src.stride, t);
        for (int64_t k = 0; k < count; k++) sums[k] += packed[k];
      }
    }
    copy_tile(packed, cols, get_row(&args.matrix, r), args.matrix.stride, t);
    for (int64_t k = 0; k < count; k++) packed[k] = (Real)(packed[k] + args.alpha * sums[k]);
    copy_tile(get_row(&args.matrix, r), args.matrix.stride, packed, cols, t);
  }
}

/* Work items are ordered by row, then by span of columns. */
static void add_wide_rows(const void *context, int64_t begin, int64_t end) {
  const KmRangeSumsArgs args = *(const KmRangeSumsArgs *)context;
  const RowSegments blocks = get_block_segments(&args);
  const int64_t cols = args.matrix.cols, span_count = km_ceil_div(cols, SPAN_COLS);
  int64_t r = begin / span_count, c = begin % span_count * SPAN_COLS;
  for (int64_t i = begin; i < end; i++) {
    const RowSegments segments = get_row_segments(&args, blocks, r);
    if (segments.row_count > 0) add_span(&args, segments, r, c, km_min(SPAN_COLS, cols - c));
    c += SPAN_COLS;
    if (c >= cols) r++, c = 0;
  }
}

KmStatus VARIANT(km_cpu_run_range_sums)(const KmRangeSumsArgs *args) {
  const KmDense *m = &args->matrix;
  const int64_t work = 2 * (m->rows * m->cols + args->src.rows * args->src.cols);
  if (args->kind == KM_SUMS_COLUMN_RANGES) {
    km_parallel_for(km_ceil_div(m->rows, GROUP_ROWS) * m->cols, work, sum_column_ranges, args);
  } else if (args->kind == KM_SUMS_BLOCKS && m->cols < PACKED_COL_LIMIT &&
             m->rows >= MIN_PACKED_ROWS) {
    km_parallel_for(m->rows, work, add_packed_blocks, args);
  } else if (m->cols < NARROW_COL_LIMIT) {
    km_parallel_for(m->rows, work, add_narrow_rows, args);
  } else {
    km_parallel_for(m->rows * km_ceil_div(m->cols, SPAN_COLS), work, add_wide_rows, args);
  }
  return KM_OK;
}
