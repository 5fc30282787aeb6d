/* The Cu mirror of <kmat/packed.h>, which describes each function. */
#ifndef KMAT_CU_PACKED_H
#define KMAT_CU_PACKED_H

#include <kmat/cu_types.h>
#include <kmat/packed.h>

KM_BEGIN_DECLS

typedef struct KmCuSpMatrix {
  void *data;
  int64_t rows;
  KmDtype dtype;
  KmMemory memory;
} KmCuSpMatrix;

typedef struct KmCuTpMatrix {
  void *data;
  int64_t rows;
  KmDtype dtype;
  KmMemory memory;
} KmCuTpMatrix;

KmStatus km_cu_sp_matrix_resize(KmCuSpMatrix *m, int64_t rows, KmResize policy);
KmStatus km_cu_tp_matrix_resize(KmCuTpMatrix *m, int64_t rows, KmResize policy);
void km_cu_sp_matrix_free(KmCuSpMatrix *m);
void km_cu_tp_matrix_free(KmCuTpMatrix *m);
KmStatus km_cu_sp_matrix_swap(KmCuSpMatrix *a, KmCuSpMatrix *b);
KmStatus km_cu_tp_matrix_swap(KmCuTpMatrix *a, KmCuTpMatrix *b);
KmStatus km_cu_sp_matrix_assign(KmCuSpMatrix *dst, const KmCuSpMatrix *src);
KmStatus km_cu_tp_matrix_assign(KmCuTpMatrix *dst, const KmCuTpMatrix *src);
KmStatus km_cu_sp_matrix_scale(KmCuSpMatrix *m, double alpha);
KmStatus km_cu_tp_matrix_scale(KmCuTpMatrix *m, double alpha);
KmStatus km_cu_sp_matrix_add_to_diag(KmCuSpMatrix *m, double value);
KmStatus km_cu_tp_matrix_add_to_diag(KmCuTpMatrix *m, double value);
double km_cu_sp_matrix_trace(const KmCuSpMatrix *m);
double km_cu_tp_matrix_trace(const KmCuTpMatrix *m);

KmCuVector km_cu_sp_matrix_as_vector(const KmCuSpMatrix *m);
KmCuVector km_cu_tp_matrix_as_vector(const KmCuTpMatrix *m);

double km_cu_sp_matrix_get(const KmCuSpMatrix *m, int64_t r, int64_t c);
double km_cu_tp_matrix_get(const KmCuTpMatrix *m, int64_t r, int64_t c);
KmStatus km_cu_sp_matrix_put(KmCuSpMatrix *m, int64_t r, int64_t c, double value);
KmStatus km_cu_tp_matrix_put(KmCuTpMatrix *m, int64_t r, int64_t c, double value);

KmStatus km_cu_sp_matrix_set_diag(KmCuSpMatrix *m, double value);
KmStatus km_cu_tp_matrix_set_diag(KmCuTpMatrix *m, double value);
KmStatus km_cu_sp_matrix_scale_diag(KmCuSpMatrix *m, double alpha);
KmStatus km_cu_tp_matrix_scale_diag(KmCuTpMatrix *m, double alpha);
KmStatus km_cu_sp_matrix_add_diag_vec(KmCuSpMatrix *m, double alpha, const KmCuVector *v);
KmStatus km_cu_tp_matrix_add_diag_vec(KmCuTpMatrix *m, double alpha, const KmCuVector *v);

KmStatus km_cu_sp_matrix_copy_from_mat(KmCuSpMatrix *dst, const KmCuMatrix *src, KmTake take);
KmStatus km_cu_tp_matrix_copy_from_mat(KmCuTpMatrix *dst, const KmCuMatrix *src, KmTrans trans);
KmStatus km_cu_matrix_copy_from_sp(KmCuMatrix *dst, const KmCuSpMatrix *src);
KmStatus km_cu_matrix_copy_from_tp(KmCuMatrix *dst, const KmCuTpMatrix *src, KmTrans trans);
KmStatus km_cu_vector_copy_diag_from_sp(KmCuVector *dst, const KmCuSpMatrix *src);
KmStatus km_cu_vector_copy_diag_from_tp(KmCuVector *dst, const KmCuTpMatrix *src);
KmStatus km_cu_vector_copy_row_from_sp(KmCuVector *dst, const KmCuSpMatrix *src, int64_t r);

KmStatus km_cu_sp_matrix_add_sp(KmCuSpMatrix *dst, double alpha, const KmCuSpMatrix *src);
KmStatus km_cu_tp_matrix_add_tp(KmCuTpMatrix *dst, double alpha, const KmCuTpMatrix *src);
KmStatus km_cu_matrix_add_sp(KmCuMatrix *dst, double alpha, const KmCuSpMatrix *src);

