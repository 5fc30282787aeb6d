/* Rotary position embedding on a GPU. A thread rotates WIDTH pairs of one row in several heads. */
#define KM_BITS 32
#include "cudamatrix/kernels/grid.cuh"
#include "cudamatrix/kernels/nn/attention/launchers.h"
#include "matrix/formulas/convert.h"
#include "matrix/formulas/rotary.h"

namespace {

constexpr int HEADS_PER_THREAD = 4;

template <KmDtype DTYPE, int WIDTH>
__global__ void __launch_bounds__(THREADS)
    rotary_kernel(const __grid_constant__ KmRotaryArgs args, int threads_per_row,
                  int blocks_per_utterance) {
  using Type = Storage<DTYPE>;
  struct alignas(WIDTH * sizeof(typename Type::Element)) Pack {
    typename Type::Element elements[WIDTH];
  };
  km_begin_kernel();
  const unsigned utterance = blockIdx.x / blocks_per_utterance,
                 pack_count = args.pair_count / WIDTH;
  const int64_t index = (int64_t)(blockIdx.x % blocks_per_utterance) * THREADS + threadIdx.x,
                row = index / threads_per_row;
  const unsigned row_index = index - row * threads_per_row, pack = row_index % pack_count;
  const int64_t first_head = (int64_t)(row_index / pack_count) * HEADS_PER_THREAD;
  const KmSegment segment = km_get_segment(&args.segments, utterance);
  const int64_t position =
      args.first_position + km_get_cached_length(&args.cache_segments, utterance) + row;
  if (row >= segment.length) return;

  const int64_t head_packs = args.head_size / WIDTH, head_count = args.head_count - first_head;
  const Pack *src = (const Pack *)args.src.data +
                    (segment.start + row) * (args.src.stride / WIDTH) + first_head * head_packs;
  Pack *dst = (Pack *)args.dst.data + (segment.start + row) * (args.dst.stride / WIDTH) +
              first_head * head_packs;
  const unsigned first = args.is_interleaved ? 2 * pack : pack,
                 second = first + (args.is_interleaved ? 1 : pack_count);
  Pack packs[HEADS_PER_THREAD][2];
#pragma unroll
  for (int h = 0; h < HEADS_PER_THREAD; h++) {
    if (h < head_count)
      packs[h][0] = src[h * head_packs + first], packs[h][1] = src[h * head_packs + second];
  }
  KmPoint rotations[WIDTH];
#pragma unroll
  for (int i = 0; i < WIDTH; i++)
    rotations[i] = km_compute_rotation(position, args.frequencies[pack * WIDTH + i]);
#pragma unroll
  for (int h = 0; h < HEADS_PER_THREAD; h++) {
    if (h >= head_count) break;
    const auto rotate_pairs = [&](int step, int distance) {
#pragma unroll
      for (int i = 0; i < WIDTH; i++) {
        auto &x = packs[h][i * step / WIDTH].elements[i * step % WIDTH];
        auto &y = packs[h][(i * step + distance) / WIDTH].elements[(i * step + distance) % WIDTH];
        const KmPoint rotated =
            km_rotate_pair(Type::decode(x), Type::decode(y), rotations[i].x, rotations[i].y);
        x = Type::encode(rotated.x);
        y = Type::encode(rotated.y);
      }
    };
    args.is_interleaved ? rotate_pairs(2, 1) : rotate_pairs(1, WIDTH);
    dst[h * head_packs + first] = packs[h][0];
    dst[h * head_packs + second] = packs[h][1];
#pragma unroll 1
    for (int64_t i = 2 * pack_count + pack; dst != src && i < head_packs; i += pack_count)
      dst[h * head_packs + i] = src[h * head_packs + i];
  }
}

template <KmDtype DTYPE>
KmStatus launch_rotary(KmQueue *queue, const KmRotaryArgs *args) {
  const bool is_aligned =
      ((uintptr_t)args->dst.data | (uintptr_t)args->src.data) % (4 * km_dtype_size(DTYPE)) == 0 &&
      (args->dst.stride | args->src.stride | args->head_size | args->pair_count) % 4 == 0;
  const int64_t threads_per_row =
      args->pair_count / (is_aligned ? 4 : 1) * km_ceil_div(args->head_count, HEADS_PER_THREAD);
  const int64_t blocks_per_utterance =
      km_ceil_div(threads_per_row * args->segments.max_length, THREADS);
  KM_TRY(
      km_check_block_count(km_max(threads_per_row, blocks_per_utterance * args->segments.count)));
  return km_launch_kernel(queue, is_aligned ? rotary_kernel<DTYPE, 4> : rotary_kernel<DTYPE, 1>,
                          blocks_per_utterance * args->segments.count, THREADS, 0, *args,
                          (int)threads_per_row, (int)blocks_per_utterance);
}

}  // namespace

KmStatus km_launch_rotary(KmQueue *queue, const KmRotaryArgs *args) {
  switch (args->dst.dtype) {
    case KM_F16: return launch_rotary<KM_F16>(queue, args);
    case KM_BF16: return launch_rotary<KM_BF16>(queue, args);
    default: return launch_rotary<KM_F32>(queue, args);
  }
}
