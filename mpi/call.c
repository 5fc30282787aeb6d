#include "mpi/call.h"

#include <inttypes.h>
#include <kmat/report.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void km_mpi_record_failure(KmMpiCall *call, KmStatus status, const char *format, ...) {
  if (status == KM_OK || call->status != KM_OK) return;
  call->status = status;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(call->message, sizeof call->message, format, arguments);
  va_end(arguments);
}

void km_mpi_record_status(KmMpiCall *call, KmStatus status) {
  if (status == KM_OK) return;
  const char *message = km_error_message(), *after_function = strstr(message, ": ");
  km_mpi_record_failure(call, status, "%s", after_function ? after_function + 2 : message);
}

bool km_mpi_check_code(KmMpiCall *call, int code) {
  if (code == MPI_SUCCESS) return true;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length;
  MPI_Error_string(code, text, &length);
  km_mpi_record_failure(call, KM_ERR_IO, "MPI failed: %s", text);
  call->is_finished = true;
  return false;
}

static const char *diagnose_communicator(MPI_Comm comm) {
  int started = 0, finished = 0, is_intercommunicator = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finished);
  if (!started || finished) return "MPI is not running: call between MPI_Init and MPI_Finalize";
  if (comm == MPI_COMM_NULL) return "comm is MPI_COMM_NULL; expected a communicator";
  MPI_Comm_test_inter(comm, &is_intercommunicator);
  return is_intercommunicator ? "comm is an intercommunicator; expected an intracommunicator"
                              : nullptr;
}

bool km_mpi_begin_call(KmMpiCall *call, const char *function, KmMpiCallKind kind, MPI_Comm comm) {
  *call = (KmMpiCall){function, comm, {kind}};
  const char *problem = diagnose_communicator(comm);
  if (!problem) {
    return km_mpi_check_code(call, MPI_Comm_rank(comm, &call->rank)) &&
           km_mpi_check_code(call, MPI_Comm_size(comm, &call->rank_count));
  }
  km_mpi_record_failure(call, KM_ERR_ARGUMENT, "%s", problem);
  call->is_finished = true;
  return false;
}

KmStatus km_mpi_end_call(const KmMpiCall *call, bool sticky) {
  return km_report_error(call->status, sticky, call->function, call->message);
}

static void broadcast_failure(KmMpiCall *call, int failed_rank) {
  struct {
    KmStatus status;
    char message[sizeof call->message];
  } failure = {call->status};
  memcpy(failure.message, call->message, sizeof failure.message);
  if (!km_mpi_check_code(call,
                         MPI_Bcast(&failure, sizeof failure, MPI_BYTE, failed_rank, call->comm)))
    return;
  call->status = KM_OK;
  km_mpi_record_failure(call, failure.status, "rank %d: %s", failed_rank, failure.message);
}

static void report_mismatch(KmMpiCall *call, const KmMpiSignature *low,
                            const KmMpiSignature *high) {
  static const char *const call_names[] = {"km_mpi_agree", "km_mpi_share_machine",
                                           "km_mpi_reader_open_table", "a sum", "a broadcast"};
  if (low->kind != high->kind) {
    km_mpi_record_failure(call, KM_ERR_ARGUMENT,
                          "some ranks call %s and some %s; expected the same call on all ranks",
                          call_names[low->kind], call_names[high->kind]);
  } else if (low->rows != high->rows || low->cols != high->cols) {
    km_mpi_record_failure(call, KM_ERR_SHAPE,
                          "x has %" PRId64 " to %" PRId64 " rows and %" PRId64 " to %" PRId64
                          " columns; expected the same shape on all ranks",
                          low->rows, high->rows, low->cols, high->cols);
  } else if (low->dtype != high->dtype) {
    km_mpi_record_failure(call, KM_ERR_DTYPE,
                          "x has dtype %s on some ranks and %s on others; expected one dtype",
                          km_dtype_name((KmDtype)low->dtype), km_dtype_name((KmDtype)high->dtype));
  } else {
    km_mpi_record_failure(call, KM_ERR_ARGUMENT,
                          "root is %" PRId64 " on some ranks and %" PRId64
                          " on others; expected one root",
                          low->root, high->root);
  }
}

static KmMpiSignature negate_signature(const KmMpiSignature *t) {
  return (KmMpiSignature){-t->kind, -t->rows, -t->cols, -t->dtype, -t->root};
}

/* Every exchange is the same MPI call, so ranks that are in different kmat calls still match. One
 * minimum over the signatures and their negations gives the range of each field. */
bool km_mpi_exchange_status(KmMpiCall *call) {
  if (call->is_finished) return false;
  struct {
    int64_t failed_rank, cannot_fail;
    KmMpiSignature low, minus_high;
  } all = {call->status == KM_OK ? call->rank_count : call->rank, !call->can_fail, call->signature,
           negate_signature(&call->signature)};
  const int count = sizeof all / sizeof(int64_t);
  if (!km_mpi_check_code(
          call, MPI_Allreduce(MPI_IN_PLACE, &all, count, MPI_INT64_T, MPI_MIN, call->comm))) {
    return false;
  }
  const KmMpiSignature high = negate_signature(&all.minus_high);
  if (all.failed_rank < call->rank_count) {
    broadcast_failure(call, (int)all.failed_rank);
  } else if (memcmp(&all.low, &high, sizeof high) != 0) {
    report_mismatch(call, &all.low, &high);
  }
  call->can_fail = !all.cannot_fail;
  call->is_finished = call->status != KM_OK;
  return !call->is_finished;
}

KmStatus km_mpi_agree(KmStatus status, MPI_Comm comm) {
  KmMpiCall call;
  if (km_mpi_begin_call(&call, __func__, KM_MPI_AGREE, comm)) {
    const char *message = km_error_message();
    km_mpi_record_failure(&call, status, "%s", *message ? message : km_status_name(status));
    const KmStatus sticky = km_error();
    km_mpi_record_failure(&call, sticky, "%s", km_first_error_message());
    km_mpi_exchange_status(&call);
  }
  return km_mpi_end_call(&call, false);
}
