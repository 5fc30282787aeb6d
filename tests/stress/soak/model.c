#include "tests/stress/soak/model.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>

#include "tests/stress/heap.h"

void report_failure(Worker *w, const char *format, ...) {
  if (w->first_failure[0]) return;
  const int length = snprintf(w->first_failure, sizeof w->first_failure,
                              "thread %d, step %" PRId64 " (%s%s): ", w->number, w->steps,
                              w->is_cu ? "cu " : "", w->step);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(w->first_failure + length, sizeof w->first_failure - length, format, arguments);
  va_end(arguments);
}

int64_t draw_below(Worker *w, int64_t count) { return km_rand_int(0, count - 1, &w->rng); }

int64_t draw_size(Worker *w, int64_t max_size) {
  const int64_t kind = draw_below(w, 40), limit = kind < 26 ? 12 : kind < 36 ? 70 : max_size;
  if (kind == 0 || max_size == 0) return 0;
  return kind == 39 ? max_size : 1 + draw_below(w, limit < max_size ? limit : max_size);
}

ModelMatrix make_model_matrix(bool is_cu, KmDtype dtype, int64_t rows, int64_t cols) {
  ModelMatrix result = {{0}, is_cu, dtype, rows, cols, calloc(rows * cols + 1, sizeof(double)),
                        cols};
  result.object.matrix = (KmMatrix){.dtype = dtype};
  return result;
}

void replace_reference(ModelMatrix *owner, ModelMatrix reference) {
  free(owner->reference);
  reference.object = owner->object;
  *owner = reference;
}

void free_model_matrix(ModelMatrix *owner) {
  CALL_API(owner->is_cu, matrix_free, as_argument(&owner->object));
  free(owner->reference);
  owner->reference = nullptr;
}

static KmStatus upload_values(ModelMatrix *p, KmMatrix *values) {
  if (p->is_cu) return km_cu_matrix_copy_from_host(&p->object.cu_matrix, values, KM_NO_TRANS);
  return km_matrix_copy_from_mat(&p->object.matrix, values, KM_NO_TRANS);
}

static KmStatus download_values(ModelMatrix *p, KmMatrix *values) {
  if (p->is_cu) return km_cu_matrix_copy_to_host(&p->object.cu_matrix, values, KM_NO_TRANS);
  return km_matrix_copy_from_mat(values, &p->object.matrix, KM_NO_TRANS);
}

/* Retries while another thread's cap on the pool makes the copy fail. */
static void copy_with_retry(Worker *w, KmStatus (*copy)(ModelMatrix *, KmMatrix *), ModelMatrix *p,
                            const ModelMatrix *host_copy) {
  KmMatrix values =
      km_matrix_wrap(host_copy->reference, KM_F64, p->rows, p->cols, host_copy->reference_stride);
  KmStatus status;
  while ((status = copy(p, &values)) == KM_ERR_MEMORY && w->shared_state->pool_failures)
    sched_yield();
  if (status != KM_OK) report_failure(w, "%s", km_error_message());
  km_clear_error();
}

void fill_random(Worker *w, ModelMatrix *p) {
  uint64_t bits = km_rand(&w->rng);
  EACH_ELEMENT(p) {
    bits = bits * 6364136223846793005U + 1;
    *get_reference(p, r, c) = (double)((bits >> 40) % 7) - 3;
  }
  copy_with_retry(w, upload_values, p, p);
}

void verify_matrix(Worker *w, ModelMatrix *p) {
  const KmMatrix *m = &p->object.matrix;
  if (m->rows != p->rows || m->cols != p->cols || m->dtype != p->dtype) {
    report_failure(w, "the shape or dtype differs from the reference's");
    return;
  }
  ModelMatrix actual = make_model_matrix(false, KM_F64, p->rows, p->cols);
  copy_with_retry(w, download_values, p, &actual);
  bool exceeds_limit = false;
  EACH_ELEMENT(p) {
    exceeds_limit |= fabs(*get_reference(p, r, c)) > MAX_MAGNITUDE;
    if (*get_reference(&actual, r, c) == *get_reference(p, r, c)) continue;
    report_failure(w,
                   "(%" PRId64 ", %" PRId64 ") of %" PRId64 "x%" PRId64 " %s is %.9g; expected %g",
                   r, c, p->rows, p->cols, km_dtype_name(p->dtype), *get_reference(&actual, r, c),
                   *get_reference(p, r, c));
  }
  free(actual.reference);
  if (exceeds_limit) fill_random(w, p);
}

