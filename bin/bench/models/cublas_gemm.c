#include "bin/bench/models/cublas_gemm.h"

#include <math.h>

#ifdef BENCH_HAVE_CUDA
#include <cublas_v2.h>
#include <dlfcn.h>
#include <stdio.h>

/* The size that cuBLAS's manual recommends from Hopper on. */
constexpr int WORKSPACE_BYTES = 32 << 20;

static struct {
  cublasHandle_t handle;
  cudaStream_t stream;
  typeof(cublasGemmEx) *multiply;
} cublas;

static bool start_cublas(void) {
  if (cublas.multiply) return true;
  /* A complex product makes kmat find and load the library. */
  KmCuMatrix x = {.dtype = KM_C64}, y = {.dtype = KM_C64};
  km_cu_matrix_resize(&x, 8, 8, KM_SET_ZERO);
  km_cu_matrix_resize(&y, 8, 8, KM_SET_ZERO);
  km_cu_matrix_add_mat_mat(&y, 1, &x, KM_NO_TRANS, &x, KM_NO_TRANS, 0);
  km_cu_matrix_free(&x), km_cu_matrix_free(&y);
  char name[32];
  snprintf(name, sizeof name, "libcublas.so.%d", CUBLAS_VER_MAJOR);
  void *library = dlopen(name, RTLD_NOW), *workspace;
#define FIND(function) ((typeof(function) *)dlsym(library, #function))
  if (!library || cudaSetDevice(km_device_current()) || cudaMalloc(&workspace, WORKSPACE_BYTES) ||
      cudaStreamCreateWithFlags(&cublas.stream, cudaStreamNonBlocking) ||
      FIND(cublasCreate_v2)(&cublas.handle) ||
      FIND(cublasSetStream_v2)(cublas.handle, cublas.stream) ||
      FIND(cublasSetWorkspace_v2)(cublas.handle, workspace, WORKSPACE_BYTES))
    return false;
  cublas.multiply = FIND(cublasGemmEx);
  return true;
}

static void launch_graph(void *graph) { cudaGraphLaunch(graph, km_cu_stream()); }

double time_cublas_gemm(const Bench *bench, const Row *row, const KmCuMatrix *dst,
                        const KmCuMatrix *a, KmTrans trans_a, const KmCuMatrix *b, int b_count,
                        KmTrans trans_b) {
  if (!start_cublas() || cudaStreamBeginCapture(cublas.stream, cudaStreamCaptureModeRelaxed))
    return NAN;
  const float alpha = 1, beta = 0;
  bool has_failed = false;
  for (int i = 0; i < row->repeat_count; i++) {
    has_failed |=
        cublas.multiply(cublas.handle, trans_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                        trans_a ? CUBLAS_OP_T : CUBLAS_OP_N, (int)dst->cols, (int)dst->rows,
                        (int)(trans_a ? a->rows : a->cols), &alpha, b[i % b_count].data, CUDA_R_16F,
                        (int)b->stride, a->data, CUDA_R_16F, (int)a->stride, &beta, dst->data,
                        CUDA_R_16F, (int)dst->stride, CUBLAS_COMPUTE_32F,
                        CUBLAS_GEMM_DEFAULT) != CUBLAS_STATUS_SUCCESS;
  }
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  if (cudaStreamEndCapture(cublas.stream, &graph)) return NAN;
  double seconds = NAN;
  if (!has_failed && cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess) {
    seconds = time_benchmark(bench, row, launch_graph, executable);
    cudaGraphExecDestroy(executable);
  }
  cudaGraphDestroy(graph);
  return seconds;
}

#else

double time_cublas_gemm(const Bench *, const Row *, const KmCuMatrix *, const KmCuMatrix *, KmTrans,
                        const KmCuMatrix *, int, KmTrans) {
  return NAN;
}

#endif
