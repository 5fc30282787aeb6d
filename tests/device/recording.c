/* Recording and replay on a mock GPU, with the library's recorder, pool and graph functions. */
#include "cudamatrix/runtime/recording.h"

#include "cudamatrix/runtime/default_device.h"
#include "cudamatrix/runtime/gpu.h"
#include "matrix/graph/plan.h"
#include "matrix/graph/run.h"
#include "tests/device/source.h"
#include "tests/device/support.h"

constexpr int MOCK_GPU = 1;

static struct {
  KmPool *pool;
  KmGraphAllocations *capture; /* non-null during a capture */
  int run_count, capture_count, launch_count, executable_count, body_count, tracked_count;
} mock;

void (*km_storage_observer)(KmMemory memory, KmStorageUse use);
int km_default_device = MOCK_GPU;
KmStatus km_resolve_default_device(int *) { return KM_ERR_DEVICE; }

KmStatus km_gpu_get_pool(int, KmPool **pool) {
  *pool = mock.pool;
  return KM_OK;
}

KmStatus km_run_node(KmNode *, int) { return KM_OK; }
KmStatus km_run_host_list(const KmOperationList *) { return KM_OK; }
KmStatus km_optimize_list(const KmPlanner *) { return KM_OK; }
void km_set_fusion_enabled(bool) {}
void km_print_list(FILE *, const KmOperationList *) {}
KmGemmArgs *km_clone_gemm_args(const KmGemmArgs *) { return nullptr; }

KmStatus km_gpu_capture_graph(KmRecording *recording, const KmGraphMemory *memory) {
  mock.capture_count++;
  mock.capture = &recording->allocations;
  const KmStatus status = km_trace_graph_body(recording, memory);
  mock.capture = nullptr;
  KM_TRY(status);
  recording->executable = (struct CUgraphExec_st *)&mock;
  mock.executable_count++;
  return KM_OK;
}

bool km_gpu_can_replay(const KmRecording *) { return true; }
void km_gpu_discard_graph(KmRecording *) { mock.executable_count--; }

KmStatus km_gpu_replay_graph(const KmRecording *) {
  mock.launch_count++;
  return KM_OK;
}

static KmStatus count_run(const KmTriangleCopyArgs *, int) {
  mock.run_count++;
  return KM_OK;
}

static KmDense allocate_row(void) {
  KmDense row = {nullptr, 1, 100, 100};
  ck_ok(mock.capture ? km_allocate_for_graph(mock.capture, 400, &row.memory, &row.data)
                     : km_pool_allocate(mock.pool, 400, &row.memory, &row.data));
  return row;
}

static void reallocate_row(KmDense *row) {
  const KmDense old = *row;
  *row = allocate_row();
  km_memory_release(old.memory);
}

static void submit_copy(const KmDense *dst, const KmDense *src) {
  const KmTriangleCopyArgs args = {*dst, *src};
  KM_SUBMIT(triangle_copy, MOCK_GPU, &args, {dst, KM_WRITES_ALL}, {nullptr, KM_READS},
            {src, KM_READS});
}

typedef struct Fixture {
  KmDense input, output;
  KmGraph graph;
} Fixture;

static Fixture make_fixture(void) {
  static const KmBackend backend = {.triangle_copy = count_run};
  km_backends[1] = &backend;
  mock = (typeof(mock)){create_test_pool()};
  return (Fixture){allocate_row(), allocate_row()};
}

static void free_fixture(Fixture *fixture) {
  km_graph_free(&fixture->graph);
  km_memory_release(fixture->input.memory);
  km_memory_release(fixture->output.memory);
  km_pool_free_idle_memory(mock.pool);
  ck_assert_int_eq(source.allocated_bytes, 0);
  ck_assert_int_eq(mock.executable_count, 0);
  ck_assert(!km_operation_observer && !km_storage_observer);
}

static void copy_through_temporary(void *user) {
  const Fixture *fixture = user;
  mock.body_count++;
  const KmDense temporary = allocate_row();
  submit_copy(&temporary, &fixture->input);
  submit_copy(&fixture->output, &temporary);
  km_memory_release(temporary.memory);
}

static void *submit_on_other_thread(void *user) {
  const Fixture *fixture = user;
  submit_copy(&fixture->input, &fixture->output);
  return nullptr;
}

static void copy_on_two_threads(void *fixture) {
  copy_through_temporary(fixture);
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, nullptr, submit_on_other_thread, fixture), 0);
  pthread_join(thread, nullptr);
}

START_TEST(the_list_copies_the_operations_of_one_thread) {
  Fixture fixture = make_fixture();
  KmRecording recording = {copy_on_two_threads, &fixture, MOCK_GPU};
  ck_ok(km_record_graph_body(&recording));
  ck_assert_int_eq(mock.run_count, 1);

  const KmOperationList *list = &recording.trace.operations;
  ck_assert_int_eq(list->count, 2);
  const KmNode *first = list->nodes[0], *second = list->nodes[1];
  ck_assert(first->kind == KM_OPERATION_triangle_copy && list->device_id == MOCK_GPU);
  ck_assert_int_eq(first->operand_count, 2);
  ck_assert_ptr_eq(((const KmTriangleCopyArgs *)first->args)->src.data, fixture.input.data);
  ck_assert_ptr_eq(((const KmTriangleCopyArgs *)second->args)->dst.data, fixture.output.data);
  ck_assert(first->operands[0].use == KM_WRITES_ALL && first->operands[1].use == KM_READS);
  ck_assert_ptr_eq(first->operands[1].view.memory.block, fixture.input.memory.block);
  ck_assert_ptr_eq(first->operands[0].view.memory.block, second->operands[1].view.memory.block);
  ck_assert(!recording.trace.has_empty_operand);
  km_discard_recording(&recording);
  free_fixture(&fixture);
}

