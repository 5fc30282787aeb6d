/* How to write a row:
 *
 *   ROW(matrix_add_mat, (X0, P0, X1, T1), ({0.5, 0}, {0.5, 1}), UPDATE(SAME), IN(OP(1, R, C)));
 *
 * That is the function's name, its arguments, the settings of its scalars that the tests cover
 * (the benchmark times the first), then its operands and any other fields of its Plan. */
#ifndef KM_BIN_CATALOG_NOTATION_H
#define KM_BIN_CATALOG_NOTATION_H

#include <math.h>

#include "bin/catalog/catalog.h"

/* The operands, and the scalars as numbers and as transposes. */
#define X0 (call->operand[0])
#define X1 (call->operand[1])
#define X2 (call->operand[2])
#define X3 (call->operand[3])
#define X4 (call->operand[4])
#define P0 (call->setting.p[0])
#define P1 (call->setting.p[1])
#define P2 (call->setting.p[2])
#define P3 (call->setting.p[3])
#define T0 ((KmTrans)P0)
#define T1 ((KmTrans)P1)
#define T2 ((KmTrans)P2)
#define NO_SCALARS ({0})

/* The call's nominal size, and dimensions derived from it. */
#define R (call->size.rows)
#define C (call->size.cols)
#define ELEMENTS (R * C)
#define DIAGONAL (R < C ? R : C)
#define SIDE ((int64_t)sqrt((double)ELEMENTS))
/* How many groups of g cover the columns, and how many columns they have. */
#define GROUPS(g) ((C + (int64_t)(g) - 1) / (int64_t)(g))
#define GROUPED(g) (GROUPS(g) * (int64_t)(g))

/* Shapes. SAME is R x C, or as many elements in the vector variant of a DENSE row. */
#define MAT(r, c) .rows = (r), .cols = (c)
#define VEC(dim) .kind = KIND_VECTOR, MAT(1, dim)
#define FLAT VEC(ELEMENTS)
#define INTS(dim) .kind = KIND_ARRAY, MAT(1, dim)
#define SAME .kind = dense, MAT(dense == KIND_VECTOR ? 1 : R, dense == KIND_VECTOR ? ELEMENTS : C)
#define SQUARE MAT(SIDE, SIDE)
/* A matrix that is r x c once scalar number `i` has been applied to it as a transpose. */
#define OP(i, r, c) \
  .trans = (i) + 1, MAT(call->setting.p[i] ? (c) : (r), call->setting.p[i] ? (r) : (c))

/* Operands: a shape, then any other fields. SOURCE may be the first operand itself. */
#define IN(...) ((Operand){ROLE_READ, __VA_ARGS__})
#define SOURCE(...) IN(__VA_ARGS__, .in_place = true)
#define OUT(...) ((Operand){ROLE_WRITE, __VA_ARGS__})
#define UPDATE(...) ((Operand){ROLE_UPDATE, __VA_ARGS__})
#define SCALED(beta, ...) ((Operand){(beta) == 0 ? ROLE_WRITE : ROLE_UPDATE, __VA_ARGS__})
#define STRIDED(count) .accessed_count = (count), .is_strided = true
#define MIXED .mixed = true
#define DISTRIBUTION(kind) .values = (kind)

void register_operation(const Operation *operation);

#define RESULT_OF(expression) \
  _Generic((expression),      \
      double: RESULT_REAL,    \
      int64_t: RESULT_COUNT,  \
      bool: RESULT_TRUTH,     \
      default: RESULT_STATUS)
#define UNWRAP(...) __VA_ARGS__

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` and `settings` bring their own. */
#define DEFINE_ROW(name, formula, kind, arguments, settings, ...)                                 \
  static double host_##name(Call *call) { return km_##name arguments; }                           \
  static double cu_##name(Call *call) { return km_cu_##name arguments; }                          \
  static Plan plan_##name(Call *call) {                                                           \
    [[maybe_unused]] const Kind dense = kind;                                                     \
    return (Plan){__VA_ARGS__, .result = RESULT_OF(km_##name arguments)};                         \
  }                                                                                               \
  static const Setting settings_##name[] = {UNWRAP settings};                                     \
  static const Operation row_##name;                                                              \
  [[gnu::constructor]] static void add_##name(void) { register_operation(&row_##name); }          \
  static const Operation row_##name = {#name,           formula,                                  \
                                       settings_##name, sizeof settings_##name / sizeof(Setting), \
                                       plan_##name,     {host_##name, cu_##name}}
/* NOLINTEND(bugprone-macro-parentheses) */

#define ROW(name, ...) DEFINE_ROW(name, #name, KIND_MATRIX, __VA_ARGS__)
/* An operation that has a matrix variant and a vector variant. */
#define DENSE(name, ...)                                      \
  DEFINE_ROW(matrix_##name, #name, KIND_MATRIX, __VA_ARGS__); \
  DEFINE_ROW(vector_##name, #name, KIND_VECTOR, __VA_ARGS__)
/* dst = f(src). */
#define UNARY(name, kind) \
  DENSE(name, (X0, X1), NO_SCALARS, OUT(SAME), SOURCE(SAME, DISTRIBUTION(kind)))

#endif
