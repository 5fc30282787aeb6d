#include "matrix/graph/observer.h"

#include <pthread.h>

#include "matrix/graph/recordable.h"
#include "matrix/graph/run.h"

static thread_local struct {
  KmTrace *trace;
  KmGraphMemory memory;
  uintptr_t stack_base;
  KmStatus status; /* of the first failure to record */
  bool has_used_host_memory;
  bool is_host_access_pending; /* no operation has been rejected since the access */
} recorder;

static void (*_Atomic block_tracker)(KmMemory memory);

static void track_block(KmMemory memory) {
  void (*const track)(KmMemory) = block_tracker;
  if (track && memory.block && memory.device_id != KM_HOST) track(memory);
}

/* Returns `status`, and fails the recording unless that is KM_OK. */
static KmStatus record_status(KmStatus status) {
  if (recorder.status == KM_OK) recorder.status = status;
  return status;
}

static KmStatus retain_block(KmMemory memory) {
  return memory.block ? recorder.memory.retain(recorder.memory.context, memory) : KM_OK;
}

static KmStatus reject_host_memory(void) {
  return KM_FAIL(KM_ERR_UNSUPPORTED, "a call that uses host memory cannot be recorded");
}

static KmStatus check_outlives_body(const void *address, const char *name) {
  const uintptr_t stack_top = (uintptr_t)__builtin_frame_address(0);
  if ((uintptr_t)address < stack_top || (uintptr_t)address >= recorder.stack_base) return KM_OK;
  return KM_FAIL(KM_ERR_UNSUPPORTED,
                 "%s is on the body's stack, so its use cannot be recorded; expected memory that "
                 "outlives the graph",
                 name);
}

static KmStatus check_device(int device_id) {
  const int graph_device_id = recorder.trace->operations.device_id;
  if (device_id == graph_device_id) return KM_OK;
  if (device_id == KM_HOST) return reject_host_memory();
  if (graph_device_id == KM_HOST) {
    return KM_FAIL(KM_ERR_UNSUPPORTED, "work on GPU %d cannot be recorded in a graph for the CPU",
                   device_id - 1);
  }
  return KM_FAIL(KM_ERR_UNSUPPORTED, "work on GPU %d cannot be recorded in a graph for GPU %d",
                 device_id - 1, graph_device_id - 1);
}

static KmStatus retain_operands(const KmNode *node) {
  for (int i = 0; i < node->operand_count; i++) {
    const KmDense *view = &node->operands[i].view;
    if (!km_is_empty(view)) KM_TRY(check_device(km_get_device_id(view)));
    KM_TRY(check_outlives_body(view->data, km_get_name(view)));
    KM_TRY(retain_block(view->memory));
  }
  return KM_OK;
}

/* Runs the nodes from index `first` on. The operations that they submit are not recorded. */
static KmStatus run_recorded_nodes(int first) {
  const KmOperationList *list = &recorder.trace->operations;
  KmStatus status = KM_OK;
  km_is_thread_recording = false;
  for (int i = first; i < list->count && status == KM_OK; i++)
    status = km_run_node(list->nodes[i], list->device_id);
  km_is_thread_recording = true;
  return status;
}

static KmStatus record_operation(const KmOperation *operation) {
  KmTrace *trace = recorder.trace;
  KmOperationList *list = &trace->operations;
  const bool uses_host_memory = recorder.is_host_access_pending;
  recorder.is_host_access_pending = false;
  KM_TRY(km_check_recordable(operation));
  if (uses_host_memory) return reject_host_memory();
  KM_TRY(check_device(operation->device_id));
  KmNode *node;
  KM_TRY(km_create_node(list, operation, &node));
  KM_TRY(retain_operands(node));
  if (node->kind == KM_OPERATION_fill && ((KmFillArgs *)node->args)->source) {
    KM_TRY(check_outlives_body(((KmFillArgs *)node->args)->source, "rng"));
    KM_TRY(km_add_rng_input(&trace->inputs, list, &recorder.memory, node->args));
  }
  KM_TRY(km_insert_node(list, list->count, node));
  if (node->kind == KM_OPERATION_decode_transposed)
    *((const KmOptionalCodecArgs *)operation->args)->is_done = true;
  return trace->is_eager ? run_recorded_nodes(list->count - 1) : KM_OK;
}

static KmStatus observe_operation(const KmOperation *operation) {
  if (km_is_thread_recording && !km_is_query(operation->kind))
    return record_status(record_operation(operation));
  for (int i = 0; !km_is_thread_recording && i < operation->operand_count; i++) {
    const KmDense *view = operation->operands[i].view;
    if (view) track_block(view->memory);
  }
  return km_run_operation(operation);
}

static void observe_storage(KmMemory memory, KmStorageUse use) {
  if (!km_is_thread_recording) {
    track_block(memory);
  } else if (use == KM_STORAGE_HOST_READ || use == KM_STORAGE_HOST_WRITTEN ||
             (memory.block && memory.device_id == KM_HOST &&
              recorder.trace->operations.device_id != KM_HOST)) {
    recorder.has_used_host_memory = recorder.is_host_access_pending = true;
  } else if (use == KM_STORAGE_EMPTY && !memory.block) {
    /* A null pointer is an absent operand, which no resize can change. */
    recorder.trace->has_empty_operand |= memory.role != KM_NULL;
  } else {
    record_status(retain_block(memory));
  }
}

static pthread_mutex_t client_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_clients(void) { pthread_mutex_lock(&client_lock); }
static void unlock_clients(void) { pthread_mutex_unlock(&client_lock); }

[[gnu::constructor]] static void register_fork_handlers(void) {
  pthread_atfork(lock_clients, unlock_clients, unlock_clients);
}

static void add_clients(int change) {
  static int client_count;
  lock_clients();
  client_count += change;
  __atomic_store_n(&km_operation_observer, client_count ? observe_operation : nullptr,
                   __ATOMIC_RELAXED);
  __atomic_store_n(&km_storage_observer, client_count ? observe_storage : nullptr,
                   __ATOMIC_RELAXED);
  unlock_clients();
}

void km_begin_recording(KmTrace *trace, int device_id, const KmGraphMemory *memory,
                        const void *stack_base) {
  *trace = (KmTrace){.operations.device_id = device_id};
  recorder = (typeof(recorder)){trace, *memory, (uintptr_t)stack_base};
  km_is_thread_recording = true;
  add_clients(1);
}

KmStatus km_end_recording(KmStatus body_status) {
  add_clients(-1);
  km_is_thread_recording = false;
  KM_TRY(body_status);
  km_close_graph_inputs(&recorder.trace->inputs);
  if (recorder.has_used_host_memory) return reject_host_memory();
  if (recorder.status == KM_OK) return KM_OK;
  return KM_FAIL(recorder.status, "a call in the body cannot be recorded: %s",
                 km_get_pending_message());
}

KmStatus km_make_recording_eager(void) {
  if (!km_is_recording() || recorder.trace->is_eager) return KM_OK;
  recorder.trace->is_eager = true;
  recorder.memory.end_reuse(recorder.memory.context);
  return record_status(run_recorded_nodes(0));
}

KmStatus km_record_scalar(const double *value) {
  if (!km_is_recording()) return KM_OK;
  KM_TRY(check_outlives_body(value, "*value"));
  return km_add_scalar_input(&recorder.trace->inputs, &recorder.trace->operations, value);
}

void km_begin_block_tracking(void (*track)(KmMemory memory)) {
  block_tracker = track;
  add_clients(1);
}

void km_end_block_tracking(void) { add_clients(-1); }
