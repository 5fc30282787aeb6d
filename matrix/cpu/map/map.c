/* The real map on the CPU. It splits the output into tiles, stages the inputs that are not direct,
 * and distributes the tiles among the threads. */
#include <string.h>

#include "matrix/cpu/map/map_loops.h"
#include "matrix/cpu/map/stage.h"
#include "matrix/formulas/convert.h"

enum {
  NARROW_COLS =
      4 * LANES, /* shorter rows are joined into one, as are longer ones where that is cheap */
  MAX_SMALL_REGISTERS = 24, /* each row counts as one more */
  TRANSPOSED_ROWS = 128 / sizeof(Real),
};

typedef struct Plan {
  const KmMapArgs *args;
  int64_t rows, cols; /* of a full tile */
  int64_t tiles_per_row;
  bool joins_rows;  /* the rows of a tile are processed as one row */
  bool only_stages; /* the map is a copy, which stages directly into dst */
} Plan;

static bool is_direct_input(const KmMapSource *s) {
  return s->access == KM_DIRECT && s->dtype == REAL_DTYPE;
}
static bool is_per_col(const KmMapSource *s) { return s->access == KM_DIRECT && s->stride == 0; }

static bool needs_only_staging(const KmMapArgs *args) {
  return args->op == KM_MAP_copy && !args->is_direct && args->in[0].access != KM_PER_ROW &&
         args->in[0].access != KM_GROUPED;
}

static bool skips_rows(const KmMapArgs *args) {
  return args->input_count > 1 && args->in[0].access == KM_ROW_INDEX;
}

static inline void init_direct_map(DirectMap *direct, const KmMapArgs *args, Tile t) {
  direct->dst = (Real *)args->dst + t.r * args->stride + t.c;
  direct->stride = args->stride;
  direct->rows = t.rows;
  direct->cols = t.cols;
  direct->p = (Real)args->p;
  direct->q = (Real)args->q;
}

static inline DirectInput get_direct_input(const KmMapSource *s, Tile t) {
  return (DirectInput){(const Real *)s->data + t.r * s->stride + t.c, s->stride, 1};
}

/* `is_staged` means that `buffer` already contains this input for the preceding tile. */
KM_INLINE DirectInput stage_input(const Plan *plan, const KmMapSource *s, Tile t, Real *buffer,
                                  bool is_staged) {
  if (is_per_col(s) && plan->joins_rows) {
    if (!is_staged) VARIANT(km_stage_tile)(s, &t, buffer, t.cols, 0);
    return (DirectInput){buffer, t.cols, 1};
  }
  if (is_direct_input(s)) return get_direct_input(s, t);
  if (s->access == KM_PER_ROW && !plan->joins_rows) {
    VARIANT(km_stage_tile)(s, &(Tile){t.r, t.rows, 0, km_min(t.cols, UNROLLED_ELEMENTS)}, buffer,
                           UNROLLED_ELEMENTS, 0);
    return (DirectInput){buffer, UNROLLED_ELEMENTS, 0};
  }
  VARIANT(km_stage_tile)(s, &t, buffer, t.cols, REAL(-0.0));
  return (DirectInput){buffer, t.cols, 1};
}

KM_INLINE void run_tile(const Plan *plan, Tile t, Real buffers[][MAX_TILE_ELEMENTS + LANES],
                        bool is_staged) {
  const KmMapArgs *args = plan->args;
  DirectMap direct;
  init_direct_map(&direct, args, t);
  if (plan->only_stages) {
    VARIANT(km_stage_tile)(&args->in[0], &t, direct.dst, direct.stride, 0);
    return;
  }
  for (int i = 0; i < args->input_count; i++) {
    direct.in[i] = stage_input(plan, &args->in[i], t, buffers[i], is_staged);
  }
  if (plan->joins_rows) {
    direct.cols *= direct.rows;
    direct.rows = 1;
  }
  VARIANT(km_map_loops)[args->op](&direct);
}

