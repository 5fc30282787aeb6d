/* The SpeechProduct rows: one product on the kinds of data that speech programs have, by default
 * and on SGEMM. The default product's speed on a GPU depends on the range of its inputs. */
#include <math.h>
#include <stdio.h>

#include "bin/bench/row.h"

/* Fills an operand as it is stored. */
typedef void FillFn(KmCuMatrix *m, KmRng *rng);

static void fill_normal(KmCuMatrix *m, KmRng *rng) { km_cu_matrix_set_randn(m, rng); }

static void fill_relu(KmCuMatrix *m, KmRng *rng) {
  fill_normal(m, rng);
  km_cu_matrix_add(m, -1);
  km_cu_matrix_floor(m, m, 0);
}

static void fill_posteriors(KmCuMatrix *m, KmRng *rng) {
  fill_normal(m, rng);
  km_cu_matrix_scale(m, 8);
  km_cu_matrix_softmax_per_row(m, m);
}

static void fill_log_normal(KmCuMatrix *m, KmRng *rng) {
  fill_normal(m, rng);
  km_cu_matrix_scale(m, 4);
  km_cu_matrix_exp(m, m);
}

static void fill_elements(KmCuMatrix *m, KmRng *rng,
                          double (*compute_element)(const KmMatrix *, int64_t, int64_t, KmRng *)) {
  KmMatrix host = {.dtype = m->dtype};
  if (km_matrix_resize(&host, m->rows, m->cols, KM_UNDEFINED) != KM_OK) return;
  for (int64_t r = 0; r < m->rows; r++) {
    for (int64_t c = 0; c < m->cols; c++)
      km_matrix_put(&host, r, c, compute_element(&host, r, c, rng));
  }
  km_cu_matrix_copy_from_host(m, &host, KM_NO_TRANS);
  km_matrix_free(&host);
}

/* Exponentially distributed power that falls by 80 dB from the first bin to the last. */
static double compute_power(const KmMatrix *m, int64_t, int64_t bin, KmRng *rng) {
  return -log(1 - km_rand_uniform(rng)) * exp10(10 - 8 * (double)bin / (double)m->cols);
}

/* Triangular filters, evenly spaced on the mel scale up to 8 kHz. */
static double compute_filter_weight(const KmMatrix *m, int64_t filter, int64_t bin, KmRng *) {
  const double mel = log1p(8000.0 / 700 * (double)bin / (double)m->cols) / log1p(8000.0 / 700);
  return fmax(0, 1 - fabs(mel * (double)(m->rows + 1) - (double)(filter + 1)));
}

static double compute_one_hot(const KmMatrix *m, int64_t row, int64_t col, KmRng *) {
  return col == row * 37 % m->cols;
}

static void fill_spectra(KmCuMatrix *m, KmRng *rng) { fill_elements(m, rng, compute_power); }
static void fill_filters(KmCuMatrix *m, KmRng *rng) {
  fill_elements(m, rng, compute_filter_weight);
}
static void fill_one_hot(KmCuMatrix *m, KmRng *rng) { fill_elements(m, rng, compute_one_hot); }

/* With sums_over_rows the product is a^T b, and otherwise a b^T. */
typedef struct DataKind {
  const char *name;
  FillFn *fill_a, *fill_b;
  bool sums_over_rows;
} DataKind;

static const DataKind data_kinds[] = {
    {"normal", fill_normal, fill_normal},
    {"relu", fill_relu, fill_normal},
    {"posterior-gram", fill_posteriors, fill_posteriors, true},
    {"posterior-stats", fill_posteriors, fill_normal, true},
    {"log-normal", fill_log_normal, fill_log_normal},
    {"filter-bank", fill_spectra, fill_filters},
    {"select-rows", fill_one_hot, fill_normal},
    {"select-cols", fill_normal, fill_one_hot},
};

typedef struct Product {
  BenchMatrix a, b, c;
  bool sums_over_rows;
} Product;

