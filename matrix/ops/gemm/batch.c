/* A batch of products. All are validated before any runs, and consecutive ones with the same layout
 * are submitted as one operation. */
#include <stdlib.h>

#include "matrix/ops/gemm/affine.h"
#include "matrix/ops/gemm/gemm.h"

typedef struct Output {
  uintptr_t start;
  uintptr_t max_end; /* the maximum end address of this output and of those that start before it */
  const KmDense *dst;
} Output;

static int compare_starts(const void *left, const void *right) {
  const uintptr_t a = ((const Output *)left)->start, b = ((const Output *)right)->start;
  return (a > b) - (a < b);
}

/* Compares d with only those of the sorted outputs whose address ranges can intersect its own. */
static KmStatus check_disjoint_from_outputs(const Output *outputs, int64_t count,
                                            const KmDense *d) {
  const uintptr_t start = (uintptr_t)d->data, end = start + (uintptr_t)km_get_span_bytes(d);
  int64_t low = 0, high = count;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (outputs[middle].max_end <= start) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  for (int64_t i = low; i < count && outputs[i].start < end; i++) {
    KM_TRY(km_check_disjoint(outputs[i].dst, d));
  }
  return KM_OK;
}

static KmStatus check_overlaps(const KmGemm *gemms, int64_t count, Output *outputs) {
  for (int64_t i = 0; i < count; i++) {
    outputs[i] = (Output){(uintptr_t)gemms[i].dst.data, 0, &gemms[i].dst};
  }
  qsort(outputs, (size_t)count, sizeof *outputs, compare_starts);
  uintptr_t max_end = 0;
  for (int64_t i = 0; i < count; i++) {
    KM_TRY(check_disjoint_from_outputs(outputs, i, outputs[i].dst));
    const uintptr_t end = outputs[i].start + (uintptr_t)km_get_span_bytes(outputs[i].dst);
    outputs[i].max_end = max_end = end > max_end ? end : max_end;
  }
  for (int64_t i = 0; i < count; i++) {
    KM_TRY(check_disjoint_from_outputs(outputs, count, &gemms[i].a));
    KM_TRY(check_disjoint_from_outputs(outputs, count, &gemms[i].b));
  }
  return KM_OK;
}

static bool has_same_layout(const KmDense *a, const KmDense *b) {
  return a->rows == b->rows && a->cols == b->cols &&
         km_get_leading_dimension(a) == km_get_leading_dimension(b) && a->dtype == b->dtype &&
         km_get_device_id(a) == km_get_device_id(b);
}

static bool can_batch_together(const KmGemm *x, const KmGemm *y) {
  return has_same_layout(&x->dst, &y->dst) && has_same_layout(&x->a, &y->a) &&
         has_same_layout(&x->b, &y->b);
}

static KmStatus submit_group(const KmGemm *gemms, int64_t count, KmOperand *operands) {
  for (int64_t i = 0; i < count; i++) {
    operands[3 * i] = (KmOperand){&gemms[i].dst, km_get_gemm_dst_use(gemms)};
    operands[3 * i + 1] = (KmOperand){&gemms[i].a, KM_READS};
    operands[3 * i + 2] = (KmOperand){&gemms[i].b, KM_READS};
  }
  KmGemmDecomposition decomposition = KM_DECOMPOSE_NONE;
  KM_TRY(km_submit_operation(&(KmOperation){KM_OPERATION_gemm, km_get_device_id(&gemms->dst),
                                            &(KmGemmArgs){gemms, count, &decomposition}, operands,
                                            (int)(3 * count)}));
  for (int64_t i = 0; decomposition != KM_DECOMPOSE_NONE && i < count; i++)
    KM_TRY(km_run_gemm(&gemms[i]));
  return KM_OK;
}

KmStatus km_run_gemm_args(const KmGemmArgs *args) {
  const KmGemm *gemm = args->gemms;
  if (gemm->tap_count) return km_run_layer(gemm);
  if (km_is_complex(gemm->dst.dtype)) {
    return km_add_complex_mat_mat(&gemm->dst, __builtin_complex(gemm->alpha, gemm->alpha_imag),
                                  &gemm->a, gemm->trans_a, &gemm->b, gemm->trans_b,
                                  __builtin_complex(gemm->beta, gemm->beta_imag));
  }
  if (args->count == 1) return km_run_gemm(gemm);
  KmOperand *operands = malloc((size_t)args->count * 3 * sizeof *operands);
  if (!operands) {
    return KM_FAIL(KM_ERR_MEMORY, "out of host memory for the operands of %" PRId64 " products",
                   args->count);
  }
  const KmStatus status = submit_group(gemm, args->count, operands);
  free(operands);
  return status;
}

static KmStatus check_and_run_batch(const KmGemm *gemms, int64_t count, Output *outputs,
                                    KmOperand *operands) {
  for (int64_t i = 0; i < count; i++) {
    const KmStatus status = km_check_mixed_gemm(&gemms[i]);
    if (status != KM_OK) {
      km_add_error_context("product %" PRId64, i);
      return status;
    }
  }
  KM_TRY(check_overlaps(gemms, count, outputs));
  for (int64_t i = 0, group_size; i < count; i += group_size) {
    const KmGemm *first = &gemms[i];
    group_size = 1;
    if (km_can_submit_gemm(first)) {
      const int64_t max_size = km_min(count - i, INT_MAX / 3);
      while (group_size < max_size && can_batch_together(first, first + group_size)) group_size++;
    }
    KM_TRY(group_size == 1 ? km_run_gemm(first) : submit_group(first, group_size, operands));
  }
  return KM_OK;
}

KmStatus km_run_gemm_batch(void (*get_gemm)(KmGemm *gemm, const void *context, int64_t i),
                           const void *context, int64_t count) {
  if (count < 0 || count > INT32_MAX) {
    return KM_FAIL(KM_ERR_SHAPE, "count is %" PRId64 "; expected 0 to %d", count, INT32_MAX);
  }
  if (count == 0) return KM_OK;
  KmGemm *gemms = malloc((size_t)count * (sizeof(KmGemm) + sizeof(Output) + 3 * sizeof(KmOperand)));
  if (!gemms)
    return KM_FAIL(KM_ERR_MEMORY, "out of host memory for the descriptors of %" PRId64 " products",
                   count);
  for (int64_t i = 0; i < count; i++) get_gemm(&gemms[i], context, i);
  Output *outputs = (Output *)(gemms + count);
  const KmStatus status =
      check_and_run_batch(gemms, count, outputs, (KmOperand *)(outputs + count));
  free(gemms);
  return status;
}