/* Leaves the rows whose index is out of range unchanged. */
static void run_indexed_rows(const Plan *plan, Tile t, Real buffers[][MAX_TILE_ELEMENTS + LANES]) {
  const KmMapArgs *args = plan->args;
  const KmMapSource *s = &args->in[0];
  const uint64_t source_rows = s->rows.value;
  for (int64_t r = t.r, end = t.r + t.rows; r < end; r++) {
    const int64_t first = r;
    while (r < end && (uint64_t)s->index[r] < source_rows) r++;
    if (r > first && t.cols < 4 * NARROW_COLS) {
      run_tile(plan, (Tile){first, r - first, t.c, t.cols}, buffers, false);
      continue;
    }
    /* Long rows are processed one at a time, without staging. The second input is dst. */
    DirectMap direct;
    init_direct_map(&direct, args, (Tile){first, 1, t.c, t.cols});
    for (int64_t i = first; i < r; i++, direct.dst += args->stride) {
      direct.in[0] = (DirectInput){(const Real *)s->data + s->index[i] * s->stride + t.c, 0, 1};
      direct.in[1] = (DirectInput){direct.dst, 0, 1};
      VARIANT(km_map_loops)[args->op](&direct);
    }
  }
}

KM_INLINE Tile get_tile(const Plan *plan, int64_t i) {
  const KmMapArgs *args = plan->args;
  const int64_t r = i / plan->tiles_per_row * plan->rows, c = i % plan->tiles_per_row * plan->cols;
  return (Tile){r, km_min(plan->rows, args->rows - r), c, km_min(plan->cols, args->cols - c)};
}

[[gnu::noinline]] static void run_tiles(const void *context, int64_t begin, int64_t end) {
  const Plan *plan = context;
  const KmMapArgs *args = plan->args;
  alignas(64) Real buffers[KM_MAX_MAP_INPUTS][MAX_TILE_ELEMENTS + LANES];
  for (int64_t i = begin; i < end; i++) {
    const Tile t = get_tile(plan, i);
    if (skips_rows(args)) {
      run_indexed_rows(plan, t, buffers);
    } else {
      run_tile(plan, t, buffers, i > begin);
    }
  }
}

static Plan make_plan(const KmMapArgs *args) {
  const KmAccess first = args->input_count ? args->in[0].access : KM_DIRECT;
  Plan plan = {args};
  plan.only_stages = needs_only_staging(args);
  plan.joins_rows = args->cols < 3 * NARROW_COLS && args->stride == args->cols;
  for (int i = 0; i < args->input_count; i++) {
    const KmMapSource *s = &args->in[i];
    plan.joins_rows &= !is_direct_input(s) || is_per_col(s) || s->stride == args->cols;
    plan.joins_rows &=
        args->cols < NARROW_COLS || s->access == KM_DIRECT || s->access == KM_GROUPED;
  }
  const int64_t min_rows = first == KM_TRANSPOSED ? TRANSPOSED_ROWS : first == KM_COL_INDEX ? 4 : 1;
  plan.cols = km_min(args->cols, MAX_TILE_ELEMENTS / km_min(min_rows, args->rows) / LANES * LANES);
  plan.rows = plan.joins_rows ? MAX_TILE_ELEMENTS / 2 / plan.cols
                              : MAX_TILE_ELEMENTS / km_max(plan.cols, UNROLLED_ELEMENTS);
  if (plan.rows > LANES) plan.rows -= plan.rows % LANES;
  plan.tiles_per_row = km_ceil_div(args->cols, plan.cols);
  return plan;
}

