/* Fills and copies of a matrix's diagonal, rows and columns. <kmat/copy.h> and <kmat/elementwise.h>
 * document them. */
#ifndef KM_MATRIX_OPS_MAP_COPY_H
#define KM_MATRIX_OPS_MAP_COPY_H

#include "matrix/core/dense.h"

KmStatus km_set_unit(const KmDense *dst);
KmStatus km_add_to_diag(const KmDense *dst, double value);

/* The elements of a matrix that correspond to a vector. */
typedef enum KmSlice {
  KM_SLICE_ROWS, /* all, in row-major order; a vector of one row's length fills every row */
  KM_SLICE_COLS, /* the same for columns */
  KM_SLICE_ROW,
  KM_SLICE_COL,
  KM_SLICE_DIAGONAL,
} KmSlice;

/* `index` selects the row of KM_SLICE_ROW or the column of KM_SLICE_COL. */
KmStatus km_copy_to_slice(const KmDense *m, KmSlice slice, int64_t index, const KmDense *v);
KmStatus km_copy_from_slice(const KmDense *v, const KmDense *m, KmSlice slice, int64_t index);

#endif
