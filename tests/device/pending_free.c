/* The pool with several queues, on host memory. The mock queues count operations. */
#include "tests/device/source.h"
#include "tests/device/support.h"

typedef struct Block {
  KmMemory memory;
  void *data;
} Block;

static Block allocate_block(KmPool *pool, int queue, int64_t bytes) {
  Block block;
  ck_assert_int_eq(km_pool_allocate_on_queue(pool, queue, bytes, &block.memory, &block.data),
                   KM_OK);
  return block;
}

static void submit_work(Block block, int queue) {
  km_pool_track_use(block.memory, queue);
  source.queues[queue].submitted++;
}

static KmPool *create_pool_with_queues(int extra_queue_count) {
  KmPool *pool = create_test_pool();
  for (int queue = 1; queue <= extra_queue_count; queue++) km_pool_open_queue(pool, queue);
  return pool;
}

static void *release_busy_block(KmPool *pool, int owner, int user, int64_t bytes) {
  const Block block = allocate_block(pool, owner, bytes);
  submit_work(block, user);
  km_memory_release(block.memory);
  return block.data;
}

START_TEST(a_block_waits_for_the_queue_that_used_it) {
  KmPool *pool = create_pool_with_queues(2);
  const int64_t bytes = _i & 1 ? 70 * MIB : 1000;
  const int owner = _i & 2 ? 1 : 2;
  void *data = release_busy_block(pool, owner, 1, bytes);
  for (int i = 0; i < 3; i++) ck_assert_ptr_ne(allocate_block(pool, 2, bytes).data, data);
  ck_assert_int_eq(source.wait_count, 0);
  finish_queue(1);
  ck_assert_ptr_eq(allocate_block(pool, 2, bytes).data, data);
}

START_TEST(a_queue_reuses_its_block_and_other_queues_wait) {
  KmPool *pool = create_pool_with_queues(2);
  void *data = release_busy_block(pool, 1, 1, 5000);
  const Block reused = allocate_block(pool, 1, 5000);
  ck_assert_ptr_eq(reused.data, data);
  submit_work(reused, 1);
  ck_assert_int_eq(source.event_count + source.ordering_count, 0);
  if (_i) {
    km_pool_expose_queue(pool, 2);
  } else {
    submit_work(reused, 2);
  }
  submit_work(reused, 2);
  ck_assert(source.ordering_count == 1 && source.queues[2].awaited_position[1] == 2);
}

START_TEST(an_exposed_queue_may_be_using_any_block) {
  KmPool *pool = create_pool_with_queues(2);
  km_pool_expose_queue(pool, 2);
  source.queues[2].submitted++;
  void *data = release_busy_block(pool, 1, 1, 5000);
  ck_assert_ptr_ne(allocate_block(pool, 1, 5000).data, data);
  finish_queue(1);
  ck_assert_ptr_ne(allocate_block(pool, 1, 5000).data, data);
  finish_queue(2);
  ck_assert_ptr_eq(allocate_block(pool, 1, 5000).data, data);
}

START_TEST(an_untracked_block_belongs_to_the_default_queue) {
  KmPool *pool = create_test_pool();
  Block block;
  ck_ok(km_pool_allocate(pool, 5000, &block.memory, &block.data));
  km_pool_open_queue(pool, 1);
  source.queues[0].submitted++;
  km_memory_release(block.memory);
  ck_assert_ptr_ne(allocate_block(pool, 1, 5000).data, block.data);
  km_pool_close_queue(pool, 1);
  void *data;
  ck_ok(km_pool_allocate(pool, 5000, &block.memory, &data));
  ck_assert(data == block.data && source.wait_count == 0);
}

START_TEST(pending_bytes_are_bounded) {
  KmPool *pool = create_pool_with_queues(2);
  for (int i = 0; i < 500; i++) release_busy_block(pool, 1, 2, 10 * MIB);
  ck_assert_int_le(km_pool_get_stats(pool).peak_reserved_bytes, 100 * MIB);
}

START_TEST(a_full_device_waits_for_its_queues) {
  KmPool *pool = create_pool_with_queues(2);
  source.capacity = 10 * MIB;
  void *data = release_busy_block(pool, 1, 1, 8 * MIB);
  ck_assert_ptr_eq(allocate_block(pool, 2, 8 * MIB).data, data);
  ck_assert_int_eq(source.queues[1].completed, 1);
}

