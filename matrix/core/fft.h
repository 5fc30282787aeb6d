/* The arguments of FFT operations. They have been validated, and `dst` is not empty. */
#ifndef KM_MATRIX_CORE_FFT_H
#define KM_MATRIX_CORE_FFT_H

#include "matrix/core/dense.h"

/* The operands that a backend cannot access in their given layout. */
typedef struct KmFftStaging {
  bool stages_src, stages_dst;
} KmFftStaging;

/* dst and src are real views that alias or are disjoint. The spectrum of a real transform has
 * point_count columns in Kaldi's layout, or point_count + 2 in NumPy's. */
typedef struct KmFftArgs {
  KmDense dst, src;
  int64_t point_count;
  bool real, forward;
  /* A backend may set these flags instead of running the transform. The front end then submits it
   * again, with `staging` null and each flagged operand replaced by a packed temporary, which the
   * backend may overwrite. A staged spectrum has NumPy's layout. */
  KmFftStaging *staging;
} KmFftArgs;

typedef struct KmDctMatrixArgs {
  KmDense dst;
} KmDctMatrixArgs;

#define KM_FFT_OPERATIONS(X)           \
  X(fft, KmFftArgs, KM_COMPUTE_DTYPES) \
  X(dct_matrix, KmDctMatrixArgs, KM_COMPUTE_DTYPES)

#endif
