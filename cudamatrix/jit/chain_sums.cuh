/* The loops of a chain that ends in a sum over each row or each column. They replace run_batches,
 * and use the roles of loops.cuh.
 *
 * Parameter 0 is the term. Its slot has the address and stride of the results, which have the type
 * KM_CHAIN_RESULT, and its value is alpha and beta. A block has launch.width threads in each of its
 * rows, which is a power of two. */
template <typename T, int V, int U>
struct Term : OUT<T, V, U> {
  __forceinline__ void store(int, const Coordinates &) {}

  __forceinline__ void store_result(int64_t offset, double sum) const {
    KM_CHAIN_RESULT *result = (KM_CHAIN_RESULT *)this->slot.data + offset;
    const double alpha = __longlong_as_double(this->slot.value[0]),
                 beta = __longlong_as_double(this->slot.value[1]);
    const BodyType<KM_CHAIN_RESULT> previous = beta == 0 ? 0 : (BodyType<KM_CHAIN_RESULT>)*result;
    *result = (BodyType<KM_CHAIN_RESULT>)(alpha * sum + beta * previous);
  }
};
#define SUM Term

/* Runs the body on the packs of `at` that are below these limits, and adds their terms to `sums`.
 */
template <int V, int U>
__forceinline__ void add_terms(const KmUserLaunch &launch, const KmSlots &slots,
                               const Coordinates &at, int64_t row_limit, double (&sums)[V]) {
  KM_PARAMETERS(DECLARE)
  const auto process_packs = [&](bool is_all_inside) {
    const auto is_inside = [&](int u) {
      return is_all_inside || (at.get_row(u) < row_limit && at.get_col(u) < launch.cols);
    };
#pragma unroll
    for (int u = 0; u < U; u++) {
      if (!is_inside(u)) continue;
      KM_PARAMETERS(LOAD)
    }
#pragma unroll
    for (int u = 0; u < U; u++) {
      if (!is_inside(u)) continue;
#pragma unroll
      for (int v = 0; v < V; v++) {
        km_c::km_user::km_body(at.get_row(u), at.get_col(u) + v, at.get_offset(u, launch.cols) + v,
                               launch.rows, launch.cols KM_PARAMETERS(ARGUMENT));
        sums[v] += p0.values[u][v];
      }
      KM_PARAMETERS(STORE)
    }
  };
  if (at.get_row(U - 1) < row_limit && at.get_col(U - 1) < launch.cols) {
    process_packs(true);
  } else {
    process_packs(false);
  }
}

/* Each row of threads sums one row. */
template <int V, int U>
__forceinline__ void sum_rows(const KmUserLaunch &launch, const KmSlots &slots) {
  __shared__ double warp_sums[KM_USER_THREADS / 32];
  const int width = launch.width, x = threadIdx.x % width;
  const int64_t row = (int64_t)blockIdx.x * (KM_USER_THREADS / width) + threadIdx.x / width;
  double sums[V] = {}, sum = 0;
  for (int64_t c = x * V; row < launch.rows && c < launch.cols; c += U * width * V)
    add_terms<V, U>(launch, slots, {(KmSignedIndex)row, (KmSignedIndex)c, 0, width * V},
                    launch.rows, sums);
  for (int v = 0; v < V; v++) sum += sums[v];
  for (int distance = min(width, 32) / 2; distance > 0; distance /= 2)
    sum += __shfl_xor_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (x > 0 || row >= launch.rows) return;
  for (int warp = 1; warp < width / 32; warp++) sum += warp_sums[threadIdx.x / 32 + warp];
  Term<double, V, U> term;
  term.slot = slots.at[0];
  term.store_result(row * term.slot.stride, sum);
}

/* Returns, in thread i < width * V, the sum of element i over the block's rows of threads. */
template <int V>
__forceinline__ double sum_thread_rows(const double (&sums)[V], int width) {
  __shared__ double shared[KM_USER_THREADS * V];
  __syncthreads();
  for (int v = 0; v < V; v++) shared[threadIdx.x * V + v] = sums[v];
  __syncthreads();
  double sum = 0;
  for (int i = threadIdx.x; threadIdx.x < width * V && i < KM_USER_THREADS * V; i += width * V)
    sum += shared[i];
  return sum;
}

/* A block sums launch.height rows of width * V columns. There are launch.batch_count such blocks in
 * each column, and the last to finish adds their partial sums in order. */
template <int V, int U>
__forceinline__ void sum_columns(const KmUserLaunch &launch, const KmSlots &slots) {
  const int width = launch.width, height = KM_USER_THREADS / width, y = threadIdx.x / width;
  const unsigned chunk_count = launch.batch_count, tile_count = gridDim.x / chunk_count;
  const int64_t tile = blockIdx.x % tile_count, chunk = blockIdx.x / tile_count;
  const int64_t c = (tile * width + threadIdx.x % width) * V;
  const int64_t row_limit = min((chunk + 1) * launch.height, launch.rows);
  double sums[V] = {};
  for (int64_t r = chunk * launch.height + y; c < launch.cols && r < row_limit; r += U * height)
    add_terms<V, U>(launch, slots, {(KmSignedIndex)r, (KmSignedIndex)c, height, 0}, row_limit,
                    sums);
  double sum = sum_thread_rows(sums, width);
  const int64_t column = tile * width * V + threadIdx.x;
  const bool has_column = threadIdx.x < width * V && column < launch.cols;
  if (chunk_count > 1) {
    double *partial_sums = (double *)launch.partial_sums;
    if (has_column) partial_sums[chunk * launch.cols + column] = sum;
    __threadfence();
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 &&
                          atomicInc(launch.counter + tile, chunk_count - 1) == chunk_count - 1))
      return;
    __threadfence();
    for (int v = 0; v < V; v++) sums[v] = 0;
#pragma unroll 4
    for (int64_t i = y; c < launch.cols && i < chunk_count; i += height) {
      for (int v = 0; v < V; v++) sums[v] += __ldcg(partial_sums + i * launch.cols + c + v);
    }
    sum = sum_thread_rows(sums, width);
  }
  Term<double, V, U> term;
  term.slot = slots.at[0];
  if (has_column) term.store_result(column, sum);
}

template <int V, int>
__forceinline__ void run_chain_sums(const KmUserLaunch &launch, const KmSlots &slots) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;\n\tgriddepcontrol.wait;" ::: "memory");
#endif
  if constexpr (KM_CHAIN_SUMS_ROWS) {
    sum_rows<V, KM_CHAIN_PACKS>(launch, slots);
  } else {
    sum_columns<V, KM_CHAIN_PACKS>(launch, slots);
  }
}
#define run_batches run_chain_sums
