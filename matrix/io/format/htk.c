/* The feature files of HTK, and those of Sphinx. */
#include <math.h>

#include "matrix/io/format/format.h"
#include "matrix/io/format/narrowing.h"

enum {
  BASE_MASK = 0x3F,
  WAVEFORM = 0,
  INTEGER_REFLECTION = 5,
  USER = 9,
  DISCRETE = 10,
  LAST_BASE = 12,
  COMPRESSED = 0x0400,
  CHECKSUM = 0x1000,
  QUANTIZED = 0x4000,
  DEFAULT_PERIOD = 100000,
  MAX_COLUMNS = 8191,
  SCALE_ROWS =
      4, /* two floats for each column, which a compressed file includes in its row count */
};

typedef struct Header {
  int32_t rows, period;
  int16_t row_bytes;
  uint16_t kind;
} Header;

static Header swap_header_bytes(Header h) {
  return (Header){(int32_t)__builtin_bswap32(h.rows), (int32_t)__builtin_bswap32(h.period),
                  (int16_t)__builtin_bswap16(h.row_bytes), __builtin_bswap16(h.kind)};
}

static Header peek_header(const KmInputStream *in, bool big_endian) {
  Header header;
  memcpy(&header, in->cursor, sizeof header);
  return big_endian ? swap_header_bytes(header) : header;
}

static bool is_plausible(Header header) {
  return header.rows >= 0 && header.period > 0 && header.row_bytes % 2 == 0 &&
         (header.row_bytes > 0 || (header.row_bytes == 0 && header.rows == 0)) &&
         (header.kind & BASE_MASK) <= LAST_BASE;
}

static bool has_integer_samples(unsigned kind) {
  const unsigned base = kind & BASE_MASK;
  return base == WAVEFORM || base == INTEGER_REFLECTION || base == DISCRETE || kind & QUANTIZED;
}

/* Returns whether the file ends with the data, or the checksum, that `header` describes. */
static bool matches_file_size(Header header, const KmInputStream *in) {
  const int64_t excess = in->size - km_input_tell(in) - (int64_t)sizeof header -
                         (int64_t)header.rows * header.row_bytes;
  return in->seekable && (excess == 0 || (excess == 2 && header.kind & CHECKSUM));
}

/* HTK writes the machine's byte order under NATURALWRITEORDER. */
static bool is_little_endian(const KmInputStream *in) {
  const Header big = peek_header(in, true), little = peek_header(in, false);
  if (!is_plausible(little) || has_integer_samples(little.kind)) return false;
  if (matches_file_size(big, in)) return false;
  return matches_file_size(little, in) || (big.period != 0 && !is_plausible(big));
}

/* HTK has no magic number. Below 2^24 rows the first byte of a big-endian file is zero, which only
 * Kaldi's binary marker shares. Other files are recognized by their size. */
static bool detect_htk(KmInputStream *in, KmKind kind, const KmReadContext *context) {
  if (kind != KM_KIND_MATRIX || (context->is_binary && !context->allows_marker)) return false;
  if (context->force_htk) return true;
  const bool starts_with_zero = km_input_peek(in) == 0;
  const bool has_known_size = context->at_file_start && in->seekable;
  if ((!starts_with_zero && !has_known_size) || km_input_starts_with(in, "\0B", 2) ||
      !km_input_has_bytes(in, sizeof(Header))) {
    return false;
  }
  return (starts_with_zero && is_plausible(peek_header(in, true))) ||
         (has_known_size && is_little_endian(in) && matches_file_size(peek_header(in, false), in));
}

KmStatus km_check_htk_kind(unsigned kind) {
  if (!has_integer_samples(kind) && !(kind & COMPRESSED)) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT,
                 "options->htk_kind is 0x%04X; expected a kind with uncompressed floats", kind);
}

static KmStatus read_htk_header(KmObject *object, KmInputStream *in, KmReadContext *) {
  if (!km_input_has_bytes(in, sizeof(Header))) return km_input_fail_truncated(in);
  object->big_endian = !is_little_endian(in);
  const Header header = peek_header(in, object->big_endian);
  if (has_integer_samples(header.kind)) {
    return KM_FAIL_AT(in, "HTK's kind 0x%04X contains %s; expected float or compressed features",
                      header.kind, header.kind & BASE_MASK ? "integers" : "audio");
  }
  const bool is_compressed = header.kind & COMPRESSED;
  const int element_bytes = is_compressed ? 2 : 4, scale_rows = is_compressed ? SCALE_ROWS : 0;
  if (header.rows < scale_rows || header.row_bytes < 0 || header.row_bytes % element_bytes != 0 ||
      (header.row_bytes == 0 && header.rows > 0)) {
    return KM_FAIL_AT(in, "%s HTK header gives %d rows of %d bytes",
                      is_compressed ? "a compressed" : "an", header.rows, header.row_bytes);
  }
  in->cursor += sizeof header;
  object->storage = (KmStorage){KM_FORM_HTK, "HTK", KM_F32, header.period,
                                header.kind & ~(CHECKSUM | COMPRESSED)};
  object->rows = header.rows - scale_rows;
  object->cols = header.row_bytes / element_bytes;
  object->bytes = (int64_t)header.rows * header.row_bytes;
  object->prefix_bytes = (int64_t)scale_rows * header.row_bytes;
  /* Kaldi copies the flag without the checksum, so a file may end without one. */
  const bool ends_file = in->seekable && in->size - km_input_tell(in) == object->bytes;
  object->trailer_bytes = header.kind & CHECKSUM && !ends_file ? 2 : 0;
  return KM_OK;
}

