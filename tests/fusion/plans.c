/* The plans of typical bodies. */
#include <stdlib.h>

#include "tests/fusion/operands.h"
#include "tests/stress/heap.h"

static KmCuMatrix get_tap(const Operands *o, int tap) {
  return km_cu_matrix_row_range(&o->x, tap, ROW_COUNT);
}

static KmCuMatrix get_tap_weights(const Operands *o, int tap) {
  return km_cu_matrix_range(&o->weights, 0, COL_COUNT, tap * COL_COUNT, COL_COUNT);
}

static void run_layer(void *user) {
  Operands *o = user;
  km_cu_matrix_copy_rows_from_vec(&o->y, &o->v);
  for (int tap = 0; tap < 2; tap++) {
    km_cu_matrix_add_mat_mat(&o->y, 1, KM_REF(get_tap(o, tap)), KM_NO_TRANS,
                             KM_REF(get_tap_weights(o, tap)), KM_TRANS, 1);
  }
  km_cu_matrix_floor(&o->y, &o->y, 0);
  km_cu_matrix_copy_from_mat(&o->z, &o->y, KM_NO_TRANS);
  km_cu_matrix_mul_cols_vec(&o->z, &o->v);
  km_cu_matrix_add_vec_to_rows(&o->z, 1, &o->v, 1);
  km_cu_matrix_add_mat(&o->z, 0.66, KM_REF(get_tap(o, 1)), KM_NO_TRANS);
}

static void run_backward_layer(void *user) {
  Operands *o = user;
  km_cu_matrix_set_zero(&o->x);
  for (int tap = 0; tap < 2; tap++) {
    km_cu_matrix_add_mat_mat(KM_REF(get_tap(o, tap)), 1, &o->y, KM_NO_TRANS,
                             KM_REF(get_tap_weights(o, tap)), KM_NO_TRANS, 1);
  }
}

KM_KERNEL(leak, (KM_INOUT(real, y), KM_VALUE(real, slope)), { y = y < 0 ? slope * y : y; });

static void run_chain_into_sum(void *user) {
  Operands *o = user;
  KmCuMatrix temporary = {0};
  km_cu_matrix_resize(&temporary, ROW_COUNT, COL_COUNT, KM_SET_ZERO);
  km_cu_matrix_tanh(&temporary, &o->y);
  KM_CALL(leak, &temporary, 0.1);
  km_cu_matrix_mul_elements(&temporary, &o->z);
  km_cu_vector_add_row_sum_mat(&o->v, 1, &temporary, 0);
  km_cu_matrix_free(&temporary);
}

static const struct {
  KmGraphBody body;
  const char *step;
} plans[] = {
    {run_layer, "8  gemm 50x48 f32: k=48 taps=2 bias floor store scale shift residual\n"},
    {run_backward_layer, "3  gemm 51x48 f32: k=48 taps=2 padded\n"},
    {run_chain_into_sum, "4  chain 50x48 f32: tanh leak mul sum loads=2 stores=0\n"},
};

START_TEST(a_typical_body_becomes_one_step_unless_fusion_is_off) {
  Operands actual = create_operands(KM_F32, 0), expected = create_operands(KM_F32, 0);
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, plans[_i].body, &actual));
  char *fused_plan = format_plan(&graph);
  km_graph_enable_fusion(false);
  ck_ok(km_graph_record(&graph, plans[_i].body, &expected));
  km_graph_enable_fusion(true);
  char *unfused_plan = format_plan(&graph);
  ck_assert_msg(count_lines(fused_plan) == 2 && strstr(fused_plan, plans[_i].step), "%s",
                fused_plan);
  ck_assert_int_ge(count_lines(unfused_plan), 4);
  ck_assert(are_close(&actual.x, &expected.x, 1e-5) && are_close(&actual.y, &expected.y, 1e-5) &&
            are_close(&actual.z, &expected.z, 1e-5) &&
            are_close(&actual.weights, &expected.weights, 1e-5));
  free(fused_plan);
  free(unfused_plan);
  km_graph_free(&graph);
  free_operands(&actual);
  free_operands(&expected);
}

/* Three steps of a recurrence, which doubles its weights before a fourth. */
static void run_recurrence(void *user) {
  Operands *o = user;
  KmCuMatrix weights = get_tap_weights(o, 1);
  for (int step = 0; step < 4; step++) {
    if (step == 3) km_cu_matrix_scale(&weights, 2);
    KmCuMatrix *output = step % 2 ? &o->y : &o->z;
    km_cu_matrix_add_mat_mat(output, 0.1, step % 2 ? &o->z : &o->y, KM_NO_TRANS, &weights,
                             (KmTrans)o->variant, 0.5);
  }
}

START_TEST(packed_weights_follow_changes_to_the_weights) {
  Operands actual = create_operands(KM_F32, _i), expected = create_operands(KM_F32, _i);
  KmGraph graph = {0};
  for (int run = 0; run < 2; run++) {
    ck_ok(run ? km_graph_replay(&graph) : km_graph_record(&graph, run_recurrence, &actual));
    run_recurrence(&expected);
    ck_assert(are_close(&actual.y, &expected.y, 1e-5));
  }
  char *plan = format_plan(&graph);
  /* The baseline CPU kernels pack no weights, nor does a GPU for so short a k. */
  if (!on_gpu() && strcmp(km_cpu_kernels(), "baseline") != 0) {
    const char *first = strstr(plan, "pack_weights");
    ck_assert_msg(first && !strstr(first + 1, "pack_weights"), "%s", plan);
  }
  free(plan);
  km_graph_free(&graph);
  free_operands(&actual);
  free_operands(&expected);
}

static void run_all_bodies(void *user) {
  for (size_t i = 0; i < sizeof plans / sizeof *plans; i++) plans[i].body(user);
  run_recurrence(user);
}

START_TEST(a_failed_allocation_gives_an_error_or_the_right_result) {
  install_heap_hooks();
  preallocate_block_records(64);
  Operands expected = create_operands(KM_F32, KM_TRANS);
  run_all_bodies(&expected);
  bool has_failed = true;
  for (int64_t nth = 1; has_failed; nth++) {
    const int64_t live_count = count_live_allocations();
    Operands actual = create_operands(KM_F32, KM_TRANS);
    KmGraph graph = {0};
    inject_allocation_failure(nth, false);
    const KmStatus status = km_graph_record(&graph, run_all_bodies, &actual);
    has_failed = stop_failure_injection();
    const KmStatus first_status = km_error();
    km_clear_error();
    ck_assert_msg(status == KM_OK ? are_close(&actual.y, &expected.y, 1e-4)
                                  : has_failed && first_status == KM_ERR_MEMORY,
                  "allocation %d", (int)nth);
    km_graph_free(&graph);
    free_operands(&actual);
    ck_assert_int_eq(count_live_allocations(), live_count);
  }
  free_operands(&expected);
}

void add_plan_tests(TCase *tests) {
  tcase_add_loop_test(tests, packed_weights_follow_changes_to_the_weights, 0, 2);
  if (!on_gpu()) tcase_add_test(tests, a_failed_allocation_gives_an_error_or_the_right_result);
  tcase_add_loop_test(tests, a_typical_body_becomes_one_step_unless_fusion_is_off, 0,
                      sizeof plans / sizeof *plans);
}
