/* The complex map on the CPU. It works tile by tile, and stages the inputs whose rows are not
 * contiguous. */
#include "matrix/formulas/complex/map.h"

#include "matrix/cpu/complex_lanes.h"
#include "matrix/cpu/variants.h"
#include "matrix/formulas/complex/layout.h"

enum {
  TILE_SIDE = 32, /* of a transposed tile */
  TILE_ELEMENTS = TILE_SIDE * TILE_SIDE,
  NARROW_COLS = 2 * LANES, /* shorter rows are joined into one where dst is packed */
};

typedef Complex (*Formula)(Complex a, Complex b, ComplexScalar p);

/* One row of a tile. */
typedef struct Row {
  Real *dst;
  const Real *in[2];
  int component_count[2];
  ComplexScalar p, q;
} Row;

/* What is known about a row at compile time. */
typedef enum Specialization {
  GENERIC,
  COMPLEX_INPUTS,
  UNSCALED, /* complex inputs, p = 1 and q = 0 */
} Specialization;

KM_INLINE void run_lanes(Formula formula, KmComplexTraits traits, Specialization specialization,
                         const Row *row, int64_t c, int n) {
  Complex x[2] = {0};
#pragma GCC unroll 2
  for (int i = 0; i < traits.input_count; i++) {
    const int component_count = specialization == GENERIC ? row->component_count[i] : 2;
    x[i] = load_complex_lanes(row->in[i] + c * component_count, component_count, n);
    /* Zeros in the unused lanes would trigger a formula's slow path. */
    if (n < LANES)
      x[i] =
          select_complex(get_element_indexes() < n, x[i], make_complex(BROADCAST(2), BROADCAST(2)));
  }
  Complex y = formula(x[0], x[1], row->p);
  if (traits.result == KM_RESULT_AXPBY && specialization != UNSCALED) {
    y = scale_complex(row->p, y);
    if (!is_zero(row->q))
      y = add_complex(y, scale_complex(row->q, load_complex_lanes(row->dst + 2 * c, 2, n)));
  }
  const int component_count = traits.result == KM_RESULT_REAL ? 1 : 2;
  store_complex_lanes(row->dst + component_count * c, component_count, y, n);
}

KM_INLINE void run_row(Formula formula, KmComplexTraits traits, Row row, int64_t cols) {
  const int64_t vector_cols = cols - cols % LANES;
  int64_t c = 0;
  if (traits.result == KM_RESULT_AXPBY && row.component_count[0] == 2 &&
      row.component_count[traits.input_count - 1] == 2) {
    if (row.p.re == 1 && row.p.im == 0 && is_zero(row.q)) {
      for (; c < vector_cols; c += LANES) run_lanes(formula, traits, UNSCALED, &row, c, LANES);
    }
    for (; c < vector_cols; c += LANES) run_lanes(formula, traits, COMPLEX_INPUTS, &row, c, LANES);
  }
  for (; c < vector_cols; c += LANES) run_lanes(formula, traits, GENERIC, &row, c, LANES);
  if (c < cols) run_lanes(formula, traits, GENERIC, &row, c, (int)(cols - c));
}

#define X(name, ...)                                                     \
  static void loop_##name(const Row *row, int64_t cols) {                \
    run_row(complex_##name, (KmComplexTraits){__VA_ARGS__}, *row, cols); \
  }
KM_COMPLEX_MAPS
#undef X

static void (*const loops[])(const Row *row, int64_t cols) = {
#define X(name, ...) [KM_COMPLEX_##name] = loop_##name,
    KM_COMPLEX_MAPS
#undef X
};

typedef struct Plan {
  const ComplexLayout *args;
  int64_t rows, cols; /* of a full tile */
  int64_t tiles_per_row;
  bool joins_rows;
} Plan;

static KmComplexRows offset_rows(KmComplexRows x, int64_t r, int64_t c) {
  x.data = (Real *)x.data + r * x.stride + c * x.column_stride;
  return x;
}

