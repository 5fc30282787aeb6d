#include "matrix/ops/reduce/clamp.h"

#include <math.h>

#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/reduce.h"
#include "matrix/ops/reduce/submit.h"

KmStatus km_clamp_and_count(KmMapOp op, const KmDense *dst, const KmDense *src, double limit,
                            double count[2]) {
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_emit_input(dst, src));
  KmReduction reduction;
  km_init_reduction(&reduction, KM_REDUCE_count_outside, KM_AXIS_ALL, src, nullptr);
  reduction.args.p = op == KM_MAP_floor ? limit : -INFINITY;
  reduction.args.q = op == KM_MAP_floor ? INFINITY : limit;
  reduction.args.scalars = count;
  KmReduceProperties properties;
  KM_TRY(km_get_reduce_properties(reduction.args.device_id, &properties));
  const bool is_fused = properties.clamps_while_counting && !km_is_empty(src);
  if (is_fused) km_set_reduction_emitted(&reduction, dst);
  km_flatten_reduction(&reduction);
  KM_TRY(km_submit_reduction(&reduction));
  return is_fused ? KM_OK : km_run_unary_map(op, dst, src, limit, 0);
}

KmStatus km_floor_by_and_count(const KmDense *dst, const KmDense *low, double count[2]) {
  /* The reduction changes nothing, so the map may still reject an overlap. */
  KM_TRY(km_reduce_all(KM_REDUCE_count_less, dst, low, 0, 0, count));
  return km_run_map(KM_MAP_floor_by, dst, KM_INPUTS({dst}, {low}), 0, 0);
}
