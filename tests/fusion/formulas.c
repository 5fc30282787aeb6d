/* Every element-wise function in a chain. */
#include <stdlib.h>

#include "tests/fusion/operands.h"

// clang-format off
static KmStatus (*const unary_functions[])(KmCuMatrix *, const KmCuMatrix *) = {
    km_cu_matrix_exp, km_cu_matrix_expm1, km_cu_matrix_log, km_cu_matrix_log1p, km_cu_matrix_log10,
    km_cu_matrix_sqrt, km_cu_matrix_sin, km_cu_matrix_cos, km_cu_matrix_tan, km_cu_matrix_asin,
    km_cu_matrix_acos, km_cu_matrix_atan, km_cu_matrix_sinh, km_cu_matrix_cosh, km_cu_matrix_tanh,
    km_cu_matrix_asinh, km_cu_matrix_acosh, km_cu_matrix_atanh, km_cu_matrix_erf,
    km_cu_matrix_sigmoid, km_cu_matrix_soft_hinge, km_cu_matrix_exp_special, km_cu_matrix_square,
    km_cu_matrix_apply_gelu, km_cu_matrix_apply_silu, km_cu_matrix_div_elements};
// clang-format on
constexpr int UNARY_COUNT = sizeof unary_functions / sizeof *unary_functions;
constexpr int FUNCTION_COUNT = UNARY_COUNT + 6;
constexpr int FUNCTIONS_PER_CHAIN = 8;

static void apply_function(int i, KmCuMatrix *y, const KmCuMatrix *x, const KmCuMatrix *z) {
  switch (i - UNARY_COUNT) {
    case 0: km_cu_matrix_pow_abs(y, x, 1.7, true); break;
    case 1: km_cu_matrix_pow(y, x, -0.5); break;
    case 2: km_cu_matrix_diff_gelu(y, x, z); break;
    case 3: km_cu_matrix_diff_silu(y, x, z); break;
    case 4: km_cu_matrix_diff_tanh(y, x, z); break;
    case 5: km_cu_matrix_add_mat_mat_elements(y, 0.3, x, z, 0.7); break;
    default: unary_functions[i](y, x);
  }
}

/* A product precedes each function and a sum follows it, which a compiler could contract. */
static void apply_functions(void *user) {
  Operands *o = user;
  constexpr int HEIGHT = ROW_COUNT / FUNCTIONS_PER_CHAIN;
  KmCuMatrix x = km_cu_matrix_row_range(&o->x, 0, HEIGHT),
             z = km_cu_matrix_row_range(&o->z, 0, HEIGHT);
  km_cu_matrix_scale(&x, 1.3);
  for (int i = 0; i < FUNCTIONS_PER_CHAIN; i++) {
    KmCuMatrix y = km_cu_matrix_row_range(&o->y, i * HEIGHT, HEIGHT);
    apply_function((o->variant * FUNCTIONS_PER_CHAIN + i) % FUNCTION_COUNT, &y, &x, &z);
    km_cu_matrix_add(&y, 0.01);
  }
}

START_TEST(every_function_gives_the_same_bits_in_a_chain) {
  const KmDtype dtype = _i % 2 ? KM_F64 : KM_F32;
  Operands actual = create_operands(dtype, _i / 2), expected = create_operands(dtype, _i / 2);
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, apply_functions, &actual));
  apply_functions(&expected);
  char *plan = format_plan(&graph);
  ck_assert_msg(count_lines(plan) == 2 && !strstr(plan, "not compiled"), "%s", plan);
  ck_assert_msg(have_same_bits(&actual.y, &expected.y), "%s", plan);
  free(plan);
  km_graph_free(&graph);
  free_operands(&actual);
  free_operands(&expected);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, every_function_gives_the_same_bits_in_a_chain, 0,
                      2 * FUNCTION_COUNT / FUNCTIONS_PER_CHAIN);
}
