/* Operations, and the one point at which they are submitted. The front end validates a call,
 * describes each kernel of it as an operation, and submits that to the operands' device. */
#ifndef KM_MATRIX_CORE_OPERATION_H
#define KM_MATRIX_CORE_OPERATION_H

#include "matrix/core/attention.h"
#include "matrix/core/chain.h"
#include "matrix/core/codec.h"
#include "matrix/core/complex.h"
#include "matrix/core/conv.h"
#include "matrix/core/features.h"
#include "matrix/core/fft.h"
#include "matrix/core/gemm.h"
#include "matrix/core/index.h"
#include "matrix/core/linalg.h"
#include "matrix/core/map.h"
#include "matrix/core/nn.h"
#include "matrix/core/norm.h"
#include "matrix/core/packed.h"
#include "matrix/core/random.h"
#include "matrix/core/reduce.h"
#include "matrix/core/segments.h"
#include "matrix/core/sparse.h"
#include "matrix/core/training.h"
#include "matrix/core/transfer.h"
#include "matrix/core/user_kernel.h"

/* Every kind of operation: X(name, type of its arguments, mask of the dtypes that it accepts). The
 * CPU runs it with km_cpu_run_NAME, and a GPU with km_gpu_run_NAME. */
// clang-format off
#define KM_OPERATIONS(X) \
  KM_MAP_OPERATIONS(X) \
  KM_COMPLEX_OPERATIONS(X) \
  KM_REDUCE_OPERATIONS(X) \
  KM_GEMM_OPERATIONS(X) \
  KM_INDEX_OPERATIONS(X) \
  KM_RANDOM_OPERATIONS(X) \
  KM_NN_OPERATIONS(X) \
  KM_SEGMENTS_OPERATIONS(X) \
  KM_ATTENTION_OPERATIONS(X) \
  KM_NORM_OPERATIONS(X) \
  KM_CONV_OPERATIONS(X) \
  KM_FEATURES_OPERATIONS(X) \
  KM_TRAINING_OPERATIONS(X) \
  KM_SPARSE_OPERATIONS(X) \
  KM_PACKED_OPERATIONS(X) \
  KM_LINALG_OPERATIONS(X) \
  KM_FFT_OPERATIONS(X) \
  KM_CODEC_OPERATIONS(X) \
  KM_TRANSFER_OPERATIONS(X) \
  KM_CHAIN_OPERATIONS(X) \
  KM_USER_KERNEL_OPERATIONS(X)
// clang-format on

typedef enum KmOperationKind : uint8_t {
#define X(name, Args, dtypes) KM_OPERATION_##name,
  KM_OPERATIONS(X)
#undef X
} KmOperationKind;

/* KM_ACCEPTED_DTYPES(map) is the mask that a front end passes to km_check_operand. */
#define KM_ACCEPTED_DTYPES(name) KM_ACCEPTED_DTYPES_##name
#define X(name, Args, dtypes) constexpr KmDtypeMask KM_ACCEPTED_DTYPES_##name = (dtypes);
KM_OPERATIONS(X)
#undef X

/* KM_WRITES_ALL promises that the result does not depend on what the view held. */
typedef enum KmOperandUse : uint8_t {
  KM_READS = 1,
  KM_WRITES_ALL = 2,
  KM_UPDATES = 3
} KmOperandUse;

/* Memory that an operation accesses. `view` is null or empty for an operand that is absent. */
typedef struct KmOperand {
  const KmDense *view;
  KmOperandUse use;
} KmOperand;

typedef struct KmOperation {
  KmOperationKind kind;
  int device_id;
  const void *args; /* of the kind's type */
  /* Every block that the arguments point into. A queue or a graph keeps only these from reuse. */
  const KmOperand *operands;
  int operand_count;
} KmOperation;

typedef struct KmBackend {
  KmAllocateFn allocate;
#define X(name, Args, dtypes) \
  KmStatus (*name)(const Args *args, int device_id); /* NOLINT(bugprone-macro-parentheses) */
  KM_OPERATIONS(X)
#undef X
} KmBackend;

/* The CPU's and the GPUs'. Each backend sets its entry when the library loads. */
[[gnu::visibility("hidden")]] extern const KmBackend *km_backends[2];

static inline const KmBackend *km_get_backend(int device_id) {
  return km_backends[device_id != KM_HOST];
}

/* Null unless a graph is being recorded or an extra queue exists. It receives every operation, and
 * is responsible for running it. */
[[gnu::visibility("hidden")]] extern KmStatus (*km_operation_observer)(
    const KmOperation *operation);

static inline bool km_has_operation_observer(void) {
  return __builtin_expect(__atomic_load_n(&km_operation_observer, __ATOMIC_RELAXED) != nullptr, 0);
}

/* Calls the backend directly. Only an observer uses this. */
KmStatus km_run_operation(const KmOperation *operation);
/* Passes the operation to the observer, or runs it if there is none. */
KmStatus km_submit_operation(const KmOperation *operation);

/* km_submit_operation, inlined to a flag test: without an observer the operand list is not built.
 * KM_SUBMIT(mirror, device_id, &args, {m, KM_UPDATES}). */
#define KM_SUBMIT(name, device_id, args, ...)                                            \
  (km_has_operation_observer()                                                           \
       ? km_submit_operation(&(KmOperation){                                             \
             KM_OPERATION_##name, (device_id), (args), (const KmOperand[]){__VA_ARGS__}, \
             sizeof((const KmOperand[]){__VA_ARGS__}) / sizeof(KmOperand)})              \
       : km_get_backend(device_id)->name((args), (device_id)))

#endif
