#include "tests/support/mpi_job.h"

#include <stdlib.h>

/* These settings allow any user and any core count, and keep messages in this machine's shared
 * memory. */
static const char *const settings[][2] = {
    {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
    {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
    {"OMPI_MCA_plm", "isolated"},
    {"OMPI_MCA_pml", "ob1"},
    {"OMPI_MCA_btl", "self,vader"},
    {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
    {"OMPI_MCA_oob_tcp_if_include", "lo"},
    {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
    {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
    {"OMPI_MCA_mpi_yield_when_idle", "1"},
    {"OMPI_MCA_odls_base_sigkill_timeout", "0"},
    /* Open MPI does not free all that it allocates. */
    {"LSAN_OPTIONS", "detect_leaks=0"}};

constexpr int TIMED_OUT = 124;

int run_job(int ranks, const char *command) {
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
    setenv(settings[i][0], settings[i][1], 1);
  unsetenv("OMP_NUM_THREADS");
  char command_line[512];
  snprintf(command_line, sizeof command_line,
           "timeout 240 mpiexec --bind-to none -n %d %s </dev/null", ranks, command);
  const int status = run_program(command_line);
  ck_assert_msg(status != TIMED_OUT, "timed out: %s", command_line);
  return status;
}
