/* Mel features on the CPU. Each SIMD lane takes one frame from its samples to its features, so the
 * intermediate values stay in the cache. */
#include <kmat/runtime.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "matrix/core/scratch.h"
#include "matrix/cpu/fft/plan.h"
#include "matrix/cpu/panel.h"
#include "matrix/formulas/convert.h"
#include "matrix/formulas/features.h"
#include "matrix/formulas/rows.h"

/* The tables follow this header in memory. */
typedef struct TableCache {
  KmMelSpec spec;
  MelTables tables;
} TableCache;

/* Computing the tables takes as long as 100 frames, so the latest are kept. A call takes them out
 * of this slot while it uses them. */
static _Atomic(TableCache *) cached_tables;

/* Returns null if allocation fails. */
static TableCache *acquire_tables(const KmMelSpec *spec) {
  TableCache *cache = atomic_exchange(&cached_tables, nullptr);
  /* Equal bits give equal tables. */
  if (cache && memcmp((const char *)&cache->spec, (const char *)spec, sizeof *spec) == 0)
    return cache;
  free(cache);
  cache = malloc(sizeof *cache + get_mel_table_bytes(spec));
  if (!cache) return nullptr;
  *cache = (TableCache){*spec, locate_mel_tables(spec, cache + 1)};
  fill_window_and_dct(spec, &cache->tables, 0, 1);
  for (int bin = 0; bin < spec->bin_count; bin++) fill_mel_filter(spec, &cache->tables, bin, 0, 1);
  return cache;
}

static void release_tables(TableCache *cache) { free(atomic_exchange(&cached_tables, cache)); }

/* Each chunk of panels has two buffers of buffer_length elements in the workspace. */
typedef struct MelContext {
  const KmMelFeaturesArgs *args;
  const MelTables *tables;
  const Plan *plan;
  int64_t panel_count, chunk_count, buffer_length;
  Lanes *workspace;
} MelContext;

/* Sets frames[i] to sample i of frame_count frames, the first of which starts at `start`. */
static void load_frames(const KmMelFeaturesArgs *args, Lanes *frames, int64_t start,
                        int frame_count) {
  const int length = args->spec.frame_length;
  const int64_t shift = args->frame_shift;
  if (start >= 0 && start + (frame_count - 1) * shift + length <= args->samples.cols) {
    const Real *first = (const Real *)args->samples.data + start;
    VARIANT(km_load_panel)((Real *)frames, LANES, first, shift, frame_count, length);
    /* The hardware does not predict the interleaved reads of the next panel. */
    const int64_t begin = km_max((LANES - 1) * shift + length, LANES * shift),
                  end = km_min(begin + LANES * km_min(shift, length), args->samples.cols - start);
    for (int64_t i = begin; i < end; i += 64 / sizeof(Real)) __builtin_prefetch(first + i, 0, 2);
    return;
  }
  for (int i = 0; i < length; i++) {
    for (int l = 0; l < LANES; l++)
      frames[i][l] = l < frame_count ? get_signal_sample(args, start + l * shift + i) : 0;
  }
}

