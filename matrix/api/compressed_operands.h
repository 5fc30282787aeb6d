/* Conversions between KmCompressedMatrix and KmCompressed. */
#ifndef KM_MATRIX_API_COMPRESSED_OPERANDS_H
#define KM_MATRIX_API_COMPRESSED_OPERANDS_H

#include <kmat/compressed.h>

#include "matrix/ops/codec/codec.h"

#define COMPRESSED_FIELDS(c) \
  (c)->data, (c)->rows, (c)->cols, (c)->codec, (c)->min, (c)->range, (c)->memory

static inline KmCompressed from_compressed(const KmCompressedMatrix *c) {
  return c ? (KmCompressed){COMPRESSED_FIELDS(c)} : (KmCompressed){.memory.role = KM_NULL};
}

#define AS_COMPRESSED(c) KM_REF(from_compressed(c))

/* Sets *c = *updated unless c is null, and returns `status`. */
static inline KmStatus store_compressed(KmCompressedMatrix *c, const KmCompressed *updated,
                                        KmStatus status) {
  if (c) *c = (KmCompressedMatrix){COMPRESSED_FIELDS(updated)};
  return status;
}

#endif
