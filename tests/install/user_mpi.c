/* A user's MPI program. It succeeds if the ranks' ones add up to their number. */
#include <kmat/kmat.h>
#include <kmat/mpi.h>

int main(int argc, char **argv) {
  int ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  KmVector v = {0};
  km_vector_resize(&v, 1, KM_UNDEFINED);
  km_vector_set(&v, 1);
  km_mpi_sum_vector(&v, MPI_COMM_WORLD);
  const double sum = km_vector_sum(&v);
  km_vector_free(&v);
  MPI_Finalize();
  return km_error() != KM_OK || sum != ranks;
}
