/* cuBLAS is column-major, so it is asked for dst^T = op(b)^T op(a)^T. */
#include "cudamatrix/kernels/gemm/cublas.h"

#include <cublas_v2.h>
#include <kmat/cu_products.h>

#include "cudamatrix/runtime/library.h"
#include "cudamatrix/runtime/library_memory.h"
#include "matrix/core/dense.h"

#define FUNCTIONS(X)            \
  X(cublasCreate_v2)            \
  X(cublasGetStream_v2)         \
  X(cublasSetStream_v2)         \
  X(cublasSetWorkspace_v2)      \
  X(cublasSetMathMode)          \
  X(cublasGetStatusString)      \
  X(cublasSgemm_v2)             \
  X(cublasDgemm_v2)             \
  X(cublasCgemm_v2)             \
  X(cublasZgemm_v2)             \
  X(cublasSsyrk_v2)             \
  X(cublasDsyrk_v2)             \
  X(cublasStrsm_v2)             \
  X(cublasDtrsm_v2)             \
  X(cublasSgemmStridedBatched)  \
  X(cublasDgemmStridedBatched)  \
  X(cublasGemmEx)               \
  X(cublasGemmBatchedEx)        \
  X(cublasGemmStridedBatchedEx) \
  X(cublasSgemmBatched)         \
  X(cublasDgemmBatched)

static struct {
  FUNCTIONS(KM_LIBRARY_FIELD)
} lib;
static const KmSymbol symbols[] = {FUNCTIONS(KM_LIBRARY_SYMBOL){nullptr}};
static KmLibrary library = {"cuBLAS", "libcublas.so", CUBLAS_VER_MAJOR, symbols};

KmStatus km_check_cublas(int status) {
  if (status == CUBLAS_STATUS_SUCCESS) return KM_OK;
  return KM_FAIL(km_get_library_failure_status(status == CUBLAS_STATUS_ALLOC_FAILED),
                 "cuBLAS failed: %s", lib.cublasGetStatusString(status));
}

/* Most of the queue's scratch is cuBLAS's workspace, which it would otherwise allocate
 * inside a recording. The rest holds a batch's addresses. */
constexpr int TABLE_BYTES = 1 << 17;
constexpr int WORKSPACE_BYTES = KM_QUEUE_SCRATCH_BYTES - TABLE_BYTES;

/* Ensures that the queue has a handle, bound to the queue's current stream. */
static KmStatus prepare_handle(KmQueue *queue) {
  cublasHandle_t handle = queue->state[KM_SLOT_GEMM];
  if (!handle) {
    KM_TRY(km_library_load(&library));
    km_release_idle_memory(queue);
    KM_TRY(km_check_cublas(lib.cublasCreate_v2(&handle)));
    queue->state[KM_SLOT_GEMM] = handle;
  }
  cudaStream_t bound_stream;
  KM_TRY(km_check_cublas(lib.cublasGetStream_v2(handle, &bound_stream)));
  if (bound_stream == queue->stream) return KM_OK;
  KM_TRY(km_check_cublas(lib.cublasSetStream_v2(handle, queue->stream)));
  return km_check_cublas(lib.cublasSetWorkspace_v2(handle, queue->scratch, WORKSPACE_BYTES));
}

KmStatus km_get_cublas_handle(KmQueue *queue, void **handle) {
  KM_TRY(prepare_handle(queue));
  *handle = queue->state[KM_SLOT_GEMM];
  return KM_OK;
}

/* For a dtype that KM_ACCEPTED_DTYPES admits and a switch below lacks. */
static KmStatus reject_dtype(const KmDense *d) {
  return KM_FAIL(KM_ERR_DTYPE,
                 KM_OPERAND " has dtype %s, for which this cuBLAS routine is not loaded",
                 KM_OPERAND_OF(d), km_dtype_name(d->dtype));
}

/* A product's arguments in cuBLAS's order: x is b, and y is a. */
typedef struct Call {
  cublasHandle_t handle;
  cublasOperation_t op_x, op_y;
  int m, n, k, ldx, ldy, ldc;
  cudaDataType input_type, dst_type; /* of a mixed product */
  float alpha, beta;
} Call;

static cublasOperation_t get_cublas_op(KmTrans trans) {
  return trans == KM_CONJ_TRANS ? CUBLAS_OP_C : trans ? CUBLAS_OP_T : CUBLAS_OP_N;
}