START_TEST(a_full_device_does_not_split_a_block_in_use) {
  KmPool *pool = create_pool_with_queues(2);
  source.capacity = 10 * MIB;
  release_busy_block(pool, 1, 1, 10 * MIB);
  allocate_block(pool, 1, 9 * MIB);
  Block other;
  ck_assert_int_eq(km_pool_allocate_on_queue(pool, 2, MIB / 2, &other.memory, &other.data),
                   KM_ERR_MEMORY);
}

START_TEST(a_chunk_is_freed_after_its_queues_finish) {
  KmPool *pool = create_pool_with_queues(1);
  if (_i == 0) km_pool_set_caching(pool, false);
  release_busy_block(pool, 0, 1, MIB);
  if (_i == 1) km_pool_free_idle_memory(pool);
  if (_i == 2) km_pool_set_limit(pool, 1);
  ck_assert(source.allocated_bytes == 0 && source.queues[1].completed == 1);
}

START_TEST(a_retained_block_outlives_its_owner) {
  KmPool *pool = create_pool_with_queues(1);
  const Block block = allocate_block(pool, 1, 5000);
  KmBlock *descriptor = block.memory.block;
  ck_assert(descriptor->kind->add_reference(descriptor, block.memory.generation));
  km_memory_release(block.memory);
  ck_assert(!descriptor->kind->add_reference(descriptor, block.memory.generation));
  km_pool_free_idle_memory(pool);
  ck_assert_ptr_ne(allocate_block(pool, 1, 5000).data, block.data);
  km_pool_track_retained_use(descriptor, 0);
  source.queues[0].submitted++;
  descriptor->kind->remove_reference(descriptor);
  ck_assert_ptr_ne(allocate_block(pool, 1, 5000).data, block.data);
  finish_queue(0);
  ck_assert_ptr_eq(allocate_block(pool, 1, 5000).data, block.data);
}

static int deletion_count;

static void count_deletion(void *pool) {
  ck_assert_int_eq(source.queues[1].completed, source.queues[1].submitted);
  km_pool_free_idle_memory(pool); /* the lock is free */
  deletion_count++;
}

START_TEST(external_memory_is_deleted_once_after_its_work) {
  KmPool *pool = create_pool_with_queues(1);
  Block external = {0};
  ck_ok(km_pool_import_memory(pool, (KmExternalMemory){count_deletion, pool}, &external.memory));
  KmGraphAllocations allocations;
  km_open_graph_allocations(&allocations, pool);
  if (_i) ck_ok(km_retain_for_graph(&allocations, external.memory));
  km_close_graph_allocations(&allocations);
  submit_work(external, 1);
  km_memory_release(external.memory);
  km_memory_release(external.memory);
  ck_assert_int_eq(deletion_count, !_i);
  km_release_graph_allocations(&allocations);
  ck_assert_int_eq(deletion_count, 1);
  ck_assert_int_eq(km_pool_get_stats(pool).live_blocks, 0);
}

/* Blocks have different sizes, in pages. Each page stores the last operation that its current owner
 * and its previous owners submitted to each queue. */
constexpr int PAGE_BYTES = 64 << 10;
constexpr int MAX_PAGE_COUNT = 4;
constexpr int SLOT_COUNT = 12;

typedef struct Page {
  int64_t current[TEST_QUEUE_COUNT], previous[TEST_QUEUE_COUNT];
} Page;

static Page *get_page(Block block, int number) {
  return (Page *)((char *)block.data + (int64_t)number * PAGE_BYTES);
}

static bool use_and_check_order(Block block, int pages, int queue) {
  bool is_ordered = true;
  submit_work(block, queue);
  for (int p = 0; p < pages; p++) {
    Page *page = get_page(block, p);
    for (int other = 0; other < TEST_QUEUE_COUNT; other++) {
      is_ordered &= other == queue || page->previous[other] <= source.queues[other].completed ||
                    page->previous[other] <= source.queues[queue].awaited_position[other];
    }
    page->current[queue] = source.queues[queue].submitted;
  }
  return is_ordered;
}

