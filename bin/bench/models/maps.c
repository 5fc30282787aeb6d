/* Maps, reductions and a user kernel on 16-bit operands, and the row argmax of a decoder step. */
#include "bin/bench/dense.h"
#include "bin/bench/models/groups.h"

KM_KERNEL(add_biased_relu, (KM_INOUT(real, y), KM_IN(real, x), KM_PER_COL(real, bias)),
          { y += x + bias < 0 ? 0 : x + bias; });

static void run_user_kernel(void *context) {
  BenchMatrix *operands = context;
  KM_CALL(add_biased_relu, &operands[0].view, &operands[1].view,
          KM_REF(km_cu_matrix_row(&operands[2].view, 0)));
}

static void time_user_kernel(const Bench *bench, Shape shape) {
  char shape_label[48];
  snprintf(shape_label, sizeof shape_label, "%lldx%lld", (long long)shape.rows,
           (long long)shape.cols);
  const double bytes = (double)shape.rows * shape.cols * km_dtype_size(bench->dtype);
  const Row row = {"UserKernel", .bytes = 3 * bytes, .shape = shape_label,
                   .dtype = km_dtype_name(bench->dtype)};
  if (!should_time_row(bench, &row)) return;
  KmRng rng = km_rng(1);
  BenchMatrix operands[3];
  for (int i = 0; i < COUNT_OF(operands); i++) {
    operands[i] = make_bench_matrix(bench, i < 2 ? shape.rows : 1, shape.cols);
    km_cu_matrix_set_randn(&operands[i].view, &rng);
  }
  time_benchmark(bench, &row, run_user_kernel, operands);
  for (int i = 0; i < COUNT_OF(operands); i++) km_cu_matrix_free(&operands[i].storage);
}

void run_model_maps_benchmarks(const Bench *bench) {
  static const KmDtype dtypes[] = {KM_F32, KM_F16, KM_BF16};
  /* Each GPU operand is larger than the L2 cache. */
  static const Shape on_gpu[] = {{32768, 1536}, {1000000, 40}, {8192, 6024}};
  static const Shape on_cpu[] = {{1500, 512}};
  const Shapes shapes = has_user_shapes(bench) ? bench->matrix_shapes
                        : bench->gpu           ? SHAPES_OF(on_gpu)
                                               : SHAPES_OF(on_cpu);
  for (int d = 0; d < COUNT_OF(dtypes); d++) {
    Bench typed = *bench;
    typed.dtype = dtypes[d];
    for (int64_t batch_size = 1; batch_size <= 8 && !has_user_shapes(bench); batch_size *= 8)
      time_standard_rows(&typed, "FindRowMaxId", (Shape){batch_size, 51865});
    for (int s = 0; s < shapes.count; s++) {
      time_catalog_row(&typed, "Gelu", "matrix_apply_gelu", shapes.items[s]);
      time_catalog_row(&typed, "Silu", "matrix_apply_silu", shapes.items[s]);
      if (typed.dtype == KM_F32) continue;
      time_standard_rows(&typed, nullptr, shapes.items[s]);
      time_user_kernel(&typed, shapes.items[s]);
    }
  }
}
