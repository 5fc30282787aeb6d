/* What kmat-bench prints: a line for each row, then the summaries. */
#ifndef KM_BIN_BENCH_REPORT_H
#define KM_BIN_BENCH_REPORT_H

#include "bin/bench/options.h"
#include "bin/bench/peers.h"
#include "bin/bench/summary.h"

/* Rows are summarised with others of their kind, since each kind has a different limit. */
typedef enum RowKind {
  KIND_LARGE,  /* exceeds the GPU's cache; on the CPU, any row that sets `bytes` */
  KIND_SMALL,  /* within a GPU's cache */
  KIND_SCALAR, /* the same, and waits for its result */
  KIND_TRANSFER,
  KIND_PRODUCT,
  KIND_OTHER,
  KIND_COUNT,
} RowKind;

typedef struct Report {
  const Options *options;
  const Peers *peers;
  KmDeviceInfo device;
  const char *suffix; /* of the names of the rows now being run */
  int name_width, shape_width;
  int rows_with_peer;
  Summary speed_ups[KIND_COUNT], over_floor, over_limit;
} Report;

/* Set the first six fields before this. */
void begin_report(Report *report);
/* `seconds` is NaN for a row that failed, and `limit` for one that has none. */
void report_row(Report *report, const Row *row, double seconds, double limit);
void end_report(const Report *report);
/* Returns the stream for output other than rows: stderr with --tsv, otherwise stdout. */
FILE *get_summary_stream(const Report *report);

#endif
