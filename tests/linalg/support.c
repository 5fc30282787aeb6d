#include "tests/linalg/support.h"

constexpr int MAX_OPERANDS = 2048;

static struct {
  Reference ref;
  KmCuMatrix storage, view;
  KmCuVector vector;
  KmCuSpMatrix sp;
  KmCuTpMatrix tp;
} operands[MAX_OPERANDS];
static int operand_count;
static KmRng rng;
KmDtype dtype;

void begin_test(int loop_index) {
  dtype = loop_index % 2 ? KM_F64 : KM_F32;
  rng = km_rng((uint64_t)loop_index + 1);
}

double get_epsilon(void) { return dtype == KM_F32 ? (double)FLT_EPSILON : DBL_EPSILON; }

double get_tolerance(int64_t n) { return (20 + 4 * sqrt((double)n)) * get_epsilon(); }

void free_operands(void) {
  for (; operand_count > 0; operand_count--) {
    km_matrix_free(&operands[operand_count - 1].ref);
    km_cu_matrix_free(&operands[operand_count - 1].storage);
    km_cu_vector_free(&operands[operand_count - 1].vector);
    km_cu_sp_matrix_free(&operands[operand_count - 1].sp);
    km_cu_tp_matrix_free(&operands[operand_count - 1].tp);
  }
}

static int allocate_slot(void) {
  ck_assert_int_lt(operand_count, MAX_OPERANDS);
  operands[operand_count].ref.dtype = KM_F64;
  operands[operand_count].storage.dtype = operands[operand_count].vector.dtype = dtype;
  operands[operand_count].sp.dtype = operands[operand_count].tp.dtype = dtype;
  return operand_count++;
}

/* Iterates over the rows r and columns c of m. */
#define FOR_EACH_ELEMENT(m)              \
  for (int64_t r = 0; r < (m).rows; r++) \
    for (int64_t c = 0; c < (m).cols; c++)

Reference make_zeros(int64_t rows, int64_t cols) {
  Reference *m = &operands[allocate_slot()].ref;
  ck_ok(km_matrix_resize(m, rows, cols, KM_SET_ZERO));
  return *m;
}

Reference make_from_values(int64_t rows, int64_t cols, const double *values) {
  const Reference m = make_zeros(rows, cols);
  FOR_EACH_ELEMENT(m) AT(m, r, c) = values[r * cols + c];
  return m;
}

Reference make_nans(int64_t rows, int64_t cols) {
  const Reference m = make_zeros(rows, cols);
  FOR_EACH_ELEMENT(m) AT(m, r, c) = NAN;
  return m;
}

static Reference round_to_dtype(Reference m) {
  FOR_EACH_ELEMENT(m) AT(m, r, c) = dtype == KM_F32 ? (double)(float)AT(m, r, c) : AT(m, r, c);
  return m;
}

static Reference mirror_lower(Reference m) {
  FOR_EACH_ELEMENT(m) AT(m, r, c) = c > r ? AT(m, c, r) : AT(m, r, c);
  return m;
}

Reference make_random(int64_t rows, int64_t cols) {
  Reference m = make_zeros(rows, cols);
  ck_ok(km_matrix_set_randn(&m, &rng));
  return round_to_dtype(m);
}

Reference make_random_symmetric(int64_t n) { return mirror_lower(make_random(n, n)); }

/* A product of a few random reflections. */
static Reference make_rotation(int64_t n) {
  Reference q = make_identity(n);
  for (int i = 0; i < 4 && n > 0; i++) {
    const Reference v = make_random(1, n);
    q = add_scaled(1, q, -2 / pow(compute_norm(v), 2),
                   multiply_matrices(multiply_matrices(q, transpose_matrix(v)), v));
  }
  return q;
}

static Reference make_spectrum(int64_t rows, int64_t cols, double cond) {
  const Reference s = make_zeros(rows, cols);
  const double max_index = fmax(1, fmin((double)rows, (double)cols) - 1);
  FOR_EACH_ELEMENT(s) AT(s, r, c) = r == c ? pow(cond, -(double)r / max_index) : 0;
  return s;
}

Reference make_conditioned(int64_t rows, int64_t cols, double cond) {
  const Reference left = make_rotation(rows), right = make_rotation(cols);
  return round_to_dtype(
      multiply_matrices(multiply_matrices(left, make_spectrum(rows, cols, cond)), right));
}

Reference make_positive_definite(int64_t n, double cond) {
  return round_to_dtype(
      mirror_lower(compute_congruence(make_rotation(n), make_spectrum(n, n, cond))));
}

Reference make_identity(int64_t n) { return make_spectrum(n, n, 1); }

