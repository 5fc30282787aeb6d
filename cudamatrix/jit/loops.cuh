/* The GPU's loops around a user's body. Before this text, source.c defines km_body, the shapes and
 * names of the two entry points, and the list KM_PARAMETERS of X(role, type, slot).
 *
 * A thread processes U packs of V positions. It issues all their loads, runs the body at each
 * position, and then stores the results. Each role is a struct that implements those phases. */
struct KmSlot {
  void *data;
  int64_t stride, value[2];
};

struct KmSlots {
  KmSlot at[KM_COUNT];
};

/* The stored types of 16-bit operands. The body sees them as floats. */
struct KmStoredF16 {
  uint16_t bits;
  KmStoredF16() = default;
  __forceinline__ KmStoredF16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __forceinline__ operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};

struct KmStoredBf16 {
  uint16_t bits;
  KmStoredBf16() = default;
  __forceinline__ KmStoredBf16(float x) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
    const uint32_t wide = __float_as_uint(x);
    bits = isnan(x) ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
#endif
  }
  __forceinline__ operator float() const { return __uint_as_float((uint32_t)bits << 16); }
};

/* The type as which the body sees a stored T. */
template <typename T>
T get_body_value(T);
float get_body_value(KmStoredF16);
float get_body_value(KmStoredBf16);
template <typename T>
using BodyType = decltype(get_body_value(T()));

template <typename T, int V>
struct alignas(V > 1 ? V * sizeof(T) : alignof(T)) Pack {
  T at[V];
};

/* Returns `index`, a valid coordinate or extent. The mask tells the compiler that it has few bits,
 * which makes the tests of a body's indexes 32-bit comparisons. */
__forceinline__ int64_t limit_range(int64_t index) {
  return KM_IS_LARGE ? index : index & KM_USER_MAX_SMALL_EXTENT;
}

/* The coordinates of a thread's first pack, and the distance between its packs. */
struct Coordinates {
  KmSignedIndex r, c;
  int row_spacing, pack_spacing;
  __forceinline__ KmSignedIndex get_row(int u) const { return r + u * row_spacing; }
  __forceinline__ KmSignedIndex get_col(int u) const { return c + u * pack_spacing; }
  __forceinline__ KmIndex get_offset(int u, KmIndex stride) const {
    return r * stride + c + u * (row_spacing * stride + pack_spacing);
  }
};

/* The base of every role, whose phases do nothing. */
template <typename T, int V, int U>
struct Role {
  KmSlot slot;
  __forceinline__ Pack<T, V> &get_pack(KmIndex offset) const {
    return *(Pack<T, V> *)((T *)slot.data + offset);
  }
  __forceinline__ void load(int, const Coordinates &) {}
  __forceinline__ void store(int, const Coordinates &) {}
  __forceinline__ void bind(const KmUserLaunch &, int) {}
  __forceinline__ void end_batch() {}
  __forceinline__ void reduce(const KmUserLaunch &, int &) {}
  __forceinline__ void finish(const KmUserLaunch &, int &, int &) {}
};

template <typename T, int V, int U>
struct RegisterTile : Role<T, V, U> {
  Pack<T, V> x[U];
  BodyType<T> values[U][V];
  /* Called once for each position. */
  __forceinline__ BodyType<T> &get(int u, int v) { return values[u][v] = x[u].at[v]; }
};

template <typename T, int V, int U>
struct IN : RegisterTile<T, V, U> {
  __forceinline__ void load(int u, const Coordinates &at) {
    this->x[u] = this->get_pack(at.get_offset(u, this->slot.stride));
  }
};

/* An ordinary assignment would be split into narrow stores. */
template <typename Word, typename P>
__forceinline__ void store_as(P &to, const P &x) {
  Word word;
  memcpy(&word, &x, sizeof word);
  __stwb((Word *)&to, word);
}

template <typename T, int V, int U>
struct INOUT : IN<T, V, U> {
  __forceinline__ void store(int u, const Coordinates &at) {
    Pack<T, V> &to = this->get_pack(at.get_offset(u, this->slot.stride));
#pragma unroll
    for (int v = 0; v < V; v++) this->x[u].at[v] = this->values[u][v];
    if constexpr (V == 1) {
      to = this->x[u];
    } else if constexpr (sizeof to == 4) {
      store_as<unsigned>(to, this->x[u]);
    } else if constexpr (sizeof to == 8) {
      store_as<uint2>(to, this->x[u]);
    } else {
      store_as<uint4>(to, this->x[u]);
    }
  }
};

template <typename T, int V, int U>
struct OUT : INOUT<T, V, U> {
  __forceinline__ void load(int, const Coordinates &) {}
  __forceinline__ BodyType<T> &get(int u, int v) { return this->values[u][v] = {}; }
};

template <typename T, int V, int U>
struct PER_COL : RegisterTile<T, V, U> {
  __forceinline__ void load(int u, const Coordinates &at) {
    this->x[u] = this->get_pack(at.get_col(u));
  }
};

