/* The launch arguments of a user kernel, shared by launch.c and loops.cuh. */
#ifndef KM_CUDAMATRIX_JIT_LAUNCH_H
#define KM_CUDAMATRIX_JIT_LAUNCH_H

/* NVRTC has no include path. source.c puts these definitions before this file's text. */
#ifndef __CUDACC_RTC__
#include <stdint.h>

#include "cudamatrix/runtime/fault_record.h"
#endif

constexpr int KM_USER_THREADS = 256;
constexpr int KM_USER_ROW_SPACING = 8;
constexpr int KM_USER_PACK_SPACING = 32;
/* The maximum size of the range, and span of an operand, for 32-bit indexes. */
constexpr int KM_USER_MAX_SMALL_EXTENT = (1 << 29) - 1;

/* A kernel's first argument. Its second is the array of slots.
 *
 * The range has `height` rows of `packs_per_row` packs, each of which is one position or several
 * adjacent ones. A thread's packs are KM_USER_ROW_SPACING rows or KM_USER_PACK_SPACING packs apart,
 * so that one division locates them all. Threads are numbered in rows of `width`.
 *
 * Stores are slow unless each warp starts at an aligned address. Some threads are therefore
 * skipped: `leading_skip` at the start of the grid, and (skew + row * skew_stride) & skew_mask at
 * the start of each row. */
typedef struct KmUserLaunch {
  int64_t rows, cols;
  int64_t height, packs_per_row, width;
  uint64_t inverse;    /* floor((2^64 - 1) / width) */
  int64_t batch_count; /* a batch is one pass of a block's threads */
  int64_t first_batch;
  int row_spacing, pack_spacing; /* one is its KM_USER_ constant, and the other is 0 */
  unsigned leading_skip, skew, skew_stride, skew_mask;
  /* For sums. */
  uint64_t *partial_sums; /* sums x blocks, followed by the results for the host */
  unsigned *counter;
  volatile uint64_t *result_buffer; /* if not null, receives the results for the host */
  uint64_t sequence_number;
  /* For KM_READ and KM_WRITE. */
  KmFaultSink fault_sink;
  int64_t kernel_address; /* of the KmKernel, on the host */
} KmUserLaunch;

#endif
