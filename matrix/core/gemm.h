/* The descriptor of a matrix product, and the operations on it. */
#ifndef KM_MATRIX_CORE_GEMM_H
#define KM_MATRIX_CORE_GEMM_H

#include <kmat/affine.h>
#include <limits.h>

#include "matrix/core/dense.h"

/* Every KmActivation except KM_IDENTITY: X(enumerator, formula). The formula is map_FORMULA in
 * formulas/map.h, with one input and zero scalars. */
#define KM_ACTIVATIONS(X) \
  X(KM_RELU, floor)       \
  X(KM_SIGMOID, sigmoid)  \
  X(KM_TANH, tanh)        \
  X(KM_GELU, gelu)        \
  X(KM_SILU, silu)

/* The dtypes that one product may combine. Its sums are then floats. */
constexpr KmDtypeMask KM_MIXED_DTYPES =
    KM_DTYPE_BIT(KM_F32) | KM_DTYPE_BIT(KM_F16) | KM_DTYPE_BIT(KM_BF16);

/* dst = activation(sum + bias) * scale + shift + residual_scale * residual, where bias, scale and
 * shift have one element for each column. A null operand is omitted. */
typedef struct KmEpilogue {
  const KmDense *bias, *scale, *shift, *residual;
  double residual_scale;
  KmActivation activation;
  const KmDense *activated; /* receives activation(sum + bias); has the shape and dtype of dst */
} KmEpilogue;

/* A layer norm or an RMS norm of each row of a layer's a, as in <kmat/norm.h>. gain and bias have
 * a.cols elements, or are null. The normalized row may be rounded to the dtype of a. */
typedef struct KmInputNorm {
  const KmDense *gain, *bias;
  double epsilon;
  bool is_rms;
} KmInputNorm;

/* dst = alpha * op(a) op(b) + beta * dst. Either all operands have one dtype, or each has any of
 * KM_MIXED_DTYPES, those of the epilogue included. Float inputs are not rounded to 16 bits, and dst
 * is rounded once. Only the a of a layer may have a stride that is less than its column count. */
typedef struct KmGemm {
  KmDense dst, a, b;
  KmTrans trans_a, trans_b;
  double alpha, beta;
  bool lower; /* op(b) is op(a)^T, and the elements of dst above its diagonal are not accessed */

  /* If tap_count > 0, this is an affine layer. Row i of dst is the epilogue of alpha times the sum
   * over t of (row i * row_step + tap_offsets[t] of a) op(km_get_tap_weights(t)). Then trans_a and
   * beta are 0, row_step is at least 1 and epilogue is not null. Otherwise the fields from here to
   * packed_b are zero. */
  bool is_zero_padded; /* those rows of a need not exist, and a missing row contributes nothing */
  bool is_prepared;    /* b is a KmWeights, which no operation after pack_weights writes */
  bool is_quantized;   /* packed_b holds b in int8, as formulas/quantize.h defines */
  int block_size;      /* as in km_weights_prepare_quantized */
  int tap_count, row_step;
  const int64_t *tap_offsets;
  /* If not null, b is the weights of one tap, and those of tap t are b_offsets[t] elements later.
   */
  const int64_t *b_offsets;
  const KmInputNorm *input_norm; /* may be null */
  const KmEpilogue *epilogue;
  /* The result of pack_weights on b, or null. If the backend did not ask for an unpacked copy,
   * b.data is null, b has only its shape and dtype, and the only decomposition is
   * KM_DECOMPOSE_NORM. */
  const KmDense *packed_b;

  double alpha_imag, beta_imag; /* for a complex dst */
} KmGemm;

/* A backend's request that the front end replace a product by simpler operations. */
typedef enum KmGemmDecomposition : uint8_t {
  KM_DECOMPOSE_NONE,  /* the backend has computed dst */
  KM_DECOMPOSE_TAPS,  /* one product for each tap, into float or double sums; then the epilogue */
  KM_DECOMPOSE_NORM,  /* input_norm into a temporary, then the layer without it */
  KM_DECOMPOSE_WIDEN, /* a mixed product or layer on float copies of its 16-bit a, b and dst */
  KM_DECOMPOSE_REAL,  /* a complex product as one real product */
  KM_DECOMPOSE_CONJUGATE, /* a^H x as (x^H a)^H */
} KmGemmDecomposition;

/* No operand is empty, and alpha is not 0. A real product without taps satisfies km_fits_blas, and
 * only such products may have count > 1. They are decomposed only if km_is_mixed_gemm, in which
 * case `lower` is false. */
typedef struct KmGemmArgs {
  const KmGemm *gemms; /* `count` products that differ only in their addresses */
  int64_t count;
  KmGemmDecomposition *decomposition; /* set only by a backend that leaves dst unchanged */
} KmGemmArgs;

/* Returns a copy of `args` and of everything that it points to, in one allocation that the caller
 * passes to free(), or null if memory is insufficient. The copy can be run any number of times. Its
 * `decomposition` is never null. */
KmGemmArgs *km_clone_gemm_args(const KmGemmArgs *args);

/* dst = the epilogue of `sums`, which has the compute dtype of dst and may alias it. */
typedef struct KmEpilogueArgs {
  const KmDense *dst, *sums;
  const KmEpilogue *epilogue;
} KmEpilogueArgs;

/* get_packed_shape sets packed->rows and packed->cols, in elements of the compute dtype of
 * `weights`, unless no kernel would use packed weights. It clears *needs_unpacked if its kernels
 * need no row-major copy, as it must if is_quantized. pack_weights fills `packed` once it has been
 * allocated, and is submitted even if it is empty. The layout is private to the backend. */
