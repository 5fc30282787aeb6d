/* The numbered operands of one benchmark row. Each is allocated on first use and then reused. */
#ifndef KM_BIN_BENCH_FIXTURE_H
#define KM_BIN_BENCH_FIXTURE_H

#include "bin/bench/row.h"

constexpr int FIXTURE_SLOT_COUNT = 4;

typedef struct Slot {
  bool is_allocated;
  BenchMatrix matrix;
  KmCuVector vector;
  KmCuArray array;
  KmCuSpMatrix sp;
  KmCuTpMatrix tp;
  KmCuSparseMatrix sparse;
  KmCuCompressedMatrix codes;
} Slot;

/* The caller sets `bench`, `shape` and `rng`, and zeroes `slots`. */
typedef struct Fixture {
  const Bench *bench;
  Shape shape;
  KmRng rng;
  Slot slots[FIXTURE_SLOT_COUNT];
} Fixture;

/* These have standard normal elements. */
KmCuMatrix *get_fixture_matrix(Fixture *fixture, int slot, int64_t rows, int64_t cols);
KmCuVector *get_fixture_vector(Fixture *fixture, int slot, int64_t dim);
/* Indexes below `limit`, or zeros if that is 0. */
KmCuArray *get_fixture_array(Fixture *fixture, int slot, int64_t dim, int64_t limit);
/* Well conditioned; the symmetric ones are positive definite. */
KmCuMatrix *get_fixture_definite(Fixture *fixture, int slot);
KmCuSpMatrix *get_fixture_sp(Fixture *fixture, int slot, int64_t rows);
KmCuTpMatrix *get_fixture_tp(Fixture *fixture, int slot, int64_t rows);
/* These have the fixture's shape. SPARSE_DENSITY is the expected fraction of stored elements. */
#define SPARSE_DENSITY 0.02
KmCuSparseMatrix *get_fixture_sparse(Fixture *fixture, int slot);
KmCuCompressedMatrix *get_fixture_compressed(Fixture *fixture, int slot);
void free_fixture(Fixture *fixture);

#endif
