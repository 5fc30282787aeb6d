#include "matrix/ops/codec/codec.h"

#include <math.h>

#include "matrix/core/operation.h"
#include "matrix/ops/reduce/reduce.h"

static bool is_empty(const KmCompressedMatrix *c) { return c->rows == 0 || c->cols == 0; }

/* For the checks that use only the shape and the storage. */
static KmDense make_shape_view(const KmCompressedMatrix *c, const char *name) {
  return (KmDense){c->data, c->rows, c->cols, c->cols, KM_F32, c->memory, name};
}

/* Not inlined, so that km_codec_check does not build the view that a message needs. */
[[gnu::cold, gnu::noinline]] static KmStatus reject_compressed(const KmCompressedMatrix *c,
                                                               const char *name) {
  if (!c || c->memory.role == KM_NULL) {
    return km_check_real_operand(&(KmDense){.memory.role = KM_NULL, .name = name});
  }
  if ((unsigned)c->codec > KM_CODEC_U16) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s->codec is %d; expected a KmCodec", name, (int)c->codec);
  }
  return km_check_real_operand(KM_REF(make_shape_view(c, name)));
}

KmStatus km_codec_check(const KmCompressedMatrix *c, const char *name) {
  if (c && (unsigned)c->codec <= KM_CODEC_U16 && km_is_usable(KM_REF(make_shape_view(c, name))))
    return KM_OK;
  return reject_compressed(c, name);
}

void km_codec_free(KmCompressedMatrix *c) {
  km_memory_release(c->memory);
  *c = (KmCompressedMatrix){0};
}

KmStatus km_codec_allocate(KmCompressedMatrix *c, int device_id) {
  KmDense words;
  const KmStatus status =
      km_allocate_dense(&words, 1, km_make_word_view(c).cols, KM_I32, device_id);
  c->data = words.data;
  c->memory = words.memory;
  return status;
}

static KmStatus copy_to_device(KmCompressedMatrix *copy, const KmCompressedMatrix *src,
                               int device_id) {
  *copy = *src;
  KM_TRY(km_codec_allocate(copy, device_id));
  if (is_empty(src)) return KM_OK;
  const KmStatus status = km_transfer_dense(KM_CODE_WORDS(copy), KM_CODE_WORDS(src), KM_NO_TRANS);
  if (status != KM_OK) km_codec_free(copy);
  return status;
}

static KmStatus select_device(const KmCompressedMatrix *c, KmDefaultDeviceFn get_default_device,
                              int *device_id) {
  *device_id = c->memory.device_id;
  return c->data ? KM_OK : get_default_device(device_id);
}

static KmStatus replace_on_success(KmCompressedMatrix *dst, KmCompressedMatrix *result,
                                   KmStatus status) {
  km_codec_free(status == KM_OK ? dst : result);
  if (status == KM_OK) *dst = *result;
  return status;
}

KmStatus km_codec_assign(KmCompressedMatrix *dst, const KmCompressedMatrix *src,
                         KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_codec_check(dst, "dst"));
  KM_TRY(km_codec_check(src, "src"));
  int device_id;
  KM_TRY(select_device(dst, get_default_device, &device_id));
  KmCompressedMatrix copy;
  return replace_on_success(dst, &copy, copy_to_device(&copy, src, device_id));
}

KmStatus km_codec_adopt(KmCompressedMatrix *dst, KmCompressedMatrix *result,
                        KmDefaultDeviceFn get_default_device, KmStatus status) {
  int device_id = KM_HOST;
  if (status == KM_OK) status = select_device(dst, get_default_device, &device_id);
  if (status != KM_OK || device_id == result->memory.device_id)
    return replace_on_success(dst, result, status);
  status = km_codec_assign(dst, result, get_default_device);
  km_codec_free(result);
  return status;
}

/* Sets the shape and the codec, and the range if `method` has a fixed one. Otherwise that is 0. */
static KmStatus select_codec(KmCompressedMatrix *c, const KmDense *m, KmCompression method) {
  static const struct {
    KmCodec codec;
    float min, range;
  } methods[] = {
      [KM_COMPRESS_SPEECH_FEATURE] = {KM_CODEC_CM},
      [KM_COMPRESS_TWO_BYTE] = {KM_CODEC_CM2},
      [KM_COMPRESS_INT16] = {KM_CODEC_CM2, -32768, 65535},
      [KM_COMPRESS_ONE_BYTE] = {KM_CODEC_CM3},
      [KM_COMPRESS_UINT8] = {KM_CODEC_CM3, 0, 255},
      [KM_COMPRESS_ZERO_ONE] = {KM_CODEC_CM3, 0, 1},
  };
  if (method < KM_COMPRESS_AUTO || method > KM_COMPRESS_ZERO_ONE) {
    return KM_FAIL(KM_ERR_ARGUMENT, "method is %d; expected 1 to 7", (int)method);
  }
  if (method == KM_COMPRESS_AUTO) {
    method = m->rows > 8 ? KM_COMPRESS_SPEECH_FEATURE : KM_COMPRESS_TWO_BYTE;
  }
  *c = (KmCompressedMatrix){
      nullptr, m->rows, m->cols, methods[method].codec, methods[method].min, methods[method].range};
  return KM_OK;
}

