#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/copy.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/map/mirror.h"
#include "matrix/ops/reduce/reduce.h"

static KmDense unwrap_optional(const KmDense *d) { return d ? *d : (KmDense){0}; }

KmStatus km_run_lu(const KmDense *w, const KmDense *swaps, bool *is_odd) {
  KM_TRY(KM_SUBMIT(lu, km_get_device_id(w), (&(KmLuArgs){*w, *swaps}), {w, KM_UPDATES},
                   {swaps, KM_UPDATES}));
  if (!is_odd) return KM_OK;
  const KmLinalgTraits *traits = km_get_linalg_traits(w);
  KM_SCRATCH(host, swaps->dtype, KM_HOST);
  KmDense indexes = *swaps;
  if (!traits->is_host_memory) KM_TRY(km_copy_to_scratch(&host, &indexes, swaps, KM_NO_TRANS));
  *is_odd = false;
  for (int64_t i = 0; i < w->rows; i++) {
    *is_odd ^= i + 1 != (traits->pivot_index_bytes == 8 ? ((const int64_t *)indexes.data)[i]
                                                        : ((const int32_t *)indexes.data)[i]);
  }
  return KM_OK;
}

/* One level of a blocked triangular inverse. The diagonal blocks of `block_size` rows have been
 * inverted, and two products replace B in each pair [X B; 0 Y] by -X (B Y). */
typedef struct InverseLevel {
  const KmDense *w, *workspace;
  int64_t block_size;
  bool is_second_product;
} InverseLevel;

static void get_off_diagonal_gemm(KmGemm *gemm, const void *context, int64_t pair) {
  const InverseLevel *level = context;
  const KmDense *w = level->w;
  const int64_t rows = level->block_size, top = 2 * pair * rows, left = top + rows;
  const int64_t cols = km_min(rows, w->rows - left);
  const KmDense block = km_make_submatrix(w, top, rows, left, cols);
  const KmDense product = km_make_submatrix(level->workspace, top, rows, left, cols);
  if (level->is_second_product) {
    *gemm = (KmGemm){block, km_make_submatrix(w, top, rows, top, rows), product, .alpha = -1};
  } else {
    *gemm = (KmGemm){product, block, km_make_submatrix(w, left, cols, left, cols), .alpha = 1};
  }
}

/* cuSOLVER's trtri and potri launch many small kernels; a few large products are faster. */
KmStatus km_run_upper_inverse(const KmDense *w, bool is_squared) {
  const int block_size = km_get_linalg_traits(w)->inverse_block_size;
  KM_TRY(KM_SUBMIT(upper_inverse, km_get_device_id(w),
                   (&(KmUpperInverseArgs){*w, is_squared && block_size == 0}), {w, KM_UPDATES}));
  if (block_size == 0) return KM_OK;
  KM_SCRATCH(scratch, w->dtype, km_get_device_id(w));
  KmDense workspace;
  KM_TRY(km_allocate_scratch(&scratch, &workspace, w->rows, w->rows));
  for (int64_t size = block_size; size < w->rows; size *= 2) {
    const int64_t count = km_ceil_div(w->rows - size, 2 * size);
    KM_TRY(km_run_gemm_batch(get_off_diagonal_gemm, &(InverseLevel){w, &workspace, size, false},
                             count));
    KM_TRY(km_run_gemm_batch(get_off_diagonal_gemm, &(InverseLevel){w, &workspace, size, true},
                             count));
  }
  if (!is_squared) return KM_OK;
  KM_TRY(km_run_gemm(&(KmGemm){workspace, *w, *w, KM_NO_TRANS, KM_TRANS, 1, 0}));
  return km_copy_dense(w, &workspace, KM_NO_TRANS);
}

/* Runs one of the three decompositions below on host copies. Unused `outputs` are null, and an
 * output that is w itself receives the overwritten matrix. */
static KmStatus decompose_on_host(KmOperationKind kind, const KmDense *w,
                                  const KmDense *const outputs[static 3]) {
  KM_SCRATCH(host, w->dtype, KM_HOST);
  KmDense matrix, buffers[3] = {0};
  const KmDense *results[3] = {0};
  KM_TRY(km_copy_to_scratch(&host, &matrix, w, KM_NO_TRANS));
  for (int i = 0; i < 3 && outputs[i]; i++) {
    results[i] = outputs[i] == w ? &matrix : &buffers[i];
    if (outputs[i] == w) continue;
    KM_TRY(km_allocate_scratch(&host, &buffers[i], outputs[i]->rows, outputs[i]->cols));
  }
  KM_TRY(kind == KM_OPERATION_svd ? km_run_svd(&matrix, &buffers[0], results[1], results[2])
         : kind == KM_OPERATION_general_eig
             ? km_run_general_eig(&matrix, &buffers[0], results[1])
             : km_run_symmetric_eig(&matrix, &buffers[0], results[1] != nullptr));
  for (int i = 0; i < 3 && results[i]; i++) {
    KM_TRY(km_transfer_dense(outputs[i], results[i], KM_NO_TRANS));
  }
  return KM_OK;
}

/* For a matrix of exactly low rank, such as all ones, cuSOLVER's vectors can be far from
 * orthogonal: by 3e-6 in f64 at 40 rows. */
