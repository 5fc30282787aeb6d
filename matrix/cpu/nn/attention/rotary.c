/* Rotary position embedding on the CPU. */
#if KM_BITS == 32
#include "matrix/formulas/rotary.h"

#include <string.h>

#include "matrix/cpu/variants.h"
#include "matrix/formulas/convert.h"

typedef struct Rotations {
  alignas(64) float cosines[KM_MAX_HEAD_SIZE / 2], sines[KM_MAX_HEAD_SIZE / 2];
} Rotations;

/* Pair i is elements i * step and i * step + distance. dst may be src. */
KM_INLINE void rotate_pairs(float *dst, const float *src, const Rotations *rotations,
                            int pair_count, int step, int distance) {
#pragma omp simd
  for (int i = 0; i < pair_count; i++) {
    const KmPoint rotated = km_rotate_pair(src[i * step], src[i * step + distance],
                                           rotations->cosines[i], rotations->sines[i]);
    dst[i * step] = rotated.x;
    dst[i * step + distance] = rotated.y;
  }
}

static void rotate_row(const KmRotaryArgs *args, int64_t row, int64_t position) {
  const int pair_count = args->pair_count;
  const KmDtype dtype = args->dst.dtype;
  Rotations rotations;
#pragma omp simd
  for (int i = 0; i < pair_count; i++) {
    const KmPoint rotation = km_compute_rotation(position, args->frequencies[i]);
    rotations.cosines[i] = rotation.x;
    rotations.sines[i] = rotation.y;
  }
  const size_t rotated_bytes = 2 * km_dtype_size(dtype) * pair_count,
               head_bytes = args->head_size * km_dtype_size(dtype);
  char *dst = km_get_element_address(&args->dst, row, 0);
  const char *src = km_get_element_address(&args->src, row, 0);
  for (int64_t head = 0; head < args->head_count; head++, dst += head_bytes, src += head_bytes) {
    alignas(64) float converted[KM_MAX_HEAD_SIZE];
    float *output = dtype == KM_F32 ? (float *)dst : converted;
    const float *input = dtype == KM_F32 ? (const float *)src : converted;
    if (dtype != KM_F32) km_load_elements(converted, src, dtype, 0, 2 * (int64_t)pair_count);
    if (args->is_interleaved) {
      rotate_pairs(output, input, &rotations, pair_count, 2, 1);
    } else {
      rotate_pairs(output, input, &rotations, pair_count, 1, pair_count);
    }
    if (dtype != KM_F32) km_store_elements(dst, dtype, 0, converted, 2 * (int64_t)pair_count);
    if (dst != src && rotated_bytes < head_bytes)
      memcpy(dst + rotated_bytes, src + rotated_bytes, head_bytes - rotated_bytes);
  }
}

/* Each utterance has max_length indexes. */
static void rotate_range(const void *context, int64_t begin, int64_t end) {
  const KmRotaryArgs *args = context;
  const int64_t max_length = args->segments.max_length;
  for (int64_t index = begin / max_length; index * max_length < end; index++) {
    const KmSegment segment = km_get_segment(&args->segments, index);
    const int64_t first_position =
        args->first_position + km_get_cached_length(&args->cache_segments, index);
    for (int64_t i = km_max(begin - index * max_length, 0);
         i < km_min(end - index * max_length, segment.length); i++)
      rotate_row(args, segment.start + i, first_position + i);
  }
}

KmStatus VARIANT(km_rotate_rows)(const KmRotaryArgs *args) {
  km_parallel_for(args->segments.count * args->segments.max_length,
                  2 * args->dst.rows * args->dst.cols, rotate_range, args);
  return KM_OK;
}
#endif
