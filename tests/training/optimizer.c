/* The optimizers against their formulas in double precision. */
#include "tests/support/guarded_matrix.h"
#include "tests/training/tests.h"

constexpr int MAX_PARAMETERS = 140;

typedef struct Model {
  int count;
  KmOptimizerOptions options;
  KmCuModelParameter parameters[MAX_PARAMETERS];
  GuardedMatrix values[MAX_PARAMETERS], gradients[MAX_PARAMETERS];
  KmMatrix expected[MAX_PARAMETERS], first_moments[MAX_PARAMETERS], second_moments[MAX_PARAMETERS];
  KmCuOptimizer optimizer;
} Model;

/* The first parameters have several tiles, or are empty. */
static Model *create_model(int count, KmOptimizerOptions options, int test_index) {
  Model *model = calloc(1, sizeof *model);
  model->count = count, model->options = options;
  for (int i = 0; i < count; i++) {
    const int rows = i == 0 ? 67 : i % 4, cols = i == 0 ? 131 : i == 1 ? 4096 : 1 + i % 7;
    model->expected[i] = make_random_matrix(rows, cols, i);
    model->first_moments[i] = make_zeros(rows, cols);
    model->second_moments[i] = make_zeros(rows, cols);
    model->values[i] = upload_guarded(&model->expected[i], test_index);
    model->gradients[i] = upload_guarded(&model->expected[i], test_index ^ (i & 2));
    model->parameters[i] =
        (KmCuModelParameter){model->values[i].view, model->gradients[i].view, i % 3 * 0.75, i % 2};
  }
  ck_ok(km_cu_optimizer_initialize(&model->optimizer, model->parameters, count, &options));
  return model;
}

static void check_and_free_model(Model *model, double tolerance) {
  km_cu_optimizer_free(&model->optimizer);
  for (int i = 0; i < model->count; i++) {
    assert_and_free(&model->values[i], &model->expected[i], tolerance);
    free_guarded(&model->gradients[i]);
    km_matrix_free(&model->first_moments[i]);
    km_matrix_free(&model->second_moments[i]);
  }
  free(model);
}

static double get_option(double value, double default_value) {
  return value == 0 ? default_value : fmax(value, 0);
}

static void update_expected(Model *model, int index, const KmMatrix *gradient, double factor,
                            int step, double learning_rate) {
  const KmOptimizerOptions *options = &model->options;
  const double beta1 = get_option(options->beta1, 0.9), beta2 = get_option(options->beta2, 0.999),
               decay = model->parameters[index].skips_weight_decay ? 0 : options->weight_decay;
  const double first_bias = 1 - pow(beta1, step), second_bias = 1 - pow(beta2, step);
  learning_rate *= get_option(model->parameters[index].learning_rate_factor, 1);
  for (int64_t i = 0; i < gradient->rows * gradient->cols; i++) {
    double g = factor * AT(*gradient, 0, i), *w = &AT(model->expected[index], 0, i),
           *m = &AT(model->first_moments[index], 0, i),
           *v = &AT(model->second_moments[index], 0, i);
    if (options->method == KM_ADAMW) {
      *m = beta1 * *m + (1 - beta1) * g;
      *v = beta2 * *v + (1 - beta2) * g * g;
      *w *= 1 - learning_rate * decay;
      *w -= learning_rate * *m / first_bias /
            (sqrt(*v / second_bias) + get_option(options->epsilon, 1e-8));
    } else {
      g += decay * *w;
      *m = options->momentum * *m + g;
      *w -= learning_rate * (options->uses_nesterov ? g + options->momentum * *m : *m);
    }
  }
}

/* Uploads new gradients, updates the expected values, and returns the gradients' norm. */
static double prepare_step(Model *model, int step, double learning_rate) {
  KmMatrix gradients[MAX_PARAMETERS];
  const double scale = get_option(model->options.gradient_scale, 1);
  double norm = 0;
  for (int i = 0; i < model->count; i++) {
    gradients[i] =
        make_random_matrix(model->expected[i].rows, model->expected[i].cols, 1000 * step + i);
    ck_ok(km_matrix_scale(&gradients[i], step % 2 ? 1 : 0.125));
    ck_ok(km_cu_matrix_copy_from_host(&model->gradients[i].view, &gradients[i], KM_NO_TRANS));
    norm = hypot(norm, scale * km_matrix_frobenius_norm(&gradients[i]));
  }
  const double factor =
      scale * fmin(1, get_option(model->options.max_gradient_norm, INFINITY) / norm);
  for (int i = 0; i < model->count; i++) {
    update_expected(model, i, &gradients[i], factor, step, learning_rate);
    km_matrix_free(&gradients[i]);
  }
  return norm;
}

