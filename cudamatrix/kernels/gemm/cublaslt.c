/* Products of 16-bit operands on cuBLASLt, with a bias and a residual. As in cublas.c, it is asked
 * for dst^T = op(b)^T op(a)^T. Its activations are not used: its GELU is the tanh approximation. */
#include <cublasLt.h>
#include <pthread.h>
#include <string.h>

#include "cudamatrix/kernels/gemm/cublas.h"
#include "cudamatrix/kernels/gemm/kernels.h"
#include "cudamatrix/runtime/library.h"

#define FUNCTIONS(X)                       \
  X(cublasLtMatmul)                        \
  X(cublasLtMatmulAlgoGetHeuristic)        \
  X(cublasLtMatmulDescInit_internal)       \
  X(cublasLtMatmulDescSetAttribute)        \
  X(cublasLtMatmulPreferenceInit_internal) \
  X(cublasLtMatmulPreferenceSetAttribute)  \
  X(cublasLtMatrixLayoutInit_internal)     \
  X(cublasLtMatrixLayoutSetAttribute)

static struct {
  FUNCTIONS(KM_LIBRARY_FIELD)
} lib;
static const KmSymbol symbols[] = {FUNCTIONS(KM_LIBRARY_SYMBOL){nullptr}};
static KmLibrary library = {"cuBLASLt", "libcublasLt.so", CUBLAS_VER_MAJOR, symbols};

/* cuBLASLt's A, B, C and D. */
enum { B, A, RESIDUAL, DST, MATRIX_COUNT };

/* Everything on which the choice of algorithm depends. It has no padding, so memcmp compares it. */
typedef struct Problem {
  struct Layout {
    int64_t rows, cols, stride, batch_stride;
    int32_t type;
    uint32_t alignment;
  } layouts[MATRIX_COUNT];
  int32_t op_b, op_a, count, has_bias, device_id, has_residual;
} Problem;

typedef struct Descriptors {
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t layouts[MATRIX_COUNT];
} Descriptors;

static struct Layout make_layout(const KmDense *d, int64_t batch_stride) {
  const int64_t stride = km_get_leading_dimension(d), size = (int64_t)km_dtype_size(d->dtype);
  /* Larger alignments are not distinguished, so that results do not depend on addresses. */
  const uintptr_t bits = (uintptr_t)d->data | (uintptr_t)(batch_stride * size) | 16;
  return (struct Layout){
      d->rows, d->cols, stride, batch_stride, km_get_cuda_type(d->dtype), (uint32_t)(bits & -bits)};
}

static const KmDense *get_bias(const KmGemm *gemm) {
  return gemm->epilogue ? gemm->epilogue->bias : nullptr;
}

static const KmDense *get_residual(const KmGemm *gemm) {
  return gemm->epilogue && gemm->epilogue->residual ? gemm->epilogue->residual : &gemm->dst;
}

static float get_beta(const KmGemm *gemm) {
  return (float)(gemm->epilogue && gemm->epilogue->residual ? gemm->epilogue->residual_scale
                                                            : gemm->beta);
}

/* The rows of a that a layer's only tap reads. */
static KmDense get_a(const KmGemm *gemm) {
  return gemm->tap_count
             ? km_make_submatrix(&gemm->a, gemm->tap_offsets[0], gemm->dst.rows, 0, gemm->a.cols)
             : gemm->a;
}

static Problem make_problem(const KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  const KmBatchStrides strides = launch->batch_strides;
  return (Problem){
      {make_layout(&gemm->b, strides.b), make_layout(KM_REF(get_a(gemm)), strides.a),
       make_layout(get_residual(gemm), strides.dst), make_layout(&gemm->dst, strides.dst)},
      gemm->trans_b ? CUBLAS_OP_T : CUBLAS_OP_N,
      gemm->trans_a ? CUBLAS_OP_T : CUBLAS_OP_N,
      (int32_t)launch->count,
      get_bias(gemm) != nullptr,
      launch->queue->device_id,
      get_beta(gemm) != 0};
}

