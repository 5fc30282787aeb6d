/* Operations on complex matrices, whose components have the selected dtype. */
#include <complex.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "bin/bench/row.h"

typedef struct Operands {
  BenchMatrix dst, a, b, real;
  KmCuVector x, y; /* as long as a row of a, and as a column */
  KmStatus (*unary)(KmCuMatrix *dst, const KmCuMatrix *src);
} Operands;

#define CALL(name, call)            \
  static void name(void *context) { \
    Operands *o = context;          \
    call;                           \
  }

CALL(run_unary, o->unary(&o->dst.view, &o->a.view))
CALL(run_to_real, o->unary(&o->real.view, &o->a.view))
CALL(run_scale, km_cu_matrix_scale_complex(&o->a.view, I))
CALL(run_add, km_cu_matrix_add_mat_complex(&o->dst.view, 1 + I, &o->a.view, KM_NO_TRANS))
CALL(run_mul, km_cu_matrix_add_mat_mat_elements(&o->dst.view, 1, &o->a.view, &o->b.view, 0))
CALL(run_divide, km_cu_matrix_div_elements(&o->a.view, &o->b.view))
CALL(run_mul_cols, km_cu_matrix_mul_cols_vec(&o->a.view, &o->x))
CALL(run_adjoint, km_cu_matrix_copy_from_mat(&o->dst.view, &o->a.view, KM_CONJ_TRANS))
CALL(run_sum, km_cu_matrix_sum_complex(&o->a.view))
CALL(run_dot, km_cu_matrix_trace_mat_mat_complex(&o->a.view, &o->b.view, KM_CONJ_TRANS))
CALL(run_row_sums, km_cu_vector_add_col_sum_mat(&o->y, 1, &o->a.view, 0))
CALL(run_gemv, km_cu_vector_add_mat_vec(&o->y, 1, &o->a.view, KM_NO_TRANS, &o->x, 0))
CALL(run_gemv_t, km_cu_vector_add_mat_vec(&o->x, 1, &o->a.view, KM_TRANS, &o->y, 0))
CALL(run_gemv_h, km_cu_vector_add_mat_vec(&o->x, 1, &o->a.view, KM_CONJ_TRANS, &o->y, 0))
CALL(run_gemm, km_cu_matrix_add_mat_mat(&o->dst.view, 1, &o->a.view, KM_NO_TRANS, &o->b.view,
                                        KM_CONJ_TRANS, 0))

typedef struct ComplexCase {
  const char *name;
  void (*call)(void *);
  double passes; /* over a complex matrix */
  KmStatus (*unary)(KmCuMatrix *dst, const KmCuMatrix *src);
} ComplexCase;

#define UNARY(name) {#name, run_unary, 2, km_cu_matrix_##name}
#define TO_REAL(name) {#name, run_to_real, 1.5, km_cu_matrix_##name}

static const ComplexCase complex_cases[] = {{"scale", run_scale, 2},
                                            {"add", run_add, 3},
                                            {"mul", run_mul, 3},
                                            {"div", run_divide, 3},
                                            {"mul_cols", run_mul_cols, 2},
                                            {"adjoint", run_adjoint, 2},
                                            {"sum", run_sum, 1},
                                            {"dot", run_dot, 2},
                                            {"row_sums", run_row_sums, 1},
                                            {"gemv", run_gemv, 1},
                                            {"gemv_t", run_gemv_t, 1},
                                            {"gemv_h", run_gemv_h, 1},
                                            TO_REAL(abs),
                                            TO_REAL(arg),
                                            UNARY(conj),
                                            UNARY(exp),
                                            UNARY(log),
                                            UNARY(log10),
                                            UNARY(sqrt),
                                            UNARY(sin),
                                            UNARY(cos),
                                            UNARY(tan),
                                            UNARY(asin),
                                            UNARY(acos),
                                            UNARY(atan),
                                            UNARY(sinh),
                                            UNARY(cosh),
                                            UNARY(tanh),
                                            UNARY(asinh),
                                            UNARY(acosh),
                                            UNARY(atanh)};

