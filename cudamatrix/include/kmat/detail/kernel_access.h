/* KM_AT on the CPU: the address of an element, with its indexes checked. Not for direct use. */
#ifndef KMAT_DETAIL_KERNEL_ACCESS_H
#define KMAT_DETAIL_KERNEL_ACCESS_H

#include <kmat/detail/kernel_maths.h>
#include <kmat/detail/kernel_types.h>

/* A KM_READ or KM_WRITE operand in one call of a loop. Inlining reduces it to registers and
 * constants. */
typedef struct KmIndexedOperand {
  KmAccessMode mode;
  const KmTile *tile;
  const char *name;
  bool is_written;
  char *data;
  int64_t element_size, stride, rows, cols;
  void *scratch;       /* one element, for a probe's stores and out-of-range loads */
  int64_t current_col; /* the body's `col` */
  uint64_t violations; /* in a probe, the top bit is set if this position is out of range */
} KmIndexedOperand;

/* The top bit is set unless 0 <= first and last < count. SSE2 has no 64-bit comparison. */
KM_DETAIL_INLINE uint64_t km_test_bounds(uint64_t first, uint64_t last, int64_t count) {
  return first | ((uint64_t)count - 1 - last);
}

KM_DETAIL_INLINE void *km_locate_element(KmIndexedOperand *x, int64_t r, int64_t c) {
  const bool is_inside = (uint64_t)r < (uint64_t)x->rows && (uint64_t)c < (uint64_t)x->cols;
  if (x->mode == KM_ACCESS_CHECKED && __builtin_expect(!is_inside, 0)) {
    const KmAccessFault fault = {x->name, r, c, x->rows, x->cols};
    x->tile->abort_tile(x->tile->abort_context, fault);
    __builtin_unreachable();
  }
  if (x->mode >= KM_ACCESS_PROBE_EXACT) {
    /* If c is `col` plus a constant, testing both ends of the tile's row covers all its positions.
     */
    const uint64_t distance = (uint64_t)c - (uint64_t)x->current_col;
    const uint64_t first = (uint64_t)x->tile->col + distance;
    x->violations |= km_test_bounds((uint64_t)r, (uint64_t)r, x->rows) |
                     (x->mode == KM_ACCESS_PROBE_FAST && __builtin_constant_p(distance)
                          ? km_test_bounds(first, first + (uint64_t)x->tile->width - 1, x->cols)
                          : km_test_bounds((uint64_t)c, (uint64_t)c, x->cols));
    if (!is_inside) return x->scratch;
  }
  char *element = x->data + (r * x->stride + c) * x->element_size;
  if (x->mode < KM_ACCESS_PROBE_EXACT || !x->is_written) return element;
  return __builtin_memcpy(x->scratch, element, (size_t)x->element_size);
}

#endif
