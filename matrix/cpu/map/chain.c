/* Divides a chain into tiles, and those among the threads. */
#include "matrix/cpu/map/chain.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "matrix/cpu/backend.h"
#include "matrix/cpu/variants.h"

KM_DECLARE_CPU_VARIANTS(KmRunChainTilesFn, km_run_chain_tiles);

constexpr int STACK_BUFFER_BYTES = 32768;
constexpr int MIN_PREFETCH_BYTES = 2 << 20;
/* For a sum over columns. */
constexpr int MIN_SUMMED_ROWS = 16; /* in a tile, to amortize adding to the partial sums */
constexpr int MAX_CHUNK_COUNT = 32;

typedef struct Context {
  KmChainPlan plan;
  /* For a sum over columns, each chunk of tiles adds to its row of `partial_sums`. */
  int64_t chunk_count;
  double *partial_sums;
  _Atomic KmStatus *status;
} Context;

static KmStatus run_items_in(const Context *context, int64_t begin, int64_t end, char *buffer) {
  const KmChainPlan *plan = &context->plan;
  KmRunChainTilesFn *run_tiles = KM_CPU_VARIANT(km_run_chain_tiles, plan->chain->dtype);
  if (!context->partial_sums) return run_tiles(plan, begin, end, buffer, nullptr);
  for (int64_t chunk = begin; chunk < end; chunk++) {
    KM_TRY(run_tiles(plan, plan->tile_count * chunk / context->chunk_count,
                     plan->tile_count * (chunk + 1) / context->chunk_count, buffer,
                     context->partial_sums + chunk * plan->cols));
  }
  return KM_OK;
}

/* The items are tiles, or chunks if there are partial sums. */
static void run_items(const void *untyped_context, int64_t begin, int64_t end) {
  const Context *context = untyped_context;
  alignas(KM_CHAIN_ALIGNMENT) char stack_buffer[STACK_BUFFER_BYTES];
  char *buffer = context->plan.buffer_bytes <= STACK_BUFFER_BYTES
                     ? stack_buffer
                     : aligned_alloc(KM_CHAIN_ALIGNMENT, context->plan.buffer_bytes);
  const KmStatus status = buffer ? run_items_in(context, begin, end, buffer) : KM_ERR_MEMORY;
  if (status != KM_OK) *context->status = status;
  if (buffer != stack_buffer) free(buffer);
}

static bool can_flatten(const KmChainArgs *chain) {
  bool result = !chain->reduction;
  for (int i = 0; i < chain->variable_count; i++)
    result &= chain->variables[i].access == KM_DIRECT && km_is_packed(&chain->variables[i].view);
  for (int i = 0; i < chain->step_count; i++)
    result &= !chain->steps[i].kernel || !chain->steps[i].kernel->traits.uses_row_or_col;
  return result;
}

static void assign_buffers(KmChainPlan *plan) {
  const KmChainArgs *chain = plan->chain;
  const int64_t tile_bytes =
      plan->tile_rows * plan->tile_cols * (int64_t)km_dtype_size(chain->dtype);
  for (int i = 0; i < chain->variable_count; i++) {
    const KmChainVariable *variable = &chain->variables[i];
    const bool is_buffered =
        (!variable->is_loaded && !variable->is_stored) || variable->view.dtype != chain->dtype;
    plan->buffer_offsets[i] = is_buffered ? plan->buffer_bytes : -1;
    if (is_buffered) plan->buffer_bytes += km_round_up(tile_bytes, KM_CHAIN_ALIGNMENT);
  }
}

static KmChainPlan make_plan(const KmChainArgs *chain) {
  const int64_t size = (int64_t)km_dtype_size(chain->dtype), count = chain->rows * chain->cols;
  const KmAxis axis = chain->reduction ? chain->reduction->axis : 0;
  KmChainPlan plan = {chain, chain->rows, chain->cols};
  if (can_flatten(chain)) plan.rows = 1, plan.cols = count;
  plan.prefetches = !axis && count * size >= MIN_PREFETCH_BYTES;
  const int64_t tile_bytes = axis ? 16384 : 4096;
  const int64_t tile_size = tile_bytes / km_max(size, 1);
  plan.tile_cols = axis == KM_AXIS_ROW || 2 * plan.cols < 3 * tile_size ? plan.cols : tile_size;
  plan.tile_rows = km_max(tile_size / plan.tile_cols, axis == KM_AXIS_COLUMN ? MIN_SUMMED_ROWS : 1);
  plan.tile_rows = km_min(plan.tile_rows, plan.rows);
  plan.tiles_per_row = km_ceil_div(plan.cols, plan.tile_cols);
  plan.tile_count = plan.tiles_per_row * km_ceil_div(plan.rows, plan.tile_rows);
  assign_buffers(&plan);
  return plan;
}

static int64_t estimate_work(const KmChainArgs *chain) {
  int64_t cost = chain->reduction ? 2 : 0;
  for (const KmChainStep *step = chain->steps; step < chain->steps + chain->step_count; step++)
    cost += step->map ? km_map_traits[step->map->op].cost : step->kernel->traits.cost;
  return cost * chain->rows * chain->cols;
}

static KmStatus add_partial_sums(const Context *context) {
  KmReduceArgs args = *context->plan.chain->reduction;
  args.op = KM_REDUCE_sum;
  args.dtype = KM_F64;
  args.rows = context->chunk_count;
  args.in[0] = (KmRows){context->partial_sums, args.cols};
  args.in[1] = (KmRows){};
  return km_cpu_run_reduce(&args);
}

KmStatus km_cpu_run_chain(const KmChainArgs *args) {
  _Atomic KmStatus status = KM_OK;
  Context context = {make_plan(args), .status = &status};
  const KmChainPlan *plan = &context.plan;
  const bool sums_columns = args->reduction && args->reduction->axis == KM_AXIS_COLUMN;
  if (sums_columns) {
    context.chunk_count = km_clamp(plan->tile_count, 1, MAX_CHUNK_COUNT);
    context.chunk_count = km_clamp(plan->rows / MIN_SUMMED_ROWS, 1, context.chunk_count);
    context.partial_sums = calloc(context.chunk_count * plan->cols, sizeof(double));
    if (!context.partial_sums) status = KM_ERR_MEMORY;
  }
  if (status == KM_OK) {
    km_parallel_for(sums_columns ? context.chunk_count : plan->tile_count, estimate_work(args),
                    run_items, &context);
  }
  if (sums_columns && status == KM_OK) status = add_partial_sums(&context);
  free(context.partial_sums);
  return status == KM_OK ? KM_OK : KM_FAIL(status, "out of host memory for a chain's workspace");
}
