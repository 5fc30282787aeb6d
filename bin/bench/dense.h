/* The catalog's rows, for other groups. They use bench->dtype. */
#ifndef KM_BIN_BENCH_DENSE_H
#define KM_BIN_BENCH_DENSE_H

#include "bin/bench/row.h"

/* Times the standard row `name`, such as "AddMat", or every standard row if `name` is null. */
void time_standard_rows(const Bench *bench, const char *name, Shape shape);
/* Times a catalog operation that has no scalar arguments, as the row `name`. */
void time_catalog_row(const Bench *bench, const char *name, const char *operation, Shape shape);

#endif
