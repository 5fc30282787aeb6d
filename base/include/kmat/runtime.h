/* The timer, the CPU's threads and the per-operation profile. */
#ifndef KMAT_RUNTIME_H
#define KMAT_RUNTIME_H

#include <kmat/status.h>
#include <stdio.h>

KM_BEGIN_DECLS

/* A monotonic stopwatch. It does not wait for the GPU: call km_device_synchronize() first. */
typedef struct KmTimer {
  double start;
} KmTimer;

KmTimer km_timer(void);
/* Seconds since km_timer(). */
double km_timer_elapsed(KmTimer timer);

/* The maximum thread count of a CPU operation; 0 restores OpenMP's default. */
void km_set_num_threads(int count);
int km_num_threads(void);

/* The instruction set of the CPU kernels: "avx512", "avx2" or "baseline". The environment variable
 * KMAT_CPU names the highest one allowed. */
const char *km_cpu_kernels(void);

typedef struct KmProfileEntry {
  const char *name;
  int64_t calls;
  double seconds;
} KmProfileEntry;

/* While the profile is on, each call waits for the GPU and adds its time to its function's total.
 * It is off by default. */
void km_profile_enable(bool on);
void km_profile_reset(void);
/* Copies up to `capacity` totals, the longest first, and returns how many there are in all. */
int km_profile_entries(KmProfileEntry *entries, int capacity);
void km_profile_print(FILE *out);

KM_END_DECLS
#endif
