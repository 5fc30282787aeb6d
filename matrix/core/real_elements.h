/* Loads and stores single elements of an array whose compute dtype is known only at run time. */
#ifndef KM_MATRIX_CORE_REAL_ELEMENTS_H
#define KM_MATRIX_CORE_REAL_ELEMENTS_H

#include "base/dtype.h"

KM_INLINE double km_load_real(const void *values, KmDtype dtype, int64_t i) {
  switch (dtype) {
    case KM_F32: return ((const float *)values)[i];
    case KM_F64: return ((const double *)values)[i];
    default: __builtin_unreachable();
  }
}

KM_INLINE void km_store_real(void *values, KmDtype dtype, int64_t i, double value) {
  switch (dtype) {
    case KM_F32: ((float *)values)[i] = (float)value; break;
    case KM_F64: ((double *)values)[i] = value; break;
    default: __builtin_unreachable();
  }
}

#endif
