/* Mel features on a GPU. One kernel takes each block of frames from samples to features in shared
 * memory. A small kernel computes its tables first, so that a call needs no transfer or cache. */
#include "base/divisor.h"
#include "cudamatrix/kernels/fft/features/block_fft.cuh"
#include "cudamatrix/kernels/warp_sum.cuh"
#include "matrix/formulas/convert.h"
#include "matrix/formulas/features.h"
#include "matrix/formulas/rows.h"

namespace {

constexpr int WARP_COUNT = THREADS / WARP, MAX_BLOCK_FRAMES = 16, MAX_SHARED_BYTES = 55 << 10;

/* A block has two buffers in shared memory. The first has the FFT's points and then the mel
 * energies; the second has the spectra and then the cepstra. */
struct BlockLayout {
  int log2_frame_count;
  int pitch; /* odd, so that a warp can also access consecutive items of one frame */
  int second_buffer_offset, shared_bytes;
};

BlockLayout make_block_layout(const KmMelSpec &spec, int log2_frame_count) {
  const int pitch = 1 << log2_frame_count | 1;
  const int offset = pitch * (int)km_max(spec.fft_size, spec.bin_count);
  const int size = pitch * (int)km_max(get_spectrum_size(&spec), spec.cepstrum_count);
  return {log2_frame_count, pitch, offset, (offset + size) * (int)sizeof(Real)};
}

/* Each warp of the first filter_block_count blocks computes one filter. */
__global__ void __launch_bounds__(THREADS)
    fill_tables(const __grid_constant__ KmMelSpec spec, const MelTables tables,
                const __grid_constant__ FftPlan plan, int filter_block_count) {
  km_begin_kernel();
  const int index = blockIdx.x * THREADS + threadIdx.x;
  if (blockIdx.x < filter_block_count) {
    if (index / WARP < spec.bin_count)
      fill_mel_filter(&spec, &tables, index / WARP, index % WARP, WARP);
    return;
  }
  const int first = index - filter_block_count * THREADS,
            stride = (gridDim.x - filter_block_count) * THREADS;
  fill_window_and_dct(&spec, &tables, first, stride);
  fill_fft_tables(plan, stride - 1 - first, stride);
}

/* A warp sets the FFT's input for one frame, and returns the sum of squares for its energy. */
template <typename GetSample>
__device__ __forceinline__ Real load_frame(const KmMelFeaturesArgs &args, const Real *window,
                                           Point *points, int pitch, GetSample get_sample) {
  const int lane = threadIdx.x % WARP, length = args.spec.frame_length;
  const Real preemphasis = (Real)args.preemphasis;
  Real mean = 0, square_sum = 0;
  if (args.removes_dc_offset) {
#pragma unroll 4
    for (int i = lane; i < length; i += WARP) mean += get_sample(i);
    mean = sum_across_warp(mean) / (Real)length;
  }
  Real *component = (Real *)(points + lane / 2 * pitch) + lane % 2;
  int i = lane;
#pragma unroll 4
  for (; i < length; i += WARP, component += WARP * pitch) {
    const Real sample = get_sample(i) - mean, previous = get_sample(max(i - 1, 0)) - mean;
    const Real windowed = (sample - preemphasis * previous) * window[i];
    const Real term = args.uses_windowed_energy ? windowed : sample;
    square_sum += term * term;
    *component = windowed;
  }
#pragma unroll 1
  for (; i < args.spec.fft_size; i += WARP, component += WARP * pitch) *component = 0;
  return args.energy_column >= 0 ? sum_across_warp(square_sum) : 0;
}

__device__ __noinline__ Real get_edge_sample(const KmMelFeaturesArgs *args, int64_t index) {
  return get_signal_sample(args, index);
}

__device__ __forceinline__ Real compute_weighted_sum(const Real *x, int pitch, const Real *weights,
                                                     int begin, int end) {
  Real sum = 0;
#pragma unroll 4
  for (int k = begin; k < end; k++) sum += x[k * pitch] * weights[k];
  return sum;
}

__global__ void __launch_bounds__(THREADS, KM_BITS == 32 ? 4 : 2)
    compute_mel_features(const __grid_constant__ KmMelFeaturesArgs args, const MelTables tables,
                         const __grid_constant__ FftPlan plan, const BlockLayout layout) {
  km_begin_kernel();
  extern __shared__ Point points[];
  __shared__ Real square_sums[MAX_BLOCK_FRAMES];
  const KmMelSpec &spec = args.spec;
  const int pitch = layout.pitch, warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const int64_t first_row = (int64_t)blockIdx.x << layout.log2_frame_count;
  const int frame_count = (int)km_min(1 << layout.log2_frame_count, args.dst.rows - first_row);

  for (int frame = warp; frame < frame_count; frame += WARP_COUNT) {
    const int64_t start = args.first_sample + (first_row + frame) * args.frame_shift,
                  end = start + spec.frame_length;
    const Real *samples = (const Real *)args.samples.data + start;
    Real square_sum;
    if (start >= 0 && end <= args.samples.cols) {
      square_sum =
          load_frame(args, tables.window, points + frame, pitch, [&](int i) { return samples[i]; });
    } else {
      const bool is_padding = start >= args.samples.cols && end <= args.signal_length;
      square_sum = load_frame(args, tables.window, points + frame, pitch, [&](int i) {
        return is_padding ? 0 : get_edge_sample(&args, start + i);
      });
    }
    if (lane == 0) square_sums[frame] = square_sum;
  }
  __syncthreads();

  /* The threads of absent frames start beyond every loop's end. */
  const int own_frame = threadIdx.x & ((1 << layout.log2_frame_count) - 1);
  const FrameThread thread = {
      points + own_frame, pitch,
      own_frame < frame_count ? (int)threadIdx.x >> layout.log2_frame_count : KM_MAX_FRAME_LENGTH,
      THREADS >> layout.log2_frame_count};
  Real *first_buffer = (Real *)points, *second_buffer = first_buffer + layout.second_buffer_offset;
  compute_power_spectra(plan, thread, [&](int k, Real power) {
    second_buffer[k * pitch + own_frame] = args.uses_magnitude ? real_sqrt(power) : power;
  });
  __syncthreads();

  const Real mel_floor = (Real)args.mel_floor, log_scale = (Real)args.log_scale,
             log_offset = (Real)args.log_offset;
  for (int bin = thread.first; bin < spec.bin_count; bin += thread.stride) {
    const MelRange range = tables.ranges[bin];
    const Real energy =
        compute_weighted_sum(second_buffer + own_frame, pitch,
                             get_filter_weights(&spec, &tables, bin), range.begin, range.end);
    first_buffer[bin * pitch + own_frame] =
        args.is_linear ? energy : compress_mel_energy(energy, mel_floor, log_scale, log_offset);
  }
  __syncthreads();

  if (spec.cepstrum_count) {
    for (int c = thread.first; c < spec.cepstrum_count; c += thread.stride) {
      second_buffer[c * pitch + own_frame] = compute_weighted_sum(
          first_buffer + own_frame, pitch, tables.dct + c * spec.bin_count, 0, spec.bin_count);
    }
    __syncthreads();
  }

  const Real *features = spec.cepstrum_count ? second_buffer : first_buffer;
  for (int frame = warp; frame < frame_count; frame += WARP_COUNT) {
#pragma unroll 1
    for (int c = lane; c < (int)args.dst.cols; c += WARP) {
      km_store_element(args.dst.data, args.dst.dtype, (first_row + frame) * args.dst.stride + c,
                       c == args.energy_column ? compute_log_energy(&args, square_sums[frame])
                                               : features[(c - args.first_column) * pitch + frame]);
    }
  }
}

__global__ void __launch_bounds__(THREADS)
    limit_range(const KmLimitRangeArgs args, KmDivisor cols) {
  km_begin_kernel();
  const Real min_value = *get_row(&args.max_value, 0) - (Real)args.range;
  for (int64_t i = get_thread_index(); i < args.dst.rows * cols.value; i += get_grid_stride()) {
    const auto [r, c] = km_divide(i, cols);
    km_store_element(args.dst.data, args.dst.dtype, r * args.dst.stride + c,
                     real_max(get_row(&args.src, r)[c], min_value));
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_mel_features)(KmQueue *queue,
                                                       const KmMelFeaturesArgs *args) {
  const KmMelSpec &spec = args->spec;
  const FftPlan plan = make_fft_plan(spec.fft_size / 2, queue->scratch);
  const MelTables tables =
      locate_mel_tables(&spec, (char *)queue->scratch + get_fft_table_bytes(plan.point_count));
  const int filter_block_count = (int)km_ceil_div(spec.bin_count, WARP_COUNT);
  const int other_block_count =
      (int)get_grid_size(2 * spec.fft_size + spec.cepstrum_count * spec.bin_count);
  KM_TRY(km_launch_kernel(queue, fill_tables, filter_block_count + other_block_count, THREADS, 0,
                          spec, tables, plan, filter_block_count));

  /* Use fewer frames in a block if they do not fit, or if multiprocessors would be idle. */
  BlockLayout layout = make_block_layout(spec, __builtin_ctz(MAX_BLOCK_FRAMES));
  while (layout.shared_bytes > MAX_SHARED_BYTES ||
         (layout.log2_frame_count > 2 &&
          args->dst.rows >> layout.log2_frame_count < 2 * queue->multiprocessors))
    layout = make_block_layout(spec, layout.log2_frame_count - 1);
  KM_TRY(km_check_cuda(
      cudaFuncSetAttribute(compute_mel_features, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           MAX_SHARED_BYTES),
      "reserving shared memory"));
  return km_launch_kernel(queue, compute_mel_features,
                          (unsigned)km_ceil_div(args->dst.rows, 1 << layout.log2_frame_count),
                          THREADS, layout.shared_bytes, *args, tables, plan, layout);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_limit_range)(KmQueue *queue,
                                                      const KmLimitRangeArgs *args) {
  return km_launch_kernel(
      queue, limit_range,
      get_grid_size(args->dst.rows * args->dst.cols, THREADS, 16 * queue->multiprocessors), THREADS,
      0, *args, km_make_divisor(args->dst.cols));
}