/* Gathers a one-column map into rows, and scatters the results back. */
[[gnu::noinline]] static void run_single_column(const void *context, int64_t begin, int64_t end) {
  const KmMapArgs *args = context;
  alignas(64) Real buffers[KM_MAX_MAP_INPUTS][MAX_TILE_ELEMENTS + LANES];
  for (int64_t r = begin; r < end; r += MAX_TILE_ELEMENTS) {
    const Tile t = {r, km_min(MAX_TILE_ELEMENTS, end - r), 0, 1};
    Real *dst = (Real *)args->dst + r * args->stride;
    if (args->op == KM_MAP_copy) {
      VARIANT(km_stage_tile)(&args->in[0], &t, dst, args->stride, 0);
      continue;
    }
    DirectMap direct;
    init_direct_map(&direct, args, (Tile){0, 1, 0, t.rows});
    direct.dst = buffers[0];
    for (int i = 0; i < args->input_count; i++) {
      VARIANT(km_stage_tile)(&args->in[i], &t, buffers[i], 1, 0);
      direct.in[i] = (DirectInput){buffers[i], 0, 1};
    }
    VARIANT(km_map_loops)[args->op](&direct);
    const KmMapSource results = {buffers[0], 1, KM_DIRECT, REAL_DTYPE};
    VARIANT(km_stage_tile)(&results, &(Tile){0, t.rows, 0, 1}, dst, args->stride, 0);
  }
}

static inline void run_direct(const KmMapArgs *args) {
  const Tile all = {0, args->rows, 0, args->cols};
  DirectMap direct;
  init_direct_map(&direct, args, all);
  for (int i = 0; i < args->input_count; i++) direct.in[i] = get_direct_input(&args->in[i], all);
  VARIANT(km_map_loops)[args->op](&direct);
}

[[gnu::noinline]] static void run_single_tile(const KmMapArgs *args) {
  alignas(64) Real buffers[KM_MAX_MAP_INPUTS][MAX_TILE_ELEMENTS + LANES];
  const Plan plan = {args, .only_stages = needs_only_staging(args)};
  const Tile all = {0, args->rows, 0, args->cols};
  skips_rows(args) ? run_indexed_rows(&plan, all, buffers) : run_tile(&plan, all, buffers, false);
}

/* Whether the map copies runs of elements that have the dtype of dst. */
static bool copies_stored_rows(const KmMapArgs *args) {
  const KmMapSource *s = &args->in[0];
  return args->op == KM_MAP_copy && s->dtype == args->dtype &&
         (s->access == KM_DIRECT || s->access == KM_ROW_INDEX);
}

static void copy_stored_rows(const KmMapArgs *args, Tile t) {
  const int64_t size = (int64_t)km_dtype_size(args->dtype);
  for (int64_t r = t.r; r < t.r + t.rows; r++) {
    char *dst = (char *)args->dst + (r * args->stride + t.c) * size;
    const int64_t offset = km_get_source_offset(&args->in[0], r, t.c);
    if (offset >= 0) {
      memmove(dst, (const char *)args->in[0].data + offset * size, t.cols * size);
    } else {
      memset(dst, 0, t.cols * size);
    }
  }
}

/* Runs the columns of the tile that fill registers, if a loop converts this map in registers, and
 * returns the rest. */
static Tile run_half_blocks([[maybe_unused]] const KmMapArgs *args, Tile t) {
#if KM_BITS == 32
  if (!args->is_direct || !has_half_loops(args->dtype) || !VARIANT(km_half_map_loops)[args->op] ||
      t.cols < 2 * HALF_BLOCK_ELEMENTS || __builtin_isunordered(args->p, args->q)) {
    return t;
  }
  const int64_t count = t.cols & -HALF_BLOCK_ELEMENTS;
  for (int64_t r = t.r; r < t.r + t.rows; r++)
    VARIANT(km_half_map_loops)[args->op](args, r, t.c, count);
  t.c += count;
  t.cols -= count;
#endif
  return t;
}

/* For a dst with a storage-only dtype: stages every input, computes the tile in place in the first
 * buffer, and converts it. */
