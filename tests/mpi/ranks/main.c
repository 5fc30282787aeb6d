#include "ranks.h"

int rank, rank_count;

void fail_expectation(const char *file, int line, const char *expected) {
  fprintf(stderr, "%s:%d: rank %d of %d expected %s; the last error is \"%s\"\n", file, line, rank,
          rank_count, expected, km_error_message());
  _Exit(1);
}

static void discard_log(KmLogLevel level, const char *message, void *user) {
  (void)level, (void)message, (void)user;
}

int main(int argc, char **argv) {
  km_set_log_handler(discard_log, nullptr);
  FAILS(km_mpi_sum_matrix(&(KmMatrix){0}, WORLD), KM_ERR_ARGUMENT, "MPI is not running");
  int threading;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &rank_count);
  if (argc > 1 && strcmp(argv[1], "long") == 0) {
    test_long_vector();
  } else {
    test_machine();
    test_collectives();
    test_errors();
  }
  MPI_Finalize();
  FAILS(km_mpi_agree(KM_OK, WORLD), KM_ERR_ARGUMENT, "MPI is not running");
  if (rank == 0) printf("passed on %d\n", rank_count);
  return 0;
}
