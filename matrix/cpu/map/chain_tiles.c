#include "matrix/cpu/backend.h"
#include "matrix/cpu/map/chain.h"
#include "matrix/cpu/map/map_loops.h"
#include "matrix/formulas/convert.h"

constexpr int CACHE_LINE_BYTES = 64;

typedef struct ChainTile {
  int64_t r, rows, c, cols;
} ChainTile;

/* A variable's elements in the current tile. */
typedef struct Value {
  Real *data;
  int64_t stride;
  bool needs_rounding; /* to a storage-only dtype, before a step reads it */
} Value;

typedef struct TileState {
  const KmChainPlan *plan;
  ChainTile t;
  Value values[KM_MAX_CHAIN_VARIABLES];
} TileState;

/* The block of the variable's view that the tile accesses. */
KM_INLINE ChainTile get_block(const KmChainVariable *variable, ChainTile t) {
  if (variable->access == KM_PER_ROW) return (ChainTile){0, 1, t.r, t.rows};
  return variable->access == KM_PER_COL ? (ChainTile){0, 1, t.c, t.cols} : t;
}

/* Decodes `view` into `data`, or encodes it from there. */
[[gnu::noinline]] static void convert_block(const KmDense *view, ChainTile block, Real *data,
                                            bool is_store) {
  int64_t offset = block.r * view->stride + block.c;
  if (block.cols == view->stride) block.cols *= block.rows, block.rows = 1;
  for (int64_t r = 0; r < block.rows; r++, offset += view->stride, data += block.cols) {
    if (is_store) km_store_elements(view->data, view->dtype, offset, data, block.cols);
    if (!is_store) km_load_elements(data, view->data, view->dtype, offset, block.cols);
  }
}

[[gnu::noinline]] static void round_elements(Real *data, KmDtype dtype, int64_t count) {
  if (dtype == KM_BF16) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) data[i] = KM_DECODE(KM_BF16)(KM_ENCODE(KM_BF16)(data[i]));
    return;
  }
  constexpr int CHUNK_SIZE = 256;
  alignas(64) Real stored[CHUNK_SIZE];
  for (int64_t i = 0; i < count; i += CHUNK_SIZE) {
    const KmDense view = {stored, 1, km_min(CHUNK_SIZE, count - i), .dtype = dtype};
    convert_block(&view, (ChainTile){0, 1, 0, view.cols}, data + i, true);
    convert_block(&view, (ChainTile){0, 1, 0, view.cols}, data + i, false);
  }
}

KM_INLINE const Value *read_value(TileState *state, int variable) {
  Value *value = &state->values[variable];
  if (KM_BITS == 32 && value->needs_rounding) {
    round_elements(value->data, state->plan->chain->variables[variable].view.dtype,
                   state->t.rows * state->t.cols);
    value->needs_rounding = false;
  }
  return value;
}

/* Must follow the step's calls of read_value. */
KM_INLINE const Value *write_value(TileState *state, int variable) {
  state->values[variable].needs_rounding =
      state->plan->chain->variables[variable].view.dtype != REAL_DTYPE;
  return &state->values[variable];
}

/* For broadcasts along rows, and for short rows, which the general map joins. */
[[gnu::noinline]] static void run_general_map(const KmMapArgs *recorded, const DirectMap *direct) {
  KmMapArgs args = *recorded;
  args.dtype = REAL_DTYPE;
  args.dst = direct->dst;
  args.stride = direct->stride;
  args.rows = direct->rows;
  args.cols = direct->cols;
  args.is_direct = true;
  for (int i = 0; i < args.input_count; i++) {
    args.in[i].data = direct->in[i].data;
    args.in[i].stride = direct->in[i].stride;
    args.in[i].dtype = REAL_DTYPE;
    args.is_direct &= args.in[i].access == KM_DIRECT;
  }
  km_cpu_run_map(&args);
}

KM_INLINE void run_map_step(TileState *state, const KmChainStep *step) {
  const KmMapArgs *args = step->map;
  const ChainTile t = state->t;
  DirectMap direct;
  bool is_direct = true, is_packed = true;
  for (int i = 0; i < args->input_count; i++) {
    const Value *input = read_value(state, step->variables[1 + i]);
    direct.in[i] = (DirectInput){input->data, input->stride, 1};
    is_direct &= args->in[i].access == KM_DIRECT;
    is_packed &= input->stride == t.cols;
  }
  const Value *dst = write_value(state, step->variables[0]);
  is_packed &= is_direct && dst->stride == t.cols;
  direct.dst = dst->data;
  direct.stride = dst->stride;
  direct.rows = is_packed ? 1 : t.rows;
  direct.cols = is_packed ? t.rows * t.cols : t.cols;
  direct.p = (Real)args->p;
  direct.q = (Real)args->q;
  if (is_direct && (direct.rows == 1 || direct.cols >= 2 * UNROLLED_ELEMENTS)) {
    VARIANT(km_map_loops)[args->op](&direct);
  } else {
    run_general_map(args, &direct);
  }
}

static void run_kernel_step(TileState *state, const KmChainStep *step) {
  const KmUserKernelArgs *args = step->kernel;
  const ChainTile t = state->t;
  KmSlot slots[KM_MAX_PARAMETERS];
  for (int i = 0; i < args->kernel->count; i++) {
    slots[i] = args->slots[i];
    if (step->variables[i] == KM_NO_VARIABLE) continue;
    const Value *value = read_value(state, step->variables[i]);
    slots[i].data = value->data;
    slots[i].stride = value->stride;
  }
  const KmTile tile = {t.r,        t.c,       t.r * state->plan->cols + t.c, t.rows, t.cols,
                       args->rows, args->cols};
  args->kernel->loops[args->real_dtype][km_isa](slots, &tile);
  for (int i = 0; i < args->kernel->count; i++) {
    const KmRole role = km_get_role(args, i);
    if (role == KM_ROLE_OUT || role == KM_ROLE_INOUT) write_value(state, step->variables[i]);
  }
}

