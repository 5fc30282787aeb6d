#include "matrix/cpu/map/map_loops.h"

#include "matrix/cpu/map/lane_formula.h"

typedef struct Loop {
  Formula formula, second_formula;
  int input_count;
  bool broadcasts;
  bool is_expensive, is_cheap;
} Loop;

KM_INLINE void run_lanes(Loop loop, const DirectMap *row, int64_t c, int k, int n) {
  Lanes x[KM_MAX_MAP_INPUTS] = {0};
#pragma GCC unroll 4
  for (int i = 0; i < loop.input_count; i++) {
    x[i] =
        lanes_load(row->in[i].data + (loop.broadcasts ? c & -row->in[i].column_stride : c) + k, n);
  }
  lanes_store(row->dst + c + k, apply_formula(loop.formula, x, row->p, row->q), n);
  if (loop.second_formula)
    lanes_store((Real *)row->in[1].data + c + k,
                apply_formula(loop.second_formula, x, row->p, row->q), n);
}

/* A long formula is limited by latency, so several registers are interleaved. */
constexpr int INTERLEAVED_ELEMENTS = 2 * LANES;

KM_INLINE void run_interleaved(Loop loop, const DirectMap *row, int64_t c) {
  const Real *a = row->in[0].data + c;
  Real *dst = row->dst + c;
  const Real p = row->p, q = row->q;
  Lanes x[INTERLEAVED_ELEMENTS / LANES][KM_MAX_MAP_INPUTS] = {0};
#pragma GCC unroll 4
  for (int i = 0; i < INTERLEAVED_ELEMENTS / LANES; i++) x[i][0] = lanes_load(a + i * LANES, LANES);
#pragma GCC unroll 4
  for (int i = 0; i < INTERLEAVED_ELEMENTS / LANES; i++)
    x[i][0] = apply_formula(loop.formula, x[i], p, q);
#pragma GCC unroll 4
  for (int i = 0; i < INTERLEAVED_ELEMENTS / LANES; i++)
    lanes_store(dst + i * LANES, x[i][0], LANES);
}

KM_INLINE void select_row(Loop loop, const DirectMap *args, int64_t r, DirectMap *row) {
  row->dst = args->dst + r * args->stride;
#pragma GCC unroll 4
  for (int i = 0; i < loop.input_count; i++) {
    row->in[i].data = args->in[i].data + r * args->in[i].stride;
    row->in[i].column_stride = args->in[i].column_stride;
  }
}

KM_INLINE void run_loop(Loop loop, const DirectMap *args) {
  DirectMap row = {.p = args->p, .q = args->q};
  const int64_t cols = args->cols;
  /* Staged gathers and transposes of a few elements have rows shorter than a register. */
  if (loop.is_cheap && loop.broadcasts && cols < LANES) {
    for (int64_t r = 0; r < args->rows; r++) {
      select_row(loop, args, r, &row);
      run_lanes(loop, &row, 0, 0, cols);
    }
    return;
  }
  for (int64_t r = 0; r < args->rows; r++) {
    select_row(loop, args, r, &row);
    int64_t c = 0;
    for (; loop.is_expensive && c + INTERLEAVED_ELEMENTS <= cols; c += INTERLEAVED_ELEMENTS)
      run_interleaved(loop, &row, c);
    for (; loop.is_cheap && c + UNROLLED_ELEMENTS <= cols; c += UNROLLED_ELEMENTS) {
#pragma GCC unroll 4
      for (int k = 0; k < UNROLLED_ELEMENTS; k += LANES) run_lanes(loop, &row, c, k, LANES);
    }
    for (; c + LANES <= cols; c += LANES) run_lanes(loop, &row, c, 0, LANES);
    if (c < cols) run_lanes(loop, &row, c, 0, cols - c);
  }
}

#define X(name, input_count, access_modes, cost, ...)                                    \
  INTERLEAVED static void loop_##name(const DirectMap *args) {                           \
    run_loop((Loop){map_##name, nullptr, input_count, (access_modes) != KM_MODES_DIRECT, \
                    (input_count) == 1 && (cost) >= 4, (cost) == 1},                     \
             args);                                                                      \
  }
KM_MAPS(X)
#undef X
#define X(name, input_count, access_modes, cost, ...)                            \
  static void loop_##name(const DirectMap *args) {                               \
    run_loop((Loop){map_##name, map_##name##_second, input_count, false}, args); \
  }
KM_PAIR_MAPS(X)
#undef X

void (*const VARIANT(km_map_loops)[])(const DirectMap *args) = {
#define X(name, ...) loop_##name,
    KM_MAPS(X) KM_PAIR_MAPS(X)
#undef X
};