[[gnu::noinline]] static void run_converting_tiles(const void *context, int64_t begin,
                                                   int64_t end) {
  const Plan *plan = context;
  const KmMapArgs *args = plan->args;
  const KmMapSource *first = &args->in[0];
  alignas(64) Real buffers[KM_MAX_MAP_INPUTS][MAX_TILE_ELEMENTS + LANES];
  for (int64_t i = begin; i < end; i++) {
    Tile t = get_tile(plan, i);
    if (copies_stored_rows(args)) {
      copy_stored_rows(args, t);
      continue;
    }
    t = run_half_blocks(args, t);
    if (t.cols == 0) continue;
    DirectMap direct = {buffers[0], 0, 1, t.rows * t.cols, (Real)args->p, (Real)args->q};
    for (int k = 0; k < args->input_count; k++) {
      VARIANT(km_stage_tile)(&args->in[k], &t, buffers[k], t.cols,
                             args->input_count > 1 ? REAL(-0.0) : 0);
      direct.in[k] = (DirectInput){buffers[k], 0, 1};
    }
    const bool is_copy = args->input_count == 1 && args->op == KM_MAP_copy;
    if (!is_copy) VARIANT(km_map_loops)[args->op](&direct);
    if (args->stride == t.cols && !skips_rows(args)) {
      km_store_elements(args->dst, args->dtype, t.r * args->stride + t.c, buffers[0],
                        t.rows * t.cols);
      continue;
    }
    for (int64_t r = t.r; r < t.r + t.rows; r++) {
      if (skips_rows(args) && km_get_source_offset(first, r, 0) < 0) continue;
      km_store_elements(args->dst, args->dtype, r * args->stride + t.c,
                        buffers[0] + (r - t.r) * t.cols, t.cols);
    }
  }
}

/* Staging is faster for many narrow rows, which it joins into full registers. */
static inline bool adds_transposed_tiles(const KmMapArgs *args) {
  const KmMapSource *first = &args->in[0], *second = &args->in[1];
  return args->op == KM_MAP_axpby && first->access == KM_TRANSPOSED && first->dtype == REAL_DTYPE &&
         args->dtype == REAL_DTYPE && second->data == args->dst && second->access == KM_DIRECT &&
         args->rows >= QUAD && (args->cols >= 2 * LANES || args->rows <= 2 * LANES);
}

[[gnu::noinline]] static KmStatus run_general_map(const KmMapArgs *args) {
  if (adds_transposed_tiles(args)) {
    VARIANT(km_add_transposed_tiles)(args);
    return KM_OK;
  }
  const int64_t size = args->rows * args->cols;
  const bool converts_output = km_is_storage_only(args->dtype);
  const bool is_direct = args->is_direct && !converts_output;
  if (args->cols == 1 && is_direct && !km_map_traits[args->op].is_pair) {
    km_parallel_for(size, size * (8 + km_map_traits[args->op].cost), run_single_column, args);
  } else if (is_direct && args->rows == 1 && size < KM_WORK_PER_THREAD / 8) {
    run_direct(args);
  } else if (size <= MAX_TILE_ELEMENTS / UNROLLED_ELEMENTS && !converts_output) {
    (is_direct ? run_direct : run_single_tile)(args);
  } else {
    const Plan plan = make_plan(args);
    const int64_t cost = km_map_traits[args->op].cost * (is_direct ? 1 : 2);
    km_parallel_for(km_ceil_div(args->rows, plan.rows) * plan.tiles_per_row, size * cost,
                    converts_output ? run_converting_tiles : run_tiles, &plan);
  }
  return KM_OK;
}

static bool has_small_loop_inputs(const KmMapArgs *args) {
#pragma GCC unroll 1
  for (int i = 0; i < args->input_count; i++) {
    if (args->in[i].access > KM_PER_ROW || args->in[i].dtype != REAL_DTYPE) return false;
  }
  return true;
}

KmStatus VARIANT(km_cpu_run_real_map)(const KmMapArgs *args) {
  KmStatus (*const small_loop)(const KmMapArgs *) = VARIANT(km_small_map_loops)[args->op];
  const bool is_small = args->rows * (args->cols + LANES) <= MAX_SMALL_REGISTERS * LANES;
  if (is_small && small_loop && args->dtype == REAL_DTYPE &&
      (args->is_direct || has_small_loop_inputs(args))) {
    return small_loop(args);
  }
  return run_general_map(args);
}
