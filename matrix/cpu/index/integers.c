/* Operations on integer arrays on the CPU. */
#include "base/parallel.h"
#include "matrix/core/index_validation.h"
#include "matrix/cpu/backend.h"

KM_INLINE void fill_specialized(KmIntegerFillArgs args, bool is_i64, bool is_src_i64, int64_t begin,
                                int64_t end) {
  uint64_t addend = args.base + (uint64_t)begin * args.increment;
  for (int64_t i = begin; i < end; i++, addend += args.increment) {
    km_fill_integer(&args, is_i64, is_src_i64, i, addend);
  }
}

static void fill_range(const void *context, int64_t begin, int64_t end) {
  const KmIntegerFillArgs *args = context;
  const bool is_i64 = args->array.dtype == KM_I64, is_src_i64 = args->src.dtype == KM_I64;
  if (is_i64 && is_src_i64) fill_specialized(*args, true, true, begin, end);
  if (is_i64 && !is_src_i64) fill_specialized(*args, true, false, begin, end);
  if (!is_i64 && is_src_i64) fill_specialized(*args, false, true, begin, end);
  if (!is_i64 && !is_src_i64) fill_specialized(*args, false, false, begin, end);
}

KmStatus km_cpu_run_integer_fill(const KmIntegerFillArgs *args) {
  km_parallel_for(args->array.cols, args->array.cols, fill_range, args);
  return KM_OK;
}

KmStatus km_cpu_run_integer_bounds(const KmIntegerBoundsArgs *args) {
  km_find_host_bounds(args->array, args->min, args->max);
  return KM_OK;
}

KmStatus km_cpu_run_index_check(const KmIndexCheckArgs *args) {
  return km_check_host_entries(args->list);
}
