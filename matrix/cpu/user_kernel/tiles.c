/* Runs a user kernel on the CPU. The range is divided into tiles, and for sums the tiles into
 * groups. Both depend only on the shape, and each is processed by one thread, so the thread count
 * does not affect the result. */
#include <math.h>
#include <string.h>

#include "matrix/core/map.h"
#include "matrix/core/real_elements.h"
#include "matrix/cpu/backend.h"
#include "matrix/cpu/conversion.h"
#include "matrix/cpu/user_kernel/bounds.h"
#include "matrix/cpu/user_kernel/buffer_loops.h"

KM_DECLARE_CPU_VARIANTS(const KmBufferLoops, km_buffer_loops);
KM_DECLARE_CPU_VARIANTS(const KmConversions, km_conversions);

enum {
  TILE_ELEMENTS = 4096,
  TILE_WORK = 32768,
  BUFFER_BYTES = 16384, /* per thread, for sum terms, repeated vectors and copied inputs */
  LANES = 16,
  NARROW_ROW_WIDTH = 128, /* narrower rows spend much of their time in loop remainders */
  MAX_PARTIAL_SUMS = 1024,
  MIN_ANALYSED_WORK = 4096, /* with less, probing is faster than parsing the indexes */
};

/* A compensated sum of reals, or a sum of integers. */
typedef union Sum {
  struct {
    double value, compensation;
  };
  uint64_t integer;
} Sum;

typedef struct TilePlan {
  const KmUserKernelArgs *args;
  KmKernelLoop loop;
  uint32_t copied_mask; /* bit i is set if each tile of parameter i is copied to a buffer */
  bool is_flattened;    /* the range is traversed as one row */
  bool repeats_vectors; /* and each KM_PER_COL vector is repeated along a tile */
  int64_t rows, cols, height, width, tiles_per_row, tile_count;
  int64_t cost;     /* of one position */
  int64_t capacity; /* of each buffer, in elements */
  int64_t group_count;
  Sum *partial_sums; /* group_count x sum_count */
  KmBoundsCheck bounds_check;
} TilePlan;

static void add_compensated(Sum *sum, double x) {
  const double total = sum->value + x, rounded_term = total - sum->value;
  sum->compensation += (sum->value - (total - rounded_term)) + (x - rounded_term);
  sum->value = total;
}

static bool is_converted(const KmUserKernelArgs *args, int i) {
  return km_is_storage_only(args->stored_dtypes[i]);
}

static uint32_t get_copied_mask(const KmUserKernelArgs *args) {
  uint32_t mask = args->kernel->uses_restrict ? args->aliased_input_mask : 0;
  for (int i = 0; i < args->kernel->count; i++) mask |= (uint32_t)is_converted(args, i) << i;
  return mask;
}

static bool is_buffered(const TilePlan *plan, int i) {
  const KmRole role = km_get_role(plan->args, i);
  return role == KM_ROLE_SUM || (role == KM_ROLE_PER_COL && plan->repeats_vectors) ||
         plan->copied_mask >> i & 1;
}

/* Copies `count` elements of parameter i, from `offset` on, to `dst` in the parameter's type. */
static void load_elements(const KmUserKernelArgs *args, int i, int64_t offset, int64_t count,
                          void *dst) {
  const KmDtype dtype = args->stored_dtypes[i];
  const char *src = (const char *)args->slots[i].data + offset * km_dtype_size(dtype);
  if (is_converted(args, i)) {
    KM_CPU_VARIANT(km_conversions, dtype)->decode_elements(dst, src, dtype, count);
  } else {
    memcpy(dst, src, count * km_dtype_size(dtype));
  }
}

/* Assumes that a body with a loop traverses all of its largest operand once per call. */
static int64_t estimate_position_cost(const KmUserKernelArgs *args) {
  int64_t cost = args->traits.cost;
  for (int i = 0; args->traits.has_loop && i < args->kernel->count; i++) {
    if (km_get_role(args, i) != KM_ROLE_READ && km_get_role(args, i) != KM_ROLE_WRITE) continue;
    cost =
        km_max(cost, args->slots[i].value[0] * args->slots[i].value[1] / (args->rows * args->cols));
  }
  return km_min(cost, INT32_MAX);
}

/* The maximum number of elements in a tile. */
static int64_t get_max_tile_size(const TilePlan *plan) {
  const KmUserKernelArgs *args = plan->args;
  int64_t bytes = 0;
  for (int i = 0; i < args->kernel->count; i++) {
    if (is_buffered(plan, i)) bytes += (int64_t)km_dtype_size(km_get_slot_dtype(args, i));
  }
  const int64_t limit =
      km_min(TILE_WORK / plan->cost, bytes ? BUFFER_BYTES / bytes : TILE_ELEMENTS);
  return km_clamp(limit / LANES * LANES, args->traits.has_loop ? 2 : LANES, TILE_ELEMENTS);
}

