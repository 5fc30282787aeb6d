/* The timing method of kmat-bench. The peer timers use the same method. */
#ifndef KM_BIN_BENCH_TIMING_H
#define KM_BIN_BENCH_TIMING_H

/* Seconds for one call: the median of five batches of back-to-back calls, each about
 * `batch_seconds` long and ended by a wait for the device. NaN if km_error() is set. */
double time_call(double batch_seconds, void (*call)(void *), void *context);

#endif
