/* The geometric mean of a ratio over many rows, and the rows where it is worst. */
#ifndef KM_BIN_BENCH_SUMMARY_H
#define KM_BIN_BENCH_SUMMARY_H

#include "bin/bench/label.h"

constexpr int WORST_ROW_COUNT = 10;

typedef struct Summary {
  const char *title;
  bool lower_is_better;
  int count;
  double log_sum;
  struct Ranked {
    Label label;
    double ratio;
  } worst[WORST_ROW_COUNT]; /* the worst first */
} Summary;

/* Ignores a ratio that is NaN. */
void add_to_summary(Summary *summary, const Row *row, double ratio);
/* Prints nothing if there are no rows. */
void print_summary(const Summary *summary, FILE *out);

#endif
