#include "tests/ops/driver/test_run.h"

#include <float.h>
#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* The number of guard elements on each side of an image, and its alignment in bytes. */
constexpr int GUARD = 16;
constexpr int ALIGNMENT = 64;
/* Repeated, this byte is a NaN of either precision that no arithmetic produces. */
constexpr int POISON = 0xff;

const RealFormat *get_real_format(KmDtype dtype) {
  static const RealFormat formats[] = {{KM_F32, KM_F64, FLT_MIN, FLT_EPSILON, FLT_MAX_EXP},
                                       {KM_F64, KM_F32, DBL_MIN, DBL_EPSILON, DBL_MAX_EXP}};
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    if (formats[i].dtype == dtype) return &formats[i];
  }
  abort_on_dtype(dtype);
}

void abort_on_dtype(KmDtype dtype) {
  fprintf(stderr, "the test driver has no case for dtype %s\n", km_dtype_name(dtype));
  abort();
}

static size_t get_image_bytes(const Image *image) {
  return image->length * km_dtype_size(image->dtype);
}

/* Reusing freed images is far quicker than having the system map and clear new pages. */
[[gnu::constructor]] static void keep_freed_memory(void) {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

static void *allocate_aligned(size_t bytes) {
  void *memory = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT);
  if (!memory) abort();
  return memory;
}

static Image make_image(TestRun *test_run, int i) {
  const Operand *operand = &test_run->plan.operand[i];
  KmDtype dtype = test_run->test_case.dtype;
  if (test_run->test_case.mixed >> i & 1) dtype = get_real_format(dtype)->mixed_dtype;
  if (operand->f64) dtype = KM_F64;
  Image image = {.dtype = operand->kind == KIND_ARRAY ? KM_I32 : dtype,
                 .rows = operand->rows,
                 .cols = operand->cols,
                 .stride = operand->cols,
                 .start = GUARD};
  const Layout layout = test_run->test_case.layout;
  if (layout == LAYOUT_SCATTERED) {
    image.stride += draw_below(test_run, 4);
    image.start += draw_below(test_run, 4);
  } else if (layout != LAYOUT_PACKED) {
    image.stride = (image.cols / 4 + 1 + i) * 4;
    image.start += layout == LAYOUT_SHIFTED;
  }
  image.length = image.start + image.rows * image.stride + GUARD;
  image.before = memset(allocate_aligned(get_image_bytes(&image)), POISON, get_image_bytes(&image));
  image.after = allocate_aligned(get_image_bytes(&image));
  return image;
}

static bool owns_image(const TestRun *test_run, int i) {
  return i == 0 || i != test_run->test_case.alias;
}

TestRun prepare_test_run(const Case *test_case, const Plan *plan) {
  TestRun test_run = {.test_case = *test_case,
                      .rng = km_rng(test_case->seed),
                      .first_rng = km_rng_stream(test_case->seed, 3)};
  test_run.plan =
      plan ? *plan : make_call_plan(test_case->operation, test_case->size, test_case->setting);
  /* So that the counter carries into its second word. */
  test_run.first_rng.position = UINT32_MAX - draw_below(&test_run, 50);
  for (int i = 0; i < test_run.plan.count; i++) {
    test_run.image[i] = owns_image(&test_run, i) ? make_image(&test_run, i) : test_run.image[0];
  }
  test_run.labels = allocate_aligned(test_run.plan.labels * sizeof(KmElement));
  fill_operands(&test_run);
  return test_run;
}

void free_test_run(TestRun *test_run) {
  for (int i = 0; i < test_run->plan.count; i++) {
    if (!owns_image(test_run, i)) continue;
    free(test_run->image[i].before);
    free(test_run->image[i].after);
  }
  free(test_run->labels);
}

void record_test_failure(TestRun *test_run, const char *format, ...) {
  if (test_run->failure_count++) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(test_run->first_failure, sizeof test_run->first_failure, format, arguments);
  va_end(arguments);
}

void expect_unchanged(TestRun *test_run) {
  for (int i = 0; i < test_run->plan.count; i++) {
    const Image *image = &test_run->image[i];
    if (memcmp(image->before, image->after, get_image_bytes(image)) == 0) continue;
    int64_t byte = 0;
    while (((char *)image->before)[byte] == ((char *)image->after)[byte]) byte++;
    const int64_t index = byte / km_dtype_size(image->dtype), offset = index - image->start;
    const int64_t stride = image->stride ? image->stride : 1;
    record_test_failure(test_run,
                        "unexpected write to (%" PRId64 ", %" PRId64 ") of operand %d (%" PRId64
                        "x%" PRId64 ", stride %" PRId64 "): %g became %g",
                        offset / stride, offset % stride, i, image->rows, image->cols,
                        image->stride, load_element(image->before, image->dtype, index),
                        load_element(image->after, image->dtype, index));
  }
}

void expect_rejection(TestRun *test_run) {
  const double actual = test_run->result;
  const bool is_error_value[] = {[RESULT_STATUS] = actual == test_run->status,
                                 [RESULT_REAL] = isnan(actual),
                                 [RESULT_COUNT] = actual == -1,
                                 [RESULT_TRUTH] = actual == 0};
  if (test_run->status == KM_OK)
    record_test_failure(test_run, "the call succeeded; expected an error");
  if (!is_error_value[test_run->plan.result])
    record_test_failure(test_run, "the rejected call returned %g", actual);
  if (!strstr(test_run->message, test_run->test_case.operation->name)) {
    record_test_failure(test_run, "the message does not name the function: %s", test_run->message);
  }
  if (test_run->call.rng.position != test_run->first_rng.position)
    record_test_failure(test_run, "the rejected call advanced rng");
  expect_unchanged(test_run);
}

const char *describe_case(const Case *test_case) {
  static const char *const layouts[] = {"packed", "padded", "shifted", "scattered"};
  static const char *const fills[] = {"ordinary", "tied", "special", "extreme"};
  static char text[300];
  const double *p = test_case->setting.p;
  snprintf(text, sizeof text,
           "km_%s%s %s %" PRId64 "x%" PRId64 " (%g, %g, %g, %g) %s, %s values, alias %d, mixed %#x",
           test_case->api == API_CU ? "cu_" : "", test_case->operation->name,
           km_dtype_name(test_case->dtype), test_case->size.rows, test_case->size.cols, p[0], p[1],
           p[2], p[3], layouts[test_case->layout], fills[test_case->fill], test_case->alias,
           test_case->mixed);
  return text;
}
