/* The Cu mirror of <kmat/products.h>, which describes each function, and the choice of how a GPU
 * multiplies floats. */
#ifndef KMAT_CU_PRODUCTS_H
#define KMAT_CU_PRODUCTS_H

#include <kmat/cu_types.h>
#include <kmat/products.h>

KM_BEGIN_DECLS

typedef enum KmFloatProducts {
  /* The default: SGEMM's accuracy, on the tensor cores wherever that is faster. */
  KM_PRODUCTS_SPLIT = 0,
  KM_PRODUCTS_SGEMM, /* always cuBLAS's SGEMM */
  KM_PRODUCTS_TF32,  /* cuBLAS may round the inputs to 11 bits */
} KmFloatProducts;

/* Applies to all threads' later calls. Doubles, and products on the CPU, are not affected. */
KmStatus km_set_float_products(KmFloatProducts how);
KmFloatProducts km_float_products(void);

KmStatus km_cu_matrix_add_mat_mat(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                  KmTrans trans_a, const KmCuMatrix *b, KmTrans trans_b,
                                  double beta);
KmStatus km_cu_matrix_add_mat_mat_batched(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                          KmTrans trans_a, const KmCuMatrix *b, KmTrans trans_b,
                                          double beta, int64_t count);
KmStatus km_cu_matrix_sym_add_mat2(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                   KmTrans trans, double beta);
KmStatus km_cu_matrix_add_mat_mat_mat(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                      KmTrans trans_a, const KmCuMatrix *b, KmTrans trans_b,
                                      const KmCuMatrix *c, KmTrans trans_c, double beta);
double km_cu_matrix_trace_mat_mat_mat(const KmCuMatrix *a, KmTrans trans_a, const KmCuMatrix *b,
                                      KmTrans trans_b, const KmCuMatrix *c, KmTrans trans_c);
double km_cu_matrix_trace_mat_mat_mat_mat(const KmCuMatrix *a, KmTrans trans_a, const KmCuMatrix *b,
                                          KmTrans trans_b, const KmCuMatrix *c, KmTrans trans_c,
                                          const KmCuMatrix *d, KmTrans trans_d);

KM_END_DECLS
#endif
