/* cuBLAS's own 16-bit product, as the peer of the `gemm` rows. */
#ifndef KM_BIN_BENCH_MODELS_CUBLAS_GEMM_H
#define KM_BIN_BENCH_MODELS_CUBLAS_GEMM_H

#include "bin/bench/row.h"

/* Times a CUDA graph that computes dst = op(a) op(b[i % b_count]) for each i below
 * row->repeat_count. All matrices are float16. Returns the seconds for one product, or NaN if
 * cuBLAS is not available. */
double time_cublas_gemm(const Bench *bench, const Row *row, const KmCuMatrix *dst,
                        const KmCuMatrix *a, KmTrans trans_a, const KmCuMatrix *b, int b_count,
                        KmTrans trans_b);

#endif
