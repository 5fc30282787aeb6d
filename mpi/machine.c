/* Divides a machine's cores and GPUs among the ranks that run on it. */
#include <cblas.h>
#include <kmat/device.h>
#include <kmat/runtime.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/call.h"

constexpr int MAX_CPU_COUNT = 8192;
constexpr int CPU_SET_COUNT = MAX_CPU_COUNT / CPU_SETSIZE;

static const char *get_environment_value(const char *variable, const char *default_value) {
  const char *value = getenv(variable);
  return value && *value ? value : default_value;
}

/* Each core that this rank may run on counts as 1 / (the ranks that may run on it). */
static void divide_cores(KmMpiCall *call, MPI_Comm machine) {
  cpu_set_t affinity[CPU_SET_COUNT] = {0};
  uint16_t ranks_per_cpu[MAX_CPU_COUNT];
  const bool has_affinity = sched_getaffinity(0, sizeof affinity, affinity) == 0;
  for (int cpu = 0; cpu < MAX_CPU_COUNT; cpu++)
    ranks_per_cpu[cpu] = CPU_ISSET_S(cpu, sizeof affinity, affinity);
  const int code =
      MPI_Allreduce(MPI_IN_PLACE, ranks_per_cpu, MAX_CPU_COUNT, MPI_UINT16_T, MPI_SUM, machine);
  if (!km_mpi_check_code(call, code) || !has_affinity ||
      get_environment_value("OMP_NUM_THREADS", nullptr))
    return;

  double core_count = 0;
  for (int cpu = 0; cpu < MAX_CPU_COUNT; cpu++) {
    if (CPU_ISSET_S(cpu, sizeof affinity, affinity)) core_count += 1.0 / ranks_per_cpu[cpu];
  }
  /* OpenMP's thread binding narrows this thread's mask to one OpenMP place, whatever the rank's
   * mask is. */
  if (omp_get_proc_bind() != omp_proc_bind_false) {
    core_count *= (double)omp_get_num_procs() / CPU_COUNT_S(sizeof affinity, affinity);
  }
  const int thread_count = (int)fmax(1, fmin(core_count + 1e-6, km_num_threads()));
  km_set_num_threads(thread_count);
  omp_set_num_threads(thread_count);
  if (openblas_get_num_threads() > thread_count) openblas_set_num_threads(thread_count);
}

static KmStatus select_device(const char *device, int local_rank) {
  const char *name = device ? device : get_environment_value("KMAT_DEVICE", "auto");
  const int gpu_count =
      strcmp(name, "auto") == 0 || strcmp(name, "gpu") == 0 ? km_device_count() : 0;
  for (int attempt = 0; gpu_count > 1 && attempt < gpu_count; attempt++) {
    char number[16];
    snprintf(number, sizeof number, "%d", (local_rank + attempt) % gpu_count);
    if (km_device_select(number) == KM_OK) return KM_OK;
  }
  return km_device_select(device);
}

KmStatus km_mpi_share_machine(const char *device, MPI_Comm comm) {
  KmMpiCall call;
  MPI_Comm machine;
  if (km_mpi_begin_call(&call, __func__, KM_MPI_SHARE_MACHINE, comm) &&
      km_mpi_exchange_status(&call) &&
      km_mpi_check_code(
          &call, MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine))) {
    int local_rank = 0;
    MPI_Comm_rank(machine, &local_rank);
    divide_cores(&call, machine);
    MPI_Comm_free(&machine);
    km_mpi_record_status(&call, select_device(device, local_rank));
    km_mpi_exchange_status(&call);
  }
  return km_mpi_end_call(&call, false);
}
