/* Writes Kaldi's binary and text formats. */
#include "matrix/core/codec.h"
#include "matrix/core/packed.h"
#include "matrix/io/format/item.h"
#include "matrix/io/format/numbers.h"
#include "matrix/ops/sparse/sparse.h"

/* The two formats have the same numbers in the same order. */
typedef struct Serializer {
  KmOutput *out;
  bool is_binary;
  int digits;
} Serializer;

static void write_sized(const Serializer *serializer, const void *value, size_t size) {
  char *cursor = km_output_reserve(serializer->out, 1 + size);
  *cursor = (char)size;
  km_output_advance(serializer->out, mempcpy(cursor + 1, value, size));
}

static void end_number(const Serializer *serializer, char *end) {
  *end = ' ';
  km_output_advance(serializer->out, end + 1);
}

static void write_int(const Serializer *serializer, int32_t value) {
  if (serializer->is_binary) {
    write_sized(serializer, &value, sizeof value);
  } else {
    end_number(serializer,
               km_print_int(km_output_reserve(serializer->out, KM_MAX_NUMBER_BYTES), value));
  }
}

static void write_real(const Serializer *serializer, double value, KmDtype dtype) {
  const float rounded = (float)value;
  const void *stored = &value;
  if (dtype == KM_F32) stored = &rounded, value = rounded;
  if (serializer->is_binary) {
    write_sized(serializer, stored, km_dtype_size(dtype));
  } else {
    char *cursor = km_output_reserve(serializer->out, KM_MAX_NUMBER_BYTES);
    end_number(serializer, km_print_real(cursor, value, dtype, serializer->digits));
  }
}

static void write_text_only(const Serializer *serializer, const char *text) {
  if (!serializer->is_binary) km_output_write_text(serializer->out, text);
}

static void write_count(const Serializer *serializer, int64_t count) {
  if (serializer->is_binary) write_int(serializer, (int32_t)count);
}

static void write_tag(const Serializer *serializer, KmDtype dtype, char kind_letter) {
  static const char dtype_letters[KM_DTYPE_COUNT] = {[KM_F32] = 'F', [KM_F64] = 'D'};
  km_output_write(serializer->out, (char[]){dtype_letters[dtype], kind_letter, ' '}, 3);
}

static void write_binary_dense(const Serializer *serializer, const KmDense *d, bool is_matrix) {
  write_tag(serializer, d->dtype, is_matrix ? 'M' : 'V');
  if (is_matrix) write_count(serializer, km_is_empty(d) ? 0 : d->rows);
  write_count(serializer, km_is_empty(d) ? 0 : d->cols);
  km_write_elements(d, serializer->out);
}

static void write_text_dense(const Serializer *serializer, const KmDense *d, bool is_matrix) {
  write_text_only(serializer, is_matrix && !km_is_empty(d) ? " [" : " [ ");
  for (int64_t r = 0; r < d->rows && d->cols && serializer->out->failure.status == KM_OK; r++) {
    if (is_matrix) write_text_only(serializer, "\n  ");
    const void *row = km_get_element_address(d, r, 0);
    for (int64_t c = 0; c < d->cols; c++) {
      write_real(serializer, km_load_real(row, d->dtype, c), d->dtype);
    }
  }
  write_text_only(serializer, "]\n");
}

static void write_packed(const Serializer *serializer, const KmDense *d) {
  const int64_t n = km_count_packed_rows(d->cols);
  if (serializer->is_binary) {
    write_tag(serializer, d->dtype, 'P');
    write_count(serializer, n);
    km_write_elements(d, serializer->out);
    return;
  }
  write_text_only(serializer, n ? "[" : "[ ");
  for (int64_t r = 0; r < n && serializer->out->failure.status == KM_OK; r++) {
    write_text_only(serializer, "\n");
    for (int64_t i = km_get_packed_offset(r); i < km_get_packed_offset(r + 1); i++) {
      write_real(serializer, km_load_real(d->data, d->dtype, i), d->dtype);
    }
  }
  write_text_only(serializer, "]\n");
}

static void write_compressed(const Serializer *serializer, const KmCompressedMatrix *c) {
  static const char *const tags[] = {"CM ", "CM2 ", "CM3 "};
  const KmCodecHeader header = {c->min, c->range, (int32_t)c->rows, (int32_t)c->cols};
  km_output_write_text(serializer->out, tags[c->codec]);
  km_output_write(serializer->out, &header, sizeof header);
  km_output_write(serializer->out, c->data, km_get_encoded_bytes(c->codec, c->rows, c->cols));
}

