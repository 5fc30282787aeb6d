/* The linear algebra operations on the CPU, using the LAPACK in OpenBLAS. */
#include <limits.h>

#include "matrix/core/scratch.h"
#include "matrix/cpu/backend.h"
#include "matrix/cpu/linalg/blocked.h"
#include "matrix/cpu/linalg/lapack.h"
#include "matrix/cpu/linalg/tridiagonal.h"
#include "matrix/cpu/variants.h"

static_assert(sizeof(lapack_int) == 4, "KmLinalgTraits.pivot_index_bytes is 4");

/* A routine is called twice. The first call, with size -1, returns the workspace size. */
typedef struct Workspace {
  void *data;
  lapack_int size;
  double query_result;
} Workspace;

#define WORKSPACE(name) Workspace name = {&(name).query_result, -1}

static KmStatus check_workspace_size(double size) {
  if (size >= 1 && size <= INT_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE,
                 "the matrix needs a LAPACK workspace of %.0f elements; expected at most %d", size,
                 INT_MAX);
}

static KmStatus allocate_workspace(KmScratch *scratch, Workspace *work) {
  if (work->size >= 0) return KM_OK;
  KmDense buffer = {work->data, 1, 1, 1, scratch->dtype};
  /* A float may have rounded the size down. */
  const double size = ceil(km_read_host_real(&buffer, 0, 0) * (1 + 0x1p-22));
  KM_TRY(check_workspace_size(size));
  KM_TRY(km_allocate_scratch(scratch, &buffer, 1, (int64_t)size));
  *work = (Workspace){buffer.data, (lapack_int)size};
  return KM_OK;
}

/* Queries and allocates the Workspace `work`, which the arguments use, then calls the routine. */
#define TRY_LAPACK_WITH_WORKSPACE(scratch, work, ...) \
  for (int pass = 0; pass < 2; pass++) {              \
    KM_TRY_LAPACK(scratch, __VA_ARGS__);              \
    KM_TRY(allocate_workspace(scratch, work));        \
  }

KmStatus km_cpu_run_cholesky(const KmCholeskyArgs *args) {
  int64_t *pivot = args->failed_pivot;
  KM_TRY(km_factor_cholesky_blocked(&args->matrix, pivot));
  for (int64_t i = (*pivot ? *pivot : args->matrix.rows) - 1; i >= 0; i--) {
    if (!isfinite(km_read_host_real(&args->matrix, i, i))) *pivot = i + 1;
  }
  return KM_OK;
}

KmStatus km_cpu_run_upper_inverse(const KmUpperInverseArgs *args) {
  KM_TRY(km_invert_upper_blocked(&args->matrix));
  return args->is_squared ? km_multiply_upper_by_transpose(&args->matrix) : KM_OK;
}

/* Substitution with level-1 calls, which unlike TPSV need no BLAS buffer. */
#define DEFINE_PACKED_SOLVE(name, Real, dot, axpy)                                 \
  static void name(const KmTriangularSolveArgs *args) {                            \
    const int n = (int)args->b.cols;                                               \
    typeof(Real) *x = args->b.data;                                                \
    for (int k = 0; k < n; k++) {                                                  \
      const int i = args->trans ? n - 1 - k : k;                                   \
      const Real *row = (const Real *)args->matrix.data + km_get_packed_offset(i); \
      x[i] = (args->trans ? x[i] : x[i] - dot(i, row, 1, x, 1)) / row[i];          \
      if (args->trans) axpy(i, -x[i], row, 1, x, 1);                               \
    }                                                                              \
  }
DEFINE_PACKED_SOLVE(solve_packed_f32, float, cblas_sdot, cblas_saxpy)
DEFINE_PACKED_SOLVE(solve_packed_f64, double, cblas_ddot, cblas_daxpy)

KmStatus km_cpu_run_triangular_solve(const KmTriangularSolveArgs *args) {
  if (!args->is_packed) {
    return km_solve_triangular_blocked(&args->matrix, CblasLower,
                                       args->trans ? KM_NO_TRANS : KM_TRANS, &args->b);
  }
  KM_CALL_BLAS(args->b.dtype, solve_packed_f32, solve_packed_f64, args);
  return KM_OK;
}

KmStatus km_cpu_run_lu(const KmLuArgs *args) {
  return km_factor_lu_blocked(&args->matrix, args->swaps.data);
}

KmStatus km_cpu_run_lu_solve(const KmLuArgs *args) {
  return km_solve_lu_blocked(&args->matrix, args->swaps.data, args->trans, &args->b);
}

/* Divide and conquer needs a workspace of `count` square matrices. Its query would overflow. */
static KmStatus check_square_workspace(const KmDense *w, int count) {
  return check_workspace_size(count * (double)(w->rows + 2) * (double)(w->rows + 2));
}

KM_DECLARE_CPU_VARIANTS(KmTridiagonalFn, km_compute_tridiagonal_eig);

