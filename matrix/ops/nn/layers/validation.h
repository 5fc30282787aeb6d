/* The argument checks that the layers share. */
#ifndef KM_MATRIX_OPS_NN_LAYERS_VALIDATION_H
#define KM_MATRIX_OPS_NN_LAYERS_VALIDATION_H

#include <math.h>

#include "matrix/core/operation.h"

#define KM_ABSENT_OPERAND ((KmDense){.memory.role = KM_NULL})

static inline bool km_is_present(const KmDense *d) { return d->memory.role != KM_NULL; }

/* d is live, and has this shape and the device and the compute dtype of `reference`, which has been
 * checked. */
static inline KmStatus km_check_layer_operand(const KmDense *reference, const KmDense *d,
                                              int64_t rows, int64_t cols) {
  KM_TRY(km_check_any_real_operand(d));
  if (km_get_compute_dtype(d->dtype) != km_get_compute_dtype(reference->dtype))
    KM_TRY(km_check_same_dtype(reference, d));
  KM_TRY(km_check_same_device(reference, d));
  return km_check_shape(d, rows, cols);
}

static inline KmStatus km_check_optional_operand(const KmDense *reference, const KmDense *d,
                                                 int64_t rows, int64_t cols) {
  return km_is_present(d) ? km_check_layer_operand(reference, d, rows, cols) : KM_OK;
}

/* Each of the first output_count operands is disjoint from all later ones. */
static inline KmStatus km_check_disjoint_outputs(const KmDense *const *operands, int output_count,
                                                 int operand_count) {
  for (int i = 0; i < output_count; i++) {
    for (int j = i + 1; operands[i]->data && j < operand_count; j++) {
      if (operands[j]->data) KM_TRY(km_check_disjoint(operands[i], operands[j]));
    }
  }
  return KM_OK;
}

#define KM_CHECK_DISJOINT_OUTPUTS(output_count, ...)                          \
  km_check_disjoint_outputs((const KmDense *[]){__VA_ARGS__}, (output_count), \
                            sizeof((const KmDense *[]){__VA_ARGS__}) / sizeof(KmDense *))

static inline KmStatus km_check_epsilon(double epsilon) {
  if (epsilon >= 0 && isfinite((float)epsilon)) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "epsilon is %g; expected a finite float >= 0", epsilon);
}

#endif
