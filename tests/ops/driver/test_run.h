/* One call of a catalogued operation, with the memory around its operands before and after. */
#ifndef KM_TESTS_OPS_DRIVER_TEST_RUN_H
#define KM_TESTS_OPS_DRIVER_TEST_RUN_H

#include "bin/catalog/catalog.h"

/* The dtypes in which each operation is tested. */
static const KmDtype TESTED_DTYPES[] = {KM_F32, KM_F64};
constexpr int TESTED_DTYPE_COUNT = sizeof TESTED_DTYPES / sizeof *TESTED_DTYPES;

typedef struct RealFormat {
  KmDtype dtype;
  KmDtype mixed_dtype; /* of the operands that Case.mixed selects */
  double min_normal, epsilon;
  int max_exponent;
} RealFormat;

/* Aborts if dtype is not in TESTED_DTYPES. */
const RealFormat *get_real_format(KmDtype dtype);
[[noreturn]] void abort_on_dtype(KmDtype dtype);

typedef enum Layout {
  LAYOUT_PACKED,    /* aligned, with stride == cols */
  LAYOUT_PADDED,    /* every row aligned, and each operand with its own stride */
  LAYOUT_SHIFTED,   /* as LAYOUT_PADDED, with an offset of one element */
  LAYOUT_SCATTERED, /* each operand has a random start and stride */
  LAYOUT_COUNT,
} Layout;

typedef enum Fill {
  FILL_ORDINARY, /* the row's distribution */
  FILL_TIES,     /* a few small numbers, 0 among them; indexes repeat or are -1 */
  FILL_SPECIAL,  /* some NaN, infinities and signed zeros */
  FILL_EXTREME,  /* magnitudes from all of the type's range */
  FILL_COUNT,
} Fill;

typedef struct Case {
  const Operation *operation;
  Setting setting;
  Size size;
  KmDtype dtype;
  Api api;
  Layout layout;
  Fill fill;
  int alias;      /* the operand that aliases operand 0, or 0 */
  unsigned mixed; /* bit i gives operand i the other precision */
  uint64_t seed;
} Case;

/* Element (r, c) is at index `start + r * stride + c` of `length`. The others are guards. */
typedef struct Image {
  void *before, *after;
  KmDtype dtype;
  int64_t rows, cols, stride, start, length;
} Image;

/* Any argument. */
typedef union Object {
  KmMatrix matrix;
  KmVector vector;
  KmArray array;
  KmCuMatrix cu_matrix;
  KmCuVector cu_vector;
  KmCuArray cu_array;
} Object;

typedef struct TestRun {
  Case test_case;
  Plan plan;
  Image image[MAX_OPERANDS];
  KmElement *labels;
  KmRng rng;       /* for making inputs */
  KmRng first_rng; /* what the call is given */
  /* If set, this may replace arguments just before the call. */
  void (*perturb_arguments)(const struct TestRun *test_run, Call *call);

  Call call;
  double result;
  KmStatus status;
  char message[300];       /* of a call that failed */
  char first_failure[400]; /* the message of the first failure, or "" */
  int64_t failure_count;
} TestRun;

/* Allocates the operands that `plan` describes, or the case's own if `plan` is null. */
TestRun prepare_test_run(const Case *test_case, const Plan *plan);
/* Calls the operation on a copy of `before`, and stores the result in `after`. */
void execute_test_run(TestRun *test_run);
void free_test_run(TestRun *test_run);

[[gnu::format(printf, 2, 3)]] void record_test_failure(TestRun *test_run, const char *format, ...);
/* Records a failure unless `after` has the bits of `before`, padding included. */
void expect_unchanged(TestRun *test_run);
/* Records a failure unless the call returned its result type's error value and changed nothing. */
void expect_rejection(TestRun *test_run);

/* The returned string is valid until the next call. */
const char *describe_case(const Case *test_case);
/* Gives the operands their first contents. */
void fill_operands(TestRun *test_run);
/* In [0, limit). */
int64_t draw_below(TestRun *test_run, int64_t limit);

static inline int64_t get_image_index(const Image *image, int64_t r, int64_t c) {
  return image->start + r * image->stride + c;
}

static inline double load_element(const void *data, KmDtype dtype, int64_t i) {
  switch (dtype) {
    case KM_F32: return ((const float *)data)[i];
    case KM_F64: return ((const double *)data)[i];
    case KM_I32: return ((const int32_t *)data)[i];
    default: abort_on_dtype(dtype);
  }
}

/* Returns value rounded to dtype. An integer type leaves it unchanged. */
static inline double round_to_dtype(long double value, KmDtype dtype) {
  switch (dtype) {
    case KM_F32: return (float)value;
    case KM_F64:
    case KM_I32: return (double)value;
    default: abort_on_dtype(dtype);
  }
}

static inline double get_input(const TestRun *test_run, int operand, int64_t r, int64_t c) {
  const Image *image = &test_run->image[operand];
  return load_element(image->before, image->dtype, get_image_index(image, r, c));
}

static inline double get_output(const TestRun *test_run, int operand, int64_t r, int64_t c) {
  const Image *image = &test_run->image[operand];
  return load_element(image->after, image->dtype, get_image_index(image, r, c));
}

static inline void set_input(TestRun *test_run, int operand, int64_t r, int64_t c, double value) {
  const Image *image = &test_run->image[operand];
  const int64_t i = get_image_index(image, r, c);
  switch (image->dtype) {
    case KM_F32: ((float *)image->before)[i] = (float)value; break;
    case KM_F64: ((double *)image->before)[i] = value; break;
    case KM_I32: ((int32_t *)image->before)[i] = (int32_t)value; break;
    default: abort_on_dtype(image->dtype);
  }
}

/* Visits (r, c) in row order. */
#define EACH_ELEMENT(test_run, operand)                         \
  for (int64_t r = 0; r < (test_run)->image[operand].rows; r++) \
    for (int64_t c = 0; c < (test_run)->image[operand].cols; c++)

#endif
