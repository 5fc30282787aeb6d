/* The Cu mirror of <kmat/io.h>, which describes each function. */
#ifndef KMAT_CU_IO_H
#define KMAT_CU_IO_H

#include <kmat/cu_types.h>
#include <kmat/io.h>

KM_BEGIN_DECLS

KM_MUST_USE KmStatus km_cu_matrix_read(KmCuMatrix *m, KmReader *reader);
KM_MUST_USE KmStatus km_cu_vector_read(KmCuVector *v, KmReader *reader);
KM_MUST_USE KmStatus km_cu_array_read(KmCuArray *a, KmReader *reader);
KM_MUST_USE KmStatus km_cu_matrix_load(KmCuMatrix *m, const char *name);
KM_MUST_USE KmStatus km_cu_vector_load(KmCuVector *v, const char *name);
KM_MUST_USE KmStatus km_cu_array_load(KmCuArray *a, const char *name);
KM_MUST_USE KmStatus km_cu_matrix_write(const KmCuMatrix *m, KmWriter *writer, const char *key);
KM_MUST_USE KmStatus km_cu_vector_write(const KmCuVector *v, KmWriter *writer, const char *key);
KM_MUST_USE KmStatus km_cu_array_write(const KmCuArray *a, KmWriter *writer, const char *key);
KM_MUST_USE KmStatus km_cu_matrix_save(const KmCuMatrix *m, const char *name);
KM_MUST_USE KmStatus km_cu_vector_save(const KmCuVector *v, const char *name);
KM_MUST_USE KmStatus km_cu_array_save(const KmCuArray *a, const char *name);

KM_END_DECLS
#endif
