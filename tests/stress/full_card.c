/* Exhausts GPU memory, checks the errors, then frees it and continues. This is a separate program
 * because no other test can run meanwhile, and so that CUDA's libraries first load with no free
 * memory. */
#include "tests/stress/smoke_test.h"

constexpr int MAX_BLOCKS = 4096;
static KmCuVector filler_blocks[MAX_BLOCKS];
static int block_count;

/* Allocates until an allocation of `min_dim` floats fails. */
static void exhaust_gpu_memory(int64_t min_dim) {
  for (int64_t dim = INT64_C(1) << 32; dim >= min_dim;) {
    ck_assert_int_lt(block_count, MAX_BLOCKS);
    const KmStatus status = km_cu_vector_resize(&filler_blocks[block_count], dim, KM_UNDEFINED);
    if (status == KM_OK) {
      block_count++;
    } else {
      ck_fails(status, KM_ERR_MEMORY, "cannot allocate");
      ck_assert_int_eq(filler_blocks[block_count].dim, 0);
      dim /= 2;
    }
  }
}

static int count_smoke_failures(void) {
  int failures = 0;
  for (int case_index = 0; case_index < count_smoke_cases(); case_index++) {
    const KmStatus status = run_smoke_case(case_index, KM_F32);
    ck_assert_msg(status == KM_OK || status == KM_ERR_MEMORY, "%s", km_error_message());
    failures += status != KM_OK;
    km_clear_error();
  }
  return failures;
}

START_TEST(out_of_memory_is_recoverable) {
  KmCuVector retained = {0}, reserve = {0};
  int64_t free_before, free_now;
  ck_ok(km_cu_vector_resize(&retained, 1000, KM_UNDEFINED));
  ck_ok(km_cu_vector_set(&retained, 3));
  ck_ok(km_cu_vector_resize(&reserve, 4 << 20, KM_UNDEFINED));
  ck_ok(km_device_memory(&free_before, nullptr));
  exhaust_gpu_memory(1);
  ck_ok(km_device_memory(&free_now, nullptr));
  ck_assert_int_lt(free_now, 16 << 20);
  ck_assert_int_eq(count_smoke_failures(), count_smoke_cases());

  /* Now operands fit in the pool, but the driver has nothing for kernels or libraries. */
  km_cu_vector_free(&reserve);
  printf("%d cases failed with the driver out of memory\n", count_smoke_failures());

  while (block_count) km_cu_vector_free(&filler_blocks[--block_count]);
  /* The pool now caches all of the GPU's memory. */
  ck_assert_int_eq(count_smoke_failures(), 0);
  ck_assert_double_eq(km_cu_vector_sum(&retained), 3000);
  km_cu_vector_free(&retained);
  ck_ok(km_pool_trim());
  ck_ok(km_device_memory(&free_now, nullptr));
  ck_assert_int_gt(free_now, free_before - (INT64_C(1) << 30));
}
END_TEST

void add_tests(TCase *tests) { tcase_add_test(tests, out_of_memory_is_recoverable); }
