/* CPU kernels are compiled once per precision and instruction set. Inside such a file,
 * VARIANT(name) is this copy's name; outside, KM_DECLARE_CPU_VARIANTS declares all copies for
 * KM_CPU_VARIANT. */
#ifndef KM_MATRIX_CPU_VARIANTS_H
#define KM_MATRIX_CPU_VARIANTS_H

#include "base/dtype.h"
#include "base/parallel.h"

#define KM_VARIANT_NAME(name, bits, isa) name##_f##bits##_##isa
#define KM_VARIANT_EXPANDED(name, bits, isa) KM_VARIANT_NAME(name, bits, isa)
#define VARIANT(name) KM_VARIANT_EXPANDED(name, KM_BITS, KM_ISA)

#if defined(__x86_64__) && !defined(KM_NO_AVX)
#define KM_EACH_ISA(X, name, bits) \
  X(name, bits, baseline), X(name, bits, avx2), X(name, bits, avx512)
#else
#define KM_EACH_ISA(X, name, bits) X(name, bits, baseline)
#endif
#define KM_VARIANT_ADDRESS(name, bits, isa) &KM_VARIANT_NAME(name, bits, isa)

/* Type is a function type or a const table of functions. */
#define KM_DECLARE_CPU_VARIANTS(Type, name)                                                   \
  extern Type KM_EACH_ISA(KM_VARIANT_NAME, name, 32), KM_EACH_ISA(KM_VARIANT_NAME, name, 64); \
  static typeof(Type) *const name##_variants[][3] = {                                         \
      [KM_F32] = {KM_EACH_ISA(KM_VARIANT_ADDRESS, name, 32)},                                 \
      [KM_F64] = {KM_EACH_ISA(KM_VARIANT_ADDRESS, name, 64)}}

#define KM_CPU_VARIANT(name, dtype) (name##_variants[km_get_compute_dtype(dtype)][km_isa])

/* Defines `name`, which calls VARIANT(name) for `dtype`, an expression in `args`. */
#define KM_DEFINE_CPU_DISPATCH(name, Args, dtype)                \
  KM_DECLARE_CPU_VARIANTS(typeof(KmStatus(const Args *)), name); \
  KmStatus name(const Args *args) { return KM_CPU_VARIANT(name, dtype)(args); }

#endif
