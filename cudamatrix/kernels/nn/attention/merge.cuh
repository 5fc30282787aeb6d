/* Merges the partial results of the kernel for few queries, in a fixed order: first those of a
 * block's warps, and then those of a task's blocks. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_ATTENTION_MERGE_CUH
#define KM_CUDAMATRIX_KERNELS_NN_ATTENTION_MERGE_CUH

#include "cudamatrix/kernels/nn/attention/few_queries.cuh"

struct Partial {
  float output, max_score, weight_sum;
};

/* Merges one column of `count` partial results, `stride` floats apart. */
DEVICE Partial merge_partials(const float *first, int count, int stride, int col, int col_count) {
  Partial merged = {0, -INFINITY, 0};
#pragma unroll 1
  for (; count > 0; count -= WARPS, first += WARPS * stride) {
    Partial partials[WARPS];
    float new_max = merged.max_score;
#pragma unroll
    for (int i = 0; i < WARPS; i++) {
      const float *src = first + min(i, count - 1) * stride;
      const float2 softmax = *(const float2 *)(src + col_count);
      partials[i] = {src[col], i < count ? softmax.x : -INFINITY, softmax.y};
      new_max = fmaxf(new_max, softmax.x);
    }
    const float offset = get_score_offset(new_max),
                correction = compute_weight(merged.max_score - offset);
    merged = {merged.output * correction, new_max, merged.weight_sum * correction};
#pragma unroll
    for (const Partial &partial : partials) {
      const float factor = compute_weight(partial.max_score - offset);
      merged.output += factor * partial.output;
      merged.weight_sum += factor * partial.weight_sum;
    }
  }
  return merged;
}

/* Collects the partial results of a task's blocks: in the shared memory of a cluster's first block,
 * or else in global memory. Asynchronous stores make the former possible without a memory fence. */
struct SplitCollector {
  float *partials;
  uint64_t *barrier;

  __device__ __forceinline__ SplitCollector(const FewQueriesPlan &plan, const Task &task,
                                            uint64_t *shared_barrier,
                                            [[maybe_unused]] float *shared)
      : partials(plan.partials +
                 (int64_t)task.index * plan.split_count * plan.task_rows * get_partial_size(plan)),
        barrier(shared_barrier) {
#if __CUDA_ARCH__ >= 900
    if (!plan.uses_cluster) return;
    partials = shared;
    if (threadIdx.x == 0) {
      init_mbarrier(barrier, 1);
      asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;\n\tbarrier.cluster.wait.aligned;" ::
                     : "memory");
#endif
  }

  __device__ __forceinline__ void store([[maybe_unused]] const FewQueriesPlan &plan, int index,
                                        float value) const {
#if __CUDA_ARCH__ >= 900
    if (plan.uses_cluster) {
      asm volatile(
          "{\n.reg .u32 dst, barrier;\n"
          "mapa.shared::cluster.u32 dst, %0, 0;\nmapa.shared::cluster.u32 barrier, %1, 0;\n"
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [dst], %2, "
          "[barrier];\n}" ::"r"(get_shared_address(partials + index)),
          "r"(get_shared_address(barrier)), "r"(__float_as_uint(value))
          : "memory");
      return;
    }
#endif
    partials[index] = value;
  }

  /* Returns true in the one block that merges the task's results, once they are visible. */
  __device__ __forceinline__ bool wait(const FewQueriesPlan &plan, const Task &task) const {
#if __CUDA_ARCH__ >= 900
    if (plan.uses_cluster) {
      if (task.split != 0) return false;
      if (threadIdx.x == 0)
        arrive_mbarrier_expecting(barrier, task.active_splits * task.row_count *
                                               (plan.col_count + 2) * (int)sizeof(float));
      __syncwarp();
      wait_mbarrier(barrier, 0);
      return true;
    }
#endif
    __syncthreads();
    const unsigned last = task.active_splits - 1;
    bool is_last = false;
    if (threadIdx.x == 0) {
      __threadfence();
      is_last = atomicInc(plan.counters + task.index, last) == last;
      __threadfence();
    }
    return __syncthreads_or(is_last);
  }
};

/* Writes the task's rows, from the warps' partial results in `shared`. */
DEVICE void merge_and_store(const KmAttentionArgs &args, const FewQueriesPlan &plan,
                            const Task &task, const SplitCollector &collector, const float *shared,
                            KmDtype dtype) {
  const int partial_size = get_partial_size(plan), block_floats = plan.task_rows * partial_size;
  const int col = threadIdx.x & (plan.col_count - 1), first_row = threadIdx.x >> plan.col_shift,
            row_step = THREADS >> plan.col_shift;
  if (task.active_splits > 1) {
#pragma unroll 1
    for (int r = first_row; r < task.row_count; r += row_step) {
      const Partial merged =
          merge_partials(shared + r * partial_size, WARPS, block_floats, col, plan.col_count);
      const int index = task.split * block_floats + r * partial_size + col;
      collector.store(plan, index, merged.output);
      if (col < 2)
        collector.store(plan, index + plan.col_count, col ? merged.weight_sum : merged.max_score);
    }
    if (!collector.wait(plan, task)) return;
  }
  bool is_inexact = false;
#pragma unroll 1
  for (int r = first_row; r < task.row_count && col < args.value_size; r += row_step) {
    const Row row = task.get_row(plan, r);
    const int64_t offset = km_get_output_offset(&args, &task.utterance, row.head, row.query) + col;
    const Partial merged =
        task.active_splits > 1
            ? merge_partials(collector.partials + r * partial_size, task.active_splits,
                             block_floats, col, plan.col_count)
            : merge_partials(shared + r * partial_size, WARPS, block_floats, col, plan.col_count);
    const float output = merged.weight_sum == 0 ? 0 : __fdividef(merged.output, merged.weight_sum);
    is_inexact |= !isfinite(output);
    km_store_element(args.dst.data, dtype, offset, output);
  }
  if (__syncthreads_or(is_inexact) && threadIdx.x / 32 < task.row_count) {
    const Row row = task.get_row(plan, threadIdx.x / 32);
    recompute_row(args, task.utterance, row.head, row.query);
  }
}

#endif
