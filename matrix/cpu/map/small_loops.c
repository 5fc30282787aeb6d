/* The loops for maps of a few elements, where set-up takes longer than the arithmetic. */
#include "matrix/cpu/map/lane_formula.h"
#include "matrix/cpu/map/map_loops.h"

typedef struct SmallLoop {
  Formula formula;
  int input_count;
  bool broadcasts;
} SmallLoop;

/* The start of one row of each operand. */
typedef struct Row {
  Real *dst;
  const Real *in[KM_MAX_MAP_INPUTS];
} Row;

KM_INLINE void run_lanes(SmallLoop loop, const KmMapArgs *args, const Row *row, Real p, Real q,
                         int64_t c, int n) {
  Lanes x[KM_MAX_MAP_INPUTS] = {0};
#pragma GCC unroll 4
  for (int i = 0; i < loop.input_count; i++) {
    x[i] = loop.broadcasts && args->in[i].access == KM_PER_ROW ? lanes_broadcast(*row->in[i])
                                                               : lanes_load(row->in[i] + c, n);
  }
  lanes_store(row->dst + c, apply_formula(loop.formula, x, p, q), n);
}

KM_INLINE Row get_first_row(SmallLoop loop, const KmMapArgs *args) {
  Row row = {args->dst};
#pragma GCC unroll 4
  for (int i = 0; i < loop.input_count; i++) row.in[i] = args->in[i].data;
  return row;
}

KM_INLINE void run_single_row(SmallLoop loop, const KmMapArgs *args) {
  const Real p = (Real)args->p, q = (Real)args->q;
  const Row row = get_first_row(loop, args);
  const int64_t full_cols = args->cols & -LANES, remainder = args->cols & (LANES - 1);
#pragma GCC unroll 1
  for (int64_t c = 0; c < full_cols; c += LANES) run_lanes(loop, args, &row, p, q, c, LANES);
  if (remainder) run_lanes(loop, args, &row, p, q, full_cols, remainder);
}

KM_INLINE void run_rows(SmallLoop loop, const KmMapArgs *args) {
  const Real p = (Real)args->p, q = (Real)args->q;
  Row row = get_first_row(loop, args);
  const int64_t full_cols = args->cols & -LANES, remainder = args->cols & (LANES - 1);
  for (int64_t rows_left = args->rows;;) {
#pragma GCC unroll 1
    for (int64_t c = 0; c < full_cols; c += LANES) run_lanes(loop, args, &row, p, q, c, LANES);
    if (remainder) run_lanes(loop, args, &row, p, q, full_cols, remainder);
    if (--rows_left == 0) return;
    row.dst += args->stride;
#pragma GCC unroll 4
    for (int i = 0; i < loop.input_count; i++) row.in[i] += args->in[i].stride;
  }
}

/* Unswitching would copy the loops for each pattern of broadcasts. */
#ifdef __clang__
#define COMPACT_LOOPS
#else
#define COMPACT_LOOPS \
  __attribute__((optimize("no-unswitch-loops", "no-thread-jumps", "no-tree-pre", "no-ivopts")))
#endif

#define X(name, input_count, access_modes, cost, ...)                                          \
  [[gnu::noinline]] COMPACT_LOOPS static KmStatus run_rows_##name(const KmMapArgs *args) {     \
    if ((cost) <= MAX_SPECIALISED_COST)                                                        \
      run_rows((SmallLoop){map_##name, input_count, (access_modes) != KM_MODES_DIRECT}, args); \
    return KM_OK;                                                                              \
  }                                                                                            \
  COMPACT_LOOPS static KmStatus run_small_##name(const KmMapArgs *args) {                      \
    if (args->rows > 1 || !args->is_direct) return run_rows_##name(args);                      \
    if ((cost) <= MAX_SPECIALISED_COST)                                                        \
      run_single_row((SmallLoop){map_##name, input_count}, args);                              \
    return KM_OK;                                                                              \
  }
KM_MAPS(X)
#undef X

KmStatus (*const VARIANT(km_small_map_loops)[])(const KmMapArgs *args) = {
#define X(name, input_count, access_modes, cost, ...) \
  (cost) <= MAX_SPECIALISED_COST ? run_small_##name : nullptr,
    KM_MAPS(X)
#undef X
#define X(...) nullptr,
        KM_PAIR_MAPS(X)
#undef X
};
