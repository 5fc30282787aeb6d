/* Extra queues, events and asynchronous copies. */
#include <math.h>

#include "tests/device/support.h"

static KmCuQueue create_queue(void) {
  KmCuQueue queue;
  ck_ok(km_cu_queue_create(&queue));
  return queue;
}

static KmMatrix make_pinned_matrix(int64_t rows, int64_t cols, double value) {
  KmMatrix m = {0};
  ck_ok(km_matrix_resize_pinned(&m, rows, cols, KM_UNDEFINED));
  km_matrix_set(&m, value);
  return m;
}

/* The default queue, a new one, CUDA's legacy stream, and another queue's stream. */
typedef struct QueueSet {
  KmCuQueue queues[4], stream_owner;
} QueueSet;

static QueueSet open_queue_set(void) {
  QueueSet queue_set = {.queues[1] = create_queue(), .stream_owner = create_queue()};
  ck_ok(km_cu_queue_adopt(&queue_set.queues[2], nullptr));
  km_cu_queue_select(&queue_set.stream_owner);
  ck_ok(km_cu_queue_adopt(&queue_set.queues[3], km_cu_stream()));
  km_cu_queue_select(nullptr);
  return queue_set;
}

static void close_queue_set(QueueSet *queue_set) {
  for (int i = 0; i < 4; i++) ck_ok(km_cu_queue_free(&queue_set->queues[i]));
  ck_ok(km_cu_queue_free(&queue_set->stream_owner));
  ck_ok(km_error());
}

static void *free_matrix(void *m) {
  km_cu_matrix_free(m);
  return nullptr;
}

START_TEST(a_freed_block_is_not_reused_early) {
  KmCuQueue a = _i & 1 ? create_queue() : (KmCuQueue){0}, b = create_queue();
  km_cu_queue_select(_i & 2 ? &a : &b);
  KmCuMatrix first = make_filled_matrix(300, 300, 0);
  km_device_synchronize();
  km_cu_queue_select(&a);
  submit_slow_work();
  km_cu_matrix_set(&first, 1);
  pthread_t thread;
  pthread_create(&thread, nullptr, free_matrix, &first);
  pthread_join(thread, nullptr);

  KmCuMatrix second = {0};
  km_cu_queue_select(_i & 4 ? &a : &b);
  km_cu_matrix_resize(&second, 300, 300, KM_UNDEFINED);
  km_cu_queue_select(&b);
  km_cu_matrix_set(&second, 2);
  ck_ok(km_device_synchronize());
  ck_assert(is_filled_with(&second, 2));
  km_cu_matrix_free(&second);
  km_cu_queue_free(&a);
  km_cu_queue_free(&b);
}

START_TEST(events_order_queues_of_every_kind) {
  QueueSet queue_set = open_queue_set();
  KmCuMatrix m = make_filled_matrix(64, 64, 0);
  KmCuEvent event = {0};
  ck_assert(km_cu_event_is_done(&event));
  ck_ok(km_cu_event_record(&event));
  for (int i = 1; i <= 8; i++) {
    ck_ok(km_cu_queue_select(&queue_set.queues[i % 4]));
    ck_ok(km_cu_queue_wait_event(&event));
    submit_slow_work();
    km_cu_matrix_scale(&m, 2);
    km_cu_matrix_add(&m, i);
    ck_ok(km_cu_event_record(&event));
  }
  ck_ok(km_cu_event_synchronize(&event));
  ck_assert(km_cu_event_is_done(&event));
  ck_assert(is_filled_with(&m, 502));
  km_cu_event_free(&event);
  km_cu_event_free(&event);
  km_cu_matrix_free(&m);
  close_queue_set(&queue_set);
}

/* Uses the queue's scratch, counters, result buffer, staging ring and library handles. */
static bool computes_correctly(double value) {
  KmCuMatrix a = {.dtype = KM_F64}, product = {.dtype = KM_F64},
             tall = make_filled_matrix(1 << 15, 8, value);
  KmMatrix host = {.dtype = KM_F64};
  km_matrix_resize(&host, 96, 96, KM_SET_ZERO);
  km_matrix_add_to_diag(&host, value);
  km_cu_matrix_assign_from_host(&a, &host, KM_NO_TRANS);
  km_cu_matrix_resize(&product, 96, 96, KM_UNDEFINED);
  km_cu_matrix_add_mat_mat(&product, 1, &a, KM_NO_TRANS, &a, KM_NO_TRANS, 0);
  bool is_correct = km_cu_matrix_cholesky(&a, &product, nullptr) == KM_OK;
  km_cu_matrix_copy_to_host(&a, &host, KM_NO_TRANS);
  is_correct &= fabs(km_matrix_sum(&host) - 96 * value) < 1e-9;
  is_correct &= km_cu_matrix_sum(&tall) == value * (1 << 18);
  km_matrix_free(&host);
  km_cu_matrix_free(&a);
  km_cu_matrix_free(&product);
  km_cu_matrix_free(&tall);
  return is_correct && km_error() == KM_OK;
}

