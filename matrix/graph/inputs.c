#include "matrix/graph/inputs.h"

#include <string.h>

static KmStatus add_rng(KmGraphInputs *inputs, KmOperationList *list, const KmGraphMemory *memory,
                        const KmFillArgs *args) {
  KmRecordedRng *rng = km_allocate_for_list(list, sizeof *rng);
  if (!rng) return KM_ERR_MEMORY;
  void *device_start = &rng->start;
  if (list->device_id != KM_HOST)
    KM_TRY(memory->allocate_exclusive(memory->context, sizeof(KmRng), &device_start));
  *rng = (KmRecordedRng){inputs->rngs, args->source, args->rng, device_start};
  inputs->rngs = rng;
  return KM_OK;
}

KmStatus km_add_rng_input(KmGraphInputs *inputs, KmOperationList *list, const KmGraphMemory *memory,
                          KmFillArgs *args) {
  const KmRecordedRng *rng = inputs->rngs;
  while (rng && rng->source != args->source) rng = rng->next;
  if (!rng) {
    KM_TRY(add_rng(inputs, list, memory, args));
    rng = inputs->rngs;
  }
  if (args->rng.seed != rng->start.seed || args->rng.stream != rng->start.stream) {
    return KM_FAIL(KM_ERR_UNSUPPORTED,
                   "rng has seed %" PRIu64 " and stream %" PRIu64 "; expected %" PRIu64
                   " and %" PRIu64 ", because a change between two fills cannot be recorded",
                   args->rng.seed, args->rng.stream, rng->start.seed, rng->start.stream);
  }
  args->rng.position -= rng->start.position;
  args->base = rng->device_start;
  return KM_OK;
}

static uint64_t read_bits(const double *value) {
  uint64_t bits;
  memcpy(&bits, value, sizeof bits);
  return bits;
}

KmStatus km_add_scalar_input(KmGraphInputs *inputs, KmOperationList *list, const double *value) {
  KmRecordedScalar *scalar = km_allocate_for_list(list, sizeof *scalar);
  if (!scalar) return KM_ERR_MEMORY;
  *scalar = (KmRecordedScalar){inputs->scalars, value, read_bits(value)};
  inputs->scalars = scalar;
  return KM_OK;
}

void km_close_graph_inputs(const KmGraphInputs *inputs) {
  for (KmRecordedRng *rng = inputs->rngs; rng; rng = rng->next)
    rng->block_count = rng->source->position - rng->start.position;
}

bool km_are_scalars_current(const KmGraphInputs *inputs) {
  for (const KmRecordedScalar *scalar = inputs->scalars; scalar; scalar = scalar->next) {
    if (read_bits(scalar->source) != scalar->bits) return false;
  }
  return true;
}

void km_advance_rngs(const KmGraphInputs *inputs) {
  for (KmRecordedRng *rng = inputs->rngs; rng; rng = rng->next) {
    rng->start = *rng->source;
    rng->source->position += rng->block_count;
  }
}
