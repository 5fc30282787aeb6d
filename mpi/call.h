/* The state of one collective call, and the status exchanges through which its ranks learn of each
 * other's failures. */
#ifndef KM_MPI_CALL_H
#define KM_MPI_CALL_H

#include <kmat/mpi.h>

typedef enum KmMpiCallKind {
  KM_MPI_AGREE,
  KM_MPI_SHARE_MACHINE,
  KM_MPI_OPEN_TABLE,
  KM_MPI_SUM,
  KM_MPI_BROADCAST
} KmMpiCallKind;

/* The arguments that must be equal on all ranks. */
typedef struct KmMpiSignature {
  int64_t kind, rows, cols, dtype, root;
} KmMpiSignature;

typedef struct KmMpiCall {
  const char *function;
  MPI_Comm comm;
  KmMpiSignature signature;
  int rank, rank_count;
  bool can_fail; /* work after the exchange can fail on this rank; after an exchange, on any rank */
  bool is_finished; /* a failure ended the call: no more MPI calls are made */
  KmStatus status;
  char message[1024];
} KmMpiCall;

/* Returns false if MPI or `comm` cannot be used. */
bool km_mpi_begin_call(KmMpiCall *call, const char *function, KmMpiCallKind kind, MPI_Comm comm);
/* Reports the call's failure, if it has one, and returns its status. */
KmStatus km_mpi_end_call(const KmMpiCall *call, bool sticky);

/* The next three functions record this rank's first failure. */
[[gnu::format(printf, 3, 4)]] void km_mpi_record_failure(KmMpiCall *call, KmStatus status,
                                                         const char *format, ...);
/* Records the failure of a kmat call, with its message. */
void km_mpi_record_status(KmMpiCall *call, KmStatus status);
/* Records the failure of an MPI call. Returns whether it succeeded. */
bool km_mpi_check_code(KmMpiCall *call, int code);

/* Returns true if no rank has failed and all have the same signature. Otherwise every rank records
 * the same failure. */
bool km_mpi_exchange_status(KmMpiCall *call);

#endif
