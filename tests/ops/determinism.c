/* Every row gives the same bits on each run, and at any thread count. */
#include <stdlib.h>

#include "tests/ops/driver/test_driver.h"
#include "tests/ops/tests.h"

static const Size sizes[] = {{301, 400}, {2, 60001}, {9001, 13}};

/* Returns a hash of everything that the call wrote or returned. */
static uint64_t hash_outputs(const TestRun *test_run) {
  const double numbers[] = {test_run->result, test_run->call.position, test_run->call.totals[0],
                            test_run->call.totals[1]};
  uint64_t hash = 0;
  for (int i = -1; i < test_run->plan.count; i++) {
    if (i >= 0 && !(test_run->plan.operand[i].role & ROLE_WRITE)) continue;
    const char *bytes = i < 0 ? (const void *)numbers : test_run->image[i].after;
    const size_t size = i < 0 ? sizeof numbers
                              : test_run->image[i].length * km_dtype_size(test_run->image[i].dtype);
    for (size_t offset = 0; offset + sizeof hash <= size; offset += sizeof hash) {
      uint64_t word;
      memcpy(&word, bytes + offset, sizeof word);
      hash = ((hash << 7 | hash >> 57) ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    }
  }
  return hash;
}

START_TEST(gives_the_same_bits) {
  Case test_case = begin_operation_test(get_catalog_operation(_i));
  const int settings = test_case.operation->setting_count;
  const int count = on_gpu() ? settings : settings > COUNT_OF(sizes) ? settings : COUNT_OF(sizes);
  for (int i = 0; i < count; i++, test_case.seed++) {
    test_case.size = sizes[(i + _i) % COUNT_OF(sizes)];
    test_case.setting = test_case.operation->settings[i % settings];
    test_case.dtype = i % 3 == 1 ? KM_F32 : KM_F64;
    test_case.layout = i % 2 ? LAYOUT_SCATTERED : LAYOUT_PACKED;
    TestRun test_run = prepare_test_run(&test_case, nullptr);
    km_set_num_threads(1);
    execute_with_crash_report(&test_run);
    const uint64_t first = hash_outputs(&test_run);
    const int threads = on_gpu() ? 1 : 2 + (_i + i) % 4;
    km_set_num_threads(threads);
    execute_with_crash_report(&test_run);
    if (hash_outputs(&test_run) != first)
      record_test_failure(&test_run, "1 thread and %d gave different bits", threads);
    finish_test_run(&test_run);
  }
  km_set_num_threads(0);
  end_operation_test();
}
END_TEST

void add_determinism_tests(TCase *tests) { add_operation_tests(tests, gives_the_same_bits); }
