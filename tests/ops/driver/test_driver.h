/* The driver that runs a test on every row of the catalog and reports all failures.
 *
 *   KMAT_OPS=a,b     only operations whose names contain one of these; $ marks the end of a name
 *   KMAT_SEED=N      other inputs, layouts and pairings
 *   KMAT_ROUNDS=N    N times as many cases
 *   KMAT_WORKERS=N   cases in flight at once
 *   KMAT_PROGRESS=1  prints each row's time */
#ifndef KM_TESTS_OPS_DRIVER_TEST_DRIVER_H
#define KM_TESTS_OPS_DRIVER_TEST_DRIVER_H

#include "tests/ops/driver/test_run.h"
#include "tests/support/harness.h"

/* Exits as skipped if the CPU lacks the instruction set that KMAT_CPU names. */
void skip_if_isa_is_missing(void);
bool is_operation_selected(const char *name);
int get_round_count(void);
/* On a GPU several threads run the cases, because the references take most of the time. */
int get_worker_count(void);
/* Adds a loop test whose index runs over the selected rows. */
void add_operation_tests(TCase *tests, const TTest *test);

/* Starts a test of one row, and returns its default case, which has the run's seed. */
Case begin_operation_test(const Operation *operation);
/* Calls execute_test_run, and prints the case if it crashes. */
void execute_with_crash_report(TestRun *test_run);
/* Frees the test run, and prints its failure if it is among the row's first few. */
void finish_test_run(TestRun *test_run);
/* Fails the test if any test run recorded a failure. */
void end_operation_test(void);

#endif
