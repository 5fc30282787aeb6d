#include "tests/attention/support.h"

static KmRng rng;
static uint64_t index_state;

void seed_generator(uint64_t seed) {
  rng = km_rng(seed);
  index_state = (seed + 1) * 0x9e3779b97f4a7c15;
}

int draw_index(int count) {
  index_state = index_state * 6364136223846793005 + 1442695040888963407;
  return (int)((index_state >> 33) % count);
}

KmMatrix create_zeros(int64_t rows, int64_t cols) {
  KmMatrix m = {.dtype = KM_F64};
  ck_ok(km_matrix_resize(&m, rows, cols, KM_SET_ZERO));
  return m;
}

TestMatrix create_matrix(KmDtype dtype, int64_t rows, int64_t cols, bool is_aligned) {
  TestMatrix m = {create_zeros(rows, cols), .storage.dtype = dtype};
  const int64_t margin = is_aligned ? 8 : 1;
  ck_ok(km_cu_matrix_resize(&m.storage, rows, cols + 2 * margin, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set(&m.storage, NAN));
  m.view = km_cu_matrix_col_range(&m.storage, margin, cols);
  ck_ok(km_matrix_set_randn(&m.values, &rng));
  upload_matrix(&m);
  return m;
}

void upload_matrix(TestMatrix *m) {
  KmMatrix rounded = {.dtype = m->view.dtype};
  ck_ok(km_matrix_assign(&rounded, &m->values, KM_NO_TRANS));
  ck_ok(km_matrix_copy_from_mat(&m->values, &rounded, KM_NO_TRANS));
  ck_ok(km_cu_matrix_copy_from_host(&m->view, &rounded, KM_NO_TRANS));
  km_matrix_free(&rounded);
}

static bool is_acceptable(double actual, double expected, double tolerance) {
  if (isinf(tolerance)) return isfinite(actual);
  if (isnan(expected)) return isnan(actual);
  return actual == expected || fabs(actual - expected) <= tolerance;
}

void assert_matrix(const TestMatrix *m, const KmMatrix *tolerances, const char *label) {
  KmMatrix all = {.dtype = KM_F64};
  ck_ok(km_cu_matrix_assign_to_host(&m->storage, &all, KM_NO_TRANS));
  const int64_t margin = (all.cols - m->view.cols) / 2;
  for (int64_t r = 0; r < all.rows; r++) {
    for (int64_t c = -margin; c < m->view.cols + margin; c++) {
      const bool is_inside = c >= 0 && c < m->view.cols;
      const double actual = *get_element(&all, r, margin + c),
                   expected = is_inside ? *get_element(&m->values, r, c) : NAN,
                   tolerance = is_inside && tolerances ? *get_element(tolerances, r, c) : 0;
      if (is_acceptable(actual, expected, tolerance)) continue;
      ck_abort_msg("%s: element (%ld, %ld) of %ldx%ld %s is %.9g; expected %.9g within %.3g", label,
                   r, c, m->view.rows, m->view.cols, km_dtype_name(m->view.dtype), actual, expected,
                   tolerance);
    }
  }
  km_matrix_free(&all);
}

void free_matrix(TestMatrix *m) {
  km_matrix_free(&m->values);
  km_cu_matrix_free(&m->storage);
}

Batch create_batch(int count, const int32_t *lengths, BatchLayout layout) {
  Batch batch = {count};
  for (int n = 0; n < count; n++) {
    const int i = layout == STACKED ? n : count - 1 - n;
    batch.starts[i] = layout == STACKED
                          ? batch.row_count
                          : (layout == WITH_GAPS ? batch.row_count : 0) + draw_index(4);
    batch.lengths[i] = lengths[i];
    if (batch.starts[i] + lengths[i] > batch.row_count)
      batch.row_count = batch.starts[i] + lengths[i];
    if (lengths[i] > batch.max_length) batch.max_length = lengths[i];
  }
  ck_ok(layout == STACKED
            ? km_cu_segments_assign(&batch.segments, lengths, count)
            : km_cu_segments_assign_ranges(&batch.segments, batch.starts, lengths, count));
  ck_assert(batch.segments.row_count == batch.row_count &&
            batch.segments.max_length == batch.max_length);
  return batch;
}

Batch create_cache_batch(int count, const int32_t *lengths, int max_length) {
  Batch batch = {count, count * max_length, max_length};
  for (int i = 0; i < count; i++) batch.starts[i] = i * max_length, batch.lengths[i] = lengths[i];
  ck_ok(km_cu_segments_reserve(&batch.segments, count, max_length));
  ck_ok(km_cu_segments_set_lengths(&batch.segments, lengths, count));
  return batch;
}
