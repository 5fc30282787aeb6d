/* The soak's steps that make, move and free owners. */
#include "tests/stress/soak/model.h"

static void run_resize(Worker *w, ModelMatrix *m) {
  const int64_t rows = draw_size(w, MAX_DIMENSION), cols = draw_size(w, MAX_DIMENSION);
  const KmResize policy = draw_below(w, 3);
  const KmStride stride = draw_below(w, 2);
  const bool pinned = !m->is_cu && draw_below(w, 40) == 0;
  void *object = &m->object;
  if (!SUCCEEDS(w, pinned ? km_matrix_resize_pinned(object, rows, cols, policy)
                          : CALL_API(m->is_cu, matrix_resize_strided, object, rows, cols, policy,
                                     stride)))
    return;
  ModelMatrix reference = make_model_matrix(m->is_cu, m->dtype, rows, cols);
  EACH_ELEMENT(&reference) {
    if (policy == KM_COPY_DATA && r < m->rows && c < m->cols)
      *get_reference(&reference, r, c) = *get_reference(m, r, c);
  }
  replace_reference(m, reference);
  if (policy == KM_UNDEFINED) fill_random(w, m);
}

static void run_reallocation(Worker *w, ModelMatrix *m) {
  if (m->rows && m->cols) w->stale[m->is_cu] = m->object;
  free_model_matrix(m);
  *m = make_model_matrix(m->is_cu, draw_below(w, 2), 0, 0);
  run_resize(w, m);
}

/* By now the block's record may serve an object of any thread. */
static void run_use_stale_copy(Worker *w, ModelMatrix *m) {
  Object copy = w->stale[m->is_cu];
  if (!copy.matrix.data) return;
  if (CALL_API(m->is_cu, matrix_set, as_argument(&copy), 99) != KM_ERR_ARGUMENT)
    report_failure(w, "matrix_set accepted a stale copy; expected KM_ERR_ARGUMENT");
  CALL_API(m->is_cu, matrix_free, as_argument(&copy));
  km_clear_error();
}

static KmStatus assign_between(ModelMatrix *dst, ModelMatrix *src, KmTrans trans) {
  void *to = &dst->object, *from = &src->object;
  if (dst->is_cu == src->is_cu) return CALL_API(dst->is_cu, matrix_assign, to, from, trans);
  return dst->is_cu ? km_cu_matrix_assign_from_host(to, from, trans)
                    : km_cu_matrix_assign_to_host(from, to, trans);
}

static void copy_reference(ModelMatrix *m, const ModelMatrix *src, KmTrans trans) {
  ModelMatrix reference = make_model_matrix(m->is_cu, m->dtype, trans ? src->cols : src->rows,
                                            trans ? src->rows : src->cols);
  EACH_ELEMENT(&reference) * get_reference(&reference, r, c) = get_op_element(src, trans, r, c);
  replace_reference(m, reference);
}

/* The source has a random API and dtype, and may be a submatrix of m. */
static void run_assign(Worker *w, ModelMatrix *m) {
  ModelMatrix like = {.is_cu = draw_below(w, 2)};
  like.dtype = draw_below(w, 2);
  const int64_t rows = draw_size(w, MAX_DIMENSION), cols = draw_size(w, MAX_DIMENSION);
  const KmTrans trans = draw_below(w, 2);
  ModelMatrix src = draw_input(w, &like, trans, rows, cols);
  if (SUCCEEDS(w, assign_between(m, &src, trans))) copy_reference(m, &src, trans);
}

static void run_transpose(Worker *w, ModelMatrix *m) {
  if (SUCCEEDS(w, CALL_API(m->is_cu, matrix_transpose, as_argument(&m->object))))
    copy_reference(m, m, KM_TRANS);
}

static void run_remove_row(Worker *w, ModelMatrix *m) {
  if (!m->rows) return;
  const int64_t removed_row = draw_below(w, m->rows);
  if (!SUCCEEDS(w, CALL_API(m->is_cu, matrix_remove_row, as_argument(&m->object), removed_row)))
    return;
  ModelMatrix reference = make_model_matrix(m->is_cu, m->dtype, m->rows - 1, m->cols);
  EACH_ELEMENT(&reference) * get_reference(&reference, r, c) =
      *get_reference(m, r + (r >= removed_row), c);
  replace_reference(m, reference);
}

static void swap_with(Worker *w, ModelMatrix *a, ModelMatrix *b) {
  void *is_cu = a->is_cu ? &a->object : &b->object, *other = a->is_cu ? &b->object : &a->object;
  if (!SUCCEEDS(w, a->is_cu == b->is_cu ? CALL_API(a->is_cu, matrix_swap, is_cu, other)
                                        : km_cu_matrix_swap_host(is_cu, other)))
    return;
  const ModelMatrix old_a = *a, old_b = *b;
  *a = (ModelMatrix){a->object,  a->is_cu,        old_b.dtype, old_b.rows,
                     old_b.cols, old_b.reference, old_b.cols};
  *b = (ModelMatrix){b->object,  b->is_cu,        old_a.dtype, old_a.rows,
                     old_a.cols, old_a.reference, old_a.cols};
}

static void run_swap(Worker *w, ModelMatrix *m) { swap_with(w, m, draw_slot(w, draw_below(w, 2))); }

/* Work on m may still be queued when another thread takes it. */
static void run_handoff(Worker *w, ModelMatrix *m) {
  pthread_mutex_lock(&w->shared_state->lock);
  if (m->is_cu) km_cu_queue_wait_event(&w->shared_state->handoff_event);
  if (m->is_cu) km_cu_event_record(&w->shared_state->handoff_event);
  if (km_error() != KM_OK) report_failure(w, "%s", km_error_message());
  swap_with(w, m, &w->shared_state->handoff[m->is_cu]);
  pthread_mutex_unlock(&w->shared_state->lock);
}

/* A new queue follows the default one, and freeing a queue waits for it. */
static void run_change_queue(Worker *w, ModelMatrix *m) {
  (void)m;
  if (draw_below(w, 4)) return;
  if (km_cu_queue_free(&w->queue) != KM_OK) report_failure(w, "%s", km_error_message());
  if (draw_below(w, 3) && SUCCEEDS(w, km_cu_queue_create(&w->queue))) km_cu_queue_select(&w->queue);
}

static void run_pool_maintenance(Worker *w, ModelMatrix *m) {
  (void)m;
  const int64_t kind = draw_below(w, 12);
  if (kind < 2) (void)SUCCEEDS(w, km_pool_trim());
  if (kind == 2) (void)SUCCEEDS(w, km_device_synchronize());
  KmPoolStats stats;
  if (SUCCEEDS(w, km_pool_stats(&stats)) && stats.live_bytes > stats.reserved_bytes)
    report_failure(w, "more bytes are live than reserved");
}

void run_storage_step(Worker *w) {
  static const struct {
    const char *name;
    void (*run)(Worker *, ModelMatrix *);
  } steps[] = {STEP(resize),  STEP(reallocation),     STEP(use_stale_copy), STEP(assign),
               STEP(assign),  STEP(transpose),        STEP(remove_row),     STEP(swap),
               STEP(handoff), STEP(pool_maintenance), STEP(change_queue)};
  const int i = draw_below(w, COUNT_OF(steps));
  w->step = steps[i].name;
  ModelMatrix *m = draw_slot(w, w->is_cu);
  steps[i].run(w, m);
  if (draw_below(w, 4) == 0) verify_matrix(w, m);
}