static void run_product(void *context) {
  Product *p = context;
  km_cu_matrix_add_mat_mat(&p->c.view, 1, &p->a.view, p->sums_over_rows ? KM_TRANS : KM_NO_TRANS,
                           &p->b.view, p->sums_over_rows ? KM_NO_TRANS : KM_TRANS, 0);
}

/* The Frobenius norm of c's difference from the product in double, over that product's norm. */
static double measure_error(const Product *p) {
  Product reference = {.sums_over_rows = p->sums_over_rows};
  reference.a.view.dtype = reference.b.view.dtype = reference.c.view.dtype = KM_F64;
  km_cu_matrix_assign(&reference.a.view, &p->a.view, KM_NO_TRANS);
  km_cu_matrix_assign(&reference.b.view, &p->b.view, KM_NO_TRANS);
  km_cu_matrix_resize(&reference.c.view, p->c.view.rows, p->c.view.cols, KM_UNDEFINED);
  run_product(&reference);
  const double norm = km_cu_matrix_frobenius_norm(&reference.c.view);
  km_cu_matrix_add_mat(&reference.c.view, -1, &p->c.view, KM_NO_TRANS);
  const double error = km_cu_matrix_frobenius_norm(&reference.c.view) / norm;
  km_cu_matrix_free(&reference.a.view);
  km_cu_matrix_free(&reference.b.view);
  km_cu_matrix_free(&reference.c.view);
  return error;
}

typedef struct Measurement {
  double seconds, error; /* seconds is NaN if the row was not timed */
} Measurement;

static Measurement measure_product(const Bench *bench, const DataKind *kind, Shape s,
                                   const char *suffix) {
  char name[64];
  snprintf(name, sizeof name, "SpeechProduct-%s%s-k%ld", kind->name, suffix, (long)s.k);
  const double element_count = (double)s.rows * s.cols + (double)(s.rows + s.cols) * s.k;
  const Row row = {name, s.rows, s.cols, .bytes = element_count * km_dtype_size(bench->dtype),
                   .flops = 2.0 * (double)s.rows * (double)s.cols * (double)s.k};
  if (!should_time_row(bench, &row)) return (Measurement){NAN};
  const bool transposed = kind->sums_over_rows;
  Product p = {
      transposed ? make_bench_matrix(bench, s.k, s.rows) : make_bench_matrix(bench, s.rows, s.k),
      transposed ? make_bench_matrix(bench, s.k, s.cols) : make_bench_matrix(bench, s.cols, s.k),
      make_bench_matrix(bench, s.rows, s.cols), transposed};
  KmRng rng = km_rng(1);
  kind->fill_a(&p.a.view, &rng);
  kind->fill_b(&p.b.view, &rng);
  const double seconds = time_benchmark(bench, &row, run_product, &p);
  const Measurement result = {seconds, measure_error(&p)};
  km_cu_matrix_free(&p.a.storage);
  km_cu_matrix_free(&p.b.storage);
  km_cu_matrix_free(&p.c.storage);
  return result;
}

void run_speech_gemm_benchmarks(const Bench *bench) {
  if (bench->suite != SUITE_ALL || bench->sweep || !bench->gpu) return;
  static const Shape default_shapes[] = {{4096, 2048, 2048}};
  const Shapes shapes = has_user_shapes(bench) ? bench->product_shapes : SHAPES_OF(default_shapes);
  for (int i = 0; i < shapes.count * COUNT_OF(data_kinds); i++) {
    const DataKind *kind = &data_kinds[i % COUNT_OF(data_kinds)];
    const Shape shape = shapes.items[i / COUNT_OF(data_kinds)];
    const Measurement split = measure_product(bench, kind, shape, "");
    km_set_float_products(KM_PRODUCTS_SGEMM);
    const Measurement sgemm = measure_product(bench, kind, shape, "-sgemm");
    km_set_float_products(KM_PRODUCTS_SPLIT);
    if (isnan(split.seconds + sgemm.seconds)) continue;
    print_row_detail(bench, "%s: %.2fx SGEMM; relative error %.2g, SGEMM's %.2g", kind->name,
                     sgemm.seconds / split.seconds, split.error, sgemm.error);
  }
}
