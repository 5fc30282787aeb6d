/* KmDense, the internal form of every matrix, vector and array, with its unchecked views and the
 * argument checks that all operations share. */
#ifndef KM_MATRIX_CORE_DENSE_H
#define KM_MATRIX_CORE_DENSE_H

#include "base/dtype.h"
#include "base/error.h"
#include "matrix/core/block.h"

/* The fields of KmMatrix, and a name. A vector or an array is one row. */
typedef struct KmDense {
  void *data;
  int64_t rows, cols, stride;
  KmDtype dtype;
  KmMemory memory;
  const char *name; /* the public function's parameter, for messages; null for a temporary */
} KmDense;

static inline const char *km_get_name(const KmDense *d) { return d->name ? d->name : "an operand"; }

/* For messages: KM_FAIL(KM_ERR_SHAPE, "%s has shape " KM_SHAPE, km_get_name(a), KM_SHAPE_OF(a)).
 * KM_OPERAND prints the name and the shape, as in "src (2x3)". */
#define KM_SHAPE "%" PRId64 "x%" PRId64
#define KM_SHAPE_OF(d) (d)->rows, (d)->cols
#define KM_OPERAND "%s (" KM_SHAPE ")"
#define KM_OPERAND_OF(d) km_get_name(d), KM_SHAPE_OF(d)

/* The KmDense for a pointer, which may be null, to a host or Cu struct. */
#define KM_DENSE_OF_MATRIX(m, parameter_name)                                             \
  ((m) ? (KmDense){(m)->data, (m)->rows, (m)->cols, (m)->stride, (m)->dtype, (m)->memory, \
                   parameter_name}                                                        \
       : (KmDense){.memory.role = KM_NULL, .name = (parameter_name)})
#define KM_DENSE_OF_VECTOR(v, parameter_name)                                                 \
  ((v) ? (KmDense){(v)->data, 1, (v)->dim, (v)->dim, (v)->dtype, (v)->memory, parameter_name} \
       : (KmDense){.memory.role = KM_NULL, .name = (parameter_name)})

static inline bool km_is_empty(const KmDense *d) { return d->rows == 0 || d->cols == 0; }
static inline bool km_is_packed(const KmDense *d) { return d->rows <= 1 || d->stride == d->cols; }
static inline int km_get_device_id(const KmDense *d) { return d->memory.device_id; }
static inline int64_t km_get_op_rows(const KmDense *d, KmTrans t) { return t ? d->cols : d->rows; }
static inline int64_t km_get_op_cols(const KmDense *d, KmTrans t) { return t ? d->rows : d->cols; }

static inline void *km_get_element_address(const KmDense *d, int64_t r, int64_t c) {
  return (char *)d->data + (r * d->stride + c) * (int64_t)km_dtype_size(d->dtype);
}

/* The number of bytes from the first element to the end of the last. */
static inline int64_t km_get_span_bytes(const KmDense *d) {
  if (km_is_empty(d)) return 0;
  return ((d->rows - 1) * d->stride + d->cols) * (int64_t)km_dtype_size(d->dtype);
}

/* Must accompany every write to an index array. */
static inline void km_invalidate_index_bounds(const KmDense *d) {
  if (d->dtype == KM_I32 && d->memory.block) d->memory.block->index_bounds.known = false;
}

/* These functions check nothing: d must be valid and must contain the view. */

static inline KmDense km_make_submatrix(const KmDense *d, int64_t r, int64_t rows, int64_t c,
                                        int64_t cols) {
  KmDense view = {rows && cols ? km_get_element_address(d, r, c) : nullptr,
                  rows,
                  cols,
                  d->stride,
                  d->dtype,
                  d->memory,
                  d->name};
  view.memory.role = KM_VIEW;
  return view;
}

static inline KmDense km_make_strided_view(const KmDense *d, int64_t rows, int64_t cols,
                                           int64_t stride) {
  KmDense view = km_make_submatrix(d, 0, rows, 0, cols);
  view.stride = stride;
  return view;
}

