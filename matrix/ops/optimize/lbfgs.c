/* L-BFGS with a line search on the Wolfe conditions. It always minimizes: when maximizing, the
 * values and gradients are negated on input. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/optimize/optimize.h"

constexpr int MAX_HISTORY = 1 << 16;

struct KmLbfgs {
  KmLbfgsOptions options;
  int64_t dim;
  KmDtype dtype;
  double sign;
  /* Each has `dim` elements. `x` is the last accepted point, and inverse_hessian is the diagonal
   * initial approximation to the inverse Hessian. */
  double *x, *gradient, *proposal, *new_gradient, *best, *inverse_hessian;
  double value, best_value;
  bool has_started, has_user_hessian;
  /* Ring buffers of m entries: s is the change in x, y that in the gradient, and rho = 1 / (s . y).
   */
  double *s, *y, *rho, *weights;
  int64_t pair_count;
  /* The line search. last_change is 1 if the step last grew, and -1 if it shrank. */
  double step_factor;
  int evaluation_count, last_change;
  double *step_lengths; /* a ring buffer */
  int64_t step_count;
  double storage[];
};

static double compute_dot(const KmLbfgs *lbfgs, const double *a, const double *b) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < lbfgs->dim; i++) sum += a[i] * b[i];
  return sum;
}

static void add_scaled(const KmLbfgs *lbfgs, double *dst, double alpha, const double *x) {
  for (int64_t i = 0; i < lbfgs->dim; i++) dst[i] += alpha * x[i];
}

static void copy_vector(const KmLbfgs *lbfgs, double *dst, const double *src) {
  memcpy(dst, src, (size_t)lbfgs->dim * sizeof *dst);
}

/* Sets one element of the proposal, and returns whether that changed it. */
static bool propose_element(KmLbfgs *lbfgs, int64_t i, double step) {
  const double previous = lbfgs->proposal[i], exact = lbfgs->x[i] + step;
  lbfgs->proposal[i] = lbfgs->dtype == KM_F32 ? (double)(float)exact : exact;
  return lbfgs->proposal[i] != previous;
}

static void set_inverse_hessian(KmLbfgs *lbfgs, double value) {
  if (lbfgs->has_user_hessian) return;
  for (int64_t i = 0; i < lbfgs->dim; i++)
    lbfgs->inverse_hessian[i] = isfinite(value) && value > 0 ? value : 1;
}

/* The two-loop recursion. */
static void choose_direction(KmLbfgs *lbfgs) {
  const int64_t m = lbfgs->options.m, oldest = km_max(0, lbfgs->pair_count - m);
  double *q = lbfgs->new_gradient;
  copy_vector(lbfgs, q, lbfgs->gradient);
  for (int64_t k = lbfgs->pair_count - 1; k >= oldest; k--) {
    lbfgs->weights[k % m] =
        lbfgs->rho[k % m] * compute_dot(lbfgs, lbfgs->s + k % m * lbfgs->dim, q);
    add_scaled(lbfgs, q, -lbfgs->weights[k % m], lbfgs->y + k % m * lbfgs->dim);
  }
  for (int64_t i = 0; i < lbfgs->dim; i++) q[i] *= lbfgs->inverse_hessian[i];
  for (int64_t k = oldest; k < lbfgs->pair_count; k++) {
    const double beta = lbfgs->rho[k % m] * compute_dot(lbfgs, lbfgs->y + k % m * lbfgs->dim, q);
    add_scaled(lbfgs, q, lbfgs->weights[k % m] - beta, lbfgs->s + k % m * lbfgs->dim);
  }
  for (int64_t i = 0; i < lbfgs->dim; i++) propose_element(lbfgs, i, -q[i]);
  lbfgs->step_factor = lbfgs->options.d;
  lbfgs->evaluation_count = lbfgs->last_change = 0;
}

static void move_to_proposal(KmLbfgs *lbfgs, double value) {
  copy_vector(lbfgs, lbfgs->x, lbfgs->proposal);
  copy_vector(lbfgs, lbfgs->gradient, lbfgs->new_gradient);
  lbfgs->value = value;
}

