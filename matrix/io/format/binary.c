/* Reads the headers of Kaldi's binary matrices and vectors, uncompressed and compressed. */
#include "matrix/core/codec.h"
#include "matrix/core/packed.h"
#include "matrix/io/format/format.h"

KmStatus km_read_sized_int(KmInputStream *in, int32_t *value) {
  if (!km_input_accept(in, "\4", 1)) return km_fail_unexpected(in, "a binary integer");
  return km_input_read(in, value, sizeof *value);
}

KmStatus km_read_sized_count(KmInputStream *in, int64_t *count) {
  int32_t value;
  KM_TRY(km_read_sized_int(in, &value));
  *count = value;
  return value >= 0 ? KM_OK : KM_FAIL_AT(in, "the size is %d; expected at least 0", value);
}

KmStatus km_read_sized_real(KmInputStream *in, double *value, KmDtype *dtype) {
  *dtype = km_input_accept(in, "\10", 1) ? KM_F64 : KM_F32;
  if (*dtype == KM_F64) return km_input_read(in, value, sizeof *value);
  if (!km_input_accept(in, "\4", 1)) return km_fail_unexpected(in, "a binary real number");
  float as_float;
  KM_TRY(km_input_read(in, &as_float, sizeof as_float));
  *value = as_float;
  return KM_OK;
}

typedef struct Tag {
  const char *name;
  KmKind kind;
  KmDtype dtype;
  int codec; /* -1 if it is not compressed */
} Tag;

static const Tag tags[] = {
    {"FM", KM_KIND_MATRIX, KM_F32, -1},
    {"DM", KM_KIND_MATRIX, KM_F64, -1},
    {"FV", KM_KIND_VECTOR, KM_F32, -1},
    {"DV", KM_KIND_VECTOR, KM_F64, -1},
    {"CM", KM_KIND_MATRIX, KM_F32, KM_CODEC_CM},
    {"CM2", KM_KIND_MATRIX, KM_F32, KM_CODEC_CM2},
    {"CM3", KM_KIND_MATRIX, KM_F32, KM_CODEC_CM3},
    {"FP", KM_KIND_PACKED, KM_F32, -1},
    {"DP", KM_KIND_PACKED, KM_F64, -1},
    {"SM", KM_KIND_SPARSE_MATRIX},
    {"SV", KM_KIND_SPARSE_VECTOR},
};

static KmStatus read_tag(KmInputStream *in, KmKind kind, const Tag **found) {
  const char *expected = km_describe_kind(kind);
  if (!km_input_has_bytes(in, 4)) return km_input_fail_truncated(in);
  for (const Tag *tag = tags; tag < tags + sizeof tags / sizeof tags[0]; tag++) {
    const size_t length = strlen(tag->name);
    if (memcmp(in->cursor, tag->name, length) != 0 || !km_is_space(in->cursor[length])) continue;
    if (tag->kind != kind) {
      return KM_FAIL_AT(in, "expected %s, but found %s (%s)", expected, km_describe_kind(tag->kind),
                        tag->name);
    }
    in->cursor += length + 1;
    *found = tag;
    return KM_OK;
  }
  if (*in->cursor != 4) return km_fail_unexpected(in, expected);
  return KM_FAIL_AT(in, "expected %s, but found integer vectors, scalars or posteriors", expected);
}

static KmStatus read_compressed_header(KmObject *object, KmInputStream *in) {
  KmCodecHeader header;
  KM_TRY(km_input_read(in, &header, sizeof header));
  if (header.cols == 0) {
    /* Kaldi writes four bytes too many for an empty matrix. */
    for (int i = 0; i < 4 && km_input_accept(in, "\0", 1); i++) continue;
    header = (KmCodecHeader){0};
  }
  if (header.rows < 0 || header.cols < 0) {
    return KM_FAIL_AT(in, "the shape is %dx%d; expected non-negative sizes", header.rows,
                      header.cols);
  }
  object->min = header.min;
  object->span = header.range;
  object->rows = header.rows;
  object->cols = header.cols;
  object->bytes = km_get_encoded_bytes(object->codec, header.rows, header.cols);
  object->column_major = object->codec == KM_CODEC_CM;
  object->prefix_bytes = km_get_encoded_bytes(object->codec, 0, header.cols);
  return KM_OK;
}

static bool detect_binary(KmInputStream *in, KmKind, const KmReadContext *context) {
  return context->allows_marker ? km_input_starts_with(in, "\0B", 2) : context->is_binary;
}

static KmStatus read_binary_header(KmObject *object, KmInputStream *in, KmReadContext *context) {
  KM_TRY(km_read_binary_marker(in, context));
  object->storage = (KmStorage){KM_FORM_BINARY, "binary"};
  if (object->kind > KM_KIND_VECTOR) return km_load_list(object, in, context);
  const Tag *tag;
  KM_TRY(read_tag(in, object->kind, &tag));
  object->storage =
      (KmStorage){tag->codec < 0 ? KM_FORM_BINARY : KM_FORM_COMPRESSED, tag->name, tag->dtype};
  if (tag->codec >= 0) {
    object->codec = (KmCodec)tag->codec;
    KM_TRY(read_compressed_header(object, in));
  } else {
    if (object->kind == KM_KIND_MATRIX) KM_TRY(km_read_sized_count(in, &object->rows));
    KM_TRY(km_read_sized_count(in, &object->cols));
    if (object->kind == KM_KIND_PACKED) object->cols = km_get_packed_offset(object->cols);
    if (__builtin_mul_overflow(object->rows * object->cols, km_dtype_size(tag->dtype),
                               &object->bytes)) {
      return KM_FAIL_AT(in, "the shape is " KM_SHAPE "; expected less than 2^63 bytes",
                        KM_SHAPE_OF(object));
    }
  }
  if (object->kind == KM_KIND_MATRIX && (object->rows == 0 || object->cols == 0)) {
    object->rows = object->cols = 0;
  }
  return KM_OK;
}

const KmFormat km_kaldi_binary_format = {.form = KM_FORM_BINARY,
                                         .name = "Kaldi's binary format",
                                         .dtypes = KM_KALDI_DTYPES,
                                         .is_kaldi = true,
                                         .detect = detect_binary,
                                         .read_header = read_binary_header,
                                         .read_data = km_read_elements,
                                         .check_item = km_check_item_shape,
                                         .write = km_write_kaldi_item};
