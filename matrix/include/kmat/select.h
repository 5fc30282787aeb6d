/* The largest elements of each row. */
#ifndef KMAT_SELECT_H
#define KMAT_SELECT_H

#include <kmat/types.h>

KM_BEGIN_DECLS

enum { KM_TOP_K_LIMIT = 2048 };

/* Sets values(r, j) to the j-th largest element of row r of src. k = values.cols must be at most
 * src.cols and KM_TOP_K_LIMIT. Unless ids is NULL, it is resized to rows * k, and ids[r * k + j] is
 * the column index of that element. Equal elements are in column order; NaN ranks below -inf. */
KmStatus km_matrix_top_k_per_row(KmMatrix *values, KmArray *ids, const KmMatrix *src);

KM_END_DECLS
#endif
