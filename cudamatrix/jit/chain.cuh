/* What the body of a chain calls: the map's formulas, and the rounding between its steps. KM_BITS
 * is defined. */
#include "matrix/formulas/map.h"

/* Returns x. `zero` is 0, but the compiler does not know that, or that it is equal in two steps. It
 * therefore shares no subexpression between steps and contracts no operations across them, either
 * of which would change how a step rounds. */
KM_FORMULA Real isolate(Real x, int64_t zero) {
  return real_from_bits(real_bits(x) ^ (RealBits)zero);
}

KM_FORMULA Real round_to_real(Real x) { return x; }

KM_FORMULA float round_to_f16(float x) {
  asm("{ .reg .b16 h; cvt.rn.f16.f32 h, %0; cvt.f32.f16 %0, h; }" : "+f"(x));
  return x;
}

KM_FORMULA float round_to_bf16(float x) {
  uint32_t bits = __float_as_uint(x);
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(bits) : "f"(x));
#else
  bits = isnan(x) ? 0x7fff0000 : (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
#endif
  return __uint_as_float(bits);
}
