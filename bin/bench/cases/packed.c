/* <kmat/packed.h>. Where the symmetric and triangular variants share code, one is timed. */
#include "bin/bench/cases.h"

#define TRIANGLES(count) TRAFFIC(0.5 * (count) * N * N)
#define DIAGONALS(count) .bytes = ((count) * N * get_cache_line_bytes(fixture->bench))

CASE(SQUARES, sp_matrix_assign, (SP(0), SP(1)), TRIANGLES(2));
CASE(SQUARES, sp_matrix_scale, (SP(0), -1), TRIANGLES(2));
CASE(SQUARES, sp_matrix_add_sp, (SP(0), 0.5, SP(1)), TRIANGLES(3));
CASE(SQUARES, sp_matrix_add_to_diag, (SP(0), 0.5), DIAGONALS(2));
CASE(SQUARES, sp_matrix_set_diag, (SP(0), 0.5), DIAGONALS(2));
CASE(SQUARES, sp_matrix_scale_diag, (SP(0), -1), DIAGONALS(2));
CASE(SQUARES, sp_matrix_add_diag_vec, (SP(0), 0.5, V(1, N)), DIAGONALS(2));
CASE(SQUARES, sp_matrix_trace, (SP(0)), DIAGONALS(1), SYNCHRONIZES);
CASE(SQUARES, sp_matrix_get, (SP(0), N - 1, 0), TRAFFIC(1), SYNCHRONIZES);
CASE(SQUARES, sp_matrix_put, (SP(0), N - 1, 0, 0.5), TRAFFIC(1));
CASE(SQUARES, vector_copy_diag_from_sp, (V(0, N), SP(1)), DIAGONALS(1));
CASE(SQUARES, vector_copy_row_from_sp, (V(0, N), SP(1), N / 2), DIAGONALS(0.5));

CASE(SQUARES, sp_matrix_copy_from_mat, (SP(0), SQUARE(1), KM_TAKE_LOWER), TRIANGLES(2));
NAMED(SQUARES, "sp_matrix_copy_from_mat-mean",
      km_cu_sp_matrix_copy_from_mat(SP(0), SQUARE(1), KM_TAKE_MEAN), TRIANGLES(3));
CASE(SQUARES, tp_matrix_copy_from_mat, (TP(0), SQUARE(1), KM_TRANS), TRIANGLES(2));
CASE(SQUARES, matrix_copy_from_sp, (SQUARE(0), SP(1)), TRIANGLES(3));
CASE(SQUARES, matrix_copy_from_tp, (SQUARE(0), TP(1), KM_NO_TRANS), TRIANGLES(3));
CASE(SQUARES, matrix_add_sp, (SQUARE(0), 0.5, SP(1)), TRIANGLES(5));

NAMED(SQUARES, "Packed-AddVec2", km_cu_sp_matrix_add_vec2(SP(0), 0.5, V(1, N)), TRIANGLES(2));
NAMED(SQUARES, "Packed-AddVecVec", km_cu_sp_matrix_add_vec_vec(SP(0), 0.5, V(1, N), V(2, N)),
      TRIANGLES(2));
NAMED(SQUARES, "Packed-AddSpVec", km_cu_vector_add_sp_vec(V(0, N), 1, SP(1), V(2, N), 0),
      TRIANGLES(1));
CASE(SQUARES, vector_add_tp_vec, (V(0, N), 1, TP(1), KM_NO_TRANS, V(2, N), 0), TRIANGLES(1));
NAMED(SQUARES, "vector_add_tp_vec-T",
      km_cu_vector_add_tp_vec(V(0, N), 1, TP(1), KM_TRANS, V(2, N), 0), TRIANGLES(1));
CASE(SQUARES, sp_matrix_add_vec2_sp, (SP(0), 1, V(1, N), SP(2), 0), TRIANGLES(2));
CASE(SQUARES, vector_vec_sp_vec, (V(0, N), SP(1), V(2, N)), TRIANGLES(1), SYNCHRONIZES);
CASE(SQUARES, sp_matrix_trace_sp_sp, (SP(0), SP(1)), TRIANGLES(2), SYNCHRONIZES);
CASE(SQUARES, sp_matrix_approx_equal, (SP(0), SP(1), 2), TRIANGLES(2), SYNCHRONIZES);

NAMED(CUBES, "Packed-AddMat2", km_cu_sp_matrix_add_mat2(SP(0), 1, SQUARE(1), KM_TRANS, 0),
      CUBIC(1));
NAMED(CUBES, "Packed-AddMat2Vec",
      km_cu_sp_matrix_add_mat2_vec(SP(0), 1, SQUARE(1), KM_TRANS, V(2, N), 0), CUBIC(1));
NAMED(CUBES, "Packed-AddMat2Sp",
      km_cu_sp_matrix_add_mat2_sp(SP(0), 1, SQUARE(1), KM_NO_TRANS, SP(2), 0), CUBIC(3));
NAMED(CUBES, "Packed-AddSpMat",
      km_cu_matrix_add_sp_mat(SQUARE(0), 1, SP(1), SQUARE(2), KM_NO_TRANS, 0), CUBIC(2));
CASE(CUBES, matrix_add_mat_sp, (SQUARE(0), 1, SQUARE(1), KM_NO_TRANS, SP(2), 0), CUBIC(2));
CASE(CUBES, matrix_add_tp_mat, (SQUARE(0), 1, TP(1), KM_NO_TRANS, SQUARE(2), KM_NO_TRANS, 0),
     CUBIC(1));
CASE(CUBES, matrix_add_mat_tp, (SQUARE(0), 1, SQUARE(1), KM_NO_TRANS, TP(2), KM_NO_TRANS, 0),
     CUBIC(1));
CASE(CUBES, sp_matrix_add_tp2, (SP(0), 1, TP(1), KM_NO_TRANS, 0), CUBIC(1.0 / 3));
CASE(CUBES, sp_matrix_add_tp2_sp, (SP(0), 1, TP(1), KM_NO_TRANS, SP(2), 0), CUBIC(4.0 / 3));
