/* <kmat/linalg.h>, with the conventional FLOP counts. */
#include "bin/bench/cases.h"

#define SOLVER_COST(factor) CUBIC(factor), SYNCHRONIZES

NAMED(FACTORS, "Cholesky", km_cu_matrix_cholesky(SQUARE(0), DEFINITE(1), nullptr),
      SOLVER_COST(1.0 / 3));
NAMED(FACTORS, "SymInvertPosDef", km_cu_matrix_sym_invert_pos_def(SQUARE(0), DEFINITE(1)),
      SOLVER_COST(1));
NAMED(CUBES, "Linalg-Cholesky-packed", km_cu_tp_matrix_cholesky(TP(0), SP(1)),
      SOLVER_COST(1.0 / 3));
NAMED(CUBES, "Linalg-Invert", km_cu_matrix_invert(SQUARE(0), DEFINITE(1), nullptr, nullptr),
      SOLVER_COST(2));
NAMED(CUBES, "Linalg-Invert-sp", km_cu_sp_matrix_invert(SP(0), SP(1), nullptr, nullptr),
      SOLVER_COST(1));
NAMED(CUBES, "Linalg-Invert-tp", km_cu_tp_matrix_invert(TP(0), TP(1)), SOLVER_COST(1.0 / 3));
NAMED(CUBES, "Linalg-LogDet", km_cu_matrix_log_det(SQUARE(0), nullptr), SOLVER_COST(2.0 / 3));
NAMED(CUBES, "Linalg-OrthogonalizeRows", km_cu_matrix_orthogonalize_rows(SQUARE(0), SQUARE(1)),
      SOLVER_COST(2));
CASE(CUBES, sp_matrix_is_pos_def, (SP(0)), SOLVER_COST(1.0 / 3));
CASE(CUBES, matrix_invert_double, (SQUARE(0), DEFINITE(1), nullptr, nullptr), SOLVER_COST(2));
CASE(CUBES, sp_matrix_invert_double, (SP(0), SP(1), nullptr, nullptr), SOLVER_COST(1));
CASE(CUBES, tp_matrix_invert_double, (TP(0), TP(1)), SOLVER_COST(1.0 / 3));
CASE(CUBES, matrix_solve, (SQUARE(0), DEFINITE(1), KM_NO_TRANS, SQUARE(2)), SOLVER_COST(8.0 / 3));
CASE(CUBES, matrix_solve_tp, (SQUARE(0), TP(1), KM_NO_TRANS, SQUARE(2)), SOLVER_COST(1));
CASE(CUBES, sp_matrix_log_det, (SP(0), nullptr), SOLVER_COST(1.0 / 3));
CASE(CUBES, sp_matrix_log_pos_def_det, (SP(0)), SOLVER_COST(1.0 / 3));
CASE(SQUARES, vector_solve, (V(0, N), TP(1), KM_NO_TRANS, V(2, N)), TRAFFIC(0.5 * N * N),
     SYNCHRONIZES);
CASE(SQUARES, vector_sort_svd, (V(0, N), SQUARE(1), SQUARE(2), true), TRAFFIC(4.0 * N * N),
     SYNCHRONIZES);

NAMED(SPECTRA, "Linalg-Svd", km_cu_matrix_svd(SQUARE(0), V(1, N), SQUARE(2), SQUARE(3)),
      SOLVER_COST(21));
NAMED(SPECTRA, "Linalg-Eig-sp", km_cu_sp_matrix_eig(SP(0), V(1, N), SQUARE(2)), SOLVER_COST(9));
NAMED(SPECTRA, "Linalg-Eig-general", km_cu_matrix_eig(SQUARE(0), SQUARE(1), V(2, N), V(3, N)),
      SOLVER_COST(25));
CASE(SPECTRA, matrix_cond, (SQUARE(0)), SOLVER_COST(8.0 / 3));
CASE(SPECTRA, matrix_min_singular_value, (SQUARE(0)), SOLVER_COST(8.0 / 3));
CASE(SPECTRA, sp_matrix_cond, (SP(0)), SOLVER_COST(4.0 / 3));
CASE(SPECTRA, sp_matrix_max_abs_eig, (SP(0)), SOLVER_COST(4.0 / 3));
CASE(SPECTRA, matrix_sym_eig, (DEFINITE(0), V(1, N), SQUARE(2)), SOLVER_COST(9));
CASE(SPECTRA, matrix_sym_pos_semi_def_eig, (DEFINITE(0), V(1, N), SQUARE(2), 0.001),
     SOLVER_COST(9));
CASE(SPECTRA, sp_matrix_sym_pos_semi_def_eig, (SP(0), V(1, N), SQUARE(2), 0.001), SOLVER_COST(9));
CASE(SPECTRA, sp_matrix_pow, (SP(0), SP(1), 0.3), SOLVER_COST(10));
CASE(SPECTRA, sp_matrix_floor, (SP(0), SP(1), 1, nullptr), SOLVER_COST(10));
CASE(SPECTRA, sp_matrix_floor_sp, (SP(0), SP(1), SP(2), 1, nullptr), SOLVER_COST(14));
CASE(SPECTRA, sp_matrix_limit_cond, (SP(0), SP(1), 1.5, false, nullptr), SOLVER_COST(10));
CASE(SPECTRA, matrix_power, (SQUARE(0), DEFINITE(1), 0.3), SOLVER_COST(29));
CASE(SPECTRA, matrix_compute_pca, (M(0, 4 * N, N), M(1, (N + 1) / 2, N), nullptr), SOLVER_COST(13));