static KmRows read_rows(TileState *state, int variable) {
  if (variable == KM_NO_VARIABLE) return (KmRows){};
  const Value *value = read_value(state, variable);
  return (KmRows){value->data, value->stride};
}

static KmStatus reduce_tile(TileState *state, double *sums) {
  const KmChainArgs *chain = state->plan->chain;
  const ChainTile t = state->t;
  KmReduceArgs args = *chain->reduction;
  args.dtype = REAL_DTYPE;
  args.rows = t.rows;
  args.cols = t.cols;
  args.emitted = read_rows(state, chain->emitted);
  for (int i = 0; i < 2; i++) {
    args.in[i] = read_rows(state, chain->reduction_inputs[i]);
    if (sums || !args.out[i].data) continue;
    args.out[i].data = (char *)args.out[i].data +
                       t.r * args.out[i].stride * (int64_t)km_dtype_size(args.out_dtype[i]);
  }
  if (chain->emitted != KM_NO_VARIABLE) write_value(state, chain->emitted);
  if (sums) {
    args.allows_float_terms |= args.out_dtype[0] != KM_F64;
    args.out[0] = (KmRows){sums + t.c, state->plan->cols};
    args.out_dtype[0] = KM_F64;
    args.alpha = args.beta = 1;
  }
  return km_cpu_run_reduce(&args);
}

/* The bytes of the next tile that are prefetched, one slice before each step, so that memory is
 * busy while the steps work in the cache. */
typedef struct Prefetcher {
  int count;
  struct {
    const char *next;
    int64_t line_count; /* in a slice */
  } streams[KM_MAX_CHAIN_VARIABLES];
} Prefetcher;

KM_INLINE void add_prefetch_stream(Prefetcher *prefetcher, const KmDense *view, ChainTile t,
                                   int step_count) {
  if (t.rows > 1 && view->stride > 2 * t.cols) return;
  const int64_t size = (int64_t)km_dtype_size(view->dtype);
  const uint32_t bytes = (uint32_t)(((t.rows - 1) * view->stride + t.cols) * size);
  const uint32_t divisor = CACHE_LINE_BYTES * step_count;
  prefetcher->streams[prefetcher->count].next = km_get_element_address(view, t.r, t.c);
  prefetcher->streams[prefetcher->count++].line_count = (bytes + divisor - 1) / divisor;
}

KM_INLINE void prefetch_slice(Prefetcher *prefetcher) {
  for (int i = 0; i < prefetcher->count; i++) {
    const char *next = prefetcher->streams[i].next;
    for (int64_t n = prefetcher->streams[i].line_count; n > 0; n--, next += CACHE_LINE_BYTES)
      __builtin_prefetch(next);
    prefetcher->streams[i].next = next;
  }
}

KM_INLINE ChainTile make_tile(const KmChainPlan *plan, int64_t r, int64_t c) {
  if (c >= plan->cols) r += plan->tile_rows, c = 0;
  return (ChainTile){r, km_min(plan->tile_rows, plan->rows - r), c,
                     km_min(plan->tile_cols, plan->cols - c)};
}

KM_INLINE void load_variable(TileState *state, int i, char *buffer) {
  const KmChainVariable *variable = &state->plan->chain->variables[i];
  const KmDense *view = &variable->view;
  const ChainTile block = get_block(variable, state->t);
  const int64_t offset = state->plan->buffer_offsets[i];
  Value *value = &state->values[i];
  *value = offset < 0 ? (Value){(Real *)view->data + block.r * view->stride + block.c, view->stride}
                      : (Value){(Real *)(buffer + offset), block.cols};
  if (variable->access != KM_DIRECT) value->stride = variable->access == KM_PER_ROW;
  if (offset >= 0 && variable->is_loaded) convert_block(view, block, value->data, false);
}

KmStatus VARIANT(km_run_chain_tiles)(const KmChainPlan *plan, int64_t begin, int64_t end,
                                     char *buffer, double *sums) {
  const KmChainArgs *chain = plan->chain;
  TileState state;
  state.plan = plan;
  ChainTile next = make_tile(plan, begin / plan->tiles_per_row * plan->tile_rows,
                             begin % plan->tiles_per_row * plan->tile_cols);
  for (int64_t tile_index = begin; tile_index < end; tile_index++) {
    state.t = next;
    next = make_tile(plan, next.r, next.c + next.cols);
    Prefetcher prefetcher;
    prefetcher.count = 0;
    for (int i = 0; i < chain->variable_count; i++) {
      const KmChainVariable *variable = &chain->variables[i];
      load_variable(&state, i, buffer);
      if (plan->prefetches && tile_index + 1 < end && variable->access == KM_DIRECT &&
          (variable->is_loaded || variable->is_stored))
        add_prefetch_stream(&prefetcher, &variable->view, next, chain->step_count);
    }
    for (const KmChainStep *step = chain->steps; step < chain->steps + chain->step_count; step++) {
      prefetch_slice(&prefetcher);
      step->map ? run_map_step(&state, step) : run_kernel_step(&state, step);
    }
    if (chain->reduction) KM_TRY(reduce_tile(&state, sums));
    for (int i = 0; i < chain->variable_count; i++) {
      if (chain->variables[i].is_stored && plan->buffer_offsets[i] >= 0)
        convert_block(&chain->variables[i].view, state.t, state.values[i].data, true);
    }
  }
  return KM_OK;
}
