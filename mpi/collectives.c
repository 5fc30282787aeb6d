/* Sums and broadcasts. An operand is sent in chunks that depend only on its shape, so that ranks
 * with different strides or devices make the same MPI calls. Chunks also bound MPI's int counts and
 * the temporary memory. */
#include <kmat/copy.h>
#include <kmat/cu_storage.h>
#include <kmat/transfer.h>
#include <stdlib.h>

#include "mpi/sum.h"

constexpr int CHUNK_BYTES = 4 << 20;

/* `is_on_gpu` selects the member in use. */
typedef struct Operand {
  KmMatrix host;
  KmCuMatrix gpu;
  bool is_on_gpu;
} Operand;

static int64_t get_min(int64_t a, int64_t b) { return a < b ? a : b; }

static Operand view_matrix(const KmMatrix *m) {
  return (Operand){km_matrix_row_range(m, 0, m ? m->rows : 0)};
}

static Operand view_vector(const KmVector *v) {
  return (Operand){km_vector_as_matrix(v, 1, v ? v->dim : 0)};
}

static Operand classify_cu_view(KmCuMatrix m) {
  if (!m.data) return (Operand){{.rows = m.rows, .cols = m.cols, .dtype = m.dtype}};
  if (km_cu_matrix_device(&m) >= 0) return (Operand){.gpu = m, .is_on_gpu = true};
  return (Operand){km_matrix_wrap(m.data, m.dtype, m.rows, m.cols, m.stride)};
}

static Operand view_cu_matrix(const KmCuMatrix *m) {
  return classify_cu_view(km_cu_matrix_row_range(m, 0, m ? m->rows : 0));
}

static Operand view_cu_vector(const KmCuVector *v) {
  return classify_cu_view(km_cu_vector_as_matrix(v, 1, v ? v->dim : 0));
}

static Operand make_submatrix(const Operand *x, int64_t r, int64_t rows, int64_t c, int64_t cols) {
  if (!x->is_on_gpu) return (Operand){km_matrix_range(&x->host, r, rows, c, cols)};
  return classify_cu_view(km_cu_matrix_range(&x->gpu, r, rows, c, cols));
}

static KmStatus copy_to_staging(KmMatrix *staging_buffer, const Operand *x) {
  return x->is_on_gpu ? km_cu_matrix_copy_to_host(&x->gpu, staging_buffer, KM_NO_TRANS)
                      : km_matrix_copy_from_mat(staging_buffer, &x->host, KM_NO_TRANS);
}

static KmStatus copy_from_staging(Operand *x, const KmMatrix *staging_buffer) {
  return x->is_on_gpu ? km_cu_matrix_copy_from_host(&x->gpu, staging_buffer, KM_NO_TRANS)
                      : km_matrix_copy_from_mat(&x->host, staging_buffer, KM_NO_TRANS);
}

/* `staging_buffer` is null if MPI can use the chunk in place. The ranks exchange their status
 * before each chunk, so that none uses data that another failed to download. */
static void exchange_chunk(KmMpiCall *call, Operand chunk, int64_t rows, int64_t cols,
                           void *staging_buffer, void *workspace) {
  const KmDtype dtype = (KmDtype)call->signature.dtype;
  const bool is_sum = call->signature.kind == KM_MPI_SUM,
             is_root = call->rank == call->signature.root;
  const size_t bytes = (size_t)(rows * cols) * km_dtype_size(dtype);
  KmMatrix packed =
      staging_buffer ? km_matrix_wrap(staging_buffer, dtype, rows, cols, cols) : chunk.host;
  if (staging_buffer && (is_sum || is_root))
    km_mpi_record_status(call, copy_to_staging(&packed, &chunk));
  if (!km_mpi_exchange_status(call)) return;
  if (is_sum) {
    km_mpi_sum_array(call, packed.data, bytes, workspace);
  } else {
    km_mpi_check_code(
        call, MPI_Bcast(packed.data, (int)bytes, MPI_BYTE, (int)call->signature.root, call->comm));
  }
  if (staging_buffer && (is_sum || !is_root) && !call->is_finished)
    km_mpi_record_status(call, copy_from_staging(&chunk, &packed));
}