/* For a backend that declines fit_range. Four cases are left to the host: a constant matrix, one
 * that must be rejected, CM, which needs each column's quartiles, and a minimum of 0, where Kaldi
 * keeps the sign of the first zero. */
static KmStatus fit_range_by_reductions(KmCompressedMatrix *c, const KmDense *m, bool *is_done) {
  if (c->codec == KM_CODEC_CM) return KM_OK;
  double min_value[2], max_value[2];
  KM_TRY(km_reduce_all(KM_REDUCE_min, m, nullptr, 0, 0, min_value));
  KM_TRY(km_reduce_all(KM_REDUCE_max, m, nullptr, 0, 0, max_value));
  const float range = (float)max_value[0] - (float)min_value[0];
  if (c->range == 0) {
    if (range == 0 || (float)min_value[0] == 0) return KM_OK;
    c->min = (float)min_value[0];
    c->range = range;
  }
  *is_done = isfinite(range);
  return KM_OK;
}

KmStatus km_codec_plan_encoding(KmCompressedMatrix *c, const KmDense *m, KmCompression method,
                                bool *is_planned) {
  KM_TRY(select_codec(c, m, method));
  *is_planned = km_is_empty(m);
  if (*is_planned) return KM_OK;
  const KmOptionalCodecArgs args = {*m, c, is_planned};
  KM_TRY(KM_SUBMIT(fit_range, km_get_device_id(m), &args, {m, KM_READS}));
  return *is_planned ? KM_OK : fit_range_by_reductions(c, m, is_planned);
}

KmStatus km_codec_fill_codes(const KmCompressedMatrix *c, const KmDense *m) {
  if (km_is_empty(m)) return KM_OK;
  const KmCodecArgs args = {*m, *c};
  return KM_SUBMIT(encode, km_get_device_id(m), &args, {KM_CODE_WORDS(c), KM_WRITES_ALL},
                   {m, KM_READS});
}

KmStatus km_codec_encode(KmCompressedMatrix *c, const KmDense *m, KmCompression method,
                         KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_codec_check(c, "c"));
  KM_TRY(km_check_operand(m, KM_ACCEPTED_DTYPES(encode)));
  KmCompressedMatrix result;
  bool is_planned;
  KM_TRY(km_codec_plan_encoding(&result, m, method, &is_planned));
  if (is_planned) {
    KM_TRY(km_codec_allocate(&result, km_get_device_id(m)));
    return km_codec_adopt(c, &result, get_default_device, km_codec_fill_codes(&result, m));
  }
  KmDense host = {.dtype = KM_F32};
  KmStatus status = km_assign_dense(&host, m, KM_NO_TRANS, km_host_get_default_device);
  if (status == KM_OK) status = km_codec_encode(c, &host, method, get_default_device);
  km_free_dense(&host);
  return status;
}

KmStatus km_codec_quantize(KmCompressedMatrix *c, const KmDense *m, KmCodec type, double range,
                           bool saturate) {
  KM_TRY(km_codec_check(c, "c"));
  KM_TRY(km_check_operand(m, KM_ACCEPTED_DTYPES(quantize)));
  if (type < KM_CODEC_I8 || type > KM_CODEC_U16) {
    return KM_FAIL(KM_ERR_ARGUMENT, "type is %d; expected KM_CODEC_I8, U8, I16 or U16", (int)type);
  }
  const bool keeps_sign_only = range == 0 && type == KM_CODEC_U8;
  KmCompressedMatrix result = {nullptr, m->rows, m->cols,
                               type,    0,       keeps_sign_only ? 255 : (float)range};
  if (!(km_get_code_scale(&result) > 0) || isinf(result.range)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "range is %g; expected a positive float, or 0 with KM_CODEC_U8",
                   range);
  }
  KM_TRY(km_codec_allocate(&result, km_get_device_id(m)));
  if (km_is_empty(m)) return replace_on_success(c, &result, KM_OK);
  KmCodecArgs args = {*m, result, .saturate = saturate};
  if (keeps_sign_only) args.codes.range = 0;
  return replace_on_success(c, &result,
                            KM_SUBMIT(quantize, km_get_device_id(m), &args,
                                      {KM_CODE_WORDS(&result), KM_WRITES_ALL}, {m, KM_READS}));
}