static void plan_tiles(TilePlan *plan) {
  const KmUserKernelArgs *args = plan->args;
  const bool has_per_col = km_has_role(args->kernel, KM_ROLE_PER_COL);
  plan->copied_mask = get_copied_mask(args);
  plan->cost = estimate_position_cost(args);
  plan->is_flattened =
      args->is_packed && args->rows > 1 && !km_has_role(args->kernel, KM_ROLE_PER_ROW);
  plan->repeats_vectors =
      plan->is_flattened && has_per_col && args->cols < NARROW_ROW_WIDTH && args->rows >= 4 * LANES;
  plan->capacity = get_max_tile_size(plan);
  if (plan->repeats_vectors && plan->capacity < 2 * args->cols) {
    plan->repeats_vectors = false;
    plan->capacity = get_max_tile_size(plan);
  }
  if (has_per_col && !plan->repeats_vectors) plan->is_flattened = false;
  plan->rows = plan->is_flattened ? 1 : args->rows;
  plan->cols = plan->is_flattened ? args->rows * args->cols : args->cols;
  plan->width = km_min(plan->cols, plan->capacity);
  if (plan->repeats_vectors) {
    const int64_t repeat_count = plan->capacity / args->cols;
    plan->width =
        args->cols * (repeat_count < LANES
                          ? repeat_count
                          : km_max(LANES, km_min(repeat_count, 512 / args->cols) / LANES * LANES));
  }
  plan->height = plan->repeats_vectors ? 1 : plan->capacity / plan->width;
  plan->tiles_per_row = km_ceil_div(plan->cols, plan->width);
  plan->tile_count = plan->tiles_per_row * km_ceil_div(plan->rows, plan->height);
}

static void fill_buffers(const TilePlan *plan, KmSlot *slots, char *buffer) {
  const KmUserKernelArgs *args = plan->args;
  for (int i = 0; i < args->kernel->count; i++) {
    slots[i] = args->slots[i];
    if (!is_buffered(plan, i)) continue;
    const size_t size = km_dtype_size(km_get_slot_dtype(args, i));
    slots[i].data = buffer;
    const bool is_repeated = km_get_role(args, i) == KM_ROLE_PER_COL && plan->repeats_vectors;
    for (int64_t c = 0; is_repeated && c < plan->width; c += args->cols)
      load_elements(args, i, 0, args->cols, buffer + c * size);
    buffer += plan->capacity * size;
  }
}

static void point_slots_at_tile(const TilePlan *plan, const KmTile *tile, KmSlot *slots) {
  const KmUserKernelArgs *args = plan->args;
  for (int i = 0; i < args->kernel->count; i++) {
    const KmRole role = km_get_role(args, i);
    if (role == KM_ROLE_SUM) slots[i].stride = tile->width;
    if (role > KM_ROLE_PER_COL || (role == KM_ROLE_PER_COL && plan->repeats_vectors)) continue;
    const int64_t size = (int64_t)km_dtype_size(km_get_slot_dtype(args, i)),
                  stride = args->slots[i].stride;
    const int64_t offset = km_get_slot_offset(role, stride, tile->row, tile->col);
    if (!(plan->copied_mask >> i & 1)) {
      slots[i].data = (char *)args->slots[i].data + offset * size;
    } else if (!km_spans_range(role)) {
      load_elements(args, i, offset, role == KM_ROLE_PER_ROW ? tile->height : tile->width,
                    slots[i].data);
    } else {
      slots[i].stride = tile->width;
      for (int64_t r = 0; r < tile->height && role != KM_ROLE_OUT; r++) {
        load_elements(args, i, offset + r * stride, tile->width,
                      (char *)slots[i].data + r * tile->width * size);
      }
    }
  }
}

static void store_converted_outputs(const KmUserKernelArgs *args, const KmTile *tile,
                                    const KmSlot *slots) {
  for (int i = 0; i < args->kernel->count; i++) {
    const KmRole role = km_get_role(args, i);
    if ((role != KM_ROLE_OUT && role != KM_ROLE_INOUT) || !is_converted(args, i)) continue;
    const KmDtype dtype = args->stored_dtypes[i];
    const size_t size = km_dtype_size(km_get_slot_dtype(args, i));
    for (int64_t r = 0; r < tile->height; r++) {
      const int64_t offset = (tile->row + r) * args->slots[i].stride + tile->col;
      KM_CPU_VARIANT(km_conversions, dtype)
          ->encode_elements((char *)args->slots[i].data + offset * km_dtype_size(dtype),
                            (const char *)slots[i].data + r * tile->width * size, dtype,
                            tile->width);
    }
  }
}