START_TEST(a_graph_retains_and_depends_on_the_listed_blocks) {
  Fixture fixture = make_fixture();
  ck_ok(km_graph_record(&fixture.graph, copy_through_temporary, &fixture));
  ck_ok(km_graph_replay(&fixture.graph));
  ck_assert(mock.capture_count == 1 && mock.launch_count == 2);
  KmDense *operand = _i ? &fixture.output : &fixture.input;
  const void *recorded_data = operand->data;
  for (int i = 0; i < 3; i++) {
    reallocate_row(operand);
    ck_assert_ptr_ne(operand->data, recorded_data);
  }
  for (int i = 0; i < 3; i++) ck_ok(km_graph_replay(&fixture.graph));
  ck_assert(mock.capture_count == 2 && mock.body_count == 2 && mock.launch_count == 5);
  free_fixture(&fixture);
}

static void reallocate_output_and_copy(void *user) {
  reallocate_row(&((Fixture *)user)->output);
  copy_through_temporary(user);
}

START_TEST(a_graph_does_not_depend_on_storage_that_it_discards) {
  Fixture fixture = make_fixture();
  ck_ok(km_graph_record(&fixture.graph, reallocate_output_and_copy, &fixture));
  ck_ok(km_graph_replay(&fixture.graph));
  ck_assert_int_eq(mock.body_count, 1);
  free_fixture(&fixture);
}

static void swap_and_copy(void *user) {
  Fixture *fixture = user;
  const KmDense input = fixture->input, output = fixture->output;
  km_report_storage_use(input.memory, KM_STORAGE_REFERENCED);
  km_report_storage_use(output.memory, KM_STORAGE_REFERENCED);
  km_swap_owners(input.memory.block, output.memory.block);
  fixture->input = output;
  fixture->output = input;
  copy_through_temporary(fixture);
}

static void skip_empty_operand(void *) {
  mock.body_count++;
  km_accept_empty(&(KmDense){});
}

START_TEST(every_replay_calls_a_body_that_is_not_repeatable) {
  Fixture fixture = make_fixture();
  ck_ok(km_graph_record(&fixture.graph, _i ? skip_empty_operand : swap_and_copy, &fixture));
  for (int i = 0; i < 5; i++) ck_ok(km_graph_replay(&fixture.graph));
  ck_assert(mock.body_count == 6 && mock.capture_count == 3 && mock.launch_count == 3);
  free_fixture(&fixture);
}

static void free_graph_in_second_call(void *user) {
  swap_and_copy(user);
  if (mock.body_count == 2) km_graph_free(&((Fixture *)user)->graph);
}

START_TEST(a_body_may_free_its_graph_during_a_recapture) {
  Fixture fixture = make_fixture();
  ck_ok(km_graph_record(&fixture.graph, free_graph_in_second_call, &fixture));
  ck_ok(km_graph_replay(&fixture.graph));
  ck_assert(mock.launch_count == 2 && !fixture.graph.recording);
  free_fixture(&fixture);
}

static void copy_from_host(void *user) {
  submit_copy(&((Fixture *)user)->output, &(KmDense){&(float){}, 1, 1, 1});
}

static void read_host_element(void *) { km_report_storage_use((KmMemory){}, KM_STORAGE_HOST_READ); }

START_TEST(a_body_that_uses_host_memory_is_rejected) {
  Fixture fixture = make_fixture();
  ck_fails(km_graph_record(&fixture.graph, _i ? read_host_element : copy_from_host, &fixture),
           KM_ERR_UNSUPPORTED, "host memory");
  ck_assert(mock.launch_count == 0 && !fixture.graph.recording);
  free_fixture(&fixture);
}

static void count_tracked_block(KmMemory) { mock.tracked_count++; }

START_TEST(queues_track_the_blocks_that_no_graph_retains) {
  Fixture fixture = make_fixture();
  km_begin_block_tracking(count_tracked_block);
  ck_ok(km_graph_record(&fixture.graph, copy_through_temporary, &fixture));
  ck_assert_int_eq(mock.tracked_count, 0);
  submit_copy(&fixture.output, &fixture.input);
  km_report_storage_use(fixture.input.memory, KM_STORAGE_REFERENCED);
  ck_assert_int_eq(mock.tracked_count, 3);
  km_end_block_tracking();
  submit_copy(&fixture.output, &fixture.input);
  ck_assert_int_eq(mock.tracked_count, 3);
  free_fixture(&fixture);
}

void add_recording_tests(TCase *tests) {
  tcase_add_test(tests, the_list_copies_the_operations_of_one_thread);
  tcase_add_loop_test(tests, a_graph_retains_and_depends_on_the_listed_blocks, 0, 2);
  tcase_add_test(tests, a_graph_does_not_depend_on_storage_that_it_discards);
  tcase_add_loop_test(tests, every_replay_calls_a_body_that_is_not_repeatable, 0, 2);
  tcase_add_test(tests, a_body_may_free_its_graph_during_a_recapture);
  tcase_add_loop_test(tests, a_body_that_uses_host_memory_is_rejected, 0, 2);
  tcase_add_test(tests, queues_track_the_blocks_that_no_graph_retains);
}
