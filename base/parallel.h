/* The parallel-for of all CPU kernels, and the selected instruction set. */
#ifndef KM_BASE_PARALLEL_H
#define KM_BASE_PARALLEL_H

#include <stdint.h>

typedef void (*KmRangeFn)(const void *context, int64_t begin, int64_t end);

/* The minimum `work` for which another thread saves time. The unit is the copy of one float. */
constexpr int KM_WORK_PER_THREAD = 49152;

void km_parallel_run(int64_t count, int64_t work, KmRangeFn body, const void *context);

/* Calls `body` on disjoint ranges that cover [0, count), in parallel if the total `work` is large.
 * The ranges depend on the thread count, so results must not depend on them. */
static inline void km_parallel_for(int64_t count, int64_t work, KmRangeFn body,
                                   const void *context) {
  if (count < 2 || work / 2 < KM_WORK_PER_THREAD) {
    body(context, 0, count);
  } else {
    km_parallel_run(count, work, body, context);
  }
}

typedef enum KmIsa { KM_ISA_BASELINE, KM_ISA_AVX2, KM_ISA_AVX512 } KmIsa;

/* Set when the library loads. */
[[gnu::visibility("hidden")]] extern KmIsa km_isa;

#endif