static void add_terms(const KmUserKernelArgs *args, const KmSlot *slots, int64_t count, Sum *sums) {
  for (int i = 0; i < args->kernel->count; i++) {
    if (km_get_role(args, i) != KM_ROLE_SUM) continue;
    const KmDtype dtype = km_get_slot_dtype(args, i);
    const KmBufferLoops *loops = KM_CPU_VARIANT(km_buffer_loops, dtype);
    if (km_is_integer(dtype)) {
      sums->integer += loops->sum_integers(slots[i].data, count);
    } else {
      add_compensated(sums, loops->sum_reals(slots[i].data, count));
    }
    sums++;
  }
}

static void run_tiles(const TilePlan *plan, int64_t begin, int64_t end, KmSlot *slots, Sum *sums) {
  const KmUserKernelArgs *args = plan->args;
  KmTile tile = {.row = begin / plan->tiles_per_row * plan->height,
                 .col = begin % plan->tiles_per_row * plan->width,
                 .rows = args->rows,
                 .cols = args->cols};
  KmBoundsCheck bounds_check = plan->bounds_check;
  for (int64_t t = begin; t < end; t++) {
    tile.index = tile.row * plan->cols + tile.col;
    tile.height = km_min(plan->height, plan->rows - tile.row);
    tile.width = km_min(plan->width, plan->cols - tile.col);
    point_slots_at_tile(plan, &tile, slots);
    if (!args->traits.uses_at) {
      plan->loop(slots, &tile);
    } else if (!km_run_tile_with_bounds(&bounds_check, slots, &tile)) {
      return;
    }
    if (plan->copied_mask) store_converted_outputs(args, &tile, slots);
    if (sums) add_terms(args, slots, tile.height * tile.width, sums);
    tile.col += plan->width;
    if (tile.col >= plan->cols) {
      tile.col = 0;
      tile.row += plan->height;
    }
  }
}

static void run_groups(const void *context, int64_t begin, int64_t end) {
  const TilePlan *plan = context;
  alignas(64) char buffer[BUFFER_BYTES];
  KmSlot slots[KM_MAX_PARAMETERS];
  fill_buffers(plan, slots, buffer);
  const int count = plan->args->sum_count;
  if (count == 0) run_tiles(plan, begin, end, slots, nullptr);
  for (int64_t group = begin; count > 0 && group < end; group++) {
    Sum sums[KM_MAX_PARAMETERS];
    memset(sums, 0, count * sizeof(Sum));
    run_tiles(plan, plan->tile_count * group / plan->group_count,
              plan->tile_count * (group + 1) / plan->group_count, slots, sums);
    memcpy(plan->partial_sums + group * count, sums, count * sizeof(Sum));
  }
}

static void finish_sum(const TilePlan *plan, const Sum *partial_sums, const KmSlot *result) {
  const int count = plan->args->sum_count;
  Sum sum = {0};
  if (result->value[0] == KM_I64) {
    for (int64_t group = 0; group < plan->group_count; group++)
      sum.integer += partial_sums[group * count].integer;
    *(int64_t *)result->data = (int64_t)sum.integer;
    return;
  }
  for (int64_t group = 0; group < plan->group_count; group++) {
    add_compensated(&sum, partial_sums[group * count].value);
    sum.compensation += partial_sums[group * count].compensation;
  }
  const double total = isfinite(sum.value) ? sum.value + sum.compensation : sum.value;
  km_store_real(result->data, (KmDtype)result->value[0], 0, total);
}

KmStatus km_cpu_run_user_kernel(const KmUserKernelArgs *args) {
  Sum partial_sums[MAX_PARTIAL_SUMS];
  KmFirstFault first_fault = {.lock = PTHREAD_MUTEX_INITIALIZER};
  TilePlan plan = {.args = args,
                   .loop = args->kernel->loops[args->real_dtype][km_isa],
                   .partial_sums = partial_sums};
  KmRegion safe_region;
  if (args->rows > 0 && args->cols > 0) {
    plan_tiles(&plan);
    plan.group_count = args->sum_count ? km_min(plan.tile_count, MAX_PARTIAL_SUMS / args->sum_count)
                                       : plan.tile_count;
    const int64_t work = km_min(args->rows * args->cols, INT32_MAX) * plan.cost;
    safe_region = (KmRegion){{0, plan.rows - 1}, {0, plan.cols - 1}};
    const bool has_safe_region = args->traits.has_interval_indexes && work >= MIN_ANALYSED_WORK &&
                                 km_find_safe_region(args, &safe_region);
    plan.bounds_check = (KmBoundsCheck){
        args, plan.loop, has_safe_region ? &safe_region : nullptr,
        args->traits.can_probe ? KM_ACCESS_PROBE_FAST : KM_ACCESS_CHECKED, &first_fault};
    km_parallel_for(plan.group_count, work, run_groups, &plan);
  }
  KM_TRY(km_get_fault_status(&first_fault));
  for (int i = 0, sum_index = 0; sum_index < args->sum_count; i++) {
    if (km_get_role(args, i) == KM_ROLE_SUM)
      finish_sum(&plan, partial_sums + sum_index++, &args->slots[i]);
  }
  return KM_OK;
}
