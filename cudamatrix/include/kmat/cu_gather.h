/* The Cu mirror of <kmat/gather.h>, which describes each function. */
#ifndef KMAT_CU_GATHER_H
#define KMAT_CU_GATHER_H

#include <kmat/cu_types.h>
#include <kmat/gather.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_copy_rows(KmCuMatrix *dst, const KmCuMatrix *src, const KmCuArray *indexes);
KmStatus km_cu_matrix_add_rows(KmCuMatrix *dst, double alpha, const KmCuMatrix *src,
                               const KmCuArray *indexes);
KmStatus km_cu_matrix_mul_rows(KmCuMatrix *dst, const KmCuMatrix *src, const KmCuArray *indexes);
KmStatus km_cu_matrix_copy_to_rows(KmCuMatrix *dst, const KmCuMatrix *src,
                                   const KmCuArray *indexes);
KmStatus km_cu_matrix_add_to_rows(KmCuMatrix *dst, double alpha, const KmCuMatrix *src,
                                  const KmCuArray *indexes);
KmStatus km_cu_matrix_copy_cols(KmCuMatrix *dst, const KmCuMatrix *src, const KmCuArray *indexes);
KmStatus km_cu_matrix_add_cols(KmCuMatrix *dst, const KmCuMatrix *src, const KmCuArray *indexes);
KmStatus km_cu_matrix_splice(KmCuMatrix *dst, const KmCuMatrix *src, const KmCuArray *offsets);
KmStatus km_cu_matrix_copy_range_from_mat_clamped(KmCuMatrix *dst, const KmCuMatrix *src,
                                                  int64_t start, int64_t end, int64_t low,
                                                  int64_t high);
KmStatus km_cu_matrix_sum_column_ranges(KmCuMatrix *dst, const KmCuMatrix *src,
                                        const KmCuArray *ranges);
KmStatus km_cu_matrix_add_row_ranges(KmCuMatrix *dst, const KmCuMatrix *src,
                                     const KmCuArray *ranges);
KmStatus km_cu_matrix_add_mat_blocks(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                     KmTrans trans);
KmStatus km_cu_matrix_add_elements(KmCuMatrix *dst, double alpha, const KmElement *elements,
                                   int64_t count);
KmStatus km_cu_matrix_add_elements_at(KmCuMatrix *dst, double alpha, const KmCuArray *pairs,
                                      const KmCuVector *values);
KmStatus km_cu_matrix_add_to_elements(KmCuMatrix *dst, double alpha, const KmCuArray *indexes);
KmStatus km_cu_matrix_lookup(const KmCuMatrix *m, const KmCuArray *pairs, KmCuVector *dst);
KmStatus km_cu_vector_copy_elements(KmCuVector *dst, const KmCuMatrix *m, KmTrans trans,
                                    const KmCuArray *indexes);
KmStatus km_cu_matrix_diff_xent(KmCuMatrix *probs, const KmCuArray *targets, KmCuVector *log_post);
KmStatus km_cu_matrix_comp_objf_and_deriv(KmCuMatrix *deriv, const KmElement *labels, int64_t count,
                                          const KmCuMatrix *probs, double *objf,
                                          double *total_weight);

KM_END_DECLS
#endif
