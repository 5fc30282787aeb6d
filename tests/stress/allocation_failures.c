/* Fails the Nth allocation, for every N, in workloads that are too long or large for misuse/. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/stress/heap.h"
#include "tests/stress/smoke_test.h"
#include "tests/stress/tests.h"

typedef KmStatus (*Workload)(int case_index);

/* A workload checks its own results. This injects each failure, and checks for leaks. */
static void fail_each_allocation(Workload workload, int case_index) {
  install_heap_hooks();
  preallocate_block_records(100);
  ck_ok(workload(case_index));
  const int64_t live_count = count_live_allocations();
  for (int is_persistent = 0; is_persistent < 2; is_persistent++) {
    int64_t n = 0;
    for (bool is_out_of_memory = true; is_out_of_memory;) {
      inject_allocation_failure(++n, is_persistent);
      const KmStatus status = workload(case_index);
      is_out_of_memory = stop_failure_injection();
      ck_assert_msg(status == KM_OK || (is_out_of_memory && status == KM_ERR_MEMORY),
                    "allocation %ld: %s", n, km_error_message());
      ck_assert_msg(count_live_allocations() == live_count, "allocation %ld leaves a leak", n);
      km_clear_error();
    }
    ck_assert_int_gt(n, 1);
  }
}

static KmStatus run_f32_smoke_case(int case_index) { return run_smoke_case(case_index, KM_F32); }

START_TEST(smoke_case_handles_each_failure) { fail_each_allocation(run_f32_smoke_case, _i); }
END_TEST

static const struct {
  const char *to, *from;
  KmWriteOptions options;
  bool search;
} tables[] = {{"ark:a", "ark:a"},
              {"ark,t:a", "ark,p:a"},
              {"ark,scp:a,s", "scp,p:s"},
              {"ark,scp:a,s", "scp:s", {KM_FORM_NPY}, true},
              {"ark,t:a", "ark:a", {0}, true},
              {"ark:a", "ark,bg:a", {.compression = KM_COMPRESS_UINT8, .background = true}},
              {"ark:a", "ark:cat a |", {KM_FORM_HTK}, true},
              {"safetensors:a", "safetensors:a", {0}, true}};

static const char *const keys[] = {"one", "two", "three"};
constexpr int ROWS = 300;
constexpr int COLS = 80;

static KmStatus write_table(int case_index, KmMatrix *m) {
  KmWriter *out;
  KmStatus status = km_writer_open_table(&out, tables[case_index].to, &tables[case_index].options);
  if (status != KM_OK) return status;
  for (int i = 0; i < COUNT_OF(keys) && status == KM_OK; i++) {
    km_matrix_set(m, i);
    status = km_matrix_write(m, out, keys[i]);
  }
  return km_writer_close(out);
}

/* Only closing is trusted to tell of a failure, as in the manual's loop. */
static KmStatus read_table(int case_index, KmMatrix *m) {
  KmReader *in;
  KmStatus status =
      km_reader_open_table(&in, tables[case_index].from, KM_KIND_MATRIX, KM_ALLOW_COMMANDS);
  if (status != KM_OK) return status;
  int count = 0;
  for (bool found; count < COUNT_OF(keys); count++) {
    const int i = tables[case_index].search ? COUNT_OF(keys) - 1 - count : count;
    if (tables[case_index].search ? km_reader_find(in, keys[i], &found) != KM_OK || !found
                                  : !km_reader_next(in))
      break;
    km_matrix_free(m);
    if (km_matrix_read(m, in) != KM_OK) break;
    ck_assert(m->rows == ROWS && km_matrix_get(m, ROWS - 1, COLS - 1) == i);
  }
  status = km_reader_close(in);
  ck_assert(status != KM_OK || count == COUNT_OF(keys));
  return status;
}

/* Odd cases make new files, which a failed writer must remove. */
static KmStatus copy_table(int case_index) {
  const bool creates_files = case_index % 2;
  case_index /= 2;
  KmMatrix m = {0};
  if (creates_files) remove("a"), remove("s");
  KmStatus status = km_matrix_resize(&m, ROWS, COLS, KM_UNDEFINED);
  if (status == KM_OK) status = write_table(case_index, &m);
  if (status == KM_OK) {
    status = read_table(case_index, &m);
  } else if (creates_files) {
    ck_assert(access("a", F_OK) != 0 && access("s", F_OK) != 0);
  }
  km_matrix_free(&m);
  return status;
}

START_TEST(tables_handle_each_failure) {
  char directory[] = "allocations-XXXXXX";
  ck_assert(mkdtemp(directory) && chdir(directory) == 0);
  fail_each_allocation(copy_table, _i);
  remove("a"), remove("s");
  ck_assert_msg(chdir("..") == 0 && rmdir(directory) == 0, "a file was left in %s", directory);
}
END_TEST

void add_allocation_failure_tests(TCase *tests) {
  tcase_add_loop_test(tests, smoke_case_handles_each_failure, 0, count_smoke_cases());
  tcase_add_loop_test(tests, tables_handle_each_failure, 0, 2 * COUNT_OF(tables));
}