static void exchange_chunks(KmMpiCall *call, const Operand *x, int64_t element_size) {
  const int64_t rows = call->signature.rows, cols = call->signature.cols;
  const int64_t width = get_min(cols, CHUNK_BYTES / element_size);
  const int64_t height = get_min(rows, CHUNK_BYTES / element_size / width);
  const size_t bytes = (size_t)(height * width * element_size);
  const bool is_staged = x->is_on_gpu || (height > 1 && x->host.stride != cols);
  const bool is_sum = call->signature.kind == KM_MPI_SUM;
  void *staging_buffer = is_staged ? malloc(bytes) : nullptr;
  void *workspace = is_sum ? malloc(km_mpi_get_sum_workspace_size(call, bytes)) : nullptr;
  if ((is_staged && !staging_buffer) || (is_sum && !workspace)) {
    km_mpi_record_failure(call, KM_ERR_MEMORY, "out of host memory for a chunk of %zu bytes",
                          bytes);
    km_mpi_exchange_status(call);
  }
  call->can_fail = x->is_on_gpu;
  for (int64_t r = 0; r < rows && !call->is_finished; r += height) {
    for (int64_t c = 0; c < cols && !call->is_finished; c += width) {
      const int64_t h = get_min(height, rows - r), w = get_min(width, cols - c);
      exchange_chunk(call, make_submatrix(x, r, h, c, w), h, w, staging_buffer, workspace);
    }
  }
  if (call->can_fail) km_mpi_exchange_status(call);
  free(staging_buffer);
  free(workspace);
}

static KmStatus run_collective(const char *function, KmMpiCallKind kind, Operand x, int root,
                               MPI_Comm comm) {
  KmMpiCall call;
  if (!km_mpi_begin_call(&call, function, kind, comm)) return km_mpi_end_call(&call, true);
  call.signature = x.is_on_gpu
                       ? (KmMpiSignature){kind, x.gpu.rows, x.gpu.cols, x.gpu.dtype, root}
                       : (KmMpiSignature){kind, x.host.rows, x.host.cols, x.host.dtype, root};
  if (call.signature.rows < 0)
    km_mpi_record_status(&call, KM_ERR_ARGUMENT); /* x is not a valid operand */
  const KmDtype dtype = (KmDtype)call.signature.dtype;
  const bool is_16_bit = dtype == KM_F16 || dtype == KM_BF16;
  const bool is_supported = km_mpi_get_adder(dtype) || (is_16_bit && kind == KM_MPI_BROADCAST);
  const int64_t element_size = is_supported ? (int64_t)km_dtype_size(dtype) : 0;
  if (element_size == 0) {
    km_mpi_record_failure(&call, KM_ERR_DTYPE, "x has dtype %s; expected %sf32, f64, c64 or c128",
                          km_dtype_name(dtype), kind == KM_MPI_BROADCAST ? "f16, bf16, " : "");
  }
  if (root < 0 || root >= call.rank_count) {
    km_mpi_record_failure(&call, KM_ERR_ARGUMENT, "root is %d; expected a rank from 0 to %d", root,
                          call.rank_count - 1);
  }
  const bool has_bytes = element_size > 0 && call.signature.rows > 0 && call.signature.cols > 0;
  if (call.status == KM_OK && call.rank_count > 1 && has_bytes) {
    exchange_chunks(&call, &x, element_size);
  } else {
    km_mpi_exchange_status(&call);
  }
  return km_mpi_end_call(&call, true);
}

KmStatus km_mpi_sum_matrix(KmMatrix *x, MPI_Comm comm) {
  return run_collective(__func__, KM_MPI_SUM, view_matrix(x), 0, comm);
}
KmStatus km_mpi_sum_vector(KmVector *x, MPI_Comm comm) {
  return run_collective(__func__, KM_MPI_SUM, view_vector(x), 0, comm);
}
KmStatus km_mpi_sum_cu_matrix(KmCuMatrix *x, MPI_Comm comm) {
  return run_collective(__func__, KM_MPI_SUM, view_cu_matrix(x), 0, comm);
}
KmStatus km_mpi_sum_cu_vector(KmCuVector *x, MPI_Comm comm) {
  return run_collective(__func__, KM_MPI_SUM, view_cu_vector(x), 0, comm);
}

KmStatus km_mpi_broadcast_matrix(KmMatrix *x, int root, MPI_Comm comm) {
  return run_collective(__func__, KM_MPI_BROADCAST, view_matrix(x), root, comm);
}
KmStatus km_mpi_broadcast_vector(KmVector *x, int root, MPI_Comm comm) {
  return run_collective(__func__, KM_MPI_BROADCAST, view_vector(x), root, comm);
}
KmStatus km_mpi_broadcast_cu_matrix(KmCuMatrix *x, int root, MPI_Comm comm) {
  return run_collective(__func__, KM_MPI_BROADCAST, view_cu_matrix(x), root, comm);
}
KmStatus km_mpi_broadcast_cu_vector(KmCuVector *x, int root, MPI_Comm comm) {
  return run_collective(__func__, KM_MPI_BROADCAST, view_cu_vector(x), root, comm);
}
