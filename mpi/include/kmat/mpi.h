/* kmat across processes: libkmat-mpi, found by `pkg-config kmat-mpi`.
 *
 * Every function here is collective: one thread of each rank of `comm` calls it, between MPI_Init
 * and MPI_Finalize. It succeeds on all ranks or fails on all ranks, with the status and message of
 * the lowest rank that failed. It is also an error if ranks call different functions of this header
 * at the same time. A rank that cannot continue can therefore call km_mpi_agree at any point and
 * stop: the others fail in their next call, whichever it is. Failures of MPI itself go to the error
 * handler of `comm`; if that returns, they are KM_ERR_IO on the ranks that saw them. */
#ifndef KMAT_MPI_H
#define KMAT_MPI_H

/* MPI's old C++ bindings would need another library. */
#if defined(__cplusplus) && !defined(OMPI_SKIP_MPICXX)
#define OMPI_SKIP_MPICXX 1
#endif

#include <kmat/cu_types.h>
#include <kmat/reader.h>
#include <mpi.h>

KM_BEGIN_DECLS

/* Divides each machine among its ranks. Call it before other work, on the thread that computes.
 * Cores that several ranks may run on are divided between them, for both kmat and OpenBLAS, unless
 * OMP_NUM_THREADS is set. `device` is as for km_device_select, except that "auto" and "gpu" assign
 * a machine's GPUs to its ranks round-robin. */
KM_MUST_USE KmStatus km_mpi_share_machine(const char *device, MPI_Comm comm);

/* Returns KM_OK if `status` and km_error() are KM_OK on every rank. A failed `status` is sent with
 * the text of km_error_message(), which km_report_error can set for your own failures. */
KM_MUST_USE KmStatus km_mpi_agree(KmStatus status, MPI_Comm comm);

/* Calls km_reader_open_table_share with one shard for each rank; some may be empty. Only opening is
 * collective. On failure *reader is NULL. */
KM_MUST_USE KmStatus km_mpi_reader_open_table(KmReader **reader, const char *specifier, KmKind kind,
                                              int flags, MPI_Comm comm);

/* In sums and broadcasts, x must have the same shape and dtype on all ranks. Strides and devices
 * may differ, and host and Cu types may be mixed. All ranks receive the same bits. A call with
 * invalid arguments changes nothing, but a GPU failure during the call can leave x partly updated.
 * Failures are also recorded in km_error(). */

/* x = the sum of every rank's x, added in the order of the ranks, in x's precision. */
KmStatus km_mpi_sum_matrix(KmMatrix *x, MPI_Comm comm);
KmStatus km_mpi_sum_vector(KmVector *x, MPI_Comm comm);
KmStatus km_mpi_sum_cu_matrix(KmCuMatrix *x, MPI_Comm comm);
KmStatus km_mpi_sum_cu_vector(KmCuVector *x, MPI_Comm comm);

/* x = the x of rank `root`. */
KmStatus km_mpi_broadcast_matrix(KmMatrix *x, int root, MPI_Comm comm);
KmStatus km_mpi_broadcast_vector(KmVector *x, int root, MPI_Comm comm);
KmStatus km_mpi_broadcast_cu_matrix(KmCuMatrix *x, int root, MPI_Comm comm);
KmStatus km_mpi_broadcast_cu_vector(KmCuVector *x, int root, MPI_Comm comm);

KM_END_DECLS
#endif
