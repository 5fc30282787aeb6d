#include "tests/stress/heap.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/harness.h"

static thread_local struct {
  int64_t countdown;
  bool is_persistent, has_failed;
} injection;

static int64_t live_count;
static thread_local bool uncounted;

void enable_allocation_counting(bool on) { uncounted = !on; }

void inject_allocation_failure(int64_t nth, bool is_persistent) {
  injection.countdown = nth;
  injection.is_persistent = is_persistent;
  injection.has_failed = false;
}

bool stop_failure_injection(void) {
  const bool has_failed = injection.has_failed;
  inject_allocation_failure(0, false);
  return has_failed;
}

int64_t count_live_allocations(void) { return __atomic_load_n(&live_count, __ATOMIC_RELAXED); }

/* CUDA's runtime crashes if one of its allocations fails. It is linked after kmat's own code, so
 * with a GPU failures are injected only for callers below the last public function. */
static uintptr_t last_caller = UINTPTR_MAX;
#define SHOULD_FAIL() ((uintptr_t)__builtin_return_address(0) <= last_caller && should_fail())

static bool should_fail(void) {
  if (!(injection.has_failed && injection.is_persistent)) {
    if (injection.countdown == 0) return false;
    if (--injection.countdown > 0) return false;
  }
  injection.has_failed = true;
  errno = ENOMEM;
  return true;
}

/* Relaxed, so that counting orders nothing and hides no race. */
static void add_to_live_count(int change) {
  if (!uncounted) __atomic_fetch_add(&live_count, change, __ATOMIC_RELAXED);
}

static void *count_allocation(void *result) {
  add_to_live_count(result != nullptr);
  return result;
}

static void *try_malloc(size_t size) {
  return SHOULD_FAIL() ? nullptr : count_allocation(malloc(size));
}
static void *try_calloc(size_t n, size_t size) {
  return SHOULD_FAIL() ? nullptr : count_allocation(calloc(n, size));
}

static void *try_aligned_alloc(size_t alignment, size_t size) {
  return SHOULD_FAIL() ? nullptr : count_allocation(aligned_alloc(alignment, size));
}

static void *try_realloc(void *old, size_t size) {
  if (SHOULD_FAIL()) return nullptr;
  return old ? realloc(old, size) : count_allocation(malloc(size));
}

static char *try_strdup(const char *text) {
  return SHOULD_FAIL() ? nullptr : count_allocation(strdup(text));
}

static char *try_realpath(const char *path, char *buffer) {
  if (buffer) return realpath(path, buffer);
  return SHOULD_FAIL() ? nullptr : count_allocation(realpath(path, nullptr));
}

static int try_asprintf(char **text, const char *format, ...) {
  if (SHOULD_FAIL()) return -1;
  va_list arguments;
  va_start(arguments, format);
  const int length = vasprintf(text, format, arguments);
  va_end(arguments);
  add_to_live_count(length >= 0);
  return length;
}

static void *try_tsearch(const void *key, void **root, int (*compare)(const void *, const void *)) {
  return SHOULD_FAIL() ? tfind(key, root, compare) : tsearch(key, root, compare);
}

static int try_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*run)(void *), void *context) {
  return SHOULD_FAIL() ? EAGAIN : pthread_create(thread, attributes, run, context);
}

static void counted_free(void *data) {
  add_to_live_count(-(data != nullptr));
  free(data);
}

typedef void (*Function)(void);

static Function find_wrapper(const char *name) {
  static const struct {
    const char *name;
    Function function;
  } list[] = {{"malloc", (Function)try_malloc},
              {"calloc", (Function)try_calloc},
              {"aligned_alloc", (Function)try_aligned_alloc},
              {"realloc", (Function)try_realloc},
              {"strdup", (Function)try_strdup},
              {"realpath", (Function)try_realpath},
              {"asprintf", (Function)try_asprintf},
              {"tsearch", (Function)try_tsearch},
              {"pthread_create", (Function)try_pthread_create},
              {"free", (Function)counted_free}};
  for (size_t i = 0; i < sizeof list / sizeof *list; i++) {
    if (strcmp(name, list[i].name) == 0) return list[i].function;
  }
  return nullptr;
}

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF holds its addresses as integers. */
static uintptr_t find_dynamic_entry(const struct link_map *library, int64_t tag) {
  const Elf64_Dyn *entry = library->l_ld;
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) entry++;
  return entry->d_un.d_ptr;
}

static void redirect_imports(const struct link_map *library, int64_t table_tag, int64_t size_tag) {
  const Elf64_Sym *symbols = (Elf64_Sym *)find_dynamic_entry(library, DT_SYMTAB);
  const char *names = (char *)find_dynamic_entry(library, DT_STRTAB);
  const Elf64_Rela *imports = (Elf64_Rela *)find_dynamic_entry(library, table_tag);
  const uintptr_t page = sysconf(_SC_PAGESIZE);
  for (size_t i = 0; i < find_dynamic_entry(library, size_tag) / sizeof *imports; i++) {
    const Function function = find_wrapper(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name);
    if (!function) continue;
    const uintptr_t slot = library->l_addr + imports[i].r_offset;
    ck_assert_int_eq(mprotect((void *)(slot / page * page), page, PROT_READ | PROT_WRITE), 0);
    *(Function *)slot = function;
  }
}
/* NOLINTEND(performance-no-int-to-ptr) */

void install_heap_hooks(void) {
  const struct link_map *library = _r_debug.r_map;
  while (library && !strstr(library->l_name, "/libkmat.so")) library = library->l_next;
  ck_assert_msg(library, "libkmat.so is not loaded");
  if (on_gpu()) last_caller = (uintptr_t)km_device_count;
  redirect_imports(library, DT_JMPREL, DT_PLTRELSZ);
  redirect_imports(library, DT_RELA, DT_RELASZ);
}

void preallocate_block_records(int objects) {
  KmVector *vectors = calloc(objects, sizeof *vectors);
  for (int i = 0; i < objects; i++) km_vector_resize(&vectors[i], 1, KM_UNDEFINED);
  for (int i = 0; i < objects; i++) km_vector_free(&vectors[i]);
  free(vectors);
  ck_ok(km_error());
}
