/* Forward transforms of every row. RealFft gives Kaldi's layout, and RealFft-unpacked NumPy's. */
#include "bin/bench/row.h"

typedef struct Transform {
  BenchMatrix dst, src;
  bool real;
} Transform;

static void run_transform(void *context) {
  Transform *t = context;
  (t->real ? km_cu_matrix_real_fft : km_cu_matrix_complex_fft)(&t->dst.view, &t->src.view, true);
}

static void time_transform(const Bench *bench, const char *name, Shape shape, bool real,
                           int64_t extra_cols) {
  const Row row = {name, shape.rows, shape.cols,
                   .bytes = 2.0 * shape.rows * shape.cols * km_dtype_size(bench->dtype)};
  if (shape.cols % 2 || !should_time_row(bench, &row)) return;
  KmRng rng = km_rng(1);
  Transform t = {make_bench_matrix(bench, shape.rows, shape.cols + extra_cols),
                 make_bench_matrix(bench, shape.rows, shape.cols), real};
  km_cu_matrix_set_randn(&t.src.view, &rng);
  time_benchmark(bench, &row, run_transform, &t);
  km_cu_matrix_free(&t.dst.storage);
  km_cu_matrix_free(&t.src.storage);
}

void run_fft_benchmarks(const Bench *bench) {
  static const Shape standard[] = {{10000, 512}, {100, 400}};
  static const Shape sweep_shapes[] = {{5, 14}, {331, 1022}, {9001, 400}, {3, 1 << 18}};
  Shapes shapes = has_user_shapes(bench) ? bench->matrix_shapes : SHAPES_OF(standard);
  if (bench->sweep) shapes = SHAPES_OF(sweep_shapes);
  for (int i = 0; i < shapes.count; i++) {
    time_transform(bench, "RealFft", shapes.items[i], true, 0);
    time_transform(bench, "RealFft-unpacked", shapes.items[i], true, 2);
    time_transform(bench, "ComplexFft", shapes.items[i], false, 0);
  }
}
