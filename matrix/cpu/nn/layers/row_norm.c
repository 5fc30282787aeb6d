/* Layer norm and RMS norm, and their derivatives. A row stays in the L1 cache between passes. */
#include "matrix/cpu/nn/layers/spans.h"
#include "matrix/formulas/norm.h"

typedef struct SumPair {
  double first, second;
} SumPair;

KM_INLINE Real sum_lanes(Lanes x) {
#pragma GCC unroll 4
  for (RealBits width = LANES / 2; width > 0; width /= 2)
    x += lanes_shuffle(x, x, (LaneBits){LANE_INDEXES} ^ width);
  return x[0];
}

/* With u = a * scale - center, adds u to sums->first, and u * b (u * u if b is null) to the other.
 */
KM_INLINE void accumulate_span(SumPair *sums, const Real *a, const Real *b, Real scale, Real center,
                               int64_t count) {
  constexpr int CHAIN_COUNT = 4;
  Lanes first[CHAIN_COUNT] = {0}, second[CHAIN_COUNT] = {0};
  int64_t i = 0;
  for (; i + CHAIN_COUNT * LANES <= count; i += CHAIN_COUNT * LANES) {
#pragma GCC unroll 4
    for (int j = 0; j < CHAIN_COUNT; j++) {
      const Lanes u = lanes_load(a + i + j * LANES, LANES) * scale - center;
      first[j] += u;
      second[j] += u * (b ? lanes_load(b + i + j * LANES, LANES) : u);
    }
  }
  for (; i < count; i += LANES) {
    const int n = (int)km_min(LANES, count - i);
    const Lanes u =
        lanes_select(lanes_mask_first(n), lanes_load(a + i, n) * scale - center, (Lanes){0});
    first[0] += u;
    second[0] += u * (b ? lanes_load(b + i, n) : u);
  }
  sums->first += sum_lanes((first[0] + first[1]) + (first[2] + first[3]));
  sums->second += sum_lanes((second[0] + second[1]) + (second[2] + second[3]));
}

/* Reads row r of src + residual, and keeps its latest span. */
typedef struct RowReader {
  alignas(64) Real buffer[SPAN_SIZE], residual_buffer[SPAN_SIZE];
  const KmDense *src, *residual;
  int64_t r, span_start;
  const Real *span;
} RowReader;

KM_INLINE const Real *read_span(RowReader *reader, int64_t c, int64_t count) {
  if (reader->span_start == c) return reader->span;
  reader->span_start = c;
  const Real *x = reader->span = load_span(reader->buffer, reader->src, reader->r, c, count);
  if (!reader->residual) return x;
  const Real *residual = load_span(reader->residual_buffer, reader->residual, reader->r, c, count);
#pragma omp simd
  for (int64_t i = 0; i < count; i++) reader->buffer[i] = x[i] + residual[i];
  return reader->span = reader->buffer;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): c and count are being declared */
#define EACH_SPAN(c, count, cols) \
  for (int64_t c = 0, count; (count = km_min(SPAN_SIZE, (cols) - c)) > 0; c += SPAN_SIZE)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Moves `reader` to row r. */
static KmRowScaling compute_row_scaling(RowReader *reader, int64_t r, double epsilon,
                                        bool is_centered) {
  const int64_t cols = reader->src->cols;
  const double inverse_cols = 1 / (double)cols;
  KmRowScaling scaling = {1};
  reader->r = r, reader->span_start = -1;
  SumPair sums;
  do {
    if (is_centered) {
      sums = (SumPair){0};
      EACH_SPAN(c, count, cols) {
        accumulate_span(&sums, read_span(reader, c, count), nullptr, scaling.prescale, 0, count);
      }
      scaling.center = (Real)(sums.first * inverse_cols);
    }
    sums = (SumPair){0};
    EACH_SPAN(c, count, cols) {
      accumulate_span(&sums, read_span(reader, c, count), nullptr, scaling.prescale, scaling.center,
                      count);
    }
  } while (!km_complete_row_scaling(&scaling, is_centered ? (Real)(sums.first * inverse_cols) : 0,
                                    (Real)(sums.second * inverse_cols), (Real)epsilon));
  return scaling;
}

