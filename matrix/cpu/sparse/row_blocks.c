/* Builds a host matrix in parallel, by blocks of rows: one pass counts the entries, and a second
 * writes them. */
#include "base/parallel.h"
#include "matrix/cpu/sparse/build.h"

constexpr int MAX_BLOCK_COUNT = 64;

typedef struct RowBlocks {
  const KmRowSource *source;
  int64_t rows, height;
  int64_t *ends; /* each block's entry count, and after the first pass their prefix sums */
  const KmSparseBuilder *builder;
} RowBlocks;

static int64_t get_first_row(const RowBlocks *blocks, int64_t block) {
  return km_min(block * blocks->height, blocks->rows);
}

static void count_blocks(const void *context, int64_t begin, int64_t end) {
  const RowBlocks *blocks = context;
  for (int64_t i = begin; i < end; i++) {
    blocks->ends[i] = blocks->source->count_entries(
        blocks->source->context, get_first_row(blocks, i), get_first_row(blocks, i + 1));
  }
}

static void fill_blocks(const void *context, int64_t begin, int64_t end) {
  const RowBlocks *blocks = context;
  const int64_t row_begin = get_first_row(blocks, begin), row_end = get_first_row(blocks, end);
  KmSparseBuilder local_builder = *blocks->builder;
  local_builder.row = row_begin - 1;
  local_builder.result.count = begin ? blocks->ends[begin - 1] : 0;
  blocks->source->add_entries(blocks->source->context, row_begin, row_end, &local_builder,
                              blocks->ends[end - 1]);
  km_advance_to_row(&local_builder, row_end - 1);
}

KmStatus km_build_from_rows(KmSparse *result, const KmRowSource *source) {
  const int64_t block_count =
      km_min(result->rows, source->work < KM_WORK_PER_THREAD ? 1 : MAX_BLOCK_COUNT);
  int64_t ends[MAX_BLOCK_COUNT], entry_count = 0;
  KmSparseBuilder builder;
  const RowBlocks blocks = {source, result->rows,
                            block_count > 1 ? km_ceil_div(result->rows, block_count) : result->rows,
                            ends, &builder};
  km_parallel_for(block_count, source->work, count_blocks, &blocks);
  for (int64_t i = 0; i < block_count; i++) ends[i] = entry_count += ends[i];
  KM_TRY(km_begin_sparse_builder(&builder, result->rows, result->cols, entry_count, result->dtype));
  if (entry_count)
    km_parallel_for(block_count, source->work + 4 * entry_count, fill_blocks, &blocks);
  builder.result.count = entry_count;
  builder.row = result->rows - 1;
  *result = km_take_built_matrix(&builder);
  return KM_OK;
}