static void accept_start_point(KmLbfgs *lbfgs, double value) {
  const KmLbfgsOptions *options = &lbfgs->options;
  const double squared = compute_dot(lbfgs, lbfgs->new_gradient, lbfgs->new_gradient);
  set_inverse_hessian(lbfgs, options->first_step_length > 0
                                 ? options->first_step_length / sqrt(squared)
                             : options->first_step_impr > 0 ? options->first_step_impr / squared
                                                            : options->first_step_learning_rate);
  lbfgs->has_started = true;
  move_to_proposal(lbfgs, value);
}

/* Ends a line search. Stores the (s, y) pair if the step was accepted and has positive curvature.
 * Otherwise discards all pairs, and continues from the better of the two points. */
static void end_line_search(KmLbfgs *lbfgs, double value, bool is_accepted) {
  const int64_t slot = lbfgs->pair_count % lbfgs->options.m;
  double *s = lbfgs->s + slot * lbfgs->dim, *y = lbfgs->y + slot * lbfgs->dim;
  for (int64_t i = 0; i < lbfgs->dim; i++) {
    s[i] = lbfgs->proposal[i] - lbfgs->x[i];
    y[i] = lbfgs->new_gradient[i] - lbfgs->gradient[i];
  }
  const double curvature = compute_dot(lbfgs, s, y);
  if (is_accepted && curvature > 0 && isfinite(1 / curvature)) {
    lbfgs->rho[slot] = 1 / curvature;
    lbfgs->pair_count++;
    set_inverse_hessian(lbfgs, curvature / compute_dot(lbfgs, y, y));
  } else {
    lbfgs->pair_count = 0;
  }
  const bool should_move = is_accepted || value < lbfgs->value;
  lbfgs->step_lengths[lbfgs->step_count++ % (lbfgs->options.avg_step_length + 1)] =
      should_move ? sqrt(compute_dot(lbfgs, s, s)) : 0;
  if (should_move) move_to_proposal(lbfgs, value);
}

/* Tests the Wolfe conditions. Returns true if the search continues with a new proposal. */
static bool continue_line_search(KmLbfgs *lbfgs, double value) {
  double slope_before = 0, slope_after = 0;
  for (int64_t i = 0; i < lbfgs->dim; i++) {
    slope_before += (lbfgs->proposal[i] - lbfgs->x[i]) * lbfgs->gradient[i];
    slope_after += (lbfgs->proposal[i] - lbfgs->x[i]) * lbfgs->new_gradient[i];
  }
  const int change = !(value <= lbfgs->value + lbfgs->options.c1 * slope_before) ? -1
                     : slope_after < lbfgs->options.c2 * slope_before            ? 1
                                                                                 : 0;
  if (change != 0 && ++lbfgs->evaluation_count <= lbfgs->options.max_line_search_iters) {
    if (change == -lbfgs->last_change) lbfgs->step_factor = sqrt(lbfgs->step_factor);
    lbfgs->last_change = change;
    const double scale = change > 0 ? lbfgs->step_factor : 1 / lbfgs->step_factor;
    bool has_moved = false;
    for (int64_t i = 0; i < lbfgs->dim; i++)
      has_moved |= propose_element(lbfgs, i, scale * (lbfgs->proposal[i] - lbfgs->x[i]));
    if (has_moved) return true;
  }
  /* Without this, an initial step that is far too long would be proposed repeatedly. */
  if (change < 0 && lbfgs->pair_count == 0)
    set_inverse_hessian(lbfgs,
                        lbfgs->inverse_hessian[0] / pow(lbfgs->options.d, lbfgs->evaluation_count));
  end_line_search(lbfgs, value, change == 0);
  return false;
}

static KmStatus check_vector(const KmLbfgs *lbfgs, const KmDense *v) {
  if (!lbfgs) return KM_FAIL(KM_ERR_ARGUMENT, "lbfgs is a null pointer");
  KM_TRY(km_check_stored_operand(v));
  return km_check_shape(v, 1, lbfgs->dim);
}