START_TEST(reuse_is_ordered_after_previous_owners) {
  KmPool *pool = create_pool_with_queues(TEST_QUEUE_COUNT - 1);
  Block blocks[SLOT_COUNT] = {0};
  int pages[SLOT_COUNT] = {0};
  uint64_t seed = _i;
  for (int iteration = 0; iteration < 20000; iteration++) {
    const int slot = (int)draw_integer(&seed, SLOT_COUNT), action = (int)draw_integer(&seed, 20);
    const int queue = draw_integer(&seed, 3) ? slot % TEST_QUEUE_COUNT
                                             : (int)draw_integer(&seed, TEST_QUEUE_COUNT);
    if (action == 0) finish_queue(queue);
    if (action == 1 && queue && draw_integer(&seed, 10) == 0) {
      finish_queue(queue);
      km_pool_close_queue(pool, queue);
      km_pool_open_queue(pool, queue);
    }
    if (!blocks[slot].data) {
      pages[slot] = 1 + (int)draw_integer(&seed, MAX_PAGE_COUNT);
      blocks[slot] = allocate_block(pool, queue, (int64_t)pages[slot] * PAGE_BYTES);
    } else if (action < 10) {
      ck_assert_msg(use_and_check_order(blocks[slot], pages[slot], queue), "seed %d, step %d", _i,
                    iteration);
    } else {
      for (int p = 0; p < pages[slot]; p++) {
        Page *page = get_page(blocks[slot], p);
        memcpy(page->previous, page->current, sizeof page->previous);
      }
      km_memory_release(blocks[slot].memory);
      blocks[slot] = (Block){0};
    }
  }
  ck_assert(source.ordering_count > 0 && source.event_count > 0);
  for (int slot = 0; slot < SLOT_COUNT; slot++) km_memory_release(blocks[slot].memory);
  km_pool_free_idle_memory(pool);
  ck_assert_int_eq(source.allocated_bytes, 0);
}

static KmPool *shared_pool;

static void *open_use_and_close_queue(void *number) {
  const int queue = *(int *)number;
  bool is_correct = true;
  for (int round = 0; round < 50; round++) {
    if (queue) km_pool_open_queue(shared_pool, queue);
    for (int i = 1; i <= 100; i++) {
      Block block;
      if (km_pool_allocate_on_queue(shared_pool, queue, 300 * (size_t)i, &block.memory,
                                    &block.data)) {
        return nullptr;
      }
      *(int *)block.data = queue;
      km_pool_track_use(block.memory, i % 2 ? queue : 0);
      is_correct &= *(volatile int *)block.data == queue;
      km_memory_release(block.memory);
    }
    if (queue) km_pool_close_queue(shared_pool, queue);
  }
  return is_correct ? number : nullptr;
}

START_TEST(threads_open_use_and_close_queues_at_once) {
  shared_pool = create_test_pool();
  run_threads(TEST_QUEUE_COUNT, open_use_and_close_queue);
  km_pool_free_idle_memory(shared_pool);
  ck_assert_int_eq(source.allocated_bytes, 0);
}

void add_pending_free_tests(TCase *tests) {
  tcase_add_test(tests, threads_open_use_and_close_queues_at_once);
  tcase_add_test(tests, a_full_device_does_not_split_a_block_in_use);
  tcase_add_loop_test(tests, a_block_waits_for_the_queue_that_used_it, 0, 4);
  tcase_add_loop_test(tests, a_queue_reuses_its_block_and_other_queues_wait, 0, 2);
  tcase_add_test(tests, an_exposed_queue_may_be_using_any_block);
  tcase_add_test(tests, an_untracked_block_belongs_to_the_default_queue);
  tcase_add_test(tests, pending_bytes_are_bounded);
  tcase_add_test(tests, a_full_device_waits_for_its_queues);
  tcase_add_loop_test(tests, a_chunk_is_freed_after_its_queues_finish, 0, 3);
  tcase_add_test(tests, a_retained_block_outlives_its_owner);
  tcase_add_loop_test(tests, external_memory_is_deleted_once_after_its_work, 0, 2);
  tcase_add_loop_test(tests, reuse_is_ordered_after_previous_owners, 0, 6);
}
