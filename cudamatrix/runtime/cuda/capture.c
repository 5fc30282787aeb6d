/* Captures a thread's calls as a CUDA graph, on a queue that is private to the thread. */
#include <stdlib.h>

#include "cudamatrix/runtime/cuda/branches.h"
#include "cudamatrix/runtime/cuda/state.h"
#include "cudamatrix/runtime/faults.h"
#include "cudamatrix/runtime/recording.h"

typedef struct KmCaptureResource {
  struct KmCaptureResource *next;
  void *resource;
  void (*destroy)(void *resource);
} KmCaptureResource;

thread_local KmCapture km_capture;

KmStatus km_gpu_add_capture_resource(void *resource, void (*destroy)(void *resource)) {
  KmCaptureResource *entry = malloc(sizeof *entry);
  if (!entry) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for a graph's resource");
  *entry = (KmCaptureResource){km_capture.resources, resource, destroy};
  km_capture.resources = entry;
  return KM_OK;
}

static KmStatus create_capture_state(const KmQueueState *capture_queue, KmQueueState **result) {
  KM_TRY(km_create_queue_state(capture_queue, result));
  KmQueue *queue = &(*result)->queue;
  queue->scratch = capture_queue->queue.scratch;
  queue->counters = capture_queue->queue.counters;
  queue->recording = true;
  const KmStatus status = km_create_queue_stream(*result);
  if (status != KM_OK) free(*result);
  return status;
}

static KmStatus acquire_capture_state(KmQueueState *capture_queue, KmQueueState **state) {
  pthread_mutex_lock(&capture_queue->lock);
  *state = capture_queue->capture_states;
  if (*state) capture_queue->capture_states = (*state)->next;
  pthread_mutex_unlock(&capture_queue->lock);
  return *state ? KM_OK : create_capture_state(capture_queue, state);
}

static void release_capture_state(KmQueueState *capture_queue, KmQueueState *state) {
  pthread_mutex_lock(&capture_queue->lock);
  state->next = capture_queue->capture_states;
  capture_queue->capture_states = state;
  pthread_mutex_unlock(&capture_queue->lock);
}

static KmStatus run_body(KmRecording *recording, const KmGraphMemory *memory, KmQueueState *state) {
  km_capture = (KmCapture){state, &recording->allocations};
  km_private_queue_count++;
  KmStatus status = km_trace_graph_body(recording, memory);
  if (status == KM_OK && !recording->trace.is_eager)
    status = km_launch_branches(&recording->trace.operations);
  /* The FFT plans that these queues have made are among the graph's resources. */
  for (KmQueueState *branch = state; branch; branch = branch->next_branch)
    branch->queue.state[KM_SLOT_FFT] = nullptr;
  recording->resources = km_capture.resources;
  recording->read_check_result = km_capture.read_check_result;
  recording->thread_id = km_get_thread_id();
  km_capture = (KmCapture){0};
  km_private_queue_count--;
  return status;
}

static KmStatus capture_graph(KmRecording *recording, const KmGraphMemory *memory,
                              KmQueueState *state) {
  /* In relaxed mode the pool can grow during the capture, and other threads are unrestricted. */
  KM_TRY(km_check_cuda(cudaStreamBeginCapture(state->queue.stream, cudaStreamCaptureModeRelaxed),
                       "beginning the capture"));
  KmStatus status = run_body(recording, memory, state);
  cudaGraph_t graph = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(state->queue.stream, &graph);
  if (status == KM_OK) {
    status = km_check_cuda(ended, "ending the capture");
  } else if (ended != cudaSuccess) {
    cudaGetLastError(); /* otherwise a later check would report it */
  }
  if (status == KM_OK) {
    cudaGraphExec_t executable;
    status = km_check_cuda(cudaGraphInstantiate(&executable, graph, 0), "instantiating the graph");
    if (status == KM_OK) recording->executable = executable;
  }
  if (graph) cudaGraphDestroy(graph);
  return status;
}

KmStatus km_gpu_capture_graph(KmRecording *recording, const KmGraphMemory *memory) {
  KmGpu *gpu = km_gpus[recording->device_id];
  CUcontext caller_context;
  KM_TRY(km_enter_gpu(gpu, &caller_context));
  KmQueueState *state, *capture_queue = recording->capture_queue = km_get_current_queue_state(gpu);
  KmStatus status = acquire_capture_state(capture_queue, &state);
  if (status == KM_OK) {
    status = capture_graph(recording, memory, state);
    release_capture_state(capture_queue, state);
  }
  km_leave_gpu(gpu, caller_context);
  return status;
}

/* The graph uses capture_queue's scratch and counters. Launch it there, and order it with `current`
 * by events. */
static KmStatus launch_graph(const KmRecording *recording, KmQueueState *current) {
  KmQueueState *capture_queue = recording->capture_queue;
  KM_TRY(km_check_queue_not_captured(capture_queue));
  if (current != capture_queue)
    KM_TRY(km_order_stream_after_queue(current, capture_queue->queue.stream));
  /* CUDA stages pageable memory before the call returns. */
  for (const KmRecordedRng *rng = recording->trace.inputs.rngs; rng; rng = rng->next) {
    KM_TRY(km_check_cuda(cudaMemcpyAsync(rng->device_start, &rng->start, sizeof rng->start,
                                         cudaMemcpyHostToDevice, capture_queue->queue.stream),
                         "uploading the state of a random generator"));
  }
  KM_TRY(km_check_cuda(cudaGraphLaunch(recording->executable, capture_queue->queue.stream),
                       "launching the graph"));
  return current == capture_queue
             ? KM_OK
             : km_order_stream_after_queue(capture_queue, current->queue.stream);
}

bool km_gpu_can_replay(const KmRecording *recording) {
  return !recording->read_check_result || recording->thread_id == km_get_thread_id();
}

KmStatus km_gpu_replay_graph(const KmRecording *recording) {
  KmGpu *gpu = km_gpus[recording->device_id];
  KmQueueState *current = km_get_current_queue_state(gpu);
  KM_TRY(km_enter_queue_state(gpu, recording->capture_queue));
  km_track_graph_blocks(&recording->allocations, current->number);
  if (recording->read_check_result)
    km_queue_expect_check_result(&current->queue, recording->read_check_result);
  return km_queue_leave(&recording->capture_queue->queue, launch_graph(recording, current));
}

void km_gpu_discard_graph(KmRecording *recording) {
  const KmGpu *gpu = km_gpus[recording->device_id];
  CUcontext caller_context;
  if (km_is_cuda_forked || km_enter_gpu(gpu, &caller_context) != KM_OK) return;
  if (recording->executable) cudaGraphExecDestroy(recording->executable);
  if (recording->resources)
    km_wait_for_queues(recording->device_id, UINT64_C(1) << recording->capture_queue->number);
  for (KmCaptureResource *entry = recording->resources, *next; entry; entry = next) {
    next = entry->next;
    entry->destroy(entry->resource);
    free(entry);
  }
  km_leave_gpu(gpu, caller_context);
}
