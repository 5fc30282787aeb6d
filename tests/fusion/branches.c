/* The branches of a GPU's schedule order every two nodes that conflict. A race would rarely show in
 * a result, so this checks the schedules of recorded lists directly. */
#include <stdlib.h>

#include "cudamatrix/runtime/recording.h"
#include "matrix/graph/dependencies.h"
#include "tests/fusion/program.h"

static void run_programs(void *programs) {
  for (int i = 0; i < 12; i++) run_program((Program *)programs + i % 3);
}

START_TEST(a_schedule_orders_all_conflicting_nodes) {
  Program programs[3];
  for (int i = 0; i < 3; i++)
    programs[i] = create_program((ProgramOptions){3 * _i + i, KM_F32, 33, 8, i > 0});
  KmRecording recording = {run_programs, programs, KM_HOST};
  ck_ok(km_record_graph_body(&recording));
  KmOperationList *list = &recording.trace.operations;
  list->device_id = KM_HOST + 1;
  ck_ok(km_assign_branches(list));

  /* Node i follows the nodes of branch b whose index is less than clocks[i][b]. */
  int (*clocks)[KM_MAX_BRANCHES] = calloc(list->count, sizeof *clocks);
  int last[KM_MAX_BRANCHES] = {};
  for (int i = 0; i < list->count; i++) {
    const KmNode *node = list->nodes[i];
    for (int b = 0; b < KM_MAX_BRANCHES; b++) {
      const int predecessor = (b == node->branch ? last[b] : node->predecessors[b]) - 1;
      if (predecessor < 0) continue;
      ck_assert(predecessor < i && list->nodes[predecessor]->branch == b);
      for (int k = 0; k < KM_MAX_BRANCHES; k++)
        clocks[i][k] = (int)km_max(clocks[i][k], clocks[predecessor][k]);
    }
    for (int j = 0; j < i; j++) {
      if (km_nodes_conflict(list->nodes[j], node) && j >= clocks[i][list->nodes[j]->branch])
        ck_abort_msg("node %d does not wait for node %d", i, j);
    }
    clocks[i][node->branch] = last[node->branch] = i + 1;
  }
  ck_assert(list->count > 100 && last[1] > 0);
  free(clocks);
  km_discard_recording(&recording);
  for (int i = 0; i < 3; i++) free_program(&programs[i]);
}

void add_branch_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_schedule_orders_all_conflicting_nodes, 0, 8);
}