/* Sets the attribute CUBLASLT_name of an `Object` to the lvalue `value`. */
#define SET_ATTRIBUTE(Object, object, name, value)           \
  KM_TRY(km_check_cublas(lib.cublasLt##Object##SetAttribute( \
      object, CUBLASLT_##name, (const void *)&(value), sizeof(value))))

static KmStatus init_descriptors(Descriptors *descriptors, const Problem *problem,
                                 const KmDense *bias) {
  cublasLtMatmulDesc_t operation = &descriptors->operation;
  KM_TRY(km_check_cublas(lib.cublasLtMatmulDescInit_internal(operation, sizeof *operation,
                                                             CUBLAS_COMPUTE_32F, CUDA_R_32F)));
  SET_ATTRIBUTE(MatmulDesc, operation, MATMUL_DESC_TRANSA, problem->op_b);
  SET_ATTRIBUTE(MatmulDesc, operation, MATMUL_DESC_TRANSB, problem->op_a);
  if (bias) {
    const uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    SET_ATTRIBUTE(MatmulDesc, operation, MATMUL_DESC_EPILOGUE, epilogue);
    SET_ATTRIBUTE(MatmulDesc, operation, MATMUL_DESC_BIAS_POINTER, bias->data);
  }
  for (int i = 0; i < MATRIX_COUNT; i++) {
    const struct Layout *source = &problem->layouts[i];
    cublasLtMatrixLayout_t layout = &descriptors->layouts[i];
    KM_TRY(km_check_cublas(lib.cublasLtMatrixLayoutInit_internal(
        layout, sizeof *layout, source->type, source->cols, source->rows, source->stride)));
    if (problem->count == 1) continue;
    SET_ATTRIBUTE(MatrixLayout, layout, MATRIX_LAYOUT_BATCH_COUNT, problem->count);
    SET_ATTRIBUTE(MatrixLayout, layout, MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, source->batch_stride);
  }
  return KM_OK;
}

/* Sets result->state to an error if there is no algorithm. */
static KmStatus query_heuristic(KmGemmLaunch *launch, const Problem *problem,
                                cublasLtMatmulHeuristicResult_t *result) {
  /* The sizes that cuBLAS's manual recommends. */
  const uint64_t workspace_bytes = launch->queue->capability >= 90 ? 32 << 20 : 4 << 20;
  /* The other schemes round partial sums to dst's dtype, or add them atomically. */
  const uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublasLtMatmulPreferenceOpaque_t preference;
  Descriptors d;
  void *handle;
  KM_TRY(km_get_cublas_handle(launch->queue, &handle));
  KM_TRY(km_library_load(&library));
  KM_TRY(init_descriptors(&d, problem, get_bias(launch->gemm)));
  KM_TRY(
      km_check_cublas(lib.cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference)));
  SET_ATTRIBUTE(MatmulPreference, &preference, MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  SET_ATTRIBUTE(MatmulPreference, &preference, MATMUL_PREF_REDUCTION_SCHEME_MASK,
                reduction_schemes);
  SET_ATTRIBUTE(MatmulPreference, &preference, MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                problem->layouts[B].alignment);
  SET_ATTRIBUTE(MatmulPreference, &preference, MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                problem->layouts[A].alignment);
  SET_ATTRIBUTE(MatmulPreference, &preference, MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                problem->layouts[RESIDUAL].alignment);
  SET_ATTRIBUTE(MatmulPreference, &preference, MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
                problem->layouts[DST].alignment);
  int count = 0;
  const cublasStatus_t status = lib.cublasLtMatmulAlgoGetHeuristic(
      handle, &d.operation, &d.layouts[B], &d.layouts[A], &d.layouts[RESIDUAL], &d.layouts[DST],
      &preference, 1, result, &count);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED && status != CUBLAS_STATUS_INVALID_VALUE)
    KM_TRY(km_check_cublas(status));
  if (status != CUBLAS_STATUS_SUCCESS || count == 0)
    *result = (cublasLtMatmulHeuristicResult_t){.state = CUBLAS_STATUS_NOT_SUPPORTED};
  return KM_OK;
}

/* query_heuristic, through a direct-mapped cache. */
static KmStatus find_algorithm(KmGemmLaunch *launch, const Problem *problem,
                               cublasLtMatmulHeuristicResult_t *result) {
  constexpr int INDEX_BITS = 9;
  static struct Entry {
    Problem problem;
    cublasLtMatmulHeuristicResult_t result;
  } cache[1 << INDEX_BITS];
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  uint64_t words[sizeof *problem / sizeof(uint64_t)], hash = 0;
  memcpy(words, problem, sizeof words);
  for (size_t i = 0; i < sizeof words / sizeof *words; i++)
    hash = (hash + words[i]) * 0x9e3779b97f4a7c15;
  struct Entry *entry = &cache[hash >> (64 - INDEX_BITS)];

  pthread_mutex_lock(&lock);
  const bool is_hit = memcmp(&entry->problem, problem, sizeof *problem) == 0;
  if (is_hit) *result = entry->result;
  pthread_mutex_unlock(&lock);
  if (is_hit) return KM_OK;
  KM_TRY(query_heuristic(launch, problem, result));
  pthread_mutex_lock(&lock);
  *entry = (struct Entry){*problem, *result};
  pthread_mutex_unlock(&lock);
  return KM_OK;
}

/* cuBLASLt's kernels for unaligned operands round the product before they add the bias. */
static bool can_fuse_bias(const KmGemm *gemm) {
  const KmGemmOutput out = km_make_gemm_output(gemm);
  return out.bias.dtype == out.dst.dtype && out.rows > 1 && (out.cols | gemm->a.cols) % 8 == 0 &&
         km_has_aligned_rows(out.bias) && km_has_aligned_rows(out.dst) &&
         km_has_aligned_rows(out.residual) && km_has_aligned_rows(km_make_gemm_operand(&gemm->a)) &&
         km_has_aligned_rows(km_make_gemm_operand(&gemm->b));
}

static bool supports_layer(const KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  const KmEpilogue *e = gemm->epilogue;
  const KmDtype dtype = gemm->dst.dtype;
  return km_has_consecutive_rows(gemm) && !gemm->b_offsets && !launch->column_scales &&
         km_fits_blas(gemm) && !(e->activation || e->scale || e->shift || e->activated) &&
         (!e->bias || can_fuse_bias(gemm)) &&
         (!e->residual ||
          (e->residual->dtype == dtype && km_get_max_blas_size(e->residual) <= INT_MAX));
}

bool km_supports_cublaslt(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  if (!km_has_cublas_dtypes(gemm) || (gemm->tap_count && !supports_layer(launch))) return false;
  cublasLtMatmulHeuristicResult_t result;
  /* km_run_cublaslt reports a failure. */
  if (find_algorithm(launch, KM_REF(make_problem(launch)), &result) != KM_OK) return true;
  if (result.workspaceSize > KM_QUEUE_SCRATCH_BYTES)
    launch->workspace.cols =
        km_ceil_div((int64_t)result.workspaceSize, (int64_t)km_dtype_size(gemm->dst.dtype));
  return result.state == CUBLAS_STATUS_SUCCESS;
}

KmStatus km_run_cublaslt(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  const Problem problem = make_problem(launch);
  cublasLtMatmulHeuristicResult_t result;
  Descriptors d;
  void *handle;
  KM_TRY(find_algorithm(launch, &problem, &result));
  KM_TRY(km_get_cublas_handle(launch->queue, &handle));
  KM_TRY(init_descriptors(&d, &problem, get_bias(gemm)));
  const float alpha = (float)gemm->alpha, beta = get_beta(gemm);
  const KmDense *workspace = &launch->workspace;
  return km_check_cublas(lib.cublasLtMatmul(
      handle, &d.operation, &alpha, gemm->b.data, &d.layouts[B], get_a(gemm).data, &d.layouts[A],
      &beta, get_residual(gemm)->data, &d.layouts[RESIDUAL], gemm->dst.data, &d.layouts[DST],
      &result.algo, workspace->data ? workspace->data : launch->queue->scratch,
      workspace->data ? result.workspaceSize : KM_QUEUE_SCRATCH_BYTES, launch->queue->stream));
}
