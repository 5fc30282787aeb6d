/* Top-k on the CPU. The columns are divided into groups, and the k-th largest group maximum is a
 * threshold that few elements reach. Those elements are collected and sorted. If there are too
 * many, the largest k so far raise the threshold. */
#include <kmat/select.h>
#include <string.h>

#include "matrix/cpu/variants.h"
#include "matrix/formulas/sort_key.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define REGISTER_BYTES 64
#elif defined(__AVX2__)
#define REGISTER_BYTES 32
#else
#define REGISTER_BYTES 16
#endif
constexpr int LANES = REGISTER_BYTES / sizeof(Real);
constexpr int RUN_LENGTH = 64;
constexpr int LIST_CAPACITY = 3 * KM_TOP_K_LIMIT / 2 + 2 * RUN_LENGTH;

typedef Real RealVector
    __attribute__((vector_size(REGISTER_BYTES), aligned(sizeof(Real)), may_alias));
typedef SortKey KeyVector
    __attribute__((vector_size(REGISTER_BYTES), aligned(sizeof(Real)), may_alias));

typedef struct CandidateList {
  alignas(64) SortKey keys[LIST_CAPACITY];
  int32_t ids[LIST_CAPACITY];
} CandidateList;

/* Bit i is set unless x[i] < threshold. */
KM_FORMULA uint64_t compare_with_threshold(const Real *x, Real threshold) {
#if defined(__AVX512F__) && KM_BITS == 32
  return _mm512_cmp_ps_mask(_mm512_loadu_ps(x), _mm512_set1_ps(threshold), _CMP_NLT_UQ);
#elif defined(__AVX512F__)
  return _mm512_cmp_pd_mask(_mm512_loadu_pd(x), _mm512_set1_pd(threshold), _CMP_NLT_UQ);
#elif defined(__AVX2__) && KM_BITS == 32
  return _mm256_movemask_ps((__m256) ~(*(const RealVector *)x < threshold));
#elif defined(__AVX2__)
  return _mm256_movemask_pd((__m256d) ~(*(const RealVector *)x < threshold));
#else
  uint64_t bits = 0;
  for (int i = 0; i < LANES; i++) bits |= (uint64_t)!(x[i] < threshold) << i;
  return bits;
#endif
}

/* Sorts count <= RUN_LENGTH entries by counting the predecessors of each. Unless `count` is a
 * multiple of LANES, this overwrites the LANES keys that follow them. */
static void sort_run(CandidateList *dst, CandidateList *src, int start, int count) {
  SortKey *keys = src->keys + start;
  KeyVector lane;
  for (int i = 0; i < LANES; i++) lane[i] = i;
  if (count % LANES) *(KeyVector *)(keys + count) = (KeyVector){0};
  for (int first = 0; first < count; first += LANES) {
    const int last = (int)km_min(first + LANES, count);
    const KeyVector own_keys = *(KeyVector *)(keys + first);
    KeyVector sorted_index = {0};
    for (int j = 0; j < first; j++) sorted_index -= own_keys <= keys[j];
    for (int j = first; j < last; j++) sorted_index -= own_keys + (lane > j - first) < keys[j];
    for (int j = last; j < count; j++) sorted_index -= own_keys < keys[j];
    for (int i = first; i < last; i++) {
      dst->keys[start + sorted_index[i - first]] = keys[i];
      /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): src has `count` entries here */
      dst->ids[start + sorted_index[i - first]] = src->ids[start + i];
    }
  }
}

/* Merges the sorted runs [a, middle) and [middle, end), and stops after the largest k. */
static void merge_runs(CandidateList *dst, const CandidateList *src, int a, int middle, int end,
                       int k) {
  for (int i = a, b = middle, stop = (int)km_min(end, a + k); i < stop; i++) {
    const bool takes_second = a == middle || (b < end && src->keys[b] > src->keys[a]);
    const int taken = takes_second ? b : a;
    dst->keys[i] = src->keys[taken];
    dst->ids[i] = src->ids[taken];
    a += !takes_second;
    b += takes_second;
  }
}

/* Stably sorts the largest k entries of lists[0] to its front. May swap the two lists. */
static void sort_top_k(CandidateList *lists[2], int count, int k) {
  for (int start = 0; start < count; start += RUN_LENGTH)
    sort_run(lists[1], lists[0], start, (int)km_min(RUN_LENGTH, count - start));
  for (int run = RUN_LENGTH;; run *= 2) {
    CandidateList *sorted = lists[1];
    lists[1] = lists[0];
    lists[0] = sorted;
    if (run >= count) return;
    for (int a = 0; a < count; a += 2 * run) {
      merge_runs(lists[1], sorted, a, (int)km_min(a + run, count), (int)km_min(a + 2 * run, count),
                 k);
    }
  }
}

