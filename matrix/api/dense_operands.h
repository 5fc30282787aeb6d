/* Conversions between the public dense types and KmDense, and the macros that end a public
 * function. */
#ifndef KM_MATRIX_API_DENSE_OPERANDS_H
#define KM_MATRIX_API_DENSE_OPERANDS_H

#include <kmat/types.h>
#include <math.h>

#include "matrix/core/recording.h"
#include "matrix/ops/storage.h"

static inline KmDense report_operand(KmDense d) {
  km_host_report_operand(&d);
  return d;
}

static inline KmDense from_matrix(const KmMatrix *m, const char *name) {
  return report_operand(KM_DENSE_OF_MATRIX(m, name));
}
static inline KmDense from_vector(const KmVector *v, const char *name) {
  return report_operand(KM_DENSE_OF_VECTOR(v, name));
}
static inline KmDense from_array(const KmArray *a, const char *name) {
  return report_operand(KM_DENSE_OF_VECTOR(a, name));
}

static inline KmDense from_resizable_matrix(const KmMatrix *m, const char *name) {
  km_host_report_resizable_output();
  return KM_DENSE_OF_MATRIX(m, name);
}
static inline KmDense from_resizable_vector(const KmVector *v, const char *name) {
  km_host_report_resizable_output();
  return KM_DENSE_OF_VECTOR(v, name);
}
static inline KmDense from_resizable_array(const KmArray *a, const char *name) {
  km_host_report_resizable_output();
  return KM_DENSE_OF_VECTOR(a, name);
}

/* The KmDense for an output that the call may resize. Unlike AS_DENSE, it does not make a graph
 * depend on an empty object, which would force every replay to call the body. */
#define RESIZABLE_DENSE(x)               \
  _Generic((x),                          \
      KmMatrix *: from_resizable_matrix, \
      KmVector *: from_resizable_vector, \
      KmArray *: from_resizable_array)(x, #x)

/* A pointer to a temporary KmDense for a KmMatrix, KmVector or KmArray pointer. Error messages call
 * it by the text of `x`. */
#define AS_DENSE(x)                                \
  ((KmDense[1]){_Generic((x),                      \
                    KmMatrix *: from_matrix,       \
                    const KmMatrix *: from_matrix, \
                    KmVector *: from_vector,       \
                    const KmVector *: from_vector, \
                    KmArray *: from_array,         \
                    const KmArray *: from_array)(x, #x)})

static inline KmMatrix to_matrix(const KmDense *d) {
  return (KmMatrix){d->data, d->rows, d->cols, d->stride, d->dtype, d->memory};
}
static inline KmVector to_vector(const KmDense *d) {
  return (KmVector){d->data, d->cols, d->dtype, d->memory};
}
static inline KmArray to_array(const KmDense *d) {
  return (KmArray){d->data, d->cols, d->dtype, d->memory};
}

/* *x = *dense, unless x is null. */
#define STORE_DENSE(x, dense) \
  if (x)                      \
  *(x) = _Generic((x), KmMatrix *: to_matrix, KmVector *: to_vector, KmArray *: to_array)(dense)

/* The input of a map: one of any precision, and one that must have the dtype of dst. */
#define CONVERTED_INPUT(x, access) ((KmMapInput){AS_DENSE(x), (access), .converts = true})
#define SAME_DTYPE_INPUT(x, access) ((KmMapInput){AS_DENSE(x), (access)})

/* Returns the values[0] that `call` sets, or `on_failure`. */
#define RETURN_SCALAR(call, on_failure) \
  double values[2] = {0};               \
  return KM_RUN_VALUE(call, values[0], on_failure)

/* Returns the `result` that `call` sets, or false on failure. */
#define RETURN_BOOL(call) \
  bool result = false;    \
  return KM_RUN(call) == KM_OK && result

/* Returns the `view` that `call` sets, or an invalid view on failure. */
#define RETURN_VIEW(convert, call) \
  KmDense view = KM_INVALID_VIEW;  \
  KM_RUN(call);                    \
  return convert(&view)

/* Runs `call`, which may modify `updated`, a copy of *x. Stores that in *x on success, and returns
 * the status. */
#define RETURN_AFTER_UPDATE(x, call)    \
  KmDense updated = RESIZABLE_DENSE(x); \
  KM_TRY(KM_RUN(call));                 \
  STORE_DENSE(x, &updated);             \
  return KM_OK

/* Swaps *a and *b if their KmDense forms allow it, and returns the status. */
#define RETURN_AFTER_SWAP(a, b, a_dense, b_dense)    \
  KM_TRY(KM_RUN(km_prepare_swap(a_dense, b_dense))); \
  const typeof(*(a)) previous_a = *(a);              \
  *(a) = *(b);                                       \
  *(b) = previous_a;                                 \
  return KM_OK

#endif
