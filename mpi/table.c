/* Opens one shard of a table on each rank. */
#include "mpi/call.h"

KmStatus km_mpi_reader_open_table(KmReader **reader, const char *specifier, KmKind kind, int flags,
                                  MPI_Comm comm) {
  KmMpiCall call;
  if (reader) *reader = nullptr;
  if (km_mpi_begin_call(&call, __func__, KM_MPI_OPEN_TABLE, comm)) {
    km_mpi_record_status(&call, km_reader_open_table_share(reader, specifier, kind, flags,
                                                           call.rank, call.rank_count));
    if (!km_mpi_exchange_status(&call) && reader) {
      km_mpi_record_status(&call, km_reader_close(*reader));
      *reader = nullptr;
    }
  }
  return km_mpi_end_call(&call, false);
}
