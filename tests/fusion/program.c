#include "tests/fusion/program.h"

#include <math.h>

/* The cases of emit_call, of which the first are continuous functions. */
constexpr int CONTINUOUS_COUNT = 14;
constexpr int CHOICE_COUNT = 22;
constexpr int EXTRA_ROWS = MAX_TAP_COUNT - 1;

KM_FUNCTION(float, halve, (float x), { return x / 2; });
KM_KERNEL(blend, (KM_INOUT(real, y), KM_IN(real, x), KM_PER_COL(real, v), KM_VALUE(real, weight)),
          { y = (y + km_tanh(x + v)) * weight; });
KM_KERNEL(add_position, (KM_OUT(real, y), KM_IN(real, x), KM_VALUE(int32_t, period)),
          { y = x + halve((row + 2 * col) % period); });
KM_KERNEL(add_index, (KM_INOUT(real, y)), { y += (index + cols) % 3; });

typedef struct Generator {
  Program *program;
  KmRng rng;
  int64_t rows;
  int offsets[MATRIX_COUNT]; /* the first row of each matrix's current view */
} Generator;

static int draw(Generator *g, int count) { return (int)km_rand_int(0, count - 1, &g->rng); }
static double draw_factor(Generator *g) { return draw(g, 3) ? 1 : 0.25 * draw(g, 8) - 0.75; }

static int draw_other_matrix(Generator *g, int excluded) {
  return (excluded + 1 + draw(g, MATRIX_COUNT - 1)) % MATRIX_COUNT;
}

/* Allocates the matrix if it has been freed. */
static KmCuMatrix get_rows(Generator *g, int i, int offset, int64_t rows) {
  const ProgramOptions *options = &g->program->options;
  KmCuMatrix *m = &g->program->matrices[i];
  if (!m->data) km_cu_matrix_resize(m, options->rows + EXTRA_ROWS, options->cols, KM_SET_ZERO);
  return km_cu_matrix_range(m, offset, rows, m->cols - options->cols, options->cols);
}

static KmCuMatrix get_view(Generator *g, int i) {
  const bool is_whole = g->rows > g->program->options.rows;
  return get_rows(g, i, is_whole ? 0 : g->offsets[i], g->rows);
}

static KmCuVector draw_vector(Generator *g, bool is_per_row) {
  const KmCuMatrix *vectors = is_per_row ? &g->program->col_vectors : &g->program->row_vectors;
  const KmCuVector v = km_cu_matrix_row(vectors, draw(g, VECTOR_COUNT));
  return km_cu_vector_range(&v, 0, is_per_row ? g->rows : v.dim);
}

/* Stage 0 to 4 is a step of a GEMM's epilogue, in order. Returns the matrix with the result. */
static int emit_epilogue_stage(Generator *g, int stage, int source) {
  const int target = draw(g, 4) ? source : draw_other_matrix(g, source);
  KmCuMatrix x = get_view(g, source), y = get_view(g, target);
  KmCuMatrix other = get_view(g, draw_other_matrix(g, target));
  const KmCuVector v = draw_vector(g, false);
  const double alpha = draw_factor(g);
  if (stage != 1 && target != source) km_cu_matrix_copy_from_mat(&y, &x, KM_NO_TRANS);
  switch (stage == 1 ? 5 + draw(g, 4) : stage) {
    case 0:
    case 3: km_cu_matrix_add_vec_to_rows(&y, alpha, &v, draw_factor(g)); break;
    case 2: draw(g, 3) ? km_cu_matrix_mul_cols_vec(&y, &v) : km_cu_matrix_scale(&y, alpha); break;
    case 4:
      km_cu_matrix_add_mat(draw(g, 3) ? &y : &other, alpha, draw(g, 3) ? &other : &y, KM_NO_TRANS);
      break;
    case 5: km_cu_matrix_floor(&y, &x, draw(g, 4) ? 0 : -0.5); break;
    case 6: km_cu_matrix_tanh(&y, &x); break;
    case 7: km_cu_matrix_sigmoid(&y, &x); break;
    default: km_cu_matrix_apply_gelu(&y, &x);
  }
  if (target != source && source >= PERSISTENT_COUNT && draw(g, 3))
    km_cu_matrix_free(&g->program->matrices[source]);
  return target;
}

