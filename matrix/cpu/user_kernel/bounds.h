/* Runs a tile on the CPU so that KM_AT accesses no element outside its operand. */
#ifndef KM_MATRIX_CPU_USER_KERNEL_BOUNDS_H
#define KM_MATRIX_CPU_USER_KERNEL_BOUNDS_H

#include <pthread.h>

#include "matrix/core/kernel_indexes.h"

/* The fault in the first tile that has one, so that the thread count does not change it. */
typedef struct KmFirstFault {
  pthread_mutex_t lock;
  int64_t tile_start;   /* KmTile.index */
  KmAccessFault access; /* `operand` is null if there is no fault */
} KmFirstFault;

/* One thread's state. */
typedef struct KmBoundsCheck {
  const KmUserKernelArgs *args;
  KmKernelLoop loop;
  const KmRegion *safe_region; /* if not null, the positions that need no check */
  /* The first check to apply, a probe or KM_ACCESS_CHECKED. A false positive changes it for later
   * tiles. */
  KmAccessMode mode;
  KmFirstFault *first_fault;
} KmBoundsCheck;

/* The offset in elements from a slot's data to its element for the position (r, c). */
static inline int64_t km_get_slot_offset(KmRole role, int64_t stride, int64_t r, int64_t c) {
  if (km_spans_range(role)) return r * stride + c;
  return role == KM_ROLE_PER_ROW ? r : role == KM_ROLE_PER_COL ? c : 0;
}

/* For a body that contains KM_AT. Returns false after an index out of range. */
bool km_run_tile_with_bounds(KmBoundsCheck *check, const KmSlot *slots, const KmTile *tile);

/* KM_OK, or KM_ERR_RANGE with a message that describes the fault. */
KmStatus km_get_fault_status(const KmFirstFault *first_fault);

#endif