/* Sums the elements, or their squares, after subtracting `offset`. */
KM_INLINE Lanes sum_samples(const Lanes *frames, int length, Lanes offset, bool squares) {
  constexpr int CHAIN_COUNT = 4;
  Lanes sums[CHAIN_COUNT] = {0};
  int i = 0;
  for (; i + CHAIN_COUNT <= length; i += CHAIN_COUNT) {
#pragma GCC unroll 4
    for (int k = 0; k < CHAIN_COUNT; k++) {
      const Lanes x = frames[i + k] - offset;
      sums[k] += squares ? x * x : x;
    }
  }
  for (; i < length; i++) {
    const Lanes x = frames[i] - offset;
    sums[0] += squares ? x * x : x;
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Replaces the samples by the input of the FFT. Returns the sum of squares for the energy. */
static Lanes apply_window(const KmMelFeaturesArgs *args, const Real *window, Lanes *frames) {
  const int length = args->spec.frame_length;
  const Real preemphasis = (Real)args->preemphasis;
  const bool has_energy = args->energy_column >= 0;
  const Lanes zero = {0};
  const Lanes mean =
      args->removes_dc_offset ? sum_samples(frames, length, zero, false) / (Real)length : zero;
  Lanes square_sum = zero, previous = frames[0] - mean;
  if (has_energy && !args->uses_windowed_energy)
    square_sum = sum_samples(frames, length, mean, true);
#pragma GCC unroll 4
  for (int i = 0; i < length; i++) {
    const Lanes sample = frames[i] - mean;
    frames[i] = (sample - preemphasis * previous) * window[i];
    previous = sample;
  }
  memset(frames + length, 0, (args->spec.fft_size - length) * sizeof *frames);
  if (has_energy && args->uses_windowed_energy)
    square_sum = sum_samples(frames, length, zero, true);
  return square_sum;
}

/* Replaces the windowed frames by their power or magnitude spectra. */
static void compute_spectra(const MelContext *context, Lanes *frames, Lanes *temporary) {
  const Plan *plan = context->plan;
  const int64_t n = plan->complex_count;
  ComplexLanes *points = (ComplexLanes *)temporary;
  VARIANT(km_run_fft_stages)(&plan->per_lane, points, (ComplexLanes *)frames);
  points[n] = points[0];
  for (int64_t k = 0; 2 * k <= n; k++) {
    ComplexLanes low = points[k], high = points[n - k];
    convert_real_pair(true, &low, &high, lanes_broadcast(plan->cosines[k]),
                      lanes_broadcast(plan->sines[k]));
    frames[k] = low.re * low.re + low.im * low.im;
    frames[n - k] = high.re * high.re + high.im * high.im;
  }
  if (!context->args->uses_magnitude) return;
  Real *values = (Real *)frames;
#pragma omp simd
  for (int64_t i = 0; i < (n + 1) * LANES; i++) values[i] = real_sqrt(values[i]);
}

KM_INLINE Lanes compute_weighted_sum(const Lanes *x, const Real *weights, int begin, int end) {
  Lanes even = {0}, odd = {0};
  int k = begin;
  for (; k + 1 < end; k += 2) {
    even += x[k] * weights[k];
    odd += x[k + 1] * weights[k + 1];
  }
  if (k < end) even += x[k] * weights[k];
  return even + odd;
}

static void apply_filters(const MelContext *context, Lanes *energies, const Lanes *spectra) {
  const KmMelSpec *spec = &context->args->spec;
  for (int bin = 0; bin < spec->bin_count; bin++) {
    const MelRange range = context->tables->ranges[bin];
    energies[bin] = compute_weighted_sum(spectra, get_filter_weights(spec, context->tables, bin),
                                         range.begin, range.end);
  }
}

static void compress_energies(const KmMelFeaturesArgs *args, Real *energies) {
  const Real mel_floor = (Real)args->mel_floor, log_scale = (Real)args->log_scale,
             log_offset = (Real)args->log_offset;
  const int count = args->spec.bin_count * LANES;
#pragma omp simd
  for (int i = 0; i < count; i++)
    energies[i] = compress_mel_energy(energies[i], mel_floor, log_scale, log_offset);
}

static void store_features(const KmDense *dst, int64_t row, int frame_count, const Lanes *features,
                           Real *temporary) {
  const bool converts = dst->dtype != REAL_DTYPE;
  VARIANT(km_store_panel)
  (converts ? temporary : get_row(dst, row), converts ? dst->cols : dst->stride, frame_count,
   dst->cols, (const Real *)features, LANES);
  for (int r = 0; converts && r < frame_count; r++) {
    km_store_elements(dst->data, dst->dtype, (row + r) * dst->stride, temporary + r * dst->cols,
                      dst->cols);
  }
}

/* Computes up to LANES rows. */
static void compute_panel(const MelContext *context, int64_t row, Lanes *frames, Lanes *features) {
  const KmMelFeaturesArgs *args = context->args;
  const KmMelSpec *spec = &args->spec;
  const int frame_count = (int)km_min(args->dst.rows - row, LANES);
  const int64_t start = args->first_sample + row * args->frame_shift,
                end = start + (frame_count - 1) * args->frame_shift + spec->frame_length;
  Lanes *energies = features + args->first_column, square_sum = {0};
  if (start >= args->samples.cols && end <= args->signal_length) { /* only padding */
    memset(energies, 0, spec->bin_count * sizeof *energies);
  } else {
    load_frames(args, frames, start, frame_count);
    square_sum = apply_window(args, context->tables->window, frames);
    compute_spectra(context, frames, features);
    apply_filters(context, energies, frames);
  }
  if (!args->is_linear) compress_energies(args, (Real *)energies);
  for (int c = 0; c < spec->cepstrum_count; c++) {
    frames[c] = compute_weighted_sum(energies, context->tables->dct + c * spec->bin_count, 0,
                                     spec->bin_count);
  }
  memcpy(energies, frames, spec->cepstrum_count * sizeof *frames);
  for (int l = 0; args->energy_column >= 0 && l < LANES; l++)
    features[args->energy_column][l] = compute_log_energy(args, square_sum[l]);
  store_features(&args->dst, row, frame_count, features, (Real *)frames);
}

static void compute_chunks(const void *untyped_context, int64_t begin, int64_t end) {
  const MelContext *context = untyped_context;
  Lanes *buffers = context->workspace + 2 * begin * context->buffer_length;
  const int64_t end_panel = context->panel_count * end / context->chunk_count;
  for (int64_t i = context->panel_count * begin / context->chunk_count; i < end_panel; i++)
    compute_panel(context, i * LANES, buffers, buffers + context->buffer_length);
}

static KmStatus compute_all_panels(const KmMelFeaturesArgs *args, const MelTables *tables,
                                   const Plan *plan) {
  const int64_t panel_count = km_ceil_div(args->dst.rows, LANES);
  MelContext context = {
      args,
      tables,
      plan,
      panel_count,
      km_min(panel_count, km_num_threads()),
      km_round_up(km_max(2 * plan->per_lane.length + 2, args->spec.bin_count + 1), 16)};
  KM_SCRATCH(scratch, REAL_DTYPE, KM_HOST);
  KmDense workspace;
  KM_TRY(km_allocate_scratch(&scratch, &workspace, context.chunk_count,
                             2 * context.buffer_length * LANES));
  context.workspace = workspace.data;
  km_parallel_for(context.chunk_count, 8 * args->dst.rows * context.buffer_length, compute_chunks,
                  &context);
  return KM_OK;
}

KmStatus VARIANT(km_cpu_run_mel_features)(const KmMelFeaturesArgs *args) {
  TableCache *cache = acquire_tables(&args->spec);
  Plan *plan = VARIANT(km_acquire_fft_plan)(args->spec.fft_size / 2, true, false);
  const KmStatus status =
      cache && plan ? compute_all_panels(args, &cache->tables, plan)
                    : KM_FAIL(KM_ERR_MEMORY, "cannot allocate the tables for an FFT of %d points",
                              args->spec.fft_size);
  if (plan) VARIANT(km_release_fft_plan)(plan);
  release_tables(cache);
  return status;
}

static void limit_rows(const void *context, int64_t begin, int64_t end) {
  const KmLimitRangeArgs *args = context;
  const Real min_value = *get_row(&args->max_value, 0) - (Real)args->range;
  const int64_t cols = args->dst.cols;
  for (int64_t r = begin; r < end; r++) {
    const Real *src = get_row(&args->src, r);
    Real row[KM_MAX_MEL_BIN_COUNT];
#pragma omp simd
    for (int64_t c = 0; c < cols; c++) row[c] = real_max(src[c], min_value);
    km_store_elements(args->dst.data, args->dst.dtype, r * args->dst.stride, row, cols);
  }
}

KmStatus VARIANT(km_cpu_run_limit_range)(const KmLimitRangeArgs *args) {
  km_parallel_for(args->dst.rows, args->dst.rows * args->dst.cols, limit_rows, args);
  return KM_OK;
}