typedef struct KmPackWeightsArgs {
  KmDense *packed;
  const KmDense *weights;
  int tap_count;
  bool is_quantized;
  int block_size;
  bool *needs_unpacked;
} KmPackWeightsArgs;

#define KM_GEMM_OPERATIONS(X)                             \
  X(gemm, KmGemmArgs, KM_REAL_DTYPES | KM_COMPLEX_DTYPES) \
  X(epilogue, KmEpilogueArgs, KM_REAL_DTYPES)             \
  X(get_packed_shape, KmPackWeightsArgs, KM_REAL_DTYPES)  \
  X(pack_weights, KmPackWeightsArgs, KM_REAL_DTYPES)

static inline bool km_has_16_bit_dtype(const KmDense *d) {
  return d && (d->dtype == KM_F16 || d->dtype == KM_BF16);
}

/* Whether dst, a or b has a 16-bit dtype. */
static inline bool km_is_mixed_gemm(const KmGemm *gemm) {
  return km_has_16_bit_dtype(&gemm->dst) || km_has_16_bit_dtype(&gemm->a) ||
         km_has_16_bit_dtype(&gemm->b);
}

static inline bool km_is_mixed_epilogue(const KmEpilogue *e) {
  return km_has_16_bit_dtype(e->bias) || km_has_16_bit_dtype(e->scale) ||
         km_has_16_bit_dtype(e->shift) || km_has_16_bit_dtype(e->residual);
}

/* Whether a layer has the form of km_matrix_affine with consecutive rows. A kernel must decline any
 * other layer whose fields it does not implement. */
static inline bool km_is_basic_layer(const KmGemm *gemm) {
  return gemm->trans_b && gemm->alpha == 1 && gemm->row_step == 1 && !gemm->is_zero_padded &&
         !gemm->b_offsets && !gemm->input_norm && !gemm->epilogue->activated;
}

/* The inner dimension, k, of one tap. */
static inline int64_t km_get_gemm_k(const KmGemm *gemm) {
  return km_get_op_cols(&gemm->a, gemm->trans_a);
}

/* The stride of a single row is arbitrary, and BLAS rejects one that is less than cols. */
static inline int64_t km_get_leading_dimension(const KmDense *m) {
  return m->rows > 1 ? m->stride : m->cols;
}

static inline int64_t km_get_max_blas_size(const KmDense *m) {
  return km_max(m->rows, km_get_leading_dimension(m));
}

/* Whether every size and leading dimension fits an int. */
static inline bool km_fits_blas(const KmGemm *gemm) {
  return (km_get_max_blas_size(&gemm->dst) | km_get_max_blas_size(&gemm->a) |
          km_get_max_blas_size(&gemm->b)) <= INT_MAX;
}

/* A submatrix of op(d), not transposed itself. */
static inline KmDense km_make_op_submatrix(const KmDense *d, KmTrans trans, int64_t r, int64_t rows,
                                           int64_t c, int64_t cols) {
  return trans ? km_make_submatrix(d, c, cols, r, rows) : km_make_submatrix(d, r, rows, c, cols);
}

/* The submatrix of a layer's b that multiplies one tap, not transposed itself. b.data is not null.
 */
static inline KmDense km_get_tap_weights(const KmGemm *gemm, int tap) {
  const int64_t k = gemm->a.cols;
  KmDense w = km_make_op_submatrix(&gemm->b, gemm->trans_b, gemm->b_offsets ? 0 : tap * k, k, 0,
                                   gemm->dst.cols);
  if (gemm->b_offsets) w.data = km_get_element_address(&w, 0, gemm->b_offsets[tap]);
  return w;
}

/* The product for rows [i, i + m) and columns [j, j + n) of dst, over [l, l + k) of the inner
 * dimension. It accumulates into dst if l > 0. `gemm` has no taps. */
static inline KmGemm km_slice_gemm(const KmGemm *gemm, int64_t i, int64_t m, int64_t j, int64_t n,
                                   int64_t l, int64_t k) {
  KmGemm slice = *gemm;
  slice.dst = km_make_submatrix(&gemm->dst, i, m, j, n);
  slice.a = km_make_op_submatrix(&gemm->a, gemm->trans_a, i, m, l, k);
  slice.b = km_make_op_submatrix(&gemm->b, gemm->trans_b, l, k, j, n);
  slice.lower = gemm->lower && i == j;
  if (l > 0) slice.beta = 1, slice.beta_imag = 0;
  return slice;
}

/* A KmEpilogue with addresses in place of views, which is small enough for a kernel parameter. */
typedef struct KmEpilogueParams {
  const void *bias, *scale, *shift, *residual;
  int64_t residual_stride;
  double residual_scale;
  KmActivation activation;
  uint8_t bias_dtype, scale_dtype, shift_dtype, residual_dtype; /* KmDtype values */
} KmEpilogueParams;

static inline uint8_t km_get_optional_dtype(const KmDense *d) {
  return (uint8_t)(d ? d->dtype : KM_F32);
}

/* The result omits e->activated. */
static inline KmEpilogueParams km_make_epilogue_params(const KmEpilogue *e) {
  return (KmEpilogueParams){e->bias ? e->bias->data : nullptr,
                            e->scale ? e->scale->data : nullptr,
                            e->shift ? e->shift->data : nullptr,
                            e->residual ? e->residual->data : nullptr,
                            e->residual ? km_get_leading_dimension(e->residual) : 0,
                            e->residual ? e->residual_scale : 0,
                            e->activation,
                            km_get_optional_dtype(e->bias),
                            km_get_optional_dtype(e->scale),
                            km_get_optional_dtype(e->shift),
                            km_get_optional_dtype(e->residual)};
}

static inline bool km_is_identity_epilogue(const KmEpilogue *e) {
  return !(e->bias || e->activation || e->scale || e->shift || e->residual || e->activated);
}

#endif
