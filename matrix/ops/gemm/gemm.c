/* One real product: its validation, its trivial cases, and its division into slices whose sizes fit
 * BLAS's int. */

#include "matrix/ops/gemm/gemm.h"
#include "matrix/core/scratch.h"
#include "matrix/ops/map/map.h"

KmStatus km_check_gemm_layout(const KmGemm *gemm) {
  const KmDense *dst = &gemm->dst, *a = &gemm->a, *b = &gemm->b;
  const int64_t k = km_get_gemm_k(gemm), n = km_get_op_cols(b, gemm->trans_b);
  if (km_get_op_rows(b, gemm->trans_b) != k) {
    return KM_FAIL(KM_ERR_SHAPE,
                   KM_OPERAND " has %" PRId64 " %s; expected %" PRId64
                              ", the inner dimension of " KM_OPERAND,
                   KM_OPERAND_OF(b), km_get_op_rows(b, gemm->trans_b),
                   gemm->trans_b ? "columns" : "rows", k, KM_OPERAND_OF(a));
  }
  KM_TRY(km_check_shape(dst, km_get_op_rows(a, gemm->trans_a), n));
  KM_TRY(km_check_disjoint(dst, a));
  return km_check_disjoint(dst, b);
}

[[gnu::flatten]] KmStatus km_check_gemm(const KmGemm *gemm) {
  KM_TRY(km_check_real_operand(&gemm->dst));
  KM_TRY(km_check_matching_operand(&gemm->dst, &gemm->a));
  KM_TRY(km_check_matching_operand(&gemm->dst, &gemm->b));
  KM_TRY(km_check_trans(gemm->trans_a));
  KM_TRY(km_check_trans(gemm->trans_b));
  return km_check_gemm_layout(gemm);
}

KmStatus km_check_gemm_input(const KmDense *dst, const KmDense *input) {
  KM_TRY(km_check_any_real_operand(input));
  if (km_get_compute_dtype(input->dtype) != km_get_compute_dtype(dst->dtype))
    KM_TRY(km_check_same_dtype(dst, input));
  return km_check_same_device(dst, input);
}

KmStatus km_check_mixed_gemm(const KmGemm *gemm) {
  if (!km_is_mixed_gemm(gemm)) return km_check_gemm(gemm);
  KM_TRY(km_check_any_real_operand(&gemm->dst));
  KM_TRY(km_check_gemm_input(&gemm->dst, &gemm->a));
  KM_TRY(km_check_gemm_input(&gemm->dst, &gemm->b));
  KM_TRY(km_check_trans(gemm->trans_a));
  KM_TRY(km_check_trans(gemm->trans_b));
  return km_check_gemm_layout(gemm);
}

static bool has_64_bit_stride(const KmDense *d) { return d->rows > 1 && d->stride > INT_MAX; }

static bool is_product_zero(const KmGemm *gemm) {
  return km_is_scalar_zero(gemm->alpha, gemm->dst.dtype) || km_get_gemm_k(gemm) == 0;
}

bool km_can_submit_gemm(const KmGemm *gemm) {
  return !km_is_empty(&gemm->dst) && !is_product_zero(gemm) && km_fits_blas(gemm);
}

/* Halves a product that BLAS cannot index. */
[[gnu::cold, gnu::noinline]] static KmStatus run_in_slices(const KmGemm *gemm) {
  const KmDense *dst = &gemm->dst, *a = &gemm->a, *b = &gemm->b;
  const int64_t m = dst->rows, n = dst->cols, k = km_get_gemm_k(gemm);
  KmGemm slices[3];
  int count = 0;
  if (k > INT_MAX || (gemm->trans_a && has_64_bit_stride(a)) ||
      (!gemm->trans_b && has_64_bit_stride(b))) {
    slices[count++] = km_slice_gemm(gemm, 0, m, 0, n, 0, k / 2);
    slices[count++] = km_slice_gemm(gemm, 0, m, 0, n, k / 2, k - k / 2);
  } else if (gemm->lower) {
    slices[count++] = km_slice_gemm(gemm, 0, m / 2, 0, m / 2, 0, k);
    slices[count++] = km_slice_gemm(gemm, m / 2, m - m / 2, 0, m / 2, 0, k);
    slices[count++] = km_slice_gemm(gemm, m / 2, m - m / 2, m / 2, m - m / 2, 0, k);
  } else if (m > INT_MAX || has_64_bit_stride(dst) || has_64_bit_stride(a)) {
    slices[count++] = km_slice_gemm(gemm, 0, m / 2, 0, n, 0, k);
    slices[count++] = km_slice_gemm(gemm, m / 2, m - m / 2, 0, n, 0, k);
  } else {
    slices[count++] = km_slice_gemm(gemm, 0, m, 0, n / 2, 0, k);
    slices[count++] = km_slice_gemm(gemm, 0, m, n / 2, n - n / 2, 0, k);
  }
  for (int i = 0; i < count; i++) KM_TRY(km_run_gemm(&slices[i]));
  return KM_OK;
}

