/* Rows for the operations whose own suites do not use the catalog. */
#include "bin/catalog/notation.h"

#define X(i) (call->operand[i])
#define T3 ((KmTrans)P3)
#define K 11

#define PRODUCTS ({1, 0, 0, 0}, {0.5, 0, 1, 1}, {-2, 1, 0, 0.75}, {0.375, 1, 1, 0})
ROW(matrix_add_mat_mat, (X0, P0, X1, T1, X2, T2, P3), PRODUCTS, SCALED(P3, SAME), IN(OP(1, R, K)),
    IN(OP(2, K, C)));
ROW(matrix_add_mat_mat_batched, (X0, P0, X1, T1, X2, T2, P3, 1), PRODUCTS, SCALED(P3, SAME),
    IN(OP(1, R, K)), IN(OP(2, K, C)));
ROW(matrix_add_mat_mat_mat, (X0, P0, X1, T1, X2, T2, X3, T1, P3), PRODUCTS, SCALED(P3, SAME),
    IN(OP(1, R, K)), IN(OP(2, K, 3)), IN(OP(1, 3, C)));
ROW(matrix_sym_add_mat2, (X0, P0, X1, T1, P2), ({1, 0, 0}, {0.375, 1, 0.75}), UPDATE(MAT(R, R)),
    IN(OP(1, R, C)));

#define TRANSPOSES ({0, 0, 0, 0}, {1, 0, 1, 0}, {0, 1, 1, 1})
ROW(matrix_trace_mat_mat_mat, (X0, T0, X1, T1, X2, T2), TRANSPOSES, IN(OP(0, R, C)),
    IN(OP(1, C, K)), IN(OP(2, K, R)));
ROW(matrix_trace_mat_mat_mat_mat, (X0, T0, X1, T1, X2, T2, X3, T3), TRANSPOSES, IN(OP(0, R, C)),
    IN(OP(1, C, K)), IN(OP(2, K, 3)), IN(OP(3, 3, R)));

/* P0 is the number of columns of dropout scales. */
#define GATES MAT(R, 5 * C + P0)
#define STATISTICS MAT(5, C), DISTRIBUTION(UNIT), .f64 = true
ROW(matrix_compute_lstm_nonlinearity, (X0, X1, X2), ({0}, {3}), OUT(MAT(R, 2 * C)), IN(GATES),
    IN(MAT(3, C)));
ROW(matrix_backprop_lstm_nonlinearity, (X0, X1, X2, X3, X4, X(5), P1, X(6), X(7), X(8), X(9)),
    ({0, 0}, {3, 1}), UPDATE(GATES), IN(GATES), IN(MAT(3, C)), IN(MAT(R, 2 * C)), IN(STATISTICS),
    IN(VEC(10), DISTRIBUTION(UNIT)), OUT(MAT(3, C)), UPDATE(STATISTICS), UPDATE(STATISTICS),
    OUT(MAT(5, C)));
