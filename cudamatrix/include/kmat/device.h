/* Selection and description of the device of the Cu types, and its memory pool. */
#ifndef KMAT_DEVICE_H
#define KMAT_DEVICE_H

#include <kmat/status.h>
#include <stdio.h>

KM_BEGIN_DECLS

/* A device is a GPU's number, from 0, or KM_DEVICE_CPU. */
enum { KM_DEVICE_CPU = -1, KM_DEVICE_NONE = -2 };

/* Selects, for all threads, the device of new Cu storage. Existing objects keep their device.
 *   "cpu"   host memory and the CPU kernels; CUDA is not loaded
 *   "gpu"   the first usable GPU, starting from the caller's current CUDA device
 *   "N"     GPU number N
 *   "auto"  as "gpu", or else the CPU, with a warning if a GPU is present but unusable
 *   NULL    the value of KMAT_DEVICE, or "auto" if it is unset; the default without this call
 * After a failure the previous selection remains. */
KM_MUST_USE KmStatus km_device_select(const char *name);

/* Selects the device for the calling thread only, overriding km_device_select until this thread
 * calls that function, or passes NULL to this one. */
KM_MUST_USE KmStatus km_device_select_for_thread(const char *name);

/* The calling thread's device; KM_DEVICE_NONE, with an error, if KMAT_DEVICE names no usable
 * device. */
int km_device_current(void);

/* The number of GPUs that CUDA reports; 0 with no driver, or in a build without CUDA. It starts the
 * driver, which a forked child then cannot use. */
int km_device_count(void);

typedef struct KmDeviceInfo {
  char name[256];
  int capability;       /* 90 for compute capability 9.0; 0 for the CPU */
  int multiprocessors;  /* for the CPU, kmat's thread count */
  bool exclusive;       /* one process at a time may use it */
  int64_t memory_bytes; /* in total */
  int64_t cache_bytes;  /* of the last level; 0 if unknown */
  double bandwidth;     /* rated memory bandwidth in bytes per second; 0 if unknown */
} KmDeviceInfo;

/* Describes a device without selecting it. */
KM_MUST_USE KmStatus km_device_info(int device, KmDeviceInfo *info);

/* Waits for all the work that kmat has queued, on every GPU, and reports its failures. */
KmStatus km_device_synchronize(void);

/* The selected device's free and total bytes. Memory that the pool has cached does not count as
 * free. Either pointer may be NULL. */
KmStatus km_device_memory(int64_t *free_bytes, int64_t *total_bytes);

/* Each GPU has a pool, from which all Cu objects on it are allocated. These functions apply to the
 * selected device's pool. The CPU has none: there they do nothing, and the statistics are 0. */

typedef struct KmPoolStats {
  int64_t live_bytes, peak_live_bytes;         /* requested by objects not yet freed */
  int64_t reserved_bytes, peak_reserved_bytes; /* allocated from the driver */
  int64_t live_blocks;
  int64_t driver_allocations, driver_frees;
} KmPoolStats;

KmStatus km_pool_stats(KmPoolStats *stats);
/* Sets both peaks to the current values. */
KmStatus km_pool_reset_peaks(void);
/* Waits for the GPU, and returns to the driver every chunk that contains no live object. */
KmStatus km_pool_trim(void);
/* Sets the maximum bytes that the pool may reserve, beyond which allocation fails with
 * KM_ERR_MEMORY. The default, 0, means no limit. A pool that exceeds the cap is trimmed. */
KmStatus km_pool_set_cap(int64_t bytes);
/* With the pool off, each new object is a driver allocation of its exact size, whose bounds
 * compute-sanitizer can check. With KMAT_POOL=off, every pool starts in that state. */
KmStatus km_pool_enable(bool on);

/* Prints the selected device's name, memory and pool statistics. */
KmStatus km_device_print(FILE *out);

KM_END_DECLS
#endif
