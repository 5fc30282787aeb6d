/* KM_AXIS_ALL, and KM_AXIS_ROW with rows too long for on-chip memory. Several blocks accumulate
 * chunks of a slice, and the last to finish merges them in a fixed order. A second kernel emits. */
#include "cudamatrix/kernels/reduce/reduce.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int MAX_SLICES_PER_LAUNCH = KM_QUEUE_COUNTER_COUNT;

struct SliceScratch {
  EmitFactors factors[MAX_SLICES_PER_LAUNCH];
  Accumulator partials[2 * MAX_SLICES_PER_LAUNCH];
};
static_assert(sizeof(SliceScratch) <= KM_QUEUE_SCRATCH_BYTES);

/* blockIdx.y is the index of a slice relative to first_slice. gridDim.x blocks reduce each slice.
 */
struct SlicePlan {
  int64_t first_slice, chunk_count; /* a chunk has U packs for each thread */
  PackIterator walk;
  KmDivisor group_divisor;
  SliceScratch *scratch;
  unsigned *counters;
  KmResultBuffer *result_buffer;
  uint64_t sequence_number;
};

template <KmReduceOp Op>
KM_FORMULA Accumulator merge_block(Accumulator partial, Real p, GroupWorkspace &workspace) {
  Accumulator total = {reduce_group_max<Op>(partial.max_key, THREADS, workspace)};
#pragma unroll
  for (int i = 0; i < reduce_get_traits(Op).sum_count; i++)
    total.sums[i] = reduce_rescale_sum(Op, i, partial, total.max_key, p);
  reduce_group_sums<Op>(total, THREADS, workspace);
  return total;
}

template <KmReduceOp Op, int U>
__global__ void __launch_bounds__(THREADS, 4)
    reduce_slices_kernel(const __grid_constant__ KmReduceArgs args,
                         const __grid_constant__ SlicePlan plan) {
  constexpr ReduceTraits traits = reduce_get_traits(Op);
  __shared__ GroupWorkspace workspace;
  const KmQuotient slice_index = km_divide(plan.first_slice + blockIdx.y, plan.group_divisor);
  const Real p = (Real)args.p;
  Accumulator total = reduce_make_empty(Op);
  km_begin_kernel();

  const auto add_tile = [&](const PackCoordinates<U> &at) {
    RegisterTile<Op, U> tile = {at};
    tile.load_inputs(args, slice_index.quotient, slice_index.remainder * args.cols);
    if constexpr (reduce_get_traits(Op).has_max)
      tile.rescale_accumulator(total, tile.find_max_key(total.max_key), p);
    tile.add_to_sums(total, args, false);
  };
  const Stored *start =
      get_element_pointer(args.in[0], slice_index.quotient, slice_index.remainder * args.cols);
  for (int64_t chunk = blockIdx.x; chunk < plan.chunk_count; chunk += gridDim.x) {
    process_block_packs<STORED_WIDTH, U, THREADS>(chunk, plan.walk, start, args.in[0].stride,
                                                  add_tile);
  }
  total = merge_block<Op>(total, p, workspace);

  if (gridDim.x > 1) {
    Accumulator *partials = plan.scratch->partials + blockIdx.y * gridDim.x;
    if (threadIdx.x == 0) partials[blockIdx.x] = total;
    if (!is_last_block(&plan.counters[blockIdx.y], gridDim.x)) return;
    total = reduce_make_empty(Op);
    for (unsigned i = threadIdx.x; i < gridDim.x; i += THREADS) {
      const Accumulator partial = {__ldcg(&partials[i].max_key),
                                   {__ldcg(&partials[i].sums[0]), __ldcg(&partials[i].sums[1])}};
      total = reduce_merge_accumulators(Op, total, partial, p);
    }
    total = merge_block<Op>(total, p, workspace);
  }
  if (threadIdx.x != 0) return;
  if constexpr (traits.emits)
    plan.scratch->factors[blockIdx.y] = reduce_compute_factors(
        Op, total, &args, reduce_load_extra(Op, &args, slice_index.quotient));
  reduce_finalize_slice(Op, &args, slice_index.quotient, slice_index.remainder, total);
  if (args.scalars) {
    km_write_result(plan.result_buffer, plan.sequence_number,
                    reduce_compute_result(Op, 0, total, &args),
                    reduce_compute_result(Op, 1, total, &args));
  }
}

/* Runs in reverse order, to start with the data that the first kernel left in cache. */
template <KmReduceOp Op, int U>
__global__ void __launch_bounds__(THREADS)
    emit_slices_kernel(const __grid_constant__ KmReduceArgs args,
                       const __grid_constant__ SlicePlan plan) {
  const unsigned slice = gridDim.y - 1 - blockIdx.y, chunk = gridDim.x - 1 - blockIdx.x;
  const int64_t r = plan.first_slice + slice;
  km_begin_kernel();
  process_block_packs<STORED_WIDTH, U, THREADS>(
      chunk, plan.walk, get_element_pointer(args.in[0], r, 0), args.in[0].stride,
      [&](const PackCoordinates<U> &at) {
        RegisterTile<Op, U> tile = {at};
        tile.load_inputs(args, r, 0);
        tile.emit_elements(args, r, plan.scratch->factors[slice], false);
      });
}

template <KmReduceOp Op>
KmStatus launch_reduction(KmQueue *queue, const KmReduceArgs &args) {
  constexpr int U = RegisterTile<Op, 1>::has_identity_b ? (sizeof(Stored) == 2 ? 2 : 4)
                                                        : 4 / reduce_get_traits(Op).input_count;
  const bool is_axis_all = args.axis == KM_AXIS_ALL;
  const int64_t slice_count = is_axis_all ? 1 : args.rows * args.group_count,
                rows = is_axis_all ? args.rows : 1;
  const int64_t pack_count = count_slice_packs(args),
                chunk_count = km_ceil_div(rows * pack_count, THREADS * U);
  const int64_t resident_blocks = km_min(4 * queue->multiprocessors, MAX_SLICES_PER_LAUNCH / 4);
  SlicePlan plan = {0,
                    chunk_count,
                    make_pack_iterator(rows, args.cols, pack_count, THREADS),
                    km_make_divisor(args.group_count),
                    static_cast<SliceScratch *>(queue->scratch),
                    queue->counters,
                    queue->result_buffer,
                    queue->sequence_number};
  for (; plan.first_slice < slice_count; plan.first_slice += MAX_SLICES_PER_LAUNCH) {
    const unsigned launch_slices = km_min(slice_count - plan.first_slice, MAX_SLICES_PER_LAUNCH);
    const unsigned block_count =
        km_min(chunk_count, launch_slices == 1 ? resident_blocks
                                               : km_ceil_div(4 * resident_blocks, launch_slices));
    KM_TRY(km_launch_kernel(queue, reduce_slices_kernel<Op, U>, dim3(block_count, launch_slices),
                            THREADS, 0, args, plan));
    if constexpr (reduce_get_traits(Op).emits) {
      KM_TRY(km_launch_kernel(queue, emit_slices_kernel<Op, U>, dim3(chunk_count, launch_slices),
                              THREADS, 0, args, plan));
    }
  }
  return KM_OK;
}

}  // namespace

KmStatus STORED_NAME(km_launch_long_slices)(KmQueue *queue, const KmReduceArgs *args) {
  RETURN_LAUNCH_FOR_OP(KM_AXIS_ROW | KM_AXIS_ALL);
}