static void run_step(void *optimizer) { km_cu_optimizer_update_parameters(optimizer); }

static double get_scalar(const KmCuOptimizer *optimizer, KmOptimizerScalar index) {
  return km_cu_vector_get(&optimizer->scalars, index);
}

static const struct {
  int count;
  KmOptimizerOptions options;
} cases[] = {
    {1},
    {5, {KM_SGD, .weight_decay = 0.1, .momentum = 0.9}},
    {5, {KM_SGD, .momentum = 0.8, .uses_nesterov = true, .max_gradient_norm = 50}},
    {5, {KM_ADAMW}},
    {5, {KM_ADAMW, .beta1 = -1, .beta2 = 0.9, .epsilon = 0.1, .gradient_scale = 0.5}},
    {MAX_PARAMETERS, {KM_ADAMW, .weight_decay = 0.1, .gradient_scale = 2, .max_gradient_norm = 99}},
};

/* The first step is a direct call, the second is recorded, and the others are replays. */
START_TEST(steps_match_reference) {
  Model *model =
      create_model(cases[get_case_index(_i)].count, cases[get_case_index(_i)].options, _i);
  KmGraph graph = {0};
  for (int step = 1; step <= 4; step++) {
    const double learning_rate = step == 1 ? 0.001 : 0.1 / step;
    const double norm = prepare_step(model, step, learning_rate);
    if (step > 1) ck_ok(km_cu_optimizer_set_learning_rate(&model->optimizer, learning_rate));
    ck_ok(step == 1   ? km_cu_optimizer_update_parameters(&model->optimizer)
          : step == 2 ? km_graph_record(&graph, run_step, &model->optimizer)
                      : km_graph_replay(&graph));
    ck_assert_double_eq(get_scalar(&model->optimizer, KM_OPTIMIZER_STEP_COUNT), step);
    if (model->options.max_gradient_norm == 0) continue;
    ck_assert_double_eq_tol(get_scalar(&model->optimizer, KM_OPTIMIZER_GRADIENT_NORM), norm,
                            32 * norm * get_test_epsilon(_i));
  }
  km_graph_free(&graph);
  check_and_free_model(model, 8 * get_test_epsilon(_i));
}
END_TEST

START_TEST(a_step_with_a_non_finite_norm_is_skipped) {
  Model *model = create_model(3, (KmOptimizerOptions){KM_ADAMW, .max_gradient_norm = INFINITY}, 0);
  ck_ok(km_cu_matrix_put(&model->gradients[2].view, 1, 2, _i ? INFINITY : NAN));
  ck_ok(km_cu_optimizer_update_parameters(&model->optimizer));
  ck_assert(!isfinite(get_scalar(&model->optimizer, KM_OPTIMIZER_GRADIENT_NORM)));
  ck_assert_double_eq(get_scalar(&model->optimizer, KM_OPTIMIZER_STEP_COUNT), 0);
  prepare_step(model, 1, 0.001);
  ck_ok(km_cu_optimizer_update_parameters(&model->optimizer));
  check_and_free_model(model, 1e-6);
}
END_TEST

START_TEST(copying_the_public_fields_resumes_training) {
  Model *model = create_model(3, (KmOptimizerOptions){KM_ADAMW, 0.1}, 0);
  prepare_step(model, 1, 0.1);
  ck_ok(km_cu_optimizer_update_parameters(&model->optimizer));
  KmCuOptimizer saved = model->optimizer;
  model->optimizer = (KmCuOptimizer){0};
  ck_ok(km_cu_optimizer_initialize(&model->optimizer, model->parameters, 3, &model->options));
  ck_ok(km_cu_matrix_assign(&model->optimizer.state, &saved.state, KM_NO_TRANS));
  ck_ok(km_cu_vector_assign(&model->optimizer.scalars, &saved.scalars));
  km_cu_optimizer_free(&saved);
  prepare_step(model, 2, 0.1);
  ck_ok(km_cu_optimizer_update_parameters(&model->optimizer));
  check_and_free_model(model, 1e-6);
}
END_TEST

