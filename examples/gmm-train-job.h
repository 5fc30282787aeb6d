/* How gmm-train ends when any rank fails: together, and with one message. */
#ifndef GMM_TRAIN_JOB_H
#define GMM_TRAIN_JOB_H

#include <kmat/kmat.h>
#include <kmat/mpi.h>
#include <stdlib.h>
#include <string.h>

static int rank, ranks;
static KmWriter *output;

/* For collective calls, which fail on every rank at once. */
static void check_collective(KmStatus status) {
  if (status == KM_OK) return;
  if (rank == 0) fprintf(stderr, "gmm-train: %s\n", strstr(km_error_message(), ": ") + 2);
  km_writer_discard(output);
  MPI_Finalize();
  exit(1);
}

/* For this rank's own calls. The other ranks get the failure in their next collective call. */
static void check_status(KmStatus status) {
  if (status != KM_OK) check_collective(km_mpi_agree(status, MPI_COMM_WORLD));
}

static void check_condition(bool condition, const char *subject, const char *message) {
  if (!condition) check_status(km_report_error(KM_ERR_ARGUMENT, false, subject, message));
}

static void log_warnings(KmLogLevel level, const char *message, void *user) {
  (void)user;
  if (level == KM_LOG_WARNING) fprintf(stderr, "gmm-train: rank %d: %s\n", rank, message);
}

#endif
