/* mpiexec -n 2 mpi-times: kmat's sum and broadcast of doubles beside MPI's own, in microseconds. */
#include <kmat/kmat.h>
#include <kmat/mpi.h>
#include <math.h>

enum { ALLREDUCE, SUM, CU_SUM, BCAST, BROADCAST, CU_BROADCAST, METHOD_COUNT };

static void run_method(int method, KmVector *v, KmCuVector *cu) {
  MPI_Comm world = MPI_COMM_WORLD;
  if (method == ALLREDUCE) MPI_Allreduce(MPI_IN_PLACE, v->data, v->dim, MPI_DOUBLE, MPI_SUM, world);
  if (method == SUM) km_mpi_sum_vector(v, world);
  if (method == CU_SUM) km_mpi_sum_cu_vector(cu, world);
  if (method == BCAST) MPI_Bcast(v->data, v->dim, MPI_DOUBLE, 0, world);
  if (method == BROADCAST) km_mpi_broadcast_vector(v, 0, world);
  if (method == CU_BROADCAST) km_mpi_broadcast_cu_vector(cu, 0, world);
}

/* The minimum of five rounds, each timed until the last rank finishes. */
static double measure_seconds(int method, KmVector *v, KmCuVector *cu) {
  const int repeat_count = (int)(1 + 1000000 / (v->dim + 5000));
  double best = INFINITY;
  for (int round = 0; round < 5; round++) {
    MPI_Barrier(MPI_COMM_WORLD);
    const KmTimer timer = km_timer();
    for (int i = 0; i < repeat_count; i++) run_method(method, v, cu);
    km_device_synchronize();
    MPI_Barrier(MPI_COMM_WORLD);
    best = fmin(best, km_timer_elapsed(timer) / repeat_count);
  }
  return best;
}

int main(int argc, char **argv) {
  static const int64_t dims[] = {1, 500, 5000, 41553, 500000, 8000000};
  int threading, rank;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const bool is_ready = km_mpi_share_machine(nullptr, MPI_COMM_WORLD) == KM_OK;
  if (rank == 0) {
    puts(is_ready ? "bytes\tMPI_Allreduce\tsum\tCu sum\tMPI_Bcast\tbroadcast\tCu broadcast"
                  : km_error_message());
  }
  KmVector v = {.dtype = KM_F64};
  KmCuVector cu = {.dtype = KM_F64};
  for (size_t i = 0; is_ready && i < sizeof dims / sizeof *dims; i++) {
    km_vector_resize(&v, dims[i], KM_SET_ZERO);
    km_cu_vector_resize(&cu, dims[i], KM_SET_ZERO);
    if (km_mpi_agree(KM_OK, MPI_COMM_WORLD) != KM_OK) break;
    if (rank == 0) printf("%lld", (long long)dims[i] * 8);
    for (int method = 0; method < METHOD_COUNT; method++) {
      const double seconds = measure_seconds(method, &v, &cu);
      if (rank == 0) printf("\t%.2f%s", 1e6 * seconds, method == METHOD_COUNT - 1 ? "\n" : "");
    }
  }
  km_vector_free(&v);
  km_cu_vector_free(&cu);
  MPI_Finalize();
  return !is_ready || km_error() != KM_OK;
}