/* The 16-bit code q in column c decodes to (q + offsets[c]) / scales[c]. */
static KmStatus decompress_rows(KmObject *object) {
  const int64_t row_count = object->loaded.rows, col_count = object->cols;
  char *code_bytes = object->data.data + object->prefix_bytes;
  if (object->big_endian) {
    km_swap_bytes(object->data.data, 2 * col_count, 4);
    km_swap_bytes(code_bytes, row_count * col_count, 2);
  }
  const float *scales = (const float *)object->data.data, *offsets = scales + col_count;
  for (int64_t col = 0; col < col_count && row_count > 0; col++) {
    if (isfinite(scales[col]) && scales[col] != 0 && isfinite(offsets[col])) continue;
    return KM_FAIL(KM_ERR_FORMAT,
                   "compressed HTK column %" PRId64
                   " has scale %g and offset %g; expected finite values and a nonzero scale",
                   col, scales[col], offsets[col]);
  }
  KM_TRY(km_buffer_reserve(&object->values, row_count * col_count * sizeof(float)));
  const int16_t *codes = (const int16_t *)code_bytes;
  float *values = (float *)object->values.data;
  for (int64_t row = 0; row < row_count; row++, codes += col_count, values += col_count) {
    for (int64_t col = 0; col < col_count; col++) {
      values[col] = ((float)codes[col] + offsets[col]) / scales[col];
    }
  }
  km_adopt_converted_values(object);
  return KM_OK;
}

static KmStatus read_htk_data(KmObject *object, KmInputStream *in) {
  KM_TRY(km_read_elements(object, in));
  if (object->prefix_bytes) return decompress_rows(object);
  if (object->big_endian) km_swap_bytes(object->data.data, (int64_t)object->data.size / 4, 4);
  return KM_OK;
}

static KmStatus check_float_matrix(const KmItem *item) {
  if (item->kind != KM_KIND_MATRIX) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "the object is %s; expected a matrix for HTK's or Sphinx's format",
                   km_describe_kind(item->kind));
  }
  KM_TRY(km_check_item_shape(item));
  return km_check_matrix_float_range(item->dense);
}

static KmStatus check_htk_item(const KmItem *item) {
  KM_TRY(check_float_matrix(item));
  const KmDense *m = item->dense;
  if (m->cols <= MAX_COLUMNS && (m->cols > 0 || m->rows == 0)) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, "%s has %" PRId64 " columns; expected 1 to %d for HTK's format",
                 km_get_name(m), m->cols, MAX_COLUMNS);
}

static KmStatus check_sphinx_item(const KmItem *item) {
  KM_TRY(check_float_matrix(item));
  if (item->dense->rows * item->dense->cols <= INT32_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, KM_SHAPE " is too large for a 32-bit element count: use .npy",
                 KM_SHAPE_OF(item->dense));
}

static void write_floats(const KmDense *m, KmOutput *out, bool big_endian) {
  constexpr int CHUNK_SIZE = 4096;
  for (int64_t r = 0; r < m->rows && m->cols; r++) {
    for (int64_t c = 0; c < m->cols; c += CHUNK_SIZE) {
      const int64_t count = km_min(CHUNK_SIZE, m->cols - c);
      const void *source = km_get_element_address(m, r, c);
      char *cursor = km_output_reserve(out, 4 * count);
      if (m->dtype == KM_F64) {
        for (int64_t i = 0; i < count; i++)
          memcpy(cursor + 4 * i, &(float){(float)((const double *)source)[i]}, 4);
      }
      if (m->dtype == KM_F32) memcpy(cursor, source, 4 * count);
      if (big_endian) km_swap_bytes(cursor, count, 4);
      km_output_advance(out, cursor + 4 * count);
    }
  }
}

static void write_htk(const KmItem *item, KmOutput *out, const KmWriteOptions *options, bool) {
  const KmDense *m = item->dense;
  const Header header = swap_header_bytes(
      (Header){(int32_t)m->rows, options->htk_period ? options->htk_period : DEFAULT_PERIOD,
               (int16_t)(4 * m->cols), options->htk_kind ? options->htk_kind & ~CHECKSUM : USER});
  km_output_write(out, &header, sizeof header);
  write_floats(m, out, true);
}

static void write_sphinx(const KmItem *item, KmOutput *out, const KmWriteOptions *, bool) {
  const KmDense *m = item->dense;
  const int32_t count = (int32_t)(m->rows * m->cols);
  km_output_write(out, &count, sizeof count);
  write_floats(m, out, false);
}

const KmFormat km_htk_format = {.form = KM_FORM_HTK,
                                .name = "HTK's format",
                                .dtypes = KM_KALDI_DTYPES,
                                .detect = detect_htk,
                                .read_header = read_htk_header,
                                .read_data = read_htk_data,
                                .check_item = check_htk_item,
                                .write = write_htk};

const KmFormat km_sphinx_format = {.form = KM_FORM_SPHINX,
                                   .name = "Sphinx's format",
                                   .dtypes = KM_KALDI_DTYPES,
                                   .check_item = check_sphinx_item,
                                   .write = write_sphinx};
