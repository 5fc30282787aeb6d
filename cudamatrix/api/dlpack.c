/* The functions of <kmat/dlpack.h>. */
#include <kmat/dlpack.h>

#include "cudamatrix/api/dlpack/tensors.h"
#include "cudamatrix/api/mixed_operands.h"

static const KmTensorKind matrix_kind = {.dimension_count = 2};
static const KmTensorKind vector_kind = {.dimension_count = 1};
static const KmTensorKind array_kind = {.dimension_count = 1, .is_integer = true};
static const KmTensorKind cu_matrix_kind = {.dimension_count = 2, .is_cu = true};
static const KmTensorKind cu_vector_kind = {.dimension_count = 1, .is_cu = true};
static const KmTensorKind cu_array_kind = {.dimension_count = 1, .is_integer = true, .is_cu = true};

/* Runs `call`, which may replace `updated`, a copy of the MATRIX or VECTOR *x. Stores that in *x on
 * success, and returns the status. */
#define RETURN_AFTER_IMPORT(KIND, x, call) \
  KmDense updated = *KIND##_AS_DENSE(x);   \
  KM_TRY(KM_RUN_MUST_USE(call));           \
  STORE_##KIND(x, updated);                \
  return KM_OK

KmStatus km_matrix_to_dlpack(const KmMatrix *x, DLManagedTensor **tensor) {
  return KM_RUN(km_export_tensor(MATRIX_AS_DENSE(x), matrix_kind, nullptr, tensor));
}

KmStatus km_vector_to_dlpack(const KmVector *x, DLManagedTensor **tensor) {
  return KM_RUN(km_export_tensor(VECTOR_AS_DENSE(x), vector_kind, nullptr, tensor));
}

KmStatus km_array_to_dlpack(const KmArray *x, DLManagedTensor **tensor) {
  return KM_RUN(km_export_tensor(VECTOR_AS_DENSE(x), array_kind, nullptr, tensor));
}

KmStatus km_cu_matrix_to_dlpack(const KmCuMatrix *x, struct CUstream_st *stream,
                                DLManagedTensor **tensor) {
  return KM_RUN(km_export_tensor(MATRIX_AS_DENSE(x), cu_matrix_kind, stream, tensor));
}

KmStatus km_cu_vector_to_dlpack(const KmCuVector *x, struct CUstream_st *stream,
                                DLManagedTensor **tensor) {
  return KM_RUN(km_export_tensor(VECTOR_AS_DENSE(x), cu_vector_kind, stream, tensor));
}

KmStatus km_cu_array_to_dlpack(const KmCuArray *x, struct CUstream_st *stream,
                               DLManagedTensor **tensor) {
  return KM_RUN(km_export_tensor(VECTOR_AS_DENSE(x), cu_array_kind, stream, tensor));
}

KmStatus km_matrix_from_dlpack(KmMatrix *x, DLManagedTensor *tensor) {
  RETURN_AFTER_IMPORT(MATRIX, x, km_import_tensor(&updated, matrix_kind, tensor));
}

KmStatus km_vector_from_dlpack(KmVector *x, DLManagedTensor *tensor) {
  RETURN_AFTER_IMPORT(VECTOR, x, km_import_tensor(&updated, vector_kind, tensor));
}

KmStatus km_array_from_dlpack(KmArray *x, DLManagedTensor *tensor) {
  RETURN_AFTER_IMPORT(VECTOR, x, km_import_tensor(&updated, array_kind, tensor));
}

KmStatus km_cu_matrix_from_dlpack(KmCuMatrix *x, DLManagedTensor *tensor) {
  RETURN_AFTER_IMPORT(MATRIX, x, km_import_tensor(&updated, cu_matrix_kind, tensor));
}

KmStatus km_cu_vector_from_dlpack(KmCuVector *x, DLManagedTensor *tensor) {
  RETURN_AFTER_IMPORT(VECTOR, x, km_import_tensor(&updated, cu_vector_kind, tensor));
}

KmStatus km_cu_array_from_dlpack(KmCuArray *x, DLManagedTensor *tensor) {
  RETURN_AFTER_IMPORT(VECTOR, x, km_import_tensor(&updated, cu_array_kind, tensor));
}

KmStatus km_matrix_to_dlpack_versioned(const KmMatrix *x, DLManagedTensorVersioned **tensor) {
  return KM_RUN(km_export_versioned_tensor(MATRIX_AS_DENSE(x), matrix_kind, nullptr, tensor));
}

KmStatus km_vector_to_dlpack_versioned(const KmVector *x, DLManagedTensorVersioned **tensor) {
  return KM_RUN(km_export_versioned_tensor(VECTOR_AS_DENSE(x), vector_kind, nullptr, tensor));
}

KmStatus km_array_to_dlpack_versioned(const KmArray *x, DLManagedTensorVersioned **tensor) {
  return KM_RUN(km_export_versioned_tensor(VECTOR_AS_DENSE(x), array_kind, nullptr, tensor));
}

KmStatus km_cu_matrix_to_dlpack_versioned(const KmCuMatrix *x, struct CUstream_st *stream,
                                          DLManagedTensorVersioned **tensor) {
  return KM_RUN(km_export_versioned_tensor(MATRIX_AS_DENSE(x), cu_matrix_kind, stream, tensor));
}

KmStatus km_cu_vector_to_dlpack_versioned(const KmCuVector *x, struct CUstream_st *stream,
                                          DLManagedTensorVersioned **tensor) {
  return KM_RUN(km_export_versioned_tensor(VECTOR_AS_DENSE(x), cu_vector_kind, stream, tensor));
}

KmStatus km_cu_array_to_dlpack_versioned(const KmCuArray *x, struct CUstream_st *stream,
                                         DLManagedTensorVersioned **tensor) {
  return KM_RUN(km_export_versioned_tensor(VECTOR_AS_DENSE(x), cu_array_kind, stream, tensor));
}

KmStatus km_matrix_from_dlpack_versioned(KmMatrix *x, DLManagedTensorVersioned *tensor) {
  RETURN_AFTER_IMPORT(MATRIX, x, km_import_versioned_tensor(&updated, matrix_kind, tensor));
}

KmStatus km_vector_from_dlpack_versioned(KmVector *x, DLManagedTensorVersioned *tensor) {
  RETURN_AFTER_IMPORT(VECTOR, x, km_import_versioned_tensor(&updated, vector_kind, tensor));
}

KmStatus km_array_from_dlpack_versioned(KmArray *x, DLManagedTensorVersioned *tensor) {
  RETURN_AFTER_IMPORT(VECTOR, x, km_import_versioned_tensor(&updated, array_kind, tensor));
}

KmStatus km_cu_matrix_from_dlpack_versioned(KmCuMatrix *x, DLManagedTensorVersioned *tensor) {
  RETURN_AFTER_IMPORT(MATRIX, x, km_import_versioned_tensor(&updated, cu_matrix_kind, tensor));
}

KmStatus km_cu_vector_from_dlpack_versioned(KmCuVector *x, DLManagedTensorVersioned *tensor) {
  RETURN_AFTER_IMPORT(VECTOR, x, km_import_versioned_tensor(&updated, cu_vector_kind, tensor));
}

KmStatus km_cu_array_from_dlpack_versioned(KmCuArray *x, DLManagedTensorVersioned *tensor) {
  RETURN_AFTER_IMPORT(VECTOR, x, km_import_versioned_tensor(&updated, cu_array_kind, tensor));
}