/* The element that has this key, or NaN for a key below that of -inf. */
KM_FORMULA Real decode_sort_key(SortKey key) {
  return key <= SORT_KEY_NAN ? REAL_NAN
                             : real_copysign(real_from_bits(key < 0 ? -key : key), (Real)key);
}

/* A key that at least k elements of the row reach. */
static SortKey find_initial_threshold(CandidateList *lists[2], const Real *row, int64_t cols,
                                      int k) {
  const int group_count = (int)km_round_up(k + k / 2, 16);
  if (cols < 2 * group_count) return SORT_KEY_NAN;
  SortKey *restrict maxima = lists[0]->keys;
  for (int first = 0; first < group_count; first += 16) {
    Real group_maxima[16];
    for (int i = 0; i < 16; i++) group_maxima[i] = -REAL_INF;
    for (int64_t c = first; c + 16 <= cols; c += group_count) {
#pragma omp simd
      for (int i = 0; i < 16; i++)
        group_maxima[i] = row[c + i] > group_maxima[i] ? row[c + i] : group_maxima[i];
    }
    for (int i = 0; i < 16; i++)
      maxima[first + i] =
          group_maxima[i] == -REAL_INF ? SORT_KEY_NAN : encode_sort_key(group_maxima[i]);
  }
  memset(lists[0]->ids, 0, group_count * sizeof(int32_t));
  sort_top_k(lists, group_count, k);
  return lists[0]->keys[k - 1];
}

/* Bit i is set unless row[c + i] < threshold, for i < min(RUN_LENGTH, cols - c). */
KM_FORMULA uint64_t compare_run_with_threshold(const Real *row, int64_t c, int64_t cols,
                                               Real threshold) {
  uint64_t bits = 0;
  if (c + RUN_LENGTH <= cols) {
    for (int i = 0; i < RUN_LENGTH; i += LANES)
      bits |= compare_with_threshold(row + c + i, threshold) << i;
    return bits;
  }
  if (cols < LANES) return ((uint64_t)1 << cols) - 1;
  int i = 0;
  for (; c + i + LANES < cols; i += LANES)
    bits |= compare_with_threshold(row + c + i, threshold) << i;
  return bits | compare_with_threshold(row + cols - LANES, threshold) >> (c + i + LANES - cols)
                                                                             << i;
}

static void select_row(CandidateList *lists[2], const Real *row, int64_t cols, int k) {
  const int max_count = (int)km_min(2 * k + RUN_LENGTH, LIST_CAPACITY - 2 * RUN_LENGTH);
  SortKey threshold = find_initial_threshold(lists, row, cols, k);
  Real threshold_value = decode_sort_key(threshold);
  int count = 0;
  for (int64_t c = 0; c < cols; c += RUN_LENGTH) {
    CandidateList *list = lists[0];
    for (uint64_t bits = compare_run_with_threshold(row, c, cols, threshold_value); bits;
         bits &= bits - 1) {
      const int64_t id = c + __builtin_ctzll(bits);
      const SortKey key = encode_sort_key(row[id]);
      list->keys[count] = key;
      list->ids[count] = (int32_t)id;
      count += key >= threshold;
    }
    if (count <= max_count) continue;
    sort_top_k(lists, count, k);
    count = k;
    threshold = lists[0]->keys[k - 1] + 1; /* later columns lose ties */
    threshold_value = decode_sort_key(threshold);
  }
  sort_top_k(lists, count, k);
}

static void select_rows(const void *context, int64_t begin, int64_t end) {
  const KmTopKArgs *args = context;
  const int k = (int)args->values.cols;
  CandidateList storage[2], *lists[2] = {storage, storage + 1};
  for (int64_t r = begin; r < end; r++) {
    const Real *row = get_row(&args->src, r);
    select_row(lists, row, args->src.cols, k);
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript): a row has k elements */
    for (int j = 0; j < k; j++) get_row(&args->values, r)[j] = row[lists[0]->ids[j]];
    if (args->ids) memcpy(args->ids + r * k, lists[0]->ids, k * sizeof(int32_t));
  }
}

KmStatus VARIANT(km_cpu_run_top_k)(const KmTopKArgs *args) {
  const int64_t rows = args->src.rows;
  km_parallel_for(rows, rows * (2 * args->src.cols + 64 * args->values.cols), select_rows, args);
  return KM_OK;
}
