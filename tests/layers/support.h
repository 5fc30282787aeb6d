/* Operands of any real dtype for either API, with their values in double precision. */
#ifndef KM_TESTS_LAYERS_SUPPORT_H
#define KM_TESTS_LAYERS_SUPPORT_H

#include <math.h>
#include <stdlib.h>

#include "tests/stress/api_dispatch.h"
#include "tests/support/operands.h"

void add_row_norm_tests(TCase *tests), add_statistics_tests(TCase *tests),
    add_conv_tests(TCase *tests), add_streaming_tests(TCase *tests),
    add_validation_tests(TCase *tests);

typedef enum Layout { PACKED, PADDED, UNALIGNED } Layout;

/* The properties that the operands of one call share. */
typedef struct Variant {
  KmDtype dtype;
  bool is_mixed; /* each operand draws f32, f16 or bf16 instead */
  Layout layout;
  bool is_cu;
} Variant;

/* Each dtype, and a mix of them, in each layout. The APIs alternate, unless there is a GPU. */
constexpr int VARIANT_COUNT = 15;
Variant get_variant(int index);
/* Sets the text that a failed comparison prints. */
[[gnu::format(printf, 2, 3)]] void describe_case(Variant variant, const char *format, ...);

/* A view inside storage whose other elements are NaN. `values` is a packed f64 host matrix. */
typedef struct TestOperand {
  Object view, first_row, storage;
  KmMatrix values;
  int64_t first_col; /* of the view in the storage */
  bool is_cu;
} TestOperand;

#define AT(x, r, c) (((double *)(x).values.data)[(r) * (x).values.cols + (c)])
#define MATRIX_OF(x) ((void *)&(x).view)
#define VECTOR_OF(x) ((void *)&(x).first_row)

/* Has normally distributed values with this mean and standard deviation. */
TestOperand draw_operand(Variant variant, int64_t rows, int64_t cols, double mean,
                         double deviation);
/* Rounds x->values to the operand's dtype, and copies them to it. */
void store_values(TestOperand *x);
/* Sets x->values from the operand, and asserts that its padding is intact. */
void load_values(TestOperand *x);
void destroy_operands(TestOperand **operands, int count);
#define DESTROY_OPERANDS(...) \
  destroy_operands((TestOperand *[]){__VA_ARGS__}, COUNT_OF(((TestOperand *[]){__VA_ARGS__})))

/* Asserts that element (r, c) of x->values differs from `expected` by at most one rounding to its
 * dtype plus error_scale times the epsilon of its compute dtype. */
void assert_element(const TestOperand *x, int64_t r, int64_t c, long double expected,
                    double error_scale, const char *name);

long double apply_activation(KmActivation activation, long double x);

constexpr int MAX_UTTERANCES = 4;

/* With a count of 0, one utterance of lengths[0] rows and no segments. */
typedef struct Batch {
  int count;
  int32_t lengths[MAX_UTTERANCES], starts[MAX_UTTERANCES];
  int64_t row_count;
  KmSegments segments;
} Batch;

/* Sets the remaining fields. With has_gaps, the utterances are in reverse order, 3 rows apart. */
void complete_batch(Batch *batch, bool is_cu, bool has_gaps);
static inline void *get_segments(Batch *batch) { return batch->count ? &batch->segments : nullptr; }
static inline int count_utterances(const Batch *batch) { return batch->count ? batch->count : 1; }
void free_batch(Batch *batch, bool is_cu);

#endif
