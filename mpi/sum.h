/* Sums a packed host array over the ranks. MPI_Allreduce guarantees neither an order of addition
 * nor the same result on every rank, so MPI only moves the data. */
#ifndef KM_MPI_SUM_H
#define KM_MPI_SUM_H

#include "mpi/call.h"

/* Stores the element-wise sum of two arrays of `bytes`. dst may be a or b. */
typedef void KmMpiAdder(void *dst, const void *a, const void *b, size_t bytes);
/* Returns null for a dtype that the collectives do not support. */
KmMpiAdder *km_mpi_get_adder(KmDtype dtype);

/* The workspace size for an array of up to `bytes`. */
size_t km_mpi_get_sum_workspace_size(const KmMpiCall *call, size_t bytes);
/* `bytes` is well below 2^31. */
void km_mpi_sum_array(KmMpiCall *call, void *data, size_t bytes, void *workspace);

#endif
