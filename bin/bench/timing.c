#include "bin/bench/timing.h"

#include <kmat/kmat.h>
#include <math.h>
#include <stdlib.h>

constexpr int BATCH_COUNT = 5;
constexpr int MAX_CALLS_PER_BATCH = 2000;

static double time_batch(int calls, void (*call)(void *), void *context) {
  km_device_synchronize();
  const KmTimer timer = km_timer();
  for (int i = 0; i < calls; i++) call(context);
  km_device_synchronize();
  return km_timer_elapsed(timer) / calls;
}

static int compare_doubles(const void *a, const void *b) {
  const double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

double time_call(double batch_seconds, void (*call)(void *), void *context) {
  if (km_error() == KM_OK) call(context);
  if (km_error() != KM_OK) return NAN;
  const int calls =
      (int)fmin(fmax(batch_seconds / time_batch(1, call, context), 1), MAX_CALLS_PER_BATCH);
  double seconds[BATCH_COUNT];
  for (int i = 0; i < BATCH_COUNT; i++) seconds[i] = time_batch(calls, call, context);
  qsort(seconds, BATCH_COUNT, sizeof *seconds, compare_doubles);
  return km_error() == KM_OK ? seconds[BATCH_COUNT / 2] : NAN;
}
