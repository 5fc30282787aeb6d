/* <kmat/elementwise.h> and <kmat/maths.h>. */
#include "bin/catalog/notation.h"

DENSE(scale, (X0, P0), ({-1}, {0.375}, {0}, {1}), UPDATE(SAME));
DENSE(add, (X0, P0), ({0.375}), UPDATE(SAME));
ROW(matrix_add_to_diag, (X0, P0), ({0.375}), UPDATE(SAME, STRIDED(DIAGONAL)));
ROW(matrix_add_mat, (X0, P0, X1, T1), ({0.5, 0}, {-0.375, 1}, {0, 0}), UPDATE(SAME),
    SOURCE(OP(1, R, C), MIXED));
ROW(vector_add_vec, (X0, P0, X1, P1), ({0.5, 1}, {0.375, 0}, {1, -0.75}), SCALED(P1, FLAT),
    SOURCE(FLAT, MIXED));
ROW(vector_add_vec2, (X0, P0, X1), ({0.375}), UPDATE(FLAT), SOURCE(FLAT, MIXED));

DENSE(mul_elements, (X0, X1), NO_SCALARS, UPDATE(SAME), SOURCE(SAME, MIXED, DISTRIBUTION(FACTORS)));
DENSE(div_elements, (X0, X1), NO_SCALARS, UPDATE(SAME), SOURCE(SAME, MIXED, DISTRIBUTION(FACTORS)));
DENSE(invert_elements, (X0), NO_SCALARS, UPDATE(SAME, DISTRIBUTION(POSITIVE)));
DENSE(max_elements, (X0, X1), NO_SCALARS, UPDATE(SAME), SOURCE(SAME));
DENSE(min_elements, (X0, X1), NO_SCALARS, UPDATE(SAME), SOURCE(SAME));
ROW(matrix_add_mat_mat_elements, (X0, P0, X1, X2, P1), ({0.5, 0.75}, {0.375, 0}), SCALED(P1, SAME),
    SOURCE(SAME), SOURCE(SAME));
ROW(vector_add_vec_vec, (X0, P0, X1, X2, P1), ({0.5, 0.75}, {0.375, 0}), SCALED(P1, FLAT),
    SOURCE(FLAT), SOURCE(FLAT));
ROW(vector_add_vec_div_vec, (X0, P0, X1, X2, P1), ({0.5, 0.75}, {0.375, 0}), SCALED(P1, FLAT),
    SOURCE(FLAT), SOURCE(FLAT, DISTRIBUTION(POSITIVE)));
ROW(matrix_set_mat_mat_div_mat, (X0, X1, X2, X3), NO_SCALARS, OUT(SAME), SOURCE(SAME), SOURCE(SAME),
    SOURCE(SAME));

DENSE(replace_value, (X0, P0, P1), ({1, -7}, {NAN, 3}, {0, INFINITY}), UPDATE(SAME));
DENSE(equal_element_mask, (X0, X1, X2), NO_SCALARS, OUT(SAME), SOURCE(SAME), SOURCE(SAME));
UNARY(heaviside, NORMAL);
DENSE(floor, (X0, X1, P0), ({0}, {-0.375}), OUT(SAME), SOURCE(SAME));
DENSE(ceiling, (X0, X1, P0), ({0}, {0.375}), OUT(SAME), SOURCE(SAME));
DENSE(floor_count, (X0, X1, P0), ({0}, {-0.375}), OUT(SAME), SOURCE(SAME));
DENSE(ceiling_count, (X0, X1, P0), ({0}, {0.375}), OUT(SAME), SOURCE(SAME));
ROW(vector_floor_vec, (X0, X1), NO_SCALARS, UPDATE(FLAT), SOURCE(FLAT));
DENSE(ensure_nonzero, (X0, X1, P0), ({0.25}, {0}, {NAN}), OUT(SAME), SOURCE(SAME),
      .is_invalid = !(P0 > 0));

UNARY(square, NORMAL);
DENSE(pow, (X0, X1, P0), ({0.3125}, {2}, {0.5}, {-0.5}, {-1}, {1}, {0}, {3}, {-2.5}), OUT(SAME),
      SOURCE(SAME, DISTRIBUTION(POSITIVE)));
DENSE(pow_abs, (X0, X1, P0, P1), ({0.3125, 1}, {2, 1}, {0.5, 0}, {-1, 1}, {1, 0}, {0, 1}),
      OUT(SAME), SOURCE(SAME));
DENSE(exp_limited, (X0, X1, P0, P1), ({-1.5, 1}, {-200, 80}, {1, -1}), OUT(SAME), SOURCE(SAME),
      .is_invalid = P0 > P1);
UNARY(exp_special, NORMAL);

UNARY(ceil, NORMAL);
UNARY(round_down, NORMAL);
UNARY(fabs, NORMAL);
UNARY(exp, NORMAL);
UNARY(expm1, NORMAL);
UNARY(log, POSITIVE);
UNARY(log1p, UNIT);
UNARY(log10, POSITIVE);
UNARY(sqrt, POSITIVE);
UNARY(sin, NORMAL);
UNARY(cos, NORMAL);
UNARY(tan, NORMAL);
UNARY(asin, SIGNED_UNIT);
UNARY(acos, SIGNED_UNIT);
UNARY(atan, NORMAL);
UNARY(sinh, NORMAL);
UNARY(cosh, NORMAL);
UNARY(tanh, NORMAL);
UNARY(asinh, NORMAL);
UNARY(acosh, POSITIVE);
UNARY(atanh, SIGNED_UNIT);
UNARY(erf, NORMAL);
