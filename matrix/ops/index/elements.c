/* Operations on indexed single elements, including cross-entropy. */
#include "matrix/core/index_validation.h"
#include "matrix/core/recording.h"
#include "matrix/ops/index/gather.h"
#include "matrix/ops/index/indexes.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/map/widen.h"
#include "matrix/ops/reduce/reduce.h"

/* A transfer treats a list of KmElement as two f64 columns: the index pair and the weight. */
static_assert(sizeof(KmElement) == 2 * sizeof(double) &&
                  offsetof(KmElement, weight) == sizeof(double),
              "KmElement has no padding");

static KmDense wrap_element_list(const KmElement *elements, int64_t count, const char *name) {
  return (KmDense){(void *)elements, count, 2, 2, KM_F64, {.role = KM_VIEW}, name};
}

static KmIndexes get_list_positions(const KmDense *list, const KmDense *m) {
  return (KmIndexes){list->data,    list->rows, sizeof(KmElement) / sizeof(int32_t),
                     KM_INDEX_PAIR, m->rows,    m->cols};
}

/* What check_list computes while it validates a list. */
typedef struct ListSummary {
  bool is_ascending; /* in row-major order, so no position repeats */
  double weight;
} ListSummary;

static KmStatus check_list(const KmDense *dst, const KmDense *list, ListSummary *summary) {
  if (list->rows < 0 || list->rows > INT64_MAX / (int64_t)sizeof(KmElement)) {
    return KM_FAIL(KM_ERR_SHAPE, "count is %" PRId64 "; expected a value in [0, %" PRId64 "]",
                   list->rows, INT64_MAX / (int64_t)sizeof(KmElement));
  }
  if (list->rows > 0 && !list->data)
    return KM_FAIL(KM_ERR_ARGUMENT, "%s is null; expected %" PRId64 " elements", list->name,
                   list->rows);
  KM_TRY(km_check_disjoint(dst, list));
  const KmIndexes positions = get_list_positions(list, dst);
  const KmElement *elements = list->data;
  ListSummary result = {true, 0};
  int64_t previous = -1;
  for (int64_t i = 0; i < list->rows; i++) {
    const KmIndexEntry entry = {elements[i].row, elements[i].col};
    if (!km_is_entry_valid(&positions, entry)) return km_reject_entry(&positions, i, entry);
    const int64_t flat_index = entry.first * positions.cols + entry.second;
    result.is_ascending &= flat_index > previous;
    result.weight += elements[i].weight;
    previous = flat_index;
  }
  *summary = result;
  return KM_OK;
}

/* Sets *staged_list to `list` on the device of m. The caller frees it, even after a failure. */
static KmStatus stage_list(KmDense *staged_list, const KmDense *list, const KmDense *m) {
  *staged_list = *list;
  km_report_host_access();
  if (km_get_device_id(m) == km_get_device_id(list)) return KM_OK;
  KM_TRY(km_allocate_dense(staged_list, list->rows, list->cols, list->dtype, km_get_device_id(m)));
  return km_transfer_dense(staged_list, list, KM_NO_TRANS);
}

KM_INLINE KmStatus scatter_column(const KmDense *dst, double alpha, const KmDense *staged_list,
                                  KmDense column, ListSummary summary) {
  const KmScatterArgs args = {
      *dst, column, get_list_positions(staged_list, dst), true, summary.is_ascending, alpha};
  return KM_SUBMIT(scatter, km_get_device_id(dst), &args, {dst, KM_UPDATES}, {&column, KM_READS},
                   {staged_list, KM_READS});
}

KmStatus km_add_element_list(const KmDense *dst, double alpha, const KmElement *elements,
                             int64_t count) {
  const KmDense list = wrap_element_list(elements, count, "elements");
  ListSummary summary = {0};
  KM_TRY(km_check_real_operand(dst));
  KM_TRY(check_list(dst, &list, &summary));
  if (count == 0) return KM_OK;
  KmDense staged_list;
  KmStatus status = stage_list(&staged_list, &list, dst);
  if (status == KM_OK)
    status = scatter_column(dst, alpha, &staged_list,
                            km_make_submatrix(&staged_list, 0, count, 1, 1), summary);
  km_free_dense(&staged_list);
  return status;
}

