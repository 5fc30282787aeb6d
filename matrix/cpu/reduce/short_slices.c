/* KM_AXIS_ROW on the CPU, where one thread reduces a complete slice. Slices are processed in
 * batches, with one in each lane, so that the steps that run once per slice are vectorised too. */
#include "matrix/cpu/reduce/narrow_slices.h"

/* A batch stays in cache between passes, and in L1 if LANES slices fit there. */
constexpr int L1_BATCH_ELEMENTS = 8192 / sizeof(Real);
constexpr int MAX_BATCH_ELEMENTS = 65536 / sizeof(Real);
/* Slices up to this length are read interleaved, each into its own register. */
constexpr int MAX_INTERLEAVED_COLS = 16 * LANES;

/* The maximum keys, or else sums[0], of LANES rows. With broadcasts_b they share one row of b. */
KM_INLINE Lanes scan_interleaved(KmReduceOp op, bool is_max, bool broadcasts_b, Tile first) {
  const KmRows in[2] = {first.args->in[0],
                        {first.args->in[1].data, broadcasts_b ? 0 : first.args->in[1].stride}};
  const Real start = is_max ? -REAL_INF : 0;
  Lanes x[LANES];
#pragma GCC unroll 16
  for (int i = 0; i < LANES; i++) x[i] = lanes_broadcast(start);
#define BODY(k, r, c, n)                                                                       \
  _Pragma("GCC unroll 16") for (int i = 0; i < LANES; i++) {                                   \
    const LanePair pair = load_pair(op, in, (r) + i, c, n);                                    \
    const Lanes next =                                                                         \
        is_max ? compute_keys(op, pair) : compute_terms(op, pair, lanes_broadcast(1), 0, 0).a; \
    x[i] = combine_lanes(op, is_max, x[i], is_max ? pad_lanes(next, n, start) : next);         \
  }
  EACH_VECTOR(first, 1, BODY)
#undef BODY
  return reduce_registers(op, is_max, x);
}

KM_INLINE void find_max_keys(KmReduceOp op, Batch *batch) {
  EACH_REGISTER(i, batch) {
    const int n = count_live_lanes(batch, i);
    const bool is_interleaved = n == LANES && batch->args->cols <= MAX_INTERLEAVED_COLS;
    lanes_store(
        batch->max_keys + i,
        is_interleaved ? scan_interleaved(op, true, false, get_slice(batch, i)) : (Lanes){0},
        LANES);
    for (int l = i; !is_interleaved && l < i + n; l++)
      batch->max_keys[l] = reduce_register(op, true, scan_max_keys(op, get_slice(batch, l)));
    if (!reduce_has_rule(op, KM_MERGE_ARG_MAX)) continue;
    set_sums(batch->sums[0] + i, (Lanes){0}, false);
    for (int l = i; l < i + n; l++)
      batch->sums[0][l] = find_key_index(op, get_slice(batch, l), batch->max_keys[l]);
  }
}

/* Sums one chunk of each of the LANES slices from index `first`. */
KM_INLINE void add_chunks(KmReduceOp op, Batch *batch, int first, Tile chunk) {
  Lanes sums[2][LANES];
#pragma GCC unroll 1
  for (int i = 0; i < LANES; i++, chunk.r++) {
    LanePair sum = {0};
    if (first + i < batch->count) {
      const Real pivot =
          reduce_compute_pivot(op, reduce_get_traits(op).has_max ? batch->max_keys[first + i] : 0);
      sum = scan_sums(op, chunk, pivot, reduce_has_flag(op, KM_EMITS_TERMS));
    }
    sums[0][i] = sum.a;
    if (reduce_get_traits(op).sum_count > 1) sums[1][i] = sum.b;
  }
#pragma GCC unroll 2
  for (int sum_index = 0; sum_index < reduce_get_traits(op).sum_count; sum_index++)
    set_sums(batch->sums[sum_index] + first, reduce_registers(op, false, sums[sum_index]), true);
}

KM_INLINE void compute_sums(KmReduceOp op, Batch *batch, bool real_terms) {
  const KmReduceArgs *args = batch->args;
  /* With one sum and no pivot, the zeros that pad a slice add nothing. */
  const bool is_simple_sum = reduce_get_traits(op).sum_count == 1 && !reduce_get_traits(op).has_max;
  const bool broadcasts_b = reduce_has_flag(op, KM_B_MAY_BROADCAST) && args->in[1].stride == 0;
  EACH_REGISTER(i, batch) {
    const bool is_interleaved = is_simple_sum && count_live_lanes(batch, i) == LANES &&
                                (broadcasts_b || args->cols <= MAX_INTERLEAVED_COLS);
    const int64_t chunk_size = is_interleaved && KM_BITS == 32 ? MAX_INTERLEAVED_COLS : CHUNK_SIZE;
    for (int sum_index = 0; sum_index < reduce_get_traits(op).sum_count; sum_index++)
      set_sums(batch->sums[sum_index] + i, (Lanes){0}, false);
    for (int64_t c = 0; real_terms && c < args->cols; c += chunk_size) {
      const Tile chunk = {args, batch->r + i, 1, c, km_min(chunk_size, args->cols - c)};
      if (is_interleaved) {
        set_sums(batch->sums[0] + i,
                 broadcasts_b ? scan_interleaved(op, false, true, chunk)
                              : scan_interleaved(op, false, false, chunk),
                 true);
      } else {
        add_chunks(op, batch, i, chunk);
      }
    }
  }
}

