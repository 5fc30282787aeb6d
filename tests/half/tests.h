/* The tests of float16 and bfloat16. */
#ifndef KM_TESTS_HALF_TESTS_H
#define KM_TESTS_HALF_TESTS_H

#include <math.h>

#include "tests/support/harness.h"

static const KmDtype HALF_DTYPES[] = {KM_F16, KM_BF16};
constexpr int HALF_DTYPE_COUNT = 2;

/* Conversions that use the formats' definitions, and none of the library's code. */
double decode_reference(uint16_t bits, KmDtype dtype);
uint16_t encode_reference(double value, KmDtype dtype);
double round_reference(double value, KmDtype dtype);

/* Distinguishes the signs of zero, and treats all NaNs as equal. */
static inline bool is_same_value(double a, double b) {
  return (a == b && !signbit(a) == !signbit(b)) || (isnan(a) && isnan(b));
}

void add_catalog_tests(TCase *tests);
void add_conversion_tests(TCase *tests);
void add_special_case_tests(TCase *tests);
void add_user_kernel_tests(TCase *tests);

#endif
