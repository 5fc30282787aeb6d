/* Rows of one line each, for the operations that the catalog cannot describe:
 *
 *   CASE(SQUARES, matrix_add_sp, (M(0, N, N), 0.5, SP(1)), TRAFFIC(2.5 * N * N));
 *
 * The arguments are the size class, the function's name without km_cu_, the call's arguments and
 * the fields of its Row. Operands are numbered, and each is allocated on first use. */
#ifndef KM_BIN_BENCH_CASES_H
#define KM_BIN_BENCH_CASES_H

#include "bin/bench/fixture.h"

typedef enum SizeClass {
  MATRICES, /* R x C */
  PRODUCTS, /* R x C, with inner dimension K */
  SQUARES,  /* N x N, for work that grows as N^2 */
  CUBES,    /* as N^3 */
  SPECTRA,  /* as N^3, by iteration */
  FACTORS,  /* as CUBES, and in the standard suite too */
} SizeClass;

typedef struct Case {
  SizeClass size_class;
  Row (*describe)(const Fixture *fixture);
  KmStatus (*run)(Fixture *fixture);
  struct Case *next;
} Case;

void register_case(Case *added);

#define R (fixture->shape.rows)
#define C (fixture->shape.cols)
#define K (fixture->shape.k)
#define N R

#define M(i, rows, cols) get_fixture_matrix(fixture, i, rows, cols)
#define SQUARE(i) M(i, N, N)
#define DEFINITE(i) get_fixture_definite(fixture, i)
#define V(i, dim) get_fixture_vector(fixture, i, dim)
#define INTS(i, dim, limit) get_fixture_array(fixture, i, dim, limit)
#define SP(i) get_fixture_sp(fixture, i, N)
#define TP(i) get_fixture_tp(fixture, i, N)
#define SPARSE(i) get_fixture_sparse(fixture, i)
#define COMPRESSED(i) get_fixture_compressed(fixture, i)

#define TRAFFIC(elements) .bytes = ((elements) * (double)km_dtype_size(fixture->bench->dtype))
#define CUBIC(times) .flops = (times) * (double)N * N * N, TRAFFIC(1.0 * N * N)
#define SYNCHRONIZES .returns_scalar = true

static inline KmStatus pass_status(KmStatus status) { return status; }
static inline KmStatus discard_value(double value) { return (void)value, KM_OK; }
#define STATUS_OF(call) _Generic((call), KmStatus: pass_status, default: discard_value)(call)

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own. */
#define DEFINE_CASE(line, name, size_class, call, ...)                                          \
  static Row describe_##line(const Fixture *fixture) { return (Row){name, R, C, __VA_ARGS__}; } \
  static KmStatus run_##line(Fixture *fixture) { return STATUS_OF(call); }                      \
  static Case case_##line = {size_class, describe_##line, run_##line};                          \
  [[gnu::constructor]] static void add_##line(void) { register_case(&case_##line); }            \
  static Case case_##line
#define CASE_AT(line, ...) DEFINE_CASE(line, __VA_ARGS__)
/* A row with a name of its own, and any call. */
#define NAMED(size_class, name, ...) CASE_AT(__LINE__, name, size_class, __VA_ARGS__)
#define CASE(size_class, function, arguments, ...) \
  NAMED(size_class, #function, km_cu_##function arguments, __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
