/* Every row of the catalog against its reference. */
#include "tests/ops/driver/test_driver.h"
#include "tests/ops/reference/reference.h"
#include "tests/ops/tests.h"

/* Each setting is tested at all of these sizes, in each dtype. */
static const Size small_sizes[] = {{0, 0},  {0, 40}, {3, 0},  {1, 1},  {4, 4},   {5, 13}, {1, 67},
                                   {35, 1}, {19, 3}, {9, 40}, {8, 64}, {33, 33}, {3, 257}};
/* Near the widths at which kernels change how they partition a row. The settings alternate. */
static const Size medium_sizes[] = {{300, 8},  {130, 39}, {70, 70},  {37, 128}, {17, 512},
                                    {5, 1000}, {4, 1536}, {3, 2051}, {2, 6024}, {2, 9001}};
/* Large enough for several threads and many blocks. The dtypes alternate too. */
static const Size large_sizes[] = {{260, 260}, {1700, 40}, {8501, 10},
                                   {1, 70001}, {22003, 3}, {3, 22000}};

static bool may_alias(const Plan *plan, int i) {
  const Operand *first = &plan->operand[0], *other = &plan->operand[i];
  return other->in_place && other->rows == first->rows && other->cols == first->cols;
}

constexpr int MAX_CASES = 2048;
static Case cases[MAX_CASES];
static int case_count;

static void run_case(Case test_case) {
  const Reference *reference = find_reference(test_case.operation);
  TestRun test_run = prepare_test_run(&test_case, nullptr);
  if (reference->prepare) reference->prepare(&test_run);
  execute_with_crash_report(&test_run);
  check_results(&test_run);
  finish_test_run(&test_run);
}

/* Appends the case with a random API, layout, aliasing and dtype mix. */
static void add_variant(Case test_case, KmRng *rng) {
  const Plan plan = make_call_plan(test_case.operation, test_case.size, test_case.setting);
  test_case.seed = km_rand(rng);
  test_case.api = km_with_prob(0.5, rng) || on_gpu() ? API_CU : API_HOST;
  test_case.layout = km_rand_int(0, LAYOUT_COUNT - 1, rng);
  if (test_case.fill == FILL_EXTREME && !find_reference(test_case.operation)->accepts_extremes)
    test_case.fill = FILL_ORDINARY;
  const int64_t variation = km_rand_int(0, 2, rng);
  for (int i = 0; i < plan.count; i++) {
    if (variation == 1 && may_alias(&plan, i) && (!test_case.alias || km_with_prob(0.5, rng)))
      test_case.alias = i;
    if (variation == 2 && plan.operand[i].mixed && (!test_case.mixed || km_with_prob(0.5, rng)))
      test_case.mixed |= 1U << i;
  }
  if (case_count == MAX_CASES) ck_abort_msg("MAX_CASES is too small");
  cases[case_count++] = test_case;
}

static void add_small_cases(Case test_case, KmRng *rng) {
  for (int s = 0; s < test_case.operation->setting_count; s++) {
    test_case.setting = test_case.operation->settings[s];
    for (int i = 0; i < COUNT_OF(small_sizes); i++) {
      test_case.size = small_sizes[i];
      const bool empty = test_case.size.rows * test_case.size.cols == 0;
      for (int d = 0; d < TESTED_DTYPE_COUNT; d++) {
        test_case.dtype = TESTED_DTYPES[d];
        for (test_case.fill = 0; test_case.fill < (empty ? 1 : FILL_COUNT); test_case.fill++)
          add_variant(test_case, rng);
      }
    }
  }
}

static void add_larger_cases(Case test_case, const Size *sizes, int count, int repeats,
                             KmRng *rng) {
  int64_t rotation = km_rand_int(0, 1000, rng);
  for (int i = 0; i < count * repeats; i++, rotation++) {
    test_case.size = sizes[i / repeats];
    test_case.dtype = TESTED_DTYPES[rotation % TESTED_DTYPE_COUNT];
    test_case.setting =
        test_case.operation
            ->settings[(rotation + rotation / 2 * (test_case.operation->setting_count % 2 == 0)) %
                       test_case.operation->setting_count];
    test_case.fill =
        km_with_prob(0.6, rng) ? FILL_ORDINARY : km_rand_int(FILL_TIES, FILL_EXTREME, rng);
    add_variant(test_case, rng);
  }
}

static void run_cases(void) {
  /* Outside any parallel region, so that kmat's own threads run as they do for a user. */
  if (get_worker_count() <= 1) {
    for (int i = 0; i < case_count; i++) run_case(cases[i]);
    return;
  }
#pragma omp parallel for schedule(dynamic) num_threads(get_worker_count())
  for (int i = case_count - 1; i >= 0; i--) run_case(cases[i]);
}

START_TEST(matches_its_reference) {
  const Case test_case = begin_operation_test(get_catalog_operation(_i));
  ck_assert_msg(find_reference(test_case.operation), "%s has no reference",
                test_case.operation->name);
  KmRng rng = km_rng_stream(test_case.seed, _i);
  /* A vector variant shares its kernels with the matrix variant, so it gets fewer cases. */
  const bool is_vector_variant =
      strcmp(test_case.operation->name, test_case.operation->formula) != 0 &&
      test_case.operation->name[0] == 'v';
  const int settings = test_case.operation->setting_count;
  for (int round = 0; round < get_round_count(); round++) {
    case_count = 0;
    add_small_cases(test_case, &rng);
    add_larger_cases(test_case, medium_sizes, COUNT_OF(medium_sizes),
                     is_vector_variant ? 1 : settings + 1, &rng);
    add_larger_cases(test_case, large_sizes, is_vector_variant ? 1 : COUNT_OF(large_sizes),
                     (settings + 1) / 2, &rng);
    run_cases();
  }
  end_operation_test();
}
END_TEST

void add_reference_tests(TCase *tests) { add_operation_tests(tests, matches_its_reference); }
