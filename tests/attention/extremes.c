/* Attention with non-finite values, and with magnitudes that 16-bit parts cannot represent. */
#include "tests/attention/support.h"

constexpr int SIZE = 64;
constexpr int KEY_COUNT = 300;
constexpr int SPECIAL_KEY = 297;

typedef enum Extreme {
  HIDDEN_NAN,
  INFINITE_VALUE,
  NAN_QUERY,
  ZEROS,
  LARGE_SCORES,
  /* These exceed the range of float16. */
  OPPOSITE_SCALES,
  UNEQUAL_CHANNELS,
  UNEQUAL_VALUE_COLUMNS,
  HIDDEN_LARGE_VALUE,
  OVERFLOWING_SCORES,
  EXTREME_COUNT
} Extreme;

static void scale_columns(const TestMatrix *m, int first, int step, double factor) {
  for (int64_t r = 0; r < m->values.rows; r++) {
    for (int64_t c = first; c < m->values.cols; c += step) *get_element(&m->values, r, c) *= factor;
  }
}

static void apply_extreme(const AttentionCase *c, Extreme extreme) {
  double *key = get_element(&c->k.values, SPECIAL_KEY, 0),
         *value = get_element(&c->v.values, SPECIAL_KEY, 0);
  switch (extreme) {
    case HIDDEN_NAN: key[3] = value[SIZE + 5] = NAN; break;
    case INFINITE_VALUE: value[5] = INFINITY; break;
    case NAN_QUERY: *get_element(&c->q.values, 2, 7) = NAN; break;
    case ZEROS: scale_columns(&c->q, 0, 1, 0), scale_columns(&c->k, 0, 1, 0); break;
    case LARGE_SCORES: scale_columns(&c->q, 0, 1, 4096), scale_columns(&c->k, 0, 1, 4096); break;
    case OPPOSITE_SCALES:
      scale_columns(&c->q, 0, 1, 1e-20), scale_columns(&c->k, 0, 1, 1e20),
          scale_columns(&c->v, 0, 1, 1e30);
      break;
    case UNEQUAL_CHANNELS:
      scale_columns(&c->q, 0, 2, 1e-12), scale_columns(&c->k, 0, 2, 1e12);
      break;
    case UNEQUAL_VALUE_COLUMNS:
      scale_columns(&c->v, 0, 3, 1e-20), scale_columns(&c->v, 1, 3, 1e20);
      break;
    case HIDDEN_LARGE_VALUE: key[0] = value[SIZE] = 1e30; break;
    default: scale_columns(&c->q, 0, 1, 1e25), scale_columns(&c->k, 0, 1, 1e25);
  }
}

/* The causal mask hides SPECIAL_KEY from all but the last three queries. */
START_TEST(extreme_values_match_the_definition) {
  const Extreme extreme = _i;
  for (int variant = 0; variant < 2 * DTYPE_COUNT; variant++) {
    const KmDtype dtype = select_dtype(variant);
    if (dtype == KM_F16 && extreme >= OPPOSITE_SCALES) continue;
    seed_generator(variant);
    const int head_count = on_gpu() ? 8 : 2, query_count = variant < DTYPE_COUNT ? 5
                                                           : on_gpu()            ? 200
                                                                                 : 30;
    AttentionCase c = {{.head_count = head_count, .key_head_count = 2, .is_causal = true}};
    c.queries = create_batch(1, &query_count, STACKED);
    c.keys = create_batch(1, (int32_t[]){KEY_COUNT}, STACKED);
    create_attention_operands(&c, dtype, SIZE, SIZE, true);
    apply_extreme(&c, extreme);
    upload_matrix(&c.q), upload_matrix(&c.k), upload_matrix(&c.v);
    check_attention_case(&c, 1, "extreme values");
  }
}
END_TEST

void add_extreme_value_tests(TCase *tests) {
  tcase_add_loop_test(tests, extreme_values_match_the_definition, 0, EXTREME_COUNT);
}