ModelMatrix make_view(ModelMatrix *p, int64_t r, int64_t rows, int64_t c, int64_t cols) {
  const Object view =
      CALL_VIEW_API(p->is_cu, matrix, matrix_range, as_argument(&p->object), r, rows, c, cols);
  return (ModelMatrix){view,
                       p->is_cu,
                       p->dtype,
                       rows,
                       cols,
                       rows && cols ? get_reference(p, r, c) : p->reference,
                       p->reference_stride};
}

static ModelMatrix draw_view(Worker *w, ModelMatrix *p, int64_t rows, int64_t cols) {
  const int64_t r = draw_below(w, p->rows - rows + 1), c = draw_below(w, p->cols - cols + 1);
  return make_view(p, r, rows, c, cols);
}

ModelMatrix *draw_slot(Worker *w, bool is_cu) { return &w->slot[is_cu][draw_below(w, SLOT_COUNT)]; }

ModelMatrix draw_output(Worker *w, ModelMatrix *parent) {
  ModelMatrix *partitioned = &w->shared_state->partitioned[w->is_cu][draw_below(w, 2)];
  *parent = draw_below(w, 6) ? *draw_slot(w, w->is_cu)
                             : make_view(partitioned, 0, partitioned->rows,
                                         (int64_t)w->number * COLS_PER_THREAD, COLS_PER_THREAD);
  if (draw_below(w, 3) == 0) return *parent;
  const int64_t rows = draw_size(w, parent->rows), cols = draw_size(w, parent->cols);
  return draw_view(w, parent, rows, cols);
}

static bool do_overlap(const ModelMatrix *a, const ModelMatrix *b) {
  if (!a->rows || !a->cols || !b->rows || !b->cols || a->reference_stride != b->reference_stride)
    return false;
  EACH_ELEMENT(a) {
    const uintptr_t offset =
        ((uintptr_t)get_reference(a, r, c) - (uintptr_t)b->reference) / sizeof(double);
    if (offset / b->reference_stride < (size_t)b->rows &&
        offset % b->reference_stride < (size_t)b->cols)
      return true;
  }
  return false;
}

ModelMatrix draw_input(Worker *w, const ModelMatrix *dst, KmTrans trans, int64_t rows,
                       int64_t cols) {
  if (trans) return draw_input(w, dst, KM_NO_TRANS, cols, rows);
  ModelMatrix *from = draw_slot(w, dst->is_cu);
  if (from->dtype != dst->dtype || from->rows < rows || from->cols < cols)
    from = &w->shared_state->constant[dst->is_cu][dst->dtype];
  const ModelMatrix view = draw_view(w, from, rows, cols);
  w->overlap |= do_overlap(&view, dst);
  return view;
}

void begin_injection(Worker *w) {
  const int64_t kind = draw_below(w, 16), nth = 1 + draw_below(w, 1 + draw_below(w, 8));
  if (kind < 5 && w->shared_state->host_failures) inject_allocation_failure(nth, kind == 0);
  w->capped = kind == 5 && w->shared_state->pool_failures;
  if (!w->capped) return;
  /* With the pool off, no cached block escapes the cap. */
  KmPoolStats stats;
  km_pool_enable(false);
  km_pool_stats(&stats);
  km_pool_set_cap(nth > 2 ? stats.reserved_bytes + (16 << nth) : 1);
}

bool end_injection(Worker *w, KmStatus status) {
  const bool may_lack_memory = stop_failure_injection() || w->shared_state->pool_failures;
  if (status == KM_OK) status = km_error();
  const bool is_out_of_memory = status == KM_ERR_MEMORY && may_lack_memory;
  if (status != KM_OK && !is_out_of_memory && !(status == KM_ERR_OVERLAP && w->overlap))
    report_failure(w, "%s: %s", km_status_name(status), km_error_message());
  if (w->capped) km_pool_set_cap(0);
  if (w->capped && !getenv("KMAT_POOL")) km_pool_enable(true);
  km_clear_error();
  w->out_of_memory_count += is_out_of_memory;
  w->success_count += status == KM_OK;
  return status == KM_OK;
}
