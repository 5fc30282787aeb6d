/* The operand layouts and the blocks of the tensor-core attention kernels. In shared memory, an
 * operand consists of column blocks of 64 16-bit elements in swizzled rows. With KM_FLASH_SPLIT,
 * the blocks of high halves are followed by those of low halves. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_ATTENTION_FLASH_CUH
#define KM_CUDAMATRIX_KERNELS_NN_ATTENTION_FLASH_CUH

#include "cudamatrix/kernels/nn/attention/softmax.cuh"

constexpr int ROW_BYTES = 128;

template <KmFlashFormat FORMAT_, int SIZE_>
struct FlashShape {
  static constexpr KmFlashFormat FORMAT = FORMAT_;
  static constexpr bool IS_SPLIT = FORMAT == KM_FLASH_SPLIT;
  static constexpr int SIZE = SIZE_, PLANE_BLOCKS = SIZE / 64,
                       BLOCKS = PLANE_BLOCKS * (IS_SPLIT ? 2 : 1);
  static constexpr int SCALE_COUNT = KM_FIRST_VALUE_FACTOR + SIZE;
};

/* The offset of a row's group of 8 elements in an operand of ROWS rows. */
template <int ROWS>
DEVICE int get_chunk_offset(int row, int chunk) {
  return chunk / 8 * ROWS * ROW_BYTES + get_swizzled_offset(row, chunk % 8);
}

/* The row of plan.keys and plan.values that has the first key of an utterance. */
DEVICE int get_first_operand_row(const KmAttentionArgs &args, const KmFlashPlan &plan,
                                 const KmUtterance &utterance, int index) {
  if (!plan.is_packed) return km_get_first_key_row(&args, &utterance);
  return KM_PACKED_TILE_KEYS * (plan.tiles_per_utterance
                                    ? index * plan.tiles_per_utterance
                                    : utterance.key_start / KM_PACKED_TILE_KEYS + index);
}

template <typename Shape>
DEVICE float *get_tile_scales(const KmAttentionArgs &args, const KmFlashPlan &plan, int row,
                              int key_head) {
  return plan.scales + ((int64_t)(row / KM_PACKED_TILE_KEYS) * args.key_head_count + key_head) *
                           Shape::SCALE_COUNT;
}

DEVICE void split_floats(const float (&x)[8], float factor, uint4 &high, uint4 &low) {
  split_pair(x[0], x[1], factor, high.x, low.x);
  split_pair(x[2], x[3], factor, high.y, low.y);
  split_pair(x[4], x[5], factor, high.z, low.z);
  split_pair(x[6], x[7], factor, high.w, low.w);
}

/* The shared memory that the system takes for each block. */
constexpr int RESERVED_SHARED_BYTES = 1024;

/* Blocks that are launched early fill the first multiprocessors that have space, and can leave
 * others idle. Requesting the returned size instead of `bytes` limits each to its share of the
 * blocks. */
static inline int pad_shared_bytes(const KmQueue *queue, int block_count, int bytes) {
  if (!km_supports_early_launch(queue)) return bytes;
  const int64_t share = km_ceil_div(block_count, queue->multiprocessors);
  return (int)km_max(bytes, (queue->shared_bytes + RESERVED_SHARED_BYTES) / (share + 1));
}

/* The queries of a thread block. */
struct FlashBlock {
  KmUtterance utterance;
  int head, key_head, first_query, first_row;

  /* Waits for the preceding kernel. */
  __device__ FlashBlock(const KmAttentionArgs &args, const KmFlashPlan &plan,
                        unsigned block_index) {
    const KmQuotient group = km_divide(block_index, plan.group_blocks);
    const unsigned offset = (unsigned)group.remainder,
                   first_sequence = (unsigned)group.quotient * plan.sequences_per_group;
    const unsigned sequence_count =
        min(plan.sequences_per_group, plan.sequence_count - first_sequence);
    const KmQuotient sequence =
        km_divide(first_sequence + offset % sequence_count, plan.head_count);
    const int index = (int)sequence.quotient;
    head = (int)sequence.remainder;
    key_head = args.group_size == 1 ? head : head / args.group_size;
    first_query = (plan.blocks_per_sequence - 1 - offset / sequence_count) * plan.block_queries;
    km_begin_kernel();
    utterance = km_get_utterance(&args, index);
    /* The append has reported an utterance that exceeds the cache. */
    if (utterance.key_count > args.max_key_count) utterance.query_count = 0;
    first_row = get_first_operand_row(args, plan, utterance, index);
  }

  /* The keys that any of the existing queries among `count` from `first` sees. */
  __device__ KmKeyRange get_keys(const KmAttentionArgs &args, int first, int count) const {
    if (first >= utterance.query_count) return {0, 0};
    return km_get_keys_of_queries(&args, &utterance, first,
                                  min(count, utterance.query_count - first));
  }
};

#endif
