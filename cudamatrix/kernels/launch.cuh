/* How every kernel is launched. */
#ifndef KM_CUDAMATRIX_KERNELS_LAUNCH_CUH
#define KM_CUDAMATRIX_KERNELS_LAUNCH_CUH

#include "cudamatrix/runtime/library_memory.h"

/* The second argument of __launch_bounds__: block_count, or as many blocks of block_size threads as
 * a multiprocessor of the target architecture can keep resident. */
__host__ __device__ constexpr int km_clamp_resident_blocks(int block_size, int block_count) {
#if __CUDA_ARCH__ == 750
  constexpr int max_threads = 1024;
#elif __CUDA_ARCH__ == 800 || (__CUDA_ARCH__ >= 900 && __CUDA_ARCH__ < 1100)
  constexpr int max_threads = 2048;
#else
  constexpr int max_threads = 1536;
#endif
  return block_size * block_count <= max_threads ? block_count : max_threads / block_size;
}

/* The first statement of every kernel. From Hopper on, a kernel's blocks are scheduled while the
 * preceding kernel finishes; here they wait until all its writes are visible. */
static __device__ __forceinline__ void km_begin_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;\n\tgriddepcontrol.wait;" ::: "memory");
#endif
}

/* Called by one thread, with the sequence_number from km_queue_expect_result. */
static __device__ __forceinline__ void km_write_result(KmResultBuffer *result_buffer,
                                                       uint64_t sequence_number, double first,
                                                       double second) {
  volatile uint64_t *words = result_buffer->words;
  words[0] = sequence_number << 32 | (uint32_t)__double2loint(first);
  words[1] = sequence_number << 32 | (uint32_t)__double2hiint(first);
  words[2] = sequence_number << 32 | (uint32_t)__double2loint(second);
  words[3] = sequence_number << 32 | (uint32_t)__double2hiint(second);
}

/* The compute capability that this file's kernels on this GPU were compiled for, or 0. */
static inline int km_get_kernel_capability(const KmQueue *queue) {
  constexpr int compiled_archs[] = {__CUDA_ARCH_LIST__};
  int capability = 0;
  for (const int arch : compiled_archs) {
    if (arch / 10 <= queue->capability && arch / 10 > capability) capability = arch / 10;
  }
  return capability;
}

/* An early launch is safe only if the code that will run on this GPU contains the wait of
 * km_begin_kernel. */
static inline bool km_supports_early_launch(const KmQueue *queue) {
  return km_get_kernel_capability(queue) >= 90;
}

template <typename... Params, typename... Args>
static KmStatus km_launch_kernel(KmQueue *queue, void (*kernel)(Params...), dim3 grid, dim3 block,
                                 size_t shared_bytes, const Args &...args) {
  cudaLaunchAttribute early_launch = {};
  early_launch.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early_launch.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {grid,          block,
                                     shared_bytes,  queue->stream,
                                     &early_launch, km_supports_early_launch(queue) ? 1u : 0u};
  KmStatus status;
  do {
    status = km_check_cuda(cudaLaunchKernelEx(&config, kernel, args...), "launching a kernel");
  } while (status == KM_ERR_MEMORY && km_release_idle_memory(queue));
  return status;
}

#endif