static void emit_reduction(Generator *g, const KmCuMatrix *x, const KmCuMatrix *y) {
  const bool sums_rows = draw(g, 2);
  const KmCuVector row = km_cu_matrix_row(&g->program->sums, draw(g, SUM_COUNT));
  KmCuVector sums = km_cu_vector_range(&row, 0, sums_rows ? x->rows : x->cols);
  const KmTrans trans = sums_rows ? KM_NO_TRANS : KM_TRANS;
  const double alpha = draw_factor(g), beta = draw(g, 2);
  switch (draw(g, 3)) {
    case 0:
      (sums_rows ? km_cu_vector_add_col_sum_mat : km_cu_vector_add_row_sum_mat)(&sums, alpha, x,
                                                                                beta);
      break;
    case 1: km_cu_vector_add_diag_mat2(&sums, alpha, x, trans, beta); break;
    default:
      km_cu_vector_add_diag_mat_mat(&sums, alpha, x, trans, y, sums_rows ? KM_TRANS : KM_NO_TRANS,
                                    beta);
  }
}

static void emit_call(Generator *g) {
  const int target = draw(g, MATRIX_COUNT), source = draw(g, MATRIX_COUNT);
  KmCuMatrix y = get_view(g, target);
  const KmCuMatrix x = get_view(g, source), z = get_view(g, draw(g, MATRIX_COUNT));
  const double alpha = draw_factor(g);
  switch (draw(g, g->program->options.has_products ? CONTINUOUS_COUNT : CHOICE_COUNT)) {
    case 0: km_cu_matrix_set(&y, draw(g, 2)); break;
    case 1: km_cu_matrix_copy_from_mat(&y, &x, KM_NO_TRANS); break;
    case 2: km_cu_matrix_add(&y, 0.3 * alpha); break;
    case 3: km_cu_matrix_add_vec_to_cols(&y, 0.7, KM_REF(draw_vector(g, true)), alpha); break;
    case 4: km_cu_matrix_free(&g->program->matrices[PERSISTENT_COUNT + target % 3]); break;
    case 5: g->offsets[target] = draw(g, EXTRA_ROWS + 1); break;
    case 6: emit_reduction(g, &x, &z); break;
    case 7: km_cu_matrix_add_gauss_noise(&y, 0.1, &g->program->rng); break;
    case 8: /* A broadcast operand that other calls write. */
      if (source != target)
        km_cu_matrix_add_vec_to_rows(&y, 0.6, KM_REF(km_cu_matrix_row(&x, 0)), 0.9);
      break;
    case 9: KM_CALL(blend, &y, &x, KM_REF(draw_vector(g, false)), 0.7 * alpha); break;
    case 10 ... 13: emit_epilogue_stage(g, draw(g, 5), target); break;
    case 14: km_cu_matrix_add_mat_mat_elements(&y, 0.3, &x, &z, 0.7 * alpha); break;
    case 15: km_cu_matrix_mul_elements(&y, &x); break;
    case 16: km_cu_matrix_heaviside(&y, &x); break;
    case 17: km_cu_matrix_diff_sigmoid(&y, &x, &z); break;
    case 18: km_cu_matrix_softmax_per_row(&y, &x); break;
    case 19: KM_CALL(add_position, &y, &x, 5); break;
    case 20: KM_CALL(add_index, &y); break;
    default: km_cu_matrix_mul_rows_vec(&y, KM_REF(draw_vector(g, true)));
  }
}

static KmCuMatrix draw_weights(Generator *g, int tap) {
  const int64_t cols = g->program->options.cols;
  const KmCuMatrix *weights = &g->program->weights[draw(g, 4) == 0];
  return km_cu_matrix_col_range(weights, (draw(g, 4) ? tap : draw(g, MAX_TAP_COUNT)) * cols, cols);
}

static void emit_initializer(Generator *g, int target) {
  KmCuMatrix y = get_view(g, target);
  switch (draw(g, 5)) {
    case 0: km_cu_matrix_set_zero(&y); break;
    case 1: km_cu_matrix_copy_rows_from_vec(&y, KM_REF(draw_vector(g, false))); break;
    case 2:
      km_cu_matrix_copy_from_mat(&y, KM_REF(get_view(g, draw(g, MATRIX_COUNT))), KM_NO_TRANS);
      break;
    case 3: km_cu_matrix_scale(&y, draw_factor(g)); break;
    default: break;
  }
}

