/* Arrays, single elements, and the sparse and compressed operations that no group times. */
#include "bin/bench/cases.h"

#define ELEMENT_COUNT ((double)R * C)
#define ARRAY(i) INTS(i, R *C, 0)

CASE(MATRICES, array_copy_from_array, (ARRAY(0), ARRAY(1)), .bytes = 8 * ELEMENT_COUNT);
CASE(MATRICES, array_set, (ARRAY(0), 3), .bytes = 4 * ELEMENT_COUNT);
CASE(MATRICES, array_set_zero, (ARRAY(0)), .bytes = 4 * ELEMENT_COUNT);
CASE(MATRICES, array_sequence, (ARRAY(0), 0), .bytes = 4 * ELEMENT_COUNT);
CASE(MATRICES, array_add, (ARRAY(0), 3), .bytes = 8 * ELEMENT_COUNT);
CASE(MATRICES, array_min, (ARRAY(0)), .bytes = 4 * ELEMENT_COUNT, SYNCHRONIZES);
CASE(MATRICES, array_max, (ARRAY(0)), .bytes = 4 * ELEMENT_COUNT, SYNCHRONIZES);
CASE(MATRICES, array_get, (ARRAY(0), 0), .bytes = 4, SYNCHRONIZES);
CASE(MATRICES, array_put, (ARRAY(0), 0, 3), .bytes = 4);

/* The matrix that owns operand 0, whose shape may change. */
static KmCuMatrix *get_owner(Fixture *fixture) {
  M(0, R, C);
  return &fixture->slots[0].matrix.storage;
}

/* Removes one row, then restores the shape. */
static KmStatus remove_and_regrow(Fixture *fixture) {
  KmCuMatrix *m = get_owner(fixture);
  km_cu_matrix_remove_row(m, R / 2);
  return km_cu_matrix_resize(m, R, C, KM_COPY_DATA);
}

CASE(MATRICES, matrix_get, (M(0, R, C), R - 1, 0), TRAFFIC(1), SYNCHRONIZES);
CASE(MATRICES, matrix_put, (M(0, R, C), R - 1, 0, 0.5), TRAFFIC(1));
CASE(MATRICES, matrix_assign, (get_owner(fixture), M(1, R, C), KM_NO_TRANS),
     TRAFFIC(2 * ELEMENT_COUNT));
CASE(MATRICES, matrix_transpose, (get_owner(fixture)), TRAFFIC(2 * ELEMENT_COUNT));
NAMED(SQUARES, "matrix_transpose-square", km_cu_matrix_transpose(SQUARE(0)),
      TRAFFIC(2 * ELEMENT_COUNT));
NAMED(MATRICES, "matrix_remove_row+resize", remove_and_regrow(fixture), TRAFFIC(2 * ELEMENT_COUNT),
      .repeat_count = 2);
CASE(SQUARES, matrix_compute_dct_matrix, (SQUARE(0)), TRAFFIC(ELEMENT_COUNT));

/* The traffic of `passes` passes over a sparse matrix, plus `extra_bytes`. */
#define ENTRY_COUNT (SPARSE_DENSITY * ELEMENT_COUNT)
#define VALUE_BYTES ((double)km_dtype_size(fixture->bench->dtype))
#define ENTRIES(passes, extra_bytes) \
  .bytes = ((passes) * (ENTRY_COUNT * (VALUE_BYTES + 4) + 4.0 * R) + (extra_bytes))
#define CACHE_LINE_TRAFFIC (ENTRY_COUNT * get_cache_line_bytes(fixture->bench))

static KmStatus append_twice(Fixture *fixture) {
  const KmCuSparseMatrix sources[] = {*SPARSE(1), *SPARSE(1)};
  return km_cu_sparse_matrix_append_rows(SPARSE(0), sources, COUNT_OF(sources));
}

static KmStatus convert_to_sparse(Fixture *fixture) {
  KmCuSparseMatrix *s = SPARSE(0);
  return km_cu_sparse_matrix_assign_mat(s, &fixture->slots[0].matrix.view);
}

NAMED(MATRICES, "sparse_matrix_assign_mat", convert_to_sparse(fixture),
      ENTRIES(1, ELEMENT_COUNT *VALUE_BYTES), SYNCHRONIZES);
NAMED(MATRICES, "sparse_matrix_append_rows", append_twice(fixture), ENTRIES(4, 0));
CASE(MATRICES, sparse_matrix_assign, (SPARSE(0), SPARSE(1), KM_NO_TRANS), ENTRIES(2, 0));
NAMED(MATRICES, "sparse_matrix_assign-T",
      km_cu_sparse_matrix_assign(SPARSE(0), SPARSE(1), KM_TRANS), ENTRIES(2, 4.0 * C));
CASE(MATRICES, sparse_matrix_select_rows, (SPARSE(0), INTS(1, R, R), SPARSE(2)), ENTRIES(2, 0),
     SYNCHRONIZES);
CASE(MATRICES, sparse_matrix_assign_indexes, (SPARSE(0), INTS(1, R, C), nullptr, C, KM_NO_TRANS),
     .bytes = (12 + VALUE_BYTES) * R, SYNCHRONIZES);
CASE(MATRICES, sparse_matrix_copy_to_mat, (SPARSE(0), M(1, R, C), KM_NO_TRANS),
     ENTRIES(1, ELEMENT_COUNT *VALUE_BYTES));
CASE(MATRICES, matrix_add_smat, (M(0, R, C), 0.5, SPARSE(1), KM_NO_TRANS),
     ENTRIES(1, 2 * CACHE_LINE_TRAFFIC));
CASE(MATRICES, matrix_trace_mat_smat, (M(0, R, C), SPARSE(1), KM_TRANS),
     ENTRIES(1, CACHE_LINE_TRAFFIC), SYNCHRONIZES);

#define DECODES(count) .bytes = ((count) * (1 + VALUE_BYTES))

CASE(MATRICES, compressed_copy_from_mat, (COMPRESSED(0), M(1, R, C), KM_COMPRESS_ONE_BYTE),
     .bytes = ELEMENT_COUNT * (1 + 2 * VALUE_BYTES), SYNCHRONIZES);
NAMED(MATRICES, "compressed_copy_to_mat-T",
      km_cu_compressed_copy_to_mat(COMPRESSED(0), M(1, C, R), KM_TRANS), DECODES(ELEMENT_COUNT));
CASE(MATRICES, compressed_copy_block_to_mat, (COMPRESSED(0), R / 2, 0, M(1, R - R / 2, C)),
     DECODES(ELEMENT_COUNT / 2));
CASE(MATRICES, compressed_copy_row_to_vec, (COMPRESSED(0), R / 2, V(1, C)), DECODES(C));
CASE(MATRICES, compressed_copy_col_to_vec, (COMPRESSED(0), C / 2, V(1, R)), DECODES(R));
CASE(MATRICES, compressed_extract, (COMPRESSED(0), COMPRESSED(1), R / 2, R - R / 2, 0, C, false),
     .bytes = ELEMENT_COUNT);
