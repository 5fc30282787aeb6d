/* Maps that gather columns from a few very long rows. A gathered element would fetch a whole
 * sector, so the source is first interleaved, with one element of several rows in each sector. */
#include "cudamatrix/kernels/map/map.cuh"

extern "C" {
#include "matrix/core/allocation.h"
}

namespace {

constexpr int THREADS = 256;
constexpr int SECTOR_ELEMENTS = 32 / sizeof(Real);

using Sector = Pack<SECTOR_ELEMENTS>;

/* Both kernels have a thread for each column, and a row of blocks for each SECTOR_ELEMENTS rows. */
__global__ void __launch_bounds__(THREADS)
    interleave_kernel(const __grid_constant__ KmMapArgs args, Sector *sectors) {
  const KmMapSource &s = args.in[0];
  const int64_t top = blockIdx.y * SECTOR_ELEMENTS, c = (int64_t)blockIdx.x * THREADS + threadIdx.x;
  km_begin_kernel();
  if (c >= s.cols.value) return;
  Sector sector;
#pragma unroll
  for (int u = 0; u < SECTOR_ELEMENTS; u++)
    sector.at[u] =
        top + u < args.rows ? static_cast<const Real *>(s.data)[(top + u) * s.stride + c] : 0;
  sectors[blockIdx.y * s.cols.value + c] = sector;
}

template <KmMapOp Op>
__global__ void __launch_bounds__(THREADS)
    gather_sectors_kernel(const __grid_constant__ KmMapArgs args, const Sector *sectors,
                          const __grid_constant__ KmFaultSink sink) {
  const KmMapSource &s = args.in[0];
  const int64_t top = blockIdx.y * SECTOR_ELEMENTS, c = (int64_t)blockIdx.x * THREADS + threadIdx.x;
  km_begin_kernel();
  const int64_t source_col = c < args.cols ? s.index[c] : -1;
  const bool is_in_range = (uint64_t)source_col < (uint64_t)s.cols.value;
  const Sector sector = is_in_range ? sectors[blockIdx.y * s.cols.value + source_col] : Sector{};
  PackCoordinates<SECTOR_ELEMENTS> coords;
  Pack<1> x[KM_MAX_MAP_INPUTS][SECTOR_ELEMENTS];
#pragma unroll
  for (int u = 0; u < SECTOR_ELEMENTS; u++) {
    coords.r[u] = top + u;
    coords.c[u] = c;
    coords.mask[u] = top + u < args.rows && c < args.cols;
    x[0][u].at[0] = sector.at[u];
  }
  load_remaining_inputs<Op, true, RealStorage>(args, coords, x);
  compute_and_store<Op, RealStorage>(args, coords, x, is_in_range ? 0 : ~0U);
  if (blockIdx.y == 0) verify_gather(args, sink);
}

KmStatus launch_kernels(KmQueue *queue, const KmMapArgs &args, unsigned row_block_count,
                        Sector *sectors) {
  KmFaultSink sink;
  KM_TRY(open_gather_sink(queue, args, &sink));
  KM_TRY(km_launch_kernel(queue, interleave_kernel,
                          dim3(km_ceil_div(args.in[0].cols.value, THREADS), row_block_count),
                          THREADS, 0, args, sectors));
  return km_launch_kernel(queue,
                          args.op == KM_MAP_copy ? gather_sectors_kernel<KM_MAP_copy>
                                                 : gather_sectors_kernel<KM_MAP_axpby>,
                          dim3(km_ceil_div(args.cols, THREADS), row_block_count), THREADS, 0, args,
                          sectors, sink);
}

}  // namespace

KmStatus REAL_NAME(km_launch_wide_gather)(KmQueue *queue, const KmMapArgs *args) {
  const int64_t row_block_count = km_ceil_div(args->rows, SECTOR_ELEMENTS);
  KmDense workspace;
  const KmStatus allocation_status =
      km_allocate_dense(&workspace, row_block_count, args->in[0].cols.value * SECTOR_ELEMENTS,
                        REAL_DTYPE, queue->device_id);
  if (allocation_status == KM_ERR_MEMORY) return REAL_NAME(km_launch_map)(queue, args);
  KM_TRY(allocation_status);
  const KmStatus status =
      launch_kernels(queue, *args, row_block_count, static_cast<Sector *>(workspace.data));
  km_free_dense(&workspace);
  return status;
}
