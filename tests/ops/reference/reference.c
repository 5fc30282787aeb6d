#include "tests/ops/reference/reference.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

static const Reference *references[MAX_OPERATIONS];
static int reference_count;

/* The reference and the tolerance of the test run being checked. */
static thread_local const Reference *current_reference;
static thread_local double ulps;
static thread_local const RealFormat *format; /* the least precise of those that limit accuracy */
static thread_local bool has_distinct_terms;

void register_reference(const Reference *reference) { references[reference_count++] = reference; }

const Reference *find_reference(const Operation *operation) {
  for (int i = 0; i < reference_count; i++) {
    if (strcmp(references[i]->formula, operation->formula) == 0) return references[i];
  }
  return nullptr;
}

void check_results(TestRun *t) {
  if (t->plan.is_invalid) {
    expect_rejection(t);
    return;
  }
  if (t->status != KM_OK || (t->plan.result == RESULT_STATUS && t->result != KM_OK)) {
    record_test_failure(t, "the call failed: %s", t->message);
    return;
  }
  current_reference = find_reference(t->test_case.operation);
  const bool gpu = t->test_case.api == API_CU && km_device_current() != KM_DEVICE_CPU;
  ulps = gpu ? fmax(current_reference->ulps, current_reference->gpu_ulps) : current_reference->ulps;
  has_distinct_terms = t->test_case.fill == FILL_ORDINARY;
  format = get_real_format(KM_F64);
  for (int i = 0; i < t->plan.count; i++) {
    const bool limits_accuracy =
        i == 0 || current_reference->is_reduction || (t->plan.operand[i].role & ROLE_WRITE);
    if (!limits_accuracy || t->plan.operand[i].kind == KIND_ARRAY) continue;
    const RealFormat *operand_format = get_real_format(t->image[i].dtype);
    if (operand_format->epsilon > format->epsilon) format = operand_format;
  }
  current_reference->check_results(t);
  expect_unchanged(t);
}

static Exact get_ulp(double size) {
  uint64_t bits;
  size = fmin(size, DBL_MAX);
  memcpy(&bits, &size, sizeof bits);
  bits &= UINT64_C(0x7ff) << 52;
  memcpy(&size, &bits, sizeof bits);
  return (Exact)(size > format->min_normal ? size : format->min_normal) * format->epsilon;
}

static bool is_within_tolerance(double actual, KmDtype dtype, Exact value, Exact scale) {
  const double rounded = round_to_dtype(value, dtype);
  if (actual == rounded)
    return !current_reference->checks_zero_sign || actual != 0 ||
           !signbit(actual) == !signbit(rounded);
  if (isnan(actual) || isnan(rounded)) return isnan(actual) && isnan(rounded);
  if (dtype == KM_I32 || isinf(value)) return false;
  const Exact size = fabs(value) < scale && isfinite(scale) ? scale : fabs(value);
  return fabs(actual - value) <= ulps * get_ulp((double)size);
}

/* The inputs at (r, c), for those that have the output's shape. */
static const char *format_inputs(const TestRun *t, int operand, int64_t r, int64_t c) {
  static thread_local char text[MAX_OPERANDS * 40];
  int length = 0;
  text[0] = 0;
  for (int i = 0; i < t->plan.count; i++) {
    if (!(t->plan.operand[i].role & ROLE_READ) || ROWS(i) != ROWS(operand) ||
        COLS(i) != COLS(operand))
      continue;
    length +=
        snprintf(text + length, sizeof text - length, "; x%d = %.17g", i, get_input(t, i, r, c));
  }
  return text;
}

void expect_element(TestRun *t, int operand, int64_t r, int64_t c, Exact value, Exact scale) {
  const Image *image = &t->image[operand];
  const double actual = get_output(t, operand, r, c);
  if (!is_within_tolerance(actual, image->dtype, value, scale)) {
    record_test_failure(t,
                        "(%" PRId64 ", %" PRId64 ") of operand %d (%" PRId64 "x%" PRId64
                        ", stride %" PRId64 ") is %.17g; expected %.17Lg%s",
                        r, c, operand, image->rows, image->cols, image->stride, actual, value,
                        t->failure_count ? "" : format_inputs(t, operand, r, c));
  }
  /* Undo the write, so that any remaining change is a write outside the expected elements. */
  const int64_t i = get_image_index(image, r, c);
  const size_t size = km_dtype_size(image->dtype);
  memcpy((char *)image->after + i * size, (char *)image->before + i * size, size);
}

void expect_number(TestRun *t, const char *what, double actual, Exact value, Exact scale) {
  if (!is_within_tolerance(actual, KM_F64, value, scale))
    record_test_failure(t, "the %s is %.17g; expected %.17Lg", what, actual, value);
}

void expect_integer(TestRun *t, const char *what, double actual, int64_t value) {
  if (actual != (double)value)
    record_test_failure(t, "the %s is %g; expected %" PRId64, what, actual, value);
}

/* Rounding errors mostly cancel, but terms that repeat round the same way each time. */
static Exact get_growth_for_terms(int64_t term_count) {
  if (format->dtype != KM_F64) return 1; /* the accumulator is wider than the result */
  return 1 + (has_distinct_terms ? sqrt((double)term_count) : (double)term_count / 2) / 8;
}

Exact get_error_growth(Span span) { return get_growth_for_terms(span.rows * span.cols); }

Exact get_error_scale(Sum sum) { return sum.magnitude * get_growth_for_terms(sum.term_count); }

void expect_update(TestRun *t, int64_t r, int64_t c, double alpha, Sum sum, double beta) {
  const Exact scaled_destination = SCALED_DESTINATION(beta);
  expect_element(t, 0, r, c, alpha * sum.value + scaled_destination,
                 fabs(alpha) * get_error_scale(sum) + fabs(scaled_destination));
}

Exact compute_power(Exact x, Exact p) {
  if (p == 1 || p == 2) return p == 1 ? x : x * x;
  /* While the exponent is small, this loses fewer bits than a long double has to spare. */
  if (x > 0x1p-16 && x < 0x1p16 && fabs(p) < 4) return exp(p * log(x));
  return pow(x, p);
}

Exact find_max(const TestRun *t, Span span, int sign) {
  double best = sign ? -INFINITY : 0;
  EACH_IN(span) {
    const double x = get_input(t, span.operand, r, c), key = sign ? sign * x : fabs(x);
    if (isnan(x)) return NAN;
    if (key > best) best = key;
  }
  return best;
}

Exact compute_log_sum_exp(const TestRun *t, Span span) {
  const Exact max_value = find_max(t, span, 1);
  if (!isfinite(max_value)) return max_value;
  Exact sum = 0;
  EACH_IN(span) sum += exp(X(span.operand) - max_value);
  return max_value + log(sum);
}

Exact compute_norm(const TestRun *t, Span span, double p) {
  const Exact max_value = find_max(t, span, 0);
  if (isnan(max_value) || (p > 0 && (isinf(p) || isinf(max_value)))) return max_value;
  Exact sum = 0;
  EACH_IN(span) {
    const Exact x = fabs(X(span.operand));
    sum += p == 0     ? x != 0
           : p == 0.5 ? sqrt(x)
           : p == 2   ? x * x
           : p == 3   ? x * x * x
                      : compute_power(x, p);
  }
  return p == 0 ? sum : compute_power(sum, 1 / (Exact)p);
}