/* A vector's elements, and a matrix's diagonal, as one column. */
static inline KmDense km_make_column_view(const KmDense *v) {
  return km_make_strided_view(v, v->cols, 1, 1);
}
static inline KmDense km_make_diagonal_view(const KmDense *m) {
  return km_make_strided_view(m, km_min(m->rows, m->cols), 1, m->stride + 1);
}

/* The same bytes in d's compute dtype. A complex number becomes two columns. */
static inline KmDense km_make_real_view(const KmDense *d) {
  const int64_t component_count = km_is_complex(d->dtype) ? 2 : 1;
  KmDense reals =
      km_make_strided_view(d, d->rows, d->cols * component_count, d->stride * component_count);
  reals.dtype = km_get_compute_dtype(d->dtype);
  return reals;
}

/* Sets the error message for an operand that km_check_operand rejects. */
[[gnu::cold]] void km_describe_invalid_operand(const KmDense *d, KmDtypeMask expected);

static inline bool km_has_storage(const KmDense *d) {
  return (d->rows | d->cols) >= 0 && (__builtin_expect(d->data != nullptr, 1) || km_is_empty(d));
}

static inline bool km_is_usable(const KmDense *d) {
  return d->memory.role <= KM_VIEW && km_has_storage(d) && !km_memory_is_stale(d->memory);
}

/* d is live, and its dtype is one of those `expected`. */
static inline KmStatus km_check_operand(const KmDense *d, KmDtypeMask expected) {
  if (km_is_usable(d) && km_dtype_is_in(d->dtype, expected)) return KM_OK;
  km_describe_invalid_operand(d, expected);
  return km_is_usable(d) ? KM_ERR_DTYPE : KM_ERR_ARGUMENT;
}

static inline KmStatus km_check_real_operand(const KmDense *d) {
  return km_check_operand(d, KM_COMPUTE_DTYPES);
}

static inline KmStatus km_check_complex_operand(const KmDense *d) {
  return km_check_operand(d, KM_COMPLEX_DTYPES);
}

/* Real, storage-only dtypes included. */
static inline KmStatus km_check_any_real_operand(const KmDense *d) {
  return km_check_operand(d, KM_REAL_DTYPES);
}

/* Real or complex. */
static inline KmStatus km_check_float_operand(const KmDense *d) {
  return km_check_operand(d, KM_REAL_DTYPES | KM_COMPLEX_DTYPES);
}

static inline KmStatus km_check_any_operand(const KmDense *d) {
  return km_check_operand(d, KM_ALL_DTYPES);
}

/* d is a live int32 array, or an empty one, whose dtype is not yet set. */
static inline KmStatus km_check_index_operand(const KmDense *d) {
  return km_check_operand(d, km_is_empty(d) ? KM_ALL_DTYPES : KM_DTYPE_BIT(KM_I32));
}

/* The same for integers of any width. */
static inline KmStatus km_check_integer_operand(const KmDense *d) {
  return km_check_operand(d, km_is_empty(d) ? KM_ALL_DTYPES : KM_INTEGER_DTYPES);
}

static inline KmStatus km_check_trans(KmTrans trans) {
  if ((unsigned)trans <= KM_TRANS) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "trans is %d; expected KM_NO_TRANS or KM_TRANS", (int)trans);
}

/* For the functions that take complex operands. */
static inline KmStatus km_check_any_trans(KmTrans trans) {
  if ((unsigned)trans <= KM_CONJ_TRANS) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "trans is %d; expected KM_NO_TRANS, KM_TRANS or KM_CONJ_TRANS",
                 (int)trans);
}

static inline KmStatus km_check_shape(const KmDense *d, int64_t rows, int64_t cols) {
  if (d->rows == rows && d->cols == cols) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, "%s has shape " KM_SHAPE "; expected " KM_SHAPE, KM_OPERAND_OF(d),
                 rows, cols);
}

