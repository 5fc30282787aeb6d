/* Selects the attention kernel for the number of queries and the instruction set. */
#include "matrix/cpu/backend.h"
#include "matrix/cpu/variants.h"

typedef KmStatus AttentionKernel(const KmAttentionArgs *args);
typedef KmStatus RotaryKernel(const KmRotaryArgs *args);

/* All accepted dtypes compute in float32, so the kernels have no other variants. */
#define DECLARE_VARIANTS(Type, name)                  \
  extern Type KM_EACH_ISA(KM_VARIANT_NAME, name, 32); \
  static typeof(Type) *const name##_variants[] = {KM_EACH_ISA(KM_VARIANT_ADDRESS, name, 32)}

DECLARE_VARIANTS(AttentionKernel, km_attend_few_queries);
DECLARE_VARIANTS(AttentionKernel, km_attend_panels);
DECLARE_VARIANTS(RotaryKernel, km_rotate_rows);

KmStatus km_cpu_run_attention(const KmAttentionArgs *args) {
  if (km_has_cache(args)) {
    const KmCacheArgs append = km_make_append_args(args);
    KM_TRY(km_cpu_run_cache(&append));
  }
  /* A panel has one query in each SIMD lane, and reads the keys one head at a time. */
  constexpr int MIN_PANEL_QUERIES = 8;
  return (args->segments.max_length < MIN_PANEL_QUERIES ? km_attend_few_queries_variants
                                                        : km_attend_panels_variants)[km_isa](args);
}

KmStatus km_cpu_run_rotary(const KmRotaryArgs *args) {
  return km_rotate_rows_variants[km_isa](args);
}
