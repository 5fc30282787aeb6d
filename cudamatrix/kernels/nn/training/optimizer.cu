/* An optimizer's step on a GPU. A block processes one tile, and finds its parameter in a table that
 * is a kernel argument. */
#include "cudamatrix/kernels/pack.cuh"
#include "cudamatrix/kernels/warp_sum.cuh"
#include "matrix/formulas/optimizer.h"
#include "matrix/formulas/rows.h"

namespace {

constexpr int WIDTH = 16 / sizeof(Real),
              PACKS_PER_THREAD = KM_OPTIMIZER_TILE_SIZE / THREADS / WIDTH;

struct Elements {
  void *data;
  int64_t row_gap; /* stride - cols, or 0 if the rows are contiguous */
};

struct Parameter {
  Elements value, gradient;
  int64_t element_count, cols, state_column;
  double learning_rate_factor, weight_decay;
  int first_tile;
  uint8_t value_dtype, gradient_dtype;
};

/* A launch copies the whole table, so few parameters get a smaller one. */
template <int CAPACITY>
struct Table {
  KmOptimizerStepArgs step;
  int64_t first_tile;
  int parameter_count;
  Parameter parameters[CAPACITY];
};
constexpr int SMALL_CAPACITY = 32;

template <int CAPACITY>
KmStatus launch_batch(KmQueue *queue, void (*kernel)(Table<CAPACITY>),
                      const KmParameterBatchArgs &args) {
  const auto describe_elements = [](const KmDense &d) {
    return Elements{d.data, km_is_packed(&d) ? 0 : d.stride - d.cols};
  };
  Table<CAPACITY> table = {args.step, args.first_tile, args.parameter_count};
  for (int i = 0; i < args.parameter_count; i++) {
    const KmDenseParameter &p = args.parameters[i];
    table.parameters[i] = {describe_elements(p.value),
                           describe_elements(p.gradient),
                           p.value.rows * p.value.cols,
                           p.value.cols,
                           p.state_column,
                           p.learning_rate_factor,
                           p.weight_decay,
                           (int)p.first_tile,
                           (uint8_t)p.value.dtype,
                           (uint8_t)p.gradient.dtype};
  }
  return km_launch_kernel(queue, kernel, (unsigned)args.tile_count, THREADS, 0, table);
}

template <int CAPACITY>
__device__ __forceinline__ const Parameter &find_parameter(const Table<CAPACITY> &table) {
  int index = 0;
#pragma unroll
  for (int distance = CAPACITY / 2; distance > 0; distance /= 2) {
    if (index + distance < table.parameter_count &&
        table.parameters[index + distance].first_tile <= blockIdx.x)
      index += distance;
  }
  return table.parameters[index];
}

/* The row-major index of the first element in this thread's pack `number`. */
__device__ __forceinline__ int64_t get_pack_start(const Parameter &parameter, int number) {
  return (int64_t)(blockIdx.x - parameter.first_tile) * KM_OPTIMIZER_TILE_SIZE +
         (number * THREADS + threadIdx.x) * WIDTH;
}

__device__ __noinline__ int64_t get_element_offset(int64_t index, int64_t cols, int64_t row_gap) {
  return index + index / cols * row_gap;
}

/* Loads, or stores, the pack that starts at row-major `index`. Absent elements load as 0. */
template <bool IS_STORE>
__device__ __forceinline__ void move_pack(const Parameter &parameter, Elements elements,
                                          uint8_t dtype, int64_t index, Pack<WIDTH> &values) {
  km_visit_storage<KM_BITS == 32>((KmDtype)dtype, [&]<typename S>(S) {
    using Stored = Pack<WIDTH, typename S::Element>;
    auto *data = (typename S::Element *)elements.data;
    if (!elements.row_gap && index + WIDTH <= parameter.element_count &&
        (uintptr_t)data % alignof(Stored) == 0) {
      Stored stored;
      if (!IS_STORE) stored = *(const Stored *)(data + index);
#pragma unroll
      for (int i = 0; i < WIDTH; i++) {
        if (IS_STORE) stored.at[i] = S::encode(values.at[i]);
        if (!IS_STORE) values.at[i] = S::decode(stored.at[i]);
      }
      if (IS_STORE) *(Stored *)(data + index) = stored;
      return;
    }
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      if (!IS_STORE) values.at[i] = 0;
      if (index + i >= parameter.element_count) continue;
      const int64_t offset = elements.row_gap
                                 ? get_element_offset(index + i, parameter.cols, elements.row_gap)
                                 : index + i;
      if (IS_STORE) data[offset] = S::encode(values.at[i]);
      if (!IS_STORE) values.at[i] = S::decode(data[offset]);
    }
  });
}

/* Only thread 0 receives the sum. */
__device__ __forceinline__ double sum_across_block(double x) {
  __shared__ double warp_sums[THREADS / WARP];
  x = sum_across_warp(x);
  if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = x;
  __syncthreads();
  for (int i = 1; threadIdx.x == 0 && i < THREADS / WARP; i++) x += warp_sums[i];
  return x;
}

