/* Keeps staged data out of the cores' private caches, from which DMA runs at half speed. */
#ifndef KM_CUDAMATRIX_RUNTIME_CUDA_CACHES_H
#define KM_CUDAMATRIX_RUNTIME_CUDA_CACHES_H

#include <string.h>

#include "base/inline.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

constexpr int KM_CACHE_LINE_BYTES = 64;

/* memcpy with non-temporal stores for complete cache lines. km_end_streaming must follow on this
 * thread. */
static inline void km_copy_streaming(char *dst, const char *src, int64_t bytes) {
  int64_t position = 0;
#ifdef __x86_64__
  position = km_min((int64_t)(-(uintptr_t)dst % KM_CACHE_LINE_BYTES), bytes);
  memcpy(dst, src, position);
  for (const int64_t end = bytes - (bytes - position) % KM_CACHE_LINE_BYTES; position < end;
       position += sizeof(__m128i)) {
    _mm_stream_si128((__m128i *)(dst + position),
                     _mm_loadu_si128((const __m128i *)(src + position)));
  }
#endif
  memcpy(dst + position, src + position, bytes - position);
}

static inline void km_end_streaming(void) {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

/* A hint to move a line to the shared cache. It is a no-op on processors that lack it. */
static inline void km_demote_cache_line(const char *line) {
#ifdef __x86_64__
  __asm__ volatile("cldemote %0" : : "m"(*line));
#else
  (void)line;
#endif
}

#endif
