/* gpu.h and recording.h for a build without CUDA. */
#include "base/error.h"
#include "cudamatrix/runtime/gpu.h"
#include "cudamatrix/runtime/recording.h"

static KmStatus report_no_cuda(void) {
  return KM_FAIL(KM_ERR_DEVICE, "kmat was built without CUDA");
}

KmStatus km_count_gpus(int *count) {
  *count = 0;
  report_no_cuda();
  return KM_OK;
}

int km_get_current_cuda_device(void) { return 1; }
KmStatus km_wait_for_gpus(void) { return KM_OK; }

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
KmStatus km_gpu_describe(int device_id, KmDeviceInfo *info) { return report_no_cuda(); }
KmStatus km_gpu_start(int device_id) { return report_no_cuda(); }
KmStatus km_gpu_query_memory(int device_id, int64_t *free_bytes, int64_t *total_bytes) {
  return report_no_cuda();
}
KmStatus km_gpu_get_pool(int device_id, KmPool **pool) { return report_no_cuda(); }
KmStatus km_gpu_get_stream(int device_id, struct CUstream_st **stream) { return report_no_cuda(); }
KmStatus km_gpu_find_device(const void *data, int *device_id) { return report_no_cuda(); }
KmStatus km_pinned_allocate(int device_id, size_t bytes, KmMemory *memory, void **data) {
  return report_no_cuda();
}
bool km_is_pinned(KmMemory memory) { return false; }
KmStatus km_gpu_open_queue(int device_id, bool should_adopt, struct CUstream_st *stream,
                           KmCuQueue *queue) {
  return report_no_cuda();
}
KmStatus km_gpu_close_queue(const KmCuQueue *queue) { return report_no_cuda(); }
KmStatus km_gpu_wait_queue(int device_id, const KmCuQueue *queue) { return report_no_cuda(); }
KmStatus km_gpu_record_event(int device_id, KmCuEvent *event) { return report_no_cuda(); }
KmStatus km_gpu_enqueue_event_wait(int device_id, const KmCuEvent *event) {
  return report_no_cuda();
}
KmStatus km_gpu_query_event(const KmCuEvent *event, bool should_wait, bool *is_done) {
  return report_no_cuda();
}
void km_gpu_free_event(const KmCuEvent *event) {}
KmStatus km_gpu_select_queue(const KmCuQueue *queue) {
  return queue->device_id == KM_HOST ? KM_OK : report_no_cuda();
}
KmCuQueue km_gpu_get_current_queue(void) { return (KmCuQueue){0}; }
KmStatus km_gpu_order_consumer_stream(int device_id, struct CUstream_st *stream) {
  return report_no_cuda();
}
void km_gpu_track_consumer_stream(KmMemory memory, struct CUstream_st *stream) {}
KmStatus km_gpu_capture_graph(KmRecording *recording, const KmGraphMemory *memory) {
  return report_no_cuda();
}
bool km_gpu_can_replay(const KmRecording *recording) { return false; }
KmStatus km_gpu_replay_graph(const KmRecording *recording) { return report_no_cuda(); }
void km_gpu_discard_graph(KmRecording *recording) {}
/* NOLINTEND(misc-unused-parameters) */
