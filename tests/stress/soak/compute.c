/* The soak steps that write to a view. If its calls succeed, each step stores the expected contents
 * of dst in `expected`, which starts as a copy of dst. */
#include <kmat/kernel.h>
#include <math.h>
#include <stdlib.h>

#include "tests/stress/soak/model.h"

static ModelMatrix draw_like(Worker *w, const ModelMatrix *dst) {
  return draw_input(w, dst, KM_NO_TRANS, dst->rows, dst->cols);
}

/* Keeps the model's own product cheap. */
static int64_t draw_inner_dimension(Worker *w, const ModelMatrix *dst) {
  return draw_size(w, dst->rows * dst->cols > 5000 ? 20 : MAX_DIMENSION);
}

static void add_product(ModelMatrix *expected, const ModelMatrix *a, KmTrans trans_a,
                        const ModelMatrix *b, KmTrans trans_b, double beta) {
  EACH_ELEMENT(expected) {
    double sum = beta * *get_reference(expected, r, c);
    for (int64_t k = 0; k < (trans_a ? a->rows : a->cols); k++)
      sum += get_op_element(a, trans_a, r, k) * get_op_element(b, trans_b, k, c);
    *get_reference(expected, r, c) = sum;
  }
}

static void run_add_mat(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  const KmTrans trans = draw_below(w, 2);
  ModelMatrix a = draw_input(w, &dst, trans, dst.rows, dst.cols);
  if (!SUCCEEDS(w, CALL_API(w->is_cu, matrix_add_mat, ARGUMENT(dst), -1, ARGUMENT(a), trans)))
    return;
  EACH_ELEMENT(expected) * get_reference(expected, r, c) -= get_op_element(&a, trans, r, c);
}

static void run_mul_elements(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  ModelMatrix a = draw_like(w, &dst), b = draw_like(w, &dst);
  if (!SUCCEEDS(w, CALL_API(w->is_cu, matrix_add_mat_mat_elements, ARGUMENT(dst), 1, ARGUMENT(a),
                            ARGUMENT(b), 1)))
    return;
  EACH_ELEMENT(expected) * get_reference(expected, r, c) +=
      *get_reference(&a, r, c) * *get_reference(&b, r, c);
}

KM_KERNEL(subtract, (KM_INOUT(real, y), KM_IN(real, x)), { y -= x; });

static void run_user_kernel(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  ModelMatrix a = draw_like(w, &dst);
  if (!SUCCEEDS(w, w->is_cu ? KM_CALL(subtract, &dst.object.cu_matrix, &a.object.cu_matrix)
                            : KM_CALL(subtract, &dst.object.matrix, &a.object.matrix)))
    return;
  EACH_ELEMENT(expected) * get_reference(expected, r, c) -= *get_reference(&a, r, c);
}

static void run_floor_count(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  ModelMatrix a = draw_like(w, &dst);
  begin_injection(w);
  int64_t count = CALL_API(w->is_cu, matrix_floor_count, ARGUMENT(dst), ARGUMENT(a), -1);
  if (!end_injection(w, KM_OK)) return;
  EACH_ELEMENT(expected) {
    *get_reference(expected, r, c) = fmax(*get_reference(&a, r, c), -1);
    count -= *get_reference(&a, r, c) < -1;
  }
  if (count) report_failure(w, "the count is wrong");
}

static void run_sum(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  begin_injection(w);
  double total = CALL_API(w->is_cu, matrix_sum, ARGUMENT(dst));
  if (!end_injection(w, KM_OK)) return;
  EACH_ELEMENT(expected) total -= *get_reference(expected, r, c);
  if (total != 0) report_failure(w, "the sum is off by %g", total);
}

static void run_axis_sum(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  if (!dst.rows) return;
  const KmTrans trans = draw_below(w, 2);
  const int64_t slice_count = draw_size(w, MAX_DIMENSION);
  const ModelMatrix top = make_view(&dst, 0, 1, 0, dst.cols);
  ModelMatrix a = draw_input(w, &top, trans, slice_count, dst.cols);
  Object row = CALL_VIEW_API(w->is_cu, vector, matrix_row, ARGUMENT(dst), 0);
  if (!SUCCEEDS(
          w,
          trans ? CALL_API(w->is_cu, vector_add_col_sum_mat, as_argument(&row), 1, ARGUMENT(a), 1)
                : CALL_API(w->is_cu, vector_add_row_sum_mat, as_argument(&row), 1, ARGUMENT(a), 1)))
    return;
  for (int64_t r = 0; r < slice_count; r++) {
    for (int64_t c = 0; c < dst.cols; c++)
      *get_reference(expected, 0, c) += get_op_element(&a, trans, r, c);
  }
}

static void run_product(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  const KmTrans trans_a = draw_below(w, 2), trans_b = draw_below(w, 2);
  const int64_t inner_dimension = draw_inner_dimension(w, &dst), beta = draw_below(w, 2),
                variant = draw_below(w, 3);
  ModelMatrix a = draw_input(w, &dst, trans_a, dst.rows, inner_dimension);
  ModelMatrix b = draw_input(w, &dst, trans_b, inner_dimension, dst.cols);
  KmStatus status = KM_OK;
  begin_injection(w);
  if (!trans_a && trans_b && !beta) {
    CALL_IF_OK(matrix_affine, ARGUMENT(dst), ARGUMENT(a), ARGUMENT(b), nullptr);
  } else if (variant == 0) {
    CALL_IF_OK(matrix_add_mat_mat_batched, ARGUMENT(dst), 1, ARGUMENT(a), trans_a, ARGUMENT(b),
               trans_b, beta, 1);
  } else {
    CALL_IF_OK(matrix_add_mat_mat, ARGUMENT(dst), 1, ARGUMENT(a), trans_a, ARGUMENT(b), trans_b,
               beta);
  }
  if (end_injection(w, status)) add_product(expected, &a, trans_a, &b, trans_b, beta);
}

