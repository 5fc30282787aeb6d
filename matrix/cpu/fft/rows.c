/* Loads rows into SIMD lanes, transforms them and stores them. Every transform is a forward complex
 * one: the inverse conjugates its input and output, and a real row is treated as half as many
 * complex points. */
#include <kmat/runtime.h>

#include "matrix/core/allocation.h"
#include "matrix/core/fft.h"
#include "matrix/cpu/fft/plan.h"
#include "matrix/cpu/panel.h"

KM_INLINE void convert_real_panel(bool forward, const Plan *plan, ComplexLanes *x) {
  x[0] = (ComplexLanes){x[0].re + x[0].im, x[0].re - x[0].im};
  for (int64_t k = 1, mirror_index = plan->complex_count - 1; k <= mirror_index;
       k++, mirror_index--)
    convert_real_pair(forward, &x[k], &x[mirror_index], lanes_broadcast(plan->cosines[k]),
                      lanes_broadcast(plan->sines[k]));
}

static void conjugate_all(ComplexLanes *x, int64_t count) {
  for (int64_t i = 0; i < count; i++) x[i].im = -x[i].im;
}

/* Transforms up to LANES rows, one in each lane. */
static void transform_panel(const KmFftArgs *args, const Plan *plan, int64_t row, ComplexLanes *in,
                            ComplexLanes *out) {
  const int rows = (int)km_min(args->dst.rows - row, LANES);
  const int64_t n = plan->complex_count;
  VARIANT(km_load_panel)
  ((Real *)in, LANES, km_get_element_address(&args->src, row, 0), args->src.stride, rows,
   args->src.cols);
  if (args->src.cols > args->dst.cols) in[0].im = in[n].re;
  if (args->real && !args->forward) convert_real_panel(false, plan, in);
  if (!args->forward) conjugate_all(in, n);
  VARIANT(km_run_fft_stages)(&plan->per_lane, out, in);
  if (!args->forward) conjugate_all(out, n);
  if (args->real && args->forward) convert_real_panel(true, plan, out);
  if (args->dst.cols > args->src.cols) {
    out[n] = (ComplexLanes){out[0].im};
    out[0].im = lanes_broadcast(0);
  }
  VARIANT(km_store_panel)
  (km_get_element_address(&args->dst, row, 0), args->dst.stride, rows, args->dst.cols, (Real *)out,
   LANES);
}

/* Loads LANES interleaved complex numbers. */
KM_INLINE ComplexLanes load_points(const Real *src) {
  const Lanes a = lanes_load(src, LANES), b = lanes_load(src + LANES, LANES);
  const LaneBits even = 2 * (LaneBits){LANE_INDEXES};
  return (ComplexLanes){lanes_shuffle(a, b, even), lanes_shuffle(a, b, even + 1)};
}

KM_INLINE void store_points(Real *dst, ComplexLanes x) {
  const LaneBits lane = {LANE_INDEXES}, low = (lane >> 1) + (lane & 1) * LANES;
  lanes_store(dst, lanes_shuffle(x.re, x.im, low), LANES);
  lanes_store(dst + LANES, lanes_shuffle(x.re, x.im, low + LANES / 2), LANES);
}

KM_INLINE ComplexLanes reverse_lanes(ComplexLanes x) {
  const LaneBits back = LANES - 1 - (LaneBits){LANE_INDEXES};
  return (ComplexLanes){lanes_shuffle(x.re, x.re, back), lanes_shuffle(x.im, x.im, back)};
}

/* Converts all points but point 0. `dst` and `src` are disjoint. Points near the middle may be
 * computed twice. */
KM_INLINE void convert_real_row(bool forward, const Plan *plan, Real *dst, const Real *src) {
  for (int64_t k = 1; 2 * k <= plan->complex_count; k += LANES) {
    const int64_t mirror_index = plan->complex_count - k - (LANES - 1);
    ComplexLanes low = load_points(src + 2 * k),
                 high = reverse_lanes(load_points(src + 2 * mirror_index));
    convert_real_pair(forward, &low, &high, lanes_load(plan->cosines + k, LANES),
                      lanes_load(plan->sines + k, LANES));
    store_points(dst + 2 * k, low);
    store_points(dst + 2 * mirror_index, reverse_lanes(high));
  }
}

/* Combines the lanes' transforms into that of the row. The last iteration may overlap the previous
 * one. */