static KmStatus begin_call(KmQueue *queue, const KmGemm *gemm, Call *call) {
  KM_TRY(prepare_handle(queue));
  *call = (Call){.handle = queue->state[KM_SLOT_GEMM],
                 .op_x = get_cublas_op(gemm->trans_b),
                 .op_y = get_cublas_op(gemm->trans_a),
                 .m = (int)gemm->dst.cols,
                 .n = (int)gemm->dst.rows,
                 .k = (int)km_get_gemm_k(gemm),
                 .ldx = (int)km_get_leading_dimension(&gemm->b),
                 .ldy = (int)km_get_leading_dimension(&gemm->a),
                 .ldc = (int)km_get_leading_dimension(&gemm->dst),
                 .input_type = km_get_cuda_type(gemm->a.dtype),
                 .dst_type = km_get_cuda_type(gemm->dst.dtype),
                 .alpha = (float)gemm->alpha,
                 .beta = (float)gemm->beta};
  const cublasMath_t mode = km_is_mixed_gemm(gemm)
                                ? CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
                            : km_float_products() == KM_PRODUCTS_TF32 ? CUBLAS_TF32_TENSOR_OP_MATH
                                                                      : CUBLAS_DEFAULT_MATH;
  return km_check_cublas(lib.cublasSetMathMode(call->handle, mode));
}

