#include "tests/device/source.h"

#include <string.h>
#include <sys/mman.h>

#include "base/error.h"

TestSource source;

constexpr int MAX_CHUNKS = 4096;

static struct {
  char *data;
  size_t bytes;
} chunks[MAX_CHUNKS];

static KmStatus allocate_chunk(int device_id, size_t bytes, void **data) {
  (void)device_id;
  source.call_count++;
  if ((source.first_failing_call && source.call_count >= source.first_failing_call) ||
      (source.capacity && source.allocated_bytes + (int64_t)bytes > source.capacity) ||
      (source.max_chunk_bytes && (int64_t)bytes > source.max_chunk_bytes)) {
    return KM_FAIL(source.failure_status, "injected failure");
  }
  *data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
               -1, 0);
  ck_assert_ptr_ne(*data, MAP_FAILED);
  int index = 0;
  while (chunks[index].data) index++;
  chunks[index].data = *data;
  chunks[index].bytes = bytes;
  source.allocated_bytes += (int64_t)bytes;
  return KM_OK;
}

static void free_chunk(int device_id, void *data) {
  (void)device_id;
  int index = 0;
  while (index < MAX_CHUNKS && chunks[index].data != data) index++;
  ck_assert_int_lt(index, MAX_CHUNKS);
  munmap(data, chunks[index].bytes);
  source.allocated_bytes -= (int64_t)chunks[index].bytes;
  chunks[index].data = nullptr;
}

void finish_queue(int queue) { source.queues[queue].completed = source.queues[queue].submitted; }

static void record_event(int device_id, int queue) {
  (void)device_id;
  source.event_count++;
  source.queues[queue].event_position = source.queues[queue].submitted;
}

static bool query_event(int device_id, int queue, bool should_wait) {
  (void)device_id;
  TestQueue *q = &source.queues[queue];
  if (should_wait && q->completed < q->event_position) {
    source.wait_count++;
    q->completed = q->event_position;
  }
  return q->completed >= q->event_position;
}

static void order_queues(int device_id, int queue, int earlier_queue) {
  (void)device_id;
  source.ordering_count++;
  source.queues[queue].awaited_position[earlier_queue] = source.queues[earlier_queue].submitted;
}

static void wait_for_queues(int device_id, uint64_t queues) {
  (void)device_id;
  for (; queues; queues &= queues - 1) finish_queue(__builtin_ctzll(queues));
}

KmPool *create_test_pool(void) {
  static const KmChunkSource functions = {allocate_chunk, free_chunk,   record_event,
                                          query_event,    order_queues, wait_for_queues};
  memset(&source, 0, sizeof source);
  source.failure_status = KM_ERR_MEMORY;
  return km_create_pool(&functions, 1);
}
