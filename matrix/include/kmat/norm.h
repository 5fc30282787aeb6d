/* Normalization layers, statistics over the rows of each utterance, and the gated linear unit.
 *
 * Unless a function says otherwise, its operands may have any mix of KM_F32, KM_F16 and KM_BF16, or
 * else are all KM_F64. Arithmetic runs in at least float32. `gain` and `bias` have one element for
 * each column, and NULL omits them. A variance is the mean squared deviation, and epsilon >= 0. */
#ifndef KMAT_NORM_H
#define KMAT_NORM_H

#include <kmat/affine.h>
#include <kmat/segments.h>

KM_BEGIN_DECLS

/* For each row x of src, dst = (x - mean(x)) / sqrt(variance(x) + epsilon) * gain + bias. dst may
 * be src. */
KmStatus km_matrix_apply_layer_norm(KmMatrix *dst, const KmMatrix *src, const KmVector *gain,
                                    const KmVector *bias, double epsilon);
/* For each row x of src, dst = x / sqrt(mean(x^2) + epsilon) * gain. dst may be src. */
KmStatus km_matrix_apply_rms_norm(KmMatrix *dst, const KmMatrix *src, const KmVector *gain,
                                  double epsilon);

/* These normalize src + residual, which is not rounded to 16 bits first, and store it in `sum`
 * unless that is NULL. dst and sum are disjoint, and each may be src or residual. */
KmStatus km_matrix_apply_residual_layer_norm(KmMatrix *dst, KmMatrix *sum, const KmMatrix *src,
                                             const KmMatrix *residual, const KmVector *gain,
                                             const KmVector *bias, double epsilon);
KmStatus km_matrix_apply_residual_rms_norm(KmMatrix *dst, KmMatrix *sum, const KmMatrix *src,
                                           const KmMatrix *residual, const KmVector *gain,
                                           double epsilon);

/* These set the derivatives with respect to the inputs of a layer norm or an RMS norm, given
 * dst_deriv, the derivative with respect to its output. Any output may be NULL, and src_deriv may
 * be dst_deriv. After a residual form, pass its sum as src: src_deriv then applies to both terms.
 */
KmStatus km_matrix_backprop_layer_norm(KmMatrix *src_deriv, KmVector *gain_deriv,
                                       KmVector *bias_deriv, const KmMatrix *src,
                                       const KmVector *gain, const KmMatrix *dst_deriv,
                                       double epsilon);
KmStatus km_matrix_backprop_rms_norm(KmMatrix *src_deriv, KmVector *gain_deriv, const KmMatrix *src,
                                     const KmVector *gain, const KmMatrix *dst_deriv,
                                     double epsilon);

/* In the next three functions, NULL `segments` means that src is one utterance. The statistics of
 * an empty utterance are 0, and those of a column with a NaN or an infinity are not finite. */

/* Row i of `mean` and `variance` is the statistic of each column over utterance i. Either may be
 * NULL. */
KmStatus km_matrix_compute_mean_and_variance(KmMatrix *mean, KmMatrix *variance,
                                             const KmMatrix *src, const KmSegments *segments);
/* Statistics pooling: row i of dst is [mean, sqrt(variance + epsilon)] over utterance i, so dst has
 * twice the columns of src. */
KmStatus km_matrix_pool_statistics(KmMatrix *dst, const KmMatrix *src, const KmSegments *segments,
                                   double epsilon);
/* dst = activation((src - mean) / sqrt(variance + epsilon) * gain + bias). The columns form
 * group_count groups of equal width, and the statistics are over one group of one utterance. With
 * one group for each column, this is instance norm, or cepstral mean and variance normalization.
 * dst may be src. Rows outside every utterance are not accessed. */
KmStatus km_matrix_apply_group_norm(KmMatrix *dst, const KmMatrix *src, const KmSegments *segments,
                                    int64_t group_count, const KmVector *gain, const KmVector *bias,
                                    double epsilon, KmActivation activation);

/* dst(r, c) = src(r, c) * sigmoid(src(r, dst.cols + c)), where src has the dtype of dst and twice
 * its columns. dst may be either half of src. */
KmStatus km_matrix_apply_glu(KmMatrix *dst, const KmMatrix *src);

KM_END_DECLS
#endif