static KmStatus compute_small_symmetric_eig(const KmDense *w, const KmDense *values) {
  KM_SCRATCH(scratch, w->dtype, KM_HOST);
  const lapack_int n = (lapack_int)w->rows;
  lapack_int info;
  KmDense arrays, workspace;
  KM_TRY(km_allocate_scratch(&scratch, &arrays, 3, n));
  KM_TRY(km_allocate_scratch(&scratch, &workspace, n, km_round_up(n, KM_TRIDIAGONAL_PADDING)));
  void *off_diagonal = arrays.data, *tau = km_get_element_address(&arrays, 1, 0),
       *work = km_get_element_address(&arrays, 2, 0);
  KM_TRY_LAPACK(w, sytrd, "L", &n, w->data, &n, values->data, off_diagonal, tau, work, &n, &info);
  KM_TRY_LAPACK(w, orgtr, "L", &n, w->data, &n, tau, work, &n, &info);
  const KmTridiagonalArgs args = {values->data, off_diagonal, *w, workspace};
  return km_check_converged(!KM_CPU_VARIANT(km_compute_tridiagonal_eig, w->dtype)(&args));
}

KmStatus km_cpu_run_symmetric_eig(const KmSymmetricEigArgs *args) {
  const KmDense *w = &args->matrix;
  if (args->has_vectors) {
    if ((size_t)w->rows * km_dtype_size(w->dtype) <= KM_MAX_TRIDIAGONAL_ROWS * sizeof(float))
      return compute_small_symmetric_eig(w, &args->values);
    KM_TRY(check_square_workspace(w, 2));
  }
  KM_SCRATCH(scratch, w->dtype, KM_HOST);
  const lapack_int n = (lapack_int)w->rows, integer_count = 3 + 5 * n;
  lapack_int info;
  KmDense integers;
  KM_TRY(km_allocate_scratch(&scratch, &integers, 1, integer_count));
  WORKSPACE(work);
  TRY_LAPACK_WITH_WORKSPACE(&scratch, &work, syevd, args->has_vectors ? "V" : "N", "L", &n, w->data,
                            &n, args->values.data, work.data, &work.size, integers.data,
                            &integer_count, &info);
  return km_check_converged(info);
}

KmStatus km_cpu_run_svd(const KmSvdArgs *args) {
  const KmDense *w = &args->matrix;
  if (args->left.data) KM_TRY(check_square_workspace(w, 5));
  KM_SCRATCH(scratch, w->dtype, KM_HOST);
  const lapack_int m = (lapack_int)w->cols, n = (lapack_int)w->rows;
  lapack_int info;
  KmDense integers;
  KM_TRY(km_allocate_scratch(&scratch, &integers, 8, n));
  WORKSPACE(work);
  TRY_LAPACK_WITH_WORKSPACE(&scratch, &work, gesdd, args->left.data ? "S" : "N", &m, &n, w->data,
                            &m, args->values.data, args->left.data, &m, args->right.data, &n,
                            work.data, &work.size, integers.data, &info);
  return km_check_converged(info);
}

KmStatus km_cpu_run_general_eig(const KmGeneralEigArgs *args) {
  KM_SCRATCH(scratch, args->matrix.dtype, KM_HOST);
  const lapack_int n = (lapack_int)args->matrix.rows;
  lapack_int info;
  WORKSPACE(work);
  TRY_LAPACK_WITH_WORKSPACE(&scratch, &work, geev, "N", args->vectors.data ? "V" : "N", &n,
                            args->matrix.data, &n, args->values.data,
                            km_get_element_address(&args->values, 1, 0), nullptr, &n,
                            args->vectors.data, &n, work.data, &work.size, &info);
  return km_check_converged(info);
}

KmStatus km_cpu_run_qr(const KmQrArgs *args) {
  KM_SCRATCH(scratch, args->matrix.dtype, KM_HOST);
  const lapack_int m = (lapack_int)args->matrix.cols, n = (lapack_int)args->matrix.rows;
  lapack_int info;
  WORKSPACE(work);
  TRY_LAPACK_WITH_WORKSPACE(&scratch, &work, geqrf, &m, &n, args->matrix.data, &m, args->tau.data,
                            work.data, &work.size, &info);
  return KM_OK;
}

KmStatus km_cpu_run_qr_basis(const KmQrArgs *args) {
  KM_SCRATCH(scratch, args->matrix.dtype, KM_HOST);
  const lapack_int m = (lapack_int)args->matrix.cols, n = (lapack_int)args->matrix.rows;
  lapack_int info;
  /* 32 is LAPACK's block size for orgqr. A query would slow down small calls. */
  const lapack_int work_size = 32 * n;
  KmDense work;
  KM_TRY(km_allocate_scratch(&scratch, &work, 1, work_size));
  KM_TRY_LAPACK(&work, orgqr, &m, &n, &n, args->matrix.data, &m, args->tau.data, work.data,
                &work_size, &info);
  return KM_OK;
}
