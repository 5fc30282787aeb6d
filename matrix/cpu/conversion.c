#include "matrix/cpu/conversion.h"

#include "matrix/formulas/convert.h"

static void decode_elements(void *dst, const void *src, KmDtype dtype, int64_t count) {
  km_load_elements(dst, src, dtype, 0, count);
}

static void encode_elements(void *dst, const void *src, KmDtype dtype, int64_t count) {
  km_store_elements(dst, dtype, 0, src, count);
}

const KmConversions VARIANT(km_conversions) = {decode_elements, encode_elements};
