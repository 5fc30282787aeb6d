/* Reductions on the CPU whose input b is stored transposed. Tiles of a are transposed in registers,
 * so that each lane pairs a row of a with a column of b. The partition depends only on the shape.
 */
#include "matrix/cpu/panel.h"
#include "matrix/cpu/reduce/scan.h"

enum {
  ROW_BLOCK_SIZE = 256 / sizeof(Real), /* a row block's tiles of TILE_COLS stay in cache */
  TILE_COLS = 32,
  MAX_TASKS = 32,
  MIN_COLUMN_BLOCK_SIZE = 4096,
};

/* Two sums for each row of a row block. */
typedef struct RowSums {
  alignas(64) double row[2][ROW_BLOCK_SIZE];
} RowSums;

/* A task is a range of row blocks, or one column block of one row block. */
typedef struct TaskPlan {
  const KmReduceArgs *args;
  int64_t row_block_count, row_range_count, column_block_count;
  bool is_symmetric;  /* a and b are one square matrix, so one triangle suffices */
  RowSums *task_sums; /* for KM_AXIS_ALL, only the first row of each is used */
} TaskPlan;

KM_INLINE void add_terms(KmReduceOp op, bool real_terms, LanePair x, LanePair *real_sums,
                         RowSums *sums, int row_offset) {
  const Lanes a = x.a, b = x.b;
  if (real_terms) {
    const LanePair terms = compute_terms(op, x, a, 0, 0);
    *real_sums = (LanePair){real_sums->a + terms.a, real_sums->b + terms.b};
    return;
  }
  EACH_LANE (l) {
    sums->row[0][row_offset + l] += reduce_compute_term(op, 0, a[l], b[l], 0, 0, 0);
    if (reduce_get_traits(op).sum_count > 1)
      sums->row[1][row_offset + l] += reduce_compute_term(op, 1, a[l], b[l], 0, 0, 0);
  }
}

/* Adds n <= LANES rows of a tile from row_offset, and prefetches b for the next tile. */
KM_INLINE void add_tile_rows(KmReduceOp op, bool real_terms, Tile tile, int row_offset, int n,
                             RowSums *sums) {
  const KmRows *in = tile.args->in;
  const Real *a = get_element_pointer(in[0], tile.r + row_offset, tile.c),
             *b = get_element_pointer(in[1], tile.c, tile.r + row_offset);
  const int64_t b_stride = in[1].stride;
  int64_t a_offsets[LANES], c = 0;
#pragma GCC unroll 16
  for (int l = 0; l < LANES; l++) a_offsets[l] = km_min(l, n - 1) * in[0].stride;
  LanePair real_sums[2] = {0};
  for (; c + QUAD <= tile.cols; c += QUAD) {
    Lanes x[QUAD];
#pragma GCC unroll 4
    for (int i = 0; i < QUAD; i++) x[i] = load_quads(a + c, a_offsets + i);
    lanes_transpose_quads(x);
#pragma GCC unroll 4
    for (int i = 0; i < QUAD; i++, b += b_stride) {
      if (__builtin_constant_p(n)) __builtin_prefetch(b + TILE_COLS * b_stride + LANES - 1);
      add_terms(op, real_terms, (LanePair){x[i], lanes_load(b, n)}, &real_sums[i % 2], sums,
                row_offset);
    }
  }
  for (; c < tile.cols; c++, b += b_stride) {
    Lanes x = {0};
#pragma GCC unroll 16
    for (int l = 0; l < LANES; l++) x[l] = a[a_offsets[l] + c];
    add_terms(op, real_terms, (LanePair){x, lanes_load(b, n)}, &real_sums[0], sums, row_offset);
  }
  if (!real_terms) return;
  const Lanes first = real_sums[0].a + real_sums[1].a, second = real_sums[0].b + real_sums[1].b;
  EACH_LANE (l) sums->row[0][row_offset + l] += first[l];
  if (reduce_get_traits(op).sum_count > 1)
    EACH_LANE (l) sums->row[1][row_offset + l] += second[l];
}

KM_INLINE void double_or_clear_sums(KmReduceOp op, RowSums *sums, int64_t rows, bool doubles) {
  for (int i = 0; i < reduce_get_traits(op).sum_count; i++) {
    for (int row_offset = 0; row_offset < rows; row_offset += LANES) {
      EACH_LANE (l) sums->row[i][row_offset + l] = doubles ? 2 * sums->row[i][row_offset + l] : 0;
    }
  }
}

/* Returns whether the sums are accurate. */
KM_INLINE bool sum_row_block(KmReduceOp op, bool real_terms, bool is_symmetric, Tile row_block,
                             RowSums *sums) {
  double_or_clear_sums(op, sums, row_block.rows, false);
  const int64_t end = is_symmetric ? row_block.r + row_block.rows : row_block.c + row_block.cols;
  const int64_t tile_cols = row_block.rows < LANES && !is_symmetric ? 4 * TILE_COLS : TILE_COLS;
  for (int64_t c = row_block.c; c < end; c += tile_cols) {
    if (is_symmetric && c == row_block.r) double_or_clear_sums(op, sums, row_block.rows, true);
    const Tile tile = {row_block.args, row_block.r, row_block.rows, c, km_min(tile_cols, end - c)};
    int row_offset = 0;
    for (; row_offset + LANES <= row_block.rows; row_offset += LANES)
      add_tile_rows(op, real_terms, tile, row_offset, LANES, sums);
    if (row_offset < row_block.rows)
      add_tile_rows(op, real_terms, tile, row_offset, (int)(row_block.rows & (LANES - 1)), sums);
  }
  unsigned inaccurate_lanes = 0;
  for (int i = 0; real_terms && i < reduce_get_traits(op).sum_count; i++) {
    for (int row_offset = 0; row_offset < row_block.rows; row_offset += LANES)
      inaccurate_lanes |= find_inaccurate_lanes(op, sums->row[i] + row_offset,
                                                km_min(LANES, row_block.rows - row_offset));
  }
  return !inaccurate_lanes;
}
static_assert(ROW_BLOCK_SIZE % TILE_COLS == 0,
              "a tile must start where a row block intersects the diagonal");