KM_INLINE void reduce_batch(KmReduceOp op, const KmReduceArgs *args, int64_t r, int count) {
  const ReduceTraits traits = reduce_get_traits(op);
  const bool real_terms = allows_real_terms(op, args),
             has_sums = traits.sum_count && !reduce_has_rule(op, KM_MERGE_ARG_MAX);
  const bool is_transposed = should_transpose(op, args) && (real_terms || !has_sums);
  Batch batch;
  TransposedBatch transposed;
#ifdef __clang_analyzer__
  /* The analyser does not treat the traits as constants, so it sees reads of unset arrays. */
  memset(&batch, 0, sizeof batch);
  memset(&transposed, 0, sizeof transposed);
#endif
  batch.args = args;
  batch.r = r;
  batch.count = count;
  if (is_transposed) {
    for (int i = 0; i < traits.input_count; i++)
      transpose_rows(&batch, args->in[i], transposed.in[i]);
    if (traits.has_max) scan_transposed_max_keys(op, &batch, &transposed);
    if (has_sums) scan_transposed_sums(op, &batch, &transposed);
  } else {
    if (traits.has_max) find_max_keys(op, &batch);
    if (has_sums) compute_sums(op, &batch, real_terms);
  }
  if (has_sums) recompute_inaccurate_sums(op, &batch, !real_terms);
  if (args->out[0].data) store_batch_results(op, &batch);
  if (!traits.emits) return;
  compute_batch_factors(op, &batch);
  if (is_transposed) emit_transposed_batch(op, &batch, &transposed);
  for (int i = 0; !is_transposed && i < count; i++)
    emit_tile(op, get_slice(&batch, i), (EmitFactors){batch.u[i], batch.v[i]},
              reduce_has_flag(op, KM_EMITS_TERMS));
}

static inline int64_t get_batch_size(const KmReduceArgs *args) {
  if (args->cols * LANES > MAX_BATCH_ELEMENTS) return km_max(MAX_BATCH_ELEMENTS / args->cols, 1);
  int64_t slice_count = MAX_BATCH_SIZE;
  while (slice_count > LANES && slice_count * args->cols > L1_BATCH_ELEMENTS) slice_count /= 2;
  return slice_count;
}

/* A thread takes complete batches or, if rows have several groups, complete rows. The batch that a
 * slice is in therefore does not depend on the thread count. */
KM_INLINE void reduce_batches(KmReduceOp op, const KmReduceArgs *full_args, int64_t begin,
                              int64_t end) {
  KmReduceArgs row_args;
  const int64_t batch_size = get_batch_size(full_args);
  const bool has_groups = !reduce_get_traits(op).emits && full_args->group_count > 1;
  if (has_groups) row_args = *full_args;
  const KmReduceArgs *args = has_groups ? &row_args : full_args;
  for (int64_t i = begin; i < end; i++) {
    if (has_groups) {
      /* Treat the groups of one row as the rows of a separate reduction. */
      row_args.rows = full_args->group_count;
      row_args.in[0] = (KmRows){get_element_pointer(full_args->in[0], i, 0), full_args->cols};
      const int64_t out_row_bytes =
          full_args->out[0].stride * (int64_t)km_dtype_size(full_args->out_dtype[0]);
      row_args.out[0] = (KmRows){(char *)full_args->out[0].data + i * out_row_bytes, 1};
    }
    const int64_t last = has_groups ? args->group_count : km_min((i + 1) * batch_size, args->rows);
    for (int64_t r = has_groups ? 0 : i * batch_size; r < last; r += batch_size)
      reduce_batch(op, args, r, km_min(batch_size, last - r));
  }
}

#define X(name, axes, ...)                                                          \
  static void reduce_batches_##name(const void *args, int64_t begin, int64_t end) { \
    if ((axes) & KM_AXIS_ROW) reduce_batches(KM_REDUCE_##name, args, begin, end);   \
  }
KM_REDUCTIONS(X)
#undef X

KmStatus VARIANT(km_cpu_reduce_short_slices)(const KmReduceArgs *args) {
  static const KmRangeFn kernels[] = {
#define X(name, ...) reduce_batches_##name,
      KM_REDUCTIONS(X)
#undef X
  };
  const int64_t work =
      args->rows * args->group_count * (args->cols + 2 * LANES) * reduce_get_traits(args->op).cost;
  km_parallel_for(args->group_count > 1 ? args->rows
                  : args->rows <= get_batch_size(args)
                      ? 1
                      : km_ceil_div(args->rows, get_batch_size(args)),
                  work, kernels[args->op], args);
  return KM_OK;
}
