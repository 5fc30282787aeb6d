/* The state of one kmat-bench run: its current pass and row counts. */
#ifndef KM_BIN_BENCH_SESSION_H
#define KM_BIN_BENCH_SESSION_H

#include "bin/bench/report.h"

typedef enum Pass { PASS_COUNT, PASS_LIST, PASS_TIME } Pass;

typedef struct Session {
  Report report;
  Pass pass;
  bool show_progress;
  int total, started, failed; /* rows */
} Session;

/* Exits if stdout cannot be written. */
void flush_output(void);

#endif
