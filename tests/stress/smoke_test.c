#include "tests/stress/smoke_test.h"

#include <kmat/kernel.h>

/* `m` starts with random values and ends as the result. `copy` starts as a copy of it. */
typedef struct SmokeRun {
  bool is_cu;
  void *m, *copy;
  int64_t rows, cols, size;
  KmDtype dtype;
  KmStatus status;
} SmokeRun;

#define CALL_IF_OK(name, ...) \
  (v->status = v->status == KM_OK ? CALL_API(v->is_cu, name, __VA_ARGS__) : v->status)

static void run_row_softmax(SmokeRun *v) { CALL_IF_OK(matrix_softmax_per_row, v->m, v->m); }
static void run_mirror(SmokeRun *v) { CALL_IF_OK(matrix_add_mat, v->m, 2, v->m, KM_TRANS); }
static void run_transpose(SmokeRun *v) { CALL_IF_OK(matrix_transpose, v->m); }
static void run_fft(SmokeRun *v) { CALL_IF_OK(matrix_real_fft, v->m, v->m, true); }

static void run_sums(SmokeRun *v) {
  Object row = CALL_VIEW_API(v->is_cu, vector, matrix_row, v->m, 0);
  CALL_IF_OK(vector_add_row_sum_mat, as_argument(&row), 1, v->copy, 1);
  CALL_IF_OK(matrix_add, v->m, CALL_API(v->is_cu, matrix_max, v->copy));
}

static void run_transposed_sums(SmokeRun *v) {
  Object row = CALL_VIEW_API(v->is_cu, vector, matrix_row, v->m, 0);
  CALL_IF_OK(vector_add_diag_mat_mat, as_argument(&row), 1, v->copy, KM_NO_TRANS, v->copy,
             KM_NO_TRANS, 1);
  CALL_IF_OK(matrix_add, v->m,
             CALL_API(v->is_cu, matrix_trace_mat_mat, v->copy, v->copy, KM_NO_TRANS));
}

/* `size` is the number of queries. Attention has no float64 kernels. */
static void run_attention(SmokeRun *v) {
  if (v->dtype != KM_F32) return;
  Object dst = CALL_VIEW_API(v->is_cu, matrix, matrix_row_range, v->m, 0, v->size);
  Object q = CALL_VIEW_API(v->is_cu, matrix, matrix_row_range, v->copy, 0, v->size);
  CALL_IF_OK(matrix_compute_attention, as_argument(&dst), as_argument(&q), v->copy, v->copy,
             (void *)&(KmAttention){.head_count = 4});
}

static void run_long_product(SmokeRun *v) {
  CALL_IF_OK(matrix_resize, v->m, v->cols, v->cols, KM_UNDEFINED);
  CALL_IF_OK(matrix_add_mat_mat, v->m, 1, v->copy, KM_TRANS, v->copy, KM_NO_TRANS, 0);
}

KM_KERNEL(sum_elements, (KM_IN(real, x), KM_SUM(double, sum)), { sum = x; });

static void run_user_sum(SmokeRun *v) {
  double sum = 0;
  v->status = v->is_cu ? KM_CALL(sum_elements, (KmCuMatrix *)v->m, &sum)
                       : KM_CALL(sum_elements, (KmMatrix *)v->m, &sum);
  CALL_IF_OK(matrix_add, v->m, sum);
}

static void run_random(SmokeRun *v) {
  KmRng rng = km_rng(2);
  Object submatrix = CALL_VIEW_API(v->is_cu, matrix, matrix_col_range, v->m, 1, v->cols - 2);
  Object row = CALL_VIEW_API(v->is_cu, vector, matrix_row, v->copy, 0);
  CALL_IF_OK(matrix_set_randn, as_argument(&submatrix), &rng);
  CALL_IF_OK(matrix_add, v->m,
             (double)CALL_API(v->is_cu, vector_rand_categorical, as_argument(&row), &rng));
}

static void run_top_k(SmokeRun *v) {
  CALL_IF_OK(matrix_resize, v->m, v->rows, v->size, KM_UNDEFINED);
  CALL_IF_OK(matrix_top_k_per_row, v->m, nullptr, v->copy);
}

/* 0, 1, 2, ...: columns, or as pairs, ranges of one column. */
static void run_gather_cols(SmokeRun *v) {
  Object indexes = {0};
  CALL_IF_OK(array_resize, as_argument(&indexes), v->cols, KM_UNDEFINED);
  CALL_IF_OK(array_sequence, as_argument(&indexes), 0);
  CALL_IF_OK(matrix_add_cols, v->m, v->copy, as_argument(&indexes));
  CALL_IF_OK(matrix_resize, v->copy, v->rows, v->cols / 2, KM_UNDEFINED);
  CALL_IF_OK(matrix_sum_column_ranges, v->copy, v->m, as_argument(&indexes));
  CALL_IF_OK(matrix_swap, v->m, v->copy);
  CALL_API(v->is_cu, array_free, as_argument(&indexes));
}

