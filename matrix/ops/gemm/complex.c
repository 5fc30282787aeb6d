/* Complex products, and the two decompositions that a backend can request for them. */
#include <complex.h>

#include "matrix/core/allocation.h"
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/map/complex.h"

static KmStatus scale_dst(const KmDense *dst, KmC128 beta) {
  if (beta == 1) return KM_OK;
  return beta == 0 ? km_fill_dense(KM_REF(km_make_real_view(dst)), 0)
                   : km_run_complex_axpby(dst, beta, dst, KM_NO_TRANS, 0);
}

/* A row of op(a), viewed as real, alternates real and imaginary components. The right factor
 * therefore alternates the rows of alpha * op(b) with i times those rows. The caller frees
 * `workspace`. */
static KmStatus multiply_as_reals(const KmGemm *gemm, KmC128 alpha, KmC128 beta,
                                  KmDense workspace[2]) {
  const KmDense *dst = &gemm->dst, *a = &gemm->a;
  const int64_t k = km_get_gemm_k(gemm), cols = dst->cols;
  KM_TRY(km_allocate_dense(&workspace[0], k, 2 * cols, dst->dtype, km_get_device_id(dst)));
  const KmDense even = km_make_submatrix(workspace, 0, k, 0, cols),
                odd = km_make_submatrix(workspace, 0, k, cols, cols);
  KM_TRY(km_run_complex_axpby(&even, alpha, &gemm->b, gemm->trans_b, 0));
  KM_TRY(km_run_complex_axpby(&odd, I, &even, KM_NO_TRANS, 0));
  if (gemm->trans_a) {
    KM_TRY(km_allocate_dense(&workspace[1], dst->rows, k, dst->dtype, km_get_device_id(dst)));
    KM_TRY(km_run_complex_axpby(&workspace[1], 1, a, gemm->trans_a, 0));
    a = &workspace[1];
  }
  if (cimag(beta) != 0) KM_TRY(scale_dst(dst, beta));
  const KmDense rows = km_make_strided_view(workspace, 2 * k, cols, cols);
  return km_run_gemm(&(KmGemm){km_make_real_view(dst), km_make_real_view(a),
                               km_make_real_view(&rows), .alpha = 1,
                               .beta = cimag(beta) != 0 ? 1 : creal(beta)});
}

/* Computes a^H x as (x^H a)^H. The caller frees `workspace`. */
static KmStatus multiply_conjugates(const KmGemm *gemm, KmC128 alpha, KmC128 beta,
                                    KmDense workspace[2]) {
  const KmDense *dst = &gemm->dst, *a = &gemm->a;
  KM_TRY(km_allocate_dense(&workspace[0], 1, a->rows, dst->dtype, km_get_device_id(dst)));
  KM_TRY(km_allocate_dense(&workspace[1], 1, a->cols, dst->dtype, km_get_device_id(dst)));
  KM_TRY(km_run_complex_axpby(&workspace[0], 1, &gemm->b, KM_CONJ_TRANS, 0));
  KM_TRY(km_add_complex_mat_mat(&workspace[1], 1, &workspace[0], KM_NO_TRANS, a, KM_NO_TRANS, 0));
  return km_run_complex_axpby(dst, alpha, &workspace[1], KM_CONJ_TRANS, beta);
}

KmStatus km_add_complex_mat_mat(const KmDense *dst, KmC128 alpha, const KmDense *a, KmTrans trans_a,
                                const KmDense *b, KmTrans trans_b, KmC128 beta) {
  KM_TRY(km_check_complex_operand(dst));
  KM_TRY(km_check_matching_complex_operand(dst, a));
  KM_TRY(km_check_matching_complex_operand(dst, b));
  KM_TRY(km_check_any_trans(trans_a));
  KM_TRY(km_check_any_trans(trans_b));
  KmGemm gemm = km_make_gemm(dst, a, b, trans_a, trans_b, creal(alpha), creal(beta));
  gemm.alpha_imag = cimag(alpha), gemm.beta_imag = cimag(beta);
  KM_TRY(km_check_gemm_layout(&gemm));
  if (km_is_empty(dst)) return KM_OK;
  const bool is_alpha_zero =
      km_is_scalar_zero(gemm.alpha, dst->dtype) && km_is_scalar_zero(gemm.alpha_imag, dst->dtype);
  if (is_alpha_zero || km_is_empty(a)) return scale_dst(dst, beta);
  KmGemmDecomposition decomposition = KM_DECOMPOSE_NONE;
  KM_TRY(km_submit_gemm(&gemm, &decomposition));
  if (decomposition == KM_DECOMPOSE_NONE) return KM_OK;
  KmDense workspace[2] = {0};
  const KmStatus status =
      (decomposition == KM_DECOMPOSE_REAL ? multiply_as_reals : multiply_conjugates)(
          &gemm, alpha, beta, workspace);
  km_free_dense(&workspace[0]);
  km_free_dense(&workspace[1]);
  return status;
}

KmStatus km_add_complex_mat_vec(const KmDense *dst, KmC128 alpha, const KmDense *m, KmTrans trans,
                                const KmDense *x, KmC128 beta) {
  KM_TRY(km_check_complex_operand(dst));
  KM_TRY(km_check_complex_operand(x));
  return km_add_complex_mat_mat(KM_REF(km_make_column_view(dst)), alpha, m, trans,
                                KM_REF(km_make_column_view(x)), KM_NO_TRANS, beta);
}
