/* Proves by interval arithmetic on a body's text that its KM_AT indexes are in range.
 *
 * An index may consist of + - * / %, integer literals, casts to signed integers, the body's
 * constants, integer KM_VALUE parameters, integer variables that are only initialised, and the
 * variable of a loop `for (int k = first; k < end; k++)`. Conditions are ignored. */
#ifndef KM_MATRIX_CORE_KERNEL_INDEXES_H
#define KM_MATRIX_CORE_KERNEL_INDEXES_H

#include "matrix/core/user_kernel.h"

/* Both ends are included. */
typedef struct KmInterval {
  int64_t low, high;
} KmInterval;

/* A rectangle of positions. */
typedef struct KmRegion {
  KmInterval rows, cols;
} KmRegion;

/* Whether every index in the body has that form. */
bool km_has_interval_indexes(const KmKernel *kernel);

/* Shrinks *region, which is the range as it is traversed, to positions where every index is in
 * range. Returns false if it finds none. The kernel must have interval indexes. */
bool km_find_safe_region(const KmUserKernelArgs *args, KmRegion *region);

#endif