static void combine_lanes(const Plan *plan, Real *dst, const ComplexLanes *lane_results,
                          Real sign) {
  const int64_t count = plan->per_lane.point_count;
  for (int64_t first = 0; first < count; first += LANES) {
    const int64_t k = km_min(first, count - LANES);
    Lanes re[LANES], im[LANES];
    ComplexLanes in[LANES], out[LANES];
    for (int i = 0; i < LANES; i++) {
      const ComplexLanes x = multiply_complex(lane_results[k + i], plan->twiddles[k + i]);
      re[i] = x.re, im[i] = x.im;
    }
    lanes_transpose(re);
    lanes_transpose(im);
    for (int i = 0; i < LANES; i++) in[i] = (ComplexLanes){re[i], im[i]};
    VARIANT(km_run_fft_stages)(&plan->cross_lane, out, in);
    for (int i = 0; i < LANES; i++)
      store_points(dst + 2 * (k + i * count), (ComplexLanes){out[i].re, out[i].im * sign});
  }
}

/* Transforms one row that is split across the lanes. */
static void transform_row(const KmFftArgs *args, const Plan *plan, int64_t row, ComplexLanes *in,
                          ComplexLanes *out) {
  const int64_t n = plan->complex_count;
  const Real *src = km_get_element_address(&args->src, row, 0), sign = args->forward ? 1 : -1;
  Real *dst = km_get_element_address(&args->dst, row, 0);
  if (args->real && !args->forward) {
    Real *converted = (Real *)out;
    const Real last = src[args->src.cols > args->dst.cols ? 2 * n : 1];
    convert_real_row(false, plan, converted, src);
    converted[0] = src[0] + last, converted[1] = src[0] - last;
    src = converted;
  }
  for (int64_t i = 0; i < plan->per_lane.point_count; i++) {
    const ComplexLanes x = load_points(src + 2 * LANES * i);
    in[i] = (ComplexLanes){x.re, x.im * sign};
  }
  VARIANT(km_run_fft_stages)(&plan->per_lane, out, in);
  Real *combined = args->real && args->forward ? (Real *)in : dst;
  combine_lanes(plan, combined, out, sign);
  if (combined == dst) return;
  convert_real_row(true, plan, dst, combined);
  dst[0] = combined[0] + combined[1];
  if (args->dst.cols > args->src.cols) dst[1] = dst[2 * n + 1] = 0;
  dst[args->dst.cols > args->src.cols ? 2 * n : 1] = combined[0] - combined[1];
}

/* Each chunk of rows has two arrays of `length` elements in the workspace. */
typedef struct Chunks {
  const KmFftArgs *args;
  const Plan *plan;
  int64_t task_count, count, length;
  ComplexLanes *workspace;
} Chunks;

static void transform_chunks(const void *context, int64_t begin, int64_t end) {
  const Chunks *s = context;
  ComplexLanes *in = s->workspace + 2 * begin * s->length, *out = in + s->length;
  const int64_t last = s->task_count * end / s->count;
  for (int64_t i = s->task_count * begin / s->count; i < last; i++) {
    if (s->plan->splits_row) {
      transform_row(s->args, s->plan, i, in, out);
    } else {
      transform_panel(s->args, s->plan, i * LANES, in, out);
    }
  }
}

static KmStatus run_plan(const KmFftArgs *args, const Plan *plan) {
  constexpr int STACK_CAPACITY = 16384 / sizeof(ComplexLanes);
  const int64_t rows = args->dst.rows;
  Chunks s = {args, plan, plan->splits_row ? rows : km_ceil_div(rows, LANES), 1,
              km_round_up(plan->per_lane.length + 1, LANES)};
  if (s.task_count == 1 && 2 * s.length <= STACK_CAPACITY) {
    ComplexLanes workspace[STACK_CAPACITY];
    s.workspace = workspace;
    transform_chunks(&s, 0, 1);
    return KM_OK;
  }
  s.count = km_min(s.task_count, km_num_threads());
  KmDense workspace;
  KM_TRY(km_allocate_dense(&workspace, s.count, 4 * s.length * LANES, REAL_DTYPE, KM_HOST));
  s.workspace = workspace.data;
  km_parallel_for(s.count, 8 * s.task_count * s.length * LANES, transform_chunks, &s);
  km_free_dense(&workspace);
  return KM_OK;
}

KmStatus VARIANT(km_cpu_fft)(const KmFftArgs *args, bool splits_row) {
  Plan *plan = VARIANT(km_acquire_fft_plan)(args->real ? args->point_count / 2 : args->point_count,
                                            args->real, splits_row);
  if (!plan)
    return KM_FAIL(KM_ERR_MEMORY, "cannot allocate the plan for an FFT of %" PRId64 " points",
                   args->point_count);
  const KmStatus status = run_plan(args, plan);
  VARIANT(km_release_fft_plan)(plan);
  return status;
}
