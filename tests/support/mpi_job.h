/* For tests that start MPI jobs. */
#ifndef KM_TESTS_SUPPORT_MPI_JOB_H
#define KM_TESTS_SUPPORT_MPI_JOB_H

#include "tests/support/files.h"

/* Runs a command on this many ranks of this machine, as run_program does. A job that hangs fails
 * the test. */
int run_job(int ranks, const char *command);
#define ck_job(ranks, command) \
  ck_assert_msg(run_job(ranks, command) == 0, "%.3000s", read_test_file("err").data)

#endif
