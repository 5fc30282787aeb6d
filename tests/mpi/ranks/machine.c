/* Tests the division of a machine's cores, and of mocked GPUs. */
#include <cblas.h>
#include <dlfcn.h>
#include <omp.h>

#include "ranks.h"

static int mock_gpu_count;
static const char *failing_device = "";
static char selected_device[16];

/* These two functions interpose those of libkmat. */
int km_device_count(void) {
  return mock_gpu_count ? mock_gpu_count : ((int (*)(void))dlsym(RTLD_NEXT, __func__))();
}

KmStatus km_device_select(const char *name) {
  if (!mock_gpu_count) return ((KmStatus (*)(const char *))dlsym(RTLD_NEXT, __func__))(name);
  snprintf(selected_device, sizeof selected_device, "%s", name);
  return strcmp(selected_device, failing_device) == 0 ? KM_ERR_DEVICE : KM_OK;
}

static void test_gpus(void) {
  mock_gpu_count = 2;
  OK(km_mpi_share_machine("auto", WORLD));
  EXPECT(strcmp(selected_device, rank % 2 ? "1" : "0") == 0);
  OK(km_mpi_share_machine("cpu", WORLD));
  EXPECT(strcmp(selected_device, "cpu") == 0);
  failing_device = "0";
  OK(km_mpi_share_machine("gpu", WORLD));
  EXPECT(strcmp(selected_device, "1") == 0);
  mock_gpu_count = 0;
}

/* The suite binds no rank to a core, and sets no thread count. */
void test_machine(void) {
  const int core_count = omp_get_num_procs(),
            thread_count = core_count > rank_count ? core_count / rank_count : 1;
  setenv("OMP_NUM_THREADS", "as the user chose", 1);
  OK(km_mpi_share_machine(nullptr, WORLD));
  EXPECT(km_num_threads() == core_count);
  unsetenv("OMP_NUM_THREADS");
  test_gpus();
  OK(km_mpi_share_machine(nullptr, WORLD));
  EXPECT(km_num_threads() == thread_count && omp_get_max_threads() == thread_count);
  EXPECT(openblas_get_num_threads() <= thread_count);
}
