#include "matrix/cpu/linalg/blocked.h"

#include "base/thread_pool.h"
#include "matrix/cpu/gemm/blas_product.h"
#include "matrix/cpu/linalg/lapack.h"

/* The largest order that one BLAS or LAPACK call takes. */
constexpr int MAX_LEAF_ORDER = 192;

/* A matrix divided after its first `order` rows and columns. */
typedef struct Quadrants {
  int64_t order;
  KmDense top_left, top_right, bottom_left, bottom_right;
} Quadrants;

static Quadrants split_quadrants(const KmDense *matrix) {
  const int64_t order = km_round_up(matrix->rows / 2, matrix->rows > 32 ? KM_TILE_ALIGNMENT : 8);
  const int64_t row_count = matrix->rows - order, col_count = matrix->cols - order;
  return (Quadrants){order, km_make_submatrix(matrix, 0, order, 0, order),
                     km_make_submatrix(matrix, 0, order, order, col_count),
                     km_make_submatrix(matrix, order, row_count, 0, order),
                     km_make_submatrix(matrix, order, row_count, order, col_count)};
}

/* dst += alpha op(a) op(b) */
static KmStatus add_product(const KmDense *dst, double alpha, const KmDense *a, KmTrans trans_a,
                            const KmDense *b, KmTrans trans_b) {
  return km_run_blas_gemm(&(KmGemm){*dst, *a, *b, trans_a, trans_b, alpha, 1}, CblasUpper);
}

/* The upper triangle of dst += alpha op(a) op(a)^T */
static KmStatus add_gram_matrix(const KmDense *dst, double alpha, const KmDense *a, KmTrans trans) {
  const KmGemm gemm = {*dst, *a, *a, trans, trans ? KM_NO_TRANS : KM_TRANS, alpha, 1, true};
  return km_run_blas_gemm(&gemm, CblasUpper);
}

/* TRSM or TRMM: b is multiplied on `side` by inv(op(t)) or op(t), and negated if `is_negated`. */
typedef struct TriangularArgs {
  KmDense t, b;
  enum CBLAS_SIDE side;
  enum CBLAS_UPLO triangle;
  KmTrans trans;
  bool is_solve, has_unit_diagonal;
  bool is_negated; /* only without is_solve */
} TriangularArgs;

static KmDense slice_axis(const KmDense *matrix, bool is_row_range, int64_t begin, int64_t end) {
  return is_row_range ? km_make_submatrix(matrix, begin, end - begin, 0, matrix->cols)
                      : km_make_submatrix(matrix, 0, matrix->rows, begin, end - begin);
}

static void call_triangular_blas(const TriangularArgs *args, const KmDense *b) {
  const enum CBLAS_TRANSPOSE trans = args->trans ? CblasTrans : CblasNoTrans;
  const enum CBLAS_DIAG diagonal = args->has_unit_diagonal ? CblasUnit : CblasNonUnit;
  const int m = (int)b->rows, n = (int)b->cols;
  const int ldt = (int)km_get_leading_dimension(&args->t), ldb = (int)km_get_leading_dimension(b);
  const int8_t alpha = args->is_negated ? -1 : 1;
  KM_CALL_BLAS(b->dtype, (args->is_solve ? cblas_strsm : cblas_strmm),
               (args->is_solve ? cblas_dtrsm : cblas_dtrmm), CblasRowMajor, args->side,
               args->triangle, trans, diagonal, m, n, alpha, args->t.data, ldt, b->data, ldb);
}

/* The vectors of b are independent: its columns for CblasLeft, and its rows for CblasRight. */
static int64_t count_vectors(const TriangularArgs *args) {
  return args->side == CblasLeft ? args->b.cols : args->b.rows;
}

typedef struct TriangularTasks {
  const TriangularArgs *args;
  int64_t vectors_per_task;
} TriangularTasks;

static void run_triangular_tasks(const void *context, int64_t begin, int64_t end) {
  const TriangularTasks *tasks = context;
  const TriangularArgs *args = tasks->args;
  for (int64_t i = begin; i < end; i++) {
    const KmDense vectors =
        slice_axis(&args->b, args->side == CblasRight, i * tasks->vectors_per_task,
                   km_min((i + 1) * tasks->vectors_per_task, count_vectors(args)));
    call_triangular_blas(args, &vectors);
  }
}

