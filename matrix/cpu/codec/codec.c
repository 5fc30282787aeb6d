/* The codecs on the CPU. */
#include <math.h>

#include "matrix/cpu/backend.h"
#include "matrix/cpu/codec/kernels.h"

KM_DECLARE_CPU_VARIANTS(const KmCodecKernels, km_codec_kernels);

/* The cost of one CM element, relative to copying one float. */
constexpr int CM_WORK = 8;

static const KmCodecKernels *get_kernels(const KmDense *d) {
  return KM_CPU_VARIANT(km_codec_kernels, d->dtype);
}

KmStatus km_cpu_run_decode(const KmCodecArgs *args) {
  const KmDense *dst = &args->matrix;
  const KmCodecKernels *kernels = get_kernels(dst);
  const KmCodecContext context = {dst, &args->codes, args->row, args->col};
  const int64_t count = dst->rows * dst->cols;
  if (args->codes.codec != KM_CODEC_CM) {
    km_parallel_for(dst->rows, count, kernels->decode_linear, &context);
  } else if (dst->rows < KM_MIN_LONG_CM_ROWS && dst->cols > dst->rows + 8) {
    km_parallel_for(dst->cols, CM_WORK * count, kernels->decode_short_cm, &context);
  } else {
    km_parallel_for(dst->rows, CM_WORK * count, kernels->decode_cm, &context);
  }
  return KM_OK;
}

KmStatus km_cpu_run_decode_transposed(const KmOptionalCodecArgs *args) {
  const KmCompressedMatrix *src = args->codes;
  const KmCodecTiling tiling = km_get_codec_tiling(src);
  km_parallel_for(tiling.row_tile_count * tiling.col_tile_count,
                  (src->codec == KM_CODEC_CM ? CM_WORK : 2) * src->rows * src->cols,
                  get_kernels(&args->matrix)->decode_transposed,
                  &(KmCodecContext){&args->matrix, src});
  *args->is_done = true;
  return KM_OK;
}

KmStatus km_cpu_run_quantize(const KmCodecArgs *args) {
  const KmDense *src = &args->matrix;
  km_parallel_for(src->rows, src->rows * src->cols, get_kernels(src)->quantize,
                  &(KmCodecContext){src, &args->codes, .saturate = args->saturate});
  return KM_OK;
}

KmStatus km_cpu_run_fit_range(const KmOptionalCodecArgs *args) {
  const KmDense *m = &args->matrix;
  const KmCodecKernels *kernels = get_kernels(m);
  *args->is_done = true;
  float min_value, max_value;
  if (!kernels->find_min_max(m, &min_value, &max_value)) {
    const int64_t index = kernels->find_first(m, NAN, &min_value);
    return KM_FAIL(KM_ERR_NUMERIC,
                   "cannot compress %g, at (%" PRId64 ", %" PRId64 "); expected finite floats",
                   min_value, index / m->cols, index % m->cols);
  }
  if (args->codes->range != 0) return KM_OK;
  if (min_value == 0)
    kernels->find_first(m, 0, &min_value); /* Kaldi keeps the sign of the first zero */
  if (min_value == max_value) max_value = (float)(min_value + (1.0 + fabsf(min_value)));
  args->codes->min = min_value;
  args->codes->range = max_value - min_value;
  if (isfinite(args->codes->range)) return KM_OK;
  return KM_FAIL(KM_ERR_NUMERIC,
                 "the range from %g to %g is too wide; expected a difference that fits in a float",
                 min_value, max_value);
}

KmStatus km_cpu_run_encode(const KmCodecArgs *args) {
  const KmDense *m = &args->matrix;
  bool out_of_memory = false;
  const KmCodecContext context = {m, &args->codes, .out_of_memory = &out_of_memory};
  const KmCodecKernels *kernels = get_kernels(m);
  if (args->codes.codec == KM_CODEC_CM) {
    km_parallel_for(m->cols, CM_WORK * m->rows * m->cols,
                    m->rows < KM_MIN_LONG_CM_ROWS ? kernels->encode_short_cm : kernels->encode_cm,
                    &context);
  } else {
    km_parallel_for(m->rows, m->rows * m->cols, kernels->encode_linear, &context);
  }
  if (!out_of_memory) return KM_OK;
  return KM_FAIL(KM_ERR_MEMORY, "cannot allocate the workspace to encode " KM_OPERAND,
                 KM_OPERAND_OF(m));
}