/* Each step is too small to change a 16-bit value near 1. */
START_TEST(master_weights_accumulate_small_steps) {
  KmCuMatrix storage = {.dtype = _i & 1 ? KM_BF16 : KM_F16};
  KmCuMatrix gradient = {.dtype = _i & 2 ? KM_F32 : storage.dtype};
  ck_ok(km_cu_matrix_resize(&storage, 3, 1501 + _i / 2, KM_SET_ZERO));
  ck_ok(km_cu_matrix_resize(&gradient, 3, 1501, KM_UNDEFINED));
  KmCuMatrix value = km_cu_matrix_col_range(&storage, _i / 2, 1501);
  KmCuOptimizer optimizer = {0};
  ck_ok(km_cu_optimizer_initialize(&optimizer, &(KmCuModelParameter){value, gradient}, 1,
                                   &(KmOptimizerOptions){KM_SGD, 0x1p-14}));
  ck_ok(km_cu_matrix_set(&value, 1));
  ck_ok(km_cu_matrix_set(&gradient, 1));
  for (int step = 0; step < 128; step++) {
    if (step == 64) ck_ok(km_cu_matrix_put(&value, 2, 1500, 0.75));
    ck_ok(km_cu_optimizer_update_parameters(&optimizer));
  }
  ck_assert_double_eq(km_cu_matrix_get(&value, 2, 1500), 0.75 - 0x1p-8);
  ck_assert_double_eq(km_cu_matrix_sum(&storage), 4502 * (1 - 0x1p-7) + 0.75 - 0x1p-8);
  km_cu_optimizer_free(&optimizer);
  km_cu_matrix_free(&storage);
  km_cu_matrix_free(&gradient);
}
END_TEST

START_TEST(invalid_parameters_are_rejected) {
  KmMatrix a = make_zeros(2, 3), b = make_zeros(2, 3), c = make_zeros(3, 3), f32 = {0};
  ck_ok(km_matrix_resize(&f32, 2, 3, KM_SET_ZERO));
  KmOptimizer optimizer = {0};
  const KmModelParameter valid = {a, b};
  ck_fails(km_optimizer_update_parameters(&optimizer), KM_ERR_ARGUMENT, "optimizer is empty");
  ck_fails(km_optimizer_initialize(&optimizer, (KmModelParameter[]){valid, valid}, 2, nullptr),
           KM_ERR_OVERLAP, "parameters[0].value overlaps parameters[1].value");
  ck_fails(km_optimizer_initialize(&optimizer, &(KmModelParameter){a, a}, 1, nullptr),
           KM_ERR_OVERLAP, "parameters[0].gradient");
  ck_fails(km_optimizer_initialize(&optimizer, &(KmModelParameter){a, c}, 1, nullptr), KM_ERR_SHAPE,
           "parameters[0]: gradient has shape 3x3; expected 2x3");
  ck_fails(km_optimizer_initialize(&optimizer, &(KmModelParameter){a, f32}, 1, nullptr),
           KM_ERR_DTYPE, "gradient has dtype f32; expected f64");
  ck_fails(km_optimizer_initialize(&optimizer, &valid, 1, &(KmOptimizerOptions){.beta1 = 0.9}),
           KM_ERR_ARGUMENT, "because method is KM_SGD");
  ck_fails(
      km_optimizer_initialize(&optimizer, &valid, 1, &(KmOptimizerOptions){KM_ADAMW, .beta2 = 1}),
      KM_ERR_ARGUMENT, "beta2 is 1");
  ck_ok(km_optimizer_initialize(&optimizer, &valid, 1, &(KmOptimizerOptions){KM_ADAMW}));
  ck_fails(km_optimizer_set_learning_rate(&optimizer, -1), KM_ERR_ARGUMENT, "learning_rate is -1");
  km_matrix_free(&b);
  ck_fails(km_optimizer_update_parameters(&optimizer), KM_ERR_ARGUMENT, "gradient (2x3) has been");
  ck_ok(km_matrix_resize(&optimizer.state, 2, 5, KM_SET_ZERO));
  ck_fails(km_optimizer_update_parameters(&optimizer), KM_ERR_SHAPE, "optimizer->state has shape");
  KmOptimizer copy = optimizer;
  km_optimizer_free(&optimizer);
  ck_fails(km_optimizer_update_parameters(&copy), KM_ERR_ARGUMENT, "freed");
  km_optimizer_free(&copy);
  km_matrix_free(&a), km_matrix_free(&c), km_matrix_free(&f32);
}
END_TEST

void add_optimizer_tests(TCase *tests) {
  tcase_add_loop_test(tests, steps_match_reference, 0, VARIANT_COUNT * COUNT_OF(cases));
  tcase_add_loop_test(tests, a_step_with_a_non_finite_norm_is_skipped, 0, 2);
  tcase_add_test(tests, copying_the_public_fields_resumes_training);
  tcase_add_loop_test(tests, master_weights_accumulate_small_steps, 0, 4);
  tcase_add_test(tests, invalid_parameters_are_rejected);
}
