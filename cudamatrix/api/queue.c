/* The functions of <kmat/queue.h>. */
#include <kmat/queue.h>

#include "cudamatrix/runtime/default_device.h"
#include "cudamatrix/runtime/gpu.h"
#include "matrix/graph/observer.h"

static const KmCuQueue *get_queue_or_default(const KmCuQueue *queue) {
  static const KmCuQueue default_queue;
  return queue ? queue : &default_queue;
}

/* The queue's device, or the selected device for the default queue. */
static KmStatus get_queue_device(const KmCuQueue *queue, int *device_id) {
  *device_id = queue->device_id;
  return queue->device_id == KM_HOST ? km_cu_get_default_device(device_id) : KM_OK;
}

static KmStatus get_current_queue_device(int *device_id) {
  return get_queue_device(KM_REF(km_gpu_get_current_queue()), device_id);
}

static KmStatus open_queue(KmCuQueue *queue, bool should_adopt, struct CUstream_st *stream) {
  if (!queue) return KM_FAIL(KM_ERR_ARGUMENT, "queue is a null pointer");
  KM_TRY(km_check_not_recording("creating a queue"));
  int device_id;
  KM_TRY(km_cu_get_default_device(&device_id));
  if (device_id != KM_HOST) return km_gpu_open_queue(device_id, should_adopt, stream, queue);
  *queue = (KmCuQueue){0};
  return KM_OK;
}

KmStatus km_cu_queue_create(KmCuQueue *queue) { return KM_RUN(open_queue(queue, false, nullptr)); }

KmStatus km_cu_queue_adopt(KmCuQueue *queue, struct CUstream_st *stream) {
  return KM_RUN(open_queue(queue, true, stream));
}

KmStatus km_cu_queue_free(KmCuQueue *queue) {
  if (!queue || queue->device_id == KM_HOST) return KM_OK;
  KM_TRY(KM_RUN(km_gpu_close_queue(queue)));
  *queue = (KmCuQueue){0};
  return KM_OK;
}

static KmStatus select_queue(const KmCuQueue *queue) {
  KM_TRY(km_check_not_recording("a change of queue"));
  return km_gpu_select_queue(get_queue_or_default(queue));
}

KmStatus km_cu_queue_select(const KmCuQueue *queue) { return KM_RUN(select_queue(queue)); }

KmCuQueue km_cu_queue_current(void) { return km_gpu_get_current_queue(); }

static KmStatus wait_for_queue(const KmCuQueue *queue) {
  KM_TRY(km_check_not_recording("a wait for a queue"));
  int device_id;
  KM_TRY(get_queue_device(queue, &device_id));
  return device_id == KM_HOST ? KM_OK : km_gpu_wait_queue(device_id, queue);
}

KmStatus km_cu_queue_synchronize(const KmCuQueue *queue) {
  return KM_RUN(wait_for_queue(get_queue_or_default(queue)));
}

static KmStatus find_stream(struct CUstream_st **stream) {
  KM_TRY(km_make_recording_eager());
  int device_id;
  KM_TRY(km_cu_get_default_device(&device_id));
  return device_id == KM_HOST ? KM_OK : km_gpu_get_stream(device_id, stream);
}

struct CUstream_st *km_cu_stream(void) {
  struct CUstream_st *stream = nullptr;
  return KM_RUN_VALUE(find_stream(&stream), stream, nullptr);
}

static KmStatus check_event(const KmCuEvent *event) {
  return event ? KM_OK : KM_FAIL(KM_ERR_ARGUMENT, "event is a null pointer");
}

static KmStatus record_event(KmCuEvent *event) {
  KM_TRY(check_event(event));
  KM_TRY(km_check_not_recording("an event"));
  int device_id;
  KM_TRY(get_current_queue_device(&device_id));
  if (device_id != KM_HOST) return km_gpu_record_event(device_id, event);
  km_cu_event_free(event);
  return KM_OK;
}

static KmStatus query_event(const KmCuEvent *event, bool should_wait, bool *is_done) {
  KM_TRY(check_event(event));
  return event->event ? km_gpu_query_event(event, should_wait, is_done) : KM_OK;
}

static KmStatus wait_on_current_queue(const KmCuEvent *event) {
  KM_TRY(check_event(event));
  KM_TRY(km_check_not_recording("a wait for an event"));
  if (!event->event) return KM_OK;
  int device_id;
  KM_TRY(get_current_queue_device(&device_id));
  return device_id == KM_HOST ? query_event(event, true, &(bool){true})
                              : km_gpu_enqueue_event_wait(device_id, event);
}

KmStatus km_cu_event_record(KmCuEvent *event) { return KM_RUN(record_event(event)); }
KmStatus km_cu_queue_wait_event(const KmCuEvent *event) {
  return KM_RUN(wait_on_current_queue(event));
}

KmStatus km_cu_event_synchronize(const KmCuEvent *event) {
  return KM_RUN(query_event(event, true, &(bool){true}));
}

bool km_cu_event_is_done(const KmCuEvent *event) {
  bool is_done = true;
  return KM_RUN_VALUE(query_event(event, false, &is_done), is_done, true);
}

void km_cu_event_free(KmCuEvent *event) {
  if (!event || !event->event) return;
  km_gpu_free_event(event);
  *event = (KmCuEvent){0};
}
