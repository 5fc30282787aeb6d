/* DLPack export and import. tests/interop does the same with NumPy and PyTorch. */
#include "cudamatrix/api/dlpack/tensors.h"
#include "tests/device/support.h"

/* A producer of tensors, which counts their deletions. */
typedef struct Producer {
  DLManagedTensor managed;
  int64_t shape[2], strides[2];
  int deletion_count;
  KmCuEvent work; /* must be complete at the deletion */
} Producer;

static void count_deletion(DLManagedTensor *self) {
  Producer *producer = self->manager_ctx;
  producer->deletion_count += km_cu_event_is_done(&producer->work) ? 1 : 100;
}

static DLManagedTensor *make_tensor(Producer *producer, void *data, bool is_on_gpu, int64_t rows,
                                    int64_t cols) {
  const DLDevice device = {is_on_gpu ? kDLCUDA : kDLCPU, is_on_gpu ? km_device_current() : 0};
  *producer = (Producer){{{data, device, 2, {kDLFloat, 32, 1}, producer->shape, producer->strides},
                          producer,
                          count_deletion},
                         {rows, cols},
                         {cols, 1}};
  return &producer->managed;
}

START_TEST(an_export_describes_a_view_and_outlives_its_owner) {
  static const DLDataType types[] = {
      {kDLFloat, 32, 1}, {kDLFloat, 64, 1}, {0}, {0}, {kDLComplex, 64, 1}, {kDLComplex, 128, 1},
      {kDLFloat, 16, 1}, {kDLBfloat, 16, 1}};
  const KmDtype dtype = (KmDtype[]){KM_F32, KM_F64, KM_C64, KM_C128, KM_F16, KM_BF16}[_i];
  KmMatrix values = {.dtype = dtype}, downloaded = {.dtype = dtype};
  KmCuMatrix m = {.dtype = dtype}, imported = {0};
  km_matrix_resize(&values, 5, 8, KM_UNDEFINED);
  const size_t size = km_dtype_size(dtype);
  for (size_t i = 0; i < 40 * size; i++) ((char *)values.data)[i] = (char)(i % 61);
  km_cu_matrix_assign_from_host(&m, &values, KM_NO_TRANS);
  const KmCuMatrix view = km_cu_matrix_range(&m, 1, 3, 2, 4);
  DLManagedTensor *tensor;
  ck_ok(km_cu_matrix_to_dlpack(&view, nullptr, &tensor));
  const DLTensor *t = &tensor->dl_tensor;
  ck_assert(t->data == view.data && t->ndim == 2 && t->shape[0] == 3 && t->shape[1] == 4);
  ck_assert(t->strides[0] == 8 && t->strides[1] == 1 && t->byte_offset == 0);
  ck_assert_int_eq(t->device.device_type, on_gpu() ? kDLCUDA : kDLCPU);
  ck_assert_mem_eq(&t->dtype, &types[dtype], sizeof t->dtype);

  km_cu_matrix_free(&m);
  km_cu_matrix_resize(&m, 5, 8, KM_SET_ZERO);
  ck_fails(km_cu_matrix_to_dlpack(&view, nullptr, &tensor), KM_ERR_ARGUMENT, "freed");
  ck_ok(km_cu_matrix_from_dlpack(&imported, tensor));
  ck_assert(imported.data == view.data && imported.dtype == dtype && imported.stride == 8);
  ck_ok(km_cu_matrix_assign_to_host(&imported, &downloaded, KM_NO_TRANS));
  for (int r = 0; r < 3; r++) {
    ck_assert_mem_eq(km_matrix_row_of(&downloaded, r, dtype),
                     (char *)km_matrix_row_of(&values, r + 1, dtype) + 2 * size, 4 * size);
  }
  km_cu_matrix_free(&m);
  km_cu_matrix_free(&imported);
  km_matrix_free(&values);
  km_matrix_free(&downloaded);
}

/* The import frees the object that was exported. */
#define ROUND_TRIP(x, Tensor, out, in, ...)                    \
  do {                                                         \
    Tensor *tensor;                                            \
    const typeof(x) old = x;                                   \
    ck_ok(out(&(x), __VA_ARGS__(&tensor)));                    \
    ck_ok(in(&(x), tensor));                                   \
    ck_assert((x).data == old.data && (x).dtype == old.dtype); \
  } while (0)

