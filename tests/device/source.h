/* A mock KmChunkSource that returns host memory, counts its calls and can fail. */
#ifndef KM_TESTS_DEVICE_SOURCE_H
#define KM_TESTS_DEVICE_SOURCE_H

#include <check.h>

#include "cudamatrix/runtime/pool/pool.h"

constexpr int TEST_QUEUE_COUNT = 4;

/* Positions in a mock queue, as counts of submitted operations. */
typedef struct TestQueue {
  int64_t submitted, completed, event_position;
  int64_t awaited_position[TEST_QUEUE_COUNT]; /* the position in each other queue that this queue's
                                                 next operation waits for */
} TestQueue;

typedef struct TestSource {
  int64_t capacity, max_chunk_bytes;  /* in total, and of one chunk; 0 for no limit */
  int call_count, first_failing_call; /* calls fail from this number on, unless it is 0 */
  KmStatus failure_status;
  int64_t allocated_bytes; /* allocated and not yet freed */
  TestQueue queues[TEST_QUEUE_COUNT];
  int event_count, wait_count, ordering_count;
} TestSource;

extern TestSource source;

/* Resets the source, and creates a pool on it. */
KmPool *create_test_pool(void);

void finish_queue(int queue);

static inline int64_t draw_integer(uint64_t *seed, int64_t limit) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(*seed >> 33) % limit;
}

void add_pending_free_tests(TCase *tests);
void add_graph_allocation_tests(TCase *tests);
void add_recording_tests(TCase *tests);

#endif
