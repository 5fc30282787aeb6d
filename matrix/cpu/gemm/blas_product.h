/* GEMM, SYRK and complex GEMV on kmat's threads. A product is divided into tiles that depend only
 * on its shape, and each is one single-threaded BLAS call. The result is therefore the same for any
 * thread count. */
#ifndef KM_MATRIX_CPU_GEMM_BLAS_PRODUCT_H
#define KM_MATRIX_CPU_GEMM_BLAS_PRODUCT_H

#include <cblas.h>

#include "matrix/core/gemm.h"

/* Tile boundaries are multiples of this, which suits OpenBLAS's register tiles. */
constexpr int KM_TILE_ALIGNMENT = 16;

/* Runs a real or complex product that has no taps, satisfies km_fits_blas and meets the
 * requirements of KmGemmArgs. With gemm->lower, only `triangle` of dst is updated. On failure dst
 * is unchanged. */
KmStatus km_run_blas_gemm(const KmGemm *gemm, enum CBLAS_UPLO triangle);

#endif