template <int CAPACITY>
__global__ void __launch_bounds__(THREADS)
    sum_gradient_squares(const __grid_constant__ Table<CAPACITY> table) {
  km_begin_kernel();
  const Parameter &parameter = find_parameter(table);
  Real sum = 0;
#pragma unroll 1
  for (int number = 0; number < PACKS_PER_THREAD; number += 2) {
    Pack<WIDTH> gradients[2];
#pragma unroll
    for (int k = 0; k < 2; k++) {
      move_pack<false>(parameter, parameter.gradient, parameter.gradient_dtype,
                       get_pack_start(parameter, number + k), gradients[k]);
    }
#pragma unroll
    for (int i = 0; i < 2 * WIDTH; i++) {
      const Real gradient = gradients[i / WIDTH].at[i % WIDTH];
      sum += gradient * gradient;
    }
  }
  const double tile_sum = sum_across_block(sum);
  double *sums = (double *)table.step.workspace.data + KM_STEP_TILE_SUMS + table.first_tile;
  if (threadIdx.x == 0) sums[blockIdx.x] = tile_sum;
}

__global__ void __launch_bounds__(THREADS)
    begin_optimizer_step(const __grid_constant__ KmOptimizerStepArgs args) {
  km_begin_kernel();
  const int64_t end = args.options.max_gradient_norm > 0 ? args.workspace.cols : 0;
  double sum = 0;
#pragma unroll 8
  for (int64_t i = KM_STEP_TILE_SUMS + threadIdx.x; i < end; i += THREADS)
    sum += ((const double *)args.workspace.data)[i];
  sum = sum_across_block(sum);
  if (threadIdx.x == 0) set_step_values(&args, sum);
}

template <int CAPACITY>
__global__ void __launch_bounds__(THREADS, 4)
    update_parameters(const __grid_constant__ Table<CAPACITY> table) {
  km_begin_kernel();
  const KmOptimizerStepArgs &step = table.step;
  if (((const double *)step.workspace.data)[KM_STEP_IS_SKIPPED] != 0) return;
  const Parameter &parameter = find_parameter(table);
  const UpdateRule rule =
      make_update_rule(&step, parameter.learning_rate_factor, parameter.weight_decay);
  const int moment_count = step.moment_count;
  const bool has_master = KM_BITS == 32 && parameter.value_dtype != REAL_DTYPE;
#pragma unroll 1
  for (int number = 0; number < PACKS_PER_THREAD; number++) {
    const int64_t index = get_pack_start(parameter, number);
    if (index >= parameter.element_count) return;
    /* The state is padded to full packs. */
    const auto get_state = [&](int row) {
      return (Pack<WIDTH> *)(get_row(&step.state, row) + parameter.state_column + index);
    };
    Pack<WIDTH> first = {}, second = {}, master = {}, weights, gradients;
    if (moment_count > 0) first = *get_state(0);
    if (moment_count > 1) second = *get_state(1);
    if (has_master) master = *get_state(moment_count);
    move_pack<false>(parameter, parameter.gradient, parameter.gradient_dtype, index, gradients);
    move_pack<false>(parameter, parameter.value, parameter.value_dtype, index, weights);
    if (has_master) {
      km_visit_storage<true>((KmDtype)parameter.value_dtype, [&]<typename S>(S) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
          weights.at[i] =
              select_master_weight(master.at[i], S::decode(S::encode(master.at[i])), weights.at[i]);
        }
      });
    }
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      weights.at[i] = update_weight(&rule, moment_count, weights.at[i], gradients.at[i],
                                    &first.at[i], &second.at[i]);
    }
    if (moment_count > 0) *get_state(0) = first;
    if (moment_count > 1) *get_state(1) = second;
    if (has_master) *get_state(moment_count) = weights;
    move_pack<true>(parameter, parameter.value, parameter.value_dtype, index, weights);
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_sum_gradient_squares)(KmQueue *queue,
                                                               const KmParameterBatchArgs *args) {
  return args->parameter_count <= SMALL_CAPACITY
             ? launch_batch(queue, sum_gradient_squares<SMALL_CAPACITY>, *args)
             : launch_batch(queue, sum_gradient_squares<KM_MAX_BATCH_PARAMETERS>, *args);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_begin_optimizer_step)(KmQueue *queue,
                                                               const KmOptimizerStepArgs *args) {
  return km_launch_kernel(queue, begin_optimizer_step, 1, THREADS, 0, *args);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_update_parameters)(KmQueue *queue,
                                                            const KmParameterBatchArgs *args) {
  return args->parameter_count <= SMALL_CAPACITY
             ? launch_batch(queue, update_parameters<SMALL_CAPACITY>, *args)
             : launch_batch(queue, update_parameters<KM_MAX_BATCH_PARAMETERS>, *args);
}
