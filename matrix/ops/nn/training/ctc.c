/* Validates the CTC loss. */
#include <math.h>

#include "matrix/core/operation.h"
#include "matrix/ops/nn/training/training.h"

static KmStatus check_inputs(KmCtcArgs *args) {
  const KmDense *logits = &args->logits;
  KM_TRY(km_check_operand(logits, KM_ACCEPTED_DTYPES(ctc_loss)));
  KM_TRY(km_check_index_operand(&args->labels));
  KM_TRY(km_check_same_device(logits, &args->labels));
  KM_TRY(km_check_segments(&args->logit_segments, logits, args->logits_deriv.data != nullptr));
  const KmDense label_column = km_make_column_view(&args->labels);
  KM_TRY(km_check_segments(&args->label_segments, &label_column, false));
  KM_TRY(km_check_same_segment_count(&args->logit_segments, &args->label_segments));
  if (args->options.blank < 0 || args->options.blank >= logits->cols) {
    return KM_FAIL(KM_ERR_RANGE, "blank is %d; expected a column of " KM_OPERAND,
                   args->options.blank, KM_OPERAND_OF(logits));
  }
  if (km_max(args->logit_segments.max_length, args->label_segments.max_length) > 1 << 30) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "an utterance has %" PRId64 " rows and %" PRId64
                   " labels; expected at most 2^30 of each",
                   args->logit_segments.max_length, args->label_segments.max_length);
  }
  if (args->options.deriv_scale == 0) args->options.deriv_scale = 1;
  if (isfinite(args->options.deriv_scale)) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "deriv_scale is %g; expected a finite value",
                 args->options.deriv_scale);
}

static KmStatus check_outputs(const KmCtcArgs *args) {
  const KmDense *losses = &args->losses, *deriv = &args->logits_deriv, *logits = &args->logits;
  KM_TRY(km_check_real_operand(losses));
  KM_TRY(km_check_shape(losses, 1, args->logit_segments.count));
  const KmDense *inputs[] = {logits, &args->labels, &args->logit_segments.lengths,
                             &args->label_segments.lengths};
  for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
    KM_TRY(km_check_same_device(losses, inputs[i]));
    KM_TRY(km_check_disjoint(losses, inputs[i]));
  }
  if (deriv->memory.role == KM_NULL) return KM_OK;
  KM_TRY(km_check_matching_any_real_operand(logits, deriv));
  KM_TRY(km_check_shape(deriv, logits->rows, logits->cols));
  KM_TRY(km_check_disjoint(deriv, losses));
  KM_TRY(km_check_disjoint(deriv, &args->labels));
  return km_check_disjoint_or_alias(deriv, logits);
}

KmStatus km_run_ctc_loss(KmCtcArgs *args) {
  KM_TRY(check_inputs(args));
  KM_TRY(check_outputs(args));
  if (km_is_empty(&args->losses)) return km_accept_empty(&args->losses);
  if (km_is_empty(&args->logits)) KM_TRY(km_accept_empty(&args->logits));
  if (km_is_empty(&args->labels)) KM_TRY(km_accept_empty(&args->labels));
  return KM_SUBMIT(ctc_loss, km_get_device_id(&args->losses), args, {&args->losses, KM_WRITES_ALL},
                   {&args->logits_deriv, KM_UPDATES}, {&args->logits, KM_READS},
                   {&args->labels, KM_READS}, KM_SEGMENTS_OPERANDS(&args->logit_segments),
                   KM_SEGMENTS_OPERANDS(&args->label_segments));
}
