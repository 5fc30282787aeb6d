/* Whether a graph's operands are unchanged, tested on a pool of host memory. */
#include "tests/device/source.h"

typedef struct Fixture {
  KmPool *pool;
  KmGraphAllocations allocations;
  KmMemory blocks[3];
} Fixture;

/* Opens graph allocations that retain the first two of three blocks. */
static void open_fixture(Fixture *fixture) {
  void *data;
  fixture->pool = create_test_pool();
  km_open_graph_allocations(&fixture->allocations, fixture->pool);
  for (int i = 0; i < 3; i++) {
    ck_assert_int_eq(km_pool_allocate(fixture->pool, 1000, &fixture->blocks[i], &data), KM_OK);
    if (i < 2)
      ck_assert_int_eq(km_retain_for_graph(&fixture->allocations, fixture->blocks[i]), KM_OK);
  }
}

static void free_fixture(Fixture *fixture) {
  for (int i = 0; i < 3; i++) km_memory_release(fixture->blocks[i]);
  km_release_graph_allocations(&fixture->allocations);
  km_pool_free_idle_memory(fixture->pool);
  ck_assert_int_eq(source.allocated_bytes, 0);
}

static void swap_blocks(Fixture *fixture, int a, int b) {
  const KmMemory first = fixture->blocks[a];
  km_swap_owners(first.block, fixture->blocks[b].block);
  fixture->blocks[a] = fixture->blocks[b];
  fixture->blocks[b] = first;
}

enum { CHANGE_COUNT = 8, FIRST_HARMLESS_CHANGE = 5 };

static void apply_change(Fixture *fixture, int change) {
  switch (change) {
    case 0: km_memory_release(fixture->blocks[0]); break;
    case 1: swap_blocks(fixture, 0, 1); break;
    case 2: swap_blocks(fixture, 0, 2); break;
    case 3: km_swap_owners(nullptr, fixture->blocks[1].block); break;
    case 4:
      for (int i = 0; i < 2; i++) swap_blocks(fixture, 0, 1), swap_blocks(fixture, 1, 2);
      break;
    case 5: km_memory_release(fixture->blocks[2]); break;
    case 6: swap_blocks(fixture, 0, 1), swap_blocks(fixture, 0, 1); break;
    default:
      for (int i = 0; i < 3; i++) swap_blocks(fixture, 0, 1), swap_blocks(fixture, 1, 2);
  }
}

START_TEST(changed_operands_are_detected) {
  const int change = _i / 2;
  const bool is_in_body = _i % 2;
  Fixture fixture;
  open_fixture(&fixture);
  if (is_in_body) apply_change(&fixture, change);
  km_close_graph_allocations(&fixture.allocations);
  if (!is_in_body) apply_change(&fixture, change);
  ck_assert_int_eq(km_are_graph_operands_current(&fixture.allocations),
                   change >= FIRST_HARMLESS_CHANGE);
  free_fixture(&fixture);
}

START_TEST(a_body_that_swaps_is_never_current) {
  Fixture fixture;
  open_fixture(&fixture);
  swap_blocks(&fixture, 0, 1);
  km_close_graph_allocations(&fixture.allocations);
  swap_blocks(&fixture, 0, 1);
  ck_assert(!km_are_graph_operands_current(&fixture.allocations));
  free_fixture(&fixture);
}

START_TEST(only_outputs_are_tracked_among_new_blocks) {
  Fixture fixture;
  open_fixture(&fixture);
  KmMemory temporary;
  void *data;
  km_memory_release(fixture.blocks[2]);
  for (int i = 0; i < 2; i++) {
    ck_assert_int_eq(km_allocate_for_graph(&fixture.allocations, 1000 << 4 * i, &temporary, &data),
                     KM_OK);
    km_invalidate_owner(temporary.block);
    km_memory_release(temporary);
  }
  ck_assert_int_eq(km_allocate_for_graph(&fixture.allocations, 1000, &fixture.blocks[2], &data),
                   KM_OK);
  km_close_graph_allocations(&fixture.allocations);
  ck_assert(km_are_graph_operands_current(&fixture.allocations));
  km_memory_release(fixture.blocks[2]);
  ck_assert(!km_are_graph_operands_current(&fixture.allocations));
  free_fixture(&fixture);
}

void add_graph_allocation_tests(TCase *tests) {
  tcase_add_loop_test(tests, changed_operands_are_detected, 0, 2 * CHANGE_COUNT);
  tcase_add_test(tests, a_body_that_swaps_is_never_current);
  tcase_add_test(tests, only_outputs_are_tracked_among_new_blocks);
}