static void store_row_block(const KmReduceArgs *args, int64_t r, const RowSums *sums) {
  const int64_t rows = km_min(ROW_BLOCK_SIZE, args->rows - r), stride = args->out[0].stride;
  for (int row_offset = 0; row_offset < rows; row_offset += LANES)
    store_results(args, 0, (r + row_offset) * stride, stride, sums->row[0] + row_offset,
                  km_min(LANES, rows - row_offset));
}

KM_INLINE void run_task(KmReduceOp op, const TaskPlan *plan, int64_t task) {
  const KmReduceArgs *args = plan->args;
  const int64_t row_range = task / plan->column_block_count,
                column_block = task % plan->column_block_count;
  const int64_t c = args->cols * column_block / plan->column_block_count,
                end = args->cols * (column_block + 1) / plan->column_block_count;
  RowSums *sums = &plan->task_sums[task];
  double totals[2] = {0};
  for (int64_t i = plan->row_block_count * row_range / plan->row_range_count;
       i < plan->row_block_count * (row_range + 1) / plan->row_range_count; i++) {
    /* A triangle's row blocks are taken from alternate ends, to balance the threads' work. */
    const int64_t r = ROW_BLOCK_SIZE * (!plan->is_symmetric ? i
                                        : i % 2             ? plan->row_block_count - 1 - i / 2
                                                            : i / 2);
    const Tile row_block = {args, r, km_min(ROW_BLOCK_SIZE, args->rows - r), c, end - c};
    if (!allows_real_terms(op, args) ||
        !sum_row_block(op, true, plan->is_symmetric, row_block, sums))
      sum_row_block(op, false, plan->is_symmetric, row_block, sums);
    if (args->axis == KM_AXIS_ROW && plan->column_block_count == 1) store_row_block(args, r, sums);
    for (int k = 0; args->axis == KM_AXIS_ALL && k < reduce_get_traits(op).sum_count; k++) {
      for (int row_offset = 0; row_offset < row_block.rows; row_offset++)
        totals[k] += sums->row[k][row_offset];
    }
  }
  for (int k = 0; args->axis == KM_AXIS_ALL && k < 2; k++) sums->row[k][0] = totals[k];
}

static void run_tasks(const void *context, int64_t begin, int64_t end) {
  const TaskPlan *plan = context;
  for (int64_t task = begin; task < end; task++) {
#define X(name, axes, flags, ...)                                         \
  if ((flags) & KM_B_MAY_TRANSPOSE && plan->args->op == KM_REDUCE_##name) \
    run_task(KM_REDUCE_##name, plan, task);
    KM_REDUCTIONS(X)
#undef X
  }
}

KmStatus VARIANT(km_cpu_reduce_transposed)(const KmReduceArgs *args) {
  const bool is_axis_all = args->axis == KM_AXIS_ALL;
  KmReduceArgs swapped;
  if (is_axis_all && args->rows > args->cols) {
    /* The terms are symmetric in a and b, and long rows are faster. */
    swapped = *args;
    swapped.in[0] = args->in[1], swapped.in[1] = args->in[0];
    swapped.rows = args->cols, swapped.cols = args->rows;
    args = &swapped;
  }
  RowSums task_sums[MAX_TASKS];
  TaskPlan plan = {args, km_ceil_div(args->rows, ROW_BLOCK_SIZE), .column_block_count = 1,
                   .task_sums = task_sums};
  plan.row_range_count = km_min(plan.row_block_count, MAX_TASKS);
  plan.is_symmetric = is_axis_all && args->rows == args->cols &&
                      args->in[0].data == args->in[1].data &&
                      args->in[0].stride == args->in[1].stride;
  if (!plan.is_symmetric)
    plan.column_block_count =
        km_clamp(args->cols / MIN_COLUMN_BLOCK_SIZE, 1, MAX_TASKS / plan.row_range_count);
  const int64_t task_count = plan.row_range_count * plan.column_block_count;
  km_parallel_for(task_count, args->rows * args->cols * (plan.is_symmetric ? 2 : 3), run_tasks,
                  &plan);
  /* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): run_tasks has set task_sums */
  for (int k = 0; is_axis_all && k < 2; k++) {
    args->scalars[k] = 0;
    for (int64_t i = 0; i < task_count; i++) args->scalars[k] += task_sums[i].row[k][0];
  }
  for (int64_t i = 0; !is_axis_all && plan.column_block_count > 1 && i < task_count;
       i += plan.column_block_count) {
    const int64_t r = i / plan.column_block_count * ROW_BLOCK_SIZE;
    for (int64_t column_block = 1; column_block < plan.column_block_count; column_block++) {
      for (int row_offset = 0; row_offset < km_min(ROW_BLOCK_SIZE, args->rows - r); row_offset++)
        task_sums[i].row[0][row_offset] += task_sums[i + column_block].row[0][row_offset];
    }
    store_row_block(args, r, &task_sums[i]);
  }
  /* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */
  return KM_OK;
}
