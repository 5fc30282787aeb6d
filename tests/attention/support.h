/* Operands for the tests of segments and attention. Without a GPU, Cu objects hold host memory and
 * have the layout of the host types, so CALL_API can pass them to either API. */
#ifndef KM_TESTS_ATTENTION_SUPPORT_H
#define KM_TESTS_ATTENTION_SUPPORT_H

#include <math.h>

#include "tests/stress/api_dispatch.h"

void add_attention_tests(TCase *tests);
void add_extreme_value_tests(TCase *tests);
void add_cache_tests(TCase *tests);
void add_rotary_tests(TCase *tests);
void add_validation_tests(TCase *tests);

constexpr int DTYPE_COUNT = 3;
static inline KmDtype select_dtype(int index) {
  return (KmDtype[]){KM_F32, KM_F16, KM_BF16}[index % DTYPE_COUNT];
}

/* The maximum relative error of rounding to `dtype`. */
static inline double get_unit_roundoff(KmDtype dtype) {
  return dtype == KM_F16 ? 0x1p-11 : dtype == KM_BF16 ? 0x1p-8 : 0x1p-24;
}

void seed_generator(uint64_t seed);
/* Returns a value in [0, count). */
int draw_index(int count);

/* A view whose other columns are NaN, and the same values in double precision. */
typedef struct TestMatrix {
  KmMatrix values;
  KmCuMatrix view, storage;
} TestMatrix;

static inline double *get_element(const KmMatrix *m, int64_t r, int64_t c) {
  return (double *)m->data + r * m->stride + c;
}

/* The values are normally distributed. */
TestMatrix create_matrix(KmDtype dtype, int64_t rows, int64_t cols, bool is_aligned);
/* Copies the values to the view, and rounds them to its dtype. */
void upload_matrix(TestMatrix *m);
/* Asserts that the other columns are intact, and that the view is within `tolerances` of the
 * values. With null tolerances they must be equal. An infinite tolerance accepts any finite
 * element. */
void assert_matrix(const TestMatrix *m, const KmMatrix *tolerances, const char *label);
void free_matrix(TestMatrix *m);
KmMatrix create_zeros(int64_t rows, int64_t cols);

constexpr int MAX_UTTERANCES = 5;

typedef struct Batch {
  int count, row_count, max_length;
  int32_t starts[MAX_UTTERANCES], lengths[MAX_UTTERANCES];
  KmCuSegments segments;
} Batch;

typedef enum BatchLayout { STACKED, WITH_GAPS, OVERLAPPING } BatchLayout;

Batch create_batch(int count, const int32_t *lengths, BatchLayout layout);
Batch create_cache_batch(int count, const int32_t *lengths, int max_length);

/* The operands of one call. `options` has only the scalar fields. */
typedef struct AttentionCase {
  KmCuAttention options;
  TestMatrix dst, q, k, v, bias, key_cache, value_cache;
  Batch queries, keys, cache;
  bool has_segments, has_bias, has_cache, uses_host_api;
} AttentionCase;

/* Allocates the matrices, other than the bias, for the batches and the head counts. */
void create_attention_operands(AttentionCase *c, KmDtype dtype, int head_size, int value_size,
                               bool is_aligned);
KmStatus run_attention_case(AttentionCase *c);
/* Runs the case, and compares every `step`-th head of a row with the definition. Frees it. */
void check_attention_case(AttentionCase *c, int step, const char *label);

#endif
