#include "cudamatrix/runtime/cuda/branches.h"

#include <stdlib.h>

#include "cudamatrix/runtime/cuda/state.h"
#include "matrix/graph/run.h"

typedef struct Launcher {
  const KmOperationList *list;
  int branch_count;
  KmQueueState *states[KM_MAX_BRANCHES];
  /* A branch reuses only its own workspaces, because another may be using those that it freed. */
  struct KmPoolRange *released[KM_MAX_BRANCHES];
  cudaEvent_t *events; /* for each node; null unless a later node waits for it */
} Launcher;

/* Unlike a capture queue, a branch has its own scratch and counters. */
static KmStatus create_branch_state(const KmQueueState *model, KmQueueState **result) {
  KmQueueState *state;
  KM_TRY(km_create_queue_state(model, &state));
  KmStatus status = km_create_queue_resources(state);
  if (status == KM_OK)
    status = km_check_cuda(cudaStreamSynchronize(state->own_stream), "creating a graph's branch");
  if (status != KM_OK) {
    km_destroy_queue_resources(state);
    free(state);
    return status;
  }
  state->queue.recording = true;
  *result = state;
  return KM_OK;
}

static KmStatus order_streams(cudaStream_t waiting_stream, cudaStream_t earlier_stream,
                              cudaEvent_t event) {
  KM_TRY(km_check_cuda(cudaEventRecord(event, earlier_stream), "recording an event"));
  return km_check_cuda(cudaStreamWaitEvent(waiting_stream, event, 0), "ordering two branches");
}

/* Leaves branch_count at 1 if the branches cannot be created, so that all nodes run in order. */
static KmStatus fork_branches(Launcher *launcher) {
  int branch_count = 1;
  for (int i = 0; i < launcher->list->count; i++)
    branch_count = (int)km_max(branch_count, launcher->list->nodes[i]->branch + 1);
  KmQueueState *trunk = launcher->states[0];
  for (int b = 1; b < branch_count; b++) {
    KmQueueState **link = &launcher->states[b - 1]->next_branch;
    if (!*link && create_branch_state(trunk, link) != KM_OK) return KM_OK;
    launcher->states[b] = *link;
  }
  if (branch_count > 1)
    launcher->events = (cudaEvent_t *)calloc(launcher->list->count, sizeof(cudaEvent_t));
  for (; launcher->events && launcher->branch_count < branch_count; launcher->branch_count++) {
    const KmQueueState *state = launcher->states[launcher->branch_count];
    KM_TRY(order_streams(state->queue.stream, trunk->queue.stream, state->ordering_event));
  }
  return KM_OK;
}

static KmStatus create_events(const Launcher *launcher) {
  for (int i = 0; i < launcher->list->count; i++) {
    for (int b = 0; b < launcher->branch_count; b++) {
      const int predecessor = launcher->list->nodes[i]->predecessors[b] - 1;
      if (predecessor < 0 || launcher->events[predecessor]) continue;
      KM_TRY(km_check_cuda(
          cudaEventCreateWithFlags(&launcher->events[predecessor], cudaEventDisableTiming),
          "creating an event"));
    }
  }
  return KM_OK;
}

static KmStatus launch_on_branch(Launcher *launcher, int index) {
  KmNode *node = launcher->list->nodes[index];
  cudaStream_t stream = launcher->states[node->branch]->queue.stream;
  for (int b = 0; b < launcher->branch_count; b++) {
    if (!node->predecessors[b]) continue;
    KM_TRY(
        km_check_cuda(cudaStreamWaitEvent(stream, launcher->events[node->predecessors[b] - 1], 0),
                      "ordering two branches"));
  }
  km_capture.state = launcher->states[node->branch];
  km_exchange_released_blocks(km_capture.allocations, launcher->released[node->branch]);
  const KmStatus status = km_run_node(node, launcher->list->device_id);
  launcher->released[node->branch] = km_exchange_released_blocks(km_capture.allocations, nullptr);
  km_capture.state = launcher->states[0];
  if (status != KM_OK || !launcher->events[index]) return status;
  return km_check_cuda(cudaEventRecord(launcher->events[index], stream), "recording an event");
}

static KmStatus launch_nodes(Launcher *launcher) {
  const KmOperationList *list = launcher->list;
  KM_TRY(fork_branches(launcher));
  if (launcher->events) KM_TRY(create_events(launcher));
  for (int i = 0; i < list->count; i++) {
    KM_TRY(launcher->events ? launch_on_branch(launcher, i)
                            : km_run_node(list->nodes[i], list->device_id));
  }
  return KM_OK;
}

KmStatus km_launch_branches(const KmOperationList *list) {
  Launcher launcher = {list, 1, {km_capture.state}};
  KmStatus status = launch_nodes(&launcher);
  for (int b = 1; b < launcher.branch_count; b++) {
    const KmQueueState *state = launcher.states[b];
    const KmStatus join_status =
        order_streams(launcher.states[0]->queue.stream, state->queue.stream, state->ordering_event);
    if (status == KM_OK) status = join_status;
  }
  for (int i = 0; launcher.events && i < list->count; i++) {
    if (launcher.events[i]) cudaEventDestroy(launcher.events[i]);
  }
  free((void *)launcher.events);
  return status;
}
