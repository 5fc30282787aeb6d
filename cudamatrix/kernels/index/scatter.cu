/* Scatters on a GPU. If targets may repeat, the sources are sorted by target, and the thread at the
 * start of each run sums the run. Full chunks of a long run are summed beforehand, which bounds a
 * thread's work. If the targets are expected to be distinct, the sort is skipped and the kernel
 * verifies that expectation for each target. */
#include "cudamatrix/kernels/index/check.h"
#include "cudamatrix/kernels/index/claims.cuh"
#include "cudamatrix/kernels/index/launchers.h"
#include "cudamatrix/kernels/slice.cuh"
#include "matrix/formulas/index.h"

extern "C" {
#include "matrix/core/allocation.h"
}

namespace {

constexpr int CHUNK_SIZE = 128, MIN_BATCH_SIZE = 1 << 20;

__global__ void __launch_bounds__(THREADS) add_distinct_elements(const KmScatterArgs args) {
  km_begin_kernel();
  for (int64_t i = get_thread_index(); i < args.src.rows; i += get_grid_stride())
    add_element(&args, i);
}

template <bool ALIGNED>
__device__ __forceinline__ void add_source(Sums &sums, const KmScatterArgs &args,
                                           const Slice<ALIGNED> &slice, int64_t source) {
  if (!ALIGNED && args.src.cols == 1) {
    sums.at[0] += load_column_value(&args.src, source);
  } else {
    sums.add(slice.load(get_row(&args.src, source)));
  }
}

/* A run occupies the sorted positions [first, end). Its full chunks occupy [head, tail). */
struct ChunkSpan {
  int64_t head, tail;
};

__device__ __forceinline__ ChunkSpan find_full_chunks(int64_t first, int64_t end) {
  const int64_t head = km_min(km_round_up(first, CHUNK_SIZE), end);
  return {head, km_max(end / CHUNK_SIZE * CHUNK_SIZE, head)};
}

/* Sorting needs 24 bytes for each source. Short source rows are therefore sorted in batches, to
 * limit the workspace. */
__host__ __device__ inline int64_t get_sort_batch_size(const KmDense &src) {
  return src.cols * sizeof(Real) < 8 * 24 ? km_max(MIN_BATCH_SIZE, km_ceil_div(src.rows, 16))
                                          : src.rows;
}

/* Scatters the sources in [begin, end) whose target is `target`, in the order of scatter_runs. */
template <bool ALIGNED>
__device__ __forceinline__ void scatter_to_target(const KmScatterArgs &args, Slice<ALIGNED> slice,
                                                  int target, int begin, int end) {
  const int32_t *targets = args.targets.data;
  int first = 0, run_length = 0, last_source = 0;
#pragma unroll 1
  for (int source = begin; source < end; source++) {
    first += (unsigned)targets[source] < (unsigned)target;
    if (targets[source] == target) run_length++, last_source = source;
  }
  if (run_length == 0) return;
  Real *row = get_row(&args.matrix, target);
  if (!args.add) return slice.store(row, slice.load(get_row(&args.src, last_source)));
  const ChunkSpan span = find_full_chunks(first, first + run_length);
  Sums sums = {}, chunk = {};
#pragma unroll 1
  for (int source = begin, position = first; source <= last_source; source++) {
    if (targets[source] != target) continue;
    if (position < span.head || position >= span.tail) {
      add_source(sums, args, slice, source);
    } else {
      add_source(chunk, args, slice, source);
      if (position % CHUNK_SIZE == CHUNK_SIZE - 1) sums.add(chunk), chunk = {};
    }
    position++;
  }
  slice.store(row, sums.add_scaled_to(slice.load(row), args.alpha));
}

/* Scatters all sources of one repeated target without a sort, in time linear in the number of
 * sources. It uses the batches of the sorted scatter, so a stale hint changes no bit of the result.
 */
template <bool ALIGNED>
__device__ __noinline__ void scatter_repeated_target(const KmScatterArgs &args,
                                                     Slice<ALIGNED> slice, int target) {
  const int count = (int)args.src.rows, batch_size = (int)get_sort_batch_size(args.src);
#pragma unroll 1
  for (int begin = 0; begin < count; begin += batch_size)
    scatter_to_target(args, slice, target, begin, min(begin + batch_size, count));
}

/* The grid has a thread for each slice. The register limit keeps scatter_repeated_target from
 * lowering the occupancy. */
template <bool ALIGNED>
__global__ void __maxnreg__(ALIGNED ? 32 : 40)
    scatter_distinct(const __grid_constant__ KmScatterArgs args, KmDivisor slices,
                     const KmTargetClaims claims, const KmFaultSink sink, KmDeviceFlags *flags) {
  km_begin_kernel();
  KmIndexes targets = args.targets;
  targets.kind = KM_INDEX_ROW; /* a constant, which removes the other kinds' code */
  km_verify_entries(targets, sink);
  const bool may_repeat = claims.words || km_has_repeated_target(targets, slices);
  if (get_thread_index() >= args.src.rows * slices.value) return;
  const KmQuotient at = km_divide(get_thread_index(), slices);
  const Slice<ALIGNED> slice = {at.remainder, slices.value, args.src.cols};
  Pack<PACK_WIDTH> values = slice.load(get_row(&args.src, at.quotient));
  const int target = targets.data[at.quotient];
  if ((uint64_t)target >= (uint64_t)args.matrix.rows) return;
  const KmTargetClaim claim = may_repeat ? km_get_claim(claims, targets, target) : KmTargetClaim{};
  if (args.add) {
    Sums sums = {};
    sums.add(values);
    values = sums.add_scaled_to(slice.load(get_row(&args.matrix, target)), args.alpha);
  } else if (at.remainder == 0) {
    prefetch_row_ends(get_row(&args.matrix, target), 0, args.src.cols, args.src.cols);
  }
  if (!claim.is_repeated) {
    slice.store(get_row(&args.matrix, target), values);
  } else if (claim.source == at.quotient) {
    if (at.remainder == 0) flags->stale_hint_data = targets.data;
    scatter_repeated_target(args, slice, target);
  }
}

/* Sums each chunk whose sources all have one target. */
template <bool ALIGNED>
__global__ void __launch_bounds__(THREADS) sum_chunks(const KmScatterArgs args, KmDivisor slices,
                                                      const KmSortedTargets sorted, Sums *chunks) {
  km_begin_kernel();
  for (int64_t i = get_thread_index(); i < args.src.rows / CHUNK_SIZE * slices.value;
       i += get_grid_stride()) {
    const KmQuotient at = km_divide(i, slices);
    const int64_t first = at.quotient * CHUNK_SIZE;
    if (sorted.keys[first] == sorted.no_target_key ||
        sorted.keys[first] != sorted.keys[first + CHUNK_SIZE - 1])
      continue;
    const Slice<ALIGNED> slice = {at.remainder, slices.value, args.src.cols};
    Sums sums = {};
#pragma unroll 8
    for (int k = 0; k < CHUNK_SIZE; k++) add_source(sums, args, slice, sorted.sources[first + k]);
    chunks[i] = sums;
  }
}

/* Returns the end of the run that starts at `first`, by exponential search. */
__device__ __forceinline__ int64_t find_run_end(const uint64_t *keys, int64_t first,
                                                int64_t count) {
  int64_t last = first, step = 1;
  for (; last + step < count && keys[last + step] == keys[first]; step *= 2) last += step;
  for (step /= 2; step > 0; step /= 2) {
    if (last + step < count && keys[last + step] == keys[first]) last += step;
  }
  return last + 1;
}

template <bool ALIGNED>
__global__ void __launch_bounds__(THREADS)
    scatter_runs(const KmScatterArgs args, KmDivisor slices, const KmSortedTargets sorted,
                 const Sums *chunks, const KmIndexes unverified, const KmFaultSink sink) {
  km_begin_kernel();
  km_verify_entries(
      {unverified.data, unverified.count, 1, KM_INDEX_ROW, unverified.rows, unverified.cols}, sink);
  for (int64_t i = get_thread_index(); i < args.src.rows * slices.value; i += get_grid_stride()) {
    const KmQuotient at = km_divide(i, slices);
    const uint64_t key = sorted.keys[at.quotient];
    if (key == sorted.no_target_key || (at.quotient > 0 && sorted.keys[at.quotient - 1] == key))
      continue;
    const Slice<ALIGNED> slice = {at.remainder, slices.value, args.src.cols};
    Real *target = (Real *)args.matrix.data + key * sorted.key_stride;
    const int64_t end = find_run_end(sorted.keys, at.quotient, args.src.rows);
    if (!args.add) {
      if (at.remainder == 0) prefetch_row_ends(target, 0, args.src.cols, args.src.cols);
      slice.store(target, slice.load(get_row(&args.src, sorted.sources[end - 1])));
      continue;
    }
    const Pack<PACK_WIDTH> old = slice.load(target);
    const auto [head, tail] = find_full_chunks(at.quotient, end);
    Sums sums = {};
    for (int64_t k = at.quotient; k < head; k++) add_source(sums, args, slice, sorted.sources[k]);
    for (int64_t k = head / CHUNK_SIZE; k < tail / CHUNK_SIZE; k++)
      sums.add(chunks[k * slices.value + at.remainder]);
    for (int64_t k = tail; k < end; k++) add_source(sums, args, slice, sorted.sources[k]);
    slice.store(target, sums.add_scaled_to(old, args.alpha));
  }
}

template <bool ALIGNED>
KmStatus launch_scatter(KmQueue *queue, const KmScatterArgs &args, const KmIndexes &unverified,
                        KmDense &workspace, KmDense &chunks) {
  const KmDivisor slices = make_slice_divisor(args.src.cols);
  const unsigned grid = get_grid_size(args.src.rows * slices.value);
  if (args.distinct && args.targets.kind == KM_INDEX_PAIR) {
    return km_launch_kernel(queue, add_distinct_elements, grid, THREADS, 0, args);
  }
  KmFaultSink sink = {};
  if (unverified.count > 0) KM_TRY(km_open_index_sink(queue, &sink));
  if (args.distinct) {
    KmTargetClaims claims;
    KM_TRY(km_claim_targets(queue, &args.targets, slices.value, &claims, &workspace));
    return km_launch_kernel(queue, scatter_distinct<ALIGNED>, grid, THREADS, 0, args, slices,
                            claims, sink, km_get_device_flags(queue));
  }
  KmSortedTargets sorted;
  KM_TRY(km_sort_targets(queue, &args.targets, args.matrix.stride, &sorted, &workspace));
  const int64_t partial_count = args.src.rows / CHUNK_SIZE * slices.value;
  if (args.add && partial_count > 0) {
    KM_TRY(km_allocate_dense(&chunks, partial_count, PACK_WIDTH, KM_F64, queue->device_id));
    KM_TRY(km_launch_kernel(queue, sum_chunks<ALIGNED>, get_grid_size(partial_count), THREADS, 0,
                            args, slices, sorted, (Sums *)chunks.data));
  }
  return km_launch_kernel(queue, scatter_runs<ALIGNED>, grid, THREADS, 0, args, slices, sorted,
                          (const Sums *)chunks.data, unverified, sink);
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_scatter)(KmQueue *queue, const KmScatterArgs *args) {
  const bool aligned = args->src.cols % PACK_WIDTH == 0 && rows_are_aligned(args->matrix) &&
                       rows_are_aligned(args->src);
  const int64_t count = args->src.rows;
  const bool has_row_targets = args->targets.kind == KM_INDEX_ROW;
  const bool distinct = args->distinct && (!has_row_targets || km_can_claim_targets(args->targets));
  const int64_t batch_size = distinct ? count : get_sort_batch_size(args->src);
  KmStatus status = KM_OK;
  for (int64_t first = 0; first < count && status == KM_OK; first += batch_size) {
    KmScatterArgs batch_args = *args;
    batch_args.distinct = distinct;
    batch_args.targets.data += first * args->targets.stride;
    batch_args.src.rows = batch_args.targets.count = km_min(batch_size, count - first);
    batch_args.src.data = km_get_element_address(&args->src, first, 0);
    /* The first batch verifies all row targets. The front end has had pairs checked. */
    const KmIndexes unverified = has_row_targets && first == 0 ? args->targets : KmIndexes{};
    KmDense workspace = {}, chunks = {};
    status = (aligned ? launch_scatter<true> : launch_scatter<false>)(queue, batch_args, unverified,
                                                                      workspace, chunks);
    km_free_dense(&workspace);
    km_free_dense(&chunks);
  }
  return status;
}
