#include "matrix/cpu/nn/layers/spans.h"

#include "matrix/formulas/convert.h"

alignas(64) const Real VARIANT(km_span_zeros)[SPAN_SIZE] = {0};
alignas(64) const Real VARIANT(km_span_ones)[SPAN_SIZE] = {[0 ... SPAN_SIZE - 1] = 1};

void VARIANT(km_decode_span)(Real *dst, const KmDense *src, int64_t r, int64_t c, int64_t count) {
  km_load_elements(dst, src->data, KM_BITS == 64 ? KM_F64 : src->dtype, r * src->stride + c, count);
}

void VARIANT(km_encode_span)(const KmDense *dst, int64_t r, int64_t c, const Real *src,
                             int64_t count) {
  km_store_elements(dst->data, KM_BITS == 64 ? KM_F64 : dst->dtype, r * dst->stride + c, src,
                    count);
}
