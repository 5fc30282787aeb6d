#include "matrix/io/table/prefetch.h"

#include <stdlib.h>
#include <sys/eventfd.h>

#include "matrix/io/stream/thread.h"

constexpr int SLOT_COUNT = 4;

/* Entry n is in slots[n % SLOT_COUNT]. Entries [consumed_count, loaded_count) are ready for the
 * reader. */
struct KmPrefetcher {
  KmTable *table;
  KmTableEntry slots[SLOT_COUNT];
  int64_t loaded_count, consumed_count;
  KmDtype dtype;
  bool finished;
  KmFailure failure; /* read once `finished` */
  int interrupt;
  KmIoThread thread;
};

static bool load_entry(KmPrefetcher *prefetcher, KmTableEntry *entry, KmDtype dtype) {
  bool has_entry;
  entry->key.size = 0;
  KmStatus status = km_table_read_next(prefetcher->table, entry, &has_entry);
  if (status == KM_OK && has_entry)
    status = km_table_advance(prefetcher->table, entry, KM_STAGE_LOADED);
  if (km_failure_save(&prefetcher->failure, status) != KM_OK || !has_entry) return false;
  km_object_parse(&entry->object, dtype); /* an error recurs when the entry is read */
  return true;
}

static void *run_prefetch_loop(void *context) {
  KmPrefetcher *prefetcher = context;
  km_thread_lock(&prefetcher->thread);
  while (!prefetcher->finished && !prefetcher->thread.stopping) {
    if (prefetcher->loaded_count - prefetcher->consumed_count == SLOT_COUNT) {
      km_thread_wait(&prefetcher->thread);
      continue;
    }
    KmTableEntry *entry = &prefetcher->slots[prefetcher->loaded_count % SLOT_COUNT];
    const KmDtype dtype = prefetcher->dtype;
    km_thread_unlock(&prefetcher->thread);
    const bool has_entry = load_entry(prefetcher, entry, dtype);
    km_thread_lock(&prefetcher->thread);
    prefetcher->loaded_count += has_entry;
    prefetcher->finished = !has_entry;
    km_thread_signal(&prefetcher->thread);
  }
  km_thread_unlock(&prefetcher->thread);
  return nullptr;
}

static void free_prefetcher(KmPrefetcher *prefetcher) {
  prefetcher->table->input.interrupt = prefetcher->table->target.interrupt = nullptr;
  if (prefetcher->interrupt >= 0) close(prefetcher->interrupt);
  for (int i = 0; i < SLOT_COUNT; i++) km_entry_free(&prefetcher->slots[i]);
  free(prefetcher);
}

KmStatus km_prefetch_start(KmPrefetcher **result, KmTable *table) {
  KmPrefetcher *prefetcher = malloc(sizeof *prefetcher);
  if (!prefetcher) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate the prefetch state");
  *prefetcher = (KmPrefetcher){table, .interrupt = eventfd(0, EFD_CLOEXEC)};
  table->input.interrupt = table->target.interrupt = &prefetcher->interrupt;
  const KmStatus status = prefetcher->interrupt < 0
                              ? KM_FAIL_ERRNO("create the prefetch eventfd")
                              : km_thread_start(&prefetcher->thread, run_prefetch_loop, prefetcher);
  if (status == KM_OK) {
    *result = prefetcher;
  } else {
    free_prefetcher(prefetcher);
  }
  return status;
}

KmStatus km_prefetch_next(KmPrefetcher *prefetcher, KmTableEntry *entry, bool *has_entry) {
  KM_TRY(km_thread_check(&prefetcher->thread));
  km_thread_lock(&prefetcher->thread);
  if (entry->object.is_parsed) prefetcher->dtype = entry->object.parsed_as;
  while (prefetcher->consumed_count == prefetcher->loaded_count && !prefetcher->finished) {
    km_thread_wait(&prefetcher->thread);
  }
  *has_entry = prefetcher->consumed_count < prefetcher->loaded_count;
  if (*has_entry) {
    KmTableEntry *slot = &prefetcher->slots[prefetcher->consumed_count++ % SLOT_COUNT];
    const KmTableEntry previous = *entry;
    *entry = *slot;
    *slot = previous;
    if (prefetcher->loaded_count - prefetcher->consumed_count <= SLOT_COUNT / 2)
      km_thread_signal(&prefetcher->thread);
  }
  km_thread_unlock(&prefetcher->thread);
  return *has_entry ? KM_OK : km_failure_restore(&prefetcher->failure);
}

void km_prefetch_stop(KmPrefetcher *prefetcher) {
  if (!prefetcher) return;
  if (!km_thread_is_in_process(&prefetcher->thread)) {
    /* The thread exists only in the parent process, and may have left the table inconsistent. */
    *prefetcher->table = (KmTable){.name = prefetcher->table->name};
    return;
  }
  eventfd_write(prefetcher->interrupt, 1);
  km_thread_stop(&prefetcher->thread);
  free_prefetcher(prefetcher);
}
