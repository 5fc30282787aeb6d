/* The shapes and layouts of the rows' matrices. */
#include "bin/bench/row.h"

BenchMatrix make_bench_matrix(const Bench *bench, int64_t rows, int64_t cols) {
  BenchMatrix m = {.storage.dtype = bench->dtype};
  km_cu_matrix_resize_strided(&m.storage, rows, cols + bench->col_offset, KM_SET_ZERO,
                              bench->stride);
  m.view = km_cu_matrix_col_range(&m.storage, bench->col_offset, cols);
  return m;
}

Shapes get_dense_shapes(const Bench *bench) {
  static const Shape cpu[] = {{64, 512}, {2048, 1536}, {100000, 40}};
  static const Shape gpu[] = {{64, 512}, {1024, 1024}, {16384, 1536}, {500000, 40}, {4096, 6024}};
  static const Shape gpu_quick[] = {{64, 512}, {16384, 1536}, {500000, 40}};
  if (has_user_shapes(bench)) return bench->matrix_shapes;
  if (!bench->gpu) return SHAPES_OF(cpu);
  return bench->suite == SUITE_QUICK ? SHAPES_OF(gpu_quick) : SHAPES_OF(gpu);
}

/* Tiny, odd, narrow, wide and large. No kernel may be tuned to these. */
void select_sweep_shapes(Bench *bench) {
  static const Shape cpu[] = {{5, 7}, {131, 257}, {150001, 13}, {3, 600011}, {1201, 1543}};
  static const Shape gpu[] = {{5, 7}, {331, 1021}, {1500007, 13}, {3, 6000011}, {5003, 4099}};
  static const Shape cpu_products[] = {
      {7, 9, 5}, {131, 67, 93}, {20011, 13, 39}, {37, 41, 20011}, {701, 613, 517}};
  static const Shape gpu_products[] = {
      {7, 9, 5}, {331, 257, 129}, {500009, 13, 39}, {37, 41, 300007}, {3001, 2053, 1031}};
  bench->sweep = bench->sweep && !has_user_shapes(bench);
  if (!bench->sweep) return;
  bench->matrix_shapes = bench->gpu ? SHAPES_OF(gpu) : SHAPES_OF(cpu);
  bench->product_shapes = bench->gpu ? SHAPES_OF(gpu_products) : SHAPES_OF(cpu_products);
}
