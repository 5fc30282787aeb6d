/* Selects the instruction set and the vectorization of a CPU FFT. */
#include "matrix/cpu/backend.h"
#include "matrix/cpu/variants.h"

typedef KmStatus FftFn(const KmFftArgs *args, bool splits_row);
KM_DECLARE_CPU_VARIANTS(FftFn, km_cpu_fft);

/* Each SIMD lane processes its own row, or else one row is split across the lanes. Splitting suits
 * few rows and long rows, but needs a length that is a multiple of the lane count. */
KmStatus km_cpu_run_fft(const KmFftArgs *args) {
  constexpr int MAX_UNSPLIT_LENGTH = 1024;
  const KmDtype dtype = args->dst.dtype;
  const int64_t rows = args->dst.rows,
                complex_count = args->real ? args->point_count / 2 : args->point_count;
  for (int isa = km_isa;; isa--) {
    const int64_t lanes = (int64_t)(16 >> __builtin_ctzll(km_dtype_size(dtype))) << isa;
    const bool has_few_rows = 2 * rows <= lanes;
    const bool splits_row = (has_few_rows || complex_count > MAX_UNSPLIT_LENGTH) &&
                            !(complex_count & (lanes - 1)) && complex_count >= lanes * lanes;
    if (splits_row || !has_few_rows || isa == KM_ISA_BASELINE)
      return km_cpu_fft_variants[dtype][isa](args, splits_row);
  }
}
