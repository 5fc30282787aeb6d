/* The host variables that each replay reads: random generators and scalars. */
#ifndef KM_MATRIX_GRAPH_INPUTS_H
#define KM_MATRIX_GRAPH_INPUTS_H

#include "matrix/graph/graph_memory.h"
#include "matrix/graph/operation_list.h"

typedef struct KmRecordedRng {
  struct KmRecordedRng *next;
  KmRng *source;        /* the caller's */
  KmRng start;          /* of the current run */
  KmRng *device_start;  /* the copy of `start` that the fills read */
  uint64_t block_count; /* by which a run advances `source` */
} KmRecordedRng;

typedef struct KmRecordedScalar {
  struct KmRecordedScalar *next;
  const double *source;
  uint64_t bits; /* of the recorded value */
} KmRecordedScalar;

/* The operation list owns the entries. */
typedef struct KmGraphInputs {
  KmRecordedRng *rngs;
  KmRecordedScalar *scalars;
} KmGraphInputs;

/* Makes a recorded random fill relative to the start of its generator. */
KmStatus km_add_rng_input(KmGraphInputs *inputs, KmOperationList *list, const KmGraphMemory *memory,
                          KmFillArgs *args);
KmStatus km_add_scalar_input(KmGraphInputs *inputs, KmOperationList *list, const double *value);
/* Called when the body has returned. */
void km_close_graph_inputs(const KmGraphInputs *inputs);

bool km_are_scalars_current(const KmGraphInputs *inputs);
/* Sets each generator's `start` for a replay, and advances its source. */
void km_advance_rngs(const KmGraphInputs *inputs);

#endif
