#include "base/parallel.h"

#include <kmat/runtime.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/inline.h"
#include "base/thread_pool.h"

static atomic_int thread_limit;

void km_set_num_threads(int count) { atomic_store(&thread_limit, count); }

int km_num_threads(void) {
  const int limit = atomic_load(&thread_limit);
  return limit > 0 ? limit : omp_get_max_threads();
}

/* A long partition is claimed in several chunks, so that other threads can take over from a slow
 * one. The minimums amortize the setup that some bodies do for each range. */
void km_parallel_run(int64_t count, int64_t work, KmRangeFn body, const void *context) {
  constexpr int MIN_CHUNK_WORK = 256 * KM_WORK_PER_THREAD;
  constexpr int MIN_CHUNK_SIZE = 256;
  constexpr int MAX_CHUNKS_PER_THREAD = 8;
  const int64_t thread_count = km_clamp(work / KM_WORK_PER_THREAD, 1, km_num_threads());
  const int64_t max_chunk_count = km_min(work / MIN_CHUNK_WORK, count / MIN_CHUNK_SIZE);
  const int64_t chunks_per_thread = km_min(max_chunk_count / thread_count, MAX_CHUNKS_PER_THREAD);
  const int64_t max_chunk_size =
      chunks_per_thread > 1 ? km_ceil_div(count, thread_count * chunks_per_thread) : count;
  /* SLEEF's scalar and vector functions round differently. With aligned ranges, a vectorized loop
   * over elements has a scalar remainder only at `count`, however the ranges are claimed. */
  constexpr int SIMD_ALIGNMENT = 64;
  const int64_t alignment = count >= 32 * thread_count * SIMD_ALIGNMENT ? SIMD_ALIGNMENT : 1;
  km_run_parallel_loop(&(KmParallelLoop){body, context, count, thread_count,
                                         km_round_up(max_chunk_size, alignment), alignment});
}

KmIsa km_isa;
static const char *const isa_names[] = {"baseline", "avx2", "avx512"};

const char *km_cpu_kernels(void) { return isa_names[km_isa]; }

static KmIsa detect_isa(void) {
#if defined(__x86_64__) && !defined(KM_NO_AVX)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("f16c"))
    return KM_ISA_BASELINE;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  return avx512 ? KM_ISA_AVX512 : KM_ISA_AVX2;
#else
  return KM_ISA_BASELINE;
#endif
}

static KmIsa read_max_isa(void) {
  const char *name = getenv("KMAT_CPU");
  if (!name || !*name) return KM_ISA_AVX512;
  for (int isa = 0; isa <= KM_ISA_AVX512; isa++) {
    if (strcmp(name, isa_names[isa]) == 0) return (KmIsa)isa;
  }
  km_log_warning("KMAT_CPU is \"%s\"; expected baseline, avx2 or avx512", name);
  return KM_ISA_AVX512;
}

[[gnu::constructor]] static void select_isa(void) {
  const KmIsa supported = detect_isa(), allowed = read_max_isa();
  km_isa = supported < allowed ? supported : allowed;
}