static void run_sparse_product(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  const KmTrans trans = draw_below(w, 2);
  const int64_t inner_dimension = draw_inner_dimension(w, &dst);
  ModelMatrix a = draw_input(w, &dst, trans, dst.rows, inner_dimension);
  ModelMatrix b = draw_input(w, &dst, KM_NO_TRANS, inner_dimension, dst.cols);
  Object s = {.sparse.dtype = dst.dtype};
  KmStatus status = KM_OK;
  begin_injection(w);
  CALL_IF_OK(sparse_matrix_assign_mat, as_argument(&s), ARGUMENT(a));
  CALL_IF_OK(matrix_add_smat_mat, ARGUMENT(dst), 1, as_argument(&s), trans, ARGUMENT(b), 1);
  CALL_API(w->is_cu, sparse_matrix_free, as_argument(&s));
  if (end_injection(w, status)) add_product(expected, &a, trans, &b, KM_NO_TRANS, 1);
}

static void run_packed_product(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  const int64_t n = dst.rows < dst.cols ? dst.rows : dst.cols;
  ModelMatrix square = make_view(&dst, 0, n, 0, n), corner = *expected;
  corner.rows = corner.cols = n;
  ModelMatrix a = draw_input(w, &square, KM_NO_TRANS, n, draw_inner_dimension(w, &square));
  Object s = {0};
  s.packed.dtype = dst.dtype;
  KmStatus status = KM_OK;
  begin_injection(w);
  CALL_IF_OK(sp_matrix_resize, as_argument(&s), n, KM_UNDEFINED);
  CALL_IF_OK(sp_matrix_add_mat2, as_argument(&s), 1, ARGUMENT(a), KM_NO_TRANS, 0);
  CALL_IF_OK(matrix_add_sp, ARGUMENT(square), 1, as_argument(&s));
  CALL_API(w->is_cu, sp_matrix_free, as_argument(&s));
  if (end_injection(w, status)) add_product(&corner, &a, KM_NO_TRANS, &a, KM_TRANS, 1);
}

/* Gathers rows into dst, or scatters them, with repeats. */
static void run_add_rows(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  const bool scatter = draw_below(w, 2);
  ModelMatrix a = draw_input(w, &dst, KM_NO_TRANS, draw_size(w, MAX_DIMENSION), dst.cols);
  const int64_t count = scatter ? a.rows : dst.rows, limit = scatter ? dst.rows : a.rows;
  int32_t list[MAX_DIMENSION];
  for (int i = 0; i < count; i++) list[i] = draw_below(w, limit + 1) - 1;
  Object indexes = {0};
  KmStatus status = KM_OK;
  begin_injection(w);
  CALL_IF_OK(array_assign_values, as_argument(&indexes), list, count);
  if (scatter) CALL_IF_OK(matrix_add_to_rows, ARGUMENT(dst), 1, ARGUMENT(a), as_argument(&indexes));
  if (!scatter) CALL_IF_OK(matrix_add_rows, ARGUMENT(dst), 1, ARGUMENT(a), as_argument(&indexes));
  CALL_API(w->is_cu, array_free, as_argument(&indexes));
  if (!end_injection(w, status)) return;
  for (int i = 0; i < count; i++) {
    for (int64_t c = 0; list[i] >= 0 && c < dst.cols; c++)
      *get_reference(expected, scatter ? list[i] : i, c) +=
          *get_reference(&a, scatter ? i : list[i], c);
  }
}

void run_compute_step(Worker *w) {
  static const struct {
    const char *name;
    void (*run)(Worker *, ModelMatrix, ModelMatrix *);
  } steps[] = {STEP(add_mat),        STEP(mul_elements), STEP(floor_count), STEP(sum),
               STEP(axis_sum),       STEP(product),      STEP(product),     STEP(sparse_product),
               STEP(packed_product), STEP(add_rows),     STEP(user_kernel), STEP(round_trip),
               STEP(round_trip),     STEP(round_trip),   STEP(round_trip),  STEP(round_trip)};
  const int i = draw_below(w, COUNT_OF(steps));
  w->step = steps[i].name;
  ModelMatrix parent, dst = draw_output(w, &parent);
  ModelMatrix expected = make_model_matrix(dst.is_cu, dst.dtype, dst.rows, dst.cols);
  EACH_ELEMENT(&dst) * get_reference(&expected, r, c) = *get_reference(&dst, r, c);
  steps[i].run(w, dst, &expected);
  bool exceeds_limit = false;
  EACH_ELEMENT(&dst) {
    *get_reference(&dst, r, c) = *get_reference(&expected, r, c);
    exceeds_limit |= fabs(*get_reference(&dst, r, c)) > MAX_MAGNITUDE;
  }
  free(expected.reference);
  /* Verification synchronises, which would hide ordering bugs if it ran after every step. */
  if (exceeds_limit || draw_below(w, 4) == 0) verify_matrix(w, &parent);
}