/* A time-delay layer or its backward pass, with occasional deviations that prevent fusion. */
static void emit_layer(Generator *g) {
  const int64_t rows = g->program->options.rows;
  const bool is_backward = draw(g, 3) == 0;
  const KmTrans trans = draw(g, 2) ? KM_TRANS : KM_NO_TRANS;
  const double alpha = draw_factor(g);
  int target = draw(g, MATRIX_COUNT);
  const int source = draw_other_matrix(g, target), tap_count = 1 + draw(g, MAX_TAP_COUNT);
  g->rows = is_backward ? rows + EXTRA_ROWS : rows;
  emit_initializer(g, target);
  for (int tap = 0; tap < tap_count; tap++) {
    if (draw(g, 6) == 0) emit_call(g);
    const int shift = tap == tap_count - 1 && draw(g, 4) ? EXTRA_ROWS : tap;
    KmCuMatrix y = is_backward ? get_rows(g, target, shift, rows) : get_view(g, target);
    const KmCuMatrix x = get_rows(g, source, is_backward && draw(g, 8) ? 1 : shift, rows);
    const KmCuMatrix w = draw_weights(g, tap);
    const double beta = draw(g, tap ? 10 : 3) ? 1 : 0.5 * draw(g, 2);
    km_cu_matrix_add_mat_mat(&y, draw(g, 10) ? alpha : 0.5, &x, KM_NO_TRANS, &w, trans, beta);
  }
  for (int stage = 0; stage < 5; stage++) {
    if (draw(g, 8) == 0) emit_call(g);
    if (draw(g, 3)) target = emit_epilogue_stage(g, draw(g, 8) ? stage : draw(g, 5), target);
  }
  g->rows = rows;
}

/* Updates weights, directly or through a temporary gradient. */
static void emit_update(Generator *g) {
  KmCuMatrix w = draw_weights(g, 0), gradient = {.dtype = w.dtype};
  const KmCuMatrix x = get_view(g, draw(g, MATRIX_COUNT)), y = get_view(g, draw(g, MATRIX_COUNT));
  const double rate = 0.1 / (double)(x.rows * x.cols);
  if (draw(g, 2)) {
    km_cu_matrix_add_mat_mat(&w, rate, &x, KM_TRANS, &y, KM_NO_TRANS, 1);
    return;
  }
  km_cu_matrix_resize(&gradient, w.rows, w.cols, KM_SET_ZERO);
  km_cu_matrix_add_mat_mat(&gradient, 1, &x, KM_TRANS, &y, KM_NO_TRANS, 1);
  km_cu_matrix_add_mat(&w, rate, &gradient, KM_NO_TRANS);
  km_cu_matrix_free(&gradient);
}

void run_program(void *context) {
  Program *program = context;
  Generator g = {program, km_rng(program->options.seed), program->options.rows};
  for (int i = 0; i < (program->options.has_products ? 6 : 24); i++) {
    const int choice = program->options.has_products ? draw(&g, 6) : 0;
    choice == 0 ? emit_call(&g) : choice == 1 ? emit_update(&g) : emit_layer(&g);
  }
  for (int i = PERSISTENT_COUNT; i < MATRIX_COUNT; i++) km_cu_matrix_free(&program->matrices[i]);
}

Program create_program(ProgramOptions options) {
  const KmDtype dtype = options.dtype;
  const int64_t rows = options.rows + EXTRA_ROWS, cols = options.cols;
  Program p = {options, .rng = km_rng(7)};
  for (int i = 0; i < MATRIX_COUNT; i++) {
    /* The views of one matrix have padding, and those of a second are also unaligned. */
    const int64_t padding = i == 0 ? 8 : i == 1 ? options.seed % 2 : 0;
    p.matrices[i] = i < PERSISTENT_COUNT ? create_random_matrix(dtype, rows, cols + padding, i)
                                         : (KmCuMatrix){.dtype = dtype};
  }
  for (int i = 0; options.has_products && i < WEIGHT_COUNT; i++) {
    p.weights[i] = create_random_matrix(dtype, cols, MAX_TAP_COUNT * cols, 10 + i);
    ck_ok(km_cu_matrix_scale(&p.weights[i], 0.5 / sqrt((double)cols)));
  }
  p.row_vectors = create_random_matrix(dtype, VECTOR_COUNT, cols, 20);
  p.col_vectors = create_random_matrix(dtype, VECTOR_COUNT, rows, 21);
  ck_ok(km_cu_matrix_tanh(&p.row_vectors, &p.row_vectors));
  p.sums = create_random_matrix(dtype, SUM_COUNT, rows + cols, 22);
  return p;
}

void free_program(Program *program) {
  for (int i = 0; i < MATRIX_COUNT; i++) km_cu_matrix_free(&program->matrices[i]);
  for (int i = 0; i < WEIGHT_COUNT; i++) km_cu_matrix_free(&program->weights[i]);
  km_cu_matrix_free(&program->row_vectors);
  km_cu_matrix_free(&program->col_vectors);
  km_cu_matrix_free(&program->sums);
}
