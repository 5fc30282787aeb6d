/* The formulas of a KmEpilogue. */
#ifndef KM_MATRIX_FORMULAS_EPILOGUE_H
#define KM_MATRIX_FORMULAS_EPILOGUE_H

#include "matrix/core/gemm.h"
#include "matrix/formulas/convert.h"
#include "matrix/formulas/map.h"

KM_FORMULA Real km_apply_activation(KmActivation activation, Real x) {
  switch (activation) {
#define X(enumerator, formula) \
  case enumerator: return map_##formula(x, 0, 0, 0, 0, 0);
    KM_ACTIVATIONS(X)
#undef X
    default: return x;
  }
}

KM_FORMULA Real km_apply_post_activation(Real x, Real scale, Real shift, Real residual_scale,
                                         Real residual) {
  return (x * scale + shift) + residual_scale * residual;
}

KM_FORMULA Real km_load_optional(const void *vector, int64_t i, Real default_value) {
  return vector ? ((const Real *)vector)[i] : default_value;
}

/* The same for an operand of any real dtype. */
KM_FORMULA Real km_load_mixed_optional(const void *vector, uint8_t dtype, int64_t i,
                                       Real default_value) {
  return vector ? km_load_element(vector, (KmDtype)dtype, i) : default_value;
}

/* The complete epilogue, for one sum in column c, if no operand has a 16-bit dtype. */
KM_FORMULA Real km_apply_epilogue(const KmEpilogueParams *epilogue, int64_t c, Real sum,
                                  Real residual) {
  const Real x =
      km_apply_activation(epilogue->activation, sum + km_load_optional(epilogue->bias, c, 0));
  return km_apply_post_activation(x, km_load_optional(epilogue->scale, c, 1),
                                  km_load_optional(epilogue->shift, c, 0),
                                  (Real)epilogue->residual_scale, residual);
}

#endif