KmStatus km_add_at_pairs(const KmDense *dst, double alpha, const KmDense *pairs,
                         const KmDense *values) {
  KM_TRY(km_check_real_operand(dst));
  KM_TRY(km_check_matching_operand(dst, values));
  KM_TRY(km_check_disjoint(dst, values));
  KM_TRY(km_check_index_array(dst, pairs, 2 * values->cols));
  const KmScatterArgs args = {*dst, km_make_column_view(values),
                              km_make_indexes(pairs, KM_INDEX_PAIR, dst->rows, dst->cols), true,
                              .alpha = alpha};
  KM_TRY(km_check_entries(pairs, &args.targets, false, nullptr));
  if (km_is_empty(dst) || km_is_empty(values)) return KM_OK;
  return KM_SUBMIT(scatter, km_get_device_id(dst), &args, {dst, KM_UPDATES}, {values, KM_READS},
                   {pairs, KM_READS});
}

/* `positions` points into `array`. `out` is null for KM_ELEMENT_ADD. */
KM_INLINE KmStatus access_elements(KmElementMode mode, const KmDense *m, const KmDense *array,
                                   const KmIndexes *positions, const KmDense *out, double alpha) {
  if (km_is_empty(m) || positions->count == 0) return out ? km_fill_dense(out, 0) : KM_OK;
  const KmElementAccessArgs args = {*m, *positions, mode, out ? out->data : nullptr, alpha};
  return KM_SUBMIT(element_access, km_get_device_id(m), &args,
                   {m, mode == KM_ELEMENT_ADD || mode == KM_ELEMENT_XENT ? KM_UPDATES : KM_READS},
                   {array, KM_READS}, {out, KM_WRITES_ALL});
}

KmStatus km_add_in_rows(const KmDense *dst, double alpha, const KmDense *indexes) {
  KM_TRY(km_check_real_operand(dst));
  KM_TRY(km_check_index_array(dst, indexes, dst->rows));
  const KmIndexes positions = km_make_indexes(indexes, KM_INDEX_IN_ROW, dst->rows, dst->cols);
  KM_TRY(km_check_entries(indexes, &positions, !km_is_empty(dst), nullptr));
  return access_elements(KM_ELEMENT_ADD, dst, indexes, &positions, nullptr, alpha);
}

typedef struct Lookup {
  KmDense dst, m;
  const KmDense *indexes;
  const KmIndexes *positions;
} Lookup;

static KmStatus run_lookup(const void *args) {
  const Lookup *lookup = args;
  return access_elements(KM_ELEMENT_READ, &lookup->m, lookup->indexes, lookup->positions,
                         &lookup->dst, 0);
}

KmStatus km_look_up_elements(const KmDense *dst, const KmDense *m, KmIndexKind kind,
                             const KmDense *indexes) {
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_matching_any_real_operand(dst, m));
  KM_TRY(km_check_disjoint(dst, m));
  if (kind != KM_INDEX_PAIR)
    KM_TRY(km_check_shape(dst, 1, kind == KM_INDEX_IN_ROW ? m->rows : m->cols));
  const KmIndexes positions = km_make_indexes(indexes, kind, m->rows, m->cols);
  KM_TRY(km_check_index_array(dst, indexes, positions.stride * dst->cols));
  KM_TRY(km_check_entries(indexes, &positions, !km_is_empty(m), nullptr));
  Lookup lookup = {*dst, *m, indexes, &positions};
  return km_submit_widened(run_lookup, &lookup, (KmWidenedOperand){&lookup.dst, KM_WRITES_ALL},
                           (KmWidenedOperand){&lookup.m, KM_READS});
}

