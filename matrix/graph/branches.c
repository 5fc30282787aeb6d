/* Chooses the nodes that run concurrently. */
#include <math.h>
#include <stdlib.h>

#include "base/parallel.h"
#include "matrix/core/chain.h"
#include "matrix/graph/dependencies.h"

static double count_bytes(const KmNode *node) {
  double bytes = 0;
  for (const KmNodeOperand *x = node->operands; x < node->operands + node->operand_count; x++) {
    bytes += (double)(x->view.rows * x->view.cols) * (double)km_dtype_size(x->view.dtype) *
             (x->use == KM_UPDATES ? 2 : 1);
  }
  return bytes;
}

static double count_multiplications(const KmNode *node) {
  if (node->kind != KM_OPERATION_gemm) return 0;
  const KmGemmArgs *args = node->args;
  const KmGemm *gemm = args->gemms;
  return (double)(args->count * km_max(gemm->tap_count, 1)) * (double)km_get_gemm_k(gemm) *
         (double)(gemm->dst.rows * gemm->dst.cols);
}

int64_t km_estimate_work(const KmNode *node) {
  int64_t work = 0;
  for (int i = 0; i < node->member_count; i++) work += km_estimate_work(node->members[i]);
  if (node->member_count) return work;
  const int cost =
      node->kind == KM_OPERATION_map ? km_map_traits[((const KmMapArgs *)node->args)->op].cost : 1;
  return (int64_t)fmin(count_bytes(node) / 8 * cost + count_multiplications(node) / 4, 0x1p50);
}

/* Whether the node uses one thread, but takes longer than handing it to another. */
static bool is_small_task(const KmNode *node) {
  const int64_t work = km_estimate_work(node);
  return (node->kind == KM_OPERATION_map || node->kind == KM_OPERATION_chain ||
          node->kind == KM_OPERATION_reduce || node->kind == KM_OPERATION_gemm) &&
         work >= KM_WORK_PER_THREAD / 8 && work < 2 * KM_WORK_PER_THREAD;
}

/* Groups consecutive small nodes that are independent. */
static void assign_host_branches(const KmOperationList *list) {
  for (int i = 1, first = 0; i < list->count; i++) {
    bool joins_group = i - first < KM_FUSION_WINDOW && is_small_task(list->nodes[i]) &&
                       is_small_task(list->nodes[first]);
    for (int k = first; k < i && joins_group; k++)
      joins_group = !km_nodes_conflict(list->nodes[k], list->nodes[i]);
    if (!joins_group) first = i;
    list->nodes[i]->branch = i - first;
  }
}

/* Times are in microseconds. They only rank alternatives, so one GPU's rates serve for all. */
constexpr double LAUNCH_TIME = 2;
constexpr double GEMM_LATENCY = 4;
constexpr double CROSS_BRANCH_DELAY = 2;
constexpr int DEPENDENCY_WINDOW = 64; /* a node depends on every node before its window */

typedef struct Task {
  uint64_t dependencies;      /* bit d - 1 is set if it conflicts with the node d before it */
  double duration, busy_time; /* the second is the time for which it would fill the GPU */
  double path_time;           /* of the longest path from its start to the end of the graph */
  int successor;              /* the next node on that path, or 0 */
  double end_time;
} Task;

typedef struct Branch {
  int last;                     /* the index of its last node, or -1 */
  int awaited[KM_MAX_BRANCHES]; /* the latest `predecessors` of its nodes */
} Branch;

static void analyze_tasks(const KmOperationList *list, Task *tasks) {
  for (int i = list->count - 1; i >= 0; i--) {
    const KmNode *node = list->nodes[i];
    Task *task = &tasks[i];
    task->busy_time = fmax(count_bytes(node) / 3e6, count_multiplications(node) / 3e8);
    task->duration =
        task->busy_time + LAUNCH_TIME + (node->kind == KM_OPERATION_gemm) * GEMM_LATENCY;
    task->path_time += task->duration;
    for (int d = 1; d <= km_min(i, DEPENDENCY_WINDOW); d++) {
      if (!km_nodes_conflict(list->nodes[i - d], node)) continue;
      task->dependencies |= UINT64_C(1) << (d - 1);
      if (task->path_time < tasks[i - d].path_time) continue;
      tasks[i - d].path_time = task->path_time;
      tasks[i - d].successor = i;
    }
  }
}

