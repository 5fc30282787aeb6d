/* The actions of KmCacheArgs on a GPU. Consecutive blocks share an utterance. */
#include "cudamatrix/kernels/grid.cuh"
#include "cudamatrix/kernels/nn/attention/launchers.h"
#include "matrix/formulas/cache.h"

namespace {

/* The rows of one matrix, as words of the largest size that their alignment allows. */
struct WordLayout {
  int word_bytes;
  int64_t row_words, dst_stride, src_stride;
};

struct CachePlan {
  WordLayout layouts[2];
  int blocks_per_utterance;
  KmFaultSink sink;
};

template <typename Word>
__device__ void copy_words(Word *dst, const Word *src, const WordLayout &layout, KmRowCopy copy,
                           int64_t first, int64_t step) {
  for (int64_t i = first; i < copy.row_count * layout.row_words; i += step) {
    const int64_t row = i / layout.row_words, col = i - row * layout.row_words;
    dst[(copy.dst_row + row) * layout.dst_stride + col] =
        src[(copy.src_row + row) * layout.src_stride + col];
  }
}

__global__ void cache_kernel(const __grid_constant__ KmCacheArgs args,
                             const __grid_constant__ CachePlan plan) {
  km_begin_kernel();
  const int64_t utterance = blockIdx.x / plan.blocks_per_utterance;
  const int64_t first =
                    (int64_t)(blockIdx.x % plan.blocks_per_utterance) * blockDim.x + threadIdx.x,
                step = (int64_t)plan.blocks_per_utterance * blockDim.x;
  KmCacheFault fault;
  /* One invalid index cancels a whole reordering. */
  bool has_fault = km_find_cache_fault(&args, utterance, &fault);
  if (has_fault && first == 0)
    km_report_fault(plan.sink, {utterance, fault.utterance_count, fault.value, fault.max_length});
  for (int64_t i = threadIdx.x; args.indexes.data && i < args.utterance_count; i += blockDim.x)
    has_fault |= km_find_cache_fault(&args, i, &fault);
  if (__syncthreads_or(has_fault)) return;
  if (!km_copies_rows(&args)) return km_write_cache_integers(&args, utterance, first, step);
  const KmRowCopy copy = km_get_row_copy(&args, utterance);
  void *dst = args.dst[blockIdx.y].data;
  const void *src = args.src[blockIdx.y].data;
  const WordLayout &layout = plan.layouts[blockIdx.y];
  if (layout.word_bytes == 16) {
    copy_words((uint4 *)dst, (const uint4 *)src, layout, copy, first, step);
  } else if (layout.word_bytes == 4) {
    copy_words((uint32_t *)dst, (const uint32_t *)src, layout, copy, first, step);
  } else {
    copy_words((uint16_t *)dst, (const uint16_t *)src, layout, copy, first, step);
  }
}

WordLayout select_word_layout(const KmDense &dst, const KmDense &src) {
  const int64_t size = (int64_t)km_dtype_size(dst.dtype);
  const uint64_t bits =
      (uintptr_t)dst.data | (uintptr_t)src.data | (dst.cols | dst.stride | src.stride) * size;
  const int bytes = bits % 16 == 0 ? 16 : bits % 4 == 0 ? 4 : 2;
  return {bytes, dst.cols * size / bytes, dst.stride * size / bytes, src.stride * size / bytes};
}

}  // namespace

KmStatus km_launch_cache_action(KmQueue *queue, const KmCacheArgs *args) {
  CachePlan plan = {};
  int64_t item_count = km_get_max_cache_writes(args);
  if (km_copies_rows(args)) {
    for (int p = 0; p < 2; p++) plan.layouts[p] = select_word_layout(args->dst[p], args->src[p]);
    item_count *= km_max(plan.layouts[0].row_words, plan.layouts[1].row_words);
  }
  plan.blocks_per_utterance =
      (int)get_grid_size(item_count, THREADS,
                         km_ceil_div(32 * (int64_t)queue->multiprocessors, args->utterance_count));
  KM_TRY(km_open_cache_sink(queue, &plan.sink));
  /* KM_CACHE_ADVANCE must have one thread for each utterance. */
  return km_launch_kernel(
      queue, cache_kernel,
      dim3(args->utterance_count * plan.blocks_per_utterance, args->dst[1].data ? 2 : 1),
      args->action == KM_CACHE_ADVANCE ? 1 : THREADS, 0, *args, plan);
}
