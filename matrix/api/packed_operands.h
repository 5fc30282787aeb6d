/* Conversions from the public matrix types to KmStructuredOperand. */
#ifndef KM_MATRIX_API_PACKED_OPERANDS_H
#define KM_MATRIX_API_PACKED_OPERANDS_H

#include <kmat/packed.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/packed/packed.h"

static inline KmStructuredOperand from_general(const KmMatrix *m, const char *name) {
  return km_wrap_general(KM_REF(from_matrix(m, name)));
}
static inline KmStructuredOperand report_packed_operand(KmStructuredOperand operand) {
  km_host_report_operand(&operand.stored);
  return operand;
}
static inline KmStructuredOperand from_sp(const KmSpMatrix *m, const char *name) {
  return report_packed_operand(KM_OPERAND_OF_PACKED(m, KM_SYMMETRIC, name));
}
static inline KmStructuredOperand from_tp(const KmTpMatrix *m, const char *name) {
  return report_packed_operand(KM_OPERAND_OF_PACKED(m, KM_TRIANGULAR, name));
}

/* A pointer to a temporary KmStructuredOperand for a KmMatrix, KmSpMatrix or KmTpMatrix pointer. */
#define AS_STRUCTURED(x)                                        \
  ((KmStructuredOperand[1]){_Generic((x),                       \
                                KmMatrix *: from_general,       \
                                const KmMatrix *: from_general, \
                                KmSpMatrix *: from_sp,          \
                                const KmSpMatrix *: from_sp,    \
                                KmTpMatrix *: from_tp,          \
                                const KmTpMatrix *: from_tp)(x, #x)})

/* RESIZABLE_DENSE for a KmSpMatrix or KmTpMatrix pointer. */
#define RESIZABLE_PACKED(x)                                                                        \
  (km_host_report_resizable_output(),                                                              \
   KM_OPERAND_OF_PACKED(x, _Generic((x), KmSpMatrix *: KM_SYMMETRIC, KmTpMatrix *: KM_TRIANGULAR), \
                        #x))

#endif
