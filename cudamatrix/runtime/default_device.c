/* Selection of the default device. */
#include "cudamatrix/runtime/default_device.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cudamatrix/runtime/gpu.h"

int km_default_device = -1;
static _Atomic int process_device = -1;
static thread_local int thread_device = -1;
static bool has_thread_devices;
static pthread_mutex_t selection_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_selection(void) { pthread_mutex_lock(&selection_lock); }
static void unlock_selection(void) { pthread_mutex_unlock(&selection_lock); }

[[gnu::constructor]] static void register_fork_handlers(void) {
  pthread_atfork(lock_selection, unlock_selection, unlock_selection);
}

static KmStatus report_no_gpu(void) {
  return KM_FAIL(KM_ERR_DEVICE, "there is no GPU: %s", km_get_pending_message());
}

KmStatus km_check_gpu_number(long number) {
  int count;
  KM_TRY(km_count_gpus(&count));
  if (count == 0) return report_no_gpu();
  if (number >= 0 && number < count) return KM_OK;
  return KM_FAIL(KM_ERR_DEVICE, "there is no GPU %ld: CUDA reports %d", number, count);
}

static KmStatus start_numbered_gpu(long number, int *device_id) {
  KM_TRY(km_check_gpu_number(number));
  *device_id = (int)number + 1;
  return km_gpu_start(*device_id);
}

/* Leaves *device_id unchanged if the machine has no GPU. */
static KmStatus start_any_gpu(int *device_id) {
  int count;
  KM_TRY(km_count_gpus(&count));
  if (count == 0) return KM_OK;
  const int first = km_get_current_cuda_device() - 1;
  KmStatus status = KM_ERR_DEVICE;
  for (int i = 0; i < count && status != KM_OK; i++) {
    *device_id = (first + i) % count + 1;
    status = km_gpu_start(*device_id);
  }
  return status;
}

/* If "auto" finds only unusable GPUs, sets *is_fallback and the pending message. */
static KmStatus start_named_device(const char *name, int *device_id, bool *is_fallback) {
  *device_id = KM_HOST;
  if (strcmp(name, "cpu") == 0) return KM_OK;
  if (strcmp(name, "gpu") == 0) {
    KM_TRY(start_any_gpu(device_id));
    return *device_id == KM_HOST ? report_no_gpu() : KM_OK;
  }
  if (strcmp(name, "auto") == 0) {
    *is_fallback = start_any_gpu(device_id) != KM_OK;
    if (*is_fallback) *device_id = KM_HOST;
    return KM_OK;
  }
  if (*name && !name[strspn(name, "0123456789")]) {
    return start_numbered_gpu(strtol(name, nullptr, 10), device_id);
  }
  return KM_FAIL(KM_ERR_ARGUMENT,
                 "the device name is \"%s\"; expected auto, cpu, gpu or a GPU's number", name);
}

static KmStatus start_default_device(int *device_id, bool *is_fallback) {
  const char *name = getenv("KMAT_DEVICE");
  const KmStatus status = start_named_device(name && *name ? name : "auto", device_id, is_fallback);
  if (status != KM_OK) km_add_error_context("KMAT_DEVICE");
  return status;
}

typedef enum Scope : uint8_t { PROCESS_IF_UNSELECTED, PROCESS, THREAD } Scope;

static KmStatus select_device(const char *name, Scope scope) {
  KmStatus status = KM_OK;
  bool is_fallback = false;
  lock_selection();
  if (scope != PROCESS_IF_UNSELECTED || process_device < 0) {
    int device_id;
    status = name ? start_named_device(name, &device_id, &is_fallback)
                  : start_default_device(&device_id, &is_fallback);
    if (status == KM_OK) {
      thread_device = scope == THREAD ? device_id : -1;
      has_thread_devices |= scope == THREAD;
      if (scope != THREAD) process_device = device_id;
      __atomic_store_n(&km_default_device, has_thread_devices ? -1 : device_id, __ATOMIC_RELEASE);
    }
  }
  unlock_selection();
  /* Outside the lock, since a log handler may call kmat. */
  if (is_fallback)
    km_log_warning("using the CPU, because the GPU is unusable: %s", km_get_pending_message());
  return status;
}

KmStatus km_resolve_default_device(int *device_id) {
  if (thread_device < 0 && process_device < 0)
    KM_TRY(select_device(nullptr, PROCESS_IF_UNSELECTED));
  *device_id = thread_device >= 0 ? thread_device : process_device;
  return KM_OK;
}

KmStatus km_cu_start_gpu(long number, int *device_id) {
  lock_selection();
  const KmStatus status = start_numbered_gpu(number, device_id);
  unlock_selection();
  return status;
}

KmStatus km_cu_find_device(const void *data, int *device_id) {
  KM_TRY(km_cu_get_default_device(device_id));
  if (*device_id == KM_HOST) return KM_OK;
  const int selected = *device_id;
  KM_TRY(km_gpu_find_device(data, device_id));
  return *device_id == selected ? KM_OK : km_cu_start_gpu(*device_id - 1, device_id);
}

KmStatus km_device_select(const char *name) {
  return KM_RUN_MUST_USE(select_device(name, PROCESS));
}

KmStatus km_device_select_for_thread(const char *name) {
  if (name) return KM_RUN_MUST_USE(select_device(name, THREAD));
  thread_device = -1;
  return KM_OK;
}

int km_device_current(void) {
  int device_id = KM_HOST;
  return KM_RUN_VALUE(km_cu_get_default_device(&device_id), device_id - 1, KM_DEVICE_NONE);
}

int km_device_count(void) {
  int count;
  if (km_count_gpus(&count) == KM_OK) return count;
  km_log_warning("the GPU is unusable: %s", km_get_pending_message());
  return 0;
}
