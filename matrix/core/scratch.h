/* Temporaries that are freed when their function returns. */
#ifndef KM_MATRIX_CORE_SCRATCH_H
#define KM_MATRIX_CORE_SCRATCH_H

#include "matrix/core/allocation.h"
#include "matrix/core/recording.h"

constexpr int KM_MAX_SCRATCH_ALLOCATIONS = 12;
constexpr int KM_SCRATCH_BYTES = 4096;

/* `dtype` and `device_id` are those of the next temporary. */
typedef struct KmScratch {
  KmDtype dtype;
  int device_id;
  int allocation_count;
  char *stack_buffer; /* for the first small host temporaries */
  int64_t free_bytes;
  KmMemory allocations[KM_MAX_SCRATCH_ALLOCATIONS];
} KmScratch;

static inline void km_free_scratch(KmScratch *scratch) {
  while (scratch->allocation_count > 0)
    km_memory_release(scratch->allocations[--scratch->allocation_count]);
}

/* Sets each field separately, because zeroing `allocations` would take longer than a small
 * operation. */
static inline void km_initialize_scratch(KmScratch *scratch, KmDtype dtype, int device_id,
                                         char *stack_buffer) {
  scratch->dtype = dtype;
  scratch->device_id = device_id;
  scratch->allocation_count = 0;
  scratch->stack_buffer = stack_buffer;
  scratch->free_bytes = km_is_recording() ? 0 : KM_SCRATCH_BYTES; /* a graph outlives the stack */
}

#define KM_SCRATCH(name, dtype, device_id)                  \
  alignas(64) char name##_buffer[KM_SCRATCH_BYTES];         \
  __attribute__((cleanup(km_free_scratch))) KmScratch name; \
  km_initialize_scratch(&(name), dtype, device_id, name##_buffer)

/* Allocates a contiguous, uninitialized matrix. */
static inline KmStatus km_allocate_scratch(KmScratch *scratch, KmDense *d, int64_t rows,
                                           int64_t cols) {
  if (scratch->device_id == KM_HOST && km_min(rows, cols) > 0 &&
      km_max(rows, cols) < KM_SCRATCH_BYTES) {
    const int64_t bytes = km_round_up(rows * cols * (int64_t)km_dtype_size(scratch->dtype), 64);
    if (bytes <= scratch->free_bytes) {
      scratch->free_bytes -= bytes;
      *d = (KmDense){scratch->stack_buffer + scratch->free_bytes,
                     rows,
                     cols,
                     cols,
                     scratch->dtype,
                     {.role = KM_VIEW}};
      return KM_OK;
    }
  }
  if (scratch->allocation_count == KM_MAX_SCRATCH_ALLOCATIONS) {
    return KM_FAIL(KM_ERR_MEMORY, "a function needs more than %d temporaries",
                   KM_MAX_SCRATCH_ALLOCATIONS);
  }
  KM_TRY(km_allocate_dense(d, rows, cols, scratch->dtype, scratch->device_id));
  scratch->allocations[scratch->allocation_count++] = d->memory;
  return KM_OK;
}

#endif
