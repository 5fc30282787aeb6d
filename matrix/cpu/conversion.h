/* Converts runs of elements between a storage-only dtype and its compute dtype, for the code that
 * is not compiled once for each instruction set. */
#ifndef KM_MATRIX_CPU_CONVERSION_H
#define KM_MATRIX_CPU_CONVERSION_H

#include "matrix/cpu/variants.h"

/* `dtype` is the storage-only dtype. */
typedef void KmConversionFn(void *dst, const void *src, KmDtype dtype, int64_t count);

typedef struct KmConversions {
  KmConversionFn *decode_elements, *encode_elements;
} KmConversions;

#endif
