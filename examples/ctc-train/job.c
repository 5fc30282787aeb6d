#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank = 0, rank_count = 1;

#ifdef HAVE_MPI
#include <kmat/mpi.h>

/* A collective call fails on every rank at once. */
static void check_collective(KmStatus status) {
  if (status == KM_OK) return;
  if (rank == 0) fprintf(stderr, "ctc-train: %s\n", strstr(km_error_message(), ": ") + 2);
  MPI_Finalize();
  exit(1);
}

void start_job(const char *device) {
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  check_collective(km_mpi_share_machine(device, MPI_COMM_WORLD));
}

void finish_job(void) {
  check_collective(km_mpi_agree(KM_OK, MPI_COMM_WORLD));
  MPI_Finalize();
}

/* The other ranks receive the failure in their next collective call. */
void check_status(KmStatus status) {
  if (status != KM_OK || km_error() != KM_OK)
    check_collective(km_mpi_agree(status, MPI_COMM_WORLD));
}

void sum_across_ranks(KmCuMatrix *x) {
  if (rank_count > 1) check_collective(km_mpi_sum_cu_matrix(x, MPI_COMM_WORLD));
}

void broadcast_from_first_rank(KmCuMatrix *x) {
  if (rank_count > 1) check_collective(km_mpi_broadcast_cu_matrix(x, 0, MPI_COMM_WORLD));
}

#else

void start_job(const char *device) { check_status(km_device_select(device)); }
void finish_job(void) { check_status(KM_OK); }

void check_status(KmStatus status) {
  if (status == KM_OK && km_error() == KM_OK) return;
  fprintf(stderr, "ctc-train: %s\n",
          status == KM_OK ? km_first_error_message() : km_error_message());
  exit(1);
}

void sum_across_ranks(KmCuMatrix *) {}
void broadcast_from_first_rank(KmCuMatrix *) {}

#endif

void fail_job(const char *format, ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  check_status(km_report_error(KM_ERR_ARGUMENT, false, "invalid input", message));
  abort(); /* check_status has exited */
}

void *check_allocation(void *memory) {
  if (!memory) check_status(km_report_error(KM_ERR_MEMORY, false, "malloc", "out of memory"));
  return memory;
}
