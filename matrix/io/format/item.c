#include "matrix/io/format/item.h"

#include "matrix/io/format/narrowing.h"

KmStatus km_check_word(const char *word, const char *role) {
  if (!word || !*word)
    return KM_FAIL(KM_ERR_ARGUMENT, "the %s is missing; expected a non-empty string", role);
  const size_t length = strnlen(word, KM_MAX_WORD + 1);
  if (length > KM_MAX_WORD) {
    return KM_FAIL(KM_ERR_ARGUMENT, "the %s is longer than %d bytes", role, KM_MAX_WORD);
  }
  for (const unsigned char *c = (const unsigned char *)word; *c; c++) {
    if (*c > ' ' && *c != 0x7F && *c != 0xFF) continue;
    return KM_FAIL(KM_ERR_ARGUMENT, "the %s \"%s\" contains whitespace or a control character",
                   role, km_make_excerpt(word, length).text);
  }
  return KM_OK;
}

static KmStatus check_count(int64_t count, int64_t max_count, const char *name) {
  if (count >= 0 && count <= max_count) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is %" PRId64 "; expected 0 to %" PRId64, name, count,
                 max_count);
}

static KmStatus check_posterior(const KmPosterior *posterior) {
  KM_TRY(KM_REQUIRE_POINTER(posterior));
  KM_TRY(check_count(posterior->frames, INT32_MAX, "posterior->frames"));
  if (posterior->frames == 0) return KM_OK;
  KM_TRY(KM_REQUIRE_POINTER(posterior->starts));
  KM_TRY(check_count(posterior->starts[0], INT64_MAX, "posterior->starts[0]"));
  for (int64_t t = 0; t < posterior->frames; t++) {
    const int64_t first = posterior->starts[t], end = posterior->starts[t + 1];
    if (end < first) {
      return KM_FAIL(KM_ERR_ARGUMENT,
                     "posterior->starts[%" PRId64 "] = %" PRId64 " is less than starts[%" PRId64
                     "] = %" PRId64,
                     t + 1, end, t, first);
    }
    KM_TRY(check_count(end - first, INT32_MAX, "the entry count of a frame of posterior"));
    if (end > first) KM_TRY(KM_REQUIRE_POINTER(posterior->entries));
  }
  return KM_OK;
}

static KmStatus check_words(const KmWords *words) {
  KM_TRY(KM_REQUIRE_POINTER(words));
  KM_TRY(check_count(words->count, INT64_MAX, "words->count"));
  if (words->count) KM_TRY(KM_REQUIRE_POINTER(words->items));
  for (int64_t i = 0; i < words->count; i++) KM_TRY(km_check_word(words->items[i], "word"));
  return KM_OK;
}

KmStatus km_check_item_shape(const KmItem *item) {
  if (item->kind > KM_KIND_INT_VECTOR || item->kind == KM_KIND_PACKED) return KM_OK;
  const int64_t rows = item->compressed ? item->compressed->rows : item->dense->rows;
  const int64_t cols = item->compressed ? item->compressed->cols : item->dense->cols;
  if (rows <= INT32_MAX && cols <= INT32_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, KM_SHAPE " is too large for 32-bit sizes: use .npy", rows, cols);
}

KmStatus km_check_item(const KmItem *item) {
  if (item->kind == KM_KIND_POSTERIOR) return check_posterior(item->posterior);
  if (item->kind >= KM_KIND_WORD) return check_words(item->words);
  if (item->kind != KM_KIND_REAL) return KM_OK;
  switch (item->scalar_dtype) {
    case KM_F32: return km_check_float_range(item->scalar);
    case KM_F64: return KM_OK;
    default:
      return KM_FAIL(KM_ERR_DTYPE, "dtype is %s; expected f32 or f64",
                     km_dtype_name(item->scalar_dtype));
  }
}

void km_write_elements(const KmDense *d, KmOutput *out) {
  if (km_is_packed(d) || km_is_empty(d)) {
    km_output_write(out, d->data, km_get_span_bytes(d));
    return;
  }
  for (int64_t r = 0; r < d->rows; r++) {
    km_output_write(out, km_get_element_address(d, r, 0), d->cols * km_dtype_size(d->dtype));
  }
}
