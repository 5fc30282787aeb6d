/* Random operands of any real dtype, and their comparison with a double-precision reference. */
#ifndef KM_TESTS_PRECISION_MIXED_OPERAND_H
#define KM_TESTS_PRECISION_MIXED_OPERAND_H

#include "tests/support/operands.h"

/* The same elements in both APIs, surrounded by NaN, and in double precision. */
typedef struct MixedOperand {
  KmMatrix host, host_storage, values;
  KmCuMatrix cu, cu_storage;
  int64_t first_col; /* of the views in their storage */
} MixedOperand;

/* op(result) is rows x cols, with normally distributed values. Its rows start on 16-byte boundaries
 * unless is_unaligned. */
MixedOperand create_mixed_operand(KmDtype dtype, int64_t rows, int64_t cols, KmTrans trans,
                                  bool is_unaligned);
/* Rounds x->values to the operand's dtype, and copies them to both APIs. */
void store_values(MixedOperand *x);
void free_mixed_operand(MixedOperand *x);

double *get_value_address(const KmMatrix *values, int64_t r, int64_t c);

/* KM_F32, KM_F16 or KM_BF16. */
KmDtype draw_dtype(void);

typedef struct GemmShape {
  int64_t m, n, k;
} GemmShape;

/* Successive indexes give shapes for the thin, small, medium and large kernels. */
GemmShape draw_shape(int index);

/* The error bound of float arithmetic, relative to the sum of the magnitudes of the terms. */
double get_sum_tolerance(void);

/* Asserts that both APIs' results are within get_sum_tolerance() * e->size of e->value before they
 * are rounded to dst's dtype, and that their padding is intact. A NaN in e->value stands for any
 * non-finite value. Frees `e`. Returns the greater RMS error, relative to the RMS of e->value. */
double check_mixed_result(const MixedOperand *dst, Expected *e, const char *label);

#endif
