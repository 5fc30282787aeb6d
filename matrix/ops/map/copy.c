#include "matrix/ops/map/copy.h"

#include "matrix/core/operation.h"
#include "matrix/ops/map/elementwise.h"

KmStatus km_set_unit(const KmDense *dst) {
  KM_TRY(km_fill_dense(dst, 0));
  const KmDense diagonal = km_make_diagonal_view(dst);
  return km_fill_dense(&diagonal, 1);
}

KmStatus km_add_to_diag(const KmDense *dst, double value) {
  KM_TRY(km_check_operand(dst, KM_ACCEPTED_DTYPES(map)));
  const KmDense diagonal = km_make_diagonal_view(dst);
  return km_run_map_in_place(KM_MAP_shift, &diagonal, value, 0);
}

/* Views of a matrix slice and of a vector, with shapes such that matrix = op(vector). */
typedef struct SliceViews {
  KmDense matrix, vector;
  KmTrans trans;
} SliceViews;

static KmStatus make_slice_views(SliceViews *views, const KmDense *m, KmSlice slice, int64_t index,
                                 const KmDense *v) {
  KM_TRY(km_check_operand(m, KM_ACCEPTED_DTYPES(map)));
  KM_TRY(km_check_operand(v, KM_ACCEPTED_DTYPES(map)));
  if (slice == KM_SLICE_ROW) KM_TRY(km_check_range(m, index, 1, 0, m->cols));
  if (slice == KM_SLICE_COL) KM_TRY(km_check_range(m, 0, m->rows, index, 1));
  const KmDense matrix = slice == KM_SLICE_ROW        ? km_make_submatrix(m, index, 1, 0, m->cols)
                         : slice == KM_SLICE_COL      ? km_make_submatrix(m, 0, m->rows, index, 1)
                         : slice == KM_SLICE_DIAGONAL ? km_make_diagonal_view(m)
                                                      : *m;
  if (v->cols != matrix.rows * matrix.cols) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "%s has %" PRId64 " elements; expected %" PRId64 " for " KM_OPERAND,
                   km_get_name(v), v->cols, matrix.rows * matrix.cols, KM_OPERAND_OF(m));
  }
  const KmTrans trans = slice == KM_SLICE_COLS ? KM_TRANS : KM_NO_TRANS;
  const int64_t cols = km_get_op_cols(&matrix, trans);
  *views = (SliceViews){matrix, km_make_strided_view(v, km_get_op_rows(&matrix, trans), cols, cols),
                        trans};
  return KM_OK;
}

KmStatus km_copy_to_slice(const KmDense *m, KmSlice slice, int64_t index, const KmDense *v) {
  if (slice <= KM_SLICE_COLS && v->cols == (slice == KM_SLICE_ROWS ? m->cols : m->rows)) {
    const KmMapInput broadcast = {v, slice == KM_SLICE_ROWS ? KM_PER_COL : KM_PER_ROW,
                                  .converts = true};
    return km_run_map(KM_MAP_copy, m, &broadcast, 0, 0);
  }
  SliceViews views;
  KM_TRY(make_slice_views(&views, m, slice, index, v));
  return km_copy_dense(&views.matrix, &views.vector, views.trans);
}

KmStatus km_copy_from_slice(const KmDense *v, const KmDense *m, KmSlice slice, int64_t index) {
  SliceViews views;
  KM_TRY(make_slice_views(&views, m, slice, index, v));
  return km_copy_dense(&views.vector, &views.matrix, views.trans);
}