START_TEST(every_type_round_trips_in_both_versions) {
  const int64_t live = get_pool_stats().live_blocks, dim = _i ? 7 : 0;
  KmMatrix m = {0};
  KmVector v = {.dtype = KM_F64};
  KmArray a = {.dtype = KM_I64};
  KmCuMatrix cu_m = make_filled_matrix(3, dim, 2);
  KmCuVector cu_v = {0};
  KmCuArray cu_a = {0};
  (_i == 2 ? km_matrix_resize_pinned : km_matrix_resize)(&m, 3, dim, KM_UNDEFINED);
  km_matrix_set(&m, 2);
  km_vector_resize(&v, dim, KM_SET_ZERO);
  km_array_resize(&a, dim, KM_SET_ZERO);
  km_cu_vector_resize(&cu_v, dim, KM_SET_ZERO);
  km_cu_array_resize(&cu_a, dim, KM_SET_ZERO);
  ROUND_TRIP(m, DLManagedTensor, km_matrix_to_dlpack, km_matrix_from_dlpack, );
  ROUND_TRIP(m, DLManagedTensorVersioned, km_matrix_to_dlpack_versioned,
             km_matrix_from_dlpack_versioned, );
  ROUND_TRIP(v, DLManagedTensor, km_vector_to_dlpack, km_vector_from_dlpack, );
  ROUND_TRIP(v, DLManagedTensorVersioned, km_vector_to_dlpack_versioned,
             km_vector_from_dlpack_versioned, );
  ROUND_TRIP(a, DLManagedTensor, km_array_to_dlpack, km_array_from_dlpack, );
  ROUND_TRIP(a, DLManagedTensorVersioned, km_array_to_dlpack_versioned,
             km_array_from_dlpack_versioned, );
  ROUND_TRIP(cu_m, DLManagedTensor, km_cu_matrix_to_dlpack, km_cu_matrix_from_dlpack, nullptr, );
  ROUND_TRIP(cu_m, DLManagedTensorVersioned, km_cu_matrix_to_dlpack_versioned,
             km_cu_matrix_from_dlpack_versioned, nullptr, );
  ROUND_TRIP(cu_v, DLManagedTensor, km_cu_vector_to_dlpack, km_cu_vector_from_dlpack,
             KM_NO_STREAM, );
  ROUND_TRIP(cu_v, DLManagedTensorVersioned, km_cu_vector_to_dlpack_versioned,
             km_cu_vector_from_dlpack_versioned, KM_NO_STREAM, );
  ROUND_TRIP(cu_a, DLManagedTensor, km_cu_array_to_dlpack, km_cu_array_from_dlpack,
             km_cu_stream(), );
  ROUND_TRIP(cu_a, DLManagedTensorVersioned, km_cu_array_to_dlpack_versioned,
             km_cu_array_from_dlpack_versioned, km_cu_stream(), );
  ck_assert(m.rows == 3 && km_matrix_sum(&m) == 6 * dim && km_cu_matrix_sum(&cu_m) == 6 * dim);
  ck_assert(v.dim == dim && a.dim == dim && cu_v.dim == dim && cu_a.dim == dim);
  km_matrix_free(&m);
  km_vector_free(&v);
  km_array_free(&a);
  km_cu_matrix_free(&cu_m);
  km_cu_vector_free(&cu_v);
  km_cu_array_free(&cu_a);
  ck_assert_int_eq(get_pool_stats().live_blocks, live);
}

static void add_one(void *m) { km_cu_matrix_add(m, 1); }