[[gnu::noinline]] static KmStatus scale_dst(const KmGemm *gemm) {
  const KmDense *dst = &gemm->dst;
  if (gemm->beta == 1) return KM_OK;
  if (!gemm->lower) {
    return gemm->beta == 0 ? km_fill_dense(dst, 0)
                           : km_run_unary_map(KM_MAP_scale, dst, dst, gemm->beta, 0);
  }
  /* SYRK scales a triangle. Its input is zeros, because cuBLAS reads it even if alpha is 0. */
  KmDense zeros;
  KM_TRY(km_allocate_dense(&zeros, 1, dst->cols, dst->dtype, km_get_device_id(dst)));
  KmStatus status = km_fill_dense(&zeros, 0);
  if (status == KM_OK) {
    status = km_run_gemm(&(KmGemm){*dst, zeros, zeros, KM_TRANS, KM_NO_TRANS, 1, gemm->beta, true});
  }
  km_free_dense(&zeros);
  return status;
}

static KmStatus widen_operand(KmScratch *scratch, KmDense *operand, bool is_read) {
  if (!km_has_16_bit_dtype(operand)) return KM_OK;
  const KmDense stored = *operand;
  KM_TRY(km_allocate_scratch(scratch, operand, stored.rows, stored.cols));
  return is_read ? km_copy_dense(operand, &stored, KM_NO_TRANS) : KM_OK;
}

[[gnu::noinline]] KmStatus km_run_widened_gemm(const KmGemm *gemm,
                                               KmStatus (*run)(const KmGemm *gemm)) {
  KM_SCRATCH(scratch, KM_F32, km_get_device_id(&gemm->dst));
  KmGemm wide = *gemm;
  wide.packed_b = nullptr;
  KM_TRY(widen_operand(&scratch, &wide.a, true));
  KM_TRY(widen_operand(&scratch, &wide.b, true));
  KM_TRY(widen_operand(&scratch, &wide.dst, gemm->beta != 0));
  KM_TRY(run(&wide));
  return km_has_16_bit_dtype(&gemm->dst) ? km_copy_dense(&gemm->dst, &wide.dst, KM_NO_TRANS)
                                         : KM_OK;
}

[[gnu::noinline]] static KmStatus run_mixed_gemm(const KmGemm *gemm) {
  if (km_fits_blas(gemm)) {
    KmGemmDecomposition decomposition = KM_DECOMPOSE_NONE;
    KM_TRY(km_submit_gemm(gemm, &decomposition));
    if (decomposition == KM_DECOMPOSE_NONE) return KM_OK;
  }
  return km_run_widened_gemm(gemm, km_run_gemm);
}

KmStatus km_run_gemm(const KmGemm *gemm) {
  if (km_is_empty(&gemm->dst)) return KM_OK;
  if (is_product_zero(gemm)) return scale_dst(gemm);
  if (km_is_mixed_gemm(gemm)) return run_mixed_gemm(gemm);
  return km_fits_blas(gemm) ? km_submit_gemm(gemm, nullptr) : run_in_slices(gemm);
}

[[gnu::flatten]] KmStatus km_check_and_run_gemm(const KmGemm *gemm) {
  KM_TRY(km_check_gemm(gemm));
  return km_run_gemm(gemm);
}

KmStatus km_add_real_mat_mat(const KmGemm *gemm) {
  if (!km_is_mixed_gemm(gemm)) return km_check_and_run_gemm(gemm);
  KM_TRY(km_check_mixed_gemm(gemm));
  return km_run_gemm(gemm);
}
