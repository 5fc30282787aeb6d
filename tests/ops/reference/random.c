/* <kmat/random.h>, over a Philox4x32-10 of its own. */
#include "tests/ops/reference/reference.h"

typedef struct Block {
  uint32_t word[4];
} Block;

static Block compute_philox(KmRng rng, uint64_t block_offset) {
  const uint64_t n = rng.position + block_offset;
  Block x = {{n, n >> 32, rng.stream, rng.stream >> 32}};
  for (uint32_t i = 0; i < 10; i++) {
    const uint32_t key0 = rng.seed + i * 0x9E3779B9U, key1 = (rng.seed >> 32) + i * 0xBB67AE85U;
    const uint64_t a = UINT64_C(0xD2511F53) * x.word[0], b = UINT64_C(0xCD9E8D57) * x.word[2];
    x = (Block){{(b >> 32) ^ x.word[1] ^ key0, b, (a >> 32) ^ x.word[3] ^ key1, a}};
  }
  return x;
}

static Exact draw_uniform_in(const TestRun *t, KmDtype dtype, int64_t k) {
  if (dtype == KM_F32) return (compute_philox(t->first_rng, k / 4).word[k % 4] >> 8) * 0x1p-24;
  if (dtype != KM_F64) abort_on_dtype(dtype);
  const Block x = compute_philox(t->first_rng, k / 2);
  return (((uint64_t)x.word[k % 2 * 2 + 1] << 32 | x.word[k % 2 * 2]) >> 11) * 0x1p-53;
}

static Exact draw_uniform(const TestRun *t, int64_t k) {
  return draw_uniform_in(t, t->test_case.dtype, k);
}

static void expect_rng_advanced(TestRun *t) {
  /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a test case has a valid dtype */
  const int64_t per_block = sizeof(Block) / km_dtype_size(t->test_case.dtype);
  expect_integer(t, "number of blocks used", (double)(t->call.rng.position - t->first_rng.position),
                 (ROWS(0) * COLS(0) + per_block - 1) / per_block);
}

REFERENCE(set_rand_uniform, 0) {
  EACH_ELEMENT(t, 0) expect_element(t, 0, r, c, draw_uniform(t, r * COLS(0) + c), 0);
  expect_rng_advanced(t);
}

REFERENCE(binarize_probs, 0) {
  EACH_ELEMENT(t, 0) expect_element(t, 0, r, c, X(1) > draw_uniform(t, r * COLS(0) + c), 0);
  expect_rng_advanced(t);
}

static void expect_noise(TestRun *t, double alpha, double beta) {
  EACH_ELEMENT(t, 0) {
    const int64_t k = r * COLS(0) + c, pair = k - k % 2;
    const Exact radius = sqrt(-2 * log(1 - draw_uniform(t, pair))),
                angle = 2 * M_PIl * draw_uniform(t, pair + 1);
    expect_update(t, r, c, alpha, (Sum){radius * (k % 2 ? sin(angle) : cos(angle)), radius}, beta);
  }
  expect_rng_advanced(t);
}

REFERENCE(set_randn, 4) { expect_noise(t, 1, 0); }
REFERENCE(add_gauss_noise, 4) { expect_noise(t, P(0), 1); }

static void check_weights(TestRun *t) {
  Exact total = 0;
  EACH_ELEMENT(t, 0) total += X(0) < 0 ? NAN : X(0);
  t->plan.is_invalid = !(isfinite(total) && total > 0);
}

/* The result is the element whose interval of the cumulative sum contains the next uniform. */
REFERENCE(vector_rand_categorical, .prepare = check_weights) {
  const int64_t drawn = (int64_t)t->result;
  if (drawn < 0 || drawn >= COLS(0) || V(0, drawn) == 0) {
    record_test_failure(t, "%g cannot be drawn", t->result);
    return;
  }
  const Exact total = compute_norm(t, get_full_span(t, 0), 1),
              point = draw_uniform_in(t, KM_F64, 0) * total;
  const Exact start = compute_norm(t, (Span){0, 0, 1, 0, drawn}, 1), tolerance = 1e-6 * total;
  if (point < start - tolerance || point > start + V(0, drawn) + tolerance) {
    record_test_failure(t, "%g was drawn, whose interval starts at %Lg, for the point %Lg",
                        t->result, start, point);
  }
}
