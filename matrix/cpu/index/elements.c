/* Access to indexed single elements on the CPU. */
#include "matrix/cpu/variants.h"
#include "matrix/formulas/index.h"

/* Constant arguments for `mode` and `kind` remove their branches from the loop. */
KM_FORMULA void access_specialized(KmElementAccessArgs args, KmElementMode mode, KmIndexKind kind,
                                   int64_t begin, int64_t end) {
  args.mode = mode;
  args.positions.kind = kind;
  for (int64_t i = begin; i < end; i++) access_entry(&args, i);
}

/* The logarithms are a second pass, which is vectorized. */
static void compute_xent(KmElementAccessArgs args, int64_t begin, int64_t end) {
  Real *out = args.out;
  args.positions.kind = KM_INDEX_IN_ROW;
  for (int64_t i = begin; i < end; i++) {
    const int64_t offset = km_get_entry_offset(&args.positions, i, args.matrix.stride);
    out[i] = offset < 0 ? 1 : ((Real *)args.matrix.data)[offset]--;
  }
#pragma omp simd
  for (int64_t i = begin; i < end; i++) out[i] = compute_floored_log(out[i]);
}

static void access_range(const void *context, int64_t begin, int64_t end) {
  const KmElementAccessArgs *args = context;
  const KmIndexKind kind = args->positions.kind;
  if (args->mode == KM_ELEMENT_READ && kind == KM_INDEX_PAIR) {
    access_specialized(*args, KM_ELEMENT_READ, KM_INDEX_PAIR, begin, end);
  } else if (args->mode == KM_ELEMENT_READ && kind == KM_INDEX_IN_ROW) {
    access_specialized(*args, KM_ELEMENT_READ, KM_INDEX_IN_ROW, begin, end);
  } else if (args->mode == KM_ELEMENT_READ && kind == KM_INDEX_IN_COL) {
    access_specialized(*args, KM_ELEMENT_READ, KM_INDEX_IN_COL, begin, end);
  } else if (args->mode == KM_ELEMENT_ADD && kind == KM_INDEX_IN_ROW) {
    access_specialized(*args, KM_ELEMENT_ADD, KM_INDEX_IN_ROW, begin, end);
  } else if (args->mode == KM_ELEMENT_XENT && kind == KM_INDEX_IN_ROW) {
    compute_xent(*args, begin, end);
  } else {
    access_specialized(*args, args->mode, kind, begin, end);
  }
}

KmStatus VARIANT(km_cpu_run_element_access)(const KmElementAccessArgs *args) {
  km_parallel_for(args->positions.count, 64 / (int)sizeof(Real) * args->positions.count,
                  access_range, args);
  return KM_OK;
}