/* b has the dtype of a. */
static inline KmStatus km_check_same_dtype(const KmDense *a, const KmDense *b) {
  if (a->dtype == b->dtype) return KM_OK;
  return KM_FAIL(KM_ERR_DTYPE, KM_OPERAND " has dtype %s; expected %s, the dtype of %s",
                 KM_OPERAND_OF(b), km_dtype_name(b->dtype), km_dtype_name(a->dtype),
                 km_get_name(a));
}

[[gnu::cold]] void km_describe_device_mismatch(const KmDense *a, const KmDense *b);

/* Returns KM_OK. A graph being recorded cannot detect that `d`, which is empty, is later resized,
 * so it must be told that it depends on such an operand. */
static inline KmStatus km_accept_empty(const KmDense *d) {
  km_report_storage_use(d->memory, KM_STORAGE_EMPTY);
  return KM_OK;
}

/* Returns KM_ERR_DEVICE if `a` and `b` are non-empty and on different devices. */
static inline KmStatus km_check_same_device(const KmDense *a, const KmDense *b) {
  if (km_get_device_id(a) == km_get_device_id(b)) return KM_OK;
  if (km_is_empty(a) || km_is_empty(b)) return km_accept_empty(km_is_empty(a) ? a : b);
  km_describe_device_mismatch(a, b);
  return KM_ERR_DEVICE;
}

/* b is live, and has the dtype and the device of a, which has been checked. */
static inline KmStatus km_check_matching_operand(const KmDense *a, const KmDense *b) {
  KM_TRY(km_check_real_operand(b));
  KM_TRY(km_check_same_dtype(a, b));
  return km_check_same_device(a, b);
}

/* The same, where the dtype may be storage-only. */
static inline KmStatus km_check_matching_any_real_operand(const KmDense *a, const KmDense *b) {
  KM_TRY(km_check_any_real_operand(b));
  KM_TRY(km_check_same_dtype(a, b));
  return km_check_same_device(a, b);
}

KmStatus km_check_square(const KmDense *d);
/* Rows [r, r + rows) and columns [c, c + cols) exist in d. */
KmStatus km_check_range(const KmDense *d, int64_t r, int64_t rows, int64_t c, int64_t cols);

/* km_views_overlap, where b starts `start` bytes into a's span. */
bool km_rows_overlap(const KmDense *a, const KmDense *b, int64_t start);

/* Whether a and b share a byte. The test is exact: adjacent column ranges are disjoint. */
static inline bool km_views_overlap(const KmDense *a, const KmDense *b) {
  const bool is_a_first = (uintptr_t)a->data <= (uintptr_t)b->data;
  const KmDense *low = is_a_first ? a : b, *high = is_a_first ? b : a;
  const int64_t start = (int64_t)((uintptr_t)high->data - (uintptr_t)low->data);
  return start < km_get_span_bytes(low) && km_rows_overlap(low, high, start);
}

/* Whether a and b refer to the same elements. */
static inline bool km_views_alias(const KmDense *a, const KmDense *b) {
  return a->data == b->data && a->rows == b->rows && a->cols == b->cols && a->dtype == b->dtype &&
         (a->stride == b->stride || a->rows == 1);
}

static inline KmStatus km_check_disjoint(const KmDense *output, const KmDense *other) {
  if (!km_views_overlap(output, other)) return KM_OK;
  return KM_FAIL(KM_ERR_OVERLAP, KM_OPERAND " overlaps " KM_OPERAND "; expected disjoint memory",
                 KM_OPERAND_OF(output), KM_OPERAND_OF(other));
}

static inline KmStatus km_check_disjoint_or_alias(const KmDense *output, const KmDense *other) {
  return km_views_alias(output, other) ? KM_OK : km_check_disjoint(output, other);
}

#endif
