/* Power spectra of a few real frames in shared memory, by decimation in frequency and in place.
 * Adjacent threads work on the same point of different frames, so they share their twiddle factors
 * and have no bank conflicts. */
#ifndef KM_CUDAMATRIX_KERNELS_FFT_FEATURES_BLOCK_FFT_CUH
#define KM_CUDAMATRIX_KERNELS_FFT_FEATURES_BLOCK_FFT_CUH

#include "cudamatrix/kernels/grid.cuh"
#include "matrix/formulas/maths.h"

namespace {

struct alignas(2 * sizeof(Real)) Point {
  Real re, im;
};

__device__ __forceinline__ Point operator+(Point a, Point b) { return {a.re + b.re, a.im + b.im}; }
__device__ __forceinline__ Point operator-(Point a, Point b) { return {a.re - b.re, a.im - b.im}; }
__device__ __forceinline__ Point operator*(Point a, Point b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
__device__ __forceinline__ Point multiply_by_minus_i(Point a) { return {a.im, -a.re}; }

constexpr int MAX_STAGE_COUNT = 7, RECIPROCAL_BITS = 20;

/* Splits each subtransform into `radix` of `length` points. */
struct FftStage {
  int radix, length, butterfly_count;
  int root_stride;
  int length_reciprocal; /* in fixed point; exact for every butterfly index */
};

/* A real frame is transformed as point_count complex points. The stages leave subtransforms of
 * leaf_length points, which has no factor 2, 3 or 5; those are evaluated directly. */
struct FftPlan {
  int point_count, leaf_length, stage_count;
  FftStage stages[MAX_STAGE_COUNT];
  Point *roots;   /* exp(-pi i k / point_count), for k < 2 * point_count */
  int *positions; /* of the leaf that has frequency k, for k <= point_count */
};

inline size_t get_fft_table_bytes(int point_count) {
  return km_round_up(2 * point_count * sizeof(Point) + (point_count + 1) * sizeof(int), 16);
}

inline FftPlan make_fft_plan(int point_count, void *table_memory) {
  FftPlan plan = {point_count, point_count};
  constexpr int radices[] = {8, 4, 2, 5, 3};
  for (const int radix : radices) {
    while (plan.leaf_length % radix == 0) {
      const int length = plan.leaf_length / radix;
      plan.stages[plan.stage_count++] = {radix, length, point_count / radix,
                                         2 * point_count / plan.leaf_length,
                                         (int)km_ceil_div(1 << RECIPROCAL_BITS, length)};
      plan.leaf_length = length;
    }
  }
  plan.roots = (Point *)table_memory;
  plan.positions = (int *)(plan.roots + 2 * point_count);
  return plan;
}

/* Sets every `stride`-th entry of the plan's tables, from number `first` on. */
__device__ __forceinline__ void fill_fft_tables(const FftPlan &plan, int first, int stride) {
  for (int k = first; k < 2 * plan.point_count; k += stride) {
    double sine, cosine;
    sincospi((double)-k / plan.point_count, &sine, &cosine);
    plan.roots[k] = {(Real)cosine, (Real)sine};
    int position = 0;
    for (int i = 0, digits = k; i < plan.stage_count; digits /= plan.stages[i++].radix)
      position += digits % plan.stages[i].radix * plan.stages[i].length;
    if (k <= plan.point_count) plan.positions[k] = position;
  }
}

/* A thread's frame, and the items of that frame that it processes: first, first + stride, ... */
struct FrameThread {
  Point *points; /* point k is points[k * pitch] */
  int pitch, first, stride;
};

/* Replaces x by its DFT. For an odd RADIX, unit_roots[j] = exp(-2 pi i j / RADIX). */
template <int RADIX>
__device__ __forceinline__ void compute_dft(Point (&x)[RADIX], const Point *unit_roots) {
  if constexpr (RADIX % 2 == 0) {
    constexpr int HALF = RADIX / 2;
    constexpr Real SCALE = M_SQRT1_2;
    Point even[HALF], odd[HALF];
#pragma unroll
    for (int j = 0; j < HALF; j++) {
      even[j] = x[j] + x[j + HALF];
      Point d = x[j] - x[j + HALF];
      const int eighths = 8 / RADIX * j;
      if (eighths & 1) d = {(d.re + d.im) * SCALE, (d.im - d.re) * SCALE};
      odd[j] = eighths & 2 ? multiply_by_minus_i(d) : d;
    }
    compute_dft(even, unit_roots);
    compute_dft(odd, unit_roots);
#pragma unroll
    for (int j = 0; j < HALF; j++) x[2 * j] = even[j], x[2 * j + 1] = odd[j];
  } else if constexpr (RADIX > 1) {
    Point sums[RADIX / 2 + 1], differences[RADIX / 2 + 1];
    const Point first = x[0];
#pragma unroll
    for (int j = 1; 2 * j < RADIX; j++) {
      sums[j] = x[j] + x[RADIX - j];
      differences[j] = x[j] - x[RADIX - j];
      x[0] = x[0] + sums[j];
    }
#pragma unroll
    for (int k = 1; 2 * k < RADIX; k++) {
      Point even = first, odd = {};
#pragma unroll
      for (int j = 1; 2 * j < RADIX; j++) {
        const Point w = unit_roots[j * k % RADIX];
        even = {even.re + sums[j].re * w.re, even.im + sums[j].im * w.re};
        odd = {odd.re - differences[j].im * w.im, odd.im + differences[j].re * w.im};
      }
      x[k] = even + odd, x[RADIX - k] = even - odd;
    }
  }
}

template <int RADIX>
__device__ __forceinline__ void run_fft_stage(const FftPlan &plan, const FftStage &stage,
                                              const FrameThread &thread) {
  Point unit_roots[RADIX];
#pragma unroll
  for (int j = 1; j < RADIX; j++) {
    if (RADIX % 2) unit_roots[j] = plan.roots[2 * j * stage.butterfly_count];
  }
  const int leg_stride = stage.length * thread.pitch;
  for (int i = thread.first; i < stage.butterfly_count; i += thread.stride) {
    const int subtransform = i * stage.length_reciprocal >> RECIPROCAL_BITS,
              k = i - subtransform * stage.length;
    Point *legs = thread.points + (subtransform * RADIX * stage.length + k) * thread.pitch;
    Point x[RADIX];
#pragma unroll
    for (int j = 0; j < RADIX; j++) x[j] = legs[j * leg_stride];
    compute_dft(x, unit_roots);
    if (stage.length > 1) {
#pragma unroll
      for (int j = 1; j < RADIX; j++) x[j] = x[j] * plan.roots[j * k * stage.root_stride];
    }
#pragma unroll
    for (int j = 0; j < RADIX; j++) legs[j * leg_stride] = x[j];
  }
}

/* Returns point k <= point_count of the complex transform, after the stages. */
__device__ __forceinline__ Point get_frequency(const FftPlan &plan, const FrameThread &thread,
                                               int k) {
  const Point *leaf = thread.points + plan.positions[k] * thread.pitch;
  Point sum = leaf[0];
  if (plan.leaf_length == 1) return sum;
  const int leaf_count = plan.point_count / plan.leaf_length;
  const int increment = k / leaf_count % plan.leaf_length;
#pragma unroll 1
  for (int j = 1, phase = 0; j < plan.leaf_length; j++) {
    phase += phase + increment < plan.leaf_length ? increment : increment - plan.leaf_length;
    sum = sum + leaf[j * thread.pitch] * plan.roots[2 * leaf_count * phase];
  }
  return sum;
}

/* Calls store(k, power) for each k <= point_count of the real transform. All threads of the block
 * call this, after a barrier. */
template <typename Store>
__device__ __forceinline__ void compute_power_spectra(const FftPlan &plan,
                                                      const FrameThread &thread, Store store) {
  for (int i = 0; i < plan.stage_count; i++) {
    const FftStage &stage = plan.stages[i];
    switch (stage.radix) {
      case 8: run_fft_stage<8>(plan, stage, thread); break;
      case 4: run_fft_stage<4>(plan, stage, thread); break;
      case 2: run_fft_stage<2>(plan, stage, thread); break;
      case 5: run_fft_stage<5>(plan, stage, thread); break;
      default: run_fft_stage<3>(plan, stage, thread);
    }
    __syncthreads();
  }
  const int n = plan.point_count;
#pragma unroll 2
  for (int k = thread.first; 2 * k <= n; k += thread.stride) {
    const Point a = get_frequency(plan, thread, k), b = get_frequency(plan, thread, n - k);
    const Point even = {a.re + b.re, a.im - b.im},
                odd = multiply_by_minus_i(Point{a.re - b.re, a.im + b.im}) * plan.roots[k];
    const Point low = even + odd, high = even - odd;
    store(k, REAL(0.25) * (low.re * low.re + low.im * low.im));
    store(n - k, REAL(0.25) * (high.re * high.re + high.im * high.im));
  }
}

}  // namespace

#endif