/* The earliest start of a node on branch b, given its latest dependency on each branch. */
static double get_start_time(const Task *tasks, const Branch *branches, const int *predecessors,
                             int b) {
  double time =
      branches[b].last < 0 ? CROSS_BRANCH_DELAY * (b > 0) : tasks[branches[b].last].end_time;
  for (int other = 0; other < KM_MAX_BRANCHES; other++) {
    if (other != b && predecessors[other] > branches[b].awaited[other])
      time = fmax(time, tasks[predecessors[other] - 1].end_time + CROSS_BRANCH_DELAY);
  }
  return time;
}

/* A node continues the branch whose longest path it is on. Any other starts as early as it can,
 * without delaying a longer path. */
static int choose_branch(const Task *tasks, const Branch *branches, const int *predecessors,
                         int index) {
  int best = 0;
  double min_cost = INFINITY;
  for (int b = 0; b < KM_MAX_BRANCHES; b++) {
    const int successor = branches[b].last < 0 ? 0 : tasks[branches[b].last].successor;
    double cost = get_start_time(tasks, branches, predecessors, b);
    if (successor > index && tasks[successor].path_time > tasks[index].path_time)
      cost += tasks[index].duration + tasks[successor].path_time - tasks[index].path_time;
    if (successor == index) cost -= CROSS_BRANCH_DELAY / 2;
    if (cost < min_cost) min_cost = cost, best = b;
  }
  return best;
}

/* Returns the estimated time of the graph. */
static double schedule_tasks(const KmOperationList *list, Task *tasks) {
  Branch branches[KM_MAX_BRANCHES] = {};
  for (int b = 0; b < KM_MAX_BRANCHES; b++) branches[b].last = -1;
  int before_window[KM_MAX_BRANCHES] = {};
  double end_time = 0;
  for (int i = 0; i < list->count; i++) {
    KmNode *node = list->nodes[i];
    if (i > DEPENDENCY_WINDOW)
      before_window[list->nodes[i - DEPENDENCY_WINDOW - 1]->branch] = i - DEPENDENCY_WINDOW;
    int *predecessors = node->predecessors;
    for (int b = 0; b < KM_MAX_BRANCHES; b++) predecessors[b] = before_window[b];
    for (int d = DEPENDENCY_WINDOW; d > 0; d--) {
      if (tasks[i].dependencies >> (d - 1) & 1)
        predecessors[list->nodes[i - d]->branch] = i - d + 1;
    }
    node->branch = choose_branch(tasks, branches, predecessors, i);
    Branch *branch = &branches[node->branch];
    tasks[i].end_time =
        get_start_time(tasks, branches, predecessors, node->branch) + tasks[i].duration;
    end_time = fmax(end_time, tasks[i].end_time + CROSS_BRANCH_DELAY * (node->branch > 0));
    branch->last = i;
    for (int b = 0; b < KM_MAX_BRANCHES; b++) {
      if (b == node->branch || predecessors[b] <= branch->awaited[b]) predecessors[b] = 0;
      if (predecessors[b]) branch->awaited[b] = predecessors[b];
    }
  }
  return end_time;
}

static KmStatus assign_gpu_branches(const KmOperationList *list) {
  Task *tasks = calloc(list->count, sizeof *tasks);
  if (!tasks) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory to schedule a graph");
  analyze_tasks(list, tasks);
  double serial_time = 0, busy_time = 0;
  for (int i = 0; i < list->count; i++) {
    serial_time += tasks[i].duration;
    busy_time += tasks[i].busy_time;
  }
  /* A graph with one branch is cheaper to launch, and its kernels overlap their prologues. */
  constexpr double MIN_GAIN = 0.05;
  constexpr double FIXED_COST = 4;
  const bool is_faster =
      fmax(schedule_tasks(list, tasks), busy_time) + FIXED_COST < (1 - MIN_GAIN) * serial_time;
  free(tasks);
  for (int i = 0; !is_faster && i < list->count; i++) {
    list->nodes[i]->branch = 0;
    for (int b = 0; b < KM_MAX_BRANCHES; b++) list->nodes[i]->predecessors[b] = 0;
  }
  return KM_OK;
}

KmStatus km_assign_branches(KmOperationList *list) {
  if (list->count < 2) return KM_OK;
  if (list->device_id != KM_HOST) return assign_gpu_branches(list);
  assign_host_branches(list);
  return KM_OK;
}