static KmStatus apply_triangular_leaf(const TriangularArgs *args) {
  constexpr int MIN_TASK_VECTORS = 48;
  constexpr int MIN_TASK_ELEMENTS = 4096;
  constexpr int MAX_TASK_ELEMENTS = 65536;
  constexpr int TARGET_TASK_COUNT = 16;
  KM_TRY(km_reserve_blas_buffer());
  const int64_t order = args->t.rows, vector_count = count_vectors(args);
  if (order * vector_count < 2 * MIN_TASK_ELEMENTS) {
    call_triangular_blas(args, &args->b);
    return KM_OK;
  }
  const int64_t target_size = km_min(vector_count / TARGET_TASK_COUNT, MAX_TASK_ELEMENTS / order);
  const int64_t size = km_max(target_size, km_max(MIN_TASK_VECTORS, MIN_TASK_ELEMENTS / order));
  const TriangularTasks tasks = {args, km_round_up(size, KM_TILE_ALIGNMENT)};
  km_run_parallel_tasks(km_ceil_div(vector_count, tasks.vectors_per_task), run_triangular_tasks,
                        &tasks);
  return KM_OK;
}

static KmStatus apply_triangular(const TriangularArgs *args) {
  if (args->t.rows <= MAX_LEAF_ORDER) return apply_triangular_leaf(args);
  const Quadrants t = split_quadrants(&args->t);
  const bool is_left = args->side == CblasLeft, is_upper = args->triangle == CblasUpper;
  TriangularArgs first = *args, second = *args;
  first.t = t.top_left;
  first.b = slice_axis(&args->b, is_left, 0, t.order);
  second.t = t.bottom_right;
  second.b = slice_axis(&args->b, is_left, t.order, args->t.rows);

  /* The off-diagonal block of op(t) makes the `target` half of b depend on the `source` half. */
  const KmDense *block = is_upper ? &t.top_right : &t.bottom_left;
  const bool is_target_first = is_left == (is_upper != (args->trans == KM_TRANS));
  const TriangularArgs *target = is_target_first ? &first : &second;
  const TriangularArgs *source = is_target_first ? &second : &first;
  const double alpha = args->is_solve || args->is_negated ? -1 : 1;
  KM_TRY(apply_triangular(args->is_solve ? source : target));
  KM_TRY(is_left ? add_product(&target->b, alpha, block, args->trans, &source->b, KM_NO_TRANS)
                 : add_product(&target->b, alpha, &source->b, KM_NO_TRANS, block, args->trans));
  return apply_triangular(args->is_solve ? target : source);
}

KmStatus km_solve_triangular_blocked(const KmDense *matrix, enum CBLAS_UPLO triangle, KmTrans trans,
                                     const KmDense *b) {
  return apply_triangular(
      &(TriangularArgs){*matrix, *b, CblasRight, triangle, trans, .is_solve = true});
}

/* OpenBLAS's TRTRI is unblocked up to a large order, so it receives only small blocks. */
KmStatus km_invert_upper_blocked(const KmDense *u) {
  if (u->rows <= 8) {
    const lapack_int n = (lapack_int)u->rows, stride = (lapack_int)u->stride;
    lapack_int info;
    KM_TRY_LAPACK(u, trtri, "L", "N", &n, u->data, &stride, &info);
    return KM_OK;
  }
  const Quadrants q = split_quadrants(u);
  KM_TRY(km_invert_upper_blocked(&q.top_left));
  KM_TRY(km_invert_upper_blocked(&q.bottom_right));
  KM_TRY(apply_triangular(&(TriangularArgs){q.bottom_right, q.top_right, CblasRight, CblasUpper}));
  return apply_triangular(
      &(TriangularArgs){q.top_left, q.top_right, CblasLeft, CblasUpper, .is_negated = true});
}

KmStatus km_multiply_upper_by_transpose(const KmDense *u) {
  if (u->rows <= MAX_LEAF_ORDER) {
    const lapack_int n = (lapack_int)u->rows, stride = (lapack_int)u->stride;
    lapack_int info;
    KM_TRY_LAPACK(u, lauum, "L", &n, u->data, &stride, &info);
    return KM_OK;
  }
  const Quadrants q = split_quadrants(u);
  KM_TRY(km_multiply_upper_by_transpose(&q.top_left));
  KM_TRY(add_gram_matrix(&q.top_left, 1, &q.top_right, KM_NO_TRANS));
  KM_TRY(apply_triangular(
      &(TriangularArgs){q.bottom_right, q.top_right, CblasRight, CblasUpper, KM_TRANS}));
  return km_multiply_upper_by_transpose(&q.bottom_right);
}

