/* A fused graph against direct calls. KMAT_SEED selects other programs, and KMAT_ROUNDS multiplies
 * their number. */
#include <stdlib.h>

#include "tests/fusion/program.h"

static uint64_t read_setting(const char *name, uint64_t default_value) {
  const char *text = getenv(name);
  return text ? strtoull(text, nullptr, 10) : default_value;
}

/* Relative to the largest magnitude in a matrix. A wrong fusion changes elements by about 1. */
static double get_tolerance(KmDtype dtype) {
  return dtype == KM_F64 ? 1e-12 : dtype == KM_F32 ? 2e-5 : dtype == KM_F16 ? 0.01 : 0.06;
}

static bool have_same_state(const Program *actual, const Program *expected) {
  const double tolerance = get_tolerance(expected->options.dtype);
  const bool has_products = expected->options.has_products;
  /* A sum adds the rounding errors of its terms. */
  bool is_same = are_close(&actual->sums, &expected->sums, tolerance * (has_products ? 10 : 1));
  for (int i = 0; i < PERSISTENT_COUNT; i++) {
    const KmCuMatrix *a = &actual->matrices[i], *b = &expected->matrices[i];
    is_same &= has_products ? are_close(a, b, tolerance) : have_same_bits(a, b);
  }
  for (int i = 0; has_products && i < WEIGHT_COUNT; i++)
    is_same &= are_close(&actual->weights[i], &expected->weights[i], tolerance);
  return is_same;
}

/* Keeps rounding errors from accumulating over runs. */
static void copy_state(Program *dst, const Program *src) {
  for (int i = 0; i < PERSISTENT_COUNT; i++)
    ck_ok(km_cu_matrix_copy_from_mat(&dst->matrices[i], &src->matrices[i], KM_NO_TRANS));
  for (int i = 0; src->options.has_products && i < WEIGHT_COUNT; i++)
    ck_ok(km_cu_matrix_copy_from_mat(&dst->weights[i], &src->weights[i], KM_NO_TRANS));
  ck_ok(km_cu_matrix_copy_from_mat(&dst->sums, &src->sums, KM_NO_TRANS));
}

static void check_program(ProgramOptions options) {
  Program actual = create_program(options), expected = create_program(options);
  KmGraph graph = {0};
  for (int run = 0; run < 2; run++) {
    ck_ok(run ? km_graph_replay(&graph) : km_graph_record(&graph, run_program, &actual));
    run_program(&expected);
    ck_ok(km_error());
    char *plan = format_plan(&graph);
    const bool is_correct = have_same_state(&actual, &expected) && !strstr(plan, "not compiled");
    if (!is_correct) fputs(plan, stderr);
    ck_assert_msg(is_correct, "run %d of seed %d, %s, %dx%d", run, (int)options.seed,
                  km_dtype_name(options.dtype), (int)options.rows, (int)options.cols);
    free(plan);
    copy_state(&actual, &expected);
  }
  km_graph_free(&graph);
  free_program(&actual);
  free_program(&expected);
}

void check_programs(bool has_products, const int64_t shapes[][2], int shape_count,
                    int program_count) {
  static const KmDtype dtypes[] = {KM_F32, KM_BF16, KM_F32, KM_F64, KM_F16};
  const uint64_t count = program_count * read_setting("KMAT_ROUNDS", 1);
  const uint64_t first = read_setting("KMAT_SEED", 0) * count;
  for (uint64_t seed = first; seed < first + count; seed++) {
    const int64_t *shape = shapes[seed % shape_count];
    check_program((ProgramOptions){seed, dtypes[seed % 5], shape[0], shape[1], has_products});
  }
}
