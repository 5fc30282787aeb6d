/* The functions of <kmat/graph.h>. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "cudamatrix/runtime/default_device.h"
#include "cudamatrix/runtime/recording.h"
#include "matrix/graph/plan.h"

/* After this many consecutive replays have had to capture the body again, further ones call it
 * directly, which costs less than a capture that is launched once. */
constexpr int MAX_RECAPTURE_COUNT = 2;

typedef struct KmGraphState {
  pthread_mutex_t lock; /* for concurrent replays, which may replace `recording` */
  KmRecording recording;
  int recapture_count;
} KmGraphState;

/* The graph that this thread is capturing again. km_graph_free clears this instead of freeing it.
 */
static thread_local KmGraphState *recapturing_state;

static void free_state(KmGraphState *state) {
  if (!state) return;
  km_discard_recording(&state->recording);
  pthread_mutex_destroy(&state->lock);
  free(state);
}

/* Records the body and does its work once. Replaces *recording only on success. */
static KmStatus record_body(KmRecording *recording, KmGraphBody body, void *user, int device_id) {
  KmRecording result = {body, user, device_id};
  const KmStatus status = km_record_graph_body(&result);
  km_discard_recording(status == KM_OK ? recording : &result);
  if (status == KM_OK) *recording = result;
  return status;
}

static KmStatus check_graph(const KmGraph *graph) {
  if (!graph) return KM_FAIL(KM_ERR_ARGUMENT, "graph is a null pointer");
  if (!km_is_recording()) return KM_OK;
  return KM_FAIL(KM_ERR_UNSUPPORTED, "a graph cannot be recorded or replayed inside another");
}

static KmStatus record_graph(KmGraph *graph, KmGraphBody body, void *user) {
  KM_TRY(check_graph(graph));
  if (!body) return KM_FAIL(KM_ERR_ARGUMENT, "body is a null pointer");
  int device_id;
  KM_TRY(km_cu_get_default_device(&device_id));
  KmGraphState *state = malloc(sizeof *state);
  if (!state) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for a graph");
  *state = (KmGraphState){.lock = PTHREAD_MUTEX_INITIALIZER};
  const KmStatus status = record_body(&state->recording, body, user, device_id);
  free_state(status == KM_OK ? graph->recording : state);
  if (status == KM_OK) graph->recording = state;
  return status;
}

static KmStatus replay_state(KmGraphState *state) {
  KmRecording *recording = &state->recording;
  KmStatus status;
  bool is_freed = false;
  pthread_mutex_lock(&state->lock);
  const bool is_current = km_is_recording_current(recording);
  if (is_current) state->recapture_count = 0;
  if (is_current && km_are_scalars_current(&recording->trace.inputs)) {
    status = km_replay_recording(recording);
  } else if (state->recapture_count < MAX_RECAPTURE_COUNT) {
    recapturing_state = state;
    status = record_body(recording, recording->body, recording->user, recording->device_id);
    state->recapture_count += status == KM_OK && !is_current;
    is_freed = !recapturing_state;
    recapturing_state = nullptr;
  } else {
    const KmRecording copy = *recording;
    pthread_mutex_unlock(&state->lock);
    return km_run_graph_body(&copy);
  }
  pthread_mutex_unlock(&state->lock);
  if (is_freed) free_state(state);
  return status;
}

static KmStatus check_recorded_graph(const KmGraph *graph) {
  KM_TRY(check_graph(graph));
  if (graph->recording) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "graph has no recording; expected one from km_graph_record");
}

static KmStatus replay_graph(const KmGraph *graph) {
  KM_TRY(check_recorded_graph(graph));
  return replay_state(graph->recording);
}

static KmStatus print_plan(const KmGraph *graph, FILE *out) {
  KM_TRY(check_recorded_graph(graph));
  if (!out) return KM_FAIL(KM_ERR_ARGUMENT, "out is a null pointer");
  pthread_mutex_lock(&graph->recording->lock);
  const KmRecording *recording = &graph->recording->recording;
  km_print_list(out, &recording->trace.operations);
  if (!km_is_recording_current(recording)) fputs("The next replay calls the body.\n", out);
  pthread_mutex_unlock(&graph->recording->lock);
  return KM_OK;
}

KmStatus km_graph_record(KmGraph *graph, KmGraphBody body, void *user) {
  return KM_RUN(record_graph(graph, body, user));
}

KmStatus km_graph_replay(const KmGraph *graph) { return KM_RUN(replay_graph(graph)); }

void km_graph_enable_fusion(bool is_enabled) { km_set_fusion_enabled(is_enabled); }

KmStatus km_graph_print_plan(const KmGraph *graph, FILE *out) {
  return KM_RUN(print_plan(graph, out));
}

static KmStatus read_scalar(const double *value) {
  return value ? km_record_scalar(value) : KM_FAIL(KM_ERR_ARGUMENT, "value is a null pointer");
}

double km_graph_read_scalar(const double *value) {
  return KM_RUN_VALUE(read_scalar(value), *value, NAN);
}

void km_graph_free(KmGraph *graph) {
  if (!graph) return;
  if (graph->recording == recapturing_state) {
    recapturing_state = nullptr;
  } else {
    free_state(graph->recording);
  }
  graph->recording = nullptr;
}
