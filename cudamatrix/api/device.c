/* The functions of <kmat/device.h> that describe a device and control its pool. */
#include <kmat/runtime.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/inline.h"
#include "cudamatrix/runtime/default_device.h"
#include "cudamatrix/runtime/gpu.h"
#include "matrix/core/recording.h"

static KmStatus check_not_null(const void *pointer, const char *name) {
  return pointer ? KM_OK : KM_FAIL(KM_ERR_ARGUMENT, "%s is a null pointer", name);
}

static int64_t get_host_bytes(int pages_name) {
  return sysconf(pages_name) * sysconf(_SC_PAGESIZE);
}

static void describe_cpu(KmDeviceInfo *info) {
  *info = (KmDeviceInfo){.name = "CPU",
                         .multiprocessors = km_num_threads(),
                         .memory_bytes = get_host_bytes(_SC_PHYS_PAGES),
                         .cache_bytes = km_max(0, km_max(sysconf(_SC_LEVEL2_CACHE_SIZE),
                                                         sysconf(_SC_LEVEL3_CACHE_SIZE)))};
  FILE *file = fopen("/proc/cpuinfo", "re");
  if (!file) return;
  for (char line[512]; fgets(line, sizeof line, file);) {
    if (sscanf(line, "model name : %255[^\n]", info->name) == 1) break;
  }
  fclose(file);
}

static KmStatus describe_device(int device, KmDeviceInfo *info) {
  KM_TRY(check_not_null(info, "info"));
  if (device == KM_DEVICE_CPU) {
    describe_cpu(info);
    return KM_OK;
  }
  KM_TRY(km_check_gpu_number(device));
  return km_gpu_describe(device + 1, info);
}

KmStatus km_device_info(int device, KmDeviceInfo *info) {
  return KM_RUN_MUST_USE(describe_device(device, info));
}

static KmStatus wait_for_devices(void) {
  KM_TRY(km_check_not_recording("a wait for the device"));
  return km_wait_for_gpus();
}

KmStatus km_device_synchronize(void) { return KM_RUN(wait_for_devices()); }

static KmStatus query_memory(int64_t *free_bytes, int64_t *total_bytes) {
  int device_id;
  KM_TRY(km_cu_get_default_device(&device_id));
  int64_t available, total;
  if (device_id == KM_HOST) {
    available = get_host_bytes(_SC_AVPHYS_PAGES);
    total = get_host_bytes(_SC_PHYS_PAGES);
  } else {
    KM_TRY(km_gpu_query_memory(device_id, &available, &total));
  }
  if (free_bytes) *free_bytes = available;
  if (total_bytes) *total_bytes = total;
  return KM_OK;
}

KmStatus km_device_memory(int64_t *free_bytes, int64_t *total_bytes) {
  return KM_RUN(query_memory(free_bytes, total_bytes));
}

/* *pool is NULL on the CPU, and after a failure. */
static KmStatus get_selected_pool(KmPool **pool) {
  int device_id;
  *pool = nullptr;
  KM_TRY(km_cu_get_default_device(&device_id));
  return device_id == KM_HOST ? KM_OK : km_gpu_get_pool(device_id, pool);
}

static KmStatus read_stats(KmPoolStats *stats) {
  KM_TRY(check_not_null(stats, "stats"));
  KmPool *pool;
  KM_TRY(get_selected_pool(&pool));
  *stats = pool ? km_pool_get_stats(pool) : (KmPoolStats){0};
  return KM_OK;
}

static KmStatus apply_to_pool(void (*action)(KmPool *)) {
  KmPool *pool;
  KM_TRY(get_selected_pool(&pool));
  if (pool) action(pool);
  return KM_OK;
}

static KmStatus set_cap(int64_t bytes) {
  if (bytes < 0)
    return KM_FAIL(KM_ERR_ARGUMENT, "bytes is %" PRId64 "; expected a non-negative cap", bytes);
  KmPool *pool;
  KM_TRY(get_selected_pool(&pool));
  if (pool) km_pool_set_limit(pool, bytes);
  return KM_OK;
}

static KmStatus enable_pool(bool on) {
  KmPool *pool;
  KM_TRY(get_selected_pool(&pool));
  if (pool) km_pool_set_caching(pool, on);
  return KM_OK;
}

KmStatus km_pool_stats(KmPoolStats *stats) { return KM_RUN(read_stats(stats)); }
KmStatus km_pool_reset_peaks(void) { return KM_RUN(apply_to_pool(km_pool_reset_peak_stats)); }
KmStatus km_pool_trim(void) { return KM_RUN(apply_to_pool(km_pool_free_idle_memory)); }
KmStatus km_pool_set_cap(int64_t bytes) { return KM_RUN(set_cap(bytes)); }
KmStatus km_pool_enable(bool on) { return KM_RUN(enable_pool(on)); }

static double convert_to_mib(int64_t bytes) { return (double)bytes / (1 << 20); }

static KmStatus print_device(FILE *out) {
  KM_TRY(check_not_null(out, "out"));
  int device_id;
  KmDeviceInfo info;
  int64_t available, total;
  KmPoolStats pool;
  KM_TRY(km_cu_get_default_device(&device_id));
  KM_TRY(describe_device(device_id - 1, &info));
  KM_TRY(query_memory(&available, &total));
  KM_TRY(read_stats(&pool));
  if (device_id == KM_HOST) {
    fprintf(out, "CPU: %s, %d threads, %s kernels\n", info.name, info.multiprocessors,
            km_cpu_kernels());
  } else {
    fprintf(out, "GPU %d: %s, compute capability %d.%d, %d multiprocessors\n", device_id - 1,
            info.name, info.capability / 10, info.capability % 10, info.multiprocessors);
    fprintf(out, "pool: %.1f MiB live in %" PRId64 " blocks (peak %.1f), ",
            convert_to_mib(pool.live_bytes), pool.live_blocks,
            convert_to_mib(pool.peak_live_bytes));
    fprintf(out, "%.1f MiB reserved (peak %.1f)\n", convert_to_mib(pool.reserved_bytes),
            convert_to_mib(pool.peak_reserved_bytes));
  }
  fprintf(out, "memory: %.0f of %.0f MiB free\n", convert_to_mib(available), convert_to_mib(total));
  return ferror(out) ? KM_FAIL(KM_ERR_IO, "cannot write to out") : KM_OK;
}

KmStatus km_device_print(FILE *out) { return KM_RUN(print_device(out)); }
