/* An optimizer's step on the CPU. Threads divide the tiles of all parameters. */
#include "matrix/formulas/optimizer.h"

#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"
#include "matrix/formulas/rows.h"

/* Elements [begin, begin + size) of a parameter, in row-major order. */
typedef struct Tile {
  const KmDenseParameter *parameter;
  int64_t begin, size;
} Tile;

/* Returns tile `index`, which is in the parameter of `previous` or a later one. */
static Tile find_tile(const KmParameterBatchArgs *args, Tile previous, int64_t index) {
  const KmDenseParameter *parameter = previous.parameter;
  while (parameter + 1 < args->parameters + args->parameter_count &&
         parameter[1].first_tile <= index)
    parameter++;
  const int64_t begin = (index - parameter->first_tile) * KM_OPTIMIZER_TILE_SIZE;
  return (Tile){
      parameter, begin,
      km_min(parameter->value.rows * parameter->value.cols - begin, KM_OPTIMIZER_TILE_SIZE)};
}

static void copy_tile(const KmDense *matrix, Tile tile, Real *buffer, bool is_store) {
  const int64_t cols = km_is_packed(matrix) ? matrix->rows * matrix->cols : matrix->cols;
  for (int64_t done = 0, r = tile.begin / cols, c = tile.begin % cols; done < tile.size;
       r++, c = 0) {
    const int64_t count = km_min(cols - c, tile.size - done), offset = r * matrix->stride + c;
    if (is_store) {
      km_store_elements(matrix->data, matrix->dtype, offset, buffer + done, count);
    } else {
      km_load_elements(buffer + done, matrix->data, matrix->dtype, offset, count);
    }
    done += count;
  }
}

/* Returns the tile's own elements if they are contiguous Reals, or else their copy in `buffer`. */
static Real *load_tile(const KmDense *matrix, Tile tile, Real *buffer) {
  if (matrix->dtype == REAL_DTYPE && km_is_packed(matrix)) return (Real *)matrix->data + tile.begin;
  copy_tile(matrix, tile, buffer, false);
  return buffer;
}

static double sum_squares(const Real *x, int64_t count) {
  constexpr int CHAIN_COUNT = 4;
  Lanes sums[CHAIN_COUNT] = {0};
  int64_t i = 0;
  for (; i + CHAIN_COUNT * LANES <= count; i += CHAIN_COUNT * LANES) {
#pragma GCC unroll 4
    for (int k = 0; k < CHAIN_COUNT; k++) {
      const Lanes elements = lanes_load(x + i + k * LANES, LANES);
      sums[k] += elements * elements;
    }
  }
  const Lanes lane_sums = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  double sum = 0;
  for (int l = 0; l < LANES; l++) sum += lane_sums[l];
  for (; i < count; i++) sum += x[i] * x[i];
  return sum;
}

static void sum_tiles(const void *context, int64_t begin, int64_t end) {
  const KmParameterBatchArgs *args = context;
  double *sums = (double *)args->step.workspace.data + KM_STEP_TILE_SUMS + args->first_tile;
  alignas(64) Real buffer[KM_OPTIMIZER_TILE_SIZE];
  Tile tile = {args->parameters};
  for (int64_t i = begin; i < end; i++) {
    tile = find_tile(args, tile, i);
    sums[i] = sum_squares(load_tile(&tile.parameter->gradient, tile, buffer), tile.size);
  }
}

KmStatus VARIANT(km_cpu_run_sum_gradient_squares)(const KmParameterBatchArgs *args) {
  km_parallel_for(args->tile_count, args->tile_count * KM_OPTIMIZER_TILE_SIZE / 2, sum_tiles, args);
  return KM_OK;
}

KmStatus VARIANT(km_cpu_run_begin_optimizer_step)(const KmOptimizerStepArgs *args) {
  const double *values = args->workspace.data;
  const int64_t end = args->options.max_gradient_norm > 0 ? args->workspace.cols : 0;
  double square_sum = 0;
  for (int64_t i = KM_STEP_TILE_SUMS; i < end; i++) square_sum += values[i];
  set_step_values(args, square_sum);
  return KM_OK;
}

KM_INLINE void update_weights(const KmOptimizerStepArgs *step, int moment_count, Tile tile,
                              Real *weights, const Real *gradients) {
  const KmDenseParameter *parameter = tile.parameter;
  const UpdateRule rule =
      make_update_rule(step, parameter->learning_rate_factor, parameter->weight_decay);
  const int64_t column = parameter->state_column + tile.begin;
  Real *first = moment_count > 0 ? get_row(&step->state, 0) + column : weights;
  Real *second = moment_count > 1 ? get_row(&step->state, 1) + column : weights;
#pragma omp simd
  for (int64_t i = 0; i < tile.size; i++)
    weights[i] =
        update_weight(&rule, moment_count, weights[i], gradients[i], first + i, second + i);
}

/* Replaces each master weight that the stored value contradicts. */
static void refresh_master_weights(Real *master, const Real *values, Real *buffer, KmDtype dtype,
                                   int64_t count) {
  alignas(64) uint16_t encoded[KM_OPTIMIZER_TILE_SIZE];
  if (km_dtype_size(dtype) != sizeof *encoded) __builtin_unreachable();
  km_store_elements(encoded, dtype, 0, master, count);
  km_load_elements(buffer, encoded, dtype, 0, count);
#pragma omp simd
  for (int64_t i = 0; i < count; i++)
    master[i] = select_master_weight(master[i], buffer[i], values[i]);
}

static void update_tiles(const void *context, int64_t begin, int64_t end) {
  const KmParameterBatchArgs *args = context;
  const KmOptimizerStepArgs *step = &args->step;
  alignas(64) Real value_buffer[KM_OPTIMIZER_TILE_SIZE], gradient_buffer[KM_OPTIMIZER_TILE_SIZE];
  Tile tile = {args->parameters};
  for (int64_t i = begin; i < end; i++) {
    tile = find_tile(args, tile, i);
    const KmDense *value = &tile.parameter->value;
    Real *weights = load_tile(value, tile, value_buffer);
    const bool is_copy = weights == value_buffer;
    if (KM_BITS == 32 && value->dtype != REAL_DTYPE) {
      weights =
          get_row(&step->state, step->moment_count) + tile.parameter->state_column + tile.begin;
      refresh_master_weights(weights, value_buffer, gradient_buffer, value->dtype, tile.size);
    }
    const Real *gradients = load_tile(&tile.parameter->gradient, tile, gradient_buffer);
    switch (step->moment_count) {
      case 0: update_weights(step, 0, tile, weights, gradients); break;
      case 1: update_weights(step, 1, tile, weights, gradients); break;
      default: update_weights(step, 2, tile, weights, gradients);
    }
    if (is_copy) copy_tile(value, tile, weights, true);
  }
}

KmStatus VARIANT(km_cpu_run_update_parameters)(const KmParameterBatchArgs *args) {
  if (((const double *)args->step.workspace.data)[KM_STEP_IS_SKIPPED] != 0) return KM_OK;
  km_parallel_for(args->tile_count,
                  (args->step.moment_count + 1) * args->tile_count * KM_OPTIMIZER_TILE_SIZE,
                  update_tiles, args);
  return KM_OK;
}
