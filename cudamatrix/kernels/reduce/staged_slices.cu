/* KM_AXIS_ROW for the reductions that emit, on slices so long that only one would fit in a
 * multiprocessor's registers. A block stages its slice in shared memory, and still reads it once.
 */
#include "cudamatrix/kernels/reduce/reduce.cuh"
#include "cudamatrix/kernels/tile.cuh"

namespace {

constexpr int THREADS = 512;

KM_FORMULA void fetch_slice(Real *slice, const Real *src, int cols) {
  for (int c = threadIdx.x; c < cols; c += THREADS)
    __pipeline_memcpy_async(slice + c, src + c, sizeof(Real));
}

template <KmReduceOp Op>
__global__ void __launch_bounds__(THREADS, km_clamp_resident_blocks(THREADS, 3))
    reduce_staged_kernel(const __grid_constant__ KmReduceArgs args) {
  constexpr ReduceTraits traits = reduce_get_traits(Op);
  constexpr bool keeps_terms = reduce_has_flag(Op, KM_EMITS_TERMS);
  __shared__ GroupWorkspace workspace;
  const int64_t r = blockIdx.x;
  const int cols = args.cols;
  Real *a = get_shared_memory(), *b = traits.input_count > 1 ? a + cols : a,
       *dst = get_element_pointer(args.emitted, r, 0);
  km_begin_kernel();
  fetch_slice(a, get_element_pointer(args.in[0], r, 0), cols);
  if (traits.input_count > 1) fetch_slice(b, get_element_pointer(args.in[1], r, 0), cols);
  const Real extra = reduce_load_extra(Op, &args, r);
  wait_for_tiles();
  Accumulator total = reduce_make_empty(Op);
  if constexpr (traits.has_max) {
    for (int c = threadIdx.x; c < cols; c += THREADS)
      total.max_key = reduce_update_max(Op, total.max_key, reduce_compute_key(Op, a[c], b[c]));
    total.max_key = reduce_group_max<Op>(total.max_key, THREADS, workspace);
  }
  const Real pivot = reduce_compute_pivot(Op, total.max_key);
  for (int c = threadIdx.x; c < cols; c += THREADS) add_terms<Op>(total, args, a[c], b[c], pivot);
  reduce_group_sums<Op>(total, THREADS, workspace);
  const EmitFactors factors = reduce_compute_factors(Op, total, &args, extra);
  for (int c = threadIdx.x; c < cols; c += THREADS) {
    const Real y = keeps_terms ? a[c] * factors.u : reduce_emit_element(Op, a[c], b[c], factors);
    dst[c] = reduce_has_flag(Op, KM_MAY_ACCUMULATE) && args.accumulates ? dst[c] + y : y;
  }
  if (threadIdx.x == 0) reduce_finalize_slice(Op, &args, r, 0, total);
}

template <KmReduceOp Op>
KmStatus launch_reduction(KmQueue *queue, const KmReduceArgs &args) {
  if constexpr (reduce_get_traits(Op).emits) {
    KM_TRY(km_check_cuda(
        cudaFuncSetAttribute(reduce_staged_kernel<Op>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             km_get_max_staged_bytes(queue)),
        "reserving shared memory"));
    return km_launch_kernel(queue, reduce_staged_kernel<Op>, args.rows, THREADS,
                            reduce_get_traits(Op).input_count * args.cols * sizeof(Real), args);
  } else {
    return KM_FAIL(KM_ERR_UNSUPPORTED, "reduction %d does not emit; expected one that does",
                   (int)Op);
  }
}

}  // namespace

KmStatus REAL_NAME(km_launch_staged_slices)(KmQueue *queue, const KmReduceArgs *args) {
  RETURN_LAUNCH_FOR_OP(KM_AXIS_ROW);
}
