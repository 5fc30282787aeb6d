/* Float products that are exact in float arithmetic are exact by default, on both devices. */
#include <math.h>

#include "tests/gemm/suite.h"

typedef enum Values : uint8_t {
  NORMAL_VALUES,
  INTEGERS_24_BITS,
  ANY_EXPONENT,     /* subnormal to 2^60 */
  FULL_RANGE,       /* subnormal to FLT_MAX */
  INTEGERS_12_BITS, /* selected with 12-bit weights */
  VALUES_COUNT
} Values;

static double draw_value(Values values) {
  const double mantissa = (double)(draw_below(1 << 25) - (1 << 24)) * 0x1p-24;
  switch (values) {
    case INTEGERS_24_BITS: return (double)draw_below(1 << 24);
    case ANY_EXPONENT: return ldexp(mantissa, (int)draw_below(200) - 140);
    case FULL_RANGE: return ldexp(mantissa * 0.99, (int)draw_below(268) - 139);
    case INTEGERS_12_BITS: return (double)draw_below(1 << 12);
    default: return draw_normal();
  }
}

/* Makes each row of op(selection) one-hot: row r has weights[r] in column k_indexes[r]. */
static void fill_selection(Operand *selection, KmTrans trans, Values values, int64_t *k_indexes,
                           double *weights) {
  const KmMatrix *m = &selection->host;
  ck_ok(km_matrix_set(&selection->host, 0));
  for (int64_t r = 0; r < (trans ? m->cols : m->rows); r++) {
    k_indexes[r] = draw_below(trans ? m->rows : m->cols);
    weights[r] = values == INTEGERS_12_BITS ? (double)(2049 + 2 * draw_below(1024)) : 1;
    set_op_element(m, trans, r, k_indexes[r], weights[r]);
  }
}

static void fill_values(Operand *x, Values values) {
  for (int64_t r = 0; r < x->host.rows; r++) {
    for (int64_t c = 0; c < x->host.cols; c++)
      set_op_element(&x->host, KM_NO_TRANS, r, c, draw_value(values));
  }
}

/* On a GPU these cover each tile width, slices of k, and either operand as the packed one. */
static const int64_t shapes[][3] = {
    {700, 500, 300}, {2000, 1000, 300}, {12500, 150, 400}, {150, 12500, 401}, {400, 450, 6001}};
constexpr int MAX_SIZE = 12500;

/* With _i odd, only one row or column in 200 is one-hot, and the others have normal values. */
START_TEST(selection_is_exact) {
  seed_random(_i);
  const bool is_mixed = _i % 2, selects_rows = _i / 2 % 2;
  const Values values = _i / 4 % VALUES_COUNT;
  const int64_t *shape = shapes[on_gpu() ? (_i + _i / 20) % COUNT_OF(shapes) : 0];
  const KmTrans trans_a = draw_below(2), trans_b = draw_below(2);
  const bool is_unaligned = draw_below(3) == 0;
  Operand a = create_operand(KM_F32, shape[0], shape[2], trans_a, is_unaligned);
  Operand b = create_operand(KM_F32, shape[2], shape[1], trans_b, is_unaligned);
  Operand c = create_operand(KM_F32, shape[0], shape[1], KM_NO_TRANS, is_unaligned);
  Operand *selection = selects_rows ? &a : &b, *source = selects_rows ? &b : &a;
  const KmTrans selection_trans = selects_rows ? trans_a : !trans_b;
  const KmTrans source_trans = selects_rows ? trans_b : !trans_a;
  const int64_t outer_count = shape[!selects_rows],
                period = is_mixed && values != FULL_RANGE ? 200 : 1;
  static int64_t k_indexes[MAX_SIZE];
  static double weights[MAX_SIZE];
  fill_selection(selection, selection_trans, values, k_indexes, weights);
  for (int64_t outer_index = 0; outer_index < outer_count; outer_index++) {
    for (int64_t k = 0; outer_index % period != 0 && k < shape[2]; k++) {
      set_op_element(&selection->host, selection_trans, outer_index, k, draw_normal());
    }
  }
  fill_values(source, values);
  upload_operand(&a), upload_operand(&b);
  ck_ok(km_cu_matrix_add_mat_mat(&c.cu, 1, &a.cu, trans_a, &b.cu, trans_b, 0));
  ck_ok(km_cu_matrix_copy_to_host(&c.cu, &c.host, KM_NO_TRANS));
  int64_t inexact_count = 0;
  for (int64_t outer_index = 0; outer_index < outer_count; outer_index += period) {
    for (int64_t i = 0; i < shape[selects_rows]; i++) {
      const double expected = weights[outer_index] * get_op_element(&source->host, source_trans,
                                                                    k_indexes[outer_index], i);
      inexact_count += get_op_element(&c.host, !selects_rows, outer_index, i) != expected;
    }
  }
  ck_assert_int_eq(inexact_count, 0);
  free_operand(&a), free_operand(&b), free_operand(&c);
}
END_TEST

/* _i selects the identity as the input or as the weights, and prepared or unprepared weights. */
START_TEST(identity_layer_is_exact) {
  constexpr int SIZE = 1000;
  seed_random(_i);
  Operand x = create_operand(KM_F32, SIZE, SIZE, KM_NO_TRANS, false);
  Operand identity = create_operand(KM_F32, SIZE, SIZE, KM_NO_TRANS, false);
  Operand y = create_operand(KM_F32, SIZE, SIZE, KM_NO_TRANS, false);
  ck_ok(km_cu_matrix_set(&identity.cu, 0));
  ck_ok(km_cu_matrix_add_to_diag(&identity.cu, 1));
  const KmCuMatrix *input = _i % 2 ? &identity.cu : &x.cu, *w = _i % 2 ? &x.cu : &identity.cu;
  if (_i / 2) {
    KmCuWeights weights = {0};
    ck_ok(km_cu_weights_prepare(&weights, w, 0));
    ck_ok(km_cu_matrix_affine_prepared(&y.cu, input, &weights, &(KmCuAffine){0}));
    km_cu_weights_free(&weights);
  } else {
    ck_ok(km_cu_matrix_affine(&y.cu, input, w, &(KmCuAffine){0}));
  }
  ck_ok(km_cu_matrix_copy_to_host(&y.cu, &y.host, _i % 2));
  ck_assert(km_matrix_equal(&y.host, &x.host));
  free_operand(&x), free_operand(&identity), free_operand(&y);
}
END_TEST

void add_exact_tests(TCase *tests) {
  tcase_add_loop_test(tests, selection_is_exact, 0, 4 * VALUES_COUNT * (on_gpu() ? 3 : 1));
  tcase_add_loop_test(tests, identity_layer_is_exact, 0, 4);
}
