/* Detects repeated targets in a row scatter without sorting them. */
#ifndef KM_CUDAMATRIX_KERNELS_INDEX_CLAIMS_CUH
#define KM_CUDAMATRIX_KERNELS_INDEX_CLAIMS_CUH

#include "base/divisor.h"
#include "cudamatrix/runtime/queue.h"
#include "matrix/core/index.h"

/* A claim word holds a source's index in its low bits, then this flag, then the call's stamp. */
constexpr unsigned KM_CLAIM_REPEATED = 1 << 22;

/* One word for each row of the destination; null if the list is short enough to scan. */
struct KmTargetClaims {
  unsigned long long *words;
};

struct KmTargetClaim {
  bool is_repeated;
  int source; /* one of the target's sources, the same for every caller */
};

/* The limits keep the claims within 32 MiB. */
inline bool km_can_claim_targets(const KmIndexes &targets) {
  return targets.count <= KM_CLAIM_REPEATED && targets.rows <= 1 << 22;
}

/* Launches a kernel that writes the claims, unless the scatter kernel can scan the targets for
 * less. *claims points into *storage, which the caller frees even after a failure. */
KmStatus km_claim_targets(KmQueue *queue, const KmIndexes *targets, int64_t threads_per_source,
                          KmTargetClaims *claims, KmDense *storage);

/* Whether a source that this thread block processes has a repeated target. Every thread of the
 * block must call it, and only if the claims have no words. */
static __device__ __forceinline__ bool km_has_repeated_target(const KmIndexes &targets,
                                                              KmDivisor threads_per_source) {
  const int count = (int)targets.count;
  const int64_t first_thread = (int64_t)blockIdx.x * blockDim.x;
  const int first = (int)km_divide(first_thread, threads_per_source).quotient;
  const int last =
      min((int)km_divide(first_thread + blockDim.x - 1, threads_per_source).quotient, count - 1);
  bool is_repeated = false;
#pragma unroll 1
  for (int source = first; source <= last; source++) {
    const int target = targets.data[source];
#pragma unroll 4
    for (int other = threadIdx.x; other < count; other += blockDim.x)
      is_repeated |= targets.data[other] == target && other != source && target >= 0;
  }
  return __syncthreads_or(is_repeated);
}

/* `target` is a valid row that occurs in `targets`. */
static __device__ __forceinline__ KmTargetClaim km_get_claim(KmTargetClaims claims,
                                                             const KmIndexes &targets, int target) {
  if (claims.words) {
    const unsigned word = (unsigned)claims.words[target];
    return {(word & KM_CLAIM_REPEATED) != 0, (int)(word % KM_CLAIM_REPEATED)};
  }
  int source_count = 0, last_source = 0;
#pragma unroll 8
  for (int source = 0; source < (int)targets.count; source++) {
    if (targets.data[source] == target) source_count++, last_source = source;
  }
  return {source_count > 1, last_source};
}

#endif
