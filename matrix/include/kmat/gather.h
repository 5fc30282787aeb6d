/* Gathers and scatters. All floating-point operands have one dtype, and dst must not overlap an
 * input.
 *
 * An out-of-range index gives KM_ERR_RANGE and is never dereferenced. If the array is in host
 * memory, or is unchanged since all of it was uploaded, the call fails immediately and dst is
 * unchanged. Otherwise the GPU detects the index and treats it as -1, and the error is reported
 * when this thread next calls km_error() or waits for the GPU.
 *
 * If a target repeats, all its sources are added, in the same order on every run. An array of pairs
 * is interleaved: first, second, first, second, ... */
#ifndef KMAT_GATHER_H
#define KMAT_GATHER_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* A position in a matrix, and its weight. */
typedef struct KmElement {
  int32_t row, col;
  double weight;
} KmElement;

/* dst(r, c) = src(indexes[r], c), or 0 where the index is -1. */
KmStatus km_matrix_copy_rows(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes);
/* dst(r, c) += alpha * src(indexes[r], c); -1 skips the row. */
KmStatus km_matrix_add_rows(KmMatrix *dst, double alpha, const KmMatrix *src,
                            const KmArray *indexes);
/* dst(r, c) *= src(indexes[r], c); -1 skips the row. */
KmStatus km_matrix_mul_rows(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes);
/* dst(indexes[r], c) = src(r, c); -1 skips the row, and the last of repeated targets wins. */
KmStatus km_matrix_copy_to_rows(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes);
/* dst(indexes[r], c) += alpha * src(r, c); -1 skips the row. */
KmStatus km_matrix_add_to_rows(KmMatrix *dst, double alpha, const KmMatrix *src,
                               const KmArray *indexes);

/* dst(r, c) = src(r, indexes[c]), or 0 where the index is -1. */
KmStatus km_matrix_copy_cols(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes);
/* dst(r, c) += src(r, indexes[c]); -1 skips the column. */
KmStatus km_matrix_add_cols(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes);

/* With D = src.cols: dst(t, k * D + d) = src(t + offsets[k], d). Rows before the first or after the
 * last repeat that row. dst has as many rows as src. */
KmStatus km_matrix_splice(KmMatrix *dst, const KmMatrix *src, const KmArray *offsets);
/* dst(t - start, c) = src(t clamped to [low, high], c), for start <= t < end. dst has end - start
 * rows, and 0 <= low <= high < src.rows. */
KmStatus km_matrix_copy_range_from_mat_clamped(KmMatrix *dst, const KmMatrix *src, int64_t start,
                                               int64_t end, int64_t low, int64_t high);

/* A range is a pair that covers first <= j < second. With first >= second it is empty and
 * always valid. */

/* dst(r, c) = the sum of src(r, j) over range c. */
KmStatus km_matrix_sum_column_ranges(KmMatrix *dst, const KmMatrix *src, const KmArray *ranges);
/* dst(r, c) += the sum of src(j, c) over range r. */
KmStatus km_matrix_add_row_ranges(KmMatrix *dst, const KmMatrix *src, const KmArray *ranges);
/* With dst R x C and b = op(a). If b's sizes are multiples of dst's, dst(r, c) += alpha * (the sum
 * over i, j of b(i * R + r, j * C + c)). If dst's are multiples of b's, dst(r, c) += alpha *
 * b(r mod b.rows, c mod b.cols). */
KmStatus km_matrix_add_mat_blocks(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans);

/* dst(row, col) += alpha * weight, for each of `count` elements in host memory. */
KmStatus km_matrix_add_elements(KmMatrix *dst, double alpha, const KmElement *elements,
                                int64_t count);
/* dst(pair i) += alpha * values[i], where a pair is (row, column). */
KmStatus km_matrix_add_elements_at(KmMatrix *dst, double alpha, const KmArray *pairs,
                                   const KmVector *values);
/* dst(r, indexes[r]) += alpha; -1 skips the row. */
KmStatus km_matrix_add_to_elements(KmMatrix *dst, double alpha, const KmArray *indexes);
/* dst[i] = m(pair i). dst must already have one element for each pair. */
KmStatus km_matrix_lookup(const KmMatrix *m, const KmArray *pairs, KmVector *dst);
/* dst[i] = op(m)(i, indexes[i]), or 0 where the index is -1. */
KmStatus km_vector_copy_elements(KmVector *dst, const KmMatrix *m, KmTrans trans,
                                 const KmArray *indexes);

/* Cross-entropy. A probability below 1e-20 counts as 1e-20 in a logarithm or a divisor. */

/* With softmax outputs in `probs`: resizes log_post to probs.rows, sets log_post[r] =
 * log(probs(r, targets[r])), then subtracts 1 from that element. A target of -1 skips the row, and
 * gives log_post[r] = 0. */
KmStatus km_matrix_diff_xent(KmMatrix *probs, const KmArray *targets, KmVector *log_post);
/* For each of `count` labels in host memory, with p = probs(row, col): deriv(row, col) += weight /
 * p. Sets *objf to the sum of weight * log(p), and *total_weight to the sum of the weights. */
KmStatus km_matrix_comp_objf_and_deriv(KmMatrix *deriv, const KmElement *labels, int64_t count,
                                       const KmMatrix *probs, double *objf, double *total_weight);

KM_END_DECLS
#endif
