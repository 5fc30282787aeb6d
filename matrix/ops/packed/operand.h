/* KmStructuredOperand, the internal form of a dense, symmetric or triangular matrix, and the copies
 * between those structures. */
#ifndef KM_MATRIX_OPS_PACKED_OPERAND_H
#define KM_MATRIX_OPS_PACKED_OPERAND_H

#include "matrix/core/operation.h"
#include "matrix/ops/scratch.h"

constexpr int KM_MAX_PACKED_ROWS = 1 << 24;

typedef enum KmStructure { KM_GENERAL, KM_SYMMETRIC, KM_TRIANGULAR } KmStructure;

typedef struct KmStructuredOperand {
  KmDense stored; /* one row, if the matrix is packed */
  int64_t rows, cols;
  KmStructure structure;
} KmStructuredOperand;

static inline KmStructuredOperand km_wrap_general(const KmDense *d) {
  return (KmStructuredOperand){*d, d->rows, d->cols};
}

static inline KmStructuredOperand km_wrap_packed(void *data, int64_t n, KmDtype dtype,
                                                 KmMemory memory, KmStructure structure,
                                                 const char *name) {
  const int64_t count = (uint64_t)n <= KM_MAX_PACKED_ROWS ? km_get_packed_offset(n) : -1;
  return (KmStructuredOperand){{data, 1, count, count, dtype, memory, name}, n, n, structure};
}

/* For a pointer, which may be null, to a host or Cu packed struct. */
#define KM_OPERAND_OF_PACKED(p, structure, name)                                        \
  ((p) ? km_wrap_packed((p)->data, (p)->rows, (p)->dtype, (p)->memory, structure, name) \
       : km_wrap_packed(nullptr, 0, KM_F32, (KmMemory){.role = KM_NULL}, structure, name))
#define KM_SET_PACKED(p, operand)                                                          \
  (*(p) = (typeof(*(p))){(operand)->stored.data, (operand)->rows, (operand)->stored.dtype, \
                         (operand)->stored.memory})

/* Temporaries with the dtype and device of an operand. */
#define KM_SCRATCH_LIKE(name, operand) \
  KM_SCRATCH(name, (operand)->stored.dtype, km_get_device_id(&(operand)->stored))

/* dense_layout if a is dense, or else KM_TRIANGLE_PACKED. */
static inline KmTriangleLayout km_get_triangle_layout(const KmStructuredOperand *a,
                                                      KmTriangleLayout dense_layout) {
  return a->structure == KM_GENERAL ? dense_layout : KM_TRIANGLE_PACKED;
}

/* The arguments for KM_OPERAND in an error message. */
#define KM_STRUCTURED_OPERAND_OF(a) km_get_name(&(a)->stored), KM_SHAPE_OF(a)

/* d is valid, and has a dtype that the packed and linear algebra operations accept. */
static inline KmStatus km_check_stored_operand(const KmDense *d) {
  return km_check_operand(d, KM_ACCEPTED_DTYPES(triangle_copy));
}

KmStatus km_check_structured_square(const KmStructuredOperand *a);
/* b is valid, has shape rows x cols, and is on the device of a, which has been checked. Their
 * dtypes may differ. */
KmStatus km_check_structured_operand(const KmStructuredOperand *a, const KmStructuredOperand *b,
                                     int64_t rows, int64_t cols);
/* The same for a vector. */
KmStatus km_check_vector_operand(const KmStructuredOperand *a, const KmDense *v, int64_t dim);

/* These functions validate nothing, and convert between dtypes unless stated otherwise. */

/* dst = row `row` of the non-empty symmetric a, or its KM_DIAGONAL. The dtypes must match. */
static inline KmStatus km_copy_packed_slice(const KmDense *dst, const KmStructuredOperand *a,
                                            int64_t row) {
  return KM_SUBMIT(packed_slice, km_get_device_id(dst),
                   (&(KmPackedSliceArgs){a->stored, *dst, row}), {&a->stored, KM_READS},
                   {dst, KM_WRITES_ALL});
}
KmStatus km_copy_triangle(KmTriangleCopyArgs args);
/* dst = alpha * op(a) + beta * dst, for a dense dst and a packed a. */
KmStatus km_unpack_triangle(const KmDense *dst, double alpha, const KmStructuredOperand *a,
                            KmTrans trans, double beta);
/* *dense = op(a), as a temporary. */
KmStatus km_unpack_to_scratch(KmScratch *scratch, KmDense *dense, const KmStructuredOperand *a,
                              KmTrans trans);
/* *dense = a: its own storage if that is dense, or else a temporary. */
KmStatus km_get_dense_form(KmScratch *scratch, KmDense *dense, const KmStructuredOperand *a);
/* dst = the triangle that src stores in src_layout. A dense dst stores it in dst_layout. */
KmStatus km_store_triangle(const KmStructuredOperand *dst, KmTriangleLayout dst_layout,
                           const KmDense *src, KmTriangleLayout src_layout);
/* *column = the diagonal of a: a view if that is dense, or else a temporary. */
KmStatus km_extract_diagonal(KmScratch *scratch, KmDense *column, const KmStructuredOperand *a);

#endif
