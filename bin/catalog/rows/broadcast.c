/* <kmat/broadcast.h>. */
#include "bin/catalog/notation.h"

ROW(matrix_add_vec_to_rows, (X0, P0, X1, P1), ({1, 1}, {0.375, 0}, {-2, 0.75}),
    SCALED(P1, SAME, .any_rows = true), IN(VEC(C), MIXED));
ROW(matrix_add_vec_to_cols, (X0, P0, X1, P1), ({1, 1}, {0.375, 0}, {-2, 0.75}),
    SCALED(P1, SAME, .any_cols = true), IN(VEC(R), MIXED));
ROW(matrix_mul_cols_vec, (X0, X1), NO_SCALARS, UPDATE(SAME, .any_rows = true),
    IN(VEC(C), MIXED, DISTRIBUTION(FACTORS)));
ROW(matrix_mul_rows_vec, (X0, X1), NO_SCALARS, UPDATE(SAME, .any_cols = true),
    IN(VEC(R), MIXED, DISTRIBUTION(FACTORS)));
ROW(matrix_div_rows_vec, (X0, X1), NO_SCALARS, UPDATE(SAME, .any_cols = true),
    IN(VEC(R), MIXED, DISTRIBUTION(FACTORS)));
/* P0 is the size of a group. */
ROW(matrix_mul_rows_group_mat, (X0, X1), ({4}, {3}, {1}, {50}), UPDATE(MAT(R, GROUPED(P0))),
    IN(MAT(R, GROUPS(P0)), MIXED, DISTRIBUTION(FACTORS)));
ROW(matrix_add_diag_vec_mat, (X0, P0, X1, X2, T1, P2),
    ({0.5, 0, 1}, {0.375, 1, 0.75}, {-2, 0, 0}, {1, 1, 0}), SCALED(P2, SAME), IN(VEC(R), MIXED),
    IN(OP(1, R, C)));
ROW(matrix_add_mat_diag_vec, (X0, P0, X1, T1, X2, P2),
    ({0.5, 0, 1}, {0.375, 1, 0.75}, {-2, 0, 0}, {1, 1, 0}), SCALED(P2, SAME), IN(OP(1, R, C)),
    IN(VEC(C), MIXED));
ROW(matrix_add_vec_vec, (X0, P0, X1, X2), ({0.375}), UPDATE(SAME), IN(VEC(R), MIXED),
    IN(VEC(C), MIXED));
ROW(matrix_add_outer_product_plus_minus, (X0, X1, P0, X2, X3), ({0.375}, {-1}), UPDATE(SAME),
    UPDATE(SAME, MIXED), IN(VEC(R), MIXED), IN(VEC(C), MIXED));