KmStatus km_codec_scale(KmCompressedMatrix *c, double alpha) {
  KM_TRY(km_codec_check(c, "c"));
  const float min = c->min * (float)alpha, range = c->range * (float)alpha;
  if (!isfinite(min) || !isfinite(range)) {
    return KM_FAIL(KM_ERR_NUMERIC, "alpha is %g; expected a factor that keeps the range finite",
                   alpha);
  }
  /* A graph contains the previous values, and its replay would not repeat this call. */
  km_report_storage_use(c->memory, KM_STORAGE_REFERENCED);
  km_invalidate_owner(c->memory.block);
  c->min = min;
  c->range = range;
  return KM_OK;
}

KM_INLINE KmStatus submit_decode(const KmDense *dst, const KmCompressedMatrix *src, int64_t row,
                                 int64_t col) {
  const KmCodecArgs args = {*dst, *src, row, col};
  return KM_SUBMIT(decode, km_get_device_id(dst), &args, {dst, KM_WRITES_ALL},
                   {KM_CODE_WORDS(src), KM_READS});
}

/* km_codec_decode_block for operands that are valid. */
KM_INLINE KmStatus decode_block(const KmDense *dst, const KmCompressedMatrix *src, int64_t row,
                                int64_t col) {
  KM_TRY(km_check_range(KM_REF(make_shape_view(src, "c")), row, dst->rows, col, dst->cols));
  if (km_is_empty(dst)) return KM_OK;
  if (src->memory.device_id == km_get_device_id(dst)) return submit_decode(dst, src, row, col);
  /* Only codes in host memory are transferred implicitly. */
  if (src->memory.device_id != KM_HOST)
    return km_check_same_device(dst, KM_REF(make_shape_view(src, "c")));
  KmCompressedMatrix uploaded;
  KM_TRY(copy_to_device(&uploaded, src, km_get_device_id(dst)));
  const KmStatus status = submit_decode(dst, &uploaded, row, col);
  km_codec_free(&uploaded);
  return status;
}

KmStatus km_codec_decode_block(const KmDense *dst, const KmCompressedMatrix *src, int64_t row,
                               int64_t col) {
  KM_TRY(km_check_operand(dst, KM_ACCEPTED_DTYPES(decode)));
  KM_TRY(km_codec_check(src, "c"));
  return decode_block(dst, src, row, col);
}

KmStatus km_codec_decode(const KmDense *dst, const KmCompressedMatrix *src, KmTrans trans) {
  KM_TRY(km_check_operand(dst, KM_ACCEPTED_DTYPES(decode)));
  KM_TRY(km_codec_check(src, "c"));
  KM_TRY(km_check_trans(trans));
  KM_TRY(km_check_shape(dst, trans ? src->cols : src->rows, trans ? src->rows : src->cols));
  if (!trans || km_is_empty(dst)) return decode_block(dst, src, 0, 0);
  if (src->memory.device_id == km_get_device_id(dst)) {
    bool is_done = false;
    KmCompressedMatrix codes = *src;
    const KmOptionalCodecArgs args = {*dst, &codes, &is_done};
    KM_TRY(KM_SUBMIT(decode_transposed, km_get_device_id(dst), &args, {dst, KM_UPDATES},
                     {KM_CODE_WORDS(src), KM_READS}));
    if (is_done) return KM_OK;
  }
  KmDense untransposed;
  KM_TRY(km_allocate_dense(&untransposed, src->rows, src->cols, dst->dtype, km_get_device_id(dst)));
  KmStatus status = decode_block(&untransposed, src, 0, 0);
  if (status == KM_OK) status = km_transfer_dense(dst, &untransposed, KM_TRANS);
  km_free_dense(&untransposed);
  return status;
}

KmStatus km_codec_decode_row(const KmDense *v, const KmCompressedMatrix *src, KmTrans trans,
                             int64_t index) {
  KM_TRY(km_check_operand(v, KM_ACCEPTED_DTYPES(decode)));
  KM_TRY(km_codec_check(src, "c"));
  KM_TRY(km_check_shape(v, 1, trans ? src->rows : src->cols));
  return trans ? decode_block(KM_REF(km_make_column_view(v)), src, 0, index)
               : decode_block(v, src, index, 0);
}