KmStatus km_run_cublas_gemm(KmQueue *queue, const KmGemm *gemm) {
  Call c;
  KM_TRY(begin_call(queue, gemm, &c));
  const void *x = gemm->b.data, *y = gemm->a.data;
  void *dst = gemm->dst.data;
  const cublasFillMode_t fill = CUBLAS_FILL_MODE_UPPER;
  if (km_is_mixed_gemm(gemm)) {
    return km_check_cublas(lib.cublasGemmEx(
        c.handle, c.op_x, c.op_y, c.m, c.n, c.k, &c.alpha, x, c.input_type, c.ldx, y, c.input_type,
        c.ldy, &c.beta, dst, c.dst_type, c.ldc, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }
  switch (gemm->dst.dtype) {
    case KM_F32:
      return km_check_cublas(
          gemm->lower ? lib.cublasSsyrk_v2(c.handle, fill, c.op_x, c.n, c.k, &c.alpha, x, c.ldx,
                                           &c.beta, dst, c.ldc)
                      : lib.cublasSgemm_v2(c.handle, c.op_x, c.op_y, c.m, c.n, c.k, &c.alpha, x,
                                           c.ldx, y, c.ldy, &c.beta, dst, c.ldc));
    case KM_F64:
      return km_check_cublas(
          gemm->lower ? lib.cublasDsyrk_v2(c.handle, fill, c.op_x, c.n, c.k, &gemm->alpha, x, c.ldx,
                                           &gemm->beta, dst, c.ldc)
                      : lib.cublasDgemm_v2(c.handle, c.op_x, c.op_y, c.m, c.n, c.k, &gemm->alpha, x,
                                           c.ldx, y, c.ldy, &gemm->beta, dst, c.ldc));
    case KM_C64: {
      const cuComplex alpha = {c.alpha, (float)gemm->alpha_imag},
                      beta = {c.beta, (float)gemm->beta_imag};
      return km_check_cublas(lib.cublasCgemm_v2(c.handle, c.op_x, c.op_y, c.m, c.n, c.k, &alpha, x,
                                                c.ldx, y, c.ldy, &beta, dst, c.ldc));
    }
    case KM_C128: {
      const cuDoubleComplex alpha = {gemm->alpha, gemm->alpha_imag},
                            beta = {gemm->beta, gemm->beta_imag};
      return km_check_cublas(lib.cublasZgemm_v2(c.handle, c.op_x, c.op_y, c.m, c.n, c.k, &alpha, x,
                                                c.ldx, y, c.ldy, &beta, dst, c.ldc));
    }
    default: return reject_dtype(&gemm->dst);
  }
}

KmStatus km_run_cublas_trsm(KmQueue *queue, const KmDense *l, KmTrans trans, const KmDense *b) {
  KM_TRY(prepare_handle(queue));
  cublasHandle_t handle = queue->state[KM_SLOT_GEMM];
  KM_TRY(km_check_cublas(lib.cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH)));
  const int n = (int)l->rows, count = (int)b->rows;
  const cublasOperation_t op = trans ? CUBLAS_OP_N : CUBLAS_OP_T;
  switch (l->dtype) {
    case KM_F32:
      return km_check_cublas(lib.cublasStrsm_v2(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER,
                                                op, CUBLAS_DIAG_NON_UNIT, n, count, &(float){1},
                                                l->data, n, b->data, n));
    case KM_F64:
      return km_check_cublas(lib.cublasDtrsm_v2(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER,
                                                op, CUBLAS_DIAG_NON_UNIT, n, count, &(double){1},
                                                l->data, n, b->data, n));
    default: return reject_dtype(l);
  }
}

static KmStatus run_strided_batch(const Call *c, const KmGemm *gemm, int count,
                                  KmBatchStrides strides) {
  const void *x = gemm->b.data, *y = gemm->a.data;
  void *dst = gemm->dst.data;
  if (km_is_mixed_gemm(gemm)) {
    return km_check_cublas(lib.cublasGemmStridedBatchedEx(
        c->handle, c->op_x, c->op_y, c->m, c->n, c->k, &c->alpha, x, c->input_type, c->ldx,
        strides.b, y, c->input_type, c->ldy, strides.a, &c->beta, dst, c->dst_type, c->ldc,
        strides.dst, count, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }
  switch (gemm->dst.dtype) {
    case KM_F32:
      return km_check_cublas(lib.cublasSgemmStridedBatched(
          c->handle, c->op_x, c->op_y, c->m, c->n, c->k, &c->alpha, x, c->ldx, strides.b, y, c->ldy,
          strides.a, &c->beta, dst, c->ldc, strides.dst, count));
    case KM_F64:
      return km_check_cublas(lib.cublasDgemmStridedBatched(
          c->handle, c->op_x, c->op_y, c->m, c->n, c->k, &gemm->alpha, x, c->ldx, strides.b, y,
          c->ldy, strides.a, &gemm->beta, dst, c->ldc, strides.dst, count));
    default: return reject_dtype(&gemm->dst);
  }
}

KmStatus km_run_cublas_strided_batch(KmQueue *queue, const KmGemm *gemm, int64_t count,
                                     KmBatchStrides strides) {
  Call call;
  KM_TRY(begin_call(queue, gemm, &call));
  return run_strided_batch(&call, gemm, (int)count, strides);
}

static KmStatus run_pointer_batch(KmQueue *queue, const Call *c, const KmGemm *gemms, int count) {
  void **table = (void **)((char *)queue->scratch + WORKSPACE_BYTES);
  KM_TRY(km_write_batch_addresses(queue, table, gemms, count));
  void *dst = table, *y = table + count, *x = table + 2 * count;
  if (km_is_mixed_gemm(gemms)) {
    return km_check_cublas(lib.cublasGemmBatchedEx(
        c->handle, c->op_x, c->op_y, c->m, c->n, c->k, &c->alpha, x, c->input_type, c->ldx, y,
        c->input_type, c->ldy, &c->beta, dst, c->dst_type, c->ldc, count, CUBLAS_COMPUTE_32F,
        CUBLAS_GEMM_DEFAULT));
  }
  switch (gemms->dst.dtype) {
    case KM_F32:
      return km_check_cublas(lib.cublasSgemmBatched(c->handle, c->op_x, c->op_y, c->m, c->n, c->k,
                                                    &c->alpha, x, c->ldx, y, c->ldy, &c->beta, dst,
                                                    c->ldc, count));
    case KM_F64:
      return km_check_cublas(lib.cublasDgemmBatched(c->handle, c->op_x, c->op_y, c->m, c->n, c->k,
                                                    &gemms->alpha, x, c->ldx, y, c->ldy,
                                                    &gemms->beta, dst, c->ldc, count));
    default: return reject_dtype(&gemms->dst);
  }
}

/* cuBLAS cannot inspect the addresses in a device table. Its manual requires 16-byte alignment when
 * k is a multiple of 4, and its kernels may assume it. */
static bool are_addresses_aligned(const KmGemm *gemms, int64_t count) {
  uintptr_t bits = 0;
  for (int64_t i = 0; i < count; i++) {
    bits |= (uintptr_t)gemms[i].dst.data | (uintptr_t)gemms[i].a.data | (uintptr_t)gemms[i].b.data;
  }
  return bits % 16 == 0;
}

KmStatus km_run_cublas_batch(KmQueue *queue, const KmGemm *gemms, int64_t count) {
  Call call;
  KM_TRY(begin_call(queue, gemms, &call));
  KmBatchStrides strides;
  if (km_find_batch_strides(gemms, count, &strides))
    return run_strided_batch(&call, gemms, (int)count, strides);
  const int64_t max_count =
      are_addresses_aligned(gemms, count) ? TABLE_BYTES / (3 * sizeof(void *)) : 1;
  for (int64_t i = 0; i < count; i += max_count) {
    const int64_t chunk_count = km_min(max_count, count - i);
    KM_TRY(chunk_count == 1 ? km_run_cublas_gemm(queue, gemms + i)
                            : run_pointer_batch(queue, &call, gemms + i, (int)chunk_count));
  }
  return KM_OK;
}