static void write_integers(const Serializer *serializer, const KmDense *a, bool in_table) {
  write_count(serializer, a->cols);
  if (serializer->is_binary && !in_table) {
    km_write_elements(a, serializer->out);
    return;
  }
  write_text_only(serializer, in_table ? "" : "[ ");
  for (int64_t i = 0; i < a->cols; i++) write_int(serializer, ((const int32_t *)a->data)[i]);
  write_text_only(serializer, in_table ? "\n" : "]\n");
}

static void write_posterior(const Serializer *serializer, const KmPosterior *p) {
  write_count(serializer, p->frames);
  for (int64_t t = 0; t < p->frames; t++) {
    write_count(serializer, p->starts[t + 1] - p->starts[t]);
    write_text_only(serializer, "[ ");
    for (int64_t i = p->starts[t]; i < p->starts[t + 1]; i++) {
      write_int(serializer, p->entries[i].index);
      write_real(serializer, p->entries[i].weight, KM_F32);
    }
    write_text_only(serializer, "] ");
  }
  write_text_only(serializer, "\n");
}

static void write_sparse(const Serializer *serializer, const KmSparse *s, bool is_matrix) {
  if (is_matrix) {
    km_output_write_text(serializer->out, serializer->is_binary ? "SM " : "rows=");
    write_int(serializer, (int32_t)s->rows);
  }
  for (int64_t r = 0; r < s->rows && serializer->out->failure.status == KM_OK; r++) {
    const int64_t first = km_get_sparse_row_start(s, r), end = km_get_sparse_row_start(s, r + 1);
    km_output_write_text(serializer->out, serializer->is_binary ? "SV " : "dim=");
    write_int(serializer, (int32_t)s->cols);
    write_count(serializer, end - first);
    write_text_only(serializer, "[ ");
    for (int64_t k = first; k < end; k++) {
      write_int(serializer, s->columns[k]);
      write_real(serializer, km_load_real(s->values, s->dtype, k), s->dtype);
    }
    write_text_only(serializer, "] ");
  }
  if (is_matrix) write_text_only(serializer, "\n");
}

static void write_words(KmOutput *out, const KmWords *words, const char *separator) {
  for (int64_t i = 0; i < words->count; i++) {
    km_output_write_text(out, words->items[i]);
    km_output_write_text(out, separator);
  }
}

static void write_uncompressed(const Serializer *serializer, const KmItem *item, bool in_table) {
  switch (item->kind) {
    case KM_KIND_MATRIX:
    case KM_KIND_VECTOR:
      (serializer->is_binary ? write_binary_dense : write_text_dense)(serializer, item->dense,
                                                                      item->kind == KM_KIND_MATRIX);
      return;
    case KM_KIND_PACKED: write_packed(serializer, item->dense); return;
    case KM_KIND_INT_VECTOR: write_integers(serializer, item->dense, in_table); return;
    case KM_KIND_POSTERIOR: write_posterior(serializer, item->posterior); return;
    case KM_KIND_SPARSE_MATRIX:
    case KM_KIND_SPARSE_VECTOR:
      write_sparse(serializer, item->sparse, item->kind == KM_KIND_SPARSE_MATRIX);
      return;
    case KM_KIND_WORD: write_words(serializer->out, item->words, in_table ? "\n" : " "); return;
    case KM_KIND_WORDS:
      write_words(serializer->out, item->words, " ");
      km_output_write_text(serializer->out, "\n");
      return;
    case KM_KIND_INT: write_int(serializer, (int32_t)item->scalar); break;
    case KM_KIND_REAL: write_real(serializer, item->scalar, item->scalar_dtype); break;
  }
  if (in_table) write_text_only(serializer, "\n");
}

void km_write_kaldi_item(const KmItem *item, KmOutput *out, const KmWriteOptions *options,
                         bool in_table) {
  const Serializer serializer = {out, options->form == KM_FORM_BINARY, options->digits};
  if (item->compressed) {
    write_compressed(&serializer, item->compressed);
  } else {
    write_uncompressed(&serializer, item, in_table);
  }
}
