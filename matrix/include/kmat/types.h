/* The host types, and the enumerations that they share with the Cu types. */
#ifndef KMAT_TYPES_H
#define KMAT_TYPES_H

#include <kmat/dtype.h>
#include <kmat/report.h>

KM_BEGIN_DECLS

/* In formulas, op(A) is A, its transpose or its conjugate transpose. The last is for the functions
 * that take complex operands; for a real operand of such a function it means KM_TRANS. */
typedef enum KmTrans { KM_NO_TRANS = 0, KM_TRANS, KM_CONJ_TRANS } KmTrans;

typedef enum KmResize {
  KM_SET_ZERO = 0, /* every element is 0 */
  KM_UNDEFINED,    /* the contents are arbitrary */
  KM_COPY_DATA,    /* the top-left block is kept and new elements are 0 */
} KmResize;

typedef enum KmStride {
  KM_STRIDE_PACKED = 0, /* stride == cols */
  KM_STRIDE_PADDED,     /* each row starts on a 64-byte boundary */
} KmStride;

/* The device and the ownership of an object's elements. The fields are private. */
typedef struct KmMemory {
  struct KmBlock *block;
  uint32_t generation;
  uint16_t device_id;
  uint16_t role;
} KmMemory;

/* Element (r, c) is data[r * stride + c]. A zeroed struct is an empty float matrix; set `dtype`
 * only while it is empty. The other fields are read-only. */
typedef struct KmMatrix {
  void *data;
  int64_t rows, cols, stride;
  KmDtype dtype;
  KmMemory memory;
} KmMatrix;

/* `dim` contiguous elements. A zeroed struct is an empty float vector. */
typedef struct KmVector {
  void *data;
  int64_t dim;
  KmDtype dtype;
  KmMemory memory;
} KmVector;

/* `dim` contiguous integers. A zeroed struct is an empty array, whose first resize makes it
 * KM_I32; for 64 bits, start from {.dtype = KM_I64}. */
typedef struct KmArray {
  void *data;
  int64_t dim;
  KmDtype dtype;
  KmMemory memory;
} KmArray;

/* A pointer to row r; NULL if there is no such row or the matrix has another dtype. If m's memory
 * has been freed or resized, the result is NULL and km_error() is KM_ERR_ARGUMENT. */
static inline void *km_matrix_row_of(const KmMatrix *m, int64_t r, KmDtype dtype) {
  if (!(m && m->data && m->dtype == dtype && r >= 0 && r < m->rows)) return NULL;
  /* A KmBlock is never deallocated, and its first member is its current generation. */
  const void *block = m->memory.block;
  if (block && *(const uint32_t *)block != m->memory.generation) {
    km_report_error(KM_ERR_ARGUMENT, true, "km_matrix_row_of",
                    "the memory of m has been freed or resized; expected a live matrix");
    return NULL;
  }
  return (char *)m->data + r * m->stride * (int64_t)km_dtype_size(dtype);
}
static inline float *km_matrix_row_f32(const KmMatrix *m, int64_t r) {
  return (float *)km_matrix_row_of(m, r, KM_F32);
}
static inline double *km_matrix_row_f64(const KmMatrix *m, int64_t r) {
  return (double *)km_matrix_row_of(m, r, KM_F64);
}
static inline KmC64 *km_matrix_row_c64(const KmMatrix *m, int64_t r) {
  return (KmC64 *)km_matrix_row_of(m, r, KM_C64);
}
static inline KmC128 *km_matrix_row_c128(const KmMatrix *m, int64_t r) {
  return (KmC128 *)km_matrix_row_of(m, r, KM_C128);
}

KM_END_DECLS

/* The address of a view that a call has just returned, for passing it directly to another call. */
#ifdef __cplusplus
template <typename View>
inline View *km_ref(View &&view) {
  return &view;
}
#define KM_REF(view) km_ref(view)
#else
#define KM_REF(view) ((__typeof__(view)[1]){view})
#endif

#endif
