/* The Cu mirror of <kmat/select.h>, which describes each function. */
#ifndef KMAT_CU_SELECT_H
#define KMAT_CU_SELECT_H

#include <kmat/cu_types.h>
#include <kmat/select.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_top_k_per_row(KmCuMatrix *values, KmCuArray *ids, const KmCuMatrix *src);

KM_END_DECLS
#endif
