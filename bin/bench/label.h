/* The text that identifies a row. */
#ifndef KM_BIN_BENCH_LABEL_H
#define KM_BIN_BENCH_LABEL_H

#include "bin/bench/row.h"

constexpr int LABEL_SIZE = 128;

typedef struct Label {
  char text[LABEL_SIZE];
} Label;

/* Returns "64x512", or "base,batch=1 f16". */
Label format_row_shape(const Row *row);
/* Returns the name, a space and the shape. */
Label format_row_label(const Row *row);
/* Returns the row's first three columns in a TSV file. */
Label format_row_key(const Row *row);

#endif
