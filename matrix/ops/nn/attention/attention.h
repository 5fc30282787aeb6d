/* The front end of <kmat/attention.h>. Each function receives the caller's operands and options in
 * `args`, and completes them. */
#ifndef KM_MATRIX_OPS_NN_ATTENTION_ATTENTION_H
#define KM_MATRIX_OPS_NN_ATTENTION_ATTENTION_H

#include "matrix/core/attention.h"

/* The fields of KmAttention with these names. */
typedef struct KmMaskOptions {
  bool is_causal;
  int64_t left_context, right_context, chunk_size;
} KmMaskOptions;

KmStatus km_run_attention(KmAttentionArgs *args, const KmMaskOptions *mask);
KmStatus km_run_rotary(KmRotaryArgs *args, int rotary_dim, double base, bool is_inverse);

/* Checks that the option `name` divides the columns of `m` into heads. */
static inline KmStatus km_check_head_count(const KmDense *m, const char *name, int64_t head_count) {
  if (head_count < 0) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->%s is %" PRId64 "; expected a value >= 0", name,
                   head_count);
  }
  if (m->cols % head_count == 0) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE,
                 "%s has shape " KM_SHAPE "; expected a multiple of %s = %" PRId64 " columns",
                 KM_OPERAND_OF(m), name, head_count);
}

#endif