KM_INLINE void pack_tile(Real *restrict dst, KmComplexRows x, int component_count, int64_t rows,
                         int64_t cols) {
  for (int64_t r = 0; r < rows; r++, dst += cols * component_count) {
    const Real *src = offset_rows(x, r, 0).data;
    if (x.column_stride == 0) {
      for (int64_t c = 0; c < cols; c++) {
        for (int i = 0; i < component_count; i++) dst[c * component_count + i] = src[i];
      }
    } else {
#pragma GCC unroll 8
      for (int64_t c = 0; c < cols; c++)
        memcpy(dst + c * component_count, src + c * x.column_stride, component_count * sizeof *dst);
    }
  }
}

static KmComplexRows stage_input(KmComplexRows x, int64_t rows, int64_t cols, bool joins_rows,
                                 Real *buffer) {
  if (x.column_stride == x.component_count && (!joins_rows || x.stride == cols * x.component_count))
    return x;
  if (x.component_count == 2) {
    pack_tile(buffer, x, 2, rows, cols);
  } else {
    pack_tile(buffer, x, 1, rows, cols);
  }
  return (KmComplexRows){buffer, cols * x.component_count, x.component_count, x.component_count};
}

KM_INLINE void run_tile(const Plan *plan, int64_t r, int64_t c) {
  const ComplexLayout *args = plan->args;
  const int input_count = km_complex_traits[args->op].input_count;
  const int64_t rows = km_min(plan->rows, args->rows - r),
                cols = km_min(plan->cols, args->cols - c);
  alignas(64) Real buffers[2][2 * TILE_ELEMENTS];
  KmComplexRows in[2];
  for (int i = 0; i < input_count; i++) {
    in[i] = stage_input(offset_rows(args->in[i], r, c), rows, cols, plan->joins_rows, buffers[i]);
  }
  Row row = {.p = make_complex_scalar(args->p), .q = make_complex_scalar(args->q)};
  for (int64_t k = 0; k < (plan->joins_rows ? 1 : rows); k++) {
    row.dst = offset_rows(args->dst, r + k, c).data;
    for (int i = 0; i < input_count; i++) {
      row.in[i] = offset_rows(in[i], k, 0).data;
      row.component_count[i] = in[i].component_count;
    }
    loops[args->op](&row, plan->joins_rows ? rows * cols : cols);
  }
}

static void run_tiles(const void *context, int64_t begin, int64_t end) {
  const Plan *plan = context;
  for (int64_t i = begin; i < end; i++) {
    run_tile(plan, i / plan->tiles_per_row * plan->rows, i % plan->tiles_per_row * plan->cols);
  }
}

KmStatus VARIANT(km_cpu_run_complex_map)(const KmMapArgs *map) {
  ComplexLayout layout;
  init_complex_layout(&layout, map);
  const ComplexLayout *args = &layout;
  const KmComplexTraits traits = km_complex_traits[args->op];
  Plan plan = {args, args->rows, args->cols};
  plan.joins_rows =
      args->cols < NARROW_COLS && args->dst.stride == args->cols * args->dst.component_count;
  if (args->rows * args->cols <= TILE_ELEMENTS && !args->is_transposed) {
    run_tile(&plan, 0, 0);
    return KM_OK;
  }
  bool needs_staging = plan.joins_rows;
  for (int i = 0; i < traits.input_count; i++)
    needs_staging |= args->in[i].column_stride != args->in[i].component_count;
  const int64_t size = needs_staging ? TILE_ELEMENTS
                                     : km_max(TILE_ELEMENTS, KM_WORK_PER_THREAD / 4 / traits.cost /
                                                                 TILE_ELEMENTS * TILE_ELEMENTS);
  plan.cols = km_min(args->cols, args->is_transposed ? size / km_min(args->rows, TILE_SIDE) : size);
  plan.rows = size / plan.cols;
  plan.tiles_per_row = km_ceil_div(args->cols, plan.cols);
  km_parallel_for(km_ceil_div(args->rows, plan.rows) * plan.tiles_per_row,
                  args->rows * args->cols * traits.cost, run_tiles, &plan);
  return KM_OK;
}
