/* Builds a sparse matrix on a GPU: counts the entries of each row, gathers them, and sorts them
 * into the column index. */
#include "base/divisor.h"
#include "cudamatrix/kernels/cub.cuh"
#include "cudamatrix/kernels/grid.cuh"
#include "cudamatrix/kernels/index/launchers.h"
#include "cudamatrix/kernels/sparse/launchers.h"

extern "C" {
#include "matrix/core/allocation.h"
}

namespace {

constexpr int64_t INVALID_LENGTH = 1LL << 31;

constexpr int CHUNK_SIZE = 1024;

/* The kernels' view of a KmSparseSource. The new matrix has the nonzero elements of `dense`, if
 * that has data, and otherwise the rows of `slices`. With `indexes`, row i is slice indexes[i]; or,
 * if the slices have no starts, it has their value i, or else 1, in column indexes[i]. */
struct GatherSource {
  int64_t rows, cols;
  KmDtype dtype; /* of slices.values */
  KmSparseSlices slices;
  const int32_t *indexes;
  KmDense dense;
  int64_t
      *offsets; /* with `indexes` or `dense`: each unit's first entry, and then the entry count */
};

/* A unit is a row, or a chunk of CHUNK_SIZE dense elements. */
int64_t count_units(const GatherSource *from) {
  return from->indexes ? from->rows : km_ceil_div(from->rows * from->cols, CHUNK_SIZE);
}

GatherSource make_gather_source(const KmSparseSource &source, const KmSparse &result) {
  GatherSource from = {result.rows,
                       result.cols,
                       source.matrix.dtype,
                       km_get_sparse_rows(&source.matrix),
                       static_cast<const int32_t *>(source.indexes.data),
                       {},
                       nullptr};
  if (source.kind == KM_SPARSE_FROM_TRANSPOSE) from.slices = km_get_stored_columns(&source.matrix);
  if (source.kind == KM_SPARSE_FROM_DENSE) from.dense = source.dense;
  if (source.kind == KM_SPARSE_FROM_INDEXES) {
    from.dtype = source.dense.dtype;
    from.slices.values = source.dense.data;
  }
  return from;
}

KM_FORMULA void store_entry(const KmSparseMatrix &s, int64_t k, int64_t col, double value) {
  const_cast<int32_t *>(s.columns)[k] = (int32_t)col;
  km_store_real(s.values, s.dtype, k, value);
}

/* Returns how many of the sorted `numbers` are less than `bound`. */
template <typename T>
KM_FORMULA int64_t count_below(const T *numbers, int64_t count, T bound) {
  int64_t low = 0;
  while (low < count) {
    const int64_t middle = (low + count) / 2;
    if (numbers[middle] < bound) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

__global__ void __launch_bounds__(THREADS)
    count_row_entries(const GatherSource from, int64_t *lengths) {
  km_begin_kernel();
  const int64_t r = get_thread_index();
  if (r >= from.rows) return;
  const int32_t i = from.indexes[r], *starts = from.slices.starts;
  if (starts) {
    lengths[r] = i < -1 || i >= from.slices.slice_count ? INVALID_LENGTH
                 : i < 0                                ? 0
                                                        : starts[i + 1] - starts[i];
  } else {
    lengths[r] = i >= from.cols ? INVALID_LENGTH : i >= 0;
  }
}

/* Each warp scans one chunk of elements in row-major order. It counts those that are nonzero in the
 * dtype of s, or with WRITES stores them. */
template <typename T, bool WRITES>
__global__ void __launch_bounds__(THREADS)
    scan_chunks(const KmDense m, KmDivisor cols, int64_t *offsets, const KmSparseMatrix s) {
  constexpr int U = 8;
  const int lane = threadIdx.x % WARP;
  const int64_t chunk = get_thread_index() / WARP;
  const KmQuotient stride = km_divide(WARP, cols);
  KmQuotient next = km_divide(chunk * CHUNK_SIZE + lane, cols);
  km_begin_kernel();
  if (chunk * CHUNK_SIZE >= m.rows * m.cols) return;
  int64_t k = WRITES ? offsets[chunk] : 0;
  for (int offset = 0; offset < CHUNK_SIZE; offset += U * WARP) {
    KmQuotient coordinates[U];
    T values[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      coordinates[u] = next;
      values[u] = next.quotient < m.rows
                      ? ((const T *)m.data)[next.quotient * m.stride + next.remainder]
                      : 0;
      const bool carries = next.remainder + stride.remainder >= m.cols;
      next = {next.quotient + stride.quotient + carries,
              next.remainder + stride.remainder - (carries ? m.cols : 0)};
    }
#pragma unroll
    for (int u = 0; u < U; u++) {
      const bool is_nonzero = s.dtype == KM_F32 ? (float)values[u] != 0 : values[u] != 0;
      const unsigned lanes = __ballot_sync(ALL_LANES, is_nonzero);
      const int64_t entry = k + __popc(lanes & ((1U << lane) - 1));
      if (WRITES && is_nonzero) store_entry(s, entry, coordinates[u].remainder, values[u]);
      if (WRITES && coordinates[u].remainder == 0 && coordinates[u].quotient < m.rows)
        const_cast<int32_t *>(s.starts)[coordinates[u].quotient] = entry;
      k += __popc(lanes);
    }
  }
  if (!WRITES && lane == 0) offsets[chunk] = k;
  if (WRITES && get_thread_index() == 0) const_cast<int32_t *>(s.starts)[m.rows] = s.count;
}

template <bool WRITES>
KmStatus launch_scan_chunks(KmQueue *queue, const GatherSource &from, const KmSparseMatrix &s) {
  static_assert(KM_F32 == 0 && KM_F64 == 1 && KM_COMPUTE_DTYPES == 3,
                "`kernels` is indexed by dtype");
  decltype(&scan_chunks<float, WRITES>)
      const kernels[] = {scan_chunks<float, WRITES>, scan_chunks<double, WRITES>};
  return km_launch_kernel(queue, kernels[from.dense.dtype],
                          get_grid_size(count_units(&from), THREADS / WARP, INT32_MAX), THREADS, 0,
                          from.dense, km_make_divisor(from.cols), from.offsets, s);
}

__global__ void write_entry_count(const int64_t *total, KmResultBuffer *result_buffer,
                                  uint64_t sequence_number) {
  km_begin_kernel();
  km_write_result(result_buffer, sequence_number, (double)*total, 0);
}

/* Thread i sets the start of row i, and entry i. */
__global__ void __launch_bounds__(THREADS)
    gather_rows(const GatherSource from, const KmSparseMatrix s, int64_t row, int64_t entry) {
  km_begin_kernel();
  const KmSparseSlices &slices = from.slices;
  const int64_t i = get_thread_index();
  if (i <= from.rows) {
    const int64_t start = from.indexes ? from.offsets[i] : slices.starts ? slices.starts[i] : 0;
    const_cast<int32_t *>(s.starts)[row + i] = entry + start;
  }
  if (from.indexes && !slices.starts) {
    if (i >= from.rows || from.indexes[i] < 0) return;
    store_entry(s, from.offsets[i], from.indexes[i],
                slices.values ? km_load_real(slices.values, from.dtype, i) : 1);
  } else if (i < (from.indexes ? s.count : slices.entry_count)) {
    int64_t k = i;
    if (from.indexes) {
      const int64_t r = count_below(from.offsets, from.rows, i + 1) - 1;
      k = slices.starts[from.indexes[r]] + i - from.offsets[r];
    }
    store_entry(
        s, entry + i, slices.indexes[k],
        km_load_real(slices.values, from.dtype, slices.permutation ? slices.permutation[k] : k));
  }
}

__global__ void __launch_bounds__(THREADS)
    index_columns(const KmSparseMatrix s, const KmSortedTargets sorted,
                  const KmSparseSlices columns) {
  km_begin_kernel();
  const int64_t i = get_thread_index();
  if (i <= s.cols)
    const_cast<int32_t *>(columns.starts)[i] = count_below<uint64_t>(sorted.keys, s.count, i);
  if (i >= s.count) return;
  const int32_t k = sorted.sources[i];
  const_cast<int32_t *>(columns.permutation)[i] = k;
  const_cast<int32_t *>(columns.indexes)[i] = count_below(s.starts, s.rows, k + 1) - 1;
}

/* Counters 1 and 2 accumulate the maximum row and column lengths, and the last block writes them to
 * the result buffer. */
__global__ void __launch_bounds__(THREADS)
    find_max_lengths(const KmSparseMatrix s, const int32_t *column_starts, unsigned *counters,
                     KmResultBuffer *result_buffer, uint64_t sequence_number) {
  km_begin_kernel();
  for (int axis = 0; axis < 2; axis++) {
    const int32_t *starts = axis ? column_starts : s.starts;
    int max_length = 0;
    for (int64_t i = get_thread_index(); i < (axis ? s.cols : s.rows); i += get_grid_stride()) {
      max_length = max(max_length, starts[i + 1] - starts[i]);
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2)
      max_length = max(max_length, __shfl_xor_sync(ALL_LANES, max_length, distance));
    if (threadIdx.x % WARP == 0) atomicMax(counters + 1 + axis, max_length);
  }
  __threadfence();
  __syncthreads();
  if (threadIdx.x != 0 || atomicInc(counters, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  km_write_result(result_buffer, sequence_number, atomicExch(counters + 1, 0),
                  atomicExch(counters + 2, 0));
}

KmStatus sum_lengths(KmQueue *queue, int64_t *lengths, int64_t count, KmDense *workspace) {
  const char *action = "summing the lengths of sparse rows";
  size_t bytes = 0;
  KM_TRY(km_check_cuda(
      cub::DeviceScan::ExclusiveSum(nullptr, bytes, lengths, lengths, count, queue->stream),
      action));
  KM_TRY(km_allocate_dense(workspace, 1, bytes / 8 + 1, KM_F64, queue->device_id));
  return km_check_cuda(
      cub::DeviceScan::ExclusiveSum(workspace->data, bytes, lengths, lengths, count, queue->stream),
      action);
}

/* Fills from->offsets, and waits for the entry count, which is INVALID_LENGTH or more if an index
 * is invalid. */
KmStatus count_entries(KmQueue *queue, const GatherSource *from, KmDtype dtype, int64_t *count) {
  uint64_t sequence_number;
  KM_TRY(km_queue_expect_result(queue, &sequence_number));
  const int64_t units = count_units(from);
  KM_TRY(km_check_cuda(cudaMemsetAsync(from->offsets + units, 0, sizeof(int64_t), queue->stream),
                       "zeroing the last row length"));
  KmSparseMatrix prototype = {};
  prototype.dtype = dtype;
  KM_TRY(from->indexes ? km_launch_kernel(queue, count_row_entries, get_grid_size(units), THREADS,
                                          0, *from, from->offsets)
                       : launch_scan_chunks<false>(queue, *from, prototype));
  KmDense workspace = {};
  const KmStatus status = sum_lengths(queue, from->offsets, units + 1, &workspace);
  km_free_dense(&workspace);
  KM_TRY(status);
  KM_TRY(km_launch_kernel(queue, write_entry_count, 1, 1, 0, from->offsets + units,
                          queue->result_buffer, sequence_number));
  double total[2];
  KM_TRY(km_queue_receive_result(queue, total));
  *count = (int64_t)total[0];
  return KM_OK;
}

/* Fills s from `row` and `entry` on. Both are 0 for a source with offsets. */
KmStatus launch_gather(KmQueue *queue, const GatherSource *from, const KmSparseMatrix *s,
                       int64_t row, int64_t entry) {
  KM_TRY(km_queue_check_not_recording(queue, "setting a sparse matrix"));
  if (from->dense.data) return launch_scan_chunks<true>(queue, *from, *s);
  const int64_t items = km_max(from->rows + 1, from->indexes ? s->count : from->slices.entry_count);
  return km_launch_kernel(queue, gather_rows, get_grid_size(items), THREADS, 0, *from, *s, row,
                          entry);
}

/* Allocates from.offsets in *offsets if the source needs them. */
KmStatus allocate_and_gather(KmQueue *queue, const KmSparseBuildArgs *args, KmDense *offsets) {
  KmSparse *result = args->result;
  GatherSource from = make_gather_source(*args->source, *result);
  int64_t count = from.slices.entry_count;
  if (from.indexes || from.dense.data) {
    KM_TRY(km_allocate_dense(offsets, 1, count_units(&from) + 1, KM_I64, queue->device_id));
    from.offsets = static_cast<int64_t *>(offsets->data);
    KM_TRY(count_entries(queue, &from, result->dtype, &count));
  }
  *args->needs_host = count > INT32_MAX;
  if (*args->needs_host || count == 0) return KM_OK;
  result->count = count;
  KM_TRY(km_allocate_sparse(result, queue->device_id));
  return launch_gather(queue, &from, result, 0, 0);
}

}  // namespace

KmStatus km_gpu_run_sparse_build(KmQueue *queue, const KmSparseBuildArgs *args) {
  KmDense offsets = {};
  const KmStatus status = allocate_and_gather(queue, args, &offsets);
  km_free_dense(&offsets);
  if (status != KM_OK || args->result->count == 0) return status;
  const KmSparseIndexArgs index_args = {args->result};
  return km_gpu_run_sparse_index(queue, &index_args);
}

KmStatus km_gpu_run_sparse_copy_rows(KmQueue *queue, const KmSparseCopyRowsArgs *args) {
  const KmSparse *src = &args->src;
  const GatherSource from = {src->rows, src->cols, src->dtype, km_get_sparse_rows(src),
                             nullptr,   {},        nullptr};
  return launch_gather(queue, &from, &args->dst, args->first_row, args->first_entry);
}

/* Waits for the maximum row and column lengths. */
KmStatus km_gpu_run_sparse_index(KmQueue *queue, const KmSparseIndexArgs *args) {
  KmSparse *s = args->matrix;
  const KmSparseSlices columns = km_get_stored_columns(s);
  const KmIndexes targets = {s->columns, s->count, 1, KM_INDEX_ROW, s->cols, 1};
  KmSortedTargets sorted;
  KmDense workspace = {};
  KmStatus status = km_sort_targets(queue, &targets, 1, &sorted, &workspace);
  if (status == KM_OK) {
    status = km_launch_kernel(queue, index_columns, get_grid_size(km_max(s->count, s->cols + 1)),
                              THREADS, 0, *s, sorted, columns);
  }
  km_free_dense(&workspace);
  KM_TRY(status);
  uint64_t sequence_number;
  KM_TRY(km_queue_expect_result(queue, &sequence_number));
  KM_TRY(km_launch_kernel(
      queue, find_max_lengths,
      get_grid_size(km_max(s->rows, s->cols), 4 * THREADS, 4 * queue->multiprocessors), THREADS, 0,
      *s, columns.starts, queue->counters, queue->result_buffer, sequence_number));
  double max_length[2];
  KM_TRY(km_queue_receive_result(queue, max_length));
  s->longest_row = (int32_t)max_length[0];
  s->longest_col = (int32_t)max_length[1];
  return KM_OK;
}
