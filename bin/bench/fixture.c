#include "bin/bench/fixture.h"

#include <math.h>
#include <stdlib.h>

#include "bin/catalog/catalog.h"

/* Returns true on the first use of the slot, when the caller must fill it. */
static bool initialize_slot(const Fixture *fixture, Slot *slot) {
  if (slot->is_allocated) return false;
  slot->vector.dtype = slot->sp.dtype = slot->tp.dtype = slot->sparse.dtype = fixture->bench->dtype;
  slot->is_allocated = true;
  return true;
}

static KmCuMatrix *make_random_matrix(Fixture *fixture, Slot *slot, int64_t rows, int64_t cols) {
  slot->matrix = make_bench_matrix(fixture->bench, rows, cols);
  km_cu_matrix_set_randn(&slot->matrix.view, &fixture->rng);
  return &slot->matrix.view;
}

/* A symmetric standard normal matrix has eigenvalues within about 2 sqrt(n) of 0, so the result's
 * lie between 0.5 and 1.5. */
static KmCuMatrix *make_definite(Fixture *fixture, Slot *slot, int64_t n) {
  KmCuMatrix *m = make_random_matrix(fixture, slot, n, n);
  km_cu_matrix_copy_lower_to_upper(m);
  km_cu_matrix_scale(m, 0.2 / sqrt((double)n + 4));
  km_cu_matrix_add_to_diag(m, 1);
  return m;
}

KmCuMatrix *get_fixture_matrix(Fixture *fixture, int slot, int64_t rows, int64_t cols) {
  Slot *s = &fixture->slots[slot];
  return initialize_slot(fixture, s) ? make_random_matrix(fixture, s, rows, cols) : &s->matrix.view;
}

KmCuMatrix *get_fixture_definite(Fixture *fixture, int slot) {
  Slot *s = &fixture->slots[slot];
  return initialize_slot(fixture, s) ? make_definite(fixture, s, fixture->shape.rows)
                                     : &s->matrix.view;
}

KmCuVector *get_fixture_vector(Fixture *fixture, int slot, int64_t dim) {
  Slot *s = &fixture->slots[slot];
  if (!initialize_slot(fixture, s)) return &s->vector;
  km_cu_vector_resize(&s->vector, dim, KM_UNDEFINED);
  km_cu_vector_set_randn(&s->vector, &fixture->rng);
  return &s->vector;
}

KmCuArray *get_fixture_array(Fixture *fixture, int slot, int64_t dim, int64_t limit) {
  Slot *s = &fixture->slots[slot];
  if (!initialize_slot(fixture, s)) return &s->array;
  if (limit == 0) {
    km_cu_array_resize(&s->array, dim, KM_SET_ZERO);
    return &s->array;
  }
  int32_t *indexes = calloc(dim, sizeof *indexes);
  const Operand index_operand = {.cols = dim, .values = INDEXES, .limit = limit};
  if (indexes) generate_indexes(&index_operand, &fixture->rng, indexes);
  km_cu_array_assign_values(&s->array, indexes, dim);
  free(indexes);
  return &s->array;
}

KmCuSpMatrix *get_fixture_sp(Fixture *fixture, int slot, int64_t rows) {
  Slot *s = &fixture->slots[slot];
  if (!initialize_slot(fixture, s)) return &s->sp;
  km_cu_sp_matrix_resize(&s->sp, rows, KM_UNDEFINED);
  km_cu_sp_matrix_copy_from_mat(&s->sp, make_definite(fixture, s, rows), KM_TAKE_LOWER);
  return &s->sp;
}

KmCuTpMatrix *get_fixture_tp(Fixture *fixture, int slot, int64_t rows) {
  Slot *s = &fixture->slots[slot];
  if (!initialize_slot(fixture, s)) return &s->tp;
  km_cu_tp_matrix_resize(&s->tp, rows, KM_UNDEFINED);
  km_cu_tp_matrix_copy_from_mat(&s->tp, make_definite(fixture, s, rows), KM_NO_TRANS);
  return &s->tp;
}

KmCuSparseMatrix *get_fixture_sparse(Fixture *fixture, int slot) {
  Slot *s = &fixture->slots[slot];
  if (!initialize_slot(fixture, s)) return &s->sparse;
  s->matrix = make_bench_matrix(fixture->bench, fixture->shape.rows, fixture->shape.cols);
  km_cu_matrix_set(&s->matrix.view, SPARSE_DENSITY);
  km_cu_matrix_binarize_probs(&s->matrix.view, &s->matrix.view, &fixture->rng);
  km_cu_sparse_matrix_assign_mat(&s->sparse, &s->matrix.view);
  return &s->sparse;
}

KmCuCompressedMatrix *get_fixture_compressed(Fixture *fixture, int slot) {
  Slot *s = &fixture->slots[slot];
  if (!initialize_slot(fixture, s)) return &s->codes;
  km_cu_compressed_copy_from_mat(
      &s->codes, make_random_matrix(fixture, s, fixture->shape.rows, fixture->shape.cols),
      KM_COMPRESS_ONE_BYTE);
  return &s->codes;
}

void free_fixture(Fixture *fixture) {
  for (Slot *s = fixture->slots; s < fixture->slots + FIXTURE_SLOT_COUNT; s++) {
    km_cu_matrix_free(&s->matrix.storage);
    km_cu_vector_free(&s->vector);
    km_cu_array_free(&s->array);
    km_cu_sp_matrix_free(&s->sp);
    km_cu_tp_matrix_free(&s->tp);
    km_cu_sparse_matrix_free(&s->sparse);
    km_cu_compressed_free(&s->codes);
  }
}
