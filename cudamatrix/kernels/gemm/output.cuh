/* Element access and the epilogue for a KmGemmOutput, whose dtypes are known only at run time. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_OUTPUT_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_OUTPUT_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "base/half.h"
#include "cudamatrix/kernels/gemm/output.h"
#include "matrix/formulas/epilogue.h"

/* The number of consecutive elements that a thread loads or stores at once. */
constexpr int VECTOR_SIZE = 8;

KM_FORMULA char *get_address(const KmGemmOperand &operand, int64_t row, int64_t col) {
  return (char *)operand.data + ((row * operand.stride + col) << (operand.dtype == KM_F32 ? 2 : 1));
}

/* An element that is being loaded. The thread does not wait for it until it calls decode. */
struct PendingElement {
  uint16_t first = 0, second = 0;

  PendingElement() = default;
  __device__ PendingElement(const KmGemmOperand &operand, int64_t row, int64_t col) {
    if (!operand.data) return;
    const uint16_t *halves = (const uint16_t *)get_address(operand, row, col);
    first = halves[0], second = halves[operand.dtype == KM_F32];
  }

  __device__ float decode(const KmGemmOperand &operand, float default_value) const {
    uint16_t low = first, high = second;
    asm volatile("" : "+h"(low), "+h"(high)); /* keeps the decoding from moving up to the loads */
    const float value =
        operand.dtype == KM_F16
            ? km_decode_f16(low)
            : km_make_float((uint32_t)high << 16 | (operand.dtype == KM_F32 ? low : 0));
    return operand.data ? value : default_value;
  }
};

KM_FORMULA float load_element(const KmGemmOperand &operand, int64_t row, int64_t col) {
  return PendingElement(operand, row, col).decode(operand, 0);
}

/* `dtype` is KM_F16 or KM_BF16. `low` has the lower address. */
KM_FORMULA uint32_t encode_pair(float low, float high, KmDtype dtype) {
  uint32_t bits;
  if (dtype == KM_F16) {
    const __half2 pair = __floats2half2_rn(low, high);
    __builtin_memcpy(&bits, &pair, sizeof bits);
  } else {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    __builtin_memcpy(&bits, &pair, sizeof bits);
  }
  return bits;
}

KM_FORMULA void store_element(const KmGemmOperand &operand, int64_t row, int64_t col, float value) {
  char *address = get_address(operand, row, col);
  if (operand.dtype == KM_F32) {
    *(float *)address = value;
  } else {
    *(uint16_t *)address = (uint16_t)encode_pair(value, 0, operand.dtype);
  }
}

template <KmDtype DTYPE>
KM_FORMULA void decode_vector(float *values, uint4 bits) {
  const uint32_t words[] = {bits.x, bits.y, bits.z, bits.w};
#pragma unroll
  for (int i = 0; i < VECTOR_SIZE; i++)
    values[i] = km_decode_half((uint16_t)(words[i / 2] >> i % 2 * 16), DTYPE);
}

template <KmDtype DTYPE>
KM_FORMULA uint4 encode_vector(const float *v) {
  return {encode_pair(v[0], v[1], DTYPE), encode_pair(v[2], v[3], DTYPE),
          encode_pair(v[4], v[5], DTYPE), encode_pair(v[6], v[7], DTYPE)};
}

/* Loads VECTOR_SIZE elements from an address that is a multiple of 16 bytes. */
KM_FORMULA void load_vector(float *values, const void *address, KmDtype dtype) {
  if (dtype == KM_F16) return decode_vector<KM_F16>(values, *(const uint4 *)address);
  if (dtype == KM_BF16) return decode_vector<KM_BF16>(values, *(const uint4 *)address);
#pragma unroll
  for (int i = 0; i < VECTOR_SIZE; i += 4) {
    const float4 v = ((const float4 *)address)[i / 4];
    values[i] = v.x, values[i + 1] = v.y, values[i + 2] = v.z, values[i + 3] = v.w;
  }
}

KM_FORMULA void store_vector(void *address, KmDtype dtype, const float *v) {
  if (dtype == KM_F16) {
    *(uint4 *)address = encode_vector<KM_F16>(v);
  } else if (dtype == KM_BF16) {
    *(uint4 *)address = encode_vector<KM_BF16>(v);
  } else {
    ((float4 *)address)[0] = {v[0], v[1], v[2], v[3]};
    ((float4 *)address)[1] = {v[4], v[5], v[6], v[7]};
  }
}

