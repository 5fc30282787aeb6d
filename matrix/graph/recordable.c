#include "matrix/graph/recordable.h"

bool km_is_query(KmOperationKind kind) {
  return kind == KM_OPERATION_reduce_query || kind == KM_OPERATION_get_packed_shape;
}

static bool is_factorization(KmOperationKind kind) {
#define X(name, Args, dtypes) || kind == KM_OPERATION_##name
  return kind != KM_OPERATION_triangular_solve && (false KM_LINALG_OPERATIONS(X));
#undef X
}

static bool has_scalar_result(const KmOperation *operation) {
  const void *args = operation->args;
  switch (operation->kind) {
    case KM_OPERATION_reduce: return ((const KmReduceArgs *)args)->scalars;
    case KM_OPERATION_complex_sums: return ((const KmComplexSumsArgs *)args)->to_host;
    case KM_OPERATION_user_kernel: return ((const KmUserKernelArgs *)args)->host_sum_mask;
    case KM_OPERATION_integer_bounds: return true;
    default: return false;
  }
}

/* Returns null for an operation that can be recorded. */
static const char *describe_unrecordable(const KmOperation *operation) {
  if (has_scalar_result(operation)) return "a scalar result";
  if (is_factorization(operation->kind)) return "a factorization";
  switch (operation->kind) {
    case KM_OPERATION_transfer: return "a copy to or from host memory";
    case KM_OPERATION_weight_sums: return "a random draw";
    case KM_OPERATION_fit_range: return "compressing a matrix";
    case KM_OPERATION_extract_codes: return "extracting codes";
    case KM_OPERATION_sparse_build:
    case KM_OPERATION_sparse_copy_rows:
    case KM_OPERATION_sparse_index: return "setting a sparse matrix";
    default: return nullptr;
  }
}

KmStatus km_check_recordable(const KmOperation *operation) {
  const char *action = describe_unrecordable(operation);
  return action ? KM_FAIL(KM_ERR_UNSUPPORTED, "%s cannot be recorded", action) : KM_OK;
}