static void *work_on_own_queue(void *number) {
  const int n = *(int *)number;
  bool is_correct = true;
  for (int round = 0; round < 5; round++) {
    KmCuQueue queue = {0};
    if (n == 1) km_cu_queue_adopt(&queue, nullptr);
    if (n > 1) km_cu_queue_create(&queue);
    km_cu_queue_select(&queue);
    for (int i = 0; i < 4; i++) is_correct &= computes_correctly(1 + n + i);
    km_cu_queue_free(&queue);
  }
  return is_correct ? number : nullptr;
}

START_TEST(threads_work_on_queues_of_their_own) { run_threads(4, work_on_own_queue); }

START_TEST(creating_and_freeing_queues_does_not_leak) {
  int64_t before = 0;
  struct CUstream_st *stream = nullptr;
  for (int i = 0; i < 200; i++) {
    if (i == 10) before = get_pool_stats().reserved_bytes;
    KmCuQueue queue = create_queue(), stale = queue;
    KmCuEvent event = {0};
    km_cu_queue_select(&queue);
    if (i == 0) stream = km_cu_stream();
    if (i == 199) ck_assert(km_cu_stream() == stream); /* and so its scratch and handles */
    KmCuMatrix m = make_filled_matrix(100, 100, i);
    km_cu_event_record(&event);
    km_cu_matrix_free(&m);
    km_cu_event_free(&event);
    ck_ok(km_cu_queue_free(&queue));
    ck_ok(km_cu_queue_free(&stale));
    ck_assert_int_eq(km_cu_queue_current().number, 0);
  }
  ck_assert_int_eq(get_pool_stats().reserved_bytes, before);
}

