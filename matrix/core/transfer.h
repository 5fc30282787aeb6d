/* The arguments of transfer operations. */
#ifndef KM_MATRIX_CORE_TRANSFER_H
#define KM_MATRIX_CORE_TRANSFER_H

#include "matrix/core/dense.h"

/* dst = src, for non-empty, disjoint operands of one shape and dtype. At least one is in host
 * memory, and the operation runs on the device of the other: an upload or a download. */
typedef struct KmTransferArgs {
  KmDense dst, src;
  bool is_asynchronous; /* the host operand is pinned, and the copy may outlast the call */
} KmTransferArgs;

#define KM_TRANSFER_OPERATIONS(X) X(transfer, KmTransferArgs, KM_ALL_DTYPES)

#endif
