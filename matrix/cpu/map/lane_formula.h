/* Applies a map's scalar formula to registers. */
#ifndef KM_MATRIX_CPU_MAP_LANE_FORMULA_H
#define KM_MATRIX_CPU_MAP_LANE_FORMULA_H

#include "matrix/core/map.h"
#include "matrix/formulas/lanes.h"
#include "matrix/formulas/map.h"

typedef Real (*Formula)(Real a, Real b, Real c, Real d, Real p, Real q);

KM_INLINE Lanes apply_formula(Formula formula, const Lanes x[KM_MAX_MAP_INPUTS], Real p, Real q) {
  const Lanes a = x[0], b = x[1], c = x[2], d = x[3];
  Lanes y = {0};
  EACH_LANE (l) y[l] = formula(a[l], b[l], c[l], d[l], p, q);
  return y;
}

/* The attributes of a function that calls apply_formula. Jump threading and partial redundancy
 * elimination would split a formula at its constant cases, into branches that do not vectorise. */
#ifdef __clang__
#define INTERLEAVED
#else
#define INTERLEAVED \
  __attribute__((optimize("schedule-insns", "sched-pressure", "no-thread-jumps", "no-tree-pre")))
#endif

#endif
