/* The soak step dst = a, through a round trip that reproduces its input to within 0.5. */
#include <dlpack/dlpack.h>
#include <unistd.h>

#include "tests/stress/heap.h"
#include "tests/stress/soak/model.h"

static KmStatus run_codec_round_trip(Worker *w, void *copy, const ModelMatrix *shape) {
  (void)shape;
  Object codes = {0};
  KmStatus status = KM_OK;
  CALL_IF_OK(compressed_copy_from_mat, as_argument(&codes), copy, KM_COMPRESS_TWO_BYTE);
  CALL_IF_OK(matrix_set_zero, copy);
  CALL_IF_OK(compressed_copy_to_mat, as_argument(&codes), copy, KM_NO_TRANS);
  CALL_API(w->is_cu, compressed_free, as_argument(&codes));
  return status;
}

/* Few sizes, since a GPU plans for each. */
static KmStatus run_fft_round_trip(Worker *w, void *copy, const ModelMatrix *shape) {
  const int64_t n = shape->cols >= 30 ? 30 : shape->cols >= 8 ? 8 : 0;
  Object submatrix = CALL_VIEW_API(w->is_cu, matrix, matrix_range, copy, 0, 1, 0, n);
  KmStatus status = KM_OK;
  if (!n) return status;
  enable_allocation_counting(false); /* the CPU keeps some plans */
  CALL_IF_OK(matrix_real_fft, as_argument(&submatrix), as_argument(&submatrix), true);
  CALL_IF_OK(matrix_real_fft, as_argument(&submatrix), as_argument(&submatrix), false);
  enable_allocation_counting(true);
  return CALL_IF_OK(matrix_scale, as_argument(&submatrix), 1.0 / n);
}

/* The inverse of I + J is I - J / (n + 1), for J of all ones. */
static KmStatus run_solve_round_trip(Worker *w, void *copy, const ModelMatrix *shape) {
  const int64_t n = shape->rows < 40 ? shape->rows : 40;
  Object submatrix = CALL_VIEW_API(w->is_cu, matrix, matrix_row_range, copy, 0, n), a = {0};
  a.matrix.dtype = shape->dtype;
  KmStatus status = KM_OK;
  CALL_IF_OK(matrix_resize, as_argument(&a), n, n, KM_UNDEFINED);
  CALL_IF_OK(matrix_set, as_argument(&a), 1);
  CALL_IF_OK(matrix_add_to_diag, as_argument(&a), 1);
  CALL_IF_OK(matrix_solve, as_argument(&submatrix), as_argument(&a), KM_NO_TRANS,
             as_argument(&submatrix));
  CALL_IF_OK(matrix_sym_invert_pos_def, as_argument(&a), as_argument(&a));
  CALL_IF_OK(matrix_solve, as_argument(&submatrix), as_argument(&a), KM_TRANS,
             as_argument(&submatrix));
  CALL_API(w->is_cu, matrix_free, as_argument(&a));
  return status;
}

static KmStatus run_file_round_trip(Worker *w, void *copy, const ModelMatrix *shape) {
  (void)shape;
  char name[80];
  snprintf(name, sizeof name, "soak-%d-%d.%s", getpid(), w->number,
           draw_below(w, 2) ? "mat" : "npy");
  KmStatus status = KM_OK;
  CALL_IF_OK(matrix_save, copy, name);
  CALL_IF_OK(matrix_set_zero, copy);
  CALL_IF_OK(matrix_load, copy, name);
  remove(name);
  return status;
}

typedef struct Doubling {
  KmCuMatrix total, temporary;
} Doubling;

static void double_total(void *user) {
  Doubling *d = user;
  km_cu_matrix_assign(&d->temporary, &d->total, KM_TRANS);
  km_cu_matrix_add_mat(&d->total, 1, &d->temporary, KM_TRANS);
  km_cu_matrix_free(&d->temporary);
}

static KmStatus run_graph_round_trip(Worker *w, void *copy, const ModelMatrix *shape) {
  if (!w->is_cu) return KM_OK;
  Doubling doubling = {((Object *)copy)->cu_matrix, {.dtype = shape->dtype}};
  KmGraph graph = {0};
  KmStatus status = km_graph_record(&graph, double_total, &doubling);
  if (status == KM_OK) status = km_graph_replay(&graph);
  km_graph_free(&graph);
  /* The body continues after a failure, so report the first error. */
  if (km_error() != KM_OK) status = km_error();
  return CALL_IF_OK(matrix_scale, copy, 0.25);
}

/* The tensor keeps the elements after their owner has gone. */
static KmStatus run_tensor_round_trip(Worker *w, void *copy, const ModelMatrix *shape) {
  (void)shape;
  struct DLManagedTensor *tensor;
  KmStatus status = w->is_cu ? km_cu_matrix_to_dlpack(copy, km_cu_stream(), &tensor)
                             : km_matrix_to_dlpack(copy, &tensor);
  if (status != KM_OK) return status;
  CALL_API(w->is_cu, matrix_free, copy);
  if (CALL_IF_OK(matrix_from_dlpack, copy, tensor) != KM_OK) tensor->deleter(tensor);
  return status;
}

/* The host's side is freed while the copy from it may still be queued. */
static KmStatus run_pinned_round_trip(Worker *w, void *copy, const ModelMatrix *shape) {
  if (!w->is_cu || draw_below(w, 4)) return KM_OK;
  KmMatrix host = {.dtype = shape->dtype};
  KmStatus status = km_matrix_resize_pinned(&host, shape->rows, shape->cols, KM_UNDEFINED);
  if (status == KM_OK) status = km_cu_matrix_copy_to_host_async(copy, &host);
  CALL_IF_OK(matrix_set_zero, copy);
  if (status == KM_OK) status = km_cu_matrix_copy_from_host_async(copy, &host);
  km_matrix_free(&host);
  return status;
}

void run_round_trip(Worker *w, ModelMatrix dst, ModelMatrix *expected) {
  static const struct {
    const char *name;
    KmStatus (*run)(Worker *w, void *copy, const ModelMatrix *shape);
  } round_trips[] = {STEP(codec_round_trip), STEP(fft_round_trip),   STEP(solve_round_trip),
                     STEP(file_round_trip),  STEP(graph_round_trip), STEP(tensor_round_trip),
                     STEP(pinned_round_trip)};
  const int i = draw_below(w, COUNT_OF(round_trips));
  w->step = round_trips[i].name;
  ModelMatrix a = draw_input(w, &dst, KM_NO_TRANS, dst.rows, dst.cols);
  Object copy = {0};
  copy.matrix.dtype = dst.dtype;
  KmStatus status = KM_OK;
  begin_injection(w);
  CALL_IF_OK(matrix_assign, as_argument(&copy), ARGUMENT(a), KM_NO_TRANS);
  if (status == KM_OK && dst.rows && dst.cols) status = round_trips[i].run(w, &copy, &dst);
  CALL_IF_OK(matrix_add, as_argument(&copy), 0.5);
  CALL_IF_OK(matrix_round_down, ARGUMENT(dst), as_argument(&copy));
  CALL_API(w->is_cu, matrix_free, as_argument(&copy));
  if (!end_injection(w, status)) return;
  EACH_ELEMENT(expected) * get_reference(expected, r, c) = *get_reference(&a, r, c);
}
