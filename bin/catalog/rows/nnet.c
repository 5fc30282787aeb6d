/* <kmat/nnet.h>. */
#include "bin/catalog/notation.h"

UNARY(sigmoid, NORMAL);
UNARY(soft_hinge, NORMAL);
UNARY(apply_gelu, NORMAL);
UNARY(apply_silu, NORMAL);
DENSE(diff_gelu, (X0, X1, X2), NO_SCALARS, OUT(SAME), SOURCE(SAME), SOURCE(SAME));
DENSE(diff_silu, (X0, X1, X2), NO_SCALARS, OUT(SAME), SOURCE(SAME), SOURCE(SAME));
DENSE(diff_sigmoid, (X0, X1, X2), NO_SCALARS, OUT(SAME), SOURCE(SAME, DISTRIBUTION(UNIT)),
      SOURCE(SAME));
DENSE(diff_tanh, (X0, X1, X2), NO_SCALARS, OUT(SAME), SOURCE(SAME, DISTRIBUTION(SIGNED_UNIT)),
      SOURCE(SAME));
ROW(matrix_parametric_relu, (X0, X1, X2, X3), NO_SCALARS, OUT(SAME), SOURCE(SAME), IN(VEC(C)),
    IN(VEC(C)));
ROW(matrix_diff_parametric_relu, (X0, X1, X2, X3, X4), NO_SCALARS, OUT(SAME), SOURCE(SAME),
    SOURCE(SAME), IN(VEC(C)), IN(VEC(C)));
ROW(matrix_regularize_l1, (X0, X1, P0, P1), ({0.125, 0.5}), UPDATE(SAME), UPDATE(SAME));

DENSE(softmax, (X0, X1), NO_SCALARS, OUT(SAME), SOURCE(SAME));
DENSE(log_softmax, (X0, X1), NO_SCALARS, OUT(SAME), SOURCE(SAME));
ROW(matrix_softmax_per_row, (X0, X1), NO_SCALARS, OUT(SAME), SOURCE(SAME));
ROW(matrix_log_softmax_per_row, (X0, X1), NO_SCALARS, OUT(SAME), SOURCE(SAME));
ROW(matrix_diff_softmax_per_row, (X0, X1, X2), NO_SCALARS, OUT(SAME),
    SOURCE(SAME, DISTRIBUTION(UNIT)), SOURCE(SAME));
ROW(matrix_diff_log_softmax_per_row, (X0, X1, X2), NO_SCALARS, OUT(SAME), SOURCE(SAME),
    SOURCE(SAME));

ROW(matrix_normalize_per_row, (X0, X1, P0, P1), ({1, 0}, {0.375, 1}), OUT(MAT(R, C + P1)),
    SOURCE(SAME));
ROW(matrix_diff_normalize_per_row, (X0, X1, X2, P0, P1), ({1, 0}, {0.375, 1}), UPDATE(SAME),
    SOURCE(SAME), SOURCE(MAT(R, C + P1)));

/* P0 is the size of a group. */
#define WIDE MAT(R, GROUPED(P0))
#define NARROW MAT(R, GROUPS(P0))
#define NORMS ({4, 2}, {3, 1}, {10, 3}, {50, INFINITY}, {2, 0}, {1, 2}, {300, 0.5}, {4, -1})
ROW(matrix_group_pnorm, (X0, X1, P1), NORMS, OUT(NARROW), SOURCE(WIDE), .is_invalid = P1 < 0);
ROW(matrix_group_max, (X0, X1), ({4}, {3}, {1}, {16}, {300}), OUT(NARROW), SOURCE(WIDE));
ROW(matrix_group_pnorm_deriv, (X0, X1, X2, P1), NORMS, OUT(WIDE), SOURCE(WIDE),
    SOURCE(NARROW, DISTRIBUTION(POSITIVE)), .is_invalid = P1 < 0);
ROW(matrix_diff_group_pnorm, (X0, X1, X2, X3, P1), NORMS, OUT(WIDE), SOURCE(WIDE),
    SOURCE(NARROW, DISTRIBUTION(POSITIVE)), SOURCE(NARROW), .is_invalid = P1 < 0);
ROW(matrix_group_max_deriv, (X0, X1, X2), ({4}, {3}, {1}, {300}), OUT(WIDE), SOURCE(WIDE),
    SOURCE(NARROW));