template <typename T, int V, int U>
struct PER_ROW : Role<T, V, U> {
  T x[U];
  __forceinline__ void load(int u, const Coordinates &at) {
    x[u] = ((const T *)this->slot.data)[at.get_row(u)];
  }
  __forceinline__ BodyType<T> get(int u, int) const { return x[u]; }
};

template <typename T, int V, int U>
struct VALUE : Role<T, V, U> {
  __forceinline__ T get(int, int) const {
    T x;
    memcpy(&x, this->slot.value, sizeof x);
    return x;
  }
};

template <typename T, int V, int U, bool IS_WRITTEN = true>
struct WRITE : Role<T, V, U> {
  KmIndexedOperand<T> operand;
  __forceinline__ void bind(const KmUserLaunch &launch, int parameter_index) {
    const KmSlot &slot = this->slot;
    KmFaultRecord *record = launch.fault_sink.record;
    T *fallback = (T *)(IS_WRITTEN ? record->write_target : record->read_target);
    const int64_t rows = limit_range(slot.value[0]), cols = limit_range(slot.value[1]);
    const bool is_empty = rows == 0 || cols == 0;
    const KmIndex last_row = is_empty ? 0 : rows - 1, last_col = is_empty ? 0 : cols - 1;
    operand = {&launch,
               is_empty ? fallback : (T *)slot.data,
               fallback,
               rows,
               cols,
               slot.stride,
               last_row,
               last_col,
               last_row * (KmIndex)slot.stride + last_col,
               parameter_index,
               IS_WRITTEN,
               is_empty};
  }
  __forceinline__ KmIndexedOperand<T> &get(int, int) { return operand; }
  __forceinline__ void end_batch() const {
    if (operand.has_violation()) operand.report_violation();
  }
};

template <typename T, int V, int U>
using READ = WRITE<const T, V, U, false>;

/* Returns the sum of the block's values in thread 0. */
template <typename Total>
__forceinline__ Total sum_block(Total x) {
  __shared__ Total warps[KM_USER_THREADS / 32];
  for (int distance = 16; distance > 0; distance /= 2) x += __shfl_down_sync(~0U, x, distance);
  __syncthreads();
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = x;
  __syncthreads();
  x = warps[threadIdx.x % (KM_USER_THREADS / 32)];
  for (int distance = KM_USER_THREADS / 64; distance > 0; distance /= 2)
    x += __shfl_down_sync(~0U, x, distance);
  return x;
}

/* Integer sums wrap around. Real sums are compensated. */
template <bool IS_INTEGER>
struct Accumulator {
  typedef unsigned long long Total;
  Total value = 0;
  __forceinline__ void add(Total x) { value += x; }
  __forceinline__ Total get_total() const { return value; }
};

template <>
struct Accumulator<false> {
  typedef double Total;
  double value = 0, compensation = 0;
  __forceinline__ void add(double x) {
    const double total = value + x, rounded_term = total - value;
    compensation += (value - (total - rounded_term)) + (x - rounded_term);
    value = total;
  }
  __forceinline__ double get_total() const {
    return isfinite(value) ? value + compensation : value;
  }
};

template <typename T, int V, int U>
struct SUM : OUT<T, V, U> {
  typedef Accumulator<T(0.5) == 0> Sum;
  typedef typename Sum::Total Total;
  Sum sum;
  Total batch = 0;

  __forceinline__ void store(int u, const Coordinates &) {
#pragma unroll
    for (int v = 0; v < V; v++) batch += this->values[u][v];
  }
  __forceinline__ void end_batch() {
    sum.add(batch);
    batch = 0;
  }
  __forceinline__ void reduce(const KmUserLaunch &launch, int &sum_index) {
    batch = sum_block(sum.get_total());
    if (threadIdx.x == 0)
      ((Total *)launch.partial_sums)[sum_index * gridDim.x + blockIdx.x] = batch;
    sum_index++;
  }
  /* Runs in the last block to finish. A slot with a null address stands for a host variable. */
  __forceinline__ void finish(const KmUserLaunch &launch, int &sum_index, int &host_sum_index) {
    Total *partial_sums = (Total *)launch.partial_sums;
    if (gridDim.x > 1) {
      Sum grid_sum;
      for (int b = threadIdx.x; b < gridDim.x; b += KM_USER_THREADS)
        grid_sum.add(__ldcg(partial_sums + sum_index * gridDim.x + b));
      batch = sum_block(grid_sum.get_total());
    }
    sum_index++;
    if (threadIdx.x > 0) return;
    if (this->slot.data && this->slot.value[0] == KM_F32) {
      *(float *)this->slot.data = batch;
    } else if (this->slot.data) {
      *(Total *)this->slot.data = batch;
    } else {
      uint64_t bits;
      memcpy(&bits, &batch, sizeof bits);
      launch.partial_sums[KM_SUMS * gridDim.x + host_sum_index++] = bits;
    }
  }
};