static void normalize_rows(const void *context, int64_t begin, int64_t end) {
  const KmRowNormArgs *args = context;
  alignas(64) Real gain_buffer[SPAN_SIZE], bias_buffer[SPAN_SIZE];
  RowReader reader;
  reader.src = &args->src, reader.residual = args->residual.data ? &args->residual : nullptr;
  const Real *gain = nullptr, *bias = nullptr;
  for (int64_t r = begin; r < end; r++) {
    const KmRowScaling scaling = compute_row_scaling(&reader, r, args->epsilon, args->is_centered);
    EACH_SPAN(c, count, args->src.cols) {
      if (!gain || args->src.cols > SPAN_SIZE) {
        gain = load_factors(gain_buffer, &args->gain, c, count);
        bias = load_addends(bias_buffer, &args->bias, 0, c, count);
      }
      const Real *x = read_span(&reader, c, count);
      if (args->sum.data) VARIANT(km_encode_span)(&args->sum, r, c, x, count);
      Real *y = get_output_span(reader.buffer, &args->dst, r, c);
#pragma omp simd
      for (int64_t i = 0; i < count; i++)
        y[i] = km_normalize_element(&scaling, x[i]) * gain[i] + bias[i];
      store_span(&args->dst, r, c, y, count);
    }
  }
}

KmStatus VARIANT(km_cpu_run_row_norm)(const KmRowNormArgs *args) {
  km_parallel_for(args->src.rows, 2 * args->src.rows * (args->src.cols + 64), normalize_rows, args);
  return KM_OK;
}

/* One span of a row: the normalized input, and the derivative with respect to that. */
typedef struct BackwardSpan {
  alignas(64) Real normalized[SPAN_SIZE], deriv[SPAN_SIZE], gain_buffer[SPAN_SIZE];
} BackwardSpan;

/* Also adds the span's terms to `partials`, unless that is null. */
static void load_backward_span(BackwardSpan *span, const KmRowNormBackwardArgs *args,
                               RowReader *reader, KmRowScaling scaling, int64_t c, int64_t count,
                               Real *partials) {
  const Real *x = read_span(reader, c, count);
  const Real *gain = load_factors(span->gain_buffer, &args->gain, c, count);
  const Real *dst_deriv = load_span(reader->residual_buffer, &args->dst_deriv, reader->r, c, count);
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    span->normalized[i] = km_normalize_element(&scaling, x[i]);
    span->deriv[i] = dst_deriv[i] * gain[i];
  }
  if (!partials) return;
  Real *gain_deriv = partials + c, *bias_deriv = gain_deriv + args->src.cols;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    gain_deriv[i] += dst_deriv[i] * span->normalized[i];
    bias_deriv[i] += dst_deriv[i];
  }
}

static void backprop_row(const KmRowNormBackwardArgs *args, RowReader *reader, int64_t r,
                         Real *partials) {
  const int64_t cols = args->src.cols;
  const KmRowScaling scaling = compute_row_scaling(reader, r, args->epsilon, args->is_centered);
  BackwardSpan span;
  SumPair sums = {0};
  EACH_SPAN(c, count, cols) {
    load_backward_span(&span, args, reader, scaling, c, count, partials);
    accumulate_span(&sums, span.deriv, span.normalized, 1, 0, count);
  }
  if (!args->src_deriv.data) return;
  const Real mean_deriv = args->is_centered ? (Real)(sums.first / (double)cols) : 0;
  const Real mean_product = (Real)(sums.second / (double)cols);
  EACH_SPAN(c, count, cols) {
    if (cols > SPAN_SIZE) load_backward_span(&span, args, reader, scaling, c, count, nullptr);
    Real *src_deriv = get_output_span(span.deriv, &args->src_deriv, r, c);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
      src_deriv[i] = km_backprop_norm_element(&scaling, span.normalized[i], span.deriv[i],
                                              mean_deriv, mean_product);
    }
    store_span(&args->src_deriv, r, c, src_deriv, count);
  }
}

static void backprop_slices(const void *context, int64_t begin, int64_t end) {
  const KmRowNormBackwardArgs *args = context;
  const int64_t rows = args->src.rows, slice_count = args->slice_count;
  RowReader reader;
  reader.src = &args->src, reader.residual = nullptr;
  for (int64_t slice = begin; slice < end; slice++) {
    Real *partials = args->partials.data ? get_row(&args->partials, slice) : nullptr;
    if (partials) memset(partials, 0, (size_t)args->partials.cols * sizeof(Real));
    for (int64_t r = rows * slice / slice_count; r < rows * (slice + 1) / slice_count; r++)
      backprop_row(args, &reader, r, partials);
  }
}

KmStatus VARIANT(km_cpu_run_row_norm_backward)(const KmRowNormBackwardArgs *args) {
  km_parallel_for(args->slice_count, 4 * args->src.rows * (args->src.cols + 64), backprop_slices,
                  args);
  return KM_OK;
}
