/* Scatters on the CPU. */
#include <kmat/runtime.h>

#include "matrix/cpu/variants.h"
#include "matrix/formulas/index.h"
#include "matrix/formulas/lanes.h"

constexpr int BATCH_SIZE = 256;
constexpr int PREFETCH_DISTANCE = 8;
constexpr int CACHE_LINE_ELEMENTS = 64 / sizeof(Real);

KM_FORMULA void add_lanes(Real *dst, const Real *source, int n, Real alpha) {
  lanes_store(dst, lanes_load(dst, n) + alpha * lanes_load(source, n), n);
}

KM_FORMULA void scatter_row(Real *dst, const Real *source, int64_t cols, bool add, Real alpha) {
  if (add) {
    int64_t c = 0;
#pragma GCC unroll 4
    for (; c + LANES <= cols; c += LANES) add_lanes(dst + c, source + c, LANES, alpha);
    if (c < cols) add_lanes(dst + c, source + c, (int)(cols - c), alpha);
  } else if (cols <= 8 * LANES) {
    lanes_copy(dst, source, cols);
  } else {
    __builtin_memcpy(dst, source, cols * sizeof *dst);
  }
}

/* Writes the target rows [begin, end). It reads every index, so each row receives its sources in
 * order. */
static void scatter_rows(const KmScatterArgs *shared_args, int64_t begin, int64_t end) {
  const KmScatterArgs args = *shared_args;
  const int64_t cols = args.src.cols, prefetch_cols = km_min(cols, 4 * CACHE_LINE_ELEMENTS);
  const Real alpha = (Real)args.alpha;
  for (int64_t first = 0; first < args.targets.count; first += BATCH_SIZE) {
    const int32_t *targets = args.targets.data + first;
    const int count = (int)km_min(BATCH_SIZE, args.targets.count - first);
    uint8_t owned[BATCH_SIZE];
    int owned_count = 0;
    for (int i = 0; i < count; i++) {
      owned[owned_count] = (uint8_t)i;
      owned_count += (uint64_t)(targets[i] - begin) < (uint64_t)(end - begin);
    }
    for (int i = 0; i < owned_count; i++) {
      for (int64_t c = 0; i + PREFETCH_DISTANCE < owned_count && c < prefetch_cols;
           c += CACHE_LINE_ELEMENTS) {
        __builtin_prefetch(get_row(&args.matrix, targets[owned[i + PREFETCH_DISTANCE]]) + c, 1);
        __builtin_prefetch(get_row(&args.src, first + owned[i + PREFETCH_DISTANCE]) + c);
      }
      if (i + PREFETCH_DISTANCE < owned_count)
        __builtin_prefetch(
            get_row(&args.matrix, targets[owned[i + PREFETCH_DISTANCE]]) + prefetch_cols - 1, 1);
      scatter_row(get_row(&args.matrix, targets[owned[i]]), get_row(&args.src, first + owned[i]),
                  cols, args.add, alpha);
    }
  }
}

/* Each range of rows scans all indexes, so there is one partition for each thread and no more. */
typedef struct Partitions {
  const KmScatterArgs *args;
  int64_t count;
} Partitions;

static void scatter_partitions(const void *context, int64_t begin, int64_t end) {
  const Partitions *partitions = context;
  const int64_t rows = partitions->args->matrix.rows;
  scatter_rows(partitions->args, rows * begin / partitions->count, rows * end / partitions->count);
}

/* A constant argument for `dtype` removes its branch from the loop. */
KM_FORMULA void scatter_elements(KmScatterArgs args, KmDtype dtype) {
  args.src.dtype = dtype;
  for (int64_t i = 0; i < args.targets.count; i++) add_element(&args, i);
}

KmStatus VARIANT(km_cpu_run_scatter)(const KmScatterArgs *args) {
  if (args->targets.kind == KM_INDEX_PAIR) {
    if (args->src.dtype == KM_F32) scatter_elements(*args, KM_F32);
    if (args->src.dtype == KM_F64) scatter_elements(*args, KM_F64);
    return KM_OK;
  }
  const int64_t work = args->src.rows * args->src.cols;
  const int64_t max_count = km_min(work / KM_WORK_PER_THREAD, args->matrix.rows);
  if (max_count < 2) {
    scatter_rows(args, 0, args->matrix.rows);
  } else {
    const Partitions partitions = {args, km_min(max_count, km_num_threads())};
    km_parallel_for(partitions.count, work, scatter_partitions, &partitions);
  }
  return KM_OK;
}
