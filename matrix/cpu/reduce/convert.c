/* The kernels run on float copies of the operands. Rows are converted in blocks that stay in cache;
 * the other axes, and very long rows, use one temporary. */
#include "matrix/cpu/reduce/convert.h"

#include "base/parallel.h"
#include "matrix/core/allocation.h"
#include "matrix/cpu/backend.h"
#include "matrix/cpu/conversion.h"

KM_DECLARE_CPU_VARIANTS(const KmConversions, km_conversions);

constexpr int BUFFER_ELEMENTS = 16384;
/* The kernels reduce up to this many rows together, one in each SIMD lane. */
constexpr int ROW_MULTIPLE = 16;

typedef struct BlockPlan {
  const KmReduceArgs *args;
  int64_t block_rows;
} BlockPlan;

/* One of the two dtypes is KM_F32. */
typedef struct Conversion {
  KmRows dst, src;
  KmDtype dst_dtype, src_dtype;
  int64_t cols;
} Conversion;

/* Converts the elements from `begin` to `end` in row-major order. */
static void convert_range(const void *context, int64_t begin, int64_t end) {
  const Conversion *x = context;
  const KmConversions *conversions = KM_CPU_VARIANT(km_conversions, KM_F32);
  const bool decodes = x->dst_dtype == KM_F32;
  for (int64_t r = begin / x->cols, c = begin % x->cols; begin < end; r++, c = 0) {
    const int64_t count = km_min(x->cols - c, end - begin);
    (decodes ? conversions->decode_elements : conversions->encode_elements)(
        (char *)x->dst.data + (r * x->dst.stride + c) * km_dtype_size(x->dst_dtype),
        (const char *)x->src.data + (r * x->src.stride + c) * km_dtype_size(x->src_dtype),
        decodes ? x->src_dtype : x->dst_dtype, count);
    begin += count;
  }
}

static void convert_rows(KmRows dst, KmDtype dst_dtype, KmRows src, KmDtype src_dtype, int64_t rows,
                         int64_t cols) {
  const int64_t size = rows * cols;
  if (size == 0) return;
  const bool is_packed = dst.stride == cols && src.stride == cols;
  km_parallel_for(size, size, convert_range,
                  &(Conversion){dst, src, dst_dtype, src_dtype, is_packed ? size : cols});
}

/* The number of elements in a row of a, of b, and of the old emitted elements. */
static int64_t count_a_cols(const KmReduceArgs *args) { return args->group_count * args->cols; }

static int64_t count_b_cols(const KmReduceArgs *args) {
  if (!args->in[1].data) return 0;
  return args->op == KM_REDUCE_weighted_sum ? 1 : args->cols + args->has_extra_column;
}

static int64_t count_buffer_cols(const KmReduceArgs *args) {
  return count_a_cols(args) * (1 + args->accumulates) + count_b_cols(args);
}

static KmRows skip_rows(KmRows rows, KmDtype dtype, int64_t count) {
  if (rows.data) rows.data = (char *)rows.data + count * rows.stride * km_dtype_size(dtype);
  return rows;
}

/* Reduces `row_count` rows from row `first`. `buffer` has count_buffer_cols elements for each. */
static KmStatus reduce_rows(const KmReduceArgs *args, int64_t first, int64_t row_count,
                            float *buffer) {
  const KmDtype dtype = args->dtype;
  const int64_t cols = count_a_cols(args), b_cols = count_b_cols(args);
  const KmRows emitted = skip_rows(args->emitted, dtype, first);
  KmReduceArgs block = *args;
  block.dtype = KM_F32;
  block.rows = row_count;
  for (int i = 0; i < 2; i++) block.out[i] = skip_rows(args->out[i], args->out_dtype[i], first);
  block.in[0] = (KmRows){buffer, cols};
  convert_rows(block.in[0], KM_F32, skip_rows(args->in[0], dtype, first), dtype, row_count, cols);
  if (b_cols) {
    const bool is_broadcast = args->in[1].stride == 0;
    block.in[1] = (KmRows){buffer + row_count * cols, is_broadcast ? 0 : b_cols};
    convert_rows(block.in[1], KM_F32, skip_rows(args->in[1], dtype, first), dtype,
                 is_broadcast ? km_min(row_count, 1) : row_count, b_cols);
  }
  if (emitted.data) block.emitted = block.in[0];
  if (args->accumulates) {
    block.emitted.data = buffer + row_count * (cols + b_cols);
    convert_rows(block.emitted, KM_F32, emitted, dtype, row_count, cols);
  }
  KM_TRY(km_cpu_run_reduce(&block));
  if (emitted.data) convert_rows(emitted, dtype, block.emitted, KM_F32, row_count, cols);
  return KM_OK;
}

/* Row reductions allocate nothing, and so cannot fail. */
static void reduce_blocks(const void *context, int64_t begin, int64_t end) {
  const BlockPlan *plan = context;
  alignas(64) float buffer[BUFFER_ELEMENTS];
  for (int64_t r = begin * plan->block_rows; r < km_min(end * plan->block_rows, plan->args->rows);
       r += plan->block_rows)
    reduce_rows(plan->args, r, km_min(plan->block_rows, plan->args->rows - r), buffer);
}

KmStatus km_cpu_reduce_converted(const KmReduceArgs *args) {
  const int64_t cols = km_max(count_buffer_cols(args), 1);
  if (args->axis == KM_AXIS_ROW && cols <= BUFFER_ELEMENTS) {
    BlockPlan plan = {args, BUFFER_ELEMENTS / cols};
    if (plan.block_rows > ROW_MULTIPLE)
      plan.block_rows = km_max(plan.block_rows / 4 / ROW_MULTIPLE, 1) * ROW_MULTIPLE;
    km_parallel_for(km_ceil_div(args->rows, plan.block_rows), 4 * args->rows * cols, reduce_blocks,
                    &plan);
    return KM_OK;
  }
  KmDense buffer;
  KM_TRY(km_allocate_dense(&buffer, km_max(args->rows, 1), cols, KM_F32, KM_HOST));
  const KmStatus status = reduce_rows(args, 0, args->rows, buffer.data);
  km_free_dense(&buffer);
  return status;
}