START_TEST(invalid_queue_calls_are_rejected) {
  ck_fails(km_cu_queue_create(nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_event_record(nullptr), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_queue_wait_event(nullptr), KM_ERR_ARGUMENT, "null");
  ck_ok(km_cu_queue_free(nullptr));
  ck_ok(km_cu_queue_synchronize(nullptr));
  ck_assert((km_cu_stream() != nullptr) == on_gpu());
  if (!on_gpu()) return;
  KmCuQueue queues[64], stale;
  for (int i = 0; i < 63; i++) queues[i] = stale = create_queue();
  ck_fails(km_cu_queue_create(&queues[63]), KM_ERR_UNSUPPORTED, "63");
  for (int i = 0; i < 63; i++) km_cu_queue_free(&queues[i]);
  ck_fails(km_cu_queue_select(&stale), KM_ERR_ARGUMENT, "freed");
  ck_fails(km_cu_queue_synchronize(&stale), KM_ERR_ARGUMENT, "freed");
  ck_fails(km_cu_queue_adopt(&stale, (struct CUstream_st *)2), KM_ERR_ARGUMENT, "PerThread");
}

START_TEST(asynchronous_copies_keep_values_and_gaps) {
  KmCuQueue queue = create_queue();
  km_cu_queue_select(&queue);
  KmMatrix in = make_pinned_matrix(300, 207, 0), out = make_pinned_matrix(300, 207, -1);
  if (_i & 2) km_matrix_resize(&in, 300, 208, KM_UNDEFINED); /* no longer pinned */
  KmCuMatrix device = {.dtype = _i & 4 ? KM_F64 : KM_F32};
  km_cu_matrix_resize(&device, 300, _i & 1 ? 200 : 207, KM_UNDEFINED);
  KmMatrix from = km_matrix_col_range(&in, 0, device.cols);
  KmMatrix to = km_matrix_col_range(&out, 0, device.cols);
  km_matrix_set_sequence(&from, 0, 1);
  submit_slow_work();
  ck_ok(km_cu_matrix_copy_from_host_async(&device, &from));
  ck_ok(km_cu_matrix_copy_to_host_async(&device, &to));
  ck_ok(km_cu_queue_synchronize(&queue));
  ck_assert(km_matrix_approx_equal(&from, &to, 0));
  ck_assert(km_matrix_min(&out) == (_i & 1 ? -1 : 0));
  ck_fails(km_cu_matrix_copy_to_host_async(&device, KM_REF(km_matrix_row_range(&to, 0, 3))),
           KM_ERR_SHAPE, "300x");
  km_matrix_free(&in);
  km_matrix_free(&out);
  km_cu_matrix_free(&device);
  km_cu_queue_free(&queue);
}

START_TEST(pinned_memory_may_be_freed_during_a_copy) {
  KmCuQueue queue = _i ? create_queue() : (KmCuQueue){0};
  km_cu_queue_select(&queue);
  KmVector in = {0}, out = {0};
  KmCuVector device = {0};
  ck_ok(km_vector_resize_pinned(&in, 1 << 20, KM_UNDEFINED));
  ck_ok(km_vector_resize_pinned(&out, 1 << 20, KM_UNDEFINED));
  km_cu_vector_resize(&device, 1 << 20, KM_SET_ZERO);
  km_vector_set(&in, 3);
  submit_slow_work();
  ck_ok(km_cu_vector_copy_from_host_async(&device, &in));
  ck_ok(km_cu_vector_copy_to_host_async(&device, &out));
  km_vector_free(&in);
  km_vector_free(&out);
  km_vector_resize(&out, 1 << 20, KM_SET_ZERO);
  ck_assert(km_cu_vector_sum(&device) == 3 << 20 && km_vector_max(&out) == 0);
  km_vector_free(&out);
  km_cu_vector_free(&device);
  km_cu_queue_free(&queue);
}

static void double_and_add_one(void *m) {
  KmCuMatrix copy = {0};
  km_cu_matrix_assign(&copy, m, KM_NO_TRANS);
  km_cu_matrix_add_mat(m, 1, &copy, KM_NO_TRANS);
  km_cu_matrix_add(m, 1);
  km_cu_matrix_free(&copy);
}

START_TEST(a_graph_replays_in_order_on_any_queue) {
  QueueSet queue_set = open_queue_set();
  KmGraph graph = {0};
  km_cu_queue_select(&queue_set.queues[_i]);
  KmCuMatrix m = make_filled_matrix(50, 50, 0);
  ck_ok(km_graph_record(&graph, double_and_add_one, &m));
  ck_assert(is_filled_with(&m, 1));
  for (int i = 0; i < 5; i++) {
    if (i < 4) km_cu_queue_select(&queue_set.queues[i]);
    if (i == 4) close_queue_set(&queue_set);
    submit_slow_work();
    km_cu_matrix_set(&m, i);
    ck_ok(km_graph_replay(&graph));
    ck_assert(is_filled_with(&m, 2 * i + 1));
  }
  km_graph_free(&graph);
  km_cu_matrix_free(&m);
}

static void change_queue(void *queue) { km_cu_queue_select(queue); }

START_TEST(a_recording_stays_on_one_queue) {
  KmGraph graph = {0};
  ck_fails(km_graph_record(&graph, change_queue, nullptr), KM_ERR_UNSUPPORTED, "change of queue");
}

START_TEST(a_bad_index_on_another_queue_reaches_its_thread) {
  KmCuQueue queue = create_queue();
  km_cu_queue_select(&queue);
  KmCuMatrix src = make_filled_matrix(4, 4, 1), dst = make_filled_matrix(4, 4, 0);
  KmCuArray rows = {0};
  km_cu_array_resize(&rows, 4, KM_UNDEFINED);
  submit_slow_work();
  km_cu_array_set(&rows, 9);
  km_cu_matrix_copy_rows(&dst, &src, &rows);
  km_cu_queue_select(nullptr);
  if (_i) km_cu_queue_free(&queue);
  ck_fails(km_error(), KM_ERR_RANGE, "9");
  ck_ok(km_error());
  km_cu_array_free(&rows);
  km_cu_matrix_free(&src);
  km_cu_matrix_free(&dst);
  km_cu_queue_free(&queue);
}

static void add_on_host(void *m) { km_matrix_add(m, 1); }

START_TEST(host_work_in_a_graph_is_rejected) {
  float value = 0;
  KmMatrix m = _i ? km_matrix_wrap(&value, KM_F32, 1, 1, 1) : make_pinned_matrix(1, 1, 0);
  KmGraph graph = {0};
  ck_fails(km_graph_record(&graph, add_on_host, &m), KM_ERR_UNSUPPORTED, "host memory");
  ck_assert(km_matrix_sum(&m) == 0);
  km_graph_free(&graph);
  km_matrix_free(&m);
}

void add_queue_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_freed_block_is_not_reused_early, 0, 8);
  tcase_add_test(tests, events_order_queues_of_every_kind);
  tcase_add_test(tests, threads_work_on_queues_of_their_own);
  tcase_add_test(tests, creating_and_freeing_queues_does_not_leak);
  tcase_add_test(tests, invalid_queue_calls_are_rejected);
  tcase_add_loop_test(tests, asynchronous_copies_keep_values_and_gaps, 0, 8);
  tcase_add_loop_test(tests, pinned_memory_may_be_freed_during_a_copy, 0, 2);
  tcase_add_loop_test(tests, a_graph_replays_in_order_on_any_queue, 0, 4);
  tcase_add_loop_test(tests, host_work_in_a_graph_is_rejected, 0, 2);
  if (on_gpu()) tcase_add_test(tests, a_recording_stays_on_one_queue);
  tcase_add_loop_test(tests, a_bad_index_on_another_queue_reaches_its_thread, 0, 2);
}
