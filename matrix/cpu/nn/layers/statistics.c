/* The statistics of each utterance, and the element-wise stage of the group norm. */
#include "matrix/cpu/gemm/epilogue.h"
#include "matrix/cpu/nn/layers/spans.h"
#include "matrix/formulas/norm.h"

constexpr int MOMENTS_COLS = 512;
constexpr int PREFETCH_ROWS = 2;
/* This many rows are summed in Real, about the first of them, and then added in double. */
constexpr int RUN_ROWS = 32;

typedef struct ColumnSums {
  double origin[MOMENTS_COLS];
  KmPowerSums sums[MOMENTS_COLS];
} ColumnSums;

static void add_run(ColumnSums *total, const KmDense *src, int64_t r, int64_t rows, int64_t c,
                    int64_t count) {
  alignas(64) Real origin[MOMENTS_COLS], first[MOMENTS_COLS], second[MOMENTS_COLS],
      buffer[MOMENTS_COLS];
  VARIANT(km_decode_span)(origin, src, r, c, count);
  memset(first, 0, (size_t)count * sizeof(Real));
  memset(second, 0, (size_t)count * sizeof(Real));
  for (int64_t row = r + 1; row < r + rows; row++) {
    prefetch_span(src, km_min(row + PREFETCH_ROWS, src->rows - 1), c, count);
    const Real *x = load_span(buffer, src, row, c, count);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
      const Real deviation = x[i] - origin[i];
      first[i] += deviation;
      second[i] += deviation * deviation;
    }
  }
  int has_overflow = 0;
#pragma omp simd reduction(| : has_overflow)
  for (int64_t i = 0; i < count; i++) has_overflow |= second[i] > REAL_MAX;
  if (has_overflow) {
    for (int64_t i = 0; i < count; i++)
      km_add_large_values(&total->sums[i], src, r, c + i, rows, 1, total->origin[i]);
    return;
  }
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    km_add_power_sums(&total->sums[i], first[i], second[i], (double)rows,
                      origin[i] - total->origin[i]);
  }
}

static void compute_slice_range(const void *context, int64_t begin, int64_t end) {
  const KmSliceMomentsArgs *args = context;
  const KmDense *src = &args->src;
  const int64_t block_count = km_ceil_div(src->cols, MOMENTS_COLS);
  const int64_t slice_count = args->moments.cols / 2;
  for (int64_t task = begin; task < end; task++) {
    const int64_t c = task % block_count * MOMENTS_COLS, slice = task / block_count % slice_count;
    const int64_t utterance = task / block_count / slice_count;
    const KmSegment segment = km_get_segment(&args->segments, utterance);
    const int64_t r = segment.start + slice * args->slice_rows;
    const int64_t rows = km_min(args->slice_rows, segment.start + segment.length - r);
    const int64_t count = km_min(MOMENTS_COLS, src->cols - c);
    if (rows <= 0) continue;
    ColumnSums total;
    for (int64_t i = 0; i < count; i++) {
      total.origin[i] = km_load_element(src->data, src->dtype, r * src->stride + c + i);
      total.sums[i] = (KmPowerSums){0};
    }
    for (int64_t row = 0; row < rows; row += RUN_ROWS)
      add_run(&total, src, r + row, km_min(RUN_ROWS, rows - row), c, count);
    for (int64_t i = 0; i < count; i++) {
      *km_get_slice_moments(&args->moments, utterance * src->cols + c + i, slice) =
          km_make_moments(total.sums[i], (double)rows, total.origin[i]);
    }
  }
}

KmStatus VARIANT(km_cpu_run_slice_moments)(const KmSliceMomentsArgs *args) {
  km_parallel_for(
      args->segments.count * (args->moments.cols / 2) * km_ceil_div(args->src.cols, MOMENTS_COLS),
      args->src.rows * (args->src.cols + 8), compute_slice_range, args);
  return KM_OK;
}

static double average_group_terms(const KmMergeMomentsArgs *args, int64_t length, int64_t first_row,
                                  bool is_variance, double mean) {
  double sum = 0;
  for (int64_t row = first_row; row < first_row + args->group_cols; row++) {
    for (int64_t slice = 0; slice * args->slice_rows < length; slice++)
      sum += km_get_moments_term(args, length, row, slice, is_variance, mean);
  }
  return length ? sum / (double)(length * args->group_cols) : 0;
}

static void merge_group_range(const void *context, int64_t begin, int64_t end) {
  const KmMergeMomentsArgs *args = context;
  for (int64_t group = begin; group < end; group++) {
    const int64_t first_row = group * args->group_cols, utterance = first_row / args->cols;
    const int64_t length = km_get_segment(&args->segments, utterance).length;
    const double mean = average_group_terms(args, length, first_row, false, 0);
    const double variance = average_group_terms(args, length, first_row, true, mean);
    for (int64_t i = 0; i < args->group_cols; i++)
      km_store_column_statistics(args, utterance, first_row % args->cols + i, mean, variance);
  }
}

KmStatus VARIANT(km_cpu_run_merge_moments)(const KmMergeMomentsArgs *args) {
  const int64_t column_count = args->segments.count * args->cols;
  km_parallel_for(column_count / args->group_cols, column_count * (64 + 8 * args->moments.cols),
                  merge_group_range, args);
  return KM_OK;
}

static void scale_row(const KmScaleSegmentsArgs *args, const Real *scaling, int64_t r) {
  alignas(64) Real buffer[MAX_TILE_COLS];
  const KmEpilogue activation = {.activation = args->activation};
  const int64_t cols = args->src.cols;
  for (int64_t c = 0; c < cols; c += MAX_TILE_COLS) {
    const int64_t count = km_min(MAX_TILE_COLS, cols - c);
    const Real *x = load_span(buffer, &args->src, r, c, count);
    const Real *center = scaling + c, *factor = center + cols, *offset = factor + cols;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) buffer[i] = (x[i] - center[i]) * factor[i] + offset[i];
    TileEpilogue epilogue;
    VARIANT(km_load_tile_epilogue)(&epilogue, &args->dst, &activation, 1, c, count);
    VARIANT(km_apply_tile_epilogue)(&epilogue, r, 1, buffer, 0);
  }
}

/* Index i stands for row i % max_length of utterance i / max_length. */
static void scale_row_range(const void *context, int64_t begin, int64_t end) {
  const KmScaleSegmentsArgs *args = context;
  const int64_t max_length = args->segments.max_length;
  for (int64_t utterance = begin / max_length; utterance * max_length < end; utterance++) {
    const KmSegment segment = km_get_segment(&args->segments, utterance);
    const int64_t base = utterance * max_length;
    for (int64_t t = km_max(begin - base, 0); t < km_min(end - base, segment.length); t++)
      scale_row(args, get_row(&args->scaling, utterance), segment.start + t);
  }
}

KmStatus VARIANT(km_cpu_run_scale_segments)(const KmScaleSegmentsArgs *args) {
  km_parallel_for(args->segments.count * args->segments.max_length,
                  args->src.rows * (args->src.cols + 16) * (args->activation ? 6 : 1),
                  scale_row_range, args);
  return KM_OK;
}