KmStatus km_look_up_in_rows(const KmDense *dst, const KmDense *m, KmTrans trans,
                            const KmDense *indexes) {
  KM_TRY(km_check_trans(trans));
  return km_look_up_elements(dst, m, trans == KM_TRANS ? KM_INDEX_IN_COL : KM_INDEX_IN_ROW,
                             indexes);
}

KmStatus km_diff_xent(const KmDense *probs, const KmDense *targets, KmDense *log_post) {
  KM_TRY(km_check_real_operand(probs));
  KM_TRY(km_check_matching_operand(probs, log_post));
  KM_TRY(km_check_index_array(probs, targets, probs->rows));
  KM_TRY(km_check_same_device(log_post, targets));
  KM_TRY(km_check_disjoint(log_post, probs));
  KM_TRY(km_check_disjoint(log_post, targets));
  KmDense out = *log_post;
  const bool resizes = out.cols != probs->rows;
  if (resizes && out.memory.role != KM_OWNER) return km_check_shape(&out, 1, probs->rows);
  const KmIndexes positions = km_make_indexes(targets, KM_INDEX_IN_ROW, probs->rows, probs->cols);
  KM_TRY(km_check_entries(targets, &positions, !km_is_empty(probs), nullptr));
  if (!resizes) return access_elements(KM_ELEMENT_XENT, probs, targets, &positions, &out, 0);
  KM_TRY(km_allocate_dense(&out, 1, probs->rows, probs->dtype, km_get_device_id(targets)));
  const KmStatus status = access_elements(KM_ELEMENT_XENT, probs, targets, &positions, &out, 0);
  km_memory_release(status == KM_OK ? log_post->memory : out.memory);
  if (status == KM_OK) *log_post = out;
  return status;
}

/* `partials` is a temporary of two rows of doubles. */
static KmStatus accumulate_objf(const KmDense *deriv, const KmDense *staged_list,
                                ListSummary summary, const KmDense *probs, const KmDense *partials,
                                double *objf) {
  const KmIndexes positions = get_list_positions(staged_list, probs);
  const KmDense logs = km_make_submatrix(partials, 1, 1, 0, partials->cols);
  double sums[2];
  KM_TRY(access_elements(KM_ELEMENT_OBJF, probs, staged_list, &positions, partials, 0));
  KM_TRY(km_reduce_all(KM_REDUCE_sum, &logs, nullptr, 0, 0, sums));
  *objf = sums[0];
  return scatter_column(deriv, 1, staged_list, km_make_column_view(partials), summary);
}

KmStatus km_compute_objf_and_deriv(const KmDense *deriv, const KmElement *labels, int64_t count,
                                   const KmDense *probs, double *objf, double *total_weight) {
  const KmDense list = wrap_element_list(labels, count, "labels");
  KM_TRY(km_check_real_operand(deriv));
  KM_TRY(km_check_matching_operand(deriv, probs));
  KM_TRY(km_check_shape(probs, deriv->rows, deriv->cols));
  KM_TRY(km_check_disjoint(deriv, probs));
  if (!objf || !total_weight)
    return KM_FAIL(KM_ERR_ARGUMENT, "%s is null; expected the address of a double",
                   objf ? "total_weight" : "objf");
  ListSummary summary = {0};
  KM_TRY(check_list(deriv, &list, &summary));
  double sum = 0;
  if (count > 0) {
    KmDense staged_list, partials = {0};
    KmStatus status = stage_list(&staged_list, &list, deriv);
    if (status == KM_OK)
      status = km_allocate_dense(&partials, 2, count, KM_F64, km_get_device_id(deriv));
    if (status == KM_OK)
      status = accumulate_objf(deriv, &staged_list, summary, probs, &partials, &sum);
    km_free_dense(&staged_list);
    km_free_dense(&partials);
    KM_TRY(status);
  }
  *objf = sum;
  *total_weight = summary.weight;
  return KM_OK;
}
