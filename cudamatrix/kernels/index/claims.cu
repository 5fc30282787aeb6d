#include <atomic>

#include "cudamatrix/kernels/grid.cuh"
#include "cudamatrix/kernels/index/claims.cuh"

extern "C" {
#include "matrix/core/allocation.h"
}

namespace {

constexpr unsigned long long STAMP_UNIT = 2ULL * KM_CLAIM_REPEATED;

/* The words are not initialized. One that happens to hold `stamp` makes a unique target look
 * repeated, which changes only the speed. */
__global__ void __launch_bounds__(THREADS)
    claim_targets(const KmIndexes targets, unsigned long long *words, unsigned long long stamp) {
  km_begin_kernel();
  for (int64_t i = get_thread_index(); i < targets.count; i += get_grid_stride()) {
    const int64_t target = targets.data[i];
    if ((uint64_t)target >= (uint64_t)targets.rows) continue;
    const unsigned long long previous = atomicExch(words + target, stamp | i);
    if ((previous ^ stamp) < STAMP_UNIT) atomicOr(words + target, KM_CLAIM_REPEATED);
  }
}

/* Whether km_has_repeated_target is estimated to cost less than a second launch. The limits bound
 * its latency and its total number of loads. */
bool is_scan_cheap(int64_t count, int64_t threads_per_source) {
  constexpr int MAX_SHORT_COUNT = 64, MAX_LOADS_PER_THREAD = 32, MAX_TOTAL_LOADS = 1 << 23;
  const int64_t loads_per_thread =
      km_ceil_div(THREADS, threads_per_source) * km_ceil_div(count, THREADS);
  return count <= MAX_SHORT_COUNT ||
         (loads_per_thread <= MAX_LOADS_PER_THREAD &&
          count * threads_per_source * loads_per_thread <= MAX_TOTAL_LOADS);
}

}  // namespace

KmStatus km_claim_targets(KmQueue *queue, const KmIndexes *targets, int64_t threads_per_source,
                          KmTargetClaims *claims, KmDense *storage) {
  /* The stamps cycle through values whose high bits are those of a NaN, which data rarely holds. */
  constexpr unsigned long long FIRST_STAMP = 0xFFF9000000000000, STAMP_COUNT = 1 << 27;
  static std::atomic<unsigned long long> call_count;
  claims->words = nullptr;
  if (is_scan_cheap(targets->count, threads_per_source)) return KM_OK;
  KM_TRY(km_allocate_dense(storage, 1, targets->rows, KM_I64, queue->device_id));
  claims->words = (unsigned long long *)storage->data;
  return km_launch_kernel(queue, claim_targets, get_grid_size(targets->count), THREADS, 0, *targets,
                          claims->words, FIRST_STAMP + call_count++ % STAMP_COUNT * STAMP_UNIT);
}
