/* <kmat/gather.h> and <kmat/select.h>. */
#include "bin/catalog/notation.h"

/* The indexed operand has P0 times as many rows or columns as there are indexes, rounded up. */
#define SCALED_SIZE(n) ((int64_t)ceil(P0 * (n)))
#define SIZE_RATIOS ({1, 0.5}, {0.125, -0.375}, {1.5, 1})
#define INDEXED_ROWS MAT(SCALED_SIZE(R), C), .any_rows = true
#define INDEXED_COLS MAT(R, SCALED_SIZE(C)), .any_cols = true
#define INDEX_ARRAY(count, index_limit) \
  IN(INTS(count), DISTRIBUTION(INDEXES), .limit = (index_limit))

ROW(matrix_copy_rows, (X0, X1, X2), SIZE_RATIOS, OUT(SAME), IN(INDEXED_ROWS),
    INDEX_ARRAY(R, SCALED_SIZE(R)));
ROW(matrix_add_rows, (X0, P1, X1, X2), SIZE_RATIOS, UPDATE(SAME), IN(INDEXED_ROWS),
    INDEX_ARRAY(R, SCALED_SIZE(R)));
ROW(matrix_mul_rows, (X0, X1, X2), SIZE_RATIOS, UPDATE(SAME),
    IN(INDEXED_ROWS, DISTRIBUTION(FACTORS)), INDEX_ARRAY(R, SCALED_SIZE(R)));
ROW(matrix_copy_to_rows, (X0, X1, X2), SIZE_RATIOS, OUT(INDEXED_ROWS), IN(SAME),
    INDEX_ARRAY(R, SCALED_SIZE(R)));
ROW(matrix_add_to_rows, (X0, P1, X1, X2), SIZE_RATIOS, UPDATE(INDEXED_ROWS), IN(SAME),
    INDEX_ARRAY(R, SCALED_SIZE(R)));
ROW(matrix_copy_cols, (X0, X1, X2), SIZE_RATIOS, OUT(SAME), IN(INDEXED_COLS),
    INDEX_ARRAY(C, SCALED_SIZE(C)));
ROW(matrix_add_cols, (X0, X1, X2), SIZE_RATIOS, UPDATE(SAME), IN(INDEXED_COLS),
    INDEX_ARRAY(C, SCALED_SIZE(C)));

/* P0 offsets, each of magnitude at most P1. */
ROW(matrix_splice, (X0, X1, X2), ({4, 3}, {1, 0}, {7, 1000}), OUT(MAT(R, GROUPED(P0))),
    IN(MAT(R, GROUPS(P0))), IN(INTS(P0), DISTRIBUTION(OFFSETS), .limit = P1));
/* From row P0 on, with the fraction P1 cut from each end of the source. */
ROW(matrix_copy_range_from_mat_clamped, (X0, X1, P0, P0 + R, floor(P1 *R), R - floor(P1 * R)),
    ({-2, 0}, {3, 0.25}), OUT(SAME), IN(MAT(R + 1, C), .any_rows = true));

#define RANGE_ARRAY(count, index_limit) \
  IN(INTS(2 * (count)), DISTRIBUTION(RANGES), .limit = (index_limit))
ROW(matrix_sum_column_ranges, (X0, X1, X2), SIZE_RATIOS, OUT(SAME), IN(INDEXED_COLS),
    RANGE_ARRAY(C, SCALED_SIZE(C)));
ROW(matrix_add_row_ranges, (X0, X1, X2), SIZE_RATIOS, UPDATE(SAME), IN(INDEXED_ROWS),
    RANGE_ARRAY(R, SCALED_SIZE(R)));

/* The larger matrix is 2 x 3 blocks. It is the source if P2 is set. */
#define BLOCK_ROWS(is_larger) ((R + 1) / 2 * ((is_larger) ? 2 : 1))
#define BLOCK_COLS(is_larger) (GROUPS(3) * ((is_larger) ? 3 : 1))
ROW(matrix_add_mat_blocks, (X0, P0, X1, T1), ({0.5, 0, 1}, {0.375, 1, 1}, {-2, 0, 0}, {1, 1, 0}),
    UPDATE(MAT(BLOCK_ROWS(!P2), BLOCK_COLS(!P2))), IN(OP(1, BLOCK_ROWS(P2), BLOCK_COLS(P2))));

/* A position for each row. */
#define POSITION_COUNT (C ? R : 0)
#define PAIRS IN(INTS(2 * POSITION_COUNT), DISTRIBUTION(POSITIONS), .limit = R, .limit2 = C)
#define INDEXED_ELEMENTS SAME, STRIDED(POSITION_COUNT), .any_rows = true, .any_cols = true
ROW(matrix_add_elements, (X0, P0, call->labels, POSITION_COUNT), ({0.375}),
    UPDATE(INDEXED_ELEMENTS), .labels = POSITION_COUNT);
ROW(matrix_add_elements_at, (X0, P0, X1, X2), ({0.375}), UPDATE(INDEXED_ELEMENTS), PAIRS,
    IN(VEC(POSITION_COUNT)));
ROW(matrix_add_to_elements, (X0, P0, X1), ({0.375}), UPDATE(SAME, STRIDED(R), .any_cols = true),
    INDEX_ARRAY(R, C));
ROW(matrix_lookup, (X0, X1, X2), NO_SCALARS, IN(INDEXED_ELEMENTS), PAIRS, OUT(VEC(POSITION_COUNT)));
ROW(vector_copy_elements, (X0, X1, T0, X2), ({0}, {1}), OUT(VEC(R)),
    IN(OP(0, R, C), STRIDED(R), .any_cols = true), INDEX_ARRAY(R, C));

ROW(matrix_diff_xent, (X0, X1, X2), NO_SCALARS,
    UPDATE(SAME, DISTRIBUTION(UNIT), STRIDED(R), .any_cols = true), INDEX_ARRAY(R, C),
    OUT(VEC(R), .resized = true));
ROW(matrix_comp_objf_and_deriv,
    (X0, call->labels, POSITION_COUNT, X1, &call->totals[0], &call->totals[1]), NO_SCALARS,
    UPDATE(SAME, STRIDED(POSITION_COUNT)), IN(SAME, DISTRIBUTION(UNIT), STRIDED(POSITION_COUNT)),
    .labels = POSITION_COUNT);

#define TOP_K (P0 < C ? (int64_t)P0 : C)
ROW(matrix_top_k_per_row, (X0, X1, X2), ({10}, {1}, {50}, {300}),
    OUT(MAT(R, TOP_K), .any_cols = true), OUT(INTS(TOP_K *R), .resized = true, .optional = true),
    IN(SAME, .any_cols = true));
