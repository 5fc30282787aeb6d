/* The GEMM rows on a GPU. Each is timed as a replayed graph of several products. */
#include <math.h>
#include <stdio.h>

#include "bin/bench/models/cublas_gemm.h"
#include "bin/bench/models/groups.h"

/* A product with at most MAX_THIN_ROWS rows cycles through this many bytes of weights, so that none
 * stays in the cache. */
constexpr int THIN_WEIGHT_BYTES = 1 << 28;
constexpr int MAX_THIN_ROWS = 16;
constexpr int MAX_COPIES = 64;
constexpr int MIN_REPEAT_COUNT = 8;

typedef struct Format {
  const char *name;
  KmDtype dtype;
  bool is_quantized;
} Format;

typedef enum Variant : uint8_t { BARE, FUSED, CUBLAS } Variant;

typedef struct Product {
  KmCuMatrix dst, a, residual, b[MAX_COPIES];
  KmCuVector bias;
  KmCuWeights weights[MAX_COPIES];
  KmCuAffine options;
  KmTrans trans_a, trans_b;
  int copy_count, repeat_count;
} Product;

static KmCuMatrix create_random(KmDtype dtype, int64_t rows, int64_t cols, KmTrans trans,
                                double deviation, KmRng *rng) {
  KmCuMatrix m = {.dtype = dtype};
  km_cu_matrix_resize(&m, trans ? cols : rows, trans ? rows : cols, KM_UNDEFINED);
  km_cu_matrix_set_randn(&m, rng);
  km_cu_matrix_scale(&m, deviation);
  return m;
}

static void create_operands(Product *p, KmDtype dtype, Shape shape) {
  KmRng rng = km_rng(1);
  p->dst = create_random(dtype, shape.rows, shape.cols, KM_NO_TRANS, 1, &rng);
  p->residual = create_random(dtype, shape.rows, shape.cols, KM_NO_TRANS, 1, &rng);
  p->a = create_random(dtype, shape.rows, shape.k, p->trans_a, 1, &rng);
  for (int i = 0; i < p->copy_count; i++)
    p->b[i] = create_random(dtype, shape.k, shape.cols, p->trans_b, 0.02, &rng);
}

static void free_product(Product *p) {
  km_cu_matrix_free(&p->dst), km_cu_matrix_free(&p->residual), km_cu_matrix_free(&p->a);
  for (int i = 0; i < p->copy_count; i++)
    km_cu_matrix_free(&p->b[i]), km_cu_weights_free(&p->weights[i]);
}

static void run_layers(void *product) {
  Product *p = product;
  for (int i = 0; i < p->repeat_count; i++)
    km_cu_matrix_affine_prepared(&p->dst, &p->a, &p->weights[i % p->copy_count], &p->options);
}

static void run_products(void *product) {
  Product *p = product;
  for (int i = 0; i < p->repeat_count; i++)
    km_cu_matrix_add_mat_mat(&p->dst, 1, &p->a, p->trans_a, p->b, p->trans_b, 0);
}

static void replay_graph(void *graph) { km_graph_replay(graph); }

static double time_product(const Bench *bench, const Row *row, Product *p, Variant variant,
                           KmGraphBody body) {
  if (variant == CUBLAS)
    return time_cublas_gemm(bench, row, &p->dst, &p->a, p->trans_a, p->b, p->copy_count,
                            p->trans_b);
  KmGraph graph = {0};
  km_graph_record(&graph, body, p);
  const double seconds = time_benchmark(bench, row, replay_graph, &graph);
  km_graph_free(&graph);
  return seconds;
}

static double count_flops(Shape shape) {
  return 2.0 * (double)shape.rows * (double)shape.cols * (double)shape.k;
}

/* FUSED adds a bias, GELU and a residual. */
static void time_layer(const Bench *bench, Shape shape, const Format *format, Variant variant) {
  const double weight_bytes = (double)(shape.cols * shape.k) *
                              (format->is_quantized ? 1 : (double)km_dtype_size(format->dtype));
  const bool is_thin = shape.rows <= MAX_THIN_ROWS;
  Product p = {
      .trans_b = KM_TRANS,
      .copy_count = is_thin ? (int)fmin(ceil(THIN_WEIGHT_BYTES / weight_bytes), MAX_COPIES) : 1};
  p.repeat_count = (int)fmax(p.copy_count, MIN_REPEAT_COUNT);
  char label[64];
  snprintf(label, sizeof label, "%ldx%ldx%ld", (long)shape.rows, (long)shape.cols, (long)shape.k);
  const Row row = {(const char *[]){"gemm", "gemm-fused", "gemm-cublas"}[variant],
                   .bytes = is_thin ? weight_bytes : 0,
                   .flops = is_thin ? 0 : count_flops(shape),
                   .repeat_count = p.repeat_count,
                   .shape = label,
                   .dtype = format->name};
  if (!should_time_row(bench, &row)) return;
  create_operands(&p, format->dtype, shape);
  for (int i = 0; i < p.copy_count; i++) {
    if (format->is_quantized) {
      km_cu_weights_prepare_quantized(&p.weights[i], &p.b[i], 0, 0);
    } else {
      km_cu_weights_prepare(&p.weights[i], &p.b[i], 0);
    }
  }
  p.bias = km_cu_matrix_row(&p.residual, 0);
  if (variant == FUSED)
    p.options = (KmCuAffine){
        .bias = &p.bias, .activation = KM_GELU, .residual = &p.residual, .residual_scale = 1};
  time_product(bench, &row, &p, variant, run_layers);
  free_product(&p);
}