static KmDtype get_complex_dtype(KmDtype component_dtype) {
  switch (component_dtype) {
    case KM_F32: return KM_C64;
    case KM_F64: return KM_C128;
    default:
      errx(EXIT_FAILURE, "the Complex rows have dtype %s; expected f32 or f64",
           km_dtype_name(component_dtype));
  }
}

static BenchMatrix make_normal_matrix(Bench bench, int64_t rows, int64_t cols) {
  bench.dtype = get_complex_dtype(bench.dtype);
  BenchMatrix m = make_bench_matrix(&bench, rows, cols);
  km_cu_matrix_set_randn(KM_REF(km_cu_matrix_as_real(&m.view)), KM_REF(km_rng(1)));
  return m;
}

static void time_and_free(const Bench *bench, const Row *row, void (*call)(void *), Operands *o) {
  time_benchmark(bench, row, call, o);
  BenchMatrix *all[] = {&o->dst, &o->a, &o->b, &o->real, nullptr};
  for (int i = 0; all[i]; i++) km_cu_matrix_free(&all[i]->storage);
  km_cu_vector_free(&o->x);
  km_cu_vector_free(&o->y);
}

static void time_complex_case(const Bench *bench, const ComplexCase *complex_case, int64_t rows,
                              int64_t cols) {
  char name[32];
  snprintf(name, sizeof name, "Complex-%s", complex_case->name);
  const Row row = {name, rows, cols,
                   .returns_scalar = complex_case->call == run_sum || complex_case->call == run_dot,
                   .bytes = 2 * complex_case->passes * rows * cols * km_dtype_size(bench->dtype)};
  if (!should_time_row(bench, &row)) return;
  const bool is_transposed = complex_case->call == run_adjoint;
  Operands o = {
      make_normal_matrix(*bench, is_transposed ? cols : rows, is_transposed ? rows : cols),
      make_normal_matrix(*bench, rows, cols), make_normal_matrix(*bench, rows, cols),
      make_bench_matrix(bench, rows, cols), .unary = complex_case->unary};
  o.x.dtype = o.y.dtype = o.a.view.dtype;
  km_cu_vector_resize(&o.x, cols, KM_UNDEFINED);
  km_cu_vector_resize(&o.y, rows, KM_UNDEFINED);
  /* Factors of modulus 1 keep the values bounded under repeated multiplication. */
  km_cu_vector_set_complex(&o.x, I);
  km_cu_vector_set_complex(&o.y, I);
  if (complex_case->call == run_divide) km_cu_matrix_set_complex(&o.b.view, 0.6 + 0.8 * I);
  time_and_free(bench, &row, complex_case->call, &o);
}

static void time_product(const Bench *bench, Shape s) {
  char name[48];
  snprintf(name, sizeof name, "Complex-gemm-NH-k%lld", (long long)s.k);
  const Row row = {name, s.rows, s.cols, .flops = 8.0 * s.rows * s.cols * s.k};
  if (!should_time_row(bench, &row)) return;
  Operands o = {make_normal_matrix(*bench, s.rows, s.cols), make_normal_matrix(*bench, s.rows, s.k),
                make_normal_matrix(*bench, s.cols, s.k)};
  time_and_free(bench, &row, run_gemm, &o);
}

void run_complex_benchmarks(const Bench *bench) {
  if (bench->suite != SUITE_ALL) return;
  static const Shape on_cpu[] = {{64, 257}, {2048, 769}}, on_gpu[] = {{64, 257}, {16384, 769}};
  static const Shape cubes[] = {
      {64, 64, 64}, {512, 512, 512}, {1024, 1024, 1024}, {4096, 4096, 4096}};
  const bool has_shapes = has_user_shapes(bench);
  const Shapes shapes =
      has_shapes ? bench->matrix_shapes : (Shapes){bench->gpu ? on_gpu : on_cpu, 2};
  const Shapes products = has_shapes ? bench->product_shapes : (Shapes){cubes, bench->gpu ? 4 : 2};
  for (int i = 0; i < shapes.count; i++) {
    for (int k = 0; k < COUNT_OF(complex_cases); k++)
      time_complex_case(bench, &complex_cases[k], shapes.items[i].rows, shapes.items[i].cols);
  }
  for (int i = 0; i < products.count; i++) time_product(bench, products.items[i]);
}
