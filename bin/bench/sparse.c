/* Products with a sparse matrix. "-k4096-e32" gives the inner dimension and the number of entries
 * in each row of the sparse matrix. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "bin/bench/row.h"

typedef struct Product {
  BenchMatrix dense, dst;
  KmCuSparseMatrix s;
  KmTrans trans;
} Product;

static void run_smat_mat(void *context) {
  Product *p = context;
  km_cu_matrix_add_smat_mat(&p->dst.view, 1, &p->s, p->trans, &p->dense.view, 0);
}

static void run_mat_smat(void *context) {
  Product *p = context;
  km_cu_matrix_add_mat_smat(&p->dst.view, 1, &p->dense.view, &p->s, p->trans, 0);
}

/* Each row has one entry somewhere in each of `entries` equal ranges of columns. */
static void scatter_entries(KmCuSparseMatrix *s, int64_t rows, int64_t cols, int64_t entries,
                            KmRng *rng) {
  KmElement *elements = calloc(rows * entries + 1, sizeof *elements);
  const int64_t range = cols / entries;
  for (int64_t i = 0; elements && i < rows * entries; i++) {
    const int64_t col = i % entries * range + (int64_t)(km_rand_uniform(rng) * (double)range);
    elements[i] = (KmElement){(int32_t)(i / entries), (int32_t)col, 1 + km_rand_uniform(rng)};
  }
  km_cu_sparse_matrix_assign_elements(s, rows, cols, elements, rows * entries);
  free(elements);
}

static void time_product(const Bench *bench, Shape shape, int64_t entries, bool on_right,
                         KmTrans trans) {
  const int64_t outer = on_right ? shape.cols : shape.rows;
  const int64_t rows = on_right == (trans == KM_TRANS) ? outer : shape.k,
                cols = outer + shape.k - rows;
  if (entries > cols) return;
  char name[64];
  snprintf(name, sizeof name, "%s-%c-k%ld-e%ld", on_right ? "AddMatSmat" : "AddSmatMat",
           "NT"[trans], (long)shape.k, (long)entries);
  /* Traffic: the result, the entries, and the dense operand's rows or columns that they index. */
  const double stored = (double)rows * entries,
               dense_width = (double)(shape.rows + shape.cols - outer);
  const double values = dense_width * (outer + fmin(shape.k, stored)) + stored;
  const Row row = {name, shape.rows, shape.cols,
                   .bytes = values * km_dtype_size(bench->dtype) + 4 * (stored + rows)};
  if (!should_time_row(bench, &row)) return;
  KmRng rng = km_rng(1);
  Product p = {on_right ? make_bench_matrix(bench, shape.rows, shape.k)
                        : make_bench_matrix(bench, shape.k, shape.cols),
               make_bench_matrix(bench, shape.rows, shape.cols),
               {.dtype = bench->dtype},
               trans};
  km_cu_matrix_set_randn(&p.dense.view, &rng);
  scatter_entries(&p.s, rows, cols, entries, &rng);
  time_benchmark(bench, &row, on_right ? run_mat_smat : run_smat_mat, &p);
  km_cu_sparse_matrix_free(&p.s);
  km_cu_matrix_free(&p.dense.storage);
  km_cu_matrix_free(&p.dst.storage);
}

void run_sparse_benchmarks(const Bench *bench) {
  static const Shape standard[] = {{512, 256, 2048}, {8192, 1024, 8192}};
  const Shapes shapes =
      has_user_shapes(bench) ? bench->product_shapes : (Shapes){standard, bench->gpu ? 2 : 1};
  for (int i = 0; i < shapes.count; i++) {
    for (int variant = 0; variant < 4; variant++) {
      if (bench->suite != SUITE_QUICK)
        time_product(bench, shapes.items[i], 1, variant / 2, variant % 2);
      time_product(bench, shapes.items[i], 32, variant / 2, variant % 2);
    }
  }
}
