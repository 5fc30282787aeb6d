/* Detects the optional instructions of the tiled kernel. */
#include "matrix/cpu/gemm/layer.h"

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

KmGemmExtensions km_get_gemm_extensions(void) {
#ifdef __x86_64__
  if (km_isa == KM_ISA_AVX2) return (KmGemmExtensions){__builtin_cpu_supports("avxvnni")};
  /* Intel's bf16 dot product has half the throughput of its multiply-add, and gains nothing. */
  if (km_isa == KM_ISA_AVX512) {
    return (KmGemmExtensions){__builtin_cpu_supports("avx512vnni"),
                              __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd")};
  }
#endif
#ifdef __aarch64__
  return (KmGemmExtensions){getauxval(AT_HWCAP) & HWCAP_ASIMDDP,
                            getauxval(AT_HWCAP2) & HWCAP2_BF16};
#else
  return (KmGemmExtensions){};
#endif
}
