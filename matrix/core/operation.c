#include "matrix/core/operation.h"

const KmBackend *km_backends[2];
KmStatus (*km_operation_observer)(const KmOperation *operation);

KmStatus km_run_operation(const KmOperation *operation) {
  const KmBackend *backend = km_get_backend(operation->device_id);
  switch (operation->kind) {
#define X(name, Args, dtypes) \
  case KM_OPERATION_##name: return backend->name(operation->args, operation->device_id);
    KM_OPERATIONS(X)
#undef X
  }
  __builtin_unreachable();
}

KmStatus km_submit_operation(const KmOperation *operation) {
  auto const observe = __atomic_load_n(&km_operation_observer, __ATOMIC_RELAXED);
  return observe ? observe(operation) : km_run_operation(operation);
}