static KmStatus ensure_orthonormal(const KmDense *vectors) {
  if (!km_get_linalg_traits(vectors)->needs_orthogonality_check) return KM_OK;
  KM_SCRATCH(scratch, vectors->dtype, km_get_device_id(vectors));
  KmDense gram;
  double error[2] = {0};
  KM_TRY(km_allocate_scratch(&scratch, &gram, vectors->rows, vectors->rows));
  KM_TRY(km_run_gemm(&(KmGemm){gram, *vectors, *vectors, KM_NO_TRANS, KM_TRANS, 1, 0}));
  KM_TRY(km_add_to_diag(&gram, -1));
  KM_TRY(km_reduce_all(KM_REDUCE_norm_2, &gram, nullptr, 0, 0, error));
  const double max_error = (16 + 4 * sqrt((double)vectors->cols)) * sqrt((double)vectors->rows) *
                           km_get_real_limits(vectors->dtype).epsilon;
  return error[0] <= max_error ? KM_OK : km_orthogonalize_rows(vectors, vectors);
}

KmStatus km_run_symmetric_eig(const KmDense *w, const KmDense *values, bool has_vectors) {
  if (w->rows * w->cols <= km_get_linalg_traits(w)->host_symmetric_eig_limit) {
    return decompose_on_host(KM_OPERATION_symmetric_eig, w,
                             (const KmDense *[3]){values, has_vectors ? w : nullptr});
  }
  KM_TRY(KM_SUBMIT(symmetric_eig, km_get_device_id(w),
                   (&(KmSymmetricEigArgs){*w, *values, has_vectors}), {w, KM_UPDATES},
                   {values, KM_WRITES_ALL}));
  return has_vectors ? ensure_orthonormal(w) : KM_OK;
}

static KmStatus submit_svd(const KmSvdArgs *args) {
  return KM_SUBMIT(svd, km_get_device_id(&args->matrix), args, {&args->matrix, KM_UPDATES},
                   {&args->values, KM_WRITES_ALL}, {&args->left, KM_WRITES_ALL},
                   {&args->right, KM_WRITES_ALL});
}

/* The polar method is much faster, but perturbs a nearly singular matrix, so it gets a copy. */
static KmStatus try_polar_svd(const KmSvdArgs *args, bool *is_exact) {
  const KmDense *w = &args->matrix;
  KM_SCRATCH(scratch, w->dtype, km_get_device_id(w));
  KmSvdArgs polar = *args;
  polar.is_polar_exact = is_exact;
  KM_TRY(km_copy_to_scratch(&scratch, &polar.matrix, w, KM_NO_TRANS));
  if (!args->left.data) {
    KM_TRY(km_allocate_scratch(&scratch, &polar.left, w->rows, w->cols));
    KM_TRY(km_allocate_scratch(&scratch, &polar.right, w->rows, w->rows));
  }
  return submit_svd(&polar);
}

KmStatus km_run_svd(const KmDense *w, const KmDense *values, const KmDense *left,
                    const KmDense *right) {
  const KmLinalgTraits *traits = km_get_linalg_traits(w);
  if (w->rows * w->cols <= traits->host_svd_limit) {
    return decompose_on_host(KM_OPERATION_svd, w, (const KmDense *[3]){values, left, right});
  }
  const KmSvdArgs args = {*w, *values, unwrap_optional(left), unwrap_optional(right)};
  bool is_done = false;
  if (traits->has_polar_svd) KM_TRY(try_polar_svd(&args, &is_done));
  if (!is_done) KM_TRY(submit_svd(&args));
  if (!left || !right) return KM_OK;
  if (!is_done) KM_TRY(km_run_mirror(right, KM_MIRROR_SWAP, 0));
  KM_TRY(ensure_orthonormal(left));
  return ensure_orthonormal(right);
}

KmStatus km_run_general_eig(const KmDense *w, const KmDense *values, const KmDense *vectors) {
  if (w->rows * w->cols <= km_get_linalg_traits(w)->host_general_eig_limit) {
    return decompose_on_host(KM_OPERATION_general_eig, w, (const KmDense *[3]){values, vectors});
  }
  const KmGeneralEigArgs args = {*w, *values, unwrap_optional(vectors)};
  return KM_SUBMIT(general_eig, km_get_device_id(w), &args, {w, KM_UPDATES},
                   {values, KM_WRITES_ALL}, {vectors, KM_WRITES_ALL});
}

KmStatus km_run_qr(const KmDense *w, const KmDense *diagonal) {
  const int device_id = km_get_device_id(w);
  KM_SCRATCH(scratch, w->dtype, device_id);
  KmQrArgs args = {*w};
  KM_TRY(km_allocate_scratch(&scratch, &args.tau, 1, w->rows));
  KM_TRY(KM_SUBMIT(qr, device_id, &args, {w, KM_UPDATES}, {&args.tau, KM_WRITES_ALL}));
  KM_TRY(km_copy_dense(diagonal, KM_REF(km_make_diagonal_view(w)), KM_NO_TRANS));
  return KM_SUBMIT(qr_basis, device_id, &args, {w, KM_UPDATES}, {&args.tau, KM_READS});
}
