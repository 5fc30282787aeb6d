#include "mpi/sum.h"

#include <string.h>

/* Up to this total size over all ranks, each rank gathers every array and adds them, in one
 * exchange. A longer array is divided into one slice per rank, which sums that slice and sends it
 * to the others. */
constexpr int MAX_GATHERED_BYTES = 32 << 10;
constexpr int SLICE_ALIGNMENT = 64;

static bool is_gathered(const KmMpiCall *call, size_t bytes) {
  return bytes * (size_t)call->rank_count <= MAX_GATHERED_BYTES;
}

static size_t get_slice_bytes(const KmMpiCall *call, size_t bytes) {
  return (bytes / SLICE_ALIGNMENT / (size_t)call->rank_count + 1) * SLICE_ALIGNMENT;
}

size_t km_mpi_get_sum_workspace_size(const KmMpiCall *call, size_t bytes) {
  const size_t sliced_bytes =
      (get_slice_bytes(call, bytes) + 4 * sizeof(int)) * (size_t)call->rank_count;
  return sliced_bytes > MAX_GATHERED_BYTES ? sliced_bytes : MAX_GATHERED_BYTES;
}

static void add_f32(void *dst, const void *a, const void *b, size_t bytes) {
#pragma omp simd
  for (size_t i = 0; i < bytes / sizeof(float); i++)
    ((float *)dst)[i] = ((const float *)a)[i] + ((const float *)b)[i];
}

static void add_f64(void *dst, const void *a, const void *b, size_t bytes) {
#pragma omp simd
  for (size_t i = 0; i < bytes / sizeof(double); i++)
    ((double *)dst)[i] = ((const double *)a)[i] + ((const double *)b)[i];
}

KmMpiAdder *km_mpi_get_adder(KmDtype dtype) {
  switch (dtype) {
    case KM_F32:
    case KM_C64: return add_f32;
    case KM_F64:
    case KM_C128: return add_f64;
    default: return nullptr;
  }
}

/* `addends` has an array for each rank, except that the array of `own_rank` is in `own`, which
 * receives the sum. The partial sum is kept in the first array until `own` has been read. */
static void add_in_order(const KmMpiCall *call, int own_rank, void *own, char *addends,
                         size_t bytes) {
  KmMpiAdder *const add = km_mpi_get_adder((KmDtype)call->signature.dtype);
  const void *sum = own_rank == 0 ? own : addends;
  for (int rank = 1; rank < call->rank_count; rank++) {
    const void *addend = rank == own_rank ? own : addends + (size_t)rank * bytes;
    void *dst = rank < own_rank ? addends : own;
    add(dst, sum, addend, bytes);
    sum = dst;
  }
}

static void sum_gathered(KmMpiCall *call, void *data, int bytes, char *workspace) {
  if (km_mpi_check_code(
          call, MPI_Allgather(data, bytes, MPI_BYTE, workspace, bytes, MPI_BYTE, call->comm))) {
    /* The sum of two NaNs depends on the operand order, so all ranks execute the same additions. */
    memcpy(data, workspace, (size_t)bytes);
    add_in_order(call, 0, data, workspace, (size_t)bytes);
  }
}

static void sum_sliced(KmMpiCall *call, char *data, int bytes, char *workspace) {
  const int rank_count = call->rank_count, own_rank = call->rank,
            slice = (int)get_slice_bytes(call, (size_t)bytes);
  int *sizes = (int *)(workspace + (size_t)slice * (size_t)rank_count),
      *starts = sizes + rank_count;
  int *addend_sizes = starts + rank_count, *addend_starts = addend_sizes + rank_count;
  for (int rank = 0, start = 0; rank < rank_count; start += sizes[rank++]) {
    starts[rank] = start;
    sizes[rank] = bytes - start < slice ? bytes - start : slice;
  }
  const int own = sizes[own_rank];
  for (int rank = 0; rank < rank_count; rank++) {
    addend_starts[rank] = rank * own;
    addend_sizes[rank] = own;
  }
  sizes[own_rank] = addend_sizes[own_rank] = 0;
  if (!km_mpi_check_code(call, MPI_Alltoallv(data, sizes, starts, MPI_BYTE, workspace, addend_sizes,
                                             addend_starts, MPI_BYTE, call->comm))) {
    return;
  }
  add_in_order(call, own_rank, data + starts[own_rank], workspace, (size_t)own);
  sizes[own_rank] = own;
  km_mpi_check_code(
      call, MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, sizes, starts, MPI_BYTE, call->comm));
}

void km_mpi_sum_array(KmMpiCall *call, void *data, size_t bytes, void *workspace) {
  if (is_gathered(call, bytes)) {
    sum_gathered(call, data, (int)bytes, workspace);
  } else {
    sum_sliced(call, data, (int)bytes, workspace);
  }
}
