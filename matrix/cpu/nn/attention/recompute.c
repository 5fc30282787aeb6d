/* The slow path of attention, for a row whose result is not finite in the fast kernels. */
#if KM_BITS == 32
#include "matrix/cpu/nn/attention/softmax.h"

void VARIANT(km_recompute_attention)(const KmAttentionArgs *args, const KmUtterance *utterance,
                                     int head, int query) {
  const KmKeyRange keys = km_get_visible_keys(args, utterance, query);
  const int64_t first_col = (int64_t)(head / args->group_size) * args->value_size;
  double max_score = -INFINITY, sum = 0, output[KM_MAX_HEAD_SIZE] = {0};
  for (int key = keys.begin; key < keys.end && !isnan(sum); key++) {
    const double score = km_compute_exact_score(args, utterance, head, query, key);
    if (score == -INFINITY) continue;
    const double new_max = fmax(max_score, score);
    const double correction = exp(max_score - new_max), weight = exp(score - new_max);
    max_score = new_max;
    sum = sum * correction + weight;
    for (int c = 0; c < args->value_size; c++) {
      output[c] =
          output[c] * correction +
          weight * km_load_key_element(&args->value_cache, &args->v, utterance, key, first_col + c);
    }
  }
  const int64_t offset = km_get_output_offset(args, utterance, head, query);
  for (int c = 0; c < args->value_size; c++)
    km_store_element(args->dst.data, args->dst.dtype, offset + c,
                     sum == 0 ? 0 : (float)(output[c] / sum));
}
#endif
