/* Uploads and downloads, across the sizes at which they change method, and pinned matrices. */
#include "tests/device/support.h"

static const struct {
  int64_t rows, cols;
} shapes[] = {{1, 1},      {7, 3},      {64, 512},    {257, 255},   {1, 65537},
              {100003, 1}, {3, 300001}, {1021, 1031}, {2, 4500001}, {230003, 41}};

constexpr int SHAPE_COUNT = sizeof shapes / sizeof *shapes;
constexpr int HOST_GAPS = 1;
constexpr int DEVICE_GAPS = 2;
constexpr int PINNED = 4;

/* Whether the first `cols` columns count up from 0 and the others hold -1. */
static bool is_pattern(const KmMatrix *m, int64_t cols) {
  bool is_correct = true;
  for (int64_t r = 0; r < m->rows; r++) {
    const float *floats = km_matrix_row_f32(m, r);
    const double *doubles = km_matrix_row_f64(m, r);
    for (int64_t c = 0; c < m->cols; c++) {
      is_correct &= (floats ? floats[c] : doubles[c]) == (c < cols ? (double)(r * cols + c) : -1);
    }
  }
  return is_correct;
}

START_TEST(a_round_trip_keeps_values_and_gaps) {
  const int64_t rows = shapes[_i / 8].rows, cols = shapes[_i / 8].cols;
  const KmDtype dtype = _i / 8 % 3 == 1 ? KM_F64 : KM_F32;
  KmMatrix host = {.dtype = dtype}, downloaded = {.dtype = dtype};
  KmCuMatrix device = {.dtype = dtype};
  ck_ok((_i & PINNED ? km_matrix_resize_pinned : km_matrix_resize)(
      &host, rows, cols + (_i & HOST_GAPS ? 3 : 0), KM_UNDEFINED));
  ck_ok(km_cu_matrix_resize(&device, rows, cols + (_i & DEVICE_GAPS ? 1 : 0), KM_UNDEFINED));
  KmMatrix host_view = km_matrix_col_range(&host, 0, cols);
  KmCuMatrix device_view = km_cu_matrix_col_range(&device, 0, cols);
  km_matrix_set(&host, -2);
  km_matrix_set_sequence(&host_view, 0, 1);
  km_cu_matrix_set(&device, -1);

  ck_ok(km_cu_matrix_copy_from_host(&device_view, &host_view, KM_NO_TRANS));
  km_matrix_set(&host, -1); /* the buffer can be reused immediately */
  ck_ok(km_cu_matrix_copy_to_host(&device_view, &host_view, KM_NO_TRANS));
  ck_assert(is_pattern(&host, cols));
  ck_ok(km_cu_matrix_assign_to_host(&device, &downloaded, KM_NO_TRANS));
  ck_assert(is_pattern(&downloaded, cols));
  km_matrix_free(&host);
  km_matrix_free(&downloaded);
  km_cu_matrix_free(&device);
}

START_TEST(uploads_behind_slow_work_keep_their_values) {
  constexpr int ROWS = 100;
  KmCuMatrix busy = make_filled_matrix(4096, on_gpu() ? 4096 : 1, 1),
             device = make_filled_matrix(ROWS, 50, -1);
  for (int i = 0; i < 50; i++) km_cu_matrix_scale(&busy, -1);
  KmMatrix host = {0};
  ck_ok((_i ? km_matrix_resize_pinned : km_matrix_resize)(&host, 1, 50, KM_UNDEFINED));
  for (int r = 0; r < ROWS; r++) {
    km_matrix_set_sequence(&host, 50 * r, 1);
    km_cu_matrix_copy_from_host(KM_REF(km_cu_matrix_row_range(&device, r, 1)), &host, KM_NO_TRANS);
  }
  ck_ok(km_cu_matrix_assign_to_host(&device, &host, KM_NO_TRANS));
  ck_assert(host.rows == ROWS && is_pattern(&host, 50));
  km_matrix_free(&host);
  km_cu_matrix_free(&busy);
  km_cu_matrix_free(&device);
}

START_TEST(the_stride_may_exceed_2_gib) {
  const int64_t stride = (INT64_C(1) << 29) + 5;
  KmCuMatrix device = {0};
  KmMatrix host = {0};
  ck_ok(km_cu_matrix_resize(&device, 2, stride, KM_UNDEFINED));
  KmCuMatrix view = km_cu_matrix_col_range(&device, stride - 3, 3);
  km_matrix_resize(&host, 2, 3, KM_UNDEFINED);
  km_matrix_set_sequence(&host, 0, 1);
  ck_ok(km_cu_matrix_copy_from_host(&view, &host, KM_NO_TRANS));
  km_matrix_set_zero(&host);
  ck_ok(km_cu_matrix_copy_to_host(&view, &host, KM_NO_TRANS));
  ck_assert(is_pattern(&host, 3));
  km_matrix_free(&host);
  km_cu_matrix_free(&device);
  km_pool_trim();
}

START_TEST(a_pinned_matrix_resizes_like_any_other) {
  KmMatrix m = {.dtype = KM_F64};
  ck_ok(km_matrix_resize(&m, 2, 2, KM_UNDEFINED));
  km_matrix_set(&m, 3);
  ck_ok(km_matrix_resize_pinned(&m, 2, 2, KM_COPY_DATA));
  ck_ok(km_matrix_resize_pinned(&m, 3, 5, KM_COPY_DATA));
  const void *data = m.data;
  ck_ok(km_matrix_resize_pinned(&m, 3, 5, KM_COPY_DATA));
  ck_fails(km_matrix_resize_pinned(&m, -1, 5, KM_SET_ZERO), KM_ERR_SHAPE, "negative");
  ck_fails(km_matrix_resize_pinned(&m, 1 << 23, 1 << 23, KM_UNDEFINED), KM_ERR_MEMORY, "");
  ck_fails(km_matrix_resize_pinned(nullptr, 1, 1, KM_SET_ZERO), KM_ERR_ARGUMENT, "null");
  KmMatrix view = km_matrix_row_range(&m, 0, 1);
  ck_fails(km_matrix_resize_pinned(&view, 2, 2, KM_SET_ZERO), KM_ERR_ARGUMENT, "view");
  ck_assert(m.data == data && m.dtype == KM_F64 && km_matrix_sum(&m) == 12);
  ck_ok(km_matrix_resize_pinned(&m, 0, 40, KM_SET_ZERO));
  ck_assert(m.cols == 40 && !m.data);
  ck_fails(km_matrix_set_zero(&view), KM_ERR_ARGUMENT, "freed");
}

void add_transfer_tests(TCase *tests) {
  /* On the CPU a transfer is an ordinary copy, which the small shapes cover. */
  tcase_add_loop_test(tests, a_round_trip_keeps_values_and_gaps, 0,
                      8 * (on_gpu() ? SHAPE_COUNT : 4));
  tcase_add_loop_test(tests, uploads_behind_slow_work_keep_their_values, 0, 2);
  tcase_add_test(tests, a_pinned_matrix_resizes_like_any_other);
  if (on_gpu()) tcase_add_test(tests, the_stride_may_exceed_2_gib);
}