static void run_blocks(SmokeRun *v) {
  CALL_IF_OK(matrix_resize, v->m, 2, v->size, KM_SET_ZERO);
  CALL_IF_OK(matrix_add_mat_blocks, v->m, 1, v->copy, KM_NO_TRANS);
}

static void run_scatter(SmokeRun *v) {
  Object indexes = {0};
  CALL_IF_OK(matrix_find_row_max_id, v->copy, as_argument(&indexes));
  CALL_IF_OK(matrix_add_to_rows, v->m, 1, v->copy, as_argument(&indexes));
  CALL_API(v->is_cu, array_free, as_argument(&indexes));
}

static void run_lstm(SmokeRun *v) {
  const int64_t cells = v->cols / 5;
  Object params = CALL_VIEW_API(v->is_cu, matrix, matrix_range, v->copy, 0, 3, 0, cells);
  Object deriv = CALL_VIEW_API(v->is_cu, matrix, matrix_col_range, v->copy, 0, 2 * cells);
  Object out[4] = {0};
  for (int i = 0; i < 4; i++) {
    out[i].matrix.dtype = i % 3 ? KM_F64 : v->dtype;
    CALL_IF_OK(matrix_resize, as_argument(&out[i]), i ? 5 : 3, cells, KM_SET_ZERO);
  }
  CALL_IF_OK(matrix_backprop_lstm_nonlinearity, v->m, v->copy, as_argument(&params),
             as_argument(&deriv), nullptr, nullptr, 0, as_argument(&out[0]), as_argument(&out[1]),
             as_argument(&out[2]), as_argument(&out[3]));
  CALL_IF_OK(matrix_swap, v->m, as_argument(&out[0]));
  for (int i = 0; i < 4; i++) CALL_API(v->is_cu, matrix_free, as_argument(&out[i]));
}

static void run_codec(SmokeRun *v) {
  Object c = {0};
  CALL_IF_OK(compressed_copy_from_mat, as_argument(&c), v->copy, KM_COMPRESS_SPEECH_FEATURE);
  CALL_IF_OK(compressed_copy_to_mat, as_argument(&c), v->m, KM_NO_TRANS);
  CALL_API(v->is_cu, compressed_free, as_argument(&c));
}

static void run_sparse(SmokeRun *v) {
  Object s = {.sparse.dtype = v->dtype};
  CALL_IF_OK(sparse_matrix_assign_mat, as_argument(&s), v->copy);
  CALL_IF_OK(matrix_resize, v->m, v->cols, v->cols, KM_UNDEFINED);
  CALL_IF_OK(matrix_add_smat_mat, v->m, 1, as_argument(&s), KM_TRANS, v->copy, 0);
  CALL_API(v->is_cu, sparse_matrix_free, as_argument(&s));
}

static void run_packed(SmokeRun *v) {
  Object s = {0}, row = CALL_VIEW_API(v->is_cu, vector, matrix_row, v->m, 0);
  s.packed.dtype = v->dtype;
  CALL_IF_OK(sp_matrix_resize, as_argument(&s), v->rows, KM_UNDEFINED);
  CALL_IF_OK(sp_matrix_copy_from_mat, as_argument(&s), v->copy, KM_TAKE_MEAN);
  CALL_IF_OK(matrix_copy_from_sp, v->m, as_argument(&s));
  CALL_IF_OK(vector_add_sp_vec, as_argument(&row), 1, as_argument(&s), as_argument(&row), 1);
  CALL_API(v->is_cu, sp_matrix_free, as_argument(&s));
}

static void run_invert(SmokeRun *v) {
  CALL_IF_OK(matrix_add_to_diag, v->copy, v->rows);
  CALL_IF_OK(matrix_sym_invert_pos_def, v->m, v->copy);
}

static void run_factor(SmokeRun *v) {
  Object s = {0}, vt = {0};
  s.vector.dtype = vt.matrix.dtype = v->dtype;
  CALL_IF_OK(vector_resize, as_argument(&s), v->rows, KM_UNDEFINED);
  CALL_IF_OK(matrix_resize, as_argument(&vt), v->rows, v->rows, KM_UNDEFINED);
  CALL_IF_OK(matrix_add_to_diag, v->copy, v->rows);
  CALL_IF_OK(matrix_solve, v->m, v->copy, KM_NO_TRANS, v->m);
  CALL_IF_OK(matrix_sym_eig, v->copy, as_argument(&s), as_argument(&vt));
  CALL_IF_OK(matrix_add_vec_to_rows, v->m, 1, as_argument(&s), 1);
  CALL_IF_OK(matrix_orthogonalize_rows, as_argument(&vt), v->copy);
  CALL_IF_OK(matrix_add_mat, v->m, 1, as_argument(&vt), KM_NO_TRANS);
  CALL_IF_OK(matrix_svd, v->copy, as_argument(&s), v->copy, as_argument(&vt));
  CALL_IF_OK(matrix_add_vec_to_cols, v->m, 1, as_argument(&s), 1);
  CALL_API(v->is_cu, vector_free, as_argument(&s));
  CALL_API(v->is_cu, matrix_free, as_argument(&vt));
}

