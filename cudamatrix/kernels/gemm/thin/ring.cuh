/* The ring buffer through which a block's weights pass. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_THIN_RING_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_THIN_RING_CUH

#include "cudamatrix/kernels/gemm/split/hopper.cuh"
#include "cudamatrix/kernels/gemm/thin/products.cuh"

struct RingBarriers {
  uint64_t full[KM_THIN_MAX_STAGES], empty[KM_THIN_MAX_STAGES];
};

DEVICE int get_first_col(const KmThinArgs &args) { return blockIdx.x * args.block_cols; }
DEVICE int count_cols(const KmThinArgs &args) {
  return min(args.block_cols, args.out.cols - get_first_col(args));
}

/* The position of one of a warp's slices. */
struct Slice {
  int index, tap, k;

  __device__ bool exists(const KmThinArgs &args) const { return tap < args.tap_count; }
  __device__ Slice skip(const KmThinArgs &args, int count) const {
    const int padded_k = (args.tap_k + KM_THIN_SLICE_K - 1) & -KM_THIN_SLICE_K;
    Slice next = {index + count, tap, k + count * KM_THIN_SLICE_K};
#pragma unroll 1
    while (next.k >= padded_k) next.k -= padded_k, next.tap++;
    return next;
  }
};

/* Copies 4 or 16 bytes to shared memory, or writes zeros unless is_in_bounds. */
template <typename Value>
DEVICE void start_copy(void *dst, const void *src, bool is_in_bounds) {
#if __CUDA_ARCH__ >= 800
  if (sizeof(Value) == 4)
    return copy_float(get_shared_address(dst), (const float *)src, is_in_bounds);
  copy_float4(get_shared_address(dst), (const float *)src, is_in_bounds ? 4 : 0);
#else
  *(Value *)dst = load_or_zero<Value>((const char *)src, is_in_bounds);
#endif
}

/* Waits for the warp's own copies to its oldest stage. */
DEVICE void wait_for_warp_copies([[maybe_unused]] int stage_count) {
#if __CUDA_ARCH__ >= 800
  static_assert(KM_THIN_MAX_STAGES == 4);
  wait_for_copy_groups<3>();
  if (stage_count <= 3) wait_for_copy_groups<2>();
  if (stage_count <= 2) wait_for_copy_groups<1>();
  if (stage_count <= 1) wait_for_copy_groups<0>();
#endif
}

/* Starts to copy whatever bulk copies do not. Columns beyond the end of dst are left unwritten, and
 * their sums are ignored. */
template <KmDtype DTYPE>
DEVICE void start_warp_copies(const Stage<DTYPE> &stage, const KmThinArgs &args, Slice slice) {
  constexpr int COL_LANES = Stage<DTYPE>::SLICE_BYTES / 16, SCALE_COUNT = KM_THIN_SLICE_K / 32;
  const int first_col = get_first_col(args),
            end_col = slice.exists(args) ? min(stage.end_col, count_cols(args)) : 0;
  if (slice.index >= args.bulk_slices) {
    const int byte = get_lane() % COL_LANES * 16, offset = slice.k * stage.ELEMENT_BYTES + byte;
    const bool is_in_bounds = offset < args.tap_bytes;
    const char *src = args.weights + first_col * args.weights_pitch + slice.tap * args.tap_bytes +
                      (is_in_bounds ? offset : 0);
#pragma unroll 4
    for (int col = stage.first_col + get_lane() / COL_LANES; col < end_col; col += 32 / COL_LANES)
      start_copy<uint4>(stage.get_weights(col, byte), src + col * args.weights_pitch, is_in_bounds);
  }
  if (DTYPE == INT8 && stage.has_scales) {
    const int i = get_lane() % SCALE_COUNT,
              block = min(slice.k + 32 * i, args.tap_k - 1) / args.block_size;
    const float *scales = args.scales + slice.tap * args.tap_scales + block;
#pragma unroll 1
    for (int col = stage.first_col + get_lane() / SCALE_COUNT; col < end_col;
         col += 32 / SCALE_COUNT)
      start_copy<float>(stage.get_scales(col) + i,
                        scales + (int64_t)(first_col + col) * args.tap_count * args.tap_scales,
                        true);
  }
#if __CUDA_ARCH__ >= 800
  commit_copy_group();
#endif
}

/* A position in the ring buffer. Without bulk copies, the barriers are not used. */
struct RingCursor {
  int stage = 0, parity = 0;

  __device__ void advance(const KmThinArgs &args) {
    if (++stage == args.stage_count) stage = 0, parity ^= 1;
  }

#if __CUDA_ARCH__ >= 900
  DEVICE void init_barriers(RingBarriers &barriers, const KmThinArgs &args) {
    if (threadIdx.x < args.stage_count) {
      init_mbarrier(&barriers.full[threadIdx.x], 1);
      init_mbarrier(&barriers.empty[threadIdx.x], args.warp_count);
      fence_async_proxy();
    }
    __syncthreads();
  }
  __device__ void wait_until_full(RingBarriers &barriers) const {
    wait_mbarrier(&barriers.full[stage], parity);
  }
  __device__ void release(RingBarriers &barriers) const {
    if (get_lane() == 0) arrive_mbarrier(&barriers.empty[stage]);
  }

  /* One warp copies the rounds that start at slices [begin, end). */
  __device__ void start_bulk_copies(RingBarriers &barriers, const KmThinArgs &args, char *ring,
                                    int slice_bytes, int begin, int end) {
#pragma unroll 1
    for (; begin < min(end, args.bulk_slices); begin += args.round_slices, advance(args)) {
      const int bytes = min(args.round_slices, args.bulk_slices - begin) * slice_bytes;
      const uint32_t dst = get_shared_address(ring) + stage * args.round_slices * slice_bytes;
      const char *src =
          args.weights + get_first_col(args) * args.weights_pitch + begin * slice_bytes;
      wait_mbarrier(&barriers.empty[stage], parity ^ 1);
      if (get_lane() == 0)
        arrive_mbarrier_expecting(&barriers.full[stage], count_cols(args) * bytes);
      __syncwarp();
#pragma unroll 1
      for (int col = get_lane(); col < count_cols(args); col += 32)
        copy_bytes(dst + col * args.ring_pitch, src + col * args.weights_pitch, bytes,
                   &barriers.full[stage]);
      __syncwarp();
    }
  }
#else
  DEVICE void init_barriers(RingBarriers &, const KmThinArgs &) {}
  __device__ void wait_until_full(RingBarriers &) const {}
  __device__ void release(RingBarriers &) const {}
  __device__ void start_bulk_copies(RingBarriers &, const KmThinArgs &, char *, int, int, int) {}
#endif
};

#endif
