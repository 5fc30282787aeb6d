#include "tests/device/support.h"

void add_tests(TCase *tests) {
  add_memory_tests(tests); /* first: it measures a GPU that kmat has not yet used */
  add_selection_tests(tests);
  add_transfer_tests(tests);
  add_graph_tests(tests);
  add_graph_operand_tests(tests);
  add_queue_tests(tests);
  add_dlpack_tests(tests);
  add_process_tests(tests);
}
