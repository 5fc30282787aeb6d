/* Block power iteration on a matrix and on its inverse, from fixed pseudorandom vectors. */
#include "matrix/ops/linalg/condition.h"

#include <math.h>

#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/elementwise.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/random.h"
#include "matrix/ops/reduce/reduce.h"

/* One start vector can be nearly orthogonal to the null space; four together almost never are. */
constexpr int PROBE_COUNT = 4;
/* The squared projections of the probes onto a unit vector sum to 1/3 on average, and to less than
 * this with a probability of about 2e-9. */
constexpr double MIN_SQUARED_PROJECTION = 1e-5;
constexpr int PRODUCT_COUNT = 6;

/* The factors of an exactly singular matrix are those of a perturbed one, whose condition number
 * is only about 1 / epsilon. The factor of 4 covers its variation and the error of the estimate. */
double km_get_condition_limit(KmDtype dtype) { return 1 / (4 * km_get_real_limits(dtype).epsilon); }

KmStatus km_check_condition(double condition, KmDtype dtype, const KmDense *matrix) {
  const double limit = km_get_condition_limit(dtype);
  if (condition < limit) return KM_OK;
  return KM_FAIL(KM_ERR_NUMERIC,
                 KM_OPERAND
                 " is singular in %s: its condition number after scaling is about %.2g; "
                 "expected less than %.2g",
                 KM_OPERAND_OF(matrix), km_dtype_name(dtype), condition, limit);
}

/* Each row x of `probes` becomes alpha * op(matrix) x. Exchanges `probes` and `workspace`. */
static KmStatus multiply_probes(KmDense *probes, KmDense *workspace, double alpha,
                                const KmDense *matrix, KmTrans trans) {
  const KmDense product = *workspace;
  *workspace = *probes;
  *probes = product;
  return km_run_gemm(&(KmGemm){product, *workspace, *matrix, KM_NO_TRANS,
                               trans ? KM_NO_TRANS : KM_TRANS, alpha, 0});
}

/* Multiplies (KM_MAP_mul) or divides (KM_MAP_div) each probe by `scales`, if given. */
static KmStatus scale_probes(const KmDense *probes, KmMapOp op, const KmDense *scales) {
  return scales ? km_update_elements(op, probes, scales, KM_PER_COL) : KM_OK;
}

/* Each probe x becomes op(scaled matrix) x / norm_bound. */
static KmStatus apply_matrix(KmDense *probes, KmDense *workspace, const KmConditionArgs *args,
                             KmTrans trans) {
  KM_TRY(scale_probes(probes, KM_MAP_mul, trans ? args->row_scales : args->col_scales));
  KM_TRY(multiply_probes(probes, workspace, 1 / args->norm_bound, args->matrix, trans));
  return scale_probes(probes, KM_MAP_mul, trans ? args->col_scales : args->row_scales);
}

/* Each probe x becomes inv(op(scaled matrix)) x. */
static KmStatus apply_inverse(KmDense *probes, KmDense *workspace, const KmConditionArgs *args,
                              KmTrans trans) {
  KM_TRY(scale_probes(probes, KM_MAP_div, trans ? args->col_scales : args->row_scales));
  if (args->inverse) {
    KM_TRY(multiply_probes(probes, workspace, 1, args->inverse, trans));
  } else if (args->lu_factors) {
    KM_TRY(km_run_lu_solve(args->lu_factors, args->lu_swaps, trans, probes));
  } else {
    KM_TRY(km_run_triangular_solve(args->matrix, trans, probes, false));
  }
  return scale_probes(probes, KM_MAP_div, trans ? args->row_scales : args->col_scales);
}

/* squares[index] = the sum of the squares of `probes`, on their device. */
static KmStatus store_squared_norm(const KmDense *squares, int index, const KmDense *probes) {
  const int64_t count = probes->rows * probes->cols;
  const KmDense dst = km_make_submatrix(squares, 0, 1, index, 1),
                row = km_make_strided_view(probes, 1, count, count);
  return km_reduce_axis(KM_REDUCE_squares, KM_AXIS_ROW, &dst, 1, &row, nullptr, KM_NO_TRANS, 0);
}

static KmStatus initialize_probes(const KmDense *probes) {
  KM_TRY(km_fill_random(KM_FILL_UNIFORM, probes, probes, 1, &(KmRng){.seed = 1}));
  return km_run_unary_map(KM_MAP_shift, probes, probes, -0.5, 0);
}

KmStatus km_estimate_condition(const KmConditionArgs *args, double *condition) {
  KM_SCRATCH(scratch, args->matrix->dtype, km_get_device_id(args->matrix));
  KmDense probes, workspace, squares;
  KM_TRY(km_allocate_scratch(&scratch, &probes, PROBE_COUNT, args->matrix->rows));
  KM_TRY(km_allocate_scratch(&scratch, &workspace, PROBE_COUNT, args->matrix->rows));
  scratch.dtype = KM_F64;
  KM_TRY(km_allocate_scratch(&scratch, &squares, 1, 4));

  /* An upper bound can end the iteration. The first is too loose to be worth a synchronization. */
  const bool is_host = km_get_linalg_traits(&squares)->is_host_memory;
  double *sums = squares.data;
  KM_TRY(initialize_probes(&probes));
  for (int i = 0; i < 2; i++) {
    KM_TRY(apply_inverse(&probes, &workspace, args, i ? KM_TRANS : KM_NO_TRANS));
    KM_TRY(store_squared_norm(&squares, i, &probes));
    if (!is_host && i == 0) continue;
    if (!is_host)
      KM_TRY(km_fetch_doubles(&scratch, &sums, KM_REF(km_make_submatrix(&squares, 0, 1, 0, 2))));
    *condition = args->norm_bound * sqrt(sums[i] / (i ? sums[0] : MIN_SQUARED_PROJECTION));
    if (*condition < args->threshold) return KM_OK;
  }

  KM_TRY(initialize_probes(&probes));
  for (int i = 0; i < PRODUCT_COUNT; i++) {
    KM_TRY(apply_matrix(&probes, &workspace, args, i % 2 ? KM_TRANS : KM_NO_TRANS));
    if (i >= PRODUCT_COUNT - 2) KM_TRY(store_squared_norm(&squares, 2 + i % 2, &probes));
  }
  KM_TRY(km_fetch_doubles(&scratch, &sums, &squares));
  *condition = args->norm_bound * sqrt(sums[1] / sums[0]) * sqrt(sums[3] / sums[2]);
  if (!(*condition > 0)) *condition = INFINITY;
  return KM_OK;
}
