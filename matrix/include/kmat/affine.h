/* A network layer in one call: a matrix product, or the sum of products of a time-delay layer,
 * followed by an element-wise epilogue. */
#ifndef KMAT_AFFINE_H
#define KMAT_AFFINE_H

#include <kmat/types.h>

KM_BEGIN_DECLS

typedef enum KmActivation {
  KM_IDENTITY = 0,
  KM_RELU,
  KM_SIGMOID,
  KM_TANH,
  KM_GELU, /* x * (1 + erf(x / sqrt(2))) / 2 */
  KM_SILU, /* x * sigmoid(x) */
} KmActivation;

typedef enum KmNormKind { KM_NO_NORM = 0, KM_LAYER_NORM, KM_RMS_NORM } KmNormKind;

/* The options of a layer. A zero field omits its stage. */
typedef struct KmAffine {
  /* The input for row t of dst is the concatenation of rows t + offsets[0], t + offsets[1], ... of
   * x, all of which must exist. If offset_count is 0, it is row t, and x has as many rows as dst.
   */
  const int64_t *offsets;
  int offset_count;
  const KmVector *bias;
  KmActivation activation;
  const KmVector *scale, *shift;
  const KmMatrix *residual; /* has dst's shape; not read if residual_scale is 0 */
  double residual_scale;
  /* If this is more than 1, `t` in the row indexes of x becomes t * row_step, as in a strided
   * convolution, and x only needs to contain those rows. */
  int row_step;
  /* Before the product, each row of x is normalized as in <kmat/norm.h>, and may be rounded to the
   * dtype of x. x itself is unchanged. norm_gain and norm_bias may be NULL. */
  KmNormKind input_norm;
  const KmVector *norm_gain, *norm_bias;
  double norm_epsilon;
} KmAffine;

/* dst(t, c) = activation(dot(row c of w, the input for row t) + bias[c]) * scale[c] + shift[c]
 *             + residual_scale * residual(t, c).
 * w has one row for each column of dst, and x.cols columns for each offset. `options` may be NULL.
 * Either all operands are f64, or each is f32, f16 or bf16 and the arithmetic is in float. The
 * residual may be dst; any other overlap with dst is an error. */
KmStatus km_matrix_affine(KmMatrix *dst, const KmMatrix *x, const KmMatrix *w,
                          const KmAffine *options);

/* A copy of a layer's weights, in the layout that its device's kernels read. A zeroed struct is
 * empty. The fields up to byte_count are read-only, and the others are private. */
typedef struct KmWeights {
  int64_t rows, cols; /* of w */
  KmDtype dtype;      /* of w, even if the copy is quantized */
  bool is_quantized;
  int block_size;
  int64_t byte_count; /* the memory that the copy occupies */
  KmMatrix unpacked, packed;
  int tap_count;
} KmWeights;

/* Replaces `weights` by a copy of w, for layers with offset_count offsets (0 is equivalent to 1).
 * The copy has the dtype of w, and does not reflect later changes to w. */
KmStatus km_weights_prepare(KmWeights *weights, const KmMatrix *w, int offset_count);
/* The same in int8, from f32, f16 or bf16. The elements of one block share a float scale. If
 * block_size is 0, a block is a row of w. Otherwise block_size is a multiple of 32, and the columns
 * for each offset are divided into blocks of that size, of which the last may be shorter.
 *
 * Each weight is rounded to a multiple of 1/127 of the maximum magnitude in its block. A layer with
 * more than 16 rows may round the rows of x in the same way, with the same blocks. An infinity or a
 * NaN makes the sums that depend on its row of w or x non-finite, and affects no others. */
KmStatus km_weights_prepare_quantized(KmWeights *weights, const KmMatrix *w, int offset_count,
                                      int block_size);
/* Frees `weights` and leaves it empty. `weights` may be NULL. */
void km_weights_free(KmWeights *weights);

/* Computes km_matrix_affine without the cost of packing w on each call. */
KmStatus km_matrix_affine_prepared(KmMatrix *dst, const KmMatrix *x, const KmWeights *weights,
                                   const KmAffine *options);

/* Sets the derivatives with respect to x, w and the bias, given dst_deriv, the derivative with
 * respect to the sum before the activation. Any output may be NULL. Of `options`, only the offsets
 * and row_step apply, and input_norm must be KM_NO_NORM. The dtypes may be mixed as in the forward
 * call. */
KmStatus km_matrix_backprop_affine(KmMatrix *x_deriv, KmMatrix *w_deriv, KmVector *bias_deriv,
                                   const KmMatrix *x, const KmMatrix *w, const KmMatrix *dst_deriv,
                                   const KmAffine *options);

KM_END_DECLS
#endif
