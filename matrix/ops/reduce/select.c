#include "matrix/ops/reduce/select.h"

#include <kmat/select.h>

#include "matrix/ops/map/widen.h"
#include "matrix/ops/reduce/submit.h"
#include "matrix/ops/storage.h"

static KmStatus check_sizes(const KmDense *values, const KmDense *src) {
  KM_TRY(km_check_shape(values, src->rows, values->cols));
  if (values->cols > km_min(src->cols, KM_TOP_K_LIMIT)) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "k is %" PRId64 ", the width of %s; expected at most %" PRId64
                   ", the width of %s, and at most KM_TOP_K_LIMIT (%d)",
                   values->cols, km_get_name(values), src->cols, km_get_name(src), KM_TOP_K_LIMIT);
  }
  return km_check_column_ids_fit(src);
}

typedef struct Selection {
  KmDense values, src;
  KmDense *ids; /* may be null */
} Selection;

static KmStatus submit_selection(const void *args) {
  const Selection *selection = args;
  const KmDense *values = &selection->values, *src = &selection->src;
  KmDense *ids = selection->ids;
  if (ids)
    KM_TRY(km_resize_index_output(ids, values->rows * values->cols, km_get_device_id(values)));
  if (km_is_empty(values)) return KM_OK;
  return KM_SUBMIT(top_k, km_get_device_id(values),
                   (&(KmTopKArgs){*values, *src, ids ? ids->data : nullptr}),
                   {values, KM_WRITES_ALL}, {ids, KM_WRITES_ALL}, {src, KM_READS});
}

KmStatus km_select_top_k(const KmDense *values, KmDense *ids, const KmDense *src) {
  KM_TRY(km_check_any_real_operand(values));
  KM_TRY(km_check_matching_any_real_operand(values, src));
  KM_TRY(check_sizes(values, src));
  KM_TRY(km_check_disjoint(values, src));
  if (ids) {
    KM_TRY(km_check_index_operand(ids));
    KM_TRY(km_check_disjoint(ids, values));
    KM_TRY(km_check_disjoint(ids, src));
  }
  Selection selection = {*values, *src, ids};
  if (km_is_empty(values)) return submit_selection(&selection);
  return km_submit_widened(submit_selection, &selection,
                           (KmWidenedOperand){&selection.values, KM_WRITES_ALL},
                           (KmWidenedOperand){&selection.src, KM_READS});
}
