/* The front end of <kmat/gather.h>. Each function checks its own arguments. */
#ifndef KM_MATRIX_OPS_INDEX_GATHER_H
#define KM_MATRIX_OPS_INDEX_GATHER_H

#include <kmat/gather.h>

#include "matrix/core/index.h"
#include "matrix/core/map.h"
#include "matrix/ops/storage.h"

/* Rows and columns. */

/* dst = op(the rows or columns of src that `access` selects, dst), where op is copy, mul, or axpby
 * with factors alpha and 1. */
KmStatus km_run_gather(KmMapOp op, const KmDense *dst, double alpha, const KmDense *src,
                       KmAccess access, const KmDense *indexes);
KmStatus km_splice_rows(const KmDense *dst, const KmDense *src, const KmDense *offsets);
KmStatus km_copy_clamped_rows(const KmDense *dst, const KmDense *src, int64_t start, int64_t end,
                              int64_t low, int64_t high);
KmStatus km_scatter_rows(const KmDense *dst, bool add, double alpha, const KmDense *src,
                         const KmDense *indexes);
KmStatus km_sum_ranges(KmRangeSumKind kind, const KmDense *dst, const KmDense *src,
                       const KmDense *ranges);

/* Blocks. */

KmStatus km_add_blocks(const KmDense *dst, double alpha, const KmDense *a, KmTrans trans);

/* Single elements. */

KmStatus km_add_element_list(const KmDense *dst, double alpha, const KmElement *elements,
                             int64_t count);
KmStatus km_add_at_pairs(const KmDense *dst, double alpha, const KmDense *pairs,
                         const KmDense *values);
KmStatus km_add_in_rows(const KmDense *dst, double alpha, const KmDense *indexes);
KmStatus km_look_up_elements(const KmDense *dst, const KmDense *m, KmIndexKind kind,
                             const KmDense *indexes);
KmStatus km_look_up_in_rows(const KmDense *dst, const KmDense *m, KmTrans trans,
                            const KmDense *indexes);
KmStatus km_diff_xent(const KmDense *probs, const KmDense *targets, KmDense *log_post);
KmStatus km_compute_objf_and_deriv(const KmDense *deriv, const KmElement *labels, int64_t count,
                                   const KmDense *probs, double *objf, double *total_weight);

#endif
