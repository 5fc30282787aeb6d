/* The plans and launchers of the attention kernels. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_ATTENTION_LAUNCHERS_H
#define KM_CUDAMATRIX_KERNELS_NN_ATTENTION_LAUNCHERS_H

#include "base/divisor.h"
#include "cudamatrix/runtime/faults.h"
#include "matrix/core/attention.h"

#ifdef __cplusplus
extern "C" {
#endif

/* km_open_fault_sink for a kernel that reports a KmCacheFault. */
KmStatus km_open_cache_sink(const KmQueue *queue, KmFaultSink *sink);
KmStatus km_launch_cache_action(KmQueue *queue, const KmCacheArgs *args);
KmStatus km_launch_rotary(KmQueue *queue, const KmRotaryArgs *args);

/* Also appends to the caches. */
KmStatus km_launch_few_queries(KmQueue *queue, const KmAttentionArgs *args);

/* Whether each head of `m` consists of aligned groups of 8 elements. */
static inline bool km_has_aligned_heads(const KmDense *m, int64_t head_size) {
  return (uintptr_t)m->data % 16 == 0 && m->stride * km_dtype_size(m->dtype) % 16 == 0 &&
         head_size % 8 == 0;
}

/* The operands of the tensor cores. KM_FLASH_SPLIT scales each float by a power of two, and splits
 * it into a high and a low float16. Three products of these have the accuracy of float32. */
typedef enum KmFlashFormat : uint8_t { KM_FLASH_F16, KM_FLASH_BF16, KM_FLASH_SPLIT } KmFlashFormat;

KmFlashFormat km_select_flash_format(const KmQueue *queue, KmDtype dtype);
/* The columns that the tensor cores process for a head: 64, 128 or 256. */
int km_get_padded_head_size(const KmAttentionArgs *args);

/* Keys or values as aligned 16-bit elements. A head has `cols` of them; with KM_FLASH_SPLIT, those
 * are padded_size high halves followed by as many low ones. */
typedef struct KmFlashOperand {
  uint16_t *data;
  int64_t rows, stride;
  int cols;
} KmFlashOperand;

constexpr int KM_PACKED_TILE_KEYS = 64;

/* For each packed tile and key head, `scales` has these floats and then one factor for each of the
 * padded_size columns of the values. */
enum { KM_KEY_FACTOR, KM_MAX_VALUE_MAGNITUDE, KM_FIRST_VALUE_FACTOR = 4 };

typedef struct KmFlashPlan {
  KmFlashFormat format;
  int padded_size; /* of a head */
  bool has_aligned_queries, has_aligned_output, has_aligned_keys, has_aligned_values;
  /* Whether `keys` and `values` are copies, in which each utterance starts a tile. */
  bool is_packed;
  int tiles_per_utterance; /* 0 if the packed utterances are stacked */
  KmFlashOperand keys, values;
  float *scales;
  /* A sequence is one head of one utterance. Blocks are ordered by groups of sequences whose keys
   * fit in the L2 cache, and within a group from the last queries, which see the most keys. */
  int block_queries, blocks_per_sequence, sequence_count, sequences_per_group;
  KmDivisor group_blocks, head_count;
} KmFlashPlan;

/* These require the new keys to have been appended. */
KmStatus km_launch_attention_pack(KmQueue *queue, const KmAttentionArgs *args,
                                  const KmFlashPlan *plan);
KmStatus km_launch_flash_mma(KmQueue *queue, const KmAttentionArgs *args, const KmFlashPlan *plan);
KmStatus km_launch_flash_wgmma(KmQueue *queue, const KmAttentionArgs *args,
                               const KmFlashPlan *plan);

/* The block_queries of km_launch_flash_mma, which keeps a block within 64 KiB of shared memory. */
#define KM_MMA_BLOCK_QUERIES(format, padded_size) \
  ((format) == KM_FLASH_SPLIT && (padded_size) == 256 ? 32 : 64)

static inline KmStatus km_check_block_count(int64_t block_count) {
  if (block_count <= INT32_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE,
                 "the utterances, heads and max_length need %" PRId64
                 " thread blocks; expected fewer than 2^31",
                 block_count);
}

#ifdef __cplusplus
}
#endif
#endif
