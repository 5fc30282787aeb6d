/* Each derivative against central differences of the library's own forward operation. */
#include <math.h>

#include "tests/ops/driver/test_driver.h"
#include "tests/ops/tests.h"

constexpr int ROWS = 3;
constexpr int COLS = 12;
constexpr int GROUPS = 4;

/* y = f(x), with its derivatives dy and dx, and the other arguments. */
typedef struct Layer {
  KmCuMatrix x, y, dx, dy;
  KmCuVector alpha, beta;
  double p;
} Layer;

#define PAIR(name, forward, backward)                                      \
  static void name(Layer *l, bool is_backward) {                           \
    ck_ok(is_backward ? km_cu_matrix_##backward : km_cu_matrix_##forward); \
  }

PAIR(sigmoid_pair, sigmoid(&l->y, &l->x), diff_sigmoid(&l->dx, &l->y, &l->dy))
PAIR(tanh_pair, tanh(&l->y, &l->x), diff_tanh(&l->dx, &l->y, &l->dy))
PAIR(gelu_pair, apply_gelu(&l->y, &l->x), diff_gelu(&l->dx, &l->x, &l->dy))
PAIR(silu_pair, apply_silu(&l->y, &l->x), diff_silu(&l->dx, &l->x, &l->dy))
PAIR(prelu_pair, parametric_relu(&l->y, &l->x, &l->alpha, &l->beta),
     diff_parametric_relu(&l->dx, &l->x, &l->dy, &l->alpha, &l->beta))
PAIR(softmax_pair, softmax_per_row(&l->y, &l->x), diff_softmax_per_row(&l->dx, &l->y, &l->dy))
PAIR(log_softmax_pair, log_softmax_per_row(&l->y, &l->x),
     diff_log_softmax_per_row(&l->dx, &l->y, &l->dy))
PAIR(normalize_pair, normalize_per_row(&l->y, &l->x, l->p, l->y.cols > COLS),
     diff_normalize_per_row(&l->dx, &l->x, &l->dy, l->p, l->y.cols > COLS))
PAIR(pnorm_pair, group_pnorm(&l->y, &l->x, l->p),
     diff_group_pnorm(&l->dx, &l->x, &l->y, &l->dy, l->p))
PAIR(pnorm_slopes, group_pnorm(&l->y, &l->x, l->p), group_pnorm_deriv(&l->dx, &l->x, &l->y, l->p))
PAIR(max_slopes, group_max(&l->y, &l->x), group_max_deriv(&l->dx, &l->x, &l->y))

typedef struct Derivative {
  const char *name;
  void (*pair)(Layer *l, bool is_backward);
  int64_t out_cols;
  double p;
  bool slopes; /* the result has still to be multiplied by dy */
} Derivative;

static const Derivative derivatives[] = {
    {"matrix_diff_sigmoid", sigmoid_pair, COLS},
    {"matrix_diff_tanh", tanh_pair, COLS},
    {"matrix_diff_gelu", gelu_pair, COLS},
    {"matrix_diff_silu", silu_pair, COLS},
    {"matrix_diff_parametric_relu", prelu_pair, COLS},
    {"matrix_diff_softmax_per_row", softmax_pair, COLS},
    {"matrix_diff_log_softmax_per_row", log_softmax_pair, COLS},
    {"matrix_diff_normalize_per_row", normalize_pair, COLS, 1},
    {"matrix_diff_normalize_per_row", normalize_pair, COLS + 1, 0.3},
    {"matrix_diff_group_pnorm", pnorm_pair, GROUPS, 1},
    {"matrix_diff_group_pnorm", pnorm_pair, GROUPS, 2},
    {"matrix_diff_group_pnorm", pnorm_pair, GROUPS, 2.7},
    {"matrix_diff_group_pnorm", pnorm_pair, GROUPS, INFINITY},
    {"matrix_group_pnorm_deriv", pnorm_slopes, GROUPS, 0.6, true},
    {"matrix_group_pnorm_deriv", pnorm_slopes, GROUPS, 3, true},
    {"matrix_group_max_deriv", max_slopes, GROUPS, 0, true},
};

static KmCuMatrix make_random_matrix(int64_t rows, int64_t cols, KmRng *rng) {
  KmCuMatrix m = {.dtype = KM_F64};
  ck_ok(km_cu_matrix_resize(&m, rows, cols, KM_SET_ZERO));
  if (rng) ck_ok(km_cu_matrix_set_randn(&m, rng));
  return m;
}

/* `gradient` is the derivative of `objective` with respect to each element of x. */
static void expect_gradient(const char *name, KmCuMatrix *x, const KmCuMatrix *gradient,
                            double (*objective)(void *), void *context) {
  const double step = 1e-6;
  for (int r = 0; r < ROWS; r++) {
    for (int c = 0; c < COLS; c++) {
      const double middle = km_cu_matrix_get(x, r, c), actual = km_cu_matrix_get(gradient, r, c);
      ck_ok(km_cu_matrix_put(x, r, c, middle + step));
      const double above = objective(context);
      ck_ok(km_cu_matrix_put(x, r, c, middle - step));
      const double slope = (above - objective(context)) / (2 * step);
      ck_ok(km_cu_matrix_put(x, r, c, middle));
      ck_assert_msg(fabs(actual - slope) < 1e-6 * (1 + fabs(slope)),
                    "%s gives %.9g at (%d, %d); expected the finite difference %.9g", name, actual,
                    r, c, slope);
    }
  }
}

typedef struct Forward {
  const Derivative *derivative;
  Layer layer;
} Forward;

static double compute_weighted_output(void *context) {
  Forward *f = context;
  f->derivative->pair(&f->layer, false);
  return km_cu_matrix_trace_mat_mat(&f->layer.y, &f->layer.dy, KM_TRANS);
}

START_TEST(matches_finite_differences) {
  const Derivative *d = &derivatives[_i];
  KmRng rng = km_rng(_i);
  KmCuMatrix slopes = make_random_matrix(2, COLS, &rng);
  Forward f = {d};
  Layer *l = &f.layer;
  *l = (Layer){.y = make_random_matrix(ROWS, d->out_cols, nullptr),
               .dx = make_random_matrix(ROWS, COLS, nullptr),
               .alpha = km_cu_matrix_row(&slopes, 0),
               .beta = km_cu_matrix_row(&slopes, 1),
               .p = d->p};
  l->x = make_random_matrix(ROWS, COLS, &rng);
  l->dy = make_random_matrix(ROWS, d->out_cols, &rng);
  d->pair(l, false);
  d->pair(l, true);
  if (d->slopes) ck_ok(km_cu_matrix_mul_rows_group_mat(&l->dx, &l->dy));
  expect_gradient(d->name, &l->x, &l->dx, compute_weighted_output, &f);
  KmCuMatrix *owned[] = {&slopes, &l->x, &l->y, &l->dx, &l->dy};
  for (int i = 0; i < COUNT_OF(owned); i++) km_cu_matrix_free(owned[i]);
}
END_TEST

typedef struct Loss {
  KmCuMatrix x, work;
  KmCuArray targets;
  KmCuVector log_post;
} Loss;

/* Both leave the derivative in `work`. */

static double compute_cross_entropy(void *context) {
  Loss *loss = context;
  ck_ok(km_cu_matrix_softmax_per_row(&loss->work, &loss->x));
  ck_ok(km_cu_matrix_diff_xent(&loss->work, &loss->targets, &loss->log_post));
  return -km_cu_vector_sum(&loss->log_post);
}

static double compute_weighted_log_probability(void *context) {
  static const KmElement labels[] = {{0, 3, 0.5}, {2, 11, 2}, {0, 3, 0.25}, {1, 0, 1}};
  Loss *loss = context;
  double objective, weight;
  ck_ok(km_cu_matrix_set_zero(&loss->work));
  ck_ok(km_cu_matrix_comp_objf_and_deriv(&loss->work, labels, COUNT_OF(labels), &loss->x,
                                         &objective, &weight));
  return objective;
}

START_TEST(losses_match_finite_differences) {
  double (*const objective)(void *) = _i ? compute_weighted_log_probability : compute_cross_entropy;
  KmRng rng = km_rng(_i);
  Loss loss = {make_random_matrix(ROWS, COLS, &rng), make_random_matrix(ROWS, COLS, nullptr),
               .log_post.dtype = KM_F64};
  KmCuMatrix gradient = {.dtype = KM_F64};
  ck_ok(km_cu_matrix_sigmoid(&loss.x, &loss.x));
  ck_ok(km_cu_array_assign_values(&loss.targets, (int32_t[]){3, 0, 11}, ROWS));
  objective(&loss);
  ck_ok(km_cu_matrix_assign(&gradient, &loss.work, KM_NO_TRANS));
  expect_gradient(_i ? "comp_objf_and_deriv" : "diff_xent", &loss.x, &gradient, objective, &loss);
  km_cu_matrix_free(&gradient);
  km_cu_matrix_free(&loss.x);
  km_cu_matrix_free(&loss.work);
  km_cu_array_free(&loss.targets);
  km_cu_vector_free(&loss.log_post);
}
END_TEST

void add_derivative_tests(TCase *tests) {
  for (int i = 0; i < COUNT_OF(derivatives); i++) {
    if (is_operation_selected(derivatives[i].name))
      tcase_add_loop_test(tests, matches_finite_differences, i, i + 1);
  }
  if (is_operation_selected("matrix_diff_xent"))
    tcase_add_loop_test(tests, losses_match_finite_differences, 0, 1);
  if (is_operation_selected("matrix_comp_objf_and_deriv"))
    tcase_add_loop_test(tests, losses_match_finite_differences, 1, 2);
}