Reference make_diagonal(Reference v) {
  const Reference m = make_zeros(v.cols, v.cols);
  FOR_EACH_ELEMENT(v) AT(m, c, c) = AT(v, r, c);
  return m;
}

Reference transpose_matrix(Reference a) {
  const Reference m = make_zeros(a.cols, a.rows);
  FOR_EACH_ELEMENT(m) AT(m, r, c) = AT(a, c, r);
  return m;
}

Reference apply_trans(Reference a, KmTrans trans) { return trans ? transpose_matrix(a) : a; }

Reference extract_lower(Reference a) {
  const Reference m = make_zeros(a.rows, a.cols);
  FOR_EACH_ELEMENT(m) AT(m, r, c) = c <= r ? AT(a, r, c) : 0;
  return m;
}

Reference multiply_matrices(Reference a, Reference b) {
  ck_assert_int_eq(a.cols, b.rows);
  const Reference m = make_zeros(a.rows, b.cols);
  FOR_EACH_ELEMENT(a) {
    const double weight = AT(a, r, c);
    for (int64_t j = 0; j < b.cols; j++) AT(m, r, j) += weight * AT(b, c, j);
  }
  return m;
}

Reference add_scaled(double alpha, Reference a, double beta, Reference b) {
  ck_assert(a.rows == b.rows && a.cols == b.cols);
  const Reference m = make_zeros(a.rows, a.cols);
  FOR_EACH_ELEMENT(m) AT(m, r, c) = alpha * AT(a, r, c) + beta * AT(b, r, c);
  return m;
}

Reference compute_congruence(Reference a, Reference b) {
  return multiply_matrices(multiply_matrices(a, b), transpose_matrix(a));
}

double compute_norm(Reference a) {
  long double squares = 0;
  FOR_EACH_ELEMENT(a) squares += (long double)AT(a, r, c) * AT(a, r, c);
  return (double)sqrtl(squares);
}

double compute_distance(Reference a, Reference b) { return compute_norm(add_scaled(1, a, -1, b)); }

KmCuMatrix *upload_matrix(Reference a) {
  const int i = allocate_slot();
  ck_ok(km_cu_matrix_resize(&operands[i].storage, a.rows, a.cols + 3, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set(&operands[i].storage, NAN));
  operands[i].view = km_cu_matrix_col_range(&operands[i].storage, 1, a.cols);
  ck_ok(km_cu_matrix_copy_from_host(&operands[i].view, &a, KM_NO_TRANS));
  return &operands[i].view;
}

KmCuVector *upload_vector(Reference v) {
  KmCuVector *result = &operands[allocate_slot()].vector;
  ck_ok(km_cu_vector_assign_from_host(result, KM_REF(km_matrix_as_vector(&v))));
  return result;
}

static void pack_lower(KmCuVector values, Reference a) {
  const Reference row = make_zeros(1, values.dim);
  FOR_EACH_ELEMENT(a) {
    if (c <= r) AT(row, 0, r * (r + 1) / 2 + c) = AT(a, r, c);
  }
  ck_ok(km_cu_vector_copy_from_host(&values, KM_REF(km_matrix_as_vector(&row))));
}

KmCuSpMatrix *upload_sp(Reference a) {
  KmCuSpMatrix *result = &operands[allocate_slot()].sp;
  ck_ok(km_cu_sp_matrix_resize(result, a.rows, KM_UNDEFINED));
  pack_lower(km_cu_sp_matrix_as_vector(result), a);
  return result;
}

KmCuTpMatrix *upload_tp(Reference a) {
  KmCuTpMatrix *result = &operands[allocate_slot()].tp;
  ck_ok(km_cu_tp_matrix_resize(result, a.rows, KM_UNDEFINED));
  pack_lower(km_cu_tp_matrix_as_vector(result), a);
  return result;
}

Reference download_matrix(const KmCuMatrix *m) {
  Reference a = make_zeros(m->rows, m->cols);
  ck_ok(km_cu_matrix_copy_to_host(m, &a, KM_NO_TRANS));
  return a;
}

Reference download_vector(const KmCuVector *v) {
  return download_matrix(KM_REF(km_cu_vector_as_matrix(v, 1, v->dim)));
}

static Reference unpack_lower(KmCuVector values, int64_t n) {
  const Reference row = download_vector(&values), a = make_zeros(n, n);
  FOR_EACH_ELEMENT(a) AT(a, r, c) = c <= r ? AT(row, 0, r * (r + 1) / 2 + c) : 0;
  return a;
}

Reference download_sp(const KmCuSpMatrix *m) {
  return mirror_lower(unpack_lower(km_cu_sp_matrix_as_vector(m), m->rows));
}

Reference download_tp(const KmCuTpMatrix *m) {
  return unpack_lower(km_cu_tp_matrix_as_vector(m), m->rows);
}
