#include "cudamatrix/runtime/recording.h"

#include "cudamatrix/runtime/gpu.h"
#include "matrix/graph/plan.h"
#include "matrix/graph/run.h"

KmStatus km_run_graph_body(const KmRecording *recording) {
  const KmGraphBody body = recording->body; /* the body may free its own graph */
  KmStatus last_status;
  const uint64_t failure_count = km_get_failure_count(&last_status);
  body(recording->user);
  if (km_get_failure_count(&last_status) == failure_count) return KM_OK;
  return KM_FAIL(last_status, "a call in the body failed: %s", km_error_message());
}

KmStatus km_trace_graph_body(KmRecording *recording, const KmGraphMemory *memory) {
  KmTrace *trace = &recording->trace;
  km_begin_recording(trace, recording->device_id, memory, __builtin_frame_address(0));
  KM_TRY(km_end_recording(km_run_graph_body(recording)));
  memory->end_reuse(memory->context);
  return trace->is_eager ? KM_OK : km_optimize_list(&(KmPlanner){&trace->operations, memory});
}

static KmStatus record_on_host(KmRecording *recording) {
  const KmGraphMemory memory = km_open_host_blocks(&recording->host_blocks);
  const KmStatus status = km_trace_graph_body(recording, &memory);
  km_close_host_blocks(&recording->host_blocks);
  KM_TRY(status);
  return recording->trace.is_eager ? KM_OK : km_run_host_list(&recording->trace.operations);
}

static KmStatus retain_block(void *allocations, KmMemory memory) {
  return km_retain_for_graph(allocations, memory);
}

static bool is_temporary(void *allocations, KmMemory memory) {
  return km_is_graph_temporary(allocations, memory);
}

static void end_reuse(void *allocations) { km_exchange_released_blocks(allocations, nullptr); }

static KmStatus allocate_exclusive(void *allocations, size_t bytes, void **data) {
  struct KmPoolRange *released = km_exchange_released_blocks(allocations, nullptr);
  KmMemory memory;
  const KmStatus status = km_allocate_for_graph(allocations, bytes, &memory, data);
  if (status == KM_OK) km_memory_release(memory);
  km_exchange_released_blocks(allocations, released);
  return status;
}

static KmStatus record_on_gpu(KmRecording *recording) {
  KmPool *pool;
  KM_TRY(km_gpu_get_pool(recording->device_id, &pool));
  KmGraphAllocations *allocations = &recording->allocations;
  km_open_graph_allocations(allocations, pool);
  const KmStatus status = km_gpu_capture_graph(
      recording,
      &(KmGraphMemory){allocations, retain_block, is_temporary, end_reuse, allocate_exclusive});
  km_close_graph_allocations(allocations);
  KM_TRY(status);
  return km_gpu_replay_graph(recording);
}

KmStatus km_record_graph_body(KmRecording *recording) {
  return recording->device_id == KM_HOST ? record_on_host(recording) : record_on_gpu(recording);
}

bool km_is_recording_current(const KmRecording *recording) {
  if (recording->trace.has_empty_operand) return false;
  /* A GPU captures the launches of an eager body, but nothing captures its loops on the CPU. */
  if (recording->device_id == KM_HOST)
    return !recording->trace.is_eager && km_are_host_blocks_current(&recording->host_blocks);
  return km_are_graph_operands_current(&recording->allocations) && km_gpu_can_replay(recording);
}

KmStatus km_replay_recording(const KmRecording *recording) {
  km_advance_rngs(&recording->trace.inputs);
  return recording->device_id == KM_HOST ? km_run_host_list(&recording->trace.operations)
                                         : km_gpu_replay_graph(recording);
}

/* CUDA completes queued replays, and the pool orders the blocks' next users after them. */
void km_discard_recording(KmRecording *recording) {
  if (recording->executable || recording->resources) km_gpu_discard_graph(recording);
  km_release_graph_allocations(&recording->allocations);
  km_release_host_blocks(&recording->host_blocks);
  km_clear_operation_list(&recording->trace.operations);
}