START_TEST(an_import_is_deleted_once_and_after_its_work) {
  KmCuMatrix storage = make_filled_matrix(30, 30, 1), m = {0};
  KmCuQueue queue = {0};
  KmGraph graph = {0};
  Producer producer;
  ck_ok(km_cu_matrix_from_dlpack(&m, make_tensor(&producer, storage.data, on_gpu(), 30, 30)));
  KmCuMatrix stale = m, view = km_cu_matrix_row_range(&m, 0, 1);
  if (_i & 1) km_cu_queue_create(&queue);
  km_cu_queue_select(&queue);
  submit_slow_work();
  km_cu_event_record(&producer.work);
  if (_i & 4) {
    ck_ok(km_graph_record(&graph, add_one, &m));
  } else {
    add_one(&m);
  }
  km_cu_queue_select(nullptr);
  ck_assert_int_eq(producer.deletion_count, 0);
  if (_i & 2) km_cu_matrix_resize(&m, 2, 2, KM_SET_ZERO);
  km_cu_matrix_free(&m);
  km_cu_matrix_free(&stale);
  ck_assert_int_eq(producer.deletion_count, !(_i & 4));
  km_graph_free(&graph);
  ck_assert_int_eq(producer.deletion_count, 1);
  ck_assert(is_filled_with(&storage, 2));
  ck_fails(km_cu_matrix_set_zero(&view), KM_ERR_ARGUMENT, "freed");
  km_cu_event_free(&producer.work);
  km_cu_queue_free(&queue);
  km_cu_matrix_free(&storage);
}

START_TEST(the_consumer_stream_is_ordered_both_ways) {
  KmCuQueue consumer;
  ck_ok(km_cu_queue_create(&consumer));
  KmCuMatrix m = make_filled_matrix(200, 200, 0), sum = make_filled_matrix(200, 200, 0),
             consumer_view;
  km_cu_queue_select(&consumer);
  struct CUstream_st *stream = km_cu_stream();
  km_cu_queue_select(nullptr);
  submit_slow_work();
  km_cu_matrix_set(&m, 5);
  DLManagedTensor *tensor;
  ck_ok(km_cu_matrix_to_dlpack(&m, stream, &tensor));
  km_cu_matrix_free(&m);
  consumer_view = km_cu_matrix_wrap(tensor->dl_tensor.data, KM_F32, 200, 200, 200);
  km_cu_queue_select(&consumer);
  km_cu_matrix_add_mat(&sum, 1, &consumer_view, KM_NO_TRANS);
  submit_slow_work();
  km_cu_matrix_add_mat(&sum, 1, &consumer_view, KM_NO_TRANS);
  km_cu_queue_select(nullptr);
  tensor->deleter(tensor);
  m = make_filled_matrix(200, 200, -1);
  km_cu_queue_free(&consumer);
  ck_assert(is_filled_with(&sum, 10));
  km_cu_matrix_free(&m);
  km_cu_matrix_free(&sum);
}

START_TEST(exported_indexes_are_checked_again) {
  KmCuMatrix src = make_filled_matrix(4, 4, 1), dst = make_filled_matrix(4, 4, 0);
  KmArray valid_indexes = {0};
  KmCuArray rows = {0}, consumer_view = {0};
  km_array_resize(&valid_indexes, 4, KM_SET_ZERO);
  km_cu_array_assign_from_host(&rows, &valid_indexes);
  DLManagedTensor *tensor;
  ck_ok(km_cu_array_to_dlpack(&rows, nullptr, &tensor));
  ck_ok(km_cu_array_from_dlpack(&consumer_view, tensor));
  km_cu_array_copy_from_host(&rows, &valid_indexes);
  km_cu_array_set(&consumer_view, 9);
  km_cu_matrix_copy_rows(&dst, &src, &rows);
  ck_fails(km_error(), KM_ERR_RANGE, "9");
  km_array_free(&valid_indexes);
  km_cu_array_free(&rows);
  km_cu_array_free(&consumer_view);
  km_cu_matrix_free(&src);
  km_cu_matrix_free(&dst);
}

