/* Selects the GPU kernels for sparse products and visits. */
#include "cudamatrix/kernels/dispatch.h"

#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/sparse/launchers.h"
#include "matrix/core/allocation.h"

constexpr int MIN_WINDOW_SIZE = 128;
constexpr int MAX_WINDOW_COUNT = 4096;
constexpr int MAX_SHORT_SLICE_LENGTH = 64;

KM_DEFINE_GPU_DISPATCH(km_gpu_run_sparse_visit, KmSparseVisitArgs, args->dense.dtype)

KmStatus km_gpu_run_sparse_product(KmQueue *queue, const KmSparseProductArgs *args) {
  KmSparseProductArgs product = *args;
  if (args->by_columns) product.s = km_get_stored_columns(args->matrix);
  const KmSparseSlices *s = &product.s;
  /* The transposed kernel makes uncoalesced accesses, and gives each slice to one thread. It is
   * faster than transposing the dense operands only if the entries are few. */
  if (args->transposed && (3 * s->entry_count > args->b.cols + args->dst.cols ||
                           s->max_length > MAX_SHORT_SLICE_LENGTH)) {
    *args->needs_transposed_copies = true;
    return KM_OK;
  }
  KmWindows windows = {.size = km_max(MIN_WINDOW_SIZE, s->entry_count / MAX_WINDOW_COUNT)};
  if (s->max_length > 4 * windows.size) {
    KM_TRY(km_allocate_dense(&windows.sums, s->entry_count / windows.size,
                             km_round_up(args->dst.cols, 4), args->dst.dtype, queue->device_id));
  }
  const KmStatus status =
      KM_GPU_VARIANT(km_launch_sparse_product, args->dst.dtype)(queue, &product, &windows);
  km_free_dense(&windows.sums);
  return status;
}