static void run_layer(SmokeRun *v) {
  Object w = CALL_VIEW_API(v->is_cu, matrix, matrix_row_range, v->copy, 0, v->size);
  CALL_IF_OK(matrix_resize, v->m, v->rows, v->size, KM_UNDEFINED);
  CALL_IF_OK(matrix_affine, v->m, v->copy, as_argument(&w), nullptr);
}

#define SMOKE_CASE(name, ...) {#name, run_##name, __VA_ARGS__}
static const struct {
  const char *name;
  void (*run)(SmokeRun *);
  int64_t rows, cols, size;
} smoke_cases[] = {SMOKE_CASE(row_softmax, 9, 40),
                   SMOKE_CASE(row_softmax, 3, 2051),
                   SMOKE_CASE(row_softmax, 2, 70001),
                   SMOKE_CASE(mirror, 70, 70),
                   SMOKE_CASE(transpose, 70, 45),
                   SMOKE_CASE(fft, 5, 64),
                   SMOKE_CASE(row_softmax, 9000, 5),
                   SMOKE_CASE(transposed_sums, 150, 150),
                   SMOKE_CASE(long_product, 5000, 12),
                   SMOKE_CASE(user_sum, 300, 45),
                   SMOKE_CASE(sums, 37, 45),
                   SMOKE_CASE(sums, 5000, 12),
                   SMOKE_CASE(random, 9, 131),
                   SMOKE_CASE(top_k, 4300, 12, 3),
                   SMOKE_CASE(top_k, 3, 5000, 8),
                   SMOKE_CASE(top_k, 2, 3000, 100),
                   SMOKE_CASE(gather_cols, 540, 260),
                   SMOKE_CASE(blocks, 600, 12, 4),
                   SMOKE_CASE(scatter, 300, 9),
                   SMOKE_CASE(lstm, 150, 45),
                   SMOKE_CASE(codec, 70, 45),
                   SMOKE_CASE(sparse, 40, 9),
                   SMOKE_CASE(sparse, 1500, 5),
                   SMOKE_CASE(packed, 70, 70),
                   SMOKE_CASE(factor, 12, 12),
                   SMOKE_CASE(invert, 150, 150),
                   SMOKE_CASE(layer, 40, 128, 24),
                   SMOKE_CASE(layer, 1100, 512, 512),
                   SMOKE_CASE(attention, 400, 256, 1),
                   SMOKE_CASE(attention, 400, 256, 400),
                   SMOKE_CASE(attention, 300, 320, 300)};

int count_smoke_cases(void) { return COUNT_OF(smoke_cases); }

static KmStatus run_on_api(int case_index, const KmMatrix *input, bool is_cu, KmMatrix *result) {
  Object m = {0}, copy = {0};
  m.matrix.dtype = copy.matrix.dtype = input->dtype;
  SmokeRun *v = &(SmokeRun){
      is_cu, &m, &copy, input->rows, input->cols, smoke_cases[case_index].size, input->dtype};
  v->status = is_cu ? km_cu_matrix_assign_from_host(v->m, input, KM_NO_TRANS)
                    : km_matrix_assign(v->m, input, KM_NO_TRANS);
  CALL_IF_OK(matrix_assign, v->copy, v->m, KM_NO_TRANS);
  if (v->status == KM_OK) smoke_cases[case_index].run(v);
  if (km_error() != KM_OK) v->status = km_error();
  if (v->status == KM_OK) {
    v->status = is_cu ? km_cu_matrix_assign_to_host(v->m, result, KM_NO_TRANS)
                      : km_matrix_assign(result, v->m, KM_NO_TRANS);
  }
  CALL_API(is_cu, matrix_free, v->m);
  CALL_API(is_cu, matrix_free, v->copy);
  return v->status;
}

KmStatus run_smoke_case(int case_index, KmDtype dtype) {
  KmMatrix input = {.dtype = dtype}, expected = input, actual = input;
  KmRng rng = km_rng(case_index);
  KmStatus status = km_matrix_resize(&input, smoke_cases[case_index].rows,
                                     smoke_cases[case_index].cols, KM_UNDEFINED);
  km_matrix_set_rand_uniform(&input, &rng);
  if (status == KM_OK) status = run_on_api(case_index, &input, false, &expected);
  if (status == KM_OK) status = run_on_api(case_index, &input, true, &actual);
  ck_assert_msg(status != KM_OK || km_matrix_approx_equal(&expected, &actual, 1e-4) ||
                    km_error() == KM_ERR_MEMORY,
                "case %d, %s, differs from the host's in %s", case_index,
                smoke_cases[case_index].name, km_dtype_name(dtype));
  km_matrix_free(&input), km_matrix_free(&expected), km_matrix_free(&actual);
  return status;
}
