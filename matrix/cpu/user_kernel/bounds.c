#include "matrix/cpu/user_kernel/bounds.h"

#include <setjmp.h>

typedef struct AbortContext {
  jmp_buf resume_point;
  int64_t tile_start;
  KmFirstFault *first_fault;
} AbortContext;

[[noreturn]] static void abort_tile(void *context, KmAccessFault fault) {
  AbortContext *abort_context = context;
  KmFirstFault *first = abort_context->first_fault;
  pthread_mutex_lock(&first->lock);
  if (!first->access.operand || abort_context->tile_start < first->tile_start) {
    first->tile_start = abort_context->tile_start;
    first->access = fault;
  }
  pthread_mutex_unlock(&first->lock);
  longjmp(abort_context->resume_point, 1);
}

static bool run_checked_loop(KmKernelLoop loop, const KmSlot *slots, const KmTile *tile,
                             KmFirstFault *first_fault) {
  AbortContext context = {.tile_start = tile->index, .first_fault = first_fault};
  KmTile checked = *tile;
  checked.access_mode = KM_ACCESS_CHECKED;
  checked.abort_tile = abort_tile;
  checked.abort_context = &context;
  if (setjmp(context.resume_point)) return false;
  loop(slots, &checked);
  return true;
}

static bool probe_finds_violation(KmKernelLoop loop, const KmSlot *slots, const KmTile *tile,
                                  KmAccessMode mode) {
  bool has_violation = true;
  KmTile probe = *tile;
  probe.access_mode = mode;
  probe.probe_result = &has_violation;
  loop(slots, &probe);
  return has_violation;
}

/* Probes the positions of `tile` that are in `region`. */
static bool has_violation_in(const KmBoundsCheck *check, const KmSlot *slots, const KmTile *tile,
                             KmRegion region) {
  KmTile subtile = *tile;
  subtile.row = km_max(tile->row, region.rows.low);
  subtile.col = km_max(tile->col, region.cols.low);
  subtile.height = km_min(tile->row + tile->height - 1, region.rows.high) - subtile.row + 1;
  subtile.width = km_min(tile->col + tile->width - 1, region.cols.high) - subtile.col + 1;
  if (subtile.height <= 0 || subtile.width <= 0) return false;
  if (check->mode == KM_ACCESS_CHECKED) return true;
  const int64_t r = subtile.row - tile->row, c = subtile.col - tile->col;
  subtile.index += r * tile->cols + c;
  KmSlot subtile_slots[KM_MAX_PARAMETERS];
  for (int i = 0; i < check->args->kernel->count; i++) {
    const int64_t size = (int64_t)km_dtype_size(km_get_slot_dtype(check->args, i));
    const int64_t offset = km_get_slot_offset(km_get_role(check->args, i), slots[i].stride, r, c);
    subtile_slots[i] = slots[i];
    if (offset) subtile_slots[i].data = (char *)slots[i].data + offset * size;
  }
  return probe_finds_violation(check->loop, subtile_slots, &subtile, KM_ACCESS_PROBE_EXACT);
}

static bool may_have_violation(KmBoundsCheck *check, const KmSlot *slots, const KmTile *tile) {
  if (check->safe_region) {
    const KmInterval rows = check->safe_region->rows, cols = check->safe_region->cols;
    if (tile->row >= rows.low && tile->row + tile->height - 1 <= rows.high &&
        tile->col >= cols.low && tile->col + tile->width - 1 <= cols.high) {
      return false;
    }
    const KmInterval all = {0, INT64_MAX};
    return has_violation_in(check, slots, tile, (KmRegion){{0, rows.low - 1}, all}) ||
           has_violation_in(check, slots, tile, (KmRegion){{rows.high + 1, INT64_MAX}, all}) ||
           has_violation_in(check, slots, tile, (KmRegion){rows, {0, cols.low - 1}}) ||
           has_violation_in(check, slots, tile, (KmRegion){rows, {cols.high + 1, INT64_MAX}});
  }
  if (check->mode == KM_ACCESS_PROBE_FAST) {
    if (!probe_finds_violation(check->loop, slots, tile, check->mode)) return false;
    check->mode = KM_ACCESS_PROBE_EXACT;
  }
  return check->mode == KM_ACCESS_CHECKED ||
         probe_finds_violation(check->loop, slots, tile, check->mode);
}

bool km_run_tile_with_bounds(KmBoundsCheck *check, const KmSlot *slots, const KmTile *tile) {
  if (may_have_violation(check, slots, tile))
    return run_checked_loop(check->loop, slots, tile, check->first_fault);
  check->loop(slots, tile);
  return true;
}

KmStatus km_get_fault_status(const KmFirstFault *first_fault) {
  const KmAccessFault *fault = &first_fault->access;
  if (!fault->operand) return KM_OK;
  return KM_FAIL(KM_ERR_RANGE,
                 "index (%" PRId64 ", %" PRId64 ") into %s is outside its shape " KM_SHAPE,
                 fault->row, fault->col, fault->operand, KM_SHAPE_OF(fault));
}
