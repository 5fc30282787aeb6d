/* One call of any public function, and what it did to its arguments. */
#ifndef KM_TESTS_STRESS_MISUSE_CALL_H
#define KM_TESTS_STRESS_MISUSE_CALL_H

#include "tests/stress/misuse/arguments.h"

typedef struct TestCall {
  const Function *f;
  Argument argument[MAX_PARAMETERS];
  unsigned snapshot_skip_mask; /* a bit for each argument that must not be read */
  Snapshot before[MAX_PARAMETERS], after[MAX_PARAMETERS];
  int64_t failing_allocation; /* the number of the host allocation that is to fail, or 0 */
  int64_t pool_growth_limit;  /* if not 0, one more than the bytes by which the pool may grow */
  bool is_out_of_memory;      /* that allocation was reached */
  void (*notify)(bool is_calling); /* if not null, runs just before and after the function */
  /* If not null, makes the call through invoke(call). A rejection may then change arguments. */
  void (*wrapper)(KmGraphBody invoke, void *call);
  bool is_rejected;
  KmStatus status;
  double result;
  char message[300];
} TestCall;

/* Sets the description of the current call, for failure and crash reports. */
[[gnu::format(printf, 1, 2)]] void set_call_description(const char *format, ...);
[[gnu::format(printf, 1, 2)]] void report_failure(const char *format, ...);
int get_failure_count(void);
int get_call_count(void);

constexpr int NO_PARAMETER = -1;
constexpr int ALL_PARAMETERS = -2;
/* Creates the sample arguments, and applies `perturbation` to `target_parameter`. */
TestCall *prepare_call(const Function *f, int target_parameter, Perturbation perturbation);
/* Makes the call. Reports a failure if a rejection is malformed or changes an argument. */
void run_call(TestCall *call);
void free_call(TestCall *call);

/* Reports a failure unless the result and the arguments outside the mask `skipped` equal the
 * reference call's, within rounding error. */
void expect_same_outcome(const TestCall *call, const TestCall *reference, unsigned skipped);

#endif