/* dst = sign * v. */
static KmStatus load_signed(const KmLbfgs *lbfgs, double *dst, const KmDense *v) {
  KM_TRY(km_transfer_dense(KM_REF(km_wrap_host_row(dst, lbfgs->dim)), v, KM_NO_TRANS));
  for (int64_t i = 0; i < lbfgs->dim; i++) dst[i] *= lbfgs->sign;
  return KM_OK;
}

static KmStatus load_hessian(KmLbfgs *lbfgs, const KmDense *hessian) {
  KM_TRY(check_vector(lbfgs, hessian));
  KM_TRY(load_signed(lbfgs, lbfgs->new_gradient, hessian));
  for (int64_t i = 0; i < lbfgs->dim; i++) {
    if (lbfgs->new_gradient[i] > 0 && isfinite(lbfgs->new_gradient[i]) &&
        isfinite(1 / lbfgs->new_gradient[i]))
      continue;
    return KM_FAIL(
        KM_ERR_NUMERIC,
        "hessian[%" PRId64 "] is %g; expected a finite %s value with a finite reciprocal", i,
        lbfgs->sign * lbfgs->new_gradient[i], lbfgs->sign > 0 ? "positive" : "negative");
  }
  for (int64_t i = 0; i < lbfgs->dim; i++) lbfgs->inverse_hessian[i] = 1 / lbfgs->new_gradient[i];
  lbfgs->has_user_hessian = true;
  return KM_OK;
}

KmStatus km_advance_optimizer(KmLbfgs *lbfgs, double value, const KmDense *gradient,
                              const KmDense *hessian) {
  KM_TRY(check_vector(lbfgs, gradient));
  double max_magnitude;
  if (!lbfgs->has_started && !isfinite(value)) {
    return KM_FAIL(KM_ERR_NUMERIC, "value is %g at the start; expected a finite value", value);
  }
  const KmStatus status = km_check_finite(gradient, KM_NO_TRANS, &max_magnitude);
  if (!lbfgs->has_started) KM_TRY(status);
  const bool is_finite = isfinite(value) && status == KM_OK;
  if (hessian) KM_TRY(load_hessian(lbfgs, hessian));
  KM_TRY(load_signed(lbfgs, lbfgs->new_gradient, gradient));
  value = is_finite ? lbfgs->sign * value : (double)INFINITY;
  if (value < lbfgs->best_value) {
    lbfgs->best_value = value;
    copy_vector(lbfgs, lbfgs->best, lbfgs->proposal);
  }
  if (!lbfgs->has_started) {
    accept_start_point(lbfgs, value);
  } else if (continue_line_search(lbfgs, value)) {
    return KM_OK;
  }
  choose_direction(lbfgs);
  return KM_OK;
}

#define CHECK_OPTION(field, condition, expected)                                                 \
  KM_TRY((condition) ? KM_OK                                                                     \
                     : KM_FAIL(KM_ERR_ARGUMENT, "options->" #field " is %g; expected " expected, \
                               (double)options->field))

static KmStatus resolve_options(KmLbfgsOptions *options) {
  if (options->m == 0) options->m = 10;
  if (options->first_step_learning_rate == 0) options->first_step_learning_rate = 1;
  if (options->c1 == 0) options->c1 = 1e-4;
  if (options->c2 == 0) options->c2 = 0.9;
  if (options->d == 0) options->d = 2;
  if (options->max_line_search_iters == 0) options->max_line_search_iters = 25;
  if (options->avg_step_length == 0) options->avg_step_length = 4;
  CHECK_OPTION(m, options->m > 0 && options->m <= MAX_HISTORY, "0 to 65536");
  CHECK_OPTION(avg_step_length,
               options->avg_step_length > 0 && options->avg_step_length <= MAX_HISTORY,
               "0 to 65536");
  CHECK_OPTION(max_line_search_iters, options->max_line_search_iters > 0, "0 or more");
  CHECK_OPTION(first_step_length, options->first_step_length >= 0, "0 or more");
  CHECK_OPTION(first_step_impr, options->first_step_impr >= 0, "0 or more");
  CHECK_OPTION(first_step_learning_rate, options->first_step_learning_rate > 0, "0 or more");
  CHECK_OPTION(c2, options->c2 > 0 && options->c2 < 1, "0 < c1 < c2 < 1");
  CHECK_OPTION(c1, options->c1 > 0 && options->c1 < options->c2, "0 < c1 < c2");
  CHECK_OPTION(d, options->d > 1 && isfinite(options->d), "a finite value above 1");
  return KM_OK;
}

