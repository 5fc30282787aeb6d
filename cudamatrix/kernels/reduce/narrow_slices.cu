/* KM_AXIS_ROW on many slices of a few elements. They are staged in shared memory, where one thread
 * reduces each. */
#include "cudamatrix/kernels/reduce/reduce.cuh"
#include "cudamatrix/kernels/tile.cuh"

namespace {

constexpr int THREADS = 128, MIN_TILE_SIZE = 8192 / sizeof(Real);

/* The emitted elements, if any, replace a. */
template <KmReduceOp Op>
KM_FORMULA Accumulator reduce_slice(const KmReduceArgs &args, int64_t slice, Real *a, const Real *b,
                                    int cols) {
  constexpr ReduceTraits traits = reduce_get_traits(Op);
  constexpr bool keeps_terms = reduce_has_flag(Op, KM_EMITS_TERMS);
  Accumulator total = reduce_make_empty(Op);
  if constexpr (traits.has_max) {
    for (int c = 0; c < cols; c++)
      total.max_key = reduce_update_max(Op, total.max_key, reduce_compute_key(Op, a[c], b[c]));
  }
  const Real pivot = reduce_compute_pivot(Op, total.max_key);
  if constexpr (reduce_has_rule(Op, KM_MERGE_ARG_MAX)) {
    int first = -1;
    for (int c = cols - 1; c >= 0; c--)
      first = reduce_compute_key(Op, a[c], 0) == pivot ? c : first;
    if (first >= 0) total.sums[0] = first;
  } else {
    for (int c = 0; c < cols; c++) add_terms<Op>(total, args, a[c], b[c], pivot);
  }
  if constexpr (traits.emits) {
    const EmitFactors factors =
        reduce_compute_factors(Op, total, &args, reduce_load_extra(Op, &args, slice));
    for (int c = 0; c < cols; c++)
      a[c] = keeps_terms ? a[c] * factors.u : reduce_emit_element(Op, a[c], b[c], factors);
  }
  return total;
}

/* A block reduces `height` slices, which are `stride` elements apart in a. */
template <KmReduceOp Op>
__global__ void __launch_bounds__(THREADS)
    reduce_narrow_kernel(const __grid_constant__ KmReduceArgs args, TileDimension cols, int height,
                         int64_t stride, KmDivisor group_divisor) {
  constexpr ReduceTraits traits = reduce_get_traits(Op);
  const int64_t top = (int64_t)blockIdx.x * height;
  const int slice_count = km_min(height, args.rows * args.group_count - top),
            pitch = get_odd_pitch(cols.length);
  Real *a = get_shared_memory(), *b = traits.input_count > 1 ? a + height * pitch : a;
  const bool broadcasts_b = traits.input_count > 1 && args.in[1].stride == 0;
  km_begin_kernel();
  fetch_tile(a, get_element_pointer(args.in[0], 0, top * stride), stride, slice_count, cols);
  if constexpr (traits.input_count > 1) {
    fetch_tile(b, get_element_pointer(args.in[1], top, 0), args.in[1].stride,
               broadcasts_b ? 1 : slice_count, cols);
  }
  wait_for_tiles();
  for (int i = threadIdx.x; i < slice_count; i += THREADS) {
    const Accumulator total = reduce_slice<Op>(args, top + i, a + i * pitch,
                                               b + (broadcasts_b ? 0 : i * pitch), cols.length);
    const KmQuotient slice_index =
        args.group_count == 1 ? KmQuotient{top + i, 0} : km_divide(top + i, group_divisor);
    reduce_finalize_slice(Op, &args, slice_index.quotient, slice_index.remainder, total);
  }
  if constexpr (traits.emits) {
    Real *dst = get_element_pointer(args.emitted, top, 0);
    if (reduce_has_flag(Op, KM_MAY_ACCUMULATE) && args.accumulates) {
      __syncthreads();
      fetch_tile(b, dst, args.emitted.stride, slice_count, cols);
      wait_for_tiles();
      for (int i = threadIdx.x; i < slice_count * pitch; i += THREADS) a[i] += b[i];
    }
    store_tile(dst, args.emitted.stride, a, slice_count, cols);
  }
}

template <KmReduceOp Op>
KmStatus launch_reduction(KmQueue *queue, const KmReduceArgs &args) {
  const int pitch = get_odd_pitch(args.cols), height = km_round_up(MIN_TILE_SIZE / pitch, THREADS);
  return km_launch_kernel(
      queue, reduce_narrow_kernel<Op>, km_ceil_div(args.rows * args.group_count, height), THREADS,
      reduce_get_traits(Op).input_count * height * pitch * sizeof(Real), args,
      TileDimension(args.cols), height, args.group_count == 1 ? args.in[0].stride : args.cols,
      km_make_divisor(args.group_count));
}

}  // namespace

KmStatus REAL_NAME(km_launch_narrow_slices)(KmQueue *queue, const KmReduceArgs *args) {
  RETURN_LAUNCH_FOR_OP(KM_AXIS_ROW);
}
