/* <kmat/reduce.h>. */
#include "bin/catalog/notation.h"

DENSE(sum, (X0), NO_SCALARS, IN(SAME));
DENSE(max, (X0), NO_SCALARS, IN(SAME));
DENSE(min, (X0), NO_SCALARS, IN(SAME));
DENSE(largest_abs_elem, (X0), NO_SCALARS, IN(SAME));
DENSE(sum_log, (X0), NO_SCALARS, IN(SAME, DISTRIBUTION(POSITIVE)));
DENSE(log_sum_exp, (X0), NO_SCALARS, IN(SAME));
ROW(matrix_trace, (X0, P0), ({0}, {1}), IN(SAME, STRIDED(DIAGONAL)), .is_invalid = P0 && R != C);
ROW(matrix_frobenius_norm, (X0), NO_SCALARS, IN(SAME));
ROW(vector_norm, (X0, P0), ({2}, {1}, {0}, {INFINITY}, {3}, {0.5}, {-1}, {NAN}), IN(FLAT),
    .is_invalid = !(P0 >= 0));
ROW(vector_max_index, (X0, &call->position), NO_SCALARS, IN(FLAT));
ROW(vector_min_index, (X0, &call->position), NO_SCALARS, IN(FLAT));

ROW(vector_vec_vec, (X0, X1), NO_SCALARS, IN(FLAT), SOURCE(FLAT, MIXED));
ROW(vector_vec_mat_vec, (X0, X1, X2), NO_SCALARS, IN(VEC(R)), IN(SAME), IN(VEC(C)));
ROW(matrix_trace_mat_mat, (X0, X1, T0), ({1}, {0}), IN(SAME), SOURCE(OP(0, C, R)));

ROW(vector_add_row_sum_mat, (X0, P0, X1, P1), ({1, 0}, {0.375, -0.75}), SCALED(P1, VEC(C), MIXED),
    IN(SAME, .any_rows = true));
ROW(vector_add_col_sum_mat, (X0, P0, X1, P1), ({1, 0}, {0.375, -0.75}), SCALED(P1, VEC(R), MIXED),
    IN(SAME, .any_cols = true));
ROW(vector_add_mat_vec, (X0, P0, X1, T1, X2, P2),
    ({1, 0, 0}, {1, 1, 0}, {0.375, 0, -0.75}, {-2, 1, 1}), SCALED(P2, VEC(P1 ? C : R), MIXED),
    IN(SAME, .trans = 2), IN(VEC(P1 ? R : C)));
ROW(vector_add_diag_mat2, (X0, P0, X1, T1, P2),
    ({1, 0, 0}, {1, 1, 0}, {0.375, 0, -0.75}, {-2, 1, 1}), SCALED(P2, VEC(P1 ? C : R), MIXED),
    IN(SAME, .any_cols = true, .trans = 2));
ROW(vector_add_diag_mat_mat, (X0, P0, X1, T1, X2, T2, P3),
    ({1, 0, 1, 0}, {0.375, 1, 0, 1}, {-2, 0, 0, 0.75}, {1, 1, 1, 0}),
    SCALED(P3, VEC(P1 ? C : R), MIXED), IN(SAME, .trans = 2), IN(OP(2, P1 ? R : C, P1 ? C : R)));
ROW(vector_log_sum_exp_per_row, (X0, X1), NO_SCALARS, OUT(VEC(R), MIXED),
    IN(SAME, .any_cols = true));
ROW(vector_mean_var_per_col, (X0, X1, X2), NO_SCALARS, OUT(VEC(C), MIXED), OUT(VEC(C), MIXED),
    IN(SAME, .any_rows = true));
ROW(matrix_find_row_max_id, (X0, X1), NO_SCALARS, IN(SAME), OUT(INTS(R), .resized = true));
