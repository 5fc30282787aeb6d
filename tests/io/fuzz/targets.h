/* One target for each parser. Each accepts any bytes, and returns whether its check passed. */
#ifndef KM_TESTS_IO_FUZZ_TARGETS_H
#define KM_TESTS_IO_FUZZ_TARGETS_H

#include <stddef.h>

typedef struct FuzzTarget {
  const char *name;
  bool (*check)(const char *data, size_t size);
} FuzzTarget;

/* Ends with a null name. */
extern const FuzzTarget fuzz_targets[];

#endif
