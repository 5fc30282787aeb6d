/* The actions of KmCacheArgs on the CPU. */
#include "matrix/formulas/cache.h"

#include <string.h>

#include "base/parallel.h"
#include "matrix/cpu/backend.h"

constexpr int ROWS_PER_TASK = 16;

static int64_t count_utterance_tasks(const KmCacheArgs *args) {
  return km_ceil_div(km_get_max_cache_writes(args), ROWS_PER_TASK);
}

static void copy_rows(const void *context, int64_t begin, int64_t end) {
  const KmCacheArgs *args = context;
  const int64_t task_count = count_utterance_tasks(args);
  for (int64_t task = begin; task < end; task++) {
    const KmRowCopy copy = km_get_row_copy(args, task / task_count);
    const int64_t first = task % task_count * ROWS_PER_TASK;
    for (int p = 0; p < 2; p++) {
      const KmDense *dst = &args->dst[p], *src = &args->src[p];
      for (int64_t r = first; dst->data && r < km_min(first + ROWS_PER_TASK, copy.row_count); r++) {
        memcpy(km_get_element_address(dst, copy.dst_row + r, 0),
               km_get_element_address(src, copy.src_row + r, 0),
               dst->cols * km_dtype_size(dst->dtype));
      }
    }
  }
}

KmStatus km_cpu_run_cache(const KmCacheArgs *args) {
  int64_t row_count = 0;
  for (int64_t i = 0; i < args->utterance_count; i++) {
    KmCacheFault fault;
    if (km_find_cache_fault(args, i, &fault)) return km_reject_cache_fault(fault);
    if (km_copies_rows(args)) row_count += km_get_row_copy(args, i).row_count;
  }
  if (km_copies_rows(args)) {
    km_parallel_for(args->utterance_count * count_utterance_tasks(args),
                    row_count * (args->dst[0].cols + args->dst[1].cols), copy_rows, args);
  } else {
    for (int64_t i = 0; i < args->utterance_count; i++) km_write_cache_integers(args, i, 0, 1);
  }
  return KM_OK;
}
