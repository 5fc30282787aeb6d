/* Sums the terms that a user kernel's loop has stored in a buffer. */
#ifndef KM_MATRIX_CPU_USER_KERNEL_BUFFER_LOOPS_H
#define KM_MATRIX_CPU_USER_KERNEL_BUFFER_LOOPS_H

#include "matrix/cpu/variants.h"

/* A buffer holds floats, or integers, of the variant's width. */
typedef struct KmBufferLoops {
  double (*sum_reals)(const void *terms, int64_t count);
  uint64_t (*sum_integers)(const void *terms, int64_t count);
} KmBufferLoops;

#endif