/* The same from column `col` of an aligned vector that may be omitted. */
KM_FORMULA void load_optional_vector(float (&values)[VECTOR_SIZE], const KmGemmOperand &operand,
                                     int col, float default_value) {
#pragma unroll
  for (float &x : values) x = default_value;
  if (operand.data) load_vector(values, get_address(operand, 0, col), operand.dtype);
}

/* sum / norm.count. The correction keeps the mean of a constant row exact. */
KM_FORMULA float divide_by_count(float sum, const KmNormParams &norm) {
  const float quotient = sum * norm.inverse_count;
  return fabsf(sum) <= FLT_MAX
             ? fmaf(fmaf(-quotient, norm.count, sum), norm.inverse_count, quotient)
             : sum;
}

/* load_vector if is_vector. Otherwise loads the first `count` of the VECTOR_SIZE elements singly,
 * and sets the others to 0. */
KM_FORMULA void load_elements(float *values, const void *address, KmDtype dtype, int count,
                              bool is_vector) {
  if (is_vector) return load_vector(values, address, dtype);
  uint32_t words[VECTOR_SIZE / 2] = {};
#pragma unroll
  for (int i = 0; i < VECTOR_SIZE; i++) {
    values[i] = dtype == KM_F32 && i < count ? ((const float *)address)[i] : 0;
    if (dtype != KM_F32 && i < count)
      words[i / 2] |= (uint32_t)((const uint16_t *)address)[i] << i % 2 * 16;
  }
  const uint4 bits = {words[0], words[1], words[2], words[3]};
  if (dtype != KM_F32) load_vector(values, &bits, dtype == KM_F16 ? KM_F16 : KM_BF16);
}

/* store_vector if is_vector. Otherwise stores the first `count` of the elements singly. */
KM_FORMULA void store_elements(void *address, KmDtype dtype, const float *values, int count,
                               bool is_vector) {
  if (is_vector) return store_vector(address, dtype, values);
  const uint4 bits =
      dtype == KM_F16 ? encode_vector<KM_F16>(values) : encode_vector<KM_BF16>(values);
  const uint32_t words[] = {bits.x, bits.y, bits.z, bits.w};
#pragma unroll
  for (int i = 0; i < VECTOR_SIZE; i++) {
    if (dtype == KM_F32 && i < count) ((float *)address)[i] = values[i];
    if (dtype != KM_F32 && i < count)
      ((uint16_t *)address)[i] = (uint16_t)(words[i / 2] >> i % 2 * 16);
  }
}

/* Branches once for all the values. */
template <int COUNT>
KM_FORMULA void apply_activation(KmActivation activation, float (&values)[COUNT]) {
  switch (activation) {
#define X(enumerator, formula)                                                          \
  case enumerator:                                                                      \
    _Pragma("unroll") for (float &x : values) x = km_apply_activation((enumerator), x); \
    break;
    KM_ACTIVATIONS(X)
#undef X
    default: break;
  }
}

/* The epilogue's operands for one column. */
struct alignas(16) ColumnParams {
  float multiplier, bias, scale, shift;
};

struct PendingColumn {
  PendingElement bias, scale, shift;
  float column_scale;

  PendingColumn() = default;
  __device__ PendingColumn(const KmGemmOutput &out, int col)
      : bias(out.bias, 0, col),
        scale(out.scale, 0, col),
        shift(out.shift, 0, col),
        column_scale(out.column_scales ? out.column_scales[col] : 1) {}

  __device__ ColumnParams decode(const KmGemmOutput &out) const {
    return {out.alpha * column_scale, bias.decode(out.bias, 0), scale.decode(out.scale, 1),
            shift.decode(out.shift, 0)};
  }
};

/* The complete epilogue, for one sum. */
KM_FORMULA void store_result(const KmGemmOutput &out, int row, int col, float sum,
                             ColumnParams params, float residual) {
  float x = sum * params.multiplier + params.bias;
  if (out.activation) x = km_apply_activation(out.activation, x);
  store_element(
      out.dst, row, col,
      km_apply_post_activation(x, params.scale, params.shift, out.residual_scale, residual));
  if (out.activated.data) store_element(out.activated, row, col, x);
}

#endif
