/* User kernels: a fused layer, the five calls that it replaces, a sum and a stencil. */
#include "bin/bench/row.h"

KM_KERNEL(fused,
          (KM_OUT(real, y), KM_IN(real, x), KM_PER_COL(real, bias), KM_PER_COL(real, scale),
           KM_PER_COL(real, shift), KM_IN(real, residual)),
          {
            const real biased = x + bias;
            y = (biased < 0 ? 0 : biased) * scale + shift + residual;
          });

KM_KERNEL(squared_error, (KM_SUM(real, total), KM_IN(real, x), KM_IN(real, y)),
          { total = (x - y) * (x - y); });

KM_KERNEL(laplacian, (KM_OUT(real, y), KM_READ(real, x)), {
  y = KM_AT(x, row, col + 1) + KM_AT(x, row + 2, col + 1) + KM_AT(x, row + 1, col) +
      KM_AT(x, row + 1, col + 2) - 4 * KM_AT(x, row + 1, col + 1);
});

KM_KERNEL(swish, (KM_OUT(real, y), KM_IN(real, x)), { y = x / (1 + km_exp(-x)); });

typedef struct Layer {
  BenchMatrix y, x, residual;
  KmCuVector bias, scale, shift;
} Layer;

static void run_fused(void *context) {
  Layer *l = context;
  KM_CALL(fused, &l->y.view, &l->x.view, &l->bias, &l->scale, &l->shift, &l->residual.view);
}

static void run_fused_in_place(void *context) {
  Layer *l = context;
  KM_CALL(fused, &l->y.view, &l->y.view, &l->bias, &l->scale, &l->shift, &l->residual.view);
}

/* These library calls work only in place. */
static void run_five_calls(void *context) {
  Layer *l = context;
  KmCuMatrix *y = &l->y.view;
  km_cu_matrix_add_vec_to_rows(y, 1, &l->bias, 1);
  km_cu_matrix_floor(y, y, 0);
  km_cu_matrix_mul_cols_vec(y, &l->scale);
  km_cu_matrix_add_vec_to_rows(y, 1, &l->shift, 1);
  km_cu_matrix_add_mat(y, 1, &l->residual.view, KM_NO_TRANS);
}

static void run_sum(void *context) {
  Layer *l = context;
  double total;
  KM_CALL(squared_error, &total, &l->x.view, &l->residual.view);
}

static void run_stencil(void *context) {
  Layer *l = context;
  const KmCuMatrix *y = &l->y.view;
  KM_CALL(laplacian, KM_REF(km_cu_matrix_range(y, 1, y->rows - 2, 1, y->cols - 2)), &l->x.view);
}

static void run_swish(void *context) {
  Layer *l = context;
  KM_CALL(swish, &l->y.view, &l->x.view);
}

static void time_row(const Bench *bench, const Row *row, void (*call)(void *)) {
  if (!should_time_row(bench, row)) return;
  KmRng rng = km_rng(1);
  Layer l;
  BenchMatrix *matrices[] = {&l.y, &l.x, &l.residual};
  KmCuVector *vectors[] = {&l.bias, &l.scale, &l.shift};
  for (int i = 0; i < 3; i++) {
    *matrices[i] = make_bench_matrix(bench, row->rows, row->cols);
    km_cu_matrix_set_randn(&matrices[i]->view, &rng);
    *vectors[i] = (KmCuVector){.dtype = bench->dtype};
    km_cu_vector_resize(vectors[i], row->cols, KM_UNDEFINED);
    km_cu_vector_set_rand_uniform(vectors[i], &rng);
  }
  const bool compiles = bench->gpu && call == run_fused && !fused_kernel.images;
  const KmTimer timer = km_timer();
  if (compiles) call(&l);
  const double first_call = km_timer_elapsed(timer);
  time_benchmark(bench, row, call, &l);
  if (compiles)
    print_row_detail(bench, "the first call, which compiles, took %.0f ms", 1e3 * first_call);
  for (int i = 0; i < 3; i++) {
    km_cu_matrix_free(&matrices[i]->storage);
    km_cu_vector_free(vectors[i]);
  }
}

void run_user_kernel_benchmarks(const Bench *bench) {
  static const Shape on_gpu[] = {{64, 512}, {16384, 1536}, {1000000, 39}, {1000000, 40}};
  static const Shape on_cpu[] = {{64, 512}, {4096, 1536}, {10000, 39}, {10000, 40}};
  const Shapes shapes = has_user_shapes(bench) ? bench->matrix_shapes
                        : bench->gpu           ? SHAPES_OF(on_gpu)
                                               : SHAPES_OF(on_cpu);
  for (int i = 0; i < shapes.count && bench->suite == SUITE_ALL; i++) {
    const int64_t rows = shapes.items[i].rows, cols = shapes.items[i].cols;
    const double bytes = (double)rows * cols * km_dtype_size(bench->dtype);
    time_row(bench, &(Row){"UserKernel-fused", rows, cols, 3 * bytes}, run_fused);
    time_row(bench, &(Row){"UserKernel-fused-in-place", rows, cols, 3 * bytes}, run_fused_in_place);
    time_row(bench, &(Row){"UserKernel-as-five-calls", rows, cols, 3 * bytes}, run_five_calls);
    time_row(bench, &(Row){"UserKernel-swish", rows, cols, 2 * bytes}, run_swish);
    time_row(bench, &(Row){"UserKernel-sum", rows, cols, 2 * bytes, .returns_scalar = true},
             run_sum);
    if (rows > 2 && cols > 2)
      time_row(bench, &(Row){"UserKernel-stencil", rows, cols, 2 * bytes}, run_stencil);
  }
}
