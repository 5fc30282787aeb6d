/* Times each row of cases/ on the shapes of its size class. */
#include "bin/bench/cases.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

static Case *first_case, **last_link = &first_case;

void register_case(Case *added) {
  *last_link = added;
  last_link = &added->next;
}

typedef struct BoundCall {
  const Case *entry;
  Fixture fixture;
  KmStatus status;
} BoundCall;

static void run_bound_call(void *context) {
  BoundCall *bound_call = context;
  if (bound_call->status == KM_OK)
    bound_call->status = bound_call->entry->run(&bound_call->fixture);
}

static void time_case(const Bench *bench, const Case *entry, Shape shape) {
  BoundCall bound_call = {entry, {bench, shape, km_rng(1)}};
  Row row = entry->describe(&bound_call.fixture);
  char name[64];
  snprintf(name, sizeof name, "%s-k%lld", row.name, (long long)shape.k);
  if (shape.k) row.name = name;
  if (!should_time_row(bench, &row)) return;
  const double seconds = time_benchmark(bench, &row, run_bound_call, &bound_call);
  /* A numerical failure is returned, and not recorded for km_error(). */
  if (seconds > 0 && bound_call.status != KM_OK) {
    errx(EXIT_FAILURE, "%s: %s", row.name, km_status_name(bound_call.status));
  }
  free_fixture(&bound_call.fixture);
}

static Shapes get_square_sweep_shapes(const Bench *bench, SizeClass size_class) {
  static const Shape cpu[] = {{7, 7}, {203, 203}, {1501, 1501}};
  static const Shape gpu[] = {{7, 7}, {601, 601}, {6007, 6007}};
  static const Shape cubes[] = {{7, 7}, {43, 43}, {203, 203}, {1201, 1201}};
  if (size_class == SQUARES) return bench->gpu ? SHAPES_OF(gpu) : SHAPES_OF(cpu);
  return (Shapes){cubes, COUNT_OF(cubes) - (size_class == SPECTRA || !bench->gpu)};
}

static Shapes get_case_shapes(const Bench *bench, SizeClass size_class) {
  static const Shape standard[] = {{256, 256}, {2048, 2048}};
  static const Shape all[] = {{40, 40}, {256, 256}, {1024, 1024}, {2048, 2048}};
  static const Shape product[] = {{512, 256, 320}};
  if (bench->suite != SUITE_ALL) {
    return (Shapes){standard,
                    size_class == FACTORS && !has_user_shapes(bench) ? 1 + bench->gpu : 0};
  }
  if (size_class == MATRICES) return get_dense_shapes(bench);
  if (size_class == PRODUCTS)
    return has_user_shapes(bench) ? bench->product_shapes : SHAPES_OF(product);
  if (bench->sweep) return get_square_sweep_shapes(bench, size_class);
  if (has_user_shapes(bench)) return bench->matrix_shapes;
  return (Shapes){all, COUNT_OF(all) - (size_class != FACTORS || !bench->gpu)};
}

void run_case_benchmarks(const Bench *bench) {
  for (const Case *entry = first_case; entry; entry = entry->next) {
    const Shapes shapes = get_case_shapes(bench, entry->size_class);
    for (int i = 0; i < shapes.count; i++) {
      const Shape shape = shapes.items[i];
      if (entry->size_class < SQUARES || shape.rows == shape.cols) time_case(bench, entry, shape);
    }
  }
}
