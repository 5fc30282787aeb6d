/* kmat-bench's command line. */
#ifndef KM_BIN_BENCH_OPTIONS_H
#define KM_BIN_BENCH_OPTIONS_H

#include "bin/bench/row.h"

constexpr int MAX_OPTION_COUNT = 64; /* of an option that may be given more than once */
constexpr int EXIT_USAGE = 2;

typedef struct StringList {
  const char *items[MAX_OPTION_COUNT];
  int count;
} StringList;

typedef struct Options {
  Bench bench;        /* except `gpu` and `session` */
  const char *device; /* NULL leaves the choice to KMAT_DEVICE */
  StringList filters, exclusions, against;
  const char *model_dtype; /* in --suite models, the only dtype to run; NULL runs all */
  double batch_seconds;
  bool both_dtypes; /* then `bench` has the first, KM_F32 */
  bool tsv, list;
  Shape matrix_shapes[MAX_OPTION_COUNT],
      product_shapes[MAX_OPTION_COUNT]; /* `bench` points at these */
} Options;

/* Exits after --help, after --version and on a bad argument. */
void parse_options(Options *options, int argc, char **argv);

#endif
