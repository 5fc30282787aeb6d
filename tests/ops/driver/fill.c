/* The initial values of a test run's operands. */

#include <math.h>

#include "tests/ops/driver/test_run.h"

/* Inputs come from a table, because generating each would dominate the test's time. */
constexpr int TABLE_SIZE = 100003;
static double uniforms[TABLE_SIZE], normals[TABLE_SIZE];

[[gnu::constructor]] static void make_tables(void) {
  KmRng rng = km_rng(1);
  for (int i = 0; i < TABLE_SIZE; i++) {
    uniforms[i] = km_rand_uniform(&rng);
    normals[i] = km_rand_gauss(&rng);
  }
}

int64_t draw_below(TestRun *test_run, int64_t limit) {
  return (int64_t)(km_rand(&test_run->rng) % limit);
}

static double get_ordinary_value(Values values, int64_t i) {
  switch (values) {
    case POSITIVE: return uniforms[i] + 0.5;
    case UNIT: return uniforms[i];
    case SIGNED_UNIT: return 2 * uniforms[i] - 1;
    case FACTORS: return copysign(uniforms[i] + 0.5, normals[i]);
    default: return normals[i];
  }
}

static void fill_reals(TestRun *test_run, int operand) {
  const Values values = test_run->plan.operand[operand].values;
  const Fill fill = test_run->test_case.fill;
  const RealFormat *format = get_real_format(test_run->test_case.dtype);
  const RealFormat *mixed =
      test_run->test_case.mixed ? get_real_format(format->mixed_dtype) : format;
  const int range =
      format->max_exponent < mixed->max_exponent ? format->max_exponent : mixed->max_exponent;
  /* Extreme values are all huge, all tiny, all far from 0 on one side, or of any size. */
  const int style = (int)draw_below(test_run, 5);
  const int64_t stride = 1 + draw_below(test_run, TABLE_SIZE - 1) % 7;
  int64_t i = draw_below(test_run, TABLE_SIZE);
  EACH_ELEMENT(test_run, operand) {
    i += i + stride < TABLE_SIZE ? stride : stride - TABLE_SIZE;
    double x = get_ordinary_value(values, i);
    if (fill == FILL_TIES) x = round(2 * x) / 2;
    if (fill == FILL_EXTREME) {
      const double random_exponent = (2 * uniforms[TABLE_SIZE - 1 - i] - 1) * (range + 4) - 12;
      const int exponents[] = {range * 3 / 4, -range * 3 / 4, 0, 6, (int)random_exponent};
      x = ldexp(x, exponents[style]) + (style == 2 ? (stride % 2 ? 1000 : -1000) : 0);
    }
    set_input(test_run, operand, r, c, x);
  }
}

/* Inserts one special value, about one per row, or many, either all equal or mixed. */
static void insert_special_values(TestRun *test_run, int operand) {
  static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1, -1};
  const Image *image = &test_run->image[operand];
  const int64_t size = image->rows * image->cols;
  if (size == 0) return;
  const int64_t counts[] = {1, image->rows, size < 4096 ? size : 4096};
  const int64_t count = counts[draw_below(test_run, 3)], kind = draw_below(test_run, 6);
  for (int64_t i = 0; i < count; i++) {
    const int64_t index = draw_below(test_run, size);
    set_input(test_run, operand, index / image->cols, index % image->cols,
              specials[kind < 3 ? kind : draw_below(test_run, 7)]);
  }
  if (kind < 3 && draw_below(test_run, 3) == 0) {
    for (int64_t c = 0; c < image->cols; c++)
      set_input(test_run, operand, image->rows - 1, c, specials[kind]);
  }
}

static void fill_indexes(TestRun *test_run, int i) {
  const Operand *operand = &test_run->plan.operand[i];
  int32_t *indexes = (int32_t *)test_run->image[i].before + test_run->image[i].start;
  generate_indexes(operand, &test_run->rng, indexes);
  if (test_run->test_case.fill == FILL_ORDINARY) return;
  const int width = operand->values == RANGES || operand->values == POSITIONS ? 2 : 1;
  for (int64_t index = 0; index + width <= operand->cols; index += width) {
    const int64_t choice = draw_below(test_run, 8);
    for (int k = 0; k < width && choice < 2; k++) indexes[index + k] = indexes[k];
    if (choice == 2 && operand->values == INDEXES) indexes[index] = -1;
    if (choice == 2 && operand->values == RANGES) indexes[index] = indexes[index + 1] = -1;
    if (choice == 3 && operand->values == RANGES) indexes[index] = INT32_MAX;
  }
}

void fill_operands(TestRun *test_run) {
  for (int i = 0; i < test_run->plan.count; i++) {
    const Operand *operand = &test_run->plan.operand[i];
    if (!(operand->role & ROLE_READ)) continue;
    if (operand->kind == KIND_ARRAY) {
      fill_indexes(test_run, i);
    } else {
      fill_reals(test_run, i);
      if (test_run->test_case.fill == FILL_SPECIAL) insert_special_values(test_run, i);
    }
  }
  generate_labels(&test_run->plan, &test_run->rng, test_run->labels);
  if (test_run->test_case.fill == FILL_ORDINARY) return;
  for (int64_t i = 2; i < test_run->plan.labels; i += 2)
    test_run->labels[i] = test_run->labels[i % 3];
}
