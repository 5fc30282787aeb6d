/* The AddMatMat rows: add_mat_mat on random matrices. */
#include <math.h>
#include <stdio.h>

#include "bin/bench/row.h"

typedef struct Product {
  BenchMatrix a, b, c;
  KmTrans trans_a, trans_b;
} Product;

static void run_product(void *context) {
  Product *p = context;
  km_cu_matrix_add_mat_mat(&p->c.view, 1, &p->a.view, p->trans_a, &p->b.view, p->trans_b, 0);
}

static BenchMatrix make_random_operand(const Bench *bench, int64_t rows, int64_t cols,
                                       KmTrans trans, KmRng *rng) {
  BenchMatrix m =
      trans ? make_bench_matrix(bench, cols, rows) : make_bench_matrix(bench, rows, cols);
  km_cu_matrix_set_randn(&m.view, rng);
  return m;
}

/* Returns the row's seconds, or NaN if it was not timed. */
static double time_product(const Bench *bench, const char *name_prefix, Shape s, KmTrans trans_a,
                           KmTrans trans_b) {
  char name[64];
  snprintf(name, sizeof name, "%s-%c%c-k%ld", name_prefix, "NT"[trans_a], "NT"[trans_b], (long)s.k);
  const double elements = (double)s.rows * s.cols + (double)(s.rows + s.cols) * s.k;
  const Row row = {name, s.rows, s.cols, .bytes = elements * km_dtype_size(bench->dtype),
                   .flops = 2.0 * (double)s.rows * (double)s.cols * (double)s.k};
  if (!should_time_row(bench, &row)) return NAN;
  KmRng rng = km_rng(1);
  Product p = {.c = make_bench_matrix(bench, s.rows, s.cols), trans_a, trans_b};
  p.a = make_random_operand(bench, s.rows, s.k, trans_a, &rng);
  p.b = make_random_operand(bench, s.k, s.cols, trans_b, &rng);
  const double seconds = time_benchmark(bench, &row, run_product, &p);
  km_cu_matrix_free(&p.a.storage);
  km_cu_matrix_free(&p.b.storage);
  km_cu_matrix_free(&p.c.storage);
  return seconds;
}

/* Returns a uniform or log-uniform random dimension from 1 to 8192. */
static int64_t draw_dimension(KmRng *rng, bool is_uniform) {
  const double u = km_rand_uniform(rng);
  return is_uniform ? 1 + (int64_t)(u * 8192) : (int64_t)exp2(13 * u);
}

/* Times each shape with the default GEMM and with cuBLAS's SGEMM. */
static void time_random_shapes(const Bench *bench) {
  constexpr int SHAPE_COUNT = 200;
  KmRng rng = km_rng(4);
  double min_ratio = INFINITY, log_sum = 0;
  int timed_count = 0;
  for (int i = 0; i < SHAPE_COUNT; i++) {
    int64_t dimensions[3];
    for (int j = 0; j < 3; j++) dimensions[j] = draw_dimension(&rng, km_rand_uniform(&rng) < 0.4);
    const Shape shape = {dimensions[0], dimensions[1], dimensions[2]};
    const double default_seconds = time_product(bench, "RandomProduct", shape, i % 2, i / 2 % 2);
    km_set_float_products(KM_PRODUCTS_SGEMM);
    const double ratio =
        time_product(bench, "RandomProduct-sgemm", shape, i % 2, i / 2 % 2) / default_seconds;
    km_set_float_products(KM_PRODUCTS_SPLIT);
    if (isnan(ratio)) continue;
    min_ratio = fmin(min_ratio, ratio), log_sum += log(ratio), timed_count++;
  }
  if (timed_count) {
    print_row_detail(bench, "over cuBLAS on %d shapes: minimum %.2fx, geometric mean %.2fx",
                     timed_count, min_ratio, exp(log_sum / timed_count));
  }
}

static Shapes get_product_shapes(const Bench *bench) {
  static const Shape gpu[] = {{64, 1536, 320},    {1024, 1024, 1024}, {16384, 1536, 320},
                              {16384, 160, 3072}, {4096, 6024, 256},  {4096, 4096, 4096},
                              {8192, 8192, 8192}};
  if (has_user_shapes(bench)) return bench->product_shapes;
  return (Shapes){gpu, bench->gpu ? COUNT_OF(gpu) - (bench->suite == SUITE_QUICK) : 2};
}

void run_gemm_benchmarks(const Bench *bench) {
  const Shapes shapes = get_product_shapes(bench);
  for (int i = 0; i < shapes.count; i++) {
    time_product(bench, "AddMatMat", shapes.items[i], KM_NO_TRANS, KM_TRANS);
    if (bench->suite != SUITE_ALL) continue;
    time_product(bench, "AddMatMat", shapes.items[i], KM_NO_TRANS, KM_NO_TRANS);
    time_product(bench, "AddMatMat", shapes.items[i], KM_TRANS, KM_NO_TRANS);
    time_product(bench, "AddMatMat", shapes.items[i], KM_TRANS, KM_TRANS);
  }
  if (has_user_shapes(bench)) return;
  run_tdnnf_benchmarks(bench);
  if (bench->suite == SUITE_ALL && bench->gpu) time_random_shapes(bench);
}
