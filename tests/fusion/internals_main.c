/* The tests that link the library's objects. */
#include "tests/fusion/tests.h"

void add_tests(TCase *tests) {
  add_branch_tests(tests);
#ifdef HAVE_CUDA
  add_gpu_source_tests(tests);
#endif
}