START_TEST(the_caller_keeps_a_rejected_tensor) {
  float data[24] = {0};
  KmMatrix m = {0};
  km_matrix_resize(&m, 1, 2, KM_SET_ZERO);
  Producer producer;
  DLManagedTensor *tensor = make_tensor(&producer, data, false, 3, 4);
  DLTensor *t = &tensor->dl_tensor;
#define EXPECT_REJECTION(change, status, text)               \
  make_tensor(&producer, data, false, 3, 4);                 \
  change;                                                    \
  ck_fails(km_matrix_from_dlpack(&m, tensor), status, text); \
  ck_assert(producer.deletion_count == 0 && m.cols == 2)
  EXPECT_REJECTION(t->ndim = 3, KM_ERR_SHAPE, "ndim is 3");
  EXPECT_REJECTION(t->shape = nullptr, KM_ERR_ARGUMENT, "null");
  EXPECT_REJECTION(t->data = nullptr, KM_ERR_ARGUMENT, "null");
  EXPECT_REJECTION(t->byte_offset = 2, KM_ERR_ARGUMENT, "aligned");
  EXPECT_REJECTION(t->dtype.bits = 8, KM_ERR_DTYPE, "8 bits");
  EXPECT_REJECTION(t->dtype.lanes = 2, KM_ERR_DTYPE, "2 lanes");
  EXPECT_REJECTION(t->dtype.code = kDLInt, KM_ERR_DTYPE, "f32");
  EXPECT_REJECTION(t->device.device_type = kDLCUDA, KM_ERR_DEVICE, "Cu type");
  EXPECT_REJECTION(t->device.device_type = kDLVulkan, KM_ERR_DEVICE, "device_type is");
  EXPECT_REJECTION(producer.shape[0] = -1, KM_ERR_SHAPE, "negative");
  EXPECT_REJECTION(producer.shape[0] = INT64_MAX, KM_ERR_SHAPE, "too large");
  EXPECT_REJECTION(producer.strides[1] = 2, KM_ERR_SHAPE, "last stride");
  EXPECT_REJECTION(producer.strides[0] = 0, KM_ERR_SHAPE, "stride");
  EXPECT_REJECTION(producer.strides[0] = -4, KM_ERR_SHAPE, "stride");
  EXPECT_REJECTION(producer.strides[0] = INT64_MAX, KM_ERR_SHAPE, "too large");
  make_tensor(&producer, data, false, 3, 4);
  ck_fails(km_matrix_from_dlpack(KM_REF(km_matrix_row_range(&m, 0, 1)), tensor), KM_ERR_ARGUMENT,
           "view");
  ck_fails(km_matrix_from_dlpack(nullptr, tensor), KM_ERR_ARGUMENT, "null");
  ck_fails(km_matrix_from_dlpack(&m, nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_matrix_to_dlpack(&m, nullptr), KM_ERR_ARGUMENT, "null");
  DLManagedTensorVersioned versioned = {{2, 0}, .dl_tensor = *t};
  ck_fails(km_matrix_from_dlpack_versioned(&m, &versioned), KM_ERR_UNSUPPORTED, "DLPack 2");
  versioned.version.major = versioned.flags = 1;
  ck_fails(km_matrix_from_dlpack_versioned(&m, &versioned), KM_ERR_UNSUPPORTED, "read-only");
  t->device.device_type = kDLCUDA;
  ck_fails(km_cu_matrix_from_dlpack(&(KmCuMatrix){0}, tensor), KM_ERR_DEVICE, "GPU");
  ck_assert_int_eq(producer.deletion_count, 0);

  make_tensor(&producer, data, false, 3, 1);
  producer.strides[0] = 5, producer.strides[1] = 99, t->byte_offset = 8;
  ck_ok(km_matrix_from_dlpack(&m, tensor));
  km_matrix_set(&m, 1);
  km_matrix_free(&m);
  ck_assert(producer.deletion_count == 1 && data[2] + data[7] + data[12] == 3 && data[3] == 0);
}

void add_dlpack_tests(TCase *tests) {
  tcase_add_loop_test(tests, an_export_describes_a_view_and_outlives_its_owner, 0, 6);
  tcase_add_loop_test(tests, every_type_round_trips_in_both_versions, 0, 3);
  tcase_add_loop_test(tests, an_import_is_deleted_once_and_after_its_work, 0, 8);
  tcase_add_test(tests, the_consumer_stream_is_ordered_both_ways);
  tcase_add_test(tests, exported_indexes_are_checked_again);
  tcase_add_test(tests, the_caller_keeps_a_rejected_tensor);
}
