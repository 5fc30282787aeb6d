/* Seeded random operands inside padding, and an element-wise comparison with a reference. */
#ifndef KM_TESTS_SUPPORT_OPERANDS_H
#define KM_TESTS_SUPPORT_OPERANDS_H

#include "tests/support/harness.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

void seed_random(uint64_t seed);
double draw_uniform(void);
double draw_normal(void);
/* From 0 to count - 1. */
int64_t draw_below(int64_t count);

/* The same values in a host matrix and a Cu matrix. Each view is surrounded by NaN. */
typedef struct Operand {
  KmMatrix host, host_storage;
  KmCuMatrix cu, cu_storage;
} Operand;

/* op(result) is rows x cols, with normally distributed values. Its rows start on 16-byte boundaries
 * unless is_unaligned. */
Operand create_operand(KmDtype dtype, int64_t rows, int64_t cols, KmTrans trans, bool is_unaligned);
void free_operand(Operand *x);
/* Copies the host matrix to the Cu matrix. */
void upload_operand(Operand *x);

/* Element (r, c) of op(m). */
double get_op_element(const KmMatrix *m, KmTrans trans, int64_t r, int64_t c);
void set_op_element(const KmMatrix *m, KmTrans trans, int64_t r, int64_t c, double value);

/* The expected result, and the sum of the magnitudes of its terms, in double precision. */
typedef struct Expected {
  KmMatrix value, size;
} Expected;

/* beta * initial, where beta = 0 ignores initial. */
Expected expect_scaled(const KmMatrix *initial, double beta);
/* Adds alpha * op(a) op(b), by naive loops. */
void expect_product(Expected *e, double alpha, const KmMatrix *a, KmTrans trans_a,
                    const KmMatrix *b, KmTrans trans_b);
/* Asserts that both matrices of dst match `e` and that their padding is intact. Frees `e`. */
void check_result(Operand *dst, Expected *e, const char *label);

#endif
