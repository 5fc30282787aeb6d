/* Converts each kind of object, on any device, to a KmItem for a writer. */
#include "matrix/core/map.h"
#include "matrix/io/writer.h"
#include "matrix/ops/codec/codec.h"

static KmStatus write_uncompressed(const KmDense *src, KmWriter *writer, const char *key,
                                   KmKind kind) {
  return km_write_item(writer, key, &(KmItem){kind, src});
}

/* Kaldi cannot read an empty compressed matrix, and its text format has no compression. */
static KmStatus write_host_codes(const KmCompressedMatrix *c, KmWriter *writer, const char *key) {
  if (c->rows && c->cols && km_is_kaldi_codec(c->codec) &&
      km_writer_get_format(writer, key)->form == KM_FORM_BINARY) {
    return km_write_item(writer, key, &(KmItem){KM_KIND_MATRIX, .compressed = c});
  }
  KmDense decoded;
  KM_TRY(km_allocate_dense(&decoded, c->rows, c->cols, KM_F32, KM_HOST));
  KmStatus status = km_codec_decode_block(&decoded, c, 0, 0);
  if (status == KM_OK) status = write_uncompressed(&decoded, writer, key, KM_KIND_MATRIX);
  km_free_dense(&decoded);
  return status;
}

static KmStatus encode_matrix(KmCompressedMatrix *c, const KmDense *src, KmWriter *writer,
                              const KmFormat *format) {
  if (!format->is_kaldi) {
    return KM_FAIL(
        KM_ERR_ARGUMENT,
        "options->compression is %d; expected 0 for %s, as only Kaldi's formats can be compressed",
        (int)writer->options.compression, format->name);
  }
  KM_TRY(km_codec_plan_encoding(c, src, writer->options.compression, &(bool){false}));
  if (km_is_empty(src)) return KM_OK;
  KM_TRY(km_buffer_reserve(&writer->codes, km_get_encoded_bytes(c->codec, c->rows, c->cols)));
  c->data = writer->codes.data;
  return km_codec_fill_codes(c, src);
}

static KmStatus write_host_dense(const KmDense *src, KmWriter *writer, const char *key,
                                 KmKind kind) {
  if (kind != KM_KIND_MATRIX || !writer->options.compression) {
    return write_uncompressed(src, writer, key, kind);
  }
  KmCompressedMatrix c = {0};
  KM_TRY(km_writer_add_error_context(
      writer, key, encode_matrix(&c, src, writer, km_writer_get_format(writer, key))));
  return write_host_codes(&c, writer, key);
}

KmStatus km_write_dense(const KmDense *src, KmWriter *writer, const char *key, KmKind kind) {
  KM_TRY(km_writer_check(writer, key));
  KM_TRY(km_check_file_operand(src, kind));
  const KmFormat *format = km_writer_get_format(writer, key);
  const bool is_supported = km_dtype_is_in(src->dtype, format->dtypes);
  if (!is_supported && kind != KM_KIND_INT_VECTOR && !km_is_storage_only(src->dtype)) {
    return km_writer_add_error_context(
        writer, key,
        KM_FAIL(KM_ERR_DTYPE, "%s has dtype %s; expected %s for %s%s", km_get_name(src),
                km_dtype_name(src->dtype),
                km_format_dtype_names(format->dtypes & ~KM_INTEGER_DTYPES).text, format->name,
                km_is_complex(src->dtype)
                    ? " (only NumPy's format, .npy, stores every complex type)"
                    : ""));
  }
  /* Other integer types are converted to 32 bits, with a range check, and 16-bit reals to floats.
   */
  const KmDtype dtype = is_supported ? src->dtype : kind == KM_KIND_INT_VECTOR ? KM_I32 : KM_F32;
  if (km_get_device_id(src) == KM_HOST && dtype == src->dtype) {
    return write_host_dense(src, writer, key, kind);
  }
  if (km_is_empty(src)) {
    KmDense empty = *src;
    empty.dtype = dtype;
    return write_host_dense(&empty, writer, key, kind);
  }
  KmDense host;
  KM_TRY(km_allocate_dense(&host, src->rows, src->cols, dtype, KM_HOST));
  KmStatus status =
      km_writer_add_error_context(writer, key, km_transfer_dense(&host, src, KM_NO_TRANS));
  if (status == KM_OK) status = write_host_dense(&host, writer, key, kind);
  km_free_dense(&host);
  return status;
}

KmStatus km_save_dense(const KmDense *src, const char *name, KmKind kind) {
  KmWriter *writer;
  KM_TRY(km_open_writer(&writer, name, nullptr));
  return km_close_writer(writer, km_write_dense(src, writer, nullptr, kind));
}

KmStatus km_write_compressed(const KmCompressedMatrix *src, KmWriter *writer, const char *key) {
  KM_TRY(km_writer_check(writer, key));
  KM_TRY(km_codec_check(src, "c"));
  if (src->memory.device_id == KM_HOST) return write_host_codes(src, writer, key);
  KmCompressedMatrix host = {0};
  KM_TRY(km_codec_assign(&host, src, km_host_get_default_device));
  const KmStatus status = write_host_codes(&host, writer, key);
  km_codec_free(&host);
  return status;
}

static KmStatus write_bool(KmWriter *writer, bool value) {
  KM_TRY(KM_REQUIRE_POINTER(writer));
  if (writer->table) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s: this is a table, not a model", writer->name);
  }
  const KmWords letter = {1, (const char *[]){value ? "T" : "F"}};
  KM_TRY(km_write_item(writer, nullptr, &(KmItem){KM_KIND_WORD, .words = &letter}));
  /* In the binary format no space follows. The space is still in the buffer, as the last byte
   * written always is. */
  if (writer->options.form == KM_FORM_BINARY) writer->data.pending.size--;
  return KM_OK;
}

KmStatus km_write_int(KmWriter *writer, const char *key, int32_t value) {
  return KM_RUN_WRITE(writer, km_write_item(writer, key, &(KmItem){KM_KIND_INT, .scalar = value}));
}
KmStatus km_write_real(KmWriter *writer, const char *key, double value, KmDtype dtype) {
  const KmItem item = {KM_KIND_REAL, .scalar = value, .scalar_dtype = dtype};
  return KM_RUN_WRITE(writer, km_write_item(writer, key, &item));
}
KmStatus km_write_posterior(KmWriter *writer, const char *key, const KmPosterior *posterior) {
  const KmItem item = {KM_KIND_POSTERIOR, .posterior = posterior};
  return KM_RUN_WRITE(writer, km_write_item(writer, key, &item));
}
KmStatus km_write_word(KmWriter *writer, const char *key, const char *word) {
  const KmItem item = {KM_KIND_WORD, .words = &(KmWords){1, &word}};
  return KM_RUN_WRITE(writer, km_write_item(writer, key, &item));
}
KmStatus km_write_words(KmWriter *writer, const char *key, const KmWords *words) {
  return KM_RUN_WRITE(writer, km_write_item(writer, key, &(KmItem){KM_KIND_WORDS, .words = words}));
}
KmStatus km_write_bool(KmWriter *writer, bool value) {
  return KM_RUN_WRITE(writer, write_bool(writer, value));
}
