/* Valid indexes for the rows that take them. */
#include "bin/catalog/catalog.h"

constexpr int MAX_RANGE_LENGTH = 7;

static int32_t draw_below(int64_t limit, KmRng *rng) { return (int32_t)(km_rand(rng) % limit); }

static void make_permutation(int64_t count, KmRng *rng, int32_t *indexes) {
  for (int32_t i = 0; i < count; i++) {
    const int32_t other = draw_below(i + 1, rng);
    indexes[i] = i;
    indexes[i] = indexes[other];
    indexes[other] = i;
  }
}

static int32_t draw_index(const Operand *operand, KmRng *rng, const int32_t *previous_indexes,
                          int64_t i) {
  const int64_t limit = operand->limit;
  switch (operand->values) {
    case OFFSETS: return draw_below(2 * limit + 1, rng) - limit;
    case POSITIONS: return draw_below(i % 2 ? operand->limit2 : limit, rng);
    case RANGES: {
      if (i % 2 == 0) return draw_below(limit + 1, rng);
      const int64_t end = previous_indexes[i - 1] + draw_below(MAX_RANGE_LENGTH + 1, rng);
      return end < limit ? end : limit;
    }
    default: return limit ? draw_below(limit, rng) : -1;
  }
}

void generate_indexes(const Operand *operand, KmRng *rng, int32_t *indexes) {
  if (operand->values == INDEXES && operand->limit == operand->cols) {
    make_permutation(operand->cols, rng, indexes);
    return;
  }
  for (int64_t i = 0; i < operand->cols; i++) indexes[i] = draw_index(operand, rng, indexes, i);
}

void generate_labels(const Plan *plan, KmRng *rng, KmElement *labels) {
  for (int64_t i = 0; i < plan->labels; i++) {
    labels[i].row = draw_below(plan->operand[0].rows, rng);
    labels[i].col = draw_below(plan->operand[0].cols, rng);
    labels[i].weight = (1 + draw_below(64, rng)) / 64.0;
  }
}