KmStatus km_factor_cholesky_blocked(const KmDense *w, int64_t *info) {
  if (w->rows <= MAX_LEAF_ORDER) {
    const lapack_int n = (lapack_int)w->rows, stride = (lapack_int)w->stride;
    lapack_int leaf_info;
    KM_TRY_LAPACK(w, potrf, "L", &n, w->data, &stride, &leaf_info);
    *info = leaf_info;
    return KM_OK;
  }
  const Quadrants q = split_quadrants(w);
  KM_TRY(km_factor_cholesky_blocked(&q.top_left, info));
  if (*info != 0) return KM_OK;
  KM_TRY(apply_triangular(&(TriangularArgs){q.top_left, q.top_right, CblasLeft, CblasUpper,
                                            KM_TRANS, .is_solve = true}));
  KM_TRY(add_gram_matrix(&q.bottom_right, -1, &q.top_right, KM_TRANS));
  KM_TRY(km_factor_cholesky_blocked(&q.bottom_right, info));
  if (*info != 0) *info += q.order;
  return KM_OK;
}

typedef struct SwapArgs {
  const KmDense *matrix;
  const lapack_int *pivots;
  lapack_int pivot_count, increment;
} SwapArgs;

static void swap_in_rows(const void *context, int64_t begin, int64_t end) {
  const SwapArgs *args = context;
  const lapack_int row_count = (lapack_int)(end - begin), first_pivot = 1;
  const lapack_int stride = (lapack_int)args->matrix->stride;
  KM_CALL_LAPACK(args->matrix, laswp, &row_count, km_get_element_address(args->matrix, begin, 0),
                 &stride, &first_pivot, &args->pivot_count, args->pivots, &args->increment);
}

/* Swaps columns i and pivots[i] - 1, in ascending order of i if `increment` is 1, or in descending
 * order if it is -1. */
static void swap_columns(const KmDense *matrix, const lapack_int *pivots, int64_t pivot_count,
                         int increment) {
  km_parallel_for(matrix->rows, 8 * matrix->rows * pivot_count, swap_in_rows,
                  &(SwapArgs){matrix, pivots, (lapack_int)pivot_count, increment});
}

KmStatus km_factor_lu_blocked(const KmDense *w, lapack_int *pivots) {
  constexpr int MAX_PANEL_ROWS = 32;
  if (w->rows <= MAX_PANEL_ROWS || w->rows * w->cols <= 2 * MAX_LEAF_ORDER * MAX_LEAF_ORDER) {
    const lapack_int m = (lapack_int)w->cols, n = (lapack_int)w->rows;
    const lapack_int stride = (lapack_int)w->stride;
    lapack_int info;
    KM_TRY_LAPACK(w, getrf, &m, &n, w->data, &stride, pivots, &info);
    return KM_OK;
  }
  const Quadrants q = split_quadrants(w);
  const KmDense top = slice_axis(w, true, 0, q.order),
                bottom = slice_axis(w, true, q.order, w->rows);
  KM_TRY(km_factor_lu_blocked(&top, pivots));
  swap_columns(&bottom, pivots, q.order, 1);
  KM_TRY(apply_triangular(&(TriangularArgs){q.top_left, q.bottom_left, CblasRight, CblasUpper,
                                            .is_solve = true, .has_unit_diagonal = true}));
  KM_TRY(add_product(&q.bottom_right, -1, &q.bottom_left, KM_NO_TRANS, &q.top_right, KM_NO_TRANS));
  KM_TRY(km_factor_lu_blocked(&q.bottom_right, pivots + q.order));
  swap_columns(&q.top_right, pivots + q.order, bottom.rows, 1);
  for (int64_t i = q.order; i < w->rows; i++) pivots[i] += (lapack_int)q.order;
  return KM_OK;
}

KmStatus km_solve_lu_blocked(const KmDense *w, const lapack_int *pivots, KmTrans trans,
                             const KmDense *b) {
  constexpr int MIN_BLOCKED_ELEMENTS = 128 * 128;
  if (b->rows == 1 || b->rows * b->cols < MIN_BLOCKED_ELEMENTS) {
    const lapack_int n = (lapack_int)w->rows, count = (lapack_int)b->rows;
    lapack_int info;
    KM_TRY_LAPACK(w, getrs, trans ? "N" : "T", &n, &count, w->data, &n, pivots, b->data, &n, &info);
    return KM_OK;
  }
  /* w holds L^T above its diagonal, and U^T on and below it. */
  const KmTrans factor_trans = trans ? KM_NO_TRANS : KM_TRANS;
  const TriangularArgs l = {
      *w, *b, CblasRight, CblasUpper, factor_trans, .is_solve = true, .has_unit_diagonal = true};
  const TriangularArgs u = {*w, *b, CblasRight, CblasLower, factor_trans, .is_solve = true};
  if (trans) swap_columns(b, pivots, w->rows, 1);
  KM_TRY(apply_triangular(trans ? &l : &u));
  KM_TRY(apply_triangular(trans ? &u : &l));
  if (!trans) swap_columns(b, pivots, w->rows, -1);
  return KM_OK;
}
