/* <kmat/copy.h> and <kmat/compare.h>. */
#include "bin/catalog/notation.h"

DENSE(set_zero, (X0), NO_SCALARS, OUT(SAME));
DENSE(set, (X0, P0), ({1}, {0.1}, {-0.0}, {NAN}), OUT(SAME));
DENSE(set_sequence, (X0, P0, P1), ({1, 1}, {-3, 0.1}), OUT(SAME));
ROW(matrix_set_unit, (X0), NO_SCALARS, OUT(SAME));
ROW(matrix_set_zero_above_diag, (X0), NO_SCALARS,
    UPDATE(SAME, .accessed_count = DIAGONAL * (2 * C - DIAGONAL) / 4));

ROW(matrix_copy_from_mat, (X0, X1, T0), ({0}, {1}), OUT(SAME), SOURCE(OP(0, R, C), MIXED));
ROW(vector_copy_from_vec, (X0, X1), NO_SCALARS, OUT(FLAT), SOURCE(FLAT, MIXED));

/* If P0 is set, the vector has as many elements as the matrix. */
ROW(matrix_copy_rows_from_vec, (X0, X1), ({0}, {1}), OUT(SAME, .any_rows = true),
    IN(VEC(P0 ? ELEMENTS : C), MIXED));
ROW(matrix_copy_cols_from_vec, (X0, X1), ({0}, {1}), OUT(SAME, .any_cols = true),
    IN(VEC(P0 ? ELEMENTS : R), MIXED));
/* P0 is the row or column index, as a fraction of the dimension. */
ROW(matrix_copy_row_from_vec, (X0, X1, floor(P0 *R)), ({0.5}, {1}, {-1}),
    UPDATE(SAME, .accessed_count = C / 2, .any_rows = true), IN(VEC(C), MIXED),
    .is_invalid = R == 0 || fabs(P0) == 1);
ROW(matrix_copy_col_from_vec, (X0, X1, floor(P0 *C)), ({0.5}, {1}, {-1}),
    UPDATE(SAME, STRIDED(R), .any_cols = true), IN(VEC(R), MIXED),
    .is_invalid = C == 0 || fabs(P0) == 1);
ROW(matrix_copy_diag_from_vec, (X0, X1), NO_SCALARS,
    UPDATE(SAME, STRIDED(DIAGONAL), .any_cols = true), IN(VEC(DIAGONAL), MIXED));

ROW(vector_copy_rows_from_mat, (X0, X1), NO_SCALARS, OUT(FLAT), IN(SAME, MIXED));
ROW(vector_copy_cols_from_mat, (X0, X1), NO_SCALARS, OUT(FLAT), IN(SAME, MIXED));
ROW(vector_copy_row_from_mat, (X0, X1, floor(P0 *R)), ({0.5}, {1}, {-1}), OUT(VEC(C)),
    IN(SAME, MIXED, .accessed_count = C, .any_rows = true), .is_invalid = R == 0 || fabs(P0) == 1);
ROW(vector_copy_col_from_mat, (X0, X1, floor(P0 *C)), ({0.5}, {1}, {-1}), OUT(VEC(R)),
    IN(SAME, MIXED, STRIDED(R), .any_cols = true), .is_invalid = C == 0 || fabs(P0) == 1);
ROW(vector_copy_diag_from_mat, (X0, X1), NO_SCALARS, OUT(VEC(DIAGONAL)),
    IN(SAME, MIXED, STRIDED(DIAGONAL), .any_cols = true));

ROW(matrix_copy_lower_to_upper, (X0), NO_SCALARS, UPDATE(SQUARE, .accessed_count = ELEMENTS / 2));
ROW(matrix_copy_upper_to_lower, (X0), NO_SCALARS, UPDATE(SQUARE, .accessed_count = ELEMENTS / 2));

DENSE(approx_equal, (X0, X1, P0), ({0.01}, {0}), IN(SAME), SOURCE(SAME));
DENSE(equal, (X0, X1), NO_SCALARS, IN(SAME), SOURCE(SAME));
DENSE(is_zero, (X0, P0), ({0.125}), IN(SAME));
ROW(matrix_is_unit, (X0, P0), ({0.125}), IN(SAME));
ROW(matrix_is_diagonal, (X0, P0), ({0.125}), IN(SAME));
ROW(matrix_is_symmetric, (X0, P0), ({0.125}), IN(SQUARE));
