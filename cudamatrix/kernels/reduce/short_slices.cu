/* KM_AXIS_ROW, with one thread group per slice. Short slices get small groups, several to a warp. A
 * group that emits keeps its slice in registers, and so reads it once. */
#include "cudamatrix/kernels/reduce/reduce.cuh"

namespace {

constexpr int THREADS = 128; /* per block, if a group is at most a warp */

/* The number of packs in a register tile. */
template <KmReduceOp Op>
constexpr int TILE_PACKS = sizeof(Stored) == 2 ? 4 / reduce_get_traits(Op).input_count : 4;
static_assert((MAX_GROUP_THREADS * 4 - 1) * 16 == KM_MAX_SHORT_SLICE_BYTES);

struct ThreadGroups {
  int group_size, log_per_block;
  int pass_count; /* each loads U packs per thread; 1 if the group emits or is a block */
  KmDivisor group_divisor;
};

template <KmReduceOp Op, bool IsMultiPass>
__global__ void __launch_bounds__(MAX_GROUP_THREADS)
    reduce_short_kernel(const __grid_constant__ KmReduceArgs args,
                        const ThreadGroups thread_groups) {
  constexpr ReduceTraits traits = reduce_get_traits(Op);
  constexpr int U = TILE_PACKS<Op>;
  constexpr bool keeps_terms = reduce_has_flag(Op, KM_EMITS_TERMS);
  __shared__ GroupWorkspace workspace;
  const bool fits_in_warp = thread_groups.group_size <= 32;
  const int group_thread =
      fits_in_warp ? threadIdx.x & (thread_groups.group_size - 1) : threadIdx.x;
  const int64_t slice = ((int64_t)blockIdx.x << thread_groups.log_per_block) +
                        (fits_in_warp ? threadIdx.x >> (__ffs(thread_groups.group_size) - 1) : 0);
  const KmQuotient slice_index = traits.emits || args.group_count == 1
                                     ? KmQuotient{slice, 0}
                                     : km_divide(slice, thread_groups.group_divisor);
  const bool is_live = slice_index.quotient < args.rows;
  const int cols = is_live ? (int)args.cols : 0;

  const int skew = is_live ? get_row_skew<STORED_WIDTH>(get_element_pointer(
                                 args.in[0], slice_index.quotient, slice_index.remainder * cols))
                           : 0;

  RegisterTile<Op, U> tile;
  Accumulator total = reduce_make_empty(Op);
  km_begin_kernel();
#pragma unroll 1
  for (int pass = 0; pass < (IsMultiPass ? thread_groups.pass_count : 1); pass++) {
#pragma unroll
    for (int u = 0; u < U; u++) {
      const int c =
          ((pass * U + u) * thread_groups.group_size + group_thread) * STORED_WIDTH - skew;
      tile.at.r[u] = 0;
      tile.at.c[u] = c;
      tile.at.mask[u] = get_pack_mask<STORED_WIDTH>(c, cols - c);
    }
    tile.load_inputs(args, slice_index.quotient, slice_index.remainder * cols);
    if constexpr (traits.has_max) {
      const Real max_key = reduce_group_max<Op>(tile.find_max_key(total.max_key),
                                                thread_groups.group_size, workspace);
      if (pass > 0) tile.rescale_accumulator(total, max_key, (Real)args.p);
      total.max_key = max_key;
    }
    tile.add_to_sums(total, args, keeps_terms);
  }
  reduce_group_sums<Op>(total, thread_groups.group_size, workspace);
  if (!is_live) return;
  if constexpr (traits.emits)
    tile.emit_elements(
        args, slice, reduce_compute_factors(Op, total, &args, reduce_load_extra(Op, &args, slice)),
        keeps_terms);
  if (group_thread == 0)
    reduce_finalize_slice(Op, &args, slice_index.quotient, slice_index.remainder, total);
}

constexpr int SLICES_PER_THREAD = 4;

/* For slices of at most PACK_WIDTH elements, as in group_max with small groups. */
template <KmReduceOp Op>
__global__ void __launch_bounds__(THREADS)
    reduce_packs_kernel(const __grid_constant__ KmReduceArgs args, const PackIterator walk) {
  constexpr int U = SLICES_PER_THREAD;
  const int64_t first = (int64_t)blockIdx.x * (THREADS * U) + threadIdx.x;
  const unsigned mask = get_pack_mask<PACK_WIDTH>(0, (int)args.cols);
  /* `is_plain` means that the results are stored unscaled, in the dtype of the input. */
  const auto reduce_slices = [&](const PackCoordinates<U> &slices, bool is_plain) {
    RegisterTile<Op, U, PACK_WIDTH> all_slices;
#pragma unroll
    for (int u = 0; u < U; u++) {
      all_slices.at.r[u] = slices.r[u];
      all_slices.at.c[u] = slices.c[u] * (int)args.cols;
      all_slices.at.mask[u] = slices.mask[u] ? mask : 0;
    }
    all_slices.load_inputs(args, 0, 0);
#pragma unroll
    for (int u = 0; u < U; u++) {
      RegisterTile<Op, 1, PACK_WIDTH> tile = {
          {{0}, {0}, {all_slices.at.mask[u]}}, {all_slices.a[u]}, {all_slices.b[u]}};
      Accumulator total = reduce_make_empty(Op);
      total.max_key = tile.find_max_key(total.max_key);
      tile.add_to_sums(total, args, false);
      if (is_plain) {
        store_element(get_element_pointer(args.out[0], slices.r[u], 0),
                      (Real)reduce_compute_result(Op, 0, total, &args), args.dtype);
      } else if (slices.mask[u]) {
        reduce_finalize_slice(Op, &args, slices.r[u], slices.c[u], total);
      }
    }
  };
  km_begin_kernel();
  /* Only 16-bit slices are so short that the general steps limit their speed. */
  if (sizeof(Stored) == 2 && args.group_count == 1 && first + (U - 1) * THREADS < args.rows &&
      args.out_dtype[0] == args.dtype && args.alpha == 1 && args.beta == 0) {
    PackCoordinates<U> slices;
#pragma unroll
    for (int u = 0; u < U; u++) {
      slices.r[u] = first + u * THREADS;
      slices.c[u] = 0;
      slices.mask[u] = 1;
    }
    reduce_slices(slices, true);
  } else {
    reduce_slices(get_pack_coordinates<1, U>(first, walk), false);
  }
}

template <KmReduceOp Op>
KmStatus launch_reduction(KmQueue *queue, const KmReduceArgs &args) {
  if constexpr (!reduce_get_traits(Op).emits) {
    if (args.cols <= PACK_WIDTH) {
      return km_launch_kernel(
          queue, reduce_packs_kernel<Op>,
          km_ceil_div(args.rows * args.group_count, THREADS * SLICES_PER_THREAD), THREADS, 0, args,
          make_pack_iterator(args.rows, args.group_count, args.group_count, THREADS));
    }
  }
  constexpr int U = TILE_PACKS<Op>;
  const int64_t slice_count = args.rows * args.group_count, pack_count = count_slice_packs(args);
  /* With few slices, use more threads with fewer packs each. */
  const int64_t available_threads = km_min(queue->multiprocessors * 1024 / slice_count, 128);
  int64_t thread_count = km_max(km_ceil_div(pack_count, U), km_min(pack_count, available_threads));
  constexpr ReduceTraits traits = reduce_get_traits(Op);
  const bool is_cheap = traits.input_count == 1 && !traits.has_max;
  if (traits.emits) {
    /* Neighbouring threads should write neighbouring packs. */
    thread_count = km_max(thread_count, km_min(pack_count, sizeof(Stored) == 2 ? 2 : 4));
  } else if (sizeof(Stored) == 2 && pack_count <= 8 &&
             slice_count >= 1024 * queue->multiprocessors) {
    /* Merging and storing a result costs as much as several packs. */
    thread_count = km_min(thread_count, 2);
  } else if (thread_count > 4 && (thread_count <= 64 || !is_cheap) &&
             slice_count >= 16 * queue->multiprocessors) {
    /* With enough slices, at most one warp reduces each, in several passes. */
    thread_count = thread_count >= 32 ? 32 : thread_count >= 16 ? 16 : thread_count >= 8 ? 8 : 4;
  }
  const int group_size =
      thread_count <= 32 ? 1 << ceil_log2(thread_count) : km_round_up(thread_count, 32);
  const int groups_per_block = group_size <= 32 ? THREADS / group_size : 1;
  const int pass_count = km_ceil_div(pack_count, group_size * U);
  return km_launch_kernel(
      queue,
      pass_count > 1 ? reduce_short_kernel<Op, !traits.emits> : reduce_short_kernel<Op, false>,
      km_ceil_div(slice_count, groups_per_block), group_size * groups_per_block, 0, args,
      ThreadGroups{group_size, ceil_log2(groups_per_block), pass_count,
                   km_make_divisor(args.group_count)});
}

}  // namespace

KmStatus STORED_NAME(km_launch_short_slices)(KmQueue *queue, const KmReduceArgs *args) {
  RETURN_LAUNCH_FOR_OP(KM_AXIS_ROW);
}
