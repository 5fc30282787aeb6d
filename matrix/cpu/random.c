/* Random and sequence fills on the CPU. Each chunk of the stream is generated in the cache and then
 * stored to the rows. */
#include "matrix/cpu/variants.h"
#include "matrix/formulas/fill.h"

constexpr int CHUNK_SIZE = 512;
constexpr int VALUES_PER_BATCH = KM_PHILOX_BATCH * VARIATES_PER_BLOCK;
constexpr int VALUES_PER_REGISTER = KM_PHILOX_LANES * VARIATES_PER_BLOCK;

typedef union Chunk {
  alignas(64) KmPhiloxBlock blocks[CHUNK_SIZE / VARIATES_PER_BLOCK];
  RealWord words[CHUNK_SIZE];
} Chunk;

/* Generates `count` values from index `first`. `count` is rounded up to a multiple of
 * VALUES_PER_REGISTER. */
static void generate_values(const KmFillArgs *args, int64_t first, int count,
                            Real *restrict values) {
  count = (int)km_round_up(count, VALUES_PER_REGISTER);
  if (args->fill == KM_FILL_SEQUENCE) {
#pragma omp simd
    for (int i = 0; i < count; i++) values[i] = get_sequence_value(args, (double)first + i);
    return;
  }
  Chunk chunk;
  const KmRng rng = km_get_fill_rng(args);
  int generated = 0;
  for (; generated + VALUES_PER_BATCH <= count; generated += VALUES_PER_BATCH) {
    km_generate_philox_blocks(chunk.blocks + generated / VARIATES_PER_BLOCK, KM_PHILOX_CHAINS, &rng,
                              (first + generated) / VARIATES_PER_BLOCK);
  }
  for (; generated < count; generated += VALUES_PER_REGISTER) {
    km_generate_philox_blocks(chunk.blocks + generated / VARIATES_PER_BLOCK, 1, &rng,
                              (first + generated) / VARIATES_PER_BLOCK);
  }
  if (is_normal_fill(args->fill)) {
    for (int i = 0; i < generated / 2; i++) {
      /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the blocks above set these words */
      const NormalPair pair = convert_to_normals(chunk.words[2 * i], chunk.words[2 * i + 1]);
      values[2 * i] = pair.first;
      values[2 * i + 1] = pair.second;
    }
  } else {
    for (int i = 0; i < generated; i++) values[i] = convert_to_uniform(chunk.words[i]);
  }
}

static void store_run(const KmFillArgs *args, int64_t r, int64_t c, const Real *values,
                      int64_t count) {
  Real *dst = get_row(&args->matrix, r) + c;
  const Real *src = get_row(&args->src, r) + c, scale = (Real)args->scale;
  if (args->fill == KM_FILL_ADD_NORMAL) { /* NOLINT(bugprone-branch-clone): the fills differ */
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
      dst[i] = combine_variate(KM_FILL_ADD_NORMAL, src[i], values[i], scale);
  } else if (args->fill == KM_FILL_BINARIZE) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
      dst[i] = combine_variate(KM_FILL_BINARIZE, src[i], values[i], scale);
  } else {
    memcpy(dst, values, count * sizeof *dst);
  }
}

static void fill_chunks(const void *context, int64_t begin, int64_t end) {
  const KmFillArgs *args = context;
  const int64_t cols = args->matrix.cols, stop = km_min(end * CHUNK_SIZE, args->matrix.rows * cols);
  int64_t r = begin ? begin * CHUNK_SIZE / cols : 0, c = begin * CHUNK_SIZE - r * cols;
  alignas(64) Real values[CHUNK_SIZE];
  for (int64_t first = begin * CHUNK_SIZE; first < stop; first += CHUNK_SIZE) {
    const int count = (int)km_min(CHUNK_SIZE, stop - first);
    const bool direct =
        !km_fill_has_input(args->fill) && count % VALUES_PER_REGISTER == 0 && count <= cols - c;
    generate_values(args, first, count, direct ? get_row(&args->matrix, r) + c : values);
    for (int64_t stored = 0; stored < count;) {
      const int64_t run_length = km_min(count - stored, cols - c);
      if (!direct) store_run(args, r, c, values + stored, run_length);
      stored += run_length;
      c += run_length;
      if (c == cols) r++, c = 0;
    }
  }
}

KmStatus VARIANT(km_cpu_run_fill)(const KmFillArgs *args) {
  const int64_t count = args->matrix.rows * args->matrix.cols;
  const int64_t cost = args->fill == KM_FILL_SEQUENCE ? 1 : 4;
  km_parallel_for(km_ceil_div(count, CHUNK_SIZE), cost * count, fill_chunks, args);
  return KM_OK;
}

static void sum_weight_chunks(const void *context, int64_t begin, int64_t end) {
  const KmWeightSumsArgs *args = context;
  for (int64_t chunk_index = begin; chunk_index < end; chunk_index++) {
    const Real *weights = get_row(&args->matrix, 0) + chunk_index * args->chunk_size;
    const int64_t count =
        km_min(args->chunk_size, args->matrix.cols - chunk_index * args->chunk_size);
    double sum = 0;
    if (count < 16) {
      for (int64_t i = 0; i < count; i++) sum += get_weight_addend(weights[i]);
    } else {
#pragma omp simd reduction(+ : sum)
      for (int64_t i = 0; i < count; i++) sum += get_weight_addend(weights[i]);
    }
    args->sums[chunk_index] = sum;
  }
}

KmStatus VARIANT(km_cpu_run_weight_sums)(const KmWeightSumsArgs *args) {
  km_parallel_for(args->chunk_count, args->matrix.cols, sum_weight_chunks, args);
  return KM_OK;
}