/* Whether all other blocks have stored their partial sums. */
__forceinline__ bool is_last_block(unsigned *counter) {
  if (gridDim.x == 1) return true;
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(counter, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  return __syncthreads_or(is_last);
}

#define DECLARE(role, T, i) \
  role<T, V, U> p##i;       \
  p##i.slot = slots.at[i];  \
  p##i.bind(launch, i);
#define LOAD(role, T, i) p##i.load(u, at);
#define ARGUMENT(role, T, i) , p##i.get(u, v)
#define STORE(role, T, i) p##i.store(u, at);
#define END_BATCH(role, T, i) p##i.end_batch();
#define REDUCE(role, T, i) p##i.reduce(launch, sum_index);
#define FINISH(role, T, i) p##i.finish(launch, sum_index, host_sum_index);

template <int V, int U>
__forceinline__ void run_batches(const KmUserLaunch &launch, const KmSlots &slots) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;\n\tgriddepcontrol.wait;" ::: "memory");
#endif
  KM_PARAMETERS(DECLARE)
#pragma unroll 1
  for (KmSignedIndex batch = (KM_IS_LARGE ? launch.first_batch : 0) + blockIdx.x;
       KM_SUMS == 0 || batch < (KmSignedIndex)launch.batch_count; batch += gridDim.x) {
    const KmSignedIndex width = launch.width,
                        thread =
                            max(batch * KM_USER_THREADS + (int)(threadIdx.x - launch.leading_skip),
                                KmSignedIndex());
    KmSignedIndex grid_row = KM_IS_LARGE ? __umul64hi(thread, launch.inverse)
                                         : __umulhi(thread, launch.inverse >> 32),
                  grid_col = thread - grid_row * width;
    if (grid_col >= width) grid_col -= width, grid_row++;
    const KmSignedIndex row = grid_row + (grid_row & -launch.row_spacing) * (U - 1);
    const KmSignedIndex pack =
        grid_col + (grid_col & -launch.pack_spacing) * (U - 1) -
        (int)((launch.skew + (unsigned)grid_row * launch.skew_stride) & launch.skew_mask);
    const Coordinates at = {row, pack * V, launch.row_spacing, launch.pack_spacing * V};
    const auto is_inside = [&](int u) {
      return (threadIdx.x >= launch.leading_skip || batch > 0) &
             (at.get_row(u) < (KmSignedIndex)launch.height) &
             ((KmIndex)(pack + u * launch.pack_spacing) < (KmIndex)launch.packs_per_row);
    };
    const auto process_packs = [&](bool is_all_inside) {
#pragma unroll
      for (int u = 0; u < U; u++) {
        if (!is_all_inside && !is_inside(u)) continue;
        KM_PARAMETERS(LOAD)
      }
      asm volatile("" ::: "memory"); /* keeps the loads ahead of the body's branches */
#pragma unroll
      for (int u = 0; u < U; u++) {
        if (!is_all_inside && !is_inside(u)) continue;
#pragma unroll
        for (int v = 0; v < V; v++) {
          km_c::km_user::km_body(limit_range(at.get_row(u)), limit_range(at.get_col(u) + v),
                                 limit_range(at.get_offset(u, launch.cols) + v),
                                 limit_range(launch.rows),
                                 limit_range(launch.cols) KM_PARAMETERS(ARGUMENT));
        }
      }
#pragma unroll
      for (int u = 0; u < U; u++) {
        if (!is_all_inside && !is_inside(u)) continue;
        KM_PARAMETERS(STORE)
      }
    };
    /* Without branches between them, the positions' loads can be in flight together. */
    if (U > 1 && __all_sync(~0U, is_inside(0) & is_inside(U - 1))) {
      process_packs(true);
    } else {
      process_packs(false);
    }
    KM_PARAMETERS(END_BATCH)
    if (KM_SUMS == 0) return; /* without sums, each batch has its own block */
  }
  if (KM_SUMS == 0) return;

  int sum_index = 0, host_sum_index = 0;
  KM_PARAMETERS(REDUCE)
  if (!is_last_block(launch.counter)) return;
  sum_index = 0;
  KM_PARAMETERS(FINISH)
  if (threadIdx.x > 0 || !launch.result_buffer) return;
  for (int i = 0; i < 4; i++) {
    const uint64_t bits =
        i / 2 < host_sum_index ? launch.partial_sums[KM_SUMS * gridDim.x + i / 2] : 0;
    launch.result_buffer[i] = launch.sequence_number << 32 | (uint32_t)(bits >> i % 2 * 32);
  }
}

#ifdef KM_CHAIN_RESULT
#include "chain_sums.cuh"
#endif

/* By default the compiler saves registers, and makes a body's later loads wait for its first ones.
 */
#if KM_NARROW_PACKS > 4
#define LAUNCH_BOUNDS __launch_bounds__(KM_USER_THREADS, 2)
#else
#define LAUNCH_BOUNDS __launch_bounds__(KM_USER_THREADS)
#endif

#define ENTRY(name, V, U)                                                                    \
  extern "C" __global__ void LAUNCH_BOUNDS name(const __grid_constant__ KmUserLaunch launch, \
                                                const __grid_constant__ KmSlots slots) {     \
    run_batches<V, U>(launch, slots);                                                        \
  }
ENTRY(KM_NARROW_NAME, 1, KM_NARROW_PACKS)
#if KM_WIDE > 1
ENTRY(KM_WIDE_NAME, KM_WIDE, KM_WIDE_PACKS)
#endif