KmStatus km_cu_sp_matrix_add_vec2(KmCuSpMatrix *dst, double alpha, const KmCuVector *v);
KmStatus km_cu_sp_matrix_add_vec_vec(KmCuSpMatrix *dst, double alpha, const KmCuVector *v,
                                     const KmCuVector *w);

KmStatus km_cu_sp_matrix_add_mat2(KmCuSpMatrix *dst, double alpha, const KmCuMatrix *m,
                                  KmTrans trans, double beta);
KmStatus km_cu_sp_matrix_add_mat2_vec(KmCuSpMatrix *dst, double alpha, const KmCuMatrix *m,
                                      KmTrans trans, const KmCuVector *v, double beta);
KmStatus km_cu_sp_matrix_add_mat2_sp(KmCuSpMatrix *dst, double alpha, const KmCuMatrix *m,
                                     KmTrans trans, const KmCuSpMatrix *s, double beta);
KmStatus km_cu_sp_matrix_add_tp2(KmCuSpMatrix *dst, double alpha, const KmCuTpMatrix *m,
                                 KmTrans trans, double beta);
KmStatus km_cu_sp_matrix_add_tp2_sp(KmCuSpMatrix *dst, double alpha, const KmCuTpMatrix *m,
                                    KmTrans trans, const KmCuSpMatrix *s, double beta);
KmStatus km_cu_sp_matrix_add_vec2_sp(KmCuSpMatrix *dst, double alpha, const KmCuVector *v,
                                     const KmCuSpMatrix *s, double beta);

KmStatus km_cu_vector_add_sp_vec(KmCuVector *dst, double alpha, const KmCuSpMatrix *m,
                                 const KmCuVector *x, double beta);
KmStatus km_cu_vector_add_tp_vec(KmCuVector *dst, double alpha, const KmCuTpMatrix *m,
                                 KmTrans trans, const KmCuVector *x, double beta);

KmStatus km_cu_matrix_add_sp_mat(KmCuMatrix *dst, double alpha, const KmCuSpMatrix *a,
                                 const KmCuMatrix *b, KmTrans trans_b, double beta);
KmStatus km_cu_matrix_add_mat_sp(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                 KmTrans trans_a, const KmCuSpMatrix *b, double beta);
KmStatus km_cu_matrix_add_tp_mat(KmCuMatrix *dst, double alpha, const KmCuTpMatrix *a,
                                 KmTrans trans_a, const KmCuMatrix *b, KmTrans trans_b,
                                 double beta);
KmStatus km_cu_matrix_add_mat_tp(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                 KmTrans trans_a, const KmCuTpMatrix *b, KmTrans trans_b,
                                 double beta);

double km_cu_vector_vec_sp_vec(const KmCuVector *a, const KmCuSpMatrix *s, const KmCuVector *b);
double km_cu_sp_matrix_trace_sp_sp(const KmCuSpMatrix *a, const KmCuSpMatrix *b);
bool km_cu_sp_matrix_approx_equal(const KmCuSpMatrix *a, const KmCuSpMatrix *b, double tol);

KM_MUST_USE KmStatus km_cu_sp_matrix_read(KmCuSpMatrix *m, KmReader *reader);
KM_MUST_USE KmStatus km_cu_tp_matrix_read(KmCuTpMatrix *m, KmReader *reader);
KM_MUST_USE KmStatus km_cu_sp_matrix_load(KmCuSpMatrix *m, const char *name);
KM_MUST_USE KmStatus km_cu_tp_matrix_load(KmCuTpMatrix *m, const char *name);
KM_MUST_USE KmStatus km_cu_sp_matrix_write(const KmCuSpMatrix *m, KmWriter *writer,
                                           const char *key);
KM_MUST_USE KmStatus km_cu_tp_matrix_write(const KmCuTpMatrix *m, KmWriter *writer,
                                           const char *key);
KM_MUST_USE KmStatus km_cu_sp_matrix_save(const KmCuSpMatrix *m, const char *name);
KM_MUST_USE KmStatus km_cu_tp_matrix_save(const KmCuTpMatrix *m, const char *name);

/* Resizes dst to fit, and copies to or from the host, converting the precision. */
KmStatus km_cu_sp_matrix_assign_from_host(KmCuSpMatrix *dst, const KmSpMatrix *src);
KmStatus km_cu_tp_matrix_assign_from_host(KmCuTpMatrix *dst, const KmTpMatrix *src);
KmStatus km_cu_sp_matrix_assign_to_host(const KmCuSpMatrix *src, KmSpMatrix *dst);
KmStatus km_cu_tp_matrix_assign_to_host(const KmCuTpMatrix *src, KmTpMatrix *dst);

KM_END_DECLS
#endif
