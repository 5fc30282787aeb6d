#include "cudamatrix/kernels/gemm/hopper/plan.h"

#include <math.h>

static int get_tile_rows(KmHopperPlan plan) {
  return plan.warpgroup_rows * (plan.is_alternating ? 1 : 2);
}

static int get_stage_bytes(const KmHopperArgs *args, KmHopperPlan plan) {
  const int b_rows = args->b_layout == KM_HOPPER_K_BY_N
                         ? (int)km_round_up(plan.tile_cols, KM_HOPPER_BOX_SIZE)
                         : plan.tile_cols;
  return (get_tile_rows(plan) + b_rows) * KM_HOPPER_BLOCK_BYTES;
}

/* A smooth maximum: the 8-norm. */
static double combine_limits(double a, double b, double c) {
  a *= a, b *= b, c *= c;
  a *= a, b *= b, c *= c;
  return sqrt(sqrt(sqrt(a * a + b * b + c * c)));
}

/* In microseconds. The coefficients are a least-squares fit to times on an H100. */
static double estimate_time(const KmHopperArgs *args, KmHopperPlan plan, int multiprocessors) {
  const int rows = get_tile_rows(plan), cols = plan.tile_cols, cluster_size = plan.cluster_size;
  const int64_t tile_count = km_round_up(km_ceil_div(args->out.rows, rows), cluster_size) *
                             km_ceil_div(args->out.cols, cols);
  const double rounds = (double)km_ceil_div(tile_count, multiprocessors);
  const double occupancy = (double)km_min(tile_count, multiprocessors) / multiprocessors;
  /* The tensor cores, a multiprocessor's port and the L2 cache each limit the time of a stage. */
  const double stage = combine_limits(1.9e-5 * rows * cols, 1.05e-3 * (rows + cols),
                                      1.28e-3 * occupancy * (rows + (double)cols / cluster_size));
  const double product = stage * args->tap_count * args->blocks_per_tap;
  const double chunk = 0.14 + 0.25 * (args->out.activation > KM_RELU) +
                       0.06 * !!args->out.residual.data + 0.4 * !args->has_common_epilogue +
                       3.0 * !args->has_aligned_output;
  const double epilogue =
      0.26 + plan.warpgroup_rows * cols / 2048.0 * chunk * (plan.is_alternating ? 1 : 1.5);
  const double later_tile = plan.is_alternating
                                ? fmax(product + 0.5 * epilogue, (product + epilogue) / 2)
                                : product + epilogue;
  return 1.3 + 0.13 * (cluster_size - 1) + product + epilogue + (rounds - 1) * later_tile;
}

static void apply_plan(KmHopperArgs *args, KmHopperPlan plan, const KmQueue *queue) {
  /* A group's weights stay in L2 while the blocks move down its rows. */
  constexpr int GROUP_BYTES = 14 << 20;
  constexpr int MIN_GROUP_COLS = 1536;
  args->plan = plan;
  args->tile_rows = get_tile_rows(plan);
  args->stage_bytes = get_stage_bytes(args, plan);
  const int fixed_bytes = KM_HOPPER_HEADER_BYTES + args->has_staged_residual *
                                                       KM_HOPPER_RESIDUAL_SLOTS(plan.tile_cols) *
                                                       KM_HOPPER_RESIDUAL_SLOT_BYTES;
  args->stage_count =
      (int)km_min((queue->shared_bytes - fixed_bytes) / args->stage_bytes, KM_HOPPER_MAX_STAGES);
  args->shared_bytes = fixed_bytes + args->stage_count * args->stage_bytes;
  args->unit_rows = (int)km_ceil_div(args->out.rows, args->tile_rows * plan.cluster_size);
  args->unit_cols = (int)km_ceil_div(args->out.cols, plan.tile_cols);
  const int64_t col_bytes = (int64_t)args->tap_count * args->blocks_per_tap * KM_HOPPER_BLOCK_BYTES;
  const int64_t group_count =
      km_ceil_div(args->out.cols, km_max(GROUP_BYTES / col_bytes, MIN_GROUP_COLS));
  args->group_cols = (int)km_ceil_div(args->unit_cols, group_count);
}

void km_hopper_make_plan(KmHopperArgs *args, const KmQueue *queue) {
  static const struct {
    int rows, cols;
  } tiles[] = {
#define X(rows, cols) {rows, cols},
      KM_HOPPER_TILES(X)
#undef X
  };
  KmHopperPlan best_plan = {};
  double min_time = INFINITY;
  for (size_t i = 0; i < sizeof tiles / sizeof *tiles; i++) {
    for (int variant = 0; variant < 4; variant++) {
      const KmHopperPlan plan = {tiles[i].rows, tiles[i].cols, variant % 2, 1 + variant / 2};
      if (get_tile_rows(plan) > 128) continue;
      const double time = estimate_time(args, plan, queue->multiprocessors);
      if (time < min_time) min_time = time, best_plan = plan;
    }
  }
  apply_plan(args, best_plan, queue);
}
