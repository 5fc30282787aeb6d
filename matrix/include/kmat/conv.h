/* One-dimensional convolution over time. Rows are frames, and columns are channels.
 *
 * The weights have PyTorch's layout, [output channels][input channels / groups][taps], as a matrix
 * with one row for each output channel. That is how a safetensors file presents them. */
#ifndef KMAT_CONV_H
#define KMAT_CONV_H

#include <kmat/affine.h>
#include <kmat/segments.h>

KM_BEGIN_DECLS

/* The options of a convolution. A zero field selects the default, and so does a NULL pointer to
 * this struct. */
typedef struct KmConv1d {
  int stride, dilation;            /* by default 1 */
  int left_padding, right_padding; /* rows of zeros around each utterance */
  int group_count;                 /* by default 1; x.cols makes it depthwise */
  /* The utterances of x, by default one, and those of dst, which default to `segments` if the
   * convolution preserves lengths. Only their counts and maximum lengths are checked. An utterance
   * of dst that is longer than it should be reads more rows of zeros. */
  const KmSegments *segments, *dst_segments;
  /* For streaming: left_padding rows for each utterance, with the columns and the dtype of x. They
   * replace the zeros before the utterance, and the call then replaces them by the last rows that
   * it has seen. Set them to zero at the start of a stream. */
  KmMatrix *state;
  /* The epilogue, as in KmAffine. */
  const KmVector *bias;
  KmActivation activation;
  const KmVector *scale, *shift;
  const KmMatrix *residual;
  double residual_scale;
} KmConv1d;

/* Returns the number of output rows for an utterance of row_count rows, which is
 * (row_count + padding - dilation * (tap_count - 1) - 1) / stride + 1, or 0 if the padded
 * utterance is shorter than the kernel. Returns -1 on an error. */
int64_t km_count_conv1d_rows(int64_t row_count, int tap_count, const KmConv1d *options);

/* dst(t, c) = the epilogue of the sum, over each input channel i in the group of c and each tap j,
 * of w[c][i][j] * x(t * stride + j * dilation - left_padding, i). Each utterance of dst has the
 * rows that km_count_conv1d_rows gives. The dtypes are those that km_matrix_affine accepts. The
 * residual may be dst; any other overlap with dst or the state is an error. */
KmStatus km_matrix_apply_conv1d(KmMatrix *dst, const KmMatrix *x, const KmMatrix *w,
                                const KmConv1d *options);

/* A copy of a convolution's weights, packed for its kernels. A zeroed struct is empty. The fields
 * are private. */
typedef struct KmConvWeights {
  KmWeights weights;
  int tap_count, dilation, group_count;
} KmConvWeights;

/* Replaces `weights` by a copy of w, which has tap_count taps. It serves convolutions with the
 * dilation and group_count of `options`, whose other fields are ignored. */
KmStatus km_conv_weights_prepare(KmConvWeights *weights, const KmMatrix *w, int tap_count,
                                 const KmConv1d *options);
/* Frees `weights` and leaves it empty. `weights` may be NULL. */
void km_conv_weights_free(KmConvWeights *weights);

/* Computes km_matrix_apply_conv1d without the cost of packing w on each call. */
KmStatus km_matrix_apply_conv1d_prepared(KmMatrix *dst, const KmMatrix *x,
                                         const KmConvWeights *weights, const KmConv1d *options);

/* Sets the derivatives with respect to x, w and the bias, given dst_deriv, the derivative with
 * respect to the sum before the activation. Any output may be NULL. The epilogue in `options` is
 * ignored, and it must have no state. The dtypes may be mixed as in the forward call. */
KmStatus km_matrix_backprop_conv1d(KmMatrix *x_deriv, KmMatrix *w_deriv, KmVector *bias_deriv,
                                   const KmMatrix *x, const KmMatrix *w, const KmMatrix *dst_deriv,
                                   const KmConv1d *options);

KM_END_DECLS
#endif