/* Returns the seconds for one float16 add_mat_mat, or NaN if it was not timed. */
static double time_random_product(const Bench *bench, Shape shape, int transpositions,
                                  Variant variant) {
  Product p = {.trans_a = transpositions / 2,
               .trans_b = transpositions % 2,
               .copy_count = 1,
               .repeat_count = MIN_REPEAT_COUNT};
  char label[64];
  snprintf(label, sizeof label, "%ldx%ldx%ld,%c%c", (long)shape.rows, (long)shape.cols,
           (long)shape.k, "NT"[p.trans_a], "NT"[p.trans_b]);
  const Row row = {variant == CUBLAS ? "random-gemm-cublas" : "random-gemm",
                   .flops = count_flops(shape), .repeat_count = p.repeat_count, .shape = label,
                   .dtype = "f16"};
  if (!should_time_row(bench, &row)) return NAN;
  create_operands(&p, KM_F16, shape);
  const double seconds = time_product(bench, &row, &p, variant, run_products);
  free_product(&p);
  return seconds;
}

/* A uniform or log-uniform random size up to 8192, rounded up to `multiple`. */
static int64_t draw_size(KmRng *rng, int64_t multiple) {
  const bool is_uniform = km_rand_uniform(rng) < 0.4;
  const double u = km_rand_uniform(rng);
  return (int64_t)ceil((is_uniform ? 1 + u * 8191 : exp2(13 * u)) / (double)multiple) * multiple;
}

/* Half of the shapes have aligned rows, which cuBLAS needs for its fastest kernels. */
static void time_random_products(const Bench *bench) {
  constexpr int SHAPE_COUNT = 200;
  KmRng rng = km_rng(5);
  double min_ratio = INFINITY, log_sum = 0;
  int timed_count = 0;
  for (int i = 0; i < SHAPE_COUNT; i++) {
    int64_t sizes[3];
    for (int j = 0; j < 3; j++) sizes[j] = draw_size(&rng, i / 4 % 2 ? 1 : 8);
    const Shape shape = {sizes[0], sizes[1], sizes[2]};
    const double seconds = time_random_product(bench, shape, i % 4, BARE);
    const double ratio = time_random_product(bench, shape, i % 4, CUBLAS) / seconds;
    if (isnan(ratio)) continue;
    min_ratio = fmin(min_ratio, ratio), log_sum += log(ratio), timed_count++;
  }
  if (timed_count)
    print_row_detail(bench, "over cuBLAS on %d shapes: minimum %.2fx, geometric mean %.2fx",
                     timed_count, min_ratio, exp(log_sum / timed_count));
}

void run_model_gpu_gemm_benchmarks(const Bench *bench) {
  static const Format formats[] = {
      {"f32", KM_F32}, {"f16", KM_F16}, {"bf16", KM_BF16}, {"int8", KM_F16, true}};
  static const Shape listed_shapes[] = {{1500, 2048, 512}, {1500, 5120, 1280}, {499, 768, 3072},
                                        {1, 51865, 512},   {1, 5120, 1280},    {8, 1280, 5120},
                                        {4096, 4096, 4096}};
  if (!bench->gpu) return;
  const Shapes shapes = has_user_shapes(bench) ? bench->product_shapes : SHAPES_OF(listed_shapes);
  for (const Format *format = formats; format < formats + COUNT_OF(formats); format++) {
    for (int i = 0; i < shapes.count; i++) {
      time_layer(bench, shapes.items[i], format, BARE);
      if (format->dtype != KM_F16 || format->is_quantized) continue;
      time_layer(bench, shapes.items[i], format, FUSED);
      time_layer(bench, shapes.items[i], format, CUBLAS);
    }
  }
  if (!has_user_shapes(bench)) time_random_products(bench);
}