KmStatus km_create_optimizer(KmLbfgs **result, const KmDense *x,
                             const KmLbfgsOptions *user_options) {
  if (!result) return KM_FAIL(KM_ERR_ARGUMENT, "lbfgs is a null pointer");
  *result = nullptr;
  KmLbfgsOptions options = user_options ? *user_options : (KmLbfgsOptions){0};
  double max_magnitude;
  KM_TRY(resolve_options(&options));
  KM_TRY(km_check_stored_operand(x));
  km_report_storage_use(x->memory, KM_STORAGE_HOST_READ);
  KM_TRY(km_check_finite(x, KM_NO_TRANS, &max_magnitude));
  const int64_t dim = x->cols, m = options.m;
  if (dim == 0) return KM_FAIL(KM_ERR_SHAPE, "x has dim 0; expected at least 1");
  KM_TRY(km_check_size(6 + 2 * m, dim, KM_F64));
  const size_t count = (size_t)((6 + 2 * m) * dim + 2 * m + options.avg_step_length + 1);
  KmLbfgs *lbfgs = calloc(1, sizeof *lbfgs + count * sizeof(double));
  if (!lbfgs) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate %zu doubles", count);
  *lbfgs = (KmLbfgs){options, dim, x->dtype, options.maximize ? -1 : 1, .best_value = INFINITY};
  double **const arrays[] = {
      &lbfgs->x,    &lbfgs->gradient,        &lbfgs->proposal, &lbfgs->new_gradient,
      &lbfgs->best, &lbfgs->inverse_hessian, &lbfgs->s};
  for (int i = 0; i < 7; i++) *arrays[i] = lbfgs->storage + i * dim;
  lbfgs->y = lbfgs->s + m * dim;
  lbfgs->rho = lbfgs->y + m * dim;
  lbfgs->weights = lbfgs->rho + m;
  lbfgs->step_lengths = lbfgs->weights + m;
  for (int64_t i = 0; i < dim; i++) lbfgs->best[i] = km_read_host_real(x, 0, i);
  copy_vector(lbfgs, lbfgs->proposal, lbfgs->best);
  *result = lbfgs;
  return KM_OK;
}

KmStatus km_get_optimizer_point(const KmLbfgs *lbfgs, const KmDense *x, bool is_best,
                                double *value) {
  KM_TRY(check_vector(lbfgs, x));
  if (value) *value = lbfgs->sign * lbfgs->best_value;
  return km_transfer_dense(
      x, KM_REF(km_wrap_host_row(is_best ? lbfgs->best : lbfgs->proposal, lbfgs->dim)),
      KM_NO_TRANS);
}

KmStatus km_get_mean_step_length(const KmLbfgs *lbfgs, double *mean) {
  if (!lbfgs) return KM_FAIL(KM_ERR_ARGUMENT, "lbfgs is a null pointer");
  const int64_t capacity = lbfgs->options.avg_step_length + 1,
                count = km_min(lbfgs->step_count, capacity - 1);
  double sum = 0;
  for (int64_t k = lbfgs->step_count - count; k < lbfgs->step_count; k++)
    sum += lbfgs->step_lengths[k % capacity];
  const bool has_stalled =
      lbfgs->step_count >= 2 && lbfgs->step_lengths[(lbfgs->step_count - 1) % capacity] +
                                        lbfgs->step_lengths[(lbfgs->step_count - 2) % capacity] ==
                                    0;
  *mean = count == 0 ? (double)INFINITY : has_stalled ? 0 : sum / (double)count;
  return KM_OK;
}
