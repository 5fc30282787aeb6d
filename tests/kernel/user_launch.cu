/* A kernel of the user's own, built by nvcc with its own copy of CUDA's runtime. */
#include <kmat/kmat.h>

static __global__ void add_column_number(float *data, int64_t cols, int64_t stride) {
  for (int64_t c = threadIdx.x; c < cols; c += blockDim.x) data[blockIdx.x * stride + c] += c;
}

extern "C" bool launch_user_kernel(KmCuMatrix *m) {
  add_column_number<<<m->rows, 128, 0, km_cu_stream()>>>(static_cast<float *>(m->data), m->cols,
                                                         m->stride);
  return cudaGetLastError() == cudaSuccess;
}

/* Calls `work` while a stream of this runtime is captured in global mode, as PyTorch's graphs are.
 * Returns whether the capture stayed valid. */
extern "C" bool run_during_capture(void (*work)(void)) {
  cudaStream_t stream;
  cudaGraph_t graph;
  if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess) return false;
  bool is_valid = cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess;
  if (is_valid) {
    work();
    is_valid = cudaStreamEndCapture(stream, &graph) == cudaSuccess;
  }
  if (is_valid) cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
  return is_valid;
}
