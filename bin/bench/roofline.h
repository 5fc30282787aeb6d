/* The machine's peak rates, measured on first use. */
#ifndef KM_BIN_BENCH_ROOFLINE_H
#define KM_BIN_BENCH_ROOFLINE_H

#include "bin/bench/row.h"

/* Returns FLOPs, bus bytes or memory bytes per second, whichever the row sets first, or NaN. */
double compute_row_rate(const Row *row, double seconds);
/* Returns the maximum of the row's memory time, bus time, arithmetic time and call overhead.
 * Returns NaN if the row specifies no work, or if the measurement cannot allocate its buffers. */
double compute_limit_seconds(const Bench *bench, const Row *row);

/* Return the bytes per second of CUDA's own calls, or NaN. Defined only in a CUDA build. */
double measure_gpu_memory_rate(void);
double measure_gpu_bus_rate(void);

/* The batch length for these measurements. */
#define LIMIT_BATCH_SECONDS 0.004

#endif
