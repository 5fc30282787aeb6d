#include "matrix/ops/fft/fft.h"

#include "matrix/core/allocation.h"
#include "matrix/core/operation.h"
#include "matrix/ops/map/map.h"

constexpr int MAX_COLS = 1 << 27;

KM_INLINE KmStatus submit_fft(const KmFftArgs *args) {
  const bool is_src_modified = !args->staging || km_views_alias(&args->dst, &args->src);
  return KM_SUBMIT(fft, km_get_device_id(&args->dst), args, {&args->dst, KM_WRITES_ALL},
                   {&args->src, is_src_modified ? KM_UPDATES : KM_READS});
}

static KmStatus copy_columns(const KmDense *dst, int64_t dst_col, const KmDense *src,
                             int64_t src_col, int64_t count) {
  return km_copy_dense(KM_REF(km_make_submatrix(dst, 0, dst->rows, dst_col, count)),
                       KM_REF(km_make_submatrix(src, 0, src->rows, src_col, count)), KM_NO_TRANS);
}

/* A spectrum is converted to NumPy's layout, with zeros as Im X[0] and Im X[N/2]. */
static KmStatus stage_input(const KmFftArgs *args, const KmDense *staged) {
  KM_TRY(copy_columns(staged, 0, &args->src, 0, args->src.cols));
  if (!args->real || args->forward) return KM_OK;
  if (args->src.cols == args->point_count)
    KM_TRY(copy_columns(staged, args->point_count, &args->src, 1, 1));
  KM_TRY(km_fill_dense(KM_REF(km_make_submatrix(staged, 0, staged->rows, 1, 1)), 0));
  return km_fill_dense(KM_REF(km_make_submatrix(staged, 0, staged->rows, args->point_count + 1, 1)),
                       0);
}

/* `input` and `output` replace src and dst, unless they are empty. */
static KmStatus transform_staged(const KmFftArgs *args, const KmDense *input,
                                 const KmDense *output) {
  KmFftArgs staged = *args;
  staged.staging = nullptr;
  if (input->data) staged.src = *input;
  if (output->data) staged.dst = *output;
  if (input->data) KM_TRY(stage_input(args, input));
  KM_TRY(submit_fft(&staged));
  if (!output->data) return KM_OK;
  KM_TRY(copy_columns(&args->dst, 0, output, 0, args->dst.cols));
  return output->cols > args->dst.cols ? copy_columns(&args->dst, 1, output, args->point_count, 1)
                                       : KM_OK;
}

[[gnu::noinline]] static KmStatus allocate_and_transform(const KmFftArgs *args) {
  const KmDense *src = &args->src, *dst = &args->dst;
  const int64_t input_cols = args->real && !args->forward ? args->point_count + 2 : src->cols;
  const int64_t output_cols = args->real && args->forward ? args->point_count + 2 : dst->cols;
  KmDense input, output;
  KM_TRY(km_allocate_dense(&input, args->staging->stages_src ? src->rows : 0, input_cols,
                           dst->dtype, km_get_device_id(dst)));
  KmStatus status = km_allocate_dense(&output, args->staging->stages_dst ? dst->rows : 0,
                                      output_cols, dst->dtype, km_get_device_id(dst));
  if (status == KM_OK) status = transform_staged(args, &input, &output);
  km_free_dense(&input);
  km_free_dense(&output);
  return status;
}

KmStatus km_run_fft_args(KmFftArgs *args) {
  KmFftStaging staging = {};
  args->staging = &staging;
  KmStatus status = submit_fft(args);
  if (status == KM_OK && (staging.stages_src || staging.stages_dst))
    status = allocate_and_transform(args);
  args->staging = nullptr;
  return status;
}

/* Complex operands are transformed through their real views. */
[[gnu::noinline]] static KmStatus transform_complex_operands(const KmDense *dst, const KmDense *src,
                                                             bool real, bool forward) {
  const KmDense *signal = forward ? src : dst, *spectrum = forward ? dst : src;
  KM_TRY(real ? km_check_real_operand(signal) : km_check_complex_operand(signal));
  KM_TRY(km_check_complex_operand(spectrum));
  if (km_get_compute_dtype(dst->dtype) != km_get_compute_dtype(src->dtype))
    return km_check_same_dtype(dst, src);
  const int64_t cols = signal->cols;
  KM_TRY(km_check_shape(spectrum, signal->rows, real && cols ? cols / 2 + 1 : cols));
  return km_run_fft(KM_REF(km_make_real_view(dst)), KM_REF(km_make_real_view(src)), real, forward);
}

KmStatus km_run_fft(const KmDense *dst, const KmDense *src, bool real, bool forward) {
  if (km_is_complex(dst->dtype) || km_is_complex(src->dtype))
    return transform_complex_operands(dst, src, real, forward);
  KM_TRY(km_check_real_operand(dst));
  KM_TRY(km_check_matching_operand(dst, src));
  const KmDense *signal = forward ? src : dst, *spectrum = forward ? dst : src;
  const int64_t cols = signal->cols;
  if (cols % 2) {
    return KM_FAIL(KM_ERR_SHAPE, "%s has %" PRId64 " values in each row; expected an even number",
                   km_get_name(signal), cols);
  }
  if (cols > MAX_COLS) {
    return KM_FAIL(KM_ERR_SHAPE, "%s has %" PRId64 " values in each row; expected at most 2^27",
                   km_get_name(signal), cols);
  }
  const bool has_numpy_layout = real && cols > 0 && spectrum->cols == cols + 2;
  KM_TRY(km_check_shape(spectrum, signal->rows, has_numpy_layout ? cols + 2 : cols));
  KM_TRY(km_check_disjoint_or_alias(dst, src));
  if (km_is_empty(dst)) return KM_OK;
  return km_run_fft_args(&(KmFftArgs){*dst, *src, real ? cols : cols / 2, real, forward});
}

KmStatus km_compute_dct_matrix(const KmDense *dst) {
  KM_TRY(km_check_real_operand(dst));
  if (km_is_empty(dst)) return KM_OK;
  return KM_SUBMIT(dct_matrix, km_get_device_id(dst), &(KmDctMatrixArgs){*dst},
                   {dst, KM_WRITES_ALL});
}
